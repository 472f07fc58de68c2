//! Fortran's entry points, in gfortran's conventions. Each converts its arguments and calls a `PMPI_` function.
//!
//! The crate is compiled once and linked into every face, which tells it what differs through a [`Face`]. One
//! function serves `mpif.h`, `use mpi` and Open MPI's `mpi_f08`, since all three pass addresses. A twin whose name
//! ends in `_f08ts` takes array descriptors, as Weft's and MPICH's `mpi_f08` pass them. For a call that keeps
//! a buffer, Weft's modules use a `bind(C)` twin such as `MPI_Irecv_f08ts` or `MPI_Irecv_fts`, with C's descriptors.
//!
//! Each `unsafe fn` has MPI's contract: a pointer is one of the special variables, or points to what the standard says.
#![allow(clippy::missing_safety_doc, reason = "the one contract is stated above")]
#![allow(unsafe_op_in_unsafe_fn, reason = "every body only passes that contract on")]

mod descriptor;
mod handles;
mod irregular;
mod predefined;
mod section;
mod special;
mod strings;

pub use predefined::converts;
pub use special::{Face, status_variables};

/// Where a call leaves its error code. `mpi_f08` lets the program omit it.
type Ierror<'a> = Option<&'a mut i32>;

#[inline(always)]
fn finish(ierror: Ierror<'_>, code: i32) {
    if let Some(ierror) = ierror {
        *ierror = code;
    }
}

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use crate::descriptor::*;
    use crate::handles::*;
    use crate::irregular::*;
    use crate::predefined::*;
    use crate::section::*;
    use crate::special::*;
    use crate::strings::*;
    use crate::*;

    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
}
