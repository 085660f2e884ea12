//! Static routes, and the kernel's own.

use std::sync::Arc;

use netproof_model::control::Attributes;
use netproof_model::{Device, InterfaceId, Route, TableId, Target, Unknown, Unread};
use netproof_sets::{Address, Family, Prefix};
use netproof_source::Span;

use super::router::{self, Router};
use crate::cisco::Words;
use crate::cisco::routing::Command;
use crate::shared::gaps::add_gap;

/// Zebra gives distance 0 to the routes that it finds in the kernel. Their metrics only order them.
pub fn rank_kernel_routes(device: &mut Device) {
    let routes = &mut device.tables[TableId::MAIN.index()].routes;
    routes.sort_by_key(|route| (route.prefix, route.preference));
    for same in routes.chunk_by_mut(|one, other| one.prefix == other.prefix) {
        for (rank, equal) in same.chunk_by_mut(|one, other| one.preference == other.preference).enumerate() {
            equal.iter_mut().for_each(|route| route.preference = rank as u64);
        }
    }
}

/// Call it before any static route is added.
pub fn kernel_prefixes(device: &Device) -> Vec<(Prefix, Span)> {
    let routes = device.tables.iter().flat_map(|table| &table.routes);
    let routed = routes.filter(|route| !matches!(route.target, Target::Local | Target::Attached(_)));
    routed.map(|route| (route.prefix, route.span)).collect()
}

/// Reads `ip route` or `ipv6 route`.
pub fn read<'a>(router: &mut Router<'_, 'a>, command: Command<'_, 'a>, family: Family, vrf: &str) {
    let (mut words, span) = (Words(command.words.get(2..).unwrap_or_default()), command.span);
    let table = router.table_in(words.0).unwrap_or_else(|| router.table(vrf));
    let prefix = router::prefix(&mut words, family);
    if prefix.and_then(|prefix| add(router, prefix, table, words, command)).is_none() {
        let (device, prefix) = (&mut router.device, prefix.unwrap_or(Prefix::all(family)));
        device.unread.push(Unread { span, reason: "this route is not modelled".to_owned() });
        add_gap(device, table, prefix, Unknown::unread(span));
        device.control.doubts.push((prefix, Arc::new(Unknown::unread(span))));
    }
}

fn add<'a>(
    router: &mut Router<'_, 'a>,
    prefix: Prefix,
    table: TableId,
    mut words: Words<'_, 'a>,
    Command { negated, span, .. }: Command,
) -> Option<()> {
    const OPTIONS: [&str; 10] =
        ["tag", "vrf", "nexthop-vrf", "table", "onlink", "bfd", "label", "color", "segments", "from"];
    let gateway = words.parse::<Address>();
    let way = words.read(|word| (!OPTIONS.contains(&word) && word.parse::<u32>().is_err()).then_some(word));
    if way.is_some_and(crate::slips::is_broken_value) {
        return None;
    }
    let (mut distance, mut tag, mut gateway_table) = (1, 0, table);
    while let Some(option) = words.word() {
        match option {
            "tag" => tag = words.parse()?,
            "nexthop-vrf" => gateway_table = router.table(router.text.original(words.word()?)),
            "vrf" | "profile" | "source" => drop(words.word()?),
            "onlink" | "bfd" | "multi-hop" => {}
            // Only the kernel's rules lead to such a table, and its listing has the routes.
            "table" if words.word()? != "254" => return Some(()),
            "table" => {}
            _ => distance = option.parse::<u8>().ok()?,
        }
    }
    let target = match (gateway, way) {
        (None, Some("blackhole" | "null0")) => Target::Discard,
        (None, Some("reject")) => Target::Unreachable,
        (None, Some(name)) if router.device[gateway_table].name == router.text.original(name) => {
            Target::Table(gateway_table)
        }
        (_, Some(name)) => Target::Interface(router.interface(name, gateway_table, span), gateway),
        (Some(gateway), None) if gateway_table == table => Target::Recursive(gateway),
        (Some(gateway), None) => {
            let device = &router.device;
            let holds = |id: InterfaceId| device[id].addresses.iter().any(|own| own.subnet.contains(gateway));
            let attached = device.interface_ids().find(|&id| device[id].table == gateway_table && holds(id));
            Target::Interface(attached?, Some(gateway))
        }
        (None, None) => return None,
    };
    let routes = &mut router.device.tables[table.index()].routes;
    if negated {
        routes.retain(|route| route.prefix != prefix || route.target != target || route.preference == 0);
    } else if distance < u8::MAX {
        routes.push(Route { prefix, target, preference: distance.into(), span });
        if tag != 0 {
            router.device.control.static_attributes.push((
                prefix,
                span,
                Attributes { tag, ..Attributes::default() },
            ));
        }
    }
    Some(())
}
