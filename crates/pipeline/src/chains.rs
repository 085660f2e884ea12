//! Running a chain: first match, calls and returns.

use std::mem::take;
use std::sync::Arc;

use netproof_model::{Action, ChainId, Condition, Decision, Effect, Register, Side, Unknown};
use netproof_sets::{Bounds, State};
use netproof_source::Span;

use crate::flow::{Bits, Locals};
use crate::{Decided, Digest, Domain, Event, Flow, Machine};

/// How a flow comes out of some rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Permit,
    Deny,
    /// Undecided, and back to the caller.
    Return,
    /// Undecided, and on to the next rule.
    Next,
    /// Anything may have happened.
    Lost,
}

pub(crate) type Ends<D> = Vec<(End, Flow<D>)>;

/// The packets that some rules could match, and the same for each half of those rules.
pub(crate) struct Envelope<D: Domain> {
    packets: D::Truth,
    halves: Option<Box<[Envelope<D>; 2]>>,
}

/// Fewer rules than this are taken one by one.
const FEW_RULES: usize = 8;
/// The whole set that a longer chain permits can be huge.
const DIGESTIBLE: std::ops::RangeInclusive<usize> = 2..=1000;
const DIGESTED: [End; 3] = [End::Permit, End::Deny, End::Return];
/// More rules than this are kept apart from a flow's own structure.
const MANY_RULES: usize = 64;

impl<D: Domain> Machine<'_, '_, D> {
    /// What one chain does by itself, with the interfaces that the packets name. Only a chain with
    /// no policy can end in [`End::Return`].
    pub fn judge(&mut self, when: &Condition, chain: ChainId, flow: Flow<D>) -> Vec<(End, Flow<D>)> {
        let flow = self.isolated(flow);
        self.stage(when, chain, flow)
    }

    /// The packets of a flow that may meet a condition, as [`Machine::judge`] would take it.
    pub fn meeting(&mut self, condition: &Condition, flow: &Flow<D>, span: Span) -> D::Truth {
        let flow = self.isolated(flow.clone());
        let Some(split) = self.split(&flow, condition, span) else { return D::NEVER };
        split.met().fold(D::NEVER, |all, part| self.domain.or(all, part.packets))
    }

    fn isolated(&mut self, mut flow: Flow<D>) -> Flow<D> {
        self.alone = true;
        flow.locals = Locals::new(if self.program.habits().sets_marks { Bits::UNKNOWN } else { Bits::ZERO });
        if let Some(arrived) = self.arrived_as {
            flow.arrived = arrived;
            for side in Side::BOTH {
                let differs = !flow.has_ends_of(&arrived, &[side]);
                flow.locals.set_translated(side, differs);
            }
        }
        flow
    }

    /// Runs a chain and its policy on the packets that meet `when`, and permits the others.
    pub(crate) fn stage(&mut self, when: &Condition, id: ChainId, mut flow: Flow<D>) -> Ends<D> {
        netproof_source::checkpoint();
        let chain = &self.program.device[id];
        let (earlier, was_certain, header) = (take(&mut flow.log), flow.certain, flow.header);
        flow.certain = true;
        let mut ends = Ends::new();
        match self.split(&flow, when, chain.span) {
            None => ends.push((End::Permit, flow.clone())),
            Some(split) => {
                split.unmet().for_each(|flow| self.gather(&mut ends, End::Permit, flow));
                for flow in split.met() {
                    for (mut end, mut flow) in self.call(id, flow) {
                        if let (End::Return, Some(policy)) = (end, chain.policy) {
                            end = if policy.decision == Decision::Permit { End::Permit } else { End::Deny };
                            self.record(&mut flow, Event::Policy(id));
                        }
                        let end = self.reviewed(id, end, &flow);
                        self.gather(&mut ends, end, flow);
                    }
                }
            }
        }
        if ends.iter().any(|(_, flow)| !flow.certain) && ends.iter().all(|(_, flow)| flow.header == header) {
            ends = self.settle(ends);
        }
        for (_, flow) in &mut ends {
            flow.certain &= was_certain;
            flow.log.prepend(&earlier);
        }
        ends
    }

    fn reviewed(&mut self, chain: ChainId, end: End, flow: &Flow<D>) -> End {
        let decided = Decided {
            device: self.program.device,
            chain,
            permits: end == End::Permit,
            packets: flow.packets,
            family: flow.shape.family,
            header: flow.header,
            arrived: flow.arrived,
            entered: flow.locals.entered,
            leaves: flow.locals.leaves,
            state: flow.locals.state,
        };
        match (end, matches!(end, End::Permit | End::Deny) && self.domain.overrules(decided)) {
            (End::Permit, true) => End::Deny,
            (End::Deny, true) => End::Permit,
            _ => end,
        }
    }

    /// Packets that end the same way whatever the unknown conditions are certain after all.
    fn settle(&mut self, ends: Ends<D>) -> Ends<D> {
        let mut settled = Ends::new();
        for (end, flow) in &ends {
            let rivals = ends.iter().filter(|(other, rival)| other != end || !rival.is_like(flow));
            let start = if *end == End::Lost { D::NEVER } else { flow.packets };
            let sure = rivals.fold(start, |sure, (_, rival)| self.domain.minus(sure, rival.packets));
            if let Some(mut part) = flow.part(sure) {
                part.certain = true;
                part.log.forget_doubts();
                self.gather(&mut settled, *end, part);
            }
            if let Some(rest) = flow.part(self.domain.minus(flow.packets, sure)) {
                self.gather(&mut settled, *end, rest);
            }
        }
        settled
    }

    /// Never ends in [`End::Next`].
    fn call(&mut self, id: ChainId, mut flow: Flow<D>) -> Ends<D> {
        let chain = &self.program.device[id];
        if self.calls_left == 0 {
            self.doubt(
                &mut flow,
                &Arc::new(Unknown::new(
                    "effort",
                    "chains that call each other too often to follow decide",
                    chain.span,
                )),
            );
            return vec![(End::Lost, flow)];
        }
        self.calls_left -= 1;
        match self.digested(id, &flow) {
            Some(ends) => {
                let parts = DIGESTED.into_iter().zip(ends);
                parts
                    .filter_map(|(end, packets)| {
                        Some((end, flow.part(self.domain.and(flow.packets, packets))?))
                    })
                    .collect()
            }
            None => self.run(id, flow),
        }
    }

    fn digest(&mut self, id: ChainId, flow: &Flow<D>) -> Option<&mut Digest<D::Truth>> {
        let chain = &self.program.device[id];
        let is_worth = D::GROWS && !self.logs && !self.is_lenient && DIGESTIBLE.contains(&chain.rules.len());
        (is_worth && self.program.is_plain(id))
            .then(|| self.domain.digest((self.program.compiled.serial, id), (flow.header, flow.shape)))?
    }

    /// What a chain does with all packets. That is worked out once as many rules have been run as it would take.
    fn digested(&mut self, id: ChainId, flow: &Flow<D>) -> Option<[D::Truth; 3]> {
        let Digest { rules_run, ends } = *self.digest(id, flow)?;
        if ends.is_some() || rules_run < self.program.device[id].rules.len() {
            return ends;
        }
        let mut whole = flow.with(D::ALWAYS);
        whole.certain = true;
        let all = self.run(id, whole);
        let ends = DIGESTED.map(|wanted| {
            all.iter().find(|(end, _)| *end == wanted).map_or(D::NEVER, |(_, flow)| flow.packets)
        });
        self.digest(id, flow)?.ends = Some(ends);
        Some(ends)
    }

    fn run(&mut self, id: ChainId, flow: Flow<D>) -> Ends<D> {
        let chain = &self.program.device[id];
        let mut rules: Vec<usize> = Vec::new();
        if chain.rules.len() <= 1 {
            rules.extend(0..chain.rules.len());
        } else if flow.shape.later_fragment {
            rules.extend(self.program.rules_near(id, &Bounds::ALL));
        } else {
            let bounds = self.bounds(&flow);
            let candidates = self.program.rules_near(id, &bounds);
            rules.extend(candidates.filter(|&rule| self.may_meet(&flow, &bounds, &chain.rules[rule].when)));
        }
        self.digest(id, &flow).into_iter().for_each(|digest| digest.rules_run += rules.len());
        let ends = if D::GROWS && rules.len() > MANY_RULES && !self.alone {
            self.in_box(id, &rules, flow)
        } else if D::GROWS && rules.len() > 2 * FEW_RULES {
            let envelope = self.envelopes(id, &rules, &flow);
            self.in_halves(id, &rules, &envelope, flow)
        } else {
            self.in_turn(id, &rules, flow)
        };
        let mut returned = Ends::new();
        for (end, flow) in ends {
            self.gather(&mut returned, if end == End::Next { End::Return } else { end }, flow);
        }
        returned
    }

    pub(crate) fn envelopes(&mut self, id: ChainId, rules: &[usize], flow: &Flow<D>) -> Envelope<D> {
        if rules.len() <= FEW_RULES {
            let packets =
                rules.iter().map(|&rule| &self.program.device[id].rules[rule]).fold(D::NEVER, |any, rule| {
                    let own = self.envelope(flow, &rule.condition(flow.shape.later_fragment), rule.span);
                    self.domain.or(any, own)
                });
            return Envelope { packets, halves: None };
        }
        let (left, right) = rules.split_at(rules.len() / 2);
        let halves = [self.envelopes(id, left, flow), self.envelopes(id, right, flow)];
        Envelope {
            packets: self.domain.or(halves[0].packets, halves[1].packets),
            halves: Some(Box::new(halves)),
        }
    }

    /// Each half sees only the packets that it could match, so no rule meets the whole flow.
    pub(crate) fn in_halves(
        &mut self,
        id: ChainId,
        rules: &[usize],
        envelope: &Envelope<D>,
        flow: Flow<D>,
    ) -> Ends<D> {
        let Some(inside) = flow.part(self.domain.and(flow.packets, envelope.packets)) else {
            return vec![(End::Next, flow)];
        };
        let mut ends = match &envelope.halves {
            None => self.in_turn(id, rules, inside),
            Some(halves) => {
                let (left, right) = rules.split_at(rules.len() / 2);
                let mut ends = self.in_halves(id, left, &halves[0], inside);
                for (_, flow) in ends.extract_if(.., |(end, _)| *end == End::Next).collect::<Vec<_>>() {
                    for (end, flow) in self.in_halves(id, right, &halves[1], flow) {
                        self.gather(&mut ends, end, flow);
                    }
                }
                ends
            }
        };
        if let Some(outside) = flow.part(self.domain.minus(flow.packets, envelope.packets)) {
            self.gather(&mut ends, End::Next, outside);
        }
        ends
    }

    fn in_turn(&mut self, id: ChainId, rules: &[usize], flow: Flow<D>) -> Ends<D> {
        let (mut ends, mut open) = (Ends::new(), vec![(End::Next, flow)]);
        for &position in rules {
            let rule = &self.program.device[id].rules[position];
            if rule.action == Action::Continue && rule.effects.iter().all(|effect| *effect == Effect::Observe)
            {
                continue;
            }
            for (_, flow) in take(&mut open) {
                let condition = rule.condition(flow.shape.later_fragment);
                let Some(split) = self.split(&flow, &condition, rule.span) else {
                    self.gather(&mut open, End::Next, flow);
                    continue;
                };
                split.unmet().for_each(|flow| self.gather(&mut open, End::Next, flow));
                for flow in split.met() {
                    for (end, flow) in self.act(id, position, flow) {
                        self.gather(if end == End::Next { &mut open } else { &mut ends }, end, flow);
                    }
                }
            }
            if open.is_empty() {
                break;
            }
        }
        ends.append(&mut open);
        ends
    }

    fn act(&mut self, id: ChainId, position: usize, mut flow: Flow<D>) -> Ends<D> {
        let rule = &self.program.device[id].rules[position];
        self.record(&mut flow, Event::Rule(id, position));
        self.domain.applied((id, position), flow.packets, flow.certain);
        rule.effects.iter().for_each(|effect| apply(effect, &mut flow.locals));
        let end = match &rule.action {
            Action::Permit => End::Permit,
            Action::Deny | Action::Reject(_) => End::Deny,
            Action::Continue => End::Next,
            Action::Return => End::Return,
            Action::Goto(callee) => return self.call(*callee, flow),
            Action::Jump(callee) => {
                let mut ends = self.call(*callee, flow);
                ends.iter_mut().filter(|(end, _)| *end == End::Return).for_each(|(end, _)| *end = End::Next);
                return ends;
            }
            Action::Translate(_) if self.alone => End::Permit,
            Action::Translate(translation) => return self.translate(translation, rule.span, flow),
            Action::UseTable(table) => {
                flow.locals.chosen_table = Some(*table);
                End::Permit
            }
            Action::Undecided(unknown) => {
                self.doubt(&mut flow, unknown);
                return [End::Permit, End::Deny, End::Return, End::Next]
                    .map(|end| (end, flow.clone()))
                    .into();
            }
            Action::Unmodelled(unknown) => {
                self.doubt(&mut flow, unknown);
                End::Lost
            }
        };
        vec![(end, flow)]
    }
}

fn apply(effect: &Effect, locals: &mut Locals) {
    match *effect {
        Effect::Observe => {}
        Effect::SetMark { register, clear, flip } => {
            locals.set_register(
                register,
                locals.register(register).update(clear, Bits { value: flip, ..Bits::ZERO }),
            );
        }
        Effect::CopyMark { to, clear, take } => {
            let from = if to == Register::Packet { Register::Connection } else { Register::Packet };
            locals.set_register(to, locals.register(to).update(clear, locals.register(from).masked(take)));
        }
        Effect::ForgetMark(register) => locals.set_register(register, Bits::UNKNOWN),
        Effect::Protect(tunnel) => locals.selected = Some(tunnel),
        Effect::Untrack => locals.state = Some(State::Untracked),
    }
}
