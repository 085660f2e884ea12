//! A packet's path, in the user's names.

use netproof_model::{Action, Chain, Decision, Device, DeviceId, Role, Tunnel};
use netproof_pipeline::{Event, TunnelEvent};
use netproof_reach as reach;
use netproof_sets::{Field, Packet};
use netproof_source::Span;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Doubt, Location, Snapshot, names};

/// How a packet's path ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// To a device, or onto the attached subnet that holds the destination.
    Delivered,
    /// Leaves the known network.
    Exits,
    /// A device refuses it, as by a filter.
    Denied,
    /// A device has no route for its destination.
    NoRoute,
    /// A route discards it.
    NullRouted,
    /// It goes round for ever.
    Loop,
    /// It depends on an unknown condition, or on a line that is not modelled.
    Unknown,
}

/// One way that a packet can take.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Path {
    /// How it ends.
    pub outcome: Outcome,
    /// Where the outcome is unknown: what it is if `depends_on` falls this path's way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub possible_outcome: Option<Outcome>,
    /// Where it starts, as `trace` takes a place.
    pub from: String,
    /// The devices that handle the packet, in order. One that it crosses twice is there twice.
    pub hops: Vec<Hop>,
    /// The header at the end.
    pub packet: String,
    /// The unknown conditions that the packet meets on the way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Doubt>,
}

/// What one device does with a packet.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Hop {
    /// Its name in the snapshot.
    pub device: String,
    /// The interface that the packet comes in by. `None` if the device itself sends it.
    #[serde(rename = "in")]
    pub entered: Option<String>,
    /// The interface that the packet is routed to, even if a later filter denies it. `None` if it is routed to
    /// none.
    #[serde(rename = "out")]
    pub leaves: Option<String>,
    /// The decisions that the device takes, in order.
    pub steps: Vec<Step>,
    /// The header after this device, if the device changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub becomes: Option<String>,
}

/// One decision of a device about a packet.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Step {
    /// What sort of decision it is.
    pub kind: StepKind,
    /// What happens, in words.
    pub message: String,
    /// The line that decides. `None` if no line does, as when there is no route.
    #[serde(flatten)]
    pub at: Option<Location>,
}

/// What a step does with a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    /// A filter lets it through.
    Permit,
    /// It is stopped: by a filter, for want of a route, or by an interface or a tunnel that does not carry it.
    Deny,
    /// Its header changes: by NAT, or as it enters or leaves a tunnel.
    Translate,
    /// A route is chosen for it, or a rule steers it to a table.
    Route,
    /// It meets a rule whose action is not modelled.
    Unknown,
}

impl Outcome {
    /// The word that JSON has for it.
    pub fn name(self) -> &'static str {
        ["delivered", "exits", "denied", "no-route", "null-routed", "loop", "unknown"][self as usize]
    }

    /// Whether the packet is delivered, or leaves the known network.
    pub fn arrives(self) -> bool {
        matches!(self, Outcome::Delivered | Outcome::Exits)
    }
}

impl From<reach::Outcome> for Outcome {
    fn from(outcome: reach::Outcome) -> Outcome {
        match outcome {
            reach::Outcome::Delivered => Outcome::Delivered,
            reach::Outcome::Exits => Outcome::Exits,
            reach::Outcome::Denied => Outcome::Denied,
            reach::Outcome::NoRoute => Outcome::NoRoute,
            reach::Outcome::NullRouted => Outcome::NullRouted,
            reach::Outcome::Loop => Outcome::Loop,
            reach::Outcome::Unknown => Outcome::Unknown,
        }
    }
}

impl Snapshot {
    /// All paths of one packet. One that rests on an unknown condition keeps its outcome only if every
    /// path has the same.
    pub(crate) fn show_paths(&self, paths: &[reach::Path]) -> Vec<Path> {
        let agree = paths.iter().all(|path| path.outcome == paths[0].outcome);
        let mut shown: Vec<(Path, Vec<&Event>)> = Vec::new();
        let mut by_way = FxHashMap::<Vec<_>, Vec<usize>>::default();
        for own in paths {
            let (path, rules) = (self.show_path(own, agree), self.translating(own));
            let way = own.hops.iter().map(|hop| (hop.device, hop.entered, hop.leaves));
            let alike = by_way.entry(way.collect()).or_default();
            // A pool gives one path for each address tried.
            let repeats = |(other, its_rules): &(Path, Vec<&Event>)| {
                (other.outcome, other.possible_outcome) == (path.outcome, path.possible_outcome)
                    && *its_rules == rules
                    && other.hops.iter().zip(&path.hops).all(|(a, b)| a.steps == b.steps)
            };
            if !alike.iter().any(|at| repeats(&shown[*at])) {
                alike.push(shown.len());
                shown.push((path, rules));
            }
        }
        shown.into_iter().map(|(path, _)| path).collect()
    }

    /// The rules that translated the packet. One line may hold several, as a map does.
    fn translating<'a>(&self, path: &'a reach::Path) -> Vec<&'a Event> {
        let events = path.hops.iter().flat_map(|hop| hop.events.iter().map(|event| (hop.device, event)));
        let translates = |(device, event): (DeviceId, &'a Event)| {
            let device = &self.network[device];
            let Event::Rule(chain, rule) = *event else { return None };
            matches!(device[chain].rules[rule].action, Action::Translate(_)).then_some(event)
        };
        events.filter_map(translates).collect()
    }

    pub(crate) fn show_path(&self, path: &reach::Path, settled: bool) -> Path {
        let mut before = path.start;
        let hops =
            path.hops.iter().map(|hop| self.show_hop(hop, &std::mem::replace(&mut before, hop.packet)));
        let open = !path.certain && !settled && path.outcome != reach::Outcome::Unknown;
        Path {
            outcome: if open { Outcome::Unknown } else { path.outcome.into() },
            possible_outcome: open.then(|| path.outcome.into()),
            from: names::origin(&self.network, path.origin, &path.start),
            hops: hops.collect(),
            packet: path.packet.to_string(),
            depends_on: self.doubts(path.doubts()),
        }
    }

    pub(crate) fn show_hop(&self, hop: &reach::Hop, before: &Packet) -> Hop {
        let ends = |packet: &Packet| {
            [Field::Protocol, Field::Src, Field::Dst, Field::SrcPort, Field::DstPort]
                .map(|field| packet[field])
        };
        let device = &self.network[hop.device];
        let events = hop.events.iter().flat_map(|event| match (event, hop.leaves) {
            (&Event::Route(Some(span)), Some(out)) => {
                let lines = netproof_routing::lines_leading_out(device, span, out);
                lines.into_iter().map(|span| Event::Route(Some(span))).collect()
            }
            _ => vec![event.clone()],
        });
        let mut steps: Vec<Step> = events.filter_map(|event| self.step(device, &event)).collect();
        steps.dedup();
        let [entered, leaves] = [hop.entered, hop.leaves]
            .map(|interface| interface.map(|interface| device[interface].name.clone()));
        let becomes = (ends(before) != ends(&hop.packet)).then(|| hop.packet.to_string());
        Hop { device: device.name.clone(), entered, leaves, steps, becomes }
    }

    fn step(&self, device: &Device, event: &Event) -> Option<Step> {
        let step = |kind, message: String, span: Option<Span>| {
            Some(Step { kind, message, at: span.map(|span| self.locate(span)) })
        };
        let decided = |chain: &Chain, decision, by: String, span| match decision {
            Decision::Deny => step(StepKind::Deny, format!("denied by {by}"), span),
            Decision::Permit if chain.role == Role::Filter => {
                step(StepKind::Permit, format!("permitted by {by}"), span)
            }
            Decision::Permit => None,
        };
        match *event {
            Event::Rule(chain, rule) => {
                let (chain, rule) = (&device[chain], &device[chain].rules[rule]);
                match &rule.action {
                    Action::Translate(_) => {
                        step(StepKind::Translate, "translated".to_owned(), Some(rule.span))
                    }
                    Action::UseTable(table) if !rule.implicit => {
                        step(StepKind::Route, format!("steered to {}", device[*table].name), Some(rule.span))
                    }
                    Action::Undecided(_) | Action::Unmodelled(_) => {
                        step(StepKind::Unknown, "unknown".to_owned(), Some(rule.span))
                    }
                    action if rule.implicit && chain.role != Role::Internal => decided(
                        chain,
                        action.decision()?,
                        format!("an implicit rule of {}", chain.name),
                        Some(rule.span),
                    ),
                    action => decided(chain, action.decision()?, chain.name.clone(), Some(rule.span)),
                }
            }
            Event::Policy(chain) => {
                let (chain, policy) = (&device[chain], device[chain].policy?);
                decided(
                    chain,
                    policy.decision,
                    format!("the default of {}", chain.name),
                    policy.span.or(Some(chain.span)),
                )
            }
            Event::Route(Some(span)) => step(StepKind::Route, "routed".to_owned(), Some(span)),
            Event::Route(None) => step(StepKind::Deny, "no route to the destination".to_owned(), None),
            Event::Restored => step(StepKind::Translate, "translation undone for the reply".to_owned(), None),
            Event::InterfaceDown(interface) => {
                step(StepKind::Deny, "the interface is down".to_owned(), Some(device[interface].span))
            }
            Event::KeptToLink => {
                step(StepKind::Deny, "no router forwards this broadcast or multicast".to_owned(), None)
            }
            Event::NotForwarding => {
                step(StepKind::Deny, "the device does not forward these packets".to_owned(), None)
            }
            Event::Tunnel(tunnel, event) => {
                let Tunnel { name, peer, encrypts, span, .. } = &device[tunnel];
                let (kind, message) = match (event, encrypts) {
                    (TunnelEvent::Enters, true) => (StepKind::Translate, format!("encrypted for {peer}")),
                    (TunnelEvent::Enters, false) => (StepKind::Translate, format!("wrapped for {peer}")),
                    (TunnelEvent::Leaves, true) => (StepKind::Translate, format!("decrypted from {peer}")),
                    (TunnelEvent::Leaves, false) => (StepKind::Translate, format!("unwrapped from {peer}")),
                    (TunnelEvent::Down, _) => (StepKind::Deny, format!("{name} does not carry it")),
                    (TunnelEvent::NotSelected, _) => {
                        (StepKind::Deny, format!("only one end of {name} selects it"))
                    }
                };
                step(kind, message, Some(*span))
            }
            Event::Doubt(_) => None,
        }
    }
}
