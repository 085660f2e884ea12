//! Whether a routing protocol's packets get through.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::control::Protocol;
use netproof_model::{DeviceId, InterfaceId, TableId, Unknown};
use netproof_pipeline::{
    Entry, Event, Fate, Fib, Flow, Forwarding, Machine, Next, OnePacket, Program, Run, Shape, TunnelEvent,
    Way,
};
use netproof_routing::{Passage, Probe, Scope};
use netproof_sets::{Address, Family, Field, Packet, names, tcp};

use crate::step::Walk;
use crate::trace::Trace;
use crate::{Dataplane, Origin, Outcome, Path};

const BGP_PORT: u128 = 179;

/// A rate limit on the way slows a session, and does not keep it down. And a router takes the packets for the
/// groups that its protocols join.
const HARMLESS: [&str; 3] = ["hashlimit", "limit", "multicast"];

pub fn connects(plane: Dataplane<'_>, probe: &Probe) -> Passage {
    let protocol = match probe.protocol {
        Protocol::Ospf => 89,
        Protocol::Eigrp => 88,
        _ => names::TCP,
    };
    let values = [
        (Field::Family, probe.source.family as u128),
        (Field::Src, probe.source.bits),
        (Field::Dst, probe.destination.bits),
        (Field::Protocol, protocol.into()),
    ];
    let opening = [(Field::SrcPort, 49152), (Field::DstPort, BGP_PORT), (Field::TcpFlags, tcp::SYN.into())];
    let packet = values
        .into_iter()
        .chain(opening.into_iter().filter(|_| protocol == names::TCP))
        .fold(Packet::default(), |packet, (field, value)| packet.with(field, value));
    match probe.scope {
        Scope::Routed { table, max_hops } => routed(plane, probe, packet, table, max_hops),
        Scope::Link(interfaces) => across_link(plane, probe, packet, interfaces),
    }
}

/// For packets of which some get through, given the conditions on which the others fail.
fn unless<'a>(mut doubts: impl Iterator<Item = &'a Arc<Unknown>>) -> Passage {
    doubts.find(|doubt| !HARMLESS.contains(&doubt.kind)).map_or(Ok(true), |doubt| Err(doubt.clone()))
}

fn routed(
    plane: Dataplane<'_>,
    probe: &Probe,
    packet: Packet,
    table: TableId,
    max_hops: Option<u8>,
) -> Passage {
    let walk = Walk { opens_sessions: true, own_table: table, ..Walk::new(plane) };
    let mut trace = Trace::along(&walk, &[Origin::Device(probe.from, Entry::Own)], packet);
    let is_near = |path: &Path| max_hops.is_none_or(|most| own_hops(path) <= usize::from(most) + 1);
    let arrives =
        |path: &Path| path.outcome == Outcome::Delivered && path.ending.device == probe.to && is_near(path);
    let answered = trace.paths.iter().filter(|path| probe.protocol == Protocol::Bgp && arrives(path));
    trace.add_replies(&Walk::new(plane), &answered.cloned().collect::<Vec<_>>(), false);
    trace.passage(arrives)
}

/// The devices that see the packet itself, and so count down its time to live.
fn own_hops(path: &Path) -> usize {
    let mut depth = 0usize;
    let seen = path.hops.iter().filter(|hop| {
        let mut least = depth;
        for event in &hop.events {
            match event {
                Event::Tunnel(_, TunnelEvent::Enters) => depth += 1,
                Event::Tunnel(_, TunnelEvent::Leaves) => depth = depth.saturating_sub(1),
                _ => {}
            }
            least = least.min(depth);
        }
        least == 0
    });
    seen.count()
}

impl Trace {
    /// Whether some path `arrives` and, if there are replies, one of those gets back.
    pub(crate) fn passage(&self, arrives: impl Fn(&Path) -> bool) -> Passage {
        let returns = |reply: &Path| reply.returns == Some(true);
        let is_lost = self.paths.iter().chain(&self.replies).any(|path| path.outcome == Outcome::Unknown);
        let is_answered = self.replies.is_empty() || self.replies.iter().any(returns);
        if !(is_lost || self.paths.iter().any(&arrives) && is_answered) {
            return Ok(false);
        }
        let failing = self.paths.iter().filter(|path| !arrives(path));
        unless(failing.chain(self.replies.iter().filter(|reply| !returns(reply))).flat_map(Path::doubts))
    }
}

/// Such packets are not routed, so each end's filters run on a table that knows only the link.
fn across_link(plane: Dataplane<'_>, probe: &Probe, packet: Packet, interfaces: [InterfaceId; 2]) -> Passage {
    let ends: [(DeviceId, Address); 2] = [(probe.from, probe.source), (probe.to, probe.destination)];
    let there_and_back = [(0, false), (1, true), (1, false), (0, true)];
    let steps = &there_and_back[..if probe.protocol == Protocol::Bgp { 4 } else { 2 }];
    let mut flows = vec![Flow::<OnePacket>::new(true, packet, Shape::of(&packet))];
    let (mut sessions, mut failed, mut is_lost) = ([Vec::new(), Vec::new()], Vec::new(), false);
    for &(end, receives) in steps {
        let (device, interface) = (&plane.network[ends[end].0], interfaces[end]);
        let fibs = vec![link_table(ends[end].1, interface); device.tables.len()];
        let compiled = &plane.compiled[ends[end].0.index()];
        let program = Program { device, compiled, fibs: &fibs, assumptions: plane.assumptions };
        if (end, receives) == (1, false) {
            flows = flows.iter().flat_map(|flow| flow.replies(&mut OnePacket)).collect();
        }
        let (entry, answered) =
            (if receives { Entry::By(interface) } else { Entry::Own }, std::mem::take(&mut sessions[end]));
        for flow in std::mem::take(&mut flows) {
            let (mut domain, mut assumed) = (OnePacket, BTreeSet::new());
            let mut machine = Machine::new(program, &mut domain, &mut assumed)
                .sending_in(device[interface].table)
                .logging();
            for (fate, flow) in machine.cross(entry, flow, &answered) {
                if matches!(
                    (fate, receives),
                    (Fate::Accepted, true) | (Fate::Sent(..) | Fate::Tunnelled(_), false)
                ) {
                    sessions[end].extend(flow.session());
                    flows.push(flow);
                } else {
                    is_lost |= fate == Fate::Unknown;
                    failed.extend(flow.into_log().into_events());
                }
            }
        }
    }
    if flows.is_empty() && !is_lost {
        return Ok(false);
    }
    unless(failed.iter().filter_map(|event| if let Event::Doubt(doubt) = event { Some(doubt) } else { None }))
}

/// One address is the device's own, and all others are on the link.
fn link_table(own: Address, interface: InterfaceId) -> Fib {
    let run = |last, forwarding| Run { last, forwarding, span: None };
    let runs = Family::BOTH.map(|family| {
        let mut runs = Vec::new();
        if family == own.family {
            runs.extend(own.bits.checked_sub(1).map(|before| run(before, 0)));
            runs.push(run(own.bits, 1));
        }
        runs.push(run(family.max(), 0));
        runs
    });
    let ways = [Way::Out(interface, vec![Next::Delivered]), Way::Local];
    Fib { runs, forwardings: ways.map(|way| Forwarding { ways: vec![way], by_default_route: false }).into() }
}
