//! Changes that must not pass the gate, beside like ones that must.

use serde_json::{Value, json};

use crate::json;
use crate::support::{edit, office, run_in, shell};

type Edit<'a> = (&'a str, &'a str, &'a str);

const STAFF: &str = "-A FORWARD -i staff -j ACCEPT\n";
const OPENING: Edit<'_> = ("fw.rules", "COMMIT", "-A FORWARD -i guest -p tcp --dport 22 -j ACCEPT\nCOMMIT");
const GUESTS: &str = "  - name: guests cannot open the database\n    block: {from: guests, to: database}\n";
const ROUTER: &str = "\
hostname r
interface Gi0/0
 ip address 192.0.2.1 255.255.255.0
 ip access-group A in
interface Gi0/1
 ip address 198.51.100.1 255.255.255.0
object-group network BAD
 host 203.0.113.1
ip access-list extended A
 permit tcp any any
 deny ip any any
ip access-list extended SPARE
 permit udp any any
";

/// The office, with the guests kept out and the edits made, as the branch `main`.
fn committed(edits: &[Edit<'_>]) -> tempfile::TempDir {
    let root = office(&[]);
    shell(
        root.path(),
        "mv office/* . && rm -r office original && grep -v -e '-i guest' fw.rules > a && mv a fw.rules",
    );
    apply(&root, edits);
    shell(root.path(), "git init -q -b main && git add -A && git commit -qm first");
    root
}

fn apply(root: &tempfile::TempDir, edits: &[Edit<'_>]) {
    edits.iter().for_each(|(file, old, new)| edit(root.path().join(file), old, new));
}

fn gate(before: &[Edit<'_>], change: &[Edit<'_>]) -> (i32, Value) {
    let root = committed(before);
    apply(&root, change);
    json(root.path(), &["check", ".", "--since", "main"])
}

/// The exit statuses of `check --since` and of `diff`, for one file with one text replaced by another.
fn statuses(text: &str, old: &str, new: &str) -> [i32; 2] {
    let root = tempfile::tempdir().unwrap();
    assert!(text.contains(old), "{old}");
    shell(root.path(), "mkdir old new");
    std::fs::write(root.path().join("old/r"), text).unwrap();
    std::fs::write(root.path().join("new/r"), text.replace(old, new)).unwrap();
    [&["check", "new", "--since", "old"][..], &["diff", "old", "new"]]
        .map(|own| run_in(root.path(), own).status)
}

#[test]
fn a_requirement_that_is_dropped_or_weakened_is_still_judged() {
    let dropped = ("netproof.yaml", GUESTS, "");
    let narrowed =
        ("netproof.yaml", "from: guests, to: database", "from: guests, to: database, packets: udp");
    let moved = ("netproof.yaml", "10.1.2.0/24", "10.1.2.1");
    for weakening in [dropped, narrowed, moved] {
        let (status, check) = gate(&[], &[OPENING, weakening]);
        assert_eq!(status, 1, "{weakening:?}");
        assert_eq!(
            check["since"]["changed_requirements"],
            json!([{"name": "guests cannot open the database"}])
        );
    }
    assert_eq!(gate(&[], &[dropped]).0, 0);

    let entry = "accept: [{requirement: guests cannot open the database, reason: a lab}]\nrequire:";
    let released = ("netproof.yaml", "require:", entry);
    let (status, check) = gate(&[], &[OPENING, dropped, released]);
    assert_eq!((status, &check["since"]["changed_requirements"][0]["accepted"]), (0, &json!("a lab")));
    assert_eq!(gate(&[released], &[OPENING, dropped]).0, 1, "an old entry releases nothing");

    let root = committed(&[]);
    apply(&root, &[OPENING]);
    shell(root.path(), "mv netproof.yaml netproof.yml && echo > netproof.yaml");
    assert!(run_in(root.path(), &["check", "."]).err.contains("both a netproof.yaml and a netproof.yml"));
    shell(root.path(), "rm netproof.y*");
    for format in ["text", "sarif", "junit", "markdown"] {
        let ran = run_in(root.path(), &["check", ".", "--since", "main", "--format", format]);
        assert!(ran.status == 1 && ran.out.contains("removed or changed: the Internet"), "{}", ran.out);
    }
}

#[test]
fn a_new_assumption_proves_no_old_requirement() {
    let limited = ("fw.rules", "COMMIT", "-A FORWARD -i guest -m limit --limit 9/sec -j ACCEPT\nCOMMIT");
    let assumed = ("netproof.yaml", "require:", "assume: [{match: limit, is: false}]\nrequire:");
    let (status, check) = gate(&[], &[limited, assumed]);
    assert_eq!((status, &check["since"]["new_assumptions"][0]["assumption"]), (3, &json!("limit is false")));
    assert_eq!(gate(&[assumed], &[limited]).0, 0);
}

#[test]
fn a_named_file_of_requirements_has_an_earlier_version_too() {
    let root = committed(&[OPENING, ("netproof.yaml", GUESTS, "")]);
    let status =
        || run_in(root.path(), &["check", ".", "--since", "main", "--intent", "netproof.yaml"]).status;
    apply(&root, &[("netproof.yaml", "require:\n", &format!("require:\n{GUESTS}"))]);
    assert_eq!(status(), 1);
    shell(root.path(), "git commit -qam second");
    assert_eq!(status(), 0);
}

#[test]
fn an_old_unknown_excuses_only_packets_that_meet_no_edit() {
    let knock = ("fw.rules", "COMMIT", "-A FORWARD -p tcp -m recent --rcheck --name knock -j ACCEPT\nCOMMIT");
    for (old, new, status) in [
        (":FORWARD DROP", ":FORWARD ACCEPT", 1),
        ("COMMIT", "-A FORWARD -i guest -p tcp -m recent ! --rcheck --name bad -j ACCEPT\nCOMMIT", 3),
        ("COMMIT", "-A FORWARD -i dmz -p tcp --dport 22 -j ACCEPT\nCOMMIT", 0),
        ("*filter", "# reviewed\n*filter", 0),
    ] {
        assert_eq!(gate(&[knock], &[("fw.rules", old, new)]).0, status, "{new}");
    }
    let queued = ("fw.rules", "COMMIT", "-A FORWARD -j NFQUEUE --queue-num 1\nCOMMIT");
    assert_eq!(gate(&[queued], &[OPENING]).0, 3);
}

#[test]
fn failing_in_another_way_is_new() {
    let astray = "  - {name: x, reach: {from: staff, to: 10.1.9.20, via: [edge]}}\n";
    let twins = format!("{astray}  - {{name: x, reach: {{from: staff, to: 10.1.9.20}}}}\n");
    for stated in [astray, &twins] {
        let before = [("netproof.yaml", GUESTS, stated)];
        assert_eq!(gate(&before, &[("fw.rules", STAFF, "")]).0, 1, "{stated}");
        assert_eq!(gate(&before, &[("edge.cfg", "established", "established log")]).0, 0);
    }
}

#[test]
fn renaming_makes_nothing_new() {
    let device = [("edge.cfg", "hostname edge", "hostname border"), ("netproof.yaml", "edge[", "border[")];
    let zone = [
        ("netproof.yaml", "guests:", "visitors:"),
        ("netproof.yaml", "guests cannot", "visitors cannot"),
        ("netproof.yaml", "from: guests", "from: visitors"),
    ];
    for change in [&device[..], &zone] {
        let (status, check) = gate(&[OPENING], change);
        assert_eq!((status, &check["since"]["changed_requirements"]), (0, &json!([])), "{check:#}");
    }
}

#[test]
fn a_device_that_cannot_be_read_is_not_mended() {
    let root = committed(&[]);
    shell(root.path(), "rm netproof.yaml && git commit -qam bare && echo garbled > edge.cfg");
    let (status, check) = json(root.path(), &["check", ".", "--since", "main"]);
    assert_eq!((status, &check["unread"][0]["file"]), (3, &json!("./edge.cfg")));
    shell(root.path(), "rm edge.cfg");
    let (_, check) = json(root.path(), &["check", ".", "--since", "main"]);
    assert_eq!(
        (&check["since"]["removed_devices"], &check["since"]["mended_findings"]),
        (&json!(["edge"]), &json!(0))
    );
}

#[test]
fn a_folder_cannot_pass_for_the_revision() {
    let root = committed(&[]);
    for name in ["main", "HEAD^"] {
        shell(root.path(), &format!("mkdir '{name}' && cp fw.rules '{name}'"));
        let ran = run_in(root.path(), &["check", "fw.rules", "--since", name]);
        assert!(ran.status == 2 && ran.err.contains("both a git revision and"), "{}", ran.err);
    }
    for name in ["./main", "main~0"] {
        assert_eq!(run_in(root.path(), &["check", "fw.rules", "--since", name]).status, 0);
    }
}

#[test]
fn an_unread_line_is_known_only_in_its_place() {
    let odd = ROUTER.replace(" permit tcp any any\n", " deny ip any any frob\n permit ip any any zork\n");
    let swapped = (
        " deny ip any any frob\n permit ip any any zork\n",
        " permit ip any any zork\n deny ip any any frob\n",
    );
    assert_eq!(statuses(&odd, swapped.0, swapped.1)[0], 3);
    assert_eq!(statuses(&odd, " A", " EDGE")[0], 0);
    let odd = ROUTER.replace("interface Gi0/1\n", " ip frobnicate\ninterface Gi0/1\n");
    assert_eq!(
        statuses(&odd, " ip frobnicate\ninterface Gi0/1\n", "interface Gi0/1\n ip frobnicate\n"),
        [3, 3]
    );

    let nft = "table inet f {\n chain c {\n  type filter hook input priority 0; policy drop;\n  \
        ct bytes 100 counter packets 1 bytes 60 accept\n }\n}\n";
    assert_eq!(statuses(nft, "bytes 100", "bytes 900")[1], 3);
    assert_eq!(statuses(nft, "1 bytes 60", "2 bytes 120"), [0, 0]);

    let rule =
        |name: &str| format!("<entry name=\"{name}\"><frob>{name}1</frob><action>allow</action></entry>");
    let xml = format!(
        "<config version=\"10.1.0\"><devices><entry name=\"localhost.localdomain\"><vsys><entry name=\"vsys1\">\
        <rulebase><security><rules>{}{}</rules></security></rulebase></entry></vsys></entry></devices></config>",
        rule("a"),
        rule("b")
    );
    assert_eq!(statuses(&xml, "b1", "b2"), [3, 3]);
}

#[test]
fn findings_that_read_alike_are_told_apart() {
    let dead = ROUTER.replace(" deny ip any any", " deny tcp object-group BAD any");
    assert_eq!(statuses(&dead, " host 203.0.113.1\n", " host 203.0.113.1\n host 203.0.113.6\n")[0], 1);
    let term = "firewall {\n filter F {\n  term a {\n   then accept;\n  }\n  term b {\n   from {\n    \
        protocol tcp;\n    destination-port 21;\n   }\n   then discard;\n  }\n }\n}\n";
    assert_eq!(statuses(term, "21", "22")[0], 1);
    let chain = "*filter\n:INPUT DROP [0:0]\n:AUTH - [0:0]\n-A INPUT -j AUTH\n-A AUTH -p tcp -j ACCEPT\n\
        -A AUTH -p tcp --dport 80 -j DROP\nCOMMIT\n";
    assert_eq!(statuses(chain, "80", "22")[0], 1);

    let on = |address: &str| format!("{address} 255.255.255.0\n ip access-group NOPE out");
    let before = on("10.0.0.1");
    let moved = [
        ("edge.cfg", " ip access-group NOPE out\n", ""),
        ("edge.cfg", "Provider", "x\n ip access-group NOPE out"),
    ];
    let (_, check) = gate(&[("edge.cfg", "10.0.0.1 255.255.255.252", &before)], &moved);
    assert_eq!(check["findings"][0]["kind"], "undefined-reference");
}

#[test]
fn an_acceptance_covers_only_what_was_looked_at() {
    let root = committed(&[]);
    let kinds = |list: &str| -> Vec<Value> {
        let check = json(root.path(), &["check", "."]).1;
        check[list].as_array().unwrap().iter().map(|own| own["kind"].clone()).collect()
    };
    let id = json(root.path(), &["check", ".", "--only", "forwarding-loop"]).1["findings"][0]["id"].clone();
    let entries = format!(
        "accept:\n- {{id: {id}, reason: x}}\n- {{kind: dead-rule, text: host 192.0.2.1, reason: x}}\n"
    );
    std::fs::write(root.path().join("netproof.yaml"), entries).unwrap();
    assert_eq!(kinds("accepted"), ["forwarding-loop"]);
    apply(&root, &[("netproof.yaml", "2.1,", "2.10,")]);
    shell(root.path(), "grep -v 10.1.9 fw.ip > a && mv a fw.ip");
    assert_eq!(kinds("accepted"), ["dead-rule"]);
}

/// Users keep ids in their files, so a change to how they are made needs a migration.
#[test]
fn stored_ids_still_name_their_findings() {
    let root = committed(&[]);
    let ids = ["forwarding-loop/5de7e60e43e8", "dead-rule/b863be5074b0"];
    let entries = ids.map(|id| format!("- {{id: {id}, reason: x}}\n")).concat();
    std::fs::write(root.path().join("netproof.yaml"), format!("accept:\n{entries}")).unwrap();
    let check = json(root.path(), &["check", "."]).1;
    assert_eq!([&check["accepted"][0]["id"], &check["accepted"][1]["id"]], ids);
}

#[test]
fn an_acceptance_rests_on_the_whole_of_a_long_line() {
    let root = tempfile::tempdir().unwrap();
    let ports: String = (1000..2000).map(|port| format!("{}, ", 2 * port)).collect();
    let rules = format!(
        "table inet f {{\n chain c {{\n  type filter hook input priority 0;\n  accept\n  \
        tcp dport {{ {ports}22 }} drop comment \"spare\"\n }}\n}}\n"
    );
    std::fs::write(root.path().join("fw.nft"), &rules).unwrap();
    let id = || json(root.path(), &["check", "."]).1["findings"][0]["id"].clone();
    let first = id();
    std::fs::write(root.path().join("fw.nft"), rules.replace("spare", "other")).unwrap();
    assert_ne!(id(), first);
    let entry = "accept: [{kind: dead-rule, text: comment other, reason: x}]";
    std::fs::write(root.path().join("netproof.yaml"), entry).unwrap();
    let (status, check) = json(root.path(), &["check", "."]);
    assert_eq!((status, &check["accepted"][0]["line"]), (0, &json!(5)));
}

#[test]
fn a_drafted_exception_keeps_its_addresses() {
    for (old, new) in [("-s 192.0.2.10/32 -i dmz", "-i dmz"), ("-d 192.0.2.10/32", "-d 192.0.2.0/24")] {
        let root = committed(&[]);
        shell(root.path(), "rm netproof.yaml");
        assert_eq!(run_in(root.path(), &["init", "."]).status, 0);
        apply(&root, &[("fw.rules", old, new)]);
        assert_eq!(run_in(root.path(), &["check", ".", "--only", "requirements"]).status, 1, "{new}");
    }
}

#[test]
fn every_sarif_rule_is_explained() {
    for rule in ["requirement-violated", "requirement-unknown", "unread-line", "newly-permitted"] {
        assert_eq!(json(&crate::support::project(), &["explain", rule]).1["kinds"][0]["kind"], rule);
    }
}

#[test]
fn the_same_counterexample_does_not_excuse_an_edit() {
    let fragile =
        ("netproof.yaml", "dport 443, reply: true}\n", "dport 443, reply: true}\n    failures: 1\n");
    let speaker = "ip prefix-list P permit 10.0.0.0/8\nroute-map IN permit 10\n match ip address prefix-list P\n\
        router bgp 65000\n neighbor 198.51.100.77 remote-as 65001\n neighbor 198.51.100.77 route-map IN in\nhostname edge";
    let martians = "require:\n  - never_accept: {from: external, routes: prefix 10.0.0.0/8 le 32}\n";
    let leaking = [("edge.cfg", "hostname edge", speaker), ("netproof.yaml", "require:\n", martians)];
    let comment = ("edge.cfg", "hostname edge", "! a comment\nhostname edge");
    let narrowed = ("fw.rules", STAFF, "-A FORWARD -i staff -p tcp -j ACCEPT\n");
    let widened = ("edge.cfg", "permit 10.0.0.0/8\n", "permit 10.0.0.0/8 le 9\n");
    assert_eq!([comment, narrowed].map(|change| gate(&[fragile], &[change]).0), [0, 3]);
    assert_eq!(gate(&leaking, &[comment]).0, 0);
    assert_ne!(gate(&leaking, &[widened]).0, 0);
}
