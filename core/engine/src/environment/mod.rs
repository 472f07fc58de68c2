//! The world model, and what a process can ask about its surroundings.

mod abi;
mod memory;
mod world;

use std::time::Duration;

pub(crate) use abi::FortranFacts;
pub use abi::{abi_info, fortran_booleans, fortran_info, set_fortran_booleans, set_fortran_info};
pub(crate) use memory::{Allocations, alignment};
pub use memory::{alloc_mem, free_mem};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
pub(crate) use world::World;
pub use world::{abort, finalize, finalized, init, initialized, is_thread_main, query_thread};

use crate::comm::hardware::Resource;
use crate::{Errhandler, Handle, Info, Process, Result};

weft_mca::builtin!(include_str!("manifest.toml"));

pub const VERSION: (i32, i32) = (5, 0);
pub const ABI_VERSION: (i32, i32) = (1, 0);
pub const LIBRARY_VERSION: &str = concat!("Weft ", env!("CARGO_PKG_VERSION"), ", MPI 5.0");

/// The kinds of memory that buffers may lie in.
pub(crate) const MEMORY_KINDS: &str = "mpi,system";

/// The handler that is in force before the program sets any.
pub(crate) fn initial_handler() -> Handle<Errhandler> {
    match weft_mca::process().map(|mca| mca.text("mpi_initial_errhandler")).as_deref() {
        Ok("mpi_errors_return") => Errhandler::RETURN,
        Ok("mpi_errors_abort") => Errhandler::ABORT,
        _ => Errhandler::FATAL,
    }
}

fn seconds(time: Timespec) -> f64 {
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_secs_f64()
}

/// Ranks on one host read the same clock.
#[inline]
pub fn time() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

pub fn tick() -> f64 {
    seconds(clock_getres(ClockId::Monotonic))
}

/// It exists for profiling libraries to replace.
pub fn pcontrol(_level: i32) -> Result {
    Ok(())
}

pub fn processor_name(mpi: &Process) -> Result<String> {
    Ok(mpi.bootstrap()?.job().host_name.clone())
}

/// For each kind of hardware, whether this process is confined to one of that kind.
pub fn hardware_info(mpi: &Process) -> Result<Handle<Info>> {
    let info = Info::default();
    for resource in Resource::ALL {
        info.set(&resource.uri(), resource.confining().is_some());
    }
    mpi.insert(info)
}
