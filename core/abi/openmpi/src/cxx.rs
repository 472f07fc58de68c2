//! Stands in for Open MPI 4's `libmpi_cxx.so.40`.
//!
//! Its header defines nearly all of the C++ bindings inline, and leaves a copy of each class's virtual table in every
//! program that includes it. The library adds only the predefined objects and a few functions.
#![allow(non_upper_case_globals, clippy::missing_safety_doc, reason = "the names and callers are the C++ header's")]

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weft_abi_glue::cxx::{ReduceAdapter, Role, adapt};
use weft_abi_glue::prelude::Face;

use crate::{Abi, generated};

/// An object of any of the classes.
#[repr(C)]
pub struct Wrapper {
    methods: usize,
    handle: usize,
}

/// Where the methods start in a virtual table.
const TABLE_HEADER: usize = 2 * size_of::<usize>();

static DATATYPE_METHODS: AtomicUsize = AtomicUsize::new(0);

fn find_methods(table: &CStr) -> Option<usize> {
    // SAFETY: the name is a string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, table.as_ptr()) } as usize;
    (address != 0).then(|| address + TABLE_HEADER)
}

macro_rules! objects {
    ($($table:literal { $($symbol:ident = $object:ident)* })*) => {
        $($(
            #[unsafe(no_mangle)]
            pub static mut $symbol: Wrapper = Wrapper { methods: 0, handle: 0 };
        )*)*

        /// Does nothing in a program that has no C++ bindings.
        pub fn construct_objects() {
            let Some(datatype) = find_methods(c"_ZTVN3MPI8DatatypeE") else { return };
            DATATYPE_METHODS.store(datatype, Relaxed);
            $(
                let methods = find_methods($table).unwrap_or(0);
                // SAFETY: the library is being loaded, so nothing reads the objects yet.
                unsafe { $($symbol = Wrapper { methods, handle: &raw const generated::$object as usize };)* }
            )*
        }
    };
}

objects! {
    c"_ZTVN3MPI2OpE" {
        _ZN3MPI4BANDE=ompi_mpi_op_band _ZN3MPI3BORE=ompi_mpi_op_bor _ZN3MPI4BXORE=ompi_mpi_op_bxor
        _ZN3MPI4LANDE=ompi_mpi_op_land _ZN3MPI3LORE=ompi_mpi_op_lor _ZN3MPI4LXORE=ompi_mpi_op_lxor
        _ZN3MPI3MAXE=ompi_mpi_op_max _ZN3MPI6MAXLOCE=ompi_mpi_op_maxloc _ZN3MPI3MINE=ompi_mpi_op_min
        _ZN3MPI6MINLOCE=ompi_mpi_op_minloc _ZN3MPI7OP_NULLE=ompi_mpi_op_null _ZN3MPI4PRODE=ompi_mpi_op_prod
        _ZN3MPI7REPLACEE=ompi_mpi_op_replace _ZN3MPI3SUME=ompi_mpi_op_sum
    }
    c"_ZTVN3MPI8DatatypeE" {
        _ZN3MPI4BOOLE=ompi_mpi_cxx_bool _ZN3MPI4BYTEE=ompi_mpi_byte _ZN3MPI4CHARE=ompi_mpi_char
        _ZN3MPI9CHARACTERE=ompi_mpi_character _ZN3MPI7COMPLEXE=ompi_mpi_cxx_cplex
        _ZN3MPI13DATATYPE_NULLE=ompi_mpi_datatype_null _ZN3MPI6DOUBLEE=ompi_mpi_double
        _ZN3MPI14DOUBLE_COMPLEXE=ompi_mpi_cxx_dblcplex _ZN3MPI10DOUBLE_INTE=ompi_mpi_double_int
        _ZN3MPI16DOUBLE_PRECISIONE=ompi_mpi_dblprec _ZN3MPI5FLOATE=ompi_mpi_float _ZN3MPI9FLOAT_INTE=ompi_mpi_float_int
        _ZN3MPI9F_COMPLEXE=ompi_mpi_cplex _ZN3MPI16F_DOUBLE_COMPLEXE=ompi_mpi_dblcplex _ZN3MPI3INTE=ompi_mpi_int
        _ZN3MPI7INTEGERE=ompi_mpi_integer _ZN3MPI8INTEGER1E=ompi_mpi_integer1 _ZN3MPI8INTEGER2E=ompi_mpi_integer2
        _ZN3MPI8INTEGER4E=ompi_mpi_integer4 _ZN3MPI7LOGICALE=ompi_mpi_logical _ZN3MPI4LONGE=ompi_mpi_long
        _ZN3MPI11LONG_DOUBLEE=ompi_mpi_long_double _ZN3MPI19LONG_DOUBLE_COMPLEXE=ompi_mpi_cxx_ldblcplex
        _ZN3MPI15LONG_DOUBLE_INTE=ompi_mpi_longdbl_int _ZN3MPI8LONG_INTE=ompi_mpi_long_int
        _ZN3MPI9LONG_LONGE=ompi_mpi_long_long_int _ZN3MPI13LONG_LONG_INTE=ompi_mpi_long_long_int
        _ZN3MPI6PACKEDE=ompi_mpi_packed _ZN3MPI4REALE=ompi_mpi_real _ZN3MPI5REAL2E=ompi_mpi_real2
        _ZN3MPI5REAL4E=ompi_mpi_real4 _ZN3MPI5REAL8E=ompi_mpi_real8 _ZN3MPI5SHORTE=ompi_mpi_short
        _ZN3MPI9SHORT_INTE=ompi_mpi_short_int _ZN3MPI11SIGNED_CHARE=ompi_mpi_signed_char
        _ZN3MPI19TWODOUBLE_PRECISIONE=ompi_mpi_2dblprec _ZN3MPI6TWOINTE=ompi_mpi_2int
        _ZN3MPI10TWOINTEGERE=ompi_mpi_2integer _ZN3MPI7TWOREALE=ompi_mpi_2real _ZN3MPI8UNSIGNEDE=ompi_mpi_unsigned
        _ZN3MPI13UNSIGNED_CHARE=ompi_mpi_unsigned_char _ZN3MPI13UNSIGNED_LONGE=ompi_mpi_unsigned_long
        _ZN3MPI18UNSIGNED_LONG_LONGE=ompi_mpi_unsigned_long_long _ZN3MPI14UNSIGNED_SHORTE=ompi_mpi_unsigned_short
        _ZN3MPI5WCHARE=ompi_mpi_wchar
    }
    c"_ZTVN3MPI9Comm_NullE" {
        _ZN3MPI9COMM_NULLE=ompi_mpi_comm_null
    }
    c"_ZTVN3MPI9IntracommE" {
        _ZN3MPI9COMM_SELFE=ompi_mpi_comm_self _ZN3MPI10COMM_WORLDE=ompi_mpi_comm_world
    }
    c"_ZTVN3MPI10ErrhandlerE" {
        _ZN3MPI15ERRHANDLER_NULLE=ompi_mpi_errhandler_null _ZN3MPI16ERRORS_ARE_FATALE=ompi_mpi_errors_are_fatal
        _ZN3MPI13ERRORS_RETURNE=ompi_mpi_errors_return
    }
    c"_ZTVN3MPI4FileE" {
        _ZN3MPI9FILE_NULLE=ompi_mpi_file_null
    }
    c"_ZTVN3MPI5GroupE" {
        _ZN3MPI11GROUP_EMPTYE=ompi_mpi_group_empty _ZN3MPI10GROUP_NULLE=ompi_mpi_group_null
    }
    c"_ZTVN3MPI4InfoE" {
        _ZN3MPI9INFO_NULLE=ompi_mpi_info_null
    }
    c"_ZTVN3MPI7RequestE" {
        _ZN3MPI12REQUEST_NULLE=ompi_request_null
    }
    c"_ZTVN3MPI3WinE" {
        _ZN3MPI8WIN_NULLE=ompi_mpi_win_null
    }
}

weft_abi_glue::export_pointers!(_ZN3MPI6BOTTOME _ZN3MPI9ARGV_NULLE _ZN3MPI10ARGVS_NULLE);

#[unsafe(no_mangle)]
pub static _ZN3MPI8IN_PLACEE: usize = Abi::IN_PLACE;

/// `MPI::Comm::Comm()`, which only the constructors of derived classes call. They then set the methods.
#[unsafe(no_mangle)]
pub extern "C" fn _ZN3MPI4CommC2Ev(comm: &mut Wrapper) {
    comm.handle = &raw const generated::ompi_mpi_comm_null as usize;
}

/// `MPI::Comm::Comm(const MPI::Comm_Null &)`.
#[unsafe(no_mangle)]
pub extern "C" fn _ZN3MPI4CommC2ERKNS_9Comm_NullE(comm: &mut Wrapper, original: &Wrapper) {
    comm.handle = original.handle;
}

/// `MPI::Datatype::Free()`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn _ZN3MPI8Datatype4FreeEv(datatype: &mut Wrapper) {
    // SAFETY: the argument points to a handle.
    unsafe { generated::MPI_Type_free(&raw mut datatype.handle as usize) };
}

/// `MPI::Win::Free()`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn _ZN3MPI3Win4FreeEv(window: &mut Wrapper) {
    // SAFETY: the argument points to a handle.
    unsafe { generated::MPI_Win_free(&raw mut window.handle as usize) };
}

/// `MPI::File::Close()`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn _ZN3MPI4File5CloseEv(file: &mut Wrapper) {
    // SAFETY: the argument points to a handle.
    unsafe { generated::MPI_File_close(&raw mut file.handle as usize) };
}

/// `MPI::InitializeIntercepts()`, which `MPI::Init` calls.
#[unsafe(no_mangle)]
pub extern "C" fn _ZN3MPI20InitializeInterceptsEv() {}

/// `MPI::Op::Init` passes this to `MPI_Op_create`, and then the user's function to [`ompi_op_set_cxx_callback`].
#[unsafe(no_mangle)]
pub extern "C-unwind" fn ompi_mpi_cxx_op_intercept(
    input: *const u8,
    output: *mut u8,
    count: i32,
    datatype: isize,
    function: usize,
) {
    // SAFETY: `ompi_op_set_cxx_callback` was given an `MPI::User_function`.
    let reduce: extern "C-unwind" fn(*const u8, *mut u8, i32, &Wrapper) = unsafe { std::mem::transmute(function) };
    reduce(input, output, count, &Wrapper { methods: DATATYPE_METHODS.load(Relaxed), handle: datatype as usize });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ompi_op_set_cxx_callback(_op: isize, function: usize) {
    // SAFETY: the adapter has the role's type.
    unsafe { adapt(Role::Reduce, ompi_mpi_cxx_op_intercept as ReduceAdapter as usize, Some(function)) }
}
