//! The entries of `check` and `prove`.

use netproof::{Check, Explanation, Finding, Location, Requirement, Severity, StepKind, UnreadLine, Verdict};

use super::{Entry, Gate, Review, Standing, details, of_verdict, plain};
use crate::TextOptions;
use crate::check as text;
use crate::style::count;

impl Gate for Check {
    fn review(&self, options: TextOptions) -> Review<'_> {
        let is_only_new = self.since.is_some();
        let requirements = self.requirements.iter().map(|own| requirement(own, options));
        let findings = self.findings.iter().map(|own| finding(own, options));
        let accepted =
            self.accepted.iter().map(|own| Entry { accepted: Some(own), ..finding(&own.finding, options) });
        let unread = self.unread.iter().map(|own| unread(own, is_only_new));
        let mut entries: Vec<Entry<'_>> =
            requirements.chain(findings).chain(unread).chain(accepted).collect();
        entries.extend(self.timed_out.then(Entry::timed_out));
        entries.sort_by_key(|entry| (entry.accepted.is_some(), entry.standing));

        let new = if is_only_new { "new " } else { "" };
        let open = entries.iter().filter(|entry| entry.accepted.is_none());
        let problems = open.clone().filter(|entry| entry.standing <= Standing::Warning).count();
        let unknown = open.filter(|entry| entry.standing == Standing::Unknown).count();
        let unknowns = count(unknown, &format!("{new}unknown"));
        let headline = match (problems, unknown) {
            (0, 0) if self.unread.is_empty() => format!("no {new}problems"),
            (0, 0) => format!("no problems found, {} not modelled", count(self.unread.len(), "line")),
            (0, _) => format!("not proved, {unknowns}"),
            (_, 0) => count(problems, &format!("{new}problem")),
            _ => format!("{} and {unknowns}", count(problems, &format!("{new}problem"))),
        };
        let summary = plain(|out| text::advice(out, self, options).and_then(|()| text::summary(out, self)));
        Review { headline, summary, entries, is_only_new }
    }
}

fn finding(finding: &Finding, options: TextOptions) -> Entry<'_> {
    let standing = match finding.severity {
        Severity::Error => Standing::Error,
        Severity::Warning => Standing::Warning,
        Severity::Note => Standing::Note,
    };
    let from = finding.from.as_ref().map_or(String::new(), |from| format!(", from {from}"));
    let example = finding.example.as_ref().map_or(String::new(), |own| format!(" (such as {own}{from})"));
    Entry {
        at: Some(finding.at.clone()),
        related: finding.related.iter().map(|own| (&own.at, own.message.as_str())).collect(),
        details: details(move |out| text::finding(out, &[finding], true, options)),
        id: finding.id.clone(),
        name: Some(format!("{}: {}", finding.id, finding.at.gist())),
        ..Entry::new(
            "findings",
            finding.kind.explain(),
            standing,
            format!("{}{example}", finding.message),
            "",
        )
    }
}

fn requirement(requirement: &Requirement, options: TextOptions) -> Entry<'_> {
    let Requirement { name, verdict, file, line, .. } = requirement;
    let packets = requirement.counterexamples.iter().chain(&requirement.suspect);
    let routes = requirement.routing.iter().flat_map(|answer| &answer.counterexamples);
    let witnesses = packets.clone().map(|own| format!("{}: {}, from {}", own.message, own.packet, own.from));
    let mut witnesses = witnesses.chain(routes.clone().map(|own| format!("{}: {}", own.message, own.route)));
    let cause =
        witnesses.next().or(requirement.reason.clone()).map_or(String::new(), |own| format!(": {own}"));

    let hops =
        packets.take(1).flat_map(|own| [&own.path].into_iter().chain(&own.reply)).flat_map(|own| &own.hops);
    let mut steps: Vec<_> = hops.flat_map(|hop| &hop.steps).collect();
    steps.sort_by_key(|step| step.kind == StepKind::Route);
    let steps = steps.into_iter().filter_map(|step| Some((step.at.as_ref()?, step.message.as_str())));
    let lines = routes.flat_map(|own| &own.lines).map(|at| (at, "decides the route"));
    let doubts = requirement.depends_on.iter().map(|doubt| (&doubt.at, doubt.condition.as_str()));
    let (rule, standing, is) = of_verdict(*verdict);
    Entry {
        at: Some(Location { file: file.clone(), line: *line, text: String::new() }),
        related: doubts.chain(steps).chain(lines).collect(),
        details: match *verdict == Verdict::Holds && requirement.assumed.is_empty() {
            true if requirement.unattached.is_empty() => None,
            _ => details(move |out| text::requirement(out, requirement, options)),
        },
        name: Some(format!("requirement: {name}")),
        ..Entry::new("requirements", rule, standing, format!("requirement \"{name}\" {is}{cause}"), name)
    }
}

/// A change that brings such a line is not known to be harmless.
fn unread(line: &UnreadLine, is_new: bool) -> Entry<'_> {
    let standing = if is_new { Standing::Unknown } else { Standing::Unread };
    let title = format!("not modelled ({}): {}", line.reason, line.at.text);
    Entry {
        at: Some(line.at.clone()),
        ..Entry::new("unread lines", Explanation::UNREAD, standing, title, &line.at.gist())
    }
}
