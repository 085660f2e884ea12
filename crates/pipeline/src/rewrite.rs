//! Changing headers: translation, undoing it, and turning a request into its reply.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use netproof_model::{AddressRewrite, InterfaceId, Rewrite, Side, Translation, Unknown};
use netproof_sets::{Address, Family, Field, Interval, State, Test, names, tcp};
use netproof_source::Span;

use crate::chains::{End, Ends};
use crate::domain::Rewritten;
use crate::{Domain, Event, Flow, Machine};

impl<D: Domain> Machine<'_, '_, D> {
    pub(crate) fn translate(&mut self, translation: &Translation, span: Span, mut flow: Flow<D>) -> Ends<D> {
        let Some(headers) = self.translated_headers(translation, &flow) else {
            let unknown =
                Unknown::new("translation", "this rule translates to an address that is not known", span);
            self.doubt(&mut flow, &Arc::new(unknown));
            return vec![(End::Lost, flow)];
        };
        let mut unaltered = Vec::new();
        for (side, rewrite) in
            [(Side::Source, &translation.source), (Side::Destination, &translation.destination)]
        {
            if rewrite.address.is_some() || rewrite.ports.is_some() {
                flow.locals.set_translated(side, true);
                if self.program.habits().reads_alterations {
                    unaltered.push((side, self.left_alone(rewrite, side, &flow)));
                }
            }
        }
        let mut flows: Vec<_> =
            headers.into_iter().map(|(packets, header)| flow.rewritten(packets, header)).collect();
        for (side, same) in unaltered {
            for flow in std::mem::take(&mut flows) {
                flows.extend(flow.part(self.domain.minus(flow.packets, same)));
                flows.extend(flow.part(self.domain.and(flow.packets, same)).map(|mut part| {
                    part.locals.unaltered[side as usize] = true;
                    part
                }));
            }
        }
        flows.into_iter().map(|flow| (End::Permit, flow)).collect()
    }

    /// The packets that are already as the rewrite would make them. To ICMP, a port is a new identifier.
    fn left_alone(&mut self, rewrite: &Rewrite, side: Side, flow: &Flow<D>) -> D::Truth {
        let mut tests = Vec::new();
        let addresses = |interval| Test::addresses(side.address(), flow.shape.family, [interval]);
        match &rewrite.address {
            None => {}
            Some(AddressRewrite::Network(network)) => {
                tests.push(addresses((network.first(), network.last())))
            }
            Some(other) => match self.pool(other, flow) {
                Some((low, high)) if low == high => tests.push(addresses((low, high))),
                _ => return D::NEVER,
            },
        }
        if let Some((low, high)) = rewrite.ports {
            tests.extend([with_ports(), Test::range(side.port(), low.min(high), low.max(high))]);
        }
        tests.iter().fold(flow.packets, |same, test| {
            let passing = self.domain.test(&flow.header, test);
            self.domain.and(same, passing)
        })
    }

    fn translated_headers(&mut self, translation: &Translation, flow: &Flow<D>) -> Option<Rewritten<D>> {
        let mut headers: Rewritten<D> = [(flow.packets, flow.header)].into();
        for (side, rewrite) in
            [(Side::Source, &translation.source), (Side::Destination, &translation.destination)]
        {
            if let Some(address) = &rewrite.address {
                headers = self.each(headers, |machine, packets, header| {
                    machine.rewrite_address(address, side.address(), flow, packets, header)
                })?;
            }
            if let Some((low, high)) = rewrite.ports {
                let range = (low.min(high).into(), low.max(high).into());
                headers = self.each(headers, |machine, packets, header| {
                    machine.rewrite_port(range, (side.port(), flow.shape.family), packets, header)
                })?;
            }
        }
        Some(headers)
    }

    /// `None` if any header cannot be rewritten.
    fn each(
        &mut self,
        headers: Rewritten<D>,
        mut rewrite: impl FnMut(&mut Self, D::Truth, &D::Header) -> Option<Rewritten<D>>,
    ) -> Option<Rewritten<D>> {
        let mut all = Rewritten::<D>::new();
        for (packets, header) in headers {
            all.extend(rewrite(self, packets, &header).filter(|rewritten| !rewritten.is_empty())?);
        }
        Some(all)
    }

    fn rewrite_address(
        &mut self,
        rewrite: &AddressRewrite,
        field: Field,
        flow: &Flow<D>,
        packets: D::Truth,
        header: &D::Header,
    ) -> Option<Rewritten<D>> {
        let family = flow.shape.family;
        if let AddressRewrite::Network(network) = *rewrite {
            return (network.family() == family)
                .then(|| self.domain.assign_network(packets, header, field, network));
        }
        let pool = self.pool(rewrite, flow)?;
        Some(self.domain.assign(packets, header, (field, family), pool))
    }

    /// The addresses from which the rewrite takes one, if they are known and of the flow's family.
    fn pool(&self, rewrite: &AddressRewrite, flow: &Flow<D>) -> Option<Interval> {
        let family = flow.shape.family;
        let only = |address| (address, address);
        let (low, high) = match *rewrite {
            AddressRewrite::Network(_) => return None,
            AddressRewrite::Pool(low, high) => (low.min(high), low.max(high)),
            AddressRewrite::Interface(interface) => only(self.address_of(interface, family)?),
            AddressRewrite::Egress => only(self.address_of(flow.locals.leaves?, family)?),
            AddressRewrite::Ingress => only(match (flow.locals.entered, family) {
                (Some(interface), _) => self.address_of(interface, family)?,
                (None, Family::V4) => IpAddr::from(Ipv4Addr::LOCALHOST).into(),
                (None, Family::V6) => IpAddr::from(Ipv6Addr::LOCALHOST).into(),
            }),
        };
        (low.family == family && high.family == family).then_some((low.bits, high.bits))
    }

    fn address_of(&self, interface: InterfaceId, family: Family) -> Option<Address> {
        self.program.device[interface]
            .addresses
            .iter()
            .map(|own| own.address)
            .find(|address| address.family == family)
    }

    fn rewrite_port(
        &mut self,
        (low, high): Interval,
        field: (Field, Family),
        packets: D::Truth,
        header: &D::Header,
    ) -> Option<Rewritten<D>> {
        let with_ports = self.domain.test(header, &with_ports());
        // A single port is always written, so that all the rule's packets stay one flow.
        let in_range =
            if low == high { D::NEVER } else { self.domain.test(header, &Test::range(field.0, low, high)) };
        let changing = self.domain.minus(with_ports, in_range);
        let (changed, kept) = (self.domain.and(packets, changing), self.domain.minus(packets, changing));
        let mut headers = Rewritten::<D>::new();
        if changed != D::NEVER {
            headers = Some(self.domain.assign(changed, header, field, (low, high)))
                .filter(|headers| !headers.is_empty())?;
        }
        headers.extend((kept != D::NEVER).then_some((kept, *header)));
        Some(headers)
    }

    pub(crate) fn restore(&mut self, side: Side, flow: &mut Flow<D>) {
        let Some(session) = self.session.filter(|_| flow.locals.state != Some(State::Untracked)) else {
            return;
        };
        let before = flow.header;
        for field in [side.address(), side.port()] {
            D::copy_field(&mut flow.header, &session.restored, field);
        }
        if flow.header != before {
            self.record(flow, Event::Restored);
        }
    }
}

fn with_ports() -> Test {
    Test::one_of(Field::Protocol, names::PORT_PROTOCOLS.map(|number| (number.into(), number.into())))
}

impl<D: Domain> Flow<D> {
    /// The packets that answer these, in the state that a device sees which never saw the request.
    /// ICMP errors and replies get no answer.
    pub fn replies(&self, domain: &mut D) -> Vec<Flow<D>> {
        let (family, header) = (self.shape.family, D::reversed(&self.header));
        let is_tcp = domain.test(&header, &Test::protocol(names::TCP));
        let is_icmp = domain.test(&header, &Test::protocol(family.icmp()));
        let opening = domain.test(&header, &Test::flags(tcp::SYN, tcp::SYN | tcp::ACK));
        let neither = domain.or(is_tcp, is_icmp);
        let mut kinds = vec![
            (domain.and(is_tcp, opening), Some((Field::TcpFlags, tcp::SYN | tcp::ACK)), State::Invalid),
            (domain.minus(is_tcp, opening), Some((Field::TcpFlags, tcp::ACK)), State::New),
            (domain.minus(D::ALWAYS, neither), None, State::New),
        ];
        for &request in names::icmp_requests(family) {
            let of_type = domain.test(&header, &Test::equals(Field::IcmpType, request));
            kinds.push((
                domain.and(is_icmp, of_type),
                Some((Field::IcmpType, names::icmp_reply(request))),
                State::Invalid,
            ));
        }
        let mut replies = Vec::new();
        for (kind, change, state) in kinds {
            let packets = domain.and(self.packets, kind);
            let mut headers: Vec<_> =
                (packets != D::NEVER).then_some((packets, header)).into_iter().collect();
            for (field, value) in change.into_iter().chain([(Field::State, state as u8)]) {
                let value = (value.into(), value.into());
                headers = headers
                    .iter()
                    .flat_map(|(packets, header)| domain.assign(*packets, header, (field, family), value))
                    .collect();
            }
            replies.extend(headers.into_iter().map(|(packets, header)| {
                let mut reply = Flow::new(packets, header, self.shape);
                reply.certain = self.certain;
                reply
            }));
        }
        replies
    }
}
