//! Route tables, and the checks that consult them.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::control::{Attributes, Origin};
use netproof_model::{
    Action, Atom, InterfaceId, Route, RouteGap, RouteTable, Rule, Stage, TableId, Target, Unknown, Unread,
    header, unknown,
};
use netproof_sets::{Address, Family, Field, Formula, Prefix, Test};
use netproof_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowering, crosses};
use crate::ios::config::{AddressValue, Direction, StaticRoute};
use crate::ios::flavor::Flavor;
use crate::ios::interface_name::is_kind;

/// A route of this administrative distance is never installed.
const UNUSABLE: u8 = 255;
/// The distance of a default route from DHCP.
const LEASED: u64 = 254;

impl<'c, 'a> Lowering<'c, 'a> {
    pub(super) fn table(&mut self, vrf: Option<&'a str>) -> TableId {
        let Some(vrf) = vrf.filter(|vrf| *vrf != "default") else { return TableId::MAIN };
        *self.tables.entry(vrf).or_insert_with(|| {
            self.device.add_table(RouteTable { name: vrf.to_owned(), ..RouteTable::default() })
        })
    }

    pub(super) fn add_route(
        &mut self,
        table: TableId,
        prefix: Prefix,
        target: Target,
        preference: u64,
        span: Span,
    ) {
        self.device.tables[table.index()].routes.push(Route { prefix, target, preference, span });
    }

    pub(super) fn add_routes(&mut self) {
        let config = self.config;
        let routes = |family: Family| {
            config.routing[family as usize].unwrap_or(match config.flavor {
                Flavor::Ios => family == Family::V4,
                Flavor::Eos => false,
                Flavor::Nxos | Flavor::NxosOrEos => true,
            })
        };
        let in_some_vrf = |family| config.vrf_routing.iter().any(|&(_, own, on)| on && own == family);
        self.device.forwards.retain(|&family| routes(family) || in_some_vrf(family));

        self.device.add_connected_routes();
        for table in &mut self.device.tables {
            // A virtual address shares the subnet of a real one.
            let mut seen = FxHashSet::default();
            table.routes.retain(|route| {
                if let Target::Attached(id) = route.target { seen.insert((route.prefix, id)) } else { true }
            });
        }
        // Without `ip routing`, IOS is a host: it ignores its routes and uses the default gateway.
        let is_host = config.flavor == Flavor::Ios && !routes(Family::V4);
        // On EOS the metric settles a tie of distances, so a route that loses by it gets the next distance.
        let mut ranks = FxHashMap::<_, BTreeSet<u32>>::default();
        for route in config.routes.iter().filter(|route| route.metric > 0) {
            ranks.entry((route.vrf, route.prefix, route.distance)).or_default();
        }
        for route in &config.routes {
            ranks
                .get_mut(&(route.vrf, route.prefix, route.distance))
                .map(|metrics| metrics.insert(route.metric));
        }
        for route in config
            .routes
            .iter()
            .filter(|route| route.distance != UNUSABLE && !(is_host && route.family == Family::V4))
        {
            let metrics = ranks.get(&(route.vrf, route.prefix, route.distance));
            let better = metrics.map_or(0, |metrics| metrics.range(..route.metric).count());
            self.add_static_route(route, u64::from(route.distance) + better as u64);
        }
        if let Some((gateway, span)) = config.default_gateway.filter(|_| is_host) {
            self.add_route(TableId::MAIN, Prefix::all(Family::V4), Target::Neighbor(gateway), 1, span);
        }
        if let (Some((_, span)), Some(doubt)) = (config.default_gateway, self.may_not_route()) {
            self.add_route(TableId::MAIN, Prefix::all(Family::V4), Target::Unknown(Arc::new(doubt)), 1, span);
        }
        self.add_address_tags();
        self.add_nat_routes();
        self.add_routes_of_unknown_addresses();
        self.add_protocol_gaps();
    }

    fn add_tag(&mut self, prefix: Prefix, span: Span, tag: u32) {
        let attributes = Attributes { tag, origin: Origin::Incomplete, ..Attributes::default() };
        self.device.control.static_attributes.push((prefix, span, attributes));
    }

    /// NX-OS tags the routes of an address.
    fn add_address_tags(&mut self) {
        for assigned in self.ports.clone().into_iter().flat_map(|port| &port.settings.addresses) {
            if let (AddressValue::Primary(_, subnet) | AddressValue::Secondary(_, subnet), Some(tag)) =
                (assigned.value, assigned.tag)
            {
                self.add_tag(subnet, assigned.span, tag);
            }
        }
    }

    fn add_static_route(&mut self, route: &'c StaticRoute<'a>, distance: u64) {
        let table = self.table(route.vrf);
        let Some(prefix) = route.prefix else {
            return self.add_gap(table, route.family, Unknown::unread(route.span));
        };
        route.tag.into_iter().for_each(|tag| self.add_tag(prefix, route.span, tag));
        if route.garbled {
            self.device.control.doubts.push((prefix, Arc::new(Unknown::unread(route.span))));
        }
        let doubt =
            |kind, description| Target::Unknown(Arc::new(Unknown::new(kind, description, route.span)));
        let target = match (&route.interface, route.gateway) {
            _ if route.unread => Target::Unknown(Arc::new(Unknown::unread(route.span))),
            _ if route.tracked => doubt("track", "the object that the route tracks is up"),
            (Some(name), _) if is_kind(name, "Null") => Target::Discard,
            (Some(name), gateway) => Target::Interface(self.interface(name, route.span), gateway),
            (None, Some(gateway)) => {
                let gateway_table = route.gateway_vrf.map_or(table, |vrf| self.table(Some(vrf)));
                if gateway_table == table && !route.permanent {
                    Target::Recursive(gateway)
                } else {
                    match self.interface_towards(gateway_table, gateway) {
                        Some(interface) => Target::Interface(interface, Some(gateway)),
                        None if gateway_table == table => Target::Recursive(gateway),
                        None => doubt("route", "the other VRF has a route to the next hop"),
                    }
                }
            }
            (None, None) => return,
        };
        if route.permanent {
            self.device.tables[table.index()].permanent.entry(prefix).or_default().push(target.clone());
        }
        self.add_route(table, prefix, target, distance, route.span);
    }

    /// The interface with a subnet that holds the address; one that is up, if there is a choice.
    pub(super) fn interface_towards(&self, table: TableId, address: Address) -> Option<InterfaceId> {
        let attached = |id: &InterfaceId| {
            self.device[*id].table == table
                && self.device[*id].addresses.iter().any(|own| own.subnet.contains(address))
        };
        self.device.interface_ids().filter(attached).min_by_key(|&id| !self.device[id].up)
    }

    fn add_routes_of_unknown_addresses(&mut self) {
        for port in self.live_ports().filter(|port| !port.switched).collect::<Vec<_>>() {
            let table = self.device[port.id].table;
            if let Some(span) = port.settings.default_by_peer {
                self.add_route(table, Prefix::all(Family::V4), Target::Interface(port.id, None), 1, span);
            }
            for assigned in &port.settings.addresses {
                match assigned.value {
                    AddressValue::Eui64(subnet) => {
                        self.add_route(table, subnet, Target::Attached(port.id), 0, assigned.span)
                    }
                    AddressValue::Leased => self.add_leased_route(port.id, assigned.family, assigned.span),
                    AddressValue::Unread => {
                        self.add_gap(table, assigned.family, Unknown::unread(assigned.span))
                    }
                    _ => {}
                }
            }
        }
    }

    /// A leased subnet is taken to overlap no prefix that the file routes, the default apart.
    fn add_leased_route(&mut self, interface: InterfaceId, family: Family, span: Span) {
        let (table, everything) = (self.device[interface].table, Prefix::all(family));
        let best = self.device[table]
            .routes
            .iter()
            .filter(|route| route.prefix == everything)
            .min_by_key(|route| route.preference);
        if best.is_some_and(|route| matches!(route.target, Target::Interface(out, _) if out == interface)) {
            return;
        }
        let preference = best.map_or(LEASED, |route| route.preference);
        let description = format!(
            "{} is given a subnet or a route that holds the destination",
            self.device[interface].name
        );
        self.add_route(
            table,
            everything,
            Target::Unknown(Arc::new(Unknown::new("address", description, span))),
            preference,
            span,
        );
    }

    fn has_gap(&self, table: TableId, family: Family) -> bool {
        self.device[table].gaps.iter().any(|gap| gap.prefix == Prefix::all(family))
    }

    pub(super) fn add_gap(&mut self, table: TableId, family: Family, cause: Unknown) {
        if !self.has_gap(table, family) {
            self.device.tables[table.index()]
                .gaps
                .push(RouteGap { prefix: Prefix::all(family), cause: Arc::new(cause) });
        }
    }

    fn add_protocol_gaps(&mut self) {
        let learns = |protocol: &str, span| {
            Unknown::new("routing", format!("{protocol} gives a route to the destination"), span)
        };
        for process in &self.config.processes {
            for &vrf in &process.vrfs {
                let table = self.table(vrf);
                process
                    .families
                    .iter()
                    .for_each(|&family| self.add_gap(table, family, learns(process.protocol, process.span)));
            }
        }
        // Such a line starts its process even if the file has no `router` block.
        for port in self.live_ports().collect::<Vec<_>>() {
            let table = self.device[port.id].table;
            for &(family, span) in &port.settings.protocols {
                if !self.has_gap(table, family) {
                    self.add_gap(table, family, learns("RIP", span));
                    self.device.unread.push(Unread { span, reason: "RIP is not simulated".to_owned() });
                }
            }
        }
    }

    /// Most Catalyst switches route only with `ip routing`. Others, like routers, route without showing it.
    fn may_not_route(&self) -> Option<Unknown> {
        let config = self.config;
        let is_switch = config.is_catalyst
            || config.default_gateway.is_some() && self.ports.iter().any(|port| port.switched);
        // A device that does not route refuses a `router` block.
        let is_settled = config.routing[Family::V4 as usize].is_some()
            || config.protocols.processes.iter().next().is_some()
            || !config.processes.is_empty();
        (config.flavor == Flavor::Ios && is_switch && !is_settled)
            .then(|| Unknown::new("platform", "this switch routes without `ip routing`", self.device.span))
    }

    pub(super) fn switch_that_may_not_route(&mut self) -> Option<Stage> {
        let when = header(Test::family(Family::V4)).and(!unknown(self.may_not_route()?));
        self.internal("a switch without routing", vec![Rule::new(when, Action::Deny, self.device.span)])
    }

    /// EOS turns routing on for each VRF by itself.
    pub(super) fn vrfs_that_do_not_route(&mut self) -> Option<Stage> {
        if self.config.flavor != Flavor::Eos {
            return None;
        }
        let mut rules = Vec::new();
        for &family in &self.device.forwards {
            let routes = |vrf: Option<&str>| match vrf {
                None => self.config.routing[family as usize] == Some(true),
                Some(vrf) => self
                    .config
                    .vrf_routing
                    .iter()
                    .rfind(|(name, own, _)| (*name, *own) == (vrf, family))
                    .is_some_and(|(.., on)| *on),
            };
            for port in self.live_ports().filter(|port| !routes(port.settings.vrf)) {
                let when = crosses(Direction::In, [port.id]).and(header(Test::family(family)));
                rules.push(Rule::new(when, Action::Deny, port.settings.span));
            }
        }
        self.internal("VRFs without routing", rules)
    }

    pub(super) fn source_checks(&mut self) -> Option<Stage> {
        let mut rules = Vec::new();
        for port in self.live_ports() {
            for check in &port.settings.source_checks {
                let exempt = check
                    .exempt
                    .map_or(Formula::FALSE, |name| self.permitted_by((check.family, name), check.span));
                // DHCP requests pass.
                let unaddressed = [(Field::Src, 0), (Field::Dst, Family::V4.max())]
                    .map(|(field, bits)| header(Test::address(field, Address { family: Family::V4, bits })));
                let fails = Formula::all([
                    crosses(Direction::In, [port.id]),
                    header(Test::family(check.family)),
                    !Formula::Atom(Atom::Route(check.route.clone())),
                    !Formula::all(unaddressed),
                    !exempt,
                ]);
                rules.push(Rule::new(fails, Action::Deny, check.span));
            }
        }
        self.internal("reverse-path check", rules)
    }
}
