//! Service policies: ICMP inspection, limits, and the actions that may drop packets.

use netproof_model::{Action, Condition, InterfaceId, Rule, Unknown, header, unknown};
use netproof_sets::names::{TCP, UDP};
use netproof_sets::{Field, Formula, Test, tcp};
use netproof_source::Span;

use super::hazards::{may_do_anything, may_drop};
use super::names::undefined;
use super::{Lowering, mirrored, service};
use crate::asa::config::{BlockKind, Statement, Topic};
use crate::asa::syntax;
use crate::cisco::Words;
use crate::shared::sessions::without_session;
use crate::shared::{enters_by, leaves_by};

/// A class of a policy, where the policy is applied.
struct Class {
    /// `None` for the global policy.
    interface: Option<InterfaceId>,
    packets: Condition,
    /// Each inspection then gets its own well-known ports.
    by_default_ports: bool,
}

impl Class {
    fn requests(&self) -> Condition {
        let place = self.interface.map_or(Formula::TRUE, |id| enters_by([id]).or(leaves_by([id])));
        place.and(self.packets.clone())
    }
}

/// The packets of a connection, whichever way they go.
fn both_ways(requests: Condition) -> Condition {
    (!without_session()).and(mirrored(&requests)).or(requests)
}

impl<'a> Lowering<'_, 'a> {
    /// Returns the packets that ICMP inspection covers.
    pub(super) fn add_service_policies(&mut self) -> Condition {
        let config = self.config;
        let mut inspected = Vec::new();
        for statement in config.about(Topic::ServicePolicy) {
            let span = statement.span;
            let (word, interface) = match statement.words()[..] {
                [_, word, "global", ..] => (word, None),
                [_, word, "interface", name, ..] => match self.interface(name, span) {
                    Some(id) => (word, Some(id)),
                    None => continue,
                },
                _ => {
                    self.unknown_command(span, "this form of the command is not known");
                    continue;
                }
            };
            let Some(policy) = config.block(BlockKind::PolicyMap, config.name(word)) else {
                let name = self.refer("policy map", word, span);
                inspected.push(undefined(name, span));
                self.hazards.forwarded.push(Rule::implicit(undefined(name, span), Action::Deny, span));
                continue;
            };
            for lines in policy.lines.chunk_by(|_, next| !next.begins(&["class"])) {
                let ["class", name] = lines[0].words()[..] else { continue };
                let class = self.class(name, interface, lines[0].span);
                for line in &lines[1..] {
                    if line.words()[..] == ["inspect", "icmp"] {
                        inspected.push(both_ways(class.requests()));
                    } else {
                        self.add_action(line, &class);
                    }
                }
            }
        }
        Formula::any(inspected)
    }

    fn class(&mut self, word: &'a str, interface: Option<InterfaceId>, span: Span) -> Class {
        let mut class = Class { interface, packets: Formula::TRUE, by_default_ports: false };
        let Some(map) = self.config.block(BlockKind::ClassMap, self.config.name(word)) else {
            match word {
                "class-default" => {}
                "inspection_default" => class.by_default_ports = true,
                _ => class.packets = undefined(self.refer("class map", word, span), span),
            }
            return class;
        };
        let matches = map.lines.iter().filter(|line| line.begins(&["match"]));
        let matches = matches.map(|line| match line.words()[1..] {
            ["any"] => Formula::TRUE,
            ["default-inspection-traffic"] => {
                class.by_default_ports = true;
                Formula::TRUE
            }
            ["access-list", list] => self.permitted_by(list, line.span),
            ref other => matched_port(other).unwrap_or_else(|| {
                unknown(Unknown::new(
                    "class",
                    "the packet has the marking or the tunnel of this class",
                    line.span,
                ))
            }),
        });
        let matches: Vec<Condition> = matches.collect();
        class.packets = if matches.is_empty() { Formula::FALSE } else { Formula::all(matches) };
        class
    }

    fn add_action(&mut self, line: &Statement<'a>, class: &Class) {
        let (words, span) = (line.words(), line.span);
        let limit = |when: Condition, description| {
            Rule::new(when.and(unknown(Unknown::new("limit", description, span))), Action::Deny, span)
        };
        let packets = match words[..] {
            [
                "description" | "priority" | "shape" | "flow-export" | "user-statistics" | "service-policy",
                ..,
            ] => return,
            ["sfr" | "cxsc", .., "monitor-only"] | ["police", .., "exceed-action", "transmit"] => return,
            ["police", ..] => {
                return self
                    .hazards
                    .forwarded
                    .push(limit(both_ways(class.requests()), "the packet is over the rate limit"));
            }
            ["set", "connection", "advanced-options", "tcp-state-bypass"] => {
                self.unread(span, "TCP state bypass is not modelled");
                let later =
                    header(Test::protocol(TCP)).and(!header(Test::flags(tcp::SYN, tcp::SYN | tcp::ACK)));
                // The class is written for real addresses, which a translated packet does not have yet.
                let selected = if self.has_nat() {
                    Formula::TRUE
                } else {
                    mirrored(&class.packets).or(class.packets.clone())
                };
                return self.hazards.arriving.push(may_do_anything(later.and(selected), span));
            }
            ["set", "connection", "advanced-options", _] => header(Test::protocol(TCP)),
            ["set", "connection", ref options @ ..] => {
                if options.array_windows().any(|[option, value]| option.ends_with("max") && *value != "0") {
                    let opening = class.requests().and(without_session());
                    self.hazards.forwarded.push(limit(opening, "the limit on connections has been reached"));
                }
                return;
            }
            ["inspect", protocol, ref rest @ ..] => {
                if protocol != "scansafe" && !rest.iter().any(|map| self.inspection_drops(map)) {
                    return;
                }
                if class.by_default_ports { default_ports(protocol) } else { Formula::TRUE }
            }
            _ => Formula::TRUE,
        };
        self.unread(span, "this action may drop packets for their content, which is not modelled");
        self.hazards.forwarded.push(may_drop(both_ways(class.requests().and(packets)), span));
    }

    fn inspection_drops(&self, word: &'a str) -> bool {
        let map = self.config.block(BlockKind::PolicyMap, self.config.name(word));
        let mut words = map.into_iter().flat_map(|map| &map.lines).flat_map(Statement::words);
        words.any(|word| matches!(word, "drop" | "drop-connection" | "reset" | "rate-limit"))
    }
}

fn matched_port(words: &[&str]) -> Option<Condition> {
    let ["port", protocol, ports @ ..] = words else { return None };
    let ports = Words::whole(ports, |words| syntax::ports(words, Field::DstPort))?;
    Some(header(Test::protocol(syntax::protocol(protocol)?)).and(header(ports)))
}

/// At least the packets that `match default-inspection-traffic` gives that inspection.
fn default_ports(protocol: &str) -> Condition {
    match protocol {
        "dns" => service(UDP, &[53]).or(service(TCP, &[53])),
        "esmtp" => service(TCP, &[25]),
        "ftp" => service(TCP, &[21]),
        "http" => service(TCP, &[80]),
        "sip" => service(UDP, &[5060]).or(service(TCP, &[5060])),
        _ => Formula::TRUE,
    }
}
