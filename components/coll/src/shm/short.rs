//! The collectives that take one step: each rank posts what it gives, and reads what it needs.
//!
//! Their time is mostly overhead, so the moves are plain functions that inline into one. Only a rank that has to wait
//! pays for a future.

use std::ops::Range;

use weft_plugin_api::Buffer;

use super::Session;
use super::face::{LINE, WORTH_ALIGNING};
use super::session::Room;
use crate::blocks::Blocks;
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::{Call, Collective, Communicator, Kind, Reducer, Result};

/// The memory that a rank gives from, or takes into.
#[derive(Clone, Copy)]
enum Memory<'a> {
    None,
    /// The same for every rank.
    One(&'a Buffer),
    /// A block for each rank.
    Each(&'a Blocks),
}

impl<'a> Memory<'a> {
    #[inline(always)]
    fn one(buffer: &'a Option<Buffer>) -> Self {
        buffer.as_ref().map_or(Self::None, Self::One)
    }

    #[inline(always)]
    fn each(blocks: &'a Option<Blocks>) -> Self {
        blocks.as_ref().map_or(Self::None, Self::Each)
    }

    #[inline(always)]
    fn block(self, rank: usize) -> Option<Buffer> {
        match self {
            Self::None => None,
            Self::One(buffer) => Some(buffer.clone()),
            Self::Each(blocks) => Some(blocks.block(rank)),
        }
    }
}

/// Who reads whom.
#[derive(Clone, Copy)]
enum Flow {
    AllToAll,
    FromRoot(usize),
    ToRoot(usize),
    /// Each rank reads those below it.
    Upwards {
        inclusive: bool,
    },
}

/// One rank's part in such a collective.
#[derive(Clone, Copy)]
pub(crate) struct Short<'a> {
    session: Session<'a>,
    flow: Flow,
    gives: Memory<'a>,
    takes: Memory<'a>,
    /// Whether a post has a block for each reader.
    deals: bool,
    /// Whether the rank's own block is where it belongs already.
    in_place: bool,
    by: Option<&'a Reducer>,
    /// Of a block or a vector.
    len: usize,
}

/// The distance between the blocks of one post.
#[inline(always)]
fn stride(len: usize) -> usize {
    if len < WORTH_ALIGNING { len } else { len.next_multiple_of(LINE) }
}

impl<'a> Short<'a> {
    #[inline(always)]
    pub fn of(comm: &'a Communicator, collective: &'a Collective) -> Option<Self> {
        Self::with(comm, collective, |short| short)
    }

    /// Gives the collective to `work` if it is short, which is decided only from what all ranks must agree on. Each kind
    /// has its own call of `work`, so that inlining leaves out what that kind does not need.
    #[inline(always)]
    pub fn with<R>(comm: &'a Communicator, collective: &'a Collective, work: impl FnOnce(Self) -> R) -> Option<R> {
        use Memory::{Each, One};
        let session = Session::of(Circle::whole(comm)).filter(|session| !session.has_many_ranks())?;
        let (flow, gives, takes) = (Flow::AllToAll, Memory::None, Memory::None);
        let plain = Self { session, flow, gives, takes, deals: false, in_place: false, by: None, len: 0 };
        let reduction = |flow, send: &'a Buffer, takes, by| Self {
            flow,
            gives: One(send),
            takes,
            by: Some(by),
            len: send.len(),
            ..plain
        };
        match &collective.call {
            Call::Barrier => plain.if_short(work),
            Call::Bcast { data, root } => {
                let flow = Flow::FromRoot(root.rank());
                Self { flow, gives: One(data), takes: One(data), in_place: true, len: data.len(), ..plain }
                    .if_short(work)
            }
            Call::Gather { send, receive, root } => {
                let (flow, len) = (Flow::ToRoot(root.rank()), collective.block_len(send, receive)?);
                Self { flow, gives: Memory::one(send), takes: Memory::each(receive), len, ..plain }.if_short(work)
            }
            Call::Scatter { send, receive, root } => {
                let (flow, len) = (Flow::FromRoot(root.rank()), collective.block_len(receive, send)?);
                Self { flow, gives: Memory::each(send), takes: Memory::one(receive), deals: true, len, ..plain }
                    .if_short(work)
            }
            Call::Allgather { send, receive } => {
                let (gives, len) = (send.as_ref().map_or(Each(receive), One), receive.regular_len()?);
                Self { gives, takes: Each(receive), in_place: send.is_none(), len, ..plain }.if_short(work)
            }
            Call::Alltoall { send, receive } => {
                let (gives, len) = (Each(send.as_ref().unwrap_or(receive)), receive.regular_len()?);
                Self { gives, takes: Each(receive), deals: true, in_place: send.is_none(), len, ..plain }.if_short(work)
            }
            Call::Reduce { send, receive, by, root } => {
                reduction(Flow::ToRoot(root.rank()), send, Memory::one(receive), by).if_short(work)
            }
            Call::Allreduce { send, receive, by } => reduction(Flow::AllToAll, send, One(receive), by).if_short(work),
            Call::Scan { send, receive, by } => {
                let flow = Flow::Upwards { inclusive: collective.kind == Kind::Scan };
                reduction(flow, send, One(receive), by).if_short(work)
            }
            Call::ReduceScatter { .. } | Call::Neighbours { .. } => None,
        }
    }

    #[inline(always)]
    fn if_short<R>(self, work: impl FnOnce(Self) -> R) -> Option<R> {
        let (session, has_few_readers) = (self.session, !matches!(self.flow, Flow::AllToAll));
        let can_reduce = |by| session.holds_element(by) && session.suits_one_step(self.len, has_few_readers);
        if self.post_len() <= session.longest_short() && self.by.is_none_or(can_reduce) {
            Some(work(self))
        } else {
            None
        }
    }

    #[inline(always)]
    fn post_len(self) -> usize {
        if self.deals { stride(self.len).saturating_mul(self.session.host.size - 1) } else { self.len }
    }

    /// Whether any rank reads this one.
    #[inline(always)]
    fn is_read(self) -> bool {
        let host = self.session.host;
        match self.flow {
            Flow::AllToAll => true,
            Flow::FromRoot(root) => root == host.rank,
            Flow::ToRoot(root) => root != host.rank,
            Flow::Upwards { .. } => host.rank + 1 < host.size,
        }
    }

    /// The ranks whose posts it reads, unless that is itself.
    #[inline(always)]
    fn reads(self) -> Range<usize> {
        let host = self.session.host;
        match self.flow {
            Flow::FromRoot(root) => root..root + 1,
            Flow::ToRoot(root) if root != host.rank => 0..0,
            Flow::Upwards { .. } => 0..host.rank,
            Flow::AllToAll | Flow::ToRoot(_) => 0..host.size,
        }
    }

    #[inline(always)]
    fn posted_len(self) -> usize {
        if self.is_read() { self.post_len() } else { 0 }
    }

    /// Where the block for `reader` lies in the post of `writer`.
    #[inline(always)]
    fn place(self, writer: usize, reader: usize) -> Range<usize> {
        let start = if self.deals { (reader - usize::from(reader > writer)) * stride(self.len) } else { 0 };
        start..start + self.len
    }

    #[inline(always)]
    pub fn try_room(self) -> Option<Room> {
        self.session.try_room(self.posted_len()).ok()
    }

    /// Posts, even after a fault so as to stay in step. Then it moves its own block, while the others' are on their way.
    #[inline(always)]
    pub fn begin(self, room: Room) -> Result {
        let (session, host, me) = (self.session, self.session.host, self.session.host.rank);
        let own = self.gives.block(me);
        let given = own.as_ref().map_or(self.len, Buffer::len);
        if given != self.len {
            // Shows the others the size that they do not expect.
            host.comm.agreement.confess(given);
        } else if let (Memory::Each(blocks), true) = (self.gives, self.deals) {
            for reader in host.others() {
                room.bytes.cut(self.place(me, reader)).pack_from(&blocks.block(reader), 0);
            }
        } else if let (Some(own), true) = (&own, self.is_read()) {
            room.bytes.cut(0..self.len).pack_from(own, 0);
        }
        session.publish(room);
        host.comm.compare_lens(host.member(me), given, self.len)?;
        if self.in_place || self.by.is_some() { Ok(()) } else { host.copy_own(own, self.takes.block(me)) }
    }

    /// Whether the posts that it needs come within a moment, and are of the same collective.
    #[inline(always)]
    pub fn have_posts_arrived(self) -> bool {
        let (session, step) = (self.session, self.session.last_step());
        if self.reads().len() == session.host.size {
            session.let_peers_post();
        }
        session.prefetch_posts(self.reads(), step);
        for rank in self.reads() {
            if rank != session.host.rank && !session.has_posted_alike(rank, step) {
                return false;
            }
        }
        true
    }

    /// Reads the posts, once they have arrived.
    #[inline(always)]
    pub fn finish(self) -> Result {
        let (session, host, step) = (self.session, self.session.host, self.session.last_step());
        session.prefetch_next_slot();
        if self.reads().len() == host.size {
            session.saw_all(step);
        }
        match (self.by, self.gives, self.takes) {
            (None, ..) => {
                for rank in self.reads() {
                    if let Some(block) = self.takes.block(rank).filter(|_| rank != host.rank) {
                        session.posted(rank, step).cut(self.place(rank, host.rank)).unpack_into(&block, 0);
                    }
                }
            }
            (Some(by), Memory::One(send), Memory::One(receive)) => self.reduce(by, send, receive)?,
            _ => {}
        }
        session.release();
        Ok(())
    }

    #[inline(always)]
    fn reduce(self, by: &Reducer, send: &Buffer, receive: &Buffer) -> Result {
        let host = self.session.host;
        let (operands, output) =
            (self.session.operands(self.session.last_step(), 0, host.packed(send)?), host.room_for(receive)?);
        match self.flow {
            Flow::Upwards { inclusive: false } if host.rank == 0 => return Ok(()),
            Flow::Upwards { inclusive } => by.fold_prefix(host.rank + usize::from(inclusive), operands, output)?,
            _ => by.fold(host.size, operands, output)?,
        }
        host.settle(output, receive);
        Ok(())
    }

    /// All the moves, for a rank that could not begin at once.
    pub async fn perform(self) -> Result {
        self.begin(self.session.room(self.posted_len()).await?)?;
        self.await_and_finish().await
    }

    pub async fn await_and_finish(self) -> Result {
        for rank in self.reads().filter(|rank| *rank != self.session.host.rank) {
            self.session.await_post(rank, self.session.last_step()).await?;
        }
        self.finish()
    }
}
