//! The paths that the report lets its reader follow, each set of them with a picture.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use netproof::{
    Change, Counterexample, Extent, Finding, FlowKind, Kind, Pair, Path, Reply, Requirement, Snapshot,
    StepKind, Trace, unless_stopped,
};
use rayon::prelude::*;
use serde::Serialize;

use super::matrix::Matrix;
use crate::drawing::{Element, Graph, Line, Scene, Trail, embedded, is_typical, sample, sample_of};

/// Pictures of each sort. The rest have a command in their place.
const MOST_COUNTEREXAMPLES: usize = 600;
const MOST_OF_A_REQUIREMENT: usize = 100;
const MOST_OF_A_KIND: usize = 100;
const MOST_CHANGES: usize = 300;
/// Equal-cost paths of one packet, besides those that end differently.
const MOST_PATHS: usize = 4;

#[derive(Serialize)]
struct Journey {
    picture: Element,
    /// In the order of the picture's trails. Empty for a route.
    legs: Vec<Leg>,
}

#[derive(Serialize)]
struct Leg {
    #[serde(serialize_with = "by_name")]
    line: Line,
    /// The header at the start, where it is known.
    sent: Option<String>,
    path: Path,
}

fn by_name<S: serde::Serializer>(line: &Line, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(line.name())
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Journeys<'a> {
    /// By what they belong to: `finding/3`, `requirement/2/0`.
    all: BTreeMap<String, Journey>,
    #[serde(skip)]
    graph: &'a Graph<'a>,
    #[serde(skip)]
    new: &'a Snapshot,
    #[serde(skip)]
    old: Option<&'a Snapshot>,
}

impl<'a> Journeys<'a> {
    pub fn new(graph: &'a Graph<'a>, new: &'a Snapshot, old: Option<&'a Snapshot>) -> Journeys<'a> {
        Journeys { all: BTreeMap::new(), graph, new, old }
    }

    /// The rules that the paths of the new version (0) or the old (1) point at.
    pub fn lines(&self, version: usize) -> impl Iterator<Item = (&str, u32)> {
        let legs = self.all.values().flat_map(|journey| &journey.legs);
        let legs = legs.filter(move |leg| usize::from(leg.line == Line::Before) == version);
        let steps = legs.flat_map(|leg| &leg.path.hops).flat_map(|hop| &hop.steps);
        steps
            .filter(|step| step.kind != StepKind::Route)
            .flat_map(|step| &step.at)
            .map(|at| (at.file.as_str(), at.line))
    }

    /// Every requirement gets its first picture before any gets its second.
    pub fn add_requirements(&mut self, requirements: &[Requirement]) {
        let each = (0..MOST_OF_A_REQUIREMENT).flat_map(|number| {
            requirements.iter().enumerate().filter_map(move |(at, own)| {
                let route = own.routing.as_ref().and_then(|routing| routing.counterexamples.get(number));
                let packet = own.counterexamples.iter().chain(&own.suspect).nth(number);
                (route.is_some() || packet.is_some())
                    .then(|| (format!("requirement/{at}/{number}"), (route, packet)))
            })
        });
        self.add_all(each.take(MOST_COUNTEREXAMPLES), |own, (route, packet)| match route {
            Some(found) => Some(own.drawn(&[Trail::of_route(found)], Vec::new())),
            None => packet.map(|found| own.along(legs_of(found), &found.down)),
        });
    }

    pub fn add_findings(&mut self, findings: &[&Finding]) {
        let mut drawn = HashMap::new();
        let each = findings.iter().enumerate().filter_map(|(at, finding)| {
            let (from, packet) = finding.from.as_ref().zip(finding.example.as_ref())?;
            let drawn = drawn.entry(finding.kind).or_insert(0);
            *drawn += 1;
            (*drawn <= MOST_OF_A_KIND).then(|| (format!("finding/{at}"), (finding.kind, from, packet)))
        });
        self.add_all(each, |own, (kind, from, packet)| {
            own.of_packet(from, packet, |_| matches!(kind, Kind::MissingReturnPath | Kind::AsymmetricPath))
        });
    }

    pub fn add_changes(&mut self, changes: &[&Change]) {
        let flows = changes
            .iter()
            .enumerate()
            .filter_map(|(at, change)| Some((format!("change/{at}"), (change, change.flow.as_ref()?))));
        self.add_all(flows.take(MOST_CHANGES), |own, (change, flow)| {
            let has_reply = matches!(flow.kind, FlowKind::RepliesLost | FlowKind::RepliesGained);
            own.of_packet(&flow.example_from, &change.example, |_| has_reply)
        });
    }

    /// Where nothing arrives, the path of a packet that is stopped says why.
    pub fn add_cells(&mut self, matrix: &Matrix) {
        /// Once the traced paths have this many steps, the other cells get none.
        const MOST_TRACED: usize = 300_000;
        let traced = AtomicUsize::new(0);
        let journey = |own: &Self, pair: &Pair| {
            let is_same = |other: &&Pair| other.from == pair.from && other.to == pair.to;
            let before = matrix.versions.get(1).and_then(|pairs| pairs.iter().find(is_same));
            let (snapshot, pair) = match own.old.zip(before).filter(|_| pair.verdict == Extent::None) {
                Some((old, before)) if before.example.is_some() => (old, before),
                _ => (own.new, pair),
            };
            let example = || sample_of(snapshot, own.graph.topology, pair, &matrix.packets);
            let mut traces = unless_stopped(example).ok()??;
            let (is_shown, trace) = (is_typical(pair, &traces), traces.traces.pop()?);
            traced.fetch_add(steps_followed(&trace), Ordering::Relaxed);
            let matters = |reply: &Reply| reply.returns != Some(true);
            match own.old {
                _ if !is_shown => None,
                Some(_) => own.of_packet(&trace.from, &trace.packet, matters),
                None => own.of_traces(Some(trace), None, matters),
            }
        };
        let pairs: Vec<_> = matrix.versions.first().into_iter().flatten().enumerate().collect();
        // In batches, so that the same cells get pictures on any number of threads. One trace may spend it all.
        let mut done = 0;
        while done < pairs.len() && traced.load(Ordering::Relaxed) < MOST_TRACED {
            let some = &pairs[done..pairs.len().min(done + done.clamp(4, 64))];
            self.add_all(some.iter().map(|&(at, pair)| (format!("cell/{at}"), pair)), journey);
            done += some.len();
        }
    }

    fn add_all<T: Send>(
        &mut self,
        subjects: impl Iterator<Item = (String, T)>,
        journey: impl Fn(&Self, T) -> Option<Journey> + Sync,
    ) {
        let subjects = subjects.collect::<Vec<_>>().into_par_iter();
        let made: Vec<_> =
            subjects.filter_map(|(key, subject)| Some((key, journey(self, subject)?))).collect();
        self.all.extend(made);
    }

    /// A version that lacks the place has no path to show. A reply is shown only if it `matters`.
    fn of_packet(&self, from: &str, packet: &str, matters: impl Fn(&Reply) -> bool) -> Option<Journey> {
        let trace =
            |snapshot: &Snapshot| unless_stopped(|| snapshot.trace(from, packet)).ok()?.ok()?.traces.pop();
        self.of_traces(trace(self.new), self.old.and_then(trace), matters)
    }

    fn of_traces(
        &self,
        now: Option<Trace>,
        before: Option<Trace>,
        matters: impl Fn(&Reply) -> bool,
    ) -> Option<Journey> {
        let mut legs = Vec::new();
        if let Some(now) = now {
            legs = traced(Line::Forward, &now.packet, &now.paths);
            let reply = now.reply.filter(matters);
            legs.extend(reply.into_iter().flat_map(|reply| traced(Line::Reply, &reply.packet, &reply.paths)));
        }
        if let Some(before) = before {
            legs.extend(traced(Line::Before, &before.packet, &before.paths));
        }
        (!legs.is_empty()).then(|| self.along(legs, &[]))
    }

    fn along(&self, legs: Vec<Leg>, down: &[String]) -> Journey {
        let trail = |leg: &Leg| Trail {
            down: down.to_vec(),
            ..Trail::of_path(&leg.path, leg.sent.as_deref(), leg.line)
        };
        self.drawn(&legs.iter().map(trail).collect::<Vec<_>>(), legs)
    }

    fn drawn(&self, trails: &[Trail], legs: Vec<Leg>) -> Journey {
        Journey { picture: embedded(&Scene::along(self.graph, trails, &[]), |_| None), legs }
    }
}

/// Replies are followed from each place where the packet arrives, though a trace lists few of them.
fn steps_followed(trace: &Trace) -> usize {
    let steps = |paths: &[Path]| -> usize {
        paths.iter().flat_map(|path| &path.hops).map(|hop| 1 + hop.steps.len()).sum()
    };
    let arrived = trace.paths.iter().filter(|path| path.possible_outcome.unwrap_or(path.outcome).arrives());
    let ends = arrived.map(|path| (&path.from, path.hops.last().map(|hop| (&hop.device, &hop.leaves))));
    let ends = ends.collect::<HashSet<_>>().len();
    steps(&trace.paths) + trace.reply.as_ref().map_or(0, |reply| ends * steps(&reply.paths))
}

fn legs_of(found: &Counterexample) -> Vec<Leg> {
    let there = Leg { line: Line::Forward, sent: Some(found.packet.clone()), path: found.path.clone() };
    let back = found.reply.clone().map(|path| Leg { line: Line::Reply, sent: None, path });
    [there].into_iter().chain(back).collect()
}

fn traced(line: Line, sent: &str, paths: &[Path]) -> Vec<Leg> {
    let leg = |path: &Path| Leg { line, sent: Some(sent.to_owned()), path: path.clone() };
    sample(paths, MOST_PATHS).into_iter().map(leg).collect()
}
