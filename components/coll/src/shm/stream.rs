//! What a rank posts in an exchange: a table, and then the blocks that it gives.

use std::ops::Range;

use weft_plugin_api::Region;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Session;
use super::face::{LINE, WORTH_ALIGNING};
use crate::circle::Circle;
use crate::graph::Edge;
use crate::memory::Bytes;
use crate::side::Side;

/// Who reads the streams of an exchange.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readers {
    /// Every rank does, and so learns how many steps there are. Each has a block of its own.
    All,
    /// Some ranks do, and a stream has one block.
    OfOneBlock,
    /// Each edge of the topology has a block.
    Neighbours,
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Heading {
    entries: u32,
    /// Of the whole stream.
    len: u32,
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
pub(super) struct Entry {
    reader: u32,
    /// 0 for a block that goes as a message.
    start: u32,
    len: u32,
}

impl Entry {
    #[inline(always)]
    pub fn place(self) -> Option<Range<usize>> {
        (self.start != 0).then(|| self.start as usize..self.start as usize + self.len as usize)
    }
}

/// The most that a block adds to a stream beside its bytes.
const OVERHEAD: usize = size_of::<Heading>() + size_of::<Entry>() + LINE;

#[inline(always)]
fn entry_at(index: usize) -> usize {
    size_of::<Heading>() + index * size_of::<Entry>()
}

#[inline(always)]
fn put<T: IntoBytes + Immutable>(table: Region, at: usize, value: T) {
    table.cut(at..at + size_of::<T>()).with_bytes_mut(|bytes| bytes.copy_from_slice(value.as_bytes()));
}

#[inline(always)]
fn get<T: FromBytes>(table: Region, at: usize) -> Option<T> {
    table.part(at, size_of::<T>())?.with_bytes(|bytes| T::read_from_bytes(bytes).ok())
}

/// What a step that holds `window` of a stream has of a block: where that lies in the step, and where in the block.
#[inline(always)]
pub(super) fn overlap(block: &Range<usize>, window: &Range<usize>) -> Option<(Range<usize>, usize)> {
    let (start, end) = (block.start.max(window.start), block.end.min(window.end));
    (start < end).then(|| (start - window.start..end - window.start, start - block.start))
}

#[derive(Clone, Copy)]
pub(super) struct Stream<'a> {
    host: Circle<'a>,
    readers: Readers,
    pub send: Side<'a>,
    /// The longest block in any rank's stream.
    pub limit: usize,
    entries: usize,
    pub len: usize,
}

impl<'a> Stream<'a> {
    #[inline(always)]
    pub fn new(session: Session<'a>, readers: Readers, send: Side<'a>) -> Option<Self> {
        let host = session.host;
        let (room, most_entries) = match readers {
            Readers::All => (u32::MAX as usize >> host.size.ilog2() >> 1, usize::MAX),
            Readers::OfOneBlock => (session.capacity(), 1),
            Readers::Neighbours => (session.share_of_edge(), usize::MAX),
        };
        let limit = room.checked_sub(OVERHEAD)?.min(session.tuning().block);
        let entries = send.edges(host).min(most_entries);
        let mut stream = Self { host, readers, send, limit, entries, len: entry_at(entries) };
        for index in 0..entries {
            stream.len = stream.place_after(stream.len, send.edge(host, index)).map_or(stream.len, |place| place.end);
        }
        Some(stream)
    }

    /// Where the block of an edge lies, if the one before ends at `end`.
    #[inline(always)]
    fn place_after(self, end: usize, edge: Edge) -> Option<Range<usize>> {
        let len = self.send.len_of(edge.block);
        let start = if len < WORTH_ALIGNING { end } else { end.next_multiple_of(LINE) };
        (len <= self.limit).then(|| start..start + len)
    }

    /// Writes `window` of it. The first holds the whole table.
    #[inline(always)]
    pub fn write(self, room: Region, window: &Range<usize>) {
        let mut end = entry_at(self.entries);
        for index in 0..self.entries {
            let edge = self.send.edge(self.host, index);
            let place = self.place_after(end, edge).inspect(|place| end = place.end).unwrap_or_default();
            if window.start == 0 {
                let entry = Entry { reader: edge.rank as u32, start: place.start as u32, len: place.len() as u32 };
                put(room, entry_at(index), entry);
            }
            if let Some((part, position)) = overlap(&place, window) {
                room.cut(part).pack_from(&self.send.block_at(edge.block), position);
            }
        }
        if window.start == 0 {
            put(room, 0, Heading { entries: self.entries as u32, len: self.len as u32 });
        }
    }

    /// The length of another rank's stream, which starts in `post`, and its entry for an edge to this rank.
    #[inline(always)]
    pub fn look_up(self, post: Region, edge: Edge) -> Option<(usize, Entry)> {
        let (host, heading) = (self.host, get::<Heading>(post, 0)?);
        let entry = |index| get::<Entry>(post, entry_at(index)).filter(|_| index < heading.entries as usize);
        let found = match self.readers {
            Readers::All => entry(host.rank + if host.rank > edge.rank { 0 } else { host.size } - edge.rank - 1),
            Readers::OfOneBlock => entry(0),
            Readers::Neighbours => (0..).map_while(entry).filter(|it| it.reader as usize == host.rank).nth(edge.nth),
        };
        Some((heading.len as usize, found?))
    }
}
