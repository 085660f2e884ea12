//! What one filter does with a set of packets.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::{Action, ChainId, Decision, Unknown};
use netproof_pipeline::{End, Event, Flow, Machine, PacketSets, Program, Shape};
use netproof_sets::{Formula, Set, View};
use netproof_source::Span;

use crate::matching::matching;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Permit,
    Deny,
    /// Some packets are surely permitted, and some surely denied.
    Mixed,
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    /// The packets that surely get each decision.
    pub permitted: Set,
    pub denied: Set,
    /// The packets that may get either, or none.
    pub unsettled: Set,
    /// A chain without a policy hands some packets back to its caller.
    pub returns: bool,
    /// The lines that decide, or may.
    pub lines: Vec<(Span, Option<Decision>)>,
    /// The chains whose policy decides some packets.
    pub defaults: Vec<ChainId>,
    pub doubts: Vec<Arc<Unknown>>,
    pub assumed: BTreeSet<usize>,
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        match [self.permitted, self.denied, self.unsettled].map(|set| !set.is_empty()) {
            [true, true, _] => Verdict::Mixed,
            [true, false, false] => Verdict::Permit,
            [false, true, false] => Verdict::Deny,
            _ => Verdict::Unknown,
        }
    }
}

/// Runs each packet through the one of `chains` that is for its family, and ignores it if none is.
pub fn judge(program: Program<'_>, chains: &[ChainId], packets: Set, sets: &mut PacketSets) -> Judgement {
    let mut judgement = Judgement::default();
    for (shape, packets) in Shape::split(&mut sets.space, packets) {
        let Some(&chain) = chains.iter().find(|&&chain| program.device[chain].covers(shape.family)) else {
            continue;
        };
        let domain = matching(&mut sets.space, program.device, &program.device[chain].domain, true);
        // The domain fills in what the question leaves open, and yields to what it states.
        let packets = sets.space.and(packets, domain).non_empty().unwrap_or(packets);
        let ends = Machine::new(program, sets, &mut judgement.assumed).logging().judge(
            &Formula::TRUE,
            chain,
            Flow::new(packets, View::SENT, shape),
        );
        let mut may = [Set::EMPTY; 3];
        for (end, flow) in ends {
            let kind = match end {
                End::Permit => 0,
                End::Deny => 1,
                End::Return | End::Next | End::Lost => 2,
            };
            may[kind] = sets.space.or(may[kind], flow.packets);
            judgement.returns |= end == End::Return;
            flow.into_log().into_events().into_iter().for_each(|event| judgement.note(program, event));
        }
        let both = sets.space.and(may[0], may[1]);
        let unsettled = sets.space.or(both, may[2]);
        for (total, part) in [(&mut judgement.permitted, may[0]), (&mut judgement.denied, may[1])] {
            let sure = sets.space.minus(part, unsettled);
            *total = sets.space.or(*total, sure);
        }
        judgement.unsettled = sets.space.or(judgement.unsettled, unsettled);
    }
    judgement.lines.sort_by_key(|(span, _)| *span);
    judgement.lines.dedup();
    judgement.doubts.retain(|_| !judgement.unsettled.is_empty());
    judgement.doubts.sort_by_key(|doubt| doubt.span);
    judgement.doubts.dedup();
    judgement
}

impl Judgement {
    fn note(&mut self, program: Program<'_>, event: Event) {
        match event {
            Event::Rule(chain, rule) => {
                let rule = &program.device[chain].rules[rule];
                let decision = rule.action.decision();
                if decision.is_some() || matches!(rule.action, Action::Undecided(_) | Action::Unmodelled(_)) {
                    self.lines.push((rule.span, decision));
                }
            }
            Event::Policy(chain) if !self.defaults.contains(&chain) => self.defaults.push(chain),
            Event::Doubt(unknown) => self.doubts.push(unknown),
            _ => {}
        }
    }
}
