//! Sorts a file's lines into blocks as vtysh does: by their words, and not by their indentation.

use std::ops::Range;

use netproof_source::{Line, SourceFile, Span};

use crate::cisco::routing::Command;
use crate::cisco::{Folded, Phrases, typed_line};
use crate::slips::misspelt;

/// Lines that change no route, wherever they stand.
static IDLE: Phrases = Phrases::new(
    "log, debug, service, username, password, enable, banner, agentx, domainname, end, allow-external-route-update,
    allow-reserved-ranges, building configuration..., current configuration:, configure, conf t, write, do, terminal,
    zebra, fpm, nexthop-group keep, bgp route-map delay-timer, bgp update-delay, bgp graceful-restart,
    bgp graceful-restart-disable, bgp send-extra-data, bgp input-queue-limit, bgp output-queue-limit, bgp session-dscp,
    bgp community alias, dump bgp, mac access-list, ip pim, ipv6 pim, ip igmp, ipv6 mld, ip msdp, ip mroute, ipv6 mroute,
    ip multicast, ip ssmpingd, evpn mh, vrrp default, log-adjacency-changes, router zebra, exec-timeout,
    access-class, ipv6 access-class, login, anonymous restricted",
);

/// Lines that end the block before them.
static GLOBAL: Phrases = Phrases::new(
    "frr, hostname, ip forwarding, ipv6 forwarding, ip prefix-list, ipv6 prefix-list, access-list, ipv6 access-list,
    bgp community-list, bgp extcommunity-list, bgp large-community-list, bgp as-path, ip community-list,
    ip extcommunity-list, ip large-community-list, ip as-path",
);

/// As [`GLOBAL`], except in a `vrf` block.
static OF_A_VRF: Phrases = Phrases::new(
    "ip route, ipv6 route, ip protocol, ipv6 protocol, ip nht, ipv6 nht, ip router-id, ipv6 router-id, ip import-table",
);

/// Blocks that change no route. Key chains, policy routing and RPKI count where they are used.
static IDLE_BLOCKS: Phrases =
    Phrases::new("key chain, rpki, nexthop-group, pbr-map, router pim, router pim6");

pub struct Statement {
    words: Range<usize>,
    negated: bool,
    pub span: Span,
}

pub struct Block {
    pub head: Statement,
    pub body: Vec<Statement>,
}

#[derive(Default)]
pub struct Sections<'a> {
    /// In lower case.
    words: Vec<&'a str>,
    /// What comes before FRR's part of a Cumulus file.
    pub interfaces_file: Vec<Statement>,
    pub globals: Vec<Statement>,
    blocks: Vec<Block>,
    /// Lines that change no route, and may still name a list.
    skipped: Vec<Statement>,
    /// Whether a line of FRR's own has been indented.
    indents: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    InterfacesFile,
    Top,
    Block,
    Vrf,
    /// Whether its lines are indented.
    IdleBlock(bool),
}

impl<'a> Sections<'a> {
    pub fn new(file: &'a SourceFile, text: &'a Folded) -> Sections<'a> {
        let mut sections = Sections::default();
        let mut place = if file.text.contains("iface ") { Place::InterfacesFile } else { Place::Top };
        for line in file.lines().filter(|line| !line.text.is_empty() && !line.text.starts_with(['!', '#'])) {
            let Some(line) = typed_line(Line { text: text.lower(line.span), ..line }) else { continue };
            let start = sections.words.len();
            sections.words.extend(line.text.split_ascii_whitespace());
            let negated = sections.words.get(start) == Some(&"no");
            let words = start + usize::from(negated)..sections.words.len();
            place = sections.add(Statement { words, negated, span: line.span }, place, line.indent > 0);
        }
        sections
    }

    fn add(&mut self, statement: Statement, place: Place, indented: bool) -> Place {
        let words = &self.words[statement.words.clone()];
        let opens = match words {
            // In `router ospf6`.
            ["interface", _, "area", _] => None,
            // It is mostly empty, and its few commands are idle wherever they stand.
            ["line", "vty"] => Some(Place::IdleBlock(true)),
            _ if IDLE_BLOCKS.begin(words) || (words == ["bfd"] && !indented) => Some(Place::IdleBlock(false)),
            ["vrf", _] if place != Place::InterfacesFile => Some(Place::Vrf),
            ["interface" | "route-map", _, ..] if words[1] != "vpn" => Some(Place::Block),
            ["router", ..] | ["mpls", "ldp"] | ["segment-routing"] | ["l2vpn", _, "type", ..] => {
                Some(Place::Block)
            }
            _ => None,
        };
        self.indents |= indented && place != Place::InterfacesFile;
        let is_stray =
            || opens.is_none() && !indented && words.first().is_some_and(|own| misspelt(own).is_some());
        let is_global = GLOBAL.begin(words) || is_stray() || (place != Place::Vrf && OF_A_VRF.begin(words));
        match (opens, place) {
            (_, Place::InterfacesFile) if words.len() == 1 => self.interfaces_file.push(statement),
            _ if words.first() == Some(&"description") => {}
            _ if IDLE.begin(words) => self.skipped.push(statement),
            (Some(inside @ Place::IdleBlock(_)), _) => {
                self.skipped.extend((words.first() == Some(&"key")).then_some(statement));
                return inside;
            }
            (Some(inside), _) if !statement.negated || words[0] == "route-map" => {
                self.blocks.push(Block { head: statement, body: Vec::new() });
                return inside;
            }
            (None, Place::InterfacesFile) if !is_global => self.interfaces_file.push(statement),
            (_, Place::IdleBlock(was_indented))
                if !is_global && (indented || !was_indented && !self.indents || words == ["exit"]) =>
            {
                let ends = words == ["exit"] && !indented;
                self.skipped.push(statement);
                return if ends { Place::Top } else { Place::IdleBlock(indented) };
            }
            (_, Place::Top | Place::Vrf | Place::IdleBlock(_))
                if matches!(words, ["exit" | "exit-vrf" | "quit"]) =>
            {
                return Place::Top;
            }
            (None, Place::Block | Place::Vrf) if !is_global => {
                let Some(block) = self.blocks.last_mut() else { return place };
                // In `router bgp`, `exit` may leave an address family.
                if words != ["exit"] || self.words.get(block.head.words.start + 1) == Some(&"bgp") {
                    block.body.push(statement);
                }
            }
            _ => {
                self.globals.push(statement);
                return Place::Top;
            }
        }
        place
    }

    pub fn command(&self, statement: &Statement) -> Command<'_, 'a> {
        Command {
            words: &self.words[statement.words.clone()],
            negated: statement.negated,
            span: statement.span,
        }
    }

    pub fn commands<'s>(
        &'s self,
        statements: &'s [Statement],
    ) -> impl Iterator<Item = Command<'s, 'a>> + Clone {
        statements.iter().map(|statement| self.command(statement))
    }

    /// The blocks that begin with that word, or with `router` and that word.
    pub fn blocks_of(&self, kind: &'static str) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| self.kind(block) == kind)
    }

    pub fn unmodelled_blocks(&self) -> impl Iterator<Item = &Block> {
        const MODELLED: [&str; 7] = ["interface", "route-map", "vrf", "bgp", "ospf", "ospf6", "isis"];
        self.blocks.iter().filter(|block| !MODELLED.contains(&self.kind(block)))
    }

    /// The first lines of protocols that have words left over.
    pub fn malformed_heads(&self) -> impl Iterator<Item = Span> {
        let is_malformed = |block: &&Block| match self.command(&block.head).words {
            [.., "vrf" | "view" | "as-notation", _] => false,
            ["router", "bgp" | "ospf" | "ospf6" | "isis", _, _, ..] => true,
            _ => false,
        };
        self.blocks.iter().filter(is_malformed).map(|block| block.head.span)
    }

    fn kind(&self, block: &Block) -> &'a str {
        match *self.command(&block.head).words {
            ["router", kind, ..] | [kind, ..] => kind,
            [] => "",
        }
    }

    /// In order, among them the headings and lines of key chains.
    pub fn skipped(&self) -> impl Iterator<Item = Command<'_, 'a>> {
        self.commands(&self.skipped)
    }

    /// Every line that could use a list or a route map.
    pub fn users(&self) -> impl Iterator<Item = Command<'_, 'a>> {
        let bodies = self.blocks.iter().flat_map(|block| &block.body);
        bodies.chain(&self.skipped).map(|statement| self.command(statement))
    }

    /// The first line of a Cumulus file.
    pub fn host_name(&self) -> Option<&'a str> {
        match *self.command(self.interfaces_file.first()?).words {
            [name] => Some(name),
            _ => None,
        }
    }
}
