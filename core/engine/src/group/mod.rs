//! Groups.

use crate::{Class, Kind, Object, Process, Table};

pub struct Group {}

impl Kind for Group {
    const NOUN: &str = "group";
    const NULL_NAME: &str = "MPI_GROUP_NULL";
    const NULL: u32 = 0x108;
    const CLASS: Class = Class::Group;
}

impl Object for Group {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.groups
    }
}
