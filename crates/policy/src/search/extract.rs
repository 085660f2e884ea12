//! From the solver's models to scenarios.

use std::collections::BTreeMap;

use netproof_solver::{Answer, Bool, Model};
use netproof_source::HIDDEN;

use super::ground::{Grounder, TooHard};
use super::structure::{Element, Structure};
use super::universe::Value;
use crate::attributes::{self, Constraint, Example};
use crate::logic::{Formula, Logic, Meaning, Name, Symbol, Term};

/// Times that one question may learn a new law about attributes.
const MAX_LESSONS: usize = 20_000;
/// Wishes that are given up one at a time. After that, all that clash go together.
const PATIENCE: usize = 24;

impl Grounder {
    /// A scenario in which the `assumptions` hold, and with them most of the `wishes`, the first most of all.
    pub fn find(
        &mut self,
        logic: &mut Logic,
        assumptions: &[Bool],
        wishes: &[Bool],
    ) -> Result<Option<(Structure, Model)>, TooHard> {
        let mut wishes: Vec<Bool> = wishes.iter().copied().filter(|wish| wish.constant().is_none()).collect();
        let (mut lessons, mut concessions) = (0, 0);
        self.separate_patterns();
        while lessons < MAX_LESSONS {
            match self.solve(&[assumptions, &wishes].concat()) {
                Answer::GaveUp => break,
                Answer::Refuted(mut core) => {
                    core.sort_unstable();
                    let clashes =
                        |wish: &Bool| core.binary_search(wish).is_ok() && !assumptions.contains(wish);
                    let Some(last) = wishes.iter().rposition(clashes) else { return Ok(None) };
                    concessions += 1;
                    wishes.remove(last);
                    wishes.retain(|wish| concessions < PATIENCE || !clashes(wish));
                }
                Answer::Model(model) => {
                    let mut structure = self.structure(&model);
                    if self.give_attributes(logic, &model, &mut structure)? {
                        return Ok(Some((structure, model)));
                    }
                    lessons += 1;
                }
            }
        }
        Err(TooHard)
    }

    /// Any scenario. A value is far easier to find for few patterns than for many.
    pub fn find_any(
        &mut self,
        logic: &mut Logic,
        assumptions: &[Bool],
    ) -> Result<Option<(Structure, Model)>, TooHard> {
        let wishes = if self.has_attributes() { self.no_tuples() } else { Vec::new() };
        self.find(logic, assumptions, &wishes)
    }

    /// Ordinary values, no unnamed elements, no two names for one element, and no facts.
    pub fn frugality(&mut self) -> Vec<Bool> {
        let mut wishes = Vec::new();
        let universe = &mut self.universe;
        for slot in &universe.slots {
            let bits = &universe.denotations[slot.value as usize].bits;
            if let Some((bits, (_, carrier))) = bits.as_ref().zip(self.theory.sorts[slot.sort].carrier) {
                wishes.push(universe.solver.terms.within(bits, carrier.usual().0, carrier.usual().1));
            }
        }
        wishes.extend(
            universe.slots.iter().map(|slot| if slot.owner.is_some() { slot.live } else { !slot.live }),
        );
        wishes.extend(self.no_tuples());
        for slot in &self.universe.slots {
            wishes.extend(slot.sorts.values().filter(|member| **member != slot.live).map(|member| !*member));
        }
        wishes
    }

    fn no_tuples(&self) -> Vec<Bool> {
        self.predicates.values().flat_map(|uses| uses.results.values()).map(|holds| !*holds).collect()
    }

    pub fn has_attributes(&self) -> bool {
        self.predicates.keys().any(|name| {
            matches!(self.theory.symbol(*name), Some(Symbol::Predicate(_, Meaning::Attribute(..))))
        })
    }

    fn denoted(&self, model: &Model, value: Value) -> Option<usize> {
        let choices = &self.universe.denotations[value as usize].choices;
        choices
            .iter()
            .find(|(_, chosen)| model.holds(&self.universe.solver.terms, *chosen))
            .map(|(slot, _)| *slot)
    }

    fn structure(&self, model: &Model) -> Structure {
        let (universe, mut structure) = (&self.universe, Structure::default());
        let holds = |term: Bool| model.holds(&universe.solver.terms, term);
        let denoted: Vec<_> =
            (0..universe.denotations.len()).map(|value| self.denoted(model, value as Value)).collect();
        let element = |value: &Value| denoted[*value as usize];
        let tuple = |values: &[Value]| values.iter().map(element).collect::<Option<Vec<usize>>>();
        for (id, slot) in universe.slots.iter().enumerate().filter(|(_, slot)| holds(slot.live)) {
            let sorts =
                slot.sorts.iter().filter(|(_, member)| holds(**member)).map(|(sort, _)| *sort).collect();
            let bits = universe.denotations[slot.value as usize].bits.as_ref();
            let value = bits.map(|bits| model.number(&universe.solver.terms, bits));
            structure.elements.insert(id, Element { sorts, value, attributes: Vec::new() });
        }
        structure.variables = universe.variables.iter().filter_map(element).collect();
        structure.constants =
            universe.constants.iter().filter_map(|(name, value)| Some((*name, element(value)?))).collect();
        for (predicate, uses) in &self.predicates {
            let tuples = uses
                .results
                .iter()
                .filter(|(_, result)| holds(**result))
                .filter_map(|(values, _)| tuple(values));
            structure.tuples.insert(*predicate, tuples.collect());
        }
        for (function, uses) in &self.functions {
            let entries =
                uses.results.iter().filter_map(|(values, result)| Some((tuple(values)?, element(result)?)));
            structure.functions.insert(*function, entries.collect());
        }
        let passed = self.tests.iter().filter(|(_, passes)| holds(**passes));
        structure.passed = passed.filter_map(|((test, value), _)| Some((*test, element(value)?))).collect();
        structure
    }

    /// Finds attribute values that agree with the model. If there are none, learns why and returns false.
    fn give_attributes(
        &mut self,
        logic: &mut Logic,
        model: &Model,
        structure: &mut Structure,
    ) -> Result<bool, TooHard> {
        let theory = self.theory.clone();
        let mut claims = BTreeMap::<(usize, Name), Vec<(Name, &Constraint, bool)>>::new();
        for (predicate, uses) in &self.predicates {
            let Some(Symbol::Predicate(_, Meaning::Attribute(attribute, constraint))) =
                theory.symbol(*predicate)
            else {
                continue;
            };
            for (values, holds) in &uses.results {
                let sort = theory.sort(theory.parameters(*predicate)[0]);
                if let Some(element) =
                    self.denoted(model, values[0]).filter(|element| structure.is_in(*element, sort))
                {
                    let claim = (*predicate, constraint, model.holds(&self.universe.solver.terms, *holds));
                    claims.entry((element, *attribute)).or_default().push(claim);
                }
            }
        }
        let mut agreed = true;
        for ((element, attribute), claims) in claims {
            let wanted: Vec<(&Constraint, bool)> =
                claims.iter().map(|&(_, constraint, holds)| (constraint, holds)).collect();
            match attributes::example(&wanted).ok_or(TooHard)? {
                Example::Absent => {}
                Example::Value(text) => {
                    let text =
                        if attributes::is_secret(&logic[attribute]) { HIDDEN.to_owned() } else { text };
                    structure.elements.entry(element).or_default().attributes.push((attribute, text));
                }
                Example::Impossible(clash) => {
                    let literal = |at: &usize| {
                        logic.holds(claims[*at].0, &[Term::Variable(0)]).negated_if(!claims[*at].2)
                    };
                    let clashing: Vec<Formula> = clash.iter().map(literal).collect();
                    let clashing = logic.all(clashing);
                    let law = logic.forall(0, theory.parameters(claims[0].0), !clashing);
                    self.impose(logic, law)?;
                    agreed = false;
                }
            }
        }
        Ok(agreed)
    }
}
