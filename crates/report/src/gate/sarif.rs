//! SARIF 2.1.0, for code scanning.

use std::io::{self, Write};
use std::path::Path;

use netproof::{Explanation, Location};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Entry, Occurrences, Review, Standing, cell, relative};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// GitHub shows no more.
const MAX_RELATED: usize = 100;

pub fn write(out: &mut dyn Write, review: &Review<'_>, checked: &Path) -> io::Result<()> {
    let mut rules = Vec::<Explanation>::new();
    for entry in listed(review) {
        rules.extend((!rules.contains(&entry.rule)).then_some(entry.rule));
    }
    let described: Vec<Value> = rules.iter().map(rule).collect();
    let run = Run {
        invocations: json!([{"executionSuccessful": true}]),
        properties: json!({"headline": review.headline, "summary": review.summary}),
        results: Results { review, rules, checked },
        tool: json!({"driver": {"name": "netproof", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": described}}),
    };
    serde_json::to_writer_pretty(&mut *out, &Log { schema: SCHEMA, runs: [run], version: "2.1.0" })?;
    writeln!(out)
}

/// Viewers show every result as an alert, so what holds is only counted.
fn listed<'a>(review: &'a Review<'a>) -> impl Iterator<Item = &'a Entry<'a>> {
    review.entries.iter().filter(|entry| entry.standing != Standing::Passed)
}

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    runs: [Run<'a>; 1],
    version: &'static str,
}

#[derive(Serialize)]
struct Run<'a> {
    invocations: Value,
    properties: Value,
    results: Results<'a>,
    tool: Value,
}

/// Made one at a time as they are written, as each takes kilobytes.
struct Results<'a> {
    review: &'a Review<'a>,
    rules: Vec<Explanation>,
    checked: &'a Path,
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut seen = Occurrences::default();
        serializer.collect_seq(listed(self.review).map(|entry| {
            let mut result = result(entry, self.checked);
            result["ruleIndex"] = self.rules.iter().position(|rule| *rule == entry.rule).into();
            result["partialFingerprints"] =
                json!({"netproof/v1": format!("{}:{}", entry.id, seen.next(&entry.id))});
            if self.review.is_only_new {
                result["baselineState"] = "new".into();
            }
            result
        }))
    }
}

fn rule(Explanation { kind, summary, why, remedy }: &Explanation) -> Value {
    json!({
        "id": kind,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": format!("{summary} {why}")},
        "help": {
            "text": format!("{summary} {why}\n\nWhat to do: {remedy}"),
            "markdown": format!("{summary} {why}\n\n**What to do:** {remedy}"),
        },
    })
}

fn result(entry: &Entry<'_>, checked: &Path) -> Value {
    let level = match entry.standing {
        Standing::Error => "error",
        // SARIF's own word for unknown, the kind `open`, allows no level, and gates take that for a pass.
        Standing::Warning | Standing::Unknown => "warning",
        Standing::Unread | Standing::Note | Standing::Passed => "note",
    };
    let whole = || Location { file: checked.to_string_lossy().into_owned(), ..Location::default() };
    let mut result = json!({
        "ruleId": entry.rule.kind,
        "level": level,
        "message": message(&entry.title),
        "locations": [location(&entry.at.clone().unwrap_or_else(whole))],
    });
    let related = (1..).zip(entry.related.iter().take(MAX_RELATED)).map(|(id, (at, what))| {
        let mut related = location(at);
        (related["id"], related["message"]) = (id.into(), message(what));
        related
    });
    if !entry.related.is_empty() {
        result["relatedLocations"] = related.collect();
    }
    if let Some(accepted) = entry.accepted {
        result["suppressions"] = json!([{
            "kind": "external",
            "status": "accepted",
            "justification": cell(&accepted.reason),
            "location": location(&accepted.accepted_by),
        }]);
    }
    result
}

/// Even in plain text, braces are placeholders and `[text](target)` is a link (sections 3.11.5 and 3.11.6).
fn message(text: &str) -> Value {
    json!({"text": cell(text).replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

fn location(at: &Location) -> Value {
    let path = relative(&at.file);
    let encoded = path.bytes().map(|byte| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    });
    let uri: String = encoded.collect();
    let artifact = match Path::new(&path).has_root() {
        true => json!({"uri": format!("file:///{}", uri.trim_start_matches('/'))}),
        false => json!({"uri": uri, "uriBaseId": "%SRCROOT%"}),
    };
    json!({"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": at.line.max(1)}}})
}
