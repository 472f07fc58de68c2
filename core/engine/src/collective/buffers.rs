//! Turns the ways in which a collective describes memory into buffers.

use std::rc::Rc;

use weft_coll::Blocks;
use weft_plugin_api::Buffer;

use crate::args::{Block, LazyBlocks};
use crate::{Address, Comm, Count, Data, Datatype, Process, Result};

/// `number` blocks, of which `first` describes one.
#[inline(always)]
pub(super) fn regular(first: &Data, number: usize) -> Result<Blocks> {
    let stride = (first.count() as isize).checked_mul(first.map().extent());
    let fits = |each: isize| each.checked_mul(number as isize).is_some();
    let Some(stride) = stride.filter(|stride| fits(*stride) && fits(first.bytes() as isize)) else {
        fail!(Count, "{number} blocks of {} elements do not fit in 63 bits", first.count());
    };
    // SAFETY: where the standard gives a buffer a block for each rank, the user vouches for all of them.
    Ok(unsafe { Blocks::regular(first.buffer(), stride, number) })
}

/// The blocks of a `v` form, or of a `w` form, whose displacements are `in_bytes`.
pub(super) fn listed(
    mpi: &Process,
    blocks: LazyBlocks<'_>,
    number: usize,
    in_bytes: bool,
    name: &str,
) -> Result<Blocks> {
    let (mut list, mut total) = (Vec::with_capacity(number), 0);
    for index in 0..number {
        let block = blocks(index)?;
        let offset = block.displacement.checked_mul(if in_bytes { 1 } else { block.datatype.map().extent() });
        let buffer = match (block.datatype.plain_len(block.count), offset) {
            (Some(len), Some(offset)) if block.address.0 != 0 => {
                // SAFETY: the user vouches for the memory that the arguments of a call describe.
                unsafe { Buffer::contiguous(block.address.0.wrapping_add_signed(offset) as *mut u8, len) }
            }
            _ if block.count == 0 => Buffer::EMPTY,
            (_, Some(offset)) => unusual_block(mpi, block, offset, in_bytes, name)?,
            (_, None) => fail!(Arg, "the displacement of block {index} of {name} does not fit in 63 bits"),
        };
        total += buffer.len();
        ensure!(total < isize::MAX as usize, Count, "the blocks of {name} do not fit in 63 bits");
        list.push(buffer);
    }
    Ok(Blocks::listed(list))
}

#[inline(never)]
fn unusual_block(mpi: &Process, block: Block, offset: isize, in_bytes: bool, name: &str) -> Result<Buffer> {
    let Block { address, count, datatype, .. } = block;
    if address.0 == 0 && !in_bytes {
        // Only a datatype of absolute addresses tells `MPI_BOTTOM` from a null buffer here.
        elements(mpi, address, count, &datatype, name)?;
    }
    Ok(elements(mpi, Address(address.0.wrapping_add_signed(offset)), count, &datatype, name)?.buffer())
}

/// Part of a buffer argument, whose extent the engine has worked out from the other arguments.
#[inline(always)]
pub(super) fn elements(
    mpi: &Process,
    address: Address,
    count: Count,
    datatype: &Rc<Datatype>,
    name: &str,
) -> Result<Data> {
    // SAFETY: the user vouches for the memory that the arguments of a call describe.
    unsafe { Data::new(mpi, address, count, datatype.clone(), name) }
}

/// Refuses `MPI_IN_PLACE`, which is `None`, unless it is `allowed` here.
#[inline(always)]
pub(super) fn check_in_place<T>(comm: &Comm, given: &Option<T>, allowed: bool, name: &str) -> Result {
    if given.is_none() {
        ensure!(!comm.is_inter(), Buffer, "{name} is MPI_IN_PLACE, which an intercommunicator does not take");
        ensure!(allowed, Buffer, "{name} is MPI_IN_PLACE, which only the root may give");
    }
    Ok(())
}

#[inline(always)]
pub(super) fn check_apart(same: bool) -> Result {
    ensure!(!same, Buffer, "sendbuf and recvbuf are the same memory: give MPI_IN_PLACE instead");
    Ok(())
}

/// Refuses to move a rank's own block onto itself. Types with gaps may start at one address and yet lie apart.
#[inline(always)]
pub(super) fn check_own_block(comm: &Comm, own: Option<&Buffer>, all: Option<&Blocks>) -> Result {
    let (Some(own), Some(all), false) = (own.and_then(Buffer::region), all, comm.is_inter()) else { return Ok(()) };
    let home = all.block(comm.rank() as usize).region();
    check_apart(!own.is_empty() && home.is_some_and(|home| !home.is_empty() && home.as_ptr() == own.as_ptr()))
}
