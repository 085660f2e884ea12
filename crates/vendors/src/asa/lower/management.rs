//! Packets for the device itself.

use netproof_model::{Action, Chain, Condition, Decision, Role, Rule, Stage, Unknown, header, unknown};
use netproof_sets::names::{TCP, UDP};
use netproof_sets::{Family, Field, Formula, Test};

use super::connections::{established, icmp, tcp_or_udp};
use super::{Lowering, service};
use crate::asa::config::{Statement, Topic};
use crate::asa::syntax;
use crate::cisco::Words;
use crate::shared::enters_by;

#[derive(Default)]
struct Services {
    /// `ssh`, `http` and `telnet`.
    logins: Vec<Rule>,
    others: Vec<Rule>,
    /// The packets that `icmp` lines end with a deny for.
    restricted: Vec<Condition>,
}

impl<'a> Lowering<'_, 'a> {
    /// `listeners` are the rules for services that are not modelled.
    pub(super) fn management(&mut self, control_plane: Vec<Rule>, listeners: Vec<Rule>) -> Vec<Stage> {
        let span = self.device.span;
        let mut services = Services { others: listeners, ..Services::default() };
        for statement in self.config.about(Topic::Management) {
            if self.add_service(statement, &mut services).is_none() {
                self.unread(statement.span, "this form of the command is not known");
                let applies = unknown(Unknown::unread(statement.span));
                services.logins.push(Rule::new(applies.clone(), Action::Permit, statement.span));
                if statement.words().contains(&"deny") {
                    services.logins.push(Rule::new(icmp().and(applies), Action::Deny, statement.span));
                }
            }
        }
        let Services { logins, others, restricted } = services;
        let far = self.live_ports().map(|(id, _)| {
            let interface = &self.device[id];
            let own = interface.addresses.iter().map(|own| header(Test::address(Field::Dst, own.address)));
            Rule::new(enters_by([id]).and(!Formula::any(own)), Action::Deny, interface.span)
        });
        let far = far.collect();
        let judged = enters_by(self.device.interface_ids()).and(!established().and(tcp_or_udp()));
        // "Management Access Rules": these commands come before the control-plane list, which has no final deny.
        let logs_in = Formula::any(logins.iter().map(|rule| rule.when.clone()));
        let mut rules = logins;
        rules.extend(others);
        rules.push(Rule::implicit(icmp().and(!Formula::any(restricted)), Action::Permit, span));
        let chain = Chain {
            rules,
            ..Chain::new("the device's own services", span, Role::Internal, Some(Decision::Deny))
        };

        let mut stages = Vec::new();
        stages.extend(self.internal(
            "the rule that an interface answers only for its own address",
            judged.clone(),
            far,
        ));
        stages.extend(self.internal("control plane", judged.clone().and(!logs_in), control_plane));
        stages.push(Stage::run_when(judged, self.device.add_chain(chain)));
        stages
    }

    fn add_service(&mut self, statement: Statement<'a>, services: &mut Services) -> Option<()> {
        let (config, span, words) = (self.config, statement.span, statement.words());
        let permit = |when| Rule::new(when, Action::Permit, span);
        match words[..] {
            ["http", "server", "enable"] => {}
            ["http", "server", "enable", port] => drop(port.parse::<u16>().ok()?),
            ["http", "redirect", name, ref port @ ..] => {
                let port = port.first().map_or(Some(80), |port| syntax::port(port))?;
                services
                    .others
                    .push(permit(enters_by(self.interface(name, span)).and(service(TCP, &[port]))));
            }
            [command @ ("ssh" | "http" | "telnet"), ref rest @ .., name] => {
                let mut rest = Words(rest);
                let source = header(config.network(&mut rest, Field::Src).filter(|_| rest.is_empty())?);
                let Some(id) = self.interface(name, span) else { return Some(()) };
                let level = self.ports[id.index()].level;
                let port = match command {
                    "ssh" => Some(22),
                    "http" => {
                        config.find(Topic::Management, &["http", "server", "enable"]).and_then(|line| {
                            match line.words()[3..] {
                                [] => Some(443),
                                [port] => port.parse().ok(),
                                _ => None,
                            }
                        })
                    }
                    // Telnet to the least secure interface works only inside a VPN.
                    _ => (level == 100 || self.live_ports().any(|(_, other)| other.level < level))
                        .then_some(23),
                };
                services.logins.extend(
                    port.map(|port| permit(Formula::all([enters_by([id]), source, service(TCP, &[port])]))),
                );
            }
            ["icmp", ref rest @ ..] => self.add_icmp_rule(rest, Family::V4, statement, services)?,
            ["ipv6", "icmp", ref rest @ ..] => self.add_icmp_rule(rest, Family::V6, statement, services)?,
            ["snmp-server", _, _, _, ref options @ ..] if !are_snmp_options(options) => return None,
            ["snmp-server", _, _, _, "trap", ..] => {}
            ["snmp-server", command, name, manager, ..] => {
                let source = match command {
                    "host" => header(Test::address(Field::Src, config.address(manager)?)),
                    _ => self.object(config.name(manager), Field::Src, span),
                };
                let moved = config.skipped.iter().rfind(|line| line.begins(&["snmp-server", "listen-port"]));
                let port = moved.and_then(|line| line.words().get(2)?.parse().ok()).unwrap_or(161);
                let entering = enters_by(self.interface(name, span));
                services.others.push(permit(Formula::all([entering, source, service(UDP, &[port])])));
            }
            ["dhcpd" | "dhcprelay", "enable", name] => {
                services.others.push(permit(enters_by(self.interface(name, span)).and(service(UDP, &[67]))));
            }
            _ => return None,
        }
        Some(())
    }

    fn add_icmp_rule(
        &mut self,
        words: &[&'a str],
        family: Family,
        statement: Statement,
        services: &mut Services,
    ) -> Option<()> {
        let [verb @ ("permit" | "deny"), rest @ .., name] = words else { return None };
        let mut rest = Words(rest);
        let source =
            if rest.accept("any") { None } else { Some(self.config.network(&mut rest, Field::Src)?) };
        let tests = source.into_iter().chain(syntax::icmp_type(&mut rest, family)).map(header);
        let tests = Some(Formula::all(tests)).filter(|_| rest.is_empty())?;
        let scope =
            enters_by(self.interface(name, statement.span)).and(header(Test::protocol(family.icmp())));
        let action = if *verb == "permit" { Action::Permit } else { Action::Deny };
        services.others.push(Rule::new(scope.clone().and(tests), action, statement.span));
        services.restricted.push(scope);
        Some(())
    }
}

/// What follows the manager in `snmp-server host` and `host-group`.
fn are_snmp_options(mut words: &[&str]) -> bool {
    loop {
        words = match words {
            [] => return true,
            ["trap" | "poll", rest @ ..]
            | ["community", "0" | "8", _, rest @ ..]
            | ["version", "3", "user-list", _, rest @ ..]
            | ["version", "3", _, rest @ ..]
            | ["version", "1" | "2c", rest @ ..]
            | ["community" | "udp-port", _, rest @ ..] => rest,
            _ => return false,
        }
    }
}
