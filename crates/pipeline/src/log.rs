//! The record of what happened to a flow.

use std::ops::Deref;
use std::sync::Arc;

use netproof_model::{Action, ChainId, Device, InterfaceId, TunnelId, Unknown};
use netproof_source::Span;
use rustc_hash::FxHashSet;

/// Each unknown rule splits a flow, so a log that named them all would cost the square of their number.
pub(crate) const MAX_REASONS: usize = 64;
/// Past this many events, calls and returns are left out: each further one would copy the whole log.
const MAX_DETOURS: usize = 2000;

/// Copies share their events until one of them gains another.
#[derive(Clone, Default)]
pub struct Log(Option<Arc<Vec<Event>>>);

impl Deref for Log {
    type Target = [Event];

    fn deref(&self) -> &[Event] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl Log {
    pub fn push(&mut self, event: Event) {
        self.edit().push(event);
    }

    pub fn into_events(self) -> Vec<Event> {
        self.0.map(Arc::unwrap_or_clone).unwrap_or_default()
    }

    fn edit(&mut self) -> &mut Vec<Event> {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    pub(crate) fn prepend(&mut self, earlier: &Log) {
        if self.is_empty() {
            self.clone_from(earlier);
        } else if !earlier.is_empty() {
            self.edit().splice(..0, earlier.iter().cloned());
        }
    }

    pub(crate) fn forget_doubts(&mut self) {
        if !self.is_empty() {
            self.edit().retain(|event| !matches!(event, Event::Doubt(_)));
        }
    }

    fn has_reasons_enough(&self, device: &Device) -> bool {
        self.iter().filter(|event| event.is_reason(device)).nth(MAX_REASONS - 1).is_some()
    }

    pub(crate) fn note(&mut self, event: Event, device: &Device) {
        let is_needless = self.len() >= MAX_DETOURS && event.is_detour(device)
            || event.is_reason(device) && self.has_reasons_enough(device);
        if !is_needless {
            self.push(event);
        }
    }

    /// Adds what happened to another flow since the two parted.
    pub(crate) fn absorb(&mut self, other: &Log, device: &Device) {
        if other.is_empty() || std::ptr::eq::<[Event]>(&**self, &**other) {
            return;
        }
        let shared = self.iter().zip(other.iter()).take_while(|(own, theirs)| own == theirs).count();
        let is_full = self.has_reasons_enough(device);
        let mut news =
            other[shared..].iter().filter(|event| !(is_full && event.is_reason(device))).peekable();
        if news.peek().is_none() {
            return;
        }
        let events = self.edit();
        // Flows that part and join at rule after rule would double their logs each time.
        if events.len() >= MAX_REASONS && events.len() + other.len() - shared > events.capacity() {
            let mut seen = FxHashSet::default();
            events.retain(|event| seen.insert(event.clone()));
            events.reserve(events.len() + other.len());
        }
        events.extend(news.cloned());
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// That rule of the chain matched.
    Rule(ChainId, usize),
    /// No rule of the chain decided.
    Policy(ChainId),
    /// The route's line; `None` if there is no route.
    Route(Option<Span>),
    /// The device undid its translation of the request.
    Restored,
    /// The path rests on an unknown condition.
    Doubt(Arc<Unknown>),
    InterfaceDown(InterfaceId),
    /// The device does not pass this family's packets on.
    NotForwarding,
    /// The destination means all on one link.
    KeptToLink,
    Tunnel(TunnelId, TunnelEvent),
}

impl Event {
    fn is_detour(&self, device: &Device) -> bool {
        let Event::Rule(chain, rule) = *self else { return false };
        let action = &device[chain].rules[rule].action;
        action.callee().is_some() || matches!(action, Action::Return | Action::Continue)
    }

    /// Whether all that it says is why the flow is uncertain.
    fn is_reason(&self, device: &Device) -> bool {
        match *self {
            Event::Rule(chain, rule) => matches!(device[chain].rules[rule].action, Action::Undecided(_)),
            _ => matches!(self, Event::Doubt(_)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TunnelEvent {
    Enters,
    Leaves,
    /// The packet is dropped, as is the next kind.
    Down,
    /// The other end's selectors leave the packet out.
    NotSelected,
}
