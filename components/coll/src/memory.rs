//! Packed bytes, wherever they lie: in the user's program, in scratch space or on a board.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::Range;

use weft_plugin_api::{Buffer, Region};

pub(crate) trait Bytes: Copy {
    /// Panics if the range passes the end.
    fn cut(self, range: Range<usize>) -> Self;
    /// Fills these bytes with those of `source` from `position` on.
    fn pack_from(self, source: &Buffer, position: usize);
    fn unpack_into(self, target: &Buffer, position: usize);
    /// The two are the same bytes, or do not overlap.
    fn copy_from(self, source: Self);
}

impl Bytes for Region {
    #[inline(always)]
    fn cut(self, range: Range<usize>) -> Self {
        self.part(range.start, range.len()).expect("a block lies inside its buffer")
    }

    #[inline(always)]
    fn pack_from(self, source: &Buffer, position: usize) {
        self.with_bytes_mut(|bytes| source.pack_for_peer(position, bytes));
    }

    #[inline(always)]
    fn unpack_into(self, target: &Buffer, position: usize) {
        self.with_bytes(|bytes| target.unpack(position, bytes));
    }

    #[inline]
    fn copy_from(self, source: Self) {
        if self.as_ptr() != source.as_ptr() {
            source.unpack_into(&self.into(), 0);
        }
    }
}

/// Temporary memory that lasts to the end of a collective, aligned for any element.
#[derive(Default)]
pub(crate) struct Scratch(RefCell<Vec<Vec<MaybeUninit<u128>>>>);

impl Scratch {
    pub fn take(&self, len: usize) -> crate::Result<Region> {
        let mut memory = Vec::<MaybeUninit<u128>>::new();
        memory.try_reserve_exact(len.div_ceil(size_of::<u128>())).map_err(|_| crate::Error::out_of_memory(len))?;
        // SAFETY: the allocation stays until `release`, which runs when the algorithm that uses the region has ended.
        let region = unsafe { Region::new(memory.as_mut_ptr().cast(), len) };
        self.0.borrow_mut().push(memory);
        Ok(region)
    }

    #[inline(always)]
    pub fn release(&self) {
        if !self.0.borrow_mut().is_empty() {
            self.0.take();
        }
    }
}
