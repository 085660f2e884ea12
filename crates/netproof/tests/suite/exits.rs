//! Packets that leave the known network, or end in a place that only looks like the right one.

use netproof::Verdict::{self, Holds, Unknown, Violated};
use netproof::{Extent, Outcome};

use crate::support::{check, load, outcome, verdicts};

const BRANCH: &str = "\
hostname r1
interface GigabitEthernet0/0
 ip address 10.1.1.1 255.255.255.0
interface GigabitEthernet0/1
 ip address 203.0.113.2 255.255.255.252
interface GigabitEthernet0/2
 ip address 198.51.100.2 255.255.255.252
interface GigabitEthernet0/3
 ip address 10.1.9.1 255.255.255.0
ip route 0.0.0.0 0.0.0.0 203.0.113.1
";

fn steered(next_hop: &str) -> String {
    format!(
        "{BRANCH}interface GigabitEthernet0/0\n ip policy route-map P\nroute-map P permit 10\n set ip next-hop {next_hop}\n"
    )
}

/// The verdict of a `block` from the first subnet, which `reach` must bear out.
fn blocked(first: &str, second: &str, to: &str) -> Verdict {
    let intent = format!("require:\n  - block: {{from: 10.1.1.0/24, to: {to}}}\n");
    let snapshot = load(&[("r1.cfg", first), ("r2.cfg", second), ("netproof.yaml", &intent)]);
    let (verdict, extent) =
        (verdicts(&snapshot)[0], snapshot.reach("10.1.1.0/24", to, "").unwrap().pairs[0].verdict);
    assert_eq!(
        (verdict == Holds, verdict == Unknown),
        (extent == Extent::None, extent == Extent::Unknown),
        "{to}"
    );
    verdict
}

#[test]
fn an_outside_address_is_reached_by_any_way_out() {
    assert_eq!(blocked(&steered("198.51.100.1"), "", "8.8.8.8"), Violated);
    let elsewhere = "hostname r2\ninterface GigabitEthernet0/0\n ip address 192.0.2.2 255.255.255.252\n\
        ip route 8.8.8.8 255.255.255.255 192.0.2.1\nip route 172.16.0.0 255.255.0.0 192.0.2.1\n";
    assert_eq!(blocked(BRANCH, elsewhere, "8.8.8.8"), Violated);
    assert_eq!(blocked(BRANCH, elsewhere, "172.16.0.0/16"), Unknown);
    assert_eq!(blocked(&format!("{BRANCH}ip route 8.0.0.0 255.0.0.0 Null0\n"), elsewhere, "8.8.8.8"), Holds);
}

#[test]
fn a_block_covers_the_part_of_a_prefix_that_attaches_nowhere() {
    let filtered = |denied: &str| {
        format!(
            "{BRANCH}interface GigabitEthernet0/0\n ip access-group 100 in\naccess-list 100 deny ip any {denied}\naccess-list 100 permit ip any any\n"
        )
    };
    assert_eq!(blocked(&filtered("10.1.9.0 0.0.0.255"), "", "10.1.8.0/21"), Violated);
    assert_eq!(blocked(&filtered("10.1.8.0 0.0.7.255"), "", "10.1.8.0/21"), Holds);
}

#[test]
fn a_next_hop_on_the_protected_subnet_reaches_it() {
    for next_hop in ["10.1.9.5", "10.1.9.6"] {
        assert_eq!(blocked(&steered(next_hop), "", "10.1.9.5"), Violated);
    }
    assert_eq!(blocked(&steered("198.51.100.1"), "", "10.1.9.5"), Holds);
}

#[test]
fn another_site_s_public_address_may_be_reached_from_outside() {
    let site = |subnet: &str| {
        format!("hostname r2\ninterface GigabitEthernet0/0\n ip address {subnet}.1 255.255.255.0\n")
    };
    assert_eq!(blocked(BRANCH, &site("192.0.2"), "192.0.2.10"), Unknown);
    assert_eq!(blocked(BRANCH, &site("10.2.2"), "10.2.2.10"), Holds);
}

#[test]
fn a_reply_to_the_same_address_in_another_vrf_is_not_back() {
    let config = format!(
        "{BRANCH}ip vrf A\ninterface GigabitEthernet0/4\n ip vrf forwarding A\n ip address 10.1.1.1 255.255.255.0\n\
         ip route 172.16.0.0 255.255.0.0 203.0.113.1\nip route vrf A 172.16.0.0 255.255.0.0 203.0.113.1 global\n"
    );
    for (interface, expected) in [("Gi0/0", Holds), ("Gi0/4", Violated)] {
        let intent = format!(
            "zones: {{lan: {{at: ['r1[{interface}]'], addresses: [10.1.1.0/24]}}}}\n\
             require:\n  - reach: {{from: lan, to: 172.16.0.9, packets: tcp dport 443, reply: true}}\n"
        );
        assert_eq!(
            verdicts(&load(&[("r1.cfg", &config), ("netproof.yaml", &intent)])),
            [expected],
            "{interface}"
        );
    }
}

#[test]
fn the_only_router_of_a_protocol_has_neighbours_that_we_do_not_see() {
    let fate = |process: &str| {
        let config = BRANCH.replace("ip route 0.0.0.0 0.0.0.0 203.0.113.1\n", process);
        outcome(&load(&[("r1.cfg", &config)]), "r1[Gi0/0]", "udp dst 10.7.0.1")
    };
    for process in
        ["router ospf 1\n network 10.1.9.0 0.0.0.255 area 0\n", "router eigrp 1\n network 10.0.0.0\n"]
    {
        assert_eq!(fate(process), Outcome::Unknown);
        assert_eq!(fate(&format!("{process} passive-interface default\n")), Outcome::NoRoute);
    }
}

#[test]
fn check_says_that_outside_neighbours_are_taken_as_silent() {
    let config = format!("{BRANCH}router bgp 1\n neighbor 198.51.100.1 remote-as 2\n");
    let intent = "require:\n  - reach: {from: 10.1.1.0/24, to: 10.1.9.0/24}\n";
    assert!(check(&load(&[("r1.cfg", &config), ("netproof.yaml", intent)])).advice[0].contains("`announce`"));
}

#[test]
fn unknown_routes_may_add_to_a_place() {
    let intent = "require:
- reach: {from: 10.1.1.0/24, to: 'r1[Gi0/3]', packets: tcp}
- block: {from: 10.1.0.0/22, to: 10.1.9.5, packets: udp dst 10.1.9.5}
";
    let filter = "interface GigabitEthernet0/3\n ip access-group 101 out\naccess-list 101 deny udp any any\naccess-list 101 permit ip any any\n";
    for (routing, expected) in [("", Holds), ("router rip\n network 10.0.0.0\n", Unknown)] {
        let snapshot = load(&[("r1.cfg", &format!("{BRANCH}{filter}{routing}")), ("netproof.yaml", intent)]);
        assert_eq!(verdicts(&snapshot), [expected; 2], "{routing}");
        let extent = snapshot.reach("10.1.1.0/24", "r1[Gi0/3]", "tcp").unwrap().pairs[0].verdict;
        assert_eq!(extent == Extent::All, expected == Holds);
    }
}

#[test]
fn a_reach_that_only_a_default_route_serves_says_why_it_fails() {
    let intent = "require:\n  - reach: {from: 10.1.1.0/24, to: 172.31.0.0/24}\n";
    let answer = check(&load(&[("r1.cfg", BRANCH), ("netproof.yaml", intent)]));
    assert_eq!(
        answer.requirements[0].counterexamples[0].message,
        "this packet does not reach 172.31.0.0/24, since it leaves the network where 172.31.0.0/24 is not known to be"
    );
}

#[test]
fn no_router_forwards_what_is_meant_for_one_link() {
    let verdict = |permitted: &str| {
        let list = format!("ip access-list extended IN\n permit udp any host {permitted}\n");
        let router = format!("{BRANCH}interface GigabitEthernet0/0\n ip access-group IN in\n{list}");
        let intent = "require: [{block: {from: 10.1.1.0/24, to: \"r1[GigabitEthernet0/1]\"}}]";
        let snapshot = load(&[("r1.cfg", &router), ("netproof.yaml", intent)]);
        let packet = format!("udp src 10.1.1.7 dst {permitted}");
        (verdicts(&snapshot)[0], outcome(&snapshot, "r1[GigabitEthernet0/0]", &packet))
    };
    for kept in ["224.0.0.2", "255.255.255.255"] {
        assert_eq!(verdict(kept), (Holds, Outcome::Denied), "{kept}");
    }
    assert_eq!(verdict("192.0.2.7"), (Violated, Outcome::Exits));
    let given = load(&[("r1.cfg", BRANCH), ("r1.fib", "0.0.0.0/0 GigabitEthernet0/1")]);
    assert_eq!(outcome(&given, "r1[GigabitEthernet0/0]", "udp src 10.1.1.7 dst 224.0.0.2"), Outcome::Exits);
}
