//! The subroutines that MPI gives programs to pass as callbacks, and those that need no call to C.

use std::ffi::c_char;

use crate::descriptor::{Descriptor, Native};
use crate::generated::NO_CONVERSIONS;
use crate::{Ierror, finish};

unsafe extern "C" {
    fn dlsym(handle: usize, name: *const c_char) -> usize;
}

pub unsafe fn duplicate<Value: Copy>(old: usize, new: usize, flag: usize, ierror: Ierror<'_>) {
    (*(new as *mut Value), *(flag as *mut i32)) = (*(old as *const Value), 1);
    finish(ierror, 0);
}

pub unsafe fn leave_out(flag: usize, ierror: Ierror<'_>) {
    *(flag as *mut i32) = 0;
    finish(ierror, 0);
}

pub unsafe fn store_size(size: usize, bytes: usize, ierror: Ierror<'_>) {
    *(size as *mut i32) = bytes as i32;
    finish(ierror, 0);
}

pub unsafe fn element_len(descriptor: usize) -> usize {
    Native::element_len(descriptor as *const Native)
}

/// Whether a subroutine that was given as a conversion is one, and not `MPI_CONVERSION_FN_NULL`.
///
/// A program may know that under an address of its own, which only the dynamic loader can tell.
pub fn converts(address: usize) -> bool {
    NO_CONVERSIONS.iter().all(|name| {
        // SAFETY: the name ends in a nul, and a null handle means the program's own scope.
        address != unsafe { dlsym(0, name.as_ptr()) }
    })
}
