//! Communicators.

use std::rc::Rc;

use crate::attribute::{Cache, Cached};
use crate::errors::{Handled, Handling};
use crate::{Class, Handle, Kind, Object, Process, Table};

pub struct Comm {
    cache: Cache,
    handling: Rc<Handling>,
}

impl Comm {
    pub const WORLD: Handle<Self> = Handle::from_raw(0x101);
    pub const SELF: Handle<Self> = Handle::from_raw(0x102);
}

impl Kind for Comm {
    const NOUN: &str = "communicator";
    const NULL_NAME: &str = "MPI_COMM_NULL";
    const NULL: u32 = 0x100;
    const CLASS: Class = Class::Comm;
}

impl Object for Comm {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.comms
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.cache.adopt(handle.raw());
        self.handling.adopt(handle.raw());
    }
}

impl Cached for Comm {
    fn cache(&self) -> &Cache {
        &self.cache
    }
}

impl Handled for Comm {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}
