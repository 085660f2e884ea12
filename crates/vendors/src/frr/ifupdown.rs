//! The `/etc/network/interfaces` part of a Cumulus file.

use netproof_model::{Bundle, Device, InterfaceId, Lacp, Layer2, Route, Target};
use netproof_sets::{Address, Family, Prefix};
use netproof_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::interfaces::{Links, add_address, add_shared_address, doubt_arrivals};
use super::router::{doubt, table};
use super::sections::Sections;
use crate::cisco::Words;
use crate::shared::MAX_RANGE_NAME;
use crate::shared::gaps::add_leased_route;
use crate::slips::MALFORMED;

/// How the attributes begin that change no route.
const IDLE: [&str; 17] = [
    "alias",
    "bond-",
    "bridge-",
    "broadcast",
    "clag",
    "dns-",
    "es-sys-mac",
    "hwaddress",
    "igmp",
    "ipv6-addrgen",
    "link-",
    "lldp",
    "mstpctl-",
    "scope",
    "vlan-protocol",
    "vxlan-",
    "arp-accept",
];

const MANAGEMENT_PORT: &str = "eth0";
/// The bridges that know no VLANs are each given a number from here on.
const PRIVATE_VLANS: u16 = 4096;
const MAX_GLOB: u16 = 4096;

#[derive(Default)]
struct Stanza {
    bond_members: Vec<InterfaceId>,
    min_links: usize,
    /// Its `bond-mode` is not 802.3ad, for which alone the kernel heeds a least number of links.
    is_static: bool,
    bridge_ports: Option<Vec<InterfaceId>>,
    vlan_aware: bool,
    vids: Option<Vec<(u16, u16)>>,
    pvid: Option<u16>,
    access: Option<u16>,
    tagged_only: bool,
    vlan: Option<u16>,
    parent: Option<InterfaceId>,
    /// `link-down yes`.
    disabled: bool,
}

struct Reader<'r, 'w, 'a> {
    device: &'r mut Device,
    links: &'r mut Links<'w, 'a>,
    stanzas: FxHashMap<InterfaceId, Stanza>,
    /// Each with its interface, whose VRF a later line may give.
    routes: Vec<(InterfaceId, Route)>,
    leases: Vec<(InterfaceId, Family, Span)>,
}

pub fn read<'a>(device: &mut Device, links: &mut Links<'_, 'a>, sections: &Sections<'a>) {
    let mut reader =
        Reader { device, links, stanzas: FxHashMap::default(), routes: Vec::new(), leases: Vec::new() };
    let (mut current, mut automatic) = (None, Vec::new());
    for command in sections.commands(&sections.interfaces_file) {
        let (all, span) = (command.words, command.span);
        match &all[..all.iter().position(|word| word.starts_with('#')).unwrap_or(all.len())] {
            ["auto" | "allow-hotplug" | "allow-auto", names @ ..] => {
                automatic.extend(names.iter().map(|name| reader.links.open(reader.device, name, span)));
            }
            ["iface", name, method @ ..] => {
                if !is_known_method(method) {
                    doubt(reader.device, span, MALFORMED);
                }
                current = Some(reader.open(name, method, span));
            }
            ["source" | "source-directory", ..] => {}
            // The lines of `ports.conf`.
            [first, ..] if first.contains('=') || first.parse::<u16>().is_ok() => {}
            [_] if current.is_none() => {}
            words if current.and_then(|id| reader.attribute(id, words, span)).is_some() => {}
            _ => doubt(reader.device, span, "this line of the interfaces file is not modelled"),
        }
    }
    reader.finish(automatic);
}

/// Any other, such as `ppp` or `tunnel`, may give the interface addresses and routes.
fn is_known_method(words: &[&str]) -> bool {
    let method = match words {
        [method @ .., "inherits", _] => method,
        method => method,
    };
    matches!(method, [] | ["inet" | "inet6", "loopback" | "static" | "manual" | "dhcp"] | ["inet6", "auto"])
}

impl Reader<'_, '_, '_> {
    fn open(&mut self, word: &str, method: &[&str], span: Span) -> InterfaceId {
        let id = self.links.open(self.device, word, span);
        self.device.interfaces[id.index()].span = span;
        let tagged = word.rsplit_once('.').and_then(|(parent, tag)| Some((parent, tag.parse().ok()?)));
        let parent = tagged.map(|(parent, _)| self.links.open(self.device, parent, span));
        let stanza = self.stanzas.entry(id).or_default();
        stanza.parent = stanza.parent.or(parent);
        stanza.vlan =
            stanza.vlan.or(tagged.map(|(_, tag)| tag)).or_else(|| word.strip_prefix("vlan")?.parse().ok());
        // The switch forwards nothing to its management port, so what that leases does not count.
        if let [family, "dhcp" | "auto"] = method
            && word != MANAGEMENT_PORT
        {
            self.leases.push((id, if *family == "inet6" { Family::V6 } else { Family::V4 }, span));
        }
        id
    }

    fn attribute(&mut self, id: InterfaceId, words: &[&str], span: Span) -> Option<()> {
        let (key, values) = words.split_first()?;
        let (interface, link) = (&mut self.device.interfaces[id.index()], &mut self.links.all[id.index()]);
        let yes = matches!(values, ["yes" | "on" | "1"]);
        let gateway_route =
            |prefix, gateway| Route { prefix, target: Target::Interface(id, gateway), preference: 0, span };
        match (key.replace('_', "-").as_str(), values) {
            ("address", addresses) => {
                for text in addresses {
                    add_address(interface, Prefix::parse_with_address(text)?, false, span);
                }
            }
            ("netmask", [mask]) => {
                let length = mask.parse().ok().or_else(|| mask.parse::<Address>().ok()?.mask_length())?;
                let last = interface.addresses.last_mut()?;
                last.subnet = Prefix::new(last.address, length)?;
            }
            ("address-virtual", [_, addresses @ ..]) | ("clagd-vxlan-anycast-ip", addresses) => {
                for text in addresses {
                    add_address(interface, Prefix::parse_with_address(text)?, true, span);
                }
            }
            ("vrrp", [_, addresses @ ..]) => {
                for text in addresses {
                    add_shared_address(interface, Prefix::parse_with_address(text)?.0, None, span);
                }
            }
            ("gateway", [gateway]) => {
                let gateway: Address = gateway.parse().ok()?;
                self.routes.push((id, gateway_route(Prefix::all(gateway.family), Some(gateway))));
            }
            ("post-up" | "up", ["ip", "route" | "ro" | "r", "add", prefix, "via", gateway, rest @ ..])
                if rest.is_empty()
                    || matches!(rest, ["dev", name] if interface.name.eq_ignore_ascii_case(name)) =>
            {
                let gateway: Address = gateway.parse().ok()?;
                let prefix =
                    if *prefix == "default" { Prefix::all(gateway.family) } else { Prefix::parse(prefix)? };
                self.routes.push((id, gateway_route(prefix, Some(gateway))));
            }
            ("pre-down" | "down" | "post-down", _) | ("post-up" | "up" | "pre-up", ["ethtool", ..]) => {}
            ("mtu", [mtu]) => link.mtu = Some(mtu.parse().ok()?),
            ("link-speed", [speed]) => link.speed = Some(speed.parse().ok()?),
            ("vrf", [vrf]) => {
                self.device.interfaces[id.index()].table = table(self.device, self.links.text.original(vrf))
            }
            ("vrf-table", [_]) => {
                interface.loopback = true;
                let name = interface.name.clone();
                self.device.interfaces[id.index()].table = table(self.device, &name);
            }
            ("ip-forward" | "ip6-forward", _) if yes => {}
            ("ip-forward" | "ip6-forward", _) if interface.addresses.is_empty() => {}
            ("ip-forward" | "ip6-forward", _) => {
                doubt_arrivals(self.device, id, span, "forwarding is not switched off for single interfaces");
            }
            ("vxlan-id" | "bridge-vlan-vni-map", _) => doubt(self.device, span, "VXLAN is not modelled"),
            (key, _) => return self.layer2_attribute(id, key, values, yes, span),
        }
        Some(())
    }

    fn layer2_attribute(
        &mut self,
        id: InterfaceId,
        key: &str,
        values: &[&str],
        yes: bool,
        span: Span,
    ) -> Option<()> {
        let names_ports = matches!(key, "bond-slaves" | "bond-ports" | "bridge-ports" | "vlan-raw-device");
        let ports = if names_ports { self.ports(Words(values), span)? } else { Vec::new() };
        let stanza = self.stanzas.get_mut(&id)?;
        let number = || values.first()?.parse::<u16>().ok();
        match key {
            "bond-slaves" | "bond-ports" => stanza.bond_members.extend(ports),
            "bond-min-links" => stanza.min_links = number()?.into(),
            "bond-mode" => stanza.is_static = !matches!(values, ["802.3ad" | "4"]),
            "bridge-ports" => stanza.bridge_ports.get_or_insert_default().extend(ports),
            "vlan-raw-device" => stanza.parent = ports.first().copied(),
            "vlan-id" => stanza.vlan = Some(number()?),
            "bridge-vlan-aware" => stanza.vlan_aware = yes,
            "bridge-pvid" => stanza.pvid = Some(number()?),
            "bridge-access" => stanza.access = Some(number()?),
            "bridge-allow-untagged" => stanza.tagged_only = !yes,
            "bridge-vids" | "bridge-trunk" => {
                let ranges = values.iter().flat_map(|word| word.split(',')).filter(|part| !part.is_empty());
                stanza.vids.get_or_insert_default().extend(ranges.map(range).collect::<Option<Vec<_>>>()?);
            }
            "link-down" => stanza.disabled = yes,
            _ => IDLE.iter().any(|start| key.starts_with(start)).then_some(())?,
        }
        Some(())
    }

    /// Reads names, and such ranges as `glob swp1-4.100`.
    fn ports(&mut self, mut words: Words, span: Span) -> Option<Vec<InterfaceId>> {
        let mut ports = Vec::new();
        while let Some(word) = words.word() {
            match word {
                "none" => {}
                "regex" => return None,
                "glob" => {
                    let pattern = self.links.text.original(words.word()?).replace(['[', ']'], "");
                    let (before, after) = pattern.split_once('-')?;
                    let start = before.trim_end_matches(|c: char| c.is_ascii_digit());
                    let end = after.trim_start_matches(|c: char| c.is_ascii_digit());
                    let numbers = range(&pattern[start.len()..pattern.len() - end.len()]);
                    let (first, last) =
                        numbers.filter(|(_, last)| *last < MAX_GLOB && pattern.len() <= MAX_RANGE_NAME)?;
                    let names = (first..=last).map(|number| format!("{start}{number}{end}"));
                    ports.extend(names.map(|name| self.links.open(self.device, &name, span)));
                }
                name => ports.push(self.links.open(self.device, name, span)),
            }
        }
        Some(ports)
    }

    fn finish(self, mut pending: Vec<InterfaceId>) {
        let Reader { device, stanzas, routes, leases, .. } = self;
        // ifupdown2 brings up what `auto` names, and whatever that stands on.
        let mut raised = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if let (true, Some(stanza)) = (raised.insert(id), stanzas.get(&id)) {
                pending.extend(
                    stanza
                        .bond_members
                        .iter()
                        .chain(stanza.bridge_ports.iter().flatten())
                        .chain(&stanza.parent),
                );
            }
        }
        for id in device.interface_ids() {
            let Some(stanza) = stanzas.get(&id) else { continue };
            let interface = &mut device.interfaces[id.index()];
            interface.up = (raised.contains(&id) || interface.loopback) && !stanza.disabled;
            join(device, &stanzas, id, stanza);
        }
        for (id, route) in routes {
            let table = device[id].table.index();
            device.tables[table].routes.push(route);
        }
        for (id, family, span) in leases {
            add_leased_route(device, id, family, span);
        }
    }
}

/// Hangs a bond, a bridge or a VLAN interface on its ports.
fn join(device: &mut Device, stanzas: &FxHashMap<InterfaceId, Stanza>, id: InterfaceId, stanza: &Stanza) {
    if !stanza.bond_members.is_empty() && !stanza.is_static {
        device.interfaces[id.index()].bundle = Some(Bundle { minimum: stanza.min_links, lacp: Lacp::Active });
    }
    let mut set = |id: InterfaceId, layer2, carriers: Option<&[InterfaceId]>| {
        let interface = &mut device.interfaces[id.index()];
        // A port's place in a bridge or bond comes first.
        if interface.layer2 == Layer2::Routed || matches!(layer2, Layer2::Member(_) | Layer2::Switched(..)) {
            interface.layer2 = layer2;
        }
        if let Some(carriers) = carriers.filter(|carriers| !carriers.is_empty()) {
            interface.carriers = Some(carriers.to_vec());
        }
    };
    stanza.bond_members.iter().for_each(|&member| set(member, Layer2::Member(id), None));
    set(id, Layer2::Routed, Some(&stanza.bond_members));
    if let Some(ports) = &stanza.bridge_ports {
        let private = PRIVATE_VLANS.saturating_add(u16::try_from(id.index()).unwrap_or(u16::MAX));
        let own = if stanza.vlan_aware { stanza.pvid.unwrap_or(1) } else { private };
        set(id, Layer2::Vlan(own), Some(ports));
        let plain = Stanza::default();
        for &port in ports {
            let layer2 = match stanzas.get(&port).unwrap_or(&plain) {
                _ if !stanza.vlan_aware => Layer2::Switched(Some(own), Vec::new()),
                Stanza { access: Some(vlan), .. } => Layer2::Switched(Some(*vlan), Vec::new()),
                Stanza { pvid, vids, tagged_only, .. } => Layer2::Switched(
                    pvid.or(Some(own)).filter(|_| !tagged_only),
                    vids.as_ref().or(stanza.vids.as_ref()).cloned().unwrap_or_default(),
                ),
            };
            set(port, layer2, None);
        }
    }
    if let (Some(parent), Some(vlan)) = (stanza.parent, stanza.vlan) {
        let on_bridge = stanzas.get(&parent).is_some_and(|parent| parent.vlan_aware);
        set(
            id,
            if on_bridge { Layer2::Vlan(vlan) } else { Layer2::Sub(parent, Some(vlan)) },
            Some(&[parent]),
        );
    }
}

fn range(text: &str) -> Option<(u16, u16)> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some((first.parse().ok()?, last.parse().ok()?))
}
