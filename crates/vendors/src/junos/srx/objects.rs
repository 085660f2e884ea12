//! Address books and applications.

use netproof_model::{Condition, Unknown, header, unknown};
use netproof_sets::{Address, Family, Field, Formula, Prefix, Test, names};

use super::{Srx, predefined};
use crate::junos::syntax::Node;
use crate::junos::{Lowering, references, values};
use crate::shared::groups::union;

/// The zone whose book is searched before the global one, the name, and the field that it tests.
pub type AddressKey<'a> = (Option<&'a str>, &'a str, Field);

const ADDRESS: [&str; 2] = ["address", "address-set"];
const APPLICATION: [&str; 2] = ["application", "application-set"];

fn find<'a>(book: Option<Node<'a>>, kinds: [&str; 2], name: &str) -> Option<Node<'a>> {
    kinds.into_iter().find_map(|kind| book?.at(&[kind, name]))
}

fn is_set(entry: Node<'_>) -> bool {
    entry.parent().word().ends_with("-set")
}

fn members<'a>(set: Node<'a>, kinds: [&'static str; 2]) -> impl Iterator<Item = Node<'a>> {
    kinds.into_iter().flat_map(move |kind| set.each(&[kind]))
}

fn any_address(name: &str) -> Option<Condition> {
    match name {
        "any" => Some(Formula::TRUE),
        "any-ipv4" => Some(header(Test::family(Family::V4))),
        "any-ipv6" => Some(header(Test::family(Family::V6))),
        _ => None,
    }
}

fn is_built_in(application: &str) -> bool {
    application == "any" || application.starts_with("junos-")
}

impl<'a> Srx<'_, 'a> {
    pub(super) fn add_objects(&mut self) {
        let mut books: Vec<Node> = self.security.each(&["address-book"]).collect();
        for &book in &books {
            self.books.extend(book.each(&["attach", "zone"]).map(|zone| (zone.word(), book)));
        }
        for zone in self.security.each(&["zones", "security-zone"]) {
            self.books.extend(zone.get("address-book").map(|book| (zone.word(), book)));
            books.extend(zone.get("address-book"));
        }
        for entry in books.into_iter().flat_map(|book| members(book, ADDRESS)) {
            self.lowering.define("address", entry);
            members(entry, ADDRESS).for_each(|member| self.lowering.refer("address", member));
        }
        for entry in
            self.lowering.root.get("applications").into_iter().flat_map(|all| members(all, APPLICATION))
        {
            if !is_built_in(entry.word()) {
                self.lowering.define("application", entry);
            }
            for member in members(entry, APPLICATION).filter(|member| !is_built_in(member.word())) {
                self.lowering.refer("application", member);
            }
        }
    }

    /// The packets whose field is in the address or set, as a policy of that zone sees it.
    pub(super) fn address(&mut self, zone: Option<&'a str>, name: Node<'a>, field: Field) -> Condition {
        if let Some(any) = any_address(name.word()) {
            return any;
        }
        if self.security.at(&["dynamic-address", "address-name", name.word()]).is_some() {
            let description = format!("the feed {} holds the address", name.word());
            return unknown(Unknown::new("feed", description, name.span()));
        }
        self.lowering.refer("address", name);
        let zone = zone.filter(|zone| self.books.contains_key(zone));
        let books = [
            zone.and_then(|zone| self.books.get(zone).copied()),
            self.security.at(&["address-book", "global"]),
        ];
        let entry = |zone: Option<&str>, name: &str| {
            find(zone.and(books[0]), ADDRESS, name).or_else(|| find(books[1], ADDRESS, name))
        };
        if entry(zone, name.word()).is_none() {
            return references::undefined("address", name);
        }
        self.addresses.expand((zone, name.word(), field), |&(zone, name, field), pending| {
            let Some(found) = entry(zone, name) else { return Formula::FALSE };
            if !is_set(found) {
                let read = address_entry(found, field);
                return read
                    .unwrap_or_else(|| self.lowering.unread_condition(found, "this address cannot be read"));
            }
            // The members of a global set are global, whatever the zone's book calls by their names.
            let zone = zone.filter(|_| find(books[0], ADDRESS, name).is_some());
            set_members(self.lowering, found, ADDRESS, |member| {
                pending.push((zone, member, field));
                entry(zone, member).is_some()
            })
        })
    }

    /// The one prefix that a name of the global book stands for.
    pub(super) fn named_prefix(&mut self, name: Node<'a>) -> Option<Prefix> {
        self.lowering.refer("address", name);
        let entry = self.security.at(&["address-book", "global", "address", name.word()])?;
        values::prefix(address_value(entry)?.word())
    }

    pub(super) fn application(&mut self, name: Node<'a>) -> Condition {
        let all = self.lowering.root.get("applications");
        if !is_built_in(name.word()) {
            self.lowering.refer("application", name);
            if find(all, APPLICATION, name.word()).is_none() {
                return references::undefined("application", name);
            }
        }
        self.applications.expand(name.word(), |&word, pending| {
            let built_in = || predefined::packets(predefined::APPLICATIONS, word.strip_prefix("junos-")?);
            match find(all, APPLICATION, word) {
                _ if word == "any" => Formula::TRUE,
                Some(set) if is_set(set) => set_members(self.lowering, set, APPLICATION, |member| {
                    pending.push(member);
                    is_built_in(member) || find(all, APPLICATION, member).is_some()
                }),
                Some(own) if !is_built_in(word) => {
                    let terms =
                        own.each(&["term"]).chain((own.has("protocol") || !own.has("term")).then_some(own));
                    union(terms.map(|term| {
                        application_term(term).unwrap_or_else(|| {
                            self.lowering.unread_condition(term, "this application cannot be read")
                        })
                    }))
                }
                Some(own) if own.statements().any(|setting| setting.word() != "inactivity-timeout") => {
                    self.lowering.unread_condition(own, "changes to predefined applications are not modelled")
                }
                None if !is_built_in(word) => Formula::FALSE,
                _ => built_in().unwrap_or_else(|| {
                    unknown(Unknown::new("application", format!("the packet belongs to {word}"), name.span()))
                }),
            }
        })
    }
}

/// Hands each member to `visit`, which says whether it is defined. Returns what stands for the rest.
fn set_members<'a>(
    lowering: &mut Lowering<'a>,
    set: Node<'a>,
    kinds: [&'static str; 2],
    mut visit: impl FnMut(&'a str) -> bool,
) -> Condition {
    let mut doubts = Vec::new();
    for statement in set.statements().filter(|own| own.word() != "description") {
        let garbled = statement.children().find(|member| !member.is_leaf());
        if !kinds.contains(&statement.word()) || garbled.is_some() {
            doubts
                .push(lowering.unread_condition(garbled.unwrap_or(statement), "this member cannot be read"));
            continue;
        }
        let missing = statement.children().filter(|member| !visit(member.word()));
        doubts.extend(missing.map(|member| references::undefined(kinds[0], member)));
    }
    Formula::any(doubts)
}

fn address_value(entry: Node<'_>) -> Option<Node<'_>> {
    Node::latest(entry.statements().filter(|own| own.word() != "description"))
}

fn address_entry(entry: Node<'_>, field: Field) -> Option<Condition> {
    let value = address_value(entry)?;
    Some(header(match value.word() {
        "dns-name" => {
            let description = format!("the name of address {} resolves to the packet's", entry.word());
            let subject = format!("{field:?} {}", value.value(&[])?.word());
            return Some(unknown(Unknown::new("fqdn", description, entry.span()).about(subject)));
        }
        "range-address" => {
            let (low, high) = values::up_to(value.value(&[])?, |word| word.parse::<Address>().ok())?;
            (low.family == high.family)
                .then(|| Test::addresses(field, low.family, [(low.bits, high.bits)]))?
        }
        "wildcard-address" => {
            let (address, mask) = values::masked(value.value(&[])?.word())?;
            Test::masked(field, address, mask)
        }
        word => Test::prefix(field, values::prefix(word)?),
    }))
}

/// Protocol 0 and port 0 stand for any.
fn application_term(term: Node<'_>) -> Option<Condition> {
    let protocol = values::protocol(term.value(&["protocol"])?.word())?;
    let mut parts: Vec<Condition> = Vec::new();
    parts.extend((protocol != 0).then(|| header(Test::equals(Field::Protocol, protocol))));
    let has_ports = names::PORT_PROTOCOLS.iter().any(|&own| u16::from(own) == protocol);
    let icmp = Family::BOTH.into_iter().find(|family| u16::from(family.icmp()) == protocol);
    let mut tests = Vec::new();
    for setting in term.statements() {
        let value = setting.value(&[]).filter(|value| value.is_leaf()).map(Node::word);
        let (field, range) = match setting.word() {
            "term" => continue,
            "inactivity-timeout" if value? != "never" && value?.parse::<u32>().is_err() => return None,
            "protocol" | "description" | "inactivity-timeout" | "application-protocol" | "alg" => {
                value?;
                continue;
            }
            "source-port" | "destination-port" if matches!(value?, "0" | "0-0" | "0-65535") => continue,
            "source-port" if has_ports => (Field::SrcPort, values::range(value?, values::port)?),
            "destination-port" if has_ports => (Field::DstPort, values::range(value?, values::port)?),
            "icmp-type" | "icmp6-type" => {
                (Field::IcmpType, values::range(value?, |word| values::icmp_type(word, icmp?))?)
            }
            "icmp-code" | "icmp6-code" => {
                (Field::IcmpCode, values::range(value?, |word| values::icmp_code(word, icmp?))?)
            }
            "uuid" | "rpc-program-number" => {
                parts.push(unknown(Unknown::new(
                    "application",
                    "the packet belongs to that RPC program",
                    setting.span(),
                )));
                continue;
            }
            _ => return None,
        };
        tests.push(Test::one_of(field, [range]));
    }
    // Alternatives merge on their last test, and mostly differ in the destination port.
    tests.sort_by_key(|test| test.field == Field::DstPort);
    Some(Formula::all(parts.into_iter().chain(tests.into_iter().map(header))))
}
