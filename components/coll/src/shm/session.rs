//! The three moves of a step: post, read and release.

use std::ops::Range;
use std::sync::atomic::Ordering;

use weft_plugin_api::Region;

use super::Board;
use super::face::{Counter, Head, INLINE, LINE, Label, SLOTS, Staged};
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

/// Where this rank's next post goes.
pub(crate) struct Room {
    pub(super) bytes: Region,
    staged_at: Option<Staged>,
}

/// What must happen before there is room: this counter of each peer reaches so many steps.
pub(super) struct Shortage {
    steps: u64,
    counter: fn(&Head) -> &Counter,
}

impl<'a> Session<'a> {
    #[inline]
    pub fn of(host: Circle<'a>) -> Option<Self> {
        host.board().map(|board| Self { host, board })
    }

    #[inline]
    pub fn for_reduction(host: Circle<'a>, by: &Reducer) -> Option<Self> {
        Self::of(host).filter(|session| session.holds_element(by))
    }

    /// A step of a reduction must hold at least one element for each rank.
    #[inline]
    pub(super) fn holds_element(self, by: &Reducer) -> bool {
        by.element() <= self.board.share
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

    /// The most that any step posts.
    #[inline]
    pub(super) fn capacity(self) -> usize {
        self.board.capacity
    }

    /// Its part for each edge of the topology, on the rank that has the most.
    #[inline]
    pub(super) fn share_of_edge(self) -> usize {
        self.board.share_of_edge
    }

    /// The most that a collective posts if it is to take a single step.
    #[inline(always)]
    pub(super) fn longest_short(self) -> usize {
        self.chunk().min(self.tuning().least_chunk)
    }

    /// Takes the place for `len` bytes in the next step, which must then be published.
    #[inline(always)]
    pub(super) fn try_room(self, len: usize) -> std::result::Result<Room, Shortage> {
        let (board, step) = (self.board, self.board.step.get());
        if step - board.released.get() >= SLOTS {
            return Err(Shortage { steps: step + 1 - SLOTS, counter: |head| &head.released_roughly });
        }
        if len <= INLINE {
            return Ok(Room { bytes: board.own.data(step, None), staged_at: None });
        }
        let staged_at = Some(self.try_stage(step, len)?);
        Ok(Room { bytes: board.data(self.host.rank, step, staged_at), staged_at })
    }

    #[inline]
    fn try_stage(self, step: u64, len: usize) -> std::result::Result<Staged, Shortage> {
        if let Some(shuttle) = self.board.shuttles.take() {
            return Ok(shuttle);
        }
        let mut stage = self.board.stage.borrow_mut();
        // Asking every peer costs about as much as copying a KiB for each.
        if len >> 10 >= self.host.size && stage.is_leaving_warmth(self.board.released.get()) {
            let released = |rank: usize| self.board.faces[rank].head().released.reached(0);
            self.board.released.update(|known| self.host.others().filter_map(released).fold(step, u64::min).max(known));
        }
        let offset = stage.reserve(step, len, self.board.released.get());
        let offset = offset.map_err(|steps| Shortage { steps, counter: |head| &head.released })?;
        Ok(Staged { offset, is_abroad: false })
    }

    #[inline]
    pub(super) async fn room(self, len: usize) -> Result<Room> {
        loop {
            match self.try_room(len) {
                Ok(room) => return Ok(room),
                Err(shortage) => self.await_release(shortage).await?,
            }
        }
    }

    #[inline(always)]
    pub(super) fn publish(self, room: Room) {
        let (board, agreement, step) = (self.board, &self.host.comm.agreement, self.board.step.get());
        let label = Label::new(step, agreement.number(), agreement.previous(), room.staged_at);
        board.own.publish(step, label, agreement.digest());
        board.step.set(step + 1);
        board.wake_sleepers(self.host.comm);
    }

    #[inline(always)]
    pub(super) fn prefetch_next_slot(self) {
        self.board.own.prefetch_for_post(self.board.step.get());
    }

    /// The step that this rank posted last.
    #[inline(always)]
    pub(super) fn last_step(self) -> u64 {
        self.board.step.get() - 1
    }

    /// Has `fill` write the `len` bytes that this rank gives in the next step, and returns that step.
    #[inline]
    pub(super) async fn post(self, len: usize, fill: impl FnOnce(Region) -> Result) -> Result<u64> {
        let room = self.room(len).await?;
        fill(room.bytes.cut(0..len))?;
        self.publish(room);
        Ok(self.last_step())
    }

    /// Posts a copy of `bytes`.
    #[inline]
    pub(super) fn post_copy(self, bytes: Region) -> impl Future<Output = Result<u64>> {
        self.post(bytes.len(), move |room| {
            room.pack_from(&bytes.into(), 0);
            Ok(())
        })
    }

    async fn await_release(self, Shortage { steps, counter }: Shortage) -> Result {
        let mut least = self.board.step.get();
        for rank in self.host.others() {
            let head = self.board.faces[rank].head();
            least = least.min(self.watch(rank, || counter(head).reached(steps)).await?);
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

    #[inline(always)]
    fn look(self, rank: usize, step: u64) -> Option<Label> {
        Some(self.board.faces[rank].label(step)).filter(|label| label.is_of(step))
    }

    /// Before a first look at peers that post at the same time. One that comes just too early costs their slots two journeys.
    #[inline(always)]
    pub(super) fn let_peers_post(self) {
        if !self.tuning().yields {
            self.tuning().pause.take();
        }
    }

    /// Looks for the post of `rank` for a moment, if the caller has nothing else to do.
    #[inline(always)]
    fn spin_for_post(self, rank: usize, step: u64) -> Option<Label> {
        let ShmTuning { spins, eager_spins, pause, yields, .. } = self.tuning();
        for spin in 0..if self.host.comm.agreement.is_blocking() { *spins } else { 0 } {
            match self.look(rank, step) {
                Some(label) => return Some(label),
                None if *yields => self.host.comm.runtime.give_core(),
                None if spin >= *eager_spins => pause.take(),
                None => {}
            }
        }
        self.look(rank, step)
    }

    /// Whether a post belongs to the same collective, after the same one.
    #[inline(always)]
    fn is_alike(self, rank: usize, step: u64, label: Label) -> bool {
        let agreement = &self.host.comm.agreement;
        label.age(agreement.number()) == 0
            && label.previous() == agreement.previous()
            && self.board.faces[rank].digest(step) == agreement.digest()
    }

    #[inline(always)]
    pub(super) fn has_posted_alike(self, rank: usize, step: u64) -> bool {
        self.spin_for_post(rank, step).is_some_and(|label| self.is_alike(rank, step, label))
    }

    #[inline(always)]
    pub(super) fn is_there_and_alike(self, rank: usize, step: u64) -> bool {
        self.look(rank, step).is_some_and(|label| self.is_alike(rank, step, label))
    }

    /// Waits until `rank` has posted `step`, and checks that it is in the same collective.
    #[inline]
    pub(super) async fn await_post(self, rank: usize, step: u64) -> Result {
        if self.has_posted_alike(rank, step) { Ok(()) } else { self.watch_for_post(rank, step).await }
    }

    /// The same, once a moment's wait has not been enough.
    pub(super) async fn watch_for_post(self, rank: usize, step: u64) -> Result {
        let label = self.watch(rank, || self.look(rank, step)).await?;
        if self.is_alike(rank, step, label) { Ok(()) } else { self.explain(rank, step, label) }
    }

    /// In a pipeline that `goes_on`, the writers are ahead, and their next slots can travel while this step is read.
    #[inline]
    pub(super) fn prefetch_following(self, ranks: Range<usize>, goes_on: bool) {
        self.board.faces[ranks].iter().filter(|_| goes_on).for_each(|face| face.prefetch(self.board.step.get()));
    }

    /// Lets the waits for several peers' slots overlap.
    #[inline(always)]
    pub(super) fn prefetch_posts(self, ranks: Range<usize>, step: u64) {
        if ranks.len() > 2 {
            self.board.faces[ranks].iter().for_each(|face| face.prefetch(step));
        }
    }

    #[inline]
    pub(super) async fn await_all(self, step: u64) -> Result {
        self.prefetch_posts(0..self.host.size, step);
        for rank in self.host.others() {
            self.await_post(rank, step).await?;
        }
        self.saw_all(step);
        Ok(())
    }

    /// Whoever has posted a step has finished reading those before it.
    #[inline(always)]
    pub(super) fn saw_all(self, step: u64) {
        self.board.released.update(|released| released.max(step));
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

    /// What `rank` has posted in a step that has been awaited, and whatever follows it. In a pair, it is the other.
    #[inline(always)]
    pub(super) fn posted(self, rank: usize, step: u64) -> Region {
        let staged_at = self.board.faces[rank].label(step).staged_at();
        staged_at.inspect(|&post| self.board.shuttles.note(post));
        self.board.data(rank, step, staged_at)
    }

    /// Waits for the first `len` bytes that `rank` posts.
    #[inline]
    pub(super) async fn read(self, rank: usize, step: u64, len: usize) -> Result<Region> {
        self.await_post(rank, step).await?;
        self.part(rank, step, 0, len)
    }

    /// A digest holds only a short hash of a list of counts, so a peer may have posted less than this rank's list says.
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

    #[inline(always)]
    pub(super) fn release(self) {
        self.board.release(self.host.comm);
        self.host.comm.runtime.note_activity();
    }
}
