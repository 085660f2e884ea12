//! What zone firewalls have in common: zone pairs, sessions, and nested named groups.

pub mod gaps;
pub mod groups;
pub mod nat;
pub mod packets;
pub mod proxy_arp;
pub mod quoted;
pub mod routing;
pub mod sessions;
pub mod tree;
pub mod tunnels;
pub mod zones;

use std::sync::Arc;

use netproof_model::{Atom, Chain, Condition, Decision, Device, InterfaceId, Role, Rule, Stage};
use netproof_sets::Formula;

/// Of a name in a range of interfaces, which is copied for each of them.
pub const MAX_RANGE_NAME: usize = 200;

pub fn enters_by(interfaces: impl IntoIterator<Item = InterfaceId>) -> Condition {
    by_interfaces(Atom::EntersBy, interfaces)
}

pub fn leaves_by(interfaces: impl IntoIterator<Item = InterfaceId>) -> Condition {
    by_interfaces(Atom::LeavesBy, interfaces)
}

fn by_interfaces(
    atom: fn(Arc<[InterfaceId]>) -> Atom,
    interfaces: impl IntoIterator<Item = InterfaceId>,
) -> Condition {
    let interfaces: Arc<[InterfaceId]> = interfaces.into_iter().collect();
    if interfaces.is_empty() { Formula::FALSE } else { Formula::Atom(atom(interfaces)) }
}

/// A stage that runs `rules` on the packets that meet `when`, and passes those that no rule decides.
/// `None` if there are no rules.
pub fn stage(
    device: &mut Device,
    name: &str,
    role: Role,
    when: Condition,
    rules: Vec<Rule>,
) -> Option<Stage> {
    let chain = Chain::new(name, rules.first()?.span, role, Some(Decision::Permit));
    Some(Stage::run_when(when, device.add_chain(Chain { rules, ..chain })))
}
