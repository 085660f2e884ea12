//! The entries of `diff`.

use netproof::{
    Change, ChangedDecisions, ChangedPolicy, ChangedRoute, Diff, DiffVerdict, Explanation, Flipped, FlowKind,
    Location,
};

use super::{Entry, Gate, Review, Standing, details, of_verdict, plain};
use crate::TextOptions;
use crate::diff as text;
use crate::style::{count, shortened};

impl Gate for Diff {
    fn review(&self, options: TextOptions) -> Review<'_> {
        let summary = plain(|out| text::summary(out, self));
        let mut entries: Vec<Entry<'_>> = self.requirements.iter().map(flipped).collect();
        entries.extend(self.changes.iter().map(|own| change(own, true, options)));
        entries.extend(self.possible_changes.iter().map(|own| change(own, false, options)));
        entries.extend(self.decisions.iter().map(|own| decisions(own, options)));
        for (names, how) in [(&self.added_devices, "new"), (&self.removed_devices, "removed")] {
            let titles = names.iter().map(|name| format!("{how} device {name}"));
            entries.extend(titles.map(|title| titled(Explanation::DEVICE, Standing::Warning, title)));
        }
        entries.extend(self.routes.iter().map(|own| route(own, options)));
        entries.extend(self.policies.iter().map(|own| policy(own, options)));
        entries.extend(self.unread.iter().map(|at| {
            let title = format!("this line differs, and is not modelled: {}", at.text);
            Entry {
                at: Some(at.clone()),
                ..Entry::new("changes", Explanation::UNREAD, Standing::Unknown, title, &at.gist())
            }
        }));
        let unpaired = self.unpaired_filters.iter().map(|name| format!("filter {name} has no counterpart"));
        entries.extend(unpaired.map(|title| titled(Explanation::UNSETTLED, Standing::Note, title)));
        let unfollowed =
            self.unfollowed.iter().map(|why| format!("flows were not followed from end to end: {why}"));
        entries.extend(unfollowed.map(|title| titled(Explanation::UNSETTLED, Standing::Unknown, title)));
        entries.extend(self.timed_out.then(Entry::timed_out));
        if self.verdict == DiffVerdict::Unknown && entries.iter().all(|own| own.standing != Standing::Unknown)
        {
            entries.push(titled(Explanation::UNSETTLED, Standing::Unknown, summary.clone()));
        }
        entries.sort_by_key(|entry| entry.standing);

        let tally = |standing| entries.iter().filter(|entry| entry.standing == standing).count();
        let mut headline = match self.verdict {
            DiffVerdict::Same => "nothing fares differently".to_owned(),
            DiffVerdict::Different => count(tally(Standing::Warning), "change"),
            DiffVerdict::Unknown => "not proved the same".to_owned(),
        };
        for (standing, what) in [(Standing::Error, "broken requirement"), (Standing::Unknown, "unknown")] {
            headline.extend((tally(standing) > 0).then(|| format!(", {}", count(tally(standing), what))));
        }
        Review { headline, summary, entries, is_only_new: false }
    }
}

/// An entry whose title holds no line number, and so tells it from the others.
fn titled<'a>(rule: Explanation, standing: Standing, title: String) -> Entry<'a> {
    Entry::new("changes", rule, standing, title.clone(), &title)
}

fn flipped(flipped: &Flipped) -> Entry<'_> {
    let Flipped { name, after, file, line, .. } = flipped;
    let (rule, standing, is) = of_verdict(*after);
    Entry {
        at: Some(Location { file: file.clone(), line: *line, text: String::new() }),
        name: Some(format!("requirement: {name}")),
        ..Entry::new(
            "requirements",
            rule,
            standing,
            format!("requirement \"{name}\" {is} after the change"),
            name,
        )
    }
}

fn change(change: &Change, is_certain: bool, options: TextOptions) -> Entry<'_> {
    let kind = change.flow.as_ref().map(|flow| flow.kind);
    let (rule, what) = match (kind, change.before, change.after) {
        _ if !is_certain => (Explanation::UNSETTLED, "possibly changed"),
        (Some(FlowKind::Gained), ..) => (Explanation::OPENED, "flow gained"),
        (Some(FlowKind::RepliesGained), ..) => (Explanation::OPENED, "flow gains its replies"),
        (Some(FlowKind::Lost), ..) => (Explanation::CLOSED, "flow lost"),
        (Some(FlowKind::RepliesLost), ..) => (Explanation::CLOSED, "flow loses its replies"),
        (None, "deny", "permit" | "translate" | "steer") => (Explanation::OPENED, "newly permitted"),
        (None, "permit" | "translate" | "steer", "deny") => (Explanation::CLOSED, "newly denied"),
        _ => (Explanation::ALTERED, "handled differently"),
    };
    let packets = match &change.packets[..] {
        [only] if !change.sampled && !only.is_empty() => shortened(only, options.all),
        _ => format!("such as {}", change.example),
    };
    let added = change.cause.as_ref().filter(|cause| cause.added).map(|cause| &cause.at);
    let removed = change.cause.as_ref().filter(|cause| !cause.added).map(|cause| &cause.at);
    let (old, new) = (change.old.at.as_ref(), change.new.at.as_ref());
    let related = [(removed, "was removed"), (old, "decided them before"), (new, "decides them now")];
    let standing = if is_certain { Standing::Warning } else { Standing::Unknown };
    Entry {
        at: added.or(new).or(removed).or(old).cloned(),
        related: related.into_iter().filter_map(|(at, what)| Some((at?, what))).collect(),
        details: details(move |out| match change.flow {
            Some(_) => crate::flows::flows(out, std::slice::from_ref(change), options),
            None => text::entry(out, &[change], is_certain, options),
        }),
        ..titled(rule, standing, format!("{what}, {}: {packets}", text::title(change, true)))
    }
}

fn route(route: &ChangedRoute, options: TextOptions) -> Entry<'_> {
    let how = match (&route.before, &route.after) {
        (None, _) => "new",
        (_, None) => "lost",
        _ => "changed",
    };
    let standing = if route.is_certain() { Standing::Warning } else { Standing::Unknown };
    let table = plain(|out| write!(out, "{}", crate::routes::table_name(&route.device, &route.vrf)));
    Entry {
        details: details(move |out| text::routes(out, std::slice::from_ref(route), options)),
        ..titled(Explanation::ROUTE, standing, format!("{how} route for {} on {table}", route.prefix))
    }
}

fn policy(policy: &ChangedPolicy, options: TextOptions) -> Entry<'_> {
    Entry {
        at: policy.after.clone().or(policy.before.clone()),
        details: details(move |out| text::policies(out, std::slice::from_ref(policy), options)),
        ..titled(
            Explanation::POLICY,
            Standing::Note,
            format!("routing setting {} changes on {}", policy.name, policy.device),
        )
    }
}

fn decisions(policy: &ChangedDecisions, options: TextOptions) -> Entry<'_> {
    let standing = if policy.is_certain() { Standing::Warning } else { Standing::Unknown };
    let rule = policy.changes.iter().flat_map(|change| &change.new_rules).next();
    let start = || Location { file: policy.file.clone(), line: 1, text: String::new() };
    Entry {
        at: Some(rule.map_or_else(start, |rule| rule.at.clone().into())),
        details: details(move |out| crate::query::decisions(out, policy, options)),
        ..titled(
            Explanation::DECISION,
            standing,
            format!("{} policy {}", policy.unpaired.unwrap_or("changed"), policy.file),
        )
    }
}
