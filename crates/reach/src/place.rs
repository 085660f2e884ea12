//! Where packets from a place start, and which addresses a place stands for.

use std::sync::LazyLock;

use netproof_model::{DeviceId, Port, TableId, Tunnel};
use netproof_pipeline::{Entry, Forwarding, Next, Way};
use netproof_routing::is_point_to_point;
use netproof_sets::{Address, Addresses, Bounds, Family, Field, Interval, Prefix, Set, Space};

use crate::goal::home;
use crate::{Dataplane, End};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    /// The device itself.
    Device(DeviceId),
    /// The device itself, and wherever packets leave the network from it.
    Around(DeviceId),
    /// Whatever is attached to the interface.
    Port(Port),
}

/// One end of a question.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub name: String,
    /// If empty, the place is where its addresses attach.
    pub spots: Vec<Spot>,
    /// As the user listed them. If empty, any.
    pub entries: Vec<Addresses>,
}

/// Where a packet starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Device(DeviceId, Entry),
    /// On the same subnet as its destination, so that no device sees it.
    OnLink(Port),
}

/// Where the addresses of a place attach.
#[derive(Default)]
pub(crate) struct Placement {
    pub devices: Vec<(DeviceId, Addresses)>,
    pub subnets: Vec<(Prefix, Vec<Port>, Addresses)>,
    pub beyond: Vec<Beyond>,
    /// Addresses behind the policies whose far end is outside the network.
    pub tunnelled: Vec<(End, Addresses)>,
    pub nowhere: Addresses,
    /// A device has routes that are not known, which may lead to the addresses that attach nowhere.
    pub may_be_elsewhere: bool,
    /// The same, without the routes that come with a leased address.
    pub may_be_routed: bool,
    /// Hosts may also send through a router that has failed over to another.
    pub by_any_router: bool,
}

/// Addresses that a route sends out of the known network.
pub(crate) struct Beyond {
    pub port: Port,
    pub addresses: Addresses,
    pub by_default_route: bool,
}

fn listed(prefixes: &str) -> Addresses {
    Addresses::parse(prefixes).unwrap_or_default()
}

pub(crate) fn private() -> Addresses {
    static PRIVATE: LazyLock<Addresses> =
        LazyLock::new(|| listed("10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7"));
    PRIVATE.clone()
}

/// Addresses that no host on a routed network has.
pub fn martians() -> Addresses {
    static MARTIANS: LazyLock<Addresses> =
        LazyLock::new(|| listed("0.0.0.0/8,127.0.0.0/8,169.254.0.0/16,224.0.0.0/3,::/8,fe80::/10,ff00::/8"));
    MARTIANS.clone()
}

impl Place {
    pub(crate) fn addresses(&self) -> Option<Addresses> {
        (!self.entries.is_empty()).then(|| self.entries.iter().flat_map(Addresses::iter).collect())
    }

    pub(crate) fn placement(&self, plane: Dataplane<'_>) -> Placement {
        let mut placement = Placement::default();
        if self.spots.is_empty() {
            self.entries
                .iter()
                .flat_map(Addresses::iter)
                .for_each(|(family, interval)| placement.add(plane, family, interval));
        }
        placement
    }

    /// The devices and interfaces at which the place meets the network, in order.
    pub fn attachments(&self, plane: Dataplane<'_>) -> Vec<Spot> {
        let placement = self.placement(plane);
        let on_subnets = placement.subnets.iter().flat_map(|(_, ports, _)| gateways(plane, ports));
        let beyond = placement.beyond.iter().map(|beyond| beyond.port);
        let tunnelled = placement.tunnelled.iter().map(|(end, _)| end.port(plane.network));
        let mut spots = self.spots.clone();
        spots.extend(placement.devices.iter().map(|(device, _)| Spot::Device(*device)));
        spots.extend(on_subnets.chain(beyond).chain(tunnelled).map(Spot::Port));
        spots.sort_unstable();
        spots.dedup();
        spots
    }

    /// Each origin with the packets that start there, and the source addresses that attach nowhere.
    pub(crate) fn starts(
        &self,
        plane: Dataplane<'_>,
        placement: &Placement,
        space: &mut Space,
    ) -> Vec<(Origin, Set)> {
        let by = |port: Port| Origin::Device(port.device, Entry::By(port.interface));
        let sources = self.addresses().map_or(Set::ALL, |addresses| addresses.set(space, Field::Src));
        let origin = |spot: &Spot| match *spot {
            Spot::Device(device) | Spot::Around(device) => Origin::Device(device, Entry::Own),
            Spot::Port(port) => by(port),
        };
        let mut starts: Vec<(Origin, Set)> = self.spots.iter().map(|spot| (origin(spot), sources)).collect();
        starts.extend(
            placement.beyond.iter().map(|beyond| (by(beyond.port), beyond.addresses.set(space, Field::Src))),
        );
        self.through_tunnels(plane, placement, space, &mut starts);
        starts.extend(
            placement
                .devices
                .iter()
                .map(|(device, own)| (Origin::Device(*device, Entry::Own), own.set(space, Field::Src))),
        );
        for (subnet, ports, hosts) in &placement.subnets {
            // A host sends to its own subnet directly, and everything else to a router.
            let sources = hosts.set(space, Field::Src);
            let mut nearby = Addresses::from_iter([*subnet]).set(space, Field::Dst);
            let far = space.minus(sources, nearby);
            let mut gateways = gateways(plane, ports);
            if !placement.by_any_router && !gateways.iter().all(|&port| has_failed_over(plane, port)) {
                gateways.retain(|&port| !has_failed_over(plane, port));
            }
            starts.extend(gateways.into_iter().map(|port| (by(port), far)));
            for &port in ports.iter().filter(|&&port| plane.network[port].up) {
                let own = answered(plane, *subnet, ports, port).set(space, Field::Dst);
                starts.push((by(port), space.and(sources, own)));
                nearby = space.minus(nearby, own);
            }
            starts.extend(ports.first().map(|&port| (Origin::OnLink(port), space.and(sources, nearby))));
        }
        starts.retain(|(_, packets)| !packets.is_empty());
        starts
    }

    /// Sends what a far end outside the network selects through its tunnel. A place with no addresses of
    /// its own may also forge those packets in clear.
    fn through_tunnels(
        &self,
        plane: Dataplane<'_>,
        placement: &Placement,
        space: &mut Space,
        starts: &mut Vec<(Origin, Set)>,
    ) {
        let through = |end: End| {
            Origin::Device(end.device, Entry::Unwrapped(end.tunnel, end.of(plane.network).interface))
        };
        let is_here = |end: &&End| {
            placement.tunnelled.iter().any(|(own, _)| own == *end)
                || self.spots.contains(&Spot::Port(end.port(plane.network)))
        };
        let (mut moved, mut selected_by_any) = (Vec::new(), Set::EMPTY);
        for &end in plane.tunnels().outward.iter().filter(is_here) {
            let (port, selected) = (end.port(plane.network), space.formula(&end.of(plane.network).inbound()));
            selected_by_any = space.or(selected_by_any, selected);
            // Addresses that a route of their own places elsewhere send from there too.
            let defaults = placement.beyond.iter().filter(|beyond| beyond.by_default_route);
            let gates: Vec<Port> = defaults.map(|beyond| beyond.port).chain([port]).collect();
            for (at, (origin, packets)) in starts.iter().enumerate() {
                let is_gate = home(*origin).is_some_and(|port| gates.contains(&port));
                moved.extend(is_gate.then(|| (at, end, space.and(*packets, selected))));
            }
        }
        for (at, end, packets) in moved {
            if !self.entries.is_empty() {
                starts[at].1 = space.minus(starts[at].1, packets);
            }
            starts.push((through(end), packets));
        }
        for (end, remote) in &placement.tunnelled {
            let selected = space.formula(&end.of(plane.network).inbound());
            let (sent, others) = (remote.set(space, Field::Src), space.minus(selected_by_any, selected));
            // A private address has no other way in, so what no policy selects is refused here.
            let cut_off = private().set(space, Field::Src);
            let cut_off = space.minus(cut_off, others);
            let here = space.or(selected, cut_off);
            starts.push((through(*end), space.and(sent, here)));
        }
    }

    /// The addresses that packets to this place are sent to.
    pub(crate) fn destinations(&self, plane: Dataplane<'_>) -> Addresses {
        self.addresses().map(|listed| self.without_firewalls(plane, listed)).unwrap_or_else(|| {
            let behind: Vec<Addresses> =
                self.spots.iter().map(|&spot| destinations_of(plane, spot)).collect();
            behind.iter().flat_map(Addresses::iter).collect::<Addresses>().minus(&martians())
        })
    }

    /// A firewall is no host of the subnets that it guards, so its address counts only where it is singled out.
    fn without_firewalls(&self, plane: Dataplane<'_>, listed: Addresses) -> Addresses {
        let firewalls = &plane.atlas().firewalls;
        if firewalls.is_empty() {
            return listed;
        }
        let ranges = self.entries.iter().flat_map(Addresses::iter);
        let singled_out: Addresses = ranges.filter(|(_, (low, high))| high - low < 3).collect();
        Some(listed.minus(&firewalls.minus(&singled_out))).filter(|hosts| !hosts.is_empty()).unwrap_or(listed)
    }
}

/// The destinations of a policy's selectors, as prefixes and ranges.
pub(crate) fn remote_addresses(tunnel: &Tunnel) -> Addresses {
    let each = tunnel.selectors.iter().flatten().map(|selector| {
        let (low, high) = Bounds::around(&selector.packets, &|test| Some(test)).range(Field::Dst);
        (tunnel.local.family, (low, high.min(tunnel.local.family.max())))
    });
    each.collect()
}

/// The addresses of a subnet for which its hosts send to `port`, one of the `ports` on it.
pub(crate) fn answered(plane: Dataplane<'_>, subnet: Prefix, ports: &[Port], port: Port) -> Addresses {
    let held = |port: &Port| plane.network[*port].addresses.iter().map(|own| own.address);
    let (mut own, interface): (Addresses, _) = (held(&port).collect(), &plane.network[port]);
    if interface.up && !interface.proxied.is_empty() {
        let live = ports.iter().filter(|&&port| plane.network[port].up);
        own = own.or(&interface.proxied.all().minus(&live.flat_map(held).collect()));
    }
    Addresses::from_iter([subnet]).and(&own)
}

pub(crate) fn gateways(plane: Dataplane<'_>, ports: &[Port]) -> Vec<Port> {
    let rank = |port: &Port| {
        (plane.network[port.device].is_router() || !plane.network[*port].up, plane.network[*port].up)
    };
    let best = ports.iter().map(rank).max();
    ports.iter().copied().filter(|port| Some(rank(port)) == best).collect()
}

/// Whether its device has lost a link, and leaves all the shared addresses there to others.
fn has_failed_over(plane: Dataplane<'_>, port: Port) -> bool {
    let standby = &plane.network[port].standby;
    !standby.is_empty()
        && standby.iter().all(|own| own.yielded.is_some())
        && plane.network[port.device].interfaces.iter().any(|own| own.failed)
}

pub(crate) fn routed(
    plane: Dataplane<'_>,
    device: DeviceId,
    table: TableId,
    wanted: impl Fn(&Forwarding) -> bool,
) -> Addresses {
    let fib = plane.fib(device, table);
    let wanted: Vec<bool> = fib.forwardings.iter().map(wanted).collect();
    let runs = Family::BOTH
        .into_iter()
        .flat_map(|family| fib.all_intervals(family).map(move |(interval, run)| (family, interval, run)));
    runs.filter(|(.., run)| wanted[run.forwarding as usize])
        .map(|(family, interval, _)| (family, interval))
        .collect()
}

fn destinations_of(plane: Dataplane<'_>, spot: Spot) -> Addresses {
    let own = |device: DeviceId| {
        let addresses = plane.network[device].interfaces.iter().flat_map(|interface| &interface.addresses);
        addresses.map(|own| own.address).collect::<Addresses>()
    };
    let is_local = |forwarding: &Forwarding| forwarding.ways.contains(&Way::Local);
    match spot {
        Spot::Device(device) if !own(device).is_empty() => own(device),
        Spot::Device(device) => routed(plane, device, TableId::MAIN, is_local),
        Spot::Around(device) => routed(plane, device, TableId::MAIN, |forwarding| {
            is_local(forwarding) || forwarding.departures().any(|(_, next)| !matches!(next, Next::Device(_)))
        }),
        Spot::Port(port) => {
            let interface = &plane.network[port];
            let subnets: Addresses = interface.addresses.iter().map(|own| own.subnet).collect();
            let behind = routed(plane, port.device, interface.table, |forwarding| {
                forwarding.departures().any(|(by, _)| by == port.interface)
            });
            // A default route out of the network does not lead to the network's own subnets.
            let outside = routed(plane, port.device, interface.table, |forwarding| {
                forwarding.by_default_route
                    && forwarding.departures().any(|way| way == (port.interface, Next::Exits))
            });
            let behind = behind.minus(&outside.and(&plane.atlas().attached));
            // An uplink stands for the rest of the world too, or a missing default route would go unnoticed.
            let is_uplink = interface.addresses.iter().all(|own| is_point_to_point(own.subnet))
                && plane.forwarding.links.peers(plane.network, port).is_empty();
            let families =
                interface.addresses.iter().map(|own| Prefix::all(own.address.family)).filter(|_| is_uplink);
            let unrouted = routed(plane, port.device, interface.table, |forwarding| {
                forwarding.ways.iter().all(|way| matches!(way, Way::Unknown(_)))
            });
            let world = families.collect::<Addresses>().and(&unrouted).minus(&plane.atlas().attached);
            subnets.minus(&own(port.device)).or(&behind).or(&world)
        }
    }
}

impl Placement {
    pub fn is_empty(&self) -> bool {
        self.devices.is_empty()
            && self.subnets.is_empty()
            && self.beyond.is_empty()
            && self.tunnelled.is_empty()
    }

    fn add(&mut self, plane: Dataplane<'_>, family: Family, interval: Interval) {
        let (network, links) = (plane.network, &plane.forwarding.links);
        let entry: Addresses = [(family, interval)].into_iter().collect();
        // A router's address on a subnet stands for the router only if it is named alone.
        let is_device = |port: Port, subnet: Prefix| {
            interval.0 == interval.1
                || subnet.is_host()
                || network[port].loopback
                || !network[port.device].is_router()
        };
        let mut hosts = entry.clone();
        for owner in links
            .owners_in(family, interval)
            .iter()
            .filter(|owner| is_device(owner.port, owner.address.subnet))
        {
            let own: Addresses = [owner.address.address].into_iter().collect();
            hosts = hosts.minus(&own);
            self.devices.push((owner.port.device, own));
        }
        for group in plane.atlas().subnets_over(family, interval) {
            let subnet = group[0].0;
            let ports: Vec<Port> =
                group.iter().map(|(_, port)| *port).filter(|&port| !network[port].loopback).collect();
            let here = Addresses::from_iter([subnet]).and(&hosts);
            if !ports.is_empty() && !here.is_empty() {
                self.subnets.push((subnet, ports, here));
            }
        }
        // Whatever starts at such a device has no sure fate, and shows the line to blame.
        let doubted = plane.atlas().doubted_on.iter().map(|(device, own)| (*device, entry.and(own)));
        self.devices.extend(doubted.filter(|(_, own)| !own.is_empty()));
        let outside = entry.minus(&plane.atlas().attached);
        let mut rest = self.add_routed(plane, &outside, false);
        for &end in &plane.tunnels().outward {
            let mut remote = outside.and(&remote_addresses(end.of(network)));
            if !remote.is_empty() {
                let port = end.port(network);
                remote = remote.minus(&routed(plane, end.device, network[port].table, |forwarding| {
                    let mut ways = forwarding.departures().map(|(by, _)| by).peekable();
                    !forwarding.by_default_route
                        && ways.peek().is_some()
                        && ways.all(|by| by != port.interface)
                }));
            }
            // A route for a private address behind a tunnel only leads it to the policy.
            let hidden = remote.and(&private());
            rest = rest.minus(&hidden);
            for beyond in self.beyond.iter_mut().filter(|beyond| beyond.port == end.port(network)) {
                beyond.addresses = beyond.addresses.minus(&hidden);
            }
            self.tunnelled.extend((!remote.is_empty()).then_some((end, remote)));
        }
        self.beyond.retain(|beyond| !beyond.addresses.is_empty());
        // The unused part of a site's block is not on the Internet, though a default route leads there.
        let is_world = Prefix::around(family, interval.0, interval.1).length() < family.bits() / 4;
        if rest == entry || is_world {
            rest = self.add_routed(plane, &rest, true);
        }
        self.nowhere = self.nowhere.or(&rest);
    }

    /// Places addresses where routes lead out of the network to them, and returns the others.
    fn add_routed(
        &mut self,
        plane: Dataplane<'_>,
        addresses: &Addresses,
        by_default_route: bool,
    ) -> Addresses {
        let (mut exits, mut locals) = (Vec::new(), Vec::new());
        for device in plane.network.device_ids().take_while(|_| !addresses.is_empty()) {
            for (fib, (family, wanted)) in plane.network[device]
                .vrfs()
                .into_iter()
                .map(|table| plane.fib(device, table))
                .flat_map(|fib| addresses.iter().map(move |item| (fib, item)))
            {
                for ((low, high), run) in fib.intervals(family, fib.runs_over(family, wanted)) {
                    let (forwarding, part) =
                        (fib.forwarding(run), (family, (low.max(wanted.0), high.min(wanted.1))));
                    self.may_be_elsewhere |= forwarding.ways.iter().any(|way| matches!(way, Way::Unknown(_)));
                    self.may_be_routed |= crate::unsettled::is_unknown_route(forwarding);
                    if forwarding.by_default_route == by_default_route {
                        let leaving =
                            forwarding.departures().filter(|(_, next)| !matches!(next, Next::Device(_)));
                        exits.extend(leaving.map(|(interface, _)| (Port { device, interface }, part)));
                        let is_own = forwarding.ways.contains(&Way::Local)
                            && !Address { family, bits: low }.is_loopback();
                        locals.extend(is_own.then_some((device, part)));
                    }
                }
            }
        }
        // A server's default route says nothing about where the world attaches if a router has one too.
        if by_default_route && exits.iter().any(|(port, _)| plane.network[port.device].is_router()) {
            exits.retain(|(port, _)| plane.network[port.device].is_router());
        }
        exits.sort_unstable();
        for group in exits.chunk_by(|a, b| a.0 == b.0) {
            self.beyond.push(Beyond {
                port: group[0].0,
                addresses: group.iter().map(|(_, part)| *part).collect(),
                by_default_route,
            });
        }
        self.devices.extend(
            locals
                .chunk_by(|a, b| a.0 == b.0)
                .map(|group| (group[0].0, group.iter().map(|(_, part)| *part).collect())),
        );
        addresses
            .minus(&exits.iter().map(|(_, part)| *part).chain(locals.iter().map(|(_, part)| *part)).collect())
    }
}
