//! The vendor-neutral network.
//!
//! A [`Device`] is interfaces, route tables, and a [`Pipeline`] of [`Chain`]s. A vendor's order of
//! operations, defaults and quirks are all data here, so no analysis asks which vendor it has.
//!
//! Invariant: everything has a span.
//! Invariant: a line that cannot be modelled is listed in [`Device::unread`], and also stands as an
//! [`Unknown`] at each point where it could change what happens to a packet.

mod bundle;
mod chain;
mod condition;
pub mod control;
mod device;
pub mod edit;
mod ids;
mod part;
mod pipeline;
mod proxy;
mod route;
mod standby;
mod tunnel;

pub use bundle::{Bundle, BySpeed, Lacp, Speeds};
pub use chain::{Action, AddressRewrite, Chain, Decision, Effect, Policy, Rewrite, Role, Rule, Translation};
pub use condition::{Atom, Condition, Register, RouteCheck, Side, Unknown, Via, header, unknown};
pub use device::{
    Cable, Definition, Device, Interface, InterfaceAddress, Layer2, Network, Port, Reference, Unread,
    link_scope,
};
pub use ids::{ChainId, DeviceId, InterfaceId, PolicyId, TableId, TunnelId};
pub use part::{Domain, PartKind};
pub use pipeline::{Pipeline, Stage, Step};
pub use proxy::Proxied;
pub use route::{Route, RouteGap, RouteTable, Target};
pub use standby::{Standby, Track, Tracked};
pub use tunnel::{Phase, Selector, Term, Tunnel, headers, mirrored};
