//! Which destinations get round a tangle of devices that only filter.
//!
//! What such a device passes from one interface to another does not depend on its routes, so it is worked
//! out once, and so is each tangle's answer.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::{Atom, Device, DeviceId, InterfaceId, Port, link_scope};
use netproof_pipeline::{
    Entry, Fate, Fib, Flow, Forwarding, Machine, Next, PacketSets, Program, Run, Shape, Way,
};
use netproof_sets::{Addresses, Family, Field, Prefix, Question, Set, View};
use rustc_hash::FxHashMap;

use super::{Link, destinations};
use crate::Dataplane;
use crate::explore::endless;

/// The way through a device: in by a port, and out by an interface.
type Crossing = (Port, InterfaceId);

/// The destinations that loop; `None` if that is too complex to tell.
type Answer = Option<Arc<Addresses>>;

#[derive(Default)]
pub struct Filters {
    sets: PacketSets,
    /// The packets that a question is about, for each family.
    usual: [Option<Set>; 2],
    passing: FxHashMap<(Crossing, Family), Set>,
    /// For each family.
    answers: [FxHashMap<Arc<[Link]>, Answer>; 2],
}

impl Filters {
    const MAX_ANSWERS: usize = 1 << 16;

    /// The device's rules have changed.
    pub fn forget(&mut self, device: DeviceId) {
        self.passing.retain(|((port, _), _), _| port.device != device);
        for answers in &mut self.answers {
            answers.retain(|links, _| links.iter().all(|link| link.from.device != device));
        }
    }

    /// The answer is right at least within `scope`.
    pub fn looping(&mut self, plane: Dataplane<'_>, links: &Arc<[Link]>, scope: Prefix) -> Answer {
        let (family, is_whole) = (scope.family(), scope.length() == 0);
        if let Some(known) = self.answers[family as usize].get(links) {
            return known.clone();
        }
        if self.sets.space.is_crowded() || self.answers[family as usize].len() > Filters::MAX_ANSWERS {
            *self = Filters::default();
        }
        let turns = turns(links);
        let is_free = |turn: &&Turn| is_clear(&plane.network[turn.crossing.0.device], turn.crossing, family);
        let keeps_to_link = |link: &Link| plane.network[link.from.device].keeps_to_link;
        let is_open = links.iter().all(|link| keeps_to_link(link) == keeps_to_link(&links[0]))
            && has_cycle(turns.iter().filter(is_free).map(|turn| (turn.from, turn.to)).collect());
        let all = Addresses::from_iter([Prefix::all(family)]);
        let answer = match is_open {
            true if keeps_to_link(&links[0]) => Some(all.minus(link_scope())),
            true => Some(all),
            false => self.through_rules(plane, &turns, links.len(), scope),
        };
        let answer = answer.map(Arc::new);
        if is_whole || is_open {
            self.answers[family as usize].insert(links.clone(), answer.clone());
        }
        answer
    }

    fn through_rules(
        &mut self,
        plane: Dataplane<'_>,
        turns: &[Turn],
        links: usize,
        scope: Prefix,
    ) -> Option<Addresses> {
        let (family, space) = (scope.family(), &mut self.sets.space);
        let usual = *self.usual[family as usize].get_or_insert_with(|| Question::ANY.set(space));
        let addressed = Addresses::from_iter([scope]).set(space, Field::Dst);
        let packets = space.and(usual, addressed);
        let mut edges = Vec::with_capacity(turns.len());
        for &Turn { from, to, crossing } in turns {
            let passing = match self.passing.get(&(crossing, family)) {
                Some(&known) => self.sets.space.and(known, packets),
                None => self.cross(plane, crossing, packets, family),
            };
            if scope.length() == 0 {
                self.passing.insert((crossing, family), passing);
            }
            edges.push((from, to, passing));
        }
        let endless = endless(&mut self.sets, links, &edges);
        destinations(&mut self.sets.space, &endless)
    }

    /// The packets that may get through, were the device to route them all that way.
    fn cross(&mut self, plane: Dataplane<'_>, (port, out): Crossing, packets: Set, family: Family) -> Set {
        let device = &plane.network[port.device];
        if !device.keeps_to_link && is_clear(device, (port, out), family) {
            return packets;
        }
        let fibs = [Fib {
            runs: Family::BOTH.map(|family| vec![Run { last: family.max(), forwarding: 0, span: None }]),
            forwardings: vec![Forwarding {
                ways: vec![Way::Out(out, vec![Next::Exits])],
                ..Forwarding::default()
            }],
        }];
        let (program, assumed) =
            (Program { fibs: &fibs, ..plane.program(port.device) }, &mut BTreeSet::new());
        let flow = Flow::new(packets, View::SENT, Shape { family, later_fragment: false });
        let fates =
            Machine::new(program, &mut self.sets, assumed).cross(Entry::By(port.interface), flow, &[]);
        let sent = fates.iter().filter(|(fate, _)| matches!(fate, Fate::Sent(..)));
        let sent: Vec<Set> = sent.map(|(_, flow)| flow.packets).collect();
        self.sets.space.union(&sent)
    }
}

/// From one link, by its position, through a device to the next.
struct Turn {
    from: usize,
    to: usize,
    crossing: Crossing,
}

/// In order. `links` are sorted.
fn turns(links: &[Link]) -> Vec<Turn> {
    let mut turns = Vec::new();
    for (from, link) in links.iter().enumerate() {
        let first = links.partition_point(|next| next.from.device < link.to.device);
        let onward =
            (first..).zip(&links[first..]).take_while(|(_, next)| next.from.device == link.to.device);
        turns.extend(onward.map(|(to, next)| Turn { from, to, crossing: (link.to, next.from.interface) }));
    }
    turns
}

/// `edges` are sorted.
fn has_cycle(mut edges: Vec<(usize, usize)>) -> bool {
    loop {
        let goes_on = |edge: &&(usize, usize)| edges.binary_search_by_key(&edge.1, |next| next.0).is_ok();
        let kept: Vec<_> = edges.iter().filter(goes_on).copied().collect();
        if kept.len() == edges.len() {
            return !kept.is_empty();
        }
        edges = kept;
    }
}

/// Whether the interfaces alone show that no stage applies.
fn is_clear(device: &Device, (port, out): Crossing, family: Family) -> bool {
    let pipeline = &device.pipeline;
    let hooks = [
        (&pipeline.arrive, false),
        (&pipeline.select, false),
        (&pipeline.forward, true),
        (&pipeline.leave, true),
    ];
    let skips = |stage: &netproof_model::Stage, is_routed: bool| {
        let applies = stage.when.evaluate(&mut |atom| match atom {
            Atom::EntersBy(interfaces) => Some(interfaces.contains(&port.interface)),
            Atom::LeavesBy(interfaces) => Some(is_routed && interfaces.contains(&out)),
            _ => None,
        });
        applies == Some(false) || stage.step.chain().is_none_or(|chain| !device[chain].covers(family))
    };
    device[port.interface].up
        && device.forwards.contains(&family)
        && hooks.iter().all(|(stages, is_routed)| stages.iter().all(|stage| skips(stage, *is_routed)))
}
