//! The collectives that take one step: each rank posts what it gives, and reads what it needs.
//!
//! Their time is mostly overhead, so the moves are plain functions that inline into each MPI call. Only a rank that has
//! to wait pays for a future.

use std::ops::Range;

use weft_plugin_api::Buffer;

use super::Session;
use super::face::{LINE, WORTH_ALIGNING};
use super::session::Room;
use crate::blocks::Blocks;
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::{Call, Collective, Communicator, Kind, Reducer, Result};

/// One rank's part in such a collective.
#[derive(Clone, Copy)]
pub(crate) struct Short<'a> {
    session: Session<'a>,
    collective: &'a Collective,
    /// The length of a block or a vector.
    len: usize,
}

/// The distance between the blocks of one post.
#[inline(always)]
fn stride(len: usize) -> usize {
    if len < WORTH_ALIGNING { len } else { len.next_multiple_of(LINE) }
}

impl<'a> Short<'a> {
    /// Decides only from what all ranks must agree on.
    #[inline(always)]
    pub fn of(comm: &'a Communicator, collective: &'a Collective) -> Option<Self> {
        let session = Session::of(Circle::whole(comm)).filter(|session| !session.has_many_ranks())?;
        let vector = |send: &Buffer, by: &Reducer, few_readers| {
            Some(send.len()).filter(|&len| session.holds_element(by) && session.suits_one_step(len, few_readers))
        };
        let (len, blocks) = match &collective.call {
            Call::Barrier => (0, 1),
            Call::Bcast { data, .. } => (data.len(), 1),
            Call::Gather { send, receive, .. } => (collective.block_len(send, receive)?, 1),
            Call::Scatter { send, receive, .. } => (collective.block_len(receive, send)?, session.host.size - 1),
            Call::Allgather { receive, .. } => (receive.regular_len()?, 1),
            Call::Alltoall { receive, .. } => (receive.regular_len()?, session.host.size - 1),
            Call::Allreduce { send, by, .. } => (vector(send, by, false)?, 1),
            Call::Reduce { send, by, .. } | Call::Scan { send, by, .. } => (vector(send, by, true)?, 1),
            Call::ReduceScatter { .. } | Call::Neighbours { .. } => return None,
        };
        (stride(len).saturating_mul(blocks) <= session.longest_short()).then_some(Self { session, collective, len })
    }

    /// What this rank gives to all who read it, or else its blocks for each.
    #[inline(always)]
    fn gives(self) -> (Option<Buffer>, Option<&'a Blocks>) {
        let me = self.session.host.rank;
        match &self.collective.call {
            Call::Bcast { data, root } if root.rank() == me => (Some(data.clone()), None),
            Call::Gather { send, root, .. } if root.rank() != me => (send.clone(), None),
            Call::Reduce { send, root, .. } if root.rank() != me => (Some(send.clone()), None),
            Call::Allreduce { send, .. } | Call::Scan { send, .. } => (Some(send.clone()), None),
            Call::Allgather { send, receive } => (Some(send.clone().unwrap_or_else(|| receive.block(me))), None),
            Call::Scatter { send, .. } => (None, send.as_ref()),
            Call::Alltoall { send, receive } => (None, Some(send.as_ref().unwrap_or(receive))),
            _ => (None, None),
        }
    }

    /// The ranks whose posts it reads, unless that is itself.
    #[inline(always)]
    fn reads(self) -> Range<usize> {
        let host = self.session.host;
        match &self.collective.call {
            Call::Bcast { root, .. } | Call::Scatter { root, .. } => root.rank()..root.rank() + 1,
            Call::Gather { root, .. } | Call::Reduce { root, .. } if root.rank() != host.rank => 0..0,
            Call::Scan { .. } => 0..host.rank,
            _ => 0..host.size,
        }
    }

    #[inline(always)]
    fn posted_len(self) -> usize {
        match self.gives() {
            (Some(_), _) => self.len,
            (_, Some(_)) => stride(self.len) * (self.session.host.size - 1),
            _ => 0,
        }
    }

    /// Where the block for `reader` lies in the post of `writer`.
    #[inline(always)]
    fn place(self, writer: usize, reader: usize) -> usize {
        (reader - usize::from(reader > writer)) * stride(self.len)
    }

    #[inline(always)]
    pub fn try_room(self) -> Option<Room> {
        self.session.try_room(self.posted_len()).ok()
    }

    /// Posts in any case, so as to stay in step.
    #[inline(always)]
    pub fn begin(self, room: Room) -> Result {
        let (Self { session, len, .. }, host) = (self, self.session.host);
        let (whole, blocks) = self.gives();
        let given = whole.as_ref().map(Buffer::len).or(blocks.and_then(Blocks::regular_len)).unwrap_or(len);
        if given != len {
            // Shows the others the size that they do not expect.
            host.comm.agreement.confess(given);
        } else if let Some(whole) = whole {
            room.bytes.cut(0..len).pack_from(&whole, 0);
        } else if let Some(blocks) = blocks {
            for reader in host.others() {
                let start = self.place(host.rank, reader);
                room.bytes.cut(start..start + len).pack_from(&blocks.block(reader), 0);
            }
        }
        session.publish(room);
        host.comm.compare_lens(host.member(host.rank), given, len)?;
        self.keep_own()
    }

    /// Moves the block that this rank gives to itself, while the others' are on their way.
    #[inline(always)]
    fn keep_own(self) -> Result {
        let (host, me) = (self.session.host, self.session.host.rank);
        let (from, to) = match &self.collective.call {
            Call::Allgather { send, receive } | Call::Gather { send, receive: Some(receive), .. } => {
                (send.clone(), Some(receive.block(me)))
            }
            Call::Scatter { send: Some(send), receive, .. } => (Some(send.block(me)), receive.clone()),
            Call::Alltoall { send: Some(send), receive } => (Some(send.block(me)), Some(receive.block(me))),
            _ => return Ok(()),
        };
        host.copy_own(from, to)
    }

    /// Whether the posts that it needs come within a moment, and are of the same collective.
    #[inline(always)]
    pub fn has_arrived(self) -> bool {
        let step = self.session.last_step();
        self.session.prefetch_posts(self.reads(), step);
        for rank in self.reads() {
            if rank != self.session.host.rank && !self.session.has_posted_alike(rank, step) {
                return false;
            }
        }
        true
    }

    pub async fn arrival(self) -> Result {
        let step = self.session.last_step();
        for rank in self.reads().filter(|rank| *rank != self.session.host.rank) {
            self.session.await_post(rank, step).await?;
        }
        Ok(())
    }

    /// Reads the posts, once they have arrived.
    #[inline(always)]
    pub fn finish(self) -> Result {
        let (Self { session, len, .. }, host, step) = (self, self.session.host, self.session.last_step());
        session.prefetch_next_slot();
        if self.reads().len() == host.size {
            session.saw_all(step);
        }
        let posted = |rank, start| session.posted(rank, step).cut(start..start + len);
        let others = self.reads().filter(|rank| *rank != host.rank);
        match &self.collective.call {
            Call::Bcast { data, .. } => others.for_each(|root| posted(root, 0).unpack_into(data, 0)),
            Call::Scatter { receive: Some(own), .. } => {
                others.for_each(|root| posted(root, self.place(root, host.rank)).unpack_into(own, 0));
            }
            Call::Allgather { receive, .. } | Call::Gather { receive: Some(receive), .. } => {
                others.for_each(|rank| posted(rank, 0).unpack_into(&receive.block(rank), 0));
            }
            Call::Alltoall { receive, .. } => {
                others.for_each(|rank| posted(rank, self.place(rank, host.rank)).unpack_into(&receive.block(rank), 0));
            }
            Call::Allreduce { send, receive, by } | Call::Reduce { send, receive: Some(receive), by, .. } => {
                let operands = session.operands(step, 0, host.packed(send)?);
                let output = host.room_for(receive)?;
                by.fold(host.size, operands, output)?;
                host.settle(output, receive);
            }
            Call::Scan { send, receive, by } => {
                let (ranks, own) = (host.rank + usize::from(self.collective.kind == Kind::Scan), host.packed(send)?);
                if ranks > 0 {
                    let output = host.room_for(receive)?;
                    by.fold_prefix(ranks, session.operands(step, 0, own), output)?;
                    host.settle(output, receive);
                }
            }
            _ => {}
        }
        session.release();
        Ok(())
    }

    /// All the moves, for a rank that could not begin at once.
    pub async fn perform(self) -> Result {
        self.begin(self.session.room(self.posted_len()).await?)?;
        self.arrival().await?;
        self.finish()
    }
}
