//! Junos routing policies, seen through the routes that a neighbour gets. Each fixture is read in both forms.

use netproof::Kind;
use netproof_model::control::{Attributes, Community, Edit, Match, PeerAddress, Protocol};

use crate::junos::line_of;
use crate::junos_routing::{both_forms, router};
use crate::support::{corpus, finding_lines, routes, unread_lines};

const STATICS: &str = "routing-options { static {
    route 10.0.0.0/8 discard;
    route 10.1.0.0/16 { discard; community [ 64500:1 64500:2 ]; }
    route 10.1.1.0/24 { discard; community 64500:1; tag 7; }
    route 10.2.0.0/16 { discard; community [ 64501:10 target:64500:5 ]; }
    route 10.2.2.0/24 { discard; as-path { path 64999; origin egp; } metric 20; }
} }";

const ALL: &str = "10.0.0.0/8 10.1.0.0/16 10.1.1.0/24 10.2.0.0/16 10.2.2.0/24";

fn pair(export: &str, import: &str, options: &str) -> [String; 2] {
    let bgp = |far, setting: &str| {
        format!(
            "protocols {{ bgp {{ group g {{ peer-as 6450{far}; neighbor 192.0.2.{far} {setting}; }} }} }}
             policy-options {{ {options} }}"
        )
    };
    [router(1, &["192.0.2.1/24"], &(bgp(2, export) + STATICS)), router(2, &["192.0.2.2/24"], &bgp(1, import))]
}

#[test]
fn an_expression_over_paths_is_shown_as_it_was_written() {
    let text = "set system host-name r
set policy-options as-path PRIVATE \".* 64512-65534 .*\"
set policy-options policy-statement P from as-path PRIVATE
set policy-options policy-statement P then reject
set routing-options autonomous-system 64500
set protocols bgp group g neighbor 192.0.2.1 peer-as 64501
set protocols bgp group g import P\n";
    let answer = crate::support::load(&[("r.cfg", text)]).route_policy("P", "").unwrap();
    let mut described: Vec<&str> = answer.outcomes.iter().map(|outcome| outcome.routes.as_str()).collect();
    described.sort_unstable();
    assert_eq!(described, ["as-path \".* 64512-65534 .*\"", "not as-path \".* 64512-65534 .*\""]);
}

/// The prefixes that arrive, with a `?` after those that may not.
#[track_caller]
fn assert_passed(export: &str, import: &str, options: &str, expected: &str) {
    for snapshot in both_forms(&pair(export, import, options)) {
        let shown = |route: &String| route.replace(" bgp 192.0.2.1", "");
        assert_eq!(
            routes(&snapshot, "r2").iter().map(shown).collect::<Vec<_>>().join(" "),
            expected,
            "{options}"
        );
    }
}

#[track_caller]
fn assert_matched(conditions: &str, definitions: &str, expected: &str) {
    let policy = format!(
        "policy-statement P {{ term t {{ from {{ protocol static; {conditions} }} then accept; }} }}"
    );
    assert_passed("export P", "", &(policy + definitions), expected);
}

#[test]
fn by_default_bgp_exports_only_its_own_routes() {
    assert_passed("", "", "", "");
    assert_passed("export P", "", "policy-statement P { then metric 5; }", "");
    assert_passed(
        "export P",
        "",
        "policy-statement P { from protocol static; then default-action accept; }",
        ALL,
    );
}

#[test]
fn only_the_longest_route_filter_is_tried() {
    let nested = "route-filter 10.0.0.0/8 orlonger; route-filter 10.1.0.0/16 exact;";
    assert_matched(nested, "", "10.0.0.0/8 10.1.0.0/16 10.2.0.0/16 10.2.2.0/24");
    assert_matched(nested, "defaults { route-filter walkup; }", ALL);
    for (filter, expected) in [
        ("10.1.0.0/16 longer", "10.1.1.0/24"),
        ("10.0.0.0/8 upto /16", "10.0.0.0/8 10.1.0.0/16 10.2.0.0/16"),
        ("10.0.0.0/8 prefix-length-range /17-/24", "10.1.1.0/24 10.2.2.0/24"),
        ("10.0.0.0/8 through 10.2.2.0/24", "10.0.0.0/8 10.2.0.0/16 10.2.2.0/24"),
        ("10.0.2.0/24 address-mask 255.0.255.0", "10.2.2.0/24"),
    ] {
        assert_matched(&format!("route-filter {filter};"), "", expected);
    }
}

#[test]
fn a_route_filters_own_actions_replace_the_terms() {
    let filters = "route-filter 10.0.0.0/8 upto /8 reject; route-filter 10.0.0.0/8 orlonger;
        route-filter 10.2.0.0/16 orlonger { metric 5; }";
    assert_matched(filters, "", "10.1.0.0/16 10.1.1.0/24");
    let list = "prefix-list L { 10.1.0.0/16; }";
    assert_matched(
        "prefix-list-filter L longer metric 5; route-filter 10.1.0.0/16 orlonger;",
        list,
        "10.1.0.0/16",
    );
}

#[test]
fn a_prefix_list_is_exact_unless_a_filter_widens_it() {
    let lists =
        "prefix-list L { 10.1.0.0/16; } prefix-list EMPTY; route-filter-list F { 10.2.0.0/16 longer; }";
    assert_matched("prefix-list L;", lists, "10.1.0.0/16");
    assert_matched("prefix-list-filter L orlonger;", lists, "10.1.0.0/16 10.1.1.0/24");
    assert_matched("prefix-list L; route-filter-list F;", lists, "10.1.0.0/16 10.2.2.0/24");
    assert_matched("prefix-list EMPTY;", lists, "");
}

#[test]
fn a_community_needs_all_its_members() {
    for (members, expected) in [
        ("members [ 64500:1 64500:2 ];", "10.1.0.0/16"),
        ("members 64500:*;", "10.1.0.0/16 10.1.1.0/24"),
        ("members *:1;", "10.1.0.0/16 10.1.1.0/24"),
        ("members \"^6450.:1.$\";", "10.2.0.0/16"),
        ("members target:64500:*;", "10.2.0.0/16"),
        ("invert-match; members 64500:1;", "10.0.0.0/8 10.2.0.0/16 10.2.2.0/24"),
    ] {
        assert_matched("community C;", &format!("community C {{ {members} }}"), expected);
    }
    let two = "community A members 64500:2; community B members 64501:10;";
    assert_matched("community [ A B ];", two, "10.1.0.0/16 10.2.0.0/16");
}

#[test]
fn static_routes_carry_their_attributes() {
    assert_matched("tag 7;", "", "10.1.1.0/24");
    assert_matched("metric 20; origin egp;", "", "10.2.2.0/24");
    assert_matched(
        "as-path-group G;",
        "as-path-group G { as-path a 1; as-path b 64990-65000; }",
        "10.2.2.0/24",
    );
}

/// Whether `10.1.0.0/16` meets the conditions at the neighbour after those actions.
fn is_seen(actions: &str, conditions: &str, definitions: &str) -> bool {
    let options = format!(
        "policy-statement OUT {{ from route-filter 10.1.0.0/16 exact; then {{ {actions} accept; }} }}
         policy-statement IN {{ term a {{ from {{ {conditions} }} then accept; }} then reject; }} {definitions}"
    );
    let [braces, sets] = both_forms(&pair("export OUT", "import IN", &options)).map(|own| routes(&own, "r2"));
    assert_eq!(braces, sets);
    assert!(braces.iter().all(|route| !route.ends_with('?')), "{braces:?}");
    !braces.is_empty()
}

#[test]
fn community_actions_run_in_order() {
    let names = "community metric members 64500:1; community B members 64500:9; community C members 64500:8;";
    assert!(is_seen("community add B;", "community metric;", names));
    assert!(!is_seen("community set B;", "community metric;", names));
    assert!(!is_seen("community delete metric;", "community metric;", names));
    let mixed = "community add B; community set metric; community add C;";
    assert!(is_seen(mixed, "community C;", names) && !is_seen(mixed, "community B;", names));
}

#[test]
fn prepending_comes_after_the_local_as_and_expanding_before() {
    let path = |expression| format!("as-path A \"{expression}\";");
    assert!(is_seen("as-path-prepend \"7 8\";", "as-path A;", &path("7 8 64501")));
    assert!(is_seen("as-path-expand 9; as-path-prepend 7;", "as-path A;", &path("7 64501 9")));
    assert!(!is_seen("as-path-prepend 7;", "as-path A;", &path("64501 .*")));
}

#[test]
fn the_last_action_of_a_kind_counts() {
    assert!(is_seen("metric 5; metric add 3;", "metric 3;", ""));
    assert!(is_seen("reject;", "origin igp;", ""));
    assert!(!is_seen("next term;", "origin igp;", ""));
    let doubled =
        "policy-statement IN { term a { then { metric { expression { metric multiplier 2 offset 1; } } } }
        term b { from metric 41; then accept; } then reject; } policy-statement OUT { then accept; }";
    assert_passed("export OUT", "import IN", doubled, "10.2.2.0/24");
}

const VERDICTS: &str = "
    policy-statement ONE { term a { from route-filter 10.1.0.0/16 orlonger; then accept; } then reject; }
    policy-statement SHORT { term a { from route-filter 10.0.0.0/8 upto /16; then next policy; } then reject; }
    policy-statement TAGGED { from tag 7; then reject; }
    policy-statement STATIC { from protocol static; then accept; }";

#[test]
fn a_chain_ends_at_its_first_verdict() {
    assert_passed("export [ SHORT ONE ]", "", VERDICTS, "10.1.0.0/16");
    assert_passed("export [ ONE SHORT ]", "", VERDICTS, "10.1.0.0/16 10.1.1.0/24");
    assert_passed("export SHORT", "", VERDICTS, "");
}

#[test]
fn an_expression_acts_as_the_last_policy_that_it_runs() {
    for (export, expected) in [
        ("( SHORT && ONE )", "10.1.0.0/16"),
        ("(ONE && SHORT)", ""),
        ("[ (ONE && SHORT) STATIC ]", "10.1.0.0/16"),
        ("( SHORT || ONE )", "10.1.1.0/24"),
        ("[ ( ONE || SHORT ) ( TAGGED && STATIC ) ]", "10.0.0.0/8 10.1.0.0/16 10.1.1.0/24 10.2.0.0/16"),
        ("( ( ! ONE ) && ( SHORT && STATIC ) )", "10.0.0.0/8 10.2.0.0/16"),
        ("( !STATIC || !TAGGED )", "10.1.1.0/24"),
    ] {
        assert_passed(&format!("export {export}"), "", VERDICTS, expected);
    }
}

#[test]
fn a_subroutine_that_decides_nothing_gives_the_protocols_default() {
    assert_matched("policy ONE;", VERDICTS, "10.1.0.0/16 10.1.1.0/24");
    assert_matched("policy SHORT;", VERDICTS, "");
    let caller = format!(
        "{VERDICTS} policy-statement IN {{ term a {{ from policy SHORT; then accept; }} then reject; }}"
    );
    assert_passed("export STATIC", "import IN", &caller, "10.0.0.0/8 10.1.0.0/16 10.2.0.0/16");
}

#[test]
fn a_condition_tests_the_table() {
    let condition = |prefix| format!("condition C {{ if-route-exists {{ {prefix}; table inet.0; }} }}");
    assert_matched("condition C; tag 7;", &condition("10.2.0.0/16"), "10.1.1.0/24");
    assert_matched("condition C; tag 7;", &condition("10.3.0.0/16"), "");
    let policy = "policy-statement P { term a { from condition C; then accept; } }";
    let [snapshot, _] =
        both_forms(&pair("export P", "", &format!("{policy} {}", condition("too; 10.2.0.0/16"))));
    assert_eq!(crate::support::unread_lines(&snapshot).len(), 1);
}

#[test]
fn what_is_not_known_weakens_only_the_routes_that_meet_it() {
    for (condition, unread, undefined) in [("color 5", 1, 0), ("community GONE", 0, 1), ("policy P", 1, 0)] {
        let options = format!(
            "policy-statement P {{ term a {{ from {{ route-filter 10.1.1.0/24 exact;\n{condition}; }} then reject; }}
             term b {{ from route-filter 10.1.0.0/16 orlonger; then accept; }} }}"
        );
        let texts = pair("export P", "", &options);
        let [snapshot, _] = both_forms(&texts);
        let found = routes(&snapshot, "r2");
        assert_eq!(found[0], "10.1.0.0/16 bgp 192.0.2.1");
        let answer = snapshot.routes(&netproof::RoutesOptions::default()).unwrap();
        assert_eq!(answer.depends_on.len(), 1, "{condition}");
        let line = line_of(&texts[0], &format!("{condition};"));
        assert_eq!(unread_lines(&snapshot), vec![line; unread]);
        assert_eq!(finding_lines(&snapshot, Kind::UndefinedReference), vec![line; undefined]);
    }
}

#[test]
fn a_name_in_an_expression_is_a_use() {
    let text = "policy-options {
        policy-statement A { then accept; }
        policy-statement B { then accept; }
        community IDLE members 64500:1;
        policy-statement C { from policy ( A && !B ); then accept; }
    }";
    assert_eq!(finding_lines(&crate::support::load(&[("r1.cfg", text)]), Kind::UnusedDefinition), [4, 5]);
}

#[test]
fn internet2s_policies_are_whole_and_accept_the_listed_witnesses() {
    let Some(folder) = corpus("data/internet2") else { return };
    let sources = netproof_source::read_path(&folder.join("configs")).unwrap().sources;
    let devices = netproof_vendors::load(&sources).unwrap().network.devices;
    for term in devices.iter().flat_map(|device| &device.control.policies).flat_map(|policy| &policy.terms) {
        let is_unknown = term.when.mentions(|test| matches!(test, Match::Unknown(_)))
            || term.edits.iter().any(|edit| matches!(edit, Edit::Unknown(_)));
        assert!(!is_unknown, "{}", sources.excerpt(term.span));
    }
    let rows = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    // The line that accepts a route with that prefix, path and community on a session.
    let accepts = |[router, address, property, prefix, path, community]: [&str; 6]| {
        let device = devices.iter().find(|own| sources.file(own.span.file).stem() == router).unwrap();
        let peer = PeerAddress::Address(address.parse().unwrap());
        let neighbor = device.control.bgp[0].neighbors.iter().find(|own| own.peer == peer).unwrap();
        // A session for multicast only has no policy for these routes.
        let family = neighbor.families[0].as_ref()?;
        let mut route = Attributes { protocol: Protocol::Bgp, ..Attributes::default() };
        route.path.sequence = path.split(' ').map(|asn| asn.parse().unwrap()).collect();
        route.communities.extend(Community::parse(community));
        let policy = if property == "block_to_external" { family.export } else { family.import }?;
        let prefix = netproof_sets::Prefix::parse(prefix).unwrap();
        netproof_routing::apply_policy(device, policy, prefix, &mut route).0.ok().map(|span| span.line)
    };
    for row in rows("witnesses.tsv").lines().skip(1) {
        let cells: Vec<&str> = row.split('\t').collect();
        let line = accepts(cells[..6].try_into().unwrap()).unwrap_or_else(|| panic!("{row}"));
        assert!(cells[6] == "default" || cells[6].ends_with(&format!(":{line}")), "{row}: {line}");
    }
    for row in rows("expected.tsv").lines().skip(1) {
        let cells: Vec<&str> = row.split('\t').collect();
        let probes = [
            ["block_to_external", "64.57.22.0/24", "1", "11537:888"],
            ["no_martians", "10.11.0.0/24", "1", "-"],
            ["no_private_as", "64.57.31.0/24", "65532", "-"],
        ];
        for ([property, prefix, path, community], label) in probes.into_iter().zip(&cells[3..]) {
            let is_accepted = accepts([cells[0], cells[1], property, prefix, path, community]).is_some();
            assert!(*label == "violated" || !is_accepted, "{row}: {property}");
        }
    }
}
