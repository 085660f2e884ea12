//! Which routes of a device are usable, and which of those win.

use std::ops::Range;
use std::sync::Arc;

use netproof_model::control::{Attributes, Protocol};
use netproof_model::{Device, InterfaceId, Route, RouteGap, TableId, Target, Unknown};
use netproof_sets::{Address, Prefix};
use netproof_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::policy::Reader;
use crate::rib::{Exit, Hops, Installed, Rib, enclosing};

type Exits = SmallVec<[Exit; 1]>;

enum Progress {
    /// With the best that a protocol offers.
    Waiting(Option<Installed>),
    Resolving,
    Done(Option<Installed>),
}

/// The candidates for one prefix.
struct Group {
    prefix: Prefix,
    /// Positions among the table's configured routes.
    configured: Range<usize>,
    progress: Progress,
}

/// Far more levels of recursion than any router follows.
const MAX_RECURSION: usize = 100;

pub struct Selection<'a> {
    device: &'a Device,
    /// For each table, its configured routes by prefix and preference.
    routes: Vec<Vec<&'a Route>>,
    groups: Vec<Vec<Group>>,
    /// Routes that other devices may or may not send, in every table.
    doubts: &'a [RouteGap],
    table_doubts: &'a [(TableId, RouteGap)],
    unknown_defaults: FxHashMap<(TableId, Prefix), Option<Arc<Unknown>>>,
    /// Those of every interface, in order.
    subnets: Vec<(Prefix, InterfaceId)>,
    attributes: FxHashMap<(Prefix, Span), &'a Attributes>,
    shared: FxHashMap<Hops, Arc<Hops>>,
    /// The tables that are finished, or begun (`None`).
    tables: FxHashMap<TableId, Option<Rib>>,
    depth: usize,
}

impl<'a> Selection<'a> {
    /// `learned` has a list for each table, or fewer.
    pub fn new(
        device: &'a Device,
        learned: Vec<Vec<Installed>>,
        doubts: &'a [RouteGap],
        table_doubts: &'a [(TableId, RouteGap)],
    ) -> Selection<'a> {
        let (mut routes, mut groups, mut learned) = (Vec::new(), Vec::new(), learned.into_iter());
        for table in &device.tables {
            let mut sorted: Vec<&Route> = table.routes.iter().collect();
            sorted.sort_by_key(|route| (route.prefix, route.preference));
            groups.push(grouped(&sorted, learned.next().unwrap_or_default()));
            routes.push(sorted);
        }
        let attributes = device
            .control
            .static_attributes
            .iter()
            .map(|(prefix, span, attributes)| ((*prefix, *span), attributes))
            .collect();
        let subnets_of = |id: InterfaceId| device[id].addresses.iter().map(move |own| (own.subnet, id));
        let mut subnets: Vec<_> = device.interface_ids().flat_map(subnets_of).collect();
        subnets.sort_unstable();
        Selection {
            device,
            subnets,
            routes,
            groups,
            doubts,
            table_doubts,
            unknown_defaults: FxHashMap::default(),
            attributes,
            shared: FxHashMap::default(),
            tables: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn all(mut self) -> Vec<Rib> {
        (0..self.device.tables.len()).map(|table| self.table(TableId::new(table))).collect()
    }

    fn gaps(&self, table: TableId) -> impl Iterator<Item = &'a RouteGap> + use<'a> {
        let learns = !self.doubts.is_empty()
            && (self.device.vrfs().contains(&table)
                || self.device.control.copies.iter().any(|copy| copy.to == table));
        let own = self.table_doubts.iter().filter(move |own| own.0 == table).map(|own| &own.1);
        self.device[table].gaps.iter().chain(if learns { self.doubts } else { &[] }).chain(own)
    }

    /// The table's winning routes, with its gaps marked unknown.
    fn table(&mut self, table: TableId) -> Rib {
        let groups = self.groups[table.index()].len();
        let mut selected = Vec::with_capacity(groups);
        selected.extend((0..groups).filter_map(|group| self.group(table, group, 0)));
        for gap in self.gaps(table) {
            let unknown = Hops::of([Exit::Unknown(gap.cause.clone())]);
            let start =
                selected.binary_search_by_key(&gap.prefix, |route| route.prefix).unwrap_or_else(|at| {
                    selected.insert(
                        at,
                        Installed::new(
                            gap.prefix,
                            unknown.clone(),
                            gap.cause.span,
                            Protocol::Static,
                            u32::MAX,
                        ),
                    );
                    at
                });
            let inside = selected[start..].iter_mut().take_while(|route| gap.prefix.covers(route.prefix));
            for route in inside.filter(|route| !route.hops.is_direct()) {
                route.hops = route.hops.doubted(&gap.cause);
            }
        }
        Rib(if selected.iter().any(|route| next_table(route).is_some()) {
            self.splice(selected)
        } else {
            selected
        })
    }

    /// Replaces each route to another table by what that table does with its addresses.
    fn splice(&mut self, own: Vec<Installed>) -> Vec<Installed> {
        let prefixes: FxHashSet<Prefix> = own.iter().map(|route| route.prefix).collect();
        let mut spliced = Vec::with_capacity(own.len());
        for route in own {
            let Some(table) = next_table(&route) else {
                spliced.push(route);
                continue;
            };
            let Some(other) = self.finished(table) else {
                let cause =
                    Unknown::new("route", "tables that lead to each other route the packet", route.span);
                spliced.push(Installed { hops: Hops::of([Exit::Unknown(Arc::new(cause))]), ..route });
                continue;
            };
            let around = enclosing(route.prefix).find_map(|prefix| other.get(prefix));
            let is_free = |part: &&Installed| {
                part.prefix != route.prefix
                    && enclosing(part.prefix).find(|own| prefixes.contains(own)) == Some(route.prefix)
            };
            spliced.extend(other.within(route.prefix).iter().filter(is_free).cloned());
            spliced.push(Installed {
                hops: around.map(|found| found.hops.clone()).unwrap_or_default(),
                ..route
            });
        }
        spliced.sort_by_key(|route| route.prefix);
        spliced
    }

    /// `None` for a table that leads back to itself.
    fn finished(&mut self, table: TableId) -> Option<&Rib> {
        if !self.tables.contains_key(&table) && self.depth < MAX_RECURSION {
            self.tables.insert(table, None);
            self.depth += 1;
            let selected = self.table(table);
            self.depth -= 1;
            self.tables.insert(table, Some(selected));
        }
        self.tables.get(&table)?.as_ref()
    }

    fn group(&mut self, table: TableId, at: usize, depth: usize) -> Option<Installed> {
        let group = &mut self.groups[table.index()][at];
        let learned = match &mut group.progress {
            Progress::Done(selected) => return selected.clone(),
            Progress::Resolving => return None,
            Progress::Waiting(learned) => learned.take(),
        };
        group.progress = Progress::Resolving;
        let configured = group.configured.clone();
        let (mut best, mut hops): (Option<&Route>, _) = (None, Hops::default());
        let mut all_exits = SmallVec::<[Exit; 1]>::new();
        for position in configured {
            let route = self.routes[table.index()][position];
            if best
                .map(|best| best.preference)
                .or(learned.as_ref().map(|other| other.distance.into()))
                .is_some_and(|limit| route.preference > limit)
            {
                break;
            }
            let mut exits = self.exits(table, route, depth);
            if exits.is_empty() && self.device[table].is_permanent(route) {
                exits.push(stranded(route));
            }
            if !exits.is_empty() {
                best.get_or_insert(route);
                hops.gateways.extend(
                    if let Target::Recursive(gateway)
                    | Target::Neighbor(gateway)
                    | Target::Interface(_, Some(gateway)) = route.target
                    {
                        Some(gateway)
                    } else {
                        None
                    },
                );
                all_exits.extend(exits);
            }
        }
        hops.add(all_exits);
        let selected = best.map(|route| self.installed(route, hops)).or(learned);
        self.groups[table.index()][at].progress = Progress::Done(selected.clone());
        selected
    }

    fn installed(&mut self, route: &Route, mut hops: Hops) -> Installed {
        let is_any_subnet = || self.subnets.binary_search_by_key(&route.prefix, |own| own.0).is_ok();
        let is_subnet_of = |interface| self.subnets.binary_search(&(route.prefix, interface)).is_ok();
        let protocol = match route.target {
            Target::Local if is_any_subnet() => Protocol::Connected,
            Target::Local => Protocol::Local,
            Target::Attached(interface) if is_subnet_of(interface) => Protocol::Connected,
            _ => Protocol::Static,
        };
        if hops.exits.contains(&Exit::Local) {
            hops.exits = smallvec![Exit::Local];
        }
        let hops = self.shared.entry(hops).or_insert_with_key(|hops| Arc::new(hops.clone())).clone();
        let plain = Installed::new(
            route.prefix,
            hops,
            route.span,
            protocol,
            u32::try_from(route.preference).unwrap_or(u32::MAX),
        );
        match self.attributes.get(&(route.prefix, route.span)) {
            Some(&own) => Installed {
                tag: own.tag,
                metric: own.metric.unwrap_or(0),
                attributes: Some(Arc::new(own.clone())),
                ..plain
            },
            None => plain,
        }
    }

    /// None if the route is unusable.
    fn exits(&mut self, table: TableId, route: &Route, depth: usize) -> Exits {
        let exit = match route.target {
            Target::Attached(interface) | Target::Interface(interface, _) if !self.device[interface].up => {
                return Exits::new();
            }
            Target::Neighbor(_) | Target::Recursive(_) if depth >= MAX_RECURSION => {
                let condition = format!("a route that resolves through over {MAX_RECURSION} others is used");
                Exit::Unknown(Arc::new(Unknown::new("effort", condition, route.span)))
            }
            Target::Neighbor(gateway) => return self.resolve(table, gateway, false, depth),
            Target::Recursive(gateway) => return self.resolve(table, gateway, true, depth),
            Target::Local => Exit::Local,
            Target::Attached(interface) => Exit::Attached(interface),
            Target::Interface(interface, gateway) => Exit::Out(interface, gateway),
            Target::Table(table) => Exit::Table(table),
            Target::Discard => Exit::Discard,
            Target::Unreachable => Exit::Unreachable,
            Target::Unknown(ref unknown) => Exit::Unknown(unknown.clone()),
        };
        smallvec![exit]
    }

    /// The exits of the longest route to a gateway. A default route never resolves one, and a route
    /// that would resolve through itself is unusable.
    fn resolve(&mut self, table: TableId, gateway: Address, recursive: bool, depth: usize) -> Exits {
        let table = self.device[table].resolve_in.unwrap_or(table);
        let mut found: Option<Arc<Hops>> = None;
        for prefix in enclosing(Prefix::host(gateway)).filter(|prefix| prefix.length() > 0) {
            let groups = &self.groups[table.index()];
            let Ok(group) = groups.binary_search_by_key(&prefix, |group| group.prefix) else { continue };
            if recursive && matches!(groups[group].progress, Progress::Resolving) {
                break;
            }
            let device = self.device;
            let serves = |route: &Installed| {
                route.hops.is_direct() || (recursive && may_resolve(device, table, route))
            };
            if let Some(selected) = self.group(table, group, depth + 1).filter(serves) {
                found = Some(selected.hops);
                break;
            }
        }
        let gap = self.gaps(table).find(|gap| {
            recursive && gap.prefix.contains(gateway) && found.as_ref().is_none_or(|hops| !hops.is_direct())
        });
        match gap
            .map(|gap| gap.cause.clone())
            .or_else(|| found.is_none().then(|| self.unknown_default(table, gateway)).flatten())
        {
            Some(unknown) => smallvec![Exit::Unknown(unknown)],
            None => {
                found.iter().flat_map(|hops| &hops.exits).filter_map(|exit| exit.toward(gateway)).collect()
            }
        }
    }

    /// An address that is not known yet, such as one from DHCP, may have the gateway on its subnet.
    fn unknown_default(&mut self, table: TableId, gateway: Address) -> Option<Arc<Unknown>> {
        let (routes, default) = (&self.routes[table.index()], Prefix::all(gateway.family));
        let defaults = routes[routes.partition_point(|route| route.prefix < default)..]
            .iter()
            .take_while(|route| route.prefix == default);
        let mut unknowns = defaults.filter_map(|route| {
            if let Target::Unknown(unknown) = &route.target { Some(unknown.clone()) } else { None }
        });
        self.unknown_defaults.entry((table, default)).or_insert_with(|| unknowns.next()).clone()
    }
}

/// A table cites only the first of equal static routes. Given that line, these are the ones that lead out of an
/// interface, or it alone if none does so without recursion.
pub fn lines_leading_out(device: &Device, first: Span, out: InterfaceId) -> Vec<Span> {
    let leads_out = |route: &&Route| match route.target {
        Target::Interface(interface, _) => interface == out,
        Target::Neighbor(gateway) | Target::Recursive(gateway) => {
            device[out].addresses.iter().any(|own| own.subnet.contains(gateway))
        }
        _ => false,
    };
    let routes = &device[device[out].table].routes;
    let mut lines = Vec::new();
    // A line that gives several routes does not tell which was taken.
    if let [cited] = routes.iter().filter(|route| route.span == first).collect::<Vec<_>>()[..] {
        let equal = routes
            .iter()
            .filter(|route| (route.prefix, route.preference) == (cited.prefix, cited.preference));
        lines.extend(equal.filter(leads_out).map(|route| route.span));
    }
    if lines.is_empty() { vec![first] } else { lines }
}

/// Whether the device lets a route resolve next hops that are not attached.
pub fn may_resolve(device: &Device, table: TableId, route: &Installed) -> bool {
    let policies = device.control.resolution.iter().filter(|(own, _)| *own == table);
    policies
        .into_iter()
        .all(|(_, policy)| Reader::of_route(device, route).run(*policy, &mut route.as_attributes()).is_ok())
}

/// What a permanent route does when it leads nowhere.
fn stranded(route: &Route) -> Exit {
    if matches!(route.target, Target::Interface(..)) {
        return Exit::Discard;
    }
    let description = "this platform keeps a permanent route whose next hop has no route";
    Exit::Unknown(Arc::new(Unknown::new("platform", description, route.span)))
}

fn grouped(configured: &[&Route], mut learned: Vec<Installed>) -> Vec<Group> {
    learned.sort_by_key(|route| (route.prefix, route.distance, route.protocol));
    learned.dedup_by_key(|route| route.prefix);
    let (mut groups, mut learned, mut start) =
        (Vec::with_capacity(configured.len() + learned.len()), learned.into_iter().peekable(), 0);
    let only_learned = |route: Installed| Group {
        prefix: route.prefix,
        configured: 0..0,
        progress: Progress::Done(Some(route)),
    };
    for same in configured.chunk_by(|a, b| a.prefix == b.prefix) {
        let prefix = same[0].prefix;
        groups
            .extend(std::iter::from_fn(|| learned.next_if(|route| route.prefix < prefix)).map(only_learned));
        let learned = learned.next_if(|route| route.prefix == prefix);
        groups.push(Group {
            prefix,
            configured: start..start + same.len(),
            progress: Progress::Waiting(learned),
        });
        start += same.len();
    }
    groups.extend(learned.map(only_learned));
    groups
}

fn next_table(route: &Installed) -> Option<TableId> {
    route.hops.exits.iter().find_map(|exit| if let Exit::Table(table) = exit { Some(*table) } else { None })
}
