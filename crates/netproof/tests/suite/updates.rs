//! Updates to a live network: what they do to computed routes, bad input, and the real traces.

use std::process::Command;

use netproof::{Addresses, Changes, Kind, Live, Outcome, Snapshot, Update, Verdict};

use crate::random_updates::{checked, destinations};
use crate::support::{corpus, finding_lines, line_of, load, outcome, routes};

const LEFT: &str = "hostname left
interface Ethernet0
 ip address 192.0.2.1 255.255.255.0
interface Ethernet1
 ip address 10.0.0.1 255.255.255.252
 ip access-group OUT out
interface Ethernet2
 shutdown
ip access-list extended OUT
 deny tcp any any eq 23
 deny udp any any time-range NIGHT
 permit ip any any
ip route 203.0.113.0 255.255.255.0 10.0.0.2
";

const RIGHT: &str = "hostname right
interface Ethernet0
 ip address 198.51.100.1 255.255.255.0
interface Ethernet1
 ip address 10.0.0.2 255.255.255.252
";

const OSPF: &str = "router ospf 1\n network 0.0.0.0 255.255.255.255 area 0\n";

fn pair(left: &str, right: &str, intent: &str) -> Live {
    let [left, right] = [LEFT.to_owned() + left, RIGHT.to_owned() + right];
    Live::new(load(&[("left.cfg", &left), ("right.cfg", &right), ("netproof.yaml", intent)]))
}

fn attempt(live: &mut Live, lines: &[&str]) -> Result<Changes, netproof::Error> {
    live.apply(&lines.iter().map(|line| Update::parse(line)).collect::<Result<Vec<_>, _>>()?)
}

fn apply(live: &mut Live, line: &str) -> Changes {
    attempt(live, &[line]).unwrap_or_else(|error| panic!("{error}"))
}

fn verdicts(changes: &Changes) -> Vec<(usize, Verdict)> {
    changes.judged.iter().map(|own| (own.position, own.requirement.verdict)).collect()
}

#[test]
fn a_route_laid_over_a_learned_one_gives_it_back_when_removed() {
    let intent = "require:
  - reach: {from: 192.0.2.9, to: 198.51.100.9, packets: tcp dport 80}
  - reach: {from: 198.51.100.9, to: 192.0.2.9}";
    let live = &mut pair(OSPF, OSPF, intent);
    let changes = apply(live, "+ left 198.51.100.0/24 drop");
    assert_eq!((verdicts(&changes), changes.recomputed), (vec![(0, Verdict::Violated)], false));
    assert!(routes(live.snapshot(), "left").contains(&"198.51.100.0/24 static discard".to_owned()));
    assert_eq!(verdicts(&apply(live, "- left 198.51.100.0/24")), [(0, Verdict::Holds)]);
    let refusal = attempt(live, &["- left 198.51.100.0/24"]).unwrap_err();
    assert!(refusal.to_string().contains("a learned route cannot be removed"), "{refusal}");
}

#[test]
fn a_redistributed_route_reaches_the_neighbours() {
    let intent =
        "require: [{block: {from: 192.0.2.9, to: 'right[Ethernet0]', packets: tcp dst 100.64.0.0/24}}]";
    let live = &mut pair(OSPF, &format!("{OSPF} redistribute static subnets\n"), intent);
    assert_eq!(live.requirements()[0].verdict, Verdict::Holds);
    let changes = apply(live, "+ right 100.64.0.0/24 198.51.100.7");
    assert_eq!((verdicts(&changes), changes.recomputed), (vec![(0, Verdict::Violated)], true));
}

#[test]
fn a_route_to_a_gateway_moves_the_routes_that_resolve_through_it() {
    let live = &mut pair(
        "ip route 100.64.0.0 255.255.255.0 172.16.0.1\n",
        "ip route 100.64.0.0 255.255.0.0 10.0.0.1\n",
        "",
    );
    assert!(!apply(live, "+ left 172.17.0.0/16 10.0.0.2").recomputed);
    let changes = apply(live, "+ left 172.16.0.0/16 10.0.0.2");
    assert_eq!(
        (destinations(&changes.appeared).to_string(), changes.recomputed),
        ("100.64.0.0/24".to_owned(), true)
    );
}

#[test]
fn removing_the_route_that_explains_an_open_link_leaves_routes_unknown() {
    let uplink = "interface Ethernet3\n ip address 10.0.0.5 255.255.255.252\n";
    let left = format!("{uplink}ip route 100.64.0.0 255.255.0.0 10.0.0.6\n{OSPF}");
    let live = &mut pair(
        &left,
        OSPF,
        "require: [{reach: {from: 192.0.2.9, to: 198.51.100.9, packets: tcp dport 80}}]",
    );
    assert_eq!(live.requirements()[0].verdict, Verdict::Holds);
    assert_eq!(verdicts(&apply(live, "- left 100.64.0.0/16")), [(0, Verdict::Unknown)]);
}

#[test]
fn a_rule_that_stops_a_session_takes_its_routes_away() {
    let left = "router bgp 1\n neighbor 10.0.0.2 remote-as 2\n";
    let right = "interface Ethernet1\n ip access-group IN in\nip access-list extended IN\n permit ip any any
router bgp 2\n neighbor 10.0.0.1 remote-as 1\n network 198.51.100.0 mask 255.255.255.0\n";
    let live = &mut pair(
        left,
        right,
        "require: [{reach: {from: 192.0.2.9, to: 198.51.100.9, packets: tcp dport 80}}]",
    );
    assert_eq!(live.requirements()[0].verdict, Verdict::Holds);
    let changes = apply(live, "+ right.cfg:9  deny tcp host 10.0.0.1 any");
    assert_eq!(verdicts(&changes), [(0, Verdict::Violated)]);
}

#[test]
fn routes_and_assumptions_follow_their_lines() {
    let (night, route) = (line_of(LEFT, "NIGHT"), line_of(LEFT, "ip route"));
    let intent = format!(
        "require: [{{reach: {{from: 192.0.2.9, to: right, packets: udp dst 10.0.0.2}}}}]
assume: [{{file: left.cfg, line: {night}, is: false}}]"
    );
    let live = &mut pair("", "", &intent);
    assert_eq!(apply(live, "+ right 203.0.113.0/25 10.0.0.1").appeared[0].devices, ["left", "right"]);
    let changes = apply(live, &format!("+ left.cfg:{night}  deny ip any host 203.0.113.1"));
    assert_eq!(destinations(&changes.vanished).to_string(), "203.0.113.1");
    assert_eq!(verdicts(&changes), [(0, Verdict::Holds)]);
    let traced = crate::support::trace(live.snapshot(), "192.0.2.9", "tcp dst 203.0.113.2 dport 80");
    let step = traced.paths[0].hops[0].steps[0].at.clone().unwrap();
    assert_eq!((step.line, step.text.starts_with("ip route 203.0.113.0")), (route + 1, true));
    assert_eq!(finding_lines(live.snapshot(), Kind::ForwardingLoop).len(), 1);

    // Another condition in the same place is not the one that was assumed.
    let lines = [
        format!("- left.cfg:{}", night + 1),
        format!("+ left.cfg:{}  deny udp any any time-range DAY", night + 1),
    ];
    assert_eq!(verdicts(&attempt(live, &[&lines[0], &lines[1]]).unwrap()), [(0, Verdict::Unknown)]);
}

#[test]
fn bad_updates_are_refused_and_change_nothing() {
    let live = &mut pair("", "", "");
    for (line, message) in [
        ("left 10.1.0.0/16 drop", "not an update"),
        ("+ left 10.1.0.0/16", "not an update"),
        ("+ lift 10.1.0.0/16 drop", "did you mean `left`"),
        ("+ left 10.1.0.0/33 drop", "`10.1.0.0/33` is not a prefix"),
        ("+ left 10.1.0.0/16 Ethernet7", "`left` has no interface `Ethernet7`"),
        ("+ left 10.1.0.0/16 Ethernet2", "is down"),
        ("+ left 10.1.0.0/16 10.9.9.9", "on no subnet"),
        ("+ left 10.1.0.0/16 10.0.0.1", "an address of `left` itself"),
        ("+ left 192.0.2.0/24 drop", "is connected to `left`"),
        ("- left 10.1.0.0/16", "no static route for 10.1.0.0/16"),
        ("+ middle.cfg:1  permit ip any any", "no file is called"),
        ("+ left.cfg:99  permit ip any any", "there is no line 99"),
        ("- left.cfg:0", "there is no line 0"),
        ("- left.cfg:9-4294967295", "there is no line"),
        ("- left.cfg:9-8", "comes before"),
        ("+ left.cfg:10  permit ip any 10.0.0.300 0.0.0.3", "left.cfg:10: this line is not understood"),
        ("+ left.cfg:10  frobnicate ip any any", "left.cfg:10: this line is not understood"),
        ("- left.cfg:3", "changes more than rules"),
        ("+ left.cfg:13 ip route 10.1.0.0 255.255.0.0 Null0", "changes more than rules"),
    ] {
        let batch = ["+ right 203.0.113.0/24 10.0.0.1", "+ left.cfg:12  deny tcp any any", line];
        let refusal = attempt(live, &batch).expect_err(line).to_string();
        assert!(refusal.contains(message), "{line}: {refusal}");
        assert_eq!(outcome(live.snapshot(), "192.0.2.9", "tcp dst 203.0.113.1 dport 80"), Outcome::NoRoute);
    }
    assert_eq!(apply(live, "+ right 203.0.113.0/24 10.0.0.1").appeared.len(), 1);
}

#[test]
fn a_batch_reports_only_its_net_effect() {
    let live = &mut pair("", "", "");
    let changes = attempt(live, &["+ right 0.0.0.0/0 10.0.0.1", "+ right 203.0.113.128/25 drop"]).unwrap();
    assert_eq!(
        (destinations(&changes.appeared).to_string(), changes.vanished.len()),
        ("203.0.113.0/25".to_owned(), 0)
    );
    let changes = attempt(live, &["- right 0.0.0.0/0", "+ right 203.0.0.0/8 Ethernet1"]).unwrap();
    assert!(changes.appeared.is_empty() && changes.vanished.is_empty());
}

#[test]
fn a_live_network_can_move_between_threads() {
    let mut live = pair("", "", "");
    let moved = std::thread::spawn(move || apply(&mut live, "+ right 0.0.0.0/0 10.0.0.1"));
    assert_eq!(moved.join().unwrap().appeared.len(), 1);
}

#[test]
fn real_traces_have_the_known_loops_halfway_and_none_at_the_end() {
    for (name, trace, program) in
        [("stanford", "updates.txt", "cat"), ("internet2", "updates.txt.gz", "zcat")]
    {
        let Some(folder) = corpus(&format!("data/dataplanes/{name}")) else { return };
        let text = String::from_utf8(Command::new(program).arg(folder.join(trace)).output().unwrap().stdout)
            .unwrap();
        let updates: Vec<Update> = text.lines().map(|line| Update::parse(line).unwrap()).collect();
        let (inserts, removals) = updates.split_at(updates.len() / 2);
        let expected = std::fs::read_to_string(folder.join("expected/loops.tsv")).unwrap();
        let expected = expected.lines().filter_map(|row| Addresses::parse(row.strip_prefix("hairpin\t")?));
        let expected = expected.fold(Addresses::default(), |all, own| all.or(&own));

        let mut live = Live::new(Snapshot::load(&folder).unwrap());
        assert_eq!(destinations(&live.loops()), expected, "{name}");
        assert_eq!(destinations(&live.apply(removals).unwrap().vanished), expected, "{name}");
        let (mut looping, mut events) = (Addresses::default(), 0);
        for (done, update) in (1..).zip(&updates) {
            let changes = live.apply(&[*update]).unwrap();
            if !changes.appeared.is_empty() || !changes.vanished.is_empty() {
                looping =
                    looping.minus(&destinations(&changes.vanished)).or(&destinations(&changes.appeared));
                events += 1;
            }
            if done == inserts.len() {
                assert_eq!((&looping, &destinations(&live.loops())), (&expected, &expected), "{name}");
            }
            if done % (updates.len() / 7) == 0 {
                assert_eq!(looping, checked(live.snapshot()).0, "{name}, after {done}");
            }
        }
        assert!(looping.is_empty() && live.loops().is_empty() && events > 0, "{name}");
    }
}

#[test]
fn what_is_meant_for_one_link_does_not_loop() {
    for filter in ["", "interface Ethernet1\n no ip access-group OUT out\n"] {
        let mut live = pair(filter, "ip route 224.0.0.0 255.255.0.0 10.0.0.1\n", "");
        let changes = apply(&mut live, "+ left 224.0.0.0/23 10.0.0.2");
        assert_eq!(changes.appeared[0].destinations.to_string(), "224.0.1.0/24");
    }
}
