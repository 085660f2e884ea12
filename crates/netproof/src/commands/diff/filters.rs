//! Changes within filters.

use netproof_filters::{Certainty, Decider, Edit, Treatment, Version};
use netproof_model::{ChainId, DeviceId};
use netproof_pipeline::{Assumptions, PacketSets, Program};
use netproof_sets::{Family, Set, Space};
use netproof_source::Error;

use super::{Change, Decided, Edited, Part, Versus};
use crate::commands::too_complex;
use crate::names;

/// A change that matters only when an assumption fails is still a change.
static NO_ASSUMPTIONS: Assumptions = Assumptions(Vec::new());

impl Versus<'_> {
    pub(super) fn versions(&self, devices: [DeviceId; 2]) -> [Version<'_>; 2] {
        [0, 1].map(|side| Version {
            program: Program {
                assumptions: &NO_ASSUMPTIONS,
                ..self.snapshots[side].dataplane().program(devices[side])
            },
            sources: &self.snapshots[side].sources,
        })
    }

    /// Compares the families that both filters have.
    pub(super) fn named_filters(&self, filters: [&String; 2]) -> Result<Part, Error> {
        let [old, new] = [0, 1].map(|side| {
            let snapshot = self.snapshots[side];
            names::filter(&snapshot.network, filters[side]).map_err(|error| error.at(&snapshot.path, None))
        });
        let found = [old?, new?];
        let devices = [found[0].0, found[1].0];
        let versions = self.versions(devices);
        let chain = |side: usize, family| {
            found[side].1.iter().copied().find(|&chain| versions[side].program.device[chain].covers(family))
        };
        let pairs: Vec<_> = Family::BOTH
            .into_iter()
            .filter_map(|family| Some(([chain(0, family)?, chain(1, family)?], family)))
            .collect();
        if pairs.is_empty() {
            return Err(Error::new(format!(
                "`{}` and `{}` have no address family in common",
                filters[0], filters[1]
            )));
        }
        let mut part = Part::default();
        pairs.into_iter().try_for_each(|(chains, family)| self.chains(devices, chains, family, &mut part))?;
        self.behind_conditions(devices, Some([&found[0].1, &found[1].1]), &mut part)?;
        Ok(part)
    }

    pub(super) fn chains(
        &self,
        devices: [DeviceId; 2],
        chains: [ChainId; 2],
        family: Family,
        part: &mut Part,
    ) -> Result<(), Error> {
        let versions = self.versions(devices);
        if versions[0].is_copy(&versions[1], chains) {
            return Ok(());
        }
        let sets = &mut PacketSets::default();
        let asked = sets.space.formula(&self.packets);
        let changes =
            netproof_filters::changes(sets, versions, chains, family, asked).map_err(too_complex)?;
        let (mut turned, space) = ([Vec::new(), Vec::new()], &mut sets.space);
        for change in changes {
            let [old, new] = [0, 1].map(|side| self.decided(side, change.sides[side]));
            let sampled = change.certainty == Certainty::Unknown
                || change.sides.iter().any(|(decider, _)| *decider == Decider::Various);
            let (packets, outline) = describe(space, change.packets, sampled);
            let list =
                if change.certainty == Certainty::Unknown { &mut part.possible } else { &mut part.changes };
            list.push(Change {
                device: versions[1].program.device.name.clone(),
                flow: None,
                filter: Some(versions[1].program.device[chains[1]].name.clone()),
                from: None,
                to: None,
                before: words(change.sides[0].1).0,
                after: words(change.sides[1].1).0,
                old_line: old.at.as_ref().map(|at| at.line),
                new_line: new.at.as_ref().map(|at| at.line),
                old,
                new,
                count: space.count(change.packets).to_string(),
                cause: change.cause.map(|Edit { side, span, others }| Edited {
                    added: side == 1,
                    others,
                    at: self.snapshots[side].locate(span),
                }),
                sampled,
                packets,
                outline,
                example: change.example.to_string(),
                conditional: change.certainty != Certainty::Certain,
            });
            let denied = change.sides.map(|(_, treatment)| treatment == Treatment::Deny);
            if denied[0] != denied[1] && change.certainty != Certainty::Unknown {
                turned[usize::from(denied[1])].push(change.packets);
            }
        }
        for (total, pieces) in [&mut part.permitted, &mut part.denied].into_iter().zip(turned) {
            let all = space.union(&pieces);
            *total += space.count(all);
        }
        space.checked(()).map_err(too_complex)
    }

    fn decided(&self, side: usize, (decider, treatment): (Decider, Treatment)) -> Decided {
        let done = words(treatment).1;
        match decider {
            Decider::Line(span) => {
                Decided { message: done.to_owned(), at: Some(self.snapshots[side].locate(span)) }
            }
            Decider::Default if matches!(treatment, Treatment::Untouched | Treatment::Return) => {
                Decided { message: done.to_owned(), at: None }
            }
            Decider::Default => Decided { message: format!("{done} by default"), at: None },
            Decider::Various => Decided { message: format!("{done} by various lines"), at: None },
        }
    }
}

/// The packets, without `not fragment`, which goes without saying; and an outline if that is long.
/// Of a `sample`, only the first few lines are written.
pub(super) fn describe(space: &mut Space, packets: Set, sample: bool) -> (Vec<String>, Option<String>) {
    const LONG: usize = 300;
    let shown = space.whole_packets(packets).unwrap_or(packets);
    let lines = space.describe_at_most(shown, if sample { 1 } else { usize::MAX });
    let is_long = sample || lines.iter().map(String::len).sum::<usize>() > LONG;
    (lines, is_long.then(|| space.outline(shown)))
}

fn words(treatment: Treatment) -> (&'static str, &'static str) {
    match treatment {
        Treatment::Permit => ("permit", "permitted"),
        Treatment::Deny => ("deny", "denied"),
        Treatment::Translate => ("translate", "translated"),
        Treatment::Steer => ("steer", "steered"),
        Treatment::Mark => ("mark", "marked"),
        Treatment::Untrack => ("untrack", "untracked"),
        Treatment::Untouched => ("nothing", "left alone"),
        Treatment::Return => ("return", "returned to the caller"),
        Treatment::Unknown => ("unknown", "unknown"),
    }
}
