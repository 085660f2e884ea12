//! Routes travel, so what is unknown on one router is unknown on those that it may talk to.

use std::sync::Arc;

use netproof_model::control::{Edit, Match};
use netproof_model::{Device, DeviceId, Network, Port, RouteGap, TableId, Unknown};
use netproof_sets::{Family, Prefix};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Links;
use crate::focus::summing_prefixes;
use crate::neighbors::igp_interfaces;
use crate::seeds::Seeds;

/// A prefix whose routes a device may get wrong, and why.
pub type Doubt = (DeviceId, Prefix, Arc<Unknown>);

/// The gaps of a device that runs a protocol which is not simulated.
fn protocol_gaps(device: &Device) -> impl Iterator<Item = &RouteGap> {
    device.tables.iter().flat_map(|table| &table.gaps).filter(|gap| gap.cause.kind == "routing")
}

/// For each device, the prefixes whose learned routes are unknown. `sessions` join devices that are
/// not neighbours.
pub fn spread(
    network: &Network,
    links: &Links,
    sessions: impl Iterator<Item = [DeviceId; 2]>,
    mut doubts: Vec<Doubt>,
) -> Vec<Arc<[RouteGap]>> {
    for (id, device) in network.device_ids().zip(&network.devices) {
        doubts.extend(device.control.doubts.iter().map(|(prefix, cause)| (id, *prefix, cause.clone())));
        for cause in unknown_resolution(device) {
            doubts.extend(Family::BOTH.map(|family| (id, Prefix::all(family), cause.clone())));
        }
        doubts.extend(protocol_gaps(device).map(|gap| (id, gap.prefix, gap.cause.clone())));
    }
    let none: Arc<[RouteGap]> = Arc::new([]);
    if doubts.is_empty() {
        return vec![none; network.devices.len()];
    }
    let talks: Vec<bool> = network
        .devices
        .iter()
        .map(|device| device.control.is_dynamic() || protocol_gaps(device).next().is_some())
        .collect();
    let mut domains = UnionFind::new(talks.len());
    sessions.for_each(|[a, b]| _ = domains.union(a.index(), b.index()));
    for device in network.device_ids().filter(|device| talks[device.index()]) {
        let peers = network[device]
            .interface_ids()
            .flat_map(|interface| links.peers(network, Port { device, interface }));
        peers
            .filter(|peer| talks[peer.device.index()])
            .for_each(|peer| _ = domains.union(device.index(), peer.device.index()));
    }
    doubts.sort_by_key(|(device, prefix, cause)| (domains.find(device.index()), *prefix, cause.span));
    doubts.dedup_by(|later, earlier| {
        domains.equiv(later.0.index(), earlier.0.index()) && earlier.1.covers(later.1)
    });
    let mut by_domain = vec![none.clone(); talks.len()];
    for group in doubts.chunk_by(|a, b| domains.equiv(a.0.index(), b.0.index())) {
        by_domain[domains.find(group[0].0.index())] = group
            .iter()
            .map(|(_, prefix, cause)| RouteGap { prefix: *prefix, cause: cause.clone() })
            .collect();
    }
    let of_device = |device: DeviceId| {
        if network[device].control.is_dynamic() { &by_domain[domains.find(device.index())] } else { &none }
    };
    network.device_ids().map(|device| of_device(device).clone()).collect()
}

/// The aggregates and summaries that are not in doubt yet, and have no parts but those that are.
pub fn of_aggregates(network: &Network, seeds: &[Seeds], gaps: &[Arc<[RouteGap]>]) -> Vec<Doubt> {
    let mut found = Vec::new();
    for (device, (seeds, gaps)) in network.device_ids().zip(seeds.iter().zip(gaps)) {
        let is_doubted = |prefix| gaps.iter().any(|gap| gap.prefix.covers(prefix));
        for sum in summing_prefixes(&network[device]).filter(|sum| !is_doubted(*sum)) {
            let is_kept = || seeds.parts.iter().any(|&(own, part)| own == sum && !is_doubted(part));
            let inside = gaps.iter().find(|gap| sum.covers(gap.prefix)).filter(|_| !is_kept());
            found.extend(inside.map(|gap| (device, sum, gap.cause.clone())));
        }
    }
    found
}

/// Whether packets could take another way if a device's default route went. If not, they meet its doubt or
/// are dropped, and no other route need be in doubt.
pub fn has_other_default(network: &Network, device: DeviceId, default: Prefix) -> bool {
    let offers = |Device { tables, control, .. }: &Device| {
        let neighbors =
            control.bgp.iter().flat_map(|bgp| &bgp.neighbors).flat_map(|own| own.families.iter().flatten());
        tables.iter().flat_map(|table| &table.routes).any(|route| route.prefix == default)
            || control.ospf.iter().any(|own| own.default_route.is_some())
            || control.isis.iter().any(|own| own.default_route.is_some())
            || neighbors.into_iter().any(|own| own.default_route.is_some())
    };
    let others = network.device_ids().filter(|&other| other != device).map(|other| &network[other]);
    others.filter(|other| other.control.is_dynamic()).any(offers)
        || network.announcements.iter().any(|own| own.prefix == default)
}

pub type TableGaps = FxHashMap<DeviceId, Vec<(TableId, RouteGap)>>;

pub type Place = (DeviceId, TableId);

/// A table's own gaps reach only the tables that can learn routes from it, so what is unknown in one
/// VRF leaves the others known. So do those that routing has `found`.
pub fn spread_table_gaps(
    network: &Network,
    links: &Links,
    sessions: impl Iterator<Item = [Place; 2]>,
    mut found: Vec<(Place, RouteGap)>,
) -> TableGaps {
    found.sort_by_key(|(place, gap)| (*place, gap.prefix, gap.cause.span));
    found.dedup_by_key(|(place, gap)| (*place, gap.prefix));
    let mut open: Vec<(Place, &RouteGap)> = found.iter().map(|(place, gap)| (*place, gap)).collect();
    for (id, device) in network.device_ids().zip(&network.devices) {
        for (at, table) in device.tables.iter().enumerate() {
            open.extend(table.gaps.iter().map(|gap| ((id, TableId::new(at)), gap)));
        }
    }
    let mut spread = TableGaps::default();
    found
        .iter()
        .for_each(|((device, table), gap)| spread.entry(*device).or_default().push((*table, gap.clone())));
    if open.is_empty() {
        return spread;
    }
    let mut takers = FxHashMap::<Place, Vec<Place>>::default();
    sessions
        .flat_map(|[a, b]| [(a, b), (b, a)])
        .for_each(|(from, to)| takers.entry(from).or_default().push(to));
    let igp_ports: FxHashSet<Port> = network
        .device_ids()
        .flat_map(|device| {
            igp_interfaces(&network[device]).map(move |own| Port { device, interface: own.interface })
        })
        .collect();
    let place = |port: Port| (port.device, network[port].table);
    for &port in &igp_ports {
        let peers = links.peers(network, port).into_iter().filter(|peer| igp_ports.contains(peer));
        takers.entry(place(port)).or_default().extend(peers.map(place));
    }
    for (id, Device { control, .. }) in network.device_ids().zip(&network.devices) {
        let copies = control.copies.iter().map(|own| (own.from, own.to));
        for (from, to) in copies.chain(control.leaks.iter().map(|own| (own.from, own.to))) {
            takers.entry((id, from)).or_default().push((id, to));
        }
    }
    let mut seen: FxHashSet<(Place, Prefix)> = open.iter().map(|(place, gap)| (*place, gap.prefix)).collect();
    while let Some((from, gap)) = open.pop() {
        for &to in takers.get(&from).into_iter().flatten().filter(|&&to| seen.insert((to, gap.prefix))) {
            spread.entry(to.0).or_default().push((to.1, gap.clone()));
            open.push((to, gap));
        }
    }
    spread
}

/// What is not known of the policies that say which routes may resolve next hops. Any route may rest on it.
fn unknown_resolution(device: &Device) -> Vec<Arc<Unknown>> {
    let (mut matches, mut edits) = (Vec::new(), Vec::new());
    for (_, policy) in &device.control.resolution {
        crate::survey(
            device,
            *policy,
            &mut |own| {
                matches.extend(if let Match::Unknown(cause) = own { Some(cause.clone()) } else { None })
            },
            &mut |own| edits.extend(if let Edit::Unknown(cause) = own { Some(cause.clone()) } else { None }),
        );
    }
    [matches, edits].concat()
}
