//! Runs the protocols in rounds until what each takes from the others stands still.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::control::{Match, PeerAddress, Protocol};
use netproof_model::{Device, DeviceId, Network, RouteGap, Target, Unknown};
use netproof_pipeline::{Assumptions, Fib};
use netproof_sets::{Family, Prefix};
use netproof_source::Span;
use rayon::prelude::*;

use crate::bgp::{Graph, Inputs, Passage, Probe, Scope, Speakers, audit};
use crate::doubt::{self, Doubt, Place};
use crate::igp::Igps;
use crate::rib::Rib;
use crate::seeds::{Seed, Seeds, sow};
use crate::{Links, Oscillation, Routing, caveats, flatten, neighbors};

/// Tells which connections get through and back under some forwarding tables.
pub type Prober<'a> = &'a dyn Fn(Vec<Vec<Fib>>, &[Probe]) -> Vec<Passage>;

/// After this many rounds, devices act one at a time. Two that redistribute into each other could
/// otherwise swap roles for ever, which real ones are never in step enough to do.
const ROUNDS_IN_STEP: usize = 12;
const MAX_ROUNDS: usize = 120;

pub fn converge(
    routing: &mut Routing,
    network: &Network,
    links: &Links,
    assumptions: &Assumptions,
    prober: Prober<'_>,
) {
    let (igps, speakers) = (Igps::new(network, links), Speakers::new(network));
    let is_multihop = |device: &Device| {
        device.control.bgp.iter().flat_map(|bgp| &bgp.neighbors).any(|own| !is_attached(device, own.peer))
    };
    let any_multihop = network.devices.par_iter().any(is_multihop);
    let passes_on: Vec<bool> = network.devices.par_iter().map(passes_on_bgp).collect();
    routing.reads_bgp = network
        .devices
        .iter()
        .zip(&passes_on)
        .map(|(device, passes_on)| any_multihop || *passes_on || resolves_by_bgp(device))
        .collect();
    routing.first_speakers = network.device_ids().map(|device| speakers.of_device(device).start).collect();
    routing.seeds = vec![Seeds::default(); network.devices.len()];
    let detailed = speakers.all.iter().map(|speaker| passes_on[speaker.device.index()]).collect();
    let (graphs, pending, igp_doubts, restless) = Default::default();
    let mut rounds = Rounds {
        routing,
        network,
        links,
        prober,
        igps: &igps,
        speakers: &speakers,
        detailed,
        graphs,
        pending,
        igp_doubts,
        restless,
    };
    let is_settled = (0..MAX_ROUNDS).any(|round| rounds.run(round));
    let gaps = [
        rounds.missing_neighbors(assumptions),
        rounds.doubted_adjacencies(assumptions),
        rounds.filtered_hellos(),
        rounds.audit_bgp(),
    ]
    .concat();
    rounds.apply_caveats();
    rounds.conclude(is_settled, gaps);
}

struct Rounds<'a> {
    routing: &'a mut Routing,
    network: &'a Network,
    links: &'a Links,
    prober: Prober<'a>,
    igps: &'a Igps<'a>,
    speakers: &'a Speakers<'a>,
    /// By speaker: whether it keeps the attributes of its routes.
    detailed: Vec<bool>,
    /// `None` when every prefix must be spread afresh.
    graphs: Option<[Graph; 2]>,
    /// The prefixes whose seeds have changed since they were spread.
    pending: BTreeSet<Prefix>,
    igp_doubts: Vec<Doubt>,
    /// The seeds that still moved in the last rounds.
    restless: Vec<(Prefix, DeviceId, Span)>,
}

impl Rounds<'_> {
    /// True if the round changes nothing.
    fn run(&mut self, round: usize) -> bool {
        let ribs = self.routing.working_ribs(self.network);
        let mut changed = self.changed_seeds(&ribs);
        let is_quiet = changed.is_empty() && round > 0;
        changed.truncate(if round < ROUNDS_IN_STEP { usize::MAX } else { 1 });
        let igp_changed =
            round == 0 || changed.iter().any(|(at, seeds)| seeds.igp != self.routing.seeds[*at].igp);
        changed.into_iter().for_each(|(at, seeds)| self.replace_seeds(at, seeds, round));
        // Sessions and next hops rest on the IGPs, so BGP waits for those.
        if igp_changed && self.run_igps() {
            return false;
        }
        let is_same_ground = is_quiet
            && self.graphs.is_some()
            && self.routing.igp.is_empty()
            && !self.routing.reads_bgp.contains(&true);
        if !is_same_ground {
            self.bring_up_sessions(&ribs);
        }
        !self.run_bgp(&ribs) && is_quiet
    }

    fn changed_seeds(&self, ribs: &[Vec<Rib>]) -> Vec<(usize, Seeds)> {
        let routing = &*self.routing;
        let of_device = |(at, device): (usize, &Device)| {
            let seeds = match &ribs[at][..] {
                [] => Seeds::default(),
                ribs => sow(
                    device,
                    ribs,
                    &|position, prefix| routing.bgp.within(routing.first_speakers[at] + position, prefix),
                    &|| routing.learned(self.network, DeviceId::new(at), true),
                ),
            };
            (seeds != routing.seeds[at]).then_some((at, seeds))
        };
        self.network.devices.par_iter().enumerate().filter_map(of_device).collect()
    }

    fn replace_seeds(&mut self, device: usize, seeds: Seeds, round: usize) {
        let old = std::mem::replace(&mut self.routing.seeds[device], seeds);
        let new = &self.routing.seeds[device];
        if old.bgp.existing != new.bgp.existing || old.bgp.conditions_met != new.bgp.conditions_met {
            self.graphs = None;
        }
        self.pending
            .extend(differing(&old.bgp.routes, &new.bgp.routes, |seed| seed.prefix).map(|seed| seed.prefix));
        self.pending.extend(differing(&old.bgp.shadowed, &new.bgp.shadowed, |own| own.0).map(|own| own.0));
        if round >= MAX_ROUNDS - ROUNDS_IN_STEP {
            self.restless
                .extend(moved(&old, new).map(|seed| (seed.prefix, DeviceId::new(device), seed.span)));
        }
    }

    /// False if the IGPs have no routes and had none.
    fn run_igps(&mut self) -> bool {
        let seeds: Vec<_> = self.routing.seeds.iter().map(|seeds| &seeds.igp).collect();
        let routes;
        (routes, self.igp_doubts) = self.igps.routes(self.network, &seeds, &self.routing.focus);
        let matters = routes.iter().flatten().any(|table| !table.is_empty()) || !self.routing.igp.is_empty();
        if matters {
            self.routing.igp = routes;
        }
        matters
    }

    fn bring_up_sessions(&mut self, ribs: &[Vec<Rib>]) {
        let probe = |probes: &[Probe]| (self.prober)(self.interim_fibs(ribs), probes);
        let (new, old) = (self.speakers.sessions(self.links, ribs, probe), &self.routing.sessions);
        if (&new.established, &new.outside) != (&old.established, &old.outside) {
            self.graphs = None;
        }
        self.routing.sessions = new;
    }

    fn interim_fibs(&self, ribs: &[Vec<Rib>]) -> Vec<Vec<Fib>> {
        let (routing, network, links) = (&*self.routing, self.network, self.links);
        let of_device = |(at, ribs): (usize, &Vec<Rib>)| match (DeviceId::new(at), ribs.is_empty()) {
            (device, true) => {
                flatten::tables(network, links, device, &routing.build(network, device, false, &[]))
            }
            (device, false) => flatten::tables(network, links, device, ribs),
        };
        ribs.par_iter().enumerate().map(of_device).collect()
    }

    /// False if no prefix had to be spread.
    fn run_bgp(&mut self, ribs: &[Vec<Rib>]) -> bool {
        let Routing { seeds, bgp, sessions, focus, .. } = &mut *self.routing;
        let seeds: Vec<_> = seeds.iter().map(|seeds| &seeds.bgp).collect();
        let inputs = Inputs { speakers: self.speakers, seeds: &seeds, ribs };
        let afresh = self.graphs.is_none() || !bgp.resolves_alike(inputs);
        if !afresh && self.pending.is_empty() {
            return false;
        }
        let graphs = self.graphs.get_or_insert_with(|| {
            Family::BOTH.map(|family| Graph::new(self.speakers, self.links, sessions, family))
        });
        let pending = std::mem::take(&mut self.pending);
        bgp.update(inputs, graphs, &self.detailed, |prefix| {
            !afresh && !pending.contains(&prefix) || !focus.wants(prefix)
        });
        true
    }

    fn missing_neighbors(&mut self, assumptions: &Assumptions) -> Vec<(Place, RouteGap)> {
        let mut gaps = neighbors::missing(self.network, self.links);
        gaps.extend(self.routing.sessions.unheard.iter().cloned());
        gaps.retain(|(_, gap)| {
            let denial =
                assumptions.settle(&gap.cause).filter(|(_, is)| !is && gap.cause.kind == neighbors::MISSING);
            self.routing.assumed.extend(denial.map(|(at, _)| at));
            denial.is_none()
        });
        gaps
    }

    fn doubted_adjacencies(&mut self, assumptions: &Assumptions) -> Vec<(Place, RouteGap)> {
        let mut gaps = self.igps.faults.doubts.clone();
        gaps.retain(|(_, gap)| {
            let promise = assumptions.settle(&gap.cause).filter(|(_, is)| *is);
            self.routing.assumed.extend(promise.map(|(at, _)| at));
            promise.is_none()
        });
        gaps
    }

    /// Which of its packets an adjacency can do without depends on the kind of link and the platform.
    fn filtered_hellos(&self) -> Vec<(Place, RouteGap)> {
        let (probes, receivers): (Vec<Probe>, Vec<_>) =
            neighbors::hellos(self.network, self.links).into_iter().unzip();
        let fibs = match probes.iter().any(|probe| matches!(probe.scope, Scope::Routed { .. })) {
            true => self.interim_fibs(&self.routing.working_ribs(self.network)),
            false => Vec::new(),
        };
        let passages = (self.prober)(fibs, &probes);
        let blocked = probes.iter().zip(receivers).zip(passages).filter(|(_, passage)| *passage != Ok(true));
        let gaps = blocked.map(|((probe, (place, span)), passage)| {
            let condition = "the adjacency forms, though a filter drops the neighbour's packets";
            let cause = passage.err().unwrap_or_else(|| Arc::new(Unknown::new("adjacency", condition, span)));
            (place, RouteGap { prefix: Prefix::all(probe.source.family), cause })
        });
        gaps.collect()
    }

    fn audit_bgp(&mut self) -> Vec<(Place, RouteGap)> {
        let Some(graphs) = self.graphs.as_ref().filter(|_| audit::is_needed(self.network)) else {
            return Vec::new();
        };
        let (ribs, seeds): (_, Vec<_>) = (
            self.routing.working_ribs(self.network),
            self.routing.seeds.iter().map(|seeds| &seeds.bgp).collect(),
        );
        let inputs = Inputs { speakers: self.speakers, seeds: &seeds, ribs: &ribs };
        graphs.iter().flat_map(|graph| audit::gaps(inputs, graph)).collect()
    }

    fn apply_caveats(&mut self) {
        let (network, Routing { bgp, caveats: marked, .. }) = (self.network, &mut *self.routing);
        for (at, speaker) in self.speakers.all.iter().enumerate() {
            let (device, table) = (speaker.device, speaker.bgp.table);
            if network[device].control.caveats.is_empty() {
                continue;
            }
            for (prefix, route) in bgp.outline(at) {
                if let Some(cause) = caveats::cause(network, device, table, route) {
                    marked
                        .entry(device)
                        .or_default()
                        .push((table, RouteGap { prefix, cause: cause.clone() }));
                }
            }
        }
        marked.values_mut().for_each(|own| own.sort_by_key(|(table, gap)| (*table, gap.prefix)));
    }

    fn conclude(self, is_settled: bool, gaps: Vec<(Place, RouteGap)>) {
        let Rounds { routing, network, links, igps, speakers, igp_doubts: mut doubts, mut restless, .. } =
            self;
        if is_settled {
            restless.clear();
        } else if let (true, Some(first)) = (restless.is_empty(), speakers.all.first()) {
            // Sessions or next hops keep changing, which any prefix may rest on.
            restless.extend(Family::BOTH.map(|family| (Prefix::all(family), first.device, first.bgp.span)));
        }
        restless.sort_unstable();
        restless.dedup();
        for group in restless.chunk_by(|a, b| a.0 == b.0) {
            let (prefix, device, span) = group[0];
            let condition =
                "redistribution is in one state or another of those that it keeps changing between";
            doubts.push((device, prefix, Arc::new(Unknown::new("oscillation", condition, span))));
            routing.oscillations.push(Oscillation {
                prefix,
                devices: group.iter().map(|&(_, device, span)| (device, span)).collect(),
            });
        }
        routing.oscillations.extend(routing.bgp.oscillations().cloned());
        routing.mismatches = [&igps.faults.mismatches[..], &routing.sessions.mismatches].concat();
        doubts.extend(routing.bgp.doubts().cloned());
        for (speaker, cause) in &routing.sessions.doubted {
            let device = speakers.all[*speaker].device;
            doubts.extend(routing.bgp.outline(*speaker).map(|(prefix, _)| (device, prefix, cause.clone())));
        }
        for (device, seeds) in network.device_ids().zip(&routing.seeds) {
            let defaults = seeds.unsure_defaults.iter();
            let defaults = defaults.filter(|(prefix, _)| doubt::has_other_default(network, device, *prefix));
            doubts.extend(
                seeds.doubts.iter().chain(defaults).map(|(prefix, cause)| (device, *prefix, cause.clone())),
            );
        }
        let sessions = routing.sessions.established.iter().map(|(ends, _)| {
            ends.map(|end| &speakers.all[end.speaker]).map(|speaker| (speaker.device, speaker.bgp.table))
        });
        routing.table_gaps = doubt::spread_table_gaps(network, links, sessions.clone(), gaps);
        let sessions = sessions.map(|ends| ends.map(|end| end.0));
        loop {
            routing.gaps = doubt::spread(network, links, sessions.clone(), doubts.clone());
            let further = doubt::of_aggregates(network, &routing.seeds, &routing.gaps);
            if further.is_empty() {
                break;
            }
            doubts.extend(further);
        }
    }
}

pub(crate) fn is_attached(device: &Device, peer: PeerAddress) -> bool {
    let PeerAddress::Address(address) = peer else { return true };
    device.interfaces.iter().flat_map(|own| &own.addresses).any(|own| own.subnet.contains(address))
}

/// Whether the device's other routes, or its policies, look at the attributes of its BGP routes.
fn passes_on_bgp(device: &Device) -> bool {
    let control = &device.control;
    let statements = control
        .ospf
        .iter()
        .flat_map(|own| &own.redistribute)
        .chain(control.isis.iter().flat_map(|own| &own.redistribute));
    let mut statements = statements.chain(control.eigrp.iter().flat_map(|own| &own.redistribute));
    let neighbors =
        control.bgp.iter().flat_map(|bgp| &bgp.neighbors).flat_map(|own| own.families.iter().flatten());
    statements.any(|own| own.source.protocol == Protocol::Bgp)
        || !control.aggregates.is_empty()
        || !control.copies.is_empty()
        || !control.resolution.is_empty()
        || control
            .ospf
            .iter()
            .map(|own| &own.default_route)
            .chain(control.isis.iter().map(|own| &own.default_route))
            .any(Option::is_some)
        || control
            .bgp
            .iter()
            .flat_map(|bgp| &bgp.families)
            .flat_map(|family| &family.aggregates)
            .any(|own| own.as_set || own.sums_all_paths)
        || neighbors.into_iter().any(|own| matches!(own.default_route, Some(Some(_))))
        || control
            .policies
            .iter()
            .flat_map(|policy| &policy.terms)
            .any(|term| term.when.mentions(|atom| matches!(atom, Match::RouteExists(..))))
}

/// Whether BGP's routes can change which of the device's others are in its table.
fn resolves_by_bgp(device: &Device) -> bool {
    let has_statics = device
        .tables
        .iter()
        .flat_map(|table| &table.routes)
        .any(|route| !matches!(route.target, Target::Local | Target::Attached(_)));
    let control = &device.control;
    !control.bgp.is_empty()
        && (has_statics || !(control.ospf.is_empty() && control.isis.is_empty() && control.eigrp.is_empty()))
}

/// The items that only one of two sets of sorted lists has.
fn differing<'a, T: PartialEq>(
    old: &'a [Vec<T>],
    new: &'a [Vec<T>],
    prefix: impl Fn(&T) -> Prefix + Copy,
) -> impl Iterator<Item = &'a T> {
    [(old, new), (new, old)].into_iter().flat_map(move |(own, other)| {
        own.iter().enumerate().flat_map(move |(at, list)| {
            let other = other.get(at).map_or(&[][..], Vec::as_slice);
            list.iter().filter(move |item| {
                other.binary_search_by_key(&prefix(item), prefix).ok().map(|at| &other[at]) != Some(item)
            })
        })
    })
}

fn moved<'a>(old: &'a Seeds, new: &'a Seeds) -> impl Iterator<Item = &'a Seed> {
    let lists = [
        (&old.igp.ospf, &new.igp.ospf),
        (&old.igp.isis, &new.igp.isis),
        (&old.igp.eigrp, &new.igp.eigrp),
        (&old.bgp.routes, &new.bgp.routes),
    ];
    lists.into_iter().flat_map(|(old, new)| differing(old, new, |seed| seed.prefix))
}
