//! Statuses, in a face's layout.

use weft_engine::args::call::Call;
use weft_engine::{Class, Error, ErrorCode, Rank, Result, Status, Subject, Tag};

use crate::face::{Face, Translation, UNKNOWN};
use crate::report::fail;
use crate::values::non_null;

/// The most integers in any face's status.
pub(crate) const LARGEST_STATUS: usize = 8;

/// Checks a status that the call will write.
#[inline]
pub fn check_status<F: Face>(pointer: usize, name: &str) -> Result {
    if F::STATUS_IGNORE == 0 { Ok(()) } else { non_null(pointer, name) }
}

fn not_ignored<F: Face>(pointer: usize, name: &str) -> Result {
    if pointer == F::STATUS_IGNORE {
        return Err(Error::argument(Class::Arg, name, "MPI_STATUS_IGNORE", "which this argument cannot be"));
    }
    non_null(pointer, name)
}

#[inline]
unsafe fn put(status: usize, index: usize, encode: Translation, value: i32) {
    // SAFETY: the index is one of the face's layout.
    unsafe { (status as *mut i32).add(index).write(encode(value.into()) as i32) }
}

/// Leaves `MPI_ERROR` alone unless the engine has set it: the standard lets only a few calls write it.
#[inline]
pub unsafe fn store_status<F: Face>(pointer: usize, status: &Status) {
    if pointer != F::STATUS_IGNORE && pointer != 0 {
        // SAFETY: it points to a status.
        unsafe {
            put(pointer, F::STATUS.source, F::RANK.encode, status.source.0);
            put(pointer, F::STATUS.tag, F::TAG.encode, status.tag.0);
            F::write_count(pointer as *mut i32, status.bytes, status.cancelled);
            if i64::from(status.error.0) != UNKNOWN {
                put(pointer, F::STATUS.error, F::ERROR.encode, status.error.0);
            }
        }
    }
}

#[inline]
pub unsafe fn load_status<F: Face>(pointer: usize, name: &str) -> Result<Status> {
    not_ignored::<F>(pointer, name)?;
    let status = pointer as *const i32;
    // SAFETY: it points to a status.
    let get = |index, decode: Translation| decode(unsafe { status.add(index).read() }.into()) as i32;
    // SAFETY: likewise.
    let (bytes, cancelled) = unsafe { F::read_count(status) };
    Ok(Status {
        source: Rank(get(F::STATUS.source, F::RANK.decode)),
        tag: Tag(get(F::STATUS.tag, F::TAG.decode)),
        error: ErrorCode(get(F::STATUS.error, F::ERROR.decode)),
        bytes,
        cancelled,
    })
}

/// Writes only the public fields that changed: the others may hold anything, which need not survive translation.
pub unsafe fn update_status<F: Face>(pointer: usize, new: &Status) {
    // SAFETY: it points to a status, or it cannot be loaded.
    unsafe {
        let Ok(old) = load_status::<F>(pointer, "") else { return };
        for (index, encode, old, new) in [
            (F::STATUS.source, F::RANK.encode, old.source.0, new.source.0),
            (F::STATUS.tag, F::TAG.encode, old.tag.0, new.tag.0),
            (F::STATUS.error, F::ERROR.encode, old.error.0, new.error.0),
        ] {
            if old != new {
                put(pointer, index, encode, new);
            }
        }
        F::write_count(pointer as *mut i32, new.bytes, new.cancelled);
    }
}

/// Writes into the user's array of statuses by index, unless the user ignores them.
#[inline]
pub unsafe fn status_writer<F: Face>(
    pointer: usize,
    length: usize,
    name: &str,
) -> Result<Option<impl FnMut(usize, &Status) + use<F>>> {
    if pointer == F::STATUS_IGNORE || length == 0 {
        return Ok(None);
    }
    non_null(pointer, name)?;
    Ok(Some(move |slot, status: &Status| {
        assert!(slot < length);
        // SAFETY: the slot is within the array.
        unsafe { store_status::<F>(pointer + slot * F::STATUS.integers * size_of::<i32>(), status) }
    }))
}

/// `MPI_Status_c2f` and its kin: every language has the same layout.
pub unsafe fn convert_status<F: Face>(call: &Call, from: usize, to: usize) -> i32 {
    // SAFETY: both point to statuses, or the error only shows them.
    unsafe {
        match not_ignored::<F>(from, "from").and(not_ignored::<F>(to, "to")) {
            Ok(()) => {
                (to as *mut i32).copy_from(from as *const i32, F::STATUS.integers);
                0
            }
            Err(error) => fail::<F>(call, "from:address to:address", &[from as i64, to as i64], Subject::None, error),
        }
    }
}
