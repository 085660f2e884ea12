//! Unread lines that look like slips of the hand: a misspelt keyword, a broken value, or words too many.
//!
//! A reader confines an unknown line to the place where it stands. A slip was meant as a line that we know, and so
//! may have been an address, a route or a rule. Whatever that could change is unknown, on neighbours too.

use std::sync::Arc;

use netproof_model::control::{Term, Then};
use netproof_model::{Action, Chain, Device, Network, Role, Route, Rule, TableId, Target, Unknown, unknown};
use netproof_sets::{Address, Addresses, Family, Prefix};
use netproof_source::{SourceFile, Sources, Span};

use crate::partial;
use crate::shared::gaps::{add_gap, doubt_every_packet};

/// How a reader's reason begins for a line that it knows to be one, such as a command with words left over.
pub const MALFORMED: &str = "this line is malformed";

#[rustfmt::skip]
const OF_LINKS: &[&str] = &[
    "interface", "interfaces", "iface", "address", "inet", "inet6", "nameif", "switchport", "routing-instances", "vrf",
    "management-instance",
];
#[rustfmt::skip]
const OF_ROUTES: &[&str] = &[
    "route", "router", "protocols", "routing-options", "policy-options", "route-map", "prefix-list", "match", "neighbor",
];
const OF_FILTERS: &[&str] = &["access-list", "firewall", "filter"];
/// These stand before the word that says what a line is about.
const LEADING: &[&str] = &["set", "no", "ip", "ipv4", "ipv6", "config", "system"];
#[rustfmt::skip]
const INNER: &[&str] = &[
    "family", "unit", "network", "redistribute", "area", "policy-statement", "route-filter", "term", "security-level",
    "from", "nat", "object", "permit", "deny", "default", "shutdown", "zone-member",
];

/// Each adds to every table of its device, and one is enough to make its answers unknown.
const MAX_SLIPS: usize = 100;
/// How far above a line its section may begin.
const MAX_SECTION_LINES: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Links,
    Routes,
    Filters,
}

struct Slip<'a> {
    span: Span,
    subject: Subject,
    /// Those of the line and of its outermost heading.
    words: Vec<&'a str>,
}

/// Makes unknown what a device's slips could change on it.
pub fn doubt_device(device: &mut Device, sources: &Sources) {
    for slip in slips(device, sources) {
        let cause = || Unknown::unread(slip.span);
        if slip.subject == Subject::Filters {
            // A route policy may use the list that has lost the line.
            let filters = device.chains.iter().filter(|chain| chain.role == Role::Filter);
            if filters.flat_map(|chain| &chain.rules).all(|rule| rule.span.line != slip.span.line) {
                doubt_policies(device, slip.span);
            }
            doubt_filters(device, &slip);
            continue;
        }
        doubt_steering(device, slip.span);
        doubt_policies(device, slip.span);
        doubt_routes(device, cause);
        // A route map that steers packets may have lost a whole clause.
        let is_named = |chain: &Chain| chain.role != Role::Internal && slip.names(&chain.name);
        if slip.subject == Subject::Links || device.chains.iter().any(is_named) {
            doubt_every_packet(device, cause());
        }
        if slip.subject == Subject::Links {
            doubt_interfaces(device, sources.file(slip.span.file), &slip);
        }
    }
}

fn doubt_interfaces(device: &mut Device, file: &SourceFile, slip: &Slip<'_>) {
    if device.doubted_subnets.is_empty() {
        device.doubted_subnets = stated_addresses(file).map(|(_, subnet)| subnet).collect();
    }
    // The line may have been a `no shutdown`, and a port that is down drops packets before any doubt.
    let above = device.interfaces.iter().map(|own| own.span).filter(|own| *own < slip.span).max();
    let named = |word: &&str| device.find_interface(word).or_else(|| device.interface_by_abbreviation(word));
    let named: Vec<_> = slip.words.iter().filter_map(named).collect();
    for id in device.interface_ids() {
        device.interfaces[id.index()].up |= Some(device[id].span) == above || named.contains(&id);
    }
}

/// A device with a slip may be the next hop, or a protocol's neighbour, of the others on its subnets.
pub fn doubt_neighbors(network: &mut Network, sources: &Sources) {
    for id in network.device_ids() {
        let mut slips = slips(&network[id], sources);
        slips.retain(|slip| slip.subject != Subject::Filters);
        let Some(first) = slips.first() else { continue };
        let stated = stated_addresses(sources.file(first.span.file)).map(|(address, _)| address).collect();
        for other in network.device_ids().filter(|other| *other != id) {
            doubt_neighbor(&mut network.devices[other.index()], &stated, &slips);
        }
    }
}

fn doubt_neighbor(device: &mut Device, stated: &Addresses, slips: &[Slip<'_>]) {
    let is_shared = |own: Prefix| stated.within(own.family(), (own.first(), own.last())).next().is_some();
    let each = device.interfaces.iter().filter(|own| own.up && !own.loopback);
    let each =
        each.flat_map(|own| own.addresses.iter().map(|address| (own.table, address.address, address.subnet)));
    let shared: Vec<_> = each.filter(|(.., subnet)| is_shared(*subnet)).collect();
    for &Slip { span, subject, .. } in slips.iter().filter(|_| !shared.is_empty()) {
        if subject == Subject::Links || device.control.is_dynamic() {
            doubt_routes(device, || Unknown::unread(span));
        }
        for &(table, own, subnet) in shared.iter().filter(|_| subject == Subject::Links) {
            // A subnet's halves go before its connected route.
            let half = |bits| Prefix::new(Address { bits, ..own }, subnet.length() + 1);
            let halves = [subnet.first(), subnet.last()].into_iter().filter_map(half);
            let target = Target::Unknown(Arc::new(Unknown::unread(span)));
            let route = |prefix| Route { prefix, target: target.clone(), preference: 0, span };
            device.tables[table.index()]
                .routes
                .extend(halves.filter(|half| *half != Prefix::host(own)).map(route));
        }
    }
}

fn slips<'a>(device: &Device, sources: &'a Sources) -> Vec<Slip<'a>> {
    let each = device.unread.iter().filter(|own| !partial::is_noted_at(own)).filter_map(|unread| {
        let (text, span) = (&sources.file(unread.span.file).text, unread.span);
        let start = text.get(..span.start as usize)?.rfind('\n').map_or(0, |at| at + 1);
        let (line, is_malformed) = (text[start..].lines().next()?, unread.reason.starts_with(MALFORMED));
        let is_malformed = is_malformed || is_garbled_hook(line);
        let is_wrong = |word| is_broken_value(word) || misspelt(word).is_some();
        (is_malformed || has_one_form(line) || words(line).any(is_wrong)).then_some((
            span,
            &text[..start],
            line,
            is_malformed,
        ))
    });
    let slips = each.take(MAX_SLIPS).filter_map(|(span, above, line, is_malformed)| {
        let is_outermost = |own: &&str| own.starts_with(|c: char| c.is_ascii_alphanumeric());
        let heading =
            above.lines().rev().take(MAX_SECTION_LINES).find(is_outermost).filter(|_| !is_outermost(&line));
        let stated = heading.and_then(subject).or_else(|| subject(line));
        let subject = stated.or(is_malformed.then_some(Subject::Links))?;
        Some(Slip { span, subject, words: words(line).chain(heading.into_iter().flat_map(words)).collect() })
    });
    slips.collect()
}

/// Every sound form of these commands is read.
fn has_one_form(line: &str) -> bool {
    match words(line).take(4).collect::<Vec<_>>()[..] {
        ["ip" | "ipv4" | "ipv6", "address", value, ..] => value.starts_with(|c: char| c.is_ascii_digit()),
        ["zone-member", ..] => true,
        ["route-target", _, value, _] => value.contains(':'),
        ["vrf", "definition" | "context" | "instance", _, _] => true,
        ["address", value, _, ..] => value.contains('/') && !line.contains([';', '{']),
        ["route-map", _, "permit" | "deny", ..] | ["ip", "access-list", "extended" | "standard", _] => true,
        _ => false,
    }
}

/// As `tpye nat hook prerouting priority 0`, without which an nftables chain sees no packet.
fn is_garbled_hook(line: &str) -> bool {
    let sound = words(line).step_by(2).zip(["type", "hook", "priority"]).filter(|(word, own)| word == own);
    sound.count() == 2 && !line.contains("device")
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || ";{}\",".contains(c)).filter(|word| !word.is_empty())
}

fn keywords() -> impl Iterator<Item = &'static str> {
    [OF_LINKS, OF_ROUTES, OF_FILTERS, LEADING, INNER].into_iter().flatten().copied()
}

/// Names and other keywords mostly differ at an end, as `vlan1` and `ipx` do.
pub fn is_one_letter_off(word: &str, keyword: &str) -> bool {
    let ends = |own: &str| {
        [own.bytes().next(), own.bytes().last()].map(|end| end.map(|own| own.to_ascii_lowercase()))
    };
    keyword.len().abs_diff(word.len()) <= 1
        && ends(keyword) == ends(word)
        && strsim::osa_distance(keyword, &word.to_lowercase()) == 1
}

/// The keyword that a word was meant as.
pub fn misspelt(word: &str) -> Option<&'static str> {
    /// Sound words that are one letter from a keyword.
    const LOOKALIKES: [&str; 7] = ["igp", "isp", "ipp", "sit", "sent", "net", "not"];
    let is_sound = || keywords().chain(LOOKALIKES).any(|own| own.eq_ignore_ascii_case(word));
    keywords().find(|own| is_one_letter_off(word, own)).filter(|_| !is_sound())
}

fn as_meant(word: &str) -> Option<&'static str> {
    keywords().find(|own| own.eq_ignore_ascii_case(word)).or_else(|| misspelt(word))
}

/// As `10.0.0.300/24`, `2001:db8::1::2` and `1o0`.
pub fn is_broken_value(word: &str) -> bool {
    let (value, is_digit) = (word.split('/').next().unwrap_or(word), |c: char| c.is_ascii_digit());
    let is_like_address =
        value.contains("::") || value.starts_with(is_digit) && value.matches('.').count() == 3;
    let middle = value.trim_matches(is_digit);
    let is_like_number = value.starts_with(is_digit) && value.ends_with(is_digit) && middle.len() == 1;
    is_like_address && !value.contains('-') && value.parse::<Address>().is_err()
        || is_like_number && middle.starts_with(char::is_alphabetic) && !value.starts_with("0x")
}

fn subject(line: &str) -> Option<Subject> {
    let word = words(line).find(|word| as_meant(word).is_none_or(|own| !LEADING.contains(&own)))?;
    match as_meant(word) {
        Some(own) if OF_LINKS.contains(&own) => Some(Subject::Links),
        Some(own) if OF_ROUTES.contains(&own) => Some(Subject::Routes),
        Some(own) if OF_FILTERS.contains(&own) => Some(Subject::Filters),
        _ => None,
    }
}

/// The addresses on the lines that give an interface one, each with its subnet. A broken address stands for all
/// that begin as it does, and so does one whose mask is not beside it.
fn stated_addresses(file: &SourceFile) -> impl Iterator<Item = (Prefix, Prefix)> {
    let gives_address = |line: &&str| {
        words(line).any(|word| matches!(as_meant(word), Some("address" | "inet" | "inet6")))
            || words(line).take(2).eq(["set", "ip"])
    };
    let stated = |(word, next): (&str, &str)| {
        let (value, length) = word.split_once('/').unwrap_or((word, ""));
        let address = Prefix::parse(value).or_else(|| match value.split_once("::") {
            Some((start, _)) => Prefix::parse(&format!("{start}::/64")),
            None => Prefix::parse(&format!("{}.0/24", value.rsplit_once('.')?.0)),
        })?;
        let length = length.parse().ok().or_else(|| next.parse::<Address>().ok()?.mask_length());
        let length = length.filter(|length| *length >= 8).unwrap_or(address.family().bits() / 2);
        Some((address, Prefix::new(address.network(), length.min(address.length()))?))
    };
    let lines = file.text.lines().filter(gives_address);
    let all = lines.flat_map(|line| words(line).zip(words(line).skip(1).chain([""]))).filter_map(stated);
    let is_mask = |own: Address| own.mask_length().is_some_and(|length| !(1..8).contains(&length));
    let is_special = move |own: Address| own.is_link_local() || own.is_loopback() || is_mask(own);
    all.filter(move |(own, _)| !is_special(own.network()))
}

fn doubt_routes(device: &mut Device, cause: impl Fn() -> Unknown) {
    for table in (0..device.tables.len()).map(TableId::new) {
        Family::BOTH.into_iter().for_each(|family| add_gap(device, table, Prefix::all(family), cause()));
    }
}

impl Slip<'_> {
    /// A broken number may be meant as a list's.
    fn names(&self, name: &str) -> bool {
        self.words.iter().any(|word| *word == name || is_broken_value(word) && word.starts_with(name))
    }
}

fn doubt_filters(device: &mut Device, slip: &Slip<'_>) {
    let named =
        device.chains.iter_mut().filter(|chain| chain.role == Role::Filter && slip.names(&chain.name));
    for chain in named.filter(|chain| chain.rules.iter().all(|rule| rule.span.line != slip.span.line)) {
        let cause = Unknown::unread(slip.span);
        let at = chain.rules.iter().take_while(|rule| !rule.implicit && rule.span < slip.span).count();
        chain.rules.insert(
            at,
            Rule::implicit(unknown(cause.clone()), Action::Undecided(Arc::new(cause)), slip.span),
        );
    }
}

/// A route map that steers packets is a chain, whose clause above the slip may have lost a condition.
fn doubt_steering(device: &mut Device, span: Span) {
    for chain in device.chains.iter_mut().filter(|chain| chain.role != Role::Internal) {
        let next = chain.rules.iter().position(|rule| !rule.implicit && rule.span > span);
        if let Some(clause) = next.and_then(|next| chain.rules.get_mut(next.checked_sub(1)?)) {
            clause.when = clause.when.clone().and(unknown(Unknown::unread(span)));
        }
    }
}

/// A list that a policy names may be at fault too, so each policy is in doubt.
fn doubt_policies(device: &mut Device, span: Span) {
    for policy in &mut device.control.policies {
        for term in &mut policy.terms {
            if let Then::Skip(position) = &mut term.then {
                *position += 1;
            }
        }
        policy.terms.insert(0, Term::unknown(Arc::new(Unknown::unread(span))));
    }
}
