//! The formats of a pull-request gate. Each is a view of one list of entries.
//!
//! Invariant: what is unknown is never shown as passed or skipped.

mod check;
mod diff;
mod junit;
mod markdown;
mod sarif;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Component, Path};

use netproof::{Accepted, Explanation, Location, inert};

use crate::style::cell;
use crate::{Report, TextOptions};

/// An answer that can pass or fail a change: that of `check`, `prove` or `diff`.
pub trait Gate: Report {
    #[doc(hidden)]
    fn review(&self, options: TextOptions) -> Review<'_>;

    /// SARIF 2.1.0. Paths are relative to the working folder. What has no line of its own points at `checked`,
    /// the file or folder that the answer is about.
    fn sarif(&self, out: &mut dyn Write, checked: &Path) -> io::Result<()> {
        sarif::write(out, &self.review(TextOptions::default()), checked)
    }

    /// JUnit XML. A problem is a failure, and what is unknown is an error.
    fn junit(&self, out: &mut dyn Write, options: TextOptions) -> io::Result<()> {
        junit::write(out, &self.review(options))
    }

    /// A pull-request comment, of at most 60,000 bytes.
    fn markdown(&self, out: &mut dyn Write, options: TextOptions) -> io::Result<()> {
        markdown::write(out, &self.review(options), options)
    }
}

/// What the formats of a [`Gate`] are written from.
pub struct Review<'a> {
    /// In our own words only.
    headline: String,
    /// The closing lines of the text report.
    summary: String,
    entries: Vec<Entry<'a>>,
    /// Only what an earlier version lacked is listed.
    is_only_new: bool,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Error,
    Warning,
    Unknown,
    /// A line that is not modelled. Any answer that it could change has an entry of its own.
    Unread,
    Note,
    Passed,
}

impl Standing {
    fn name(self) -> &'static str {
        ["error", "warning", "unknown", "unread", "note", "holds"][self as usize]
    }
}

type Details<'a> = Box<dyn Fn(&mut dyn Write) -> io::Result<()> + 'a>;

fn details<'a>(write: impl Fn(&mut dyn Write) -> io::Result<()> + 'a) -> Option<Details<'a>> {
    Some(Box::new(write))
}

struct Entry<'a> {
    /// The JUnit suite.
    group: &'static str,
    rule: Explanation,
    standing: Standing,
    title: String,
    /// For a test, where the title changes with the verdict or with line numbers.
    name: Option<String>,
    at: Option<Location>,
    related: Vec<(&'a Location, &'a str)>,
    /// As the text report shows it. Most formats show it for few entries, or none.
    details: Option<Details<'a>>,
    /// The same from one run to the next, wherever the lines are.
    id: String,
    accepted: Option<&'a Accepted>,
}

impl<'a> Entry<'a> {
    /// `identity` is what tells it from the other entries of its rule.
    fn new(
        group: &'static str,
        rule: Explanation,
        standing: Standing,
        title: String,
        identity: &str,
    ) -> Self {
        let id = format!("{}/{:012x}", rule.kind, xxhash_rust::xxh3::xxh3_64(identity.as_bytes()) >> 16);
        let (details, related) = (None, Vec::new());
        Entry { group, rule, standing, title, name: None, at: None, related, details, id, accepted: None }
    }

    fn timed_out() -> Self {
        let title = "the time ran out before everything was checked".to_owned();
        Entry::new("limits", Explanation::TIMED_OUT, Standing::Unknown, title, "")
    }

    fn details(&self) -> Option<String> {
        self.details.as_ref().map(plain).filter(|text| !text.is_empty())
    }

    fn place(&self) -> Option<String> {
        self.at.as_ref().map(|at| format!("{}:{}", relative(&at.file), at.line))
    }
}

/// What a part of the text report prints, without its colours.
fn plain(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    drop(write(&mut bytes));
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string();
    text.trim_end().lines().map(inert).collect::<Vec<_>>().join("\n")
}

/// With forward slashes, and from the working folder if it lies within that.
fn relative(file: &str) -> String {
    let path = Path::new(file);
    let here = path.is_absolute().then(std::env::current_dir).and_then(Result::ok);
    let path = here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    let parts = path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::RootDir => "".into(),
        other => other.as_os_str().to_string_lossy(),
    });
    Some(parts.collect::<Vec<_>>().join("/")).filter(|path| !path.is_empty()).unwrap_or(".".to_owned())
}

/// Counts how often each key has come, so that twins can be told apart.
#[derive(Default)]
struct Occurrences(HashMap<String, usize>);

impl Occurrences {
    fn next(&mut self, key: &str) -> usize {
        *self.0.entry(key.to_owned()).and_modify(|count| *count += 1).or_insert(1)
    }
}

fn of_verdict(verdict: netproof::Verdict) -> (Explanation, Standing, &'static str) {
    match verdict {
        netproof::Verdict::Holds => (Explanation::HOLDS, Standing::Passed, "holds"),
        netproof::Verdict::Violated => (Explanation::VIOLATED, Standing::Error, "is violated"),
        netproof::Verdict::Unknown => (Explanation::UNKNOWN, Standing::Unknown, "is unknown"),
    }
}
