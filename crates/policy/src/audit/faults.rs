//! Dead rules, conflicting decisions and undecided requests.

use netproof_source::Error;

use super::{Auditor, Loaded, RuleAt, everything, groups, rules_of};
use crate::foreign::Format;
use crate::logic::{Formula, Name};
use crate::policy::Rule;
use crate::search::{Confined, Limit, Next, Outcome, Query, Scenario, Scenarios};
use crate::text::Place;

const GRANTS: [&str; 4] = ["permit", "allow", "accept", "grant"];
const REFUSALS: [&str; 5] = ["deny", "drop", "reject", "forbid", "refuse"];
/// Rules that are named as the cause of one fault.
const MAX_CAUSES: usize = 8;
/// Faults of one policy that get causes and a scenario.
const MAX_EXPLAINED: usize = 500;

#[derive(Clone, Debug)]
pub enum Fault {
    /// The rule never applies. These apply in its place, as far as they were looked for.
    Dead {
        rule: RuleAt,
        can_match: bool,
        causes: Vec<RuleAt>,
    },
    /// One request is both granted and refused.
    Conflict {
        rules: Vec<RuleAt>,
        scenario: Option<Scenario>,
    },
    /// The rule matches some requests that an opposite decision overrides.
    Overridden {
        rule: RuleAt,
        causes: Vec<RuleAt>,
        scenario: Option<Scenario>,
    },
    Undecided {
        scenario: Option<Scenario>,
    },
    /// One of the above could be neither found nor ruled out.
    Unchecked(Limit),
}

#[derive(Clone, Debug)]
pub struct Audit {
    pub format: Format,
    pub start: Place,
    pub faults: Vec<Fault>,
}

impl Auditor {
    fn is_among(&self, decision: Name, words: &[&str]) -> bool {
        words.iter().any(|word| word.eq_ignore_ascii_case(&self.logic[decision]))
    }

    fn is_verdict(&self, decision: Name) -> bool {
        self.is_among(decision, &GRANTS) || self.is_among(decision, &REFUSALS)
    }

    /// A minimal scenario of a formula that has one, and the rules that apply in it.
    fn explained(
        &mut self,
        query: &Query,
        formula: Formula,
        rules: &[&Rule],
    ) -> (Option<Scenario>, Vec<RuleAt>) {
        let query = Query { formula, ..query.clone() };
        let Next::Found(found) = Scenarios::of_possible(&mut self.logic, &query).next(&mut self.logic) else {
            return (None, Vec::new());
        };
        let rules = self
            .applying(&query, &found, rules)
            .into_iter()
            .take(MAX_CAUSES)
            .map(|rule| self.rule_at(rule))
            .collect();
        (Some(Scenario::of(&mut self.logic, &query, &found)), rules)
    }

    pub fn check(&mut self, loaded: &Loaded) -> Result<Audit, Error> {
        let (policy, mut faults) = (&loaded.policy, Vec::new());
        let theory = self.theory(loaded, &[&policy.vocabulary])?;
        let has_verdicts = policy.decisions.iter().any(|own| self.is_verdict(own.name));
        for (at, group) in groups(&policy.decisions).into_iter().enumerate() {
            let query = everything(&theory, &group);
            if let Some(limit) = self.vacuous(&query) {
                faults.push(Fault::Unchecked(limit));
                continue;
            }
            let rules = rules_of(policy, &group);
            let [grants, refusals] = [&GRANTS[..], &REFUSALS].map(|words| {
                let own: Vec<Formula> =
                    group.iter().filter(|own| self.is_among(own.name, words)).map(|own| own.holds).collect();
                (!own.is_empty()).then(|| self.logic.any(own))
            });
            // A decision such as `log` decides nothing, unless the policy has no other kind.
            let decided = match grants.or(refusals) {
                Some(_) => self.logic.any(grants.into_iter().chain(refusals)),
                None if has_verdicts || at > 0 => Formula::TRUE,
                None => self.logic.any(group.iter().map(|own| own.holds)),
            };
            let [grants, refusals] = [grants, refusals].map(|holds| holds.unwrap_or(Formula::FALSE));
            let overall = [self.logic.and(grants, refusals), !decided];
            let mut asked = Vec::from(overall.map(|question| Confined { within: question, question }));
            for rule in &rules {
                let opposite = if self.is_among(rule.decision, &GRANTS) { refusals } else { grants };
                let overridden = self.logic.all([
                    (policy.overrides && self.is_verdict(rule.decision)).into(),
                    rule.matches,
                    !rule.applies,
                    opposite,
                ]);
                let own = [rule.applies, rule.matches, overridden];
                asked.extend(own.map(|question| Confined { within: rule.matches, question }));
            }
            let (outcomes, questions): (Vec<_>, Vec<_>) =
                self.finder.decide_by_cases(&mut self.logic, &query, &asked).into_iter().unzip();
            if outcomes[0] == Outcome::Possible {
                let verdicts: Vec<&Rule> =
                    rules.iter().copied().filter(|rule| self.is_verdict(rule.decision)).collect();
                let (scenario, rules) = self.explained(&query, questions[0], &verdicts);
                faults.push(Fault::Conflict { rules, scenario });
            }
            if outcomes[1] == Outcome::Possible {
                faults.push(Fault::Undecided { scenario: self.explained(&query, questions[1], &[]).0 });
            }
            for ((rule, own), asked) in
                rules.iter().zip(outcomes[2..].chunks(3)).zip(questions[2..].chunks(3))
            {
                let is_explained = faults.len() < MAX_EXPLAINED;
                if own[0] == Outcome::Impossible {
                    let can_match = own[1] != Outcome::Impossible;
                    let causes = if can_match && is_explained {
                        self.in_place_of(&query, rule, &rules)
                    } else {
                        Vec::new()
                    };
                    faults.push(Fault::Dead { rule: self.rule_at(rule), can_match, causes });
                } else if own[2] == Outcome::Possible {
                    let (scenario, causes) = if is_explained {
                        self.explained(&query, asked[2], &rules)
                    } else {
                        (None, Vec::new())
                    };
                    faults.push(Fault::Overridden { rule: self.rule_at(rule), causes, scenario });
                }
            }
            let limit = outcomes
                .into_iter()
                .find_map(|outcome| if let Outcome::Unknown(limit) = outcome { Some(limit) } else { None });
            faults.extend(limit.map(Fault::Unchecked));
        }
        Ok(Audit { format: loaded.format, start: loaded.text.place(0), faults })
    }

    /// The rules that apply where a dead one matches. Those that only log, say, are no cause.
    fn in_place_of(&mut self, query: &Query, dead: &Rule, rules: &[&Rule]) -> Vec<RuleAt> {
        let rivals: Vec<&Rule> = rules
            .iter()
            .copied()
            .filter(|rule| self.is_verdict(rule.decision) || !self.is_verdict(dead.decision))
            .collect();
        let query = Query { formula: dead.matches, ..query.clone() };
        let (mut causes, mut rest) = (Vec::new(), query.clone());
        while causes.len() < MAX_CAUSES {
            let Some(found) = self.finder.witness(&mut self.logic, &rest) else { break };
            let applying = self.applying(&query, &found, &rivals);
            if applying.is_empty() {
                break;
            }
            rest.formula = self.logic.all(applying.iter().map(|rule| !rule.applies).chain([rest.formula]));
            causes.extend(applying.into_iter().map(|rule| self.rule_at(rule)));
        }
        causes.sort_by(|a, b| a.at.cmp(&b.at));
        causes
    }
}
