//! What a device does with packets.
//!
//! The meaning of each step is written once, in [`Machine`], over a [`Domain`]: [`OnePacket`] for
//! traces, and [`PacketSets`] or [`PacketTerms`] for proofs.
//!
//! Invariant: the flows that come out of a step cover everything that may happen to the packets that
//! went in. Those marked `certain` happen however the unknown conditions fall.

mod assume;
mod chains;
mod conditions;
mod crossing;
mod domain;
mod fib;
mod flow;
mod log;
mod long_chains;
mod machine;
mod repeats;
mod rewrite;
mod ruling;
mod terms;

pub use assume::{Assumption, Assumptions, Subject};
pub use chains::End;
pub use crossing::{Entry, Fate};
pub use domain::{
    Decided, Digest, Domain, Listing, ListingKey, OnePacket, PacketSets, Rewritten, Routed,
    addresses_by_forwarding,
};
pub use fib::{Fib, Forwarding, Next, Run, Way};
pub use flow::{Flow, Session, Shape};
pub use log::{Event, Log, TunnelEvent};
pub use machine::{Compiled, Habits, Machine, Program, rule_bounds};
pub use ruling::Ruling;
pub use terms::{PacketTerms, Words};
