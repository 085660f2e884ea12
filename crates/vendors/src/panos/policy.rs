//! Zones and security rules.

use std::sync::Arc;

use netproof_model::{
    Action, Condition, Decision, Effect, InterfaceId, Policy, Rule, Side, Unknown, unknown,
};
use netproof_sets::Formula;
use rustc_hash::FxHashSet;

use super::objects::{Objects, is_any};
use super::{Lowering, strays};
use crate::shared::gaps::{Notes, undecided};
use crate::shared::tree::Node;
use crate::shared::zones::{Pairs, ZoneNames, ZonePolicy, ZoneRule, Zones};
use crate::shared::{enters_by, leaves_by};

/// Settings that narrow a rule by something that the packet does not show: key, kind, description.
const UNSEEN: [(&str, &str, &str); 10] = [
    ("source-user", "user", "the user is"),
    ("category", "url-category", "the URL category is"),
    ("hip-profiles", "device", "the source's host profile is"),
    ("source-hip", "device", "the source's host profile is"),
    ("destination-hip", "device", "the destination's host profile is"),
    ("saas-user-list", "user", "the SaaS user is in"),
    ("saas-tenant-list", "user", "the SaaS tenant is in"),
    ("source-imei", "device", "the equipment is"),
    ("source-imsi", "user", "the subscriber is"),
    ("source-nw-slice", "device", "the network slice is"),
];

/// A virtual system.
pub struct System<'t> {
    pub objects: Objects<'t>,
    pub zones: ZoneNames<'t>,
    pub policy: ZonePolicy,
}

impl<'t> System<'t> {
    pub fn interfaces(&self) -> Vec<InterfaceId> {
        self.policy.interfaces(&Zones::Any)
    }

    /// What a rule of any rulebase asks of a packet, zones apart.
    pub fn matches(&mut self, rule: &'t Node<'t>, notes: &mut Notes) -> Condition {
        let objects = &mut self.objects;
        let mut parts = Vec::new();
        for (side, key, negation) in [
            (Side::Source, "source", "negate-source"),
            (Side::Destination, "destination", "negate-destination"),
        ] {
            parts.push(objects.addresses(rule.at(key), side, notes).negated_if(rule.is(negation, "yes")));
        }
        let on_default_ports = rule.at("service").has("application-default");
        if !on_default_ports {
            parts.push(objects.services(rule.at("service"), notes));
        }
        parts.push(objects.applications(rule.at("application"), on_default_ports, rule.at("service").span));
        for (key, kind, description) in UNSEEN.into_iter().filter(|(key, ..)| !is_any(rule.at(key))) {
            parts.push(Formula::any(rule.at(key).children().iter().map(|value| {
                let description = format!("{description} {}", value.name);
                unknown(Unknown::new(kind, &description, value.span).about(description))
            })));
        }
        if let Some(name) = rule.at("schedule").children().first().filter(|name| name.name != "none") {
            let defined = objects.scopes.iter().find_map(|scope| scope.at("schedule").get(&name.name));
            let within = Unknown::new("time-range", format!("the time is within {}", name.name), name.span);
            parts.push(unknown(within.about(defined.unwrap_or(name).summary())));
        }
        let target = rule.at("target");
        if !target.at("devices").is_empty() || !target.at("tags").is_empty() {
            parts.push(unknown(Unknown::new("panorama", "the rule is aimed at this firewall", target.span)));
        }
        parts.push(strays(rule, notes));
        Formula::all(parts)
    }
}

impl<'t> Lowering<'t> {
    pub(super) fn system(&mut self, objects: Objects<'t>) -> System<'t> {
        let security = objects.vsys.at("rulebase").get("security");
        let span = security.map_or(self.device.span, |security| security.span);
        let within = default_rule(&objects, "intrazone-default", Decision::Permit);
        let between = default_rule(&objects, "interzone-default", Decision::Deny);
        let mut policy = ZonePolicy { zones: Vec::new(), rules: Vec::new(), between, span };
        let mut zones = ZoneNames::default();
        let defined = objects.vsys.at("zone");
        let (mut zoned, mut doubted) = (FxHashSet::default(), FxHashSet::default());
        for zone in defined.children() {
            let position = zones.open(&mut policy, &zone.name, within);
            let members = ["layer3", "layer2", "virtual-wire"].map(|kind| zone.at("network").at(kind));
            for name in members.into_iter().flat_map(Node::children) {
                let id = self.interface(name);
                if zoned.insert(id) {
                    policy.zones[position].interfaces.push(id);
                } else {
                    let crosses = enters_by([id]).or(leaves_by([id]));
                    let rule = self.notes.hazard(crosses, name.span, "the interface is in another zone too");
                    // Each pair of zones gets a copy, and one such rule is enough for an interface.
                    let rule = ZoneRule { from: Zones::Any, to: Zones::Any, pairs: Pairs::All, rule };
                    policy.rules.extend(doubted.insert(id).then_some(rule));
                }
            }
        }
        let (security, nat) = (objects.rules("security"), objects.rules("nat"));
        let named = security.iter().chain(&nat).flat_map(|rule| ["from", "to"].map(|key| rule.at(key)));
        for name in named.flat_map(Node::children).filter(|name| name.name != "any") {
            // A file with no zones at all is a policy by itself.
            if !defined.is_empty() && !defined.has(&name.name) && name.name != "multicast" {
                self.notes.undefined("zone", name, "the commit fails");
            }
            zones.open(&mut policy, &name.name, within);
        }
        if defined.is_empty() {
            zones.add_unnamed(&mut policy, within);
        }
        let mut system = System { objects, zones, policy };
        system.policy.rules.extend(self.pushed_rules(&system.objects));
        for rule in security {
            let rule = self.security_rule(&mut system, rule);
            system.policy.rules.push(rule);
        }
        system
    }

    /// A firewall's own file leaves out the rules that Panorama gives it.
    fn pushed_rules(&mut self, objects: &Objects) -> Option<ZoneRule> {
        let system = self.own.path("deviceconfig/system");
        let server = system
            .get("panorama-server")
            .or(system.path("panorama/local-panorama").get("panorama-server"))?;
        if self.root.has("panorama") || objects.scopes.iter().any(|scope| scope.has("pre-rulebase")) {
            return None;
        }
        let advice =
            "Panorama manages this firewall: save the output of `show config merged` to include its rules";
        if !self.device.advice.iter().any(|given| given == advice) {
            self.device.advice.push(advice.to_owned());
        }
        let description = "a rule from Panorama decides";
        let applies = unknown(Unknown::new("panorama", description, server.span));
        let rule = undecided(applies, "panorama", description, server.span);
        Some(ZoneRule { from: Zones::Any, to: Zones::Any, pairs: Pairs::All, rule })
    }

    fn security_rule(&mut self, system: &mut System<'t>, entry: &'t Node<'t>) -> ZoneRule {
        let mut when = system.matches(entry, &mut self.notes);
        let (from, mut to) = (system.zones.list(entry.at("from")), system.zones.list(entry.at("to")));
        let pairs = match entry.value("rule-type") {
            None | Some("universal") => Pairs::All,
            Some("interzone") => Pairs::DifferentZones,
            Some("intrazone") => {
                to = Zones::Any;
                Pairs::SameZone
            }
            Some(_) => {
                when =
                    when.and(self.notes.unread(entry.at("rule-type").span, "this type of rule is not known"));
                Pairs::All
            }
        };
        let action = match entry.value("action") {
            Some("allow") => Action::Permit,
            Some("deny" | "drop") => Action::Deny,
            Some("reset-client" | "reset-server" | "reset-both") => Action::Reject("a reset".into()),
            _ => {
                self.notes.unread(entry.span, "this rule has no known action");
                Action::Undecided(Arc::new(Unknown::unread(entry.span)))
            }
        };
        let inspects = entry.at("profile-setting").children().iter().any(|profiles| !profiles.is_empty());
        let effects = Vec::from_iter(inspects.then_some(Effect::Observe));
        ZoneRule { from, to, pairs, rule: Rule { effects, ..Rule::new(when, action, entry.span) } }
    }
}

/// The firewall's own override of a default rule wins over Panorama's.
fn default_rule(objects: &Objects, name: &str, unchanged: Decision) -> Policy {
    let mut overrides =
        objects.rulebases().into_iter().map(|base| base.path("default-security-rules/rules").at(name));
    match overrides.find(|rule| rule.has("action")) {
        Some(rule) if rule.is("action", "allow") => {
            Policy { decision: Decision::Permit, span: Some(rule.span) }
        }
        Some(rule) => Policy { decision: Decision::Deny, span: Some(rule.span) },
        None => Policy { decision: unchanged, span: None },
    }
}
