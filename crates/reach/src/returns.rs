//! Subnets whose packets arrive somewhere and get no answer, or get it by another way.
//!
//! The tables alone pick out the suspicious pairs of subnets. Each is then confirmed with a real
//! request and its reply, through every filter and translation.

use netproof_model::{DeviceId, Port, TableId};
use netproof_pipeline::{Entry, Next, PacketSets, Way};
use netproof_routing::is_point_to_point;
use netproof_sets::{Address, Addresses, Family, Field, Prefix, Question};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::explore::Exploration;
use crate::step::Walk;
use crate::{Dataplane, Origin, Outcome, Path, trace};

pub struct BadReturn {
    pub sender: Prefix,
    pub receiver: Prefix,
    pub request: Path,
    pub reply: Path,
    /// The stateful device that sees only one direction. If there is none, the routes lose the reply.
    pub one_sided: Option<DeviceId>,
}

/// A subnet with hosts on it, and an address that no device has.
#[derive(Clone, Copy)]
struct Lan {
    subnet: Prefix,
    host: Address,
    gateway: Port,
}

/// Where the tables take a packet from a device.
#[derive(Clone, Copy, PartialEq)]
enum Journey {
    /// With a digest of the stateful devices on the way.
    Arrives(u64),
    Astray,
    Unknown,
}

/// Past this many (subnet, device) pairs, only subnets that some device cannot reach are looked at.
const MAX_FULL_SURVEY: usize = 4_000_000;
/// Suspicious pairs tried for each subnet before it is left alone.
const MAX_TRIES: usize = 6;

pub fn bad_returns(plane: Dataplane<'_>) -> Vec<BadReturn> {
    let routers = plane.routers();
    let lans = lans(plane, &routers);
    let receivers = [lans.clone(), hosts(plane, &routers)].concat();
    let stateful: Vec<bool> = routers
        .par_iter()
        .enumerate()
        .map(|(at, &is_router)| {
            lans.len() > 1 && is_router && plane.program(DeviceId::new(at)).habits().keeps_state
        })
        .collect();
    let survey_all = stateful.contains(&true) && lans.len() * stateful.len() <= MAX_FULL_SURVEY;
    let deciders = deciders(plane, &lans);
    let each = lans.par_iter().zip(deciders).filter_map(|(sender, deciders)| {
        let mut back = Routes { plane, stateful: &stateful, to: sender.host, known: FxHashMap::default() };
        if !survey_all && deciders.iter().all(|&device| back.from(device) != Journey::Astray) {
            return None;
        }
        let others = receivers
            .iter()
            .filter(|other| other.subnet != sender.subnet && other.subnet.family() == sender.subnet.family());
        let suspects = others.filter(|receiver| {
            let reply = back.from(receiver.gateway.device);
            let request = || {
                Routes { to: receiver.host, known: FxHashMap::default(), ..back }.from(sender.gateway.device)
            };
            (reply == Journey::Astray || (survey_all && reply != Journey::Unknown))
                && matches!(request(), request @ Journey::Arrives(_) if request != reply)
        });
        suspects.take(MAX_TRIES).find_map(|receiver| confirm(plane, &stateful, sender, receiver))
    });
    each.collect()
}

/// In address order.
fn lans(plane: Dataplane<'_>, routers: &[bool]) -> Vec<Lan> {
    let (network, atlas) = (plane.network, plane.atlas());
    let (mut lans, mut free_hosts) = (Vec::<Lan>::new(), FxHashMap::default());
    for owner in plane.forwarding.links.owners() {
        let (subnet, gateway) = (owner.address.subnet, owner.port);
        let is_lan = !is_point_to_point(subnet)
            && !network[gateway].loopback
            && network[gateway].table == TableId::MAIN;
        if is_lan && routers[gateway.device.index()] {
            let host = *free_hosts.entry(subnet).or_insert_with(|| {
                let free = Addresses::from_iter([subnet]).minus(&atlas.edges).minus(&atlas.owned);
                let last = free.iter().last();
                last.map(|(family, (low, high))| Address { family, bits: high.min(low.saturating_add(8)) })
            });
            lans.extend(host.map(|host| Lan { subnet, host, gateway }));
        }
    }
    lans.sort_by_key(|lan| (lan.host, lan.gateway));
    lans.dedup_by_key(|lan| lan.host);
    lans
}

/// The devices that are hosts, which choose their own gateways.
fn hosts(plane: Dataplane<'_>, routers: &[bool]) -> Vec<Lan> {
    let owners = plane
        .forwarding
        .links
        .owners()
        .iter()
        .filter(|owner| !plane.network[owner.port].loopback && !routers[owner.port.device.index()]);
    owners
        .map(|owner| Lan { subnet: owner.address.subnet, host: owner.address.address, gateway: owner.port })
        .collect()
}

/// For each subnet, the devices that settle whether every device reaches it: those with a route of
/// their own for it, and those at which the default routes end. Any other device defaults to one of these.
fn deciders(plane: Dataplane<'_>, lans: &[Lan]) -> Vec<Vec<DeviceId>> {
    let mut deciders = vec![Vec::new(); lans.len()];
    for (device, family) in
        plane.network.device_ids().flat_map(|device| Family::BOTH.map(|family| (device, family)))
    {
        let fib = plane.fib(device, TableId::MAIN);
        for ((low, high), run) in fib.all_intervals(family) {
            let forwarding = fib.forwarding(run);
            if !(forwarding.by_default_route
                && forwarding.departures().any(|(_, next)| matches!(next, Next::Device(_))))
            {
                let position = |bits| lans.partition_point(|lan| lan.host < Address { family, bits });
                let end = position(high)
                    + usize::from(
                        lans.get(position(high))
                            .is_some_and(|lan| lan.host == Address { family, bits: high }),
                    );
                deciders[position(low)..end].iter_mut().for_each(|list| list.push(device));
            }
        }
    }
    deciders
}

/// Follows the first way of each table towards one address.
struct Routes<'a> {
    plane: Dataplane<'a>,
    stateful: &'a [bool],
    to: Address,
    known: FxHashMap<DeviceId, Journey>,
}

impl Routes<'_> {
    fn from(&mut self, mut device: DeviceId) -> Journey {
        let mut trail = Vec::new();
        let mut end = loop {
            // A device that is met again while its answer is pending lies on a loop.
            if let Some(known) = self.known.get(&device) {
                break *known;
            }
            self.known.insert(device, Journey::Astray);
            trail.push(device);
            let fib = self.plane.fib(device, TableId::MAIN);
            match fib.forwarding(fib.lookup(self.to)).ways.first() {
                Some(Way::Out(_, places)) => match places.first() {
                    Some(Next::Device(port)) => device = port.device,
                    Some(Next::Delivered) => break Journey::Arrives(0),
                    _ => break Journey::Astray,
                },
                Some(Way::Local) => break Journey::Arrives(0),
                Some(Way::Unknown(_)) => break Journey::Unknown,
                _ => break Journey::Astray,
            }
        };
        for device in trail.into_iter().rev() {
            if let (Journey::Arrives(digest), true) = (&mut end, self.stateful[device.index()]) {
                *digest ^= (device.index() as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
            }
            self.known.insert(device, end);
        }
        end
    }
}

fn confirm(plane: Dataplane<'_>, stateful: &[bool], sender: &Lan, receiver: &Lan) -> Option<BadReturn> {
    let (origin, sets) = (
        Origin::Device(sender.gateway.device, Entry::By(sender.gateway.interface)),
        &mut PacketSets::default(),
    );
    let ends = [(Field::Src, sender.host), (Field::Dst, receiver.host)]
        .map(|(field, host)| Addresses::from_iter([host]).set(&mut sets.space, field));
    let packets = ends
        .into_iter()
        .fold(Question::ANY.set(&mut sets.space), |packets, end| sets.space.and(packets, end));
    let terminals = Exploration::from_origins(&Walk::new(plane), sets, &[(origin, packets)]).terminals;
    let delivered =
        terminals.iter().find(|end| end.ending.outcome == Outcome::Delivered && end.flow.certain)?;
    let delivered = sets.space.as_sent(delivered.flow.packets);
    let mut trace = trace(plane, &[origin], sets.space.example(delivered)?);

    let request = trace.paths.into_iter().find(|path| path.outcome == Outcome::Delivered)?;
    // With equal-cost paths, it takes all the replies to go wrong.
    let reply = trace
        .replies
        .pop()
        .filter(|last| last.certain && trace.replies.iter().all(|other| other.returns == last.returns))?;
    let visits = |path: &Path, device: DeviceId| path.hops.iter().any(|hop| hop.device == device);
    // A router that is not in the snapshot, on the subnet that the request came in from, may well know the way.
    let turns_back = reply.outcome == Outcome::Exits
        && request
            .hops
            .iter()
            .any(|hop| hop.device == reply.ending.device && hop.entered == reply.ending.left_by);
    let is_lost = reply.returns == Some(false) && reply.outcome != Outcome::Denied;
    if turns_back {
        return None;
    }
    let one_sided = match reply.outcome {
        _ if is_lost => None,
        Outcome::Denied => Some(
            reply
                .hops
                .last()
                .map(|hop| hop.device)
                .filter(|&device| stateful[device.index()] && !visits(&request, device))?,
        ),
        _ => {
            let skipped = |device: &DeviceId| {
                stateful[device.index()]
                    && !visits(&reply, *device)
                    && !trace.replies.iter().any(|other| visits(other, *device))
            };
            Some(request.hops.iter().map(|hop| hop.device).find(skipped)?)
        }
    };
    Some(BadReturn { sender: sender.subnet, receiver: receiver.subnet, request, reply, one_sided })
}
