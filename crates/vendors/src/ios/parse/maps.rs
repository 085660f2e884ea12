//! Class maps and policy maps.

use super::{Mode, Parser, harmless};
use crate::ios::config::{ClassAction, ClassMap, Match, PolicyClass, kind};
use crate::ios::flavor::Flavor;

impl<'a> Parser<'a> {
    pub(super) fn open_class_map(&mut self, words: &[&'a str]) -> Option<Mode<'a>> {
        let (name, options) = words.split_last()?;
        if !is_about_packets(options) {
            return Some(Mode::Skipped);
        }
        let name = self.define(kind::CLASS_MAP, name);
        if self.negated {
            self.config.class_maps.remove(&name);
            return Some(Mode::Global);
        }
        let (match_all, inspects) = (!options.contains(&"match-any"), options.contains(&"inspect"));
        Some(Mode::ClassMap(self.config.class_maps.open(name, || ClassMap {
            match_all,
            inspects,
            matches: Vec::new(),
        })))
    }

    pub(super) fn class_map_command(&mut self, map: usize, words: &[&'a str]) -> Option<()> {
        let matched = match *words {
            ["description", ..] => return Some(()),
            ["match", ..] if self.negated => {
                self.config.class_maps.at_mut(map)?.matches.clear();
                Match::Other(self.span)
            }
            ["match", "not", ref rest @ ..] => Match::Not(Box::new(self.class_match(rest))),
            ["match", ref rest @ ..] => self.class_match(rest),
            _ => return None,
        };
        self.config.class_maps.at_mut(map)?.matches.push(matched);
        Some(())
    }

    pub(super) fn unknown_match(&mut self, map: usize) {
        self.unread("this line of a class map is not known");
        if let Some(class) = self.config.class_maps.at_mut(map) {
            class.matches.push(Match::Other(self.span));
        }
    }

    fn class_match(&mut self, words: &[&'a str]) -> Match<'a> {
        match *words {
            // The list may be of either family, or of MAC addresses.
            ["access-group", "name", name] | ["access-group", name] | [_, "access-group", name] => {
                self.skip();
                Match::ListOfAnyFamily(self.name(name))
            }
            ["class-map", name] => {
                Match::Class(self.refer(kind::CLASS_MAP, name, "what the class holds is unknown"))
            }
            ["protocol", name] => Match::Protocol(self.name(name)),
            ["any"] => Match::Any,
            ["access-group", ..] => {
                self.unread("this `match` has words left over");
                Match::Other(self.span)
            }
            _ => {
                self.skip();
                Match::Other(self.span)
            }
        }
    }

    pub(super) fn open_policy_map(&mut self, words: &[&'a str]) -> Option<Mode<'a>> {
        let (name, options) = words.split_last()?;
        if !is_about_packets(options) {
            return Some(Mode::Skipped);
        }
        let name = self.define(kind::POLICY_MAP, name);
        if self.negated {
            self.config.policy_maps.remove(&name);
            return Some(Mode::Global);
        }
        self.selected.clear();
        Some(Mode::PolicyMap(self.config.policy_maps.open(name, Vec::new)))
    }

    pub(super) fn policy_map_command(&mut self, map: usize, words: &[&'a str]) -> Option<()> {
        let action = match *words {
            ["class", "type", _, name, ref options @ ..] | ["class", name, ref options @ ..]
                if self.config.flavor == Flavor::Ios =>
            {
                self.open_class(map, name)?;
                return matches!(options, [] | ["fragment" | "service-fragment", _]).then_some(());
            }
            ["class", .., name] => return self.open_class(map, name),
            _ if harmless::QUEUING.begin(words) => return Some(()),
            ["drop", ..] => ClassAction::Drop,
            ["pass", ..] => ClassAction::Pass,
            ["inspect", ..] => ClassAction::Inspect,
            ["police", ..] => ClassAction::Police { drops_conforming: drops_conforming(words) },
            ["conform-action" | "exceed-action" | "violate-action", ..] if drops_conforming(words) => {
                ClassAction::Police { drops_conforming: true }
            }
            ["conform-action" | "exceed-action" | "violate-action", ..] => return Some(()),
            // Inspects within one application, which the packets here do not show.
            ["service-policy", _, _] => {
                self.skip();
                return Some(());
            }
            ["service-policy", name] => ClassAction::Child(
                self.refer(kind::POLICY_MAP, name, "what the policy drops is unknown").text,
            ),
            _ => return None,
        };
        self.add_class_action(map, action)
    }

    fn open_class(&mut self, map: usize, name: &'a str) -> Option<()> {
        let name = if name == "class-default" || self.config.flavor != Flavor::Ios {
            self.skip();
            self.name(name)
        } else {
            self.refer(kind::CLASS_MAP, name, "what the class holds is unknown")
        };
        let classes = self.config.policy_maps.at_mut(map)?;
        let known = classes.iter().position(|class| class.name.text == name.text);
        self.selected.clear();
        if self.negated {
            classes.retain(|class| class.name.text != name.text);
        } else {
            self.selected.push(known.unwrap_or(classes.len()));
            classes.extend(known.is_none().then(|| PolicyClass { name, actions: Vec::new() }));
        }
        Some(())
    }

    fn add_class_action(&mut self, map: usize, action: ClassAction<'a>) -> Option<()> {
        let actions = &mut self.config.policy_maps.at_mut(map)?.get_mut(*self.selected.first()?)?.actions;
        if self.negated {
            actions.retain(|(other, _)| std::mem::discriminant(other) != std::mem::discriminant(&action));
        } else {
            actions.push((action, self.span));
        }
        Some(())
    }

    pub(super) fn unknown_class_action(&mut self, map: usize) {
        self.unread("this action of a policy map is not known");
        self.add_class_action(map, ClassAction::Unread);
    }
}

/// False for maps of sessions, and of what is said within one application.
fn is_about_packets(options: &[&str]) -> bool {
    match options {
        ["type", "inspect"] | ["type", "inspect", "match-any" | "match-all"] => true,
        ["type", kind, ..] => matches!(*kind, "qos" | "control-plane" | "copp" | "quality-of-service"),
        _ => true,
    }
}

fn drops_conforming(words: &[&str]) -> bool {
    words.array_windows().any(|pair| matches!(pair, ["conform-action" | "conform", "drop"]))
}
