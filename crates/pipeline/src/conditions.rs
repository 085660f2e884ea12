//! Which packets of a flow meet a condition.

use std::sync::Arc;

use netproof_model::{Atom, Condition, InterfaceId, Phase, Register, RouteCheck, Side, Unknown, Via};
use netproof_sets::{Bounds, Field, Formula, State, Test, interface_value};
use netproof_source::Span;

use crate::{Domain, Flow, Forwarding, Machine, Way};

/// How a condition divides a flow. The parts are made only as they are taken.
pub(crate) struct Split<'f, D: Domain> {
    flow: &'f Flow<D>,
    met: D::Truth,
    unmet: D::Truth,
    /// For these it is unknown, so they are on both sides.
    either: Option<Flow<D>>,
}

impl<D: Domain> Split<'_, D> {
    pub fn met(&self) -> impl Iterator<Item = Flow<D>> {
        self.side(self.met)
    }

    pub fn unmet(&self) -> impl Iterator<Item = Flow<D>> {
        self.side(self.unmet)
    }

    fn side(&self, sure: D::Truth) -> impl Iterator<Item = Flow<D>> {
        let either = self.either.as_ref().map(|flow| (flow, flow.packets));
        [(self.flow, sure)].into_iter().chain(either).filter_map(|(flow, packets)| flow.part(packets))
    }
}

/// One evaluation of a condition, and the unknowns that it came across.
struct Reading {
    span: Span,
    follows_assumptions: bool,
    /// Takes as unknown whatever an earlier rule of the chain could change.
    blind: bool,
    doubts: Vec<Arc<Unknown>>,
    assumed: Vec<usize>,
}

impl Reading {
    fn new(span: Span) -> Reading {
        Reading { span, follows_assumptions: true, blind: false, doubts: Vec::new(), assumed: Vec::new() }
    }
}

impl<D: Domain> Machine<'_, '_, D> {
    /// `None` if no packet of the flow may meet the condition.
    pub(crate) fn split<'f>(
        &mut self,
        flow: &'f Flow<D>,
        condition: &Condition,
        span: Span,
    ) -> Option<Split<'f, D>> {
        let mut reading = Reading::new(span);
        let may = self.truth(condition, flow, true, &mut reading);
        let may = self.domain.and(flow.packets, may);
        if !reading.assumed.is_empty() {
            self.note_assumptions(condition, flow, &reading);
        }
        if may == D::NEVER {
            return None;
        }
        let must = if reading.doubts.is_empty() {
            may
        } else {
            self.truth(condition, flow, false, &mut Reading::new(span))
        };
        let must = self.domain.and(may, must);
        let mut either = flow.part(self.domain.minus(may, must));
        if let Some(either) = &mut either {
            reading.doubts.iter().for_each(|unknown| self.doubt(either, unknown));
        }
        Some(Split { flow, met: must, unmet: self.domain.minus(flow.packets, may), either })
    }

    /// Holds every packet that could meet the condition anywhere in the current chain.
    pub(crate) fn envelope(&mut self, flow: &Flow<D>, condition: &Condition, span: Span) -> D::Truth {
        self.truth(
            condition,
            flow,
            true,
            &mut Reading { blind: true, follows_assumptions: false, ..Reading::new(span) },
        )
    }

    /// A quick look that builds nothing: false only if no packet within `bounds` meets the condition.
    pub(crate) fn may_meet(&self, flow: &Flow<D>, bounds: &Bounds, condition: &Condition) -> bool {
        let verdict = condition.evaluate(&mut |atom| match atom {
            Atom::Header(test) if test.field == Field::State => None,
            Atom::Header(test) => self.fixed(test, flow).or_else(|| bounds.decides(test)),
            Atom::EntersBy(interfaces) if !self.alone => Some(among(interfaces, flow.locals.entered)),
            Atom::LeavesBy(interfaces) if !self.alone => Some(among(interfaces, flow.locals.leaves)),
            _ => None,
        });
        verdict != Some(false)
    }

    /// As [`Machine::may_meet`], for the interfaces that most stages are bound to.
    pub(crate) fn may_apply(&self, flow: &Flow<D>, condition: &Condition) -> bool {
        let verdict = condition.evaluate(&mut |atom| match atom {
            Atom::EntersBy(interfaces) => Some(among(interfaces, flow.locals.entered)),
            Atom::LeavesBy(interfaces) => Some(among(interfaces, flow.locals.leaves)),
            _ => None,
        });
        verdict != Some(false)
    }

    /// A box around the flow, with the interfaces that its header does not hold.
    pub(crate) fn bounds(&mut self, flow: &Flow<D>) -> Bounds {
        let bounds = self.domain.bounds(flow.packets, &flow.header, flow.shape.family);
        Bounds::new(|field| self.interface(field, flow).map_or(bounds.range(field), |value| (value, value)))
    }

    fn note_assumptions(&mut self, condition: &Condition, flow: &Flow<D>, reading: &Reading) {
        let [may, must] = [true, false].map(|optimistic| {
            self.truth(
                condition,
                flow,
                optimistic,
                &mut Reading { follows_assumptions: false, ..Reading::new(reading.span) },
            )
        });
        let open = self.domain.minus(may, must);
        if self.domain.and(open, flow.packets) != D::NEVER {
            self.assumed.extend(&reading.assumed);
        }
    }

    /// The packets that may meet the condition if `optimistic`, and else those that must.
    fn truth(
        &mut self,
        condition: &Condition,
        flow: &Flow<D>,
        optimistic: bool,
        reading: &mut Reading,
    ) -> D::Truth {
        match condition {
            Formula::Atom(atom) => self.atom(atom, flow, optimistic, reading),
            Formula::Not(inner) => {
                let inner = self.truth(inner, flow, !optimistic, reading);
                self.domain.minus(D::ALWAYS, inner)
            }
            Formula::All(parts) => {
                let mut all = D::ALWAYS;
                for part in parts.iter().rev() {
                    let part = self.truth(part, flow, optimistic, reading);
                    all = self.domain.and(part, all);
                    if all == D::NEVER {
                        break;
                    }
                }
                all
            }
            Formula::Any(parts) => self.any(parts, flow, optimistic, reading),
        }
    }

    fn any(
        &mut self,
        parts: &[Condition],
        flow: &Flow<D>,
        optimistic: bool,
        reading: &mut Reading,
    ) -> D::Truth {
        match parts {
            [] => D::NEVER,
            [only] => self.truth(only, flow, optimistic, reading),
            _ => {
                let (left, right) = parts.split_at(parts.len() / 2);
                let (left, right) =
                    (self.any(left, flow, optimistic, reading), self.any(right, flow, optimistic, reading));
                self.domain.or(left, right)
            }
        }
    }

    fn atom(&mut self, atom: &Atom, flow: &Flow<D>, optimistic: bool, reading: &mut Reading) -> D::Truth {
        let history_unknown = self.alone && self.arrived_as.is_none() && self.program.habits().translates;
        let known = match atom {
            Atom::Mark { .. } | Atom::Exempted if reading.blind => Ok(optimistic),
            Atom::Header(test) if reading.blind && test.field == Field::State => Ok(optimistic),
            Atom::Header(test) => match self.fixed(test, flow) {
                Some(value) => Ok(value),
                None => return self.domain.test(&flow.header, test),
            },
            Atom::Arrived(_) | Atom::Request(_) if history_unknown => {
                Err(("conntrack", "the packet was like this before translation"))
            }
            Atom::Arrived(test) => return self.domain.test(&flow.arrived, test),
            Atom::Request(test) => {
                let request = self.session.map_or(flow.arrived, |session| D::reversed(&session.restored));
                return self.domain.test(&request, test);
            }
            Atom::Exempted if flow.locals.state == Some(State::Untracked) => Ok(true),
            Atom::Exempted if self.alone => {
                return self.domain.test(&flow.header, &Test::states([State::Untracked]));
            }
            Atom::Exempted => Ok(false),
            Atom::EntersBy(interfaces) if self.alone => {
                return self.named(Field::InInterface, interfaces, flow);
            }
            Atom::LeavesBy(interfaces) if self.alone => {
                return self.named(Field::OutInterface, interfaces, flow);
            }
            Atom::EntersBy(interfaces) => Ok(among(interfaces, flow.locals.entered)),
            Atom::LeavesBy(interfaces) => Ok(among(interfaces, flow.locals.leaves)),
            Atom::Mark { register, value, mask } => {
                flow.locals.register(*register).equals(*value, *mask).ok_or(match register {
                    Register::Packet | Register::Scratch => ("mark", "the packet has this mark"),
                    Register::Connection => ("connmark", "the packet's connection was marked for this rule"),
                })
            }
            Atom::Translated(Side::Source) | Atom::Altered(Side::Source) if history_unknown => {
                Err(("conntrack", "the source was translated"))
            }
            Atom::Translated(Side::Destination) | Atom::Altered(Side::Destination) if history_unknown => {
                Err(("conntrack", "the destination was translated"))
            }
            Atom::Translated(side) => Ok(flow.locals.is_translated(*side)),
            Atom::Altered(side) => {
                Ok(flow.locals.is_translated(*side) && !flow.locals.unaltered[*side as usize])
            }
            Atom::Replaying => Ok(self.replays),
            Atom::Tunnel(Phase::Selected | Phase::SelectedFor(_)) if reading.blind => Ok(optimistic),
            Atom::Tunnel(Phase::Selected) => Ok(flow.locals.selected.is_some()),
            Atom::Tunnel(Phase::SelectedFor(tunnel)) => Ok(flow.locals.selected == Some(*tunnel)),
            Atom::Tunnel(Phase::Unwrapped) => Ok(matches!(flow.locals.phase, Some(Phase::UnwrappedFrom(_)))),
            Atom::Tunnel(phase) => Ok(flow.locals.phase == Some(*phase)),
            Atom::Reply => Ok(self.session.is_some()),
            Atom::Route(check) if self.alone && check.via == Via::ArrivalInterface => {
                Err(("route", "the packet came in by the interface that leads back to its source"))
            }
            // A lookup for each of a long chain's rules would cost more than it saves.
            Atom::Route(_) if reading.blind => Ok(optimistic),
            Atom::Route(check) => return self.routed(check, flow, optimistic, reading),
            Atom::Unknown(unknown) => match self.domain.unknown(unknown, &flow.header) {
                Some(truth) if self.program.assumptions.settle(unknown).is_none() => return truth,
                _ => Ok(self.guess(unknown, optimistic, reading)),
            },
        };
        let value = known.unwrap_or_else(|(kind, description)| {
            self.guess(&Arc::new(Unknown::new(kind, description, reading.span)), optimistic, reading)
        });
        if value { D::ALWAYS } else { D::NEVER }
    }

    fn guess(&self, unknown: &Arc<Unknown>, optimistic: bool, reading: &mut Reading) -> bool {
        match self.program.assumptions.settle(unknown).filter(|_| reading.follows_assumptions) {
            Some((assumption, value)) => {
                reading.assumed.push(assumption);
                value
            }
            None => {
                reading.doubts.push(unknown.clone());
                optimistic
            }
        }
    }

    /// The value of a test that the whole flow agrees on.
    fn fixed(&self, test: &Test, flow: &Flow<D>) -> Option<bool> {
        let value = match test.field {
            _ if test.family.is_some_and(|family| family != flow.shape.family) => return Some(false),
            Field::Family => flow.shape.family as u128,
            Field::Fragment => flow.shape.later_fragment.into(),
            Field::State => flow.locals.state? as u128,
            field => self.interface(field, flow)?,
        };
        Some(test.values.contains(value))
    }

    fn interface(&self, field: Field, flow: &Flow<D>) -> Option<u128> {
        let interface = match field {
            Field::InInterface if !self.alone => flow.locals.entered,
            Field::OutInterface if !self.alone => flow.locals.leaves,
            _ => return None,
        };
        Some(interface.map_or(0, |id| interface_value(&self.program.device[id].name)))
    }

    fn named(&mut self, field: Field, interfaces: &[InterfaceId], flow: &Flow<D>) -> D::Truth {
        self.domain.test(&flow.header, &self.program.device.named_interfaces(field, interfaces))
    }

    fn routed(
        &mut self,
        check: &RouteCheck,
        flow: &Flow<D>,
        optimistic: bool,
        reading: &mut Reading,
    ) -> D::Truth {
        let fib = &self.program.fibs[check.table.unwrap_or(flow.locals.table).index()];
        let mut passing = D::NEVER;
        for (packets, forwarding, _) in
            self.domain.lookup(flow.packets, &flow.header, (check.side.address(), flow.shape.family), fib)
        {
            let Forwarding { ways, by_default_route } = &fib.forwardings[forwarding as usize];
            let passes = ways.iter().any(|way| match (way, &check.via) {
                (Way::Unknown(unknown), _) => self.guess(unknown, optimistic, reading),
                _ if *by_default_route && !check.allow_default => false,
                (_, Via::AnyRoute) | (Way::Local, Via::Local) | (Way::Out(..), Via::AnyInterface) => true,
                (Way::Out(interface, _), Via::ArrivalInterface) => flow.locals.entered == Some(*interface),
                (Way::Out(interface, _), Via::Interfaces(interfaces)) => interfaces.contains(interface),
                _ => false,
            });
            if passes {
                passing = self.domain.or(passing, packets);
            }
        }
        passing
    }
}

fn among(interfaces: &[InterfaceId], own: Option<InterfaceId>) -> bool {
    own.is_some_and(|own| interfaces.contains(&own))
}
