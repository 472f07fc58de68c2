//! Creating processes and connecting jobs.

use std::rc::Rc;

use crate::{Comm, Process, Result};

/// What an instance keeps about other jobs.
pub struct State {}

impl State {
    pub fn open(_mpi: &Process) -> Result<Self> {
        Ok(Self {})
    }

    /// Runs in the last finalize, while the runtime is still open.
    pub fn close(&self, _mpi: &Process) -> Result {
        Ok(())
    }
}

/// Runs at the end of `MPI_Init`.
pub(crate) fn join_parent(_mpi: &Process, _world: &Rc<Comm>) -> Result {
    Ok(())
}
