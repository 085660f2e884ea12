//! Adds to a device what IOS has no words for.

use std::sync::Arc;

use netproof_model::{
    Action, Atom, Chain, ChainId, Condition, Decision, Device, InterfaceId, Layer2, Reference, Role,
    RouteTable, Rule, Stage, TableId, Target, Unknown, header, unknown,
};
use netproof_sets::{Family, Formula, Prefix, Test};
use rustc_hash::{FxHashMap, FxHashSet};

use super::script::{BUNDLE, Binding, Direction, Hazard, IOS_BUNDLE, Place, Script};
use crate::cisco::routing::kind;
use crate::shared::gaps::{add_gap, doubt_every_packet, undecided};
use crate::shared::{enters_by, leaves_by, stage};

const MAX_HAZARDS: usize = 10_000;

pub fn lower(script: &Script, device: &mut Device) {
    let interfaces = device.interface_ids().map(|id| (device[id].name.clone(), id)).collect();
    let lists = device.chains.iter().enumerate().filter(|(_, chain)| chain.role == Role::Filter);
    let lists = lists.filter_map(|(at, chain)| Some(((chain.family?, chain.name.clone()), ChainId::new(at))));
    let mut lowering = Lowering { script, interfaces, lists: lists.collect(), device };
    lowering.add_routes();
    lowering.add_steering();
    for ((interface, family, direction), binding) in script.bindings.iter() {
        let Some(&interface) = lowering.interfaces.get(interface) else { continue };
        if !binding.common.is_empty() {
            lowering.add_common_lists(interface, *family, *direction, binding);
        } else if *direction == Direction::Egress {
            lowering.filter_subinterfaces(interface, *family, binding);
        }
    }
    lowering.part_management_ports();
    lowering.add_hazards();
    for (name, span) in &script.bridged {
        if let Some(id) = lowering.interfaces.get(name) {
            lowering.device.interfaces[id.index()].bridges = Some(*span);
        }
    }
    for interface in &mut device.interfaces {
        interface.name = interface.name.replace(IOS_BUNDLE, BUNDLE);
    }
    device.unread.extend(script.unread.iter().cloned());
    device.unread.sort_by_key(|unread| unread.span);
    device.unread.dedup_by_key(|unread| unread.span);
}

struct Lowering<'s> {
    script: &'s Script<'s>,
    device: &'s mut Device,
    interfaces: FxHashMap<String, InterfaceId>,
    lists: FxHashMap<(Family, String), ChainId>,
}

impl Lowering<'_> {
    fn table(&mut self, vrf: &str) -> TableId {
        match self.device.tables.iter().position(|table| table.name == vrf) {
            Some(position) => TableId::new(position),
            None => self.device.add_table(RouteTable { name: vrf.to_owned(), ..RouteTable::default() }),
        }
    }

    fn add_routes(&mut self) {
        for (&(vrf, family, _), cause) in self.script.gaps.iter() {
            let table = self.table(vrf);
            add_gap(self.device, table, Prefix::all(family), cause.clone());
        }
        for table in 0..self.device.tables.len() {
            for at in 0..self.device.tables[table].routes.len() {
                let route = &self.device.tables[table].routes[at];
                if let Some(vrf) =
                    self.script.handovers.get(&route.span).filter(|_| route.target == Target::Discard)
                {
                    self.device.tables[table].routes[at].target = Target::Table(self.table(vrf));
                }
            }
        }
    }

    fn add_steering(&mut self) {
        let steering: FxHashSet<_> = self.script.steering.iter().collect();
        let rules = self.device.chains.iter_mut().flat_map(|chain| &mut chain.rules);
        for rule in rules.filter(|rule| !rule.implicit && steering.contains(&rule.span)) {
            rule.action = Action::Unmodelled(Arc::new(Unknown::unread(rule.span)));
        }
    }

    /// The lists are searched as one, so only the last has a final deny.
    fn add_common_lists(
        &mut self,
        interface: InterfaceId,
        family: Family,
        direction: Direction,
        binding: &Binding,
    ) {
        let (span, mut rules) = (binding.span, Vec::new());
        for &name in binding.common.iter().chain(&binding.own) {
            let if_undefined = Some("the device may permit every packet");
            let reference =
                Reference { kind: kind::access_list(family), name: name.to_owned(), span, if_undefined };
            self.device.references.push(reference);
            let list = self.lists.get(&(family, name.to_owned())).copied();
            rules.push(
                match list.filter(|&list| self.device[list].rules.iter().any(|rule| !rule.implicit)) {
                    Some(list) => Rule::implicit(Formula::TRUE, Action::Jump(list), span),
                    None => {
                        let description = format!("the missing or empty list {name} denies the packet");
                        undecided(Formula::TRUE, "undefined", &description, span)
                    }
                },
            );
        }
        if binding.own.is_none() {
            rules.push(undecided(Formula::TRUE, "platform", "a common list alone has a final deny", span));
        }
        let chain = Chain::new("common and interface lists", span, Role::Internal, Some(Decision::Deny));
        let chain = self.device.add_chain(Chain { family: Some(family), rules, ..chain });
        match direction {
            Direction::Ingress => {
                self.device.pipeline.arrive.insert(0, Stage::run_when(enters_by([interface]), chain))
            }
            Direction::Egress => {
                self.device.pipeline.forward.push(Stage::run_when(leaves_by([interface]), chain))
            }
        }
    }

    /// On the NCS 5500, a port's egress list sees the packets of its subinterfaces too.
    fn filter_subinterfaces(&mut self, port: InterfaceId, family: Family, binding: &Binding) {
        let Some(&list) = binding.own.and_then(|name| self.lists.get(&(family, name.to_owned()))) else {
            return;
        };
        let is_below =
            |id: &InterfaceId| matches!(self.device[*id].layer2, Layer2::Sub(parent, _) if parent == port);
        let leaves = leaves_by(self.device.interface_ids().filter(is_below));
        if leaves != Formula::FALSE {
            let description = "this platform applies a port's egress list to its subinterfaces";
            let applies = unknown(Unknown::new("platform", description, binding.span));
            let when = Formula::all([leaves, header(Test::family(family)), applies]);
            self.device.pipeline.forward.push(Stage::run_when(when, list));
        }
    }

    /// Most platforms pass no packets between a management port and the line cards.
    fn part_management_ports(&mut self) {
        let ports = self.named("MgmtEth");
        let Some(&first) = ports.first() else { return };
        let span = self.device[first].span;
        let passes = unknown(Unknown::new("platform", "this platform forwards by its management port", span));
        let when = enters_by(ports.clone()).or(leaves_by(ports)).and(!passes);
        let rules = vec![Rule::implicit(when, Action::Deny, span)];
        let parting = stage(self.device, "management port", Role::Internal, Formula::TRUE, rules);
        self.device.pipeline.forward.extend(parting);
    }

    fn named(&self, kind: &str) -> Vec<InterfaceId> {
        self.device
            .interface_ids()
            .filter(|&id| self.device[id].up && self.device[id].name.starts_with(kind))
            .collect()
    }

    fn add_hazards(&mut self) {
        let [mut arrive, mut deliver, mut leave] = [const { Vec::new() }; 3];
        let (bridges, own_packets) = (self.named("BVI"), !enters_by(self.device.interface_ids()));
        if let Some(further) = self.script.hazards.get(MAX_HAZARDS) {
            let description = "one of the many further unread lines applies";
            doubt_every_packet(self.device, Unknown::new("effort", description, further.span));
        }
        for hazard in self.script.hazards.iter().take(MAX_HAZARDS) {
            let [entering, leaving] = match &hazard.place {
                Place::Device => {
                    deliver.push(hazard_rule(hazard, Formula::TRUE));
                    continue;
                }
                Place::Bridges => [enters_by(bridges.clone()), leaves_by(bridges.clone())],
                Place::Interface(name, direction) if let Some(&id) = self.interfaces.get(name) => [
                    enters_by((*direction != Some(Direction::Egress)).then_some(id)),
                    leaves_by((*direction != Some(Direction::Ingress)).then_some(id)),
                ],
                Place::Interface(..) | Place::Anywhere => [Formula::TRUE, own_packets.clone()],
            };
            for (rules, place) in [(&mut arrive, entering), (&mut leave, leaving)] {
                rules.extend((place != Formula::FALSE).then(|| hazard_rule(hazard, place)));
            }
        }
        let [arrive, deliver, leave] = [arrive, deliver, leave]
            .map(|rules| stage(self.device, "not modelled", Role::Internal, Formula::TRUE, rules));
        let pipeline = &mut self.device.pipeline;
        pipeline.arrive.splice(..0, arrive);
        pipeline.deliver.extend(deliver);
        pipeline.leave.extend(leave);
    }
}

/// The unknown condition keeps the other outcome in sight, and lets `assume` dismiss the line.
fn hazard_rule(hazard: &Hazard, place: Condition) -> Rule {
    let doubt = Arc::new(Unknown::unread(hazard.span));
    let when = Formula::all([place, hazard.packets.clone(), Formula::Atom(Atom::Unknown(doubt.clone()))]);
    Rule::implicit(
        when,
        if hazard.only_drops { Action::Deny } else { Action::Unmodelled(doubt) },
        hazard.span,
    )
}
