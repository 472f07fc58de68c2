//! The datatype cursor, as the core lends it to plugins.

use std::cell::Cell;
use std::ptr::NonNull;

use abi_stable::StableAbi;
use abi_stable::std_types::RSliceMut;

/// `count` blocks of `len` bytes, the first at `offset` and each `stride` bytes after the one before.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Run {
    pub offset: i64,
    pub len: u64,
    pub stride: i64,
    pub count: u64,
}

/// Where the bytes of an endless array of one datatype lie. A position counts packed bytes from the array's start.
pub trait Layout: 'static {
    /// Copies `len` bytes, from `position` on, out of the array at `base`.
    ///
    /// # Safety
    /// Those bytes of the array are readable, and `out` is writable for `len` bytes.
    unsafe fn pack(&self, base: *const u8, position: usize, out: *mut u8, len: usize);

    /// Copies `len` bytes into the array at `base`, from `position` on.
    ///
    /// # Safety
    /// Those bytes of the array are writable, and `bytes` is readable for `len` bytes.
    unsafe fn unpack(&self, base: *mut u8, position: usize, bytes: *const u8, len: usize);

    /// Fills the start of `out` with the next runs of at most `len` bytes from `position` on, and says how many.
    fn runs(&self, position: u64, len: u64, out: &mut [Run]) -> usize;
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Header {
    users: Cell<usize>,
    pack: unsafe extern "C" fn(*const Header, *const u8, usize, *mut u8, usize),
    unpack: unsafe extern "C" fn(*const Header, *mut u8, usize, *const u8, usize),
    runs: unsafe extern "C" fn(*const Header, u64, u64, RSliceMut<'_, Run>) -> usize,
    free: unsafe extern "C" fn(*mut Header),
}

#[repr(C)]
struct Boxed<L> {
    header: Header,
    layout: L,
}

impl<L: Layout> Boxed<L> {
    unsafe extern "C" fn pack(this: *const Header, base: *const u8, position: usize, out: *mut u8, len: usize) {
        // SAFETY: the header starts a live `Boxed<L>`, and the caller keeps the contract of `Layout::pack`.
        unsafe { (*this.cast::<Self>()).layout.pack(base, position, out, len) }
    }

    unsafe extern "C" fn unpack(this: *const Header, base: *mut u8, position: usize, bytes: *const u8, len: usize) {
        // SAFETY: the header starts a live `Boxed<L>`, and the caller keeps the contract of `Layout::unpack`.
        unsafe { (*this.cast::<Self>()).layout.unpack(base, position, bytes, len) }
    }

    unsafe extern "C" fn runs(this: *const Header, position: u64, len: u64, mut out: RSliceMut<'_, Run>) -> usize {
        // SAFETY: the header starts a live `Boxed<L>`.
        unsafe { (*this.cast::<Self>()).layout.runs(position, len, &mut out) }
    }

    unsafe extern "C" fn free(this: *mut Header) {
        // SAFETY: `SharedLayout::new` made this box, and its last user is going.
        drop(unsafe { Box::from_raw(this.cast::<Self>()) });
    }
}

/// A counted handle to a [`Layout`]. It is one word, and cloning it takes no atomic instruction.
#[repr(transparent)]
#[derive(StableAbi)]
pub struct SharedLayout(NonNull<Header>);

impl SharedLayout {
    pub fn new<L: Layout>(layout: L) -> Self {
        let header = Header {
            users: Cell::new(1),
            pack: Boxed::<L>::pack,
            unpack: Boxed::<L>::unpack,
            runs: Boxed::<L>::runs,
            free: Boxed::<L>::free,
        };
        Self(NonNull::from(Box::leak(Box::new(Boxed { header, layout }))).cast())
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: this handle is one of the counted users.
        unsafe { self.0.as_ref() }
    }
}

impl Layout for SharedLayout {
    #[inline]
    unsafe fn pack(&self, base: *const u8, position: usize, out: *mut u8, len: usize) {
        // SAFETY: the function belongs to this header, and the caller keeps its contract.
        unsafe { (self.header().pack)(self.0.as_ptr(), base, position, out, len) }
    }

    #[inline]
    unsafe fn unpack(&self, base: *mut u8, position: usize, bytes: *const u8, len: usize) {
        // SAFETY: the function belongs to this header, and the caller keeps its contract.
        unsafe { (self.header().unpack)(self.0.as_ptr(), base, position, bytes, len) }
    }

    fn runs(&self, position: u64, len: u64, out: &mut [Run]) -> usize {
        // SAFETY: the function belongs to this header.
        unsafe { (self.header().runs)(self.0.as_ptr(), position, len, out.into()) }
    }
}

impl Clone for SharedLayout {
    #[inline]
    fn clone(&self) -> Self {
        self.header().users.update(|users| users + 1);
        Self(self.0)
    }
}

impl Drop for SharedLayout {
    #[inline]
    fn drop(&mut self) {
        self.header().users.update(|users| users - 1);
        if self.header().users.get() == 0 {
            // SAFETY: no other handle is left.
            unsafe { (self.header().free)(self.0.as_ptr()) }
        }
    }
}
