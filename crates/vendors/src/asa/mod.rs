//! Cisco ASA, from release 8.3 on.
//!
//! [`parse`] replays the commands into the ones that remain in force, sorted by what they configure.
//! [`lower`] reads them once every name is known. `docs/vendors/asa.md` has the order of operations.

mod commands;
mod config;
pub mod dialect;
pub mod edit;
mod listing;
mod lower;
mod parse;
mod syntax;

use netproof_model::Device;
use netproof_source::{Error, SourceFile};
use rustc_hash::FxHashMap;

use crate::cisco::{Folded, abbreviations, read_spelt_out};

/// Four times the VLANs of the largest model. Security levels compare every pair of interfaces.
const MAX_INTERFACES: usize = 4096;
/// A packet that may match one copy may match each, and is then followed apart through all the rules.
const MAX_NAT_COPIES: usize = 500;

pub fn read(file: &SourceFile) -> Result<Device, Error> {
    read_spelt_out(file, &abbreviations::ASA, |text| read_commands(file, text))
}

fn read_commands(file: &SourceFile, text: &Folded) -> Result<Device, Error> {
    let config = parse::parse(file, text);
    if let Some((_, block)) = config.blocks_of(config::BlockKind::Interface).nth(MAX_INTERFACES) {
        return Err(file.error(block.head.span, format!("an ASA has at most {MAX_INTERFACES} interfaces")));
    }
    let mut copies = FxHashMap::<_, usize>::default();
    for statement in config.about(config::Topic::Nat) {
        if *copies.entry(statement.words()).and_modify(|count| *count += 1).or_insert(1) > MAX_NAT_COPIES {
            let message = format!("this NAT rule is in the file over {MAX_NAT_COPIES} times");
            return Err(file.error(statement.span, message).help("keep one of them"));
        }
    }
    Ok(lower::lower(&config, file))
}
