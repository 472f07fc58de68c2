//! What waits to be written to one connection: records, and between them user memory that a peer asked for.

use std::collections::VecDeque;
use std::io;

use rustix::net::{SendFlags, send};
use socket2::Socket;
use weft_plugin_api::Region;

use crate::splice::Splicer;
use crate::wire::{HEADER, Record};

/// With this much written or waiting, an outbox takes no more frames until it is empty.
const FULL: usize = 256 << 10;
const MOST_SPARES: usize = 8;

/// The buffers of empty outboxes, so that memory follows the busy peers and not all of them.
pub type Spares = Vec<Vec<u8>>;

/// Exposed memory that goes out once the buffer is written up to `position`.
struct Bulk {
    position: usize,
    id: u64,
    region: Region,
    sent: usize,
}

#[derive(Default)]
pub struct Outbox {
    /// `buffer[sent..end]` waits. The rest stays initialised, so that reuse costs nothing.
    buffer: Vec<u8>,
    sent: usize,
    end: usize,
    bulks: VecDeque<Bulk>,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.end == 0
    }

    pub fn is_full(&self) -> bool {
        self.end >= FULL
    }

    pub fn waiting(&self) -> usize {
        self.end - self.sent
    }

    pub fn reads_region(&self, id: u64) -> bool {
        self.bulks.iter().any(|bulk| bulk.id == id)
    }

    /// Appends a record, and gives its body.
    #[inline]
    pub fn append(&mut self, record: Record, spares: &mut Spares) -> &mut [u8] {
        if self.buffer.is_empty() {
            self.buffer = spares.pop().unwrap_or_default();
        }
        let start = self.end;
        self.end += record.size();
        if self.buffer.len() < self.end {
            self.buffer.resize(self.end, 0);
        }
        let bytes = &mut self.buffer[start..self.end];
        record.encode(bytes);
        &mut bytes[HEADER..]
    }

    pub fn append_data(&mut self, id: u64, region: Region, spares: &mut Spares) {
        self.append(Record::Data, spares);
        if !region.is_empty() {
            self.bulks.push_back(Bulk { position: self.end, id, region, sent: 0 });
        }
    }

    /// Writes until the outbox is empty or the socket is full. `moved` is set if anything was written.
    pub fn write(&mut self, socket: &Socket, splicer: &mut Splicer, moved: &mut bool) -> io::Result<()> {
        loop {
            let (stop, more) =
                self.bulks.front().map_or((self.end, SendFlags::empty()), |bulk| (bulk.position, SendFlags::MORE));
            if self.sent < stop {
                self.sent += send(socket, &self.buffer[self.sent..stop], more | SendFlags::NOSIGNAL)?;
            } else if let Some(bulk) = self.bulks.front_mut() {
                bulk.sent += bulk.region.with_bytes(|whole| {
                    let rest = &whole[bulk.sent..];
                    splicer
                        .send(socket, rest, whole.len())
                        .unwrap_or_else(|| Ok(send(socket, rest, SendFlags::NOSIGNAL)?))
                })?;
                if bulk.sent == bulk.region.len() {
                    self.bulks.pop_front();
                }
            } else {
                return Ok(());
            }
            *moved = true;
        }
    }

    pub fn clear(&mut self, spares: &mut Spares) {
        (self.sent, self.end) = (0, 0);
        self.bulks.clear();
        let buffer = std::mem::take(&mut self.buffer);
        if !buffer.is_empty() && spares.len() < MOST_SPARES {
            spares.push(buffer);
        }
    }
}
