//! Configuration text to the vendor-neutral network: one module for each dialect.
//!
//! Invariant: every line is modelled, known to have no effect on packets or routes, or listed as
//! unread. Nothing is guessed.

mod asa;
mod batfish;
mod cisco;
mod dialect;
mod edit;
mod foreign;
mod fortios;
mod frr;
mod given_tables;
mod grounds;
mod ios;
mod junos;
mod linux;
mod panos;
mod partial;
mod parts;
mod reread;
mod shared;
mod slips;
mod xr;

use netproof_model::{Device, Network};
use netproof_source::{Error, FileId, SourceFile, Sources};
use rayon::prelude::*;

use crate::dialect::{Dialect, Reader};
pub use crate::edit::{Written, abilities, bindings, write_changes};
pub use crate::grounds::{Grounds, grounds};
pub use crate::linux::{MemoryUse, memory_use};
pub use crate::reread::Rereader;

/// Where two claim a file, or have the same clue in one line, the earlier wins. Additions are made in this order.
static DIALECTS: &[&Dialect] = &[
    &ios::dialect::IOS,
    &xr::dialect::XR,
    &asa::dialect::ASA,
    &asa::dialect::PIX,
    &junos::dialect::JUNOS,
    &panos::dialect::PANOS,
    &fortios::dialect::FORTIOS,
    &frr::dialect::FRR,
    &linux::dialect::IPTABLES,
    &linux::dialect::IPTABLES_LISTING,
    &linux::dialect::IPTABLES_SCRIPT,
    &linux::dialect::NFTABLES,
    &linux::dialect::IPSET,
    &linux::dialect::IPROUTE,
    &given_tables::TABLE,
    &given_tables::LINKS,
    &parts::dialect::PARTS,
    &batfish::dialect::CABLES,
    &batfish::dialect::PORT_STATES,
    &batfish::dialect::ANNOUNCEMENTS,
    &batfish::dialect::HOST,
];

#[derive(Debug)]
pub struct Loaded {
    pub network: Network,
    /// Files that are no configuration.
    pub skipped: Vec<FileId>,
}

/// Reads every configuration among `sources` into one network.
pub fn load(sources: &Sources) -> Result<Loaded, Error> {
    let alone = sources.files().len() == 1;
    let mut files: Vec<_> =
        sources.files().par_iter().map(|file| (file, dialect::detect(file, alone))).collect();
    linux::mark_included(sources, &mut files)?;
    let mut devices = batfish::read_hosts(sources, &mut files)?;
    let of_dialect = |wanted: Option<&'static Dialect>| {
        files.iter().filter(move |(_, dialect)| *dialect == wanted).map(|(file, _)| *file).collect::<Vec<_>>()
    };

    let results: Vec<Result<Vec<Device>, Error>> = files
        .par_iter()
        .map(|(file, dialect)| Ok(read_devices(file, *dialect)?.into_iter().map(compact).collect()))
        .collect();
    devices.extend(linux::read_hosts(sources, &files)?);
    for result in results {
        devices.extend(result?);
    }
    let parts = parts::Parts::read(&of_dialect(Some(&parts::dialect::PARTS)))?;
    devices.extend(parts.devices());
    devices.sort_by(|a, b| a.name.cmp(&b.name));
    refuse_twins(&devices, sources)?;
    devices.iter().try_for_each(|device| refuse_unreadable(device, sources))?;
    devices.iter_mut().for_each(|device| slips::doubt_device(device, sources));

    let mut network = Network { devices, ..Network::default() };
    for &dialect in DIALECTS {
        if let Reader::Additions(add) = dialect.reader {
            add(&mut network, &of_dialect(Some(dialect)))?;
        }
    }
    parts.join(&mut network, sources)?;
    slips::doubt_neighbors(&mut network, sources);
    Ok(Loaded { network, skipped: of_dialect(None).iter().map(|file| file.id).collect() })
}

/// Whether [`load`] would skip all of these files, were they among others.
pub fn is_skipped(sources: &Sources) -> bool {
    sources.files().iter().all(|file| dialect::detect(file, false).is_none())
}

/// The devices that one file describes by itself.
fn read_devices(file: &SourceFile, dialect: Option<&Dialect>) -> Result<Vec<Device>, Error> {
    netproof_source::checkpoint();
    let Some(Dialect { description, reader, .. }) = dialect else { return Ok(Vec::new()) };
    match *reader {
        Reader::Devices(read) => {
            let mut devices = read(file)?;
            devices.iter_mut().for_each(|device| device.keeps_to_link = true);
            if let Some(partial) = file.partial() {
                devices.iter_mut().for_each(|device| partial::doubt(device, partial));
            }
            Ok(devices)
        }
        Reader::Foreign => Err(file
            .error(file.head(), format!("this looks like {description}, which netproof does not read"))
            .help("move the file out of the folder to check the other devices; a `.fib` file can stand for its routes")),
        Reader::Refused { why, help } => {
            Err(file.error(file.head(), format!("this is {description}, {why}")).help(help))
        }
        Reader::Host | Reader::Additions(_) | Reader::Elsewhere => Ok(Vec::new()),
    }
}

fn refuse_unreadable(device: &Device, sources: &Sources) -> Result<(), Error> {
    const MAX_UNREAD: usize = 100_000;
    let Some(first) = device.unread.first().filter(|_| device.unread.len() > MAX_UNREAD) else {
        return Ok(());
    };
    let message = format!("over 100,000 lines of `{}` cannot be read, and this is one", device.name);
    Err(sources.file(first.span.file).error(first.span, message).help("take out what is not configuration"))
}

/// Gives back the spare room of the lists that grow with a device's interfaces, for the next file to use.
fn compact(mut device: Device) -> Device {
    fn fit<T>(list: &mut Vec<T>) {
        // The spare room of a long list is pages that were never touched.
        if list.len() < list.capacity() && list.len() < 4096 {
            // `shrink_to_fit` may leave a list where it is.
            let mut exact = Vec::with_capacity(list.len());
            exact.append(list);
            *list = exact;
        }
    }
    fit(&mut device.interfaces);
    fit(&mut device.references);
    fit(&mut device.tables);
    fit(&mut device.control.bgp);
    device.interfaces.iter_mut().for_each(|own| fit(&mut own.addresses));
    device.tables.iter_mut().for_each(|own| fit(&mut own.routes));
    device.control.bgp.iter_mut().for_each(|own| fit(&mut own.neighbors));
    device.control.policies.iter_mut().for_each(|own| fit(&mut own.terms));
    device
}

fn refuse_twins(devices: &[Device], sources: &Sources) -> Result<(), Error> {
    let Some([first, second]) = devices.array_windows().find(|[a, b]| a.name == b.name) else {
        return Ok(());
    };
    let other = &sources.file(first.span.file).path;
    Err(sources
        .error(second.span, format!("device `{}` is also described by {other}", second.name))
        .help("keep one configuration for each device in the folder, or name a single file"))
}
