//! The collectives on boards that only move data.

use std::future::poll_fn;
use std::task::Poll;

use weft_plugin_api::{Buffer, Region, prefetch};

use super::Session;
use super::face::{LINE, WORTH_ALIGNING};
use crate::blocks::{Blocks, Side, pieces};
use crate::memory::Bytes;
use crate::{Cause, Result, messages};

#[inline]
pub(crate) async fn barrier(session: Session<'_>) -> Result {
    let step = session.post(0, |_| Ok(())).await?;
    if !session.has_many_ranks() {
        session.await_all(step).await?;
    } else if session.host.rank == 0 {
        session.await_all(step).await?;
        session.post(0, |_| Ok(())).await?;
    } else {
        session.await_post(0, session.post(0, |_| Ok(())).await?).await?;
    }
    session.release();
    Ok(())
}

/// Posts `len` bytes of `data` from `position` on.
#[inline]
fn post_packed(session: Session<'_>, data: &Buffer, position: usize, len: usize) -> impl Future<Output = Result<u64>> {
    session.post(len, move |room| {
        if len > 0 {
            room.pack_from(data, position);
        }
        Ok(())
    })
}

#[inline]
pub(crate) async fn bcast(session: Session<'_>, data: &Buffer, root: usize) -> Result {
    let gives = session.host.rank == root;
    for piece in pieces(data.len(), session.pipeline_chunk(data.len())) {
        let step = post_packed(session, data, piece.start, if gives { piece.len() } else { 0 }).await?;
        if !gives {
            let posted = session.read(root, step, piece.len()).await?;
            session.prefetch_following(root..root + 1, piece.end < data.len());
            posted.unpack_into(data, piece.start);
        }
        session.release();
    }
    Ok(())
}

#[inline]
pub(crate) async fn allgather(session: Session<'_>, own: Option<&Buffer>, all: &Blocks) -> Result {
    let (host, home) = (session.host, all.block(session.host.rank));
    let source = own.unwrap_or(&home);
    if let Err(error) = host.comm.compare_lens(host.member(host.rank), source.len(), home.len()) {
        // Stays in step with the others, and shows them the size that they do not expect.
        host.comm.agreement.confess(source.len());
        return session.post(0, |_| Ok(())).await.and(Err(error));
    }
    let longest =
        all.regular_len().unwrap_or_else(|| (0..host.size).map(|rank| all.block(rank).len()).max().unwrap_or(0));
    for piece in pieces(longest, session.chunk()) {
        let len_in = |block: &Buffer| block.len().saturating_sub(piece.start).min(piece.len());
        let plain = source.region().and_then(|source| source.part(piece.start, len_in(&home)));
        let fill = |room: Region| {
            room.pack_from(source, piece.start.min(source.len()));
            if own.is_some() && plain.is_none() {
                room.unpack_into(&home, piece.start);
            }
            Ok(())
        };
        let step = session.post(len_in(source), fill).await?;
        // Where it can wait, the rank's own copy is made while the others' posts are on their way.
        plain.filter(|_| own.is_some()).inspect(|plain| plain.unpack_into(&home, piece.start));
        session.await_all(step).await?;
        for rank in host.others() {
            let block = all.block(rank);
            session.part(rank, step, 0, len_in(&block))?.unpack_into(&block, piece.start);
        }
        session.release();
    }
    Ok(())
}

/// What an exchange posts starts with 32-bit words: the first reader's rank and the number of readers (16 bits each),
/// and then where each reader's block ends.
const WORD: usize = size_of::<u32>();
/// Marks a block that goes as a message.
const BY_MESSAGE: usize = 1 << 31;
/// Marks a block that starts on the next cache line, so that it is written in whole lines.
const ALIGNED: usize = 1 << 30;

/// Where a block starts, given where the one before ended.
#[inline]
fn start_after(end: usize, aligned: bool) -> usize {
    if aligned { end.next_multiple_of(LINE) } else { end }
}

#[inline]
fn put_word(table: Region, index: usize, word: usize) {
    table
        .cut(index * WORD..(index + 1) * WORD)
        .with_bytes_mut(|bytes| bytes.copy_from_slice(&(word as u32).to_ne_bytes()));
}

#[inline]
fn word(session: Session<'_>, rank: usize, step: u64, index: usize) -> Result<usize> {
    let bytes = session.part(rank, step, index * WORD, WORD)?;
    Ok(bytes.with_bytes(|bytes| bytes.first_chunk().map_or(0, |word| u32::from_ne_bytes(*word))) as usize)
}

/// Gather, scatter and alltoall in one step. Only its two ends know a block's size, so they alone decide to send a
/// long one as a message.
#[inline]
pub(crate) async fn exchange(session: Session<'_>, send: Side<'_>, receive: Side<'_>) -> Result {
    let (host, limit, readers) = (session.host, session.block_limit(), send.ranks());
    let is_long = |block: &Buffer| block.len() > limit;
    let outgoing = readers.clone().map(|to| send.block(to).filter(|_| to != host.rank).unwrap_or(Buffer::EMPTY));
    let table = (1 + readers.len()) * WORD;
    let posted = outgoing.clone().filter(|block| !is_long(block));
    let len = posted.fold(table, |end, block| start_after(end, block.len() >= WORTH_ALIGNING) + block.len());
    let fill = |room: Region| {
        let mut end = table;
        for (index, block) in outgoing.enumerate() {
            if is_long(&block) {
                put_word(room, 1 + index, end | BY_MESSAGE);
            } else {
                let aligned = block.len() >= WORTH_ALIGNING;
                let start = start_after(end, aligned);
                end = start + block.len();
                room.cut(start..end).pack_from(&block, 0);
                put_word(room, 1 + index, end | if aligned { ALIGNED } else { 0 });
            }
        }
        put_word(room, 0, readers.start << 16 | readers.len());
        Ok(())
    };
    let step = session.post(len, fill).await?;
    // The long blocks start now, or those that arrive during the step would be copied twice.
    let has_long = |side: Side<'_>| side.ranks().any(|rank| side.block(rank).is_some_and(|block| is_long(&block)));
    let mut messages = None;
    if has_long(send) || has_long(receive) {
        let mut rest = Box::pin(messages::exchange_where(host, send, receive, &is_long));
        match poll_fn(|context| Poll::Ready(rest.as_mut().poll(context))).await {
            Poll::Ready(result) => result?,
            Poll::Pending => messages = Some(rest),
        }
    }
    match (send.block(host.rank), receive.block(host.rank)) {
        (Some(from), Some(to)) if is_long(&from) && is_long(&to) => {}
        (from, to) => host.copy_own(from, to)?,
    }
    if let Side::All(_) = receive {
        session.await_all(step).await?;
        host.others().for_each(|from| prefetch::for_reading(session.posted(from, step).as_ptr()));
    }
    for from in receive.ranks().filter(|from| *from != host.rank) {
        if let Side::One(..) = receive {
            session.await_post(from, step).await?;
        }
        take_block(session, from, step, &receive.block(from).unwrap_or(Buffer::EMPTY))?;
    }
    session.release();
    match messages {
        Some(rest) => rest.await,
        None => Ok(()),
    }
}

/// Leaves a block that comes as a message.
#[inline]
fn take_block(session: Session<'_>, from: usize, step: u64, block: &Buffer) -> Result {
    let (host, readers) = (session.host, word(session, from, step, 0)?);
    let (index, table) = (host.rank.saturating_sub(readers >> 16), (1 + (readers & 0xffff)) * WORD);
    let start = if index == 0 { table } else { word(session, from, step, index)? & !(BY_MESSAGE | ALIGNED) };
    let end = word(session, from, step, 1 + index)?;
    if end & BY_MESSAGE != 0 {
        return match block.len() > session.block_limit() {
            true => Ok(()),
            false => Err(host.comm.wrong_len(Cause::TooLong, host.member(from), "many more", block.len())),
        };
    }
    let (start, end) = (start_after(start, end & ALIGNED != 0), end & !ALIGNED);
    host.comm.compare_lens(host.member(from), end.wrapping_sub(start), block.len())?;
    session.part(from, step, start, block.len())?.unpack_into(block, 0);
    Ok(())
}
