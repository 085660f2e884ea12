//! Tells whether two versions of something are the same, wherever they stand in their files.

use std::hash::{Hash, Hasher};

use netproof_model::{
    Action, AddressRewrite, Atom, ChainId, Condition, Decision, Effect, InterfaceId, Role, Rule, Stage, Step,
    Unknown, Via,
};
use netproof_pipeline::{Fib, Next, Program, Way};
use netproof_sets::{Family, Formula, Test, Values};
use netproof_source::Sources;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// 128 bits, so that two different things never share one.
pub type Print = u128;

/// One version of a device.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub program: Program<'a>,
    pub sources: &'a Sources,
}

#[derive(Default)]
struct Bytes(SmallVec<[u8; 128]>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}

fn print(value: impl Hash) -> Print {
    let mut bytes = Bytes::default();
    value.hash(&mut bytes);
    xxhash_rust::xxh3::xxh3_128(&bytes.0)
}

/// The same whatever the order of the parts.
fn unordered(parts: impl Iterator<Item = Print>) -> Print {
    parts.fold(0, Print::wrapping_add)
}

impl Version<'_> {
    /// One for each rule. Rules that read the same but have their own unknown conditions, such as
    /// two rate limits, are told apart by their order.
    pub(super) fn rules(&self, chain: ChainId) -> Vec<Print> {
        let mut repeats = FxHashMap::<Print, u32>::default();
        let own = |atom: &Atom| matches!(atom, Atom::Unknown(unknown) if unknown.subject.is_none());
        let each = self.program.device[chain].rules.iter().map(|rule| match self.rule(rule) {
            plain if rule.when.mentions(own) => {
                print((plain, *repeats.entry(plain).and_modify(|count| *count += 1).or_default()))
            }
            plain => plain,
        });
        each.collect()
    }

    /// Whether a chain that calls no other is rule for rule another version's. Most of a firewall's many are.
    pub fn is_copy(&self, other: &Version<'_>, chains: [ChainId; 2]) -> bool {
        let (own, theirs) = (&self.program.device[chains[0]], &other.program.device[chains[1]]);
        let is_twin = |(a, b): (&Rule, &Rule)| a.action.callee().is_none() && self.rule(a) == other.rule(b);
        own.policy.map(|policy| policy.decision) == theirs.policy.map(|policy| policy.decision)
            && own.rules.len() == theirs.rules.len()
            && own.rules.iter().zip(&theirs.rules).all(is_twin)
    }

    /// The same for two rules that match and do the same, however they are spelt.
    pub fn rule(&self, rule: &Rule) -> Print {
        let lenient = rule.ports_pass_fragments;
        print([
            self.condition(&rule.when),
            self.action(&rule.action),
            effects(rule).unwrap_or(0) ^ Print::from(lenient),
        ])
    }

    fn condition(&self, condition: &Condition) -> Print {
        match condition {
            Formula::Atom(atom) => self.atom(atom),
            Formula::Not(inner) => print((0u8, self.condition(inner))),
            Formula::All(parts) => print((1u8, unordered(parts.iter().map(|part| self.condition(part))))),
            Formula::Any(parts) => print((2u8, unordered(parts.iter().map(|part| self.condition(part))))),
        }
    }

    fn atom(&self, atom: &Atom) -> Print {
        match atom {
            Atom::Header(Test { field, family, values: Values::Range(low, high) }) => {
                print([*low, *high, *field as u128 | family.map_or(0, |family| 1 + family as u128) << 8])
            }
            Atom::EntersBy(interfaces) => print(("enters", self.interfaces(interfaces))),
            Atom::LeavesBy(interfaces) => print(("leaves", self.interfaces(interfaces))),
            Atom::Route(check) => {
                let via = if let Via::Interfaces(interfaces) = &check.via {
                    self.interfaces(interfaces)
                } else {
                    print(&check.via)
                };
                print((
                    check.side,
                    check.table.map(|table| &self.program.device[table].name),
                    via,
                    check.allow_default,
                ))
            }
            Atom::Unknown(unknown) => self.unknown(unknown),
            other => print(other),
        }
    }

    fn interfaces(&self, interfaces: &[InterfaceId]) -> Print {
        unordered(interfaces.iter().map(|&interface| print(&self.program.device[interface].name)))
    }

    /// By what the file says of it, there and where the names that it uses are defined.
    fn unknown(&self, unknown: &Unknown) -> Print {
        let gist = self.sources.gist(unknown.span);
        let named = self.program.device.definitions.iter().filter(|definition| {
            let is_chain = || {
                self.program
                    .device
                    .chains
                    .iter()
                    .any(|chain| chain.name.rsplit('/').next() == Some(&definition.name))
            };
            unknown
                .subject
                .iter()
                .chain([&gist])
                .any(|text| text.split([' ', '"', ';', '<', '>']).any(|word| word == definition.name))
                && !is_chain()
        });
        let definitions = unordered(named.map(|definition| print(self.sources.gist(definition.span))));
        print((unknown.kind, unknown.subject.as_ref().unwrap_or(&gist), definitions))
    }

    /// Denying and rejecting are the same to the packet.
    pub(super) fn action(&self, action: &Action) -> Print {
        match action {
            Action::Permit => 1,
            Action::Deny | Action::Reject(_) => 2,
            Action::Continue => 3,
            Action::Return => 4,
            Action::Jump(callee) => print(("jump", &self.program.device[*callee].name)),
            Action::Goto(callee) => print(("goto", &self.program.device[*callee].name)),
            Action::UseTable(table) => print(("table", &self.program.device[*table].name)),
            Action::Undecided(unknown) | Action::Unmodelled(unknown) => self.unknown(unknown),
            Action::Translate(translation) => {
                print([&translation.source, &translation.destination].map(|rewrite| match rewrite.address {
                    Some(AddressRewrite::Interface(interface)) => {
                        print((&self.program.device[interface].name, rewrite.ports))
                    }
                    _ => print(rewrite),
                }))
            }
        }
    }

    /// All that decides what the device does with packets, other than the rules of the chains for which
    /// `compared` is true. `neighbor` names the place where a packet is next.
    pub fn wiring(&self, compared: &impl Fn(ChainId) -> bool, neighbor: &impl Fn(Next) -> String) -> Print {
        let mut chains = FxHashMap::default();
        let stages = self
            .stages()
            .map(|(hook, stage)| self.stage(hook, stage, |chain| self.chain(chain, compared, &mut chains)));
        print((stages.collect::<Vec<_>>(), self.surroundings(neighbor)))
    }

    /// The interfaces whose packets meet the very same rules and routes in `other`. `neighbor` names the place
    /// where a packet is next, in this version (0) or the other.
    pub fn untouched(&self, other: &Self, neighbor: &impl Fn(usize, Next) -> String) -> Vec<InterfaceId> {
        /// Past this many pairs of an interface and a step, none is said to be untouched.
        const MAX_PAIRS: usize = 4_000_000;
        let (versions, [old, new]) = ([self, other], [self.program.device, other.program.device]);
        let around = [0, 1].map(|side| versions[side].surroundings(&|next| neighbor(side, next)));
        if around[0] != around[1] || !old.tunnels.is_empty() {
            return Vec::new();
        }
        let steps = versions.map(|version| version.steps());
        if old.interfaces.len() * steps[0].len().max(steps[1].len()) > MAX_PAIRS {
            return Vec::new();
        }
        let met = |side: usize, entry: InterfaceId| {
            let may_apply = move |when: &Condition| {
                let by_entry = &mut |atom: &Atom| {
                    if let Atom::EntersBy(own) = atom { Some(own.contains(&entry)) } else { None }
                };
                when.evaluate(by_entry) != Some(false)
            };
            let own = steps[side]
                .iter()
                .filter(move |(_, stage, rule)| may_apply(stage) && rule.is_none_or(may_apply));
            own.map(|step| step.0)
        };
        let is_untouched = |&own: &InterfaceId| {
            new.find_interface(&old[own].name).is_some_and(|twin| met(0, own).eq(met(1, twin)))
        };
        old.interface_ids().filter(is_untouched).collect()
    }

    /// Each stage with its condition; one that passes what no rule takes is split into its rules, with theirs.
    fn steps(&self) -> Vec<(Print, &Condition, Option<&Condition>)> {
        let (device, mut chains, mut steps) = (self.program.device, FxHashMap::default(), Vec::new());
        let is_list = |&id: &ChainId| {
            device[id].policy.is_some_and(|policy| policy.decision == Decision::Permit)
                && device[id].rules.iter().all(|rule| rule.action.callee().is_none())
        };
        for (hook, stage) in self.stages() {
            let Some(id) = stage.step.chain().filter(is_list) else {
                let whole = self.stage(hook, stage, |chain| self.chain(chain, &|_| false, &mut chains));
                steps.push((whole, &stage.when, None));
                continue;
            };
            let head = self.stage(hook, stage, |_| print((&device[id].name, device[id].family)));
            let rules = self.rules(id).into_iter().zip(&device[id].rules);
            steps.extend(rules.map(|(own, rule)| (print([head, own]), &stage.when, Some(&rule.when))));
        }
        steps
    }

    /// Each with the position of its hook.
    fn stages(&self) -> impl Iterator<Item = (usize, &Stage)> {
        let own = &self.program.device.pipeline;
        let hooks = [&own.arrive, &own.select, &own.deliver, &own.forward, &own.originate, &own.leave];
        let all = hooks
            .into_iter()
            .enumerate()
            .flat_map(|(hook, stages)| stages.iter().map(move |stage| (hook, stage)));
        all.filter(|(_, stage)| !stage.when.mentions(|atom| *atom == Atom::Replaying))
    }

    fn stage(&self, hook: usize, stage: &Stage, chain: impl FnOnce(ChainId) -> Print) -> Print {
        match stage.step {
            Step::Run(id) | Step::RunOnArrived(id) => {
                let looks_back = matches!(stage.step, Step::RunOnArrived(_));
                print((hook, self.condition(&stage.when), looks_back, chain(id)))
            }
            Step::Restore(side) => print((hook, side)),
        }
    }

    /// The wiring without the stages.
    fn surroundings(&self, neighbor: &impl Fn(Next) -> String) -> Print {
        let device = self.program.device;
        let configured = device
            .interfaces
            .iter()
            .filter(|own| !own.addresses.is_empty() || !own.up || own.table.index() > 0);
        let interfaces = configured.map(|own| {
            let addresses: Vec<_> =
                own.addresses.iter().map(|address| (address.address, address.subnet)).collect();
            print((&own.name, own.up, &device[own.table].name, addresses))
        });
        let tables = device
            .tables
            .iter()
            .zip(self.program.fibs)
            .map(|(table, fib)| print((&table.name, self.fib(fib, neighbor))));
        let tunnels = device.tunnels.iter().map(|own| {
            let terms: Vec<_> = own.terms.iter().map(|term| (term.what, &term.offers)).collect();
            let (outer, doubt) =
                ((own.local, own.peer, own.protocol), own.doubt.as_ref().map(|doubt| self.unknown(doubt)));
            print((&device[own.interface].name, outer, own.keeps_addresses, own.encrypts, terms, doubt))
        });
        print((
            tunnels.collect::<Vec<_>>(),
            unordered(interfaces),
            unordered(tables),
            (&device.forwards, device.keeps_to_link),
            device.pipeline.loops_back,
        ))
    }

    fn chain(
        &self,
        id: ChainId,
        compared: &impl Fn(ChainId) -> bool,
        done: &mut FxHashMap<ChainId, Print>,
    ) -> Print {
        let chain = &self.program.device[id];
        if compared(id) {
            return print((&chain.name, chain.family));
        }
        if let Some(&known) = done.get(&id) {
            return known;
        }
        let callees: Vec<Print> = chain
            .rules
            .iter()
            .filter_map(|rule| rule.action.callee())
            .map(|callee| self.chain(callee, compared, done))
            .collect();
        let own = print((
            self.rules(id),
            callees,
            chain.family,
            chain.policy.map(|policy| policy.decision),
            chain.role == Role::Internal,
        ));
        *done.entry(id).or_insert(own)
    }

    fn fib(&self, fib: &Fib, neighbor: &impl Fn(Next) -> String) -> Print {
        let way = |way: &Way| match way {
            Way::Out(interface, places) => print((
                &self.program.device[*interface].name,
                unordered(places.iter().map(|next| print(neighbor(*next)))),
            )),
            Way::Unknown(unknown) if unknown.kind == "unread" => self.unknown(unknown),
            Way::Unknown(unknown) => print((unknown.kind, &unknown.description)),
            other => print(other),
        };
        let forwardings: Vec<Print> = fib
            .forwardings
            .iter()
            .map(|own| print((unordered(own.ways.iter().map(way)), own.by_default_route)))
            .collect();
        print(Family::BOTH.map(|family| {
            let mut runs: Vec<(u128, Print)> = fib
                .all_intervals(family)
                .map(|((first, _), run)| (first, forwardings[run.forwarding as usize]))
                .collect();
            runs.dedup_by_key(|(_, forwarding)| *forwarding);
            runs
        }))
    }
}

/// What a rule changes beside its decision, if anything that later rules can see.
pub(super) fn effects(rule: &Rule) -> Option<Print> {
    let lasting: SmallVec<[&Effect; 2]> =
        rule.effects.iter().filter(|effect| **effect != Effect::Observe).collect();
    (!lasting.is_empty()).then(|| print(lasting))
}
