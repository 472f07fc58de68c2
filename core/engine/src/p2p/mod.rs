//! Point-to-point communication.

use crate::{Class, Kind, Object, Process, Table};

pub struct Message {}

impl Kind for Message {
    const NOUN: &str = "message";
    const NULL_NAME: &str = "MPI_MESSAGE_NULL";
    const NULL: u32 = 0x128;
    const CLASS: Class = Class::Request;
}

impl Object for Message {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.messages
    }
}
