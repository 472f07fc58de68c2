//! The MPI 5.0 standard ABI, `libmpi_abi.so.1`. Its constants are the engine's own.

use std::ffi::CStr;

use weft_abi_glue::prelude::Face;

weft_abi_glue::include_face!();

pub struct Abi;

impl Face for Abi {
    const TITLE: &CStr = c"the standard's";
    const IN_PLACE: usize = 1;
    const BUFFER_AUTOMATIC: usize = 2;
    const STATUS_IGNORE: usize = 0;
    const UNWEIGHTED: usize = 10;
    const WEIGHTS_EMPTY: usize = 11;
    const ALL_HANDLES: i64 = 1;
}
