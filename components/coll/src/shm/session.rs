//! The three moves of a step: post, read and release.

use std::sync::atomic::{AtomicU64, Ordering};

use weft_plugin_api::Region;

use super::Board;
use super::face::{Head, INLINE, LINE, Label, SLOTS};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::tuning::ShmTuning;
use crate::{Cause, Error, Reducer, Result};

/// The boards of a host, during one collective.
#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub(super) host: Circle<'a>,
    board: &'a Board,
}

impl<'a> Session<'a> {
    #[inline]
    pub fn of(host: Circle<'a>) -> Option<Self> {
        host.board().map(|board| Self { host, board })
    }

    /// A step must hold at least one element for each rank.
    #[inline]
    pub fn for_reduction(host: Circle<'a>, by: &Reducer) -> Option<Self> {
        Self::of(host).filter(|session| by.element() <= session.board.share)
    }

    #[inline]
    pub(super) fn tuning(self) -> &'a ShmTuning {
        &self.host.tuning().shm
    }

    #[inline]
    pub(super) fn has_many_ranks(self) -> bool {
        self.host.size >= self.tuning().many_ranks
    }

    /// The most that a step posts when all ranks read all of it. A crowded host pays for each step.
    #[inline]
    pub(super) fn chunk(self) -> usize {
        if self.host.crowded { self.board.capacity } else { self.board.capacity.min(self.tuning().chunk) }
    }

    /// The same when each rank reads a part of its own.
    #[inline]
    pub(super) fn share(self) -> usize {
        self.board.share.min(self.chunk())
    }

    /// The same when readers work while the writer does: short enough that they start early.
    #[inline]
    pub(super) fn pipeline_chunk(self, len: usize) -> usize {
        const STAGES: usize = 8;
        const LONGEST_STAGE: usize = 128 << 10;
        let early = (len / STAGES).next_multiple_of(LINE).max(self.tuning().least_chunk);
        if self.host.crowded { self.chunk() } else { self.chunk().min(early).min(LONGEST_STAGE) }
    }

    /// The longest block that an exchange posts, beside its entry in the table.
    #[inline]
    pub fn block_limit(self) -> usize {
        let fits = self.board.share.saturating_sub(2 * size_of::<u32>() + LINE);
        if self.host.crowded { fits } else { fits.min(self.tuning().block) }
    }

    /// Has `fill` write the `len` bytes that this rank gives in the next step, and returns that step.
    #[inline]
    pub(super) async fn post(self, len: usize, fill: impl FnOnce(Region) -> Result) -> Result<u64> {
        let (board, agreement) = (self.board, &self.host.comm.agreement);
        let step = board.step.get();
        if step - board.released.get() >= SLOTS {
            self.await_release(step + 1 - SLOTS, |head| &head.released_roughly.0).await?;
        }
        let mut staged_at = None;
        while len > INLINE && staged_at.is_none() {
            let reserved = board.stage.borrow_mut().reserve(step, len, board.released.get());
            match reserved {
                Ok(offset) => staged_at = Some(offset),
                Err(steps) => self.await_release(steps, |head| &head.released.0).await?,
            }
        }
        fill(board.own.data(step, staged_at).cut(0..len))?;
        board.own.publish(
            step,
            Label::new(step, agreement.number(), agreement.previous(), staged_at),
            agreement.digest(),
        );
        board.step.set(step + 1);
        board.wake_sleepers(self.host.comm);
        Ok(step)
    }

    /// Posts a copy of `bytes`.
    #[inline]
    pub(super) fn post_copy(self, bytes: Region) -> impl Future<Output = Result<u64>> {
        self.post(bytes.len(), move |room| {
            room.pack_from(&bytes.into(), 0);
            Ok(())
        })
    }

    async fn await_release(self, steps: u64, counter: fn(&Head) -> &AtomicU64) -> Result {
        let mut least = self.board.step.get();
        for rank in self.host.others() {
            let head = self.board.faces[rank].head();
            let released = || Some(counter(head).load(Ordering::Acquire)).filter(|released| *released >= steps);
            least = least.min(self.watch(rank, released).await?);
        }
        self.board.released.set(least);
        Ok(())
    }

    /// Waits for something on the board of `rank`.
    #[inline]
    fn watch<T>(self, rank: usize, mut ready: impl FnMut() -> Option<T>) -> impl Future<Output = Result<T>> {
        let mut looks = 0;
        self.host.comm.wait_for(self.host.member(rank), move || {
            let found = ready();
            if found.is_none() {
                looks += 1;
                let awaited = &self.board.faces[rank].head().awaited.0;
                if looks >= self.tuning().patience && awaited.load(Ordering::Relaxed) == 0 {
                    awaited.store(1, Ordering::SeqCst);
                }
                let comm = self.host.comm;
                if comm.runtime.stalled() {
                    comm.runtime.note_awaited(comm.team.context, comm.peer(self.host.member(rank)));
                }
            }
            found
        })
    }

    /// Waits until `rank` has posted `step`, and checks that it is in the same collective.
    #[inline]
    pub(super) async fn await_post(self, rank: usize, step: u64) -> Result {
        let (face, agreement) = (self.board.faces[rank], &self.host.comm.agreement);
        let posted = || Some(face.label(step)).filter(|label| label.is_of(step));
        let spins = if agreement.is_blocking() { self.tuning().spins } else { 0 };
        let label = match (0..=spins).find_map(|_| posted()) {
            Some(label) => label,
            None => self.watch(rank, posted).await?,
        };
        let alike = label.age(agreement.number()) == 0 && label.previous() == agreement.previous();
        if alike && face.digest(step) == agreement.digest() { Ok(()) } else { self.explain(rank, step, label) }
    }

    #[inline]
    pub(super) async fn await_all(self, step: u64) -> Result {
        if self.host.size > 2 {
            self.host.others().for_each(|rank| self.board.faces[rank].prefetch(step));
        }
        for rank in self.host.others() {
            self.await_post(rank, step).await?;
        }
        // Whoever has posted a step has finished reading those before it.
        self.board.released.update(|released| released.max(step));
        Ok(())
    }

    #[cold]
    fn explain(self, rank: usize, step: u64, label: Label) -> Result {
        let (comm, other, theirs) = (self.host.comm, self.host.member(rank), self.board.faces[rank].digest(step));
        let (number, mine) = (comm.agreement.number(), comm.agreement.digest());
        let age = label.age(number);
        comm.compare(number.wrapping_add_signed(-i64::from(age)), other, theirs)?;
        // A collective that failed on either side has been reported.
        if age == 0 && (label.previous() == 0 || comm.agreement.previous() == 0) {
            return Ok(());
        }
        if let Some(before) = step.checked_sub(1) {
            self.board.compare_past(self.host, rank, before)?;
        }
        let me = comm.team.rank;
        let sides = format_args!("rank {me} is in {mine} and {other} in {theirs}, but they differed in an earlier one");
        Err(Error::disagreement(Cause::Call, number, sides))
    }

    /// What `rank` has posted in a step that has been awaited, and whatever follows it.
    #[inline]
    pub(super) fn posted(self, rank: usize, step: u64) -> Region {
        let face = self.board.faces[rank];
        face.data(step, face.label(step).staged_at())
    }

    /// Waits for the first `len` bytes that `rank` posts.
    #[inline]
    pub(super) async fn read(self, rank: usize, step: u64, len: usize) -> Result<Region> {
        self.await_post(rank, step).await?;
        self.part(rank, step, 0, len)
    }

    /// A digest holds only the sum of a list of counts, so a peer may have posted less than this rank's list says.
    #[inline]
    pub(super) fn part(self, rank: usize, step: u64, offset: usize, len: usize) -> Result<Region> {
        self.posted(rank, step).part(offset, len).ok_or_else(|| {
            let (agreement, me) = (&self.host.comm.agreement, self.host.comm.team.rank);
            let sides = format_args!(
                "in {}, rank {me} and {} give different counts",
                agreement.digest(),
                self.host.member(rank)
            );
            Error::disagreement(Cause::TooShort, agreement.number(), sides)
        })
    }

    #[inline]
    pub(super) fn release(self) {
        self.board.release(self.host.comm);
        self.host.comm.runtime.note_activity();
    }
}
