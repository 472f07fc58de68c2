//! Sessions.

use std::rc::Rc;

use crate::errors::{Handled, Handling};
use crate::{Class, Kind, Object, Process, Table};

pub struct Session {
    handling: Rc<Handling>,
}

impl Kind for Session {
    const NOUN: &str = "session";
    const NULL_NAME: &str = "MPI_SESSION_NULL";
    const NULL: u32 = 0x120;
    const CLASS: Class = Class::Session;
}

impl Object for Session {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.sessions
    }
}

impl Handled for Session {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}
