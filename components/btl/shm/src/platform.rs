//! What rings and batons need from the machine. The `loom` test puts its own in this module's place.

pub use std::sync::atomic::{AtomicU64, Ordering};

/// How many frames a ring holds. A power of two.
pub const SLOTS: u32 = 256;

/// # Safety
/// `place` is aligned shared memory that outlives the reference, and is only ever used as this atomic.
#[inline(always)]
pub unsafe fn word_at<'a>(place: *mut u8) -> &'a AtomicU64 {
    // SAFETY: by this function's contract.
    unsafe { AtomicU64::from_ptr(place.cast()) }
}
