//! Every path of one packet, and of its reply.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::{DeviceId, InterfaceId, Port, Unknown};
use netproof_pipeline::{Entry, Event, Flow, OnePacket, Shape, Way};
use netproof_sets::{Addresses, Field, Packet, Question, Set, Space, State};
use rustc_hash::FxHashSet;

use crate::goal::{home, is_back};
use crate::step::{Ending, History, Move, Walk};
use crate::{Dataplane, Origin, Outcome, Place, Unanswered};

#[derive(Clone, Debug)]
pub struct Hop {
    pub device: DeviceId,
    pub entered: Option<InterfaceId>,
    /// Set once the packet is routed, even if a later filter denies it.
    pub leaves: Option<InterfaceId>,
    pub events: Vec<Event>,
    /// The header when the device is done with it.
    pub packet: Packet,
}

#[derive(Clone)]
pub struct Path {
    pub origin: Origin,
    /// The header at the start; `packet` is that at the end.
    pub start: Packet,
    pub hops: Vec<Hop>,
    pub outcome: Outcome,
    pub packet: Packet,
    /// The packet can take this path however the unknown conditions fall.
    pub certain: bool,
    /// Set for a reply: whether it gets back to the sender, looking as the sender expects.
    pub returns: Option<bool>,
    pub(crate) ending: Ending,
    /// The interface at which a loop closes.
    reenters: Option<InterfaceId>,
    pub(crate) history: History<Packet>,
}

impl Path {
    pub fn doubts(&self) -> impl Iterator<Item = &Arc<Unknown>> {
        let events = self.hops.iter().flat_map(|hop| &hop.events);
        events.filter_map(|event| if let Event::Doubt(unknown) = event { Some(unknown) } else { None })
    }

    /// For a loop, the hops that repeat.
    pub fn cycle(&self) -> &[Hop] {
        let again = |hop: &Hop| hop.device == self.ending.device && hop.entered == self.reenters;
        &self.hops[self.hops.iter().rposition(again).unwrap_or(0)..]
    }

    pub(crate) fn flow(&self) -> Flow<OnePacket> {
        let mut flow = Flow::new(true, self.packet, Shape::of(&self.packet));
        flow.certain = self.certain;
        flow
    }
}

#[derive(Clone, Default)]
pub struct Trace {
    pub packet: Packet,
    pub paths: Vec<Path>,
    /// Of the answers to the paths that arrive.
    pub replies: Vec<Path>,
    /// There are more paths, though none that ends differently.
    pub truncated: bool,
    /// Why a reply may not even come as far as its paths.
    pub unanswered: Option<Unanswered>,
    /// Some paths that arrive have not had their replies followed.
    pub lacks_replies: bool,
    pub assumed: BTreeSet<usize>,
}

/// After this many paths, only those through new interfaces are followed.
const MAX_PATHS: usize = 256;
/// Each of many ways to arrive may have as many ways back.
const MAX_REPLIES: usize = 10_000;

/// One packet that the question allows, with ordinary values for what it leaves out, and where in the
/// place it starts. `None` if no such packet starts there.
pub fn pick_packet(
    plane: Dataplane<'_>,
    place: &Place,
    question: &Question,
    space: &mut Space,
) -> Option<(Packet, Vec<Origin>)> {
    let starts = place.starts(plane, &place.placement(plane), space);
    let asked = asked(question, space);
    let startable: Vec<Set> = starts.iter().map(|(_, packets)| *packets).collect();
    let startable = space.union(&startable);
    let mut open = space.and(asked, startable);
    let first = space.example(open)?;
    let (origin, _) = starts.iter().find(|(_, packets)| space.contains(*packets, &first))?;
    if space
        .hull(open, Field::Src, first.family(), netproof_sets::View::SENT)
        .is_some_and(|(low, high)| low < high)
    {
        for usual in usual_sources(plane, *origin, &first) {
            let usual = usual.set(space, Field::Src);
            if let Some(narrowed) = space.and(open, usual).non_empty() {
                open = narrowed;
                break;
            }
        }
    }
    let packet = space.example(open)?;
    Some((packet, origins_of(space, &starts, &packet)))
}

/// In a network, interfaces follow from the path and are no part of a question.
pub(crate) fn asked(question: &Question, space: &mut Space) -> Set {
    let asked = question.set(space);
    match question.names(Field::InInterface) || question.names(Field::OutInterface) {
        true => space.forget(asked, &[Field::InInterface, Field::OutInterface]),
        false => asked,
    }
}

pub(crate) fn origins_of(space: &Space, starts: &[(Origin, Set)], packet: &Packet) -> Vec<Origin> {
    let mut origins: Vec<Origin> = starts
        .iter()
        .filter(|(_, packets)| space.contains(*packets, packet))
        .map(|(origin, _)| *origin)
        .collect();
    origins.sort_unstable();
    origins.dedup();
    origins
}

/// The addresses that a packet from there would ordinarily have, best first.
pub(crate) fn usual_sources(plane: Dataplane<'_>, origin: Origin, packet: &Packet) -> Vec<Addresses> {
    let own = |port: Port| {
        plane.network[port].addresses.iter().map(|own| own.address).filter(|own| !own.is_loopback())
    };
    let port = match origin {
        Origin::OnLink(port) => port,
        Origin::Device(device, Entry::By(interface) | Entry::Unwrapped(_, interface)) => {
            Port { device, interface }
        }
        Origin::Device(device, Entry::Own | Entry::Wrapped(_)) => {
            let fib = plane.fib(device, netproof_model::TableId::MAIN);
            let ways = fib.forwarding(fib.lookup(packet.address(Field::Dst))).ways.iter();
            let toward =
                ways.filter_map(|way| if let Way::Out(interface, _) = way { Some(*interface) } else { None });
            let interfaces = toward.chain(plane.network[device].interface_ids());
            return interfaces
                .flat_map(|interface| own(Port { device, interface }))
                .map(|own| [own].into_iter().collect())
                .collect();
        }
    };
    let subnets: Addresses = plane.network[port].addresses.iter().map(|own| own.subnet).collect();
    let hosts = subnets.minus(&plane.atlas().edges).minus(&own(port).collect());
    vec![hosts.minus(&plane.atlas().owned), hosts]
}

/// A packet of the set, between hosts of known subnets as far as the set allows.
pub(crate) fn ordinary_packet(plane: Dataplane<'_>, space: &mut Space, mut packets: Set) -> Option<Packet> {
    let atlas = plane.atlas();
    for field in [Field::Dst, Field::Src] {
        let address = space.example(packets)?.address(field);
        if !atlas.attached.contains(address) {
            let attached = Addresses::around(space, packets, field).and(&atlas.attached).set(space, field);
            packets = space.and(packets, attached).non_empty().unwrap_or(packets);
        }
    }
    space.example(packets)
}

/// The paths of a packet from each origin, and those of the replies.
pub fn trace(plane: Dataplane<'_>, origins: &[Origin], packet: Packet) -> Trace {
    let walk = Walk { opens_sessions: true, ..Walk::new(plane) };
    let mut trace = Trace::along(&walk, origins, packet);
    let arrived: Vec<Path> = trace.paths.iter().filter(|path| path.outcome.arrives()).cloned().collect();
    trace.add_replies_up_to(MAX_REPLIES, &walk, &arrived, false);
    trace.unanswered = Unanswered::ALL.into_iter().find(|cause| {
        arrived.iter().any(|path| cause.among(plane, &mut OnePacket, &path.ending, (&packet, &path.flow())))
    });
    trace.truncated |= (origins.len() > 1 && thin_out(&mut trace.paths)) | thin_out(&mut trace.replies);
    trace
}

/// Each origin, and each request that is answered, has had its own [`MAX_PATHS`]. Returns whether any path was dropped.
fn thin_out(paths: &mut Vec<Path>) -> bool {
    let (before, mut kept, mut seen) = (paths.len(), 0, FxHashSet::default());
    paths.retain(|path| {
        let fate = (path.outcome, path.certain, path.returns);
        let ports = path
            .hops
            .iter()
            .flat_map(|hop| [(hop.device, hop.entered, None), (hop.device, None, hop.leaves)]);
        let marks = ports.map(Some).chain([None]);
        let is_kept = marks.fold(kept < MAX_PATHS, |is_kept, mark| seen.insert((fate, mark)) | is_kept);
        kept += usize::from(is_kept);
        is_kept
    });
    paths.len() < before
}

type Wanted<'a> = &'a dyn Fn(&Path) -> bool;

struct Visit {
    at: (DeviceId, Entry),
    history: History<Packet>,
    flow: Flow<OnePacket>,
    /// The hops before this one, and the one that led here.
    depth: usize,
    via: Option<Hop>,
}

impl Trace {
    pub(crate) fn along(walk: &Walk<'_>, origins: &[Origin], packet: Packet) -> Trace {
        let mut trace = Trace { packet, ..Trace::default() };
        for &origin in origins {
            let paths = trace.follow(
                walk,
                origin,
                History::default(),
                Flow::new(true, packet, Shape::of(&packet)),
                None,
            );
            trace.paths.extend(paths);
        }
        trace
    }

    /// The first path that is `wanted`. Its hops have events only if the walk keeps a log.
    pub(crate) fn find(
        walk: &Walk<'_>,
        origins: &[Origin],
        packet: Packet,
        wanted: Wanted<'_>,
    ) -> Option<Path> {
        origins.iter().find_map(|&origin| {
            let flow = Flow::new(true, packet, Shape::of(&packet));
            Trace::default()
                .follow(walk, origin, History::default(), flow, Some(wanted))
                .into_iter()
                .rfind(wanted)
        })
    }

    /// With `stop_at_home`, a reply is not followed beyond the interface that its request came in by.
    pub(crate) fn add_replies(&mut self, there: &Walk<'_>, requests: &[Path], stop_at_home: bool) {
        self.add_replies_up_to(usize::MAX, there, requests, stop_at_home);
    }

    fn add_replies_up_to(&mut self, most: usize, there: &Walk<'_>, requests: &[Path], stop_at_home: bool) {
        let plane = there.plane;
        let mut answered = FxHashSet::default();
        for request in requests {
            if !answered.insert((
                home(request.origin),
                request.ending,
                request.packet,
                request.history.sessions.clone(),
                request.certain,
            )) {
                continue;
            }
            if self.replies.len() >= most {
                self.lacks_replies = true;
                break;
            }
            let stops: Vec<Port> = home(request.origin).filter(|_| stop_at_home).into_iter().collect();
            let walk = Walk { stops: &stops, probing: there.probing, ..Walk::new(plane) };
            for flow in request.flow().replies(&mut OnePacket) {
                let history = History { sessions: request.history.sessions.clone(), ..History::default() };
                for mut reply in self.follow(&walk, request.ending.way_back(), history, flow, None) {
                    let passes_home = |hop: &Hop| {
                        hop.leaves.map(|interface| Port { device: hop.device, interface })
                            == home(request.origin)
                    };
                    let onward = &reply.hops[..reply.hops.len().saturating_sub(1)];
                    let left = onward.iter().any(passes_home) && reply.outcome == Outcome::Exits;
                    let ending = Ending {
                        outcome: if left { Outcome::Delivered } else { reply.outcome },
                        ..reply.ending
                    };
                    reply.returns =
                        Some(is_back(plane, request.origin, &self.packet, &ending, &reply.flow()));
                    // Its own state is what a device sees that missed the request; to a reader it is established.
                    let headers = reply
                        .hops
                        .iter_mut()
                        .map(|hop| &mut hop.packet)
                        .chain([&mut reply.start, &mut reply.packet]);
                    headers.for_each(|header| header[Field::State] = State::Established as u128);
                    self.replies.push(reply);
                }
            }
        }
    }

    /// Depth first, so that the paths of one packet share their beginnings.
    fn follow(
        &mut self,
        walk: &Walk<'_>,
        origin: Origin,
        history: History<Packet>,
        flow: Flow<OnePacket>,
        until: Option<Wanted<'_>>,
    ) -> Vec<Path> {
        let start = flow.header;
        let path = |hops: &[Hop], ending: Ending, history, flow: &Flow<OnePacket>| {
            let (outcome, packet, certain) = (ending.outcome, flow.header, flow.certain);
            Path {
                origin,
                start,
                hops: hops.to_vec(),
                outcome,
                packet,
                certain,
                returns: None,
                ending,
                reenters: None,
                history,
            }
        };
        let at = match origin {
            Origin::Device(device, entry) => (device, entry),
            Origin::OnLink(port) => return vec![path(&[], Ending::on_link(port), history, &flow)],
        };
        let (mut paths, mut hops, mut trail, mut seen) =
            (Vec::new(), Vec::new(), Vec::new(), FxHashSet::default());
        let walk = Walk { logs: walk.logs || until.is_none(), ..*walk };
        let mut stack = vec![Visit { at, history, flow, depth: 0, via: None }];
        while let Some(Visit { at, history, flow, depth, via }) = stack.pop() {
            hops.truncate(depth.saturating_sub(1));
            hops.extend(via);
            trail.truncate(depth);
            let visit = (at, flow.header, history.envelopes.clone());
            if trail.contains(&visit) {
                let ending = Ending::at(at.0, Outcome::Loop);
                paths.push(Path { reenters: at.1.interface(), ..path(&hops, ending, history, &flow) });
                continue;
            }
            trail.push(visit.clone());
            if !seen.insert((visit, flow.certain, history.progress)) && paths.len() >= MAX_PATHS {
                self.truncated = true;
                continue;
            }
            let mut onward = Vec::new();
            for (next, history, mut flow) in walk.step(&mut OnePacket, &mut self.assumed, at, &history, flow)
            {
                let events = std::mem::take(&mut flow.log).into_events();
                let hop = Hop {
                    device: at.0,
                    entered: at.1.interface(),
                    leaves: flow.leaves(),
                    events,
                    packet: flow.header,
                };
                match next {
                    Move::To(port) => onward.push(Visit {
                        at: (port.device, Entry::By(port.interface)),
                        history,
                        flow,
                        depth: depth + 1,
                        via: Some(hop),
                    }),
                    Move::Ends(ending) => {
                        hops.push(hop);
                        paths.push(path(&hops, ending, history, &flow));
                        hops.pop();
                        if until.is_some_and(|wanted| paths.last().is_some_and(wanted)) {
                            return paths;
                        }
                    }
                }
            }
            stack.extend(onward.into_iter().rev());
        }
        paths
    }
}
