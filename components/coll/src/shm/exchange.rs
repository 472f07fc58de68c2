//! Gather, scatter, alltoall and the neighbourhood collectives on boards.
//!
//! A rank posts one *stream*: a table, and then its blocks. A stream that outgrows a step goes on in the next ones.
//! Only a block's two ends know its size, so they alone decide to send a long one as a message.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

use smallvec::SmallVec;
use weft_plugin_api::{Buffer, Region};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Session;
use super::face::{LINE, WORTH_ALIGNING};
use crate::blocks::pieces;
use crate::graph::Edge;
use crate::memory::Bytes;
use crate::side::Side;
use crate::{Cause, Error, Result, messages};

/// Who reads a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readers {
    /// Every rank does, and so learns how many steps there are. Each has a block of its own.
    All,
    /// Some ranks do, and it has one block.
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
struct Entry {
    reader: u32,
    start: u32,
    /// [`BY_MESSAGE`] for a long block.
    len: u32,
}

const BY_MESSAGE: u32 = u32::MAX;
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
fn overlap(block: &Range<usize>, window: &Range<usize>) -> Option<(Range<usize>, usize)> {
    let (start, end) = (block.start.max(window.start), block.end.min(window.end));
    (start < end).then(|| (start - window.start..end - window.start, start - block.start))
}

impl Session<'_> {
    /// The longest block that is posted, or none if not even the tables would fit.
    #[inline]
    pub fn block_limit(self, readers: Readers) -> Option<usize> {
        let wanted = if self.host.crowded { self.tuning().crowded_block } else { self.tuning().block };
        let room = match readers {
            Readers::All => u32::MAX as usize / self.host.size,
            Readers::OfOneBlock => self.capacity(),
            Readers::Neighbours => self.share_of_edge(),
        };
        Some(room.checked_sub(OVERHEAD)?.min(wanted))
    }
}

/// One rank's part.
#[derive(Clone, Copy)]
struct Exchange<'a> {
    session: Session<'a>,
    readers: Readers,
    send: Side<'a>,
    limit: usize,
    entries: usize,
}

impl Exchange<'_> {
    /// Shows `visit` each block of this rank's stream, with its place unless it is long. Gives the stream's length.
    #[inline(always)]
    fn lay_out(self, mut visit: impl FnMut(usize, Edge, Option<Range<usize>>)) -> usize {
        let mut end = entry_at(self.entries);
        for index in 0..self.entries {
            let edge = self.send.edge(self.session.host, index);
            let len = self.send.len_of(edge.block);
            let start = if len < WORTH_ALIGNING { end } else { end.next_multiple_of(LINE) };
            visit(index, edge, (len <= self.limit).then(|| start..start + len).inspect(|place| end = place.end));
        }
        end
    }

    /// Writes `window` of a stream of `len` bytes. The first holds the whole table.
    #[inline(always)]
    fn write(self, room: Region, window: &Range<usize>, len: usize) -> Result {
        self.lay_out(|index, edge, place| {
            if window.start == 0 {
                let (start, len) = place.as_ref().map_or((0, BY_MESSAGE), |at| (at.start as u32, at.len() as u32));
                put(room, entry_at(index), Entry { reader: edge.rank as u32, start, len });
            }
            if let Some((part, position)) = place.and_then(|place| overlap(&place, window)) {
                room.cut(part).pack_from(&self.send.block_at(edge.block), position);
            }
        });
        if window.start == 0 {
            put(room, 0, Heading { entries: self.entries as u32, len: len as u32 });
        }
        Ok(())
    }

    /// The length of the stream that starts in `post`, and its entry for an incoming edge.
    #[inline(always)]
    fn look_up(self, post: Region, edge: Edge) -> Option<(usize, Entry)> {
        let (host, heading) = (self.session.host, get::<Heading>(post, 0)?);
        let entry = |index| get::<Entry>(post, entry_at(index)).filter(|_| index < heading.entries as usize);
        let found = match self.readers {
            Readers::All => entry(host.rank + if host.rank > edge.rank { 0 } else { host.size } - edge.rank - 1),
            Readers::OfOneBlock => entry(0),
            Readers::Neighbours => (0..).map_while(entry).filter(|it| it.reader as usize == host.rank).nth(edge.nth),
        };
        Some((heading.len as usize, found?))
    }

    /// Where a block of `len` bytes lies in the stream of `from`. A long one takes no place.
    #[inline(always)]
    fn place(self, from: usize, entry: Entry, len: usize) -> Result<Range<usize>> {
        let host = self.session.host;
        match entry.len {
            BY_MESSAGE if len > self.limit => Ok(0..0),
            BY_MESSAGE => Err(host.comm.wrong_len(Cause::TooLong, host.member(from), "many more", len)),
            given => host.comm.compare_lens(host.member(from), given as usize, len).map(|()| {
                let start = entry.start as usize;
                start..start + len
            }),
        }
    }

    #[cold]
    fn lacks_edge(self, from: usize) -> Error {
        let host = self.session.host;
        let (agreement, me, other) = (&host.comm.agreement, host.comm.team.rank, host.member(from));
        let sides = format_args!("in {}, {other} has fewer edges to rank {me} than that expects", agreement.digest());
        Error::disagreement(Cause::TooShort, agreement.number(), sides)
    }

    /// The steps after the first, when the longest stream of any rank has `longest` bytes.
    async fn go_on(self, len: usize, longest: usize, unfinished: Vec<(usize, Range<usize>, Buffer)>) -> Result {
        let session = self.session;
        for window in pieces(longest, session.capacity()).skip(1) {
            let posted = len.min(window.end).saturating_sub(window.start);
            let step = session.post(posted, |room| self.write(room, &window, len)).await?;
            for (from, place, block) in &unfinished {
                if let Some((part, position)) = overlap(place, &window) {
                    session.read(*from, step, part.end).await?.cut(part).unpack_into(block, position);
                }
            }
            session.release();
        }
        Ok(())
    }
}

/// `limit` is [`Session::block_limit`].
#[inline]
pub(crate) async fn exchange(
    session: Session<'_>,
    (readers, limit): (Readers, usize),
    send: Side<'_>,
    receive: Side<'_>,
) -> Result {
    let (host, first) = (session.host, 0..session.capacity());
    let entries = send.edges(host).min(if readers == Readers::OfOneBlock { 1 } else { usize::MAX });
    let this = Exchange { session, readers, send, limit, entries };
    let len = this.lay_out(|_, _, _| ());
    let step = session.post(len.min(first.end), |room| this.write(room, &first, len)).await?;

    // The long blocks start now, or those that arrive during the step would be copied twice.
    let (is_long, mut messages) = (|block: &Buffer| block.len() > limit, None);
    if send.longest().max(receive.longest()) > limit {
        let mut rest = Box::pin(messages::exchange_where(host, send, receive, &is_long));
        match poll_fn(|context| Poll::Ready(rest.as_mut().poll(context))).await {
            Poll::Ready(result) => result?,
            Poll::Pending => messages = Some(rest),
        }
    }
    let mut fault = match (send.block(host.rank), receive.block(host.rank)) {
        (Some(from), Some(to)) if is_long(&from) && is_long(&to) => None,
        (from, to) => host.copy_own(from, to).err(),
    };

    let (mut longest, mut unfinished) = (len, Vec::new());
    // A block of the wrong size is left out, so that this rank stays in step with the others.
    let mut take = |edge: Edge| -> Result {
        let (post, block) = (session.posted(edge.rank, step), receive.block_at(edge.block));
        let (theirs, entry) = this.look_up(post, edge).ok_or_else(|| this.lacks_edge(edge.rank))?;
        longest = longest.max(theirs);
        match this.place(edge.rank, entry, block.len()) {
            Ok(place) => {
                overlap(&place, &first).inspect(|(part, _)| post.cut(part.clone()).unpack_into(&block, 0));
                unfinished.extend((place.end > first.end).then_some((edge.rank, place, block)));
            }
            Err(error) => drop(fault.get_or_insert(error)),
        }
        Ok(())
    };
    // What is there already is copied while the rest is on its way.
    let mut late = SmallVec::<[u32; 32]>::new();
    session.prefetch_posts(receive.ranks(), step);
    for index in 0..receive.edges(host) {
        let edge = receive.edge(host, index);
        if session.is_there_and_alike(edge.rank, step) { take(edge)? } else { late.push(index as u32) }
    }
    for index in &late {
        let edge = receive.edge(host, *index as usize);
        if !session.has_posted_alike(edge.rank, step) {
            session.watch_for_post(edge.rank, step).await?;
        }
        take(edge)?;
    }
    if let Side::All(_) = receive {
        session.saw_all(step);
    }
    session.release();
    if longest > first.end {
        Box::pin(this.go_on(len, longest, unfinished)).await?;
    }
    match (fault, messages) {
        (Some(error), _) => Err(error),
        (None, Some(rest)) => rest.await,
        (None, None) => Ok(()),
    }
}
