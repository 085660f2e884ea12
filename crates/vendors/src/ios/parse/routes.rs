//! Static routes.

use netproof_sets::{Family, Prefix};

use super::{Mode, Parser};
use crate::cisco::Words;
use crate::cisco::routing::dotted_number;
use crate::ios::config::StaticRoute;

const LEASED: &str = "the next hop comes from DHCP";

impl<'a> Parser<'a> {
    pub(super) fn static_route(
        &mut self,
        family: Family,
        vrf: Option<&'a str>,
        words: &[&'a str],
    ) -> Option<Mode<'a>> {
        if matches!(words, ["static" | "profile", ..]) {
            return None;
        }
        if words.contains(&"multicast") && !words.contains(&"name") {
            return Some(Mode::Global);
        }
        let mut words = Words(words);
        let mut route = StaticRoute {
            vrf: words
                .value_of("vrf")
                .map(|name| self.name(name).text)
                .or(vrf)
                .filter(|name| *name != "default"),
            prefix: None,
            family,
            interface: None,
            gateway: None,
            gateway_vrf: None,
            distance: 1,
            metric: 0,
            tag: None,
            permanent: false,
            tracked: false,
            unread: false,
            garbled: false,
            span: self.span,
        };
        let reading = self.read_route(&mut route, words);
        if self.negated && route.prefix.is_some() {
            self.config.routes.retain(|other| {
                (other.vrf, other.prefix) != (route.vrf, route.prefix)
                    || route.gateway.is_some_and(|gateway| other.gateway != Some(gateway))
                    || route.interface.is_some() && other.interface != route.interface
            });
            return Some(Mode::Global);
        }
        if let Err(reason) = reading {
            self.unread(reason);
            (route.unread, route.distance) = (true, 1);
            route.garbled = reason != LEASED;
        }
        self.config.routes.push(route);
        Some(Mode::Global)
    }

    fn read_route(&self, route: &mut StaticRoute<'a>, mut words: Words<'_, 'a>) -> Result<(), &'static str> {
        let family = route.family;
        let destination = match words.address(family) {
            Some(address) => words
                .address(family)
                .and_then(|mask| Some((address, Prefix::new(address, mask.mask_length()?)?))),
            None => words.read(Prefix::parse_with_address).filter(|(address, _)| address.family == family),
        };
        let (address, prefix) = destination.ok_or("the route's destination is malformed")?;
        route.prefix = Some(prefix);
        if address != prefix.network() && family == Family::V4 {
            return Err("the address has bits outside its mask, which IOS refuses");
        }
        route.gateway_vrf = words.value_of("egress-vrf").map(|name| self.name(name).text);
        if !words.peek().is_some_and(|word| word.contains(':') && Prefix::parse(word).is_some()) {
            route.interface = self.interface_named(&mut words);
        }
        route.gateway =
            words.read(|word| Prefix::parse(word).filter(|gateway| gateway.is_host())).map(Prefix::network);
        while let Some(word) = words.word() {
            match word {
                "permanent" => route.permanent = true,
                "unicast" => {}
                "global" => route.gateway_vrf = Some("default"),
                "vrf" | "nexthop-vrf" => route.gateway_vrf = words.word().map(|name| self.name(name).text),
                "track" => route.tracked = words.word().is_some(),
                "tag" => route.tag = words.read(dotted_number),
                "metric" => route.metric = words.parse().ok_or("the route's metric is malformed")?,
                "name" => {
                    let quoted = words.peek().is_some_and(|word| word.matches('"').count() == 1);
                    words.word();
                    while quoted && words.word().is_some_and(|word| !word.ends_with('"')) {}
                }
                "dhcp" => return Err(LEASED),
                _ => {
                    route.distance = word.parse().map_err(|_| "the route has an option that is not known")?
                }
            }
        }
        if route.interface.is_none() && route.gateway.is_none() {
            Err("the route has no next hop")
        } else {
            Ok(())
        }
    }
}
