//! Converts between a C ABI and the engine, for any face.
//!
//! The exports that `weft-bindgen` generates only name their arguments: every access to the user's memory is here.
//! A pointer from C travels as a `usize`. Each `unsafe fn` of this crate has the same contract, which is MPI's: a
//! pointer that is neither null nor one of the face's special values points to what the standard says.
#![allow(clippy::missing_safety_doc, reason = "the one contract is stated above")]

mod buffers;
pub mod callback;
pub mod cxx;
mod entry;
mod face;
pub mod foreign;
pub mod fortran;
mod report;
mod status;
mod strings;
mod values;

/// What generated code has in scope.
pub mod prelude {
    pub use weft_abi_fortran;
    pub use weft_engine::args::call::Call;
    pub use weft_engine::args::{ToArg, UNDEFINED};
    pub use weft_engine::*;

    pub use crate::buffers::*;
    pub use crate::entry::*;
    pub use crate::face::*;
    pub use crate::report::*;
    pub use crate::status::*;
    pub use crate::strings::*;
    pub use crate::values::*;
    pub use crate::{callback, foreign, fortran};
}

/// Exports functions that copy an attribute as it is, as `MPI_COMM_DUP_FN` does, or that leave it off the copy.
#[macro_export]
macro_rules! export_attribute_copiers {
    (copies: $copies:literal, $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(_: isize, _: i32, _: usize, old: usize, new: Option<&mut usize>, wanted: &mut i32) -> i32 {
            if let (true, Some(new)) = ($copies, new) {
                *new = old;
            }
            *wanted = $copies.into();
            0
        }
    )*};
}

/// Exports C's pointers to Fortran's `MPI_STATUS_IGNORE` and its kin. The Fortran libraries set them when they load.
#[macro_export]
macro_rules! export_pointers {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub static $name: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    )*};
}

/// Includes a face's generated code as the module `generated`. The crate's root must define `Abi`, its [`prelude::Face`].
#[macro_export]
macro_rules! include_face {
    () => {
        #[allow(warnings, unsafe_op_in_unsafe_fn, clippy::all, clippy::undocumented_unsafe_blocks)]
        mod generated {
            use $crate::prelude::*;

            use super::*;

            include!(concat!(env!("OUT_DIR"), "/face.rs"));
        }

        $crate::export_pointers!(MPI_F_STATUS_IGNORE MPI_F_STATUSES_IGNORE MPI_F08_STATUS_IGNORE MPI_F08_STATUSES_IGNORE);

        #[used]
        #[unsafe(link_section = ".init_array")]
        static ON_LOAD: extern "C" fn() = $crate::prelude::on_load::<Abi>;

        /// Tells the faces apart, should a process load two.
        #[unsafe(no_mangle)]
        pub extern "C" fn weft_face() -> *const std::ffi::c_char {
            <Abi as $crate::prelude::Face>::TITLE.as_ptr()
        }
    };
}
