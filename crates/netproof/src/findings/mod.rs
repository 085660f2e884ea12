//! What `check` reports without being asked a question.

mod addresses;
mod extent;
mod finders;
mod forwarding;
mod hazards;
pub mod identity;
mod kinds;
mod leaks;
mod paths;
mod references;
mod results;
mod routing;
mod rules;
mod tunnels;

use netproof_model::DeviceId;
use netproof_source::Span;
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::extent::Headings;
pub(crate) use self::finders::{Found, find, need_routes};
pub use self::kinds::{Explanation, Explanations, Kind, explain};
use crate::{Location, Snapshot};

/// How much a finding matters. The order is from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Worth knowing, and often meant.
    Note,
    /// Likely a mistake.
    Warning,
    /// The gravest. A violated requirement ranks with it.
    Error,
}

impl Severity {
    /// The word that JSON has for it.
    pub fn name(self) -> &'static str {
        ["note", "warning", "error"][self as usize]
    }
}

/// Something wrong or odd that `check` finds without being asked a question.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// What `accept` calls it. It stays the same when lines move or are renumbered, and changes
    /// when the finding grows. Identical findings share one.
    pub id: String,
    /// The sort of problem. `explain` describes each.
    pub kind: Kind,
    /// How much it matters. Findings of one kind can differ in this.
    pub severity: Severity,
    /// The device that it is about.
    pub device: String,
    /// The line to look at first.
    #[serde(flatten)]
    pub at: Location,
    /// What is wrong, in words.
    pub message: String,
    /// The lines that cause it.
    pub related: Vec<Related>,
    /// A packet that shows it, in the packet language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<String>,
    /// Where `trace` should start the example.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// For a dead rule: whether a line that covers it decides the opposite way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<bool>,
    /// For a loop or a black hole: the destinations, in the packet language.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packets: Vec<String>,
    /// For a loop or a black hole: how many destination addresses it takes, in decimal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destinations: Option<String>,
    /// What to do.
    pub help: String,
}

/// Another line that has a part in a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Related {
    /// Where the line is, and what it says.
    #[serde(flatten)]
    pub at: Location,
    /// Its part in the finding, in words.
    pub message: String,
}

impl Finding {
    pub(crate) fn new(
        (kind, severity): (Kind, Severity),
        device: String,
        at: Location,
        message: String,
        help: impl Into<String>,
    ) -> Finding {
        Finding {
            id: identity::id(kind, &identity::identity(kind, &device, &at, &message)),
            kind,
            severity,
            device,
            at,
            message,
            related: Vec::new(),
            example: None,
            from: None,
            conflict: None,
            packets: Vec::new(),
            destinations: None,
            help: help.into(),
        }
    }
}

impl Snapshot {
    fn finding(
        &self,
        (kind, severity): (Kind, Severity),
        device: DeviceId,
        span: Span,
        message: String,
        help: impl Into<String>,
    ) -> Finding {
        Finding::new((kind, severity), self.device_name(device), self.locate_whole(span), message, help)
    }

    fn related(&self, span: Span, message: impl Into<String>) -> Related {
        Related { at: self.locate(span), message: message.into() }
    }

    fn unchecked(&self, device: DeviceId, span: Span, what: &str) -> Finding {
        let help = "the absence of other findings proves nothing here; check a smaller part";
        self.finding(
            (Kind::Unchecked, Severity::Warning),
            device,
            span,
            format!("{what} too complex to check within the limits"),
            help,
        )
    }
}

/// Puts the worst first.
pub fn rank(findings: &mut [Finding]) {
    // Findings are large, and this sort moves each only once.
    findings.sort_by_cached_key(|own| (std::cmp::Reverse(own.severity), own.kind, own.at.clone()));
}

/// "line 4", "lines 4 and 9", "lines 4, 9, 12 and 7 more".
fn lines(spans: impl ExactSizeIterator<Item = Span>) -> String {
    const LISTED: usize = 4;
    let count = spans.len();
    let mut numbers: Vec<String> = spans
        .take(if count > LISTED { LISTED - 1 } else { LISTED })
        .map(|span| span.line.to_string())
        .collect();
    let last = if count > LISTED {
        format!("{} more", count - numbers.len())
    } else {
        numbers.pop().unwrap_or_default()
    };
    if numbers.is_empty() {
        format!("line {last}")
    } else {
        format!("lines {} and {last}", numbers.join(", "))
    }
}
