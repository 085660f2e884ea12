//! Names that are used and never defined, or defined and never used.

use netproof_model::{Definition, DeviceId, Reference};
use netproof_source::{Span, closest};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, Kind, Severity};
use crate::Snapshot;

/// Looking for a near miss compares every pair of names.
const MAX_SUGGESTIONS: usize = 200;
/// Each name on a line has a finding that quotes the line. Past these bytes in all, they quote only its start.
const MAX_QUOTED: usize = 4 << 20;

pub fn find(snapshot: &Snapshot, id: DeviceId, _: &[Kind]) -> Vec<Finding> {
    let device = &snapshot.network[id];
    let defined: FxHashSet<(&str, &str)> =
        device.definitions.iter().map(|own| (own.kind, own.name.as_str())).collect();
    let mut accounted: FxHashSet<(&str, &str)> =
        device.references.iter().map(|own| (own.kind, own.name.as_str())).collect();
    let mut dangling: Vec<&Reference> = device
        .references
        .iter()
        .filter(|own| own.if_undefined.is_some() && !defined.contains(&(own.kind, own.name.as_str())))
        .collect();
    dangling.sort_by_key(|reference| reference.span);
    let mut seen = FxHashSet::default();
    dangling.retain(|&reference| seen.insert((reference.span, &reference.name)));

    let mut quoted = FxHashMap::<Span, usize>::default();
    for span in dangling.iter().map(|own| own.span).chain(device.definitions.iter().map(|own| own.span)) {
        *quoted.entry(span).or_default() += (span.end - span.start) as usize;
    }
    let finding = |kind, span: Span, message, help: &str| {
        let is_crowded = quoted[&span] > MAX_QUOTED.max((span.end - span.start) as usize);
        let at = if is_crowded { snapshot.locate(span) } else { snapshot.locate_whole(span) };
        Finding::new(kind, snapshot.device_name(id), at, message, help)
    };

    let undefined = dangling.iter().enumerate().map(|(at, &Reference { kind, name, span, if_undefined })| {
        netproof_source::checkpoint();
        let searched = if at < MAX_SUGGESTIONS { &device.definitions[..] } else { &[] };
        let others = searched.iter().filter(|own| own.kind == *kind).map(|own| own.name.as_str());
        let help = match closest(name, others).filter(|_| name.parse::<u32>().is_err()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "define it, or remove the reference".to_owned(),
        };
        let message = format!("{kind} `{name}` is not defined, so {}", if_undefined.unwrap_or_default());
        finding((Kind::UndefinedReference, Severity::Warning), *span, message, &help)
    });
    let unused = device.definitions.iter().filter(|own| accounted.insert((own.kind, own.name.as_str()))).map(
        |Definition { kind, name, span }| {
            let message = format!("{kind} `{name}` is never used");
            finding((Kind::UnusedDefinition, Severity::Note), *span, message, "apply it, or delete it")
        },
    );
    undefined.chain(unused).collect()
}
