//! What has no limit, because it costs no more than its size.

use crate::capped::{
    CAP, CLEAN, Cap, Files, HOLDS, Outcome, UNKNOWN, VIOLATED, answers, file, refused, table,
};
use crate::devices::{ASA, BLOCK, FORTIOS, IOS, JUNOS, PANOS, SRX_ZONES, each, host};

const DEPTH: usize = 2000;

/// Groups that each hold the next two, so that the ways to the innermost double every other level or faster.
fn groups(group: impl Fn(usize, [usize; 2]) -> String) -> String {
    each(DEPTH, |at| group(at, [at + 1, DEPTH.min(at + 2)]))
}

#[track_caller]
fn lets_the_innermost_through(files: Files) {
    files.requiring(BLOCK).expect("check .", VIOLATED);
}

#[test]
fn ios_object_groups() {
    let groups =
        groups(|at, [a, b]| format!("object-group network g{at}\n group-object g{a}\n group-object g{b}"));
    let rule = "ip access-list extended A\n permit ip object-group g0 any";
    lets_the_innermost_through(file(
        "r.cfg",
        format!(
            "{IOS} ip access-group A in\n{groups}object-group network g{DEPTH}\n host 192.0.2.7\n{rule}\n"
        ),
    ));
}

#[test]
fn asa_object_groups() {
    let groups =
        groups(|at, [a, b]| format!("object-group network g{at}\n group-object g{a}\n group-object g{b}"));
    let rule = "access-list A extended permit ip object-group g0 any\naccess-group A in interface outside";
    lets_the_innermost_through(file(
        "r.cfg",
        format!("{ASA}{groups}object-group network g{DEPTH}\n network-object host 192.0.2.7\n{rule}\n"),
    ));
}

#[test]
fn srx_address_sets() {
    let book = "set security address-book global";
    let groups = groups(|at, inner| {
        inner.map(|inner| format!("{book} address-set g{at} address-set g{inner}")).join("\n")
    });
    let innermost = format!("{book} address h 192.0.2.7/32\n{book} address-set g{DEPTH} address h");
    let policy =
        ["match source-address g0", "match destination-address any", "match application any", "then permit"]
            .map(|part| format!("set security policies from-zone a to-zone b policy p {part}\n"));
    lets_the_innermost_through(file(
        "r.cfg",
        format!("{JUNOS}{SRX_ZONES}{groups}{innermost}\n{}", policy.concat()),
    ));
}

#[test]
fn panos_address_groups() {
    let groups = groups(|at, [a, b]| format!("set address-group g{at} static [ g{a} g{b} ]"));
    let rule = "set rulebase security rules p from a to b source g0 destination any application any service any action allow";
    lets_the_innermost_through(file(
        "r.cfg",
        format!("{PANOS}{groups}set address g{DEPTH} ip-netmask 192.0.2.7\n{rule}\n"),
    ));
}

#[test]
fn fortios_address_groups() {
    let groups = groups(|at, [a, b]| format!("edit g{at}\nset member g{a} g{b}\nnext"));
    lets_the_innermost_through(file(
        "r.cfg",
        format!(
            "{FORTIOS}config firewall address\nedit g{DEPTH}\nset subnet 192.0.2.7 255.255.255.255\nnext\nend
config firewall addrgrp\n{groups}end
config firewall policy\nedit 1\nset srcintf port1\nset dstintf port2\nset srcaddr g0\nset dstaddr all
set service ALL\nset schedule always\nset action accept\nnext\nend\n"
        ),
    ));
}

#[test]
fn the_widest_ranges_in_a_set() {
    file(
        "r.rules",
        "*filter\n:FORWARD DROP [0:0]\n-A FORWARD -m set --match-set s src,dst -j ACCEPT\nCOMMIT\n",
    )
    .with("r.ipset", "create s hash:ip,port\nadd s 0.0.0.1-255.255.255.254,tcp:1-65535\n")
    .expect("test . --filter FORWARD 'tcp src 10.0.0.0/8 dport 80'", answers("permit: "));
}

#[test]
fn many_unread_lines() {
    let lines = each(30_000, |at| format!("unheard-of {}", host(at)));
    file("r.cfg", IOS.to_owned() + &lines).expect("check .", answers("unread: 30,000 lines"));
}

/// Any of them could be the rest of a secret above it.
#[test]
fn many_unread_words() {
    file("r.cfg", IOS.to_owned() + &each(10_000, |at| format!("word{at}"))).expect_under(
        Cap { cpu_seconds: 20, ..CAP },
        "check . --fail-on never",
        answers("unread: 10,000 lines"),
    );
}

#[test]
fn one_long_line() {
    file("r.cfg", format!("{IOS} description {}\n", "word ".repeat(1_000_000))).expect("check .", CLEAN);
}

#[test]
fn many_addresses_on_one_device() {
    let addresses = each(20_000, |at| format!(" ip address {} 255.255.255.252 secondary", host(at)));
    file("r.cfg", IOS.to_owned() + &addresses).expect_under(
        Cap { cpu_seconds: 8, ..CAP },
        "routes . --summary",
        answers("20,002 connected"),
    );
}

const BRIEF: Cap = Cap { megabytes: 700, cpu_seconds: 15 };

#[test]
fn a_path_through_many_unread_lines() {
    file("r.cfg", IOS.to_owned() + &each(10_000, |at| format!("unheard-of {}", host(at))))
        .requiring("reach: {from: 192.0.2.7, to: 198.51.100.7, packets: tcp}")
        .expect_under(BRIEF, "check .", UNKNOWN);
}

#[test]
fn many_rules_that_are_never_sure_to_match() {
    let rules = each(20_000, |_| "access-list A extended permit tcp object-group MISSING any".to_owned());
    file("r.cfg", format!("{ASA}{rules}access-group A in interface outside\n")).expect_under(
        BRIEF,
        "check . --only dead-rule --only redundant-rule",
        CLEAN,
    );
}

#[test]
fn a_path_that_parts_and_joins_at_each_unread_rule() {
    let rules = each(100, |at| format!("-A PREROUTING -s 192.0.2.0/{} -j NOTRACK", 33 + at));
    file("r.rules", format!("*raw\n:PREROUTING ACCEPT [0:0]\n{rules}COMMIT\n"))
        .with("r.ip", "2: e0: <UP> mtu 1500\n    inet 192.0.2.1/24 scope global e0\n")
        .expect_under(BRIEF, "trace . --from 192.0.2.7 'tcp dst 192.0.2.1'", answers("=> delivered"));
}

#[test]
fn many_copies_of_a_rule_that_is_partly_unknown() {
    let rules = "-A INPUT -m addrtype --dst-type LOCAL -j ACCEPT\n".repeat(10_000);
    file("r.rules", format!("*filter\n:INPUT DROP [0:0]\n{rules}COMMIT\n")).expect_under(
        BRIEF,
        "check . --fail-on never",
        answers("Checked 1 device"),
    );
}

#[test]
fn many_copies_of_a_call() {
    let calls = "-A FORWARD -j C\n".repeat(5000);
    let chain =
        "-A C -p tcp -m limit --limit 1/s -j RETURN\n-A C -p tcp -j ACCEPT\n-A C -p tcp --dport 80 -j DROP";
    file("r.rules", format!("*filter\n:FORWARD DROP [0:0]\n:C - [0:0]\n{calls}{chain}\nCOMMIT\n"))
        .expect_under(BRIEF, "check . --only dead-rule", Outcome(1, "--dport 80 -j DROP"));
}

#[test]
fn an_nftables_set_that_names_itself() {
    let chain = "chain f { type filter hook forward priority 0;\nip saddr @s drop\n}";
    file("r.nft", format!("table ip t {{\nset s {{ type ipv4_addr; elements = {{ @s }} }}\n{chain}\n}}\n"))
        .expect("check . --fail-on never", answers("unread: 1 line"));
}

#[test]
fn many_rules_that_only_count() {
    let rules = "-A FORWARD -p tcp\n".repeat(40_000);
    file("r.rules", format!("*filter\n:FORWARD DROP [0:0]\n{rules}COMMIT\n"))
        .expect_under(BRIEF, "check .", CLEAN);
}

#[test]
fn many_unread_lines_of_one_route_map_clause() {
    let lines = each(30_000, |_| " match 1\n set 1\n set metric 1".to_owned());
    file("r.cfg", format!("{IOS}route-map M permit 10\n{lines}")).expect_under(
        BRIEF,
        "routes . --summary",
        answers("2 connected"),
    );
}

#[test]
fn many_unread_next_hops() {
    file("r.cfg", IOS.to_owned() + &"ip route 203.0.113.0 255.255.255.0 10..0.2\n".repeat(30_000))
        .requiring("block: {from: 192.0.2.7, to: 203.0.113.7}")
        .expect_under(BRIEF, "check .", UNKNOWN);
}

#[test]
fn many_unread_lines_for_a_range_of_interfaces() {
    let lines = each(3000, |at| format!(" unheard-of {at}"));
    let last = "interface range Ethernet0 , Ethernet2/1 - 3000\n unheard-of\n";
    file("r.cfg", format!("{IOS}interface range Ethernet2/1 - 3000\n{lines}{last}"))
        .requiring("reach: {from: 192.0.2.7, to: 198.51.100.7, packets: tcp}")
        .expect_under(BRIEF, "check .", UNKNOWN);
}

#[test]
fn many_rules_that_overlap_and_agree() {
    file("r.cfg", IOS.to_owned() + &"access-list 101 permit udp any any\n".repeat(30_000)).expect_under(
        BRIEF,
        "check . --only correlation",
        CLEAN,
    );
}

#[test]
fn many_brackets_in_a_junos_statement() {
    file("r.cfg", format!("{JUNOS}set interfaces {}\n", "(and ".repeat(200_000))).expect_under(
        BRIEF,
        "check .",
        refused("statements nest more than 200 words deep"),
    );
}

#[test]
fn tidying_many_dead_rules() {
    let rules = each(3000, |at| format!("access-list A extended permit tcp host {} any", host(at)));
    let list =
        format!("access-list A extended permit tcp any any\n{rules}access-group A in interface outside\n");
    file("r.cfg", ASA.to_owned() + &list).expect_under(
        BRIEF,
        "repair . --tidy",
        answers("no access-list A extended permit tcp host"),
    );
}

#[test]
fn tidying_many_dead_nftables_rules() {
    let rules = each(3000, |at| format!("ip saddr {} accept", host(at)));
    let chain = format!(
        "chain f {{\ntype filter hook forward priority 0; policy drop;\nip saddr 10.0.0.0/8 accept\n{rules}}}"
    );
    file("r.nft", format!("table ip t {{\n{chain}\n}}\n")).expect_under(
        BRIEF,
        "repair . --tidy",
        answers("-ip saddr"),
    );
}

#[test]
fn an_interface_in_many_zones() {
    let panos = PANOS.to_owned() + &each(300, |at| format!("set zone z{at} network layer3 ethernet1/1"));
    let srx = each(300, |at| format!("set security zones security-zone z{at} interfaces ge-0/0/0.0"));
    for text in [panos, format!("{JUNOS}{SRX_ZONES}{srx}")] {
        file("r.cfg", text).requiring(BLOCK).expect_under(BRIEF, "check .", UNKNOWN);
    }
}

#[test]
fn tidying_where_no_removal_can_be_proved() {
    let rules = "  tcp dport 22 accept\n".repeat(3000);
    let text = format!(
        "table ip t {{\nunheard-of\n chain c {{\n  type filter hook input priority 0;\n{rules} }}\n}}\n"
    );
    file("h.nft", text).expect_under(BRIEF, "repair . --tidy", answers("rules that stay"));
}

#[test]
fn many_copies_of_a_default_route_that_nothing_resolves() {
    let routes = "ip route 0.0.0.0 0.0.0.0 203.0.113.9\n".repeat(50_000);
    file("r.cfg", format!("{IOS}{routes}")).requiring(BLOCK).expect_under(BRIEF, "check .", VIOLATED);
}

#[test]
fn many_unread_lines_of_ios_xr() {
    let port = |at, subnet| format!("interface TenGigE0/0/0/{at}\n ipv4 address {subnet}.1/24\n");
    let ports = [port(0, "192.0.2"), port(1, "198.51.100"), port(2, "203.0.113")].concat();
    table("check . --only requirements", &[(10_000, VIOLATED), (10_001, UNKNOWN)], |lines| {
        file("r.cfg", format!("hostname r\n{ports}{}", " unheard-of\n".repeat(lines))).requiring(BLOCK)
    });
}

#[test]
fn many_copies_of_a_line() {
    for (name, head, line) in [
        ("r.cfg", IOS.to_owned(), " vrrp 1 ip 198.51.100.254\n"),
        ("r.cfg", format!("{IOS}route-map M permit 10\n"), " match origin igp\n"),
        ("h.nft", "table ip t {\n}\n# ".to_owned(), "include \"a\" "),
    ] {
        file(name, head + &line.repeat(100_000)).expect_under(BRIEF, "check .", answers("Checked 1 device"));
    }
}

#[test]
fn a_host_with_many_addresses() {
    let addresses = each(30_000, |at| format!("    inet {}/8 scope global eth0", host(at)));
    let files = file(
        "h.ip",
        format!("2: eth0: <UP,LOWER_UP> mtu 1500\n{addresses}3: eth1: <UP,LOWER_UP> mtu 1500\n"),
    );
    files.expect_under(BRIEF, "check .", answers("Checked 1 device"));
}

/// Each interface is a zone, and each pair of zones a filter.
#[test]
fn a_firewall_with_many_zones() {
    let ports = each(200, |at| format!("edit v{at}\nset ip 10.0.{at}.1 255.255.255.0\nnext"));
    let policy = |service| {
        format!(
            "{FORTIOS}config system interface\n{ports}end\nconfig firewall policy\nedit 1\nset srcintf v1\nset dstintf v2
set srcaddr all\nset dstaddr all\nset service {service}\nset schedule always\nset action accept\nnext\nend\n"
        )
    };
    let files = file("old/r.cfg", policy("HTTP")).with("new/r.cfg", policy("ALL"));
    files.expect_under(BRIEF, "check old", answers("Checked 1 device"));
    files.expect_under(BRIEF, "diff old new", Outcome(1, "v1/v2"));
}

#[test]
fn a_long_line_that_many_findings_quote() {
    let names: String = (0..3000).map(|at| format!(" list{at}")).collect();
    let files = file("r.cfg", format!("{IOS}route-map M permit 10\n match as-path{names}\n"));
    let (_, printed) = files.run(BRIEF, "check . --format json");
    assert!(
        printed.contains(" list500 ") && printed.contains(" …\"") && !printed.contains(" list2000 list2001")
    );
}

/// Interfaces that all have one address, so that each is a next hop for its subnet.
fn sharing_a_subnet(interfaces: usize) -> Files {
    let others =
        each(interfaces, |at| format!("interface Ethernet2/{at}\n ip address 203.0.113.1 255.255.255.0"));
    file("r.cfg", IOS.to_owned() + &others)
}

#[test]
fn next_hops_of_one_route() {
    table("check . --only requirements", &[(1024, HOLDS), (1025, UNKNOWN)], |interfaces| {
        sharing_a_subnet(interfaces).requiring("reach: {from: 192.0.2.7, to: 203.0.113.7, packets: tcp}")
    });
}

#[test]
fn a_trace_from_many_interfaces_to_many() {
    let both =
        each(100, |at| format!("interface Ethernet2/{at}\n ip address 10.{}.0.1 255.255.255.0", at % 2));
    let question = "trace . --from 10.0.0.7 'tcp dst 10.1.0.7' --format json";
    let (_, printed) = file("r.cfg", IOS.to_owned() + &both).run(BRIEF, question);
    assert!(printed.matches("\"outcome\"").count() < 1500, "{printed:.1500}");
    assert!(printed.contains("\"truncated\": true"), "{printed:.1500}");
}

#[test]
fn replies_to_many_ways_of_arriving() {
    let router = |count| {
        let port = |at| format!("interface Ethernet2/{at}\n ip address 10.{}.0.1 255.255.255.0", at % 2);
        file("r.cfg", IOS.to_owned() + &each(count, port))
    };
    let question = "trace . --from 10.0.0.7 'tcp dst 10.1.0.7' --format json";
    table(question, &[(20, answers("\"returns\": true")), (60, answers("\"returns\": null"))], router);
}

#[test]
#[ignore = "needs --release"]
fn the_report_of_many_interfaces_in_one_subnet() {
    let ports = each(300, |at| format!("interface Ethernet2/{at}\n ip address 10.1.0.1 255.255.255.0"));
    let files = file("r.cfg", IOS.to_owned() + &ports);
    files.expect_under(BRIEF, "check . --format html --fail-on never", answers("</html>"));
}

#[test]
fn the_diff_of_an_interface_in_many_zones() {
    let zones = |members: usize| {
        let zone =
            |at| format!("set zone z{at} network layer3 ethernet1/{}", if at < members { 1 } else { at });
        PANOS.to_owned() + &each(30, zone)
    };
    let files = file("old/r.cfg", zones(29)).with("new/r.cfg", zones(30));
    files.expect_under(BRIEF, "diff old new", Outcome(3, "set zone z29"));
}

#[test]
fn many_unread_lines_for_a_range_of_switch_ports() {
    let lines = " unheard-of\n".repeat(30);
    let files = file("r.cfg", format!("{IOS}interface range Ethernet2/1 - 3000\n switchport\n{lines}"));
    files.expect_under(BRIEF, "routes .", crate::capped::answers("connected"));
}

#[test]
fn many_unread_lines_and_many_interfaces() {
    let router = |last: &str| {
        let lines = each(2000, |at| format!("unheard-of {at}"));
        format!("{IOS}interface range Ethernet2/1 - 500\n{lines}{last}\n")
    };
    let files = file("old/r.cfg", router("unheard-of x")).with("new/r.cfg", router("unheard-of y"));
    files.expect_under(BRIEF, "diff old new", Outcome(3, "unheard-of y"));
}

#[test]
fn the_last_of_many_unread_lines_counts_once_the_others_are_dismissed() {
    let router = IOS.to_owned() + &each(100, |at| format!("unheard-of {at}"));
    let first = IOS.lines().count() + 1;
    let required = "require:\n- reach: {from: 192.0.2.7, to: 198.51.100.7, packets: tcp}";
    for engine in ["sets", "sat"] {
        let command = format!("check . --only requirements --engine {engine}");
        table(&command, &[(100, HOLDS), (99, UNKNOWN), (0, UNKNOWN)], |dismissed| {
            let assumed =
                (0..dismissed).map(|at| format!("{{file: r.cfg, line: {}, is: false}}", first + at));
            let assumed = assumed.collect::<Vec<_>>().join(", ");
            file("r.cfg", &router).with("netproof.yaml", format!("{required}\nassume: [{assumed}]"))
        });
    }
}
