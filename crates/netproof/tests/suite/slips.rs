//! Lines with a misspelt keyword or a broken value.

use netproof::Verdict::{Holds, Unknown, Violated};
use netproof::{FilterVerdict, Kind};

use crate::support::{finding_lines, load, refusal, test, unread_lines, verdicts};

const NEAR: &str = "hostname near
interface Gi0/0
 ip address 10.1.0.1 255.255.255.0
interface Gi0/1
 ip address 10.0.0.1 255.255.255.252
ip route 10.2.0.0 255.255.255.0 10.0.0.2
";
const FAR: &str = "hostname far
interface Gi0/0
 ip address 10.2.0.1 255.255.255.0
interface Gi0/1
 ip address 10.0.0.2 255.255.255.252
";
const APART: &str = "hostname apart
interface Gi0/0
 ip address 10.8.0.1 255.255.255.0
interface Gi0/1
 ip address 10.9.0.1 255.255.255.0
";
const INTENT: &str = "require:
- block: {from: 10.1.0.128/26, to: 10.2.0.128/26}
- reach: {from: 10.8.0.128/26, to: 10.9.0.128/26}
";

#[test]
fn a_slip_makes_unknown_what_the_line_was_meant_to_do_and_no_more() {
    let with = |right: &str, wrong: &str| {
        let [near, far] = [NEAR, FAR].map(|text| text.replace(right, wrong));
        verdicts(&load(&[("a.cfg", &near), ("b.cfg", &far), ("c.cfg", APART), ("netproof.yaml", INTENT)]))
    };
    assert_eq!(with("ip", "ip"), [Violated, Holds]);
    for (right, wrong) in [
        ("ip route", "ip ruote"),
        ("address 10.0.0.2 ", "adress 10.0.0.2 "),
        ("address 10.0.0.2 ", "address 10.0.0.256 "),
        ("interface Gi0/1\n ip address 10.0.0.2", "intreface Gi0/1\n ip address 10.0.0.2"),
    ] {
        assert_eq!(with(right, wrong), [Unknown, Holds], "{wrong}");
    }
}

#[test]
fn a_slip_leaves_open_whether_a_subnet_is_in_the_network() {
    let edge = "hostname edge\ninterface Gi0/0\n ip address 10.1.0.1 255.255.255.0
interface Gi0/1\n ip address 198.51.100.2 255.255.255.252\n ip access-group IN in
ip access-list extended IN\n deny ip any any\nip route 0.0.0.0 0.0.0.0 198.51.100.1\n";
    let site = "hostname site\ninterface Gi0/0\n ip address 10.20.0.1 255.255.255.0
interface Gi0/1\n ip address 203.0.113.1 255.255.255.0\ninterface Gi0/2\n ip address 10.30.0.1 255.255.255.0\n";
    let intent = "require:
- block: {from: 10.1.0.7, to: 10.20.0.7}
- block: {from: 10.20.0.7, to: 10.30.0.7}
- reach: {from: 10.1.0.7, to: 203.0.113.7}
- reach: {from: 10.1.0.7, to: 192.0.2.7}
- block: {from: 192.0.2.7, to: 10.1.0.7}
";
    let with = |site: &str| verdicts(&load(&[("a.cfg", edge), ("b.cfg", site), ("netproof.yaml", intent)]));
    assert_eq!(with(site), [Holds, Violated, Violated, Holds, Holds]);
    assert_eq!(with(&site[..site.find("interface").unwrap()])[..3], [Violated, Holds, Holds]);
    for (right, wrong) in [("Gi0/0", "Gi0/0 too"), ("ip address", "ip adress"), (".1 255", ".300 255")] {
        assert_eq!(with(&site.replace(right, wrong)), [Unknown, Unknown, Unknown, Holds, Holds], "{wrong}");
    }
}

#[test]
fn a_slip_may_be_a_rule_of_the_list_that_it_names() {
    let lists = "access-list 101 permit tcp any any\nacess-list 101 permit udp any any\naccess-list 102 permit tcp any any\n";
    let snapshot = load(&[("a.cfg", &format!("{NEAR}{lists}"))]);
    assert_eq!(test(&snapshot, "101", "ipv4 tcp").0, FilterVerdict::Permit);
    assert_eq!(test(&snapshot, "101", "ipv4 udp").0, FilterVerdict::Unknown);
    assert_eq!(test(&snapshot, "102", "ipv4 udp").0, FilterVerdict::Deny);
}

macro_rules! sample {
    ($name:literal) => {
        ($name, include_str!(concat!("samples/", $name)))
    };
}

#[test]
fn no_dialect_passes_over_a_slip() {
    for ((name, text), right, wrong) in [
        (sample!("asa.cfg"), "nameif inside", "nameif inside too"),
        (sample!("asa.cfg"), "interface GigabitEthernet0/1", "interface GigabitEthernet0/1 too"),
        (sample!("asa.cfg"), "security-level 0", "secruity-level 0"),
        (sample!("asa.cfg"), ": end", "snmp-server host inside 10.1.0.7 poll comunity x"),
        (sample!("eos.cfg"), "interface Ethernet2", "interface Ethernet2 too"),
        (sample!("eos.cfg"), "interface Ethernet2", "intreface Ethernet2"),
        (sample!("eos.cfg"), "no switchport", "no swtichport"),
        (sample!("eos.cfg"), "no switchport", "switchport acess vlan 7"),
        (sample!("ios.cfg"), "neighbor 192.0.2.2", "neighbor 192.0.2.256"),
        (sample!("ios.cfg"), "router bgp 65001", "router bgp 65001 too"),
        (sample!("ios.cfg"), "router bgp 65001", "router ospf 1q0"),
        (sample!("ios.cfg"), " ip address 192", " vrf forwarding A too\n ip address 192"),
        (sample!("ios.cfg"), " neighbor 192", " address-family ivp4\n  neighbor 192"),
        (sample!("nxos.cfg"), "no switchport", "mtu 9000 too"),
        (sample!("nxos.cfg"), "no switchport", "ip router issis CORE"),
        (sample!("frr.conf"), "neighbor 192.0.2.2", "neighbor 192.0.2.256"),
        (sample!("frr.conf"), "router bgp 65001", "router bgp 65001 too"),
        (sample!("junos-set.cfg"), "192.0.2.1/24", "192.0.2.1/24 too"),
        (sample!("junos-set.cfg"), "ge-0/0/1 unit 0 family", "ge-0/0/1 unit 0 famliy"),
        (sample!("junos-set.cfg"), "ge-0/0/1 unit", "ge-0/0/1 uint"),
        (
            sample!("junos-set.cfg"),
            "static route 0.0.0.0/0 next-hop 192.0.2.2",
            "rib inet6.0 static route ::/0 discard too",
        ),
        (sample!("junos-set.cfg"), "route 0.0.0.0/0 next-hop 192.0.2.2", "defaults metric 5 too"),
        (sample!("junos-set.cfg"), "route 0.0.0.0/0 next-hop 192.0.2.2", "defaults metirc 5"),
        (sample!("asa.cfg"), "192.0.2.1 255.255.255.0", "dhcp setroute too"),
        (sample!("r1.ip"), "scope global eth1", "scope global too eth1"),
        (sample!("r1.ip"), "inet 192", "ient 192"),
        (sample!("r1.ip"), "default via", "defualt via"),
        (sample!("r1.ip"), "192.0.2.2 dev eth1", "192.0.2.2 dev eth1 metirc 5"),
    ] {
        let line = text[..text.find(right).unwrap()].matches('\n').count() as u32 + 1;
        let unread = unread_lines(&load(&[(name, &text.replacen(right, wrong, 1))]));
        assert!(unread.contains(&line), "{name}: {wrong}: {unread:?}");
    }
}

#[test]
fn a_slip_within_a_block_is_listed() {
    let bgp = "set routing-options autonomous-system 1\nset protocols bgp group g peer-as 2
set protocols bgp group g neighbor 192.0.2.2 import IN\nset policy-options policy-statement IN then community";
    let application =
        "set security policies global policy P match source-address any destination-address any application A
set security policies global policy P then permit\nset applications application A protocol tcp";
    let zones =
        "class-map type inspect C\n match protocol tcp\npolicy-map type inspect P\n class type inspect C";
    for (head, right, wrong) in [
        (format!("{NEAR}vrf definition A\n"), " address-family ipv4", " address-family ivp4"),
        (format!("{NEAR}ip vrf A\n route-target "), "import 1:1", "improt 1:1"),
        (format!("{NEAR}{zones}"), "", " too"),
        (format!("{NEAR}interface Gi0/0\n no shutdown"), "", " too"),
        (format!("{NEAR}interface Gi0/0\n shutdown force"), "", " too"),
        (format!("{}{application} inactivity-timeout ", sample!("junos-set.cfg").1), "60", "60q0"),
        (format!("{NEAR}router ospf 1\n passive-interface Gi0/0"), "", " too"),
        (format!("{NEAR}router ospf 1\n default-metric 5"), "", " too"),
        (format!("{NEAR}router eigrp "), "45", "45q0"),
        (format!("{NEAR}interface Gi0/2\n channel-group "), "1", "1q0"),
        (format!("{NEAR}interface Gi0/0\n ipv6 eigrp "), "45", "45q0"),
        ("frr version 8.4\nip route 0.0.0.0/0 ".to_owned(), "10.0.0.30", "10.0.0.300"),
        (format!("{NEAR}router bgp 1\n neighbor 10.0.0.2 update-source Gi0/0"), "", " too"),
        (format!("{NEAR}interface Serial1\n ip unnumbered Gi0/0"), " poll", " too"),
        (format!("{NEAR}router ospf 1\n redistribute eigrp "), "20", "2q0"),
        (
            "leaf\n# This file describes the network interfaces\nauto swp1\niface swp1 inet ".to_owned(),
            "static\n# ports.conf --\nfrr version 4.0",
            "statqic\n# ports.conf --\nfrr version 4.0",
        ),
        ("ASA Version 9.12(4)\nhttp server enable".to_owned(), " 8443", " too"),
        ("frr version 8.4\nline vty\n".to_owned(), "exec-timeout 0 0", "unheard-of"),
        (format!("{}{bgp}", sample!("junos-set.cfg").1), " add C", " dad C"),
        (
            "ASA Version 9.12(4)\nsnmp-server host-group inside HOSTS ".to_owned(),
            "poll community 8 x version 3 user-list L udp-port 162",
            "poll version 2c too",
        ),
    ] {
        let unread = |end: &str| unread_lines(&load(&[("r1.cfg", &format!("{head}{end}\n"))]));
        let line = head.matches('\n').count() as u32 + 1;
        assert_eq!((unread(right), unread(wrong)), (vec![], vec![line]), "{wrong}");
    }
}

#[test]
fn a_misspelt_translation_may_take_a_packet_past_a_filter() {
    let with = |verb: &str| {
        let rules = format!(
            "table ip t {{\nchain pre {{\ntype nat hook prerouting priority dstnat;\ntcp dport 443 {verb} to 192.0.2.7\n}}
chain across {{\ntype filter hook forward priority filter; policy drop;\nip daddr 192.0.2.7 accept\n}}\n}}\n"
        );
        let snapshot = load(&[("r1.nft", &rules), sample!("r1.ip")]);
        let paths =
            crate::support::trace(&snapshot, "r1[eth1]", "tcp src 192.0.2.9 dst 203.0.113.9 dport 443").paths;
        paths.iter().all(|path| path.outcome == netproof::Outcome::Denied)
    };
    assert_eq!(["dnat", "dnqat", "unheard-of"].map(with), [false, false, true]);
}

#[test]
fn a_slip_in_a_junos_community_is_listed() {
    let policy = "set routing-options autonomous-system 1\nset protocols bgp group g peer-as 2
set protocols bgp group g neighbor 192.0.2.2 import IN\nset policy-options policy-statement IN from community C
set policy-options policy-statement IN then reject\nset policy-options community C members 1:2";
    let head = format!("{}{policy}\nset policy-options community C ", sample!("junos-set.cfg").1);
    let unread = |end: &str| unread_lines(&load(&[("r1.cfg", &format!("{head}{end}\n"))]));
    assert_eq!(unread("invert-match"), [0; 0]);
    assert!(unread("invert-mtach").contains(&(head.lines().count() as u32)));
}

#[test]
fn an_unread_entry_may_fill_a_reflexive_list() {
    let verdict = |entry: &str| {
        let lists =
            format!("ip access-list extended OUT\n {entry}\nip access-list extended IN\n evaluate BACK\n");
        test(&load(&[("a.cfg", &format!("{NEAR}{lists}"))]), "IN", "ipv4 tcp state established").0
    };
    assert_eq!(verdict("permit tcp any any"), FilterVerdict::Deny);
    for entry in ["premit tcp any any reflect BACK", "permit tcp any any relfect BACK"] {
        assert_eq!(verdict(entry), FilterVerdict::Unknown, "{entry}");
    }
}

#[test]
fn a_stray_line_does_not_end_a_route_map_that_is_not_indented() {
    let config = "hostname r\ninterface Gi0/0\nip address 10.1.0.1 255.255.255.0\nip policy route-map M
access-list 1 permit 10.1.0.7\naccess-list 2 permit 10.1.0.8
route-map M permit 10\nunheard-of\nmatch ip address 1\nset ip next-hop 10.1.0.2
route-map M permit 20\nmatch ip address 2\nset ip next-hop 10.1.0.3\n";
    for config in [config.to_owned(), config.replace("\nip ", "\n ip ")] {
        let snapshot = load(&[("r.cfg", &config)]);
        assert_eq!((unread_lines(&snapshot), finding_lines(&snapshot, Kind::DeadRule)), (vec![8], vec![]));
    }
}

#[test]
fn a_slip_comes_before_whatever_would_stop_the_packet_without_the_line() {
    let zones = "zone security A\nzone security B\nclass-map type inspect match-any C\n match protocol tcp
policy-map type inspect P\n class type inspect C\n  inspect
zone-pair security AB source A destination B\n service-policy type inspect P
interface Gi0/0\n zone-member security A\ninterface Gi0/1\n zone-member security B\n";
    let steering =
        "interface Gi0/0\n ip policy route-map M\naccess-list 1 permit 10.1.0.7\nroute-map M permit 10
 match ip address 1\n set interface Null0\nroute-map M permit 20\n set ip next-hop 10.0.0.2\n";
    let intent = "require: [{block: {from: \"r[Gi0/0]\", to: 10.0.0.2, packets: tcp src 10.1.0.9}}]";
    for (end, right, wrong) in [
        ("interface Gi0/0\n shutdown\n no shutdown\n", "no shut", "no shuqt"),
        (zones, "member security B", "member secuirty B"),
        (zones, "match protocol", "mtach protocol"),
        (steering, "route-map M permit 20", "ruote-map M permit 20"),
    ] {
        let with = |end: &str| {
            verdicts(&load(&[("r.cfg", &(NEAR.replace("near", "r") + end)), ("netproof.yaml", intent)]))[0]
        };
        assert_eq!([with(end), with(&end.replace(right, wrong))], [Violated, Unknown], "{wrong}");
    }
}

#[test]
fn a_slip_that_hides_the_files_structure_is_an_error() {
    for ((name, text), right, wrong, message) in [
        (sample!("fortios.conf"), "set action accept", "set action accept too", "words left over"),
        (sample!("fortios.conf"), "set srcaddr", "set srcadr", "is `srcaddr` meant?"),
        (sample!("junos-set.cfg"), "set routing-options", "seet routing-options", "not a command"),
    ] {
        let error = refusal(&[(name, &text.replacen(right, wrong, 1))]);
        assert!(error.contains(message), "{wrong}: {error}");
    }
}

#[test]
fn the_rules_below_a_garbled_heading_do_not_join_the_list_above() {
    let lists = "ip access-list extended A\n permit tcp any any\nip access-list extended B too\n permit udp any any\n";
    assert_ne!(
        test(&load(&[("a.cfg", &format!("{NEAR}{lists}"))]), "A", "ipv4 udp").0,
        FilterVerdict::Permit
    );
}

#[test]
fn an_nftables_command_with_a_misspelt_verb_is_no_prose() {
    let script = "add table inet filter\nadd chain inet filter input { type filter hook input priority 0; }\nad rule inet filter input drop\n";
    assert_eq!(unread_lines(&load(&[("a.nft", script)])), [3]);
}

#[test]
fn a_list_whose_only_line_is_unread_may_be_empty() {
    let snapshot =
        load(&[("a.cfg", &format!("{NEAR}ip access-list extended A\n permit tcp any any eq 80 too\n"))]);
    assert_eq!(test(&snapshot, "A", "ipv4 udp").0, FilterVerdict::Unknown);
}

#[test]
fn a_garbled_iptables_rule_may_still_call_its_chain() {
    let rules = "*filter\n:FORWARD ACCEPT [0:0]\n:BAD - [0:0]\n-A FORWARD -p tcp --dport 2x --j BAD\n-A BAD -j DROP\nCOMMIT\n";
    let snapshot = load(&[("a.rules", rules)]);
    assert_eq!(test(&snapshot, "FORWARD", "ipv4 tcp").0, FilterVerdict::Unknown);
}

#[test]
fn a_junos_policy_that_is_not_known_may_reject() {
    let base = sample!("junos-set.cfg").1.to_owned()
        + "set routing-options autonomous-system 1\nset protocols bgp group g peer-as 2\n\
           set protocols bgp group g neighbor 192.0.2.2\nset protocols bgp group g import IN\n";
    for policy in ["", "set policy-options policy-statement IN term t thne reject\n"] {
        let snapshot = load(&[("r1.cfg", &format!("{base}{policy}"))]);
        assert_eq!(
            snapshot.route_policy("IN", "prefix 198.51.100.0/24").unwrap().verdict,
            FilterVerdict::Unknown
        );
    }
}

#[test]
fn a_route_map_is_unknown_if_it_or_its_list_has_a_stray_line() {
    let config = format!(
        "{NEAR}router bgp 1\n neighbor 10.0.0.2 remote-as 2\n neighbor 10.0.0.2 route-map OUT out\n\
         access-list 5 permit 10.1.0.0\naccess-list 5 permit 10.7.0.0\nroute-map OUT permit 10\n match ip address 5\n"
    );
    let verdict =
        |text: &str| load(&[("a.cfg", text)]).route_policy("OUT", "prefix 10.1.0.0/24").unwrap().verdict;
    assert_eq!(verdict(&config), FilterVerdict::Permit);
    for (right, wrong) in
        [(" match", " stray line\n match"), ("access-list 5 permit 10.1", "acess-list 5 permit 10.1")]
    {
        assert_eq!(verdict(&config.replace(right, wrong)), FilterVerdict::Unknown, "{wrong}");
    }
}
