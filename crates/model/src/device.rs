use std::borrow::Cow;
use std::ops::Index;
use std::sync::LazyLock;

use netproof_sets::{Address, Addresses, Family, Field, Prefix, Test, interface_value};
use netproof_source::Span;

use crate::control::{Announcement, Control, RoutePolicy};
use crate::{
    Atom, Chain, ChainId, DeviceId, InterfaceId, Pipeline, PolicyId, Route, RouteTable, TableId, Target,
    Tunnel, TunnelId,
};

#[derive(Clone, Debug, Default)]
pub struct Network {
    /// In name order.
    pub devices: Vec<Device>,
    /// If given, the only links. Otherwise interfaces that share a subnet are linked.
    pub cables: Option<Vec<Cable>>,
    /// Physical cables, each listed once, for as many ports as the user knows. An interface on a cable is
    /// linked only to what that cable leads to; the others go by their subnets. `None` is an unknown far end.
    pub wires: Vec<(Port, Option<Port>)>,
    pub announcements: Vec<Announcement>,
    pub domains: Vec<crate::Domain>,
}

impl Network {
    pub fn device_ids(&self) -> impl Iterator<Item = DeviceId> + use<> {
        (0..self.devices.len()).map(DeviceId::new)
    }

    pub fn find_device(&self, name: &str) -> Option<DeviceId> {
        self.devices.binary_search_by(|device| device.name.as_str().cmp(name)).ok().map(DeviceId::new)
    }
}

/// An interface of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port {
    pub device: DeviceId,
    pub interface: InterfaceId,
}

/// One direction of a link.
#[derive(Clone, Copy, Debug)]
pub struct Cable {
    pub from: Port,
    pub to: Port,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Device {
    pub name: String,
    pub span: Span,
    /// `None` if it comes from a vendor's configuration.
    pub made_as: Option<crate::PartKind>,
    pub interfaces: Vec<Interface>,
    pub chains: Vec<Chain>,
    pub pipeline: Pipeline,
    /// Never empty: the first is [`TableId::MAIN`].
    pub tables: Vec<RouteTable>,
    /// The families whose packets it passes from one interface to another.
    pub forwards: Vec<Family>,
    /// It passes on nothing that is sent to [`link_scope`](crate::link_scope), whatever its routes and rules.
    pub keeps_to_link: bool,
    /// What is sent to its own addresses is governed apart from what passes through it.
    pub is_firewall: bool,
    pub control: Control,
    /// Policies are tried in this order.
    pub tunnels: Vec<Tunnel>,
    /// It has no tunnels but those, and accepts none from peers that they do not name.
    pub tunnels_known: bool,
    pub definitions: Vec<Definition>,
    pub references: Vec<Reference>,
    pub unread: Vec<Unread>,
    /// Subnets that an unread line may give it or take from it. It has no sure fate for any packet.
    pub doubted_subnets: Vec<Prefix>,
    /// What the files leave out, and the command that would supply it.
    pub advice: Vec<String>,
}

impl Device {
    pub fn new(name: impl Into<String>, span: Span) -> Device {
        Device {
            name: name.into(),
            span,
            made_as: None,
            interfaces: Vec::new(),
            chains: Vec::new(),
            pipeline: Pipeline::default(),
            tables: vec![RouteTable { name: "default".to_owned(), ..RouteTable::default() }],
            forwards: Family::BOTH.to_vec(),
            keeps_to_link: false,
            is_firewall: false,
            control: Control::default(),
            tunnels: Vec::new(),
            tunnels_known: false,
            definitions: Vec::new(),
            references: Vec::new(),
            unread: Vec::new(),
            doubted_subnets: Vec::new(),
            advice: Vec::new(),
        }
    }

    pub fn add_chain(&mut self, chain: Chain) -> ChainId {
        self.chains.push(chain);
        ChainId::new(self.chains.len() - 1)
    }

    pub fn add_interface(&mut self, interface: Interface) -> InterfaceId {
        self.interfaces.push(interface);
        InterfaceId::new(self.interfaces.len() - 1)
    }

    pub fn add_table(&mut self, table: RouteTable) -> TableId {
        self.tables.push(table);
        TableId::new(self.tables.len() - 1)
    }

    pub fn find_interface(&self, name: &str) -> Option<InterfaceId> {
        self.interfaces.iter().position(|interface| interface.name == name).map(InterfaceId::new)
    }

    /// The one interface that `short` can stand for, as `gi0/1` does for `GigabitEthernet0/1`.
    pub fn interface_by_abbreviation(&self, short: &str) -> Option<InterfaceId> {
        fn split(name: &str) -> (&str, &str) {
            name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()))
        }
        let (start, number) = split(short);
        let start = start.trim_end();
        let mut candidates = self.interface_ids().filter(|&id| {
            let (kind, own_number) = split(&self[id].name);
            let shortened = if number.is_empty() { Some(kind) } else { kind.get(..start.len()) };
            own_number == number
                && start.len() > 1
                && shortened.is_some_and(|kind| kind.eq_ignore_ascii_case(start))
        });
        candidates.next().filter(|_| candidates.next().is_none())
    }

    pub fn interface_ids(&self) -> impl Iterator<Item = InterfaceId> + use<> {
        (0..self.interfaces.len()).map(InterfaceId::new)
    }

    /// The atom as a test of a packet that names its interfaces, if it is one.
    pub fn test_of<'a>(&self, atom: &'a Atom) -> Option<Cow<'a, Test>> {
        match atom {
            Atom::Header(test) => Some(Cow::Borrowed(test)),
            Atom::EntersBy(interfaces) => {
                Some(Cow::Owned(self.named_interfaces(Field::InInterface, interfaces)))
            }
            Atom::LeavesBy(interfaces) => {
                Some(Cow::Owned(self.named_interfaces(Field::OutInterface, interfaces)))
            }
            _ => None,
        }
    }

    /// The test of an interface field that picks out these interfaces by name.
    pub fn named_interfaces(&self, field: Field, interfaces: &[InterfaceId]) -> Test {
        Test::one_of(
            field,
            interfaces.iter().map(|&id| interface_value(&self[id].name)).map(|value| (value, value)),
        )
    }

    /// The tables that packets start in, as against those that rules steer them to.
    pub fn vrfs(&self) -> Vec<TableId> {
        let mut tables: Vec<TableId> =
            self.interfaces.iter().map(|interface| interface.table).chain([TableId::MAIN]).collect();
        tables.sort_unstable();
        tables.dedup();
        tables
    }

    /// Whether it has two interfaces to pass packets between, or shares a gateway's address. No failure changes that.
    pub fn is_router(&self) -> bool {
        let in_use = |own: &Interface| (own.up || own.failed) && !own.loopback;
        let mut addressed = self.interfaces.iter().filter(|own| in_use(own) && !own.addresses.is_empty());
        // Such an interface gets its address by DHCP or PPP, or borrows one.
        let is_unnumbered = |own: &Interface| in_use(own) && own.addresses.is_empty();
        let routes_by_unnumbered = || {
            self.interfaces.iter().any(is_unnumbered) && self.tables.iter().flat_map(|table| &table.routes).any(|route| {
                matches!(route.target, Target::Interface(own, _) | Target::Attached(own) if is_unnumbered(&self[own]))
            })
        };
        let may_learn_by_unnumbered = || {
            let is_carrier =
                |id| self.interfaces.iter().flat_map(|own| &own.carriers).flatten().any(|own| *own == id);
            let is_open = |&id: &InterfaceId| is_unnumbered(&self[id]) && self[id].layer2 == Layer2::Routed;
            let is_open_ended = |table: &RouteTable| {
                !table.gaps.is_empty()
                    || table.routes.iter().any(|own| matches!(own.target, Target::Unknown(_)))
            };
            self.interface_ids().filter(is_open).any(|id| !is_carrier(id))
                && (self.control.is_dynamic() || self.tables.iter().any(is_open_ended))
        };
        !self.forwards.is_empty()
            && (self.made_as.is_some()
                || addressed.next().is_some_and(|first| {
                    addressed.next().is_some()
                        || !first.standby.is_empty()
                        || routes_by_unnumbered()
                        || may_learn_by_unnumbered()
                }))
    }

    /// Adds a route to each own address and each attached subnet of the interfaces that are up.
    pub fn add_connected_routes(&mut self) {
        for (id, interface) in
            self.interface_ids().zip(&self.interfaces).filter(|(_, interface)| interface.up)
        {
            let routes = &mut self.tables[interface.table.index()].routes;
            for &InterfaceAddress { address, subnet, span, .. } in &interface.addresses {
                routes.push(Route {
                    prefix: Prefix::host(address),
                    target: Target::Local,
                    preference: 0,
                    span,
                });
                if !subnet.is_host() {
                    routes.push(Route { prefix: subnet, target: Target::Attached(id), preference: 0, span });
                }
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Interface {
    /// In the vendor's full spelling.
    pub name: String,
    pub span: Span,
    /// The primary address of each family comes first.
    pub addresses: Vec<InterfaceAddress>,
    /// Its IPv6 link-local address, where that is known and not among `addresses`.
    pub link_local: Option<Address>,
    pub up: bool,
    /// It is configured to be up, and is down with its link or its carriers.
    pub failed: bool,
    /// Nothing can be attached to it.
    pub loopback: bool,
    /// The table that routes the packets that come in here.
    pub table: TableId,
    pub layer2: Layer2,
    /// It is up only while one of these is: a subinterface's parent, a bundle's members, a VLAN's ports.
    pub carriers: Option<Vec<InterfaceId>>,
    /// Set if its carriers share its traffic.
    pub bundle: Option<crate::Bundle>,
    /// The line by which it may pass frames to other ports, in a way that is not modelled.
    pub bridges: Option<Span>,
    /// For those of its shared addresses that only one router on a link holds.
    pub standby: Vec<crate::Standby>,
    pub proxied: crate::Proxied,
}

/// How an interface hangs on the cables. It matters only where [`Network::wires`] are given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Layer2 {
    /// A port or bundle that takes untagged frames itself.
    #[default]
    Routed,
    /// The frames of another interface that have this tag, or none.
    Sub(InterfaceId, Option<u16>),
    /// The device's own interface in a VLAN.
    Vlan(u16),
    /// A switch port: the VLAN of its untagged frames, and the ranges of VLANs that it tags.
    Switched(Option<u16>, Vec<(u16, u16)>),
    /// A port of that bundle.
    Member(InterfaceId),
}

impl Layer2 {
    /// Whether it is a switch port in that VLAN.
    pub fn switches(&self, vlan: u16) -> bool {
        matches!(self, Layer2::Switched(untagged, tagged)
            if *untagged == Some(vlan) || tagged.iter().any(|&(low, high)| (low..=high).contains(&vlan)))
    }
}

impl Interface {
    pub fn first_address(&self, family: Family) -> Option<Address> {
        self.addresses.iter().map(|own| own.address).find(|own| own.family == family)
    }

    pub fn new(name: impl Into<String>, span: Span) -> Interface {
        Interface {
            name: name.into(),
            span,
            addresses: Vec::new(),
            link_local: None,
            up: true,
            failed: false,
            loopback: false,
            table: TableId::MAIN,
            layer2: Layer2::Routed,
            carriers: None,
            bundle: None,
            bridges: None,
            standby: Vec::new(),
            proxied: crate::Proxied::default(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct InterfaceAddress {
    pub address: Address,
    pub subnet: Prefix,
    /// Meant to be on several devices, as an HSRP or VRRP address is.
    pub shared: bool,
    pub span: Span,
}

/// Something that a configuration names so that other lines can use it.
#[derive(Clone, Debug)]
pub struct Definition {
    /// In the user's terms: "access list", "object group", "chain".
    pub kind: &'static str,
    pub name: String,
    pub span: Span,
}

/// A use of a name. It resolves to the definition with the same kind and name.
#[derive(Clone, Debug)]
pub struct Reference {
    pub kind: &'static str,
    pub name: String,
    pub span: Span,
    /// What the device does if the name is undefined: "the interface permits every packet".
    /// `None` if the line only may be a use: it then never counts as dangling.
    pub if_undefined: Option<&'static str>,
}

/// A line that could affect packets or routes, and is not modelled.
#[derive(Clone, Debug)]
pub struct Unread {
    pub span: Span,
    /// Why. Holds no text of the line that could be a secret.
    pub reason: String,
}

macro_rules! index {
    ($owner:ty, $id:ty, $field:ident, $item:ty) => {
        impl Index<$id> for $owner {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }
    };
}

index!(Network, DeviceId, devices, Device);
index!(Device, InterfaceId, interfaces, Interface);
index!(Device, ChainId, chains, Chain);
index!(Device, TableId, tables, RouteTable);
index!(Device, TunnelId, tunnels, Tunnel);

impl Index<PolicyId> for Device {
    type Output = RoutePolicy;

    fn index(&self, id: PolicyId) -> &RoutePolicy {
        &self.control.policies[id.index()]
    }
}

impl Index<Port> for Network {
    type Output = Interface;

    fn index(&self, port: Port) -> &Interface {
        &self[port.device][port.interface]
    }
}

/// The destinations that mean "all on this link": RFC 1812's limited broadcast, and the groups of RFC 5771 and RFC 4291.
pub fn link_scope() -> &'static Addresses {
    static ALL: LazyLock<Addresses> =
        LazyLock::new(|| Addresses::parse("224.0.0.0/24,255.255.255.255,ff02::/16").unwrap_or_default());
    &ALL
}
