//! A stretch of a buffer's packed bytes, which need not begin at an element.

use weft_plugin_api::{Buffer, Layout, Run, SharedLayout};

/// A layout without its first bytes.
struct Shifted {
    whole: SharedLayout,
    skipped: usize,
}

impl Layout for Shifted {
    unsafe fn pack(&self, base: *const u8, position: usize, out: *mut u8, len: usize) {
        // SAFETY: these are the bytes that the caller vouches for.
        unsafe { self.whole.pack(base, self.skipped + position, out, len) }
    }

    unsafe fn unpack(&self, base: *mut u8, position: usize, bytes: *const u8, len: usize) {
        // SAFETY: these are the bytes that the caller vouches for.
        unsafe { self.whole.unpack(base, self.skipped + position, bytes, len) }
    }

    fn runs(&self, position: u64, len: u64, out: &mut [Run]) -> usize {
        self.whole.runs(self.skipped as u64 + position, len, out)
    }
}

pub(super) fn part(whole: &Buffer, start: usize, len: usize) -> Buffer {
    assert!(start + len <= whole.len());
    // SAFETY: the part lies inside the whole, and is used under the same contract.
    unsafe {
        match whole.layout().cloned() {
            None => Buffer::contiguous(whole.base().wrapping_add(start), len),
            Some(layout) => {
                Buffer::laid_out(whole.base(), len, SharedLayout::new(Shifted { whole: layout, skipped: start }))
            }
        }
    }
}
