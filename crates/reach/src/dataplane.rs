use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use netproof_model::{Action, DeviceId, Network, Port, TableId};
use netproof_pipeline::{Assumptions, Compiled, Fib, Program, Way, rule_bounds};
use netproof_routing::Links;
use netproof_sets::{Addresses, Bounds, Family, Field, Interval, Prefix};

use crate::tunnels::Tunnels;

/// Links and tables, worked out once for a network.
#[derive(Debug)]
pub struct Forwarding {
    pub links: Arc<Links>,
    pub fibs: Vec<Vec<Fib>>,
    atlas: OnceLock<Atlas>,
    /// Rests on the tables and on every filter.
    tunnels: OnceLock<Tunnels>,
}

impl Forwarding {
    pub fn new(links: Arc<Links>, fibs: Vec<Vec<Fib>>) -> Forwarding {
        Forwarding { links, fibs, atlas: OnceLock::new(), tunnels: OnceLock::new() }
    }

    /// Call it when a table or a filter has changed.
    pub(crate) fn forget_tunnels(&mut self) {
        self.tunnels.take();
    }

    /// The atlas, after some rules have changed.
    pub(crate) fn redraw(&mut self, network: &Network) -> &Atlas {
        self.atlas.take();
        self.atlas.get_or_init(|| Atlas::new(network))
    }
}

/// Everything that decides where packets go.
#[derive(Clone, Copy)]
pub struct Dataplane<'a> {
    pub network: &'a Network,
    pub compiled: &'a [Compiled],
    pub forwarding: &'a Forwarding,
    pub assumptions: &'a Assumptions,
}

impl<'a> Dataplane<'a> {
    pub fn program(&self, device: DeviceId) -> Program<'a> {
        let (compiled, fibs) = (&self.compiled[device.index()], &self.forwarding.fibs[device.index()]);
        Program { device: &self.network[device], compiled, fibs, assumptions: self.assumptions }
    }

    /// Whether each device is a router, which can take a look at all its routes.
    pub(crate) fn routers(&self) -> Vec<bool> {
        self.network.devices.iter().map(|device| device.is_router()).collect()
    }

    pub(crate) fn fib(&self, device: DeviceId, table: TableId) -> &'a Fib {
        &self.forwarding.fibs[device.index()][table.index()]
    }

    /// No header changes on the way, no packet is lost track of, and no answer can rest on an assumption.
    pub(crate) fn is_plain(&self) -> bool {
        let mut habits = self.network.device_ids().map(|device| self.program(device).habits());
        let forwardings = self.forwarding.fibs.iter().flatten().flat_map(|fib| &fib.forwardings);
        self.assumptions.0.is_empty()
            && self.network.devices.iter().all(|device| device.tunnels.is_empty())
            && habits.all(|habits| !habits.translates && !habits.is_unmodelled)
            && forwardings.flat_map(|own| &own.ways).all(|way| !matches!(way, Way::Unknown(_)))
    }

    pub(crate) fn tunnels(&self) -> &'a Tunnels {
        self.forwarding.tunnels.get_or_init(|| Tunnels::new(*self))
    }

    pub(crate) fn atlas(&self) -> &'a Atlas {
        self.forwarding.atlas.get_or_init(|| Atlas::new(self.network))
    }
}

/// A subnet's network and broadcast addresses, which no host has.
pub fn subnet_edges(subnet: Prefix) -> impl Iterator<Item = (Family, Interval)> {
    let ends = [Some(subnet.first()), (subnet.family() == Family::V4).then_some(subnet.last())];
    let ends = ends.into_iter().flatten().filter(move |_| subnet.length() + 1 < subnet.family().bits());
    ends.map(move |bits| (subnet.family(), (bits, bits)))
}

/// What is known of a network's addresses.
#[derive(Debug)]
pub(crate) struct Atlas {
    /// In order, with those of interfaces that are down.
    subnets: Vec<(Prefix, Port)>,
    /// The prefix lengths among them, which are few.
    lengths: BTreeSet<u8>,
    /// The addresses of all those subnets, and the `doubted` ones.
    pub attached: Addresses,
    /// Addresses that an unread line may attach to a device or take from it, and that no other device has.
    pub doubted: Addresses,
    pub doubted_on: Vec<(DeviceId, Addresses)>,
    /// The network and broadcast addresses among them.
    pub edges: Addresses,
    /// The devices' own addresses.
    pub owned: Addresses,
    /// Those that firewalls have on subnets with hosts.
    pub firewalls: Addresses,
    /// Destinations that some rule may change.
    pub redirected: Addresses,
}

impl Atlas {
    fn new(network: &Network) -> Atlas {
        let (mut subnets, mut owned, mut redirected) = (Vec::new(), Vec::new(), Vec::new());
        let mut firewalls = Vec::new();
        for device in network.device_ids() {
            for port in network[device].interface_ids().map(|interface| Port { device, interface }) {
                for own in network[port].addresses.iter().filter(|own| !own.address.is_loopback()) {
                    subnets.push((own.subnet, port));
                    owned.push(own.address);
                    let is_gate = network[device].is_firewall && !own.shared && !network[port].loopback;
                    firewalls.extend((is_gate && !own.subnet.is_host()).then_some(own.address));
                }
            }
            for chain in &network[device].chains {
                let redirects = |action: &Action| match action {
                    Action::Translate(translation) => translation.destination.address.is_some(),
                    other => matches!(other, Action::Unmodelled(_)),
                };
                for rule in chain.rules.iter().filter(|rule| redirects(&rule.action)) {
                    let (low, high) = rule_bounds(Bounds::ALL, &rule.when).range(Field::Dst);
                    let families = Family::BOTH.into_iter().filter(|&family| chain.covers(family));
                    redirected.extend(families.map(|family| (family, (low, high.min(family.max())))));
                }
            }
        }
        subnets.sort_unstable();
        subnets.dedup();
        let ends = subnets.iter().flat_map(|(subnet, _)| subnet_edges(*subnet));
        let is_sound = |device: DeviceId| network[device].doubted_subnets.is_empty();
        let sure = subnets.iter().filter(|(_, port)| is_sound(port.device)).map(|(subnet, _)| *subnet);
        let sure: Addresses = sure.collect();
        let doubted_on = network.device_ids().filter(|&device| !is_sound(device)).map(|device| {
            let had = network[device].interfaces.iter().flat_map(|own| &own.addresses);
            let had = had.filter(|own| !own.address.is_loopback()).map(|own| own.subnet);
            let all: Addresses = had.chain(network[device].doubted_subnets.iter().copied()).collect();
            (device, all.minus(&sure))
        });
        let doubted_on: Vec<_> = doubted_on.collect();
        let doubted: Addresses = doubted_on.iter().flat_map(|(_, own)| own.iter()).collect();
        Atlas {
            attached: sure.or(&doubted),
            doubted,
            doubted_on,
            edges: ends.collect(),
            owned: owned.into_iter().collect(),
            firewalls: firewalls.into_iter().collect(),
            redirected: redirected.into_iter().collect(),
            lengths: subnets.iter().map(|(subnet, _)| subnet.length()).collect(),
            subnets,
        }
    }

    /// The subnets that overlap an interval, each with the interfaces on it.
    pub fn subnets_over(
        &self,
        family: Family,
        (low, high): Interval,
    ) -> impl Iterator<Item = &[(Prefix, Port)]> {
        let start = netproof_sets::Address { family, bits: low };
        let from = move |prefix: Prefix| {
            &self.subnets[self.subnets.partition_point(|(subnet, _)| *subnet < prefix)..]
        };
        let enclosing = self
            .lengths
            .iter()
            .filter_map(move |&length| Prefix::new(start, length))
            .filter(move |prefix| prefix.first() < low);
        let enclosing = enclosing.filter_map(move |prefix| {
            from(prefix).chunk_by(|a, b| a.0 == b.0).next().filter(|group| group[0].0 == prefix)
        });
        let later = &self.subnets[self.subnets.partition_point(|(subnet, _)| subnet.network() < start)..];
        let inside = later
            .chunk_by(|a, b| a.0 == b.0)
            .take_while(move |group| group[0].0.family() == family && group[0].0.first() <= high);
        enclosing.chain(inside)
    }
}
