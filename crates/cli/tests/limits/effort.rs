//! Small inputs that would take work without end.

use crate::capped::{CAP, Cap, Files, HOLDS, Outcome, UNKNOWN, VIOLATED, answers, file, refused, table};
use crate::devices::{BLOCK, IOS, each, frr_importing, host, iptables_chains, list, nested, route_map_calls};

/// The solvers' limits allow up to about 2 GB, and a table that doubles reserves more than it uses.
const ROOMY: Cap = Cap { megabytes: 3500, ..CAP };

/// The cap is a quarter of what it takes to write the rules out.
#[test]
fn rules_with_every_call_written_out() {
    iptables_chains(60, 2).expect_under(
        Cap { megabytes: 250, ..CAP },
        "check .",
        Outcome(1, "warning[unchecked]"),
    );
}

#[test]
#[ignore = "needs --release"]
fn calls_of_chains() {
    table(
        "test . --filter FORWARD 'udp src 10.0.0.1 dst 10.0.0.2 sport 1 dport 1'",
        &[(10, answers("deny: ")), (60, answers("unknown: "))],
        |depth| iptables_chains(depth, 2),
    );
}

#[test]
fn calls_that_a_trace_shows() {
    let command = "test . --filter FORWARD 'udp src 10.0.0.1 dst 10.0.0.2 sport 1 dport 1'";
    iptables_chains(17, 2).expect(command, answers("deny: "));
}

#[test]
fn calls_of_route_policies() {
    let rows = [(15, answers("\n1 route: 1 bgp.")), (30, answers("call each other too often"))];
    table("routes . --prefix 203.0.113.0/24", &rows, |depth| route_map_calls(depth, 2));
    let rows = [(12, answers("permit: any")), (30, answers("call each other too often"))];
    table("policy . p0", &rows, |depth| route_map_calls(depth, 2));
}

#[test]
fn ways_of_editing_routes() {
    table("policy . p0", &[(3, answers("1:2")), (8, refused("in too many ways to list"))], |count| {
        frr_importing(
            &(each(count, |at| {
                let list = format!("bgp community-list standard c{at} permit 2:{at}");
                format!(
                    "{list}\nroute-map p0 permit {}\n match community c{at}\n set community 1:{at} additive\n on-match next",
                    at + 1
                )
            }) + "route-map p0 permit 99\n"),
        )
    });
}

#[test]
fn states_of_a_regular_expression_in_a_proof() {
    table("prove .", &[(10, HOLDS), (200, UNKNOWN)], |count| {
        let expression = format!("(1{{{count}}}){{{count}}}");
        let lists =
            each(2, |at| format!("bgp as-path access-list a{at} permit {expression}{}", ["", "2"][at]));
        frr_importing(&format!(
            "{lists}route-map p0 deny 1\n match as-path a0\nroute-map p0 permit 2\n match as-path a1\n"
        ))
        .requiring("never_accept: {from: external, routes: any}")
    });
}

/// Each of three routers prefers the way through the next one to its own link to the origin.
#[test]
fn decisions_of_a_bgp_speaker() {
    let router = |own: usize| {
        let address = |far: usize, end| format!("192.168.{}{}.{end}", own.min(far), own.max(far));
        let peers = || (1..=4).filter(|far| *far != own);
        let links = peers()
            .map(|far| format!("interface Ethernet{far}\n ip address {} 255.255.255.0\n", address(far, own)));
        let sessions = peers().map(|far| {
            let map = if far == 4 { "direct" } else { "detour" };
            format!(
                " neighbor {peer} remote-as {far}\n neighbor {peer} route-map {map} in\n",
                peer = address(far, far)
            )
        });
        let origin = if own == 4 { " network 10.0.0.0\nip route 10.0.0.0 255.0.0.0 Null0\n" } else { "" };
        format!(
            "version 15.2\nhostname r{own}\n{}router bgp {own}\n{}{origin}ip as-path access-list 1 permit ^{}_4$
route-map direct permit 1\nroute-map detour permit 1\n match as-path 1\n set local-preference 200\n",
            links.collect::<String>(),
            sessions.collect::<String>(),
            own % 3 + 1
        )
    };
    let files =
        (1..=3).fold(file("r4.cfg", router(4)), |files, own| files.with(&format!("r{own}.cfg"), router(own)));
    files.expect("check .", Outcome(1, "[route-oscillation]"));
}

/// Each router redistributes what the one before has, a round later.
#[test]
fn rounds_of_redistribution() {
    let router = |at: usize| {
        let interfaces = each(2, |side| {
            let (subnet, number) = (at + side, side + 1);
            format!(
                "interface Ethernet{side}\n ip address 10.0.{subnet}.{number} 255.255.255.0\n ip ospf {number} area 0"
            )
        });
        format!(
            "version 15.2\nhostname r{at}\n{interfaces}router ospf 1\nrouter ospf 2\n redistribute ospf 1 subnets\n"
        )
    };
    let rows = [(10, answers("1 route: 1 ospf.")), (130, answers("`oscillation`"))];
    table("routes . --device last --prefix 10.0.0.0/24", &rows, |count| {
        let last = file("last.cfg", router(count).replace(&format!("hostname r{count}"), "hostname last"));
        (0..count).fold(last, |files, at| files.with(&format!("r{at}.cfg"), router(at)))
    });
}

/// The first list puts all of one half of each pair before the others, and then the pairs share no part.
#[test]
#[ignore = "needs --release"]
fn steps_on_sets_of_routes() {
    for (count, outcome) in [(8, VIOLATED), (30, Outcome(3, "too complex to follow"))] {
        let halves = list(count, " ", |at| format!("1:{at}"));
        let pairs = each(count, |at| format!("bgp community-list standard pairs permit 1:{at} 2:{at}"));
        frr_importing(&format!(
            "bgp community-list standard all permit {halves}\nroute-map p0 deny 1\n match community all
route-map p0 permit 2\n match community pairs\n{pairs}"
        ))
        .requiring("never_accept: {from: external, routes: any}")
        .expect_under(ROOMY, "prove .", outcome);
    }
}

#[test]
#[ignore = "needs --release"]
fn terms_of_the_sat_engine() {
    for (count, outcome) in [(100, VIOLATED), (400_000, Outcome(3, "past the limits on size and effort"))] {
        let scattered = |at: usize| host(at.wrapping_mul(2_654_435_761) % (1 << 22));
        let rules = each(count, |at| {
            format!(
                " {} ip host {} host {}",
                ["permit", "deny"][at % 2],
                scattered(at),
                scattered(at + count)
            )
        });
        let route = "ip route 10.0.0.0 255.0.0.0 198.51.100.9";
        file("r.cfg", format!("{IOS} ip access-group A in\n{route}\nip access-list extended A\n{rules}"))
            .requiring("block: {from: 'r[Ethernet0]', to: 'r[Ethernet1]'}")
            .expect_under(ROOMY, "check . --only requirements --engine sat", outcome);
    }
}

/// A requirement that is unknown teaches nothing about other combinations.
#[test]
#[ignore = "needs --release"]
fn combinations_of_candidates() {
    let timed = " ip access-group A in\nip access-list extended A\n permit ip any any time-range T
time-range T\n periodic daily 8:00 to 9:00\n";
    for (count, text) in [(3, "for some it is unknown"), (28, "past its limit of 20000 combinations")] {
        let mut files = file("net/r.cfg", IOS.to_owned() + timed).with(
            "net/netproof.yaml",
            format!("require:\n  - {BLOCK}\n  - reach: {{from: 192.0.2.7, to: 203.0.113.7}}\n"),
        );
        for (device, choice) in (0..3).flat_map(|device| (1..=count).map(move |choice| (device, choice))) {
            let name = if choice == 1 {
                format!("net/s{device}.cfg")
            } else {
                format!("all/s{device}/{choice}.cfg")
            };
            let address = format!("ip address 10.0.{device}.{choice} 255.255.255.0");
            files = files
                .with(&name, format!("version 15.2\nhostname s{device}\ninterface Ethernet0\n {address}\n"));
        }
        files.expect_under(Cap { cpu_seconds: 200, ..CAP }, "repair net --candidates all", Outcome(3, text));
    }
}

/// Each link has a floating route of its own, and idle interfaces bring the limit down to 2,000.
#[test]
#[ignore = "needs --release"]
fn combinations_of_failed_links() {
    let end = |own: usize, lan: &str, far_lan: &str| {
        let links = each(12, |at| {
            let far = 3 - own;
            format!(
                "interface Ethernet1/{at}\n ip address 10.0.{at}.{own} 255.255.255.252\nip route {far_lan}.0 255.255.255.0 10.0.{at}.{far}"
            )
        });
        let idle = "interface range Ethernet2/1 - 5000\n shutdown";
        format!(
            "version 15.2\nhostname r{own}\ninterface Ethernet0\n ip address {lan}.1 255.255.255.0\n{links}{idle}\n"
        )
    };
    table("check .", &[(1, HOLDS), (11, Outcome(3, "the search stopped at its limit"))], |failures| {
        file("r1.cfg", end(1, "192.0.2", "198.51.100"))
            .with("r2.cfg", end(2, "198.51.100", "192.0.2"))
            .requiring(&format!("reach: {{from: 192.0.2.7, to: 198.51.100.7}}\n    failures: {failures}"))
    });
}

/// Each pair of routers in a row has a spare link without a route, and each round finds one.
#[test]
#[ignore = "needs --release"]
fn rounds_of_a_repair() {
    let rows = [(3, answers("repaired: 3 lines")), (66, Outcome(3, "after 64 rounds of edits"))];
    table("repair .", &rows, |last| {
        // On a link for two, both ends see it fail.
        let port = |name: &str, address: String| {
            let mask = if address.starts_with("10.") { 252 } else { 0 };
            format!("interface {name}\n ip address {address} 255.255.255.{mask}\n")
        };
        let pair = |slot: u8, link: usize, end: u8| {
            [0, 1]
                .map(|own| port(&format!("Ethernet{slot}/{own}"), format!("10.{link}.{own}.{end}")))
                .concat()
        };
        let requirement = "reach: {from: 192.0.2.7, to: 198.51.100.7}\n    failures: 1";
        (0..=last).fold(file("netproof.yaml", "").requiring(requirement), |files, at| {
            let near = if at == 0 { port("Ethernet0", "192.0.2.1".into()) } else { pair(1, at - 1, 2) };
            let far = match at == last {
                true => port("Ethernet0", "198.51.100.1".into()),
                false => pair(2, at, 1) + &format!("ip route 198.51.100.0 255.255.255.0 10.{at}.0.2\n"),
            };
            files.with(&format!("r{at}.cfg"), format!("version 15.2\nhostname r{at}\n{near}{far}"))
        })
    });
}

fn query(vocabulary: &str, commands: &str) -> Files {
    file("v.v", format!("(Theory v (Vocab v {vocabulary}))"))
        .with("a.p", "(Policy uses v (Variables (x A)) (Rules (all = (permit x) :- true)))")
        .with("s.mgv", format!("load policy p = a.p;\n{commands}"))
}

#[test]
fn scenarios_that_are_counted() {
    table("query s.mgv", &[(20, answers("20")), (1001, answers("there are more than 1000"))], |count| {
        let predicates = list(count, " ", |at| format!("(is{at} A)"));
        let any = list(count, " or ", |at| format!("is{at}(x)"));
        query(
            &format!("(Types A) (Predicates {predicates})"),
            &format!("let q[x: A] be {any} under p;\ncount q;\n"),
        )
    });
}

/// Only an infinite world has an order in which each element has a later one.
fn endless(ceiling: &str) -> Files {
    let later = "forall a: A (exists b: A (before(a, b)) and not before(a, a))";
    let chained =
        "forall a: A (forall b: A (forall c: A (before(a, b) and before(b, c) implies before(a, c))))";
    query(
        "(Types A) (Predicates (before A A))",
        &format!("let q[x: A] be {later} and {chained} under p {ceiling};\nposs? q;\n"),
    )
}

#[test]
fn elements_of_a_sort() {
    endless("").expect("query s.mgv", answers("no bound on the size of a solution; searched up to 8 A"));
}

/// Each `exists` adds an element to the bound, and the last condition leaves no solution.
#[test]
#[ignore = "needs --release"]
fn elements_of_a_sort_with_a_bound() {
    for (count, answer) in [(100, "false"), (520, "too large to search; searched up to 512 A")] {
        let predicates = list(count, " ", |at| format!("(is{at} A)"));
        let some = list(count, " and ", |at| format!("exists a: A (is{at}(a))"));
        let none = "forall a: A (not is0(a) and not is1(a))";
        query(
            &format!("(Types A) (Predicates {predicates})"),
            &format!("let q[x: A] be {some} and {none} under p;\nposs? q;\n"),
        )
        .expect_under(ROOMY, "query s.mgv", answers(answer));
    }
}

/// With a function, the limit on terms comes before the one on elements.
#[test]
#[ignore = "needs --release"]
fn elements_of_a_sort_under_a_ceiling() {
    let none = "forall a: A (is(f(a)) and not is(a))";
    query(
        "(Types A) (Predicates (is A)) (Functions (f A A))",
        &format!("let q[x: A] be {none} under p ceiling 1000 A;\nposs? q;\n"),
    )
    .expect_under(ROOMY, "query s.mgv", answers("limits on effort; searched up to 128 A"));
}

#[test]
#[ignore = "needs --release"]
fn terms_of_a_query() {
    endless("ceiling 1000 A").expect_under(ROOMY, "query s.mgv", answers("ran past the limits on effort"));
}

#[test]
fn variables_of_a_query() {
    table(
        "query s.mgv",
        &[(20, answers("true")), (1001, answers("ran past the limits on effort"))],
        |count| {
            let variables = list(count, ", ", |at| format!("x{at}: A"));
            query("(Types A)", &format!("let q[{variables}] be p:permit(x0);\nposs? q;\n"))
        },
    );
}

#[test]
fn undeclared_variables_of_a_query() {
    table("query s.mgv", &[(63, answers("true")), (64, refused("makes more than 64 in scope"))], |count| {
        let uses = list(count, " and ", |at| format!("p:permit(y{at})"));
        query("(Types A)", &format!("let q[x: A] be p:permit(x) and {uses};\nposs? q;\n"))
    });
}

#[test]
fn commands_of_a_script() {
    table("query s.mgv", &[(9990, answers("true")), (10_000, refused("at most 10000 commands"))], |count| {
        query("(Types A)", &format!("let q[x: A] be p:permit(x);\n{}poss? q;\n", "reset q;\n".repeat(count)))
    });
}

#[test]
fn nested_brackets_in_a_formula() {
    table(
        "query s.mgv",
        &[(150, answers("true")), (100_000, refused("nests more than 200 deep"))],
        |depth| {
            query(
                "(Types A)",
                &format!("let q[x: A] be {} under p;\nposs? q;\n", nested(depth, "(", "true", ")")),
            )
        },
    );
}

#[test]
fn sorts_above_a_sort() {
    table(
        "query s.mgv",
        &[(250, answers("true")), (300, refused("lies below more than 256 others"))],
        |count| {
            let sorts = list(count, " ", |at| format!("(S{at} > S{})", at + 1));
            query(&format!("(Types (A > S0) {sorts})"), "let q[x: A] be p:permit(x);\nposs? q;\n")
        },
    );
}

#[test]
fn a_timeout_ends_the_search_for_a_path_that_matches() {
    let clauses = each(20, |at| {
        let list = format!("bgp as-path access-list a{at} permit {}{}$", at + 1, ".".repeat(40));
        format!("{list}\nroute-map p0 permit {}\n match as-path a{at}\n set metric {at}", at + 1)
    });
    frr_importing(&clauses).expect_under(
        Cap { cpu_seconds: 3, ..CAP },
        "policy . p0 --timeout 0.5",
        Outcome(3, "time"),
    );
}
