//! Synchronisation in which the target takes part: fence, post-start-complete-wait, and the end of a window.

use weft_runtime::Awaited;

use crate::memory::Memory;
use crate::window::{Claim, Epoch, Reach, Window};
use crate::wire::Message;
use crate::{Cause, Error, Result};

/// The two counts of [`Window::meet`] are those of rounds that no barrier of two ranks has.
const PAIR_ROUNDS: u8 = 2;

impl Window {
    /// Ends the epoch of the last fence, and with `opens` begins another.
    pub fn fence(&self, opens: bool) -> Result {
        if self.epoch.get() != Epoch::Fence {
            self.check_between_epochs()?;
        }
        self.check_not_posted()?;
        // In a pair the barrier's one frame follows the writes, and nobody else could overtake them. But only a
        // confirmation brings a dynamic window's refusals.
        let order_suffices = self.size() == 2 && matches!(self.exposure().memory, Memory::Fixed(_));
        let completed = self.complete_all_frames(!order_suffices);
        self.close_all(if opens { Epoch::Fence } else { Epoch::None });
        if self.is_mapped_pair { self.meet() } else { self.barrier() }.and(completed)
    }

    /// A barrier for two, in one cache line of rank 0's: it then travels once each way, where two lines travel twice.
    /// It cannot be a window's last, since rank 0 does not learn when the other has stopped looking.
    fn meet(&self) -> Result {
        let (rank, control) = (self.exposure().rank as u8, self.control(0)?);
        let (peer, number) = (self.target(u32::from(1 - rank)).address.peer, self.meetings.get().wrapping_add(1));
        self.meetings.set(number);
        control.arrive(PAIR_ROUNDS + rank, number);
        self.runtime().wake(peer);
        let has_arrived = || control.arrivals(PAIR_ROUNDS + 1 - rank).wrapping_sub(number) <= 1;
        self.runtime().wait_named(|| Awaited::Window(peer), has_arrived);
        self.runtime().note_activity();
        Ok(())
    }

    /// A dissemination barrier. A step takes the way that data takes to its receiver, so it never overtakes data.
    fn barrier(&self) -> Result {
        let (own, size) = (self.exposure(), self.size());
        let number = self.barriers.get().wrapping_add(1);
        self.barriers.set(number);
        for round in 0..size.next_power_of_two().ilog2() as u8 {
            let next = (own.rank + (1 << round)) % size;
            let target = self.target(next);
            if target.near && !matches!(target.reach, Reach::Remote) {
                // Once it has the signal it may finalize, so the route is found first.
                self.runtime().connect(target.address.peer);
                self.control(next)?.arrive(round, number);
                self.runtime().wake(target.address.peer);
            } else {
                self.send_arrival(next, round);
            }
            // The sender may be one barrier ahead.
            let sender = || Awaited::Window(self.target((own.rank + size - (1 << round)) % size).address.peer);
            self.runtime().wait_named(sender, || own.control.arrivals(round).wrapping_sub(number) <= 1);
            self.runtime().note_activity();
        }
        Ok(())
    }

    fn check_not_posted(&self) -> Result {
        ensure!(self.posted.borrow().is_none(), Sync, "the epoch of MPI_Win_post must end first: call MPI_Win_wait");
        Ok(())
    }

    /// Exposes the window to `origins`. Without `checked`, the program vouches that they have not started.
    pub fn post(&self, origins: Vec<u32>, checked: bool) -> Result {
        self.check_not_posted()?;
        for &rank in &origins {
            self.link(rank).inbound.completions.expect();
            if checked {
                self.notify(rank, Message::Post);
            }
        }
        self.posted.replace(Some(origins));
        Ok(())
    }

    /// Begins an access epoch. It is the first access to each target that waits for the target's post.
    pub fn start(&self, targets: Vec<u32>, checked: bool) -> Result {
        self.check_between_epochs()?;
        for &rank in &targets {
            self.target(rank).claim.set(Claim::Started);
            if checked {
                self.outbound(rank).posts.expect();
            }
        }
        self.epoch.set(Epoch::Start);
        self.started.replace(targets.clone());
        // Loads and stores cannot be held back.
        targets.into_iter().filter(|_| self.is_shared).try_for_each(|rank| self.open(rank).map(drop))
    }

    pub fn complete(&self) -> Result {
        let epoch = self.epoch.get();
        ensure!(epoch == Epoch::Start, Sync, "MPI_Win_start was not called: {}", epoch.describe());
        let completed = self.complete_all_frames(matches!(self.exposure().memory, Memory::Attached(_)));
        for rank in self.started.take() {
            self.target(rank).claim.set(Claim::None);
            self.notify(rank, Message::Complete);
        }
        self.close_all(Epoch::None);
        completed
    }

    /// Ends the exposure epoch if every origin has completed; with `waits`, once they have.
    pub fn end_exposure(&self, waits: bool) -> Result<bool> {
        let origins = self.posted.take().ok_or_else(|| Error::new(Cause::Sync, "MPI_Win_post was not called"))?;
        let mut rest = origins.iter().peekable();
        let has_completed = |rank| self.link(rank).inbound.completions.is_even();
        let mut all_completed = || {
            while rest.next_if(|&&rank| has_completed(rank)).is_some() {}
            rest.peek().is_none()
        };
        if waits {
            for &rank in &origins {
                self.runtime().wait_named(|| Awaited::Window(self.target(rank).address.peer), || has_completed(rank));
            }
        } else if !all_completed() && !self.runtime().progress_until(all_completed) {
            self.posted.replace(Some(origins));
            return Ok(false);
        }
        Ok(true)
    }

    /// Fails while an epoch is open.
    pub fn check_idle(&self) -> Result {
        self.check_between_epochs().and_then(|()| self.check_not_posted())
    }

    /// Collective. Afterwards no rank touches this one's memory and no frame is on its way, so it may be dropped.
    pub fn retire(&self) -> Result {
        let exposure = self.exposure();
        let ranks: Vec<_> = exposure.linked().filter(|&rank| self.outbound(rank).unconfirmed_frames.get()).collect();
        ranks.iter().for_each(|&rank| self.ask_confirmation(rank));
        let completed = self.complete_frames(&ranks, false);
        self.barrier().and(completed)
    }
}
