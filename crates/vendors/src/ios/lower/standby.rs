//! HSRP and VRRP groups.

use std::sync::Arc;

use netproof_model::{Standby, Track, Tracked, Unknown};
use netproof_sets::Address;
use netproof_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use super::interfaces::Port;
use crate::ios::flavor::Flavor;
use crate::ios::protocols::{DEFAULT_PRIORITY, Group, GroupSetting, PortSetting, Watched};

/// Of the VRRP router whose own address the group has.
const OWNER_PRIORITY: u32 = 255;

impl<'c, 'a> Lowering<'c, 'a> {
    pub(super) fn add_standby_groups(&mut self) {
        // Both switches of a vPC forward for a group's address.
        let mut settings = self.ports.iter().flat_map(|port| &port.settings.routing);
        let all_forward = settings.any(|line| matches!(line.setting, PortSetting::PeerLink));
        for port in self.ports.clone() {
            let (mut members, mut seen) = (FxHashMap::default(), FxHashSet::default());
            for line in &port.settings.routing {
                // So does every router for an address of GLBP or VARP, which belongs to no group here.
                let PortSetting::Group(group @ (_, number), GroupSetting::Address(address)) = line.setting
                else {
                    continue;
                };
                if !seen.insert((group, address)) {
                    continue;
                }
                let member = members.entry(group).or_insert_with(|| self.member(port, group, address));
                let member = member.clone().map(|member| Standby { address, ..member });
                let interface = &mut self.device.interfaces[port.id.index()];
                match (member, interface.addresses.iter().find(|own| own.address == address)) {
                    _ if number.is_empty() => {}
                    (None, _) => interface.addresses.retain(|own| !own.shared || own.address != address),
                    (Some(member), Some(own)) if !all_forward => {
                        let priority = if own.shared { member.priority } else { OWNER_PRIORITY };
                        interface.standby.push(Standby { priority, ..member });
                    }
                    _ => {}
                }
            }
        }
    }

    /// `None` if the group is shut down.
    fn member(&self, port: Port<'c, 'a>, group: Group<'a>, address: Address) -> Option<Standby> {
        let mut member =
            Standby { preempts: group.0.starts_with("vrrp"), ..Standby::new(address, DEFAULT_PRIORITY) };
        let mut is_shut_down = self.config.flavor == Flavor::Nxos && group.0 == "vrrp";
        for line in &port.settings.routing {
            match &line.setting {
                PortSetting::Group(own, setting) if *own == group => match *setting {
                    GroupSetting::Address(_) => {}
                    GroupSetting::Priority(priority) => member.priority = priority,
                    GroupSetting::Preempt(on) => member.preempts = on,
                    GroupSetting::Shutdown(on) => is_shut_down = on,
                    GroupSetting::Track(ref watched, decrement) => {
                        member.tracks.push(Track { object: self.tracked(watched, line.span), decrement })
                    }
                },
                _ => {}
            }
        }
        (!is_shut_down).then_some(member)
    }

    fn tracked(&self, watched: &Watched, span: Span) -> Tracked {
        let name = match watched {
            Watched::Object(name) => self.config.protocols.tracked_interfaces.get(name),
            Watched::Interface(name) => Some(name),
            Watched::Other => None,
        };
        match name.and_then(|name| self.interfaces.get(name.as_str())) {
            Some(&interface) => Tracked::Interface(interface),
            None => Tracked::Unknown(Arc::new(Unknown::new("track", "what the group tracks is up", span))),
        }
    }
}
