//! Interface names, which may be abbreviated and may have a space before the number.

use super::flavor::Flavor;
use crate::cisco::{Folded, Words};
use crate::shared::MAX_RANGE_NAME;

/// An abbreviation stands for the first kind that it begins.
const KINDS: &[&str] = &[
    "GigabitEthernet",
    "FastEthernet",
    "Ethernet",
    "TenGigabitEthernet",
    "TwoGigabitEthernet",
    "TwentyFiveGigE",
    "FiveGigabitEthernet",
    "FortyGigabitEthernet",
    "HundredGigE",
    "Loopback",
    "Vlan",
    "Port-channel",
    "Serial",
    "Tunnel",
    "Dialer",
    "Null",
    "Management",
    "mgmt",
    "Multilink",
    "ATM",
    "Async",
    "AppGigabitEthernet",
    "BVI",
    "BDI",
    "BRI",
    "Cellular",
    "Dot11Radio",
    "Group-Async",
    "POS",
    "Virtual-Access",
    "Virtual-Template",
    "VirtualPortGroup",
    "Vxlan",
    "nve",
];

/// Most members of one `interface range`.
const MAX_RANGE: usize = 8192;

/// Reads one name, and spells it as the device does.
pub fn read(words: &mut Words, text: &Folded, flavor: Flavor) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut rest = *words;
    let first = rest.word().filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic()))?;
    let (kind, number) = first.split_at(first.find(is_digit).unwrap_or(first.len()));
    let full = KINDS
        .iter()
        .find(|full| full.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind)));
    let number = match number {
        "" => rest.word().filter(|word| full.is_some() && word.starts_with(is_digit))?,
        number => number,
    };
    let kind = match (full.copied(), flavor) {
        (Some("Dot11Radio"), _) | (None, _) => {
            return words.word().map(|word| text.original(word).to_owned());
        }
        (Some("Loopback"), Flavor::Nxos) => "loopback",
        (Some("Port-channel"), Flavor::Nxos) => "port-channel",
        (Some("Port-channel"), Flavor::Eos) => "Port-Channel",
        (Some(full), _) => full,
    };
    *words = rest;
    Some([kind, number].concat())
}

/// Reads `Gi0/1 - 4, Gi0/7` or `Ethernet1-4,7`.
pub fn read_range(words: &[&str], text: &Folded, flavor: Flavor) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut stem = String::new();
    for part in words.concat().split(',') {
        let digits = part.find(|c: char| c.is_ascii_digit())?;
        let dash = part[digits..].find('-').map(|at| digits + at);
        let first = &part[..dash.unwrap_or(part.len())];
        let first =
            if digits == 0 { [&stem, first].concat() } else { read(&mut Words(&[first]), text, flavor)? };
        let (start, low) = split_last_number(&first)?;
        let high = match dash {
            None => low,
            Some(dash) => {
                let (end, high) = split_last_number(&part[dash + 1..])?;
                let position = |name: &str| name.trim_start_matches(|c: char| !c.is_ascii_digit()).to_owned();
                (end.is_empty() || position(end) == position(start)).then_some(high)?
            }
        };
        let is_name = (1..=MAX_RANGE_NAME).contains(&start.len());
        if !is_name || names.len() + high.checked_sub(low)? as usize >= MAX_RANGE {
            return None;
        }
        names.extend((low..=high).map(|number| format!("{start}{number}")));
        stem = start.to_owned();
    }
    Some(names)
}

fn split_last_number(name: &str) -> Option<(&str, u32)> {
    let start = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((start, name[start.len()..].parse().ok()?))
}

pub fn is_point_to_point(name: &str) -> bool {
    ["Serial", "Dialer", "Tunnel", "Multilink", "POS"].iter().any(|kind| is_kind(name, kind))
}

pub fn is_kind(name: &str, kind: &str) -> bool {
    name.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind))
}
