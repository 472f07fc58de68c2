//! The functions by which MPICH's C++ library says how to call the callback that it has just passed.
#![allow(clippy::missing_safety_doc, reason = "only that library calls them")]

use weft_abi_glue::cxx::{Role, adapt};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn MPII_Op_set_cxx(_op: i32, adapter: usize) {
    // SAFETY: the library gives its adapter for this role.
    unsafe { adapt(Role::Reduce, adapter, None) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn MPII_Errhandler_set_cxx(_errhandler: i32, adapter: usize) {
    // SAFETY: likewise.
    unsafe { adapt(Role::Error, adapter, None) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn MPII_Keyval_set_proxy(_keyval: i32, copy: usize, delete: usize) {
    // SAFETY: likewise.
    unsafe {
        adapt(Role::Copy, copy, None);
        adapt(Role::Delete, delete, None);
    }
}
