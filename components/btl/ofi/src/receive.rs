//! Polling: takes completions, puts each link's packets in order, and turns their records into events.

use std::collections::VecDeque;
use std::ops::Range;

use libfabric_sys::{FI_ECANCELED, FI_ETRUNC};
use weft_plugin_api::btl::{Event, Label};
use weft_plugin_api::{Peer, Result};

use crate::Ofi;
use crate::packet::{Address, HEADER, Header, Kind, RECORD_HEADER};
use crate::port::{BufferId, Completion, LinkId, Operation, Port};

/// Where a packet's bytes are.
enum Store {
    Posted(BufferId),
    Copied(Vec<u8>),
}

impl Store {
    #[inline]
    fn bytes<'a>(&'a self, port: &'a mut Port) -> &'a [u8] {
        match self {
            Self::Posted(buffer) => port.bytes(*buffer),
            Self::Copied(bytes) => bytes,
        }
    }
}

/// The packet whose records are being given out.
struct Current {
    store: Store,
    unread: Range<usize>,
    link: LinkId,
    peer: Peer,
    sequence: u32,
}

#[derive(Default)]
pub struct Reader {
    completions: VecDeque<Completion>,
    /// Completed sends, on their way from the port to their links.
    sent: Vec<(BufferId, LinkId, Option<i32>)>,
    current: Option<Current>,
    unposted: Vec<BufferId>,
    /// Whether the last poll gave an event, so that the poll which ends a burst need not ask the provider.
    in_burst: bool,
    /// Lent to the last `Event::Failed`.
    cause: String,
}

impl Reader {
    pub fn new(port: &mut Port, receives: usize) -> Result<Self> {
        let mut reader =
            Self { unposted: (0..receives).map(|_| port.new_buffer()).collect::<Result<_>>()?, ..Self::default() };
        reader.post(port)?;
        Ok(reader)
    }

    pub fn has_news(&self) -> bool {
        !self.completions.is_empty() || self.current.is_some()
    }

    #[inline]
    fn post(&mut self, port: &mut Port) -> Result<()> {
        while let Some(&buffer) = self.unposted.last()
            && port.receive(buffer)?
        {
            self.unposted.pop();
        }
        Ok(())
    }
}

impl Ofi {
    pub(crate) fn fail_locally(&mut self, cause: impl std::fmt::Display) {
        let me = self.host.peer(self.host.identity.me);
        self.failures.push_back((me, format!("provider {}: {cause}", self.address.provider)));
    }

    /// Drives the provider, and says whether anything completed.
    #[inline]
    pub(crate) fn collect(&mut self) -> bool {
        self.injected = false;
        let reader = &mut self.reader;
        let polled = reader.post(&mut self.port).and_then(|()| {
            self.port.poll(|completion| match completion.operation {
                Operation::Send(buffer, link) => reader.sent.push((buffer, link, completion.result.err())),
                _ => reader.completions.push_back(completion),
            })
        });
        if let Err(cause) = polled {
            self.fail_locally(cause);
        }
        let any = !self.reader.sent.is_empty() || !self.reader.completions.is_empty();
        while let Some((buffer, link, error)) = self.reader.sent.pop() {
            self.sent(buffer, link, error);
        }
        any
    }

    #[inline]
    pub(crate) fn next_event(&mut self) -> Event<'_> {
        let mut may_collect = !std::mem::replace(&mut self.reader.in_burst, true);
        let mut moved = false;
        loop {
            if let Some((label, place)) = self.next_frame() {
                let current = self.reader.current.as_ref().expect("the frame lies in it");
                return Event::Frame {
                    from: current.peer,
                    label,
                    bytes: current.store.bytes(&mut self.port)[place].into(),
                };
            }
            if let Some((peer, cause)) = self.failures.pop_front() {
                self.reader.cause = cause;
                return Event::Failed { peer, cause: self.reader.cause.as_str().into() };
            }
            match self.reader.completions.pop_front() {
                Some(Completion { operation: Operation::Receive(buffer), result }) => self.received(buffer, result),
                Some(Completion { operation: Operation::Read(receipt, id), result }) if self.is_live(id) => {
                    let link = &mut self.links[id.index];
                    link.reads_in_flight -= 1;
                    let Err(error) = result else { return Event::Done(receipt) };
                    let cause = format!("a remote read failed: {}", self.port.objects.info.explain(error));
                    self.failures.push_back((link.peer, cause));
                }
                Some(_) => {}
                None if std::mem::take(&mut may_collect) => {
                    self.send_all();
                    moved = self.collect();
                    if !moved && !self.busy.is_empty() {
                        self.close_departed();
                    }
                }
                None => {
                    self.reader.in_burst = false;
                    return if moved { Event::Busy } else { Event::None };
                }
            }
        }
    }

    #[inline]
    fn received(&mut self, buffer: BufferId, result: std::result::Result<usize, i32>) {
        match result {
            Ok(len) if self.open_packet(buffer, len) => return,
            // No peer sends more than a buffer holds, and one that has heard our farewell may close in mid-send.
            Err(error) if error != FI_ETRUNC && error != FI_ECANCELED && !self.leaving => {
                self.fail_locally(format_args!("a receive failed: {}", self.port.objects.info.explain(error)));
            }
            _ => {}
        }
        self.reader.unposted.push(buffer);
    }

    /// Says whether the packet has become the current one. A stranger's is dropped.
    #[inline]
    fn open_packet(&mut self, buffer: BufferId, len: usize) -> bool {
        let header = self.port.bytes(buffer).get(..len).and_then(Header::decode);
        let Some(header) = header.filter(|header| header.password == self.address.password) else { return false };
        let peer = self.host.peer(header.from);
        let Some(index) = self.link_to(peer, header.epoch) else { return false };
        let (link, packet) = (&mut self.links[index], &self.port.bytes(buffer)[..len]);
        link.unanswered = 0;
        if let Some((Kind::Confirmation, _)) = Kind::decode(&packet[HEADER..]) {
            link.unconfirmed.take_if(|sequence| *sequence == header.sequence);
        } else if header.sequence != link.next_to_receive {
            link.early.insert(header.sequence, packet.to_vec());
        } else {
            self.make_current(index, Store::Posted(buffer), len);
        }
        self.reader.current.is_some()
    }

    #[inline]
    fn make_current(&mut self, index: usize, store: Store, len: usize) {
        let (id, link) = (self.id(index), &mut self.links[index]);
        let sequence = link.next_to_receive;
        link.next_to_receive = sequence.wrapping_add(1);
        self.reader.current = Some(Current { store, unread: HEADER..len, link: id, peer: link.peer, sequence });
    }

    /// The label and place of the next frame, in the current packet or in one that had come early.
    #[inline]
    fn next_frame(&mut self) -> Option<(Label, Range<usize>)> {
        loop {
            let current = self.reader.current.as_mut()?;
            if current.unread.is_empty() {
                self.finish_packet();
                continue;
            }
            let bytes = current.store.bytes(&mut self.port);
            let record = Kind::decode(&bytes[current.unread.clone()]);
            let start = current.unread.start + RECORD_HEADER;
            let body = start..record.map_or(current.unread.end, |(_, len)| start + len);
            current.unread.start = body.end;
            let farewell = match record {
                Some((Kind::Frame(label), _)) => return Some((label, body)),
                Some((Kind::Farewell, _)) => Address::decode(&bytes[body]),
                _ => None,
            };
            let (link, peer, sequence) = (current.link, current.peer, current.sequence);
            match farewell {
                Some(address) if self.is_live(link) => self.hear_farewell(link.index, &address, sequence),
                Some(_) => {}
                None => self.failures.push_back((peer, "it sent bytes that are not Weft's protocol".into())),
            }
        }
    }

    #[inline]
    fn finish_packet(&mut self) {
        let Some(Current { store, link: id, .. }) = self.reader.current.take() else { return };
        if let Store::Posted(buffer) = store {
            self.reader.unposted.push(buffer);
        }
        if self.is_live(id)
            && let link = &mut self.links[id.index]
            && !link.early.is_empty()
            && let Some(packet) = link.early.remove(&link.next_to_receive)
        {
            let len = packet.len();
            self.make_current(id.index, Store::Copied(packet), len);
        }
    }

    fn hear_farewell(&mut self, index: usize, address: &Address, sequence: u32) {
        self.stop_sending(index);
        match self.give_route(index, address) {
            Ok(()) if self.links[index].closed => {}
            Ok(()) => self.confirm(index, sequence),
            Err(cause) => self.fail(index, cause),
        }
    }
}
