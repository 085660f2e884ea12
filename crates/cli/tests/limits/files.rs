//! Files, folders and revisions.

use crate::capped::{CAP, CLEAN, Cap, answers, file, refused, table};
use crate::devices::{ASA, IOS, JUNOS, each, host, list, nftables};
use crate::support::shell;

#[test]
fn size_of_a_file() {
    let files = file("large.cfg", IOS);
    let large = std::fs::File::options().write(true).open(files.0.path().join("large.cfg")).unwrap();
    large.set_len((512 << 20) + 1).unwrap();
    for path in ["check .", "check large.cfg"] {
        files.expect(path, refused("large.cfg: the file is over the limit of 512 MB"));
    }
}

#[test]
fn a_folder_may_hold_a_pipe_and_a_link_to_itself() {
    let files = file("r.cfg", IOS);
    shell(files.0.path(), "mkfifo pipe.cfg; ln -s . again");
    files.expect("check .", CLEAN);
}

#[test]
fn depth_of_a_revision() {
    table(
        "check . --since HEAD",
        &[(150, answers("no new findings")), (201, refused("folders over 200 deep"))],
        |depth| {
            let files = file(&format!("{}r.cfg", "d/".repeat(depth)), IOS);
            shell(files.0.path(), "git init -q; git add .; git commit -qm first");
            files
        },
    );
}

/// A thousand folders are one tree of hidden files.
#[test]
fn files_of_a_revision() {
    let files = file("r.cfg", IOS);
    let tree = |count, entry| format!("$(seq {count} | sed \"s/.*/{entry}&/\" | git mktree)");
    let inner = tree(2000, "100644 blob $(git hash-object -w r.cfg)\t.");
    let outer = tree(1001, "040000 tree $inner\td");
    shell(
        files.0.path(),
        &format!("git init -q; inner={inner}; git tag large $(git commit-tree -m large {outer})"),
    );
    files.expect("check . --since large", refused("over 2000000 files"));
}

#[test]
#[ignore = "needs --release"]
fn routes_of_parts() {
    let scattered = list(5000, " ", |at| format!("{}/32", host(at)));
    let row = each(4010, |at| format!("router r{}\nlink r{at} r{}", at + 1, at + 1));
    file("net.parts", format!("domain r0 {scattered}\n{row}")).expect_under(
        Cap { megabytes: 4000, ..CAP },
        "check .",
        refused("would need over 20000000 routes"),
    );
}

#[test]
fn aliases_in_requirements() {
    table("check .", &[(3, CLEAN), (1000, refused("exceeds the limit of 1000000"))], |aliases| {
        let addresses = list(2000, ", ", |at| host(at).to_string());
        let zones = each(aliases, |at| format!("  z{at}: *all"));
        file("r.cfg", IOS)
            .with("netproof.yaml", format!("zones:\n  all: &all {{addresses: [{addresses}]}}\n{zones}"))
    });
}

#[test]
fn entities_in_xml() {
    let entities = each(40, |at| format!("<!ENTITY e{} \"&e{at};&e{at};\">", at + 1));
    let start = format!("<?xml version=\"1.0\"?>\n<!DOCTYPE a [<!ENTITY e0 \"x\">{entities}]>\n");
    let policy =
        "<Policy xmlns=\"urn:oasis:names:tc:xacml:2.0:policy:schema:os\" PolicyId=\"p\">&e40;</Policy>";
    file("p.xml", start + policy)
        .with("s.mgv", "load xacml p = p.xml;")
        .expect("query s.mgv", refused("p.xml:"));
}

/// The lists of words reserve twice the memory that they fill.
#[test]
fn words_from_nftables_variables() {
    for (depth, outcome) in
        [(10, CLEAN), (60, refused("variables and includes expand to more than 10000000 words"))]
    {
        let variables = each(depth, |at| format!("define v{} = {{ $v{at}, $v{at} }}", at + 1));
        file(
            "r.nft",
            format!("define v0 = 10.0.0.1\n{variables}{}", nftables(&format!("ip saddr $v{depth} accept"))),
        )
        .expect_under(Cap { megabytes: 2500, ..CAP }, "check .", outcome);
    }
}

#[test]
fn words_from_junos_groups() {
    table(
        "check .",
        &[(100, CLEAN), (5000, refused("r.cfg:1: groups expand to more than 20000000 words"))],
        |count| {
            let pairs = each(count, |at| {
                format!("set groups g interfaces <x{at}> mtu 1500\nset interfaces ge-1/0/{at} mtu 1500")
            });
            file("r.cfg", format!("{JUNOS}set apply-groups g\n{pairs}"))
        },
    );
}

#[test]
fn copies_of_an_asas_nat_rule() {
    let rows = [(500, crate::capped::answers("connected")), (501, refused("is in the file over 500 times"))];
    table("routes .", &rows, |count| {
        file("r.cfg", ASA.to_owned() + &"nat (inside,outside) source dynamic any interface\n".repeat(count))
    });
}

#[test]
fn interfaces_of_an_asa() {
    table(
        "check .",
        &[(4096, CLEAN), (4097, refused("r.cfg:4105: an ASA has at most 4096 interfaces"))],
        |count| {
            file(
                "r.cfg",
                ASA.to_owned() + &each(count - 2, |at| format!("interface GigabitEthernet0/2.{}", at + 1)),
            )
        },
    );
}

#[test]
fn unread_lines_of_a_device() {
    let rows = [
        (100_000, answers("Checked 1 device")),
        (100_001, refused("over 100,000 lines of `r` cannot be read")),
    ];
    table("check .", &rows, |count| {
        file("r.cfg", "version 15.2\nhostname r\n".to_owned() + &"unheard-of\n".repeat(count))
    });
}
