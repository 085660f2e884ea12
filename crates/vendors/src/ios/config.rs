//! A configuration as the device holds it once every command has been entered.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use netproof_model::{Condition, Decision, Reference, RouteCheck, Unread};
use netproof_sets::{Address, Family, Field, Prefix, Test};
use netproof_source::Span;

use super::flavor::Flavor;
use super::protocols::{Line, PortSetting, Protocols};
use crate::cisco::Catalog;
use crate::cisco::ipsec::{Section, Sections};

/// The kinds of definition, as findings call them.
pub mod kind {
    pub use crate::cisco::routing::kind::{ROUTE_MAP, access_list};

    pub const CLASS_MAP: &str = "class map";
    pub const INSPECTION: &str = "inspection rule";
    pub const NAT_POOL: &str = "NAT pool";
    pub const OBJECT_GROUP: &str = "object group";
    pub const POLICY_MAP: &str = "policy map";
    pub const REFLEXIVE_LIST: &str = "reflexive list";
    pub const TIME_RANGE: &str = "time range";
    pub const ZONE: &str = "zone";
}

#[derive(Debug, Default)]
pub struct IosConfig<'a> {
    pub flavor: Flavor,
    /// The first number of the `version` line.
    pub release: Option<u32>,
    pub hostname: Option<Name<'a>>,
    /// `[no] ip routing` and `[no] ipv6 unicast-routing`, by family.
    pub routing: [Option<bool>; 2],
    /// The same for one VRF, in the order of the file.
    pub vrf_routing: Vec<(&'a str, Family, bool)>,
    /// Whether a port is a switch port unless it says otherwise.
    pub switchport_default: Option<bool>,
    /// `system default switchport shutdown`.
    pub shuts_switch_ports: bool,
    /// It has a line that only Catalyst switches have.
    pub is_catalyst: bool,
    pub interfaces: Catalog<String, Interface<'a>>,
    pub routes: Vec<StaticRoute<'a>>,
    pub default_gateway: Option<(Address, Span)>,
    pub processes: Vec<RoutingProcess<'a>>,
    pub protocols: Protocols<'a>,
    pub access_lists: Catalog<ListName<'a>, AccessList<'a>>,
    pub groups: Catalog<&'a str, ObjectGroup<'a>>,
    /// The lines of each time range.
    pub time_ranges: Catalog<&'a str, String>,
    pub route_maps: Catalog<&'a str, BTreeMap<u32, Clause<'a>>>,
    pub class_maps: Catalog<&'a str, ClassMap<'a>>,
    pub policy_maps: Catalog<&'a str, Vec<PolicyClass<'a>>>,
    pub crypto: Sections<'a>,
    /// `no crypto isakmp enable`.
    pub without_isakmp: Option<Span>,
    /// The `version` line of a release that may apply an interface's lists to the packets inside IPsec.
    pub checks_clear_text: Option<Span>,
    /// By their heading.
    pub terminals: Catalog<String, Terminal<'a>>,
    /// The lists and policies on packets to and from the device itself.
    pub control_plane: Vec<Attachment<'a>>,
    /// The route maps that steer the device's own packets, by family.
    pub local_policy: [Option<Name<'a>>; 2],
    pub nat: Vec<NatRule<'a>>,
    pub nat_pools: Catalog<&'a str, NatPool>,
    pub inspections: Catalog<(Family, &'a str), Vec<Inspected<'a>>>,
    /// The protocols that `port-map` gives other ports, in lower case.
    pub remapped_protocols: Vec<&'a str>,
    pub zone_pairs: Catalog<&'a str, ZonePair<'a>>,
    /// Whether the interfaces that name no zone form one.
    pub default_zone: bool,
    pub hazards: Vec<Hazard>,
    pub definitions: Catalog<(&'static str, &'a str), Span>,
    pub references: Vec<Reference>,
    /// Skipped and unread lines: any of their words may be the use of a name.
    pub uninterpreted: Vec<Span>,
    pub unread: Vec<Unread>,
    /// One of those lines may fill a reflexive list.
    pub has_unread_reflection: bool,
}

/// A name, and the line that it stands on.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    pub text: &'a str,
    pub span: Span,
}

/// Each family has its own access lists.
pub type ListName<'a> = (Family, &'a str);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    In,
    Out,
}

#[derive(Debug, Default)]
pub struct Interface<'a> {
    pub span: Span,
    pub shutdown: Option<bool>,
    pub vrf: Option<&'a str>,
    pub addresses: Vec<AssignedAddress>,
    /// Its addresses are on every switch of a fabric.
    pub anycast: bool,
    /// `ppp ipcp route default`.
    pub default_by_peer: Option<Span>,
    pub switching: Switching,
    pub attachments: Vec<Attachment<'a>>,
    pub nat: Option<NatSide>,
    pub zone: Option<Name<'a>>,
    pub source_checks: Vec<SourceCheck<'a>>,
    /// A line that makes it part of a bridge or a cross-connect.
    pub bridges: Option<Span>,
    /// The line that makes it a tunnel.
    pub tunnel: Option<Span>,
    pub tunnel_settings: Section<'a>,
    /// Its crypto map uses the address of a standby group.
    pub redundant_ipsec: Option<Span>,
    pub routing: Vec<Line<PortSetting<'a>>>,
    /// The lines that start RIP here.
    pub protocols: Vec<(Family, Span)>,
    pub hazards: Vec<Hazard>,
}

#[derive(Clone, Copy, Debug)]
pub struct AssignedAddress {
    pub family: Family,
    pub value: AddressValue,
    pub tag: Option<u32>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressValue {
    Primary(Address, Prefix),
    Secondary(Address, Prefix),
    /// HSRP, VRRP and the like. Without a subnet of its own it lies in one of the interface's.
    Virtual(Address, Option<Prefix>),
    /// The host part comes from the MAC address.
    Eui64(Prefix),
    /// From DHCP, PPP or a router advertisement.
    Leased,
    Unread,
}

#[derive(Debug, Default)]
pub struct Switching {
    /// `[no] switchport`.
    pub enabled: Option<bool>,
    /// Whether any `switchport` setting is present.
    pub configured: bool,
    pub access_only: bool,
    pub trunk: bool,
    /// Its mode is one, such as `private-vlan`, whose VLANs are not read.
    pub other_mode: bool,
    pub native_vlan: Option<u16>,
    /// For data and for voice.
    pub access_vlans: [Option<u16>; 2],
    /// `None`: every VLAN.
    pub trunk_vlans: Option<Vlans>,
}

pub type Vlans = Vec<RangeInclusive<u16>>;

pub const ALL_VLANS: RangeInclusive<u16> = 1..=4094;

/// Something named that is applied to the packets of one direction.
#[derive(Clone, Copy, Debug)]
pub struct Attachment<'a> {
    pub feature: Feature,
    pub direction: Direction,
    pub name: Name<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    AccessList(Family),
    /// With the policy's `type`, of which an interface has one each.
    ServicePolicy {
        queuing: bool,
    },
    CryptoMap(Family),
    PolicyRouting(Family),
    Inspection(Family),
}

/// `ip verify unicast`.
#[derive(Debug)]
pub struct SourceCheck<'a> {
    pub family: Family,
    pub route: RouteCheck,
    /// Packets that this list permits pass even if they fail the check.
    pub exempt: Option<&'a str>,
    pub span: Span,
}

/// An unread line, and what it might do.
#[derive(Clone, Debug)]
pub struct Hazard {
    /// Otherwise it might do anything.
    pub only_drops: bool,
    pub packets: Condition,
    /// `None`: both.
    pub direction: Option<Direction>,
    /// Narrows a global line to the packets of those VLANs.
    pub vlans: Option<Vlans>,
    pub span: Span,
}

#[derive(Debug)]
pub struct StaticRoute<'a> {
    pub vrf: Option<&'a str>,
    /// `None` if unread.
    pub prefix: Option<Prefix>,
    pub family: Family,
    pub interface: Option<String>,
    pub gateway: Option<Address>,
    /// Where the gateway is, if not in the route's own VRF.
    pub gateway_vrf: Option<&'a str>,
    pub distance: u8,
    pub metric: u32,
    pub tag: Option<u32>,
    pub permanent: bool,
    pub tracked: bool,
    pub unread: bool,
    /// More than the next hop is unread, so the device may not have the route at all.
    pub garbled: bool,
    pub span: Span,
}

/// A `router` block of a protocol that is not simulated.
#[derive(Debug)]
pub struct RoutingProcess<'a> {
    pub protocol: &'static str,
    pub families: Vec<Family>,
    /// `None` is the global table.
    pub vrfs: Vec<Option<&'a str>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct AccessList<'a> {
    pub span: Span,
    pub standard: bool,
    /// In the order of the file, those that were deleted later included.
    pub entries: Vec<Entry<'a>>,
    /// From sequence number to position in `entries`; a remark has none.
    pub order: BTreeMap<u64, Option<usize>>,
    /// What NX-OS does with the later fragments that no entry matches.
    pub fragments: Option<(Decision, Span)>,
}

#[derive(Debug, Default)]
pub struct Entry<'a> {
    /// `None` if not even that could be read.
    pub decision: Option<Decision>,
    /// These and `lookups` must all hold.
    pub tests: Vec<Condition>,
    pub lookups: Vec<Lookup<'a>>,
    pub logs: bool,
    /// The reflexive list that lets the answers in.
    pub reflects: Option<&'a str>,
    /// The position of an earlier entry with the same sequence number.
    pub follows: Option<usize>,
    pub span: Span,
}

/// A part of an entry that rests on a definition elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup<'a> {
    /// An object group of addresses or ports, applied to that field.
    Group(&'a str, Field),
    /// An object group of services.
    Services(&'a str),
    TimeRange(&'a str),
    /// The packet answers one that an entry reflected into that list.
    Reflected(&'a str),
    /// The packet answers one that the device sent.
    Tracked,
}

#[derive(Debug)]
pub struct ObjectGroup<'a> {
    pub kind: GroupKind,
    /// Each with its sequence number, if it has one.
    pub members: Vec<(Option<u64>, Member<'a>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    Addresses(Family),
    Ports,
    Services(Family),
    /// Users, host names or security tags.
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Member<'a> {
    /// Addresses or ports, for whichever field the group is applied to.
    Values(Test),
    /// Protocols, and tests of their headers.
    Service(Vec<Test>),
    Group(&'a str),
    Unread(Span),
}

/// One sequence number of a route map.
#[derive(Debug)]
pub struct Clause<'a> {
    pub decision: Decision,
    /// All must hold.
    pub matches: Vec<Match<'a>>,
    pub steering: Vec<(Steering<'a>, Span)>,
    pub span: Span,
}

/// A `match` line of a route map or a class map.
#[derive(Debug)]
pub enum Match<'a> {
    /// Any of them permits the packet.
    Lists(Vec<(Family, Name<'a>)>),
    ListOfAnyFamily(Name<'a>),
    Class(Name<'a>),
    Protocol(Name<'a>),
    /// The packet is routed out of one of them.
    Interfaces(Vec<String>),
    Not(Box<Match<'a>>),
    Any,
    /// Something that is not in the headers that are modelled.
    Other(Span),
}

#[derive(Debug)]
pub struct ClassMap<'a> {
    pub match_all: bool,
    /// Of `type inspect`, where a protocol's name stands for its ports.
    pub inspects: bool,
    pub matches: Vec<Match<'a>>,
}

#[derive(Debug)]
pub struct PolicyClass<'a> {
    pub name: Name<'a>,
    pub actions: Vec<(ClassAction<'a>, Span)>,
}

impl PolicyClass<'_> {
    /// It is tried last, wherever it stands.
    pub fn is_default(&self) -> bool {
        self.name.text.eq_ignore_ascii_case("class-default")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassAction<'a> {
    Drop,
    Pass,
    Inspect,
    Police { drops_conforming: bool },
    Child(&'a str),
    Unread,
}

/// A group of vty lines, or a management service.
#[derive(Debug)]
pub struct Terminal<'a> {
    /// Its TCP ports.
    pub ports: &'static [u16],
    /// By family.
    pub lists: [Option<Name<'a>>; 2],
    /// By family, the `access-class` line if it lacks `vrf-also`.
    pub refuses_vrfs: [Option<Span>; 2],
    /// By family, a line with a list for the sessions from one VRF.
    pub by_vrf: [Option<Span>; 2],
    /// The lines being read stand in EOS's block for one VRF.
    pub within_vrf: bool,
    pub accepts_sessions: bool,
    pub span: Span,
}

/// What a route map's clause does with a packet that it matches.
#[derive(Debug, PartialEq, Eq)]
pub enum Steering<'a> {
    /// The first that is usable. With `default`, only if no route but the default holds the packet.
    Hops {
        hops: Vec<Hop>,
        default: bool,
    },
    /// `None` is the global table.
    Vrf(Option<&'a str>),
    Unread,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Hop {
    Adjacent(Address),
    Recursive(Address),
    /// Used while a tracked object is up.
    Verified,
    Interface(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NatSide {
    Inside,
    Outside,
}

/// `ip nat inside source` or `ip nat outside source`.
#[derive(Debug)]
pub struct NatRule<'a> {
    /// Whose addresses it translates.
    pub side: NatSide,
    pub mapping: Mapping<'a>,
    pub route_map: Option<&'a str>,
    /// Whether the device answers ARP for the mapped addresses.
    pub alias: bool,
    pub add_route: bool,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mapping<'a> {
    Static {
        real: Prefix,
        mapped: Mapped<'a>,
        service: Option<NatService>,
    },
    /// For the packets that the list, or else the rule's route map, permits.
    Dynamic {
        list: Option<&'a str>,
        mapped: Mapped<'a>,
        overload: bool,
    },
    Unread,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mapped<'a> {
    Network(Prefix),
    Pool(&'a str),
    Interface(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NatService {
    pub protocol: u8,
    pub real_port: u16,
    pub mapped_port: u16,
}

#[derive(Debug)]
pub struct NatPool {
    pub first: Address,
    pub last: Address,
    /// `type match-host`: the network whose host bits stay as they were.
    pub keeps_host: Option<Prefix>,
}

/// One protocol of an `ip inspect name`.
#[derive(Debug)]
pub struct Inspected<'a> {
    pub protocol: Name<'a>,
    /// `router-traffic`: the device's own sessions too.
    pub own: bool,
}

#[derive(Debug)]
pub struct ZonePair<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub policy: Option<Name<'a>>,
    pub span: Span,
}
