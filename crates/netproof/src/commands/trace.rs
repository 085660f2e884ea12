use netproof_sets::Space;
use netproof_source::Error;
use schemars::JsonSchema;
use serde::Serialize;

use super::questions_in;
use crate::so_far::SoFar;
use crate::{Assumed, Path, Snapshot, names};

/// Where some packets go.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Traces {
    /// One for each question, in order.
    pub traces: Vec<Trace>,
    /// The time ran out, and the questions that were not finished are left out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
}

impl Traces {
    fn of_finished(traces: Vec<Option<Trace>>) -> Traces {
        let SoFar { part: traces, timed_out } = SoFar::of(traces, |_| None);
        Traces { traces, timed_out }
    }
}

/// Where one packet goes, and whether its reply gets back.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trace {
    /// The name of the place that sends it.
    pub from: String,
    /// As sent, with ordinary values for what the question left out.
    pub packet: String,
    /// Several where routes share traffic, the place has several ways in, or a condition is unknown.
    pub paths: Vec<Path>,
    /// `None` if nothing arrives, or if the packet is of a kind that gets no answer.
    pub reply: Option<Reply>,
    /// There are more paths, though none that ends differently.
    pub truncated: bool,
    /// The entries of `assume` that the paths rest on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumed: Vec<Assumed>,
}

/// The way back of the answer to a packet that arrives.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Reply {
    /// The reply as the receiver sends it on the first of its paths, in the packet language.
    pub packet: String,
    /// Whether every path brings it back to the sender as the sender expects it; `None` if unknown.
    pub returns: Option<bool>,
    /// Why it may not take these paths at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The ways that the reply can take.
    pub paths: Vec<Path>,
}

impl Snapshot {
    /// Follows one packet from a place, and then its reply.
    pub fn trace(&self, from: &str, packet: &str) -> Result<Traces, Error> {
        Ok(Traces { traces: vec![self.trace_one(from, packet)?], timed_out: false })
    }

    /// As [`Snapshot::trace`] for many places and packets, in parallel.
    pub fn trace_all(
        &self,
        questions: &[(impl AsRef<str> + Sync, impl AsRef<str> + Sync)],
    ) -> Result<Traces, Error> {
        self.dataplane();
        let traces = self.each_in_time("tracing", questions, |_, (from, packet)| {
            self.trace_one(from.as_ref(), packet.as_ref())
        })?;
        Ok(Traces::of_finished(traces))
    }

    /// As [`Snapshot::trace`], for a file with `PLACE<tab>PACKET` on each line. Lines without a place
    /// start at `from`.
    pub fn trace_file(&self, from: Option<&str>, path: &std::path::Path) -> Result<Traces, Error> {
        self.dataplane();
        let traces = self.each_in_time("tracing", &questions_in(path)?, |_, (line, text)| {
            let parts = text
                .split_once('\t')
                .or(from.map(|from| (from, text.as_str())))
                .or_else(|| text.split_once(' '));
            let (from, packet) = parts.unwrap_or((text, ""));
            self.trace_one(from, packet).map_err(|error| error.at(&path.to_string_lossy(), Some(*line)))
        })?;
        Ok(Traces::of_finished(traces))
    }

    fn trace_one(&self, from: &str, text: &str) -> Result<Trace, Error> {
        let (place, question) =
            (names::place(&self.network, &self.intent.zones, from)?, names::question(text)?);
        let plane = self.dataplane();
        let Some((packet, origins)) =
            netproof_reach::pick_packet(plane, &place, &question, &mut Space::new())
        else {
            return Err(Error::new(format!("no packet like `{}` starts at `{}`", text.trim(), place.name))
                .help(
                    "its source must be one of the place's addresses, and those must attach to the network",
                ));
        };
        let trace = netproof_reach::trace(plane, &origins, packet);
        let reply = trace.replies.first().map(|first| {
            let failing = || trace.replies.iter().filter(|path| path.returns == Some(false));
            let known = |path: &netproof_reach::Path| path.outcome != netproof_reach::Outcome::Unknown;
            let surely_fails = failing().any(|path| path.certain)
                || !trace.lacks_replies
                    && failing().filter(|path| known(path)).count() == trace.replies.len();
            let too_many =
                trace.lacks_replies.then_some("arrives in too many ways to follow the reply to each");
            let cause = trace.unanswered.map(|cause| cause.words()).or(too_many);
            let reason = cause.filter(|_| !surely_fails).map(|cause| format!("the request {cause}"));
            let is_sure = failing().next().is_none() && reason.is_none();
            let returns = if surely_fails { Some(false) } else { is_sure.then_some(true) };
            Reply { packet: first.start.to_string(), returns, reason, paths: self.show_paths(&trace.replies) }
        });
        let (paths, assumed) = (self.show_paths(&trace.paths), self.assumed(&trace.assumed));
        Ok(Trace {
            from: place.name,
            packet: packet.to_string(),
            paths,
            reply,
            truncated: trace.truncated,
            assumed,
        })
    }
}
