//! JUnit XML, for the test tab of a CI server.

use std::io::{self, Write};

use super::{Entry, Occurrences, Review, Standing, cell, relative};

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Failure,
    Error,
    Skipped,
    Pass,
}

fn outcome(entry: &Entry<'_>) -> Outcome {
    match entry.standing {
        _ if entry.accepted.is_some() => Outcome::Skipped,
        Standing::Error | Standing::Warning => Outcome::Failure,
        // Servers show a skipped test beside a green tick.
        Standing::Unknown => Outcome::Error,
        Standing::Unread | Standing::Note => Outcome::Skipped,
        Standing::Passed => Outcome::Pass,
    }
}

pub fn write(out: &mut dyn Write, review: &Review<'_>) -> io::Result<()> {
    let all: Vec<&Entry<'_>> = review.entries.iter().collect();
    // Some servers fail a report in which no test ran. Only the summary tells what a change asks differently.
    let has_summary = review.is_only_new || all.iter().all(|entry| outcome(entry) == Outcome::Skipped);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="netproof" {}>"#, totals(&all, usize::from(has_summary)))?;
    let mut groups: Vec<&str> = all.iter().map(|entry| entry.group).collect();
    groups.sort_unstable();
    groups.dedup();
    for group in groups {
        let entries: Vec<&Entry<'_>> = all.iter().copied().filter(|entry| entry.group == group).collect();
        writeln!(out, r#"  <testsuite name="{group}" {}>"#, totals(&entries, 0))?;
        let mut seen = Occurrences::default();
        entries.iter().try_for_each(|entry| case(out, entry, &mut seen))?;
        writeln!(out, "  </testsuite>")?;
    }
    if has_summary {
        writeln!(out, r#"  <testsuite name="summary" {}>"#, totals(&[], 1))?;
        writeln!(out, r#"    <testcase classname="netproof.summary" name="{}">"#, escaped(&review.headline))?;
        writeln!(out, "      <system-out>{}</system-out>", escaped(&review.summary))?;
        writeln!(out, "    </testcase>\n  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

fn totals(entries: &[&Entry<'_>], more: usize) -> String {
    let [failures, errors, skipped] = [Outcome::Failure, Outcome::Error, Outcome::Skipped]
        .map(|wanted| entries.iter().filter(|entry| outcome(entry) == wanted).count());
    format!(r#"tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}""#, entries.len() + more)
}

fn case(out: &mut dyn Write, entry: &Entry<'_>, seen: &mut Occurrences) -> io::Result<()> {
    let attribute = |text: &str| escaped(&cell(text));
    // A server follows a test from run to run by its name, and merges tests that share one.
    let mut name = entry.name.clone().unwrap_or_else(|| entry.title.clone());
    if let number @ 2.. = seen.next(&name) {
        name += &format!(" ({number})");
    }
    let class = entry.group.replace(' ', "-");
    write!(out, r#"    <testcase classname="netproof.{class}" name="{}""#, attribute(&name))?;
    if let Some(at) = &entry.at {
        write!(out, r#" file="{}" line="{}""#, attribute(&relative(&at.file)), at.line)?;
    }
    let (kind, message) = (entry.rule.kind, attribute(&entry.title));
    let details = || entry.details().map_or_else(|| message.clone(), |text| escaped(&text));
    let body = match (outcome(entry), entry.accepted) {
        (Outcome::Failure, _) => {
            format!(r#"<failure type="{kind}" message="{message}">{}</failure>"#, details())
        }
        (Outcome::Error, _) => format!(r#"<error type="{kind}" message="{message}">{}</error>"#, details()),
        (Outcome::Skipped, Some(own)) => {
            format!(r#"<skipped message="accepted: {}"/>"#, attribute(&own.reason))
        }
        (Outcome::Skipped, None) => format!(r#"<skipped message="{}: {kind}"/>"#, entry.standing.name()),
        (Outcome::Pass, _) => format!("<system-out>{}</system-out>", details()),
    };
    writeln!(out, ">\n      {body}\n    </testcase>")
}

/// For inert text. `[[ATTACHMENT|path]]` in a test's output makes Jenkins and GitLab publish that file.
fn escaped(text: &str) -> String {
    let entities =
        [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("[[", "[ ["), ("[[", "[ [")];
    entities.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
}
