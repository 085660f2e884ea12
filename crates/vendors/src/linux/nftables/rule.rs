//! One rule: its statements, from left to right.

use std::sync::Arc;

use netproof_model::{Action, Atom, Condition, Effect, Reference, Register, Role, Rule, Unknown, header};
use netproof_sets::{Family, Field, Formula, Test, names as protocols};
use netproof_source::Span;

use super::keys::{self, Key, KeyReader, Subject};
use super::lexer::{Cursor, HIDDEN_EXTENSION, Kind, Token, span_of, statements};
use super::{CHAIN, SET, TableReader};
use crate::linux::host::Site;
use crate::linux::{conntrack, iptables};
use crate::slips::is_one_letter_off;

/// A rule that could not be read may do more than permit and deny if it has one of these words.
const STEERING: &[&str] = &[
    "dnat",
    "snat",
    "masquerade",
    "redirect",
    "tproxy",
    "fwd",
    "dup",
    "notrack",
    "set",
    "xt",
    HIDDEN_EXTENSION,
];

/// Far above any real rule; it bounds the work of one.
const MAX_STATEMENTS: usize = 256;

pub struct RuleReader<'r, 'a> {
    pub table: &'r mut TableReader<'a>,
    pub chain: &'a str,
    pub span: Span,
    /// The matches so far, and the effects since the last of them.
    pub parts: Vec<Condition>,
    pub effects: Vec<Effect>,
    pub rules: Vec<Rule>,
    /// The bit of the scratch register that stands for the earlier matches, if one does.
    flag: u32,
    counts: bool,
}

/// What follows a statement.
pub enum Next {
    Statement,
    /// The rule ends with this action.
    Act(Action),
    /// The statement has added the last of the rules itself.
    Done,
}

impl<'r, 'a> RuleReader<'r, 'a> {
    pub fn read(table: &'r mut TableReader<'a>, chain: &'a str, statement: &'a [Token<'a>]) -> Vec<Rule> {
        let span = span_of(statement);
        let (parts, effects, rules) = (Vec::new(), Vec::new(), Vec::new());
        let mut reader = RuleReader { table, chain, span, parts, effects, rules, flag: 0, counts: false };
        if let [token @ Token { kind: Kind::MissingFile, .. }] = statement {
            return vec![super::missing_file(reader.table.host, token)];
        }
        if reader.statements(Cursor(statement)).is_none() {
            reader.give_up(statement);
        }
        reader.rules
    }

    pub fn statements(&mut self, mut cursor: Cursor<'a>) -> Option<()> {
        for _ in 0..MAX_STATEMENTS {
            if cursor.is_empty() {
                self.effects.extend((self.counts && self.effects.is_empty()).then_some(Effect::Observe));
                self.finish(Formula::TRUE, Action::Continue, self.span);
                return Some(());
            }
            let next = self.statement(&mut cursor)?;
            if !matches!(next, Next::Statement) {
                cursor.skip_options(&["comment"], &[]);
                cursor.is_empty().then_some(())?;
                if let Next::Act(action) = next {
                    self.finish(Formula::TRUE, action, self.span);
                }
                return Some(());
            }
        }
        None
    }

    /// The matches that were read still narrow the rule, since nothing to their right runs without them.
    fn give_up(&mut self, statement: &'a [Token<'a>]) {
        self.table.host.unread(self.span, "a statement in this rule is not understood");
        let is_steering = |word| STEERING.iter().any(|own| word == *own || is_one_letter_off(word, own));
        let mut steers = statement.iter().map(Token::word).any(is_steering);
        for [before, token] in statement.array_windows() {
            if matches!(before.word(), "jump" | "goto") {
                self.refer(CHAIN, token.text, false);
            } else if let Some(name) = token.word().strip_prefix('@') {
                self.refer(SET, name, false);
            }
            steers |= self.table.translates && matches!(before.word(), "jump" | "goto" | "vmap");
        }
        let cause = Arc::new(Unknown::unread(self.span));
        self.rules.retain(|rule| rule.action == Action::Continue);
        self.finish(
            Formula::TRUE,
            if steers { Action::Unmodelled(cause) } else { Action::Undecided(cause) },
            self.span,
        );
    }

    pub fn finish(&mut self, last: Condition, action: Action, span: Span) {
        let when = Formula::all(self.parts.iter().cloned().chain([last]));
        self.rules.push(Rule { effects: std::mem::take(&mut self.effects), ..Rule::new(when, action, span) });
    }

    /// Effects happen even if a later match fails, so they become a rule of their own.
    pub fn settle_effects(&mut self) {
        if !self.effects.is_empty() {
            self.settle(&self.effects.clone(), Action::Continue);
        }
    }

    /// Acts on the matches so far, and readies them for the rest of the rule. The action, or the
    /// pending effects, change what `effects` do.
    pub fn settle(&mut self, effects: &[Effect], action: Action) {
        let is_changed = |atom: &Atom| {
            effects.iter().any(|effect| match (effect, atom) {
                (
                    Effect::SetMark { register: changed, .. }
                    | Effect::CopyMark { to: changed, .. }
                    | Effect::ForgetMark(changed),
                    Atom::Mark { register, .. },
                ) => changed == register,
                (Effect::Untrack, Atom::Header(test)) => test.field == Field::State,
                _ => false,
            })
        };
        if !self.parts.iter().any(|part| part.mentions(is_changed)) {
            return self.finish(Formula::TRUE, action, self.span);
        }
        // The matches cannot be tested again, so a flag remembers that they held.
        let (register, flag) = (Register::Scratch, if self.flag == 1 { 2 } else { 1 });
        let [lower, raise] = [0, flag].map(|flip| Effect::SetMark { register, clear: flag, flip });
        self.rules.push(Rule {
            effects: vec![lower],
            ..Rule::implicit(Formula::TRUE, Action::Continue, self.span)
        });
        self.effects.push(raise);
        self.finish(Formula::TRUE, action, self.span);
        let earlier = conntrack::mark(register, self.flag, self.flag);
        self.parts.retain(|part| !part.mentions(is_changed) && *part != earlier);
        self.parts.push(conntrack::mark(register, flag, flag));
        self.flag = flag;
    }

    pub fn require(&mut self, condition: Condition) {
        for part in condition.conjuncts() {
            if !self.parts.contains(part) || part.mentions(|atom| !matches!(atom, Atom::Header(_))) {
                self.settle_effects();
                self.parts.push(part.clone());
            }
        }
    }

    pub fn effect(&mut self, effect: Effect) {
        if effect != Effect::Observe || !self.effects.contains(&effect) {
            self.effects.push(effect);
        }
    }

    pub fn site(&self) -> Site<'a> {
        Site { span: self.span, scope: Some(self.chain) }
    }

    pub fn unknown(&self, kind: &'static str, description: &str) -> Condition {
        self.site().unknown(kind, description)
    }

    pub fn unread_condition(&mut self, reason: &str) -> Condition {
        self.table.host.unread(self.span, reason);
        self.unknown("unread", "a match that could not be read holds")
    }

    /// A comparison with a variable that nothing defines; with no name, an element that has a limit.
    pub fn undefined(&mut self, variable: &str) -> Condition {
        match variable {
            "" => self.unknown("set", "an element with a limit of its own matches"),
            _ if self.table.lacks_files => {
                self.unknown("include", &format!("${variable}, from a file that is not given, matches"))
            }
            _ => self.unread_condition("a variable in this rule is not defined"),
        }
    }

    pub fn refer(&mut self, kind: &'static str, name: &str, surely: bool) {
        let if_undefined = (surely && !self.table.lacks_files).then_some("nft refuses to load the ruleset");
        let name = self.table.qualified(name);
        self.table.host.device.references.push(Reference { kind, name, span: self.span, if_undefined });
    }

    fn statement(&mut self, cursor: &mut Cursor<'a>) -> Option<Next> {
        let keyword = cursor.peek();
        let start = *cursor;
        cursor.token();
        match keyword {
            "accept" | "drop" | "continue" | "return" | "jump" | "goto" => {
                *cursor = start;
                return self.verdict(cursor).map(Next::Act);
            }
            "reject" => return self.reject(cursor).map(Next::Act),
            "dnat" | "snat" | "masquerade" | "redirect" => return self.translate(keyword, cursor),
            "queue" | "synproxy" => {
                *cursor = Cursor(&[]);
                return Some(Next::Act(iptables::handed_over(keyword == "queue", self.span)));
            }
            "xt" => return self.extension(cursor),
            "comment" => _ = cursor.token()?,
            "counter" | "last" => {
                self.counts = true;
                cursor.skip_options(&["packets", "bytes", "used"], &[]);
                if cursor.eat("name") {
                    self.object(cursor)?;
                    self.effect(Effect::Observe);
                }
            }
            "log" => {
                let options = ["prefix", "level", "group", "snaplen", "queue-threshold"];
                cursor.skip_options(&options, &[]);
                while cursor.eat("flags") {
                    cursor.eat_any(&["tcp", "ip"]);
                    while cursor.token().is_some() && cursor.eat(",") {}
                    cursor.skip_options(&options, &[]);
                }
                self.effect(Effect::Observe);
            }
            "limit" | "quota" => self.limit(keyword, cursor)?,
            "ct" if cursor.eat("count") => {
                cursor.eat("over");
                cursor.token()?;
                let counted = self.unknown("connlimit", "the number of connections is as the rule asks");
                self.require(counted);
            }
            "notrack" => self.effect(Effect::Untrack),
            "flow" if cursor.eat_any(&["add", "offload"]).is_some() => {
                cursor.token()?;
                self.effect(Effect::Observe);
            }
            "add" | "update" | "delete" | "meter" | "flow" | "set" => self.remember(keyword, cursor)?,
            "reset" => {
                KeyReader(self.table.family).key(cursor)?;
                self.effect(Effect::Observe);
            }
            _ => {
                *cursor = start;
                return self.expression(cursor);
            }
        }
        Some(Next::Statement)
    }

    /// A match, a verdict map, or the setting of a value.
    fn expression(&mut self, cursor: &mut Cursor<'a>) -> Option<Next> {
        let keys = KeyReader(self.table.family).keys(cursor)?;
        if let [key] = &keys[..]
            && cursor.eat("set")
        {
            return self.assign(key, cursor);
        }
        self.require(keys::needs(&keys));
        if cursor.eat("vmap") {
            return self.verdict_map(&keys, cursor);
        }
        let condition = self.comparison(&keys, cursor)?;
        self.require(condition);
        Some(Next::Statement)
    }

    fn verdict(&mut self, cursor: &mut Cursor<'a>) -> Option<Action> {
        let verb = cursor.name()?;
        let callee = match verb {
            "accept" => return Some(Action::Permit),
            "drop" => return Some(Action::Deny),
            "continue" => return Some(Action::Continue),
            "return" => return Some(Action::Return),
            "jump" | "goto" if cursor.peek() == "{" => {
                let rules = statements(cursor.block()?)
                    .flat_map(|rule| RuleReader::read(self.table, self.chain, rule));
                let rules = rules.collect();
                self.table.add_unnamed_chain(self.chain, self.span, None, rules)
            }
            "jump" | "goto" => {
                let name = cursor.name()?;
                self.refer(CHAIN, name, true);
                self.table.callable(name)?
            }
            _ => return None,
        };
        Some(if verb == "jump" { Action::Jump(callee) } else { Action::Goto(callee) })
    }

    fn verdict_map(&mut self, keys: &[Key<'a>], cursor: &mut Cursor<'a>) -> Option<Next> {
        self.settle_effects();
        let reads_marks = keys.iter().any(|key| matches!(key.subject, Subject::Mark(_)));
        let mut calls = Vec::new();
        for outcome in self.outcomes(keys, cursor)? {
            let action = match outcome.data.map(Cursor) {
                Some(mut data) => self.verdict(&mut data).filter(|_| data.is_empty())?,
                None => self.unlisted_action(self.table.translates),
            };
            match action {
                // The chain may change the mark, and must not make a second element match.
                Action::Jump(chain) if reads_marks => {
                    calls.push(Rule::new(outcome.when, Action::Goto(chain), outcome.span))
                }
                _ => self.finish(outcome.when, action, outcome.span),
            }
        }
        if !calls.is_empty() {
            let chain = self.table.add_unnamed_chain(self.chain, self.span, Some(Role::Internal), calls);
            self.finish(Formula::TRUE, Action::Jump(chain), self.span);
        }
        Some(Next::Done)
    }

    /// Stands for what a map's elements do that the files do not give.
    pub fn unlisted_action(&self, steers: bool) -> Action {
        let cause = Arc::new(Unknown::new(
            "set",
            "the map's element, which is not given, lets the packet pass",
            self.span,
        ));
        if steers { Action::Unmodelled(cause) } else { Action::Undecided(cause) }
    }

    fn reject(&mut self, cursor: &mut Cursor<'a>) -> Option<Action> {
        if !cursor.eat("with") {
            return Some(Action::Reject("port-unreachable".into()));
        }
        let protocol = cursor.eat_any(&["tcp", "icmp", "icmpv6", "icmpx"])?;
        cursor.eat("type");
        let answer = cursor.name()?;
        // Each answer suits only some packets, and `nft` adds the match for those.
        match (protocol, self.table.family) {
            ("tcp", _) => self.require(header(Test::protocol(protocols::TCP))),
            ("icmp", None) => self.require(header(Test::family(Family::V4))),
            ("icmpv6", None) => self.require(header(Test::family(Family::V6))),
            _ => {}
        }
        Some(Action::Reject(format!("{protocol} {answer}").into()))
    }

    /// The name of a counter, limit or other object, or a map that gives one.
    pub fn object(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        if let Some(keys) = self.map_keys(cursor) {
            let outcomes = self.outcomes(&keys, cursor)?;
            self.require(Formula::any(outcomes.into_iter().map(|outcome| outcome.when)));
            return Some(());
        }
        cursor.list().map(drop)
    }

    /// Reads `KEYS map`, if that is next.
    pub fn map_keys(&mut self, cursor: &mut Cursor<'a>) -> Option<Vec<Key<'a>>> {
        let mut ahead = *cursor;
        let keys = KeyReader(self.table.family).keys(&mut ahead).filter(|_| ahead.eat("map"))?;
        *cursor = ahead;
        self.require(keys::needs(&keys));
        Some(keys)
    }

    fn limit(&mut self, keyword: &str, cursor: &mut Cursor<'a>) -> Option<()> {
        let shared = cursor.eat("name");
        let mut over = false;
        if shared {
            self.object(cursor)?;
        } else {
            cursor.eat("rate");
            over = cursor.eat_any(&["over", "until"]) == Some("over");
            cursor.token()?;
            const UNITS: [&str; 10] =
                ["", "bytes", "kbytes", "mbytes", "packets", "second", "minute", "hour", "day", "week"];
            while cursor.eat_any(&["burst", "used"]).is_some()
                || (!cursor.peek().is_empty() && cursor.peek().split('/').all(|unit| UNITS.contains(&unit)))
            {
                cursor.token()?;
            }
        }
        let under = match (keyword, shared) {
            ("limit", false) => self.unknown("limit", "the packet is under the rate limit"),
            ("limit", true) => self.unknown("limit", "the packet's rate is as the named limit asks"),
            (_, false) => self.unknown("quota", "the quota is not used up"),
            (_, true) => self.unknown("quota", "the named quota matches"),
        };
        self.require(under.negated_if(over));
        self.effects.extend(shared.then_some(Effect::Observe));
        Some(())
    }

    /// `add @set { KEY ... }`, `meter NAME { KEY ... }` and their older forms.
    fn remember(&mut self, keyword: &str, cursor: &mut Cursor<'a>) -> Option<()> {
        let reader = KeyReader(self.table.family);
        if keyword == "set" {
            cursor.eat_any(&["add", "update", "delete"])?;
            self.require(keys::needs(&reader.keys(cursor)?));
            cursor.skip_options(&["timeout"], &[]);
        }
        cursor.eat("table");
        if let Some(name) = cursor.name()?.strip_prefix('@') {
            self.refer(SET, name, true);
        }
        cursor.skip_options(&["size"], &[]);
        let inside = if keyword == "set" { &[] } else { cursor.block()? };
        if let Some(keys) = reader.keys(&mut Cursor(inside)) {
            self.require(keys::needs(&keys));
        }
        self.effect(Effect::Observe);
        let has = |word| inside.iter().any(|token| token.word() == word);
        let condition = if has("count") {
            self.unknown("connlimit", "the number of connections is under the limit")
        } else if has("limit") || has("quota") {
            self.unknown("limit", "the packet is under the rate limit")
        } else {
            return Some(());
        };
        self.require(condition.negated_if(has("over")));
        Some(())
    }

    /// `nft` prints only the name of what iptables-nft added in its own terms.
    fn extension(&mut self, cursor: &mut Cursor<'a>) -> Option<Next> {
        let is_match = cursor.eat_any(&["match", "target"])? == "match";
        let name = cursor.name()?;
        if name == "comment" {
            return Some(Next::Statement);
        }
        let (command, extension) =
            crate::linux::kernel::save_command(self.table.family.unwrap_or(Family::V4));
        self.table.host.advise("`nft` does not show the options of iptables extensions", command, extension);
        match name {
            _ if is_match => {
                self.effects.extend(matches!(name, "recent" | "hashlimit").then_some(Effect::Observe));
                let hidden = self.unknown("xt", &format!("the {name} match holds"));
                self.require(hidden);
            }
            "REJECT" => return Some(Next::Act(Action::Reject("an answer that is not shown".into()))),
            "MARK" | "CONNMARK" => {
                self.effect(Effect::ForgetMark(Register::Packet));
                self.effects.extend((name == "CONNMARK").then_some(Effect::ForgetMark(Register::Connection)));
            }
            "NOTRACK" => self.effect(Effect::Untrack),
            _ if iptables::OBSERVERS.contains(&name) => self.effect(Effect::Observe),
            _ => {
                let cause = Unknown::new(
                    "xt",
                    format!("the {name} target, whose options are not shown, applies"),
                    self.span,
                );
                return Some(Next::Act(Action::Unmodelled(Arc::new(cause))));
            }
        }
        Some(Next::Statement)
    }
}
