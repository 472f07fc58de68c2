//! The words through which ranks synchronise on one rank's part of a window. They lie in shared memory.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::platform::{AtomicBool, AtomicU32, AtomicU64, spin_loop, yield_now};
use crate::wire::LockKind;

const EXCLUSIVE: u32 = u32::MAX;
/// How long to wait for the guard of the accumulates before its holder is taken to have lost its core.
const SPINS_BEFORE_YIELD: u32 = 200;

/// Keeps words that different ranks write out of each other's pair of cache lines.
#[derive(Default)]
#[repr(C, align(128))]
struct Apart<T>(T);

#[derive(Default)]
#[repr(C)]
struct Lock {
    /// The number of shared holders, or [`EXCLUSIVE`].
    holders: AtomicU32,
    /// Bit `rank % 64` is set for each rank that may be asleep, waiting for the lock.
    waiters: AtomicU64,
}

#[derive(Default)]
#[repr(C)]
pub struct Control {
    lock: Apart<Lock>,
    accumulating: Apart<AtomicBool>,
    /// For each round of the barrier, how many barriers that round's one sender has reached.
    arrivals: Apart<[AtomicU32; 32]>,
}

impl Control {
    /// Shared holders never wait for an exclusive request, so no order of requests can make a cycle by itself.
    #[inline]
    pub fn try_lock(&self, kind: LockKind) -> bool {
        let taken = |holders| match kind {
            LockKind::Shared => (holders != EXCLUSIVE).then(|| holders + 1),
            LockKind::Exclusive => (holders == 0).then_some(EXCLUSIVE),
        };
        // Pairs with the update in `unlock`.
        self.lock.0.holders.fetch_update(SeqCst, SeqCst, taken).is_ok()
    }

    /// As [`Self::try_lock`], and after a failure the next `unlock` names `rank` among the waiters.
    pub fn try_lock_or_wait(&self, kind: LockKind, rank: u32) -> bool {
        let (waiters, bit) = (&self.lock.0.waiters, waiter_bit(rank));
        if waiters.load(SeqCst) & bit == 0 {
            waiters.fetch_or(bit, SeqCst);
        }
        self.try_lock(kind)
    }

    /// Returns the [`waiter_bit`] of each rank to wake.
    #[inline]
    pub fn unlock(&self, kind: LockKind) -> u64 {
        let Lock { holders, waiters } = &self.lock.0;
        let held = if kind == LockKind::Shared { 1 } else { EXCLUSIVE };
        let is_free = holders.fetch_sub(held, SeqCst) == held;
        if is_free && waiters.load(SeqCst) != 0 { waiters.swap(0, SeqCst) } else { 0 }
    }

    /// Runs `update`, which must not wait, while nobody else accumulates into this rank's memory.
    ///
    /// One guard costs what one atomic instruction does, and then covers every type, operation and alignment, vector
    /// kernels, and the target's own handler.
    #[inline(always)]
    pub fn atomically<R>(&self, update: impl FnOnce() -> R) -> R {
        // Pairs with the store below, and also keeps the update's loads behind this rank's earlier puts.
        while self.accumulating.0.compare_exchange(false, true, SeqCst, Relaxed).is_err() {
            self.await_other_update();
        }
        let result = update();
        self.accumulating.0.store(false, Release);
        result
    }

    #[cold]
    fn await_other_update(&self) {
        for _ in 0..SPINS_BEFORE_YIELD {
            if !self.accumulating.0.load(Relaxed) {
                return;
            }
            spin_loop();
        }
        yield_now();
    }

    /// Says that this round's sender has reached barrier number `barrier`.
    #[inline]
    pub fn arrive(&self, round: u8, barrier: u32) {
        // Pairs with the load in `arrivals`.
        self.arrivals.0[usize::from(round % 32)].store(barrier, Release);
    }

    #[inline]
    pub fn arrivals(&self, round: u8) -> u32 {
        self.arrivals.0[usize::from(round % 32)].load(Acquire)
    }
}

pub fn waiter_bit(rank: u32) -> u64 {
    1 << (rank % 64)
}
