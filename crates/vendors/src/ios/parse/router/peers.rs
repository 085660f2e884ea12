//! BGP neighbours, peer groups and templates: on lines of their own, or in blocks as NX-OS has them.

use netproof_model::control::{LocalAs, PrivateAs, PrivateAsScope};
use netproof_sets::{Family, Prefix};

use super::{Block, Scope, forget, harmless};
use crate::cisco::keys::Use;
use crate::cisco::routing::{Filter, as_number, kind};
use crate::ios::flavor::Flavor;
use crate::ios::interface_name;
use crate::ios::parse::{Mode, Parser, direction};
use crate::ios::protocols::{Line, Peer, PeerName, PeerSetting, VrfName};
use crate::slips::is_broken_value;

impl<'a> Parser<'a> {
    pub(super) fn peer_command(&mut self, scope: &Scope<'a>, words: &[&'a str]) -> Option<()> {
        match *words {
            ["template", "peer" | "peer-session" | "peer-policy", name] => {
                let name = PeerName::Group(self.define(kind::PEER_GROUP, name));
                if let Some(peer) = self.open_peer(None, name, true) {
                    self.enter_inner(Block::Peer(peer));
                }
            }
            ["neighbor", name, "peer-group"] | ["neighbor", name, "peer", "group"]
                if Prefix::parse(name).is_none() =>
            {
                let name = PeerName::Group(self.define(kind::PEER_GROUP, name));
                self.open_peer(scope.vrf, name, true);
            }
            ["neighbor", name, ..] if name == "default" || is_broken_value(name) && name.contains('.') => {
                return None;
            }
            ["neighbor", "interface", names, ref rest @ ..] => {
                let names = interface_name::read_range(&[names], self.text, self.config.flavor)?;
                self.dynamic_peers(scope, names.into_iter().map(PeerName::Interface), rest)?;
            }
            ["bgp", "listen", "range", range, ref rest @ ..] => {
                self.dynamic_peers(scope, [PeerName::Range(Prefix::parse(range)?)].into_iter(), rest)?;
            }
            ["neighbor", name, ref rest @ ..] => {
                let nests = matches!(self.config.flavor, Flavor::Nxos | Flavor::NxosOrEos);
                let opens = !self.negated && (rest.is_empty() || nests && rest.first() == Some(&"remote-as"));
                let name = self
                    .peer_name(name, self.config.flavor == Flavor::Nxos || rest.is_empty() && !self.negated);
                let Some(peer) = self.open_peer(scope.vrf, name, rest.is_empty()) else { return Some(()) };
                if opens {
                    self.enter_inner(Block::Peer(peer));
                }
                let scope = Scope {
                    family: scope.family.filter(|_| !opens),
                    foreign: scope.foreign.filter(|_| !opens),
                    ..Scope::default()
                };
                if !rest.is_empty() && self.peer_line(peer, &scope, words, rest).is_none() {
                    self.doubt(None, scope.family);
                }
            }
            _ => self.peer_line(scope.peer?, scope, words, words)?,
        }
        Some(())
    }

    fn peer_name(&self, word: &'a str, may_be_interface: bool) -> PeerName<'a> {
        match Prefix::parse_with_address(word) {
            Some((_, range)) if word.contains('/') => PeerName::Range(range),
            Some((address, _)) => PeerName::Address(address),
            None => may_be_interface
                .then(|| self.only_interface(&[word]).map(PeerName::Interface))
                .flatten()
                .unwrap_or(PeerName::Group(self.name(word).text)),
        }
    }

    /// `None` if the line is the `no` form of its `whole` definition, which removes it.
    fn open_peer(&mut self, vrf: VrfName<'a>, name: PeerName<'a>, whole: bool) -> Option<usize> {
        let peers = &mut self.config.protocols.peers;
        if self.negated && whole {
            peers.remove(&(vrf, name));
            return None;
        }
        Some(peers.open((vrf, name), || Peer { lines: Vec::new(), span: self.span }))
    }

    /// Reads `peer-group G [remote-as N | peer-filter F]`.
    fn dynamic_peers(
        &mut self,
        scope: &Scope<'a>,
        names: impl Iterator<Item = PeerName<'a>>,
        words: &[&'a str],
    ) -> Option<()> {
        let settings: Vec<_> =
            words.chunks(2).map(|pair| self.peer_setting(None, pair)).collect::<Option<_>>()?;
        for name in names {
            if let Some(peer) = self.open_peer(scope.vrf, name, true) {
                settings.iter().for_each(|setting| self.add_peer_setting(peer, None, setting.clone()));
            }
        }
        Some(())
    }

    /// `command` is the part of the line after the neighbour's name.
    fn peer_line(
        &mut self,
        peer: usize,
        scope: &Scope<'a>,
        line: &[&'a str],
        command: &[&'a str],
    ) -> Option<()> {
        if let Some(vpn) = scope.foreign {
            if !self.negated || command == ["activate"] {
                self.carry_vpns(peer, vpn, !self.negated);
            }
            self.skip();
            return Some(());
        }
        let forgotten = self.negated
            && forget(&mut self.config.protocols.peers.at_mut(peer)?.lines, scope.family, line, self.text);
        match self.peer_setting(scope.family, command) {
            Some(setting @ (PeerSetting::Active(_) | PeerSetting::MayReceivePaths(_))) => {
                self.add_peer_setting(peer, scope.family, setting)
            }
            Some(setting) if !self.negated => self.add_peer_setting(peer, scope.family, setting),
            // It overrides what the neighbour inherits.
            Some(setting) if !forgotten => {
                self.add_peer_setting(peer, scope.family, PeerSetting::Not(Box::new(setting)))
            }
            Some(_) => {}
            None if forgotten || harmless::NEIGHBOR.begin(command) => {}
            None => return None,
        }
        Some(())
    }

    pub(super) fn carry_vpns(&mut self, peer: usize, families: &[Family], on: bool) {
        for &family in families {
            self.add_peer_setting(peer, None, PeerSetting::Vpn(family, on));
            if on {
                self.config.protocols.vpn.get_or_insert(self.span);
            }
        }
    }

    pub(super) fn add_peer_setting(&mut self, peer: usize, family: Option<Family>, setting: PeerSetting<'a>) {
        if let Some(peer) = self.config.protocols.peers.at_mut(peer) {
            peer.lines.push(Line { family, setting, span: self.span });
        }
    }

    pub(super) fn peer_setting(
        &mut self,
        family: Option<Family>,
        words: &[&'a str],
    ) -> Option<PeerSetting<'a>> {
        use PeerSetting::*;
        let on = !self.negated;
        Some(match *words {
            ["peer-group", name] | ["peer", "group", name] | ["inherit", _, name] => {
                Inherit(self.use_group(name), 0)
            }
            ["inherit", "peer-policy", name, rank] => Inherit(self.use_group(name), rank.parse().ok()?),
            ["remote-as", "external"] => AnyExternalAs,
            ["remote-as", "internal"] => OwnAs,
            ["remote-as", ref numbers @ ..] if !numbers.is_empty() => {
                let numbers = numbers.iter().filter(|word| **word != "alternate-as");
                RemoteAs(numbers.map(|word| as_number(word).map(|asn| (asn, asn))).collect::<Option<_>>()?)
            }
            ["peer-filter", name] => PeerFilter(self.name(name).text),
            ["local-as", asn, ref options @ ..]
                if options.iter().all(|word| matches!(*word, "no-prepend" | "replace-as")) =>
            {
                let [prepends_on_import, shows_real_as] =
                    ["no-prepend", "replace-as"].map(|word| !options.contains(&word));
                PeerSetting::LocalAs(self::LocalAs {
                    asn: as_number(asn)?,
                    prepends_on_import,
                    shows_real_as,
                })
            }
            ["update-source", ref name @ ..] => Source(self.only_interface(name)?),
            ["ebgp-multihop", "1"] => Not(Box::new(Multihop(None))),
            ["ebgp-multihop", hops] => Multihop(Some(hops.parse().ok()?)),
            ["ebgp-multihop"] => Multihop(None),
            ["disable-connected-check"] => SkipsConnectedCheck,
            ["ttl-security", "hops", hops] | ["ttl", "maximum-hops", hops] => TtlSecurity(hops.parse().ok()?),
            ["password", ref secret @ ..] => Password(self.key(Use::Whole, secret)),
            [
                kind @ ("maximum-prefix" | "maximum-routes" | "maximum-accepted-routes"),
                most,
                ref rest @ ..,
            ] => Limit {
                most: Some(most.parse().ok()?).filter(|most| *most > 0 && !rest.contains(&"warning-only")),
                counts_refused: kind == "maximum-routes",
            },
            ["passive"] | ["transport", "connection-mode", "passive"] => Passive,
            ["shutdown", ..] => Shutdown,
            ["activate"] => Active(on),
            [list @ ("route-map" | "prefix-list" | "distribute-list" | "filter-list"), name, way] => {
                let (name, family) = (self.name(name).text, family.unwrap_or(Family::V4));
                let way = direction(way)?;
                PeerSetting::Filter(
                    way,
                    self.use_filter(match list {
                        "route-map" => self::Filter::RouteMap(name),
                        "prefix-list" => self::Filter::PrefixList(family, name),
                        "distribute-list" => self::Filter::AccessList(family, name),
                        _ => self::Filter::AsPathList(name),
                    }),
                )
            }
            ["route-reflector-client"] => ReflectorClient,
            ["next-hop-self"] => NextHopSelf { all: false },
            ["next-hop-self", "all"] => NextHopSelf { all: true },
            ["next-hop-unchanged"] => NextHopUnchanged,
            ["send-community"] => SendCommunities(None),
            ["send-community", "both"] => SendCommunities(Some([true; 3])),
            ["send-community", ref classes @ ..] => {
                let named = ["standard", "extended", "large"].map(|class| classes.contains(&class));
                (classes.len() == named.iter().filter(|&&on| on).count())
                    .then_some(SendCommunities(Some(named)))?
            }
            ["allowas-in"] => AllowOwnAs(None),
            ["allowas-in", count] => AllowOwnAs(Some(count.parse().ok()?)),
            ["as-override"] | ["as-path", "remote-as", "replace", "out"] => OverrideAs,
            ["disable-peer-as-check"] => NoPeerAsCheck,
            ["remove-private-as", ref options @ ..] => {
                let (scope, replace) = match options {
                    [] => (PrivateAsScope::IfAllPrivate, false),
                    ["all"] => (PrivateAsScope::All, false),
                    ["replace-as"] | ["all", "replace-as"] => (PrivateAsScope::All, true),
                    _ => return None,
                };
                // "Removing Private Autonomous System Numbers in BGP": the neighbour still finds its own AS.
                let spares_peer = options.is_empty() && self.config.flavor != Flavor::Eos;
                RemovePrivate(PrivateAs { scope, replace, spares_peer })
            }
            ["weight", weight] => Weight(weight.parse().ok()?),
            ["default-originate"] | ["default-originate", "always"] => DefaultRoute(None),
            ["default-originate", "route-map", name] => DefaultRoute(Some(self.use_route_map(name))),
            ["additional-paths", "send"] | ["capability", "additional-paths", "send"] => MaySendPaths(true),
            ["additional-paths", "receive"] | ["capability", "additional-paths", "receive"] => {
                MayReceivePaths(on)
            }
            ["additional-paths", "send", "receive"] => MayExchangePaths,
            ["additional-paths", "disable"] => Not(Box::new(MayExchangePaths)),
            ["advertise", "additional-paths", "all"] | ["additional-paths", "send", "any"] => {
                AdvertiseAllPaths
            }
            _ => return None,
        })
    }

    fn use_group(&mut self, name: &'a str) -> &'a str {
        self.refer(kind::PEER_GROUP, name, "the neighbour inherits nothing").text
    }

    pub(in crate::ios::parse) fn open_peer_filter(&mut self, name: &'a str) -> Mode<'a> {
        Mode::PeerFilter(self.config.protocols.peer_filters.open(self.name(name).text, Vec::new))
    }

    pub(in crate::ios::parse) fn peer_filter_command(
        &mut self,
        filter: usize,
        words: &[&'a str],
    ) -> Option<()> {
        match *words {
            [.., "match", "as-range", range, "result", "accept"] if !self.negated => {
                let (low, high) = range.split_once('-').unwrap_or((range, range));
                self.config.protocols.peer_filters.at_mut(filter)?.push((as_number(low)?, as_number(high)?));
            }
            [.., "match", "as-range", _, "result", _] => self.doubt(None, None),
            ["description", ..] => {}
            _ => return None,
        }
        Some(())
    }
}
