//! Named communities.

use std::rc::Rc;

use netproof_model::control::{Community, CommunityPattern, Edit, Match, Pattern};
use netproof_sets::Formula;

use crate::junos::Lowering;
use crate::junos::syntax::Node;

pub struct Members {
    /// `None` for a member that is not modelled.
    patterns: Vec<Option<Formula<CommunityPattern>>>,
    /// Those that can be added to a route; `None` if one of them cannot be read.
    literals: Option<Vec<Community>>,
    inverted: bool,
}

impl<'a> Lowering<'a> {
    fn members(&mut self, name: Node<'a>) -> Option<Rc<Members>> {
        let definition = self.definition("community", "community", name)?;
        if let Some(stray) =
            definition.children().find(|own| !matches!(own.word(), "members" | "invert-match"))
        {
            self.unknown_part(stray);
            return None;
        }
        let read = || {
            let words = definition.each(&["members"]).map(Node::word);
            // Link bandwidth weighs paths, and chooses none.
            let exact = words.clone().filter(|word| !is_expression(word) && !word.starts_with("bandwidth"));
            Rc::new(Members {
                patterns: words.map(member).collect(),
                literals: exact.map(literal).collect(),
                inverted: definition.has("invert-match"),
            })
        };
        Some(self.policies.communities.entry(name.word()).or_insert_with(read).clone())
    }

    /// A route matches if it has a community for every member.
    pub(super) fn community_match(&mut self, name: Node<'a>) -> Option<Formula<Match>> {
        let members = self.members(name).filter(|members| !members.patterns.is_empty())?;
        let mut has = |pattern: &CommunityPattern, _| Formula::Atom(Match::Community(pattern.clone()));
        let each = members.patterns.iter().map(|member| Some(member.as_ref()?.substitute(&mut has)));
        Some(Formula::all(each.collect::<Option<Vec<_>>>()?).negated_if(members.inverted))
    }

    pub(super) fn community_edits(&mut self, name: Node<'a>) -> Option<Vec<Edit>> {
        let members = self.members(name)?;
        let added = members.literals.clone().map(Edit::AddCommunities);
        match name.parent().word() {
            "add" | "+" => Some(vec![added?]),
            "set" | "=" => Some(vec![Edit::RemoveCommunities(Formula::TRUE), added?]),
            "delete" | "-" => {
                let each: Option<Vec<_>> = members.patterns.iter().cloned().collect();
                Some(vec![Edit::RemoveCommunities(Formula::any(each?).negated_if(members.inverted))])
            }
            _ => None,
        }
    }
}

/// An `L` marks an AS of four bytes.
pub fn literal(word: &str) -> Option<Community> {
    Community::parse(word).or_else(|| Community::parse(&word.replace("L:", ":")))
}

fn is_expression(word: &str) -> bool {
    word.contains(['*', '^', '$', '[', '(', '|', '+', '?', '{'])
        || word.contains('.') && literal(word).is_none()
}

fn member(word: &str) -> Option<Formula<CommunityPattern>> {
    if !is_expression(word) {
        return literal(word).map(|community| Formula::Atom(CommunityPattern::Is(community)));
    }
    if matches!(word, "*:*" | ".*:.*" | "^.*:.*$" | ".*") {
        return Some(Formula::any((0..3).map(|class| Formula::Atom(CommunityPattern::Class(class)))));
    }
    // The model writes an address in an extended community as a number, and knows no other kinds.
    let word = word.replace("L:", ":");
    let is_known = |name: &str| matches!(name, "" | "target" | "origin" | "large");
    if word.contains("\\.") || !word.split(|c: char| !c.is_ascii_alphabetic()).all(is_known) {
        return None;
    }
    let fields: Vec<&str> =
        word.split(':').map(|field| if field == "*" { "[0-9]+" } else { field }).collect();
    let is_plain = word.split(':').all(|field| field == "*" || field.chars().all(char::is_alphanumeric));
    let expression = if is_plain { format!("^{}$", fields.join(":")) } else { fields.join(":") };
    Pattern::new(&expression).map(|pattern| Formula::Atom(CommunityPattern::Text(pattern)))
}
