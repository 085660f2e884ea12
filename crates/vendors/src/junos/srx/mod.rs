//! The flow module of an SRX.
//!
//! The order is that of "NAT Overview": static NAT, destination NAT, route, policy, reverse static NAT,
//! source NAT. Packets of a session skip it all, but for the translation.

mod host;
mod nat;
mod objects;
mod policies;
mod predefined;

use netproof_model::{
    Action, Atom, Condition, Effect, InterfaceId, Pipeline, Register, Rule, Side, Stage, Unknown, Via,
    header, unknown,
};
use netproof_sets::{Family, Field, Formula, Test, names, tcp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use super::interfaces::routed;
use super::syntax::Node;
use crate::shared::groups::Groups;
use crate::shared::{enters_by, leaves_by, sessions};

/// `then packet-mode` takes a packet past the flow module.
pub const PACKET_MODE: Effect = Effect::SetMark { register: Register::Packet, clear: 1, flip: 1 };

const FIRST_UNKNOWN_PROTOCOL: u8 = 137;

/// The zone of the device itself.
const HOST: &str = "junos-host";

/// Statements under `security` that are read here, act only where a policy or an interface names
/// them, or have no say in a packet's fate.
#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "zones", "policies", "address-book", "nat", "flow", "forwarding-options", "screen", "alg", "ike", "ipsec", "pki",
    "log", "alarms", "idp", "utm", "application-tracking", "application-firewall", "dynamic-application", "gprs",
    "dynamic-address", "dynamic-vpn", "remote-access", "tcp-encap", "certificates", "ssh-known-hosts", "macsec",
    "authentication-key-chains", "traceoptions", "datapath-debug", "firewall-authentication", "user-identification",
    "resource-manager", "forwarding-process", "group-vpn",
];

#[rustfmt::skip]
const ZONE_SETTINGS: &[&str] = &[
    "interfaces", "host-inbound-traffic", "address-book", "screen", "description", "tcp-rst",
    "application-tracking", "source-identity-log", "enable-reverse-reroute",
];

struct Zone<'a> {
    node: Node<'a>,
    /// Each with the statement that puts it here.
    members: Vec<(InterfaceId, Node<'a>)>,
}

impl Zone<'_> {
    fn interfaces(&self) -> Vec<InterfaceId> {
        self.members.iter().map(|(id, _)| *id).collect()
    }
}

struct Srx<'l, 'a> {
    lowering: &'l mut Lowering<'a>,
    security: Node<'a>,
    zones: Vec<Zone<'a>>,
    zone_positions: FxHashMap<&'a str, usize>,
    /// The address book of each zone that has one besides the global one.
    books: FxHashMap<&'a str, Node<'a>>,
    addresses: Groups<objects::AddressKey<'a>>,
    applications: Groups<&'a str>,
}

impl Lowering<'_> {
    /// No stages for a device that has no flow module, or has it turned off.
    pub(super) fn flow_module(&mut self) -> Pipeline {
        let is_firewall =
            |security: &Node| ["zones", "policies", "nat"].iter().any(|word| security.has(word));
        let Some(security) = self.root.get("security").filter(is_firewall) else {
            return Pipeline::default();
        };
        self.device.is_firewall = true;
        let mut srx = Srx {
            lowering: self,
            security,
            zones: Vec::new(),
            zone_positions: FxHashMap::default(),
            books: FxHashMap::default(),
            addresses: Groups::default(),
            applications: Groups::default(),
        };
        for statement in security.statements().filter(|own| !KNOWN.contains(&own.word())) {
            srx.lowering.general_hazard(statement);
        }
        if let Some(option) = security.at(&["flow", "allow-dns-reply"]) {
            let answers = [Test::protocol(names::UDP), Test::equals(Field::SrcPort, 53_u8)].map(header);
            let rule = srx.lowering.hazard(option, Formula::all(answers).and(sessions::without_session()));
            srx.lowering.entering.push(rule);
        }
        srx.add_zones();
        srx.add_objects();
        let mut pipeline = srx.pipeline();
        srx.add_proxied_addresses();
        let in_flow_mode = srx.in_flow_mode();
        let Pipeline { arrive, deliver, forward, originate, leave, .. } = &mut pipeline;
        for stage in [arrive, deliver, forward, originate, leave].into_iter().flatten() {
            stage.when = stage.when.clone().and(in_flow_mode.clone());
        }
        pipeline
    }
}

impl<'a> Srx<'_, 'a> {
    fn pipeline(&mut self) -> Pipeline {
        let mut pipeline = Pipeline::default();
        pipeline.arrive.extend(self.screening());
        if self.security.at(&["flow", "tcp-session", "no-syn-check"]).is_none() {
            let span = self.security.span();
            pipeline.arrive.extend(sessions::syn_check(&mut self.lowering.device, Formula::TRUE, span));
        }
        pipeline.arrive.push(Stage::restore(Side::Destination));
        pipeline.leave.push(Stage::restore(Side::Source));
        self.add_nat(&mut pipeline);

        let (outside, span) = (self.in_no_zone(), self.security.get("zones").unwrap_or(self.security).span());
        let management = self.management_zone().into_iter().flat_map(|zone| zone.interfaces());
        let barred = leaves_by(outside).or(enters_by(management));
        pipeline
            .forward
            .extend(self.lowering.internal("no zone", vec![Rule::implicit(barred, Action::Deny, span)]));
        pipeline.forward.extend(self.transit_policies());
        pipeline.deliver.extend(self.host_inbound());
        self.add_host_policies(&mut pipeline);
        pipeline
    }

    fn add_zones(&mut self) {
        for node in self.security.each(&["zones", "security-zone"]).filter(|zone| zone.word() != HOST) {
            self.add_zone(node);
            let interfaces = self.zone_interfaces(node.word());
            for statement in node.statements().filter(|own| !ZONE_SETTINGS.contains(&own.word())) {
                self.lowering.interface_hazard(statement, &interfaces);
            }
            node.at(&["interfaces", "all"]).into_iter().for_each(|all| self.lowering.general_hazard(all));
        }
        // Junos refuses an interface in two zones, and either may be the one that was meant.
        let mut zoned = FxHashSet::default();
        for zone in &mut self.zones {
            for (id, name) in zone.members.extract_if(.., |(id, _)| !zoned.insert(*id)) {
                self.lowering.interface_hazard(name, &[id]);
            }
        }
        // A file with policies alone still has their zones.
        for from in self.security.each(&["policies", "from-zone"]) {
            for node in from.each(&["to-zone"]).chain([from]).filter(|zone| zone.word() != HOST) {
                if !self.zone_positions.contains_key(node.word()) {
                    self.add_zone(node);
                    if self.security.has("zones") {
                        self.lowering.refer("zone", node);
                    }
                }
            }
        }
    }

    fn add_zone(&mut self, node: Node<'a>) {
        self.zone_positions.insert(node.word(), self.zones.len());
        self.zones.push(self.zone_of(node));
    }

    fn zone_of(&self, node: Node<'a>) -> Zone<'a> {
        let mut members = Vec::new();
        for name in node.each(&["interfaces"]) {
            members.extend(self.lowering.interface(name.word()).map(|id| (id, name)));
        }
        Zone { node, members }
    }

    fn zone_interfaces(&self, name: &str) -> Vec<InterfaceId> {
        self.zone_positions.get(name).map_or_else(Vec::new, |&at| self.zones[at].interfaces())
    }

    fn management_zone(&self) -> Option<Zone<'a>> {
        self.security.at(&["zones", "functional-zone", "management"]).map(|node| self.zone_of(node))
    }

    /// The interfaces that are in no security zone, and so pass no transit traffic.
    fn in_no_zone(&self) -> Vec<InterfaceId> {
        let zoned: rustc_hash::FxHashSet<_> = self.zones.iter().flat_map(Zone::interfaces).collect();
        self.lowering.device.interface_ids().filter(|id| !zoned.contains(id)).collect()
    }

    fn mode(&self, family: &str) -> Option<Node<'a>> {
        self.security.value(&["forwarding-options", "family", family, "mode"])
    }

    /// Packet mode for MPLS turns the flow module off for IPv4 too.
    fn in_flow_mode(&self) -> Condition {
        let is_off = |family| self.mode(family).is_some_and(|mode| mode.word() == "packet-based");
        let families = [(Family::V4, is_off("inet") || is_off("mpls")), (Family::V6, is_off("inet6"))];
        let off =
            families.into_iter().filter(|(_, off)| *off).map(|(family, _)| header(Test::family(family)));
        let mut rules = self.lowering.device.chains.iter().flat_map(|chain| &chain.rules);
        let marks = rules.any(|rule| rule.effects.contains(&PACKET_MODE));
        let marked =
            marks.then_some(Formula::Atom(Atom::Mark { register: Register::Packet, value: 1, mask: 1 }));
        !Formula::any(off.chain(marked))
    }

    /// What is dropped before any lookup.
    fn screening(&mut self) -> Option<Stage> {
        let span = self.security.get("zones").unwrap_or(self.security).span();
        let mut closed = self.in_no_zone();
        let management = self.management_zone().map(|zone| zone.interfaces()).unwrap_or_default();
        closed.retain(|id| !management.contains(id) && Some(*id) != self.lowering.interface("fxp0"));
        let mut rules = vec![Rule::implicit(enters_by(closed), Action::Deny, span)];

        let ipv6 = header(Test::family(Family::V6));
        match self.mode("inet6") {
            Some(mode) if mode.word() == "drop" => {
                rules.push(Rule::implicit(ipv6, Action::Deny, mode.span()))
            }
            Some(_) => {}
            // The default differs by model.
            None => {
                let forwards = unknown(Unknown::new("platform", "this model forwards IPv6 by default", span));
                rules.push(Rule::implicit(ipv6.and(!forwards), Action::Deny, span));
            }
        }
        // Other screens are about floods, scans, and what the model of a packet leaves out.
        let flags = |set, mask| header(Test::protocol(names::TCP)).and(header(Test::flags(set, mask)));
        for zone in &self.zones {
            let name = zone.node.value(&["screen"]);
            let screen = name.and_then(|name| self.security.at(&["screen", "ids-option", name.word()]));
            let Some(screen) = screen.filter(|screen| !screen.has("alarm-without-drop")) else { continue };
            let checks = [
                (["ip", "spoofing"], !routed(Side::Source, Via::ArrivalInterface, true)),
                (["ip", "block-frag"], header(Test::later_fragment())),
                (["icmp", "fragment"], header(Test::later_fragment())),
                (
                    ["ip", "unknown-protocol"],
                    header(Test::range(Field::Protocol, FIRST_UNKNOWN_PROTOCOL, u8::MAX)),
                ),
                (["tcp", "syn-fin"], flags(tcp::SYN | tcp::FIN, tcp::SYN | tcp::FIN)),
                (["tcp", "fin-no-ack"], flags(tcp::FIN, tcp::FIN | tcp::ACK)),
                (
                    ["tcp", "tcp-no-flag"],
                    flags(0, tcp::SYN | tcp::FIN | tcp::ACK | tcp::RST | tcp::PSH | tcp::URG),
                ),
            ];
            for (option, suspects) in
                checks.into_iter().filter_map(|(path, own)| Some((screen.at(&path)?, own)))
            {
                let dropped = unknown(Unknown::new("screen", "the screen drops the packet", option.span()));
                let when = Formula::all([enters_by(zone.interfaces()), suspects, dropped]);
                rules.push(Rule::implicit(when, Action::Deny, option.span()));
            }
        }
        self.lowering.internal("screening", rules)
    }
}
