//! A communicator's info hints.

use crate::environment::MEMORY_KINDS;
use crate::{Comm, Handle, Info, Process, Result};

const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// They are kept and reported. Matching is hashed, so none of them would make it faster.
#[derive(Clone, Copy, Default)]
pub(super) struct Hints([bool; ASSERTIONS.len()]);

pub fn set_info(_: &Process, comm: &Comm, info: Option<&Info>) -> Result {
    let Hints(mut hints) = comm.hints.get();
    for (hint, key) in hints.iter_mut().zip(ASSERTIONS) {
        *hint = info.and_then(|info| info.flag(key)).unwrap_or(*hint);
    }
    comm.hints.set(Hints(hints));
    Ok(())
}

pub fn get_info(mpi: &Process, comm: &Comm) -> Result<Handle<Info>> {
    let info = Info::default();
    ASSERTIONS.iter().zip(comm.hints.get().0).for_each(|(key, hint)| info.set(key, hint));
    info.set("mpi_memory_alloc_kinds", MEMORY_KINDS);
    mpi.insert(info)
}
