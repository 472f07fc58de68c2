//! Datatypes.

use crate::attribute::{Cache, Cached};
use crate::{Class, Handle, Kind, Object, Process, Table};

pub struct Datatype {
    cache: Cache,
}

impl Kind for Datatype {
    const NOUN: &str = "datatype";
    const NULL_NAME: &str = "MPI_DATATYPE_NULL";
    const NULL: u32 = 0x200;
    const PREDEFINED: u32 = 0x100;
    const CLASS: Class = Class::Type;
}

impl Object for Datatype {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.datatypes
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.cache.adopt(handle.raw());
    }
}

impl Cached for Datatype {
    fn cache(&self) -> &Cache {
        &self.cache
    }
}

/// What this chapter keeps for the life of the process.
#[derive(Default)]
pub struct State {}

/// Gives the predefined handles their objects.
pub(crate) fn define(_mpi: &Process) {}
