//! The TCP transport: one connection for each pair of instances, made when the first frame needs it.
//!
//! This file answers the core's calls and writes; `receive` reads, and `connector` makes the connections.

mod connector;
mod gamble;
mod handshake;
mod inbox;
mod interfaces;
mod link;
mod outbox;
mod poller;
mod receive;
mod socket;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::HashMap;
use std::io::ErrorKind;

use slab::Slab;
use weft_plugin_api::btl::{Armed, Contact, Endpoint, Event, Key, Label, Limits, Purpose, Receipt, Remote, Started};
use weft_plugin_api::{
    Btl, Error, Fallible, Host, Peer, RNone, ROption, RSliceMut, RSome, RVec, Region, Result, Settings,
};

use crate::connector::Connector;
use crate::handshake::{Address, Instance};
use crate::link::{Get, Link, State};
use crate::outbox::Spares;
use crate::poller::{Poller, Token};
use crate::receive::Reader;
use crate::wire::{MAX_FRAME, Record};

pub const MANIFEST: &str = include_str!("manifest.toml");

struct Exposed {
    region: Region,
    /// The instance that it was sent to unasked.
    gambled_on: Option<Instance>,
}

pub struct Tcp {
    host: Host,
    eager_limit: usize,
    coalesce_limit: usize,
    poller: Poller,
    connector: Connector,
    reader: Reader,
    /// An endpoint is an index.
    links: Slab<Link>,
    by_instance: HashMap<Instance, usize>,
    /// The links whose outbox holds something. Each is listed when its outbox stops being empty.
    unsent: Vec<usize>,
    reserved: usize,
    spares: Spares,
    exposed: HashMap<u64, Exposed>,
    exposures: u64,
    /// An exposure whose bytes are to follow the next frame.
    untold: Option<u64>,
    unasked_limit: usize,
    failures: Vec<(Peer, String)>,
    leaving: bool,
}

impl Tcp {
    pub fn open(host: Host, settings: &Settings) -> Result<Self> {
        let poller = Poller::new()?;
        Ok(Self {
            connector: Connector::open(&host.identity, settings, &poller)?,
            host,
            eager_limit: settings.size("eager_limit"),
            coalesce_limit: settings.size("coalesce_limit"),
            poller,
            reader: Reader::new(settings.size("sweep_interval")),
            links: Slab::new(),
            by_instance: HashMap::new(),
            unsent: Vec::new(),
            reserved: 0,
            spares: Spares::new(),
            exposed: HashMap::new(),
            exposures: 0,
            untold: None,
            unasked_limit: settings.size("unasked_limit"),
            failures: Vec::new(),
            leaving: false,
        })
    }

    /// The link to `instance`. A new one starts in `state`.
    fn link_to(&mut self, instance: Instance, state: State) -> usize {
        let new = || self.links.insert(Link::new(instance, self.host.peer(instance.name), state));
        *self.by_instance.entry(instance).or_insert_with(new)
    }

    /// Lists a link as having something to write, before that is appended.
    #[inline]
    fn outbox(&mut self, index: usize) -> (&mut outbox::Outbox, &mut Spares) {
        let outbox = &mut self.links[index].outbox;
        if outbox.is_empty() {
            self.unsent.push(index);
        }
        (outbox, &mut self.spares)
    }

    #[inline]
    fn append(&mut self, index: usize, record: Record) -> &mut [u8] {
        let (outbox, spares) = self.outbox(index);
        outbox.append(record, spares)
    }

    /// Writes what a link's socket takes, and says whether it took anything.
    fn write(&mut self, index: usize) -> bool {
        let link = &mut self.links[index];
        let mut moved = false;
        match &link.state {
            _ if link.is_deaf() => {}
            State::Open(socket) => match link.outbox.write(socket, &mut moved) {
                Ok(()) => {}
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return moved,
                Err(error) => {
                    // The reader then finds the end of the stream, whatever the error was.
                    let _ = socket.shutdown(std::net::Shutdown::Read);
                    link.write_error = Some(error);
                }
            },
            State::Known { address, same_host } => {
                self.connector.dial(link.instance, address, *same_host, &self.poller);
                link.state = State::Dialling;
                return true;
            }
            State::Dialling | State::Closed => return false,
        }
        self.empty_outbox(index);
        true
    }

    fn empty_outbox(&mut self, index: usize) {
        self.links[index].outbox.clear(&mut self.spares);
        if let Some(place) = self.unsent.iter().rposition(|&listed| listed == index) {
            self.unsent.swap_remove(place);
        }
    }

    fn send_unasked(&mut self, id: u64) {
        let region = self.exposed[&id].region;
        let (outbox, spares) = self.outbox(self.reserved);
        outbox.append_data(Record::Unasked { region: id, len: region.len() as u64 }, id, region, spares);
        self.write(self.reserved);
    }

    fn write_all(&mut self) -> bool {
        // From the back, since a link that is done leaves the list.
        (0..self.unsent.len()).rev().fold(false, |moved, place| self.write(self.unsent[place]) | moved)
    }

    /// Ends a link. A `cause` ends the job too.
    fn close_link(&mut self, index: usize, cause: Option<String>) {
        self.empty_outbox(index);
        self.reader.forget(index);
        let link = &mut self.links[index];
        link.gets.clear();
        link.expected = None;
        self.failures.extend(cause.map(|cause| (link.peer, cause)));
        self.connector.abandon(link.instance, &self.poller);
        if let State::Open(socket) = std::mem::replace(&mut link.state, State::Closed) {
            self.poller.close(socket);
        }
        if !link.offered {
            self.by_instance.remove(&self.links.remove(index).instance);
        }
    }

    fn watch_for_room(&self, watch: bool) {
        for &index in &self.unsent {
            if let Some(socket) = self.links[index].socket() {
                self.poller.change(socket, Token::Link(index), watch);
            }
        }
    }
}

impl Btl for Tcp {
    fn limits(&self) -> Limits {
        Limits {
            max_frame: MAX_FRAME,
            fragment: 64_000,
            eager_limit: self.eager_limit,
            shares_memory: false,
            costly_poll: true,
            holds_frames: true,
        }
    }

    fn address(&self) -> RVec<u8> {
        self.connector.address.encode().into()
    }

    fn connect(&mut self, contact: Contact<'_>) -> Fallible<ROption<Endpoint>> {
        if contact.name == self.host.identity.me {
            return Ok(RNone).into();
        }
        let Some(address) = Address::decode(&contact.address) else {
            let peer = self.host.describe(contact.peer);
            return Err(Error::new(format_args!("the tcp address of {peer} is malformed"))).into();
        };
        let instance = Instance { name: contact.name, epoch: contact.epoch };
        let index = self.link_to(instance, State::Known { address, same_host: contact.same_host });
        self.links[index].offered = true;
        Ok(RSome(Endpoint(index as u32))).into()
    }

    fn disconnect(&mut self, endpoint: Endpoint) {
        let index = endpoint.0 as usize;
        self.links[index].offered = false;
        // An open connection is read to its end first.
        if self.links[index].socket().is_none() {
            self.close_link(index, None);
        }
    }

    #[inline]
    fn reserve(&mut self, endpoint: Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>> {
        self.reserved = endpoint.0 as usize;
        if self.links[self.reserved].outbox.is_full() {
            return RNone;
        }
        RSome(self.append(self.reserved, Record::Frame { label, len }).into())
    }

    #[inline]
    fn commit(&mut self, more: bool) {
        if let Some(id) = self.untold.take() {
            self.send_unasked(id);
        } else if !more || self.links[self.reserved].outbox.waiting() >= self.coalesce_limit {
            self.write(self.reserved);
        }
    }

    fn push(&mut self) -> bool {
        self.write_all();
        self.unsent.is_empty()
    }

    fn poll(&mut self) -> Event<'_> {
        self.next_event()
    }

    fn arm(&mut self) -> Armed {
        let moved = self.write_all();
        self.watch_for_room(true);
        if moved || self.reader.has_news() || !self.failures.is_empty() || !self.connector.outcomes.is_empty() {
            Armed::Ready
        } else if self.leaving || self.connector.is_dialling() {
            Armed::MustPoll
        } else {
            Armed::Descriptor(self.poller.descriptor())
        }
    }

    fn disarm(&mut self) {
        self.watch_for_room(false);
        self.reader.sweep_next();
    }

    fn expose(&mut self, to: Endpoint, region: Region, purpose: Purpose) -> ROption<Key> {
        // A window must be served while this process is outside MPI, which only the core's helper thread can do.
        if purpose == Purpose::Window {
            return RNone;
        }
        self.exposures += 1;
        let link = &mut self.links[to.0 as usize];
        let gambled_on = link.gamble.place(region.len(), self.unasked_limit).then_some(link.instance);
        self.exposed.insert(self.exposures, Exposed { region, gambled_on });
        self.untold = gambled_on.map(|_| self.exposures);
        RSome(Key([self.exposures, gambled_on.map_or(0, |_| region.len() as u64), 0, 0]))
    }

    fn conceal(&mut self, key: Key) {
        let id = key.0[0];
        self.untold.take_if(|untold| *untold == id);
        if let Some(Exposed { region, gambled_on: Some(instance) }) = self.exposed.remove(&id)
            && let Some(&index) = self.by_instance.get(&instance)
        {
            self.links[index].gamble.settle(region.len());
        }
        while let Some(&index) = self.unsent.iter().find(|&&index| self.links[index].outbox.withdraw(id)) {
            self.close_link(index, Some("memory was withdrawn while it was being sent".into()));
        }
    }

    fn get(&mut self, from: Remote, into: Region, receipt: Receipt) -> Fallible<Started> {
        let index = from.endpoint.0 as usize;
        let link = &mut self.links[index];
        if link.heard_farewell || matches!(link.state, State::Closed) {
            return Err(Error::new(format_args!("{} finalized during a send", self.host.describe(link.peer)))).into();
        }
        let (Key([region, unasked_len, ..]), get) = (from.key, Get { into, filled: None, receipt });
        if region > link.last_unasked && !into.is_empty() && (from.offset, into.len() as u64) == (0, unasked_len) {
            link.expected = Some((region, get));
            return Ok(Started::Pending).into();
        }
        link.gets.push_back(get);
        self.append(index, Record::Get { region, offset: from.offset as u64, len: into.len() as u64 });
        self.write(index);
        Ok(Started::Pending).into()
    }

    fn farewell(&mut self) -> bool {
        self.leaving = true;
        let untold = |link: &Link| link.socket().is_some() && !link.said_farewell;
        let untold: Vec<_> = self.links.iter().filter(|(_, link)| untold(link)).map(|(index, _)| index).collect();
        for index in untold {
            self.append(index, Record::Farewell);
            self.links[index].said_farewell = true;
        }
        // After the close, anything that the peer sends resets the connection and destroys what is still on this side.
        self.push()
            && self.links.iter().all(|(_, link)| link.is_deaf() || link.socket().is_none_or(socket::all_acknowledged))
    }
}
