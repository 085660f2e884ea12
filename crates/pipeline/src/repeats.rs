//! Rules for unread lines that change no answer, because enough earlier ones put the same packets in doubt.

use std::mem::discriminant;

use netproof_model::{Action, Atom, Chain, Condition, Role};
use netproof_sets::Formula;
use rustc_hash::FxHashMap;

use crate::log::MAX_REASONS;

/// A bit for each rule that must be run unless an assumption tells unread lines apart. `None` if that is every rule.
pub(crate) fn without_repeats(chain: &Chain) -> Option<Vec<u64>> {
    // After such a rule, a condition may be met that was not before.
    let is_steady =
        || chain.rules.iter().all(|rule| rule.effects.is_empty() && rule.action.callee().is_none());
    if chain.role != Role::Internal || chain.rules.len() <= MAX_REASONS || !is_steady() {
        return None;
    }
    let is_unread =
        |part: &&Condition| matches!(part, Formula::Atom(Atom::Unknown(own)) if own.kind == "unread");
    let (mut counts, mut needed) = (FxHashMap::default(), vec![u64::MAX; chain.rules.len().div_ceil(64)]);
    for (at, rule) in chain.rules.iter().enumerate() {
        let (lines, scope): (Vec<_>, Vec<_>) = rule.when.conjuncts().iter().partition(is_unread);
        if lines.len() == 1 && matches!(rule.action, Action::Deny | Action::Unmodelled(_)) {
            let count =
                counts.entry((scope, discriminant(&rule.action), rule.ports_pass_fragments)).or_insert(0);
            *count += 1;
            needed[at / 64] &= !(u64::from(*count > MAX_REASONS) << (at % 64));
        }
    }
    needed.iter().any(|word| *word != u64::MAX).then_some(needed)
}
