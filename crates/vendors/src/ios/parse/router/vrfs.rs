//! VRF blocks, and the route targets that EOS keeps under `router bgp`.

use netproof_sets::Family;

use super::{Block, Scope, forget};
use crate::cisco::routing::extended_community;
use crate::ios::config::{Direction, RoutingProcess};
use crate::ios::parse::{Parser, family};
use crate::ios::protocols::{Line, VrfSetting};

impl<'a> Parser<'a> {
    pub(in crate::ios::parse) fn vrf_command(&mut self, vrf: &'a str, words: &[&'a str]) -> Option<()> {
        let scope = self.scope(Some(vrf));
        match *words {
            [ip, "route", ref rest @ ..] => drop(self.static_route(family(ip)?, Some(vrf), rest)?),
            ["address-family", _, _, next, ..] if !next.starts_with('!') => {
                self.unread(crate::slips::MALFORMED)
            }
            ["address-family", name, ref rest @ ..] => {
                self.check_family(name);
                self.enter_inner(match family(name) {
                    Some(family) if rest != ["multicast"] => Block::Family(family, None),
                    _ => Block::Foreign { vpn: &[] },
                })
            }
            ["exit-address-family"] => self.inner.clear(),
            ["route-replicate", ..] => {
                self.doubt_vrf(vrf, "route replication", "routes copied between VRFs are not modelled")
            }
            ["route-target" | "import" | "export", ..] if scope.foreign.is_some() => self.skip(),
            ["shutdown"] if !self.negated => {
                let hazard = self.hazard(words, "shutting down a VRF is not modelled");
                self.config.hazards.push(hazard);
            }
            ["description", ..] => {}
            _ if crate::ios::parse::harmless::OF_A_VRF.begin(words) => self.skip(),
            _ => self.bgp_vrf_command(&scope, words)?,
        }
        Some(())
    }

    pub(in crate::ios::parse) fn unknown_vrf_line(&mut self, vrf: &'a str) {
        match self.negated {
            true => self.skip(),
            false => self.doubt_vrf(vrf, "a line that is not known", "this command of a VRF is not known"),
        }
    }

    fn doubt_vrf(&mut self, vrf: &'a str, protocol: &'static str, reason: &str) {
        self.unread(reason);
        let (families, vrfs) = (Family::BOTH.to_vec(), vec![Some(vrf)]);
        self.config.processes.push(RoutingProcess { protocol, families, vrfs, span: self.span });
    }

    pub(super) fn bgp_vrf_command(&mut self, scope: &Scope<'a>, words: &[&'a str]) -> Option<()> {
        let (&first, rest) = words.split_first()?;
        if !matches!(first, "route-target" | "import" | "export") {
            return (first == "rd").then_some(());
        }
        let (way, rest) = if first == "route-target" { rest.split_first()? } else { (&first, rest) };
        let ways: &[_] = match *way {
            "import" => &[Direction::In],
            "export" => &[Direction::Out],
            "both" => &[Direction::In, Direction::Out],
            _ => return None,
        };
        let (family, rest) = match rest {
            ["vpn-ipv4", rest @ ..] => (Some(Family::V4), rest),
            ["vpn-ipv6", rest @ ..] => (Some(Family::V6), rest),
            _ => (scope.family, rest),
        };
        let mut lines = Vec::new();
        for &way in ways {
            let setting = match (first, rest) {
                ("route-target", ["auto", ..] | ["evpn", ..] | [_, "evpn" | "mvpn" | "stitching"]) => {
                    VrfSetting::Target(way, None)
                }
                ("route-target", [target]) if target.contains(':') => {
                    VrfSetting::Target(way, Some(extended_community("rt", target)?))
                }
                (_, ["map" | "route-map", name]) => VrfSetting::Map(way, self.use_route_map(name)),
                (_, ["ipv4" | "ipv6", "unicast", .., "map", name] | ["vrf", "default", .., "map", name]) => {
                    VrfSetting::Global(way, self.use_route_map(name))
                }
                ("import", ["path", ..]) => continue,
                _ => {
                    self.doubt(None, family);
                    return Some(());
                }
            };
            lines.push(Line { family, setting, span: self.span });
        }
        let vrfs = &mut self.config.protocols.vrfs;
        let position = vrfs.open(scope.vrf?, Vec::new);
        if self.negated {
            forget(vrfs.at_mut(position)?, family, words, self.text);
        } else {
            vrfs.at_mut(position)?.extend(lines);
        }
        Some(())
    }
}
