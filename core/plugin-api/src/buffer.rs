//! A message's data where it lies in the user's program.

use std::mem::MaybeUninit;

use abi_stable::StableAbi;

use crate::copy::{alone, copy, copy_for_peer, copy_past_cache, outgrows_cache};
use crate::{Layout, Region, SharedLayout};

/// User memory, seen as a stream of packed bytes that can be read or written at any position.
///
/// It may be touched until the operation that came with it is complete. Only a receive's buffer may be written.
#[repr(C)]
#[derive(StableAbi)]
pub struct Buffer {
    base: *mut u8,
    len: usize,
    /// Absent for contiguous data. Opaque only because the checker lacks this form of `Option`, which is one word.
    #[sabi(unsafe_opaque_field)]
    layout: Option<SharedLayout>,
}

impl Buffer {
    pub const EMPTY: Self = Self { base: std::ptr::null_mut(), len: 0, layout: None };

    /// # Safety
    /// The `len` bytes at `start` stay valid for as long as the buffer is used, and writable if it is unpacked into.
    #[inline]
    pub unsafe fn contiguous(start: *mut u8, len: usize) -> Self {
        Self { base: start, len, layout: None }
    }

    /// # Safety
    /// As for [`Self::contiguous`], for the first `len` packed bytes of `layout` at `base`.
    #[inline]
    pub unsafe fn laid_out(base: *mut u8, len: usize, layout: SharedLayout) -> Self {
        Self { base, len, layout: Some(layout) }
    }

    /// The size when packed.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The memory itself, if the data is contiguous.
    #[inline]
    pub fn region(&self) -> Option<Region> {
        // SAFETY: the region has the contract that this buffer was made under.
        self.layout.is_none().then(|| unsafe { Region::new(self.base, self.len) })
    }

    /// The address that the offsets of [`Self::layout`] count from.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    #[inline]
    pub fn layout(&self) -> Option<&SharedLayout> {
        self.layout.as_ref()
    }

    /// Fills `out` with the bytes from `position` on. Panics if they pass the end.
    #[inline(always)]
    pub fn pack(&self, position: usize, out: &mut [u8]) {
        assert!(position <= self.len && out.len() <= self.len - position);
        // SAFETY: the range was just checked, and is valid by the constructor's contract.
        unsafe {
            match &self.layout {
                None => copy(self.base.wrapping_add(position), out.as_mut_ptr(), out.len()),
                Some(layout) => layout.pack(self.base, position, out.as_mut_ptr(), out.len()),
            }
        }
    }

    /// As [`Self::pack`], and faster when `out` is shared memory that another core reads next.
    #[inline(always)]
    pub fn pack_for_peer(&self, position: usize, out: &mut [u8]) {
        const WORTHWHILE: usize = 768;
        if out.len() < WORTHWHILE { self.pack(position, out) } else { self.pack_long_for_peer(position, out) }
    }

    #[inline(never)]
    fn pack_long_for_peer(&self, position: usize, out: &mut [u8]) {
        /// Scattered data is gathered in the first-level cache, so that it reaches `out` in whole lines.
        #[repr(align(64))]
        struct Stage(MaybeUninit<[u8; 16 << 10]>);
        assert!(position <= self.len && out.len() <= self.len - position);
        let Some(layout) = &self.layout else {
            // SAFETY: the range was just checked, and is valid by the constructor's contract.
            return unsafe { copy_for_peer(self.base.add(position), out.as_mut_ptr(), out.len()) };
        };
        let mut stage = Stage(MaybeUninit::uninit());
        let (staged, room) = (stage.0.as_mut_ptr().cast(), size_of::<Stage>());
        for (piece, position) in out.chunks_mut(room).zip((position..).step_by(room)) {
            // SAFETY: as above, and the stage holds a piece, which is written before it is read.
            unsafe {
                layout.pack(self.base, position, staged, piece.len());
                copy_for_peer(staged, piece.as_mut_ptr(), piece.len());
            }
        }
    }

    /// Stores `bytes` from `position` on. What passes the end is dropped, as a truncated receive needs.
    #[inline(always)]
    pub fn unpack(&self, position: usize, bytes: &[u8]) {
        let len = bytes.len().min(self.len.saturating_sub(position));
        // SAFETY: the range was just clipped, and is valid by the constructor's contract.
        unsafe {
            match &self.layout {
                // A whole buffer at once is left to `memcpy`, which makes this choice by itself.
                None if outgrows_cache(self.len) && len < self.len => {
                    copy_past_cache(bytes.as_ptr(), self.base.wrapping_add(position), len);
                }
                None => copy(bytes.as_ptr(), self.base.wrapping_add(position), len),
                Some(layout) if len > 0 => layout.unpack(self.base, position, bytes.as_ptr(), len),
                Some(_) => {}
            }
        }
    }

    /// Copies as much of `source` as fits. The two do not overlap.
    pub fn copy_from(&self, source: &Buffer) {
        let len = self.len.min(source.len);
        if let Some(from) = source.region() {
            from.with_bytes(|bytes| self.unpack(0, bytes));
        } else if let Some(to) = self.region() {
            to.with_bytes_mut(|bytes| source.pack(0, &mut bytes[..len]));
        } else {
            let mut stage = [0; 8192];
            for position in (0..len).step_by(stage.len()) {
                let piece = (len - position).min(stage.len());
                source.pack(position, &mut stage[..piece]);
                self.unpack(position, &stage[..piece]);
            }
        }
    }
}

impl Clone for Buffer {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { base: alone(&self.base), len: alone(&self.len), layout: self.layout.clone() }
    }

    #[inline(always)]
    fn clone_from(&mut self, source: &Self) {
        (self.base, self.len) = (alone(&source.base), alone(&source.len));
        self.layout.clone_from(&source.layout);
    }
}

impl From<Region> for Buffer {
    #[inline]
    fn from(region: Region) -> Self {
        Self { base: region.as_ptr(), len: region.len(), layout: None }
    }
}
