//! An [`IosConfig`] to a [`Device`].

mod access_lists;
mod applications;
mod classes;
mod groups;
mod hazards;
mod ike;
mod ike_profiles;
mod interfaces;
mod layer2;
mod management;
mod names;
mod nat;
mod policy_routing;
mod protocols;
mod routes;
mod sessions;
mod standby;
mod tunnels;
mod zones;

use std::cell::OnceCell;
use std::sync::Arc;

use netproof_model::{
    Atom, Chain, ChainId, Condition, Decision, Device, InterfaceId, Pipeline, Role, Rule, Stage, TableId,
    header,
};
use netproof_sets::{Field, Formula, Test};
use netproof_source::SourceFile;
use rustc_hash::FxHashMap;

use self::tunnels::only;
use super::config::Direction::{In, Out};
use super::config::{Direction, IosConfig, ListName};
use super::flavor::Flavor;
use crate::cisco::Folded;
use crate::cisco::routing::Filters;

pub fn lower<'a>(
    mut config: IosConfig<'a>,
    mut filters: Filters<'a>,
    text: &'a Folded,
    file: &SourceFile,
) -> Device {
    let (name, span) = config.hostname.map_or((file.stem(), file.head()), |name| (name.text, name.span));
    let mut device = Device::new(name, span);
    names::add_names(&mut config, &mut filters, file, &mut device);
    device.unread = std::mem::take(&mut config.unread);
    // A file without a `version` line may be an excerpt.
    filters.joins_communities =
        config.flavor == Flavor::Ios && config.release.is_some() && !config.protocols.splits_communities;
    let lists = std::mem::take(&mut config.access_lists);
    layer2::add_parents(&mut config);

    let mut lowering = Lowering {
        config: &config,
        device,
        ports: Vec::new(),
        vlan_interfaces: OnceCell::new(),
        interfaces: FxHashMap::default(),
        tables: FxHashMap::default(),
        lists: FxHashMap::default(),
        policies: FxHashMap::default(),
        reflexive: FxHashMap::default(),
        crypto: tunnels::Crypto::new(&lists, config.crypto.iter().next().is_some()),
    };
    lowering.add_interfaces();
    lowering.add_layer2();
    lowering.add_standby_groups();
    lowering.add_nat_aliases();
    lowering.add_routes();
    lowering.add_protocols(&filters, &lists, text);
    lowering.add_access_lists(lists);
    lowering.add_tunnels(text);
    lowering.device.pipeline = lowering.pipeline();
    lowering.device.unread.sort_by_key(|unread| unread.span);
    lowering.device.unread.dedup_by_key(|unread| unread.span);
    lowering.device
}

struct Lowering<'c, 'a> {
    config: &'c IosConfig<'a>,
    device: Device,
    /// The interfaces that have a block.
    ports: Vec<interfaces::Port<'c, 'a>>,
    /// Those among them, each with its VLAN.
    vlan_interfaces: OnceCell<Vec<(InterfaceId, u16)>>,
    interfaces: FxHashMap<&'c str, InterfaceId>,
    tables: FxHashMap<&'a str, TableId>,
    lists: FxHashMap<ListName<'a>, ChainId>,
    policies: classes::Policies<'a>,
    reflexive: sessions::ReflexiveLists<'a>,
    crypto: tunnels::Crypto<'a>,
}

impl Lowering<'_, '_> {
    /// The order is that of Cisco's "NAT Order of Operation".
    fn pipeline(&mut self) -> Pipeline {
        let mut pipeline = Pipeline::default();

        pipeline.arrive.extend(self.unread_lines(In));
        pipeline.arrive.extend(self.forget_sessions(Formula::TRUE));
        pipeline.arrive.extend(self.decryption());
        pipeline.arrive.extend(only(!self.decrypted(), self.bound_lists(In)));
        pipeline.arrive.extend(self.without_neighbor_discovery(In));
        pipeline.arrive.extend(self.source_checks());
        pipeline.arrive.extend(only(!self.decrypted(), self.service_policies(In)));
        pipeline.arrive.extend(self.outside_to_inside());
        pipeline.arrive.extend(self.unknown_addresses());
        pipeline.arrive.extend(self.injected_routes());

        pipeline.select.extend(self.policy_routing());

        let zones = self.zone_firewall();
        pipeline.deliver.extend(self.decapsulation());
        pipeline.deliver.extend(zones.to_self);
        pipeline.deliver.extend(only(!self.incoming_outer_packets(), self.control_plane(In)));
        pipeline.deliver.extend(self.terminals());

        let nat = self.inside_to_outside();
        pipeline.forward.extend(self.vrfs_that_do_not_route());
        pipeline.forward.extend(self.switch_that_may_not_route());
        // Zone policies see the inside's own addresses in both directions.
        pipeline.forward.extend(zones.transit);
        pipeline.forward.extend(nat.transit);
        let encryption = self.encryption();
        pipeline.forward.extend(encryption.clone());
        // An outbound list does not see the device's own packets.
        pipeline.forward.extend(only(!self.selected(), self.bound_lists(Out)));

        pipeline.leave.extend(self.forget_sessions(self.own_packets()));
        pipeline.leave.extend(zones.from_self);
        pipeline.leave.extend(only(!self.outer_packets(|own| own.negotiated), nat.own));
        pipeline.leave.extend(only(self.own_packets(), encryption));
        pipeline.leave.extend(self.lists_on_outer_packets());
        pipeline.leave.extend(self.inspection());
        pipeline.leave.extend(only(!self.selected(), self.service_policies(Out)));
        pipeline.leave.extend(self.without_neighbor_discovery(Out));
        pipeline.leave.extend(self.unread_lines(Out));

        pipeline.originate.extend(only(!self.outer_packets(|_| true), self.control_plane(Out)));
        pipeline
    }

    /// A stage for behaviour that no list states. It passes the packets that no rule decides.
    fn internal(&mut self, name: &str, rules: Vec<Rule>) -> Option<Stage> {
        let chain = Chain::new(name, rules.first()?.span, Role::Internal, Some(Decision::Permit));
        Some(Stage::run(self.device.add_chain(Chain { rules, ..chain })))
    }
}

/// The packets that come in, or go out, by one of the interfaces.
fn crosses(direction: Direction, interfaces: impl IntoIterator<Item = InterfaceId>) -> Condition {
    let interfaces: Arc<[InterfaceId]> = interfaces.into_iter().collect();
    match direction {
        _ if interfaces.is_empty() => Formula::FALSE,
        In => Formula::Atom(Atom::EntersBy(interfaces)),
        Out => Formula::Atom(Atom::LeavesBy(interfaces)),
    }
}

fn one_of(field: Field, values: &[u128]) -> Condition {
    header(Test::one_of(field, values.iter().map(|&value| (value, value))))
}
