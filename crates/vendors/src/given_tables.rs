//! Forwarding tables (`DEVICE.fib`) and cabling (`links.tsv`) that the user supplies.

use netproof_model::{
    Cable, Device, Interface, InterfaceId, Network, Port, Route, RouteTable, TableId, Target,
};
use netproof_sets::{Family, Prefix};
use netproof_source::{Error, Line, SourceFile, Span};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::dialect::{Dialect, Reader};

pub static TABLE: Dialect = Dialect {
    claims: Some(|file, _| file.extension().eq_ignore_ascii_case("fib")),
    ..Dialect::new("a forwarding table", Reader::Additions(add_tables))
};

pub static LINKS: Dialect = Dialect {
    claims: Some(|file, _| {
        file.stem().eq_ignore_ascii_case("links") && file.extension().eq_ignore_ascii_case("tsv")
    }),
    ..Dialect::new("a list of links", Reader::Additions(add_links))
};

/// Gives each table to its device in place of the configured routes, adding devices that have no
/// configuration.
fn add_tables(network: &mut Network, files: &[&SourceFile]) -> Result<(), Error> {
    let mut by_device = FxHashMap::default();
    for &file in files {
        if let Some(other) = by_device.insert(file.stem(), file) {
            let message = format!("device `{}` already has the table {}", file.stem(), other.path);
            return Err(file.error(file.head(), message));
        }
    }
    let bare = files.iter().filter(|file| network.find_device(file.stem()).is_none());
    let bare: Vec<_> = bare.map(|file| Device::new(file.stem(), file.head())).collect();
    network.devices.extend(bare);
    network.devices.sort_by(|a, b| a.name.cmp(&b.name));

    let read = |device: &mut Device| {
        by_device.get(device.name.as_str()).map_or(Ok(()), |file| add_table(device, file))
    };
    network.devices.par_iter_mut().map(read).collect::<Vec<_>>().into_iter().collect()
}

fn add_table(device: &mut Device, file: &SourceFile) -> Result<(), Error> {
    let mut interfaces = FxHashMap::default();
    let mut routes = Vec::with_capacity(file.line_count());
    for Line { text, span, .. } in content(file) {
        let (prefix, action) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let names = action.split(',').map(str::trim);
        let well_formed = names.clone().all(|name| !name.is_empty() && !name.contains(char::is_whitespace));
        let Some(prefix) = Prefix::parse(prefix).filter(|_| well_formed) else {
            let error = file.error(span, "this line is not a route");
            return Err(
                error.help("write `PREFIX INTERFACE[,INTERFACE...]`, `PREFIX drop` or `PREFIX local`")
            );
        };
        for name in names {
            let target = if name.eq_ignore_ascii_case("drop") {
                Target::Discard
            } else if name.eq_ignore_ascii_case("local") {
                Target::Local
            } else {
                Target::Interface(
                    *interfaces.entry(name).or_insert_with(|| interface(device, name, span)),
                    None,
                )
            };
            routes.push(Route { prefix, target, preference: 0, span });
        }
    }
    routes.sort_by_key(|route| route.prefix);
    if let Some([first, again]) =
        routes.array_windows().find(|[a, b]| a.prefix == b.prefix && a.span != b.span)
    {
        let message = format!("{} already has a route on line {}", again.prefix, first.span.line);
        return Err(file
            .error(again.span, message)
            .help("list a prefix once, with commas between its interfaces"));
    }

    let name = std::mem::take(&mut device.tables[TableId::MAIN.index()].name);
    device.tables[TableId::MAIN.index()] = RouteTable { name, routes, ..RouteTable::default() };
    (device.forwards, device.keeps_to_link) = (Family::BOTH.to_vec(), false);
    filter_all_that_leaves(device);
    Ok(())
}

/// In this format an outbound list judges every packet that leaves, the device's own included.
pub fn filter_all_that_leaves(device: &mut Device) {
    let mut outbound = std::mem::take(&mut device.pipeline.forward);
    outbound.append(&mut device.pipeline.leave);
    device.pipeline.leave = outbound;
}

fn add_links(network: &mut Network, files: &[&SourceFile]) -> Result<(), Error> {
    for file in files {
        // It would cut every link, and so make each `block` hold.
        if file.text.trim().is_empty() {
            let error = file.error(file.head(), "this list of links is empty");
            return Err(error.help("delete it, or write a `#` comment in it if nothing is linked"));
        }
        let mut cables = network.cables.take().unwrap_or_default();
        for (row, Line { text, span, .. }) in content(file).enumerate() {
            let cells = text.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"'));
            let cells: Vec<&str> = cells.filter(|cell| !cell.is_empty()).collect();
            if cells.is_empty() || row == 0 && is_heading(network, &cells) {
                continue;
            }
            // Further columns are remarks, unless they name a third end.
            let is_remark = cells.iter().skip(4).all(|cell| network.find_device(cell).is_none());
            let (&[device, from, neighbor, to, ..], true) = (&cells[..], is_remark) else {
                let error = file.error(span, "this line is not a link");
                return Err(error.help("write four columns: device, interface, device, interface"));
            };
            let mut end = |device, name| {
                port(network, device, name, span).map_err(|error| error.at(&file.path, Some(span.line)))
            };
            cables.push(Cable { from: end(device, from)?, to: end(neighbor, to)?, span });
        }
        add_ways_back(network, &mut cables);
        network.cables = Some(cables);
    }
    Ok(())
}

/// Two interfaces of one subnet hear each other, though their cable be listed once.
fn add_ways_back(network: &Network, cables: &mut Vec<Cable>) {
    let mut listed: FxHashSet<(Port, Port)> = cables.iter().map(|cable| (cable.from, cable.to)).collect();
    for at in 0..cables.len() {
        let Cable { from, to, span } = cables[at];
        let subnets = |port: Port| network[port].addresses.iter().map(|own| own.subnet);
        if subnets(from).any(|own| subnets(to).any(|far| far == own)) && listed.insert((to, from)) {
            cables.push(Cable { from: to, to: from, span });
        }
    }
}

/// A spreadsheet's first row, which names the columns.
fn is_heading(network: &Network, cells: &[&str]) -> bool {
    let names_ports = |cell: &&str| {
        ["interface", "port", "if", "intf", "iface"].iter().any(|word| cell.to_lowercase().ends_with(word))
    };
    cells.iter().any(names_ports) && cells.iter().all(|cell| network.find_device(cell).is_none())
}

fn port(network: &mut Network, device: &str, name: &str, span: Span) -> Result<Port, Error> {
    let alike = || only(network.device_ids().filter(|&id| network[id].name.eq_ignore_ascii_case(device)));
    let Some(id) = network.find_device(device).or_else(alike) else {
        let known = network.devices.iter().map(|device| device.name.as_str());
        return Err(Error::new(format!("no device is called `{device}`")).suggest(device, known));
    };
    let device = &mut network.devices[id.index()];
    let alike = only(device.interface_ids().filter(|&own| device[own].name.eq_ignore_ascii_case(name)));
    Ok(Port { device: id, interface: alike.unwrap_or_else(|| interface(device, name, span)) })
}

fn only<T>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|_| all.next().is_none())
}

/// The device's interface of that name, added if only a table or a link mentions it.
fn interface(device: &mut Device, name: &str, span: Span) -> InterfaceId {
    let known = device.find_interface(name).or_else(|| device.interface_by_abbreviation(name));
    known.unwrap_or_else(|| device.add_interface(Interface::new(name, span)))
}

fn content(file: &SourceFile) -> impl Iterator<Item = Line<'_>> {
    file.lines().filter(|line| !line.text.is_empty() && !line.text.starts_with('#'))
}
