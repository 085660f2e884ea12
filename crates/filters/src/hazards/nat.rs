//! Rules that miss a translated packet.

use netproof_model::{Action, AddressRewrite, Atom, Decision, Rewrite, Role, Rule, Side, Step, Translation};
use netproof_pipeline::{Program, rule_bounds};
use netproof_sets::{
    Bounds, Family, Field, Formula, Index, Interval, Packet, Question, Set, Space, Test, Values, View,
    interface_value,
};
use netproof_source::Span;
use rustc_hash::FxHashMap;

use super::stages::{Gate, Ruling, gates, leading_to, passage, routable, ruling};
use crate::flat::List;
use crate::matching::{Viewpoint, acts, matching};

/// A rule that names a packet as it is on the other side of a translation.
#[derive(Clone, Debug)]
pub struct WrongSide {
    pub span: Span,
    pub side: Side,
    pub translation: Span,
    /// The filter sees packets after the translation.
    pub sees_translated: bool,
    pub sent: Packet,
    pub translated: Packet,
    /// What the filter does instead.
    pub instead: Ruling,
}

/// A port that the rules for the device itself close, and a translation opens.
#[derive(Clone, Debug)]
pub struct Bypass {
    pub translation: Span,
    pub closed_by: Ruling,
    /// The closing rule names the port.
    pub explicit: bool,
    pub permitted_by: Option<Ruling>,
    pub sent: Packet,
    pub translated: Packet,
}

#[derive(Default)]
pub struct NatHazards {
    pub wrong_sides: Vec<WrongSide>,
    pub bypasses: Vec<Bypass>,
}

/// One translating rule, with the opening packets that it may get.
struct Translator<'a> {
    program: Program<'a>,
    view: Viewpoint<'a>,
    span: Span,
    translation: &'a Translation,
    packets: Set,
    /// That of the most ordinary of those packets, and a box around the packets of that family.
    family: Family,
    bounds: Bounds,
}

/// By list and by the fields that would be mistaken: the rules that are [aimed](is_aimed), and their index.
type Aims = FxHashMap<(usize, Vec<Field>), (Vec<usize>, Index)>;

pub fn nat_hazards(program: Program<'_>) -> NatHazards {
    let (device, mut found) = (program.device, NatHazards::default());
    if !program.habits().translates {
        return found;
    }
    let pipeline = &device.pipeline;
    let transit = gates(device, &[&pipeline.arrive, &pipeline.select, &pipeline.forward, &pipeline.leave]);
    let lists: Vec<Option<List<'_>>> = transit.iter().map(|gate| List::of(device, gate.id)).collect();
    let filters = |list: &List<'_>| {
        list.frames.iter().any(|frame| device[frame.chain].role == Role::Filter && !frame.entries.is_empty())
    };
    let (space, aims) = (&mut Space::new(), &mut Aims::default());
    let (opening, local) = (Question::ANY.set(space), routable(program, space, true));
    for (position, list) in
        lists.iter().enumerate().filter_map(|(position, list)| Some((position, list.as_ref()?)))
    {
        let applies = matching(space, device, &transit[position].stage.when, true);
        let (applies, mut copies) = (space.and(applies, opening), FxHashMap::default());
        for (at, entry) in list.entries.iter().enumerate() {
            let (Action::Translate(translation), Some(view)) =
                (&entry.rule.action, Viewpoint::all(list, at).next())
            else {
                continue;
            };
            let candidates = view.candidates(space);
            let packets = space.and(candidates, applies);
            // No packet gets past a rule to its copy.
            if copies.insert((entry.frame, packets), translation) == Some(translation) {
                continue;
            }
            let Some(family) = space.example(packets).map(|packet| packet.family()) else { continue };
            let (span, bounds) = (entry.rule.span, space.bounds(packets, family, View::SENT));
            let translator = Translator { program, view, span, translation, packets, family, bounds };
            for (other, filter) in lists
                .iter()
                .enumerate()
                .filter_map(|(other, list)| Some((other, list.as_ref().filter(|list| filters(list))?)))
            {
                let sees_translated = other > position && matches!(transit[other].stage.step, Step::Run(_));
                for side in Side::BOTH {
                    found.wrong_sides.extend(translator.wrong_sides(
                        space,
                        aims,
                        (other, transit[other], filter),
                        side,
                        sees_translated,
                    ));
                }
            }
            if position < gates(device, &[&pipeline.arrive]).len() {
                found.bypasses.extend(translator.bypass(space, local, &transit[position + 1..]));
            }
        }
    }
    found.wrong_sides.sort_by_key(|hazard| hazard.span);
    found.wrong_sides.dedup_by_key(|hazard| hazard.span);
    found.bypasses.sort_by_key(|hazard| hazard.translation);
    found.bypasses.dedup_by_key(|hazard| hazard.translation);
    space.checked(found).unwrap_or_default()
}

/// Nothing sure can be said of what another rule was meant for.
fn is_read(rule: &Rule) -> bool {
    acts(rule, false)
        && !rule.when.mentions(|atom| matches!(atom, Atom::Unknown(own) if own.kind == "unread"))
}

fn tested(rule: &Rule, field: Field) -> Option<Interval> {
    Some(rule_bounds(Bounds::ALL, &rule.when).range(field)).filter(|range| *range != Bounds::ALL.range(field))
}

/// Whether a rule was plainly written for particular hosts or ports on that side. A wide denial, such
/// as that of private addresses at a border, is meant for the packets that it does see.
fn is_aimed(rule: &Rule, side: Side, fields: &[Field]) -> bool {
    const FEW_PORTS: u128 = 1024;
    let one_host = tested(rule, side.address()).is_some_and(|(low, high)| low == high);
    let few_ports = tested(rule, side.port()).is_some_and(|(low, high)| high.saturating_sub(low) < FEW_PORTS);
    fields.iter().all(|&field| tested(rule, field).is_some())
        && match rule.action.decision() {
            Some(Decision::Permit) => one_host || few_ports || side == Side::Source,
            Some(Decision::Deny) => one_host || (few_ports && !fields.contains(&side.address())),
            None => false,
        }
}

impl Translator<'_> {
    fn rewrite(&self, side: Side) -> &Rewrite {
        if side == Side::Source { &self.translation.source } else { &self.translation.destination }
    }

    /// The fields that change on one side, each with its new values, as far as those are known.
    fn targets(&self, side: Side, family: Family) -> Vec<(Field, Interval)> {
        let addresses = match self.rewrite(side).address {
            Some(AddressRewrite::Pool(low, high)) if low.family == family && high.family == family => {
                Some((low.bits, high.bits))
            }
            Some(AddressRewrite::Network(network)) if network.family() == family => {
                Some((network.first(), network.last()))
            }
            Some(AddressRewrite::Interface(interface)) => {
                let own =
                    self.program.device[interface].addresses.iter().find(|own| own.address.family == family);
                own.map(|own| (own.address.bits, own.address.bits))
            }
            _ => None,
        };
        let ports = self.rewrite(side).ports.map(|(low, high)| (low.into(), high.into()));
        [(side.address(), addresses), (side.port(), ports)]
            .into_iter()
            .filter_map(|(field, range)| Some((field, range?)))
            .collect()
    }

    fn keeps_host_bits(&self, side: Side, field: Field) -> bool {
        field.is_address() && matches!(self.rewrite(side).address, Some(AddressRewrite::Network(_)))
    }

    /// An ordinary packet of the set that comes to this rule, before and after.
    fn example(&self, space: &mut Space, packets: Set) -> Option<(Packet, Packet)> {
        let plain = space.example(packets)?;
        let from_its_side = leading_to(self.program, &plain, Field::Src)
            .into_iter()
            .flatten()
            .map(|name| plain.with(Field::InInterface, name));
        let sent = from_its_side.chain([plain]).find(|packet| {
            space.contains(packets, packet) && self.view.stopper(packet, &|_| false).is_none()
        })?;
        let mut translated = sent;
        for (side, (field, (low, high))) in Side::BOTH
            .into_iter()
            .flat_map(|side| self.targets(side, sent.family()).into_iter().map(move |target| (side, target)))
        {
            translated[field] =
                if self.keeps_host_bits(side, field) { low | sent[field] & (low ^ high) } else { low };
        }
        if let (0, Some(&name)) = (
            sent[Field::OutInterface],
            leading_to(self.program, &translated, Field::Dst).unwrap_or_default().first(),
        ) {
            translated[Field::OutInterface] = name;
        }
        Some((sent, translated))
    }

    fn wrong_sides(
        &self,
        space: &mut Space,
        aims: &mut Aims,
        (position, gate, filter): (usize, Gate<'_>, &List<'_>),
        side: Side,
        sees_translated: bool,
    ) -> Vec<WrongSide> {
        let (family, targets) = (self.family, self.targets(side, self.family));
        let mut found = Vec::new();
        // A rule may have the address wrong, or the port, or both.
        for mistaken in 1..1usize << targets.len() {
            let is_mistaken = |at: &usize| mistaken >> at & 1 == 1;
            let wrong: Vec<Field> = (0..targets.len()).filter(is_mistaken).map(|at| targets[at].0).collect();
            let written_translated: Vec<_> = (0..targets.len())
                .filter(|at| is_mistaken(at) != sees_translated)
                .map(|at| targets[at])
                .collect();
            let on_side = |field: Field| field == side.address() || field == side.port();
            let bounds =
                Bounds::new(|field| match written_translated.iter().find(|(own, _)| *own == field) {
                    Some((_, range)) => *range,
                    None if on_side(field) => self.bounds.range(field),
                    None => Bounds::ALL.range(field),
                });
            let (aimed, index) = aims.entry((position, wrong.clone())).or_insert_with(|| {
                let is_users = |at: usize| {
                    !filter.entries[at].rule.implicit
                        && is_read(filter.entries[at].rule)
                        && filter.device[filter.chain_of(at)].role == Role::Filter
                };
                let aimed: Vec<usize> = (0..filter.entries.len())
                    .filter(|&at| is_users(at) && is_aimed(filter.entries[at].rule, side, &wrong))
                    .collect();
                let index = Index::new(aimed.len(), |at| filter.bounds(aimed[at]));
                (aimed, index)
            });
            let candidates = index.candidates(&bounds, 0..aimed.len()).map(|at| aimed[at]);
            for at in candidates.filter(|&at| bounds.overlaps(&filter.bounds(at))) {
                let meant = self.meant_packets(space, gate, filter, at, (side, family), &written_translated);
                found.extend(self.confirm(
                    space,
                    gate,
                    filter.entries[at].rule,
                    meant,
                    (side, &wrong),
                    sees_translated,
                ));
            }
        }
        found
    }

    /// The packets, as sent, that a rule names if it speaks of `translated` fields after translation.
    fn meant_packets(
        &self,
        space: &mut Space,
        gate: Gate<'_>,
        filter: &List<'_>,
        at: usize,
        (side, family): (Side, Family),
        translated: &[(Field, Interval)],
    ) -> Set {
        let mut named = Viewpoint::all(filter, at).next().map_or(Set::EMPTY, |view| view.candidates(space));
        let mut sent = matching(space, filter.device, &gate.stage.when, true);
        for &(field, (low, high)) in translated {
            let values = Values::Range(low, if self.keeps_host_bits(side, field) { high } else { low });
            let values = space.values(field, family, &values, View::SENT);
            named = space.and(named, values);
            if let Some(example) = space.example(named).filter(|_| self.keeps_host_bits(side, field)) {
                let host = space.test(&Test::masked(field, example.address(field), low ^ high), View::SENT);
                sent = space.and(sent, host);
            }
            named = space.forget(named, &[field]);
        }
        let meant = space.and(named, sent);
        space.and(meant, self.packets)
    }

    fn confirm(
        &self,
        space: &mut Space,
        gate: Gate<'_>,
        rule: &Rule,
        meant: Set,
        (side, wrong): (Side, &[Field]),
        sees_translated: bool,
    ) -> Option<WrongSide> {
        let (sent, translated) = self.example(space, meant)?;
        let routed = sent.with(Field::OutInterface, translated[Field::OutInterface]);
        let (seen, unseen) = if sees_translated { (translated, routed) } else { (routed, translated) };
        let written = wrong.iter().fold(seen, |packet, &field| packet.with(field, unseen[field]));
        let instead = ruling(self.program, gate, &seen, &sent)
            .filter(|instead| Some(instead.decision) != rule.action.decision())?;
        let would_apply = ruling(self.program, gate, &written, &sent)?.span == rule.span;
        would_apply.then_some(WrongSide {
            span: rule.span,
            side,
            translation: self.span,
            sees_translated,
            sent,
            translated,
            instead,
        })
    }

    /// `later` are the gates that a forwarded packet passes after the translation.
    fn bypass(&self, space: &mut Space, local: Set, later: &[Gate<'_>]) -> Option<Bypass> {
        let device = self.program.device;
        let loopback = netproof_sets::Addresses::parse("127.0.0.0/8,::1")?.set(space, Field::Dst);
        let addressed = space.and(self.packets, local);
        let addressed = space.minus(addressed, loopback);
        let (sent, translated) = self
            .example(space, addressed)
            .filter(|(sent, translated)| sent[Field::Dst] != translated[Field::Dst])?;
        let closed_by = passage(self.program, &gates(device, &[&device.pipeline.deliver]), &sent, &sent)
            .filter(|(decision, _)| *decision == Decision::Deny)?
            .1?;
        let explicit = closed_by
            .rule
            .is_some_and(|at| tested(&device[closed_by.chain].rules[at], Field::DstPort).is_some());
        // A port forward for one address or interface is deliberate, and no surprise under a default deny.
        let pinned = |part: &Formula<Atom>| match part {
            Formula::Atom(atom) => device.test_of(atom).is_some_and(|test| {
                test.field == Field::InInterface
                    || (test.field == Field::Dst && matches!(test.values, Values::Range(..)))
            }),
            _ => false,
        };
        let list = self.view.list;
        let deliberate =
            list.path(self.view.target).any(|at| list.entries[at].rule.when.conjuncts().iter().any(pinned));
        if device[closed_by.chain].role != Role::Filter || (deliberate && !explicit) {
            return None;
        }
        let any_interface = || {
            device
                .interfaces
                .iter()
                .filter(|own| !own.loopback)
                .map(|own| interface_value(&own.name))
                .collect()
        };
        leading_to(self.program, &translated, Field::Dst).unwrap_or_else(any_interface).into_iter().find_map(
            |name| {
                let translated = translated.with(Field::OutInterface, name);
                let (decision, permitted_by) = passage(self.program, later, &translated, &sent)?;
                (decision == Decision::Permit).then_some(Bypass {
                    translation: self.span,
                    closed_by,
                    explicit,
                    permitted_by,
                    sent,
                    translated,
                })
            },
        )
    }
}
