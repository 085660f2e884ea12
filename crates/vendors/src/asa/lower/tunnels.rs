//! Site-to-site tunnels: the entries of crypto maps, and tunnel interfaces.

use std::sync::Arc;

use netproof_model::{
    Action, Atom, Condition, InterfaceId, Phase, Route, Rule, Stage, Target, Tunnel, TunnelId, Unknown,
    header, unknown,
};
use netproof_sets::{Family, Field, Formula, Test};
use netproof_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::hazards::unmodelled;
use super::ike::Negotiation;
use super::names::ACCESS_LIST;
use super::{Lowering, mirrored};
use crate::asa::config::{AsaConfig, BlockKind, Topic};
use crate::cisco::Words;
use crate::cisco::ipsec::{Kind, Section, Unmodelled, is_in, remote_prefixes, selectors};

/// More security associations than one line can have on any platform.
const MAX_PIECES: usize = 20_000;

/// What the pipeline needs to know beside the device's tunnels.
#[derive(Default)]
pub struct Crypto<'a> {
    pub unmodelled: Vec<Unmodelled>,
    /// `vpn-filter`, with the word that names its list.
    filters: Vec<(TunnelId, &'a str, Span)>,
    /// The device may end tunnels that are not modelled.
    pub has_others: bool,
}

type Refusal = &'static str;

const UNKNOWN_END: Refusal = "the address of one of the tunnel's ends is not known";

impl<'a> Lowering<'_, 'a> {
    /// A tunnel interface that is not modelled keeps its lines among the unread ones.
    pub(super) fn add_tunnel_interfaces(&mut self, ike: &Negotiation<'_, 'a>) {
        for id in self.live_ports().map(|(id, _)| id).collect::<Vec<_>>() {
            let mut settings = Section::default();
            for line in self.ports[id.index()].others.iter().filter(|line| line.begins(&["tunnel"])) {
                settings.enter(&line.words()[1..], false, line.span);
            }
            match self.tunnel_interface(id, &settings, ike) {
                Some((tunnel, source)) => {
                    self.ports[id.index()].others.retain(|line| !line.begins(&["tunnel"]));
                    self.device.interfaces[id.index()].carriers = Some(vec![source]);
                    self.device.tunnels.push(tunnel);
                }
                None => self.crypto.has_others |= !settings.lines.is_empty(),
            }
        }
    }

    fn tunnel_interface(
        &self,
        id: InterfaceId,
        settings: &Section<'a>,
        ike: &Negotiation<'_, 'a>,
    ) -> Option<(Tunnel, InterfaceId)> {
        let is_known = |words: &[&str]| {
            matches!(
                words,
                ["source", "interface", _]
                    | ["destination", _]
                    | ["mode", "ipsec", _]
                    | ["protection", "ipsec", "profile", _]
            )
        };
        let peer = self.config.address(settings.word(&["destination"])?)?;
        let source = *self.interfaces.get(settings.word(&["source", "interface"])?)?;
        let profile = ike.named(Kind::IpsecProfile, settings.word(&["protection", "ipsec", "profile"])?)?;
        let (interface, local) = (&self.device[id], self.device[source].first_address(peer.family)?);
        let mut tunnel = Tunnel::new(interface.name.clone(), interface.span, id, local, peer);
        ike.protect(&mut tunnel, profile, &self.device[source].name).ok()?;
        let is_whole = settings.has(&["mode"]) && settings.lines.iter().all(|(words, _)| is_known(words));
        (is_whole && ike.filter(peer).is_none()).then_some((tunnel, source))
    }

    pub(super) fn add_entry(
        &mut self,
        id: InterfaceId,
        name: String,
        entry: &Section<'a>,
        ike: &Negotiation<'_, 'a>,
    ) {
        let Some(list) = entry.word(&["match", "address"]) else {
            // The device leaves an entry that selects nothing out of the map.
            return;
        };
        let route = entry.last(&["set", "reverse-route"]);
        match self.policy(id, name, entry, list, ike) {
            Ok(tunnel) => {
                match route {
                    Some(([], span)) => self.add_reverse_routes(&tunnel, span),
                    Some((_, span)) => self.add_injected_routes(id, list, span),
                    None => {}
                }
                let id = TunnelId::new(self.device.tunnels.len());
                self.crypto.filters.extend(ike.filter(tunnel.peer).map(|(list, span)| (id, list, span)));
                self.crypto.has_others |= tunnel.has_backup;
                self.device.tunnels.push(tunnel);
            }
            Err(reason) => {
                let (span, position) = (entry.span, self.device.tunnels.len());
                self.unread(span, reason);
                route.into_iter().for_each(|(_, span)| self.add_injected_routes(id, list, span));
                let packets = self.permitted_by(list, span);
                self.crypto.unmodelled.push(Unmodelled { interface: id, packets, position, span });
                self.crypto.has_others = true;
            }
        }
    }

    fn policy(
        &mut self,
        id: InterfaceId,
        name: String,
        entry: &Section<'a>,
        list: &'a str,
        ike: &Negotiation<'_, 'a>,
    ) -> Result<Tunnel, Refusal> {
        let config = self.config;
        let peers: Vec<&str> = entry.all(&["set", "peer"]).flat_map(|(words, _)| words).copied().collect();
        let peer = config.address(peers.first().ok_or("the entry is incomplete")?).ok_or(UNKNOWN_END)?;
        let local = self.device[id].first_address(peer.family).ok_or(UNKNOWN_END)?;
        let mut tunnel =
            Tunnel { has_backup: peers.len() > 1, ..Tunnel::new(name, entry.span, id, local, peer) };
        ike.protect(&mut tunnel, entry, &self.device[id].name)?;

        let unfit = "its list is undefined, selects nothing, or is not fit for IPsec";
        let (chain, block) = {
            let name = config.name(list);
            let known = self.lists.get(name).filter(|list| list.is_extended);
            known.map(|list| list.chain).zip(config.block(BlockKind::AccessList, name)).ok_or(unfit)?
        };
        let mixes = |atom: &Atom| matches!(atom, Atom::Header(test) if test.family.is_some_and(|own| own != peer.family));
        if self.device[chain].rules.iter().any(|rule| rule.when.mentions(mixes)) {
            return Err("packets of one family in a tunnel of the other are not modelled");
        }
        let lines: FxHashMap<Span, _> = block.lines.iter().map(|line| (line.span, line)).collect();
        let pieces = |span| {
            lines.get(&span).and_then(|line| pieces(config, &line.words())).unwrap_or(vec![Formula::TRUE])
        };
        tunnel.selectors =
            Some(selectors(&mut self.device.chains[chain.index()], peer.family, pieces).ok_or(unfit)?);
        self.refer(ACCESS_LIST, list, entry.span);
        Ok(tunnel)
    }

    /// They have the next hop of the route to the peer.
    fn add_reverse_routes(&mut self, tunnel: &Tunnel, span: Span) {
        let (id, family) = (tunnel.interface, tunnel.peer.family);
        let table = self.device[id].table;
        let routes = &mut self.device.tables[table.index()].routes;
        let hops = routes.iter().filter(|route| route.prefix.contains(tunnel.peer)).filter_map(|route| {
            let rank = (std::cmp::Reverse(route.prefix.length()), route.preference);
            match route.target {
                Target::Attached(own) if own == id => Some((rank, Some(tunnel.peer))),
                Target::Interface(own, gateway) if own == id => Some((rank, gateway)),
                _ => None,
            }
        });
        let target = Target::Interface(id, hops.min().and_then(|(_, gateway)| gateway));
        let prefixes = remote_prefixes(tunnel.selectors.as_deref().unwrap_or_default(), family);
        routes.extend(prefixes.into_iter().map(|prefix| Route {
            prefix,
            target: target.clone(),
            preference: 1,
            span,
        }));
    }

    /// The packets that `sysopt connection permit-vpn`, which is the default, lets past the lists of both
    /// interfaces. Whether that goes for a tunnel interface, the manual leaves open.
    pub(super) fn bypasses_lists(&self) -> Condition {
        let lines = self.config.about(Topic::Vpn).filter(|line| line.words().contains(&"sysopt"));
        if lines.last().is_some_and(|line| line.begins(&["no"])) {
            return Formula::FALSE;
        }
        Formula::any(self.device.tunnel_ids().map(|id| {
            let doubt =
                Unknown::new("platform", "permit-vpn applies to a tunnel interface", self.device[id].span);
            let applies = if self.device[id].selectors.is_some() { Formula::TRUE } else { unknown(doubt) };
            applies.and(is_in(Phase::UnwrappedFrom(id)))
        }))
    }

    /// "VPN Filters on Cisco ASA": one list serves both ways, with the remote network as its source. The
    /// stages are for what comes out of a tunnel, and for what goes in.
    pub(super) fn vpn_filters(&mut self, unconnected: &Condition) -> (Vec<Stage>, Option<Stage>) {
        let (mut inbound, mut outbound) = (Vec::new(), Vec::new());
        for (id, list, span) in std::mem::take(&mut self.crypto.filters) {
            let permitted = self.permitted_by(list, span);
            let when = is_in(Phase::UnwrappedFrom(id)).and(unconnected.clone());
            inbound.extend(match self.lists.get(self.config.name(list)) {
                Some(list) => Some(Stage::run_when(when, list.chain)),
                None => self.internal(
                    "the VPN filter",
                    when,
                    vec![Rule::new(!permitted.clone(), Action::Deny, span)],
                ),
            });
            // Like every list, it has real addresses.
            let permitted = mirrored(&permitted).substitute(&mut |atom, _| match atom {
                Atom::Header(test) if matches!(test.field, Field::Src | Field::SrcPort) => {
                    Formula::Atom(Atom::Arrived(test.clone()))
                }
                other => Formula::Atom(other.clone()),
            });
            outbound.push(Rule::new(is_in(Phase::SelectedFor(id)).and(!permitted), Action::Deny, span));
        }
        (inbound, self.internal("the VPN filter", unconnected.clone(), outbound))
    }

    /// What only decrypted packets can do: take a `tunneled` route, or reach the far side of the device.
    pub(super) fn add_decrypted_hazards(&mut self) {
        let config = self.config;
        if self.device.tunnels.is_empty() {
            return;
        }
        for line in config.about(Topic::Route).filter(|line| line.words().last() == Some(&"tunneled")) {
            let specific = Formula::any(Family::BOTH.map(|family| header(self.routing.specific(family))));
            let when = is_in(Phase::Unwrapped).and(!specific);
            self.hazards.arriving.push(unmodelled(
                when,
                "route",
                "the tunneled route takes the packet",
                line.span,
            ));
        }
        for line in config.skipped.iter().filter(|line| line.begins(&["management-access"])) {
            let Some(&id) = line.words().get(1).and_then(|name| self.interfaces.get(name)) else { continue };
            let doubt = Arc::new(Unknown::new("tunnel", "the device answers through the tunnel", line.span));
            let when = is_in(Phase::Unwrapped).and(self.own_address(id, Field::Dst));
            self.hazards.arriving.push(Rule::implicit(when, Action::Unmodelled(doubt), line.span));
        }
    }
}

/// A line with groups of networks stands for one line for each pair of their members.
fn pieces<'a>(config: &AsaConfig<'a>, words: &[&'a str]) -> Option<Vec<Formula<Test>>> {
    let rest = words.get(words.iter().position(|word| *word == "permit")? + 1..)?;
    let ends = rest.get(if rest.first()?.starts_with("object") { 2 } else { 1 }..)?;
    let mut pieces = vec![Formula::TRUE];
    for (at, pair) in ends.array_windows().enumerate() {
        let ["object-group", name] = *pair else { continue };
        if config.block(BlockKind::Object, config.name(name))?.head.begins(&["object-group", "network"]) {
            let members = members(config, name, if at == 0 { Field::Src } else { Field::Dst })?;
            (members.len().checked_mul(pieces.len())? <= MAX_PIECES).then_some(())?;
            let pairs = pieces.iter().flat_map(|piece| members.iter().map(move |member| (piece, member)));
            pieces = pairs.map(|(piece, member)| piece.clone().and(member.clone().into())).collect();
        }
    }
    Some(pieces)
}

fn members<'a>(config: &AsaConfig<'a>, group: &'a str, field: Field) -> Option<Vec<Test>> {
    let (mut members, mut pending, mut seen) = (Vec::new(), vec![config.name(group)], FxHashSet::default());
    while let Some(name) = pending.pop() {
        let lines = &config.block(BlockKind::Object, name)?.lines;
        for line in if seen.insert(name) { &lines[..] } else { &[] } {
            match line.words()[..] {
                ["description" | "nat", ..] => {}
                ["group-object", name] | ["network-object", "object", name] => {
                    pending.push(config.name(name))
                }
                ["range", low, high] => {
                    let (low, high) = (config.address(low)?, config.address(high)?);
                    members.push(Test::addresses(field, low.family, [(low.bits, high.bits)]));
                }
                ["network-object" | "subnet", ref network @ ..] | ref network @ ["host", _] => {
                    members.push(Words::whole(network, |words| config.network(words, field))?);
                }
                _ => return None,
            }
        }
    }
    Some(members)
}
