//! The user's buffers, and the addresses that have a meaning of their own.

use std::rc::Rc;

use weft_engine::args::Block;
use weft_engine::{Address, Aint, Class, Count, Data, Datatype, Error, Process, Result};

use crate::face::Face;
use crate::values::store;

/// `MPI_BUFFER_AUTOMATIC` in the standard ABI, and so in the engine.
const AUTOMATIC: Address = Address(2);

#[inline(always)]
pub unsafe fn data<F: Face>(
    mpi: &Process,
    address: usize,
    count: Count,
    datatype: Rc<Datatype>,
    name: &str,
) -> Result<Data> {
    // SAFETY: MPI's user keeps the memory valid until the operation has completed.
    unsafe { Data::new(mpi, not_in_place::<F>(address, name)?, count, datatype, name) }
}

/// An address that is neither null nor has a meaning of its own.
#[inline(always)]
pub fn plain_address<F: Face>(address: usize) -> Option<Address> {
    (address != 0 && address != F::IN_PLACE).then_some(Address(address))
}

#[inline(always)]
pub fn block<F: Face>(
    address: usize,
    name: &str,
    count: Count,
    displacement: Aint,
    datatype: Rc<Datatype>,
) -> Result<Block> {
    Ok(Block { address: not_in_place::<F>(address, name)?, count, displacement, datatype })
}

#[inline(always)]
fn not_in_place<F: Face>(address: usize, name: &str) -> Result<Address> {
    if address == F::IN_PLACE { Err(misplaced(name)) } else { Ok(Address(address)) }
}

#[cold]
#[inline(never)]
fn misplaced(name: &str) -> Error {
    Error::argument(Class::Buffer, name, "MPI_IN_PLACE", "which this argument cannot be")
}

#[inline]
pub fn buffer<F: Face>(address: usize) -> Address {
    if address == F::BUFFER_AUTOMATIC { AUTOMATIC } else { Address(address) }
}

pub unsafe fn store_address<F: Face>(pointer: usize, address: &Address) {
    let address = if *address == AUTOMATIC { F::BUFFER_AUTOMATIC } else { address.0 };
    // SAFETY: passed on.
    unsafe { store::<usize>(pointer, address as i64) }
}
