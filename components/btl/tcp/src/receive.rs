//! Polling: chooses the socket to read, and turns its bytes into events.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::time::Instant;

use rustix::net::{RecvFlags, recv};
use socket2::Socket;
use weft_plugin_api::Peer;
use weft_plugin_api::btl::{Event, Label, Receipt};

use crate::connector::Outcome;
use crate::handshake::Instance;
use crate::inbox::Inbox;
use crate::link::{Get, State};
use crate::poller::Token;
use crate::wire::{HEADER, Malformed, Record};
use crate::{Tcp, socket};

/// How many empty reads end the direct reading of a socket.
const PATIENCE: usize = 1024;

pub struct Reader {
    inbox: Inbox,
    /// What the last sweep found, and is not yet read.
    ready: Vec<Token>,
    /// The link that gave bytes last. If it did so twice running, it is read directly, which saves the sweep's
    /// system call on each message.
    recent: Option<usize>,
    direct_reads_left: usize,
    reads_until_sweep: usize,
    sweep_interval: usize,
    /// Whether the last read emptied its socket, so that the poll which ends its frames needs no system call.
    drained: bool,
    next_checkup: Instant,
    /// Lent to the last `Event::Failed`.
    cause: String,
}

impl Reader {
    pub fn new(sweep_interval: usize) -> Self {
        Self {
            inbox: Inbox::default(),
            ready: Vec::new(),
            recent: None,
            direct_reads_left: 0,
            reads_until_sweep: 0,
            sweep_interval,
            drained: false,
            next_checkup: Instant::now(),
            cause: String::new(),
        }
    }

    pub fn has_news(&self) -> bool {
        !self.ready.is_empty()
            || Record::decode(self.inbox.unread()) != Ok(None)
            || self.inbox.owner.is_some() && self.drained
    }

    pub fn sweep_next(&mut self) {
        self.reads_until_sweep = 0;
    }

    pub fn forget(&mut self, link: usize) {
        if self.inbox.owner == Some(link) {
            self.inbox.release();
        }
        self.recent.take_if(|recent| *recent == link);
    }

    fn direct_read(&mut self) -> Option<usize> {
        self.reads_until_sweep = self.reads_until_sweep.checked_sub(1)?;
        self.direct_reads_left = self.direct_reads_left.checked_sub(1)?;
        self.recent
    }
}

/// An event that borrows nothing yet.
enum Found {
    Nothing,
    Busy,
    Frame(Peer, Label, Range<usize>),
    Done(Receipt),
    Failed(Peer),
}

impl Tcp {
    #[inline]
    pub(crate) fn next_event(&mut self) -> Event<'_> {
        match self.parse().unwrap_or_else(|| self.progress()) {
            Found::Nothing => Event::None,
            Found::Busy => Event::Busy,
            Found::Frame(from, label, place) => {
                Event::Frame { from, label, bytes: self.reader.inbox.bytes(place).into() }
            }
            Found::Done(receipt) => Event::Done(receipt),
            Found::Failed(peer) => Event::Failed { peer, cause: self.reader.cause.as_str().into() },
        }
    }

    fn progress(&mut self) -> Found {
        if let Some((peer, cause)) = self.failures.pop() {
            self.reader.cause = cause;
            return Found::Failed(peer);
        }
        if std::mem::take(&mut self.reader.drained) && self.reader.ready.is_empty() {
            return Found::Nothing;
        }
        let mut moved = self.write_all();
        if self.reader.ready.is_empty() {
            match self.reader.direct_read() {
                Some(index) => self.reader.ready.push(Token::Link(index)),
                None => self.sweep(),
            }
        }
        while let Some(token) = self.reader.ready.pop() {
            match token {
                Token::Link(index) if !self.read(index) => continue,
                Token::Link(_) => return self.parse().unwrap_or_else(|| self.only_busy()),
                Token::Listener => {
                    if let Err(error) = self.connector.accept(&self.poller) {
                        let cause = format!("cannot accept a connection: {}", socket::explained(&error));
                        self.failures.push((self.host.peer(self.host.identity.me), cause));
                    }
                }
                Token::Greeting(index) => self.connector.read(index, &self.poller, |instance| {
                    let link = self.by_instance.get(&instance).map(|&index| &self.links[index]);
                    link.is_some_and(|link| matches!(link.state, State::Open(_) | State::Closed))
                }),
            }
            self.adopt_outcomes();
            moved = true;
        }
        if moved || !self.failures.is_empty() { Found::Busy } else { Found::Nothing }
    }

    /// Bytes came but made no event, so more are on their way.
    fn only_busy(&mut self) -> Found {
        self.reader.drained = false;
        Found::Busy
    }

    fn sweep(&mut self) {
        self.reader.reads_until_sweep = self.reader.sweep_interval - 1;
        self.poller.sweep(&mut self.reader.ready);
        let (now, timeout) = (Instant::now(), self.connector.timeout);
        if self.connector.is_dialling() {
            self.connector.tick(now, &self.poller);
            self.adopt_outcomes();
        }
        if now >= self.reader.next_checkup {
            self.reader.next_checkup = now + timeout / 4;
            let is_cut = |socket: &Socket| socket::is_cut(socket, timeout);
            while let Some((index, _)) = self.links.iter().find(|(_, link)| link.socket().is_some_and(is_cut)) {
                self.lose(index, &ErrorKind::TimedOut.into());
            }
        }
    }

    fn adopt_outcomes(&mut self) {
        while let Some(outcome) = self.connector.outcomes.pop() {
            match outcome {
                Outcome::Connected(instance, socket) => self.adopt(instance, socket),
                Outcome::Failed { target, cause, last } => {
                    let Some(&index) = self.by_instance.get(&target) else { continue };
                    let link = &self.links[index];
                    if !matches!(link.state, State::Dialling) {
                        continue;
                    }
                    if self.host.has_closed(link.peer, target.epoch) {
                        self.close_link(index, None);
                    } else if last {
                        let advice = "check the firewall, or choose an interface with btl_tcp_if_include";
                        self.close_link(index, Some(format!("none of its addresses answers\n  {cause}\n  {advice}")));
                    }
                }
            }
        }
    }

    fn adopt(&mut self, instance: Instance, socket: Socket) {
        let index = self.link_to(instance, State::Dialling);
        let link = &mut self.links[index];
        if let Ok(local) = socket::local_address(&socket) {
            tracing::info!("connected to {} from {local}", self.host.describe(link.peer));
        }
        self.poller.change(&socket, Token::Link(index), false);
        link.state = State::Open(socket);
        self.write(index);
    }

    /// Reads a link's socket once, and says whether anything happened.
    fn read(&mut self, index: usize) -> bool {
        if self.links.get(index).is_none_or(|link| link.socket().is_none()) {
            return false;
        }
        let inbox = &mut self.reader.inbox;
        if inbox.owner != Some(index) {
            if let Some(owner) = inbox.owner {
                self.links[owner].unfinished = inbox.unread().to_vec();
            }
            inbox.switch_to(index, &std::mem::take(&mut self.links[index].unfinished));
        }
        let link = &mut self.links[index];
        let State::Open(socket) = &link.state else { return false };
        let result = match link.gets.front_mut() {
            Some(Get { into, filled: Some(filled), .. }) => into.with_bytes_mut(|bytes| {
                let (len, _) = recv(socket, &mut bytes[*filled..], RecvFlags::empty())?;
                *filled += len;
                Ok((len, false))
            }),
            get => inbox.fill(socket, link.dropping == 0 && (get.is_some() || link.expected.is_some())),
        };
        match result {
            Ok((0, _)) => self.lose(index, &io::Error::other("it ended without a farewell")),
            Ok((_, drained)) => {
                let again = self.reader.recent.replace(index) == Some(index);
                self.reader.direct_reads_left = if again { PATIENCE } else { 0 };
                self.reader.drained = drained;
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return false,
            Err(error) => self.lose(index, &error),
        }
        true
    }

    /// A connection has ended, which is a failure unless one of its sides has closed.
    fn lose(&mut self, index: usize, error: &io::Error) {
        let link = &self.links[index];
        let error = link.write_error.as_ref().unwrap_or(error);
        let timed_out = !matches!(error.kind(), ErrorKind::Other | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe);
        let expected = link.heard_farewell
            || !timed_out && (link.said_farewell || self.host.has_closed(link.peer, link.instance.epoch));
        let cause = if timed_out {
            format!("its host stopped answering: {error} (btl_tcp_timeout is {:?})", self.connector.timeout)
        } else {
            format!("the connection was lost: {error}")
        };
        self.close_link(index, (!expected || link.awaits_bytes()).then_some(cause));
    }

    /// Gives the next event that the inbox holds, and serves the requests before it.
    #[inline]
    fn parse(&mut self) -> Option<Found> {
        let index = self.reader.inbox.owner?;
        self.parse_link(index).unwrap_or_else(|Malformed| {
            self.close_link(index, Some("it sent bytes that are not Weft's protocol".into()));
            Some(Found::Busy)
        })
    }

    #[inline]
    fn parse_link(&mut self, index: usize) -> Result<Option<Found>, Malformed> {
        loop {
            let (link, inbox) = (&mut self.links[index], &mut self.reader.inbox);
            if let Some(Get { into, filled: Some(filled), .. }) = link.gets.front_mut() {
                let early = inbox.take(inbox.unread().len().min(into.len() - *filled));
                into.with_bytes_mut(|bytes| {
                    bytes[*filled..][..early.len()].copy_from_slice(inbox.bytes(early.clone()))
                });
                *filled += early.len();
                let whole = *filled == into.len();
                return Ok(link.gets.pop_front_if(|_| whole).map(|get| Found::Done(get.receipt)));
            }
            if link.dropping > 0 {
                link.dropping -= inbox.take(inbox.unread().len().min(link.dropping)).len();
            }
            let Some(record) = Record::decode(inbox.unread())? else { return Ok(None) };
            let place = inbox.take(record.size());
            match record {
                Record::Frame { label, .. } => {
                    return Ok(Some(Found::Frame(link.peer, label, place.start + HEADER..place.end)));
                }
                Record::Data => link.gets.front_mut().ok_or(Malformed)?.filled = Some(0),
                Record::Get { region: id, offset, len } => {
                    let part =
                        self.exposed.get(&id).and_then(|exposed| exposed.region.part(offset as usize, len as usize));
                    let part = part.ok_or(Malformed)?;
                    let (outbox, spares) = self.outbox(index);
                    outbox.append_data(Record::Data, id, part, spares);
                    self.write(index);
                }
                Record::Unasked { region, len } => {
                    link.last_unasked = region;
                    match link.expected.take() {
                        Some((expected, get)) if (expected, get.into.len() as u64) == (region, len) => {
                            link.gets.push_front(Get { filled: Some(0), ..get });
                        }
                        Some(_) => return Err(Malformed),
                        None => {
                            link.dropping = len as usize;
                            self.append(index, Record::Dropped);
                            self.write(index);
                        }
                    }
                }
                Record::Dropped => link.gamble.lose(),
                Record::Farewell => {
                    link.heard_farewell = true;
                    // The peer waits for the acknowledgement, which the kernel would delay by 40 ms.
                    let _ = link.socket().map(|socket| socket.set_tcp_quickack(true));
                }
            }
        }
    }
}
