//! What a device puts into each protocol, given what its tables hold now.

mod bgp;
mod generated;

use std::sync::Arc;

use netproof_model::control::{
    AreaRange, Attributes, DefaultRoute, Match, NextHop, Protocol, Redistribution, RouteType, Source,
};
use netproof_model::{Device, InterfaceId, PolicyId, TableId, Unknown};
use netproof_sets::{Family, Prefix};
use netproof_source::Span;

use crate::policy::{Preset, Reader};
use crate::rib::{COPIED, Exit, Hops, Installed, Rib};

/// A route that a device brings into a protocol.
#[derive(Clone, Debug, PartialEq)]
pub struct Seed {
    pub prefix: Prefix,
    pub attributes: Attributes,
    pub span: Span,
    /// How the device itself forwards it, and how strongly its table prefers that.
    pub hops: Arc<Hops>,
    pub distance: u32,
    pub interface: Option<InterfaceId>,
}

/// For each process of a protocol, in the device's order.
pub type PerProcess<T> = Vec<Vec<T>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct IgpSeeds {
    pub ospf: PerProcess<Seed>,
    pub isis: PerProcess<Seed>,
    pub eigrp: PerProcess<Seed>,
    /// The prefixes that other protocols hold, with their distances.
    pub eigrp_rivals: PerProcess<(Prefix, u32)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BgpSeeds {
    pub routes: PerProcess<Seed>,
    /// Prefixes that another protocol holds, with its distance, where that keeps BGP's route unannounced.
    pub shadowed: PerProcess<(Prefix, u32)>,
    /// The policies that make a default route conditional, and are satisfied, with what they set.
    pub conditions_met: Vec<(PolicyId, Attributes)>,
    pub existing: Vec<(TableId, Prefix)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seeds {
    pub igp: IgpSeeds,
    pub bgp: BgpSeeds,
    /// Aggregates, the discard routes of summaries, and copies from other tables.
    pub generated: Vec<(TableId, Installed)>,
    pub doubts: Vec<(Prefix, Arc<Unknown>)>,
    /// The default routes that it originates only if a condition holds.
    pub unsure_defaults: Vec<(Prefix, Arc<Unknown>)>,
    /// Each aggregate or summary with a few of its parts, none of which is unknown in itself.
    pub parts: Vec<(Prefix, Prefix)>,
}

struct Sower<'a> {
    device: &'a Device,
    ribs: &'a [Rib],
    seeds: Seeds,
}

/// `bgp_within` gives the attributes of a BGP process's best routes within a prefix, and `learned` all
/// that the protocols offer to each table.
pub fn sow(
    device: &Device,
    ribs: &[Rib],
    bgp_within: &dyn Fn(usize, Prefix) -> Vec<(Prefix, Attributes)>,
    learned: &dyn Fn() -> Vec<Vec<Installed>>,
) -> Seeds {
    let (control, mut sower) = (&device.control, Sower { device, ribs, seeds: Seeds::default() });
    for term in control.policies.iter().flat_map(|policy| &policy.terms) {
        term.when.for_each_atom(&mut |atom| match *atom {
            Match::RouteExists(table, prefix) if let Some(route) = ribs[table.index()].get(prefix) => {
                sower.seeds.bgp.existing.push((table, prefix));
                sower
                    .seeds
                    .doubts
                    .extend(route.doubt().map(|cause| (Prefix::all(prefix.family()), cause.clone())));
            }
            _ => {}
        });
    }
    for (at, ospf) in control.ospf.iter().enumerate() {
        let own = (Protocol::Ospf, at, ospf.table, ospf.family);
        let mut routes = sower.redistributed(own, &ospf.redistribute, &Attributes::default());
        sower.summarise(own, &ospf.summaries, &mut routes);
        routes.extend(ospf.default_route.iter().filter_map(|default| sower.default_route(own, default)));
        routes.sort_by_key(|seed| seed.prefix);
        sower.seeds.igp.ospf.push(routes);
    }
    for (at, isis) in control.isis.iter().enumerate() {
        let own = (Protocol::Isis, at, isis.table, isis.family);
        let mut routes = sower.redistributed(own, &isis.redistribute, &Attributes::default());
        routes.splice(..0, isis.default_route.iter().filter_map(|default| sower.default_route(own, default)));
        sower.seeds.igp.isis.push(routes);
    }
    for (at, eigrp) in control.eigrp.iter().enumerate() {
        let routes = sower.redistributed(
            (Protocol::Eigrp, at, eigrp.table, eigrp.family),
            &eigrp.redistribute,
            &Attributes::default(),
        );
        sower.seeds.igp.eigrp.push(routes);
        let rivals = ribs[eigrp.table.index()].0.iter().filter(|route| route.protocol != Protocol::Eigrp);
        sower.seeds.igp.eigrp_rivals.push(rivals.map(|route| (route.prefix, route.distance)).collect());
    }
    for (at, bgp) in control.bgp.iter().enumerate() {
        sower.bgp(at, bgp, &|prefix| bgp_within(at, prefix));
    }
    sower.aggregates();
    sower.copies(learned);
    sower.seeds
}

/// A protocol, one of its processes, and that process's table and family.
type Process = (Protocol, usize, TableId, Family);

impl Sower<'_> {
    fn accepts(&mut self, policy: Option<PolicyId>, route: &Installed, attributes: &mut Attributes) -> bool {
        self.accepts_preset(policy, route, attributes, Preset::default())
    }

    fn accepts_preset(
        &mut self,
        policy: Option<PolicyId>,
        route: &Installed,
        attributes: &mut Attributes,
        preset: Preset,
    ) -> bool {
        let mut reader = Reader::of_route(self.device, route);
        (reader.existing, reader.preset) = (&self.seeds.bgp.existing, preset);
        let accepted = reader.accepts(policy, attributes);
        self.seeds.doubts.extend(reader.doubt.map(|cause| (route.prefix, cause)));
        accepted
    }

    /// The prefix is announced only while that route is in the table.
    fn rest_on(&mut self, table: TableId, prefix: Prefix, route: &Installed) {
        if let Some(cause) = route.doubt().filter(|cause| !self.is_gap(table, prefix, cause)) {
            let list =
                if prefix.length() == 0 { &mut self.seeds.unsure_defaults } else { &mut self.seeds.doubts };
            list.push((prefix, cause.clone()));
        }
    }

    /// Notes what keeps an aggregate alive: routes of the table, and `others`.
    fn sum(
        &mut self,
        (table, prefix): (TableId, Prefix),
        routes: &[&Installed],
        others: impl Iterator<Item = Prefix>,
    ) {
        const ENOUGH: usize = 16;
        let (before, sure) = (self.seeds.parts.len(), routes.iter().filter(|route| route.doubt().is_none()));
        let parts = sure.map(|route| route.prefix).chain(others).filter(|part| *part != prefix);
        self.seeds.parts.extend(parts.take(ENOUGH).map(|part| (prefix, part)));
        if let Some(route) = routes.first().filter(|_| self.seeds.parts.len() == before) {
            self.rest_on(table, prefix, route);
        }
    }

    /// If the policy accepts one of the routes: what it sets on that route, and nothing else.
    fn edits_of_any(&mut self, policy: PolicyId, table: TableId, routes: &[Installed]) -> Option<Attributes> {
        let by_doubt = |is_sure| routes.iter().filter(move |route| route.doubt().is_none() == is_sure);
        by_doubt(true).chain(by_doubt(false)).find_map(|route| {
            let (seen, mut edited) = (route.as_attributes(), route.as_attributes());
            self.accepts(Some(policy), route, &mut edited).then_some(())?;
            self.rest_on(table, Prefix::all(route.prefix.family()), route);
            let mut edits = Attributes {
                metric: edited.metric.filter(|_| edited.metric != seen.metric),
                route_type: if edited.route_type == seen.route_type {
                    RouteType::Own
                } else {
                    edited.route_type
                },
                tag: if edited.tag == seen.tag { 0 } else { edited.tag },
                local_preference: if edited.local_preference == seen.local_preference {
                    0
                } else {
                    edited.local_preference
                },
                communities: edited
                    .communities
                    .iter()
                    .copied()
                    .filter(|own| !seen.communities.contains(own))
                    .collect(),
                ..Attributes::default()
            };
            let prepended = edited.path.sequence.len().saturating_sub(seen.path.sequence.len());
            edits.path.sequence.extend_from_slice(&edited.path.sequence[..prepended]);
            Some(edits)
        })
    }

    fn seed(&self, route: &Installed, attributes: Attributes, span: Span) -> Seed {
        let interface = Reader::of_route(self.device, route).interfaces.first().copied();
        Seed {
            prefix: route.prefix,
            attributes,
            span,
            hops: route.hops.clone(),
            distance: route.distance,
            interface,
        }
    }

    /// The names and interfaces of a protocol's processes.
    fn processes(&self, protocol: Protocol) -> Vec<(&str, Vec<InterfaceId>)> {
        let control = &self.device.control;
        match protocol {
            Protocol::Ospf => control
                .ospf
                .iter()
                .map(|own| (&*own.name, own.interfaces.iter().map(|on| on.interface).collect()))
                .collect(),
            Protocol::Isis => control
                .isis
                .iter()
                .map(|own| (&*own.name, own.interfaces.iter().map(|on| on.interface).collect()))
                .collect(),
            Protocol::Eigrp => control
                .eigrp
                .iter()
                .map(|own| (&*own.name, own.interfaces.iter().map(|on| on.interface).collect()))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn from(&self, source: &Source, (protocol, at, table, family): Process) -> Vec<Installed> {
        let processes = self.processes(source.protocol);
        let is_own = |process: usize| {
            source.protocol == protocol
                && process != COPIED.into()
                && (process == at || protocol == Protocol::Bgp)
        };
        let is_named = |process: usize| {
            !is_own(process)
                && source
                    .process
                    .as_ref()
                    .zip(processes.get(process))
                    .is_none_or(|(name, (own, _))| name == own)
        };
        let has_type =
            |route_type| source.route_types.as_ref().is_none_or(|types| types.contains(&route_type));
        let inner =
            if source.protocol == Protocol::Eigrp { RouteType::Internal } else { RouteType::IntraArea };
        let routes = self.ribs[table.index()].within(Prefix::all(family)).iter();
        let taken = routes.filter_map(|route| {
            // BGP's own aggregates count among its routes.
            let is_bgps = route.protocol == Protocol::Aggregate
                && self.device.control.aggregates.iter().all(|own| own.span != route.span);
            if route.protocol == source.protocol || is_bgps && source.protocol == Protocol::Bgp {
                return (is_named(route.process.into())
                    && (route.route_type == RouteType::Own || has_type(route.route_type)))
                .then(|| route.clone());
            }
            let interfaces = (route.protocol == Protocol::Connected && source.with_connected)
                .then(|| Reader::of_route(self.device, route).interfaces)?;
            let runs_there = processes
                .iter()
                .enumerate()
                .any(|(process, (_, on))| is_named(process) && interfaces.iter().any(|own| on.contains(own)));
            (runs_there && (source.protocol == Protocol::Isis || has_type(inner))).then(|| Installed {
                protocol: source.protocol,
                route_type: inner,
                ..route.clone()
            })
        });
        taken.collect()
    }

    /// One for each prefix. `start` has what the protocol gives its own routes.
    fn redistributed(
        &mut self,
        own: Process,
        statements: &[Redistribution],
        start: &Attributes,
    ) -> Vec<Seed> {
        let mut seeds = Vec::new();
        for statement in statements {
            for route in self
                .from(&statement.source, own)
                .into_iter()
                .filter(|route| statement.with_default || route.prefix.length() > 0)
            {
                let mut seen = route.as_attributes();
                let control = &self.device.control;
                if route.protocol == Protocol::Bgp && control.tags_bgp_routes {
                    let speaker =
                        control.bgp.iter().find(|bgp| control.tags_empty_paths && bgp.table == own.2);
                    let first = seen.path.sequence.first().copied();
                    seen.tag = first.or(speaker.map(|bgp| bgp.asn)).unwrap_or(seen.tag);
                }
                let held = (seen.metric, seen.tag);
                let mut attributes = Attributes {
                    metric: statement.metric.or(seen.metric).or(start.metric),
                    tag: statement.tag.unwrap_or(seen.tag),
                    eigrp: statement.eigrp_metric.or(seen.eigrp),
                    local_preference: if seen.local_preference == 0 {
                        start.local_preference
                    } else {
                        seen.local_preference
                    },
                    weight: start.weight,
                    ..seen
                };
                let preset = Preset { own: held, given: (attributes.metric, attributes.tag) };
                if !self.accepts_preset(statement.policy, &route, &mut attributes, preset) {
                    continue;
                }
                if let Some(cause) = route.doubt() {
                    if !self.is_gap(own.2, route.prefix, cause) {
                        self.seeds.doubts.push((route.prefix, cause.clone()));
                    }
                    continue;
                }
                // The policy matched on the old type, and may have set the new one.
                if own.0 != Protocol::Bgp
                    && !(attributes.route_type != route.route_type
                        || self.sets_type(statement.policy, &route, &attributes))
                {
                    attributes.route_type = statement.route_type;
                }
                seeds.push(self.seed(&route, attributes, statement.span));
            }
        }
        seeds.sort_by_key(|seed| seed.prefix);
        // IS-IS may take a route into each of its levels.
        seeds.dedup_by_key(|seed| {
            (seed.prefix, (own.0 == Protocol::Isis).then_some(seed.attributes.route_type))
        });
        seeds
    }

    /// Whether the cause is a gap of the table, or of one that it copies from. Those are passed on
    /// table by table, where a doubt would reach every VRF.
    fn is_gap(&self, table: TableId, prefix: Prefix, cause: &Arc<Unknown>) -> bool {
        let sources = self.device.control.copies.iter().filter(|copy| copy.to == table).map(|copy| copy.from);
        let mut gaps = [table].into_iter().chain(sources).flat_map(|own| &self.device[own].gaps);
        gaps.any(|gap| gap.prefix.covers(prefix) && gap.cause == *cause)
    }

    /// Whether the policy has an edit that gives a route the type that it has already.
    fn sets_type(&self, policy: Option<PolicyId>, route: &Installed, edited: &Attributes) -> bool {
        let mut sets = false;
        for &policy in policy.iter().filter(|_| route.protocol == Protocol::Ospf) {
            let mut on_edit = |edit: &_| {
                sets |=
                    matches!(edit, netproof_model::control::Edit::RouteType(own) if *own == edited.route_type)
            };
            crate::policy::survey(self.device, policy, &mut |_| {}, &mut on_edit);
        }
        sets
    }

    fn summarise(
        &mut self,
        (protocol, at, table, _): Process,
        summaries: &[AreaRange],
        routes: &mut Vec<Seed>,
    ) {
        for summary in summaries {
            let parts: Vec<Seed> = routes
                .extract_if(.., |seed| summary.prefix.covers(seed.prefix) && seed.span != summary.span)
                .collect();
            self.sum((table, summary.prefix), &[], parts.iter().map(|seed| seed.prefix));
            let Some(best) =
                parts.into_iter().min_by_key(|seed| (seed.attributes.route_type, seed.attributes.metric))
            else {
                continue;
            };
            let attributes = Attributes {
                metric: summary.cost.or(best.attributes.metric),
                next_hop: NextHop::Own,
                ..best.attributes
            };
            let hops = Hops::of([Exit::Discard]);
            let discard = summary.discard.filter(|_| summary.advertised).map(|distance| {
                Installed::new(summary.prefix, hops.clone(), summary.span, protocol, distance)
            });
            self.seeds
                .generated
                .extend(discard.map(|route| (table, Installed { process: at as u16, ..route })));
            routes.extend(summary.advertised.then_some(Seed {
                prefix: summary.prefix,
                attributes,
                span: summary.span,
                hops,
                interface: None,
                ..best
            }));
        }
    }

    fn default_route(
        &mut self,
        (protocol, at, table, family): Process,
        default: &DefaultRoute,
    ) -> Option<Seed> {
        let held = self.ribs[table.index()]
            .get(Prefix::all(family))
            .filter(|route| (route.protocol, usize::from(route.process)) != (protocol, at));
        let edits = match default.condition {
            Some(policy) => self.edits_of_any(policy, table, &self.ribs[table.index()].0)?,
            None if default.always => Attributes::default(),
            None => {
                self.rest_on(table, Prefix::all(family), held?);
                Attributes::default()
            }
        };
        let route_type =
            if edits.route_type == RouteType::Own { default.route_type } else { edits.route_type };
        let attributes = Attributes { metric: edits.metric.or(Some(default.metric)), route_type, ..edits };
        Some(Seed {
            prefix: Prefix::all(family),
            attributes,
            span: default.span,
            hops: Arc::default(),
            distance: 0,
            interface: None,
        })
    }
}
