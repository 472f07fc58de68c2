//! What waits to be written to one connection: records, and between them user memory that a peer asked for.

use std::collections::VecDeque;
use std::io;

use rustix::net::{SendFlags, send};
use socket2::Socket;
use weft_plugin_api::Region;

use crate::wire::{HEADER, Record};

/// With this much written or waiting, an outbox takes no more frames until it is empty.
const FULL: usize = 256 << 10;
const MOST_SPARES: usize = 8;
static ZEROS: [u8; 16 << 10] = [0; _];

/// The buffers of empty outboxes, so that memory follows the busy peers and not all of them.
pub type Spares = Vec<Vec<u8>>;

/// Exposed memory that goes out once the buffer is written up to `position`.
struct Bulk {
    position: usize,
    id: u64,
    /// Absent once it has been withdrawn. Zeros then take the place of bytes that will be dropped anyway.
    region: Option<Region>,
    is_unasked: bool,
    len: usize,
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

    /// Stops sending a region unasked, and says whether a peer still waits for it.
    pub fn withdraw(&mut self, id: u64) -> bool {
        self.bulks.iter_mut().filter(|bulk| bulk.id == id && bulk.is_unasked).for_each(|bulk| bulk.region = None);
        self.bulks.iter().any(|bulk| bulk.id == id && !bulk.is_unasked)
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

    /// Appends the record that the bytes of `region` follow.
    pub fn append_data(&mut self, record: Record, id: u64, region: Region, spares: &mut Spares) {
        self.append(record, spares);
        if !region.is_empty() {
            let (is_unasked, len) = (record != Record::Data, region.len());
            self.bulks.push_back(Bulk { position: self.end, id, region: Some(region), is_unasked, len, sent: 0 });
        }
    }

    /// Writes until the outbox is empty or the socket is full. `moved` is set if anything was written.
    pub fn write(&mut self, socket: &Socket, moved: &mut bool) -> io::Result<()> {
        loop {
            let (stop, more) =
                self.bulks.front().map_or((self.end, SendFlags::empty()), |bulk| (bulk.position, SendFlags::MORE));
            if self.sent < stop {
                self.sent += send(socket, &self.buffer[self.sent..stop], more | SendFlags::NOSIGNAL)?;
            } else if let Some(bulk) = self.bulks.front_mut() {
                let write = |rest: &[u8]| send(socket, rest, SendFlags::NOSIGNAL);
                bulk.sent += match bulk.region {
                    Some(region) => region.with_bytes(|whole| write(&whole[bulk.sent..]))?,
                    None => write(&ZEROS[..ZEROS.len().min(bulk.len - bulk.sent)])?,
                };
                if bulk.sent == bulk.len {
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
