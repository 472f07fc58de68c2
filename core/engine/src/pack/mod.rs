//! Packing and unpacking, natively and in `external32`.

pub(crate) mod external;

use weft_plugin_api::Region;

use crate::{Address, Class, Comm, Count, Data, Datatype, Error, Process, Result};

/// Takes `needed` bytes at `position` of the user's packed buffer, and moves the position past them.
///
/// # Safety
/// The buffer has `size` bytes.
unsafe fn take(buffer: Address, size: Count, position: &mut Count, needed: Count) -> Result<Region> {
    ensure!(*position <= size, Arg, "position is {position}, past the end of the packed buffer of {size} bytes");
    let left = size - *position;
    ensure!(needed <= left, Truncate, "the data takes {needed} bytes, but the packed buffer has only {left} more");
    ensure!(buffer.0 != 0 || needed == 0, Arg, "the packed buffer is null");
    let start = buffer.0.wrapping_add(*position) as *mut u8;
    *position += needed;
    // SAFETY: these bytes lie within the buffer.
    Ok(unsafe { Region::new(start, needed) })
}

fn total(count: Count, each: Count) -> Result<Count> {
    let bytes = count.checked_mul(each).filter(|bytes| isize::try_from(*bytes).is_ok());
    bytes.ok_or_else(|| Error::argument(Class::Count, "incount", count, "and so many elements do not fit in 63 bits"))
}

pub fn pack(_: &Process, data: Data, packed: Address, size: Count, position: &mut Count, _: &Comm) -> Result {
    let buffer = data.buffer();
    // SAFETY: MPI requires it of the user.
    unsafe { take(packed, size, position, buffer.len()) }?.with_bytes_mut(|bytes| buffer.pack(0, bytes));
    Ok(())
}

pub fn unpack(_: &Process, packed: Address, size: Count, position: &mut Count, data: Data, _: &Comm) -> Result {
    let buffer = data.buffer();
    // SAFETY: MPI requires it of the user.
    unsafe { take(packed, size, position, buffer.len()) }?.with_bytes(|bytes| buffer.unpack(0, bytes));
    Ok(())
}

pub fn size(_: &Process, count: Count, datatype: &Datatype, _: &Comm) -> Result<Count> {
    total(count, datatype.map().size())
}

pub fn external_size(_: &Process, representation: &str, count: Count, datatype: &Datatype) -> Result<Count> {
    let known = representation == "external32";
    ensure!(known, UnsupportedDatarep, "datarep is {representation:?}, but only \"external32\" can be packed");
    total(count, datatype.map().external_size())
}

pub fn pack_external(
    mpi: &Process,
    representation: &str,
    data: Data,
    packed: Address,
    size: Count,
    position: &mut Count,
) -> Result {
    let needed = external_size(mpi, representation, data.count(), data.datatype())?;
    // SAFETY: MPI requires it of the user.
    unsafe { take(packed, size, position, needed) }?.with_bytes_mut(|bytes| external::encode(&data, 0, bytes));
    Ok(())
}

pub fn unpack_external(
    mpi: &Process,
    representation: &str,
    packed: Address,
    size: Count,
    position: &mut Count,
    data: Data,
) -> Result {
    let needed = external_size(mpi, representation, data.count(), data.datatype())?;
    // SAFETY: MPI requires it of the user.
    unsafe { take(packed, size, position, needed) }?.with_bytes(|bytes| external::decode(bytes, &data, 0));
    Ok(())
}
