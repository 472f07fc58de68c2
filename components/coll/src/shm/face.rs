//! How a board lies in shared memory.

use std::cell::UnsafeCell;

use weft_plugin_api::{Region, prefetch};

use super::platform::{AtomicU64, Ordering};
use crate::digest::Digest;
use crate::memory::Bytes;

pub(super) const SLOTS: u64 = 64;
/// The data that fits in a slot. The first 48 bytes share a cache line with the label.
pub(super) const INLINE: usize = 112;
/// Data on the stage starts at a multiple of this.
pub(super) const LINE: usize = 64;
/// A block of this length starts on a cache line, so that it is written in whole lines.
pub(super) const WORTH_ALIGNING: usize = 768;
/// The bytes before the stage.
pub(super) const HEAD: usize = size_of::<Head>();

/// Has a pair of cache lines to itself, since processors fetch them together.
#[repr(C, align(128))]
pub(super) struct Counter(pub AtomicU64);

impl Counter {
    /// Says that the owner has finished reading so many steps.
    #[inline(always)]
    pub fn release(&self, steps: u64) {
        self.0.store(steps, Ordering::Release);
    }

    /// The steps that the owner has released, if they are at least `steps`. Their places may then be written again.
    #[inline(always)]
    pub fn reached(&self, steps: u64) -> Option<u64> {
        Some(self.0.load(Ordering::Acquire)).filter(|released| *released >= steps)
    }
}

#[repr(C, align(128))]
struct Slot {
    /// A [`Label`], stored last. Its release pairs with the acquire in [`Face::label`].
    label: AtomicU64,
    digest: AtomicU64,
    data: UnsafeCell<[u8; INLINE]>,
}

#[repr(C)]
pub(super) struct Head {
    /// How many steps the owner has finished reading. Its release pairs with the acquire of a peer that needs room.
    pub released: Counter,
    /// The same, but stored rarely, so that a peer can watch it without slowing the owner.
    pub released_roughly: Counter,
    /// Set by a peer that may fall asleep while it waits for the owner.
    pub awaited: Counter,
    /// How many peers may still touch this board. Their releases pair with the acquire before it is reused.
    pub readers: Counter,
    slots: [Slot; SLOTS as usize],
}

/// From the bottom: step + 1 (32 bits), the collective's number (8), a hash of the collective before (8), the
/// data's line on the stage + 1 (15), which is 0 for data in the slot, and whether that is the other rank's stage (1).
#[derive(Clone, Copy)]
pub(super) struct Label(u64);

impl Label {
    #[inline]
    pub fn new(step: u64, number: u64, previous: u8, staged_at: Option<Staged>) -> Self {
        let line = staged_at.map_or(0, |at| (at.offset / LINE + 1) as u64 | u64::from(at.is_abroad) << 15);
        Self(u64::from((step + 1) as u32) | u64::from(number as u8) << 32 | u64::from(previous) << 40 | line << 48)
    }

    #[inline]
    pub fn is_of(self, step: u64) -> bool {
        self.0 as u32 == (step + 1) as u32
    }

    /// How many collectives its writer was behind the one of this `number`.
    #[inline]
    pub fn age(self, number: u64) -> i8 {
        (number as u8).wrapping_sub((self.0 >> 32) as u8) as i8
    }

    #[inline]
    pub fn previous(self) -> u8 {
        (self.0 >> 40) as u8
    }

    #[inline]
    pub fn staged_at(self) -> Option<Staged> {
        let line = ((self.0 >> 48) as usize & 0x7fff).checked_sub(1)?;
        Some(Staged { offset: line * LINE, is_abroad: self.0 >> 63 == 1 })
    }
}

/// Where data lies that is too long for its slot.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub offset: usize,
    /// In a pair: whether it is on the stage of its reader.
    pub is_abroad: bool,
}

/// One rank's board, as any rank sees it.
#[derive(Clone, Copy)]
pub(super) struct Face(Region);

impl Face {
    /// `memory` is a block of the shared heap, which its holder keeps mapped while the face is used.
    pub fn new(memory: Region) -> Self {
        assert!(memory.len() > HEAD && memory.as_ptr().cast::<Head>().is_aligned());
        Self(memory)
    }

    /// For the owner, before any peer knows of the board.
    pub fn clear(self, readers: usize) {
        self.0.cut(0..HEAD).with_bytes_mut(|bytes| bytes.fill(0));
        self.head().readers.0.store(readers as u64, Ordering::Relaxed);
    }

    #[inline]
    pub fn head(&self) -> &Head {
        // SAFETY: `new` checked size and alignment, any bytes are a `Head`, and all of it may change under a reference.
        unsafe { &*self.0.as_ptr().cast() }
    }

    #[inline]
    fn slot(&self, step: u64) -> &Slot {
        &self.head().slots[(step % SLOTS) as usize]
    }

    /// Asks for a slot that will be read soon, so that the waits for several peers' lines overlap.
    #[inline]
    pub fn prefetch(self, step: u64) {
        prefetch::for_reading(std::ptr::from_ref(self.slot(step)).cast());
    }

    /// For the owner: takes a slot from the readers who watch it, while the rank still works out what to post.
    #[inline]
    pub fn prefetch_for_post(self, step: u64) {
        prefetch::for_writing(std::ptr::from_ref(self.slot(step)).cast());
    }

    #[inline(always)]
    pub fn label(self, step: u64) -> Label {
        Label(self.slot(step).label.load(Ordering::Acquire))
    }

    #[inline]
    pub fn digest(self, step: u64) -> Digest {
        Digest(self.slot(step).digest.load(Ordering::Relaxed))
    }

    /// From where a step's data starts to the end of the slot or the stage.
    #[inline(always)]
    pub fn data(self, step: u64, staged_at: Option<usize>) -> Region {
        match staged_at {
            // SAFETY: these bytes lie in the board.
            None => unsafe { Region::new(self.slot(step).data.get().cast(), INLINE) },
            Some(offset) => self.0.cut((HEAD + offset).min(self.0.len())..self.0.len()),
        }
    }

    #[inline(always)]
    pub fn publish(self, step: u64, label: Label, digest: Digest) {
        self.slot(step).digest.store(digest.0, Ordering::Relaxed);
        self.slot(step).label.store(label.0, Ordering::Release);
    }
}
