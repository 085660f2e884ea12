//! Packets on their way through a device.

use std::ops::{Deref, DerefMut};

use netproof_model::{Device, InterfaceId, Phase, Register, Side, TableId, TunnelId};
use netproof_sets::{Family, Packet, Set, Space, State, Test};

use crate::{Domain, Log, Ruling};

/// What all packets of a flow have in common from start to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub family: Family,
    pub later_fragment: bool,
}

impl Shape {
    pub fn of(packet: &Packet) -> Shape {
        Shape { family: packet.family(), later_fragment: packet.is_later_fragment() }
    }

    /// The parts of a set that each have one shape.
    pub fn split(space: &mut Space, set: Set) -> Vec<(Shape, Set)> {
        let later = space.formula(&Test::later_fragment().into());
        let mut parts = Vec::new();
        for family in Family::BOTH {
            let of_family = space.formula(&Test::family(family).into());
            let part = space.and(set, of_family);
            parts.push((Shape { family, later_fragment: false }, space.minus(part, later)));
            parts.push((Shape { family, later_fragment: true }, space.and(part, later)));
        }
        parts.retain(|(_, part)| !part.is_empty());
        parts
    }
}

/// A register, of which only some bits may be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bits {
    /// Zero where not known.
    pub value: u32,
    pub known: u32,
}

impl Bits {
    pub const ZERO: Bits = Bits { value: 0, known: u32::MAX };
    pub const UNKNOWN: Bits = Bits { value: 0, known: 0 };

    /// `self & !clear ^ flip`.
    pub fn update(self, clear: u32, flip: Bits) -> Bits {
        let known = (self.known | clear) & flip.known;
        Bits { value: (self.value & !clear ^ flip.value) & known, known }
    }

    pub fn masked(self, mask: u32) -> Bits {
        Bits { value: self.value & mask, known: self.known | !mask }
    }

    pub fn equals(self, value: u32, mask: u32) -> Option<bool> {
        let differs = value & !mask != 0 || (self.value ^ value) & mask & self.known != 0;
        if differs { Some(false) } else { (mask & !self.known == 0).then_some(true) }
    }
}

/// What a device knows about a packet beside its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Locals {
    pub entered: Option<InterfaceId>,
    pub leaves: Option<InterfaceId>,
    /// The table of the packet's VRF, and the one that a rule chose in its place.
    pub table: TableId,
    pub chosen_table: Option<TableId>,
    registers: [Bits; 3],
    translated: [bool; 2],
    /// The sides that were translated to what they were. Kept only if a rule asks.
    pub unaltered: [bool; 2],
    /// Overrides the packet's own.
    pub state: Option<State>,
    /// How it came about, if a tunnel had a part in that; and the tunnel that a policy chose for it.
    pub phase: Option<Phase>,
    pub selected: Option<TunnelId>,
    pub ruling: Ruling,
}

impl Locals {
    pub fn new(mark: Bits) -> Locals {
        Locals {
            entered: None,
            leaves: None,
            table: TableId::MAIN,
            chosen_table: None,
            registers: [mark, Bits::UNKNOWN, Bits::UNKNOWN],
            translated: [false; 2],
            unaltered: [false; 2],
            state: None,
            phase: None,
            selected: None,
            ruling: Ruling::None,
        }
    }

    /// The packet is for the device itself. One that it sent comes in where it was to leave.
    pub fn turn_inward(&mut self) {
        self.entered = self.entered.or(self.leaves.take());
    }

    pub fn register(&self, register: Register) -> Bits {
        self.registers[register as usize]
    }

    pub fn set_register(&mut self, register: Register, bits: Bits) {
        self.registers[register as usize] = bits;
    }

    pub fn is_translated(&self, side: Side) -> bool {
        self.translated[side as usize]
    }

    pub fn set_translated(&mut self, side: Side, translated: bool) {
        self.translated[side as usize] = translated;
    }
}

/// Packets that a device has treated alike so far. It moves at each step of each chain, and so is boxed.
pub struct Flow<D: Domain>(Box<Contents<D>>);

pub struct Contents<D: Domain> {
    pub packets: D::Truth,
    pub header: D::Header,
    pub shape: Shape,
    /// They come this way however the unknown conditions fall.
    pub certain: bool,
    /// Empty unless the machine keeps a log.
    pub log: Log,
    pub(crate) arrived: D::Header,
    pub(crate) locals: Locals,
}

impl<D: Domain> Clone for Flow<D> {
    fn clone(&self) -> Flow<D> {
        self.with(self.packets)
    }
}

impl<D: Domain> Deref for Flow<D> {
    type Target = Contents<D>;

    fn deref(&self) -> &Contents<D> {
        &self.0
    }
}

impl<D: Domain> DerefMut for Flow<D> {
    fn deref_mut(&mut self) -> &mut Contents<D> {
        &mut self.0
    }
}

impl<D: Domain> Flow<D> {
    pub fn new(packets: D::Truth, header: D::Header, shape: Shape) -> Flow<D> {
        Flow(Box::new(Contents {
            packets,
            header,
            shape,
            certain: true,
            log: Log::default(),
            arrived: header,
            locals: Locals::new(Bits::ZERO),
        }))
    }

    pub fn into_log(self) -> Log {
        self.0.log
    }

    /// The interface that routing chose, if it came to that.
    pub fn leaves(&self) -> Option<InterfaceId> {
        self.locals.leaves
    }

    /// What the device remembers of these packets for their replies; nothing if it does not track them.
    pub fn session(&self) -> Option<Session<D::Header>> {
        let session = Session {
            expected: D::reversed(&self.header),
            restored: D::reversed(&self.arrived),
            request: self.locals,
        };
        (self.locals.state != Some(State::Untracked)).then_some(session)
    }

    /// Whether `header` has these packets' addresses and ports.
    pub fn has_ends_of(&self, header: &D::Header, sides: &[Side]) -> bool {
        let mut expected = self.header;
        sides
            .iter()
            .flat_map(|side| [side.address(), side.port()])
            .for_each(|field| D::copy_field(&mut expected, header, field));
        expected == self.header
    }

    /// The same flow, for some of its packets; `None` for none.
    pub fn part(&self, packets: D::Truth) -> Option<Flow<D>> {
        (packets != D::NEVER).then(|| self.with(packets))
    }

    pub(crate) fn with(&self, packets: D::Truth) -> Flow<D> {
        self.rewritten(packets, self.header)
    }

    pub(crate) fn rewritten(&self, packets: D::Truth, header: D::Header) -> Flow<D> {
        Flow(Box::new(Contents { packets, header, log: self.log.clone(), ..*self.0 }))
    }

    /// Whether the device will go on to treat both alike.
    pub(crate) fn is_like(&self, other: &Flow<D>) -> bool {
        self.locals == other.locals && self.header == other.header
    }

    pub(crate) fn absorb(&mut self, other: Flow<D>, domain: &mut D, device: &Device) {
        self.packets = domain.or(self.packets, other.packets);
        self.log.absorb(&other.log, device);
    }
}

/// A connection that a device has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Session<Header> {
    /// The reply as it will reach the device, and as it must leave.
    pub(crate) expected: Header,
    pub(crate) restored: Header,
    pub(crate) request: Locals,
}
