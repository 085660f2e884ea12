//! The mistakes of one line. Other lines keep their numbers, except below an inserted one.

use std::net::Ipv4Addr;
use std::ops::Range;

use fastrand::Rng;

use super::{replaced, spliced, words};
use crate::outline;

/// No dialect has this word.
pub const NONSENSE: &str = "frobnicate";

/// Only these are misspelt, since a misspelt name is just another configuration.
const KEYWORDS: &str = "accept access-class access-group access-list action activate additive address address-book \
    address-family address-set aggregate aggregate-address any any4 any6 application applications apply-groups area \
    as-path autonomous-system bgp chain channel-group community community-list confederation config continue cost ct \
    daddr default-information default-originate deny destination destination-address destination-port device disable \
    discard distance distribute-list dnat dport drop dst dstaddr dstintf dynamic edit eigrp encapsulation eq established \
    exact except export extended family filter firewall from from-zone gateway ge group group-object gt hook host icmp \
    icmp-type icmpv6 iif iifname import in inet inet6 input inside interface interfaces ip ip6 ipv4 ipv6 isis jump le \
    local-as local-preference lt mask masquerade match maximum-paths member meta metric nameif nat neighbor neq network \
    network-object next-hop next-hop-self no object object-group oif oifname orlonger ospf out output outside overload \
    passive passive-interface peer-as peer-group permit policy policy-statement port port-object preference prefix-list \
    priority proto protocol protocols range redistribute reflect reject remote-as return route route-filter route-map \
    route-reflector-client route-target router routing-options rules saddr secondary security security-level \
    send-community service service-object set shutdown snat source source-address source-port sport srcaddr srcintf \
    standard standby state static status subnet summary-only switchport table tcp tcp-portrange term then to to-zone \
    type udp udp-portrange unit update-source via vlan vrf weight www zone \
    -A -d -i -j -m -o -p -s --comment --ctstate --dport --dports --dst-type --icmp-type --sport --state --to-destination \
    --to-source ACCEPT DNAT DROP ESTABLISHED MASQUERADE NEW REJECT RETURN SNAT";

/// The rest of the line is free text.
const BEFORE_TEXT: &str = "description remark comment comments --comment alias banner --log-prefix prefix password secret \
    key key-string uuid";
/// The next word is a name, whatever it looks like, or a value that bears on no packet.
const BEFORE_NAME: &str = "term edit name nameif hostname host-name filter policy-statement rule rule-set group chain \
    security-zone from-zone to-zone peer-group route-map prefix-list dev mtu qlen";
/// A word that is added to such a line is one more name in a list.
const BEFORE_LIST: &str = "member members srcintf dstintf auto";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Drop,
    Swap,
    Misspell,
    AddOption,
    BreakValue,
    Insert,
}

impl Kind {
    pub const ALL: [Kind; 6] =
        [Kind::Drop, Kind::Swap, Kind::Misspell, Kind::AddOption, Kind::BreakValue, Kind::Insert];
}

pub struct Slip {
    pub text: String,
    /// The word that a garbled line has gained.
    pub word: String,
    /// The other line of a swap.
    pub partner: usize,
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|own| own == word)
}

/// The text without a line and what it heads.
pub fn dropped(lines: &[&str], at: usize) -> String {
    let block = outline::block(lines, at);
    spliced(lines, block.clone(), &vec![""; block.len()])
}

/// `None` if the line does not lend itself to that kind.
pub fn make(kind: Kind, lines: &[&str], at: usize, dialect: &str, rng: &mut Rng) -> Option<Slip> {
    let line = lines[at];
    let plain = |text: String| Slip { text, word: NONSENSE.to_owned(), partner: at };
    let garbled = |range: Range<usize>, word: String| Slip {
        text: spliced(lines, at..at + 1, &[&replaced(line, range, &word)]),
        word,
        partner: at,
    };
    match kind {
        Kind::Drop => Some(plain(dropped(lines, at))),
        Kind::Swap => swap(lines, at, rng),
        Kind::Insert if is_among_names(line) || is_in_banner(&lines[..at]) => None,
        // It is no command, and only its first two numbers count.
        Kind::AddOption | Kind::BreakValue if line.starts_with("ASA Version") => None,
        Kind::Insert => Some(plain(spliced(lines, at..at, &[&unknown_line(line, dialect)]))),
        Kind::Misspell => {
            let word = rng.choice(
                grammar(line).filter(|word| is_among(KEYWORDS, &line[word.clone()])).collect::<Vec<_>>(),
            )?;
            // A letter more is never an abbreviation.
            let middle = word.len().div_ceil(2);
            Some(garbled(word.clone(), replaced(&line[word], middle..middle, "q")))
        }
        Kind::BreakValue => {
            let broken = |word: Range<usize>| Some((word.clone(), broken_value(&line[word])?));
            let (range, word) = rng.choice(grammar(line).filter_map(broken).collect::<Vec<_>>())?;
            Some(garbled(range, word))
        }
        Kind::AddOption => {
            let has = |list: &str| line.split_whitespace().any(|word| is_among(list, word));
            let end = line.trim_end().trim_end_matches([';', '{', ' ']).len();
            // `iptables-restore` reads no further than a chain's counters.
            let is_closed = line.starts_with(':')
                || line.trim_end().ends_with(',')
                || has(BEFORE_TEXT)
                || has(BEFORE_LIST)
                // The rest of the line is a regular expression, which may have spaces.
                || line.contains("community-list expanded")
                || line.contains(['<', '#', '}']);
            let option = format!(" {}{NONSENSE} 7", if dialect == "iptables" { "--" } else { "" });
            (!is_closed).then(|| Slip { word: NONSENSE.to_owned(), ..garbled(end..end, option) })
        }
    }
}

/// What is put before such a line is one more name, or more of a comment or banner.
fn is_among_names(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().collect();
    line.contains("<member>")
        || line.contains("*/")
        || ["* ", "**"].iter().any(|start| line.trim_start().starts_with(start))
        || matches!(words[..], ["set", .., "interface", _, _])
}

/// Whether the last banner above has not yet met its second `^C`.
fn is_in_banner(above: &[&str]) -> bool {
    let start = above.iter().rposition(|line| line.starts_with("banner ") && line.contains("^C"));
    start.is_some_and(|start| above[start..].iter().flat_map(|line| line.matches("^C")).nth(1).is_none())
}

/// The words of a line that are neither names nor free text, as far as the line shows.
fn grammar(line: &str) -> impl Iterator<Item = Range<usize>> {
    let all = words(line);
    let previous = |at: usize| at.checked_sub(1).map_or("", |before| &line[all[before].clone()]);
    let is_quoted = |at: usize| line[..all[at].start].matches('"').count() % 2 == 1;
    let unfree = (0..all.len())
        .take_while(|&at| !is_among(BEFORE_TEXT, previous(at)) && !line[..all[at].end].contains('#'));
    let own: Vec<_> = unfree
        .filter(|&at| !is_among(BEFORE_NAME, previous(at)) && !is_quoted(at))
        .map(|at| all[at].clone())
        .collect();
    own.into_iter()
}

fn broken_value(word: &str) -> Option<String> {
    let (value, length) = word.split_at(word.find('/').unwrap_or(word.len()));
    if value.parse::<Ipv4Addr>().is_ok() {
        Some(format!("{}.300{length}", value.rsplit_once('.')?.0))
    } else if value.parse::<std::net::Ipv6Addr>().is_ok() {
        Some(format!("{value}::g{length}"))
    } else {
        word.parse::<u32>().is_ok().then(|| format!("{word}q0"))
    }
}

/// With a later line or block of the same section that begins alike, since only the order of such things can matter.
fn swap(lines: &[&str], at: usize, rng: &mut Rng) -> Option<Slip> {
    let (first, depth) = (outline::block(lines, at), outline::indent(lines[at]));
    let command = |line: &str| {
        let word = line.split_whitespace().next().unwrap_or_default().to_owned();
        Some(word).filter(|word| depth == 0 && !is_among("permit deny", word))
    };
    let is_within = |&own: &usize| {
        lines[own].trim().is_empty() || outline::indent(lines[own]) >= depth && lines[own] != "COMMIT"
    };
    let is_alike = |&own: &usize| {
        let line = lines[own];
        outline::indent(line) == depth
            && !outline::is_comment(line)
            && !outline::is_closer(line)
            && command(line) == command(lines[at])
    };
    let later: Vec<usize> =
        (first.end..lines.len()).take_while(is_within).filter(is_alike).take(12).collect();
    let second = outline::block(lines, rng.choice(later)?);
    let swapped = [&lines[second.clone()], &lines[first.end..second.start], &lines[first]].concat();
    Some(Slip {
        text: spliced(lines, at..second.end, &swapped),
        word: NONSENSE.to_owned(),
        partner: second.start,
    })
}

/// In the syntax of the line that it goes before.
fn unknown_line(next: &str, dialect: &str) -> String {
    let (margin, rest) = next.split_at(outline::indent(next));
    let start: Vec<&str> = rest.split_whitespace().collect();
    match start[..] {
        [tag, ..] if tag.starts_with('<') => format!("{margin}<{NONSENSE}>7</{NONSENSE}>"),
        ["-A", chain, ..] => format!("-A {chain} -j {}", NONSENSE.to_uppercase()),
        ["set", ..] if dialect == "fortios" => format!("{margin}set {NONSENSE} enable"),
        ["set", ..] if start.len() > 3 => format!("{} {NONSENSE} 7", start[..start.len() - 2].join(" ")),
        _ if matches!(dialect, "junos" | "panos") => format!("{margin}{NONSENSE} 7;"),
        _ => format!("{margin}{NONSENSE} 7"),
    }
}
