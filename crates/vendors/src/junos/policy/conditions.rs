//! The `from` and `to` of a term.

use netproof_model::TableId;
use netproof_model::control::{Match, Origin, Protocol, RouteType};
use netproof_sets::{Family, Formula};

use super::prefixes::exactly;
use super::{Context, Purpose, as_path};
use crate::junos::syntax::Node;
use crate::junos::{Lowering, values};

/// Sources of routes that the model has none of: where they are configured, they are unread.
#[rustfmt::skip]
const OTHER_PROTOCOLS: &[&str] = &[
    "rip", "ripng", "ldp", "rsvp", "mpls", "l2circuit", "l2vpn", "evpn", "pim", "msdp", "dvmrp", "esis", "l-isis",
    "l-ospf", "spring-te", "route-target", "frr",
];

impl<'a> Lowering<'a> {
    /// Each statement must hold, by any one of its values.
    pub(super) fn route_condition(&mut self, statement: Node<'a>, context: Context) -> Formula<Match> {
        let is_from = statement.parent().word() == "from";
        match statement.word() {
            "external" if is_from && statement.is_leaf() => return ospf_external(),
            "policy" if is_from => {
                let subroutine = self.chain(Some(statement), context, Vec::new());
                return Formula::Atom(Match::Policy(subroutine));
            }
            _ if statement.is_leaf() => return self.unknown_match(statement),
            _ => {}
        }
        let mut each = Vec::new();
        for value in statement.children() {
            let read = if is_from {
                self.source_test(value, context)
            } else {
                self.destination_test(value, context)
            };
            each.push(read.unwrap_or_else(|| self.unknown_match(value)));
        }
        Formula::any(each)
    }

    fn source_test(&mut self, value: Node<'a>, context: Context) -> Option<Formula<Match>> {
        let (keyword, word) = (value.parent().word(), value.word());
        let number = || word.parse::<u32>().ok();
        Some(Formula::Atom(match (keyword, word) {
            ("external", "type") => {
                return Some(of_types(match value.value(&[])?.word() {
                    "1" => &[RouteType::External1, RouteType::Nssa1],
                    "2" => &[RouteType::External2, RouteType::Nssa2],
                    _ => return None,
                }));
            }
            ("as-path-calc-length", _) => match value.value(&[])?.word() {
                "equal" => Match::PathLength(number()?, number()?),
                "orhigher" => Match::PathLength(number()?, u32::MAX),
                "orlower" => Match::PathLength(0, number()?),
                _ => return None,
            },
            _ if !value.is_leaf() => return None,
            ("protocol", _) => return protocol(word),
            ("community", _) => return self.community_match(value),
            ("as-path", _) => {
                let definition = self.definition("AS path", "as-path", value)?;
                return self.path_match(definition);
            }
            ("as-path-group", _) => {
                let paths = self.definition("AS path group", "as-path-group", value)?.each(&["as-path"]);
                let each: Option<Vec<_>> = paths.map(|path| self.path_match(path)).collect();
                return each.filter(|each| !each.is_empty()).map(Formula::any);
            }
            ("condition", _) => return self.route_exists(value, context),
            ("family", _) => return Some(values::family(word).map_or(Formula::FALSE, of_family)),
            ("rib" | "instance", _) => return Some(self.table_test(value, context.from)),
            ("interface", _) if word.starts_with(char::is_alphabetic) && word != "all" => {
                Match::Interface(self.interface(word).into_iter().collect())
            }
            // On export the model knows only the neighbour that the route goes to.
            ("neighbor", _) if context.purpose == Purpose::Import => return neighbor(value),
            ("next-hop", _) => Match::NextHop(exactly([(values::prefix(word)?, value.span())])),
            ("metric", _) => Match::Metric(number()?, number()?),
            ("local-preference", _) => Match::LocalPreference(number()?),
            ("tag", _) => Match::Tag(number()?),
            ("origin", _) => Match::Origin(Origin::parse(word)?),
            ("level", "1") => return Some(of_types(&[RouteType::Level1, RouteType::LevelDown])),
            ("level", "2") => Match::RouteType(RouteType::Level2),
            ("route-type", "internal" | "external") => {
                let kind = if word == "internal" { RouteType::Internal } else { RouteType::External };
                let of_igp = is_from(Protocol::Isis).or(is_from(Protocol::Ospf));
                let description = "the IGP's route is of that type";
                return Some(of_types(&[kind]).or(of_igp.and(super::depends("route", description, value))));
            }
            _ => return None,
        }))
    }

    fn destination_test(&mut self, value: Node<'a>, context: Context) -> Option<Formula<Match>> {
        match (value.parent().word(), context.purpose) {
            _ if !value.is_leaf() => None,
            ("rib" | "instance", _) => Some(self.table_test(value, context.to)),
            ("neighbor", Purpose::Bgp) => neighbor(value),
            ("level", Purpose::Isis(level) | Purpose::IsisOwn(level)) => {
                Some(Formula::constant(value.word().parse() == Ok(level)))
            }
            ("protocol", Purpose::Bgp) => Some(Formula::constant(value.word() == "bgp")),
            ("protocol", Purpose::Ospf) => Some(Formula::constant(value.word().starts_with("ospf"))),
            ("protocol", Purpose::Isis(_) | Purpose::IsisOwn(_)) => {
                Some(Formula::constant(value.word() == "isis"))
            }
            _ => None,
        }
    }

    fn table_test(&self, name: Node<'a>, table: TableId) -> Formula<Match> {
        if name.parent().word() == "instance" {
            return Formula::constant(self.instance(name.word()) == Some(table));
        }
        self.rib(name.word()).filter(|rib| rib.0 == table).map_or(Formula::FALSE, |rib| of_family(rib.1))
    }

    fn path_match(&mut self, definition: Node<'a>) -> Option<Formula<Match>> {
        let expression =
            definition.value(&[]).filter(|value| value.is_leaf() && value.word() != "dynamic-db")?;
        let known = self.policies.paths.entry(expression.word());
        let pattern = known.or_insert_with(|| as_path::pattern(expression.word())).clone()?;
        Some(Formula::Atom(Match::AsPath(pattern)))
    }

    /// Routers test a condition only on export. Elsewhere it holds.
    fn route_exists(&mut self, name: Node<'a>, context: Context) -> Option<Formula<Match>> {
        let condition = self.definition("condition", "condition", name)?;
        let test = condition.get("if-route-exists")?;
        let prefixes = || test.children().filter(|own| own.word() != "table");
        let others = condition.children().filter(|own| own.word() != "if-route-exists");
        if let Some(stray) =
            others.chain(prefixes().filter(|own| values::prefix(own.word()).is_none())).next()
        {
            return Some(self.unknown_match(stray));
        }
        if matches!(context.purpose, Purpose::Import | Purpose::Selection) {
            return Some(Formula::TRUE);
        }
        let prefix = Node::latest(prefixes())?;
        let (table, _) = self.rib(test.value(&["table"]).or(prefix.value(&["table"]))?.word())?;
        Some(Formula::Atom(Match::RouteExists(table, values::prefix(prefix.word())?)))
    }
}

fn neighbor(value: Node<'_>) -> Option<Formula<Match>> {
    Some(Formula::Atom(Match::Neighbor(exactly([(values::prefix(value.word())?, value.span())]))))
}

pub fn is_from(protocol: Protocol) -> Formula<Match> {
    Formula::Atom(Match::Protocol(protocol))
}

pub fn of_family(family: Family) -> Formula<Match> {
    Formula::Atom(Match::Family(family))
}

pub fn of_types(types: &[RouteType]) -> Formula<Match> {
    Formula::any(types.iter().map(|&kind| Formula::Atom(Match::RouteType(kind))))
}

pub fn ospf_external() -> Formula<Match> {
    of_types(&[RouteType::External1, RouteType::External2, RouteType::Nssa1, RouteType::Nssa2])
}

fn protocol(word: &str) -> Option<Formula<Match>> {
    Some(match word {
        "bgp" => is_from(Protocol::Bgp),
        "direct" => is_from(Protocol::Connected),
        "local" => is_from(Protocol::Local),
        "static" => is_from(Protocol::Static),
        "aggregate" => is_from(Protocol::Aggregate),
        "isis" => is_from(Protocol::Isis),
        "ospf" => is_from(Protocol::Ospf),
        "ospf2" => is_from(Protocol::Ospf).and(of_family(Family::V4)),
        "ospf3" => is_from(Protocol::Ospf).and(of_family(Family::V6)),
        _ => return OTHER_PROTOCOLS.contains(&word).then_some(Formula::FALSE),
    })
}
