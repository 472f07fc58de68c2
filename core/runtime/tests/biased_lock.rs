//! Runs the biased lock's own source under `loom`, which tries every interleaving and every stale read.

#[path = "../src/lock/biased.rs"]
mod biased;

/// The pair of fences is as strong as two full ones, which is what `membarrier` promises.
mod platform {
    pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

    pub fn light_fence() {
        loom::sync::atomic::fence(Ordering::SeqCst);
    }
    pub use light_fence as heavy_fence;

    pub fn back_off(_: u32) {
        loom::thread::yield_now();
    }
}

use std::sync::Arc;

use biased::{Biased, Seat};
use loom::cell::UnsafeCell;

struct Counter {
    lock: Biased,
    count: UnsafeCell<u32>,
}

// SAFETY: this is the claim under test, and `loom` checks each access against it.
unsafe impl Sync for Counter {}

impl Counter {
    fn add(&self, thread: usize, favours: Option<&'static Seat>) -> u32 {
        let flag = self.lock.try_favoured(thread).unwrap_or_else(|| {
            let flag = self.lock.take_shared(thread);
            favours.into_iter().for_each(|seat| self.lock.favour(seat));
            flag
        });
        // SAFETY: the lock is held.
        let count = self.count.with_mut(|count| unsafe { (*count += 1, *count).1 });
        Biased::release(flag);
        count
    }
}

#[test]
fn the_favour_changes_hands_without_two_holders() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let lock = Biased::new(Default::default(), Default::default(), Default::default());
        let counter = Arc::new(Counter { lock, count: UnsafeCell::new(0) });
        let (first, second) = (Seat::new(1), Seat::new(2));
        counter.add(1, Some(first));
        let shared = counter.clone();
        let other = loom::thread::spawn(move || (shared.add(2, Some(second)), shared.add(2, Some(second))));
        counter.add(1, None);
        other.join().unwrap();
        assert_eq!(counter.add(1, None), 5);
        assert!(!counter.lock.is_wanted());
    });
}
