//! Letting answers back in: reflexive lists and inspection. A request leaves a bit in its
//! connection's mark, and the answer finds it there.

use netproof_model::{
    Action, Atom, Condition, Effect, Register, Rule, Side, Stage, Unknown, header, unknown,
};
use netproof_sets::{Formula, State, Test};
use netproof_source::Span;
use rustc_hash::FxHashMap;

use super::{Lowering, crosses};
use crate::cisco::Catalog;
use crate::ios::config::{AccessList, Direction, Feature, ListName};

const INSPECTED: u32 = 1;
pub const ZONE_SESSION: u32 = 2;
/// The other bits go to reflexive lists.
const FIRST_REFLEXIVE: u32 = 4;

pub type ReflexiveLists<'a> = FxHashMap<&'a str, ReflexiveList>;

pub struct ReflexiveList {
    /// `None` once the bits have run out.
    bit: Option<u32>,
    /// Those in which the lists that fill it are bound.
    directions: Vec<Direction>,
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn find_reflexive_lists(&mut self, lists: &Catalog<ListName<'a>, AccessList<'a>>) {
        for (&list, AccessList { entries, .. }) in lists.iter() {
            let mut directions = None;
            for name in entries.iter().filter_map(|entry| entry.reflects) {
                let directions = directions.get_or_insert_with(|| self.directions(list));
                let bit = FIRST_REFLEXIVE.checked_shl(self.reflexive.len() as u32).filter(|bit| *bit != 0);
                let known = &mut self
                    .reflexive
                    .entry(name)
                    .or_insert(ReflexiveList { bit, directions: Vec::new() })
                    .directions;
                directions
                    .iter()
                    .for_each(|direction| known.extend((!known.contains(direction)).then_some(direction)));
            }
        }
    }

    fn directions(&self, (family, name): ListName) -> Vec<Direction> {
        let is_bound = |direction: &Direction| {
            self.attachments().any(|(_, own)| {
                (own.feature, own.direction, own.name.text) == (Feature::AccessList(family), *direction, name)
            })
        };
        [Direction::In, Direction::Out].into_iter().filter(is_bound).collect()
    }

    pub(super) fn reflect(&self, name: &str) -> Effect {
        self.reflexive.get(name).and_then(|list| list.bit).map_or(Effect::Observe, set)
    }

    /// What `evaluate NAME` matches in `list`.
    pub(super) fn reflected(&self, name: &str, list: ListName, span: Span) -> Condition {
        let doubt = || {
            unknown(Unknown::new(
                "conntrack",
                format!("the reflexive list {name} has an entry for the packet"),
                span,
            ))
        };
        let Some(reflexive) = self.reflexive.get(name) else {
            // A list that was not read may fill it.
            let may_be_filled = !self.config.hazards.is_empty() || self.config.has_unread_reflection;
            return if may_be_filled { doubt() } else { Formula::FALSE };
        };
        let marked = reflexive.bit.map_or_else(doubt, is_set);
        let marked = if self.config.has_unread_reflection { marked.or(doubt()) } else { marked };
        if self.config.nat.is_empty() {
            return answers(marked, span);
        }
        // An entry mirrors the request as its list saw it. An inbound list sees a request before NAT and
        // its answer before NAT is undone, so the two differ; likewise for two outbound lists.
        let untranslated = !Formula::any(Side::BOTH.map(|side| Formula::Atom(Atom::Translated(side))));
        let mirrored = match (&reflexive.directions[..], &self.directions(list)[..]) {
            ([filled], [read]) if filled == read => untranslated,
            ([_], [_]) => Formula::TRUE,
            _ => untranslated.or(doubt()),
        };
        answers(marked.and(mirrored), span)
    }

    fn first_inspection(&self) -> Option<Span> {
        self.attachments()
            .find(|(_, own)| matches!(own.feature, Feature::Inspection(_)))
            .map(|(_, own)| own.name.span)
    }

    /// `None` if nothing is inspected.
    pub(super) fn inspected_session(&self) -> Option<Condition> {
        Some(answers(is_set(INSPECTED), self.first_inspection()?))
    }

    pub(super) fn forget_sessions(&mut self, packets: Condition) -> Option<Stage> {
        if self.reflexive.is_empty()
            && self.first_inspection().is_none()
            && self.ports.iter().all(|port| port.settings.zone.is_none())
        {
            return None;
        }
        let effects = vec![Effect::SetMark { register: Register::Connection, clear: u32::MAX, flip: 0 }];
        let rule = Rule::implicit(packets.and(!Formula::Atom(Atom::Reply)), Action::Permit, self.device.span);
        self.internal("new sessions", vec![Rule { effects, ..rule }])
    }

    /// `ip inspect` opens a session for a packet that has passed every list.
    pub(super) fn inspection(&mut self) -> Option<Stage> {
        let mut rules = Vec::new();
        for (port, attachment) in self.attachments() {
            let Feature::Inspection(family) = attachment.feature else { continue };
            let inspected =
                self.config.inspections.get(&(family, attachment.name.text)).into_iter().flatten();
            let transit = !self.own_packets();
            let protocols = inspected.map(|line| {
                self.inspected_protocol(line.protocol).and(if line.own {
                    Formula::TRUE
                } else {
                    transit.clone()
                })
            });
            let when = Formula::all([
                crosses(attachment.direction, [port.id]),
                header(Test::family(family)),
                Formula::any(protocols),
            ]);
            rules.push(Rule {
                effects: vec![set(INSPECTED)],
                ..Rule::new(when, Action::Permit, attachment.name.span)
            });
        }
        self.internal("inspection", rules)
    }
}

pub fn set(bit: u32) -> Effect {
    Effect::SetMark { register: Register::Connection, clear: bit, flip: bit }
}

pub fn is_set(bit: u32) -> Condition {
    Formula::Atom(Atom::Mark { register: Register::Connection, value: bit, mask: bit })
}

/// The answers to requests that left `trace`. A packet that is said to be part of a connection, with
/// no request in sight, may be one.
pub fn answers(trace: Condition, span: Span) -> Condition {
    Formula::Atom(Atom::Reply).and(trace).or(may_continue_session(span))
}

pub fn may_continue_session(span: Span) -> Condition {
    let doubt = Unknown::new("conntrack", "the device has a session for the packet", span);
    Formula::all([
        header(Test::states([State::Established, State::Related])),
        !Formula::Atom(Atom::Reply),
        unknown(doubt),
    ])
}
