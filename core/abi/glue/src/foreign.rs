//! Meanings that depend on the face: the removed bound markers, extensions that Weft lacks, and the constants within a
//! datatype's contents.

use weft_engine::datatype::{self, Combiner};
use weft_engine::{Datatype, Handle, Process, Result, fail};

use crate::face::Face;

const LOWER_BOUND: Handle<Datatype> = Handle::from_raw(0x3f0);
const UPPER_BOUND: Handle<Datatype> = Handle::from_raw(0x3f1);

pub fn unsupported() -> Result {
    fail!(UnsupportedOperation, "Weft lacks this extension of another MPI")
}

/// A structure whose members may be `MPI_LB` and `MPI_UB`, which come to the same as resizing the rest.
pub fn structure(
    mpi: &Process,
    lengths: &[i64],
    displacements: &[i64],
    types: &[Handle<Datatype>],
    wide: bool,
) -> Result<Handle<Datatype>> {
    let marked =
        |marker| (0..types.len()).filter(move |&at| types[at] == marker && lengths[at] > 0).map(|at| displacements[at]);
    let members: Vec<_> = (0..types.len()).filter(|&at| types[at] != LOWER_BOUND && types[at] != UPPER_BOUND).collect();
    let of_members = |list: &[i64]| members.iter().map(|&at| list[at]).collect::<Vec<_>>();
    let member_types = members.iter().map(|&at| mpi.get(types[at], "array_of_types")).collect::<Result<Vec<_>>>()?;
    let mut plain = datatype::structure(mpi, &of_members(lengths), &of_members(displacements), &member_types, wide)?;
    let (lower, upper) = (marked(LOWER_BOUND).min(), marked(UPPER_BOUND).max());
    if lower.is_none() && upper.is_none() {
        return Ok(plain);
    }
    let inner = mpi.get(plain, "newtype")?;
    datatype::free(mpi, &mut plain)?;
    let (own_lower, own_extent) = datatype::extent(mpi, &inner)?;
    let (lower, upper) = (lower.unwrap_or(own_lower as i64), upper.unwrap_or((own_lower + own_extent) as i64));
    datatype::derive(mpi, Combiner::Resized, wide, &[lower, upper.wrapping_sub(lower)], &inner)
}

/// Puts the face's own constants among the integers of `MPI_Type_get_contents`.
pub fn contents<F: Face, A, B, C>(datatype: &Datatype, mut contents: (Vec<i64>, A, B, C)) -> (Vec<i64>, A, B, C) {
    let Some((order, rest)) = contents.0.split_last_mut() else { return contents };
    if matches!(datatype.combiner(), Combiner::Subarray | Combiner::Darray) {
        *order = (F::ORDER.encode)(*order);
    }
    if datatype.combiner() == Combiner::Darray {
        // Before the order stand the distributions, their arguments and the grid, each with one for each dimension.
        let dimensions = rest[2] as usize;
        for (list, codec) in rest.rchunks_mut(dimensions.max(1)).skip(1).zip([F::DARG, F::DISTRIBUTION]) {
            list.iter_mut().take(dimensions).for_each(|value| *value = (codec.encode)(*value));
        }
    }
    contents
}
