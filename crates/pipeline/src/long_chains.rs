//! Long chains on sets of packets.
//!
//! A flow that tables and filters have shaped is a large diagram. So the rules run on a box around it, and
//! the flow is cut out of each result: it is copied once for each result, and not once for each rule.

use netproof_model::{Action, ChainId, Role};
use netproof_sets::{Bounds, Field, Test};

use crate::chains::{End, Ends};
use crate::{Domain, Flow, Machine, Ruling, rule_bounds};

/// In the order of a [`Listing`](crate::Listing). Only a lenient machine tells the two kinds of permit apart.
const VERDICTS: [(End, Ruling); 4] = [
    (End::Permit, Ruling::Permitted),
    (End::Deny, Ruling::Denied),
    (End::Permit, Ruling::Specific),
    (End::Next, Ruling::None),
];

/// The packets to which some rules give each of the first three [`VERDICTS`].
type Decided<D> = [<D as Domain>::Truth; 3];

/// What the rules for all of a flow's destinations decide among themselves, and what the others decide
/// before any of those does.
type Kinds<D> = (Decided<D>, Decided<D>);

impl<D: Domain> Machine<'_, '_, D> {
    pub(crate) fn in_box(&mut self, id: ChainId, rules: &[usize], flow: Flow<D>) -> Ends<D> {
        let bounds = self.bounds(&flow);
        let mut boxed = flow.with(D::ALWAYS);
        for field in [Field::Src, Field::SrcPort, Field::DstPort, Field::Protocol, Field::Dst] {
            let test = match field.is_address() {
                true => Test::addresses(field, flow.shape.family, [bounds.range(field)]),
                false => Test::one_of(field, [bounds.range(field)]),
            };
            let side = self.domain.test(&flow.header, &test);
            boxed.packets = self.domain.and(side, boxed.packets);
        }
        let ends = if !self.logs && self.program.is_plain(id) {
            self.plain_list(id, rules, &bounds, &boxed)
        } else {
            let envelope = self.envelopes(id, rules, &boxed);
            self.in_halves(id, rules, &envelope, boxed)
        };
        let cut = |(end, part): (End, Flow<D>)| {
            Some((end, part.part(self.domain.and(part.packets, flow.packets))?))
        };
        ends.into_iter().filter_map(cut).collect()
    }

    /// What a chain that only permits and denies does with a box of packets. Later flows often have the same box.
    fn plain_list(&mut self, id: ChainId, rules: &[usize], bounds: &Bounds, boxed: &Flow<D>) -> Ends<D> {
        let key =
            ((self.program.compiled.serial, id), (boxed.header, boxed.shape), boxed.packets, self.is_lenient);
        let known = self.domain.listing(key).and_then(|known| *known);
        let listing = known.unwrap_or_else(|| self.verdicts(id, rules, bounds, boxed));
        self.domain.listing(key).into_iter().for_each(|known| *known = Some(listing));
        let has_rulings = self.is_lenient && self.program.device[id].role == Role::Filter;
        let ends = VERDICTS.into_iter().zip(listing).filter_map(|((end, ruling), packets)| {
            let mut part = boxed.part(packets)?;
            part.locals.ruling = part.locals.ruling.max(if has_rulings { ruling } else { Ruling::None });
            Some((end, part))
        });
        ends.collect()
    }

    /// Destinations are at the top of a diagram, so each that a rule names gets its own copy of the rules
    /// that name none. The two kinds are therefore decided apart, and joined only once.
    fn verdicts(&mut self, id: ChainId, rules: &[usize], bounds: &Bounds, flow: &Flow<D>) -> [D::Truth; 4] {
        let (device, (low, high)) = (self.program.device, bounds.range(Field::Dst));
        let mut each = Vec::new();
        for &position in rules {
            let rule = &device[id].rules[position];
            let matching = self.envelope(flow, &rule.condition(flow.shape.later_fragment), rule.span);
            let is_specific = self.is_lenient && Ruling::of(device, id, Some(position)) == Ruling::Specific;
            let verdict = if is_specific { 2 } else { usize::from(rule.action != Action::Permit) };
            let (mut own, none) = ([D::NEVER; 3], [D::NEVER; 3]);
            own[verdict] = self.domain.and(matching, flow.packets);
            let named = rule_bounds(Bounds::ALL, &rule.when).range(Field::Dst);
            each.push(if named.0 <= low && high <= named.1 { (own, none) } else { (none, own) });
        }
        let (general, narrow) = self.first_match(&each);
        let exceptions = [0, 1, 2].map(|verdict| self.domain.minus(narrow[verdict], general[verdict]));
        let [permitted, denied, specific] = self.then(exceptions, general);
        let decided = general.into_iter().chain(exceptions);
        [
            permitted,
            denied,
            specific,
            decided.fold(flow.packets, |open, decided| self.domain.minus(open, decided)),
        ]
    }

    fn first_match(&mut self, rules: &[Kinds<D>]) -> Kinds<D> {
        if let [] | [_] = rules {
            return rules.first().copied().unwrap_or(([D::NEVER; 3], [D::NEVER; 3]));
        }
        let (left, right) = rules.split_at(rules.len() / 2);
        let (left, right) = (self.first_match(left), self.first_match(right));
        let unhidden =
            right.1.map(|own| left.0.into_iter().fold(own, |own, earlier| self.domain.minus(own, earlier)));
        (self.then(left.0, right.0), self.then(left.1, unhidden))
    }

    fn then(&mut self, first: Decided<D>, second: Decided<D>) -> Decided<D> {
        [0, 1, 2].map(|verdict| {
            let others = [first[(verdict + 1) % 3], first[(verdict + 2) % 3]];
            let later = others.into_iter().fold(second[verdict], |later, own| self.domain.minus(later, own));
            self.domain.or(first[verdict], later)
        })
    }
}
