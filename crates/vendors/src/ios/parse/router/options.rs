//! The commands that several protocols have, and their optional words.

use netproof_model::control::{EigrpMetric, Levels, Protocol, RouteType};
use netproof_sets::{Address, Family, Prefix};

use crate::cisco::Words;
use crate::cisco::routing::{Filter, dotted_number, source_protocol};
use crate::ios::parse::{Parser, direction};
use crate::ios::protocols::{Kind, Link, Metric, Options, Redistribute, Setting};

impl<'a> Parser<'a> {
    pub(super) fn common_setting(
        &mut self,
        kind: Kind,
        family: Option<Family>,
        words: &[&'a str],
    ) -> Option<Setting<'a>> {
        let family = family.unwrap_or(match kind {
            Kind::Ospfv3 => Family::V6,
            Kind::Eigrp(family) => family,
            _ => Family::V4,
        });
        Some(match *words {
            ["shutdown"] => Setting::Shutdown,
            ["router-id", id] | ["bgp" | "eigrp", "router-id", id] => Setting::RouterId(dotted_number(id)?),
            ["maximum-paths", count] => Setting::MaxPaths(count.parse().ok()?),
            ["default-metric", ref rest @ ..] => Setting::DefaultMetric(Words::whole(rest, metric)?),
            ["default-information", "originate", ref rest @ ..] => {
                Setting::DefaultRoute(self.options(Words(rest))?)
            }
            ["redistribute", source, ref rest @ ..] => {
                let protocol = source_protocol(source)?;
                let mut rest = Words(rest);
                let named = !matches!(protocol, Protocol::Connected | Protocol::Static);
                if rest.peek().is_some_and(crate::slips::is_broken_value) {
                    return None;
                }
                let process = rest.read(|word| (named && !is_option(word)).then(|| self.name(word).text));
                Setting::Redistribute(Redistribute { protocol, process, options: self.options(rest)? })
            }
            ["distribute-list", ref rest @ ..] => {
                let mut rest = Words(rest);
                let filter = self.distribute_list(family, &mut rest)?;
                let way = rest.read(direction)?;
                match *rest.0 {
                    [] => Setting::Filter(way, filter, None),
                    [source] | [source, _] if source_protocol(source).is_some() && kind != Kind::Bgp => {
                        Setting::Filter(way, filter, source_protocol(source))
                    }
                    _ if matches!(kind, Kind::Eigrp(_)) => {
                        Setting::OnInterface(Some(self.only_interface(rest.0)?), Link::Filter(way, filter))
                    }
                    _ => return None,
                }
            }
            ["table-map", name, "filter"] if !matches!(kind, Kind::Isis | Kind::Eigrp(_)) => {
                Setting::TableMap(self.use_route_map(name))
            }
            _ => return None,
        })
    }

    /// Reads `prefix NAME`, `route-map NAME` or the name of an access list.
    pub(super) fn distribute_list(
        &mut self,
        family: Family,
        words: &mut Words<'_, 'a>,
    ) -> Option<Filter<'a>> {
        let filter = match words.word()? {
            "prefix" | "prefix-list" => Filter::PrefixList(family, self.name(words.word()?).text),
            "route-map" => Filter::RouteMap(self.name(words.word()?).text),
            "gateway" => return None,
            name => Filter::AccessList(family, self.name(name).text),
        };
        Some(self.use_filter(filter))
    }

    pub(super) fn options(&mut self, mut words: Words<'_, 'a>) -> Option<Options<'a>> {
        use RouteType::*;
        let mut options = Options::default();
        while let Some(word) = words.word() {
            match word {
                "route-map" => options.route_map = Some(self.use_route_map(words.word()?)),
                "metric" | "cost" => options.metric = Some(metric(&mut words)?),
                "metric-type" => {
                    options.route_type = match words.word()? {
                        "1" => Some(External1),
                        "2" => Some(External2),
                        "internal" => None,
                        _ => return None,
                    }
                }
                "tag" => options.tag = Some(words.read(dotted_number)?),
                "always" => options.always = true,
                "subnets" => options.subnets = true,
                "include-connected" => options.include_connected = true,
                "not-advertise" => options.hidden = true,
                "match" | "advertise" | "ip" => {}
                "internal" => options.types.extend([IntraArea, InterArea]),
                "external" | "nssa-external" => {
                    let both = if word == "external" { [External1, External2] } else { [Nssa1, Nssa2] };
                    let one = words.read(|word| both.get(word.parse::<usize>().ok()?.checked_sub(1)?));
                    options.types.extend(one.map_or(&both[..], std::slice::from_ref));
                }
                _ => options.levels = Some(levels(word)?),
            }
        }
        Some(options)
    }
}

fn is_option(word: &str) -> bool {
    levels(word).is_some()
        || matches!(
            word,
            "route-map" | "metric" | "metric-type" | "tag" | "subnets" | "match" | "include-connected" | "ip"
        )
}

/// One number, or EIGRP's five.
fn metric(words: &mut Words) -> Option<Metric> {
    let first = words.parse()?;
    let Some(delay) = words.parse() else { return Some(Metric::Plain(first)) };
    (0..3).try_for_each(|_| words.parse::<u32>().map(drop))?;
    Some(Metric::Eigrp(EigrpMetric { bandwidth: first, delay }))
}

pub fn levels(word: &str) -> Option<Levels<bool>> {
    match word {
        "level-1" => Some([true, false]),
        "level-2" | "level-2-only" => Some([false, true]),
        "level-1-2" => Some([true, true]),
        _ => None,
    }
}

/// Reads `A/LENGTH`, `A MASK`, `A mask MASK`, or an address that stands for its class's network.
pub fn prefix(words: &mut Words) -> Option<Prefix> {
    let Some(address) = words.address(Family::V4) else { return words.read(Prefix::parse) };
    words.accept("mask");
    match words.address(Family::V4) {
        Some(mask) => Prefix::new(address, mask.mask_length()?),
        None => Prefix::new(address, class_length(address)),
    }
}

pub fn class_length(address: Address) -> u8 {
    match address.bits >> 24 {
        _ if address.bits == 0 => 0,
        0..128 => 8,
        128..192 => 16,
        _ => 24,
    }
}
