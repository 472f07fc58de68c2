//! One-sided communication.

use std::rc::Rc;

use crate::attribute::{Cache, Cached};
use crate::errors::{Handled, Handling};
use crate::{Class, Handle, Kind, Object, Process, Result, Table};

pub struct Window {
    cache: Cache,
    handling: Rc<Handling>,
}

impl Kind for Window {
    const NOUN: &str = "window";
    const NULL_NAME: &str = "MPI_WIN_NULL";
    const NULL: u32 = 0x110;
    const CLASS: Class = Class::Win;
}

impl Object for Window {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.windows
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.cache.adopt(handle.raw());
        self.handling.adopt(handle.raw());
    }
}

impl Cached for Window {
    fn cache(&self) -> &Cache {
        &self.cache
    }
}

impl Handled for Window {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}

/// What an instance keeps for windows.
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
