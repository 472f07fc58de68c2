//! A cache line that two ranks hand back and forth with a short frame in it.
//!
//! A frame in a ring costs its slot two journeys between cores: the writer takes the line from the waiting reader, and
//! the reader takes it back. An answer that is written into the line in which the question came costs one.
//!
//! Only the holder may write, and sending hands the baton over. Its frame names the ring position that it goes before.

use std::cell::Cell;

use weft_plugin_api::prefetch;

use crate::platform::{Ordering, word_at};
use crate::ring::{INLINE, Mark, Reader, Reservation, WORD};

/// The top bits of the line's first word say who wrote it. No length of a short frame reaches them.
const SIDES: u64 = 3 << 62;

/// The baton lies beside the ring that the guest writes and the host reads. The guest holds it first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host = 1,
    Guest = 2,
}

/// Where a sender's next frame is.
#[derive(Clone, Copy)]
pub enum Found {
    InSlot(Mark),
    InBaton(Mark),
}

impl Found {
    #[inline(always)]
    pub fn next(ring: &Reader, baton: Option<&Baton>) -> Option<Self> {
        // In this order, whoever sees a frame in the ring also sees the baton that was sent before it.
        let in_slot = ring.peek();
        baton.and_then(|baton| baton.peek(ring.stamp())).map(Self::InBaton).or(in_slot.map(Self::InSlot))
    }
}

pub struct Baton {
    line: *mut u8,
    /// This side's bits in [`SIDES`].
    own: u64,
    held: Cell<bool>,
    is_just_sent: Cell<bool>,
}

impl Baton {
    /// # Safety
    /// `line` is a cache line of shared memory that outlives the baton. It was zero before either side had it.
    pub unsafe fn new(line: *mut u8, side: Side) -> Self {
        Self { line, own: (side as u64) << 62, held: Cell::new(side == Side::Guest), is_just_sent: Cell::new(false) }
    }

    /// Reserves for a frame that fits a slot and goes before the ring's frame of this `stamp`, if this side holds it.
    #[inline(always)]
    pub fn reserve(&self, mark: Mark, stamp: u32) -> Option<Reservation> {
        debug_assert!(mark.len as usize <= INLINE);
        let reservation = || Reservation::new(self.line, self.line.wrapping_add(WORD), mark.word(stamp) | self.own);
        self.held.replace(false).then(reservation).inspect(|_| self.is_just_sent.set(true))
    }

    /// True once after each send.
    #[inline(always)]
    pub fn was_just_sent(&self) -> bool {
        self.is_just_sent.get() && self.is_just_sent.take()
    }

    /// The other side's frame, if it goes before the ring's frame of this `stamp`.
    #[inline(always)]
    pub fn peek(&self, stamp: u32) -> Option<Mark> {
        if self.held.get() {
            return None;
        }
        // The line then arrives ready for the answer.
        prefetch::for_writing(self.line);
        // SAFETY: by the contract of `new`. Pairs with the store in `Reservation::commit`.
        let word = unsafe { word_at(self.line) }.load(Ordering::Acquire);
        (word as u32 == stamp && word & SIDES == self.own ^ SIDES).then(|| Mark::from_word(word & !SIDES))
    }

    /// Takes the baton with the frame that `peek` found. The bytes stay until the next `reserve`.
    #[inline(always)]
    pub fn take(&self, mark: Mark) -> &[u8] {
        self.held.set(true);
        // SAFETY: the bytes lie in the line, which the other side has handed over.
        unsafe { std::slice::from_raw_parts(self.line.add(WORD), (mark.len as usize).min(INLINE)) }
    }

    /// For the host, once the guest has left: the line is ready for another pair, and this one never holds it again.
    pub fn retire(&self) {
        self.held.set(false);
        // SAFETY: by the contract of `new`.
        unsafe { word_at(self.line) }.store(0, Ordering::Relaxed);
    }
}
