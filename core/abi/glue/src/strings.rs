//! C's strings.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use weft_engine::Result;

use crate::values::{load, non_null, store};

unsafe fn bytes<'a>(pointer: usize, name: &str) -> Result<&'a [u8]> {
    non_null(pointer, name)?;
    // SAFETY: it is not null, so it points to a string.
    Ok(unsafe { CStr::from_ptr(pointer as *const c_char) }.to_bytes())
}

pub unsafe fn string(pointer: usize, name: &str) -> Result<String> {
    // SAFETY: passed on.
    unsafe { bytes(pointer, name) }.map(String::from_utf8_lossy).map(Cow::into_owned)
}

/// A file's name may be any bytes.
pub unsafe fn path<'a>(pointer: usize, name: &str) -> Result<&'a Path> {
    // SAFETY: passed on.
    unsafe { bytes(pointer, name) }.map(|bytes| Path::new(OsStr::from_bytes(bytes)))
}

/// An array that ends with a null pointer. A null array is empty.
pub unsafe fn strings(pointer: usize) -> Vec<String> {
    let slots = (pointer..).step_by(size_of::<usize>());
    // SAFETY: reading stops at the first null pointer.
    slots.map_while(|slot| unsafe { string(load::<usize>(slot, "").ok()? as usize, "").ok() }).collect()
}

/// Writes as much as fits into `room` bytes with its final zero, and returns the length written.
pub unsafe fn store_string(pointer: usize, room: usize, text: &str) -> usize {
    if pointer == 0 || room == 0 {
        return 0;
    }
    let length = text.len().min(room - 1);
    // SAFETY: the buffer has `room` bytes.
    unsafe {
        (pointer as *mut u8).copy_from_nonoverlapping(text.as_ptr(), length);
        (pointer as *mut u8).add(length).write(0);
    }
    length
}

/// For a buffer whose size is in an `int`, which then gets the size that the whole text needs.
pub unsafe fn store_measured_string(pointer: usize, size: usize, text: &str) {
    // SAFETY: passed on.
    unsafe {
        if let Ok(room) = load::<i32>(size, "") {
            store_string(pointer, room.max(0) as usize, text);
            store::<i32>(size, text.len() as i64 + 1);
        }
    }
}
