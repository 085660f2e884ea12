//! Repairs that take several devices: pairs of gateways, and routers on both sides of NAT.

use netproof::{FilterVerdict, Outcome, Repair, RepairOptions, RepairVerdict};

use crate::repair::{after, lines, repair_with, repaired};
use crate::support::{outcome, test};

const SSH: &str = "require: [{block: {from: 10.1.0.0/24, to: 10.2.0.0/24, packets: tcp dport 22}}]";

fn gateway(name: &str, number: u8, rest: &str) -> String {
    format!(
        "hostname {name}\ninterface lan\n ip address 10.1.0.{number} 255.255.255.0\n standby 1 ip 10.1.0.1\n\
         interface up\n{rest}"
    )
}

fn devices(repair: &Repair) -> Vec<&str> {
    let mut names: Vec<&str> = repair.commands.iter().map(|own| &*own.device).collect();
    names.sort_unstable();
    names
}

#[test]
fn each_gateway_of_a_pair_gets_a_list() {
    let [a, b] = [("a", 2), ("b", 3)]
        .map(|(name, number)| gateway(name, number, &format!(" ip address 10.2.0.{number} 255.255.255.0\n")));
    let deny = "+deny tcp 10.1.0.0 0.0.0.255 10.2.0.0 0.0.0.255 eq 22";
    let each =
        ["+ip access-group netproof-1 in", "+ip access-list extended netproof-1", deny, "+permit ip any any"];
    for standby in [" standby 1 ip 10.1.0.1\n", ""] {
        let [a, b] = [&a, &b].map(|text| text.replace(" standby 1 ip 10.1.0.1\n", standby));
        let repair = repaired(&[("a.cfg", &a), ("b.cfg", &b), ("netproof.yaml", SSH)]);
        assert_eq!(lines(&repair), [each, each].concat());
        assert!(repair.side_effects.is_empty(), "{:#?}", repair.side_effects);
    }
    let locked = RepairOptions { locks: vec!["b".into()], ..Default::default() };
    let repair = repair_with(&[("a.cfg", &a), ("b.cfg", &b), ("netproof.yaml", SSH)], &locked);
    assert_ne!(repair.verdict, RepairVerdict::Repaired);
    assert!(!repair.reason.as_ref().unwrap().contains("netproof-"), "{:?}", repair.reason);
}

#[test]
fn the_gateways_still_hear_each_other() {
    let [a, b] = [("a", 2), ("b", 3)].map(|(name, number)| {
        let uplink = format!(
            " ip address 203.0.{number}.2 255.255.255.252\nip route 0.0.0.0 0.0.0.0 203.0.{number}.1\n"
        );
        gateway(name, number, &uplink)
    });
    let intent = "zones: {out: {at: [\"a[up]\", \"b[up]\"]}}\nrequire: [{block: {from: 10.1.0.0/24, to: out, packets: udp}}]";
    let files = [("a.cfg", &*a), ("b.cfg", &b), ("netproof.yaml", intent)];
    let bound: Vec<String> =
        lines(&repaired(&files)).into_iter().filter(|line| line.contains("access-group")).collect();
    assert_eq!(bound, ["+ip access-group netproof-1 in"; 2]);
    let hello = "udp src 10.1.0.3 dst 224.0.0.2 sport 1985 dport 1985";
    assert_eq!(test(&after(&files, &repaired(&files)), "a:netproof-1", hello).0, FilterVerdict::Permit);
}

#[test]
fn a_gateway_that_forwards_by_the_other_gets_no_list() {
    let a = gateway("a", 2, " shutdown\nip route 10.2.0.0 255.255.255.0 10.1.0.3\n");
    let b = gateway("b", 3, " ip address 10.2.0.1 255.255.255.0\n");
    let intent = SSH.replace("10.1.0.0/24", "10.1.0.64/26");
    assert_eq!(devices(&repaired(&[("a.cfg", &a), ("b.cfg", &b), ("netproof.yaml", &intent)])), ["b"]);
}

const EDGE: &str = "hostname edge\ninterface lan\n ip address 10.1.0.1 255.255.255.0\n ip nat inside\ninterface wan\n \
    ip address 198.51.100.2 255.255.255.252\n ip nat outside\nip route 0.0.0.0 0.0.0.0 198.51.100.1\n";
const ISP: &str = "hostname isp\ninterface far\n ip address 192.0.2.1 255.255.255.0\ninterface down\n \
    ip address 198.51.100.1 255.255.255.252\n";
const OUT: &str = "from: 10.1.0.0/24, to: 192.0.2.80, packets: tcp dport 443";

#[test]
fn a_translation_makes_the_route_back_needless() {
    let intent = format!(
        "require:\n- {{name: web, reach: {{{OUT}, reply: true}}}}\n- reach: {{{OUT}, arrives_as: src 198.51.100.2}}"
    );
    let repair = repaired(&[("edge.cfg", EDGE), ("isp.cfg", ISP), ("netproof.yaml", &intent)]);
    assert_eq!(devices(&repair), ["edge"], "{}", repair.patch);
}

#[test]
fn nat_goes_with_the_routes_that_it_needs() {
    let public = format!("{EDGE}ip nat inside source static 10.1.0.9 203.0.113.9\n");
    let intent =
        "require: [{reach: {from: 192.0.2.0/24, to: 10.1.0.9, packets: tcp dst 203.0.113.9 dport 443}}]";
    let repair = repaired(&[("edge.cfg", &public), ("isp.cfg", ISP), ("netproof.yaml", intent)]);
    assert_eq!(lines(&repair), ["+ip route 203.0.113.9 255.255.255.255 198.51.100.2"]);

    let inner = "hostname inner\ninterface up\n ip address 10.1.0.2 255.255.255.0\ninterface lan\n ip address 10.5.0.1 255.255.255.0\n";
    let intent = intent.replace("10.1.0.9", "10.5.0.9").replace("203.0.113.9", "198.51.100.2");
    let repair =
        repaired(&[("edge.cfg", EDGE), ("isp.cfg", ISP), ("inner.cfg", inner), ("netproof.yaml", &intent)]);
    assert_eq!(
        lines(&repair),
        [
            "+ip route 10.5.0.9 255.255.255.255 10.1.0.2",
            "+ip nat inside source static tcp 10.5.0.9 443 198.51.100.2 443"
        ]
    );
}

#[test]
fn hosts_that_nat_makes_alike_are_told_apart_before_it() {
    let edge = format!(
        "{EDGE}ip nat inside source list 1 interface wan overload\naccess-list 1 permit 10.1.0.0 0.0.0.255\n"
    );
    let isp = format!("{ISP} ip access-group X in\nip access-list extended X\n deny ip any any\n");
    let intent = format!("require: [{{reach: {{{}}}}}]", OUT.replace("10.1.0.0/24", "10.1.0.5"));
    let files = [("edge.cfg", &*edge), ("isp.cfg", &isp), ("netproof.yaml", &intent)];
    let network = after(&files, &repaired(&files));
    assert_eq!(outcome(&network, "10.1.0.6", "tcp dst 192.0.2.80 dport 443"), Outcome::Denied);
}

#[test]
fn a_permit_for_replies_behind_nat_admits_nothing_else() {
    let ip = "2: lan: <UP,LOWER_UP> mtu 1500 state UP\n    inet 10.1.0.1/24 scope global lan\n\
        3: wan: <UP,LOWER_UP> mtu 1500 state UP\n    inet 198.51.100.2/30 scope global wan\n\
        10.1.0.0/24 dev lan scope link\n198.51.100.0/30 dev wan scope link\ndefault via 198.51.100.1 dev wan\n";
    let rules = "*filter\n:INPUT ACCEPT [0:0]\n:FORWARD DROP [0:0]\n:OUTPUT ACCEPT [0:0]\nCOMMIT\n\
        *nat\n:POSTROUTING ACCEPT [0:0]\n-A POSTROUTING -o wan -j MASQUERADE\nCOMMIT\n";
    let out = format!("require:\n- reach: {{{OUT}, reply: true}}\n");
    let both = format!(
        "{out}- reach: {{from: 192.0.2.0/24, to: 10.1.0.9, packets: tcp dst 198.51.100.2 dport 8443}}"
    );
    for intent in [out, both] {
        let files = [("edge.ip", ip), ("edge.rules", rules), ("isp.cfg", ISP), ("netproof.yaml", &intent)];
        let repair = repaired(&files);
        for ports in ["sport 50000 dport 22", "sport 443 dport 22"] {
            let packet = format!("tcp src 192.0.2.80 dst 10.1.0.7 {ports}");
            assert_eq!(
                outcome(&after(&files, &repair), "edge[wan]", &packet),
                Outcome::Denied,
                "{}",
                repair.patch
            );
        }
    }
}
