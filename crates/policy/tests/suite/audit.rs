use netproof_policy::{Auditor, Fault, Format};
use serde_json::{Value, json};

use crate::support::Memory;

/// A policy, and the vocabulary `v.v` beside it.
type Version<'a> = (&'a str, &'a str);

fn load(auditor: &mut Auditor, (policy, vocabulary): Version) -> netproof_policy::Loaded {
    let files = Memory(vec![("p".into(), policy.to_owned()), ("v.v".into(), vocabulary.to_owned())]);
    auditor.load(&files, "p".as_ref(), Format::detect(policy).unwrap()).unwrap()
}

fn verdict(old: Version, new: Version) -> &'static str {
    let mut auditor = Auditor::default();
    let (old, new) = (load(&mut auditor, old), load(&mut auditor, new));
    match auditor.diff(&old, &new).unwrap() {
        found if found.changes.iter().any(|change| change.certain) => "different",
        found if found.changes.is_empty() && found.limit.is_none() => "same",
        _ => "unknown",
    }
}

#[test]
fn a_changed_vocabulary_is_not_the_same() {
    let policy = "[Policy uses v (Variables (x P)) (Rules (a = (permit x) :- (S x)))]";
    let old = "(Theory v (Vocab v (Types (P > S G) (G > I)) (Constants ($c I))) (Axioms (nonempty S)))";
    assert_eq!(verdict((policy, old), (policy, &old.replace("S G", "G S"))), "same");
    for (from, to) in [("G > I", "S > I"), ("nonempty S", "abstract P"), ("($c I)", "($d I)")] {
        assert_eq!(verdict((policy, old), (policy, &old.replace(from, to))), "unknown", "{to}");
    }
    let absurd = old.replace("nonempty S", "formula false");
    assert_eq!(verdict((policy, &absurd), (&policy.replace("(S x)", "true"), &absurd)), "unknown");
    let mut auditor = Auditor::default();
    let loaded = load(&mut auditor, (policy, &absurd));
    assert!(matches!(auditor.check(&loaded).unwrap().faults[..], [Fault::Unchecked(_)]));
}

#[test]
fn xacml_edits() {
    let old = "<Policy RuleCombiningAlgId='deny-overrides'><Rule Effect='Permit'><Target><AnyOf><AllOf>
        <Match MatchId='string-equal'><AttributeValue>5</AttributeValue><AttributeDesignator AttributeId='hr:level'
        Category='urn:owner:device' DataType='string' MustBePresent='false'/></Match></AllOf></AnyOf></Target></Rule></Policy>";
    let obliged = "<ObligationExpressions><ObligationExpression/></ObligationExpressions></Rule>";
    for (from, to, expected) in [
        ("hr:", "guest:", "different"),
        ("owner", "visitor", "different"),
        ("'string'", "'integer'", "different"),
        ("'false'", "'true'", "unknown"),
        ("</Rule>", obliged, "unknown"),
    ] {
        let new = old.replace(from, to);
        assert_eq!(verdict((old, ""), (&new, "")), expected, "{to}");
        assert_eq!(verdict((&new, ""), (&new.replace("<Target>", "\n<Target>"), "")), "same", "{to}");
    }
}

fn tagged(version: &str, values: &Value) -> String {
    let condition = json!({"ForAllValues:StringEquals": {"aws:TagKeys": values}});
    let statement = json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": condition});
    json!({"Version": version, "Statement": statement}).to_string()
}

#[test]
fn aws_edits() {
    let compare = |old: &str, new: &str| verdict((old, ""), (new, ""));
    let listed = tagged("2012-10-17", &json!(["a", "b"]));
    assert_eq!(compare(&listed, &tagged("2012-10-17", &json!(["b", "a"]))), "same");
    assert_eq!(compare(&listed, &tagged("2012-10-17", &json!("a, b"))), "unknown");
    let variable = json!("${aws:username}");
    assert_eq!(compare(&tagged("2012-10-17", &variable), &tagged("2008-10-17", &variable)), "unknown");
    assert_eq!(compare(&listed, &format!(r#"{{"PolicyVersion": {{"Document": {listed}}}}}"#)), "same");
    let unread = r#"{"Statement": {"Effect": "Deny", "Action": "*"}}"#;
    assert_eq!(compare(unread, &unread.replace("Deny", "Allow")), "unknown");
}

#[test]
fn mistyped_conditions_are_unread() {
    let condition =
        json!({"StringEqual": {"a": "1"}, "IpAddress": {"b": "192.0.2.300"}, "StringNotLike": {"c": "1"}});
    let text =
        json!({"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": condition}});
    assert_eq!(load(&mut Auditor::default(), (&text.to_string(), "")).unread.len(), 2);
}

#[test]
fn only_policies_are_taken_for_policies() {
    for (text, format) in [
        ("{ // note\n\"kind\": \"Statement\"}", None),
        (r#"{"Statement": {"Month": "May"}}"#, None),
        (r#"{"Statement": "select 1"}"#, None),
        ("<export><Policy RuleCombiningAlgId='x'/></export>", None),
        (r#"{"Statement": [{"Effect": "Allow",]}"#, Some(Format::Iam)),
        ("<?xml version='1.0'?><!-- <a> --><Policy RuleCombiningAlgId='x'><Rule", Some(Format::Xacml)),
    ] {
        assert_eq!(Format::detect(text), format, "{text}");
    }
}

#[test]
fn among_many_patterns_only_those_that_overlap_override() {
    let statement = |effect, action: String| json!({"Effect": effect, "Action": action, "Resource": "*"});
    let mut statements: Vec<Value> = (0..100).map(|at| statement("Allow", format!("s{at}:Get*"))).collect();
    statements
        .extend(["S7:get*", "s8:*Key", "s9:Put*", "s2?:GetKey"].map(|own| statement("Deny", own.into())));
    let mut auditor = Auditor::default();
    let loaded = load(&mut auditor, (&json!({"Statement": statements}).to_string(), ""));
    let (mut dead, mut overridden) = (Vec::new(), Vec::new());
    for fault in auditor.check(&loaded).unwrap().faults {
        match fault {
            Fault::Dead { rule, .. } => dead.push(rule.rule),
            Fault::Overridden { rule, .. } => overridden.push(rule.rule),
            other => assert!(matches!(other, Fault::Undecided { .. }), "{other:?}"),
        }
    }
    let name = |at| format!("statement_rule_{at}");
    assert_eq!(dead, [name(7)]);
    assert_eq!(overridden, [8].into_iter().chain(20..30).map(name).collect::<Vec<_>>());
}

#[test]
fn a_large_policy_has_the_faults_that_trying_every_action_finds() {
    let mut words = vec![String::new()];
    for at in 0..40 {
        words.extend(['a', 'b', 'x'].map(|letter| format!("{}{letter}", words[at])));
    }
    let services = (0..14).map(|number| format!("s{number}:")).chain(["s1x", "sx", "x"].map(String::from));
    let actions: Vec<String> =
        services.flat_map(|service| words.iter().map(move |word| format!("{service}{word}"))).collect();
    let fits = |pattern: &str, action: &str| match pattern.split_once('*') {
        Some((start, end)) => action.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == action,
    };
    for seed in 0..12 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let pattern = |rng: &mut fastrand::Rng| match rng.u8(..60) {
            0 => ["s1*", "*b", "s*a"][rng.usize(..3)].to_owned(),
            _ => {
                let word: String = (0..rng.u8(..3)).map(|_| ['a', 'b'][rng.usize(..2)]).collect();
                format!("s{}:{word}{}", rng.u8(..14), ["", "*", "*a"][rng.usize(..3)])
            }
        };
        let statements: Vec<(bool, bool, Vec<String>)> = (0..60)
            .map(|at| {
                let allows = rng.u8(..4) > 0;
                (allows, allows && at % 20 == 0, (0..rng.u8(1..5)).map(|_| pattern(rng)).collect())
            })
            .collect();
        let matches = |(_, is_negated, patterns): &(bool, bool, Vec<String>), action: &str| {
            patterns.iter().any(|own| fits(own, action)) != *is_negated
        };
        let is_denied = |action: &str| statements.iter().any(|own| !own.0 && matches(own, action));
        let denied: Vec<bool> = actions.iter().map(|action| is_denied(action)).collect();
        let expected = statements.iter().enumerate().filter(|(_, own)| own.0).filter_map(|(at, own)| {
            let fates = || actions.iter().zip(&denied).filter(|(action, _)| matches(own, action));
            fates().any(|(_, denied)| *denied).then(|| (at, fates().all(|(_, denied)| *denied)))
        });
        let written = statements.iter().enumerate().map(|(at, (allows, is_negated, patterns))| {
            let (effect, key) =
                (["Deny", "Allow"][usize::from(*allows)], ["Action", "NotAction"][usize::from(*is_negated)]);
            json!({"Sid": at.to_string(), "Effect": effect, key: patterns, "Resource": "*"})
        });
        let mut auditor = Auditor::default();
        let loaded = load(&mut auditor, (&json!({"Statement": written.collect::<Vec<_>>()}).to_string(), ""));
        let found = auditor.check(&loaded).unwrap().faults.into_iter().filter_map(|fault| match fault {
            Fault::Dead { rule, .. } => Some((rule.rule.parse().unwrap(), true)),
            Fault::Overridden { rule, scenario, causes } => {
                let (at, scenario): (usize, _) = (rule.rule.parse().unwrap(), scenario.unwrap());
                let action = scenario.elements.iter().find_map(|own| own.value.as_deref()).unwrap();
                assert!(matches(&statements[at], action) && is_denied(action), "seed {seed}: {action}");
                assert!(causes.iter().any(|cause| cause.decision == "Deny"), "seed {seed}");
                Some((at, false))
            }
            Fault::Undecided { .. } => None,
            other => panic!("seed {seed}: {other:?}"),
        });
        assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "seed {seed}");
    }
}
