//! Equal-cost paths of which one delivers a packet and another drops it.

use netproof_model::{DeviceId, InterfaceAddress, Port};
use netproof_pipeline::{Entry, Event, Forwarding, Next, PacketSets, rule_bounds};
use netproof_routing::is_point_to_point;
use netproof_sets::{Addresses, Bounds, Family, Field, Prefix, Question, Set, Space};

use crate::explore::Exploration;
use crate::place::{martians, routed};
use crate::step::Walk;
use crate::trace::{ordinary_packet, origins_of};
use crate::{Dataplane, Origin, Outcome, Path, Trace};

pub struct UnequalPaths {
    /// Where the two paths part.
    pub device: DeviceId,
    pub arriving: Path,
    pub failing: Path,
}

impl UnequalPaths {
    /// The device that drops the packet, and the last thing that it did.
    fn cause(&self) -> Option<(DeviceId, Option<&Event>)> {
        self.failing.hops.last().map(|hop| (hop.device, hop.events.last()))
    }
}

/// For each interface at which paths part.
const MOST_CAUSES: usize = 4;
/// In moves of a flow from one device to the next: about a second.
const EFFORT: usize = 400_000;

/// With whether the whole network was searched.
pub fn unequal_paths(plane: Dataplane<'_>) -> (Vec<UnequalPaths>, bool) {
    let spread = spread_destinations(plane);
    if spread.is_empty() {
        return (Vec::new(), true);
    }
    let sets = &mut PacketSets::with_space(Space::with_limit(20 * EFFORT));
    let (usual, addressed) = (Question::ANY.set(&mut sets.space), spread.set(&mut sets.space, Field::Dst));
    let packets = sets.space.and(usual, addressed);
    let starts = senders(plane).into_iter().map(|(origin, sources)| {
        let sources = sources.set(&mut sets.space, Field::Src);
        (origin, sets.space.and(packets, sources))
    });
    let starts: Vec<(Origin, Set)> = starts.collect();
    let walk = Walk { effort: EFFORT, ..Walk::new(plane) };
    let exploration = Exploration::from_origins(&walk, sets, &starts);
    let mut found: Vec<UnequalPaths> = Vec::new();
    for (device, mut packets) in forks(sets, &exploration) {
        for _ in 0..MOST_CAUSES {
            let Some(packet) = ordinary_packet(plane, &mut sets.space, packets) else { break };
            let mut origins = origins_of(&sets.space, &starts, &packet).into_iter();
            let Some(new) =
                origins.find_map(|origin| confirm(device, Trace::along(&walk, &[origin], packet).paths))
            else {
                break;
            };
            let explained = match new.cause() {
                Some((owner, Some(&Event::Rule(chain, rule)))) => {
                    rule_bounds(Bounds::ALL, &plane.network[owner][chain].rules[rule].when)
                }
                _ => Bounds::ALL,
            };
            let explained = sets.space.within(&explained);
            packets = sets.space.minus(packets, explained);
            if !found.iter().any(|old| old.device == device && old.cause() == new.cause()) {
                found.push(new);
            }
        }
    }
    (found, exploration.is_finished() && !sets.space.is_exhausted())
}

/// The destinations for which some table has a choice.
fn spread_destinations(plane: Dataplane<'_>) -> Addresses {
    let fibs = plane.forwarding.fibs.iter().flatten();
    let choosing = fibs.filter(|fib| fib.forwardings.iter().any(|forwarding| forwarding.ways.len() > 1));
    let each = choosing.map(|fib| {
        let runs = Family::BOTH
            .into_iter()
            .flat_map(|family| fib.all_intervals(family).map(move |(interval, run)| (family, interval, run)));
        let spread = runs.filter(|(.., run)| fib.forwarding(run).ways.len() > 1);
        spread.map(|(family, interval, _)| (family, interval)).collect::<Addresses>()
    });
    // Which link a packet to a router comes in by is bound to matter, and to few.
    let owners = plane.forwarding.links.owners().iter().filter(|owner| !plane.network[owner.port].loopback);
    let routers = plane.routers();
    let links = owners.filter(|owner| routers[owner.port.device.index()]).map(|owner| {
        let InterfaceAddress { address, subnet, .. } = owner.address;
        if is_point_to_point(subnet) { subnet } else { Prefix::host(address) }
    });
    let spread = each.fold(Addresses::default(), |all, own| all.or(&own));
    if spread.is_empty() { spread } else { spread.minus(&martians()).minus(&links.collect()) }
}

/// Where traffic starts: hosts, the subnets that have room for hosts, and links to the outside.
fn senders(plane: Dataplane<'_>) -> Vec<(Origin, Addresses)> {
    let (network, atlas) = (plane.network, plane.atlas());
    let anywhere: Addresses = Family::BOTH.into_iter().map(|family| (family, (0, family.max()))).collect();
    let outside = anywhere.minus(&martians()).minus(&atlas.attached);
    let mut senders = Vec::new();
    for device in network.device_ids() {
        let is_host = network[device].forwards.is_empty();
        for port in network[device].interface_ids().map(|interface| Port { device, interface }) {
            let (own, by) = (&network[port], Origin::Device(device, Entry::By(port.interface)));
            let lans =
                own.addresses.iter().map(|own| own.subnet).filter(|subnet| !is_point_to_point(*subnet));
            let hosts = lans.collect::<Addresses>().minus(&atlas.owned).minus(&atlas.edges);
            senders.push(match () {
                () if !own.up => continue,
                () if is_host || own.loopback => (
                    Origin::Device(device, Entry::Own),
                    own.addresses.iter().map(|own| own.address).collect(),
                ),
                () if !hosts.is_empty() => {
                    let leads_out = |forwarding: &Forwarding| {
                        forwarding.departures().any(|way| way == (port.interface, Next::Exits))
                    };
                    (by, routed(plane, device, own.table, leads_out).and(&outside).or(&hosts))
                }
                () if plane.forwarding.links.peers(network, port).is_empty() => (by, outside.clone()),
                () => continue,
            });
        }
    }
    senders
}

/// The devices at which packets, as sent, have one way on that only delivers and one that only drops.
fn forks(sets: &mut PacketSets, exploration: &Exploration) -> Vec<(DeviceId, Set)> {
    let ends = [true, false].map(|arrives| {
        let each = exploration.terminals.iter().map(|end| {
            let is_known = end.flow.certain && end.ending.outcome != Outcome::Unknown;
            if is_known && end.ending.outcome.arrives() == arrives { end.flow.packets } else { Set::EMPTY }
        });
        each.collect::<Vec<Set>>()
    });
    let onward = ends.each_ref().map(|ends| exploration.onward(sets, ends));
    let space = &mut sets.space;
    let is_mixed = (0..exploration.nodes.len()).map(|node| {
        let [arriving, failing] = onward.each_ref().map(|onward| exploration.sent(space, onward[node]));
        space.meets(arriving, failing)
    });
    let mut ways: Vec<Option<Vec<[Set; 2]>>> = is_mixed.map(|is_mixed| is_mixed.then(Vec::new)).collect();
    for &(from, to, packets) in &exploration.edges {
        ways[from]
            .iter_mut()
            .for_each(|ways| ways.push([0, 1].map(|end| space.and(packets, onward[end][to]))));
    }
    for (at, terminal) in exploration.terminals.iter().enumerate() {
        if let Some(ways) = terminal.node.and_then(|node| ways[node].as_mut()) {
            ways.push([ends[0][at], ends[1][at]]);
        }
    }
    let each = ways.into_iter().zip(&exploration.nodes).filter_map(|(ways, node)| {
        let mut only = [Set::EMPTY; 2];
        for way in ways? {
            let way = way.map(|packets| exploration.sent(space, packets));
            for end in [0, 1] {
                let own = space.minus(way[end], way[1 - end]);
                only[end] = space.or(only[end], own);
            }
        }
        Some((node.device, space.and(only[0], only[1]).non_empty()?))
    });
    each.collect()
}

/// Two certain paths that are the same up to the device, and end differently.
fn confirm(device: DeviceId, paths: Vec<Path>) -> Option<UnequalPaths> {
    let approach = |path: &Path| {
        let fork = path.hops.iter().position(|hop| hop.device == device)?;
        Some(path.hops[..=fork].iter().map(|hop| (hop.device, hop.entered)).collect::<Vec<_>>())
    };
    let known = paths.into_iter().filter(|path| path.certain && path.outcome != Outcome::Loop);
    let (arriving, failing): (Vec<Path>, Vec<Path>) =
        known.filter(|path| approach(path).is_some()).partition(|path| path.outcome.arrives());
    failing.into_iter().find_map(|failing| {
        let arriving = arriving.iter().find(|other| approach(other) == approach(&failing))?.clone();
        Some(UnequalPaths { device, arriving, failing })
    })
}
