//! Collective communication.

use crate::{Process, Result};

/// What a communicator keeps for collectives. Making it costs nothing, so that a dup stays local.
#[derive(Default)]
pub struct CommState {}

/// What an instance keeps for collectives.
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
