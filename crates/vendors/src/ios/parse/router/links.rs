//! The lines of an interface that bear on routing protocols.

use netproof_model::Lacp;
use netproof_sets::Family;

use super::igp::isis_cost;
use super::options::{levels, prefix};
use super::{forget, harmless};
use crate::cisco::Words;
use crate::cisco::keys::Use;
use crate::cisco::routing::dotted_number;
use crate::ios::flavor::Flavor;
use crate::ios::parse::{Parser, direction, family};
use crate::ios::protocols::{Guard, Kind, Line, Link, Medium, PortSetting};
use crate::slips::{MALFORMED, is_broken_value, is_one_letter_off};

/// The distance of the discard route of an EIGRP summary.
const SUMMARY_DISTANCE: u32 = 5;

impl<'a> Parser<'a> {
    pub(in crate::ios::parse) fn port_command(&mut self, words: &[&'a str]) -> Option<()> {
        let (family, setting) = match *words {
            [ip @ ("ip" | "ipv6"), "mtu", size] => (family(ip), Some(PortSetting::IpMtu(size.parse().ok()?))),
            ["ip", "unnumbered", ref name @ ..] | ["ip", "address", "unnumbered", ref name @ ..] => {
                let is_option = |word: &&str| matches!(*word, "poll" | "point-to-point");
                let lender = self.only_interface(name.split(is_option).next()?);
                if lender.is_none() && !self.negated {
                    self.unread(MALFORMED);
                    return Some(());
                }
                (None, lender.map(PortSetting::Unnumbered))
            }
            ["bandwidth", amount] => (None, amount.parse().ok().map(PortSetting::Bandwidth)),
            ["speed", .., speed] => (None, kilobits(speed).map(PortSetting::Speed)),
            ["delay", amount] => (None, amount.parse().ok().map(PortSetting::Delay)),
            ["mtu" | "bandwidth" | "delay", amount, next, ..]
                if amount.parse::<u32>().is_ok() && !next.starts_with('!') =>
            {
                self.unread(MALFORMED);
                return Some(());
            }
            ["ip" | "ipv6", "router", protocol, ..]
                if ["isis", "ospf", "eigrp"].iter().any(|own| is_one_letter_off(protocol, own)) =>
            {
                self.unread(MALFORMED);
                return Some(());
            }
            ["mtu", size] => (None, size.parse().ok().map(PortSetting::Mtu)),
            ["clns", "mtu", size] => (None, size.parse().ok().map(PortSetting::ClnsMtu)),
            ["channel-group", number, ref options @ ..] => {
                let lacp = options.iter().map(|word| Lacp::named(word)).max().unwrap_or(Lacp::Off);
                (None, number.parse().ok().map(|number| PortSetting::Bundle(number, lacp)))
            }
            ["port-channel" | "lacp", "min-links" | "min-bundle", ref count @ ..]
            | ["bundle", "minimum-active", "links", ref count @ ..] => {
                let always =
                    words[0] == "bundle" || words[0] == "port-channel" && self.config.flavor != Flavor::Ios;
                (None, Words(count).parse().map(|count| PortSetting::MinLinks(count, always)))
            }
            ["port-channel", "standalone-disable"] | ["lacp", "suspend-individual"] => {
                let (span, negated) = (self.span, self.negated);
                self.configure(|interface| {
                    interface.routing.retain(|own| !matches!(own.setting, PortSetting::Standalone));
                    interface.routing.extend(negated.then_some(Line {
                        family: None,
                        setting: PortSetting::Standalone,
                        span,
                    }));
                });
                return Some(());
            }
            ["port-channel", "lacp", "fallback"]
            | ["port-channel", "lacp", "fallback", "static" | "individual"] => {
                (None, Some(PortSetting::Standalone))
            }
            ["encapsulation", "dot1q", "vlan", vlan] | ["encapsulation", "dot1q", vlan, ..] => (
                None,
                vlan.parse().ok().map(|vlan| PortSetting::Encapsulation(vlan, !words.contains(&"native"))),
            ),
            ["vpc", "peer-link"] => (None, Some(PortSetting::PeerLink)),
            ["mpls", "ip"] => (None, Some(PortSetting::Labels)),
            ["autostate"] => (None, self.negated.then_some(PortSetting::NoAutostate)),
            ["bandwidth" | "speed" | "delay" | "mtu" | "channel-group"] => (None, None),
            _ => self.protocol_line(words)?,
        };
        if setting.is_none() && words.get(1).is_some_and(|value| is_broken_value(value)) {
            self.unread(MALFORMED);
        }
        let (text, span, negated) = (self.text, self.span, self.negated);
        let setting = setting.filter(|setting| {
            !negated
                || matches!(
                    setting,
                    PortSetting::NoAutostate
                        | PortSetting::Protocol(
                            ..,
                            Link::Passive(_) | Link::Padding(_) | Link::Guard(Guard::SendsOnly(_), _)
                        )
                )
        });
        self.configure(|interface| {
            if negated {
                forget(&mut interface.routing, family, words, text);
            }
            interface.routing.extend(setting.clone().map(|setting| Line { family, setting, span }));
        });
        Some(())
    }

    /// `None` if the line is not one of a routing protocol.
    fn protocol_line(&mut self, words: &[&'a str]) -> Option<(Option<Family>, Option<PortSetting<'a>>)> {
        let enable = Some(Link::Enable { area: 0, secondaries: true });
        let mut family = family(words.first()?);
        let ospf = if family == Some(Family::V4) { Kind::Ospf } else { Kind::Ospfv3 };
        let eigrp = Kind::Eigrp(family.unwrap_or(Family::V4));
        let mut command = words;
        let (kind, process, link) = match *words {
            ["ip" | "ipv6", "router", "ospf" | "ospfv3", process, ref rest @ ..] => {
                (ospf, Some(process), self.ospf_link(rest))
            }
            ["ip" | "ipv6", "ospf", ref rest @ ..] | ["ospfv3", ref rest @ ..] => {
                let mut rest = Words(rest);
                let process = rest.read(|word| word.parse::<u32>().is_ok().then_some(word));
                family = rest.read(super::family).or(family);
                command = rest.0;
                (ospf, process, self.ospf_link(command))
            }
            ["ip" | "ipv6", "router", "isis", ref name @ ..] => {
                (Kind::Isis, Some(*name.first().unwrap_or(&"")), enable)
            }
            ["isis", "enable", name] => (Kind::Isis, Some(name), enable),
            ["isis", ref rest @ ..] => {
                let mut rest = Words(rest);
                family = rest.read(super::family);
                command = rest.0;
                (Kind::Isis, None, self.isis_link(command))
            }
            ["ip" | "ipv6", "router", "eigrp", name] | ["ipv6", "eigrp", name] => (eigrp, Some(name), enable),
            ["ip" | "ipv6", "eigrp", name, "shutdown"] => {
                (eigrp, Some(name), Some(Link::Shutdown(!self.negated)))
            }
            ["ip" | "ipv6", "eigrp", _, ref rest @ ..] => {
                command = rest;
                (eigrp, None, None)
            }
            ["ip" | "ipv6", "authentication", what, "eigrp", name, ref rest @ ..] => {
                command = &words[1..];
                (eigrp, Some(name), self.eigrp_authentication(&[&[what], rest].concat()))
            }
            ["ip" | "ipv6", setting, "eigrp", name, ref rest @ ..] => {
                command = &words[1..];
                (eigrp, Some(name), self.eigrp_link(family, &[&[setting], rest].concat()))
            }
            _ => return None,
        };
        if process.is_some_and(is_broken_value) {
            self.unread(MALFORMED);
        }
        let is_default = if self.negated { &harmless::OFF_BY_DEFAULT } else { &harmless::ON_BY_DEFAULT };
        if link.is_none() && !harmless::LINK.begin(command) && !is_default.begin(command) {
            self.doubt(None, family);
        }
        let process = process.map(|name| self.name(name).text);
        Some((family, link.map(|link| PortSetting::Protocol(kind, process, link))))
    }

    fn ospf_link(&mut self, words: &[&'a str]) -> Option<Link<'a>> {
        Some(match *words {
            ["area", area] => Link::Enable { area: dotted_number(area)?, secondaries: true },
            ["area", area, "secondaries", "none"] => {
                Link::Enable { area: dotted_number(area)?, secondaries: false }
            }
            ["shutdown" | "disabled"] => Link::Shutdown(!self.negated),
            ["cost", cost] => Link::Cost(cost.parse().ok()?, [true; 2]),
            ["passive-interface"] => Link::Passive(!self.negated),
            ["network", "broadcast"] => Link::Medium(Medium::Broadcast),
            ["network", "point-to-point"] => Link::Medium(Medium::PointToPoint),
            ["network", "point-to-multipoint"] => Link::Medium(Medium::PointToMultipoint),
            ["hello-interval", seconds] => Link::Hello(seconds.parse().ok()?),
            ["dead-interval", "minimal", ..] => Link::Dead(1),
            ["dead-interval", seconds] => Link::Dead(seconds.parse().ok()?),
            ["authentication"] => Link::Authentication(1),
            ["authentication", "null" | "disable"] => Link::Authentication(0),
            ["authentication", "key-chain", name] => Link::KeyChain(self.use_key_chain(name)),
            ["authentication" | "encryption", ..] => Link::Authentication(2),
            ["authentication-key", ref secret @ ..] => Link::Key(1, self.key(Use::OspfPlain, secret)),
            ["message-digest-key", number, algorithm, ref secret @ ..] => {
                Link::Key(2, self.key(Use::OspfDigest(number.parse().ok()?, algorithm), secret))
            }
            ["priority", priority] => Link::Priority(priority.parse().ok()?),
            ["mtu-ignore"] => Link::IgnoreMtu,
            ["ttl-security", ref rest @ ..] => Link::TtlSecurity(rest != ["disable"]),
            ["advertise-subnet"] => Link::AdvertiseSubnet,
            _ => return None,
        })
    }

    fn isis_link(&mut self, words: &[&'a str]) -> Option<Link<'a>> {
        Some(match *words {
            ["metric", cost, ref level @ ..] => isis_cost(cost, level)?,
            ["network", "point-to-point"] => Link::Medium(Medium::PointToPoint),
            _ if let Some((guard, levels)) = self.isis_guard(words) => Link::Guard(guard, levels),
            // Without `always`, the first hellos are still padded.
            ["hello", "padding", ref rest @ ..] | ["hello-padding", ref rest @ ..] => {
                Link::Padding(!self.negated || rest != ["always"])
            }
            ["circuit-type", level] => Link::Levels(levels(level)?),
            ["passive"] | ["passive-interface"] | ["passive-interface", "level-1-2"] => {
                Link::Passive(!self.negated)
            }
            ["shutdown"] | ["protocol", "shutdown"] => Link::Shutdown(!self.negated),
            _ => return None,
        })
    }

    /// A line of `af-interface`, or one of an interface without its `ip` and `eigrp NAME`.
    pub(super) fn eigrp_link(&mut self, family: Option<Family>, words: &[&'a str]) -> Option<Link<'a>> {
        let mut rest = Words(words);
        let link = match rest.word()? {
            "authentication" => return self.eigrp_authentication(rest.0),
            "shutdown" => Link::Shutdown(!self.negated),
            "passive-interface" => Link::Passive(!self.negated),
            "bandwidth" => Link::Bandwidth(rest.parse()?),
            "delay" => Link::Delay(rest.parse()?),
            "summary-address" => Link::Summary(prefix(&mut rest)?, rest.parse().unwrap_or(SUMMARY_DISTANCE)),
            "distribute-list" => {
                let filter = self.distribute_list(family?, &mut rest)?;
                Link::Filter(rest.read(direction)?, filter)
            }
            _ => return None,
        };
        rest.is_empty().then_some(link)
    }
}

/// Reads a speed such as `1000`, `100full` or `25g`.
fn kilobits(word: &str) -> Option<u32> {
    let (amount, unit) = word.split_at(word.find(|c: char| !c.is_ascii_digit()).unwrap_or(word.len()));
    amount.parse::<u32>().ok()?.checked_mul(if unit.starts_with('g') { 1_000_000 } else { 1000 })
}
