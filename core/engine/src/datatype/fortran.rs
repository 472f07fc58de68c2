//! The datatypes of Fortran's kinds, as gfortran and its kin select them.

use weft_datatype::Basic::{self, *};

use super::recipe::{Combiner, Recipe, UNDEFINED};
use crate::{Datatype, Handle, Process, Result};

/// Each kind's decimal precision and exponent range, with its real and its complex type.
const REALS: &[(i64, i64, Basic, Basic)] = &[
    (6, 37, Real4, Complex8),
    (15, 307, Real8, Complex16),
    #[cfg(target_arch = "x86_64")]
    (18, 4931, LongDouble, CLongDoubleComplex),
    (33, 4931, Real16, Complex32),
];
const INTEGERS: [(i64, Basic); 5] = [(2, Integer1), (4, Integer2), (9, Integer4), (18, Integer8), (38, Integer16)];

/// The same arguments give the same handle, as the standard requires.
fn kind(mpi: &Process, combiner: Combiner, numbers: &[i64], basic: Basic) -> Result<Handle<Datatype>> {
    let key = (combiner, numbers.to_vec());
    if let Some(&handle) = mpi.datatype.kinds.borrow().get(&key) {
        return Ok(handle);
    }
    let datatype = Datatype::new(basic.into(), Recipe::new(combiner, false, numbers, None));
    datatype.commit();
    let handle = mpi.insert(datatype)?;
    mpi.datatype.kinds.borrow_mut().insert(key, handle);
    Ok(handle)
}

/// `combiner` says whether the type is real or complex.
pub fn f90_float(mpi: &Process, precision: i64, range: i64, combiner: Combiner) -> Result<Handle<Datatype>> {
    ensure!(precision != UNDEFINED || range != UNDEFINED, Arg, "p and r are both MPI_UNDEFINED");
    let Some(&(.., real, complex)) = REALS.iter().find(|kind| precision <= kind.0 && range <= kind.1) else {
        fail!(Arg, "no kind of real has a precision of {precision} and a range of {range}");
    };
    kind(mpi, combiner, &[precision, range], if combiner == Combiner::F90Real { real } else { complex })
}

pub fn f90_integer(mpi: &Process, range: i64) -> Result<Handle<Datatype>> {
    ensure!(range != UNDEFINED, Arg, "r is MPI_UNDEFINED");
    let Some(&(_, basic)) = INTEGERS.iter().find(|kind| range <= kind.0) else {
        fail!(Arg, "no kind of integer has a range of {range}");
    };
    kind(mpi, Combiner::F90Integer, &[range], basic)
}

pub fn match_size(_: &Process, class: i32, size: i64) -> Result<Handle<Datatype>> {
    let (noun, candidates): (_, &[Basic]) = match class {
        191 => ("logical", &[Logical1, Logical2, Logical4, Logical8, Logical16]),
        192 => ("integer", &[Integer1, Integer2, Integer4, Integer8, Integer16]),
        193 => ("real", &[Real2, Real4, Real8, Real16]),
        194 => ("complex", &[Complex4, Complex8, Complex16, Complex32]),
        _ => fail!(Arg, "typeclass is none of MPI_TYPECLASS_INTEGER, MPI_TYPECLASS_REAL and MPI_TYPECLASS_COMPLEX"),
    };
    match candidates.iter().find(|basic| basic.size() as i64 == size) {
        Some(basic) => Ok(Handle::from_raw(basic.handle())),
        None => fail!(Arg, "no {noun} type has {size} bytes"),
    }
}
