//! Routing instances as route tables, with their static routes.

use std::sync::Arc;

use netproof_model::control::Protocol;
use netproof_model::{Route, RouteGap, RouteTable, TableId, Target, Unknown};
use netproof_sets::{Address, Family, Prefix};
use rustc_hash::FxHashSet;

use super::hazards::NOT_MODELLED;
use super::routing::{Scope, route_attributes};
use super::syntax::Node;
use super::{Lowering, values};
use crate::shared::gaps;

/// Junos's default preference.
const STATIC: u32 = 5;

/// Statements that are read with the protocols, or concern only multicast or restarts.
#[rustfmt::skip]
const HARMLESS_OPTIONS: &[&str] = &[
    "router-id", "autonomous-system", "confederation", "martians", "multicast", "graceful-restart", "options",
    "nonstop-routing", "nsr-phantom-holdtime", "traceoptions", "route-distinguisher-id", "rib-groups", "multipath",
    "forwarding-table", "validation", "bmp", "ppm", "med-igp-update-interval",
    "route-record", "protect", "ipv6-router-id", "bgp-orf-cisco-mode", "source-routing", "interface-routes",
    "aggregate", "generate", "resolution", "instance-import", "instance-export", "auto-export",
];

#[rustfmt::skip]
const HARMLESS_IN_INSTANCE: &[&str] = &[
    "interface", "instance-type", "description", "route-distinguisher", "vrf-export", "vrf-table-label", "system",
    "no-vrf-propagate-ttl", "vrf-propagate-ttl", "no-vrf-advertise", "provider-tunnel", "vlan-id", "access",
    "access-profile", "service-type", "vtep-source-interface", "routing-interface", "switch-options",
    "vrf-import", "vrf-target", "protocols", "routing-options",
];

#[rustfmt::skip]
const ROUTE_SETTINGS: &[&str] = &[
    "next-hop", "qualified-next-hop", "next-table", "discard", "reject", "receive", "resolve", "no-resolve",
    "install", "no-install", "retain", "no-retain", "readvertise", "no-readvertise", "active", "passive",
    "preference", "preference2", "metric", "metric2", "tag", "tag2", "color", "community", "as-path",
    "bfd-liveness-detection", "description",
];

impl<'a> Lowering<'a> {
    pub(super) fn add_routes(&mut self) {
        let mut scopes = vec![Scope { table: TableId::MAIN, node: self.root }];
        for instance in self.root.each(&["routing-instances"]) {
            let table = self.add_table(instance.word());
            for name in instance.each(&["interface"]) {
                self.move_interface(name.word(), table);
            }
            scopes.push(Scope { table, node: instance });
        }
        if self.root.at(&["system", "management-instance"]).is_some() {
            let table = self.add_table("mgmt_junos");
            self.management_interface().into_iter().for_each(|port| self.move_interface(port, table));
        }
        self.device.add_connected_routes();
        self.add_far_ends();
        for scope in &scopes {
            self.share_interface_routes(scope.table, scope.node);
        }
        scopes.iter().for_each(|&scope| self.add_scope(scope));
        self.add_leaks(&scopes);
        scopes.into_iter().for_each(|scope| self.add_protocols(scope));
        self.add_leased_routes();
        self.add_inserted_routes();
    }

    fn add_table(&mut self, name: &'a str) -> TableId {
        let table = || RouteTable { name: name.to_owned(), ..RouteTable::default() };
        *self.tables.entry(name).or_insert_with(|| self.device.add_table(table()))
    }

    fn move_interface(&mut self, name: &str, table: TableId) {
        if let Some(id) = self.interface(name) {
            self.device.interfaces[id.index()].table = table;
        }
    }

    pub(super) fn instance(&self, name: &str) -> Option<TableId> {
        if matches!(name, "default" | "master") {
            Some(TableId::MAIN)
        } else {
            self.tables.get(name).copied()
        }
    }

    /// `inet.0` or `NAME.inet6.0`; `None` for a table that does not forward unicast IP.
    pub(super) fn rib(&self, name: &str) -> Option<(TableId, Family)> {
        let name = name.strip_suffix(".0")?;
        let (instance, family) = name.rsplit_once('.').unwrap_or(("default", name));
        self.instance(instance).zip(values::family(family))
    }

    fn share_interface_routes(&mut self, table: TableId, scope: Node<'a>) {
        for choice in scope.each(&["routing-options", "interface-routes", "rib-group"]) {
            let group = Node::latest(choice.children()).unwrap_or(choice);
            for (to, family) in self.shared_as_is(group, table, &[Protocol::Connected, Protocol::Local]) {
                let is_own = |route: &&Route| {
                    let leaked =
                        matches!(route.target, Target::Attached(id) if self.device[id].table != table);
                    route.prefix.family() == family && !leaked
                };
                let routes: Vec<Route> = self.device[table].routes.iter().filter(is_own).cloned().collect();
                self.device.tables[to.index()].routes.extend(routes);
            }
        }
    }

    /// `address A/32 destination B` attaches the one host B.
    fn add_far_ends(&mut self) {
        for (unit, _, settings) in self.families() {
            for end in settings.each(&["address"]).filter_map(|address| address.value(&["destination"])) {
                let (target, span) = (Target::Attached(unit.id), end.span());
                let route =
                    values::prefix(end.word()).map(|prefix| Route { prefix, target, preference: 0, span });
                let table = self.device[unit.id].table;
                self.device.tables[table.index()].routes.extend(route);
            }
        }
    }

    /// One lease stands for all those of its table.
    fn add_leased_routes(&mut self) {
        let mut done = FxHashSet::default();
        for (unit, family, _) in self.families() {
            let Some(lease) = unit.lease(family).filter(|_| self.device[unit.id].up) else { continue };
            if done.insert((self.device[unit.id].table, family)) {
                gaps::add_leased_route(&mut self.device, unit.id, family, lease.span());
            }
        }
    }

    pub(super) fn add_gap(&mut self, table: TableId, families: &[Family], node: Node<'a>, reason: &str) {
        let cause = self.unread(node, reason);
        let gaps = &mut self.device.tables[table.index()].gaps;
        for prefix in families.iter().map(|&family| Prefix::all(family)) {
            if gaps.iter().all(|gap| gap.prefix != prefix) {
                gaps.push(RouteGap { prefix, cause: cause.clone() });
            }
        }
    }

    fn add_scope(&mut self, scope: Scope<'a>) {
        self.add_martians(scope);
        let Scope { table, node: scope } = scope;
        if let Some(options) = scope.get("routing-options") {
            self.add_options(table, options);
        }
        // Such an instance's routes go into the main forwarding table. One with no type may be such.
        let kind = scope.value(&["instance-type"]);
        if kind.map_or(scope.has("interface"), |kind| kind.word() == "no-forwarding") {
            for table in [table, TableId::MAIN] {
                self.add_gap(
                    table,
                    &Family::BOTH,
                    kind.unwrap_or(scope),
                    "instances of the type `no-forwarding` are not modelled",
                );
            }
        }
        for statement in scope.statements().filter(|_| table != TableId::MAIN) {
            match statement.word() {
                "forwarding-options" => self.forwarding_options(statement),
                "vlans" | "bridge-domains" => self.switching_filters(statement),
                known if HARMLESS_IN_INSTANCE.contains(&known) => {}
                _ => self.add_gap(table, &Family::BOTH, statement, NOT_MODELLED),
            }
        }
    }

    fn add_options(&mut self, table: TableId, options: Node<'a>) {
        for option in options.statements() {
            match option.word() {
                "static" => self.add_static_routes(table, option),
                "rib" => {
                    for rib in option.children() {
                        if self.rib(rib.word()).is_some() {
                            self.add_options(table, rib);
                        }
                    }
                }
                "maximum-prefixes" | "maximum-paths" if !option.search("log-only").is_empty() => {}
                // Flow routes are filters, which BGP may also bring.
                "flow" => self.general_hazard(option),
                known if HARMLESS_OPTIONS.contains(&known) => {}
                _ => self.add_gap(table, &Family::BOTH, option, NOT_MODELLED),
            }
        }
    }

    fn add_static_routes(&mut self, table: TableId, block: Node<'a>) {
        let copies = block
            .value(&["rib-group"])
            .map(|group| self.shared_as_is(group, table, &[Protocol::Static]))
            .unwrap_or_default();
        for statement in
            block.statements().filter(|own| !matches!(own.word(), "route" | "defaults" | "rib-group"))
        {
            self.add_gap(table, &Family::BOTH, statement, NOT_MODELLED);
        }
        let odd_default =
            block.get("defaults").and_then(odd_setting).map(|odd| self.unread(odd, NOT_MODELLED));
        for node in block.each(&["route"]) {
            let Some(prefix) = values::route_prefix(node.word()) else {
                self.add_gap(table, &Family::BOTH, node, "this prefix cannot be read");
                continue;
            };
            if self.is_martian(table, prefix) {
                continue;
            }
            let routes = match odd_default.clone() {
                Some(cause) => self.unknown_route(prefix, node, cause),
                None => self.static_route((table, prefix), node, block.get("defaults")),
            };
            for route in routes {
                for &(to, _) in copies.iter().filter(|(_, family)| *family == prefix.family()) {
                    let copy = self.resolved(&route, table);
                    self.device.tables[to.index()].routes.extend(copy);
                }
                self.device.tables[table.index()].routes.push(route);
            }
        }
    }

    /// A route as it works in another table: its gateway is still found in its own.
    fn resolved(&self, route: &Route, table: TableId) -> Option<Route> {
        let target = match route.target {
            Target::Neighbor(gateway) | Target::Recursive(gateway) => {
                let attached = self.device.interface_ids().find(|&id| {
                    let own = &self.device[id];
                    own.up
                        && own.table == table
                        && own.addresses.iter().any(|own| own.subnet.contains(gateway))
                });
                let description = "the route's own table leads to its gateway";
                let doubt = || Target::Unknown(Arc::new(Unknown::new("route", description, route.span)));
                let recursive = matches!(route.target, Target::Recursive(_));
                attached.map(|id| Target::Interface(id, Some(gateway))).or_else(|| recursive.then(doubt))?
            }
            ref other => other.clone(),
        };
        Some(Route { target, ..route.clone() })
    }

    /// What the protocols make of it is unknown too, as its preference and attributes are.
    fn unknown_route(&mut self, prefix: Prefix, node: Node<'a>, cause: Arc<Unknown>) -> Vec<Route> {
        self.device.control.doubts.push((prefix, cause.clone()));
        vec![Route { prefix, target: Target::Unknown(cause), preference: 1, span: node.span() }]
    }

    fn static_route(
        &mut self,
        (table, prefix): (TableId, Prefix),
        node: Node<'a>,
        defaults: Option<Node<'a>>,
    ) -> Vec<Route> {
        let is_on = |on: &str, off: &str| {
            let stated = |node: Node<'a>| Node::latest(node.get(on).into_iter().chain(node.get(off)));
            stated(node).or_else(|| stated(defaults?)).map(|switch| switch.word() == on)
        };
        if is_on("readvertise", "no-readvertise") == Some(false) {
            self.withheld.push((table, prefix, node.span()));
        } else if is_on("install", "no-install") == Some(false) && self.exports_routes() {
            self.doubt_within([prefix], node, "a route that is exported and not installed is not modelled");
        }
        if is_on("install", "no-install") == Some(false) {
            return Vec::new();
        }
        let recursive = is_on("resolve", "no-resolve") == Some(true);
        if let Some(odd) = odd_setting(node) {
            let cause = self.unread(odd, NOT_MODELLED);
            return self.unknown_route(prefix, node, cause);
        }

        let mut routes = Vec::new();
        let kinds = ["next-hop", "next-table", "discard", "reject", "receive"];
        if let Some(kind) = Node::latest(node.statements().filter(|own| kinds.contains(&own.word()))) {
            match kind.word() {
                "discard" => routes.push((Target::Discard, kind)),
                "reject" => routes.push((Target::Unreachable, kind)),
                "receive" => routes.push((Target::Local, kind)),
                "next-table" => {
                    let table = kind.value(&[]).and_then(|rib| self.rib(rib.word()));
                    let unknown = || Target::Unknown(self.unread(kind, "no such table forwards IP packets"));
                    routes.push((table.map_or_else(unknown, |(table, _)| Target::Table(table)), kind));
                }
                _ => routes
                    .extend(kind.children().filter_map(|hop| Some((self.next_hop(hop, recursive)?, hop)))),
            }
        }
        for hop in node.each(&["qualified-next-hop"]) {
            routes.extend(self.next_hop(hop, recursive).map(|target| (target, hop)));
        }
        let needs_next_hop = node.has("next-hop") || node.has("qualified-next-hop");
        let mut routes = self.rank_next_hops(prefix, routes, [Some(node), defaults]);
        if needs_next_hop && is_on("passive", "active") == Some(true) {
            let cause =
                Unknown::new("route", "a passive route that has no next hop takes the packet", node.span());
            let preference = routes.last().map_or(STATIC.into(), |last| last.preference + 1);
            routes.push(Route {
                prefix,
                target: Target::Unknown(Arc::new(cause)),
                preference,
                span: node.span(),
            });
        }
        routes
    }

    /// The metric settles ties of preference, so a next hop that loses by it gets the next preference.
    fn rank_next_hops(
        &mut self,
        prefix: Prefix,
        hops: Vec<(Target, Node<'a>)>,
        outer: [Option<Node<'a>>; 2],
    ) -> Vec<Route> {
        let levels = |hop| [Some(hop)].into_iter().chain(outer).flatten();
        let rank = |hop| {
            let of = |word| levels(hop).find_map(|own| setting(own, word));
            (of("preference").unwrap_or(STATIC), of("metric").unwrap_or(0))
        };
        let mut ranked: Vec<_> = hops.into_iter().map(|(target, hop)| (rank(hop), target, hop)).collect();
        ranked.sort_by_key(|own| own.0);
        let (mut routes, mut least) = (Vec::new(), 0);
        for equals in ranked.chunk_by(|a, b| a.0 == b.0) {
            let preference = equals.iter().map(|own| u64::from(own.0.0)).fold(least, u64::max);
            least = preference + 1;
            for (_, target, hop) in equals {
                routes.push(Route { prefix, target: target.clone(), preference, span: hop.span() });
                match route_attributes(Protocol::Static, levels(*hop)) {
                    Some(own) => self.device.control.static_attributes.push((prefix, hop.span(), own)),
                    None => self.doubt_within([prefix], *hop, "an attribute of this route cannot be read"),
                }
            }
        }
        routes
    }

    fn exports_routes(&self) -> bool {
        let scopes = self.root.each(&["routing-instances"]).chain([self.root]);
        let mut protocols = scopes.flat_map(|scope| scope.each(&["protocols"]));
        protocols.any(|own| matches!(own.word(), "bgp" | "ospf" | "ospf3" | "isis"))
    }

    /// `None` if it names an interface that carries no IP, which leaves the route unusable.
    fn next_hop(&mut self, hop: Node<'a>, recursive: bool) -> Option<Target> {
        let qualified = hop.parent().word() == "qualified-next-hop";
        match (hop.word().parse::<Address>(), hop.value(&["interface"])) {
            _ if !qualified && !hop.is_leaf() => Some(Target::Unknown(self.unread(hop, NOT_MODELLED))),
            (Ok(gateway), Some(name)) => Some(Target::Interface(self.interface(name.word())?, Some(gateway))),
            (Ok(gateway), None) if recursive => Some(Target::Recursive(gateway)),
            (Ok(gateway), None) => Some(Target::Neighbor(gateway)),
            _ if hop.word().starts_with(char::is_alphabetic) && !hop.word().contains("::") => {
                Some(Target::Interface(self.interface(hop.word())?, None))
            }
            _ => Some(Target::Unknown(self.unread(hop, "this next hop cannot be read"))),
        }
    }
}

/// A setting of a static route, or of their defaults, that cannot be read.
fn odd_setting(node: Node<'_>) -> Option<Node<'_>> {
    let bad_number =
        |own: &Node| matches!(own.word(), "preference" | "metric") && setting(node, own.word()).is_none();
    node.statements().find(|own| !ROUTE_SETTINGS.contains(&own.word()) || bad_number(own))
}

fn setting(node: Node<'_>, word: &str) -> Option<u32> {
    node.value(&[word])?.word().parse().ok()
}
