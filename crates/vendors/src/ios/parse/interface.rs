//! `interface` blocks.

use std::ops::RangeInclusive;

use netproof_model::{RouteCheck, Side, Via, header};
use netproof_sets::names::TCP;
use netproof_sets::{Address, Family, Field, Formula, Prefix, Test};

use super::{Mode, Parser, direction, family, harmless};
use crate::cisco::{Words, vlan_list};
use crate::ios::config::{
    ALL_VLANS, AddressValue, AssignedAddress, Attachment, Direction, Feature, Hazard, Interface, Name,
    NatSide, SourceCheck, Vlans, kind,
};
use crate::ios::flavor::Flavor;
use crate::ios::interface_name;
use crate::ios::protocols::GroupSetting;
use crate::slips::{MALFORMED, misspelt};

const MAX_NAMED_BY_RANGES: usize = 100_000;

impl<'a> Parser<'a> {
    pub(super) fn open_interfaces(&mut self, words: &[&'a str]) -> Option<Mode<'a>> {
        let mut rest = Words(words);
        let numbers =
            words.iter().take_while(|word| !matches!(**word, "point-to-point" | "multipoint" | "type"));
        let mut numbers = numbers.flat_map(|word| word.bytes()).skip_while(|byte| !byte.is_ascii_digit());
        let is_range = rest.accept("range") || numbers.any(|byte| matches!(byte, b'-' | b','));
        let names = if matches!(words, ["breakout" | "defaults" | "profile", ..]) {
            return Some(Mode::Skipped);
        } else if is_range {
            let has_room = self.named_by_ranges < MAX_NAMED_BY_RANGES;
            let names =
                has_room.then(|| interface_name::read_range(rest.0, self.text, self.config.flavor)).flatten();
            self.named_by_ranges += names.as_ref().map_or(0, Vec::len);
            names
        } else {
            // A sketch may call an interface by a word alone.
            let word = || (words.len() == 1).then(|| self.name(words[0]).text.to_owned());
            interface_name::read(&mut rest, self.text, self.config.flavor)
                .or_else(word)
                .map(|name| vec![name])
        };
        let is_kind = |word: &str| {
            matches!(word, "point-to-point" | "multipoint" | "type" | "l2transport" | "mode" | "mpls")
                || word.starts_with('!')
        };
        if !is_range
            && words.len() > 1
            && names.is_some()
            && rest.0.first().is_some_and(|word| !is_kind(word))
        {
            self.unread(MALFORMED);
        }
        self.selected.clear();
        let Some(names) = names else {
            let limits = ", or past the limit of 8,192 interfaces in a range or 100,000 in a file's ranges";
            let hazard = self.hazard(&[], &[MALFORMED, if is_range { limits } else { "" }].concat());
            self.config.hazards.push(hazard);
            return Some(Mode::Skipped);
        };
        for name in names {
            if self.negated {
                self.config.interfaces.remove(&name);
            } else {
                let create = || Interface { span: self.span, ..Interface::default() };
                self.selected.push(self.config.interfaces.open(name, create));
            }
        }
        Some(if self.negated { Mode::Global } else { Mode::Interface })
    }

    pub(super) fn configure(&mut self, mut change: impl FnMut(&mut Interface<'a>)) {
        for &position in &self.selected {
            self.config.interfaces.at_mut(position).into_iter().for_each(&mut change);
        }
    }

    pub(super) fn interface_command(&mut self, words: &[&'a str]) -> Option<()> {
        let is_own_setting =
            matches!(words, ["ip" | "ipv6", setting, ..] if Prefix::parse(setting).is_none());
        if !is_own_setting && self.subblock_indent.is_some_and(|indent| self.indent > indent) {
            return self.subblock_command(words);
        }
        let opens_subblock = matches!(
            words,
            ["hsrp" | "vrrp", _]
                | ["hsrp", _, "ipv4" | "ipv6"]
                | ["vrrp" | "vrrpv3", _, "address-family", _]
                | ["pvc" | "tx-queue" | "ssid", ..]
                | ["frame-relay", "interface-dlci", ..]
        );
        self.subblock_indent = opens_subblock.then_some(self.indent);
        let (on, span) = (!self.negated, self.span);
        if matches!(words, ["xconnect" | "bridge-group" | "bridge-domain", ..] | ["service", "instance", ..])
        {
            self.configure(|interface| interface.bridges = on.then_some(span));
        }
        if self.group_line(words, opens_subblock).is_some() {
            return Some(());
        }
        match *words {
            ["ip", "address", "unnumbered", ..] => self.port_command(words)?,
            ["ip" | "ipv6", "address", ref rest @ ..] => self.address(family(words[0])?, rest),
            ["ip", "access-group", name, way] | ["ip", "port", "access-group", name, way] => {
                self.bind_list(Family::V4, name, way)?
            }
            ["ipv6", "traffic-filter" | "access-group", name, way]
            | ["ipv6", "port", "traffic-filter", name, way] => {
                self.bind_list(Family::V6, name, way)?;
            }
            ["ip" | "ipv6", "access-group" | "traffic-filter", way] if !on => {
                self.bind_list(family(words[0])?, "", way)?
            }
            ["ip", "nat", side @ ("inside" | "outside")] => {
                let side = if side == "inside" { NatSide::Inside } else { NatSide::Outside };
                self.configure(|interface| interface.nat = on.then_some(side));
            }
            [ip, "policy", "route-map", name] => {
                let name = self.refer(kind::ROUTE_MAP, name, "the packets are routed as usual");
                self.attach(Feature::PolicyRouting(family(ip)?), Direction::In, name);
            }
            [ip, "inspect", name, way] => {
                let (family, direction) = (family(ip)?, direction(way)?);
                let name = self.refer(kind::INSPECTION, name, "no answers are let back in");
                self.attach(Feature::Inspection(family), direction, name);
            }
            ["zone-member", "security", name] => {
                let zone = Name { text: self.zone(name), span };
                self.configure(|interface| interface.zone = on.then_some(zone));
            }
            ["shutdown", "force", next, ..] if !next.starts_with('!') => self.unread(MALFORMED),
            ["shutdown", next, ..] if next != "force" && !next.starts_with('!') => self.unread(MALFORMED),
            ["shutdown", ..] => self.configure(|interface| interface.shutdown = Some(on)),
            ["vrf", "forwarding", _, next, ..] | ["ip", "vrf", "forwarding", _, next, ..]
                if next != "downstream" && !next.starts_with('!') =>
            {
                self.unread(MALFORMED)
            }
            ["vrf", "forwarding" | "member", name, ..]
            | ["ip", "vrf", "forwarding", name, ..]
            | ["vrf", name] => self.join_vrf(name),
            ["switchport", option, ..] if !harmless::OF_A_SWITCH_PORT.begin(&[option]) => {
                self.unread(MALFORMED)
            }
            ["switchport", ref rest @ ..] => self.switchport(rest),
            ["standby" | "vrrp" | "glbp", "ip" | "ipv6", address, ..]
            | ["standby" | "vrrp" | "glbp", _, "ip" | "ipv4" | "ipv6", address, ..]
            | ["ip" | "ipv6", "virtual-router", "address", address] => self.virtual_address(address),
            ["fabric", "forwarding", "mode", "anycast-gateway"] => {
                self.configure(|interface| interface.anycast = on)
            }
            [ip, "verify", "unicast", ref rest @ ..] => self.source_check(family(ip)?, rest)?,
            ["service-policy", ref rest @ ..] => {
                let attachment = self.service_policy(rest)?;
                self.attach(attachment.feature, attachment.direction, attachment.name);
            }
            ["crypto", "map", name]
            | ["crypto", "map", name, "redundancy", ..]
            | ["ipv6", "crypto", "map", name] => {
                let redundant = (on && words.contains(&"redundancy")).then_some(span);
                self.configure(|interface| interface.redundant_ipsec = redundant);
                self.attach(
                    Feature::CryptoMap(family(words[0]).unwrap_or(Family::V4)),
                    Direction::Out,
                    self.name(name),
                );
            }
            ["tunnel" | "keepalive" | "vxlan" | "source-interface", ..] => {
                let makes_tunnel = match words {
                    ["tunnel", rest @ ..] => {
                        matches!(rest, ["source" | "destination" | "mode" | "protection", ..])
                    }
                    _ => words[0] != "keepalive",
                };
                self.configure(|interface| {
                    interface.tunnel = interface.tunnel.or((on && makes_tunnel).then_some(span));
                    interface.tunnel_settings.enter(words, !on, span);
                });
            }
            ["priority" | "preempt", ..] | ["track", _, "decrement", _] => drop(self.group_setting(words)),
            [ip, "rip", _, "enable"] if on => {
                let family = family(ip)?;
                self.configure(|interface| interface.protocols.push((family, span)));
            }
            ["ip", "wccp", service, "redirect", way] if on && direction(way).is_some() => {
                let hazard = self.hazard(words, "WCCP is not modelled");
                let web = [Test::protocol(TCP), Test::equals(Field::DstPort, 80u8)].map(header);
                let packets = hazard.packets.clone().and(if service == "web-cache" {
                    Formula::all(web)
                } else {
                    Formula::TRUE
                });
                self.add_hazard(Hazard { packets, direction: direction(way), ..hazard });
            }
            ["rate-limit", way, ..]
            | ["ip", "ips" | "audit", _, way, ..]
            | ["mac", "access-group", _, way]
            | ["mac", "port", "access-group", way]
                if on =>
            {
                let hazard = self.hazard(words, "this way of dropping packets is not modelled");
                self.add_hazard(Hazard { only_drops: true, direction: direction(way), ..hazard });
            }
            ["ip", "verify", "source", ..] if on => {
                let hazard = self.hazard(words, "IP source guard is not modelled");
                self.add_hazard(Hazard { only_drops: true, direction: Some(Direction::In), ..hazard });
            }
            _ if self.unmodelled_on_interface(words).is_some() => {}
            ["ppp", "ipcp", "route", "default"] => {
                self.configure(|interface| interface.default_by_peer = on.then_some(span))
            }
            ["ipv6", "nd", "autoconfig", "default-route" | "prefix"] => {
                self.address(Family::V6, &["autoconfig"])
            }
            ["ip", "wccp", ..] => self.skip(),
            _ if self.port_command(words).is_some() => {}
            [_, "dhcp", "pool" | "class", ..] => return None,
            _ if opens_subblock || harmless::INTERFACE_WITHOUT_NAMES.begin(words) => {}
            _ if harmless::INTERFACE.begin(words) => self.skip(),
            // The lines of an inner block that have lost their indentation.
            ["ip" | "address", address, ..] if address.parse::<Address>().is_ok() => {
                self.virtual_address(address)
            }
            ["timers" | "vbr-nrt" | "ubr" | "cbr", ..] | ["protocol", "ppp", ..] => {}
            _ => return None,
        }
        Some(())
    }

    fn subblock_command(&mut self, words: &[&'a str]) -> Option<()> {
        match *words {
            ["ip" | "ipv6" | "address", address, ..] => self.virtual_address(address),
            _ if self.group_setting(words).is_some() => {}
            ["service-policy", ref rest @ ..] => {
                let attachment = self.service_policy(rest)?;
                self.attach(attachment.feature, attachment.direction, attachment.name);
            }
            _ => self.skip(),
        }
        Some(())
    }

    pub(super) fn unknown_interface_command(&mut self, words: &[&'a str]) {
        // Turning off something that is not modelled leaves the interface as modelled.
        if self.negated
            && misspelt(words[0]).is_none()
            && !words.iter().any(|word| {
                matches!(*word, "access-group" | "traffic-filter" | "nat" | "vrf" | "policy" | "zone-member")
            })
        {
            return self.skip();
        }
        let hazard = self.hazard(words, "this interface command is not known");
        self.add_hazard(hazard);
        self.subblock_indent = Some(self.indent);
    }

    pub(super) fn add_hazard(&mut self, hazard: Hazard) {
        /// Past this many copies for one range of interfaces, a line casts doubt on the whole device.
        const MAX_COPIES: usize = 100_000;
        let first = self.selected.first().and_then(|&position| self.config.interfaces.at_mut(position));
        if first.is_some_and(|first| first.hazards.len() * self.selected.len() > MAX_COPIES) {
            let anything = Hazard { packets: Formula::TRUE, direction: None, vlans: None, ..hazard };
            return self.config.hazards.push(anything);
        }
        self.configure(|interface| interface.hazards.push(hazard.clone()));
    }

    /// An interface has one of each feature for a direction: a second replaces the first.
    pub(super) fn attach(&mut self, feature: Feature, direction: Direction, name: Name<'a>) {
        let attachment = (!self.negated).then_some(Attachment { feature, direction, name });
        self.configure(|interface| {
            interface.attachments.retain(|other| (other.feature, other.direction) != (feature, direction));
            interface.attachments.extend(attachment);
        });
    }

    fn bind_list(&mut self, family: Family, name: &'a str, way: &str) -> Option<()> {
        let direction = direction(way)?;
        let name = self.refer_to_filter(family, name, "the interface permits every packet");
        self.attach(Feature::AccessList(family), direction, name);
        Some(())
    }

    fn join_vrf(&mut self, name: &'a str) {
        let vrf = Some(self.name(name).text).filter(|name| !self.negated && *name != "default");
        // The device would also delete the addresses so far. Files put together from parts have them
        // in either order and mean to keep them.
        self.configure(|interface| interface.vrf = vrf);
    }

    fn address(&mut self, family: Family, words: &[&'a str]) {
        if matches!(words, [.., "link-local"] | ["use-link-local-only"]) {
            return;
        }
        let value = address_value(family, Words(words));
        if let Some(AddressValue::Primary(address, _) | AddressValue::Secondary(address, _)) = value
            && address.is_link_local()
        {
            return;
        }
        if self.negated {
            let deleted =
                |own: &AssignedAddress| own.family == family && value.is_none_or(|value| value == own.value);
            return self.configure(|interface| interface.addresses.retain(|own| !deleted(own)));
        }
        if value.is_none() {
            self.unread("the address is malformed");
        }
        let tag =
            words.array_windows().find(|[word, _]| *word == "tag").and_then(|[_, tag]| tag.parse().ok());
        let assigned =
            AssignedAddress { family, value: value.unwrap_or(AddressValue::Unread), tag, span: self.span };
        let is_primary = |own: &AssignedAddress| {
            own.family == Family::V4 && matches!(own.value, AddressValue::Primary(..) | AddressValue::Leased)
        };
        self.configure(|interface| {
            if is_primary(&assigned) {
                interface.addresses.retain(|own| !is_primary(own));
                interface.addresses.insert(0, assigned);
            } else {
                interface.addresses.push(assigned);
            }
        });
    }

    fn virtual_address(&mut self, word: &str) {
        // Anything else asks for a link-local address, or for one learnt from a peer.
        let Some((address, subnet)) =
            Prefix::parse_with_address(word).filter(|(address, _)| !address.is_link_local())
        else {
            return;
        };
        let value = AddressValue::Virtual(address, Some(subnet).filter(|subnet| !subnet.is_host()));
        let assigned = AssignedAddress { family: address.family, value, tag: None, span: self.span };
        if self.negated {
            self.configure(|interface| interface.addresses.retain(|own| own.value != value));
        } else {
            self.configure(|interface| interface.addresses.push(assigned));
            self.add_group_setting(GroupSetting::Address(address));
        }
    }

    fn switchport(&mut self, words: &[&'a str]) {
        let on = !self.negated;
        self.configure(|Interface { switching, .. }| {
            switching.configured |= on;
            match *words {
                [] => switching.enabled = Some(on),
                ["mode", mode, ..] => {
                    (switching.access_only, switching.trunk) =
                        (on && mode == "access", on && mode == "trunk");
                    switching.other_mode = on && matches!(mode, "private-vlan" | "fabricpath");
                }
                ["trunk", "native", "vlan", vlan] => switching.native_vlan = vlan.parse().ok().filter(|_| on),
                ["access", "vlan", vlan] => switching.access_vlans[0] = vlan.parse().ok().filter(|_| on),
                ["voice", "vlan", vlan] => switching.access_vlans[1] = vlan.parse().ok().filter(|_| on),
                ["trunk", "allowed", "vlan", "add", vlans] if on => {
                    switching.trunk_vlans = switching
                        .trunk_vlans
                        .take()
                        .zip(vlan_list(vlans))
                        .map(|(old, new)| [old, new].concat());
                }
                ["trunk", "allowed", "vlan", verb @ ("remove" | "except"), vlans] if on => {
                    let old = switching.trunk_vlans.take().filter(|_| verb == "remove");
                    switching.trunk_vlans =
                        vlan_list(vlans).map(|gone| without(old.unwrap_or(vec![ALL_VLANS]), &gone));
                }
                ["trunk", "allowed", "vlan", vlans] if on => switching.trunk_vlans = vlan_list(vlans),
                ["trunk", "allowed", "vlan", ..] => switching.trunk_vlans = None,
                _ => {}
            }
        });
    }

    fn source_check(&mut self, family: Family, words: &[&'a str]) -> Option<()> {
        let (via, options) = match words {
            _ if self.negated => (Via::AnyRoute, &[][..]),
            ["source", "reachable-via", "rx", options @ ..] | ["reverse-path", options @ ..] => {
                (Via::ArrivalInterface, options)
            }
            ["source", "reachable-via", "any", options @ ..] => (Via::AnyInterface, options),
            ["notification", ..] => return Some(()),
            _ => return None,
        };
        // The older form always lets a default route count.
        let allow_default = options.contains(&"allow-default") || words.first() == Some(&"reverse-path");
        let mut lists =
            options.iter().filter(|word| !matches!(**word, "allow-default" | "allow-self-ping" | "l2-src"));
        let exempt = lists.next().map(|name| {
            self.refer(kind::access_list(family), name, "the exceptions to the check are unknown").text
        });
        let (route, span, on) =
            (RouteCheck { side: Side::Source, table: None, via, allow_default }, self.span, !self.negated);
        self.configure(|interface| {
            interface.source_checks.retain(|check| check.family != family);
            interface.source_checks.extend(on.then(|| SourceCheck {
                family,
                route: route.clone(),
                exempt,
                span,
            }));
        });
        Some(())
    }

    pub(super) fn service_policy(&mut self, words: &[&'a str]) -> Option<Attachment<'a>> {
        let (queuing, way, name) = match *words {
            [way, name] | [way, name, "no-stats"] | ["type", "qos", way, name, ..] => (false, way, name),
            ["type", "queuing" | "queueing" | "lan-queuing" | "performance-monitor", way, name, ..] => {
                (true, way, name)
            }
            _ => return None,
        };
        let direction = direction(way)?;
        // NX-OS and EOS leave their built-in policies out of the file.
        let name = if self.config.flavor == Flavor::Ios {
            self.refer(kind::POLICY_MAP, name, "what the policy drops is unknown")
        } else {
            self.skip();
            self.name(name)
        };
        Some(Attachment { feature: Feature::ServicePolicy { queuing }, direction, name })
    }
}

fn address_value(family: Family, mut words: Words) -> Option<AddressValue> {
    if matches!(words.peek()?, "dhcp" | "negotiated" | "autoconfig" | "auto-config" | "pool") {
        return Some(AddressValue::Leased);
    }
    let is_virtual = words.accept("virtual");
    let (address, subnet) = match words.address(family) {
        Some(address) if family == Family::V4 => {
            (address, Prefix::new(address, words.address(family)?.mask_length()?)?)
        }
        Some(address) => (address, Prefix::host(address)),
        // A name stands for a delegated prefix.
        None if family == Family::V6 && words.0.len() > 1 && !words.peek()?.contains(':') => {
            return Some(AddressValue::Leased);
        }
        None => words.read(Prefix::parse_with_address).filter(|(address, _)| address.family == family)?,
    };
    let secondary = words.accept("secondary");
    while words.value_of("tag").or_else(|| words.value_of("route-preference")).is_some() {}
    Some(match words.0 {
        ["eui-64" | "eui64"] if family == Family::V6 => AddressValue::Eui64(subnet),
        ["anycast"] => AddressValue::Virtual(address, Some(subnet)),
        [] if is_virtual => AddressValue::Virtual(address, Some(subnet)),
        [] if secondary => AddressValue::Secondary(address, subnet),
        [] => AddressValue::Primary(address, subnet),
        _ => return None,
    })
}

fn without(vlans: Vlans, gone: &Vlans) -> Vlans {
    gone.iter().fold(vlans, |kept, gone| {
        let around = |own: RangeInclusive<u16>| {
            let below = gone.start().checked_sub(1).map(|last| *own.start()..=last.min(*own.end()));
            let above = gone.end().checked_add(1).map(|first| first.max(*own.start())..=*own.end());
            below.into_iter().chain(above).filter(|part| !part.is_empty())
        };
        if gone.is_empty() { kept } else { kept.into_iter().flat_map(around).collect() }
    })
}
