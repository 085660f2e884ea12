//! What a finding covers beyond the words of its line.

use std::collections::BTreeSet;

use netproof_model::{Atom, Condition, Device, InterfaceId};
use netproof_sets::{Formula, Test, Values};
use netproof_source::{FileId, SourceFile, Span, redact};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::identity::{id, without_lines, without_numbering};
use super::{Finding, Kind};
use crate::Snapshot;
use crate::context::parents;

/// Finds the blocks that lines stand in.
#[derive(Default)]
pub struct Headings<'a>(FxHashMap<FileId, Vec<(&'a str, Option<usize>)>>);

impl<'a> Headings<'a> {
    /// The lines that a line is indented under, from the inside out, with their secrets hidden.
    pub fn above(&mut self, file: &'a SourceFile, line: u32) -> String {
        /// Deeper than any real configuration.
        const MAX_DEPTH: usize = 40;
        let lines = self.0.entry(file.id).or_insert_with(|| {
            let lines: Vec<_> = file.lines().collect();
            lines.iter().map(|line| line.text).zip(parents(&lines)).collect()
        });
        let first = lines.get((line as usize).wrapping_sub(1)).and_then(|own| own.1);
        let each = std::iter::successors(first, |&at| lines[at].1).take(MAX_DEPTH).map(|at| {
            let heading = without_numbering(&redact(lines[at].0));
            match heading.starts_with("route-map ") {
                true => heading.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned(),
                false => heading,
            }
        });
        each.collect::<Vec<_>>().join("\n")
    }
}

impl Snapshot {
    /// For a finding on a rule, what the rule matches, with its block and its groups. For an undefined name, also
    /// where it is used. No secret goes into it.
    pub(crate) fn extents(&self, findings: &[&Finding]) -> Vec<String> {
        let files: FxHashMap<&str, &SourceFile> =
            self.sources.files().iter().map(|file| (file.path.as_str(), file)).collect();
        let place = |own: &Finding| Some((files.get(own.at.file.as_str())?.id, own.at.line));
        let wanted: FxHashSet<_> = findings.iter().filter_map(|own| place(own)).collect();
        let named: FxHashSet<&str> = findings.iter().map(|own| own.device.as_str()).collect();
        let devices = self.network.devices.par_iter().filter(|own| named.contains(own.name.as_str()));
        let quoted = devices.flat_map_iter(|device| {
            let mut by_span = FxHashMap::<Span, Vec<u64>>::default();
            for rule in device.chains.iter().flat_map(|chain| &chain.rules).filter(|own| !own.implicit) {
                let Span { file, line, .. } = rule.span;
                if wanted.contains(&(file, line)) {
                    let decision = rule.action.decision().map_or(0, |own| own as u64 + 1);
                    by_span.entry(rule.span).or_default().push(matched(device, &rule.when) ^ decision);
                }
            }
            by_span.into_iter().map(|(span, prints)| (span, self.sources.excerpt(span), prints))
        });
        let quoted: Vec<_> = quoted.collect();
        let mut rules = FxHashMap::<_, BTreeSet<u64>>::default();
        for (span, text, prints) in &quoted {
            rules.entry(((span.file, span.line), text)).or_default().extend(prints);
        }
        let mut headings = Headings::default();
        let each = findings.iter().map(|own| match (own.kind, files.get(own.at.file.as_str())) {
            (Kind::UndefinedReference, Some(file)) => headings.above(file, own.at.line),
            (Kind::UnusedDefinition, _) => String::new(),
            _ => {
                let prints = place(own).and_then(|place| rules.get(&(place, &own.at.text)));
                prints.into_iter().flatten().map(|print| format!("{print:x} ")).collect()
            }
        });
        each.collect()
    }

    /// Makes an id change when its finding grows, so that `accept` covers only what was looked at.
    pub(crate) fn complete_ids(&self, findings: &mut [Finding]) {
        let extents = self.extents(&findings.iter().collect::<Vec<_>>());
        findings.par_iter_mut().zip(extents).for_each(|(finding, extent)| {
            let holders = (finding.kind == Kind::DuplicateAddress).then_some(finding.related.len());
            let size = finding.destinations.iter().cloned().chain(holders.map(|count| count.to_string()));
            let parts = [finding.id.clone(), finding.severity.name().to_owned(), extent].into_iter();
            let parts: Vec<String> = parts.chain(size).chain(finding.packets.iter().cloned()).collect();
            finding.id = id(finding.kind, &parts);
        });
    }
}

/// Ids are kept in files, so this is the same on every platform, which `Hash` is not.
fn matched(device: &Device, condition: &Condition) -> u64 {
    let tagged = |tag: u64, print: u64| xxh3_64([tag, print].map(u64::to_le_bytes).as_flattened());
    let all = |parts: &[Condition]| parts.iter().map(|part| matched(device, part)).fold(0, u64::wrapping_add);
    let names = |ids: &[InterfaceId]| {
        ids.iter().map(|&id| xxh3_64(device[id].name.as_bytes())).fold(0, u64::wrapping_add)
    };
    match condition {
        Formula::Not(inner) => tagged(0, matched(device, inner)),
        Formula::All(parts) => tagged(1, all(parts)),
        Formula::Any(parts) => tagged(2, all(parts)),
        Formula::Atom(Atom::Header(own) | Atom::Arrived(own) | Atom::Request(own)) => tested(own),
        Formula::Atom(Atom::EntersBy(ids)) => tagged(3, names(ids)),
        Formula::Atom(Atom::LeavesBy(ids)) => tagged(4, names(ids)),
        Formula::Atom(Atom::Mark { value, mask, .. }) => tagged(u64::from(*mask), u64::from(*value)),
        Formula::Atom(Atom::Unknown(unknown)) => xxh3_64(without_lines(&unknown.description).as_bytes()),
        Formula::Atom(_) => 0,
    }
}

fn tested(Test { field, family, values }: &Test) -> u64 {
    let head = *field as u128 | family.map_or(0, |family| 1 + family as u128) << 8;
    let one =
        |form: u128, a: u128, b: u128| xxh3_64([head, form, a, b].map(u128::to_le_bytes).as_flattened());
    match values {
        Values::Range(low, high) => one(0, *low, *high),
        Values::Masked { value, mask } => one(1, *value, *mask),
        Values::List(all) => all.iter().map(|&(low, high)| one(0, low, high)).fold(0, u64::wrapping_add),
    }
}
