//! The ABI of MPICH, Intel MPI and MVAPICH, `libmpi.so.12`. Handles are 32-bit integers.

mod cxx;

use std::ffi::CStr;

use weft_abi_glue::prelude::Face;

weft_abi_glue::include_face!();
weft_abi_glue::export_attribute_copiers!(copies: true, MPIR_Dup_fn);

pub struct Abi;

// Programs read these three from variables, so any values serve that no array or handle can have.
#[unsafe(no_mangle)]
pub static MPI_UNWEIGHTED: usize = Abi::UNWEIGHTED;
#[unsafe(no_mangle)]
pub static MPI_WEIGHTS_EMPTY: usize = Abi::WEIGHTS_EMPTY;
#[unsafe(no_mangle)]
pub static MPI_T_PVAR_ALL_HANDLES: usize = Abi::ALL_HANDLES as usize;

impl Face for Abi {
    const TITLE: &CStr = c"MPICH's";
    const IN_PLACE: usize = -1_isize as usize;
    const BUFFER_AUTOMATIC: usize = -2_isize as usize;
    const STATUS_IGNORE: usize = 1;
    const UNWEIGHTED: usize = 10;
    const WEIGHTS_EMPTY: usize = 11;
    const ALL_HANDLES: i64 = 1;

    /// The first integer has the count's low half, and the second its high half above the flag.
    #[inline]
    unsafe fn write_count(status: *mut i32, bytes: u64, cancelled: bool) {
        // SAFETY: a status has five integers.
        unsafe { status.cast::<[u32; 2]>().write([bytes as u32, ((bytes >> 32) as u32) << 1 | u32::from(cancelled)]) }
    }

    #[inline]
    unsafe fn read_count(status: *const i32) -> (u64, bool) {
        // SAFETY: as in `write_count`.
        let [low, high] = unsafe { status.cast::<[u32; 2]>().read() };
        (u64::from(high >> 1) << 32 | u64::from(low), high & 1 != 0)
    }
}
