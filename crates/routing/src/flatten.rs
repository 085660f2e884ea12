//! Turns nested prefixes into consecutive runs of addresses, and exits into neighbours.

use std::sync::Arc;

use netproof_model::{DeviceId, Network, Port, Unknown};
use netproof_pipeline::{Fib, Forwarding, Next, Run, Way};
use netproof_sets::{Address, Family, Interval, Prefix};
use netproof_source::Span;
use rustc_hash::FxHashMap;

use crate::Links;
use crate::rib::{Exit, Hops, Installed, Rib};

/// Packets may take each from each interface. A route with more is unknown.
const MAX_NEXT_HOPS: usize = 1024;

pub fn tables(network: &Network, links: &Links, device: DeviceId, ribs: &[Rib]) -> Vec<Fib> {
    let build = |Rib(selected): &Rib| {
        let mut builder = Builder::new(network, links, device);
        let (v4, v6) =
            selected.split_at(selected.partition_point(|route| route.prefix.family() == Family::V4));
        builder.sweep(Family::V4, v4);
        builder.sweep(Family::V6, v6);
        builder.fib
    };
    ribs.iter().map(build).collect()
}

/// A table's routes with their neighbours found, and their prefixes still nested.
pub struct Resolved {
    /// Each with a position in `forwardings`. Of two for one prefix, the later counts.
    pub routes: Vec<(Prefix, u32, Span)>,
    pub forwardings: Vec<Forwarding>,
}

/// Forwards as the table that [`tables`] makes.
pub fn resolved(network: &Network, links: &Links, device: DeviceId, rib: &Rib) -> Resolved {
    let (mut builder, mut routes) = (Builder::new(network, links, device), Vec::with_capacity(rib.0.len()));
    for route in &rib.0 {
        let prefix = route.prefix;
        routes.push((prefix, builder.shared_forwarding(route), route.span));
        let neighbors = builder.neighbors(route, prefix.family(), (prefix.first(), prefix.last()));
        for block in neighbors.into_iter().flat_map(|interval| blocks(prefix.family(), interval)) {
            let longest = rib.holding(block.network()).find(|own| own.prefix.covers(block));
            if longest.is_some_and(|longest| longest.prefix == prefix) {
                routes.push((block, builder.forwarding(route, Some(block.network())), route.span));
            }
        }
    }
    Resolved { routes, forwardings: builder.fib.forwardings }
}

struct Builder<'a> {
    network: &'a Network,
    links: &'a Links,
    device: DeviceId,
    fib: Fib,
    /// By the address of hops that routes share.
    by_exits: FxHashMap<(*const Hops, bool), u32>,
    interned: FxHashMap<Forwarding, u32>,
}

impl<'a> Builder<'a> {
    fn new(network: &'a Network, links: &'a Links, device: DeviceId) -> Builder<'a> {
        let (fib, by_exits, interned) = Default::default();
        Builder { network, links, device, fib, by_exits, interned }
    }

    fn sweep(&mut self, family: Family, routes: &'a [Installed]) {
        let mut enclosing: Vec<&Installed> = Vec::new();
        self.fib.runs[family as usize].reserve(routes.len() + 1);
        for route in routes {
            while let Some(ended) = enclosing.pop_if(|outer| !outer.prefix.covers(route.prefix)) {
                self.extend(family, ended.prefix.last(), Some(ended));
            }
            if let Some(before) = route.prefix.first().checked_sub(1) {
                self.extend(family, before, enclosing.last().copied());
            }
            enclosing.push(route);
        }
        enclosing.into_iter().rev().for_each(|route| self.extend(family, route.prefix.last(), Some(route)));
        self.extend(family, family.max(), None);
    }

    /// Gives the route the addresses up to `last` that no run has yet.
    fn extend(&mut self, family: Family, last: u128, route: Option<&'a Installed>) {
        let first = match self.fib.runs[family as usize].last() {
            Some(run) if run.last >= last => return,
            Some(run) => run.last + 1,
            None => 0,
        };
        let Some(route) = route else {
            let forwarding = self.intern(Forwarding::default());
            return self.fib.runs[family as usize].push(Run { last, forwarding, span: None });
        };
        let forwarding = self.shared_forwarding(route);

        let mut next = Some(first);
        for (low, high) in self.neighbors(route, family, (first, last)) {
            let own = self.forwarding(route, Some(Address { family, bits: low }));
            let runs = &mut self.fib.runs[family as usize];
            if next < Some(low) {
                runs.push(Run { last: low - 1, forwarding, span: Some(route.span) });
            }
            runs.push(Run { last: high, forwarding: own, span: Some(route.span) });
            next = high.checked_add(1);
        }
        if next.is_some_and(|next| next <= last) {
            self.fib.runs[family as usize].push(Run { last, forwarding, span: Some(route.span) });
        }
    }

    fn shared_forwarding(&mut self, route: &'a Installed) -> u32 {
        let key = (std::sync::Arc::as_ptr(&route.hops), route.prefix.length() == 0);
        if let Some(&known) = self.by_exits.get(&key) {
            return known;
        }
        let forwarding = self.forwarding(route, None);
        self.by_exits.insert(key, forwarding);
        forwarding
    }

    /// The addresses that other devices answer for and that the route reaches without a gateway, in order.
    /// The same devices answer for all of an interval.
    fn neighbors(&self, route: &Installed, family: Family, addresses: Interval) -> Vec<Interval> {
        let mut found = Vec::new();
        for exit in route.hops.exits.iter().filter(|_| route.hops.exits.len() <= MAX_NEXT_HOPS) {
            if let Exit::Attached(interface) = *exit {
                let from = Port { device: self.device, interface };
                let owners = self.links.owners_in(family, addresses).iter();
                found.extend(
                    owners
                        .filter(|owner| self.links.are_adjacent(self.network, from, owner))
                        .map(|owner| (owner.address.address.bits, owner.address.address.bits)),
                );
                for proxy in self.links.proxies(self.network, from) {
                    for part in self.network[proxy].proxied.parts() {
                        found.extend(part.within(family, addresses).map(|(_, interval)| interval));
                    }
                }
            }
        }
        if found.is_empty() { found } else { cut_at_ends(found) }
    }

    fn forwarding(&mut self, route: &Installed, neighbor: Option<Address>) -> u32 {
        let mut ways: Vec<Way> = Vec::new();
        for exit in &route.hops.exits {
            if route.hops.exits.len() > MAX_NEXT_HOPS {
                let description = "a route with more than 1,024 next hops carries the packet";
                ways.push(Way::Unknown(Arc::new(Unknown::new("effort", description, route.span))));
                break;
            }
            let out = |interface, gateway| match self.links.next(
                self.network,
                Port { device: self.device, interface },
                gateway,
                route.span,
            ) {
                Ok(places) => Way::Out(interface, places),
                Err(unknown) => Way::Unknown(unknown),
            };
            let way = match *exit {
                Exit::Local => Way::Local,
                Exit::Attached(interface) if neighbor.is_none() => Way::Out(interface, vec![Next::Delivered]),
                Exit::Attached(interface) => out(interface, neighbor),
                Exit::Out(interface, gateway) => out(interface, gateway),
                Exit::Peer(interface, peer, _) => Way::Out(interface, vec![Next::Device(peer)]),
                Exit::Discard => Way::Discard,
                Exit::Unreachable | Exit::Table(_) => Way::Unreachable,
                Exit::Unknown(ref unknown) => Way::Unknown(unknown.clone()),
            };
            let way = self.bridge_on(&way).map_or(way, Way::Unknown);
            // The other ways of a route that may not exist are no more than a guess.
            if matches!(exit, Exit::Unknown(_)) && ways.is_empty() {
                ways.push(way);
                break;
            }
            if !ways.contains(&way) {
                ways.push(way);
            }
        }
        self.intern(Forwarding { ways, by_default_route: route.prefix.length() == 0 })
    }

    fn bridge_on(&self, way: &Way) -> Option<Arc<Unknown>> {
        let Way::Out(interface, places) = way else { return None };
        let from = Port { device: self.device, interface: *interface };
        places.iter().find_map(|place| match *place {
            Next::Device(peer) => self.links.bridge_between(from, peer),
            _ => None,
        })
    }

    fn intern(&mut self, forwarding: Forwarding) -> u32 {
        *self.interned.entry(forwarding).or_insert_with_key(|forwarding| {
            self.fib.forwardings.push(forwarding.clone());
            self.fib.forwardings.len() as u32 - 1
        })
    }
}

/// The same addresses in order, cut wherever one of the intervals starts or ends.
fn cut_at_ends(intervals: Vec<Interval>) -> Vec<Interval> {
    let mut lasts: Vec<u128> =
        intervals.iter().flat_map(|&(low, high)| low.checked_sub(1).into_iter().chain([high])).collect();
    lasts.sort_unstable();
    lasts.dedup();
    let mut pieces = Vec::new();
    for (mut low, high) in netproof_sets::merge_intervals(intervals) {
        let start = lasts.partition_point(|last| *last < low);
        for &last in lasts[start..].iter().take_while(|last| **last <= high) {
            pieces.push((low, last));
            low = last.saturating_add(1);
        }
    }
    pieces
}

/// The fewest prefixes that make up an interval.
fn blocks(family: Family, (low, high): Interval) -> impl Iterator<Item = Prefix> {
    let from = move |bits: u128| {
        let host_bits = bits.trailing_zeros().min(high.checked_sub(bits)?.saturating_add(1).ilog2());
        Prefix::new(Address { family, bits }, family.bits() - host_bits as u8)
    };
    std::iter::successors(from(low), move |block| from(block.last().checked_add(1)?))
}
