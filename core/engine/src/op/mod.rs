//! Reduction operations.

use crate::{Class, Kind, Object, Process, Table};

pub struct Op {}

impl Kind for Op {
    const NOUN: &str = "operation";
    const NULL_NAME: &str = "MPI_OP_NULL";
    const NULL: u32 = 0x20;
    const PREDEFINED: u32 = 0x20;
    const CLASS: Class = Class::Op;
}

impl Object for Op {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.ops
    }
}

/// Gives the predefined handles their objects.
pub(crate) fn define(_mpi: &Process) {}
