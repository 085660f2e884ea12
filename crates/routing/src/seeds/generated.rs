//! The routes that a device makes for its own tables: copies from other tables, and aggregates.

use std::sync::Arc;

use netproof_model::control::{Aggregate, AggregatePath, AsPath, Attributes, Protocol, TableCopy};
use netproof_model::{Target, Unknown};
use netproof_sets::Prefix;

use super::Sower;
use crate::rib::{COPIED, Exit, Hops, Installed};

impl Sower<'_> {
    /// The routes that a copy takes though another protocol's is the active one.
    fn inactive(&mut self, copy: &TableCopy, learned: &[Vec<Installed>]) -> Vec<Installed> {
        let (Some(protocol), rib) = (copy.inactive_too, &self.ribs[copy.from.index()]) else {
            return Vec::new();
        };
        let is_displaced = |prefix| rib.get(prefix).is_some_and(|active| active.protocol != protocol);
        // A static route that has lost was never resolved.
        for route in self.device[copy.from].routes.iter().filter(|_| protocol == Protocol::Static) {
            if !matches!(route.target, Target::Local | Target::Attached(_)) && is_displaced(route.prefix) {
                let condition = "a static route that is not active in its own table is copied";
                self.seeds
                    .doubts
                    .push((route.prefix, Arc::new(Unknown::new("route", condition, route.span))));
            }
        }
        let offered = learned.get(copy.from.index()).into_iter().flatten();
        offered.filter(|route| route.protocol == protocol && is_displaced(route.prefix)).cloned().collect()
    }

    pub(super) fn copies(&mut self, learned: &dyn Fn() -> Vec<Vec<Installed>>) {
        let copies = &self.device.control.copies;
        let learned =
            if copies.iter().any(|copy| copy.inactive_too.is_some()) { learned() } else { Vec::new() };
        for copy in copies {
            let inactive = self.inactive(copy, &learned);
            for route in
                self.ribs[copy.from.index()].0.iter().chain(&inactive).filter(|route| route.process != COPIED)
            {
                let mut attributes = route.as_attributes();
                attributes.distance = None;
                // A gap is no route, and is passed on with the doubts.
                if route.distance != u32::MAX && self.accepts(Some(copy.policy), route, &mut attributes) {
                    let copied = Installed {
                        span: copy.span,
                        process: COPIED,
                        distance: attributes.distance.unwrap_or(route.distance),
                        tag: attributes.tag,
                        attributes: Some(Arc::new(attributes)),
                        ..route.clone()
                    };
                    self.seeds.generated.push((copy.to, copied));
                }
            }
        }
    }

    pub(super) fn aggregates(&mut self) {
        let all = &self.device.control.aggregates;
        for aggregate in all {
            // A route contributes only to the longest aggregate above it.
            let is_nearest = |part: Prefix| {
                let between = |other: Prefix| {
                    other != part && other.covers(part) && other.length() > aggregate.prefix.length()
                };
                !all.iter().any(|other| other.table == aggregate.table && between(other.prefix))
            };
            let forwards = |route: &Installed| {
                !aggregate.generated || route.hops.exits.iter().any(|exit| exit.gateway().is_some())
            };
            let parts = self.ribs[aggregate.table.index()].within(aggregate.prefix).iter();
            let parts = parts.filter(|route| {
                route.prefix != aggregate.prefix
                    && route.protocol != Protocol::Local
                    && is_nearest(route.prefix)
                    && forwards(route)
            });
            let parts: Vec<&Installed> = parts
                .filter(|route| self.accepts(aggregate.contributors, route, &mut route.as_attributes()))
                .collect();
            self.sum((aggregate.table, aggregate.prefix), &parts, std::iter::empty());
            let Some(first) = parts.iter().min_by_key(|route| (route.distance, route.prefix)) else {
                continue;
            };
            let dropping = if aggregate.rejects { Exit::Unreachable } else { Exit::Discard };
            let hops = if aggregate.generated { first.hops.clone() } else { Hops::of([dropping]) };
            let route = Installed::new(
                aggregate.prefix,
                hops,
                aggregate.span,
                Protocol::Aggregate,
                aggregate.distance,
            );
            self.seeds.generated.push((
                aggregate.table,
                Installed {
                    tag: aggregate.attributes.tag,
                    attributes: Some(Arc::new(summed(aggregate, &parts))),
                    ..route
                },
            ));
        }
    }
}

/// RFC 4271, section 9.2.2.2.
fn summed(aggregate: &Aggregate, parts: &[&Installed]) -> Attributes {
    let mut attributes = aggregate.attributes.clone();
    if aggregate.path == AggregatePath::Stated {
        return attributes;
    }
    let with_path = |route: &&Installed| {
        route
            .attributes
            .clone()
            .filter(|_| route.protocol <= Protocol::Aggregate || route.protocol == Protocol::Bgp)
    };
    let parts: Vec<Arc<Attributes>> =
        parts.iter().map(|route| with_path(route).unwrap_or_default()).collect();
    let Some(first) = parts.first() else { return attributes };
    let shared = |part: &Arc<Attributes>| {
        part.path.sequence.iter().zip(&first.path.sequence).take_while(|(own, first)| own == first).count()
    };
    let common = parts.iter().map(shared).min().unwrap_or(0);
    let mut path = AsPath { sequence: first.path.sequence[..common].into(), ..AsPath::default() };
    if aggregate.path == AggregatePath::Full {
        let others = parts.iter().flat_map(|part| part.path.sequence[common..].iter().chain(&part.path.set));
        path.set = others.copied().filter(|asn| !path.sequence.contains(asn)).collect();
        path.set.sort_unstable();
        path.set.dedup();
    }
    attributes.origin = parts.iter().map(|part| part.origin).max().unwrap_or_default();
    Attributes { path, ..attributes }
}
