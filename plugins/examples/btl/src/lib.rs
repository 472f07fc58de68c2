//! A transport over Unix datagram sockets, which are reliable and ordered and keep a frame whole.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use weft_plugin_api::btl::{Armed, Contact, Endpoint, Event, Label, Limits};
use weft_plugin_api::{Btl, Error, Fallible, Host, Peer, ProcessName, RNone, ROption, RSliceMut, RSome, RVec};
use weft_plugin_api::{Result, Settings, export_plugin, tracing};

export_plugin!(btl, include_str!("manifest.toml"), Transport::open);

/// A datagram starts with the receiver's password, the sender's job and rank, and the label.
const HEADER: usize = 16 + 4 + 4 + 1;

/// Random bytes: half name the socket, which anyone can see, and half go into its password.
#[derive(Clone, Copy)]
struct Address([u8; 32]);

impl Address {
    fn socket(&self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(&self.0[..16])
    }

    fn password(&self, host: &Host) -> [u8; 16] {
        std::array::from_fn(|at| self.0[16 + at] ^ host.identity.secret[at])
    }
}

struct Transport {
    host: Host,
    address: Address,
    inbox: UnixDatagram,
    received: Vec<u8>,
    outboxes: Vec<Option<Outbox>>,
    reserved: usize,
    failure: String,
}

/// Each peer has a socket of its own, so that a slow one holds up no other.
struct Outbox {
    peer: Peer,
    socket: UnixDatagram,
    address: Address,
    /// The one datagram that the kernel has not taken yet, or nothing.
    held: Vec<u8>,
    failure: Option<io::Error>,
}

impl Outbox {
    /// Says whether it is empty now.
    fn flush(&mut self) -> bool {
        if !self.held.is_empty() {
            match self.address.socket().and_then(|to| self.socket.send_to_addr(&self.held, &to)) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return false,
                // A refusal means that the peer has closed, and its frames are dropped.
                Err(error) if error.kind() != ErrorKind::ConnectionRefused => self.failure = Some(error),
                _ => {}
            }
            self.held.clear();
        }
        true
    }
}

impl Transport {
    fn open(host: Host, settings: &Settings) -> Result<Self> {
        let mut address = Address([0; 32]);
        File::open("/dev/urandom")?.read_exact(&mut address.0)?;
        let inbox = UnixDatagram::bind_addr(&address.socket()?)?;
        inbox.set_nonblocking(true)?;
        let received = vec![0; HEADER + settings.size("frame_size")];
        Ok(Self { host, address, inbox, received, outboxes: Vec::new(), reserved: 0, failure: String::new() })
    }

    fn add_outbox(&mut self, contact: Contact<'_>) -> Result<Endpoint> {
        let address = Address(contact.address.as_slice().try_into().map_err(Error::new)?);
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        tracing::info!("connecting to {}", self.host.describe(contact.peer));
        let free = self.outboxes.iter().position(Option::is_none).unwrap_or_else(|| {
            self.outboxes.push(None);
            self.outboxes.len() - 1
        });
        self.outboxes[free] = Some(Outbox { peer: contact.peer, socket, address, held: Vec::new(), failure: None });
        Ok(Endpoint(free as u32))
    }
}

impl Btl for Transport {
    fn limits(&self) -> Limits {
        let max_frame = self.received.len() - HEADER;
        let (fragment, eager_limit) = (max_frame, max_frame / 2);
        Limits { max_frame, fragment, eager_limit, shares_memory: false, costly_poll: true, holds_frames: true }
    }

    fn address(&self) -> RVec<u8> {
        self.address.0.to_vec().into()
    }

    fn connect(&mut self, contact: Contact<'_>) -> Fallible<ROption<Endpoint>> {
        if contact.same_host { self.add_outbox(contact).map(RSome).into() } else { Ok(RNone).into() }
    }

    fn disconnect(&mut self, endpoint: Endpoint) {
        self.outboxes[endpoint.0 as usize] = None;
    }

    fn reserve(&mut self, endpoint: Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>> {
        self.reserved = endpoint.0 as usize;
        let outbox = self.outboxes[self.reserved].as_mut().expect("the core uses only connected endpoints");
        if !outbox.flush() {
            return RNone;
        }
        let ProcessName { job, rank } = self.host.identity.me;
        outbox.held.extend(outbox.address.password(&self.host));
        outbox.held.extend([job, rank].into_iter().flat_map(u32::to_le_bytes).chain([label.0]));
        outbox.held.resize(HEADER + len, 0);
        RSome((&mut outbox.held[HEADER..]).into())
    }

    fn commit(&mut self, _more: bool) {
        self.outboxes[self.reserved].as_mut().map(Outbox::flush);
    }

    fn push(&mut self) -> bool {
        self.outboxes.iter_mut().flatten().map(Outbox::flush).filter(|empty| !empty).count() == 0
    }

    fn poll(&mut self) -> Event<'_> {
        self.push();
        let mut outboxes = self.outboxes.iter_mut().flatten();
        if let Some((peer, error)) = outboxes.find_map(|outbox| Some((outbox.peer, outbox.failure.take()?))) {
            self.failure = error.to_string();
            return Event::Failed { peer, cause: self.failure.as_str().into() };
        }
        let Ok(len) = self.inbox.recv(&mut self.received) else { return Event::None };
        if len < HEADER || self.received[..16] != self.address.password(&self.host) {
            return Event::Busy;
        }
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| self.received[at + byte]));
        let from = self.host.peer(ProcessName { job: word(16), rank: word(20) });
        Event::Frame { from, label: Label(self.received[24]), bytes: self.received[HEADER..len].into() }
    }

    fn arm(&mut self) -> Armed {
        if self.push() { Armed::Descriptor(self.inbox.as_raw_fd()) } else { Armed::MustPoll }
    }

    fn farewell(&mut self) -> bool {
        self.push()
    }
}
