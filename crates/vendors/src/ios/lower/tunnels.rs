//! Tunnel interfaces and crypto maps, and the stages that see their packets.

use std::sync::Arc;

use netproof_model::{
    Atom, Condition, Device, InterfaceId, Phase, RouteCheck, Rule, Side, Stage, TableId, Target, Term,
    Tunnel, TunnelId, Unknown, Unread, Via, header, headers, mirrored, unknown,
};
use netproof_sets::{Address, Family, Field, Formula, Prefix, Test};
use netproof_source::Span;

use super::hazards::unmodelled;
use super::ike::Negotiation;
use super::interfaces::Port;
use super::{Lowering, crosses};
use crate::cisco::ipsec::{Kind, Section, Unmodelled, is_in, policy_stage, remote_prefixes, selectors};
use crate::cisco::{Catalog, Folded, Phrases, Words};
use crate::ios::config::{AccessList, Direction, Feature, ListName, Name};
use crate::ios::flavor::Flavor;
use crate::ios::interface_name;
use crate::shared::tunnels::decapsulation;

/// The lines of a tunnel interface that are read, or that change the fate of no packet.
static KNOWN: Phrases = Phrases::new(
    "keepalive, tunnel bandwidth, tunnel checksum, tunnel destination, tunnel flow, tunnel key, tunnel mode,
    tunnel path-mtu-discovery, tunnel protection ipsec profile, tunnel sequence-datagrams, tunnel source,
    tunnel tos, tunnel ttl, tunnel vrf",
);

/// What the pipeline needs to know beside the device's tunnels.
#[derive(Default)]
pub struct Crypto<'a> {
    /// "Object Groups for ACLs": such lists are not supported with IPsec.
    with_groups: Vec<ListName<'a>>,
    unmodelled: Vec<Unmodelled>,
    /// `set ip access-group`.
    lists: Vec<(TunnelId, Direction, Name<'a>)>,
    /// For the packets that a route may draw to a tunnel, once that is up.
    drawn: Vec<Rule>,
    /// A line by which the device ends tunnels that are not modelled.
    others: Option<Span>,
}

impl<'a> Crypto<'a> {
    pub fn new(lists: &Catalog<ListName<'a>, AccessList<'a>>, has_maps: bool) -> Crypto<'a> {
        let with_groups = lists
            .iter()
            .filter(|(_, list)| has_maps && list.entries.iter().any(|own| !own.lookups.is_empty()));
        Crypto { with_groups: with_groups.map(|(name, _)| *name).collect(), ..Crypto::default() }
    }
}

type Refusal = &'static str;

impl<'c, 'a> Lowering<'c, 'a> {
    pub(super) fn add_tunnels(&mut self, text: &'a Folded<'a>) {
        let maps = self.attachments().filter_map(|(port, attachment)| match attachment.feature {
            Feature::CryptoMap(family) => Some((port, family, attachment.name)),
            _ => None,
        });
        let maps: Vec<_> = maps.collect();
        let ports: Vec<_> =
            self.ports.iter().filter_map(|port| Some((*port, port.settings.tunnel?))).collect();
        if !(maps.is_empty() && ports.is_empty()) {
            let ike = Negotiation::new(self.config, text, self.device.span);
            for (port, span) in ports {
                match self.tunnel_interface(port, &ike, text) {
                    Ok(tunnel) => self.device.tunnels.push(tunnel),
                    Err(reason) => self.refuse_tunnel(port, span, reason),
                }
            }
            maps.into_iter()
                .for_each(|(port, family, name)| self.add_crypto_map(port, family, name, &ike, text));
        }
        let unread =
            self.config.hazards.iter().chain(self.ports.iter().flat_map(|port| &port.settings.hazards));
        self.device.tunnels_known = self.config.flavor == Flavor::Ios
            && self.crypto.others.is_none()
            && unread.into_iter().all(|hazard| hazard.only_drops);
    }

    fn refuse_tunnel(&mut self, port: Port, span: Span, reason: Refusal) {
        self.device.unread.push(Unread { span, reason: reason.to_owned() });
        self.crypto.others = self.crypto.others.or(port.up.then_some(span));
    }

    fn source_interface(&self, words: &[&'a str], text: &Folded) -> Option<InterfaceId> {
        let name = Words::whole(words, |words| interface_name::read(words, text, self.config.flavor))?;
        self.interfaces.get(name.as_str()).copied()
    }

    fn tunnel_interface(
        &mut self,
        port: Port<'c, 'a>,
        ike: &Negotiation<'c, 'a>,
        text: &'a Folded<'a>,
    ) -> Result<Tunnel, Refusal> {
        let settings = &port.settings.tunnel_settings;
        if self.config.flavor != Flavor::Ios || !settings.lines.iter().all(|(words, _)| KNOWN.begin(words)) {
            return Err("this kind of tunnel is not modelled");
        }
        let profile = settings.last(&["tunnel", "protection", "ipsec", "profile"]);
        let (mode, protocol) = match settings.last(&["tunnel", "mode"]).map(|(words, _)| words) {
            None | Some(["gre"] | ["gre", "ip" | "ipv6"]) => ("gre", Tunnel::GRE),
            Some(["ipip"]) => ("ipip", Tunnel::IP_IN_IP),
            Some(["ipsec", "ipv4" | "ipv6"]) if profile.is_some() => ("ipsec", Tunnel::ESP),
            _ => return Err("this kind of tunnel is not modelled"),
        };
        let unknown_end = "the address of one of the tunnel's ends is not known";
        let peer: Address = settings
            .word(&["tunnel", "destination"])
            .and_then(|word| word.parse().ok())
            .ok_or(unknown_end)?;
        let (source, _) = settings.last(&["tunnel", "source"]).ok_or(unknown_end)?;
        let stated = source.first().and_then(|word| word.parse::<Address>().ok());
        let owns =
            |id: &InterfaceId| self.device[*id].addresses.iter().any(|own| Some(own.address) == stated);
        let carriers: Vec<InterfaceId> = match stated {
            Some(_) => self.device.interface_ids().filter(owns).collect(),
            None => self.source_interface(source, text).into_iter().collect(),
        };
        let local = carriers.first().and_then(|&id| stated.or(self.device[id].first_address(peer.family)));
        let local = local.filter(|local| local.family == peer.family).ok_or(unknown_end)?;

        let span = port.settings.span;
        let key = settings
            .last(&["tunnel", "key"])
            .map_or((String::new(), span), |(key, span)| (key.concat(), span));
        let vrf = settings.word(&["tunnel", "vrf"]).map(|name| text.original(name));
        let mut tunnel = Tunnel {
            protocol,
            outer_table: self.table(vrf),
            ttl: settings.word(&["tunnel", "ttl"]).and_then(|word| word.parse().ok()).unwrap_or(u8::MAX),
            keepalive: profile.is_none() && settings.has(&["keepalive"]),
            terms: vec![
                Term::new("tunnel mode", [mode.to_owned()], span),
                Term::new("tunnel key", [key.0], key.1),
            ],
            ..Tunnel::new(self.device[port.id].name.clone(), span, port.id, local, peer)
        };
        if let Some((words, _)) = profile {
            let ([name] | [name, "shared"]) = words else {
                return Err("this kind of tunnel is not modelled");
            };
            let profile = ike.named(Kind::IpsecProfile, name).ok_or("its IPsec profile is undefined")?;
            ike.protect(&mut tunnel, profile, vrf)?;
        }
        self.device.interfaces[port.id.index()].carriers = Some(carriers);
        Ok(tunnel)
    }

    fn add_crypto_map(
        &mut self,
        port: Port<'c, 'a>,
        family: Family,
        map: Name<'a>,
        ike: &Negotiation<'c, 'a>,
        text: &'a Folded<'a>,
    ) {
        let entries = self.config.crypto.entries(family, map.text);
        if entries.is_empty() {
            self.refuse_entry(port, family, None, map.span, "the crypto map is undefined");
        }
        for (sequence, entry) in entries {
            let list = entry.word(&["match", "address"]).map(|name| (family, text.original(name)));
            match self.policy_tunnel(port, (map, sequence), entry, list, ike, text) {
                Ok(tunnel) => self.add_policy(tunnel, entry, text),
                Err(reason) => {
                    self.refuse_entry(port, family, list, entry.span, reason);
                    let template = entry.options.last().map(|name| text.original(name));
                    let templates = self.config.crypto.iter();
                    let templates =
                        templates.filter(|(key, _)| (key.0, Some(key.1)) == (Kind::DynamicMap, template));
                    let mut blocks = templates.map(|(_, template)| template).chain([entry]);
                    if let Some((_, span)) = blocks.find_map(|block| block.last(&["reverse-route"])) {
                        let cause = Unknown::new("tunnel", "a peer brings a route to the destination", span);
                        self.add_gap(self.device[port.id].table, family, cause);
                    }
                }
            }
        }
    }

    fn refuse_entry(
        &mut self,
        port: Port,
        family: Family,
        list: Option<ListName<'a>>,
        span: Span,
        reason: Refusal,
    ) {
        self.refuse_tunnel(port, span, reason);
        let asked = Unknown::new("tunnel", "a peer has asked for the packet to be encrypted", span);
        let any_packet = header(Test::family(family)).and(unknown(asked));
        let packets = list.map_or(any_packet, |list| self.permitted_by(list, span));
        let position = self.device.tunnels.len();
        self.crypto.unmodelled.push(Unmodelled { interface: port.id, packets, position, span });
    }

    fn policy_tunnel(
        &mut self,
        port: Port<'c, 'a>,
        (map, sequence): (Name<'a>, u32),
        entry: &'c Section<'a>,
        list: Option<ListName<'a>>,
        ike: &Negotiation<'c, 'a>,
        text: &'a Folded<'a>,
    ) -> Result<Tunnel, Refusal> {
        if self.config.flavor != Flavor::Ios || !matches!(entry.options[..], [] | ["ipsec-isakmp"]) {
            return Err("only static entries that use IKE are modelled");
        }
        if self.device[port.id].table != TableId::MAIN || port.settings.tunnel.is_some() {
            return Err("crypto maps in a VRF or on a tunnel are not modelled");
        }
        let peers: Vec<_> = entry.all(&["set", "peer"]).map(|(words, _)| words).collect();
        let first = peers.iter().find(|words| words.contains(&"default")).or(peers.first());
        let (list, first) = list.zip(first).ok_or("the entry is incomplete")?;
        let peer =
            first.first().and_then(|word| word.parse::<Address>().ok()).filter(|peer| peer.family == list.0);
        let settings = self.config.crypto.named(Kind::Map, map.text);
        let source = match settings.and_then(|own| own.last(&["local-address"])) {
            Some((words, _)) => self.source_interface(words, text),
            None => Some(port.id).filter(|_| port.settings.redundant_ipsec.is_none()),
        };
        let local = source.and_then(|id| self.device[id].first_address(list.0));
        let (local, peer) = local.zip(peer).ok_or("the address of one of the tunnel's ends is not known")?;
        let chain = self.lists.get(&list).filter(|_| !self.crypto.with_groups.contains(&list));
        let selectors = chain
            .and_then(|id| selectors(&mut self.device.chains[id.index()], list.0, |_| vec![Formula::TRUE]));
        let mut tunnel = Tunnel {
            selectors: Some(
                selectors.ok_or("its list is undefined, selects nothing, or is not fit for IPsec")?,
            ),
            has_backup: peers.iter().any(|other| other.first() != first.first()),
            terms: vec![Term::new("tunnel mode", ["ipsec".to_owned()], entry.span)],
            ..Tunnel::new(format!("crypto map {} {sequence}", map.text), entry.span, port.id, local, peer)
        };
        if let Some(span) = self.config.checks_clear_text {
            let description =
                "the tunnel works under the interface's lists, which this release applies in clear";
            let has_list =
                port.settings.attachments.iter().any(|own| own.feature == Feature::AccessList(list.0));
            tunnel.doubt = has_list.then(|| Arc::new(Unknown::new("platform", description, span)));
        }
        tunnel.keeps_addresses = ike.protect(&mut tunnel, entry, None)? && tunnel.is_between_peers();
        Ok(tunnel)
    }

    fn add_policy(&mut self, tunnel: Tunnel, entry: &Section<'a>, text: &'a Folded<'a>) {
        let id = TunnelId::new(self.device.tunnels.len());
        for (words, span) in entry.all(&["set"]) {
            if let [_, "access-group", name, way] = *words {
                let direction = if way == "in" { Direction::In } else { Direction::Out };
                self.crypto.lists.retain(|own| (own.0, own.1) != (id, direction));
                self.crypto.lists.push((id, direction, Name { text: text.original(name), span }));
            }
        }
        if let Some((options, span)) = entry.last(&["reverse-route"]) {
            let distance =
                entry.word(&["set", "reverse-route", "distance"]).and_then(|word| word.parse().ok());
            for prefix in remote_prefixes(tunnel.selectors.as_deref().unwrap_or_default(), tunnel.peer.family)
            {
                let hop = match options {
                    ["static"] => Some(tunnel.peer),
                    ["remote-peer", hop, "static"] => hop.parse().ok(),
                    _ => None,
                };
                match hop.filter(|_| !entry.has(&["set", "reverse-route", "tag"])) {
                    Some(hop) => self.add_route(
                        TableId::MAIN,
                        prefix,
                        Target::Recursive(hop),
                        distance.unwrap_or(1),
                        span,
                    ),
                    None => self.add_passing_route(tunnel.interface, prefix, span),
                }
            }
        }
        self.crypto.others = self.crypto.others.or(tunnel.has_backup.then_some(tunnel.span));
        self.device.tunnels.push(tunnel);
    }

    /// "Reverse Route Injection": without `static`, the route is there only while a security association is.
    fn add_passing_route(&mut self, interface: InterfaceId, prefix: Prefix, span: Span) {
        let description = "the tunnel has added a route to the destination";
        let via = Via::Interfaces([interface].into());
        let routed =
            RouteCheck { side: Side::Destination, table: Some(TableId::MAIN), via, allow_default: true };
        let when = header(Test::prefix(Field::Dst, prefix)).and(!Formula::Atom(Atom::Route(routed)));
        self.crypto.drawn.push(unmodelled(when, "tunnel", description, span));
        if self.device.control.is_dynamic() {
            self.device.control.doubts.push((prefix, Arc::new(Unknown::new("tunnel", description, span))));
        }
    }

    /// Packets that a crypto map has decrypted. The interface's lists have seen their outer packet instead.
    pub(super) fn decrypted(&self) -> Condition {
        let policies = self.device.tunnels.iter().filter(|own| own.selectors.is_some());
        let mut interfaces: Vec<InterfaceId> = policies.map(|own| own.interface).collect();
        interfaces.dedup();
        crosses(Direction::In, interfaces).and(is_in(Phase::Unwrapped))
    }

    /// Packets that a crypto map is about to encrypt.
    pub(super) fn selected(&self) -> Condition {
        is_in(Phase::Selected)
            .and(Formula::constant(self.device.tunnels.iter().any(|own| own.selectors.is_some())))
    }

    /// The outer packets that the device sends for some of its tunnels.
    pub(super) fn outer_packets(&self, wanted: impl Fn(&Tunnel) -> bool) -> Condition {
        let tunnels = self.device.tunnels.iter().filter(|own| wanted(own));
        headers(&Formula::any(tunnels.map(Tunnel::outer))).and(is_in(Phase::Outer))
    }

    pub(super) fn incoming_outer_packets(&self) -> Condition {
        headers(&mirrored(&Formula::any(self.device.tunnels.iter().map(Tunnel::outer))))
    }

    pub(super) fn decryption(&mut self) -> Vec<Stage> {
        let rules = self.crypto.unmodelled.iter().map(|entry| entry.arriving(&self.device)).collect();
        let mut stages = Vec::from_iter(self.internal("not modelled", rules));
        stages.extend(policy_stage(&mut self.device, Device::guarding_chain));
        stages.extend(self.clear_text_lists(Direction::In));
        stages
    }

    pub(super) fn injected_routes(&mut self) -> Option<Stage> {
        let rules = std::mem::take(&mut self.crypto.drawn);
        self.internal("reverse routes", rules)
    }

    pub(super) fn encryption(&mut self) -> Vec<Stage> {
        let mut stages = Vec::from_iter(policy_stage(&mut self.device, Device::selecting_chain));
        let rules = self.crypto.unmodelled.iter().map(|entry| entry.leaving(&self.device)).collect();
        stages.extend(self.internal("not modelled", rules));
        stages.extend(self.clear_text_lists(Direction::Out));
        stages
    }

    fn clear_text_lists(&mut self, direction: Direction) -> Vec<Stage> {
        let lists = self.crypto.lists.clone().into_iter().filter(|own| own.1 == direction);
        let stages = lists.filter_map(|(id, _, name)| {
            let phase =
                if direction == Direction::In { Phase::UnwrappedFrom(id) } else { Phase::SelectedFor(id) };
            Some(Stage::run_when(is_in(phase), self.filter(self.device[id].local.family, name)?))
        });
        stages.collect()
    }

    /// "Crypto Access Check on Clear-Text Packets": an outbound list sees a crypto map's encrypted packets.
    /// Whether it sees those of a tunnel interface differs between platforms.
    pub(super) fn lists_on_outer_packets(&mut self) -> Vec<Stage> {
        let Some(span) = self.device.tunnels.first().map(|own| own.span) else { return Vec::new() };
        let is_sure = |own: &Tunnel| own.selectors.is_some() && self.config.checks_clear_text.is_none();
        let doubt = Unknown::new("platform", "the outbound list sees the tunnel's outer packets", span);
        let perhaps =
            Formula::all([self.outer_packets(|own| !is_sure(own)), !self.selected(), unknown(doubt)]);
        let seen = self.outer_packets(is_sure).or(perhaps);
        only(seen, self.bound_lists(Direction::Out)).collect()
    }

    /// A packet for the device may hold another, which then travels on.
    pub(super) fn decapsulation(&mut self) -> Option<Stage> {
        let stage = self.internal("tunnel ends", vec![decapsulation(self.crypto.others?)]);
        only(!self.incoming_outer_packets(), stage).next()
    }
}

/// The same stages, for fewer packets.
pub fn only(packets: Condition, stages: impl IntoIterator<Item = Stage>) -> impl Iterator<Item = Stage> {
    stages.into_iter().map(move |stage| Stage { when: stage.when.and(packets.clone()), ..stage })
}
