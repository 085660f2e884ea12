//! Whether all, or none, of some packets get from one place to another.

use std::collections::BTreeSet;

use netproof_pipeline::{Domain, Flow, OnePacket, PacketSets};
use netproof_sets::{Addresses, Field, Formula, Packet, Question, Set, Space, Test};

use crate::engine::{Engine, Truth};
use crate::expected::{expected, for_hosts, possible};
use crate::explore::{Exploration, Start};
use crate::goal::{Goal, home, is_back};
use crate::place::Placement;
use crate::since::Offenders;
use crate::step::{History, Walk};
use crate::tally::Tally;
use crate::trace::{origins_of, usual_sources};
use crate::unsettled::{has_further_destinations, has_further_sources};
use crate::{Dataplane, Origin, Outcome, Path, PathRule, Place, Trace, Unanswered};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Every packet arrives, on every path.
    Reach,
    /// No packet arrives, on any path.
    Block,
    /// Some packet arrives, on some path.
    Open,
}

#[derive(Clone, Debug)]
pub struct Demand {
    pub kind: Kind,
    pub from: Place,
    pub to: Place,
    pub packets: Question,
    pub path: PathRule,
    /// The header at the end.
    pub arrives_as: Formula<Test>,
    /// The reply must get back too.
    pub reply: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Holds,
    Violated,
    Unknown,
}

/// A packet with its paths, of which `offending` breaks the requirement, or may.
pub struct Counterexample {
    pub packet: Packet,
    pub offending: Path,
    pub fault: Fault,
    /// The reply's path, if that is what fails.
    pub reply: Option<Path>,
    /// Lines of the packet language: all packets that break the requirement, or may.
    pub packets: Vec<String>,
}

/// What is wrong with an offending path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Where it ends.
    Fate,
    /// The devices that it visits.
    Path,
    /// The header that it arrives with.
    Header,
    Reply,
}

pub struct Judged {
    pub verdict: Verdict,
    /// For an unknown verdict, a packet whose fate is open.
    pub counterexample: Option<Counterexample>,
    /// Why the verdict is unknown, if no packet shows it.
    pub reason: Option<String>,
    pub unplaced: Addresses,
    pub assumed: BTreeSet<usize>,
    /// The failed links that the answer is for, each by one of its interfaces.
    pub down: Vec<netproof_model::Port>,
}

/// Why a requirement says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    SourceAttachesNowhere,
    NoPacket,
}

pub fn judge(plane: Dataplane<'_>, demand: &Demand) -> Result<Judged, Refusal> {
    judge_with(&mut PacketSets::default(), plane, demand)
}

pub fn judge_with(
    engine: &mut impl Engine,
    plane: Dataplane<'_>,
    demand: &Demand,
) -> Result<Judged, Refusal> {
    if demand.kind != Kind::Open {
        return decide(engine, plane, demand, Doubt::Offends, None);
    }
    let as_kind = |kind| Demand { kind, ..demand.clone() };
    let surely = decide(engine, plane, &as_kind(Kind::Block), Doubt::Passes, None)?;
    if surely.verdict == Verdict::Violated {
        return Ok(Judged { verdict: Verdict::Holds, counterexample: None, ..surely });
    }
    let possibly = decide(engine, plane, &as_kind(Kind::Block), Doubt::OffendsForHosts, None)?;
    if possibly.verdict != Verdict::Holds {
        return Ok(Judged { verdict: Verdict::Unknown, ..possibly });
    }
    // Nothing arrives, so whatever should arrive shows it.
    decide(engine, plane, &as_kind(Kind::Reach), Doubt::Offends, None)
}

/// How a `block` takes a packet that leaves the network, perhaps on its way to the place.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Doubt {
    Offends,
    /// The last two leave out the packets to routers.
    OffendsForHosts,
    Passes,
}

/// Why more packets may fall under a demand than were tried.
fn unsettled(plane: Dataplane<'_>, demand: &Demand, from: &Placement, space: &mut Space) -> Option<String> {
    let (places, packets) = ([&demand.from, &demand.to], &demand.packets);
    if has_further_sources(from) {
        return Some(format!(
            "routes that are not known may show where more of {} attaches",
            demand.from.name
        ));
    }
    let is_open = demand.kind == Kind::Reach
        && demand.to.entries.is_empty()
        && has_further_destinations(plane, places, &demand.to.destinations(plane), packets, space);
    is_open.then(|| format!("routes that are not known may put more addresses behind {}", demand.to.name))
}

pub(crate) fn decide<E: Engine>(
    engine: &mut E,
    plane: Dataplane<'_>,
    demand: &Demand,
    doubt: Doubt,
    mut offenders: Option<&mut Offenders<'_>>,
) -> Result<Judged, Refusal> {
    let placement = Placement { by_any_router: demand.kind == Kind::Block, ..demand.from.placement(plane) };
    let generous = demand.kind == Kind::Block && doubt != Doubt::Passes;
    let elsewhere = generous.then(|| placement.at_other_uplinks(plane)).flatten();
    let unplaced = placement.nowhere.clone();
    let mut judged = Judged {
        verdict: Verdict::Unknown,
        counterexample: None,
        reason: None,
        unplaced,
        assumed: BTreeSet::new(),
        down: Vec::new(),
    };
    if demand.from.spots.is_empty()
        && placement.is_empty()
        && (placement.may_be_elsewhere || elsewhere.is_none())
    {
        judged.reason =
            Some(format!("the routes that would show where {} attaches are not known", demand.from.name));
        return if placement.may_be_elsewhere { Ok(judged) } else { Err(Refusal::SourceAttachesNowhere) };
    }
    let mut goal = Goal::new(plane, &demand.to, &demand.to.placement(plane), generous);
    goal.header = demand.arrives_as.clone();
    if generous && demand.path.encrypted == Some(false) {
        goal.count_leaks();
    }
    let space = engine.space();
    let mut covered = match demand.kind {
        Kind::Reach => expected(plane, &demand.from, &demand.to.destinations(plane), &demand.packets, space),
        Kind::Block | Kind::Open => possible(goal.candidates.as_ref(), &demand.packets, space),
    };
    if doubt != Doubt::Offends {
        covered = for_hosts(plane, demand, covered, space);
    }
    let mut starts = demand.from.starts(plane, &placement, space);
    let mut side_starts =
        elsewhere.map_or(Vec::new(), |place| place.starts(plane, &Placement::default(), space));
    for starts in [&mut starts, &mut side_starts] {
        starts.iter_mut().for_each(|(_, packets)| *packets = space.and(*packets, covered));
        starts.retain(|(_, packets)| !packets.is_empty());
    }
    if starts.is_empty() && side_starts.is_empty() && !space.is_exhausted() {
        return Err(Refusal::NoPacket);
    }
    for starts in [&mut starts, &mut side_starts] {
        offenders.iter().for_each(|offenders| offenders.excuse(plane, space, starts));
    }
    let is_apart = offenders.is_some() && Offenders::tell_apart(demand);

    let walk =
        Walk { path: &demand.path, stops: &goal.stops, opens_sessions: demand.reply, ..Walk::new(plane) };
    let trial = Trial { walk, goal: &goal, demand };
    let prunes = E::PRUNES && demand.kind == Kind::Block && offenders.is_none();
    let followed = if prunes { goal.worth_following(plane, space, &starts) } else { starts.clone() };
    // A reply must find its way to the very place that its request came from.
    let batches = followed.chunks(if demand.reply || is_apart { 1 } else { starts.len().max(1) });
    let (mut sure, mut suspect, mut strays) = (Vec::new(), Vec::new(), Vec::new());
    for batch in batches {
        let (tally, straying) = trial.tally(engine, batch, &mut judged.assumed, offenders.as_deref_mut());
        let (surely, may) = match demand.kind {
            Kind::Reach => (tally.surely_failing(engine), tally.fails.may),
            Kind::Block | Kind::Open => (tally.surely_arriving(engine), tally.arrives.may),
        };
        if let Some(offenders) = &mut offenders {
            let possibly = engine.union(&[surely, may, tally.lost, straying]);
            let sets = [surely, possibly].map(|packets| {
                let sent = engine.as_sent(packets);
                engine.some_of(sent)
            });
            offenders.record(plane, engine.space(), is_apart.then_some(batch[0].0), sets);
        }
        sure.push(surely);
        suspect.push(engine.or(may, tally.lost));
        strays.push(straying);
    }
    let some_of = |engine: &mut E, parts: &[Truth<E>]| {
        let all = engine.union(parts);
        engine.some_of(all)
    };
    let suspect = some_of(engine, &suspect);
    engine.note(&starts, suspect);
    let sure = if suspect.is_empty() { suspect } else { some_of(engine, &sure) };
    // One packet from the solver may draw from a pool what its replay does not, so it gets a second chance.
    let mut candidates = [sure, if sure.is_empty() { sure } else { suspect }].into_iter();
    if let Some(counterexample) =
        candidates.find_map(|packets| trial.witness(engine.space(), &starts, packets, true))
    {
        (judged.verdict, judged.counterexample) = (Verdict::Violated, Some(counterexample));
    } else if suspect.is_empty() {
        let doubt = |space: &Space, packet| {
            let unanswered = || crate::trace(plane, &origins_of(space, &starts, &packet), packet).unanswered;
            match demand.reply {
                true => format!("`{packet}` {}", unanswered().map_or("may get no reply", Unanswered::words)),
                false => format!(
                    "`{packet}` leaves the known network, and may get to {} from outside",
                    demand.to.name
                ),
            }
        };
        let strays = some_of(engine, &strays);
        judged.reason = engine.space().example(strays).map(|packet| doubt(engine.space(), packet));
        judged.verdict = if strays.is_empty() { Verdict::Holds } else { Verdict::Unknown };
    } else {
        judged.counterexample = trial.witness(engine.space(), &starts, suspect, false);
        judged.reason = judged.counterexample.is_none().then(|| {
            "it depends on which address of a pool is chosen, or on more translations than one path may have".to_owned()
        });
    }
    if judged.verdict == Verdict::Holds || offenders.is_some() {
        trial.try_other_uplinks(engine, &side_starts, &mut judged, offenders);
    }
    if judged.verdict == Verdict::Holds {
        judged.reason = unsettled(plane, demand, &placement, engine.space());
        judged.verdict = if judged.reason.is_some() { Verdict::Unknown } else { Verdict::Holds };
    }
    if let Some(limit) = engine.limit_passed() {
        (judged.verdict, judged.counterexample, judged.reason) = (Verdict::Unknown, None, Some(limit));
    }
    Ok(judged)
}

struct Trial<'a> {
    walk: Walk<'a>,
    goal: &'a Goal,
    demand: &'a Demand,
}

impl Trial<'_> {
    /// What gets in from there makes a `block` unknown, since the sender is not known to have a way there.
    fn try_other_uplinks<E: Engine>(
        &self,
        engine: &mut E,
        starts: &[(Origin, Set)],
        judged: &mut Judged,
        mut offenders: Option<&mut Offenders<'_>>,
    ) {
        let is_apart = offenders.is_some() && Offenders::tell_apart(self.demand);
        for batch in starts.chunks(if is_apart { 1 } else { starts.len().max(1) }) {
            let (tally, _) = self.tally(engine, batch, &mut judged.assumed, offenders.as_deref_mut());
            let may = engine.or(tally.arrives.may, tally.lost);
            let sent = engine.as_sent(may);
            let packets = engine.some_of(sent);
            if let Some(offenders) = &mut offenders {
                let way_in = is_apart.then_some(batch[0].0);
                offenders.record(self.walk.plane, engine.space(), way_in, [Set::EMPTY, packets]);
            }
            if judged.verdict == Verdict::Holds && !packets.is_empty() {
                judged.verdict = Verdict::Unknown;
                judged.counterexample = self.witness(engine.space(), batch, packets, false);
                judged.reason = Some(format!(
                    "no route leads to {} by this uplink, but its packets may come in by it; a zone's `at` says where they do",
                    self.demand.from.name
                ));
            }
        }
    }

    /// With the packets that stray, or whose replies may find nobody to take them.
    fn tally<E: Engine>(
        &self,
        engine: &mut E,
        starts: &[(Origin, Set)],
        assumed: &mut BTreeSet<usize>,
        mut offenders: Option<&mut Offenders<'_>>,
    ) -> (Tally<Truth<E>>, Truth<E>) {
        let requests = Exploration::from_origins(&self.walk, engine, starts);
        let admitted = requests.admitted(engine, self.goal, self.walk.path);
        let tally = requests.tally(engine, &admitted);
        assumed.extend(&requests.assumed);
        offenders.iter_mut().for_each(|own| own.follow(engine, &requests));
        let Some(&(origin, _)) = starts.first().filter(|_| self.demand.reply) else {
            return (tally, requests.straying(engine, self.goal));
        };
        let (mut answers, mut unanswered): (Vec<Start<E>>, _) = (Vec::new(), Vec::new());
        for (terminal, arrived) in requests.terminals.iter().zip(admitted) {
            for cause in Unanswered::ALL {
                let packets = cause.among(
                    self.walk.plane,
                    engine.domain(),
                    &terminal.ending,
                    (&E::SENT, &terminal.flow),
                );
                unanswered.push(engine.and(arrived, packets));
            }
            let history = History { sessions: terminal.history.sessions.clone(), ..History::default() };
            let replies =
                terminal.flow.part(arrived).map_or(Vec::new(), |flow| flow.replies(engine.domain()));
            answers
                .extend(replies.into_iter().map(|flow| (terminal.ending.way_back(), history.clone(), flow)));
        }
        let stops: Vec<_> = home(origin).into_iter().collect();
        let replies =
            Exploration::new(&Walk { stops: &stops, ..Walk::new(self.walk.plane) }, engine, answers);
        let back = replies.terminals.iter().map(|end| {
            if is_back(self.walk.plane, origin, &E::SENT, &end.ending, &end.flow) {
                end.flow.packets
            } else {
                E::Domain::NEVER
            }
        });
        let back = replies.tally(engine, &back.collect::<Vec<_>>());
        assumed.extend(&replies.assumed);
        offenders.iter_mut().for_each(|own| own.follow(engine, &replies));
        let tally = Tally {
            arrives: back.arrives,
            fails: tally.fails.or(engine, back.fails),
            lost: engine.or(tally.lost, back.lost),
        };
        let unanswered = engine.union(&unanswered);
        (tally, engine.as_sent(unanswered))
    }

    /// Replays an ordinary packet of the set. If `certain`, only a path that surely offends will do.
    fn witness(
        &self,
        space: &mut Space,
        starts: &[(Origin, Set)],
        packets: Set,
        certain: bool,
    ) -> Option<Counterexample> {
        let (all, owned) = (
            packets,
            Addresses::around(space, packets, Field::Dst)
                .and(&self.walk.plane.atlas().owned)
                .set(space, Field::Dst),
        );
        let packets = space.minus(all, owned).non_empty().unwrap_or(all);
        let first = space.example(packets)?;
        let origin = *origins_of(space, starts, &first).first()?;
        let usual = usual_sources(self.walk.plane, origin, &first).into_iter().find_map(|usual| {
            let usual = usual.set(space, Field::Src);
            space.and(packets, usual).non_empty()
        });
        let tries = usual.and_then(|usual| space.example(usual)).into_iter().chain([first]);
        let (packet, (offending, reply)) = tries.into_iter().find_map(|packet| {
            let found = origins_of(space, starts, &packet)
                .into_iter()
                .find_map(|origin| self.replay(origin, packet, certain));
            found.map(|found| (packet, found))
        })?;
        let (flow, ending) = (offending.flow(), &offending.ending);
        let fault = match () {
            () if reply.is_some() => Fault::Reply,
            () if !self.goal.ending_there(&mut OnePacket, ending, &flow) => Fault::Fate,
            () if !self.goal.admitted(&mut OnePacket, ending, &flow) => Fault::Header,
            () => Fault::Path,
        };
        let packets = if space.packet(&packet) == all { Vec::new() } else { space.describe_some(all) };
        Some(Counterexample { packet, offending, fault, reply, packets })
    }

    fn replay(&self, origin: Origin, packet: Packet, certain: bool) -> Option<(Path, Option<Path>)> {
        let mut trace = Trace::along(&self.walk, &[origin], packet);
        // Each way that things can go, and whether that offends; `None` if even that is unknown.
        let mut ways: Vec<(Path, Option<Path>, Option<bool>)> = Vec::new();
        let known = |path: &Path, offends: bool| {
            let may_be_outside = || self.walk.plane.atlas().doubted.contains(path.packet.address(Field::Dst));
            let is_open =
                path.outcome == Outcome::Unknown || path.outcome == Outcome::Exits && may_be_outside();
            (!is_open).then_some(offends)
        };
        for path in std::mem::take(&mut trace.paths) {
            let flow: Flow<OnePacket> = path.flow();
            let arrives = self.walk.path.accepts(path.history.progress)
                && self.goal.admitted(&mut OnePacket, &path.ending, &flow);
            if arrives && self.demand.reply {
                trace.add_replies(&self.walk, std::slice::from_ref(&path), true);
                ways.extend(trace.replies.drain(..).map(|reply| {
                    (path.clone(), Some(reply.clone()), known(&reply, reply.returns != Some(true)))
                }));
            } else {
                let offends = known(&path, arrives == (self.demand.kind == Kind::Block));
                ways.push((path, None, offends));
            }
        }
        let always = ways.iter().all(|(.., offends)| *offends == Some(true));
        let wanted = |(path, reply, offends): &(Path, Option<Path>, Option<bool>)| match certain {
            true => *offends == Some(true) && (always || reply.as_ref().unwrap_or(path).certain),
            false => *offends != Some(false),
        };
        ways.into_iter().find(wanted).map(|(path, reply, _)| (path, reply))
    }
}
