//! What counts as arriving.

use netproof_model::{DeviceId, Port, Side, TableId};
use netproof_pipeline::{Domain, Entry, Flow, Forwarding, Next, Way};
use netproof_sets::{Addresses, Family, Field, Formula, Prefix, Set, Space, Test};

use crate::place::{Placement, private, routed};
use crate::step::Ending;
use crate::{Dataplane, Origin, Outcome, Place, Spot};

/// A condition on the devices that a packet visits.
#[derive(Clone, Debug)]
pub struct PathRule {
    /// Each atom is a position in `groups`, and is true once the packet visits a device of that group.
    pub formula: Formula<usize>,
    /// At most [`PathRule::MAX_GROUPS`], each in order.
    pub groups: Vec<Vec<DeviceId>>,
    /// A bit for each group that counts as visited only by a packet that is not encrypted there.
    pub in_clear: u64,
    /// Whether the packet must, or must not, pass a tunnel that encrypts.
    pub encrypted: Option<bool>,
    /// The most devices that the packet may cross.
    pub max_hops: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    visited: u64,
    hops: u32,
    pub encrypted: bool,
}

impl PathRule {
    pub const MAX_GROUPS: usize = 64;

    pub fn any() -> &'static PathRule {
        static ANY: PathRule = PathRule {
            formula: Formula::TRUE,
            groups: Vec::new(),
            in_clear: 0,
            encrypted: None,
            max_hops: None,
        };
        &ANY
    }

    fn groups_of(&self, device: DeviceId) -> u64 {
        let groups = self.groups.iter().enumerate().filter(|(_, group)| group.binary_search(&device).is_ok());
        groups.fold(0, |groups, (at, _)| groups | 1 << at)
    }

    pub(crate) fn visit(&self, before: Progress, device: DeviceId) -> Progress {
        // Counting stops past the limit, so that a loop comes back to a state that it has been in.
        let hops = self.max_hops.map_or(0, |limit| before.hops.min(limit).saturating_add(1));
        Progress { visited: before.visited | self.groups_of(device) & !self.in_clear, hops, ..before }
    }

    /// The device sees the packet in clear.
    pub(crate) fn show(&self, before: Progress, device: DeviceId) -> Progress {
        Progress { visited: before.visited | self.groups_of(device), ..before }
    }

    pub(crate) fn accepts(&self, progress: Progress) -> bool {
        self.max_hops.is_none_or(|limit| progress.hops <= limit)
            && self.encrypted.is_none_or(|wanted| wanted == progress.encrypted)
            && self.formula.evaluate(&mut |group| Some(progress.visited >> group & 1 == 1)) == Some(true)
    }
}

/// A test of the final destination, for each family.
type Destinations = [Test; 2];

fn destinations(addresses: &Addresses) -> Destinations {
    Family::BOTH.map(|family| addresses.test(Field::Dst, family))
}

/// A place, ready to judge where flows end.
pub(crate) struct Goal {
    spots: Vec<Spot>,
    addresses: Option<Destinations>,
    /// The addresses that are reached by leaving the network: by that interface, or by any.
    exits: Vec<(Option<Port>, Destinations)>,
    /// The addresses that are reached through a policy's tunnel, at that interface.
    tunnelled: Vec<(Port, Destinations)>,
    /// The addresses that attach in a known place, and that the world outside might also take packets to.
    strays: Option<Destinations>,
    /// Those that a tunnel out of the network might, whose far end may be here under another address.
    tunnel_strays: Option<Destinations>,
    /// The interfaces among `spots` beyond which packets would travel on.
    pub stops: Vec<Port>,
    /// Only packets sent to these can arrive; `None` if any might.
    pub candidates: Option<Addresses>,
    pub header: Formula<Test>,
}

impl Goal {
    /// Where it is unclear whether a packet that leaves the network is on its way to the place, it arrives
    /// only if the goal is `generous`, so that doubt never makes a requirement hold.
    pub fn new(plane: Dataplane<'_>, place: &Place, placement: &Placement, generous: bool) -> Goal {
        let addresses = place.addresses();
        let exits = placement.beyond.iter().map(|beyond| match beyond.by_default_route && !generous {
            true => (Some(beyond.port), destinations(&beyond.addresses.minus(&private()))),
            false => (Some(beyond.port), destinations(&beyond.addresses)),
        });
        let (mut exits, mut strays) = (exits.collect::<Vec<_>>(), None);
        if let Some(addresses) = addresses.as_ref().filter(|_| generous && place.spots.is_empty()) {
            let routed = placement.beyond.iter().filter(|beyond| !beyond.by_default_route);
            let routed_private =
                routed.flat_map(|beyond| beyond.addresses.iter()).collect::<Addresses>().and(&private());
            let attached = addresses.and(&plane.atlas().attached);
            let tunnelled: Addresses =
                placement.tunnelled.iter().flat_map(|(_, remote)| remote.iter()).collect();
            let hidden = routed_private.or(&tunnelled.and(&private()));
            exits.push((None, destinations(&addresses.minus(&attached).minus(&hidden))));
            // A next hop on the destination's own subnet is that host, or can reach it.
            for (_, ports, hosts) in &placement.subnets {
                exits.extend(ports.iter().map(|&port| (Some(port), destinations(hosts))));
            }
            let doubted = addresses.and(&plane.atlas().doubted);
            strays = Some(attached.minus(&private()).or(&routed_private).or(&doubted))
                .filter(|all| !all.is_empty())
                .map(|all| destinations(&all));
        }
        let ports = place
            .spots
            .iter()
            .filter_map(|spot| if let Spot::Port(port) = spot { Some(*port) } else { None });
        let mut spots = place.spots.clone();
        spots.sort_unstable();
        Goal {
            spots,
            addresses: addresses.as_ref().map(destinations),
            exits,
            tunnelled: placement
                .tunnelled
                .iter()
                .map(|(end, remote)| (end.port(plane.network), destinations(remote)))
                .collect(),
            strays,
            tunnel_strays: (generous && plane.tunnels().exist())
                .then(|| destinations(&place.destinations(plane).and(&plane.atlas().attached))),
            stops: ports
                .filter(|&port| !plane.forwarding.links.peers(plane.network, port).is_empty())
                .collect(),
            candidates: addresses.map(|addresses| {
                // No translation changes a packet's family.
                let families: Addresses = addresses.iter().map(|(family, _)| Prefix::all(family)).collect();
                addresses.or(&families.and(&plane.atlas().redirected))
            }),
            header: Formula::TRUE,
        }
    }

    /// Counts the packets for the far end of a tunnel wherever they leave the network, for a question about leaks.
    pub fn count_leaks(&mut self) {
        self.exits.extend(self.tunnelled.iter().map(|(_, remote)| (None, remote.clone())));
    }

    /// Leaves out the packets that the last device would not route to the place's devices and interfaces, as they
    /// would be followed through the whole network for nothing. Nothing is left out if that could hide a doubt.
    pub fn worth_following(
        &self,
        plane: Dataplane<'_>,
        space: &mut Space,
        starts: &[(Origin, Set)],
    ) -> Vec<(Origin, Set)> {
        if self.spots.is_empty() || self.addresses.is_some() || !plane.is_plain() {
            return starts.to_vec();
        }
        let each = self.spots.iter().flat_map(|&spot| {
            let (Spot::Device(device) | Spot::Around(device) | Spot::Port(Port { device, .. })) = spot;
            let ends_there = move |own: &Forwarding| match spot {
                Spot::Device(_) => own.ways.contains(&Way::Local),
                Spot::Port(port) => own.departures().any(|(by, _)| by == port.interface),
                Spot::Around(_) => {
                    own.ways.contains(&Way::Local)
                        || own.departures().any(|(_, to)| !matches!(to, Next::Device(_)))
                }
            };
            (0..plane.network[device].tables.len())
                .map(move |at| routed(plane, device, TableId::new(at), ends_there))
        });
        let each: Vec<Addresses> = each.collect();
        let routable = each.iter().flat_map(Addresses::iter).collect::<Addresses>().set(space, Field::Dst);
        let narrowed = starts.iter().map(|&(origin, packets)| match origin {
            Origin::Device(..) => (origin, space.and(packets, routable)),
            Origin::OnLink(_) => (origin, packets),
        });
        narrowed.collect()
    }

    /// Whether any packet that ends there could count.
    pub fn is_near(&self, ending: &Ending) -> bool {
        let listed = |spot| self.spots.binary_search(&spot).is_ok();
        let own = ending.port().map_or(Spot::Device(ending.device), Spot::Port);
        ending.outcome.arrives()
            && (self.spots.is_empty() || listed(own) || listed(Spot::Around(ending.device)))
    }

    /// The packets of a flow that have arrived, with the right header, by ending there.
    pub fn admitted<D: Domain>(&self, domain: &mut D, ending: &Ending, flow: &Flow<D>) -> D::Truth {
        let there = self.ending_there(domain, ending, flow);
        let shaped = if there == D::NEVER { there } else { satisfying(domain, &self.header, &flow.header) };
        domain.and(there, shaped)
    }

    pub fn ending_there<D: Domain>(&self, domain: &mut D, ending: &Ending, flow: &Flow<D>) -> D::Truth {
        if !self.is_near(ending) {
            return D::NEVER;
        }
        let mut among = |tests: &Destinations| domain.test(&flow.header, &tests[flow.shape.family as usize]);
        let choices: Vec<D::Truth> = match &self.addresses {
            None => vec![D::ALWAYS],
            Some(_) if self.spots.is_empty() && ending.outcome == Outcome::Exits => {
                let exits = self.exits.iter().filter(|(port, _)| port.is_none() || ending.port() == *port);
                let tunnelled = self
                    .tunnelled
                    .iter()
                    .filter(|(port, _)| ending.through.is_some() && ending.port() == Some(*port));
                exits.map(|(_, tests)| tests).chain(tunnelled.map(|(_, tests)| tests)).map(among).collect()
            }
            Some(tests) => vec![among(tests)],
        };
        let addressed = choices.into_iter().fold(D::NEVER, |any, choice| domain.or(any, choice));
        domain.and(flow.packets, addressed)
    }

    /// The packets that leave the network elsewhere, and may get to the place from outside.
    pub fn straying<D: Domain>(&self, domain: &mut D, ending: &Ending, flow: &Flow<D>) -> D::Truth {
        let strays = self.strays.iter().chain(self.tunnel_strays.iter().filter(|_| ending.wrapped));
        let addressed = strays.filter(|_| ending.outcome == Outcome::Exits).fold(D::NEVER, |any, strays| {
            let among = domain.test(&flow.header, &strays[flow.shape.family as usize]);
            domain.or(any, among)
        });
        if addressed == D::NEVER {
            return D::NEVER;
        }
        let there = self.ending_there(domain, ending, flow);
        let addressed = domain.and(flow.packets, addressed);
        domain.minus(addressed, there)
    }
}

pub(crate) fn satisfying<D: Domain>(domain: &mut D, formula: &Formula<Test>, header: &D::Header) -> D::Truth {
    let mut fold = |parts: &[Formula<Test>], start, join: fn(&mut D, D::Truth, D::Truth) -> D::Truth| {
        parts.iter().fold(start, |all, part| {
            let part = satisfying(domain, part, header);
            join(domain, all, part)
        })
    };
    match formula {
        Formula::Atom(test) => domain.test(header, test),
        Formula::Not(inner) => fold(std::slice::from_ref(inner), D::ALWAYS, D::minus),
        Formula::All(parts) => fold(parts, D::ALWAYS, D::and),
        Formula::Any(parts) => fold(parts, D::NEVER, D::or),
    }
}

/// The interface beyond which a reply is back where its request started.
pub(crate) fn home(origin: Origin) -> Option<Port> {
    let Origin::Device(device, entry) = origin else { return None };
    entry.interface().map(|interface| Port { device, interface })
}

/// Whether a reply has come back to the sender of `request`, looking as the sender expects.
pub(crate) fn is_back<D: Domain>(
    plane: Dataplane<'_>,
    origin: Origin,
    request: &D::Header,
    ending: &Ending,
    reply: &Flow<D>,
) -> bool {
    let at_home = match origin {
        Origin::Device(device, Entry::Own | Entry::Wrapped(_)) => {
            ending.outcome == Outcome::Delivered && ending.device == device && ending.left_by.is_none()
        }
        Origin::Device(_, Entry::Unwrapped(..)) => ending.through.is_some() && ending.port() == home(origin),
        _ if ending.through.is_some() => false,
        _ => {
            let is_twin =
                home(origin).zip(ending.port()).is_some_and(|(home, port)| are_twins(plane, home, port));
            (ending.outcome == Outcome::Delivered && !is_twin)
                || (ending.outcome == Outcome::Exits && ending.port() == home(origin))
        }
    };
    at_home && reply.has_ends_of(&D::reversed(request), &Side::BOTH)
}

/// Whether the same addresses mean other hosts on the two interfaces, as they may in two VRFs.
fn are_twins(Dataplane { network, forwarding, .. }: Dataplane<'_>, a: Port, b: Port) -> bool {
    let overlap = || {
        network[a].addresses.iter().any(|own| {
            network[b]
                .addresses
                .iter()
                .any(|other| own.subnet.covers(other.subnet) || other.subnet.covers(own.subnet))
        })
    };
    match a.device == b.device {
        true => network[a].table != network[b].table,
        false => overlap() && !forwarding.links.peers(network, a).contains(&b),
    }
}
