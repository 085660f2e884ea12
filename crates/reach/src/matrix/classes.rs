//! The coarsest classes of destinations that every table forwards alike.

use netproof_sets::{Addresses, Family, Interval};
use rustc_hash::FxHashMap;

use crate::Dataplane;

/// Consecutive runs of the wanted addresses, each with its class. Classes are numbered as they first appear.
pub(super) fn classes(
    plane: Dataplane<'_>,
    family: Family,
    wanted: Option<&Addresses>,
) -> Vec<(Interval, usize)> {
    // A row of forwardings is known by the sum of their fingerprints, which each change updates.
    let most = plane.forwarding.fibs.iter().flatten().map(|fib| fib.runs[family as usize].len()).sum();
    let mut changes: Vec<(u128, u128)> = Vec::with_capacity(most);
    for (table, fib) in plane.forwarding.fibs.iter().flatten().enumerate() {
        let print = |forwarding| {
            xxhash_rust::xxh3::xxh3_128(&((table as u128) << 64 | forwarding as u128).to_le_bytes())
        };
        let prints: Vec<u128> = (0..fib.forwardings.len()).map(print).collect();
        let mut before = 0;
        for ((first, _), run) in fib.all_intervals(family) {
            let print = prints[run.forwarding as usize];
            changes.extend((print != before).then_some((first, print.wrapping_sub(before))));
            before = print;
        }
    }
    // Each table's changes are in order already, which the stable sort makes use of.
    changes.sort_by_key(|change| change.0);
    let (mut runs, mut numbers, mut row) = (Vec::new(), FxHashMap::default(), 0u128);
    let mut batches = changes.chunk_by(|a, b| a.0 == b.0).peekable();
    while let Some(batch) = batches.next() {
        row = batch.iter().fold(row, |row, change| row.wrapping_add(change.1));
        let run = (batch[0].0, batches.peek().map_or(family.max(), |next| next[0].0 - 1));
        let mut add = |part| {
            let count = numbers.len();
            runs.push((part, *numbers.entry(row).or_insert(count)));
        };
        match wanted {
            Some(wanted) => wanted.within(family, run).for_each(|(_, part)| add(part)),
            None => add(run),
        }
    }
    runs
}
