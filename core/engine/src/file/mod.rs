//! Files.

use std::rc::Rc;

use crate::errors::{Handled, Handling};
use crate::{Class, Handle, Kind, Object, Process, Result, Table};

pub struct File {
    handling: Rc<Handling>,
}

impl Kind for File {
    const NOUN: &str = "file";
    const NULL_NAME: &str = "MPI_FILE_NULL";
    const NULL: u32 = 0x118;
    const CLASS: Class = Class::File;
}

impl Object for File {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.files
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.handling.adopt(handle.raw());
    }
}

impl Handled for File {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}

/// What an instance keeps for files.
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
