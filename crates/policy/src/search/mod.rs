//! Looking for the solutions of a query, in ever larger universes up to its bounds.

mod bounds;
mod cases;
mod extract;
mod ground;
mod minimal;
mod patterns;
mod scenario;
mod scenarios;
mod structure;
mod universe;

use std::collections::BTreeMap;
use std::sync::Arc;

use netproof_solver::Bool;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use self::bounds::{Bounds, UNBOUNDED, bounds};
pub use self::cases::Confined;
use self::ground::{Grounder, TooHard};
pub use self::scenario::{Condition, Element, Included, Scenario};
pub use self::scenarios::{Next, Scenarios};
pub use self::structure::Structure;
use self::universe::Layout;
use crate::logic::{Formula, Logic, Name, Sort, Theory, Vocabulary};

/// Elements of a sort that are tried where there is neither a bound nor a ceiling.
const DEFAULT_SIZE: u64 = 8;
/// Unnamed elements of a sort that are tried at all.
const MAX_SIZE: u64 = 512;
/// Bounds that add up to no more than this are searched in one go.
const SMALL: u64 = 12;
/// Universes that are kept for later questions.
const KEPT: usize = 4;

#[derive(Clone, Debug)]
pub struct Query {
    pub vocabularies: Vec<Arc<Vocabulary>>,
    pub theory: Arc<Theory>,
    /// Each with its sort.
    pub variables: Vec<(Name, Name)>,
    pub formula: Formula,
    /// The most elements of a sort or, for `None`, in all.
    pub ceilings: Vec<(Option<Name>, u64)>,
}

/// Why finding nothing proves nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Limit {
    /// What cut the search short, in words.
    pub reason: String,
    /// No solution has at most this many elements in each of these sorts; `univ` is all sorts together.
    pub searched: BTreeMap<String, u64>,
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sizes: Vec<String> = self.searched.iter().map(|(sort, size)| format!("{size} {sort}")).collect();
        let searched = if sizes.is_empty() { "" } else { "; searched up to " };
        write!(f, "{}{searched}{}", self.reason, sizes.join(", "))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Possible,
    Impossible,
    Unknown(Limit),
}

impl Query {
    fn sorts(&self) -> Vec<Sort> {
        self.variables.iter().map(|(_, sort)| self.theory.sort(*sort)).collect()
    }

    fn bounds(&self, logic: &Logic, more: &[Formula]) -> Bounds {
        bounds(logic, &self.theory, &self.sorts(), &[&[self.formula], more].concat())
    }

    /// The lowest ceiling over a sort.
    fn ceiling(&self, sort: Sort) -> Option<u64> {
        let over = self.ceilings.iter().filter(|(upper, _)| {
            upper.is_none_or(|upper| self.theory.is_below(sort, self.theory.sort(upper)))
        });
        over.map(|(_, most)| *most).min()
    }

    /// The universes to try, the last the largest.
    fn layouts(&self, bounds: &Bounds) -> Vec<Layout> {
        let wanted = |(sort, &needed): (Sort, &u64)| {
            let usual = if needed == UNBOUNDED { DEFAULT_SIZE } else { needed };
            self.ceiling(sort).map_or(usual, |ceiling| ceiling.min(needed)).min(MAX_SIZE)
        };
        let wanted: Vec<u64> = bounds.unnamed.iter().enumerate().map(wanted).collect();
        let layout = |size: u64| Layout {
            variables: self.sorts(),
            literals: bounds.literals.iter().copied().collect(),
            unnamed: wanted.iter().map(|wanted| size.min(*wanted)).collect(),
        };
        if wanted.iter().sum::<u64>() <= SMALL && !bounds.unnamed.contains(&UNBOUNDED) {
            return vec![layout(SMALL)];
        }
        let mut layouts: Vec<Layout> = (0..=MAX_SIZE.ilog2()).map(|power| layout(1 << power)).collect();
        layouts.dedup();
        layouts
    }

    /// What a search of `layout` leaves out, if anything.
    fn limit(&self, logic: &Logic, bounds: &Bounds, layout: &Layout) -> Option<Limit> {
        let name = |sort: Option<Name>| sort.map_or("univ", |sort| &logic[sort]).to_owned();
        let roots = (0..bounds.total.len()).filter(|sort| self.theory.sorts[*sort].parents.is_empty());
        let all = roots.fold(0u64, |all, sort| all.saturating_add(bounds.total[sort]));
        let binding = self
            .ceilings
            .iter()
            .filter(|(sort, most)| *most < sort.map_or(all, |sort| bounds.total[self.theory.sort(sort)]));
        let mut searched: BTreeMap<String, u64> = binding.map(|(sort, most)| (name(*sort), *most)).collect();
        let mut reason = "a ceiling is below the size that a solution may need";
        for (sort, (&size, &needed)) in layout.unnamed.iter().zip(&bounds.unnamed).enumerate() {
            if size < needed && self.ceiling(sort).is_none_or(|ceiling| size < ceiling) {
                searched.insert(name(Some(self.theory.sorts[sort].name)), size);
                reason = match bounds.unnamed.contains(&UNBOUNDED) {
                    true => "there is no bound on the size of a solution",
                    false => "the bound on the size of a solution is too large to search",
                };
            }
        }
        (!searched.is_empty()).then(|| Limit { reason: reason.to_owned(), searched })
    }

    /// The query and its ceilings.
    fn assumptions(&self, logic: &Logic, grounder: &mut Grounder) -> Result<Vec<Bool>, TooHard> {
        let mut assumptions = vec![grounder.ground(logic, self.formula)?];
        let universe = &mut grounder.universe;
        for (sort, most) in &self.ceilings {
            let counted: Vec<Bool> = match sort {
                Some(sort) => {
                    universe.members(self.theory.sort(*sort)).into_iter().map(|(_, member)| member).collect()
                }
                None => universe.slots.iter().map(|slot| slot.live).collect(),
            };
            assumptions.push(universe.terms().no_more_than(&counted, *most as usize));
        }
        Ok(assumptions)
    }

    /// The query and more formulas, made to hold whatever the `doubted` predicates are.
    pub fn surely(
        &self,
        logic: &mut Logic,
        more: &[Formula],
        doubted: &dyn Fn(Name) -> bool,
    ) -> (Query, Vec<Formula>) {
        let mut known = FxHashMap::default();
        let mut surely = |formula: &Formula| logic.surely(*formula, doubted, &mut known);
        (Query { formula: surely(&self.formula), ..self.clone() }, more.iter().map(surely).collect())
    }
}

fn too_hard(earlier: Option<Limit>) -> Limit {
    let reason = "the search ran past the limits on effort".to_owned();
    Limit { reason, searched: earlier.map(|limit| limit.searched).unwrap_or_default() }
}

/// Answers questions, and keeps what it has grounded and learnt for those that follow.
#[derive(Default)]
pub struct Finder {
    kept: Vec<(Layout, Grounder)>,
    /// The last solution that the solver found.
    last: Option<Structure>,
}

impl Finder {
    /// Whether the query has a solution along with each of the formulas, judged separately.
    pub fn decide(&mut self, logic: &mut Logic, query: &Query, formulas: &[Formula]) -> Vec<Outcome> {
        let mut outcomes = self.decide_freely(logic, query, formulas);
        if query.theory.has_gaps {
            let possible: Vec<usize> =
                (0..formulas.len()).filter(|at| outcomes[*at] == Outcome::Possible).collect();
            let wanted: Vec<Formula> = possible.iter().map(|at| formulas[*at]).collect();
            let (sure, wanted) = query.surely(logic, &wanted, &|name| query.theory.is_gap(name));
            for (at, outcome) in possible.into_iter().zip(self.decide_freely(logic, &sure, &wanted)) {
                if outcome != Outcome::Possible {
                    let reason = "every solution found rests on something that is not modelled".to_owned();
                    outcomes[at] = Outcome::Unknown(Limit { reason, ..Limit::default() });
                }
            }
        }
        outcomes
    }

    /// As [`Finder::decide`], taking what is not modelled to be as the query would have it.
    pub fn decide_freely(&mut self, logic: &mut Logic, query: &Query, formulas: &[Formula]) -> Vec<Outcome> {
        let together = query.bounds(logic, formulas);
        let size =
            |bounds: &Bounds| bounds.unnamed.iter().fold(0u64, |all, count| all.saturating_add(*count));
        let is_shared = || {
            size(&together) <= size(&query.bounds(logic, &[])).saturating_add(SMALL)
                && query.ceilings.is_empty()
        };
        if formulas.len() <= 1 || is_shared() {
            return self.deepen(logic, query, formulas, &together);
        }
        // One formula's need for many elements must not leave the others unknown.
        let alone = |formula: &Formula| {
            let bounds = query.bounds(logic, &[*formula]);
            self.deepen(logic, query, &[*formula], &bounds)
        };
        formulas.iter().flat_map(alone).collect()
    }

    /// Any solution, which need not be minimal.
    pub fn witness(&mut self, logic: &mut Logic, query: &Query) -> Option<Structure> {
        let outcomes = self.decide_freely(logic, query, &[Formula::TRUE]);
        self.last.take().filter(|_| outcomes == [Outcome::Possible])
    }

    fn deepen(
        &mut self,
        logic: &mut Logic,
        query: &Query,
        formulas: &[Formula],
        bounds: &Bounds,
    ) -> Vec<Outcome> {
        let mut outcomes = vec![Outcome::Unknown(too_hard(None)); formulas.len()];
        let layouts = query.layouts(bounds);
        for (number, layout) in layouts.iter().enumerate() {
            let open: Vec<usize> =
                (0..formulas.len()).filter(|at| outcomes[*at] != Outcome::Possible).collect();
            if open.is_empty() {
                break;
            }
            let asked: Vec<Formula> = open.iter().map(|at| formulas[*at]).collect();
            let verdicts = self.search(logic, query, &asked, (layout, number + 1 == layouts.len()));
            let not_found = query.limit(logic, bounds, layout).map_or(Outcome::Impossible, Outcome::Unknown);
            for (index, at) in open.into_iter().enumerate() {
                outcomes[at] =
                    match (verdicts.as_ref().map_or(None, |verdicts| verdicts[index]), &outcomes[at]) {
                        (Some(true), _) => Outcome::Possible,
                        (Some(false), _) => not_found.clone(),
                        (None, Outcome::Unknown(earlier)) => {
                            Outcome::Unknown(too_hard(Some(earlier.clone())))
                        }
                        (None, known) => known.clone(),
                    };
            }
            if verdicts.is_err() {
                break;
            }
        }
        outcomes
    }

    /// Whether each formula has a solution in one universe; `None` where that is too hard to tell.
    fn search(
        &mut self,
        logic: &mut Logic,
        query: &Query,
        formulas: &[Formula],
        (layout, is_last): (&Layout, bool),
    ) -> Result<Vec<Option<bool>>, TooHard> {
        let fits = |(own, grounder): &(Layout, Grounder)| {
            own == layout && Arc::ptr_eq(&grounder.theory, &query.theory)
        };
        let reused = self.kept.iter().position(fits);
        let mut grounder = match reused {
            Some(at) => self.kept.remove(at).1,
            None => Grounder::new(logic, query.theory.clone(), layout)?,
        };
        grounder.set_effort(is_last);
        match judge(logic, &mut grounder, query, formulas, &mut self.last) {
            // What earlier questions left in the universe counts against the limits.
            Err(TooHard) if reused.is_some() => self.search(logic, query, formulas, (layout, is_last)),
            verdicts => {
                self.kept.truncate(KEPT - 1);
                self.kept.splice(..0, verdicts.is_ok().then(|| (layout.clone(), grounder)));
                verdicts
            }
        }
    }
}

fn judge(
    logic: &mut Logic,
    grounder: &mut Grounder,
    query: &Query,
    formulas: &[Formula],
    last: &mut Option<Structure>,
) -> Result<Vec<Option<bool>>, TooHard> {
    let assumptions = query.assumptions(logic, grounder)?;
    let terms =
        formulas.iter().map(|formula| grounder.ground(logic, *formula)).collect::<Result<Vec<Bool>, _>>()?;
    let mut verdicts = match terms.len() {
        1 => vec![None],
        _ => grounder
            .universe
            .solver
            .terms
            .screen(&[&assumptions[..], &grounder.universe.laws].concat(), &terms),
    };
    // The terms alone do not know which values an attribute can have at once.
    let has_attributes = grounder.has_attributes();
    verdicts.iter_mut().for_each(|verdict| *verdict = verdict.filter(|found| !(*found && has_attributes)));
    let mut open: Vec<usize> = (0..terms.len()).rev().filter(|at| verdicts[*at].is_none()).collect();
    while let Some(at) = open.pop() {
        match grounder.find_any(logic, &[&assumptions[..], &[terms[at]]].concat()) {
            Ok(None) => verdicts[at] = Some(false),
            Ok(Some((structure, model))) => {
                let both = logic.and(query.formula, formulas[at]);
                verdicts[at] = structure.solves(logic, &query.theory, both).then_some(true);
                *last = Some(structure);
                open.retain(|other| {
                    verdicts[*other] =
                        model.holds(&grounder.universe.solver.terms, terms[*other]).then_some(true);
                    verdicts[*other].is_none()
                });
            }
            Err(TooHard) => {}
        }
    }
    Ok(verdicts)
}
