//! Interfaces and their addresses.

use std::sync::Arc;

use netproof_model::{
    Action, Atom, Condition, Interface, InterfaceAddress, InterfaceId, RouteCheck, Rule, Side, Stage,
    Unknown, Via, header, unknown,
};
use netproof_sets::{Address, Family, Field, Formula, Prefix, Test};
use netproof_source::Span;

use super::{Lowering, crosses};
use crate::ios::config::{self, AddressValue, Attachment, Direction, Vlans};
use crate::ios::flavor::Flavor;
use crate::ios::interface_name::is_kind;

/// An interface that has a block.
#[derive(Clone, Copy)]
pub struct Port<'c, 'a> {
    pub id: InterfaceId,
    pub settings: &'c config::Interface<'a>,
    pub up: bool,
    pub switched: bool,
}

impl<'c, 'a> Lowering<'c, 'a> {
    pub(super) fn add_interfaces(&mut self) {
        for (name, settings) in self.config.interfaces.iter().filter(|(name, _)| !is_kind(name, "Null")) {
            let switched = self.is_switched(name, settings);
            let parent =
                name.split_once('.').and_then(|(parent, _)| self.config.interfaces.get(&parent.to_owned()));
            let up = !settings.shutdown.unwrap_or_else(|| self.starts_shut_down(name, switched))
                && parent.is_none_or(|parent| parent.shutdown != Some(true));
            let id = self.interface(name, settings.span);
            let table = self.table(settings.vrf);
            let interface = &mut self.device.interfaces[id.index()];
            (interface.up, interface.table) = (up, table);
            if !switched {
                interface.addresses = addresses(settings);
            }
            self.ports.push(Port { id, settings, up, switched });
        }
    }

    /// The interface of that name, added if only this line mentions it.
    pub(super) fn interface(&mut self, name: &'c str, span: Span) -> InterfaceId {
        *self.interfaces.entry(name).or_insert_with(|| {
            self.device.add_interface(Interface {
                loopback: is_kind(name, "Loopback"),
                ..Interface::new(name, span)
            })
        })
    }

    fn is_switched(&self, name: &str, settings: &config::Interface) -> bool {
        let is_port = (is_kind(name, "Ethernet") || is_kind(name, "Port-channel")) && !name.contains('.');
        settings.switching.enabled.unwrap_or_else(|| match self.config.flavor {
            // EOS keeps the address of a switch port, and does not use it.
            Flavor::Eos => is_port && self.config.switchport_default.unwrap_or(true),
            _ => {
                settings.addresses.is_empty()
                    && (settings.switching.configured
                        || is_port && self.config.switchport_default == Some(true))
            }
        })
    }

    /// NX-OS leaves `shutdown` out of the file where it is the default.
    fn starts_shut_down(&self, name: &str, switched: bool) -> bool {
        self.config.flavor == Flavor::Nxos
            && (!switched || self.config.shuts_switch_ports)
            && (is_kind(name, "Ethernet") || is_kind(name, "Vlan") || name.contains('.'))
    }

    pub(super) fn live_ports(&self) -> impl Iterator<Item = Port<'c, 'a>> {
        self.ports.iter().copied().filter(|port| port.up)
    }

    pub(super) fn attachments(&self) -> impl Iterator<Item = (Port<'c, 'a>, Attachment<'a>)> {
        self.ports
            .iter()
            .flat_map(|&port| port.settings.attachments.iter().map(move |&attachment| (port, attachment)))
    }

    pub(super) fn vlan_interfaces(&self, vlans: Option<&Vlans>) -> impl Iterator<Item = InterfaceId> {
        let vlan_of =
            |port: &Port| Some((port.id, self.device[port.id].name.strip_prefix("Vlan")?.parse().ok()?));
        let all = self.vlan_interfaces.get_or_init(|| self.ports.iter().filter_map(vlan_of).collect());
        let is_asked = move |vlan| vlans.is_none_or(|vlans| vlans.iter().any(|range| range.contains(vlan)));
        all.iter().filter(move |(_, vlan)| is_asked(vlan)).map(|(id, _)| *id)
    }

    /// The packets that pass a port. Those of a switch port are routed by a VLAN's interface, and
    /// which of the VLAN's ports a host is on is not in the file.
    pub(super) fn passes(&self, port: Port, direction: Direction, span: Span) -> Condition {
        let directly = crosses(direction, [port.id]);
        if !port.switched || !port.up {
            return directly;
        }
        let switching = &port.settings.switching;
        let [data, voice] = switching.access_vlans;
        let untagged = [data.unwrap_or(1)].into_iter().chain(voice).map(|vlan| vlan..=vlan);
        let tagged = if switching.access_only { Some(Vec::new()) } else { switching.trunk_vlans.clone() };
        let vlans = tagged.map(|tagged| untagged.chain(tagged).collect());
        let description = format!("the packet passes the switch port {}", self.device[port.id].name);
        let by_vlan = crosses(direction, self.vlan_interfaces(vlans.as_ref()));
        directly.or(by_vlan.and(unknown(Unknown::new("switch-port", description, span))))
    }

    /// Packets that may be for an address of the device that the file does not give.
    pub(super) fn unknown_addresses(&mut self) -> Option<Stage> {
        let mut rules = Vec::new();
        for port in self.live_ports().filter(|port| !port.switched) {
            for assigned in &port.settings.addresses {
                let candidates = match assigned.value {
                    AddressValue::Eui64(subnet) => {
                        // RFC 4291 puts ff:fe in the middle of the host part.
                        let address = Address { bits: subnet.first() | 0xfffe << 24, family: Family::V6 };
                        header(Test::masked(Field::Dst, address, u128::MAX << 64 | 0xffff << 24))
                    }
                    AddressValue::Leased => {
                        let family = header(Test::family(assigned.family));
                        Formula::all([
                            crosses(Direction::In, [port.id]),
                            family,
                            !has_specific_route(),
                            !Formula::Atom(Atom::Reply),
                        ])
                    }
                    _ => continue,
                };
                let doubt = self.is_own_address(port.id, assigned.span);
                rules.push(Rule::new(
                    candidates.and(unknown(doubt.clone())),
                    Action::Unmodelled(Arc::new(doubt)),
                    assigned.span,
                ));
            }
        }
        self.internal("unknown addresses", rules)
    }

    pub(super) fn is_own_address(&self, interface: InterfaceId, span: Span) -> Unknown {
        let name = &self.device[interface].name;
        Unknown::new("address", format!("the packet is for the address that {name} is given"), span)
            .about(format!("{} {name}", self.device.name))
    }
}

/// Whether a route other than the default holds the destination.
pub(super) fn has_specific_route() -> Condition {
    Formula::Atom(Atom::Route(RouteCheck {
        side: Side::Destination,
        table: None,
        via: Via::AnyRoute,
        allow_default: false,
    }))
}

fn addresses(settings: &config::Interface) -> Vec<InterfaceAddress> {
    let mut addresses: Vec<InterfaceAddress> = Vec::with_capacity(settings.addresses.len());
    for assigned in &settings.addresses {
        if let AddressValue::Primary(address, subnet) | AddressValue::Secondary(address, subnet) =
            assigned.value
        {
            addresses.push(InterfaceAddress {
                address,
                subnet,
                shared: settings.anycast,
                span: assigned.span,
            });
        }
    }
    for assigned in &settings.addresses {
        if let AddressValue::Virtual(address, subnet) = assigned.value {
            let around = || addresses.iter().map(|own| own.subnet).find(|subnet| subnet.contains(address));
            let subnet = subnet.or_else(around).unwrap_or(Prefix::host(address));
            addresses.push(InterfaceAddress { address, subnet, shared: true, span: assigned.span });
        }
    }
    // A line may be repeated, and a VRRP group may use the interface's own address.
    let mut seen = rustc_hash::FxHashSet::default();
    if addresses.len() > 1 {
        addresses.retain(|own| seen.insert(own.address));
    }
    addresses
}
