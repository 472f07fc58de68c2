//! Synchronisation without the target: locks and flushes.

use weft_runtime::Awaited;

use crate::control::waiter_bit;
use crate::window::{Claim, Epoch, Way, Window, outside_epoch};
use crate::wire::{LockKind, Message};
use crate::{Cause, Error, Result};

impl Window {
    /// Returns once the lock is held. Without `checked`, the program vouches that nobody contends for it.
    pub fn lock(&self, rank: u32, kind: LockKind, checked: bool) -> Result {
        if self.epoch.get() != Epoch::Locks {
            self.check_between_epochs()?;
        }
        let target = self.target(rank);
        ensure!(target.claim.get() == Claim::None, Sync, "rank {rank} is locked already: call MPI_Win_unlock first");
        // Another thread may end its own epoch while this one waits, so the window's is set afterwards.
        match checked {
            true => self.acquire(rank, kind)?,
            false => target.claim.set(Claim::UncheckedLock),
        }
        self.epoch.set(Epoch::Locks);
        self.open(rank).map(drop)
    }

    /// A lock that takes frames is asked for by the first access to its rank, so a large job pays only for its use.
    pub fn lock_all(&self, checked: bool) -> Result {
        self.check_between_epochs()?;
        self.epoch.set(Epoch::LockAll { checked });
        let own = self.exposure().rank;
        let at_once = if checked && (self.locks_in_place || self.is_shared) { 0..self.size() } else { own..own + 1 };
        at_once.into_iter().try_for_each(|rank| self.open(rank).map(drop))
    }

    /// Returns once this process holds the lock, whichever of its threads asked for it.
    pub(crate) fn acquire(&self, rank: u32, kind: LockKind) -> Result {
        let claim = &self.target(rank).claim;
        let lock = || Awaited::Lock(self.target(rank).address.peer);
        if self.locks_in_place {
            let control = self.control(rank)?;
            if claim.get() == Claim::None && !control.try_lock(kind) {
                let own = self.exposure().rank;
                self.runtime().wait_named(lock, || claim.get() != Claim::None || control.try_lock_or_wait(kind, own));
            }
            claim.set(Claim::Lock(kind));
            return Ok(());
        }
        let grants = &self.outbound(rank).grants;
        if claim.replace(Claim::Lock(kind)) == Claim::None {
            grants.expect();
            self.notify(rank, Message::Lock(kind));
        }
        self.runtime().wait_named(lock, || grants.is_even());
        Ok(())
    }

    fn release(&self, rank: u32) -> Result {
        match self.target(rank).claim.replace(Claim::None) {
            Claim::Lock(kind) if self.locks_in_place => {
                let waiters = self.control(rank)?.unlock(kind);
                if waiters != 0 {
                    self.wake(waiters);
                }
            }
            Claim::Lock(kind) => self.notify(rank, Message::Unlock(kind)),
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn wake(&self, waiters: u64) {
        for rank in (0..self.size()).filter(|&rank| waiters & waiter_bit(rank) != 0) {
            self.runtime().wake(self.target(rank).address.peer);
        }
    }

    pub fn unlock(&self, rank: u32) -> Result {
        let (epoch, target) = (self.epoch.get(), self.target(rank));
        ensure!(epoch == Epoch::Locks, Sync, "MPI_Win_lock was not called for rank {rank}: {}", epoch.describe());
        let completed = match target.way.get() {
            Way::Closed => return Err(outside_epoch(epoch, rank)),
            Way::Direct(_) => Ok(()),
            Way::Frames => self.complete_frames(&[rank], true),
        };
        target.way.set(Way::Closed);
        self.opened.borrow_mut().retain(|&opened| opened != rank);
        if self.opened.borrow().is_empty() {
            self.epoch.set(Epoch::None);
        }
        let released = self.release(rank);
        // After the release, since this may give the core away.
        self.osc.complete_mapped();
        completed.and(released)
    }

    pub fn unlock_all(&self) -> Result {
        let epoch = self.epoch.get();
        ensure!(matches!(epoch, Epoch::LockAll { .. }), Sync, "MPI_Win_lock_all was not called: {}", epoch.describe());
        let completed = self.complete_all_frames(true);
        let locked = self.opened.take();
        let released = locked.iter().try_for_each(|&rank| self.release(rank));
        self.opened.replace(locked);
        self.close_all(Epoch::None);
        self.osc.complete_mapped();
        completed.and(released)
    }

    #[inline(always)]
    fn check_passive(&self) -> Result {
        if self.epoch.get().is_passive() { Ok(()) } else { Err(not_passive(self.epoch.get())) }
    }

    /// Completes the accesses to `rank` here, and with `at_target` there too.
    #[inline(always)]
    pub fn flush(&self, rank: u32, at_target: bool) -> Result {
        self.check_passive()?;
        match self.target(rank).way.get() {
            Way::Frames => self.complete_frames(&[rank], at_target)?,
            Way::Closed if self.epoch.get() == Epoch::Locks => return Err(outside_epoch(Epoch::Locks, rank)),
            _ => {}
        }
        self.osc.complete_mapped();
        Ok(())
    }

    pub fn flush_all(&self, at_targets: bool) -> Result {
        self.check_passive()?;
        self.osc.complete_mapped();
        self.complete_all_frames(at_targets)
    }
}

#[cold]
fn not_passive(epoch: Epoch) -> Error {
    Error::new(Cause::Sync, format_args!("a flush needs MPI_Win_lock or MPI_Win_lock_all, but {}", epoch.describe()))
}
