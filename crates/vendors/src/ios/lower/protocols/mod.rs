//! Routing protocols: each process's lines are replayed over its platform's defaults.

mod bgp;
mod eigrp;
mod isis;
mod keys;
mod leaks;
mod links;
mod neighbors;
mod ospf;
mod redistribution;
mod surroundings;

use std::sync::Arc;

use netproof_model::control::Control;
use netproof_model::{Device, InterfaceAddress, InterfaceId, TableId, Unknown, Unread};
use netproof_sets::{Family, Prefix};
use netproof_source::Span;
use rustc_hash::FxHashMap;

use self::surroundings::Configured;
use super::Lowering;
use super::interfaces::Port;
use crate::cisco::routing::{Filters, Policies};
use crate::cisco::{Catalog, Folded};
use crate::ios::config::{AccessList, IosConfig, ListName};
use crate::ios::flavor::Flavor;
use crate::ios::protocols::{Kind, Line, PortSetting, Process, Setting, VrfName};

struct Routing<'r, 'a> {
    config: &'r IosConfig<'a>,
    /// Never the one that stands for two.
    flavor: Flavor,
    device: &'r Device,
    /// Those that are up, by their table.
    ports: FxHashMap<TableId, Vec<Port<'r, 'a>>>,
    tables: &'r FxHashMap<&'a str, TableId>,
    configured: &'r Configured<'r, 'a>,
    policies: Policies<'r, 'a>,
    control: Control,
    /// Lines that turn out not to be modelled, and the routes that each could change.
    doubts: Vec<(Prefix, Span)>,
}

/// A process in one VRF and family.
#[derive(Clone, Copy)]
struct Instance<'r, 'a> {
    kind: Kind,
    name: &'a str,
    vrf: VrfName<'a>,
    table: TableId,
    family: Family,
    /// Whether the lines outside any family's block are for this family too.
    takes_all: bool,
    /// Those of every family.
    all_lines: &'r [Line<Setting<'a>>],
    span: Span,
}

impl<'r, 'a> Instance<'r, 'a> {
    fn lines(self) -> impl DoubleEndedIterator<Item = (&'r Setting<'a>, Span)> {
        let applies = move |line: &&Line<Setting>| match (line.family, &line.setting) {
            (Some(family), _) => family == self.family,
            (
                None,
                Setting::Redistribute(_)
                | Setting::Filter(..)
                | Setting::DefaultRoute(_)
                | Setting::LeakDown(_)
                | Setting::LeakUp(_),
            )
            | (
                None,
                Setting::MaxPaths(_)
                | Setting::Distances(_)
                | Setting::TableMap(_)
                | Setting::DefaultMetric(_),
            ) => self.takes_all,
            (None, _) => true,
        };
        self.all_lines.iter().filter(applies).map(|line| (&line.setting, line.span))
    }

    /// What `pick` finds in the last line that it accepts.
    fn last<T>(self, pick: impl Fn(&'r Setting<'a>) -> Option<T>) -> Option<T> {
        self.lines().rev().find_map(|(setting, _)| pick(setting))
    }

    fn has(self, wanted: impl Fn(&Setting) -> bool) -> bool {
        self.lines().any(|(setting, _)| wanted(setting))
    }

    fn distances(self, mut distances: [u32; 3]) -> [u32; 3] {
        for (setting, _) in self.lines() {
            if let Setting::Distances(given) = setting {
                distances = std::array::from_fn(|at| given[at].unwrap_or(distances[at]));
            }
        }
        distances
    }
}

/// The value of the last setting of an instance or port that has this form.
macro_rules! last {
    ($owner:expr, $form:pat => $value:expr) => {
        $owner.last(|setting| if let $form = setting { Some($value) } else { None })
    };
}
use last;

impl<'c, 'a> Lowering<'c, 'a> {
    pub(super) fn add_protocols(
        &mut self,
        filters: &Filters<'a>,
        lists: &Catalog<ListName<'a>, AccessList<'a>>,
        text: &'a Folded,
    ) {
        let (config, protocols) = (self.config, &self.config.protocols);
        let named =
            protocols.processes.iter().flat_map(|(_, process)| process.vrfs.iter().map(|(&vrf, _)| vrf));
        for vrf in named.chain(protocols.vrfs.iter().map(|(&vrf, _)| Some(vrf))) {
            self.table(vrf);
        }
        if protocols.processes.iter().next().is_some() {
            self.lend_addresses();
        }
        let mut ports = FxHashMap::<_, Vec<_>>::default();
        self.live_ports()
            .filter(|port| !port.switched)
            .for_each(|port| ports.entry(self.device[port.id].table).or_default().push(port));
        let configured = Configured { lists, interfaces: &self.interfaces, text, flavor: config.flavor };
        let flavor = match config.flavor {
            Flavor::NxosOrEos if protocols.nests_peers || names_processes_on_interfaces(config) => {
                Flavor::Nxos
            }
            Flavor::NxosOrEos => Flavor::Eos,
            known => known,
        };
        let mut routing = Routing {
            config,
            flavor,
            device: &self.device,
            ports,
            tables: &self.tables,
            configured: &configured,
            policies: Policies::new(filters, &configured),
            control: Control::default(),
            doubts: Vec::new(),
        };
        routing.add_processes();
        let Routing { policies, mut control, doubts, .. } = routing;
        let (policies, unread) = policies.into_parts();
        control.policies = policies;
        control.static_attributes = std::mem::take(&mut self.device.control.static_attributes);
        control.doubts.append(&mut self.device.control.doubts);
        let reason = "a prefix peer without `remote-as` is not modelled";
        let open = control.unmodelled_neighbors.iter().map(|own| own.cause.span);
        self.device.unread.extend(open.map(|span| Unread { span, reason: reason.to_owned() }));
        self.device.control = control;
        self.device.unread.extend(unread);

        let reason = "this routing command is not modelled";
        self.device.unread.extend(doubts.iter().map(|&(_, span)| Unread { span, reason: reason.to_owned() }));
        let doubts = protocols.doubts.iter().chain(&doubts);
        self.device
            .control
            .doubts
            .extend(doubts.map(|&(prefix, span)| (prefix, Arc::new(Unknown::unread(span)))));
        self.add_vpn_gaps();
    }

    /// Gives each unnumbered interface the address that its neighbours know it by.
    fn lend_addresses(&mut self) {
        for port in &self.ports {
            let lender = last!(port, PortSetting::Unnumbered(name) => name)
                .and_then(|name| self.interfaces.get(name.as_str()));
            if let Some(lent) = lender.and_then(|&lender| primary_address(&self.device, lender, Family::V4)) {
                let borrowed = InterfaceAddress { subnet: Prefix::host(lent.address), shared: true, ..lent };
                self.device.interfaces[port.id.index()].addresses.insert(0, borrowed);
            }
        }
    }
}

impl<'r, 'a> Routing<'r, 'a> {
    fn add_processes(&mut self) {
        let processes = &self.config.protocols.processes;
        for (&(kind, name), process) in processes.iter() {
            if kind == Kind::Bgp {
                self.add_bgp(name, process);
                continue;
            }
            for instance in self.instances(kind, name, process) {
                self.add_igp(instance);
            }
        }
        self.add_implied_processes();
        self.doubt_missing_ids();
    }

    /// A process does not start without a router id, but one may come from an address that the file lacks.
    fn doubt_missing_ids(&mut self) {
        let Control { ospf, eigrp, bgp, doubts, .. } = &mut self.control;
        let ospf = ospf
            .iter()
            .filter(|own| !own.interfaces.is_empty())
            .map(|own| (own.router_id, own.family, own.span));
        let eigrp = eigrp
            .iter()
            .filter(|own| !own.interfaces.is_empty())
            .map(|own| (own.router_id, own.family, own.span));
        let bgp = bgp.iter().filter(|own| !own.neighbors.is_empty());
        let bgp = bgp.flat_map(|own| Family::BOTH.map(|family| (own.router_id, family, own.span)));
        for (_, family, span) in ospf.chain(eigrp).chain(bgp).filter(|(id, ..)| *id == 0) {
            let cause = Unknown::new("address", "the process finds an IPv4 address for its router id", span);
            doubts.push((Prefix::all(family), Arc::new(cause)));
        }
    }

    fn add_igp(&mut self, instance: Instance<'r, 'a>) {
        match instance.kind {
            _ if instance.has(|setting| matches!(setting, Setting::Shutdown)) => {}
            Kind::Ospfv3 if instance.family == Family::V4 => {
                self.doubts.push((Prefix::all(Family::V4), instance.span))
            }
            Kind::Ospf | Kind::Ospfv3 => self.add_ospf(instance),
            Kind::Isis => self.add_isis(instance),
            _ => self.add_eigrp(instance),
        }
    }

    /// On IOS, `ip ospf 1 area 0` starts the process even if the file has no `router` block.
    fn add_implied_processes(&mut self) {
        let mut implied = Catalog::default();
        for (_, settings) in self.config.interfaces.iter().filter(|_| self.flavor == Flavor::Ios) {
            for line in &settings.routing {
                if let PortSetting::Protocol(kind @ (Kind::Ospf | Kind::Ospfv3), Some(name), _) = line.setting
                    && self.config.protocols.processes.get(&(kind, name)).is_none()
                {
                    implied.open((kind, name, settings.vrf, line.family.unwrap_or(Family::V6)), || line.span);
                }
            }
        }
        for ((kind, name, vrf, family), span) in implied.into_items() {
            self.add_igp(Instance {
                kind,
                name,
                vrf,
                table: self.table(vrf),
                family,
                takes_all: true,
                all_lines: &[],
                span,
            });
        }
    }

    fn instances(&self, kind: Kind, name: &'a str, process: &'r Process<'a>) -> Vec<Instance<'r, 'a>> {
        let own_family = match kind {
            Kind::Ospfv3 => Family::V6,
            Kind::Eigrp(family) => family,
            _ => Family::V4,
        };
        let mut instances = Vec::new();
        for (&vrf, all_lines) in process.vrfs.iter() {
            for family in Family::BOTH {
                let heading = all_lines.iter().find(|line| line.family == Some(family));
                let runs = match kind {
                    Kind::Isis => self.flavor != Flavor::Eos || heading.is_some(),
                    _ => family == own_family || heading.is_some(),
                };
                let takes_all = family == own_family || self.flavor == Flavor::Eos;
                let span = heading.or(all_lines.first()).map_or(process.span, |line| line.span);
                instances.extend(runs.then(|| Instance {
                    kind,
                    name,
                    vrf,
                    table: self.table(vrf),
                    family,
                    takes_all,
                    all_lines,
                    span,
                }));
            }
        }
        instances
    }

    fn table(&self, vrf: VrfName) -> TableId {
        vrf.and_then(|vrf| self.tables.get(vrf).copied()).unwrap_or(TableId::MAIN)
    }

    /// For IOS, NX-OS and EOS.
    fn by_platform<T: Copy>(&self, [ios, nxos, eos]: [T; 3]) -> T {
        match self.flavor {
            Flavor::Ios => ios,
            Flavor::Nxos => nxos,
            _ => eos,
        }
    }

    fn router_id(&self, instance: Instance) -> u32 {
        last!(instance, Setting::RouterId(id) => *id)
            .unwrap_or_else(|| self.automatic_router_id(instance.table))
    }

    /// Loopbacks come first. Among equals NX-OS takes the first interface, the others the highest address.
    fn automatic_router_id(&self, table: TableId) -> u32 {
        let candidates = self.ports.get(&table).into_iter().flatten().rev().filter_map(|port| {
            Some((
                self.device[port.id].loopback,
                primary_address(self.device, port.id, Family::V4)?.address.bits as u32,
            ))
        });
        let best = candidates.max_by_key(|&(loopback, address)| {
            (loopback, if self.flavor == Flavor::Nxos { 0 } else { address })
        });
        best.map_or(0, |(_, address)| address)
    }

    /// Of an interior protocol.
    fn max_paths(&self, instance: Instance) -> u32 {
        let ios = if instance.family == Family::V6 { 16 } else { 4 };
        last!(instance, Setting::MaxPaths(count) => *count).unwrap_or(self.by_platform([ios, 8, 128]))
    }
}

fn primary_address(device: &Device, interface: InterfaceId, family: Family) -> Option<InterfaceAddress> {
    device[interface].addresses.iter().find(|own| own.address.family == family).copied()
}

/// As NX-OS does, and EOS does only for IS-IS.
fn names_processes_on_interfaces(config: &IosConfig) -> bool {
    let mut lines = config.interfaces.iter().flat_map(|(_, interface)| &interface.routing);
    lines.any(|line| {
        line.family == Some(Family::V4) && matches!(line.setting, PortSetting::Protocol(_, Some(_), _))
    })
}
