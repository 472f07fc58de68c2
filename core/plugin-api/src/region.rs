//! Contiguous memory that the core lends out.

use abi_stable::StableAbi;

/// Contiguous memory of the user's program. It may be touched until the operation that came with it is complete.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Region {
    start: *mut u8,
    len: usize,
}

impl Region {
    /// # Safety
    /// The memory stays valid for as long as the region is used, and is writable if anything writes through it.
    #[inline]
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    #[inline]
    pub fn as_ptr(self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The `len` bytes from `offset` on, if they lie inside.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Option<Self> {
        (offset <= self.len && len <= self.len - offset).then(|| Self { start: self.start.wrapping_add(offset), len })
    }

    /// Lends the bytes, for instance to a `write` system call.
    #[inline]
    pub fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the memory is valid by the contract of `new`; an empty region may be null.
        read(if self.is_empty() { &[] } else { unsafe { std::slice::from_raw_parts(self.start, self.len) } })
    }

    /// Lends the bytes of a region that is being received into, for instance to a `read` system call.
    #[inline]
    pub fn with_bytes_mut<R>(self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: the memory is valid and writable by the contract of `new`; an empty region may be null.
        write(if self.is_empty() { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.start, self.len) } })
    }
}
