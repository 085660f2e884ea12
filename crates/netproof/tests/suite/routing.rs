//! What users ask of computed routes: why, what if, what changed, and what is wrong.

use netproof::{CheckOptions, DiffOptions, DiffVerdict, Kind, Outcome, RoutesOptions, Snapshot, Verdict};

use crate::support::{line_of, load, outcome, refusal, routes, verdicts};

/// Router `n` of AS `n`, which owns 10.n.0.0/24 and is linked to each of `peers` by 192.168.xy.0/24.
fn speaker(n: u32, peers: &[u32], bgp: &str, more: &str) -> String {
    let link = |peer: u32| 10 * n.min(peer) + n.max(peer);
    let mut text =
        format!("hostname r{n}\ninterface GigabitEthernet0/0\n ip address 10.{n}.0.1 255.255.255.0\n");
    for &peer in peers {
        text += &format!(
            "interface GigabitEthernet0/{peer}\n ip address 192.168.{}.{n} 255.255.255.0\n",
            link(peer)
        );
    }
    text += &format!("router bgp {n}\n network 10.{n}.0.0 mask 255.255.255.0\n");
    for &peer in peers {
        text += &format!(" neighbor 192.168.{}.{peer} remote-as {peer}\n", link(peer));
    }
    format!("{text}{bgp}\n{more}\n")
}

fn triangle_with(first: &str, intent: &str) -> Snapshot {
    let (second, third) = (speaker(2, &[1, 3], "", ""), speaker(3, &[1, 2], "", ""));
    load(&[("r1.cfg", first), ("r2.cfg", &second), ("r3.cfg", &third), ("netproof.yaml", intent)])
}

fn triangle(bgp: &str, more: &str) -> Snapshot {
    triangle_with(&speaker(1, &[2, 3], bgp, more), "")
}

const FROM_R3: &str = " neighbor 192.168.13.3 route-map IN in";
const REFUSE_R3: &str = "ip prefix-list P permit 10.3.0.0/24\nroute-map IN deny 10\n match ip address prefix-list P\nroute-map IN permit 20";

#[test]
fn a_failed_link_or_device_moves_the_routes() {
    assert_eq!(
        routes(&triangle("", ""), "r1"),
        ["10.2.0.0/24 bgp 192.168.12.2", "10.3.0.0/24 bgp 192.168.13.3"]
    );
    for down in ["r1--r3", "r1[Gi0/3]", "r3[GigabitEthernet0/1]"] {
        let mut snapshot = triangle("", "");
        snapshot.take_down(&[down]).unwrap();
        assert_eq!(routes(&snapshot, "r1")[1], "10.3.0.0/24 bgp 192.168.12.2", "{down}");
    }
    let mut snapshot = triangle("", "");
    snapshot.take_down(&["r3"]).unwrap();
    assert_eq!(outcome(&snapshot, "r1[Gi0/0]", "icmp dst 10.3.0.9"), Outcome::NoRoute);
    assert!(snapshot.take_down(&["r1--r4"]).unwrap_err().to_string().contains("r4"));
}

#[test]
fn why_names_the_source_the_loser_and_the_filter() {
    let why = |snapshot: &Snapshot| {
        let options = RoutesOptions {
            device: Some("r1".into()),
            prefix: Some("10.3.0.0/24".into()),
            why: true,
            summary: false,
        };
        snapshot.routes(&options).unwrap().routes.unwrap().remove(0).why
    };
    let plain = why(&triangle("", ""));
    let lost = plain.iter().find(|reason| reason.kind == "lost").unwrap();
    assert!(lost.message.contains("AS path") && lost.at.text.contains("192.168.12.2"), "{plain:#?}");
    assert!(
        plain.iter().any(|reason| reason.kind == "source" && reason.at.text.contains("network 10.3.0.0")),
        "{plain:#?}"
    );

    let text = speaker(1, &[2, 3], FROM_R3, REFUSE_R3);
    let refused = why(&triangle_with(&text, ""));
    let filtered = refused.iter().find(|reason| reason.kind == "filtered").unwrap();
    assert_eq!(filtered.at.line, line_of(&text, "route-map IN deny 10"));
}

#[test]
fn a_session_whose_ends_disagree_is_reported_and_carries_nothing() {
    let right = speaker(1, &[2, 3], "", "");
    let blocked =
        "interface GigabitEthernet0/3\n ip access-group 101 in\naccess-list 101 permit icmp any any";
    let cases = [
        (right.replace("remote-as 3", "remote-as 33"), "r3 is AS 3"),
        (right.replace(" neighbor 192.168.13.3 remote-as 3\n", ""), "r1"),
        (speaker(1, &[2, 3], "", blocked), "port 179"),
    ];
    let mismatches = |snapshot: &Snapshot| {
        snapshot
            .check(&CheckOptions { kinds: vec![Kind::SessionMismatch], requirements: false })
            .unwrap()
            .findings
    };
    assert!(mismatches(&triangle("", "")).is_empty());
    for (text, cause) in cases {
        let snapshot = triangle_with(&text, "");
        let found = mismatches(&snapshot);
        assert!(found.len() == 1 && found[0].message.contains(cause), "{found:#?}");
        assert_eq!(routes(&snapshot, "r1")[1], "10.3.0.0/24 bgp 192.168.12.2");
    }
}

#[test]
fn ospf_neighbours_must_agree() {
    let router = |n: u32, more: &str, area: u32| {
        format!(
            "hostname r{n}\ninterface Loopback0\n ip address 10.{n}.0.1 255.255.255.255\ninterface GigabitEthernet0/1\n \
            ip address 192.168.0.{n} 255.255.255.0\n{more}\nrouter ospf 1\n network 0.0.0.0 255.255.255.255 area {area}\n"
        )
    };
    for (more, area, cause) in
        [("", 0, None), ("", 1, Some("area")), (" ip ospf hello-interval 3", 0, Some("hello"))]
    {
        let snapshot = load(&[("r1.cfg", &router(1, "", 0)), ("r2.cfg", &router(2, more, area))]);
        let found = snapshot
            .check(&CheckOptions { kinds: vec![Kind::SessionMismatch], requirements: false })
            .unwrap()
            .findings;
        assert_eq!(
            (found.len(), routes(&snapshot, "r1").len()),
            if cause.is_some() { (1, 0) } else { (0, 1) }
        );
        assert!(found.iter().zip(cause).all(|(found, cause)| found.message.contains(cause)), "{found:#?}");
    }
}

/// Each of three routers prefers the way through the next one to its own link to the origin.
#[test]
fn an_oscillation_is_reported_and_proves_nothing() {
    let mut files = vec![("r4.cfg".to_owned(), speaker(4, &[1, 2, 3], "", ""))];
    for n in 1..=3u32 {
        let (next, other) = (n % 3 + 1, (n + 1) % 3 + 1);
        let map = |peer: u32, name| {
            format!(" neighbor 192.168.{}{}.{peer} route-map {name} in\n", n.min(peer), n.max(peer))
        };
        let policy = format!(
            "ip as-path access-list 1 permit ^{next}_4$\nroute-map NEXT permit 10\n match as-path 1\n set local-preference 200\nroute-map NONE deny 10"
        );
        files.push((
            format!("r{n}.cfg"),
            speaker(n, &[next, other, 4], &(map(next, "NEXT") + &map(other, "NONE")), &policy),
        ));
    }
    files.push((
        "netproof.yaml".to_owned(),
        "require:\n  - reach: {from: 10.1.0.0/24, to: 10.4.0.0/24}\n".to_owned(),
    ));
    let snapshot = Snapshot::from_texts(files).unwrap();
    let [found] = snapshot
        .check(&CheckOptions { kinds: vec![Kind::RouteOscillation], requirements: false })
        .unwrap()
        .findings
        .try_into()
        .unwrap();
    assert!(
        ["10.4.0.0/24", "r1", "r2", "r3"].iter().all(|word| found.message.contains(word)),
        "{}",
        found.message
    );
    assert_eq!(verdicts(&snapshot), [Verdict::Unknown]);
}

#[test]
fn an_unknown_policy_line_makes_distant_answers_unknown() {
    let intent = "require:\n  - reach: {from: 10.2.0.0/24, to: 10.1.0.0/24}\n  - block: {from: 10.2.0.0/24, to: 10.1.0.0/24}\n";
    let export = " neighbor 192.168.12.2 route-map OUT out\n neighbor 192.168.13.3 route-map OUT out";
    let with = |line: &str| {
        verdicts(&triangle_with(
            &speaker(1, &[2, 3], export, &format!("route-map OUT permit 10\n{line}")),
            intent,
        ))
    };
    assert_eq!(with(""), [Verdict::Holds, Verdict::Violated]);
    assert_eq!(with(" match rpki valid"), [Verdict::Unknown; 2]);
}

#[test]
fn a_session_that_an_unknown_line_could_block_proves_nothing() {
    let intent = "require:\n  - reach: {from: 10.1.0.0/24, to: 10.3.0.0/24, packets: udp}\n";
    let with = |last: &str| {
        let list = format!(
            "interface GigabitEthernet0/3\n ip access-group 101 in\naccess-list 101 permit udp any any\naccess-list 101 {last}"
        );
        verdicts(&load(&[
            ("r1.cfg", &speaker(1, &[3], "", &list)),
            ("r3.cfg", &speaker(3, &[1], "", "")),
            ("netproof.yaml", intent),
        ]))
    };
    assert_eq!(with("permit tcp any any"), [Verdict::Holds]);
    assert_eq!(with("permit tcp any any frobnicate"), [Verdict::Unknown]);
    assert_eq!(with("deny tcp any any"), [Verdict::Violated]);
}

#[test]
fn an_unread_static_route_may_or_may_not_beat_what_bgp_learns() {
    let intent = "require:\n  - block: {from: 10.2.0.0/24, to: 10.3.0.128/26}\n";
    let with = |option: &str| {
        let route = format!("ip route 10.3.0.0 255.255.255.0 Null0 {option}");
        let (first, second, third) =
            (speaker(1, &[2, 3], "", &route), speaker(2, &[1], "", ""), speaker(3, &[1], "", ""));
        verdicts(&load(&[
            ("r1.cfg", &first),
            ("r2.cfg", &second),
            ("r3.cfg", &third),
            ("netproof.yaml", intent),
        ]))
    };
    assert_eq!(
        [with(""), with("250"), with("250 frobnicate")],
        [[Verdict::Holds], [Verdict::Violated], [Verdict::Unknown]]
    );
}

#[test]
fn what_rests_on_a_tracked_route_is_in_doubt_too() {
    let next_hops = |bgp: &str, more: &str, prefix: &str| {
        let third = speaker(3, &[1, 2], "", more);
        let routes =
            "ip route 172.16.1.0 255.255.255.0 10.1.0.9 track 1\nip route 172.17.1.0 255.255.255.0 10.1.0.9
ip route 0.0.0.0 0.0.0.0 10.1.0.9 track 1";
        let (first, second) = (speaker(1, &[2, 3], bgp, routes), speaker(2, &[1, 3], "", ""));
        let snapshot = load(&[("r1.cfg", &first), ("r2.cfg", &second), ("r3.cfg", &third)]);
        let paths = crate::support::trace(&snapshot, "r2[Gi0/0]", &format!("icmp dst {prefix}")).paths;
        paths
            .iter()
            .map(|path| (path.hops.len(), path.outcome))
            .max_by_key(|(_, end)| *end == Outcome::Unknown)
    };
    let (doubted, network) = (Some((1, Outcome::Unknown)), " network 172.16.1.0 mask 255.255.255.0");
    assert_eq!(next_hops(network, "", "172.16.1.7"), doubted);
    let summed = format!("{network}\n aggregate-address 172.16.0.0 255.254.0.0");
    assert_eq!(next_hops(&summed, "", "172.16.9.7"), doubted);
    let kept = format!("{summed}\n network 172.17.1.0 mask 255.255.255.0");
    assert_eq!(next_hops(&kept, "", "172.16.9.7"), Some((2, Outcome::NullRouted)));

    let (default, rival) = (" network 0.0.0.0", "ip route 0.0.0.0 0.0.0.0 10.3.0.9 250");
    assert_eq!(next_hops(default, "", "192.0.2.7"), Some((2, Outcome::Unknown)));
    assert_eq!(next_hops(default, rival, "192.0.2.7"), doubted);
}

const ANNOUNCED: &str = "announce:\n  - {from: 192.168.19.9, prefixes: [0.0.0.0/0, 198.51.100.0/24], path: [9, 64500], communities: '9:1'}\n";

#[test]
fn an_outside_neighbour_announces_routes() {
    let policy = "ip community-list standard C permit 9:1\nip prefix-list P permit 0.0.0.0/0\n\
        route-map IN permit 10\n match community C\n match ip address prefix-list P";
    let first = speaker(1, &[2, 3, 9], " neighbor 192.168.19.9 route-map IN in", policy);
    let snapshot = triangle_with(&first, ANNOUNCED);
    assert_eq!(
        routes(&snapshot, "r2"),
        ["0.0.0.0/0 bgp 192.168.12.1", "10.1.0.0/24 bgp 192.168.12.1", "10.3.0.0/24 bgp 192.168.23.3"]
    );
    assert_eq!(outcome(&snapshot, "r2[Gi0/0]", "icmp dst 198.51.100.1"), Outcome::Exits);
    assert_eq!(routes(&triangle_with(&first, &ANNOUNCED.replace("9:1", "9:2")), "r2").len(), 2);

    let cases = [
        ("19.9", "19.8", "netproof.yaml:2: 192.168.19.8 is not a BGP neighbour of any device"),
        ("19.9", "19.1", "is an address of r1"),
        ("100.0/24", "100.0/44", "`198.51.100.0/44` is not a prefix"),
        ("9:1", "9:x", "`9:x` is not a community"),
    ];
    for (right, wrong, expected) in cases {
        let message = refusal(&[("r1.cfg", &first), ("netproof.yaml", &ANNOUNCED.replace(right, wrong))]);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn diff_lists_changed_routes() {
    let (old, new) = (triangle("", ""), triangle(FROM_R3, REFUSE_R3));
    let diff = old.diff(&new, &DiffOptions::default()).unwrap();
    let [changed] = &diff.routes[..] else { panic!("{:#?}", diff.routes) };
    let hop = |route: &Option<netproof::Route>| route.as_ref().unwrap().protocol_next_hops.join(" ");
    assert_eq!(
        (diff.verdict, &*changed.device, &*changed.prefix),
        (DiffVerdict::Different, "r1", "10.3.0.0/24")
    );
    assert_eq!([hop(&changed.before), hop(&changed.after)], ["192.168.13.3", "192.168.12.2"]);

    let elsewhere = DiffOptions { packets: "dst 10.2.0.0/24".into(), ..Default::default() };
    assert_eq!(old.diff(&new, &elsewhere).unwrap().verdict, DiffVerdict::Same);
}

#[test]
fn a_changed_policy_towards_the_outside_is_never_the_same() {
    let policy =
        "ip prefix-list P permit 10.1.0.0/24\nroute-map OUT permit 10\n match ip address prefix-list P";
    let first = speaker(1, &[2, 3, 9], " neighbor 192.168.19.9 route-map OUT out", policy);
    let diff =
        |new: &str| triangle_with(&first, "").diff(&triangle_with(new, ""), &DiffOptions::default()).unwrap();

    let moved = diff(&first.replace("hostname r1\n", "hostname r1\n!\n! moved down\n"));
    assert_eq!((moved.verdict, moved.policies.len()), (DiffVerdict::Same, 0));
    let edits = [
        format!("{first}route-map OUT permit 20\n"),
        first.replace("permit 10.1.0.0/24", "permit 10.0.0.0/8 le 24"),
        first.replace("OUT out\n", "OUT out\n neighbor 192.168.19.9 default-originate\n"),
    ];
    for edited in edits {
        let found = diff(&edited);
        assert_eq!((found.verdict, found.policies.is_empty()), (DiffVerdict::Unknown, false), "{edited}");
    }
}
