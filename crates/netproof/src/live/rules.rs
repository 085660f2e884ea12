//! Edits to the text of a configuration, and the devices that are read from it afterwards.

use std::sync::Arc;

use netproof_model::{Device, DeviceId, Network, Target, Unknown};
use netproof_pipeline::{Compiled, Way, rule_bounds};
use netproof_reach::Watch;
use netproof_sets::{Addresses, Bounds, Family, Field, Prefix};
use netproof_source::{Error, FileId, Sources, Span};
use netproof_vendors::Rereader;
use rustc_hash::FxHashSet;

use crate::Snapshot;

/// Some lines, and their bytes.
#[derive(Clone, Copy, Default)]
struct Extent {
    lines: u32,
    bytes: u32,
}

/// At `line`, which starts at byte `start`, one extent has taken the place of another.
struct Splice {
    line: u32,
    start: u32,
    removed: Extent,
    added: Extent,
}

/// A file's next text.
pub struct Draft {
    pub file: FileId,
    pub text: String,
    splices: Vec<Splice>,
}

impl Draft {
    pub fn new(sources: &Sources, file: FileId) -> Draft {
        let old = &sources.file(file).text;
        let mut text = String::with_capacity(old.len() + 256);
        text.push_str(old);
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Draft { file, text, splices: Vec::new() }
    }

    /// The line after the last has a start too.
    fn start_of(&self, line: u32) -> Option<usize> {
        match line {
            0 => None,
            1 => Some(0),
            _ => self.text.match_indices('\n').nth(line as usize - 2).map(|(at, _)| at + 1),
        }
    }

    fn no_line(&self, line: u32) -> Error {
        Error::new(format!("there is no line {line}: the file has {}", self.text.lines().count()))
    }

    pub fn insert(&mut self, line: u32, text: &str) -> Result<(), Error> {
        let start = self.start_of(line).ok_or_else(|| self.no_line(line))?;
        if text.trim().is_empty() {
            return Err(Error::new("the rule to add is empty"));
        }
        let lines = text.trim_end().lines().flat_map(|line| line.split('\r'));
        let (count, text) = (lines.clone().count(), lines.flat_map(|line| [line, "\n"]).collect::<String>());
        if u32::try_from(self.text.len() + text.len()).is_err() {
            return Err(Error::new("the file would be larger than 4 GB"));
        }
        self.text.insert_str(start, &text);
        let added = Extent { lines: count as u32, bytes: text.len() as u32 };
        self.splices.push(Splice { line, start: start as u32, removed: Extent::default(), added });
        Ok(())
    }

    pub fn remove(&mut self, first: u32, last: u32) -> Result<(), Error> {
        if last < first {
            return Err(Error::new(format!("line {last} comes before line {first}")));
        }
        let start = self.start_of(first).ok_or_else(|| self.no_line(first))?;
        let end = self.start_of(last.saturating_add(1)).ok_or_else(|| self.no_line(last))?;
        self.text.replace_range(start..end, "");
        let removed = Extent { lines: last - first + 1, bytes: (end - start) as u32 };
        self.splices.push(Splice { line: first, start: start as u32, removed, added: Extent::default() });
        Ok(())
    }

    /// Where a line of the old text is now; `None` if it is gone.
    pub fn moved_line(&self, line: u32) -> Option<u32> {
        self.splices.iter().try_fold(line, |line, splice| match line.checked_sub(splice.line) {
            None => Some(line),
            Some(past) => Some(splice.line + past.checked_sub(splice.removed.lines)? + splice.added.lines),
        })
    }

    fn shift(&self, span: &mut Span) {
        if span.file != self.file {
            return;
        }
        for splice in &self.splices {
            let moved = |at: u32, from: u32, removed: u32, added: u32| match at.checked_sub(from) {
                None => at,
                Some(past) => from + past.saturating_sub(removed) + added,
            };
            let byte = |at| moved(at, splice.start, splice.removed.bytes, splice.added.bytes);
            let line = moved(span.line, splice.line, splice.removed.lines, splice.added.lines);
            *span = Span { line, start: byte(span.start), end: byte(span.end), ..*span };
        }
    }

    fn shift_unknown(&self, unknown: &mut Arc<Unknown>) {
        if unknown.span.file == self.file {
            self.shift(&mut Arc::make_mut(unknown).span);
        }
    }

    /// Refuses a line that the edit has left unread.
    pub fn understood(&self, sources: &Sources, old: &Device, new: &Device) -> Result<(), Error> {
        let own = old.unread.iter().filter(|unread| unread.span.file == self.file);
        let known: FxHashSet<u32> = own.filter_map(|unread| self.moved_line(unread.span.line)).collect();
        let mut own = new.unread.iter().filter(|unread| unread.span.file == self.file);
        own.find(|unread| !known.contains(&unread.span.line)).map_or(Ok(()), |unread| {
            Err(sources.error(unread.span, format!("this line is not understood: {}", unread.reason)))
        })
    }
}

/// A file that can be read again, and its devices.
pub struct Reading {
    pub reader: Rereader,
    pub devices: Vec<DeviceId>,
}

impl Reading {
    pub fn new(network: &Network, sources: &Sources, file: FileId) -> Result<Reading, Error> {
        let (reader, devices) = Rereader::new(sources, file)?;
        // A file that another draws on, as a Batfish host does on its rules, gives another device alone.
        let in_network = |device: &Device| {
            let id = network.find_device(&device.name)?;
            let mut interfaces = device.interfaces.iter().zip(&network[id].interfaces);
            let is_same = (device.span, device.chains.len()) == (network[id].span, network[id].chains.len())
                && interfaces.all(|(a, b)| a.name == b.name);
            is_same.then_some(id)
        };
        match devices.iter().map(in_network).collect::<Option<Vec<_>>>() {
            Some(devices) if !devices.is_empty() => Ok(Reading { reader, devices }),
            _ => Err(Error::new(
                "this file is not a device's own configuration, so its rules cannot be updated",
            )
            .at(&sources.file(file).path, None)),
        }
    }
}

/// The destinations that two versions of a device's rules may treat differently.
pub fn reached(old: &Device, new: &Device) -> Addresses {
    let everything = || Family::BOTH.map(Prefix::all).into_iter().collect();
    let stages = |device: &Device| {
        let pipeline = &device.pipeline;
        [&pipeline.arrive, &pipeline.select, &pipeline.forward, &pipeline.leave].map(Vec::len)
    };
    let same_stages = stages(old) == stages(new)
        && old.pipeline.stages().zip(new.pipeline.stages()).all(|(a, b)| {
            a.when == b.when
                && a.step.chain() == b.step.chain()
                && std::mem::discriminant(&a.step) == std::mem::discriminant(&b.step)
        });
    if !same_stages || old.chains.len() != new.chains.len() {
        return everything();
    }
    let mut found = Vec::new();
    for (old, new) in old.chains.iter().zip(&new.chains) {
        let [before, after] = [old, new].map(|chain| (chain.family, chain.policy.map(|own| own.decision)));
        if before != after {
            return everything();
        }
        let is_same = |(a, b): &(&netproof_model::Rule, &netproof_model::Rule)| {
            (&a.when, &a.effects, &a.action) == (&b.when, &b.effects, &b.action)
        };
        let head = old.rules.iter().zip(&new.rules).take_while(is_same).count();
        let (old, new) = (&old.rules[head..], &new.rules[head..]);
        let tail = old.iter().rev().zip(new.iter().rev()).take_while(is_same).count();
        for rule in old[..old.len() - tail].iter().chain(&new[..new.len() - tail]) {
            let (low, high) = rule_bounds(Bounds::ALL, &rule.when).range(Field::Dst);
            let parts = Family::BOTH.map(|family| (family, (low, high.min(family.max()))));
            found.extend(parts.into_iter().filter(|(_, (low, high))| low <= high));
        }
    }
    found.into_iter().collect()
}

impl Snapshot {
    /// Takes the rules of a device that was read again.
    pub(super) fn graft(&mut self, id: DeviceId, new: Device) {
        self.compiled[id.index()] = Compiled::new(&new);
        let old = &mut self.network.devices[id.index()];
        (old.span, old.chains, old.pipeline, old.control) = (new.span, new.chains, new.pipeline, new.control);
        (old.definitions, old.references, old.unread) = (new.definitions, new.references, new.unread);
        (old.tunnels, old.tunnels_known, old.doubted_subnets) =
            (new.tunnels, new.tunnels_known, new.doubted_subnets);
        self.unread_lines.take();
    }

    /// Moves the spans of a device's interfaces and routes with their lines.
    pub(super) fn follow_device(&mut self, watch: &mut Watch, draft: &Draft, id: DeviceId) {
        let device = &mut self.network.devices[id.index()];
        for interface in &mut device.interfaces {
            draft.shift(&mut interface.span);
            interface.addresses.iter_mut().for_each(|own| draft.shift(&mut own.span));
        }
        for table in &mut device.tables {
            table.gaps.iter_mut().for_each(|gap| draft.shift_unknown(&mut gap.cause));
            for route in &mut table.routes {
                draft.shift(&mut route.span);
                if let Target::Unknown(unknown) = &mut route.target {
                    draft.shift_unknown(unknown);
                }
            }
        }
        watch.spans_mut(id).iter_mut().for_each(|span| draft.shift(span));
        let fibs = self.forwarding.get_mut().into_iter().flat_map(|own| &mut own.fibs[id.index()]);
        let runs = fibs.flat_map(|fib| fib.runs.iter_mut().flatten());
        runs.filter_map(|run| run.span.as_mut()).for_each(|span| draft.shift(span));
    }

    /// Counts the lines again, and keeps each assumption on the line that it was made for.
    pub(super) fn follow_lines(&mut self, draft: &Draft) {
        for Splice { removed, added, .. } in &draft.splices {
            self.lines = (self.lines + added.lines as usize).saturating_sub(removed.lines as usize);
        }
        let subjects = self.intent.assumptions.0.iter_mut().map(|assumption| &mut assumption.subject);
        for subject in subjects.filter(|subject| subject.file == Some(draft.file)) {
            // No line has the number 0.
            subject.line = subject.line.map(|line| draft.moved_line(line).unwrap_or(0));
        }
    }

    /// Whether a route of the device is unknown because of a line of the file.
    pub(super) fn has_unknown_route(&self, device: DeviceId, file: FileId) -> bool {
        let fibs = self.dataplane().program(device).fibs;
        let mut ways = fibs.iter().flat_map(|fib| &fib.forwardings).flat_map(|own| &own.ways);
        ways.any(|way| matches!(way, Way::Unknown(unknown) if unknown.span.file == file))
    }
}
