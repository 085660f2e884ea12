//! The routes that a table holds.

use std::sync::Arc;

use netproof_model::control::{Attributes, NextHop, Origin, Protocol, RouteType};
use netproof_model::{InterfaceId, Port, TableId, Unknown};
use netproof_sets::{Address, Prefix};
use netproof_source::Span;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// A route's target with its recursion resolved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    Local,
    Attached(InterfaceId),
    Out(InterfaceId, Option<Address>),
    /// To a known neighbour, which on an unnumbered link may have no address.
    Peer(InterfaceId, Port, Option<Address>),
    /// Only while routes are being selected: that table's routes take its place.
    Table(TableId),
    Discard,
    Unreachable,
    Unknown(Arc<Unknown>),
}

impl Exit {
    pub fn interface(&self) -> Option<InterfaceId> {
        match *self {
            Exit::Attached(interface) | Exit::Out(interface, _) | Exit::Peer(interface, ..) => {
                Some(interface)
            }
            _ => None,
        }
    }

    pub fn gateway(&self) -> Option<Address> {
        match *self {
            Exit::Out(_, gateway) | Exit::Peer(.., gateway) => gateway,
            _ => None,
        }
    }

    /// The exit for packets to a gateway that this exit leads to.
    pub(crate) fn toward(&self, gateway: Address) -> Option<Exit> {
        match *self {
            Exit::Local | Exit::Table(_) => None,
            Exit::Attached(interface) | Exit::Out(interface, None) => {
                Some(Exit::Out(interface, Some(gateway)))
            }
            ref other => Some(other.clone()),
        }
    }
}

/// Where a route leads. Routes that lead the same way share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hops {
    pub exits: SmallVec<[Exit; 1]>,
    /// The next hops as the protocol gave them, if they had to be resolved.
    pub gateways: Vec<Address>,
}

impl Hops {
    pub(crate) fn of(exits: impl IntoIterator<Item = Exit>) -> Arc<Hops> {
        let mut hops = Hops::default();
        hops.add(exits);
        Arc::new(hops)
    }

    pub(crate) fn add(&mut self, exits: impl IntoIterator<Item = Exit>) {
        /// One is enough to make the route unknown.
        const MAX_UNKNOWNS: usize = 64;
        /// Up to this many, a scan is quicker than a set.
        const FEW: usize = 32;
        let is_unknown = |exit: &Exit| matches!(exit, Exit::Unknown(_));
        let mut unknowns = self.exits.iter().filter(|exit| is_unknown(exit)).count();
        let mut seen = FxHashSet::default();
        for (at, exit) in exits.into_iter().enumerate() {
            if at == FEW {
                seen.extend(self.exits.iter().cloned());
            }
            let is_needless = is_unknown(&exit) && unknowns >= MAX_UNKNOWNS;
            if !is_needless && if at < FEW { !self.exits.contains(&exit) } else { seen.insert(exit.clone()) }
            {
                unknowns += usize::from(is_unknown(&exit));
                self.exits.push(exit);
            }
        }
    }

    /// What would hold but for the cause stays on record, for `routes` to show.
    pub(crate) fn doubted(&self, cause: &Arc<Unknown>) -> Arc<Hops> {
        let known = self.exits.iter().filter(|exit| !matches!(exit, Exit::Unknown(_))).cloned();
        let exits = [Exit::Unknown(cause.clone())].into_iter().chain(known).collect();
        Arc::new(Hops { exits, gateways: self.gateways.clone() })
    }

    pub(crate) fn is_direct(&self) -> bool {
        matches!(self.exits.first(), Some(Exit::Local | Exit::Attached(_)))
    }
}

/// Stands for the process of a route that another table gave.
pub(crate) const COPIED: u16 = u16::MAX;

#[derive(Clone, Debug, PartialEq)]
pub struct Installed {
    pub prefix: Prefix,
    pub hops: Arc<Hops>,
    /// The line that brings it into the table.
    pub span: Span,
    pub protocol: Protocol,
    pub route_type: RouteType,
    /// A position among the device's processes of that protocol, or [`COPIED`].
    pub process: u16,
    pub distance: u32,
    pub metric: u32,
    pub tag: u32,
    /// Kept only on devices that pass such routes to another protocol.
    pub attributes: Option<Arc<Attributes>>,
}

impl Installed {
    /// Why the route may not be in the table, as a tracked one may not.
    pub(crate) fn doubt(&self) -> Option<&Arc<Unknown>> {
        self.hops
            .exits
            .iter()
            .find_map(|exit| if let Exit::Unknown(cause) = exit { Some(cause) } else { None })
    }

    pub(crate) fn new(
        prefix: Prefix,
        hops: Arc<Hops>,
        span: Span,
        protocol: Protocol,
        distance: u32,
    ) -> Installed {
        Installed {
            prefix,
            hops,
            span,
            protocol,
            route_type: RouteType::Own,
            process: 0,
            distance,
            metric: 0,
            tag: 0,
            attributes: None,
        }
    }

    /// The route as a policy sees it.
    pub(crate) fn as_attributes(&self) -> Attributes {
        let gateway = self.hops.gateways.first().copied().or_else(|| self.hops.exits.first()?.gateway());
        let plain = || Attributes {
            metric: (self.protocol >= Protocol::Eigrp).then_some(self.metric),
            tag: self.tag,
            origin: Origin::Incomplete,
            ..Attributes::default()
        };
        let attributes = self.attributes.as_deref().map_or_else(plain, Attributes::clone);
        Attributes {
            protocol: self.protocol,
            route_type: self.route_type,
            next_hop: gateway.map_or(NextHop::Own, NextHop::Address),
            ..attributes
        }
    }
}

/// One route for each prefix, in prefix order.
#[derive(Clone, Debug, Default)]
pub struct Rib(pub Vec<Installed>);

impl Rib {
    pub fn get(&self, prefix: Prefix) -> Option<&Installed> {
        self.0.binary_search_by_key(&prefix, |route| route.prefix).ok().map(|at| &self.0[at])
    }

    /// The routes that hold an address, longest first.
    pub fn holding(&self, address: Address) -> impl Iterator<Item = &Installed> {
        enclosing(Prefix::host(address)).filter_map(|prefix| self.get(prefix))
    }

    /// The routes for a prefix and its parts.
    pub fn within(&self, prefix: Prefix) -> &[Installed] {
        let from = &self.0[self.0.partition_point(|route| route.prefix < prefix)..];
        &from[..from.partition_point(|route| prefix.covers(route.prefix))]
    }
}

/// The prefix, and each shorter one that holds it.
pub(crate) fn enclosing(prefix: Prefix) -> impl Iterator<Item = Prefix> {
    (0..=prefix.length()).rev().filter_map(move |length| Prefix::new(prefix.network(), length))
}
