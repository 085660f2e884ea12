//! Commands to an [`IosConfig`].
//!
//! Each reader takes the lower-case words of a line, without a leading `no`, and returns `None` if
//! the line is not one of its commands.

mod access_list;
mod capture;
mod crypto;
mod entry;
mod firewall;
mod global;
mod groups;
mod harmless;
mod headless;
mod interface;
mod management;
mod maps;
mod nat;
mod route_map;
mod router;
mod routes;
mod standby;
mod unmodelled;

use netproof_model::{Reference, Unread, header};
use netproof_sets::{Family, Formula, Test};
use netproof_source::{Line, SourceFile, Span};

pub use self::capture::commands;
use super::config::{Direction, Hazard, IosConfig, Name, kind};
use super::flavor::Flavor;
use super::interface_name;
use super::protocols::Kind;
use crate::cisco::routing::{ClauseId, Command, Filters, ListId};
use crate::cisco::{Folded, Words, ipsec};
use crate::slips::{MALFORMED, is_one_letter_off, misspelt};

pub fn parse<'a>(file: &'a SourceFile, text: &'a Folded) -> (IosConfig<'a>, Filters<'a>) {
    let mut parser = parser(file, text, Flavor::detect(capture::commands(file, text)));
    parser.open_headless_list(file);
    let mut words = Vec::new();
    for line in capture::commands(file, text) {
        words.clear();
        words.extend(line.text.split_ascii_whitespace().take_while(|word| !word.starts_with('!')));
        parser.line(line, &words);
    }
    (parser.config, parser.filters)
}

/// For commands that are split into words already.
pub fn replay<'a>(
    file: &SourceFile,
    text: &'a Folded,
    flavor: Flavor,
    commands: impl Iterator<Item = (Line<'a>, Vec<&'a str>)>,
) -> (IosConfig<'a>, Filters<'a>) {
    let mut parser = parser(file, text, flavor);
    commands.for_each(|(line, words)| parser.line(line, &words));
    (parser.config, parser.filters)
}

fn parser<'a>(file: &SourceFile, text: &'a Folded, flavor: Flavor) -> Parser<'a> {
    Parser {
        text,
        config: IosConfig { flavor, ..IosConfig::default() },
        filters: Filters::new(text, flavor.conventions()),
        span: file.head(),
        indent: 0,
        negated: false,
        mode: Mode::Preamble,
        block_indent: 0,
        block_closed: true,
        indents_blocks: false,
        follows_stray: false,
        is_listing: false,
        selected: Vec::new(),
        named_by_ranges: 0,
        subblock_indent: None,
        group: ("", ""),
        inner: Vec::new(),
    }
}

/// The block that is open. A number is a position in the configuration's list of such things.
#[derive(Clone, Copy, Debug)]
enum Mode<'a> {
    /// No command has been seen yet, so text is a title.
    Preamble,
    Global,
    /// After a harmless command, whose settings may follow on indented lines.
    Settings,
    /// A harmless or unread block.
    Skipped,
    /// For the interfaces in [`Parser::selected`].
    Interface,
    AccessList(usize, Family),
    Group(usize),
    TimeRange(usize),
    Vrf(&'a str),
    Router(Kind, usize),
    /// The block of a routing protocol that is not simulated.
    Unsimulated,
    PeerFilter(usize),
    KeyChain,
    RouteList(ListId),
    RouteMap(usize, u32, ClauseId),
    ClassMap(usize),
    PolicyMap(usize),
    Crypto(usize, ipsec::Kind),
    ZonePair(usize),
    Terminal(usize),
    ControlPlane,
    /// Of those VLANs, or else of every port.
    SharedSettings(Option<&'a str>),
}

struct Parser<'a> {
    text: &'a Folded<'a>,
    config: IosConfig<'a>,
    filters: Filters<'a>,
    /// Of the line being read, as are the next two.
    span: Span,
    indent: usize,
    negated: bool,
    mode: Mode<'a>,
    block_indent: usize,
    /// Whether a line that is not indented is unlikely to belong to the block.
    block_closed: bool,
    /// Whether the latest block that had lines indented them.
    indents_blocks: bool,
    /// The line above is not known, and so heads this one if this is indented.
    follows_stray: bool,
    /// Whether the latest access list is in the output of `show access-lists`.
    is_listing: bool,
    selected: Vec<usize>,
    /// How many interfaces the ranges so far have stood for.
    named_by_ranges: usize,
    /// Of a line that opened a block within an interface.
    subblock_indent: Option<usize>,
    /// The HSRP or VRRP group that was last named.
    group: super::protocols::Group<'a>,
    /// The open blocks within a `router` or VRF block.
    inner: Vec<router::Inner<'a>>,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: Line, words: &[&'a str]) {
        (self.span, self.indent) = (line.span, line.indent);
        self.negated = matches!(words, ["no" | "default", _, ..]);
        let words = &words[usize::from(self.negated)..];
        let indented = line.indent > self.block_indent && !matches!(self.mode, Mode::Preamble);
        if std::mem::take(&mut self.follows_stray) && indented {
            (self.mode, self.block_closed) = (Mode::Skipped, true);
        }
        match words {
            [] => self.block_closed |= !indented,
            ["exit"] if self.exit_inner() => {}
            ["exit"] if indented => self.block_closed = true,
            ["exit" | "end"] => self.enter(Mode::Global),
            [word, ..] if word.starts_with("end!") => self.enter(Mode::Global),
            _ if indented => self.indented_line(words),
            _ => self.unindented_line(words),
        }
    }

    /// Like the device, tries a line that its block does not know as a global command.
    fn indented_line(&mut self, words: &[&'a str]) {
        let skip = |parser: &mut Self| match parser.mode {
            _ if is_always_global(words) => None,
            Mode::Router(kind, _) => {
                parser.unknown_routing_line(kind, words);
                Some(())
            }
            _ => parser.unmodelled_block_line(),
        };
        if self.block_command(words).or_else(|| skip(self)).is_some() {
            (self.block_closed, self.indents_blocks) = (true, true);
        } else if self.global_command(words).is_none() {
            self.unknown_in_block(words);
        }
    }

    /// Pasted text may have lost its indentation, so such a line can still belong to the block.
    fn unindented_line(&mut self, words: &[&'a str]) {
        let is_flat = !self.block_closed && !self.indents_blocks;
        let has_left_block = self.block_closed && (self.indents_blocks || harmless::BLOCKS.begin(words));
        // NX-OS writes a VRF's routes just like the global ones.
        let prefers_block =
            is_flat && self.config.flavor == Flavor::Nxos && matches!(self.mode, Mode::Vrf(_));
        if prefers_block && self.block_command(words).is_some()
            || self.global_command(words).is_some()
            || has_left_block && self.harmless_global(words).is_some()
        {
            return;
        }
        if self.block_command(words).is_some() {
            (self.block_closed, self.indents_blocks) = (false, false);
            return;
        }
        // Its lines must not count for the block above.
        if misspelt(words[0]).is_some_and(|meant| matches!(meant, "interface" | "router" | "route-map")) {
            self.unread(MALFORMED);
            return self.enter(Mode::Skipped);
        }
        let opens_block =
            harmless::BLOCKS.begin(words) && !matches!(self.mode, Mode::Router(..) | Mode::Unsimulated);
        if is_flat && !opens_block && !is_rule(words) && self.unmodelled_block_line().is_some()
            || self.harmless_global(words).is_some()
        {
            return;
        }
        if is_flat { self.unknown_in_block(words) } else { self.unknown_global(words) }
    }

    fn block_command(&mut self, words: &[&'a str]) -> Option<()> {
        match self.mode {
            Mode::Preamble | Mode::Global | Mode::Settings | Mode::Skipped => None,
            Mode::Interface => self.interface_command(words),
            Mode::AccessList(list, family) => self.access_list_command(list, family, words),
            Mode::Group(group) => self.group_command(group, words),
            Mode::TimeRange(range) => self.time_range_command(range, words),
            Mode::Vrf(vrf) => self.vrf_command(vrf, words),
            Mode::Router(kind, process) => self.router_command(kind, process, words),
            Mode::Unsimulated => self.unsimulated_command(words),
            Mode::PeerFilter(filter) => self.peer_filter_command(filter, words),
            Mode::KeyChain => self.key_chain_command(words),
            Mode::RouteList(list) => self.filters.list_entry(list, self.command(words)),
            Mode::RouteMap(map, sequence, clause) => self.route_map_line(map, sequence, clause, words),
            Mode::ClassMap(map) => self.class_map_command(map, words),
            Mode::PolicyMap(map) => self.policy_map_command(map, words),
            Mode::Crypto(section, kind) => self.crypto_command(section, kind, words),
            Mode::Terminal(terminal) => self.terminal_command(terminal, words),
            Mode::ZonePair(pair) => self.zone_pair_command(pair, words),
            Mode::ControlPlane => self.control_plane_command(words),
            Mode::SharedSettings(vlans) => self.shared_setting(vlans, words),
        }
    }

    /// Skips the line if its block is one in which only the commands that are read matter.
    fn unmodelled_block_line(&mut self) -> Option<()> {
        matches!(
            self.mode,
            Mode::Skipped
                | Mode::Unsimulated
                | Mode::KeyChain
                | Mode::Crypto(..)
                | Mode::Terminal(_)
                | Mode::SharedSettings(_)
        )
        .then(|| self.skip())
    }

    fn harmless_global(&mut self, words: &[&'a str]) -> Option<()> {
        // Such a line applies a feature to an interface.
        if matches!(words, ["ip" | "ipv6" | "mac", .., "in" | "out"]) {
            return None;
        }
        let opens_block = harmless::BLOCKS.begin(words);
        (opens_block || harmless::GLOBAL.begin(words)).then(|| {
            if !matches!(words, ["vlan" | "line" | "version" | "spanning-tree", ..]) {
                self.skip();
            }
            self.enter(if opens_block { Mode::Skipped } else { Mode::Settings });
        })
    }

    fn unknown_in_block(&mut self, words: &[&'a str]) {
        match self.mode {
            Mode::Interface => self.unknown_interface_command(words),
            Mode::AccessList(list, _) => self.unknown_entry(list, None),
            Mode::Group(group) => self.unknown_member(group),
            Mode::Router(kind, _) if !is_rule(words) => self.unknown_routing_line(kind, words),
            Mode::RouteList(list) if self.indent > self.block_indent => {
                self.filters.unread_entry(list, self.span)
            }
            Mode::RouteMap(..) if self.indent > self.block_indent && !is_rule(words) => {
                self.unread(MALFORMED)
            }
            Mode::ClassMap(map) if self.indent > self.block_indent && !is_rule(words) => {
                self.unknown_match(map)
            }
            Mode::PolicyMap(map) => self.unknown_class_action(map),
            Mode::Vrf(vrf) if self.indent > self.block_indent => self.unknown_vrf_line(vrf),
            Mode::Settings if self.indent > self.block_indent && !is_rule(words) => self.skip(),
            _ => self.harmless_global(words).unwrap_or_else(|| self.unknown_global(words)),
        }
    }

    fn unknown_global(&mut self, words: &[&'a str]) {
        let is_command = is_rule(words) || matches!(words, ["ip" | "ipv6", ..]);
        if matches!(self.mode, Mode::Preamble) && !is_command {
            return;
        }
        // Turning off something that is not modelled leaves the device as modelled.
        if self.negated && !is_command {
            return self.skip();
        }
        let hazard = self.hazard(words, "this command is not known");
        self.config.hazards.push(hazard);
        // The line may open a block, or be noise within the open one. Staying in a block that is read
        // loses none of its lines, and those of a new block are unread there.
        let opens_list = words.get(1).is_some_and(|own| misspelt(own).unwrap_or(own) == "access-list");
        let is_open = !self.block_closed && self.indent <= self.block_indent;
        match self.mode {
            Mode::AccessList(..) | Mode::Interface | Mode::Group(_) if !opens_list => {}
            Mode::RouteMap(..) | Mode::ClassMap(_) | Mode::ZonePair(_) if !opens_list && is_open => {
                self.follows_stray = true
            }
            _ => self.enter(Mode::Skipped),
        }
        self.block_closed = true;
    }

    fn enter(&mut self, mode: Mode<'a>) {
        self.mode = mode;
        self.block_indent = self.indent;
        self.block_closed = matches!(mode, Mode::Global | Mode::Settings);
        self.subblock_indent = None;
        self.inner.clear();
    }

    fn command<'w>(&self, words: &'w [&'a str]) -> Command<'w, 'a> {
        Command { words, negated: self.negated, span: self.span }
    }

    fn skip(&mut self) {
        self.config.uninterpreted.push(self.span);
    }

    fn unread(&mut self, reason: &str) {
        self.skip();
        let reflects = |word: &str| word == "reflect" || is_one_letter_off(word, "reflect");
        self.config.has_unread_reflection |=
            self.text.lower(self.span).split_ascii_whitespace().any(reflects);
        self.config.unread.push(Unread { span: self.span, reason: reason.to_owned() });
    }

    /// Lists the line as unread. It may do anything to the packets of the family that it names.
    fn hazard(&mut self, words: &[&str], reason: &str) -> Hazard {
        self.unread(reason);
        let family = words.first().and_then(|word| family(word));
        let packets = family.map_or(Formula::TRUE, |family| header(Test::family(family)));
        Hazard { only_drops: false, packets, direction: None, vlans: None, span: self.span }
    }

    fn name(&self, word: &'a str) -> Name<'a> {
        Name { text: self.text.original(word), span: self.span }
    }

    /// Reads the name of an interface. A sketch may have declared one whose name has no number.
    fn interface_named(&self, words: &mut Words<'_, 'a>) -> Option<String> {
        let declared = |word: &'a str| {
            let name = word.starts_with(char::is_alphabetic).then(|| self.name(word).text.to_owned())?;
            self.config.interfaces.get(&name).map(|_| name)
        };
        interface_name::read(words, self.text, self.config.flavor).or_else(|| words.read(declared))
    }

    fn only_interface(&self, words: &[&'a str]) -> Option<String> {
        Words::whole(words, |words| self.interface_named(words))
    }

    /// Records the definition or, after `no`, forgets it.
    fn define(&mut self, kind: &'static str, word: &'a str) -> &'a str {
        let Name { text, span } = self.name(word);
        if self.negated {
            self.config.definitions.remove(&(kind, text));
        } else {
            self.config.definitions.open((kind, text), || span);
        }
        text
    }

    /// A use of an access list as a filter. `if_undefined` is what IOS does.
    fn refer_to_filter(&mut self, family: Family, word: &'a str, if_undefined: &'static str) -> Name<'a> {
        let effect = if self.config.flavor == Flavor::Ios {
            if_undefined
        } else {
            "the device may permit every packet"
        };
        self.refer(kind::access_list(family), word, effect)
    }

    fn refer(&mut self, kind: &'static str, word: &'a str, if_undefined: &'static str) -> Name<'a> {
        let name = self.name(word);
        if !self.negated {
            let if_undefined = Some(if_undefined);
            self.config.references.push(Reference {
                kind,
                name: name.text.to_owned(),
                span: name.span,
                if_undefined,
            });
        }
        name
    }
}

/// No block has such a line, however it is indented.
fn is_always_global(words: &[&str]) -> bool {
    matches!(
        words,
        ["access-list" | "route-map", _, "permit" | "deny", ..]
            | ["ip" | "ipv6", "access-list" | "route" | "nat", ..]
    )
}

fn is_rule(words: &[&str]) -> bool {
    matches!(words, ["permit" | "deny", ..] | [_, "permit" | "deny", ..])
}

fn family(word: &str) -> Option<Family> {
    match word {
        "ip" | "ipv4" => Some(Family::V4),
        "ipv6" => Some(Family::V6),
        _ => None,
    }
}

fn direction(word: &str) -> Option<Direction> {
    match word {
        "in" | "input" => Some(Direction::In),
        "out" | "output" => Some(Direction::Out),
        _ => None,
    }
}
