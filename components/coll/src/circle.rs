//! The ranks that one algorithm runs among, and its messages.

use std::ops::Deref;

use weft_plugin_api::{Buffer, Region};
use weft_runtime::{Mode, Transfer};

use crate::agreement::Member;
use crate::digest::Digest;
use crate::memory::Bytes;
use crate::places::Roster;
use crate::shm::Board;
use crate::tuning::{Algorithm, Chooser, Tuning};
use crate::{Blocks, Communicator, Result};

/// A [`Roster`] during its communicator's current collective.
#[derive(Clone, Copy)]
pub(crate) struct Circle<'a> {
    pub comm: &'a Communicator,
    roster: &'a Roster,
}

impl Deref for Circle<'_> {
    type Target = Roster;

    #[inline]
    fn deref(&self) -> &Roster {
        self.roster
    }
}

/// A transfer that [`Circle::finish`] waits for.
pub(crate) struct Pending {
    transfer: Transfer,
    other: Member,
    /// The length, for a receive.
    expected: Option<usize>,
}

impl<'a> Circle<'a> {
    #[inline]
    pub fn new(comm: &'a Communicator, roster: &'a Roster) -> Self {
        Self { comm, roster }
    }

    /// The local group.
    #[inline]
    pub fn whole(comm: &'a Communicator) -> Self {
        Self::new(comm, &comm.places.whole)
    }

    /// The ranks of the local group on this host.
    pub fn host(comm: &'a Communicator) -> Self {
        Self::new(comm, comm.places.host())
    }

    /// A number above every rank that sends or receives.
    pub fn round(self) -> usize {
        if self.remote { self.size.max(self.comm.team.members.len()) } else { self.size }
    }

    #[inline]
    pub fn member(self, rank: usize) -> Member {
        Member { rank: self.at(rank), remote: self.remote }
    }

    #[inline]
    pub fn after(self, distance: usize) -> usize {
        let rank = self.rank + distance;
        if rank < self.size { rank } else { rank - self.size }
    }

    pub fn before(self, distance: usize) -> usize {
        self.after(self.size - distance)
    }

    /// Every rank but this one, starting with the next.
    #[inline]
    pub fn others(self) -> impl Iterator<Item = usize> {
        (1..self.size).map(move |distance| self.after(distance))
    }

    #[inline]
    pub fn board(self) -> Option<&'a Board> {
        self.comm.board.get().filter(|_| self.on_host)
    }

    #[inline]
    pub fn tuning(self) -> &'a Tuning {
        &self.comm.framework.tuning
    }

    pub fn choose(self, chooser: Chooser, bytes: usize) -> Algorithm {
        self.tuning().choose(chooser, bytes, self.size, self.crowded)
    }

    /// Memory that lasts to the end of the collective.
    pub fn scratch(self, len: usize) -> Result<Region> {
        self.comm.scratch.take(len)
    }

    /// Where the packed bytes for `data` can be put together. [`Self::settle`] brings them home.
    #[inline(always)]
    pub fn room_for(self, data: &Buffer) -> Result<Region> {
        data.region().map_or_else(|| self.scratch(data.len()), Ok)
    }

    #[inline(always)]
    pub fn settle(self, room: Region, data: &Buffer) {
        if data.region().is_none() {
            room.unpack_into(data, 0);
        }
    }

    /// `data` itself, or a packed copy.
    #[inline(always)]
    pub fn packed(self, data: &Buffer) -> Result<Region> {
        let room = self.room_for(data)?;
        if data.region().is_none() {
            room.pack_from(data, 0);
        }
        Ok(room)
    }

    /// Moves the block that this rank gives to itself, unless it is in place.
    #[inline(always)]
    pub fn copy_own(self, from: Option<Buffer>, to: Option<Buffer>) -> Result {
        if let (Some(from), Some(to)) = (from, to) {
            self.comm.compare_lens(self.member(self.rank), from.len(), to.len())?;
            if from.base() != to.base() || from.region().is_none() || to.region().is_none() {
                to.copy_from(&from);
            }
        }
        Ok(())
    }

    /// The same for the edges of a topology that lead from this rank to itself.
    #[inline(always)]
    pub fn copy_loops(self, send: &Blocks, receive: &Blocks) -> Result {
        let mut loops = self.comm.graph.loops.iter();
        loops.try_for_each(|&(from, to)| self.copy_own(Some(send.block(from)), Some(receive.block(to))))
    }

    /// Gives nothing if the send is already complete.
    pub fn start_send(self, to: usize, data: &Buffer) -> Option<Pending> {
        let (runtime, other) = (&self.comm.runtime, self.member(to));
        let header = self.comm.header(other);
        let mode = if self.comm.agreement.is_blocking() { Mode::Attended } else { Mode::Standard };
        let pending = || Pending { transfer: runtime.send(&header, mode, data), other, expected: None };
        (!runtime.try_send(&header, data)).then(pending)
    }

    pub fn start_receive(self, from: usize, into: &Buffer) -> Pending {
        let other = self.member(from);
        let transfer = self.comm.runtime.receive(&self.comm.envelope(other), into);
        Pending { transfer, other, expected: Some(into.len()) }
    }

    pub async fn finish(self, pending: Pending) -> Result {
        let outcome = self.comm.wait_for(pending.other, || pending.transfer.test()).await?;
        let Some(expected) = pending.expected else { return Ok(()) };
        self.comm.compare(self.comm.agreement.number(), pending.other, Digest(outcome.stamp))?;
        self.comm.compare_lens(pending.other, outcome.len, expected)
    }

    pub async fn send(self, to: usize, data: &Buffer) -> Result {
        match self.start_send(to, data) {
            Some(pending) => self.finish(pending).await,
            None => Ok(()),
        }
    }

    pub async fn receive(self, from: usize, into: &Buffer) -> Result {
        self.finish(self.start_receive(from, into)).await
    }

    /// Sends and receives at once.
    pub async fn swap(self, to: usize, data: &Buffer, from: usize, into: &Buffer) -> Result {
        let sending = self.start_send(to, data);
        self.receive(from, into).await?;
        match sending {
            Some(pending) => self.finish(pending).await,
            None => Ok(()),
        }
    }
}
