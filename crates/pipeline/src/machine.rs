use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use netproof_model::{
    Action, Atom, ChainId, Condition, Device, Effect, InterfaceId, Register, Stage, Step, Unknown,
};
use netproof_sets::{Bounds, Candidates, Field, Formula, Index};

use crate::repeats::without_repeats;
use crate::{Assumptions, Domain, Event, Fib, Flow, Ruling, Session};

/// What is worked out about a device's chains when first needed, and shared between threads.
#[derive(Debug)]
pub struct Compiled {
    /// Tells this version of the device from every other.
    pub(crate) serial: u64,
    indexes: Vec<OnceLock<Index>>,
    plain: Vec<OnceLock<bool>>,
    needed: Vec<OnceLock<Option<Vec<u64>>>>,
    habits: OnceLock<Habits>,
    /// The positions of the `forward` stages that are bound to each incoming interface and, last, of the others.
    forward: OnceLock<Vec<Vec<usize>>>,
}

impl Compiled {
    pub fn new(device: &Device) -> Compiled {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Compiled {
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            indexes: device.chains.iter().map(|_| OnceLock::new()).collect(),
            plain: vec![OnceLock::new(); device.chains.len()],
            needed: vec![OnceLock::new(); device.chains.len()],
            habits: OnceLock::new(),
            forward: OnceLock::new(),
        }
    }
}

/// A box around the packets that meet a condition.
pub fn rule_bounds(mut within: Bounds, condition: &Condition) -> Bounds {
    within.narrow(condition, &|atom| if let Atom::Header(test) = atom { Some(test) } else { None });
    within
}

/// One device, ready to run.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub device: &'a Device,
    pub compiled: &'a Compiled,
    /// One for each of the device's route tables.
    pub fibs: &'a [Fib],
    pub assumptions: &'a Assumptions,
}

impl<'a> Program<'a> {
    pub fn rule_index(&self, chain: ChainId) -> &'a Index {
        let rules = &self.device[chain].rules;
        let build = || Index::new(rules.len(), |rule| rule_bounds(Bounds::ALL, &rules[rule].when));
        self.compiled.indexes[chain.index()].get_or_init(build)
    }

    /// In order, the rules of a chain that may match within a box and make a difference.
    pub(crate) fn rules_near(&self, chain: ChainId, bounds: &Bounds) -> Candidates<'a> {
        let all = self.rule_index(chain).candidates(bounds, 0..self.device[chain].rules.len());
        match self.compiled.needed[chain.index()].get_or_init(|| without_repeats(&self.device[chain])) {
            Some(needed) if self.assumptions.0.is_empty() => all.among(needed),
            _ => all,
        }
    }

    /// Whether the chain only permits and denies, and by nothing but the header.
    pub(crate) fn is_plain(&self, chain: ChainId) -> bool {
        let is_local = |atom: &Atom| !matches!(atom, Atom::Header(test) if test.field != Field::State && !test.field.is_interface());
        *self.compiled.plain[chain.index()].get_or_init(|| {
            self.device[chain].rules.iter().all(|rule| {
                matches!(rule.action, Action::Permit | Action::Deny | Action::Reject(_))
                    && rule.effects.iter().all(|effect| *effect == Effect::Observe)
                    && !rule.when.mentions(is_local)
            })
        })
    }

    /// In order, the `forward` stages that a packet may meet. A firewall has one for each pair of zones.
    pub(crate) fn forward_stages(&self, entered: InterfaceId) -> Vec<&'a Stage> {
        let (stages, others) = (&self.device.pipeline.forward, self.device.interfaces.len());
        let positions = self.compiled.forward.get_or_init(|| {
            let mut positions = vec![Vec::new(); others + 1];
            for (at, stage) in stages.iter().enumerate() {
                let bound = stage.when.conjuncts().iter().find_map(|part| match part {
                    Formula::Atom(Atom::EntersBy(interfaces)) => Some(interfaces),
                    _ => None,
                });
                match bound {
                    Some(interfaces) => interfaces.iter().for_each(|own| positions[own.index()].push(at)),
                    None => positions[others].push(at),
                }
            }
            positions
        });
        let mut met = [&positions[entered.index()][..], &positions[others]].concat();
        met.sort();
        met.dedup();
        met.into_iter().map(|at| &stages[at]).collect()
    }

    pub fn habits(&self) -> Habits {
        *self.compiled.habits.get_or_init(|| {
            let rules = || self.device.chains.iter().flat_map(|chain| &chain.rules);
            let marks = |effect: &Effect| effect.register() == Some(Register::Packet);
            let restores = self.device.pipeline.stages().any(|stage| matches!(stage.step, Step::Restore(_)));
            let reads_history = |atom: &Atom| match atom {
                Atom::Header(test) => test.field == Field::State,
                Atom::Mark { register, .. } => *register == Register::Connection,
                other => {
                    matches!(other, Atom::Reply | Atom::Request(_) | Atom::Translated(_) | Atom::Altered(_))
                }
            };
            let mut conditions =
                rules().map(|rule| &rule.when).chain(self.device.pipeline.stages().map(|stage| &stage.when));
            Habits {
                sets_marks: rules().flat_map(|rule| &rule.effects).any(marks),
                translates: rules().any(|rule| matches!(rule.action, Action::Translate(_))),
                redirects: rules().any(
                    |rule| matches!(&rule.action, Action::Translate(to) if to.destination.address.is_some()),
                ),
                reads_alterations: rules()
                    .any(|rule| rule.when.mentions(|atom| matches!(atom, Atom::Altered(_)))),
                is_unmodelled: rules().any(|rule| matches!(rule.action, Action::Unmodelled(_))),
                names_fragments: rules().any(|rule| {
                    rule.when
                        .mentions(|atom| matches!(atom, Atom::Header(test) if test.field == Field::Fragment))
                }),
                steers: rules().any(|rule| matches!(rule.action, Action::UseTable(_))),
                keeps_state: restores
                    || self.device.vrfs().len() > 1
                    || conditions.any(|condition| condition.mentions(reads_history)),
            }
        })
    }
}

/// What a device's rules can do at all.
#[derive(Clone, Copy, Debug)]
pub struct Habits {
    pub sets_marks: bool,
    pub translates: bool,
    /// It translates destinations.
    pub redirects: bool,
    /// It asks whether a translation changed anything.
    pub reads_alterations: bool,
    /// It has a rule after which anything may happen.
    pub is_unmodelled: bool,
    /// A rule asks whether a packet is a later fragment.
    pub names_fragments: bool,
    /// It routes by more than the destination.
    pub steers: bool,
    /// It may treat a reply differently for having seen the request.
    pub keeps_state: bool,
}

/// Runs flows through one device.
pub struct Machine<'a, 'm, D: Domain> {
    pub(crate) program: Program<'a>,
    pub(crate) domain: &'m mut D,
    /// The positions of the assumptions that made a difference.
    pub(crate) assumed: &'m mut BTreeSet<usize>,
    pub(crate) logs: bool,
    /// The table that routes the device's own packets, unless they answer others.
    pub(crate) own_table: netproof_model::TableId,
    pub(crate) is_lenient: bool,
    /// The value of [`Atom::Replaying`].
    pub(crate) replays: bool,
    /// A chain is judged alone, so interfaces are fields of the packet and its history is unknown.
    pub(crate) alone: bool,
    /// The history of a chain judged alone, where the caller knows it.
    pub(crate) arrived_as: Option<D::Header>,
    /// The connection that the flow answers.
    pub(crate) session: Option<Session<D::Header>>,
    /// Chains that call each other many times over can take exponential time.
    pub(crate) calls_left: u32,
}

impl<'a, 'm, D: Domain> Machine<'a, 'm, D> {
    const MAX_CALLS: u32 = 2_000_000;

    pub fn new(program: Program<'a>, domain: &'m mut D, assumed: &'m mut BTreeSet<usize>) -> Self {
        Machine {
            program,
            domain,
            assumed,
            logs: false,
            own_table: netproof_model::TableId::MAIN,
            is_lenient: false,
            replays: true,
            alone: false,
            arrived_as: None,
            session: None,
            calls_left: Machine::<D>::MAX_CALLS,
        }
    }

    pub fn without_replays(self) -> Self {
        Machine { replays: false, ..self }
    }

    /// Has each flow keep its events.
    pub fn logging(self) -> Self {
        Machine { logs: true, ..self }
    }

    /// For [`Machine::judge`]: the header before the device translated it.
    pub fn having_arrived_as(self, header: D::Header) -> Self {
        Machine { arrived_as: Some(header), ..self }
    }

    pub(crate) fn record(&self, flow: &mut Flow<D>, event: Event) {
        if let (true, Some((chain, rule))) = (self.is_lenient, event.decider()) {
            flow.locals.ruling = flow.locals.ruling.max(Ruling::of(self.program.device, chain, rule));
        }
        if self.logs {
            flow.log.note(event, self.program.device);
        }
    }

    pub(crate) fn doubt(&self, flow: &mut Flow<D>, unknown: &Arc<Unknown>) {
        match (self.logs, flow.certain) {
            (false, _) => {}
            (true, true) => flow.log.push(Event::Doubt(unknown.clone())),
            (true, false) => flow.log.note(Event::Doubt(unknown.clone()), self.program.device),
        }
        flow.certain = false;
    }

    /// Adds a flow to a list, joining it with one that fared alike.
    pub(crate) fn gather<K: PartialEq>(&mut self, flows: &mut Vec<(K, Flow<D>)>, key: K, flow: Flow<D>) {
        match flows
            .iter_mut()
            .find(|(other, known)| *other == key && known.certain == flow.certain && known.is_like(&flow))
        {
            Some((_, known)) => known.absorb(flow, self.domain, self.program.device),
            None => flows.push((key, flow)),
        }
    }
}
