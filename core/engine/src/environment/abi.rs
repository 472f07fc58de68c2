//! The ABI queries of MPI 5.0.
//!
//! Weft's Fortran types are those of gfortran's defaults, so the facts count as set from the start, and a program
//! may only confirm them.

use std::cell::Cell;

use weft_runtime::Region;

use crate::{Address, Aint, Handle, Info, Offset, Process, Result};

const SIZES: [(&str, usize); 4] = [("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)];

const OPTIONAL_TYPES: [&str; 19] = [
    "logical1",
    "logical2",
    "logical4",
    "logical8",
    "logical16",
    "integer1",
    "integer2",
    "integer4",
    "integer8",
    "integer16",
    "real2",
    "real4",
    "real8",
    "real16",
    "complex4",
    "complex8",
    "complex16",
    "complex32",
    "double_complex",
];

/// Each setter may be called once.
#[derive(Default)]
pub(crate) struct FortranFacts {
    info_confirmed: Cell<bool>,
    /// One bit for each size of `LOGICAL`.
    booleans_confirmed: Cell<usize>,
}

pub fn abi_info(mpi: &Process) -> Result<Handle<Info>> {
    let info = Info::default();
    info.set("mpi_aint_size", size_of::<Aint>());
    info.set("mpi_count_size", size_of::<Offset>());
    info.set("mpi_offset_size", size_of::<Offset>());
    mpi.insert(info)
}

pub fn fortran_info(mpi: &Process) -> Result<Handle<Info>> {
    let info = Info::default();
    SIZES.iter().for_each(|(name, size)| info.set(&format!("mpi_{name}_size"), size));
    OPTIONAL_TYPES.iter().for_each(|name| info.set(&format!("mpi_{name}_supported"), true));
    mpi.insert(info)
}

pub fn set_fortran_info(mpi: &Process, info: Option<&Info>) -> Result {
    let Some(info) = info else { fail!(Info, "info is MPI_INFO_NULL") };
    for (name, size) in SIZES {
        if let Some(given) = info.get(&format!("mpi_{name}_size")) {
            ensure!(given.trim().parse() == Ok(size), Abi, "mpi_{name}_size is {given}, but this library's is {size}");
        }
    }
    ensure!(!mpi.fortran.info_confirmed.replace(true), Abi, "the Fortran types have already been set");
    Ok(())
}

/// The user's `.TRUE.` and `.FALSE.`, each with the bytes that it has here.
///
/// # Safety
/// Each address is null or points to `size` writable bytes.
unsafe fn booleans(size: usize, truth: Address, falsehood: Address) -> Result<[(Region, Vec<u8>); 2]> {
    ensure!(size.is_power_of_two() && size <= 16, Arg, "logical_size is {size}, which is not 1, 2, 4, 8 or 16");
    ensure!(truth.0 != 0 && falsehood.0 != 0, Arg, "logical_true or logical_false is null");
    Ok([(truth, 1), (falsehood, 0)].map(|(address, value)| {
        let mut bytes = vec![0; size];
        bytes[if cfg!(target_endian = "little") { 0 } else { size - 1 }] = value;
        // SAFETY: the caller's contract.
        (unsafe { Region::new(address.0 as *mut u8, size) }, bytes)
    }))
}

/// # Safety
/// Each address is null or points to `size` writable bytes.
pub unsafe fn fortran_booleans(_: &Process, size: usize, truth: Address, falsehood: Address) -> Result<bool> {
    // SAFETY: the caller's contract.
    for (place, bytes) in unsafe { booleans(size, truth, falsehood) }? {
        place.with_bytes_mut(|out| out.copy_from_slice(&bytes));
    }
    Ok(true)
}

/// # Safety
/// Each address is null or points to `size` bytes.
pub unsafe fn set_fortran_booleans(mpi: &Process, size: usize, truth: Address, falsehood: Address) -> Result {
    // SAFETY: the caller's contract, and nothing is written.
    for (place, bytes) in unsafe { booleans(size, truth, falsehood) }? {
        ensure!(place.with_bytes(|given| given == bytes), Abi, "this library's .TRUE. is 1 and its .FALSE. is 0");
    }
    let confirmed = &mpi.fortran.booleans_confirmed;
    ensure!(confirmed.replace(confirmed.get() | size) & size == 0, Abi, "the Fortran booleans have already been set");
    Ok(())
}
