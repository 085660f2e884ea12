//! Markdown for a pull-request comment: the verdict, the worst entries in full, and a list of the rest.
//!
//! Invariant: whatever comes from users' files stands in code, where no markup, link or mention is live.

use std::collections::BTreeMap;
use std::io::{self, Write};

use netproof::inert;

use super::{Entry, Review, Standing};
use crate::TextOptions;
use crate::style::grouped;

/// GitHub takes 65,536 characters.
const MAX_BYTES: usize = 60_000;
/// Kept for the count of what is left out.
const CLOSING_BYTES: usize = 4_000;
const MAX_BLOCK_BYTES: usize = 4_000;
const MAX_SPAN_BYTES: usize = 400;
/// Without `--all`: entries in full, and in the list, of each standing.
const SHOWN_IN_FULL: usize = 8;
const SHOWN_IN_LIST: usize = 20;

pub fn write(out: &mut dyn Write, review: &Review<'_>, options: TextOptions) -> io::Result<()> {
    let open = review.entries.iter().filter(|entry| entry.accepted.is_none());
    let mark = match open.clone().map(|entry| entry.standing).min() {
        Some(Standing::Error | Standing::Warning) => "❌",
        Some(Standing::Unknown) => "❓",
        Some(Standing::Unread) => "ℹ️",
        _ => "✅",
    };
    let mut text = format!("## {mark} netproof: {}\n\n{}", review.headline, block(&review.summary));
    let mut left_out = BTreeMap::<(Standing, &str, &str), usize>::new();
    for alike in review.entries.chunk_by(|a, b| heading(a) == heading(b)) {
        let is_urgent = alike[0].accepted.is_none() && alike[0].standing <= Standing::Unknown;
        // What asks for nothing is folded away.
        let (start, end) = match (is_urgent, heading(&alike[0]), grouped(&alike.len().to_string())) {
            (true, heading, count) => (format!("\n### {heading} ({count})\n"), ""),
            (false, heading, count) => {
                (format!("\n<details><summary>{heading} ({count})</summary>\n\n"), "\n</details>\n")
            }
        };
        text += &start;
        let (in_full, in_list) =
            if options.all { (usize::MAX, usize::MAX) } else { (SHOWN_IN_FULL, SHOWN_IN_LIST) };
        for (number, entry) in alike.iter().enumerate() {
            let has_room = |shown: &String| text.len() + shown.len() <= MAX_BYTES - CLOSING_BYTES;
            let full = (is_urgent && number < in_full).then(|| full(entry)).flatten();
            match full.filter(has_room).or_else(|| (number < in_list).then(|| line(entry)).filter(has_room)) {
                Some(shown) => text += &shown,
                None => *left_out.entry((entry.standing, heading(entry), entry.rule.kind)).or_default() += 1,
            }
        }
        text += end;
    }
    if !left_out.is_empty() {
        let counts = left_out.iter().map(|((_, heading, kind), count)| {
            format!("{} {kind} ({})", grouped(&count.to_string()), heading.to_lowercase())
        });
        text += &format!(
            "\nNot shown: {}. The other formats have them all.\n",
            counts.collect::<Vec<_>>().join(", ")
        );
    }
    out.write_all(text.as_bytes())
}

fn heading(entry: &Entry<'_>) -> &'static str {
    match entry.standing {
        _ if entry.accepted.is_some() => "Accepted",
        Standing::Error => "Errors",
        Standing::Warning if entry.group == "changes" => "Changes",
        Standing::Warning => "Warnings",
        Standing::Unknown => "Unknown",
        Standing::Unread => "Lines that are not modelled",
        Standing::Note => "Notes",
        Standing::Passed => "Requirements that hold",
    }
}

fn label(entry: &Entry<'_>) -> String {
    let place = entry.place().map_or(String::new(), |place| format!(" at {}", span(&place)));
    format!("**{}**{place}", entry.rule.kind)
}

fn full(entry: &Entry<'_>) -> Option<String> {
    Some(format!("\n{}\n\n{}", label(entry), block(&entry.details()?)))
}

fn line(entry: &Entry<'_>) -> String {
    let reason = entry.accepted.map_or(String::new(), |own| format!(", because {}", span(&own.reason)));
    format!("- {}: {}{reason}\n", label(entry), span(&entry.title))
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("{} ...", &text[..text.floor_char_boundary(bytes)])
    }
}

/// With no backtick in it, nothing can end it early in any dialect of Markdown.
fn span(text: &str) -> String {
    let text = cut(&inert(text), MAX_SPAN_BYTES).replace('`', "'");
    format!("`{}`", if text.trim().is_empty() { "''" } else { text.trim() })
}

/// For inert lines.
fn block(text: &str) -> String {
    format!("```text\n{}\n```\n", cut(text, MAX_BLOCK_BYTES).replace("```", "'''"))
}
