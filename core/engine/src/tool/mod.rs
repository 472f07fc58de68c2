//! The tool information interface, `MPI_T`.

/// What this chapter keeps for the life of the process.
#[derive(Default)]
pub struct State {}
