//! A flow's whole way through one device. [`netproof_model::Pipeline`] draws the order.

use netproof_model::{Device, InterfaceId, Phase, Register, Role, Side, Stage, Step, TunnelId, link_scope};
use netproof_sets::{Field, State, Test};
use smallvec::{SmallVec, smallvec};

use crate::chains::End;
use crate::flow::{Bits, Contents, Locals};
use crate::{Domain, Event, Flow, Machine, Next, Session, Way};

/// How packets come into a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Entry {
    /// The device sends them itself.
    Own,
    By(InterfaceId),
    /// The device sends them as the outer packets of that tunnel.
    Wrapped(TunnelId),
    /// Out of a tunnel, and so by its interface.
    Unwrapped(TunnelId, InterfaceId),
}

impl Entry {
    pub fn interface(self) -> Option<InterfaceId> {
        match self {
            Entry::Own | Entry::Wrapped(_) => None,
            Entry::By(interface) | Entry::Unwrapped(_, interface) => Some(interface),
        }
    }
}

/// What a device does with packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate<'a> {
    /// It takes them itself.
    Accepted,
    /// They leave by an interface, for any of these places.
    Sent(InterfaceId, &'a [Next]),
    /// They leave inside that tunnel.
    Tunnelled(TunnelId),
    Denied,
    NoRoute,
    NullRouted,
    Unknown,
}

type Fates<'a, D> = Vec<(Fate<'a>, Flow<D>)>;

/// The interfaces that flows have left by.
struct Used(SmallVec<[bool; 64]>);

impl Used {
    fn new(device: &Device) -> Used {
        Used(smallvec![false; device.interfaces.len()])
    }

    fn is_first(&mut self, interface: InterfaceId) -> bool {
        !std::mem::replace(&mut self.0[interface.index()], true)
    }
}

impl<'a, D: Domain> Machine<'a, '_, D> {
    pub fn sending_in(self, own_table: netproof_model::TableId) -> Self {
        Machine { own_table, ..self }
    }

    /// `sessions` are the connections that the device has passed, of which the flow may answer one.
    pub fn cross(&mut self, entry: Entry, flow: Flow<D>, sessions: &[Session<D::Header>]) -> Fates<'a, D> {
        netproof_source::checkpoint();
        let answered = sessions.iter().rev().find(|session| flow.has_ends_of(&session.expected, &Side::BOTH));
        let Some(&session) = answered else { return self.cross_in(None, entry, flow) };
        // A request that was invalid or untracked left no connection behind.
        let stray = self.domain.test(&session.restored, &Test::states([State::Invalid, State::Untracked]));
        let parts = [
            (Some(session), flow.part(self.domain.minus(flow.packets, stray))),
            (None, flow.part(self.domain.and(flow.packets, stray))),
        ];
        let parts = parts.into_iter().filter_map(|(session, part)| Some((session, part?)));
        parts.flat_map(|(session, part)| self.cross_in(session, entry, part)).collect()
    }

    fn cross_in(
        &mut self,
        session: Option<Session<D::Header>>,
        entry: Entry,
        mut flow: Flow<D>,
    ) -> Fates<'a, D> {
        let device = self.program.device;
        let mut fates = Fates::new();
        self.session = session;
        self.begin(entry, &mut flow);
        let flows = match entry.interface() {
            Some(interface) if !device[interface].up => {
                self.record(&mut flow, Event::InterfaceDown(interface));
                return vec![(Fate::Denied, flow)];
            }
            Some(_) => self.stages(&device.pipeline.arrive, vec![flow], &mut fates),
            None if device.pipeline.originate.is_empty() => vec![flow],
            None => {
                // These stages see the interface of a first lookup, and may change what the second finds.
                let routed = self.route(vec![flow], &mut fates).into_iter().map(|(_, flow)| flow).collect();
                self.stages(&device.pipeline.originate, routed, &mut fates)
            }
        };
        let mut used = Used::new(device);
        let forward = entry.interface().filter(|_| !device.pipeline.forward.is_empty());
        let forward = forward.map_or_else(Vec::new, |entered| self.program.forward_stages(entered));
        for (fate, mut flow) in self.route(flows, &mut fates) {
            let flows = match (fate, entry.interface()) {
                (Fate::Sent(..), Some(_)) if !device.forwards.contains(&flow.shape.family) => {
                    self.record(&mut flow, Event::NotForwarding);
                    flow.locals.leaves = None;
                    self.gather(&mut fates, Fate::NoRoute, flow);
                    continue;
                }
                (Fate::Sent(..), Some(_)) => {
                    let flows = self.stages(forward.iter().copied(), vec![flow], &mut fates);
                    self.stages(&device.pipeline.leave, flows, &mut fates)
                }
                (Fate::Sent(..), None) => self.stages(&device.pipeline.leave, vec![flow], &mut fates),
                (_, None) if device.pipeline.loops_back => {
                    let mut flows = self.stages(&device.pipeline.leave, vec![flow], &mut fates);
                    flows.iter_mut().for_each(|flow| flow.locals.turn_inward());
                    let flows = self.stages(&device.pipeline.arrive, flows, &mut fates);
                    for flow in self.stages(&device.pipeline.deliver, flows, &mut fates) {
                        self.gather(&mut fates, fate, flow);
                    }
                    continue;
                }
                _ => {
                    flow.locals.turn_inward();
                    self.stages(&device.pipeline.deliver, vec![flow], &mut fates)
                }
            };
            for flow in flows {
                let tunnel = match fate {
                    Fate::Sent(interface, _) => flow.locals.selected.or(device.tunnel_of(interface)),
                    _ => None,
                };
                self.gather_fate(&mut fates, &mut used, tunnel.map_or(fate, Fate::Tunnelled), flow);
            }
        }
        fates
    }

    /// As [`Machine::gather`]. The first flow to leave by an interface has none to be compared with.
    fn gather_fate(&mut self, fates: &mut Fates<'a, D>, used: &mut Used, fate: Fate<'a>, flow: Flow<D>) {
        match fate {
            Fate::Sent(interface, _) if used.is_first(interface) => fates.push((fate, flow)),
            _ => self.gather(fates, fate, flow),
        }
    }

    fn begin(&mut self, entry: Entry, flow: &mut Flow<D>) {
        flow.arrived = flow.header;
        flow.locals = Locals::new(Bits::ZERO);
        flow.locals.set_register(Register::Scratch, Bits::ZERO);
        match entry {
            Entry::Wrapped(tunnel) => {
                (flow.locals.phase, flow.locals.table) =
                    (Some(Phase::Outer), self.program.device[tunnel].outer_table);
            }
            Entry::Unwrapped(tunnel, _) => flow.locals.phase = Some(Phase::UnwrappedFrom(tunnel)),
            Entry::Own => flow.locals.table = self.own_table,
            Entry::By(_) => {}
        }
        if let Some(interface) = entry.interface() {
            flow.locals.entered = Some(interface);
            flow.locals.table = self.program.device[interface].table;
        }
        if let Some(Session { request, .. }) = self.session {
            flow.locals.state = Some(State::Established);
            flow.locals.set_register(Register::Connection, request.register(Register::Connection));
            Side::BOTH
                .into_iter()
                .for_each(|side| flow.locals.set_translated(side, request.is_translated(side)));
            flow.locals.unaltered = request.unaltered;
            if entry == Entry::Own {
                flow.locals.table = request.table;
            }
        }
    }

    /// The flows that pass every stage. The others go to `fates`.
    fn stages(
        &mut self,
        stages: impl IntoIterator<Item = &'a Stage>,
        mut flows: Vec<Flow<D>>,
        fates: &mut Fates<'a, D>,
    ) -> Vec<Flow<D>> {
        for stage in stages {
            let chain = match stage.step {
                Step::Run(chain) | Step::RunOnArrived(chain) => chain,
                Step::Restore(side) => {
                    for flow in &mut flows {
                        if self.may_apply(flow, &stage.when) {
                            self.restore(side, flow);
                        }
                    }
                    continue;
                }
            };
            let applies = |machine: &Self, flow: &Flow<D>| {
                machine.program.device[chain].covers(flow.shape.family)
                    && machine.may_apply(flow, &stage.when)
            };
            if !flows.iter().any(|flow| applies(self, flow)) {
                continue;
            }
            let mut passed = Vec::new();
            for mut flow in flows {
                let looks_back = matches!(stage.step, Step::RunOnArrived(_));
                let Contents { header, arrived, .. } = &mut *flow;
                let current = looks_back.then(|| std::mem::replace(header, *arrived));
                let ends = if applies(self, &flow) {
                    self.stage(&stage.when, chain, flow)
                } else {
                    vec![(End::Permit, flow)]
                };
                for (end, mut flow) in ends {
                    flow.header = current.unwrap_or(flow.header);
                    match end {
                        End::Deny if self.is_lenient && self.program.device[chain].role == Role::Filter => {
                            self.gather(&mut passed, (), flow);
                        }
                        End::Deny => self.gather(fates, Fate::Denied, flow),
                        End::Lost => self.gather(fates, Fate::Unknown, flow),
                        End::Permit | End::Return | End::Next => self.gather(&mut passed, (), flow),
                    }
                }
            }
            flows = passed.into_iter().map(|((), flow)| flow).collect();
        }
        flows
    }

    /// The packets of a flow that no route takes through the device.
    fn kept_to_link(&mut self, flow: &Flow<D>) -> D::Truth {
        let family = flow.shape.family;
        let mut range = || self.domain.bounds(flow.packets, &flow.header, family).range(Field::Dst);
        let applies = self.program.device.keeps_to_link && flow.locals.entered.is_some();
        if !applies || link_scope().within(family, range()).next().is_none() {
            return D::NEVER;
        }
        let addressed = self.domain.test(&flow.header, &link_scope().test(Field::Dst, family));
        self.domain.and(flow.packets, addressed)
    }

    /// The flows that are routed to the device itself or out of it. The others go to `fates`.
    fn route(&mut self, mut flows: Vec<Flow<D>>, fates: &mut Fates<'a, D>) -> Fates<'a, D> {
        let device = self.program.device;
        if !device.pipeline.select.is_empty() {
            // A second lookup chooses its table afresh.
            flows
                .iter_mut()
                .filter(|flow| flow.locals.leaves.is_some())
                .for_each(|flow| flow.locals.chosen_table = None);
        }
        let (mut routed, mut used) = (Fates::new(), Used::new(device));
        for flow in self.stages(&device.pipeline.select, flows, fates) {
            let fib = &self.program.fibs[flow.locals.chosen_table.unwrap_or(flow.locals.table).index()];
            let address = (Side::Destination.address(), flow.shape.family);
            let kept = self.kept_to_link(&flow);
            for (mut packets, forwarding, span) in
                self.domain.lookup(flow.packets, &flow.header, address, fib)
            {
                let ways = &fib.forwardings[forwarding as usize].ways;
                if kept != D::NEVER && ways.iter().any(|way| matches!(way, Way::Out(..))) {
                    if let Some(mut part) = flow.part(self.domain.and(packets, kept)) {
                        self.record(&mut part, Event::KeptToLink);
                        self.gather(fates, Fate::Denied, part);
                        packets = self.domain.minus(packets, kept);
                    }
                    if packets == D::NEVER {
                        continue;
                    }
                }
                let mut part = flow.with(packets);
                self.record(&mut part, Event::Route(span));
                if ways.is_empty() {
                    self.gather(fates, Fate::NoRoute, part.clone());
                }
                for way in ways {
                    let mut part = part.clone();
                    let fate = match way {
                        Way::Local => Fate::Accepted,
                        Way::Out(interface, places) => Fate::Sent(*interface, places),
                        Way::Discard => Fate::NullRouted,
                        Way::Unreachable => Fate::NoRoute,
                        Way::Unknown(unknown) => {
                            self.doubt(&mut part, unknown);
                            Fate::Unknown
                        }
                    };
                    part.locals.leaves = match fate {
                        Fate::Sent(interface, _) => Some(interface),
                        Fate::Accepted if part.locals.entered.is_none() => {
                            device.interface_ids().find(|&id| device[id].loopback)
                        }
                        _ => None,
                    };
                    let onward = matches!(fate, Fate::Accepted | Fate::Sent(..));
                    self.gather_fate(if onward { &mut routed } else { fates }, &mut used, fate, part);
                }
            }
        }
        routed
    }
}
