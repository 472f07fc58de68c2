//! Generates Fortran: the entry points that `weft-abi-fortran` compiles, and `mpif.h` and the modules.

mod adapter;
mod declarations;
mod entries;
mod interfaces;
mod linked;

pub use declarations::{include_file, modules};
pub use entries::entry_points;
pub(crate) use linked::face_data;

use crate::family::Family;
use crate::kind::Kind;
use crate::table::{self, Function, Parameter};

/// The standard's functions that Fortran has.
fn functions() -> Vec<Function> {
    table::exported(Family::Standard).into_iter().filter(|f| f.is_standard() && !f.is_tool()).collect()
}

/// The parameters that Fortran has, without `ierror`.
fn parameters(function: &Function, wide: bool) -> impl Iterator<Item = &Parameter> {
    function.c_parameters(wide).filter(|parameter| !is_left_out(function, parameter))
}

fn is_left_out(function: &Function, parameter: &Parameter) -> bool {
    matches!(parameter.kind, Kind::Argc | Kind::Argv | Kind::Varargs)
        || function.name == "Info_create_env" && parameter.name.starts_with("arg")
}

fn has_ierror(function: &Function) -> bool {
    function.returns.is_none() && function.name != "Pcontrol"
}

fn has_buffer(function: &Function) -> bool {
    function.parameters.iter().any(|parameter| parameter.kind.is_choice())
}

/// Whether the call uses this buffer after it has returned.
fn is_kept(function: &Function, buffer: &Parameter) -> bool {
    buffer.asynchronous || function.parameters.iter().any(|parameter| parameter.kind.name() == "request")
}

/// Whether a temporary copy will not do for one of its buffers.
fn needs_real_memory(function: &Function) -> bool {
    function.parameters.iter().any(|parameter| parameter.kind.is_choice() && is_kept(function, parameter))
}

/// Only `mpi_f08` gets the address of a detached buffer. The older bindings take any variable there, and leave it.
fn is_detached_address(parameter: &Parameter) -> bool {
    parameter.name == "buffer_addr"
}

/// Whether the older bindings have a twin of it that takes a `C_PTR`.
fn returns_memory(function: &Function) -> bool {
    function.parameter("baseptr").is_some()
}
