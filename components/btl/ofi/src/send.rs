//! Gathers records into packets, and hands those to the provider as it has room.

use std::time::{Duration, Instant};

use crate::Ofi;
use crate::link::Waiting;
use crate::packet::{HEADER, Header, Kind, RECORD_HEADER};
use crate::port::{BufferId, LinkId};

/// How many buffers a link may hold. Once `PLENTY_OF_BUFFERS` are in use in all, it gets just one.
const BUFFERS_PER_LINK: usize = 8;
const PLENTY_OF_BUFFERS: usize = 256;
/// With more bytes than this unanswered, the provider may be queueing, and only a completion tells when it is done.
const INJECT_WINDOW: usize = 8 << 10;
/// The bounds on the pause between asking the launcher whether a silent peer has closed.
const FIRST_INQUIRY: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Ofi {
    #[inline]
    fn fits(&self, index: usize, len: usize) -> bool {
        let link = &self.links[index];
        !link.deaf && link.waiting.back().is_some_and(|packet| packet.len + RECORD_HEADER + len <= self.port.packet)
    }

    #[inline]
    pub(crate) fn has_room(&self, index: usize, len: usize) -> bool {
        let link = &self.links[index];
        let plenty = self.send_buffers - self.free_buffers.len() >= PLENTY_OF_BUFFERS;
        link.waiting.len() + link.sends_in_flight < if plenty { 1 } else { BUFFERS_PER_LINK }
            || link.deaf
            || self.fits(index, len)
    }

    /// Appends a record to what waits for a link, and gives its body.
    #[inline]
    pub(crate) fn append(&mut self, index: usize, kind: Kind, len: usize) -> Option<&mut [u8]> {
        if !self.fits(index, len) {
            let sequence = self.links[index].next_to_send;
            self.start_packet(index, sequence)?;
            self.links[index].next_to_send = sequence.wrapping_add(1);
        }
        self.append_to_last(index, kind, len)
    }

    #[inline]
    fn append_to_last(&mut self, index: usize, kind: Kind, len: usize) -> Option<&mut [u8]> {
        let packet = self.links[index].waiting.back_mut()?;
        let (header, body) = self.port.bytes(packet.buffer)[packet.len..].split_at_mut(RECORD_HEADER);
        header.copy_from_slice(&kind.encode(len));
        packet.len += RECORD_HEADER + len;
        Some(&mut body[..len])
    }

    #[inline]
    fn start_packet(&mut self, index: usize, sequence: u32) -> Option<()> {
        let buffer = self.free_buffers.pop().or_else(|| self.new_buffer())?;
        let (link, identity) = (&mut self.links[index], &self.host.identity);
        let password = link.route.map_or(0, |(_, password)| password);
        Header { password, from: identity.me, epoch: identity.epoch, sequence }.encode(self.port.bytes(buffer));
        link.waiting.push_back(Waiting { buffer, len: HEADER });
        if !std::mem::replace(&mut link.listed, true) {
            self.busy.push(index);
        }
        Some(())
    }

    #[cold]
    fn new_buffer(&mut self) -> Option<BufferId> {
        let buffer = self.port.new_buffer().map_err(|cause| self.fail_locally(cause)).ok()?;
        self.send_buffers += 1;
        Some(buffer)
    }

    pub(crate) fn drop_last_packet(&mut self, index: usize) {
        self.free_buffers.extend(self.links[index].waiting.pop_back().map(|packet| packet.buffer));
    }

    pub(crate) fn stop_sending(&mut self, index: usize) {
        let link = &mut self.links[index];
        (link.deaf, link.unconfirmed) = (true, None);
        self.free_buffers.extend(link.waiting.drain(..).map(|packet| packet.buffer));
    }

    /// Gives the provider a link's waiting packets, until it has no room.
    #[inline]
    pub(crate) fn send(&mut self, index: usize) {
        let id = self.id(index);
        let link = &mut self.links[index];
        while let (Some(&Waiting { buffer, len }), Some((to, _))) = (link.waiting.front(), link.route) {
            let inject =
                len <= self.port.inject_size && link.unanswered + len <= INJECT_WINDOW && !self.leaving && !link.deaf;
            match if inject { self.port.inject(buffer, len, to) } else { self.port.send(buffer, len, to, id) } {
                Ok(true) if inject => self.free_buffers.push(buffer),
                Ok(true) => link.sends_in_flight += 1,
                Ok(false) => return,
                Err(cause) => return self.fail(index, cause),
            }
            link.waiting.pop_front();
            self.injected |= inject;
            link.unanswered += len;
            link.stall = None;
        }
    }

    #[inline]
    pub(crate) fn send_all(&mut self) {
        // From the back, since a link that is done or has failed leaves the list.
        for place in (0..self.busy.len()).rev() {
            let index = self.busy[place];
            self.send(index);
            if self.busy.get(place) == Some(&index) && !self.links[index].is_busy() {
                self.links[index].listed = false;
                self.busy.swap_remove(place);
            }
        }
    }

    #[inline]
    pub(crate) fn sent(&mut self, buffer: BufferId, id: LinkId, error: Option<i32>) {
        self.free_buffers.push(buffer);
        if self.is_live(id) {
            let link = &mut self.links[id.index];
            link.sends_in_flight -= 1;
            link.stall = None;
            if let Some(error) = error {
                self.fail(id.index, format_args!("a send failed: {}", self.port.objects.info.explain(error)));
            }
        }
    }

    /// Providers keep trying to reach an endpoint that has closed, so only the launcher can end such a wait.
    pub(crate) fn close_departed(&mut self) {
        let now = Instant::now();
        for place in (0..self.busy.len()).rev() {
            let link = &mut self.links[self.busy[place]];
            let (since, next_inquiry) = link.stall.get_or_insert((now, now + FIRST_INQUIRY));
            if now >= *next_inquiry {
                *next_inquiry = now + (now - *since).min(LONGEST_PAUSE);
                if self.host.has_closed(link.peer, link.epoch) {
                    self.close_link(self.busy[place]);
                }
            }
        }
    }

    /// No provider promises that a completed send survives the close, so each peer confirms what it has.
    pub(crate) fn say_farewells(&mut self) {
        let owed = self.links.iter().filter(|(_, link)| link.owes_farewell && !link.deaf);
        for index in owed.map(|(index, _)| index).collect::<Vec<_>>() {
            let address = self.address.encode();
            if let Some(body) = self.append(index, Kind::Farewell, address.len()) {
                body.copy_from_slice(&address);
                let link = &mut self.links[index];
                (link.owes_farewell, link.unconfirmed) = (false, Some(link.next_to_send.wrapping_sub(1)));
            }
        }
    }

    pub(crate) fn confirm(&mut self, index: usize, sequence: u32) {
        if self.start_packet(index, sequence).is_some() {
            self.append_to_last(index, Kind::Confirmation, 0);
            self.send(index);
        }
    }
}
