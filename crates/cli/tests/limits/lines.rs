//! What one line may hold, or stand for.

use std::net::Ipv4Addr;

use crate::capped::{Files, HOLDS, UNKNOWN, VIOLATED, answers, file, table, unread_past};
use crate::devices::{
    ASA, FORTIOS, IOS, JUNOS, SRX_ZONES, each, frr_importing, host, junos_importing, list, nested, nftables,
};

/// The last of so many addresses.
fn last(first: [u8; 4], count: usize) -> Ipv4Addr {
    Ipv4Addr::from(u32::from_be_bytes(first) + count as u32 - 1)
}

#[test]
fn bytes_of_an_iptables_rule() {
    unread_past(1, |size| {
        let comment = "x".repeat([16_300, 16_400][size - 1]);
        file(
            "r.rules",
            format!(
                "*filter\n:FORWARD DROP [0:0]\n-A FORWARD -m comment --comment {comment} -j ACCEPT\nCOMMIT\n"
            ),
        )
    });
}

#[test]
fn statements_of_an_nftables_rule() {
    unread_past(256, |count| file("r.nft", nftables(&("counter ".repeat(count - 1) + "accept"))));
}

#[test]
fn fields_of_an_nftables_concatenation() {
    unread_past(16, |count| {
        let [keys, values] = ["tcp dport", "1"].map(|word| vec![word; count].join(" . "));
        file("r.nft", nftables(&format!("{keys} {{ {values} }} accept")))
    });
}

#[test]
fn pairs_of_two_nftables_maps() {
    unread_past(100, |count| {
        let addresses = list(100, ", ", |at| format!("{} : {}", host(at), host(at + 100)));
        let ports = list(count, ", ", |at| format!("{} : {}", at + 1, at + 1001));
        let rule =
            format!("meta l4proto tcp dnat to ip daddr map {{ {addresses} }} : tcp dport map {{ {ports} }}");
        file(
            "r.nft",
            format!("table ip t {{\nchain n {{\ntype nat hook prerouting priority -100;\n{rule}\n}}\n}}\n"),
        )
    });
}

#[test]
fn characters_of_junos_tcp_flags() {
    unread_past(400, |length| {
        let term = "set firewall family inet filter f term t";
        let filter = "set interfaces ge-0/0/0 unit 0 family inet filter input f";
        file(
            "r.cfg",
            format!(
                "{JUNOS}{filter}\n{term} from tcp-flags \"syn{}& ack\"\n{term} then accept\n",
                " ".repeat(length - 8)
            ),
        )
    });
}

#[test]
fn parts_of_a_junos_policy_expression() {
    unread_past(199, |count| {
        junos_importing(
            &format!("( {}p )", "! ".repeat(count - 1)),
            "set policy-options policy-statement p then accept\n",
        )
    });
}

#[test]
fn brackets_of_a_junos_as_path() {
    unread_past(47, |depth| {
        let (start, path) = ("set policy-options policy-statement p", nested(depth, "(", "2", ")"));
        junos_importing(
            "p",
            &format!(
                "set policy-options as-path a \"{path}\"\n{start} from as-path a\n{start} then accept\n"
            ),
        )
    });
}

#[test]
fn size_of_a_regular_expression() {
    unread_past(2, |depth| {
        let expression = nested(2 * depth - 2, "(", "1", "){100}");
        frr_importing(&format!(
            "route-map p0 permit 1\n match as-path a\nbgp as-path access-list a deny {expression}\n"
        ))
    });
}

#[test]
fn members_of_all_interface_ranges() {
    unread_past(20, |count| {
        file("r.cfg", IOS.to_owned() + &"interface range Ethernet2/1 - 5000\n".repeat(count))
    });
    let files = file("r.cfg", format!("{IOS}interface range Ethernet2/1 - 9000\n"));
    assert!(files.run(crate::capped::CAP, "check .").1.contains("past the limit of 8,192 interfaces"));
}

#[test]
fn members_of_an_interface_range() {
    unread_past(8192, |count| {
        file("r.cfg", format!("{IOS}interface range Ethernet2/1 - {count}\n shutdown\n"))
    });
}

#[test]
fn length_of_a_name_in_a_range() {
    unread_past(200, |length| file("r.cfg", format!("{IOS}interface range {}1 - 50\n", "x".repeat(length))));
}

#[test]
fn members_of_a_glob_of_ports() {
    unread_past(4095, |last| {
        let ports = format!("auto bridge\niface bridge\n    bridge-ports glob swp4000-{last}\n");
        file(
            "r.cfg",
            format!(
                "r\n# This file describes the network interfaces\n{ports}# ports.conf --\nfrr version 8.4\nhostname r\n"
            ),
        )
    });
}

#[test]
fn members_of_a_confederation() {
    unread_past(65_536, |count| {
        file(
            "r.cfg",
            format!(
                "{IOS}router bgp 70000\n bgp confederation identifier 80000\n bgp confederation peers 1-{count}\n"
            ),
        )
    });
}

#[test]
fn addresses_of_srx_proxy_arp() {
    unread_past(4096, |count| {
        let range = format!("10.0.0.0/32 to {}/32", last([10, 0, 0, 0], count));
        file(
            "r.cfg",
            format!("{JUNOS}{SRX_ZONES}set security nat proxy-arp interface ge-0/0/0.0 address {range}\n"),
        )
    });
}

/// Ranges that lie an odd distance apart have no block in common but single addresses.
#[test]
fn blocks_of_a_static_translation() {
    unread_past(1024, |count| {
        let [real, mapped] = [[10, 0, 0, 0], [11, 0, 0, 1]]
            .map(|first| format!("range {} {}", last(first, 1), last(first, count)));
        file(
            "r.cfg",
            format!(
                "{ASA}object network a\n {real}\nobject network b\n {mapped}\nnat (inside,outside) source static a b\n"
            ),
        )
    });
    unread_past(4096, |count| {
        let (real, mapped) = (last([10, 0, 0, 0], count), last([11, 0, 0, 1], count));
        let rule = format!(
            "edit v\nset extintf port1\nset extip 11.0.0.1-{mapped}\nset mappedip 10.0.0.0-{real}\nnext"
        );
        let policy = "edit 1\nset srcintf port1\nset dstintf port2\nset srcaddr all\nset dstaddr v\nset service ALL\nset schedule always\nset action accept\nnext";
        file(
            "r.cfg",
            format!("{}config firewall vip\n{rule}\nend\nconfig firewall policy\n{policy}\nend\n", FORTIOS),
        )
    });
}

/// An ASA at 192.0.2.OWN that protects 10.OWN.0.0/16. Its IKE policy has these groups.
fn site(own: u8, far: u8, groups: &str, protected: &str) -> String {
    let start = ASA
        .replace("hostname r", &format!("hostname r{own}"))
        .replace("192.0.2.1", &format!("192.0.2.{own}"));
    start.replace("198.51.100.1", &format!("10.{own}.0.1"))
        + &format!(
            "route outside 10.{far}.0.0 255.255.0.0 192.0.2.{far}\n{protected}
crypto ipsec ikev2 ipsec-proposal P\n protocol esp encryption aes-256\n protocol esp integrity sha-256
crypto ikev2 policy 1\n encryption aes-256\n integrity sha256\n prf sha256\n group {groups}
crypto ikev2 enable outside
tunnel-group 192.0.2.{far} type ipsec-l2l\ntunnel-group 192.0.2.{far} ipsec-attributes
 ikev2 remote-authentication pre-shared-key k\n ikev2 local-authentication pre-shared-key k
crypto map M 1 match address V\ncrypto map M 1 set peer 192.0.2.{far}\ncrypto map M 1 set ikev2 ipsec-proposal P
crypto map M interface outside\n"
        )
}

/// The far site has group 19, and protects one pair of hosts.
fn sites(groups: &str, protected: &str) -> Files {
    file("r1.cfg", site(1, 2, groups, protected))
        .with("r2.cfg", site(2, 1, "19", "access-list V extended permit ip host 10.2.0.7 host 10.1.0.7"))
        .requiring("block: {from: 10.1.0.7, to: 10.2.0.7, packets: tcp}")
}

#[test]
fn algorithms_of_an_ike_proposal() {
    let protected = "access-list V extended permit ip host 10.1.0.7 host 10.2.0.7";
    sites("14", protected).expect("check . --fail-on never", answers(HOLDS.1));
    table("check . --fail-on never", &[(16, answers(VIOLATED.1)), (17, answers(UNKNOWN.1))], |count| {
        sites(&("14 ".repeat(count - 1) + "19"), protected)
    });
}

#[test]
fn associations_of_an_asa_crypto_list() {
    table("check . --fail-on never", &[(10, answers(VIOLATED.1)), (142, answers(UNKNOWN.1))], |count| {
        let group = |own| {
            format!(
                "object-group network g{own}\n{}",
                each(count, |at| format!(" network-object host 10.{own}.0.{}", at + 2))
            )
        };
        sites(
            "19",
            &(group(1) + &group(2) + "access-list V extended permit ip object-group g1 object-group g2"),
        )
    });
}

/// The router that sends to them shares a subnet with the mapped addresses.
#[test]
fn addresses_of_ios_nat_that_answer_arp() {
    let inside = "interface Ethernet2\n ip address 10.0.255.1 255.255.0.0\n ip nat inside";
    let outside = "interface Ethernet3\n ip address 11.0.0.1 255.0.0.0\n ip nat outside";
    let rule = "ip nat inside source static network 10.0.0.0 11.1.0.0 /16";
    table("check .", &[(4096, VIOLATED), (4097, UNKNOWN)], |count| {
        file("r.cfg", format!("{IOS}interface Ethernet3\n ip address 11.0.0.2 255.0.0.0\n"))
            .with("nat.cfg", format!("version 15.2\nhostname nat\n{inside}\n{outside}\n{rule}\n"))
            .requiring(&format!("block: {{from: 192.0.2.7, to: {}}}", last([10, 0, 0, 0], count)))
    });
}
