//! The lines that answers point at.

use std::collections::BTreeSet;
use std::sync::Arc;

use netproof_model::Unknown;
use netproof_source::{HIDDEN, Sources, Span};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Snapshot;

/// A line of a configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Location {
    /// The file's path, as it was given or found under the folder that was given.
    pub file: String,
    /// Counts from 1.
    pub line: u32,
    /// With its secrets hidden.
    pub text: String,
}

/// An unknown condition on which an answer depends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Doubt {
    /// What `assume` calls it.
    #[serde(rename = "match")]
    pub kind: &'static str,
    /// Completes "depends on whether ...".
    pub condition: String,
    /// The line that the condition comes from.
    #[serde(flatten)]
    pub at: Location,
}

/// An entry of `assume` that an answer used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Assumed {
    /// What the entry takes to be so, in words.
    pub assumption: String,
    /// The file that states it.
    pub file: String,
    /// Its line in that file, from 1.
    pub line: u32,
}

impl Snapshot {
    pub(crate) fn locate(&self, span: Span) -> Location {
        self.locate_with(span, Sources::brief_excerpt)
    }

    /// For a finding's own line, as its id and the `text` of `accept` rest on all of it.
    pub(crate) fn locate_whole(&self, span: Span) -> Location {
        self.locate_with(span, Sources::excerpt)
    }

    fn locate_with(&self, span: Span, quote: fn(&Sources, Span) -> String) -> Location {
        Location {
            file: self.sources.file(span.file).path.clone(),
            line: span.line,
            text: if self.is_unread(span) && self.sources.may_continue_secret(span) {
                HIDDEN.to_owned()
            } else {
                quote(&self.sources, span)
            },
        }
    }

    pub(crate) fn doubts<'a>(&self, unknowns: impl IntoIterator<Item = &'a Arc<Unknown>>) -> Vec<Doubt> {
        let mut unknowns: Vec<&Unknown> = unknowns.into_iter().map(|unknown| &**unknown).collect();
        unknowns.sort_by_key(|unknown| (unknown.span, &unknown.description));
        unknowns.dedup();
        let doubt = |unknown: &Unknown| Doubt {
            kind: unknown.kind,
            condition: unknown.description.clone(),
            at: self.locate(unknown.span),
        };
        unknowns.into_iter().map(doubt).collect()
    }

    pub(crate) fn assumed(&self, used: &BTreeSet<usize>) -> Vec<Assumed> {
        let all: BTreeSet<usize> = used.iter().copied().chain(self.assumed_by_routing()).collect();
        all.into_iter().map(|at| self.intent.assumed[at].clone()).collect()
    }
}
