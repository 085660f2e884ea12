//! `router` blocks: which inner block a line stands in, and what becomes of one that is not known.

mod bgp;
mod igp;
mod keys;
mod links;
mod options;
mod peers;
mod vrfs;

use netproof_sets::{Family, Prefix};

use super::{Mode, Parser, family, harmless};
use crate::cisco::routing::{Filter, as_number};
use crate::cisco::{Catalog, Folded, Words};
use crate::ios::config::RoutingProcess;
use crate::ios::flavor::Flavor;
use crate::ios::protocols::{BgpSetting, Guard, Kind, Line, Link, PeerSetting, Process, Setting, VrfName};

/// A block within a `router` or VRF block.
pub struct Inner<'a> {
    block: Block<'a>,
    indent: usize,
    /// Whether its lines are indented further than its heading.
    indents: bool,
}

#[derive(Clone, Debug)]
enum Block<'a> {
    Vrf(VrfName<'a>),
    /// A position among the peers.
    Peer(usize),
    Family(Family, Option<&'a str>),
    /// An address family that carries no unicast routes of this device, or carries those of VPNs.
    Foreign {
        vpn: &'static [Family],
    },
    /// EIGRP's `af-interface`.
    Interface(Option<String>),
    Topology,
}

impl Block<'_> {
    /// A block can only stand within those of a lower depth.
    fn depth(&self) -> u8 {
        match self {
            Block::Vrf(_) => 0,
            Block::Peer(_) => 1,
            Block::Family(..) | Block::Foreign { .. } => 2,
            Block::Interface(_) | Block::Topology => 3,
        }
    }
}

/// Where a line stands.
#[derive(Default)]
struct Scope<'a> {
    vrf: VrfName<'a>,
    family: Option<Family>,
    peer: Option<usize>,
    interface: Option<Option<String>>,
    /// Set within a foreign address family, to the families of the VPN routes that it carries.
    foreign: Option<&'static [Family]>,
}

impl<'a> Parser<'a> {
    pub(super) fn open_router(&mut self, family: Family, words: &[&'a str]) -> Option<Mode<'a>> {
        let mut words = Words(words);
        let kind = match (words.word()?, family) {
            ("bfd" | "igmp" | "msdp" | "multicast" | "pim", _) => return None,
            ("bgp", _) if words.peek().and_then(as_number).is_some() => Kind::Bgp,
            ("ospf", Family::V4) => Kind::Ospf,
            ("ospf" | "ospfv3", _) => Kind::Ospfv3,
            ("isis", _) => Kind::Isis,
            ("eigrp", _) => Kind::Eigrp(family),
            _ if self.negated => return Some(Mode::Global),
            (protocol, _) => return Some(self.open_unsimulated(protocol, family, words.0)),
        };
        let name = words.read(|word| (word != "vrf").then(|| self.name(word).text)).unwrap_or("");
        let home = words.value_of("vrf").and_then(|vrf| self.vrf_named(vrf));
        let is_extra =
            |next: &str| !next.starts_with('!') && !matches!(next, "instance" | "router-id" | "mobile");
        // Only NX-OS gives OSPF processes names.
        let is_numbered = kind == Kind::Ospf && matches!(self.config.flavor, Flavor::Ios | Flavor::Eos);
        if words.peek().is_some_and(is_extra)
            || crate::slips::is_broken_value(name)
            || is_numbered && !name.bytes().all(|byte| byte.is_ascii_digit())
        {
            self.unread(crate::slips::MALFORMED);
        }
        let protocols = &mut self.config.protocols;
        if self.negated {
            protocols.processes.remove(&(kind, name));
            if kind == Kind::Bgp {
                protocols.peers = Catalog::default();
            }
            return Some(Mode::Global);
        }
        let create = || Process { home, vrfs: Catalog::default(), span: self.span };
        let process = protocols.processes.open((kind, name), create);
        let vrf = protocols.processes.at(process)?.home;
        self.add_setting(process, &Scope { vrf, ..Scope::default() }, Setting::Opened);
        Some(Mode::Router(kind, process))
    }

    fn open_unsimulated(&mut self, protocol: &str, family: Family, words: &[&'a str]) -> Mode<'a> {
        let families =
            if matches!(protocol, "general" | "lisp") { Family::BOTH.to_vec() } else { vec![family] };
        let protocol = if protocol == "rip" { "RIP" } else { "this routing protocol" };
        self.unread(&format!("{protocol} is not simulated"));
        self.config.uninterpreted.pop();
        let vrfs = vec![self.named_after("vrf", words)];
        self.config.processes.push(RoutingProcess { protocol, families, vrfs, span: self.span });
        Mode::Unsimulated
    }

    /// Of a protocol that is not simulated, only the VRFs and families matter.
    pub(super) fn unsimulated_command(&mut self, words: &[&'a str]) -> Option<()> {
        let ["address-family" | "vrf", second, ..] = *words else { return None };
        let vrf = self.named_after("vrf", words);
        let process = self.config.processes.last_mut()?;
        process.vrfs.extend(vrf.map(Some));
        process.families.extend(family(second).filter(|family| !process.families.contains(family)));
        Some(())
    }

    fn named_after(&self, keyword: &str, words: &[&'a str]) -> Option<&'a str> {
        words.array_windows().find(|[word, _]| *word == keyword).map(|[_, name]| self.name(name).text)
    }

    fn vrf_named(&self, word: &'a str) -> VrfName<'a> {
        Some(self.name(word).text).filter(|name| *name != "default")
    }

    pub(super) fn router_command(&mut self, kind: Kind, process: usize, words: &[&'a str]) -> Option<()> {
        let home = self.config.protocols.processes.at(process)?.home;
        let scope = self.scope(home);
        match *words {
            [word] if word.starts_with("exit-") => self.leave_inner(word),
            ["vrf", ..] | ["address-family", ..] if self.negated => return None,
            ["vrf", name] => {
                let vrf = self.vrf_named(name);
                self.enter_inner(Block::Vrf(vrf));
                self.add_setting(process, &Scope { vrf, ..Scope::default() }, Setting::Opened);
            }
            ["address-family" | "service-family", ..] => self.open_family(kind, process, words)?,
            // EOS's EVPN instances only bridge.
            ["vlan" | "vlan-aware-bundle", _] if kind == Kind::Bgp && self.indent > self.block_indent => {
                self.inner.clear();
                self.enter_inner(Block::Foreign { vpn: &[] });
            }
            ["mpls", "ldp", "autoconfig", ..] => {
                self.config.protocols.labels = (!self.negated).then_some(self.span)
            }
            ["topology", "base"] => self.enter_inner(Block::Topology),
            ["af-interface", ref name @ ..] if matches!(kind, Kind::Eigrp(_)) => {
                let name = if name == ["default"] { None } else { Some(self.only_interface(name)?) };
                self.enter_inner(Block::Interface(name));
            }
            _ if kind == Kind::Bgp && self.peer_command(&scope, words).is_some() => {}
            _ if scope.foreign.is_some() && self.indent > self.block_indent => self.skip(),
            _ => return self.process_command(kind, process, &scope, words),
        }
        Some(())
    }

    fn process_command(
        &mut self,
        kind: Kind,
        process: usize,
        scope: &Scope<'a>,
        words: &[&'a str],
    ) -> Option<()> {
        let forgotten = self.negated && !words.contains(&"passive-interface") && {
            let lines = self.config.protocols.processes.at_mut(process)?.vrfs.get_mut(&scope.vrf);
            lines.is_some_and(|lines| forget(lines, scope.family, words, self.text))
        };
        if kind == Kind::Bgp && self.bgp_vrf_command(scope, words).is_some() {
            return Some(());
        }
        let setting = match (kind, &scope.interface) {
            (_, Some(name)) => {
                self.eigrp_link(scope.family, words).map(|link| Setting::OnInterface(name.clone(), link))
            }
            (Kind::Bgp, _) => self.bgp_setting(words),
            _ => self.igp_setting(kind, words),
        };
        match setting.or_else(|| self.common_setting(kind, scope.family, words)) {
            Some(_) if scope.foreign.is_some() => {}
            Some(setting) if !self.negated || setting.has_negative_form() => {
                self.add_setting(process, scope, setting)
            }
            Some(_) => {}
            None if forgotten => {}
            None if is_idle(words, self.negated) => self.skip(),
            None => return None,
        }
        Some(())
    }

    /// The lines of another family are skipped, so its name must be a real one.
    fn check_family(&mut self, name: &str) {
        const FAMILIES: &str =
            "ipv4 ipv6 vpnv4 vpnv6 vpn-ipv4 vpn-ipv6 l2vpn evpn nsap clns rtfilter rt-membership
            link-state flow-spec path-selection dps mvpn external-client";
        if !FAMILIES.split_ascii_whitespace().any(|own| own == name) {
            self.unread(crate::slips::MALFORMED);
        }
    }

    fn open_family(&mut self, kind: Kind, process: usize, words: &[&'a str]) -> Option<()> {
        let vpn = |word: &&str| -> Option<&'static [Family]> {
            match *word {
                "vpnv4" | "vpn-ipv4" => Some(&[Family::V4]),
                "vpnv6" | "vpn-ipv6" => Some(&[Family::V6]),
                "evpn" => Some(&Family::BOTH),
                _ => None,
            }
        };
        let is_unicast = words[0] == "address-family"
            && !matches!(
                words.get(2),
                Some(&("multicast" | "mdt" | "mvpn" | "flowspec" | "sr-te" | "labeled-unicast"))
            );
        if words.contains(&"labeled-unicast") {
            self.doubt(None, None);
        }
        // Without indentation, only NX-OS puts a family within a neighbour.
        if self.config.flavor == Flavor::Ios {
            self.inner.clear();
        }
        let Some(family) = family(words.get(1)?).filter(|_| is_unicast) else {
            let vpn = words.iter().find_map(vpn).unwrap_or_default();
            self.check_family(words[1]);
            self.enter_inner(Block::Foreign { vpn });
            if let Some(peer) = self.scope_within(None).peer {
                self.carry_vpns(peer, vpn, true);
            }
            return Some(());
        };
        let mut options = Words(&words[2..]);
        while options.accept("unicast")
            || options.value_of("vrf").or_else(|| options.value_of("autonomous-system")).is_some()
        {}
        if options.peek().is_some_and(|word| !word.starts_with('!')) {
            self.unread(crate::slips::MALFORMED);
        }
        self.enter_inner(Block::Family(family, self.named_after("vrf", words)));
        let scope = self.scope_within(self.config.protocols.processes.at(process)?.home);
        match scope.peer {
            Some(peer) => {
                self.config.protocols.nests_peers = true;
                self.add_peer_setting(peer, scope.family, PeerSetting::Active(true));
            }
            None => self.add_setting(process, &scope, Setting::Opened),
        }
        if let (Kind::Eigrp(_), Some(asn)) = (kind, self.named_after("autonomous-system", words)) {
            self.add_setting(process, &scope, Setting::Asn(asn.parse().ok()?));
        }
        Some(())
    }

    fn add_setting(&mut self, process: usize, scope: &Scope<'a>, setting: Setting<'a>) {
        let Some(Process { vrfs, .. }) = self.config.protocols.processes.at_mut(process) else { return };
        let position = vrfs.open(scope.vrf, Vec::new);
        if let Some(lines) = vrfs.at_mut(position) {
            lines.push(Line { family: scope.family, setting, span: self.span });
        }
    }

    /// Leaves the inner blocks that the line's indentation ends.
    fn scope(&mut self, home: VrfName<'a>) -> Scope<'a> {
        // People who write IOS by hand often leave the lines of a family level with its heading.
        let is_strict = self.config.flavor != Flavor::Ios && self.indent > self.block_indent;
        while let Some(inner) = self.inner.last_mut() {
            if self.indent > inner.indent {
                inner.indents = true;
            } else if self.indent < inner.indent || inner.indents || is_strict {
                self.inner.pop();
                continue;
            }
            break;
        }
        self.scope_within(home)
    }

    fn scope_within(&self, home: VrfName<'a>) -> Scope<'a> {
        let mut scope = Scope { vrf: home, ..Scope::default() };
        for inner in &self.inner {
            match &inner.block {
                Block::Vrf(vrf) => scope.vrf = *vrf,
                Block::Peer(peer) => scope.peer = Some(*peer),
                Block::Family(family, vrf) => (scope.family, scope.vrf) = (Some(*family), vrf.or(scope.vrf)),
                Block::Foreign { vpn } => scope.foreign = Some(*vpn),
                Block::Interface(name) => scope.interface = Some(name.clone()),
                Block::Topology => {}
            }
        }
        scope
    }

    fn enter_inner(&mut self, block: Block<'a>) {
        self.inner.retain(|outer| outer.block.depth() < block.depth());
        self.inner.push(Inner { block, indent: self.indent, indents: false });
    }

    fn leave_inner(&mut self, word: &str) {
        let depth = match word {
            "exit-af-interface" | "exit-af-topology" | "exit-sf-interface" | "exit-sf-topology" => 3,
            "exit-address-family" | "exit-service-family" => 2,
            _ => 1,
        };
        self.inner.retain(|outer| outer.block.depth() < depth);
    }

    /// Whether a bare `exit` has an inner block to leave, in text that does not show it by indentation.
    pub(super) fn exit_inner(&mut self) -> bool {
        self.inner.pop_if(|inner| !inner.indents || self.indent >= inner.indent).is_some()
    }

    pub(super) fn unknown_routing_line(&mut self, kind: Kind, words: &[&'a str]) {
        let family = match kind {
            Kind::Ospf => Some(Family::V4),
            Kind::Eigrp(Family::V6) => Some(Family::V6),
            _ => self.scope_within(None).family,
        };
        // Such a line can change only the routes within its prefix.
        let limit = match words {
            ["network", rest @ ..] if kind == Kind::Bgp => options::prefix(&mut Words(rest)),
            ["aggregate-address" | "summary-address" | "summary-prefix", rest @ ..] => {
                options::prefix(&mut Words(rest))
            }
            _ => None,
        };
        self.doubt(limit, family);
    }

    /// Lists the line as unread. It may change the routes within the prefix, or else those of the family.
    fn doubt(&mut self, limit: Option<Prefix>, family: Option<Family>) {
        self.unread("this routing command is not modelled");
        let families = Family::BOTH
            .into_iter()
            .filter(|&own| limit.is_none() && family.is_none_or(|family| family == own));
        let span = self.span;
        self.config
            .protocols
            .doubts
            .extend(families.map(Prefix::all).chain(limit).map(|prefix| (prefix, span)));
    }

    /// The filter, whose use is recorded.
    fn use_filter(&mut self, filter: Filter<'a>) -> Filter<'a> {
        if !self.negated {
            self.filters.refer(filter, self.span);
        }
        filter
    }

    fn use_route_map(&mut self, word: &'a str) -> &'a str {
        let name = self.name(word).text;
        self.use_filter(Filter::RouteMap(name));
        name
    }
}

impl Setting<'_> {
    /// Whether its `no` form says something, beyond undoing an earlier line.
    fn has_negative_form(&self) -> bool {
        matches!(
            self,
            Setting::OnInterface(_, Link::Passive(_) | Link::Shutdown(_) | Link::Authentication(0))
                | Setting::Guard(Guard::SendsOnly(_), _)
                | Setting::NoDiscard(_)
                | Setting::Rfc1583(_)
                | Setting::Bgp(BgpSetting::Switch(..) | BgpSetting::Peers(PeerSetting::MayReceivePaths(_)))
        )
    }
}

/// Whether the line cannot change the routes that a protocol converges to.
fn is_idle(words: &[&str], negated: bool) -> bool {
    let words = words.strip_prefix(&["bgp"]).or_else(|| words.strip_prefix(&["eigrp"])).unwrap_or(words);
    harmless::ROUTER.begin(words)
        || if negated { &harmless::OFF_BY_DEFAULT } else { &harmless::ON_BY_DEFAULT }.begin(words)
}

/// Removes the lines that begin with the words of a `no` line, and tells whether there were any.
fn forget<S>(lines: &mut Vec<Line<S>>, family: Option<Family>, words: &[&str], text: &Folded) -> bool {
    let count = lines.len();
    lines.retain(|line| {
        let mut own = text.lower(line.span).split_ascii_whitespace();
        line.family.unwrap_or(Family::V4) != family.unwrap_or(Family::V4)
            || !words.iter().all(|&word| own.next() == Some(word))
    });
    lines.len() < count
}
