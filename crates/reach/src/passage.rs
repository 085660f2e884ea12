//! Answers as sets, for programs that compute with them.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::{DeviceId, InterfaceId, Unknown};
use netproof_pipeline::{Entry, Event, Fate, Flow, Machine, PacketSets, Shape};
use netproof_sets::{Field, Question, Set, Space, View};

use crate::explore::Exploration;
use crate::pairs::{Asking, Context, Survey, Target};
use crate::step::Walk;
use crate::tally::{Tally, share};
use crate::trace::asked;
use crate::{Dataplane, PathRule, Place};

/// Packets as they were sent.
#[derive(Default)]
pub struct Passage {
    /// By some path, whatever the unknown conditions.
    pub surely: Set,
    pub may: Set,
    /// Some of what the difference rests on.
    pub doubts: Vec<Arc<Unknown>>,
}

/// Whether no packet can start there, so that any answer about it would be empty.
pub fn attaches_nowhere(plane: Dataplane<'_>, place: &Place) -> bool {
    let placement = place.placement(plane);
    place.spots.is_empty() && placement.is_empty() && !placement.may_be_elsewhere
}

/// The packets that get from one place to another.
pub fn arriving(
    plane: Dataplane<'_>,
    [from, to]: [&Place; 2],
    question: &Question,
    sets: &mut PacketSets,
) -> Passage {
    let (target, placement) = (Target::new(plane, to), from.placement(plane));
    let asking = Asking::of_one(plane, &target, question);
    let (starts, started) = asking.starts(&mut sets.space, from, &placement, asking.candidates);
    let walk = Walk { stops: &target.generous.stops, ..Walk::new(plane) };
    let context = Context { walk, starts: &starts, started, from, question };
    let followed = target.generous.worth_following(plane, &mut sets.space, &starts);
    let (_, surely, mut may) = Survey::new(&walk, sets, &followed).arrivals(sets, &target);
    let doubtful = sets.space.minus(may, surely);
    let doubts = context.doubts(sets, doubtful);
    if placement.may_be_elsewhere {
        let (asked, senders) =
            (asked(question, &mut sets.space), placement.nowhere.set(&mut sets.space, Field::Src));
        let unplaced = sets.space.and(asked, senders);
        may = sets.space.or(may, unplaced);
    }
    if let Some(elsewhere) = placement.at_other_uplinks(plane) {
        let further = arriving(plane, [&elsewhere, to], question, sets).may;
        may = sets.space.or(may, further);
    }
    Passage { surely, may, doubts }
}

/// The packets from the addresses of one place, or from any if it has none, to those of another.
pub fn addressed(plane: Dataplane<'_>, [from, to]: [&Place; 2], space: &mut Space) -> Set {
    let sources = from.addresses().map_or(Set::ALL, |own| own.set(space, Field::Src));
    let destinations = to.addresses().unwrap_or_else(|| to.destinations(plane)).set(space, Field::Dst);
    space.and(sources, destinations)
}

/// The devices that routing takes packets through from one place to another, whatever the filters say. They are
/// in order, each with the interfaces that the packets enter by. `None` if the way of some is unknown.
pub fn crossed(
    plane: Dataplane<'_>,
    [from, to]: [&Place; 2],
    question: &Question,
    sets: &mut PacketSets,
) -> Option<Vec<(DeviceId, Vec<InterfaceId>)>> {
    let (target, placement) = (Target::new(plane, to), from.placement(plane));
    let asking = Asking::of_one(plane, &target, question);
    let (starts, _) = asking.starts(&mut sets.space, from, &placement, asking.candidates);
    let walk = Walk { stops: &target.generous.stops, lenient: true, ..Walk::new(plane) };
    let exploration = Exploration::from_origins(&walk, sets, &starts);
    if !exploration.lost(sets).is_empty() || (placement.may_be_elsewhere && !placement.nowhere.is_empty()) {
        return None;
    }
    let admitted = exploration.admitted(sets, &target.generous, PathRule::any());
    let onward = exploration.onward(sets, &admitted);
    let used = exploration.nodes.iter().zip(onward).filter(|(_, packets)| !packets.is_empty());
    let entries: BTreeSet<_> =
        used.filter_map(|(node, _)| Some((node.device, node.entry.interface()?))).collect();
    let entered_by = |device| {
        let own = entries.range((device, InterfaceId::default())..).take_while(|(own, _)| *own == device);
        (device, own.map(|(_, interface)| *interface).collect())
    };
    Some(exploration.devices_toward(sets, &admitted).into_iter().map(entered_by).collect())
}

/// The unsolicited packets that a device sends on, if they come in by one of these interfaces.
pub fn passed_on(
    plane: Dataplane<'_>,
    device: DeviceId,
    interfaces: &[InterfaceId],
    sets: &mut PacketSets,
) -> Passage {
    let (mut passage, all) = (Passage::default(), Question::ANY.set(&mut sets.space));
    for &interface in interfaces {
        let mut lists: [Vec<(Set, bool)>; 3] = Default::default();
        for (shape, packets) in Shape::split(&mut sets.space, all) {
            let mut assumed = BTreeSet::new();
            let mut machine = Machine::new(plane.program(device), sets, &mut assumed).logging();
            for (fate, flow) in
                machine.cross(Entry::By(interface), Flow::new(packets, View::SENT, shape), &[])
            {
                let list = match fate {
                    Fate::Sent(..) | Fate::Tunnelled(_) => 0,
                    Fate::Unknown => 2,
                    Fate::Accepted | Fate::Denied | Fate::NoRoute | Fate::NullRouted => 1,
                };
                lists[list].push((flow.packets, flow.certain));
                let doubt = |event| if let Event::Doubt(unknown) = event { Some(unknown) } else { None };
                passage.doubts.extend(flow.into_log().into_events().into_iter().filter_map(doubt));
            }
        }
        let [arrives, fails, lost] = lists.map(|list| share(sets, list));
        let surely = Tally { arrives, fails, lost: lost.may }.surely_arriving(sets);
        passage.surely = sets.space.or(passage.surely, surely);
        passage.may = sets.space.union(&[passage.may, arrives.may, lost.may]);
    }
    passage
}
