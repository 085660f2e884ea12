//! Splits questions by how a value starts, as AWS's actions do by service.
//!
//! Where one of a case's patterns matches, those of all other cases do not. So each case leaves a small formula,
//! and the solver's work on it does not grow with the policy.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::patterns::{MANY, start};
use super::{Finder, Outcome, Query};
use crate::attributes::Constraint;
use crate::logic::{Formula, Logic, Meaning, Name, Node, Symbol, Term, deep};

/// Patterns that are not worth splitting further.
const FEW: usize = 32;

/// The letters that a pattern starts with, and the atom that says that it matches.
type Start = (Vec<char>, Formula);

#[derive(Default)]
struct Cases {
    patterns: Vec<Vec<Formula>>,
    case_of: FxHashMap<Formula, usize>,
    /// What each formula comes to where no case's pattern matches, and the cases that it mentions.
    outlines: FxHashMap<Formula, Outline>,
}

#[derive(Clone)]
struct Outline {
    outside: Formula,
    /// In order.
    mentioned: Rc<[usize]>,
}

/// A question that can hold only where `within` does.
#[derive(Clone, Copy)]
pub struct Confined {
    pub within: Formula,
    pub question: Formula,
}

impl Finder {
    /// As [`Finder::decide_freely`]. With each outcome comes a formula that implies the question, and is
    /// possible if the question is.
    pub fn decide_by_cases(
        &mut self,
        logic: &mut Logic,
        query: &Query,
        asked: &[Confined],
    ) -> Vec<(Outcome, Formula)> {
        let mut cases = Cases::of(logic, query);
        let mut answers: Vec<_> = asked.iter().map(|own| (Outcome::Impossible, own.question)).collect();
        let (mut by_case, mut whole) = (vec![Vec::new(); cases.patterns.len()], Vec::new());
        for (at, own) in asked.iter().enumerate() {
            match cases.needed_by(logic, own.within) {
                Some(needed) => needed.iter().for_each(|&case| by_case[case].push(at)),
                None => whole.push(at),
            }
        }
        for (case, mut open) in by_case.into_iter().enumerate() {
            open.retain(|&at| answers[at].0 != Outcome::Possible);
            let (holds, mut known) = (logic.any(cases.patterns[case].iter().copied()), FxHashMap::default());
            let narrowed = open.iter().map(|&at| {
                let narrowed = cases.narrowed(logic, asked[at].question, case, &mut known);
                (at, logic.and(holds, narrowed))
            });
            let (open, narrowed): (Vec<_>, Vec<_>) =
                narrowed.filter(|(_, own)| *own != Formula::FALSE).unzip();
            let outcomes = Finder::default().decide_freely(logic, query, &narrowed);
            for (at, answer) in open.into_iter().zip(outcomes.into_iter().zip(narrowed)) {
                if answer.0 != Outcome::Impossible {
                    answers[at] = answer;
                }
            }
        }
        let questions: Vec<Formula> = whole.iter().map(|&at| asked[at].question).collect();
        for (at, outcome) in whole.into_iter().zip(self.decide_freely(logic, query, &questions)) {
            answers[at].0 = outcome;
        }
        answers
    }
}

impl Cases {
    /// Those of the variable's attribute that has the most patterns.
    fn of(logic: &mut Logic, query: &Query) -> Cases {
        let mut rivals = BTreeMap::<(usize, Name), Vec<Start>>::new();
        for (predicate, symbol) in &query.theory.vocabulary.symbols {
            if let Symbol::Predicate(sorts, Meaning::Attribute(attribute, Constraint::Matches(pieces))) =
                symbol
                && let Some(variable) = query.variables.iter().position(|(_, sort)| sorts[..] == [*sort])
            {
                let atom = logic.holds(*predicate, &[Term::Variable(variable as u32)]);
                rivals.entry((variable, *attribute)).or_default().push((start(pieces), atom));
            }
        }
        let mut cases = Cases::default();
        if let Some(mut starts) = rivals.into_values().max_by_key(Vec::len).filter(|all| all.len() >= MANY) {
            starts.sort_unstable();
            cases.split(&starts, 0, starts.len() / 2);
        }
        cases
    }

    /// Takes sorted patterns that agree on `depth` letters. One whose start leads to over `most` is in no case.
    fn split(&mut self, starts: &[Start], depth: usize, most: usize) {
        let (ended, longer) = starts.split_at(starts.partition_point(|(letters, _)| letters.len() == depth));
        if starts.len() <= FEW || !ended.is_empty() && starts.len() <= most {
            self.case_of.extend(starts.iter().map(|(_, atom)| (*atom, self.patterns.len())));
            self.patterns.push(starts.iter().map(|(_, atom)| *atom).collect());
            return;
        }
        longer
            .chunk_by(|a, b| a.0[depth] == b.0[depth])
            .for_each(|branch| self.split(branch, depth + 1, most));
    }

    /// The cases of which the formula needs one; `None` if it may hold in none.
    fn needed_by(&mut self, logic: &mut Logic, formula: Formula) -> Option<Rc<[usize]>> {
        let outline = (!self.patterns.is_empty()).then(|| self.outline(logic, formula))?;
        (outline.outside == Formula::FALSE).then_some(outline.mentioned)
    }

    fn outline(&mut self, logic: &mut Logic, formula: Formula) -> Outline {
        let atom = formula.unsigned();
        let own = self.outlines.get(&atom).cloned().unwrap_or_else(|| {
            let own = match (self.case_of.get(&atom), logic[atom].clone()) {
                (Some(&case), _) => Outline { outside: Formula::FALSE, mentioned: [case].into() },
                (None, Node::All(parts)) => {
                    let parts: Vec<_> =
                        parts.iter().map(|part| deep(|| self.outline(logic, *part))).collect();
                    let mut mentioned: Vec<_> =
                        parts.iter().flat_map(|part| &*part.mentioned).copied().collect();
                    mentioned.sort();
                    mentioned.dedup();
                    Outline {
                        outside: logic.all(parts.iter().map(|part| part.outside)),
                        mentioned: mentioned.into(),
                    }
                }
                _ => Outline { outside: atom, mentioned: [].into() },
            };
            self.outlines.insert(atom, own.clone());
            own
        });
        Outline { outside: own.outside.negated_if(formula.is_negated()), ..own }
    }

    /// The formula, given that the patterns of the other cases do not match.
    fn narrowed(
        &mut self,
        logic: &mut Logic,
        formula: Formula,
        case: usize,
        known: &mut FxHashMap<Formula, Formula>,
    ) -> Formula {
        let outline = self.outline(logic, formula);
        if outline.mentioned.binary_search(&case).is_err() {
            return outline.outside;
        }
        let atom = formula.unsigned();
        let narrowed = known.get(&atom).copied().unwrap_or_else(|| {
            let Node::All(parts) = logic[atom].clone() else { return atom };
            let parts: Vec<_> =
                parts.iter().map(|part| deep(|| self.narrowed(logic, *part, case, known))).collect();
            let narrowed = logic.all(parts);
            known.insert(atom, narrowed);
            narrowed
        });
        narrowed.negated_if(formula.is_negated())
    }
}
