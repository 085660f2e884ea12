//! Firewalls in a row that disagree, and equal-cost paths that do.

use std::collections::BTreeMap;

use netproof_model::DeviceId;
use netproof_reach::{Conflict, Decider, Hop, UnequalPaths};
use netproof_source::Span;
use rayon::prelude::*;

use super::forwarding::route;
use super::{Finding, Kind, Severity};
use crate::{Snapshot, names};

pub fn conflicts(snapshot: &Snapshot) -> Vec<Finding> {
    let (conflicts, unfinished) = netproof_reach::path_conflicts(snapshot.dataplane());
    let mut groups = BTreeMap::<_, Vec<Conflict>>::new();
    for conflict in conflicts {
        let Conflict { is_shadowing, permit, deny, .. } = conflict;
        groups.entry((is_shadowing, permit.device, permit.chain, deny.device)).or_default().push(conflict);
    }
    let unfinished = unfinished
        .map(|device| partly(snapshot, device, snapshot.network[device].span, "the paths from here are"));
    groups.into_par_iter().map(|(_, group)| conflict(snapshot, group)).chain(unfinished).collect()
}

/// These findings are advice, so a search that stops short fails nothing.
fn partly(snapshot: &Snapshot, device: DeviceId, span: Span, what: &str) -> Finding {
    Finding { severity: Severity::Note, ..snapshot.unchecked(device, span, what) }
}

fn span(snapshot: &Snapshot, Decider { device, chain, rule }: Decider) -> Span {
    let chain = &snapshot.network[device][chain];
    rule.map(|rule| chain.rules[rule].span)
        .or(chain.policy.and_then(|policy| policy.span))
        .unwrap_or(chain.span)
}

/// One filter's rules against one other device.
fn conflict(snapshot: &Snapshot, mut group: Vec<Conflict>) -> Finding {
    group.sort_by_key(|conflict| (conflict.permit, conflict.deny));
    let first = &group[0];
    let (here, there) = (snapshot.device_name(first.permit.device), snapshot.device_name(first.deny.device));
    let (kind, message, help) = match first.is_shadowing {
        true => (
            Kind::PathShadowing,
            format!("{here} permits packets that {there} has already denied on their way"),
            format!("permit them on {there} too if they are wanted, or else narrow this rule"),
        ),
        false => (
            Kind::PathSpurious,
            format!("{here} permits packets that {there} denies further on"),
            format!("permit them on {there} too if they are wanted, or else drop them here"),
        ),
    };
    let own = span(snapshot, first.permit);
    let denials = group.iter().map(|conflict| {
        (
            span(snapshot, conflict.deny),
            if conflict.deny.rule.is_some() { "denies them" } else { "denies them by default" },
        )
    });
    let permits = group.iter().map(|conflict| (span(snapshot, conflict.permit), "permits some too"));
    let mut lines = Vec::new();
    for line in denials.chain(permits).filter(|(span, _)| *span != own) {
        lines.extend((!lines.contains(&line)).then_some(line));
    }
    Finding {
        related: lines.into_iter().map(|(span, message)| snapshot.related(span, message)).collect(),
        example: Some(first.packet.to_string()),
        from: Some(names::origin(&snapshot.network, first.origin, &first.packet)),
        ..snapshot.finding((kind, Severity::Note), first.permit.device, own, message, help)
    }
}

pub fn unequal(snapshot: &Snapshot) -> Vec<Finding> {
    let (found, is_finished) = netproof_reach::unequal_paths(snapshot.dataplane());
    let unfinished = snapshot
        .network
        .devices
        .first()
        .filter(|_| !is_finished)
        .map(|first| partly(snapshot, DeviceId::new(0), first.span, "the equal-cost paths are"));
    found.iter().filter_map(|found| unequal_pair(snapshot, found)).chain(unfinished).collect()
}

fn unequal_pair(
    snapshot: &Snapshot,
    UnequalPaths { device, arriving, failing }: &UnequalPaths,
) -> Option<Finding> {
    let (last, name) = (failing.hops.last()?, |hop: &Hop| snapshot.device_name(hop.device));
    let fork = failing.hops.iter().find(|hop| hop.device == *device)?;
    let beyond: Vec<String> =
        arriving.hops.iter().skip_while(|hop| hop.device != *device).skip(1).take(1).map(name).collect();
    let other = beyond.first().map_or("another".to_owned(), |next| format!("that by {next}"));
    let message = format!(
        "of the equal-cost paths from {}, one drops some packets at {}, while {other} delivers them",
        name(fork),
        name(last)
    );
    let decided = last.events.last().and_then(|event| event.decider());
    let dropping = decided
        .map(|(chain, rule)| span(snapshot, Decider { device: last.device, chain, rule }))
        .or(route(last));
    let (blamed, line) =
        dropping.map(|line| (last.device, line)).or(route(fork).map(|line| (*device, line)))?;
    let choosing = route(fork)
        .filter(|own| *own != line)
        .map(|own| snapshot.related(own, "spreads them over the paths"));
    let help = "connections will fail at random: treat these packets alike on every path";
    Some(Finding {
        related: choosing.into_iter().collect(),
        example: Some(failing.start.to_string()),
        from: Some(names::origin(&snapshot.network, failing.origin, &failing.start)),
        ..snapshot.finding((Kind::UnequalPaths, Severity::Warning), blamed, line, message, help)
    })
}
