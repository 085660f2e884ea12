//! What a device puts into BGP.

use std::sync::Arc;

use netproof_model::control::{Attributes, Bgp, BgpAggregate, Origin, Protocol};
use netproof_model::{PolicyId, TableId};
use netproof_sets::{Family, Prefix};

use super::{Seed, Sower};
use crate::policy::add_communities;
use crate::rib::{Exit, Hops, Installed};

impl Sower<'_> {
    pub(super) fn bgp(&mut self, at: usize, bgp: &Bgp, within: &dyn Fn(Prefix) -> Vec<(Prefix, Attributes)>) {
        let (rib, mut routes) = (&self.ribs[bgp.table.index()], Vec::new());
        for (family, own) in Family::BOTH.into_iter().zip(&bgp.families) {
            let start = Attributes {
                local_preference: bgp.default_local_preference,
                weight: own.own_weight,
                metric: bgp.own_med,
                ..Attributes::default()
            };
            for network in &own.networks {
                let absent = (!network.needs_route)
                    .then(|| Installed::new(network.prefix, Arc::default(), network.span, Protocol::Bgp, 0));
                let Some(route) = rib
                    .get(network.prefix)
                    .filter(|route| route.protocol != Protocol::Bgp)
                    .cloned()
                    .or(absent)
                else {
                    continue;
                };
                let mut attributes = Attributes {
                    origin: Origin::Igp,
                    local_preference: start.local_preference,
                    weight: start.weight,
                    ..route.as_attributes()
                };
                attributes.metric = attributes.metric.or(start.metric);
                if self.accepts(network.policy, &route, &mut attributes) {
                    if network.needs_route {
                        self.rest_on(bgp.table, network.prefix, &route);
                    }
                    routes.push(self.seed(&route, attributes, network.span));
                }
            }
            routes.extend(self.redistributed(
                (Protocol::Bgp, at, bgp.table, family),
                &own.redistribute,
                &start,
            ));
            for aggregate in &own.aggregates {
                routes.extend(self.bgp_aggregate(
                    bgp.table,
                    aggregate,
                    own.distances[2],
                    &start,
                    within(aggregate.prefix),
                ));
            }
        }
        routes.sort_by_key(|seed| seed.prefix);
        routes.dedup_by_key(|seed| seed.prefix);
        let shadows = rib.0.iter().filter(|route| {
            !bgp.advertises_inactive && !matches!(route.protocol, Protocol::Bgp | Protocol::Local)
        });
        self.seeds.bgp.shadowed.push(shadows.map(|route| (route.prefix, route.distance)).collect());
        self.seeds.bgp.routes.push(routes);
        for family in Family::BOTH {
            let settings = bgp.neighbors.iter().filter_map(|own| own.families[family as usize].as_ref());
            let mut policies: Vec<PolicyId> =
                settings.filter_map(|own| own.default_route.flatten()).collect();
            policies.sort_unstable();
            policies.dedup();
            policies.retain(|policy| self.seeds.bgp.conditions_met.iter().all(|(met, _)| met != policy));
            let as_route = |(prefix, attributes)| Installed {
                attributes: Some(Arc::new(attributes)),
                ..Installed::new(prefix, Arc::default(), bgp.span, Protocol::Bgp, 0)
            };
            let of_bgp: Option<Vec<Installed>> = (self.device.control.default_conditions_read_bgp
                && !policies.is_empty())
            .then(|| within(Prefix::all(family)).into_iter().map(as_route).collect());
            for policy in policies {
                let edits = self.edits_of_any(policy, bgp.table, of_bgp.as_ref().unwrap_or(&rib.0));
                self.seeds.bgp.conditions_met.extend(edits.map(|edits| (policy, edits)));
            }
        }
    }

    fn bgp_aggregate(
        &mut self,
        table: TableId,
        aggregate: &BgpAggregate,
        distance: u32,
        start: &Attributes,
        mut parts: Vec<(Prefix, Attributes)>,
    ) -> Option<Seed> {
        let (rib, mut others) = (&self.ribs[table.index()], Vec::new());
        if aggregate.from_table {
            let is_rival =
                |route: &Installed| route.protocol != Protocol::Aggregate && route.distance < distance;
            if rib.get(aggregate.prefix).is_some_and(is_rival) {
                return None;
            }
            others.extend(rib.within(aggregate.prefix).iter().filter(|route| {
                route.prefix != aggregate.prefix && !matches!(route.protocol, Protocol::Bgp | Protocol::Local)
            }));
        }
        self.sum((table, aggregate.prefix), &others, parts.iter().map(|(prefix, _)| *prefix));
        parts.extend(others.iter().map(|route| (route.prefix, Attributes::default())));
        parts.retain(|(prefix, _)| *prefix != aggregate.prefix);
        parts.first()?;
        let mut attributes = Attributes { protocol: Protocol::Aggregate, ..start.clone() };
        for (_, part) in parts.iter().filter(|_| aggregate.as_set) {
            attributes.path.set.extend(part.path.sequence.iter().chain(&part.path.set));
            add_communities(&mut attributes, &part.communities);
        }
        if aggregate.as_set || aggregate.sums_all_paths {
            attributes.origin = parts.iter().map(|(_, part)| part.origin).max()?;
        }
        attributes.path.set.sort_unstable();
        attributes.path.set.dedup();
        if aggregate.as_set && parts.iter().all(|(_, part)| part.path == parts[0].1.path) {
            attributes.path =
                netproof_model::control::AsPath { confederation: Vec::new(), ..parts[0].1.path.clone() };
        }
        let route = Installed::new(
            aggregate.prefix,
            Hops::of([Exit::Discard]),
            aggregate.span,
            Protocol::Aggregate,
            distance,
        );
        let mut edited = attributes.clone();
        if self.accepts(aggregate.policy, &route, &mut edited) {
            attributes = edited;
        }
        self.seeds.generated.extend(aggregate.installs.then(|| (table, route.clone())));
        Some(self.seed(&route, attributes, aggregate.span))
    }
}
