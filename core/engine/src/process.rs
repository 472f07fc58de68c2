//! What lasts as long as the process: the tables of handles, and all that MPI allows outside a session.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use crate::attribute::Key;
use crate::errors::{Codes, Handling, Scope};
use crate::{Comm, Datatype, Errhandler, File, Group, Info, Instance, Message, Op, Result, Session, Table, Window};
use crate::{datatype, diagnosis, errors, op, tool};

/// The tables outlive each instance, so that a handle from an earlier one is known to be stale.
#[derive(Default)]
pub struct Process {
    pub(crate) comms: Table<Comm>,
    pub(crate) datatypes: Table<Datatype>,
    pub(crate) ops: Table<Op>,
    pub(crate) groups: Table<Group>,
    pub(crate) messages: Table<Message>,
    pub(crate) windows: Table<Window>,
    pub(crate) files: Table<File>,
    pub(crate) sessions: Table<Session>,
    pub(crate) infos: Table<Info>,
    pub(crate) errhandlers: Table<Errhandler>,
    pub(crate) keys: Table<Key>,
    /// Keys whose slots can be reused once their last attribute is deleted.
    pub(crate) freed_keys: RefCell<Vec<Rc<Key>>>,
    /// The integers that predefined attributes point to.
    pub(crate) integers: RefCell<HashMap<i32, Box<i32>>>,
    pub(crate) codes: Codes,
    pub(crate) instance: RefCell<Option<Rc<Instance>>>,
    file_handling: OnceCell<Rc<Handling>>,
    pub datatype: datatype::State,
    pub tool: tool::State,
    pub diagnosis: diagnosis::State,
}

/// Gives the calling thread the process, for one call.
pub fn enter() -> &'static Process {
    thread_local!(static PROCESS: &'static Process = Box::leak(Box::new(Process::new())));
    PROCESS.with(|process| *process)
}

pub(crate) fn unlocked<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl Process {
    fn new() -> Self {
        let mpi = Self::default();
        errors::define(&mpi);
        datatype::define(&mpi);
        op::define(&mpi);
        mpi
    }

    /// Fails outside `MPI_Init`'s span and every session's.
    pub fn instance(&self) -> Result<Rc<Instance>> {
        match &*self.instance.borrow() {
            Some(instance) => Ok(instance.clone()),
            None => fail!(Other, "MPI is not initialised: call MPI_Init or MPI_Session_init first"),
        }
    }

    /// The handler of `MPI_FILE_NULL`, which new files inherit.
    pub fn default_file_handling(&self) -> &Rc<Handling> {
        self.file_handling.get_or_init(|| Handling::new(Scope::File, Errhandler::predefined(self, Errhandler::RETURN)))
    }

    pub fn abort(&self, status: i32, cause: &str) -> ! {
        eprintln!("weft: {cause}");
        std::process::exit(status)
    }
}
