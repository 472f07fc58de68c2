//! `MPI_Alloc_mem`. Large blocks come from the shared heap, so that a peer on the host needs only one copy.

use std::cell::RefCell;
use std::collections::BTreeMap;

use weft_runtime::Block;

use crate::{Address, Class, Error, Info, Process, Result};

/// A cache line, and enough for any vector load.
const LEAST_ALIGNMENT: usize = 64;

#[expect(dead_code, reason = "held until it is freed")]
enum Memory {
    Shared(Block),
    Private(Vec<u8>),
}

/// Blocks belong to the process, so that one which is freed late is still there.
#[derive(Default)]
pub(crate) struct Allocations(RefCell<BTreeMap<Address, Memory>>);

pub fn alloc_mem(mpi: &Process, size: usize, info: Option<&Info>) -> Result<Address> {
    let runtime = mpi.runtime()?;
    let alignment = alignment(info)?;
    // The heap aligns a block to its length, up to a page.
    let shareable = size >= weft_mca::process()?.size("mpi_alloc_mem_shared_from");
    let padding = if shareable && alignment <= size.min(rustix::param::page_size()) { 0 } else { alignment };
    let refuse = |why: &dyn std::fmt::Display| Error::argument(Class::NoMem, "size", size, format_args!("but {why}"));
    let padded = size.checked_add(padding).filter(|padded| *padded <= machine_memory());
    let padded = padded.ok_or_else(|| refuse(&"this host has less memory than that"))?;
    let (start, memory) = if shareable {
        let block = runtime.heap().allocate(padded).map_err(|cause| refuse(&cause))?;
        (block.region().as_ptr(), Memory::Shared(block))
    } else {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(padded).map_err(|cause| refuse(&cause))?;
        (bytes.as_mut_ptr(), Memory::Private(bytes))
    };
    let address = Address((start as usize).next_multiple_of(alignment));
    mpi.allocations.0.borrow_mut().insert(address, memory);
    Ok(address)
}

/// The kernel grants shared memory of any size, and kills the process that touches too much of it.
fn machine_memory() -> usize {
    let machine = rustix::system::sysinfo();
    (machine.totalram + machine.totalswap) as usize * machine.mem_unit as usize
}

pub(crate) fn alignment(info: Option<&Info>) -> Result<usize> {
    const KEY: &str = "mpi_minimum_memory_alignment";
    let Some(text) = info.and_then(|info| info.get(KEY)) else { return Ok(LEAST_ALIGNMENT) };
    match text.trim().parse::<usize>() {
        Ok(bytes) if bytes.is_power_of_two() => Ok(bytes.max(LEAST_ALIGNMENT)),
        _ => fail!(InfoValue, "{KEY} is {text:?}, which is not a power of two"),
    }
}

pub fn free_mem(mpi: &Process, base: Address) -> Result {
    let freed = mpi.allocations.0.borrow_mut().remove(&base);
    ensure!(freed.is_some() || base.0 == 0, Base, "base is {:#x}, which MPI_Alloc_mem did not give out", base.0);
    Ok(())
}
