//! The `then` of a term.

use netproof_model::TableId;
use netproof_model::control::{Adjust, Edit, NextHop, Origin, RouteType, Then};
use netproof_sets::Family;

use super::{Context, Purpose};
use crate::junos::syntax::Node;
use crate::junos::{Lowering, values};

/// Actions about queues, accounting, labels and the choice among equal paths.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "load-balance", "install-nexthop", "forwarding-class", "class", "source-class", "destination-class", "priority",
    "cos-next-hop-map", "damping", "trace", "tag2", "color", "color2", "metric2", "multipath-resolve",
    "bgp-output-queue-priority", "tunnel-attribute", "aigp-originate", "aigp-adjust", "label-allocation",
    "prefix-segment", "ssm-source", "map-to-interface", "analyze", "no-entropy-label-capability",
    "aggregate-bandwidth", "limit-bandwidth", "no-route-localize",
];

const COMMUNITY_VERBS: [&str; 6] = ["add", "+", "set", "=", "delete", "-"];

impl<'a> Lowering<'a> {
    /// A term keeps one action of each kind, the last that was set, but any number on communities.
    /// `next term` and `next policy` override `accept` and `reject`.
    pub(super) fn route_actions(&mut self, block: Node<'a>, context: Context) -> (Vec<Edit>, Then) {
        let verdict = Node::latest(block.get("accept").into_iter().chain(block.get("reject")));
        let then = match block.value(&["next"]).or(verdict).map(Node::word) {
            Some("accept") => Then::Accept,
            Some("reject") => Then::Reject,
            Some("policy") => Then::Return,
            _ => Then::NextTerm,
        };
        let mut edits = Vec::new();
        for statement in block.statements() {
            match statement.word() {
                "accept" | "reject" if statement.is_leaf() => {}
                "next" if statement.children().all(|own| matches!(own.word(), "term" | "policy")) => {}
                known if HARMLESS.contains(&known) => {}
                "community" if statement.children().all(|own| COMMUNITY_VERBS.contains(&own.word())) => {
                    let mut names: Vec<Node> = statement.children().flat_map(Node::children).collect();
                    names.sort_by_key(|name| name.span().start);
                    for name in names {
                        let read = self.community_edits(name).filter(|_| name.is_leaf());
                        edits.extend(read.unwrap_or_else(|| vec![Edit::Unknown(self.unknown_part(name))]));
                    }
                }
                _ => {
                    let read = statement.value(&[]).and_then(attribute_edits);
                    edits.extend(read.unwrap_or_else(|| vec![Edit::Unknown(self.unknown_part(statement))]));
                }
            }
        }
        if context.purpose == Purpose::Import {
            self.adapt_to_import(&mut edits, context.to);
        }
        (edits, then)
    }

    fn adapt_to_import(&self, edits: &mut Vec<Edit>, table: TableId) {
        for edit in edits.iter_mut() {
            // With the device itself as its next hop, a route leads nowhere.
            if let Edit::NextHop(hop @ NextHop::Own) = edit {
                *hop = self.default_address(table, Family::V4).map_or(NextHop::Own, NextHop::Address);
            }
        }
        let preference =
            edits.iter().find_map(|edit| if let Edit::Distance(own) = edit { Some(*own) } else { None });
        edits.extend(preference.map(weight_of).map(Edit::Weight));
    }
}

/// The lowest preference wins among BGP's routes too, before all else, as the highest weight does.
pub fn weight_of(preference: u32) -> u32 {
    (u32::MAX - 1).saturating_sub(preference)
}

fn attribute_edits(value: Node<'_>) -> Option<Vec<Edit>> {
    let next = || value.value(&[]).map(Node::word);
    Some(vec![match (value.parent().word(), value.word()) {
        ("metric", _) => return metric_edits(value),
        ("local-preference", _) => Edit::LocalPreference(adjustment(value)?),
        ("external", "type") if next()? == "1" => Edit::RouteType(RouteType::External1),
        ("external", "type") if next()? == "2" => Edit::RouteType(RouteType::External2),
        ("as-path-expand", "last-as") => {
            Edit::RepeatFirstAs(value.value(&["count"]).map_or(Some(1), |count| count.word().parse().ok())?)
        }
        _ if !value.is_leaf() => return None,
        // The manual: `as-path-prepend` acts after the local AS is added, and `as-path-expand` before.
        ("as-path-prepend", path) => Edit::Lead(values::as_path(path)?),
        ("as-path-expand", path) => Edit::Prepend(values::as_path(path)?),
        ("default-action", word @ ("accept" | "reject")) => Edit::AcceptByDefault(word == "accept"),
        ("origin", word) => Edit::Origin(Origin::parse(word)?),
        ("preference", word) => Edit::Distance(word.parse().ok()?),
        ("tag", word) => Edit::Tag(word.parse().ok()?),
        ("next-hop", "self") => Edit::NextHop(NextHop::Own),
        ("next-hop", "peer-address") => Edit::NextHop(NextHop::Peer),
        ("next-hop", "discard" | "reject") => Edit::NextHop(NextHop::Discard),
        ("next-hop", word) => Edit::NextHop(NextHop::Address(word.parse().ok()?)),
        _ => return None,
    }])
}

/// The value of `metric` or `metric-out`.
pub fn metric_edits(value: Node<'_>) -> Option<Vec<Edit>> {
    let offset = |node: Node<'_>| {
        let size = node.word().trim_start_matches('-').parse().ok()?;
        Some(Edit::Metric(if node.word().starts_with('-') {
            Adjust::Subtract(size)
        } else {
            Adjust::Add(size)
        }))
    };
    match value.word() {
        "igp" | "minimum-igp" => {
            let offsets = value.children().filter(|own| own.word() != "delay-med-update").map(offset);
            [Some(Edit::MetricFromIgp)].into_iter().chain(offsets).collect()
        }
        "expression" if value.children().all(|own| own.word() == "metric") => {
            let number = |word| value.search(word).pop()?.value(&[]);
            let factor = number("multiplier")
                .map(|own| own.word().parse().ok().map(Adjust::Multiply).map(Edit::Metric));
            factor.into_iter().chain(number("offset").map(offset)).collect()
        }
        _ => Some(vec![Edit::Metric(adjustment(value)?)]),
    }
}

fn adjustment(value: Node<'_>) -> Option<Adjust> {
    let (adjust, number): (fn(u32) -> Adjust, _) = match value.word() {
        "add" => (Adjust::Add, value.value(&[])?),
        "subtract" => (Adjust::Subtract, value.value(&[])?),
        _ => (Adjust::Set, value),
    };
    number.word().parse().ok().filter(|_| number.is_leaf()).map(adjust)
}
