//! A lock that one thread at a time can take without an atomic instruction.
//!
//! The favoured thread raises a flag of its own and checks that it is still favoured. Any other thread takes a
//! spin lock, withdraws the favour, forces a barrier on every core, and waits for that flag to fall. This is
//! Dekker's protocol with the whole cost of the fence on the rare side.

use super::platform::{AtomicBool, AtomicPtr, AtomicUsize, Ordering, back_off, heavy_fence, light_fence};

/// One thread's flag. It is never freed, since a thread that lost the favour may still write to it.
#[repr(align(64))]
pub struct Seat {
    thread: usize,
    inside: AtomicBool,
}

impl Seat {
    pub fn new(thread: usize) -> &'static Self {
        Box::leak(Box::new(Self { thread, inside: AtomicBool::new(false) }))
    }
}

pub struct Biased {
    favoured: AtomicPtr<Seat>,
    shared: AtomicBool,
    contenders: AtomicUsize,
}

impl Biased {
    /// Takes cleared atomics from the caller, since `loom`'s cannot be made in a constant.
    pub const fn new(favoured: AtomicPtr<Seat>, shared: AtomicBool, contenders: AtomicUsize) -> Self {
        Self { favoured, shared, contenders }
    }

    /// Takes the lock if `thread` is favoured, and gives the flag to lower.
    #[inline(always)]
    pub fn try_favoured(&self, thread: usize) -> Option<&AtomicBool> {
        // Pairs with the store in `favour`.
        let favoured = self.favoured.load(Ordering::Acquire);
        // SAFETY: seats are never freed.
        let seat = unsafe { favoured.as_ref() }.filter(|seat| seat.thread == thread)?;
        seat.inside.store(true, Ordering::Relaxed);
        // Pairs with the heavy fence in `take_shared`: one side sees the other's store.
        light_fence();
        if self.favoured.load(Ordering::Relaxed) == favoured {
            return Some(&seat.inside);
        }
        seat.inside.store(false, Ordering::Release);
        None
    }

    /// Takes the lock from any thread, which leaves none favoured, and gives the flag to lower.
    pub fn take_shared(&self, thread: usize) -> &AtomicBool {
        let try_take = || {
            !self.shared.load(Ordering::Relaxed)
                && self.shared.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
        };
        if !try_take() {
            self.contend(try_take);
        }
        // SAFETY: seats are never freed.
        if let Some(seat) = unsafe { self.favoured.load(Ordering::Relaxed).as_ref() } {
            self.favoured.store(std::ptr::null_mut(), Ordering::Relaxed);
            if seat.thread != thread {
                heavy_fence();
                // Pairs with the store in `release`.
                self.contend(|| !seat.inside.load(Ordering::Acquire));
            }
        }
        &self.shared
    }

    fn contend(&self, mut won: impl FnMut() -> bool) {
        self.contenders.fetch_add(1, Ordering::Relaxed);
        let mut tries = 0;
        while !won() {
            back_off(tries);
            tries = tries.saturating_add(1);
        }
        self.contenders.fetch_sub(1, Ordering::Relaxed);
    }

    /// Favours the caller's own seat. It holds the lock through `take_shared`.
    pub fn favour(&self, seat: &'static Seat) {
        self.favoured.store(std::ptr::from_ref(seat).cast_mut(), Ordering::Release);
    }

    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.contenders.load(Ordering::Relaxed) != 0
    }

    #[inline(always)]
    pub fn release(flag: &AtomicBool) {
        flag.store(false, Ordering::Release);
    }
}
