//! The minimal solutions of a query, one after another.

use netproof_solver::Bool;

use super::bounds::UNBOUNDED;
use super::ground::{Grounder, TooHard};
use super::{Finder, Limit, Outcome, Query, SMALL, Structure, too_hard};
use crate::logic::{Compound, Formula, Logic, Node, variables};

pub enum Next {
    Found(Structure),
    /// There are no more, or none within this limit.
    End(Option<Limit>),
}

struct Search {
    grounder: Grounder,
    assumptions: Vec<Bool>,
    limit: Option<Limit>,
}

pub struct Scenarios {
    query: Query,
    /// What the solutions so far say.
    shown: Vec<Formula>,
    search: Result<Search, Option<Limit>>,
}

impl Scenarios {
    pub fn new(logic: &mut Logic, finder: &mut Finder, query: &Query) -> Scenarios {
        let end = match finder.decide_freely(logic, query, &[Formula::TRUE]).pop() {
            Some(Outcome::Possible) => return Scenarios::of_possible(logic, query),
            Some(Outcome::Unknown(limit)) => Some(limit),
            _ => None,
        };
        Scenarios { query: query.clone(), shown: Vec::new(), search: Err(end) }
    }

    /// For a query that is known to have a solution.
    pub fn of_possible(logic: &mut Logic, query: &Query) -> Scenarios {
        let search = Scenarios::start(logic, query).map_err(|TooHard| Some(too_hard(None)));
        Scenarios { query: query.clone(), shown: Vec::new(), search }
    }

    /// Goes on in the theory of `query`, which may differ for the sake of atoms to include.
    pub fn widen(&mut self, logic: &mut Logic, finder: &mut Finder, query: &Query) {
        if !std::sync::Arc::ptr_eq(&self.query.theory, &query.theory) {
            let (own, wanted) = (&self.query.theory.vocabulary, &query.theory.vocabulary);
            let declares = own.sorts.keys().all(|sort| wanted.sorts.contains_key(sort))
                && own.symbols.keys().all(|symbol| wanted.symbols.contains_key(symbol));
            let shown = if declares { std::mem::take(&mut self.shown) } else { Vec::new() };
            let formula = logic.all(shown.iter().map(|pattern| !*pattern).chain([query.formula]));
            *self = Scenarios { shown, ..Scenarios::new(logic, finder, &Query { formula, ..query.clone() }) };
        }
    }

    /// Takes the whole of small bounds, and else the first universe that has a solution.
    fn start(logic: &mut Logic, query: &Query) -> Result<Search, TooHard> {
        // Every entry of a function is a fact, whether or not the query looks at it.
        let mut parts = vec![query.formula];
        for (function, parameters, result) in query.theory.functions() {
            let call = logic.term(Compound::Call(function, variables(0..parameters.len())));
            let has_value = logic.node(Node::In(result, call));
            parts.push(logic.forall(0, parameters, has_value));
        }
        let query = Query { formula: logic.all(parts), ..query.clone() };
        let bounds = query.bounds(logic, &[]);
        let mut layouts = query.layouts(&bounds);
        let is_cut = (0..bounds.unnamed.len())
            .any(|sort| bounds.unnamed[sort] == UNBOUNDED && query.ceiling(sort).is_none());
        if !is_cut && layouts.last().is_some_and(|last| last.unnamed.iter().sum::<u64>() <= 2 * SMALL) {
            layouts.drain(..layouts.len() - 1);
        }
        let last = layouts.last().cloned();
        for layout in layouts {
            let mut grounder = Grounder::new(logic, query.theory.clone(), &layout)?;
            let assumptions = query.assumptions(logic, &mut grounder)?;
            grounder.set_effort(last.as_ref() == Some(&layout));
            if matches!(grounder.find_any(logic, &assumptions), Ok(Some(_))) {
                grounder.set_effort(true);
                return Ok(Search { grounder, assumptions, limit: query.limit(logic, &bounds, &layout) });
            }
        }
        Err(TooHard)
    }

    /// No earlier solution maps into the one that this gives.
    pub fn next(&mut self, logic: &mut Logic) -> Next {
        let search = match &mut self.search {
            Ok(search) => search,
            Err(end) => return Next::End(end.clone()),
        };
        let end = match search.next(logic, &self.query, &mut self.shown) {
            Ok(Some(found)) if found.solves(logic, &self.query.theory, self.query.formula) => {
                return Next::Found(found);
            }
            Ok(Some(_)) => {
                let reason =
                    "a scenario failed its check against the query: this is a bug in netproof".to_owned();
                Some(Limit { reason, ..Limit::default() })
            }
            Ok(None) => search.limit.clone(),
            Err(TooHard) => Some(too_hard(None)),
        };
        self.search = Err(end.clone());
        Next::End(end)
    }
}

impl Search {
    fn next(
        &mut self,
        logic: &mut Logic,
        query: &Query,
        shown: &mut Vec<Formula>,
    ) -> Result<Option<Structure>, TooHard> {
        let Search { grounder, assumptions, .. } = self;
        let wishes = grounder.frugality();
        let Some((first, _)) = grounder.find(logic, assumptions, &wishes)? else { return Ok(None) };
        let mut found = grounder.minimise(logic, assumptions, first)?;
        let pattern = grounder.pattern(logic, &found);
        grounder.impose(logic, !pattern)?;
        shown.push(pattern);
        grounder.tidy(logic, query.formula, &mut found);
        Ok(Some(found))
    }
}
