//! What differs between the C ABIs.

use std::ffi::CStr;

/// A C ABI. Its numbers come from `core/bindgen/constants/`, and the rest is here.
pub trait Face: Constants + 'static {
    const TITLE: &'static CStr;
    const IN_PLACE: usize;
    const BUFFER_AUTOMATIC: usize;
    const STATUS_IGNORE: usize;
    const UNWEIGHTED: usize;
    const WEIGHTS_EMPTY: usize;
    const ALL_HANDLES: i64;

    /// Writes the part of a status that the standard does not name: unless a face says otherwise, a flag and the
    /// count after the three public fields.
    #[inline]
    unsafe fn write_count(status: *mut i32, bytes: u64, cancelled: bool) {
        // SAFETY: a status of this layout has at least six integers.
        unsafe {
            status.add(3).write(cancelled.into());
            status.add(4).cast::<u64>().write_unaligned(bytes);
        }
    }

    #[inline]
    unsafe fn read_count(status: *const i32) -> (u64, bool) {
        // SAFETY: as in `write_count`.
        unsafe { (status.add(4).cast::<u64>().read_unaligned(), status.add(3).read() != 0) }
    }

    /// Runs when the library is loaded.
    fn prepare() {}
}

/// The generated half of a face.
pub trait Constants {
    /// A line for each constant and predefined handle: its kind, its value in the engine and its name.
    const NAMES: &'static str;
    const STATUS: StatusLayout;
    const RANK: Codec;
    const TAG: Codec;
    const ERROR: Codec;
    const KEYVAL: Codec;
    const FLAVOR: Codec;
    const MODEL: Codec;
    const ORDER: Codec;
    const DISTRIBUTION: Codec;
    const DARG: Codec;
    const T_SAFETY: Codec;

    /// The engine's value for C's, by the name of a kind.
    fn decode(kind: &str, value: i64) -> i64;
}

/// Takes one kind's values to the engine's numbering, or from it.
pub type Translation = fn(i64) -> i64;

pub struct Codec {
    pub decode: Translation,
    pub encode: Translation,
}

/// A status as an array of `int`, which is also Fortran's view of it: its length and three indices.
pub struct StatusLayout {
    pub integers: usize,
    pub source: usize,
    pub tag: usize,
    pub error: usize,
}

/// What the engine gets for a constant that the face does not have.
pub const UNKNOWN: i64 = i32::MIN as i64;

#[inline(always)]
pub fn same(value: i64) -> i64 {
    value
}

#[inline]
pub fn swap(value: i64, one: i64, other: i64) -> i64 {
    match value {
        _ if value == one => other,
        _ if value == other => one,
        _ => value,
    }
}

/// Translates a set of flags, given each as a pair of what it is and what it becomes.
#[inline]
pub fn flags(value: i64, pairs: &[(i64, i64)]) -> i64 {
    let set = pairs.iter().filter(|(from, _)| value & from != 0);
    let (known, translated) = set.fold((0, 0), |(known, translated), (from, to)| (known | from, translated | to));
    if known == value { translated } else { UNKNOWN }
}

/// A handle that is not predefined is the engine's own in every face. Anything else becomes 0, which names nothing.
#[inline]
pub fn made_by_user(value: i64) -> i64 {
    if value >> 31 == 1 { value } else { 0 }
}
