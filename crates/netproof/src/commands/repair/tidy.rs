//! Removes dead and redundant rules, where `diff` proves that nothing changes.

use netproof_filters::{Wanted, audit};
use netproof_model::edit::{Change, Edit};
use netproof_model::{DeviceId, Role};
use netproof_repair::{Locks, World};
use netproof_source::Error;
use rayon::prelude::*;

use super::version::Version;
use super::{Repair, RepairVerdict};
use crate::{DiffOptions, DiffVerdict, Snapshot};

/// Each trial reads the files again and compares them.
const MAX_TRIALS: usize = 200;
/// Removals that are tried alone, to see whether any can be proved.
const SAMPLES: usize = 8;

fn removals(snapshot: &Snapshot, id: DeviceId, locks: &Locks) -> Vec<Edit> {
    let device = &snapshot.network[id];
    let found = audit(device, Wanted { redundant: true });
    let dead = found.dead.iter().map(|rule| (rule.chain, rule.span, "no packet reaches this rule"));
    let redundant = found
        .redundant
        .iter()
        .map(|rule| (rule.chain, rule.span, "its packets fare the same without this rule"));
    let removal = |(chain, span, reason): (netproof_model::ChainId, netproof_source::Span, &str)| {
        let rule = device[chain].rules.iter().position(|rule| rule.span == span && !rule.implicit)?;
        // One line may stand in several chains.
        let mut holders = device.chains.iter().filter(|own| locks.holds(id, &own.name));
        let is_locked = holders.any(|own| own.rules.iter().any(|rule| rule.span == span));
        let own = &device[chain];
        let is_list = own.role == Role::Filter
            || netproof_vendors::abilities(&snapshot.sources, device, own).is_ok_and(|can| can.interfaces);
        (is_list && !is_locked).then(|| Edit {
            device: id,
            change: Change::Remove { chain, rule },
            reason: reason.to_owned(),
        })
    };
    dead.chain(redundant).filter_map(removal).collect()
}

/// Those of one device's edits that its dialect can write. Each attempt reads the whole file, so they are tried
/// together, and then by halves.
fn writable<'e>(snapshot: &Snapshot, edits: &'e [Edit]) -> Vec<&'e Edit> {
    const MAX_RULES_READ: usize = 2_000_000;
    let Some(device) = edits.first().map(|edit| &snapshot.network[edit.device]) else { return Vec::new() };
    let rules: usize = device.chains.iter().map(|chain| chain.rules.len()).sum();
    let (mut found, mut open) = (Vec::new(), vec![edits]);
    for _ in 0..MAX_TRIALS.max(MAX_RULES_READ / rules.max(1)) {
        let Some(part) = open.pop() else { break };
        let changes: Vec<_> = part.iter().map(|edit| (0, &edit.change)).collect();
        if netproof_vendors::write_changes(&snapshot.sources, device, &changes).is_ok() {
            found.extend(part);
        } else if part.len() > 1 {
            open.extend([&part[part.len() / 2..], &part[..part.len() / 2]]);
        }
    }
    found
}

pub fn tidy(snapshot: &Snapshot, locks: &Locks) -> Result<Repair, Error> {
    let devices: Vec<DeviceId> =
        snapshot.network.device_ids().filter(|device| !locks.devices.contains(device)).collect();
    let all: Vec<Edit> =
        devices.par_iter().flat_map_iter(|&device| removals(snapshot, device, locks)).collect();
    let original = Version::of(snapshot);
    let by_device = all.par_chunk_by(|a, b| a.device == b.device);
    let writable: Vec<Edit> = by_device.flat_map_iter(|edits| writable(snapshot, edits)).cloned().collect();
    let (mut kept, mut best, mut open) = (Vec::new(), None, vec![&writable[..]]);
    let is_same = |edited: &Version<'_>| {
        let diff = snapshot.diff(edited.snapshot(), &DiffOptions::default());
        diff.is_ok_and(|diff| {
            diff.verdict == DiffVerdict::Same && diff.policies.is_empty() && diff.requirements.is_empty()
        })
    };
    let proved = |edits: &[Edit]| original.edited(edits).ok().filter(is_same);
    // An unread line can bar every removal, and halving would spend all the trials to learn that.
    let is_hopeless = || {
        writable.len() > MAX_TRIALS / 2
            && writable.chunks(writable.len().div_ceil(SAMPLES)).all(|part| proved(&part[..1]).is_none())
    };
    for trial in 0..MAX_TRIALS {
        let Some(part) = open.pop().filter(|part| !part.is_empty()) else { break };
        let edits = [&kept[..], part].concat();
        match proved(&edits) {
            Some(edited) => (kept, best) = (edits, Some(edited)),
            None if trial == 0 && is_hopeless() => break,
            None if part.len() > 1 => open.extend([&part[part.len() / 2..], &part[..part.len() / 2]]),
            None => {}
        }
    }
    let mut repair = match &best {
        Some(best) => best.answer(RepairVerdict::Repaired)?,
        None => original.answer(RepairVerdict::NothingToRepair)?,
    };
    repair.is_tidying = true;
    repair
        .notes
        .extend(all.is_empty().then(|| "no rule that may be removed is dead or redundant".to_owned()));
    let left = all.len() - kept.len();
    repair.notes.extend((left > 0).then(|| {
        format!("dead or redundant rules that stay, since they cannot be removed with that proof: {left}; `check` lists them")
    }));
    Ok(repair)
}
