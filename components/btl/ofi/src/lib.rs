//! The libfabric transport: frames travel in reliable datagrams, and long messages are read remotely.
//!
//! This file answers the core's calls and keeps the links. `send` and `receive` move packets through the `port`.

mod link;
mod objects;
mod packet;
mod port;
mod provider;
mod receive;
mod send;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use siphasher::sip::SipHasher24;
use slab::Slab;
use weft_plugin_api::btl::{Armed, Contact, Endpoint, Event, Key, Label, Limits, Purpose, Receipt, Remote, Started};
use weft_plugin_api::{Btl, Error, Fallible, Host, Peer, RNone, ROption, RSliceMut, RVec, Region, Result, Settings};

use crate::link::Link;
use crate::objects::Objects;
use crate::packet::{Address, Kind, OVERHEAD};
use crate::port::{BufferId, LinkId, Operation, Port};
use crate::receive::Reader;

pub const MANIFEST: &str = include_str!("manifest.toml");

/// The providers that reach only their own host.
const LOCAL_PROVIDERS: [&str; 2] = ["shm", "sm2"];

pub struct Ofi {
    host: Host,
    port: Port,
    address: Address,
    eager_limit: usize,
    /// An endpoint is an index.
    links: Slab<Link>,
    /// By peer: the link to its latest instance.
    latest: Vec<Option<u32>>,
    serials: u64,
    /// The links that may have something to send or to wait for.
    busy: Vec<usize>,
    free_buffers: Vec<BufferId>,
    send_buffers: usize,
    reserved: usize,
    /// Whether a packet was injected since the provider last ran. Some send it only then.
    injected: bool,
    reader: Reader,
    failures: VecDeque<(Peer, String)>,
    leaving: bool,
}

impl Ofi {
    pub fn open(host: Host, settings: &Settings) -> Result<Self> {
        let info = provider::choose(settings, host.identity.asked)?;
        let (provider, me, epoch) = (info.provider(), host.identity.me, host.identity.epoch);
        let start = Some(settings.text("endpoint_name")).filter(|start| !start.is_empty());
        let name = start.map(|start| format!("{start}-{}-{}-{epoch}", me.job, me.rank));
        let objects = Objects::open(info, settings.text("endpoint") == "scalable", name);
        let mut port = Port::new(objects.map_err(|cause| cause.during(format_args!("provider {provider}")))?);
        if port.max_message < port.packet {
            return Err(Error::new(format_args!("provider {provider} cannot send messages of {} bytes", port.packet)));
        }
        let owner = [me.job, me.rank, epoch].map(u32::to_le_bytes);
        let password = SipHasher24::new_with_key(&host.identity.secret).hash(owner.as_flattened());
        Ok(Self {
            host,
            address: Address { password, provider, packet: port.packet as u32, name: port.objects.name()? },
            reader: Reader::new(&mut port, settings.size("receives"))?,
            port,
            eager_limit: settings.size("eager_limit"),
            links: Slab::new(),
            latest: Vec::new(),
            serials: 0,
            busy: Vec::new(),
            free_buffers: Vec::new(),
            send_buffers: 0,
            reserved: 0,
            injected: false,
            failures: VecDeque::new(),
            leaving: false,
        })
    }

    /// The link to an instance, or none if the peer is known to have a later one.
    #[inline]
    fn link_to(&mut self, peer: Peer, epoch: u32) -> Option<usize> {
        if let Some(index) = self.latest.get(peer.index()).copied().flatten().map(|index| index as usize) {
            let known = self.links[index].epoch;
            if epoch <= known {
                return (epoch == known).then_some(index);
            }
            self.close_link(index);
        }
        let index = self.new_link(peer, epoch);
        self.latest.resize(self.latest.len().max(peer.index() + 1), None);
        self.latest[peer.index()] = Some(index as u32);
        Some(index)
    }

    fn new_link(&mut self, peer: Peer, epoch: u32) -> usize {
        self.serials += 1;
        self.links.insert(Link::new(self.serials, peer, epoch))
    }

    fn id(&self, index: usize) -> LinkId {
        LinkId { index, serial: self.links[index].serial }
    }

    fn is_live(&self, id: LinkId) -> bool {
        self.links.get(id.index).is_some_and(|link| link.serial == id.serial)
    }

    fn give_route(&mut self, index: usize, address: &Address) -> Result<()> {
        let link = &mut self.links[index];
        if link.route.is_none() && !link.closed {
            link.route = Some((self.port.insert(&address.name)?, address.password));
        }
        Ok(())
    }

    /// The peer's instance has closed. It did so only once all its frames were delivered here.
    fn close_link(&mut self, index: usize) {
        self.stop_sending(index);
        self.busy.retain(|&listed| listed != index);
        let link = &mut self.links[index];
        (link.closed, link.listed) = (true, false);
        if link.reads_in_flight > 0 {
            self.failures.push_back((link.peer, "it finalized during a send".into()));
        }
        if !link.offered {
            let link = self.links.remove(index);
            self.latest[link.peer.index()].take_if(|latest| *latest as usize == index);
            if let Some((destination, _)) = link.route.filter(|_| link.sends_in_flight + link.reads_in_flight == 0) {
                self.port.remove(destination);
            }
        }
    }

    /// An operation on a link went wrong, which is a failure unless the peer has left.
    fn fail(&mut self, index: usize, cause: impl std::fmt::Display) {
        let link = &self.links[index];
        if !link.deaf && !self.host.has_closed(link.peer, link.epoch) {
            self.failures.push_back((link.peer, format!("provider {}: {cause}", self.address.provider)));
        }
        self.close_link(index);
    }

    fn try_connect(&mut self, contact: Contact<'_>) -> Result<Option<Endpoint>> {
        let address = Address::decode(&contact.address).ok_or_else(|| Error::new("its address is malformed"))?;
        // Our own address never enters the vector: the shm provider of libfabric 2.0.0 would unmap its own region.
        if contact.name == self.host.identity.me
            || address.provider != self.address.provider
            || !contact.same_host && LOCAL_PROVIDERS.contains(&&*address.provider)
        {
            return Ok(None);
        }
        if address.packet != self.address.packet {
            return Err(Error::new(format_args!(
                "its packets have {} bytes and this rank's {}: give FI_OFI_RXM_BUFFER_SIZE one value on every host",
                address.packet, self.address.packet
            )));
        }
        let latest = self.link_to(contact.peer, contact.epoch);
        let index = latest.unwrap_or_else(|| self.new_link(contact.peer, contact.epoch));
        self.links[index].offered = true;
        if latest.is_none() {
            self.close_link(index);
        } else if let Err(cause) = self.give_route(index, &address) {
            self.fail(index, cause);
        }
        Ok(Some(Endpoint(index as u32)))
    }

    fn try_get(&mut self, from: Remote, into: Region, receipt: Receipt) -> Result<Started> {
        let index = from.endpoint.0 as usize;
        let link = &self.links[index];
        let Some((destination, _)) = link.route.filter(|_| !link.deaf) else {
            return Err(Error::new(format_args!("{} finalized during a send", self.host.describe(link.peer))));
        };
        if into.is_empty() {
            return Ok(Started::Done);
        }
        let operation = Operation::Read(receipt, self.id(index));
        let started = self.port.read((destination, from.key, from.offset), into, operation)?;
        self.links[index].reads_in_flight += usize::from(started);
        Ok(if started { Started::Pending } else { Started::NoRoom })
    }
}

impl Btl for Ofi {
    fn limits(&self) -> Limits {
        Limits {
            max_frame: self.port.packet - OVERHEAD,
            fragment: self.port.packet - OVERHEAD,
            eager_limit: self.eager_limit,
            shares_memory: false,
            costly_poll: true,
            holds_frames: true,
        }
    }

    fn address(&self) -> RVec<u8> {
        self.address.encode().into()
    }

    fn connect(&mut self, contact: Contact<'_>) -> Fallible<ROption<Endpoint>> {
        self.try_connect(contact).map(Into::into).into()
    }

    fn disconnect(&mut self, endpoint: Endpoint) {
        self.links[endpoint.0 as usize].offered = false;
        self.close_link(endpoint.0 as usize);
    }

    #[inline]
    fn reserve(&mut self, endpoint: Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>> {
        self.reserved = endpoint.0 as usize;
        if !self.has_room(self.reserved, len) {
            return RNone;
        }
        self.links[self.reserved].owes_farewell = true;
        self.append(self.reserved, Kind::Frame(label), len).map(Into::into).into()
    }

    #[inline]
    fn commit(&mut self, more: bool) {
        let link = &self.links[self.reserved];
        if link.deaf {
            self.drop_last_packet(self.reserved);
        } else if !more || link.waiting.len() > 1 || link.waiting.back().is_some_and(|it| it.len > self.port.packet / 2)
        {
            self.send(self.reserved);
        }
    }

    fn push(&mut self) -> bool {
        self.send_all();
        let is_sending = |this: &Self| this.busy.iter().any(|&index| this.links[index].is_sending());
        if self.injected || is_sending(self) {
            self.collect();
        }
        !is_sending(self)
    }

    fn poll(&mut self) -> Event<'_> {
        self.next_event()
    }

    fn arm(&mut self) -> Armed {
        if self.reader.has_news() || !self.failures.is_empty() { Armed::Ready } else { Armed::MustPoll }
    }

    fn expose(&mut self, _: Endpoint, region: Region, purpose: Purpose) -> ROption<Key> {
        // Many providers serve a read only while its target polls, which a window cannot count on.
        if purpose == Purpose::Window || !(1..=self.port.max_message).contains(&region.len()) {
            return RNone;
        }
        self.port.expose(region).inspect_err(|cause| tracing::debug!("sending in frames: {cause}")).ok().into()
    }

    fn conceal(&mut self, key: Key) {
        self.port.conceal(key);
    }

    fn get(&mut self, from: Remote, into: Region, receipt: Receipt) -> Fallible<Started> {
        self.try_get(from, into, receipt).into()
    }

    fn farewell(&mut self) -> bool {
        self.leaving = true;
        self.say_farewells();
        self.send_all();
        self.busy.iter().all(|&index| !self.links[index].is_busy())
    }

    fn close(&mut self) -> Fallible<()> {
        self.port.close().into()
    }
}
