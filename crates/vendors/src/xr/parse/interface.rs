//! `interface` blocks.

use netproof_model::Unread;
use netproof_sets::{Family, Formula};

use super::{Block, Parser, direction, family, harmless, ip, named_packets};
use crate::cisco::Words;
use crate::xr::script::{BUNDLE, Binding, Direction, Hazard, IOS_BUNDLE, Place, Word};

/// An abbreviation stands for the first kind that it begins.
const KINDS: &[&str] = &[
    "GigabitEthernet",
    "TenGigE",
    "TwentyFiveGigE",
    "TwoHundredGigE",
    "FortyGigE",
    "FiftyGigE",
    "FourHundredGigE",
    "HundredGigE",
    "EightHundredGigE",
    BUNDLE,
    "BVI",
    "Loopback",
    "MgmtEth",
    "Null",
    "tunnel-ip",
    "tunnel-te",
];

/// The interface whose block is open.
#[derive(Default)]
pub struct Port {
    name: String,
    /// Its hardware is not there.
    preconfigured: bool,
    bridges: bool,
    /// Of the line that opened a harmless or unread block within it.
    subblock_indent: Option<usize>,
}

impl<'a> Parser<'a> {
    /// Reads one name, and spells it as the device does.
    pub(super) fn interface_name(&self, words: &mut Words<'_, 'a>) -> Option<String> {
        let is_digit = |c: char| c.is_ascii_digit();
        let mut rest = *words;
        let first = rest.word().filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic()))?;
        let (kind, number) = first.split_at(first.find(is_digit).unwrap_or(first.len()));
        let begins =
            |full: &&str| full.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind));
        let full = if kind == "be" { Some(BUNDLE) } else { KINDS.iter().copied().find(begins) };
        let number = match number {
            "" => rest.word().filter(|word| full.is_some() && word.starts_with(is_digit))?,
            number => number,
        };
        if !number.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.".contains(&byte)) {
            return None;
        }
        *words = rest;
        let kind = if full == Some(BUNDLE) { IOS_BUNDLE } else { full.unwrap_or(self.text.original(kind)) };
        Some([kind, &number.to_ascii_uppercase()].concat())
    }

    pub(super) fn open_interface(&mut self, words: &[&'a str]) -> Option<()> {
        let mut words = Words(words);
        let preconfigured = words.accept("preconfigure");
        let name = self.interface_name(&mut words)?;
        let _ = words.accept("point-to-point") || words.accept("multipoint");
        if !self.type_heading(["interface".into(), Word::from(name.clone())], words.0) {
            for family in Family::BOTH {
                for direction in [Direction::Ingress, Direction::Egress] {
                    self.script.bindings.remove(&(name.clone(), family, direction));
                }
            }
            return Some(());
        }
        if preconfigured {
            self.type_line(false, 1, ["shutdown"]);
        }
        let bridges = self.port.bridges && self.port.name == name;
        self.port = Port { name, preconfigured, bridges, subblock_indent: None };
        if self.is_tunnel() {
            self.hazard(self.here(None), Formula::TRUE, "tunnels are not modelled");
        }
        // Unlike any other line of the block, this word may be a part of the heading.
        if words.accept("l2transport") {
            self.interface_command(&["l2transport"]);
        }
        self.open_with(Block::Interface, words.0);
        Some(())
    }

    fn is_tunnel(&self) -> bool {
        let name = self.port.name.to_ascii_lowercase();
        ["tunnel", "nve", "pw-", "service"].iter().any(|kind| name.starts_with(kind))
    }

    /// What filters a bridged port filters the packets that its bridge domain's interface routes.
    fn here(&self, direction: Option<Direction>) -> Place {
        if self.port.bridges { Place::Bridges } else { Place::Interface(self.port.name.clone(), direction) }
    }

    pub(super) fn interface_command(&mut self, words: &[&'a str]) -> Option<()> {
        self.port.subblock_indent.take_if(|indent| self.indent <= *indent);
        match *words {
            ["ipv4" | "ip" | "ipv6", "address" | "addr" | "add", ref rest @ ..] => {
                let rest = rest.iter().map(|&word| if word == "route-tag" { "tag" } else { word });
                self.type_inner([ip(family(words[0])?), "address"].into_iter().chain(rest));
            }
            ["ipv4" | "ip", "unnumbered", ref rest @ ..] => {
                let lender = Words::whole(rest, |words| self.interface_name(words))?;
                self.type_inner(["ip".into(), "unnumbered".into(), Word::from(lender)]);
            }
            [_, "access-group", ..] if self.port.bridges => self.may_drop(
                Place::Bridges,
                named_packets(words),
                "filters on bridged frames are not modelled",
            ),
            [version, "access-group", ref rest @ ..] => self.bind(family(version)?, Words(rest))?,
            [version, "verify", "unicast", "source", "reachable-via", "rx" | "any", ref options @ ..]
                if options.iter().all(|word| matches!(*word, "allow-default" | "allow-self-ping")) =>
            {
                self.type_inner([ip(family(version)?)].into_iter().chain(words[1..].iter().copied()))
            }
            ["shutdown" | "shut"] if self.port.preconfigured => {}
            ["shutdown" | "shut"] | ["bundle", "shutdown"] => self.type_inner(["shutdown"]),
            ["vrf", name] => self.type_inner(["vrf", "member", name]),
            ["bundle", "id", number, ref mode @ ..] => {
                self.type_inner(["channel-group", number].into_iter().chain(mode.iter().copied()))
            }
            ["bundle", "minimum-active", "links", ..] => self.type_inner(words.iter().copied()),
            ["bundle", "minimum-active", ..] => {
                self.hazard(self.here(None), Formula::TRUE, "a bundle's least bandwidth is not modelled")
            }
            ["encapsulation", "dot1q" | "dot1ad", vlan, ..] | ["dot1q", "vlan", vlan, ..] => {
                self.type_inner(["encapsulation", "dot1q", vlan])
            }
            ["l2transport"] if self.port.bridges => {}
            ["l2transport"] => {
                self.hazard(self.here(None), Formula::TRUE, "bridging is not modelled");
                self.port.bridges = true;
                self.script.bridged.push((self.port.name.clone(), self.span));
            }
            ["service-policy", "type", "pbr", way, _] => {
                self.hazard(self.here(direction(way)), Formula::TRUE, "policy routing is not modelled")
            }
            ["service-policy", way, name, ..] if direction(way).is_some() => {
                let policy = (self.text.original(name), self.here(direction(way)), self.span);
                self.service_policies.push(policy);
            }
            // A group may give the interface an address, and so change the routes of any other.
            ["apply-group" | "apply-template", ..] => {
                self.hazard(Place::Anywhere, Formula::TRUE, "configuration groups are not modelled")
            }
            _ if harmless::INTERFACE.begin(words) || self.port.bridges && harmless::BRIDGED.begin(words) => {
                let opens = harmless::INTERFACE_BLOCKS.begin(words).then_some(self.indent);
                self.port.subblock_indent = self.port.subblock_indent.or(opens);
                if words[0] != "description" {
                    self.skip();
                }
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn unknown_interface_command(&mut self, words: &[&'a str]) {
        if self.port.subblock_indent.is_some() || self.is_tunnel() {
            return self.skip();
        }
        self.hazard(self.here(None), named_packets(words), "this interface command is not known");
        self.port.subblock_indent = Some(self.indent);
    }

    fn bind(&mut self, family: Family, mut words: Words<'_, 'a>) -> Option<()> {
        let common =
            std::iter::from_fn(|| words.value_of("common")).map(|name| self.text.original(name)).collect();
        let is_name = |rest: &[&str]| rest.get(1).is_some_and(|next| direction(next).is_some());
        let own = if is_name(words.0) { words.word().map(|name| self.text.original(name)) } else { None };
        let key = (self.port.name.clone(), family, words.read(direction)?);
        let is_about_hardware = |word: &&str| {
            matches!(*word, "compress" | "level" | "hardware-count" | "interface-statistics")
                || word.parse::<u8>().is_ok()
        };
        if !words.0.iter().all(is_about_hardware) {
            return None;
        }
        self.script.bindings.remove(&key);
        if !self.negated {
            self.script.bindings.open(key, || Binding { common, own, span: self.span });
        }
        Some(())
    }

    /// Applies what later lines could have replaced or defined.
    pub(super) fn finish_interfaces(&mut self) {
        let script = &mut self.script;
        for ((interface, family, direction), binding) in script.bindings.iter() {
            let Binding { common, own: Some(name), span } = binding else { continue };
            let way = if *direction == Direction::Ingress { "in" } else { "out" };
            if common.is_empty() {
                script.typed.push((vec!["interface".into(), interface.clone().into()], 0, *span));
                script.typed.push((
                    [ip(*family), "access-group", name, way].map(Word::from).into(),
                    1,
                    *span,
                ));
            }
        }
        for (name, place, span) in self.service_policies.drain(..) {
            if !self.gentle_policies.contains(name) {
                script
                    .unread
                    .push(Unread { span, reason: "what this policy drops is not modelled".to_owned() });
                script.hazards.push(Hazard { place, packets: Formula::TRUE, only_drops: true, span });
            }
        }
    }
}
