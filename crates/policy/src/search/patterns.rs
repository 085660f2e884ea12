//! No value matches two patterns that start differently. Left to itself, the solver learns that pair by pair.

use std::collections::BTreeMap;

use netproof_solver::Bool;

use super::ground::Grounder;
use super::universe::Universe;
use crate::attributes::{Constraint, Piece};
use crate::logic::{Meaning, Symbol};

/// With fewer predicates than this, there are few pairs to learn.
pub const MANY: usize = 64;

/// The letters that a pattern starts with, in lower case, and when a value matches it.
type Start = (Vec<char>, Bool);

impl Grounder {
    /// States the law for all patterns so far. It does so again only once there are twice as many predicates.
    pub fn separate_patterns(&mut self) {
        if self.predicates.len() < MANY.max(2 * self.separated) {
            return;
        }
        self.separated = self.predicates.len();
        let mut rivals = BTreeMap::<_, Vec<Start>>::new();
        for (predicate, uses) in &self.predicates {
            if let Some(Symbol::Predicate(_, Meaning::Attribute(attribute, Constraint::Matches(pieces)))) =
                self.theory.symbol(*predicate)
            {
                for (arguments, holds) in &uses.results {
                    rivals.entry((*attribute, arguments)).or_default().push((start(pieces), *holds));
                }
            }
        }
        for mut starts in rivals.into_values() {
            starts.sort_unstable();
            separate(&mut self.universe, &starts, 0);
        }
    }
}

/// It ends at a letter whose other case is not plain ASCII's, and at a length that bounds the recursion below.
pub fn start(pieces: &[Piece]) -> Vec<char> {
    const LONGEST: usize = 256;
    let letters = pieces.iter().take(LONGEST).map_while(|piece| match piece {
        Piece::Either(a, b) if a.eq_ignore_ascii_case(b) => Some(a.to_ascii_lowercase()),
        _ => None,
    });
    letters.collect()
}

/// Of sorted patterns that agree on `depth` letters, allows those with only one next letter. Returns when any matches.
fn separate(universe: &mut Universe, starts: &[Start], depth: usize) -> Bool {
    let (ended, longer) = starts.split_at(starts.partition_point(|(letters, _)| letters.len() == depth));
    let branches = longer.chunk_by(|a, b| a.0[depth] == b.0[depth]);
    let branches: Vec<Bool> = branches.map(|branch| separate(universe, branch, depth + 1)).collect();
    let apart = universe.terms().at_most_one(branches.iter().copied());
    universe.demand(Bool::TRUE, apart);
    universe.terms().any(branches.into_iter().chain(ended.iter().map(|(_, holds)| *holds)))
}
