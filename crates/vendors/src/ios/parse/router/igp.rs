//! The lines of `router ospf`, `router isis` and `router eigrp`.

use netproof_model::control::AreaKind;
use netproof_sets::{Family, Prefix};

use super::options::{class_length, levels, prefix};
use crate::cisco::Words;
use crate::cisco::routing::{Filter, dotted_number};
use crate::ios::flavor::Flavor;
use crate::ios::parse::{Parser, direction};
use crate::ios::protocols::{AreaSetting, Kind, Link, Setting, Stub};

impl<'a> Parser<'a> {
    pub(super) fn igp_setting(&mut self, kind: Kind, words: &[&'a str]) -> Option<Setting<'a>> {
        let passive = Link::Passive(!self.negated);
        match (kind, words) {
            (_, ["passive-interface", "default"]) => Some(Setting::OnInterface(None, passive)),
            (_, ["passive-interface" | "passive", name @ ..]) => {
                Some(Setting::OnInterface(Some(self.only_interface(name)?), passive))
            }
            (_, ["distance", all]) => Some(Setting::Distances([Some(all.parse().ok()?); 3])),
            (Kind::Isis, _) => self.isis_setting(words),
            (Kind::Eigrp(_), ["authentication", rest @ ..]) => {
                Some(Setting::OnInterface(None, self.eigrp_authentication(rest)?))
            }
            (Kind::Eigrp(_), _) => eigrp_setting(words),
            _ => self.ospf_setting(if kind == Kind::Ospf { Family::V4 } else { Family::V6 }, words),
        }
    }

    fn ospf_setting(&mut self, family: Family, words: &[&'a str]) -> Option<Setting<'a>> {
        Some(match *words {
            ["network", ref addresses @ .., "area", area] => interfaces(addresses, dotted_number(area)?)?,
            ["area", area, ref rest @ ..] => {
                Setting::Area(dotted_number(area)?, self.area_setting(family, rest)?)
            }
            ["auto-cost", ref rest @ ..] => reference_bandwidth(rest)?,
            ["distance", "ospf", ref rest @ ..] => {
                let mut distances = [None; 3];
                for pair in rest.chunks(2) {
                    let at = ["intra-area", "inter-area", "external"]
                        .iter()
                        .position(|word| pair.first() == Some(word))?;
                    distances[at] = Some(pair.get(1)?.parse().ok()?);
                }
                Setting::Distances(distances)
            }
            ["summary-address" | "summary-prefix", ref rest @ ..] => {
                let mut rest = Words(rest);
                Setting::Summary(
                    prefix(&mut rest)?,
                    self.options(rest).filter(|options| options.tag.is_none())?,
                )
            }
            ["capability", "vrf-lite", ..] => Setting::VrfLite,
            ["max-metric", "router-lsa"] => Setting::AvoidsTransit,
            // It has passed by the time that the routes have converged.
            ["max-metric", "router-lsa", ..] if words.contains(&"on-startup") => Setting::Opened,
            ["discard-route", ref which @ ..]
                if which.iter().all(|word| matches!(*word, "internal" | "external")) =>
            {
                let named = |word| self.negated && (which.is_empty() || which.contains(&word));
                Setting::NoDiscard(["internal", "external"].map(named))
            }
            ["compatible", "rfc1583"] | ["rfc1583compatibility"] => Setting::Rfc1583(!self.negated),
            _ => return None,
        })
    }

    fn area_setting(&mut self, family: Family, words: &[&'a str]) -> Option<AreaSetting<'a>> {
        Some(match *words {
            [kind @ ("stub" | "nssa"), ref rest @ ..] => {
                let kind = if kind == "stub" { AreaKind::Stub } else { AreaKind::Nssa };
                let others: Vec<_> = rest.iter().copied().filter(|word| *word != "no-summary").collect();
                let default_route = match *others {
                    [] | ["translate", "type7", "always"] => None,
                    ["default-information-originate", ref options @ ..] => {
                        Some(self.options(Words(options)).filter(|options| options.route_map.is_none())?)
                    }
                    _ => return None,
                };
                AreaSetting::Kind { kind, no_summaries: others.len() < rest.len(), default_route }
            }
            ["default-cost", cost] => AreaSetting::DefaultCost(cost.parse().ok()?),
            ["range", ref rest @ ..] => {
                let mut rest = Words(rest);
                AreaSetting::Range(prefix(&mut rest)?, self.options(rest)?)
            }
            ["filter-list", ref rest @ ..] => {
                let mut rest = Words(rest);
                let filter = self.distribute_list(family, &mut rest)?;
                AreaSetting::Filter(rest.read(direction)?, filter)
            }
            ["authentication"] => AreaSetting::Authentication(1, None),
            ["authentication", "key-chain", name] => {
                AreaSetting::Authentication(2, Some(self.use_key_chain(name)))
            }
            ["authentication" | "encryption", ..] => AreaSetting::Authentication(2, None),
            _ => return None,
        })
    }

    fn isis_setting(&mut self, words: &[&'a str]) -> Option<Setting<'a>> {
        Some(match *words {
            ["net", address] => {
                // A system id of six bytes and a selector of one end the address.
                let digits = address.replace('.', "");
                Setting::Net(digits.get(..digits.len().checked_sub(14)?)?.to_owned())
            }
            _ if let Some((guard, levels)) = self.isis_guard(words) => Setting::Guard(guard, levels),
            ["is-type", level] => Setting::Levels(levels(level)?),
            ["set-overload-bit"] | ["set-overload-bit", "always"] => Setting::AvoidsTransit,
            ["distance", all, "ip"] => Setting::Distances([Some(all.parse().ok()?); 3]),
            ["reference-bandwidth", ..] => reference_bandwidth(words)?,
            ["metric", cost, ref level @ ..] if self.config.flavor == Flavor::Ios => {
                Setting::OnInterface(None, isis_cost(cost, level)?)
            }
            ["metric-style", ref rest @ ..] => {
                let style = (!rest.contains(&"transition")).then(|| rest.contains(&"wide"));
                Setting::WideMetrics(style, rest.last().and_then(|word| levels(word)).unwrap_or([true; 2]))
            }
            ["multi-topology", ref rest @ ..] => Setting::OwnTopology(rest.is_empty().then_some(true)),
            ["advertise", "passive-only"] => Setting::OnlyPassivePrefixes,
            ["distribute", "level-1", "into", "level-2", "all"] => Setting::LeakUp(None),
            ["distribute", "level-1", "into", "level-2", "route-map", name] => {
                Setting::LeakUp(Some(self.use_route_map(name)))
            }
            ["redistribute", "isis", "ip", "level-2", "into", "level-1", ref rest @ ..]
            | ["redistribute", "isis", "level-2", "into", "level-1", ref rest @ ..]
            | ["distribute", "level-2", "into", "level-1", ref rest @ ..] => Setting::LeakDown(match *rest {
                [] | ["all"] => None,
                ["route-map", name] => Some(Filter::RouteMap(self.use_route_map(name))),
                _ => return None,
            }),
            _ => return None,
        })
    }
}

fn eigrp_setting<'a>(words: &[&'a str]) -> Option<Setting<'a>> {
    Some(match *words.strip_prefix(&["eigrp"]).unwrap_or(words) {
        ["network", ref addresses @ ..] => interfaces(addresses, 0)?,
        ["metric", "version", "64bit"] => Setting::WideMetrics(Some(true), [true; 2]),
        ["metric", "rib-scale", scale] => Setting::RibScale(scale.parse().ok()?),
        ["autonomous-system", asn] => Setting::Asn(asn.parse().ok()?),
        ["distance", "eigrp", internal, external] | ["distance", internal, external] => {
            Setting::Distances([Some(internal.parse().ok()?), Some(external.parse().ok()?), None])
        }
        ["stub", ref named @ ..] if !named.contains(&"leak-map") => {
            let has = |word| named.contains(&word);
            Setting::Stub(Stub {
                connected: named.is_empty() || has("connected") || has("direct"),
                statics: has("static") || has("redistributed"),
                summaries: named.is_empty() || has("summary"),
                redistributed: has("redistributed"),
            })
        }
        _ => return None,
    })
}

/// Reads `A WILDCARD`, `A/LENGTH`, or an address that stands for its class's network.
fn interfaces<'a>(words: &[&str], area: u32) -> Option<Setting<'a>> {
    let mut words = Words(words);
    let all = Family::V4.max();
    let of_prefix = |prefix: Prefix| (prefix.first(), all ^ prefix.first() ^ prefix.last());
    let (bits, mask) = match (words.address(Family::V4), words.address(Family::V4)) {
        // The device turns a netmask into the wildcard that was meant.
        (Some(address), Some(mask)) if mask.mask_length().is_some_and(|length| (1..32).contains(&length)) => {
            (address.bits, mask.bits)
        }
        (Some(address), Some(wildcard)) => (address.bits, all ^ wildcard.bits),
        (Some(address), None) => of_prefix(Prefix::new(address, class_length(address))?),
        (None, _) => of_prefix(words.read(Prefix::parse).filter(|prefix| prefix.family() == Family::V4)?),
    };
    words.is_empty().then_some(Setting::Interfaces { bits: bits & mask, mask, area })
}

fn reference_bandwidth<'a>(words: &[&str]) -> Option<Setting<'a>> {
    let ["reference-bandwidth", amount, unit @ ..] = words else { return None };
    let unit = if unit == ["gbps"] { 1_000_000 } else { 1000 };
    Some(Setting::ReferenceBandwidth(u64::from(amount.parse::<u32>().ok()?) * unit))
}

pub fn isis_cost<'a>(cost: &str, level: &[&str]) -> Option<Link<'a>> {
    let levels = level.first().map_or(Some([true; 2]), |word| levels(word))?;
    Some(Link::Cost(cost.parse().ok()?, levels))
}
