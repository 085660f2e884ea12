//! Many easy questions at once: propagation and a greedy search on the terms, one question to a bit.

use rayon::prelude::*;

use crate::terms::Gate;
use crate::{Bool, Terms};

/// A bit for each question of a batch.
type Mask = u128;

const WIDTH: usize = Mask::BITS as usize;
/// Guesses that a question gets before it is left to the solver. None is ever taken back.
const GUESSES: usize = 8;
/// Sweeps down and up after each guess.
const SWEEPS: usize = 6;

impl Terms {
    /// For each question, whether it can hold along with all of `given`; `None` where that takes search.
    ///
    /// A solver spends time on every term for each model. This spends as much on a whole batch.
    pub fn screen(&self, given: &[Bool], questions: &[Bool]) -> Vec<Option<bool>> {
        let size = self.size();
        let lanes = || Lanes {
            terms: self,
            cone: Vec::new(),
            known: vec![[0; 2]; size],
            tried: vec![0; size],
            news: 0,
        };
        questions
            .par_chunks(WIDTH)
            .map_init(lanes, |lanes, batch| lanes.settle(given, batch))
            .flatten_iter()
            .collect()
    }
}

struct Lanes<'a> {
    terms: &'a Terms,
    /// The nodes that matter, operands first.
    cone: Vec<usize>,
    /// By node: the questions in which it must be true, and those in which it must be false.
    known: Vec<[Mask; 2]>,
    /// By node: its value when every open variable is false.
    tried: Vec<Mask>,
    /// The questions about which the current sweep has learnt something.
    news: Mask,
}

impl Lanes<'_> {
    fn settle(&mut self, given: &[Bool], batch: &[Bool]) -> Vec<Option<bool>> {
        self.focus(given.iter().chain(batch));
        given.iter().for_each(|term| self.force(*term, Mask::MAX));
        batch.iter().enumerate().for_each(|(lane, term)| self.force(*term, 1 << lane));
        let [mut open, mut refuted, mut satisfied] = [Mask::MAX >> (WIDTH - batch.len()), 0, 0];
        for guess in 0..=GUESSES {
            let contradicted = self.propagate(open);
            if guess == 0 {
                refuted = contradicted;
            }
            open &= !contradicted;
            let failing = self.try_defaults(open);
            satisfied |= open & !failing;
            open &= failing;
            if open == 0 {
                break;
            }
        }
        let verdict =
            |lane: usize| ((satisfied | refuted) >> lane & 1 == 1).then_some(satisfied >> lane & 1 == 1);
        (0..batch.len()).map(verdict).collect()
    }

    fn focus<'a>(&mut self, roots: impl Iterator<Item = &'a Bool>) {
        let mut needed = vec![false; self.known.len()];
        roots.for_each(|root| needed[root.node()] = true);
        self.cone.clear();
        for node in (0..needed.len()).rev() {
            if needed[node] {
                self.terms.gate(node).1.iter().for_each(|operand| needed[operand.node()] = true);
                self.known[node] = [0; 2];
                self.cone.push(node);
            }
        }
        self.cone.reverse();
    }

    fn sure(&self, term: Bool) -> Mask {
        self.known[term.node()][usize::from(term.is_negated())]
    }

    fn force(&mut self, term: Bool, lanes: Mask) {
        let known = &mut self.known[term.node()][usize::from(term.is_negated())];
        self.news |= lanes & !*known;
        *known |= lanes;
    }

    /// Returns the questions that have met a contradiction.
    fn propagate(&mut self, open: Mask) -> Mask {
        let mut contradicted = 0;
        for _ in 0..SWEEPS {
            self.news = 0;
            (0..self.cone.len()).rev().for_each(|at| self.downward(self.cone[at]));
            for at in 0..self.cone.len() {
                contradicted |= self.upward(self.cone[at]);
            }
            if self.news & open & !contradicted == 0 {
                break;
            }
        }
        contradicted
    }

    fn downward(&mut self, node: usize) {
        let [holds, fails] = self.known[node];
        match self.terms.gate(node) {
            (Gate::All, operands) => {
                let (mut one_open, mut two_open) = (0, 0);
                for &operand in operands {
                    self.force(operand, holds);
                    two_open |= one_open & !self.sure(operand);
                    one_open |= !self.sure(operand);
                }
                if fails & !two_open != 0 {
                    operands.iter().for_each(|&last| self.force(!last, fails & !two_open & !self.sure(last)));
                }
            }
            (Gate::Choice, &[condition, then, otherwise]) => {
                for (when, value) in [(condition, then), (!condition, otherwise)] {
                    self.force(value, holds & self.sure(when));
                    self.force(!value, fails & self.sure(when));
                    self.force(!when, holds & self.sure(!value) | fails & self.sure(value));
                }
            }
            _ => {}
        }
    }

    fn upward(&mut self, node: usize) -> Mask {
        let [holds, fails] = match self.terms.gate(node) {
            (Gate::All, operands) => operands.iter().fold([Mask::MAX, 0], |[all, any], &operand| {
                [all & self.sure(operand), any | self.sure(!operand)]
            }),
            (Gate::Choice, &[condition, then, otherwise]) => [(then, otherwise), (!then, !otherwise)]
                .map(|(a, b)| self.sure(condition) & self.sure(a) | self.sure(!condition) & self.sure(b)),
            _ => [0; 2],
        };
        let known = &mut self.known[node];
        self.news |= holds & !known[0] | fails & !known[1];
        *known = [known[0] | holds, known[1] | fails];
        known[0] & known[1]
    }

    /// Makes the open variables false. Returns the questions that this fails, each with one new guess.
    fn try_defaults(&mut self, open: Mask) -> Mask {
        let mut failing = 0;
        for at in 0..self.cone.len() {
            let node = self.cone[at];
            let tried = |term: Bool| {
                if term.is_negated() { !self.tried[term.node()] } else { self.tried[term.node()] }
            };
            let [holds, fails] = self.known[node];
            let (gate, operands) = self.terms.gate(node);
            let value = match (gate, operands) {
                (Gate::All, _) => operands.iter().fold(Mask::MAX, |all, operand| all & tried(*operand)),
                (Gate::Choice, &[condition, a, b]) => {
                    tried(condition) & tried(a) | tried(!condition) & tried(b)
                }
                _ => holds,
            };
            self.tried[node] = value;
            let mut wrong = (holds & !value | fails & value) & open & !failing;
            failing |= wrong;
            for &operand in operands.iter().rev() {
                if wrong == 0 {
                    break;
                }
                let free = wrong & !self.sure(operand) & !self.sure(!operand);
                self.force(!operand, free);
                wrong &= !free;
            }
        }
        failing
    }
}
