//! What lasts as long as the process: the tables of handles, and all that MPI allows outside a session.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use weft_runtime::{Bootstrap, Guard, Held, Lock, Runtime};

use crate::attribute::Key;
use crate::environment::{Allocations, FortranFacts, World};
use crate::errors::{Codes, Handling, Scope};
use crate::handle::Slots;
use crate::{Class, Session, Table, Window, datatype, diagnosis, errors, group, info, op, tool};
use crate::{Comm, Datatype, Errhandler, Error, File, Group, Info, Instance, Message, Op, Request, Result};

/// The tables outlive each instance, so that a handle from an earlier one is known to be stale.
#[derive(Default)]
pub struct Process {
    pub(crate) comms: Table<Comm>,
    pub(crate) datatypes: Table<Datatype>,
    /// Held by value, so that starting an operation allocates nothing.
    pub(crate) requests: RefCell<Slots<Request, Request>>,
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
    pub(crate) integers: RefCell<BTreeMap<i32, Box<i32>>>,
    pub(crate) codes: Codes,
    pub(crate) world: Cell<World>,
    pub(crate) allocations: Allocations,
    pub(crate) fortran: FortranFacts,
    pub(crate) instance: RefCell<Option<Rc<Instance>>>,
    /// Set from before the instance's chapters open until they have closed.
    pub(crate) runtime: RefCell<Option<Rc<Runtime>>>,
    bootstrap: OnceCell<Rc<dyn Bootstrap>>,
    file_handling: OnceCell<Rc<Handling>>,
    pub datatype: datatype::State,
    pub(crate) representations: crate::file::Representations,
    pub tool: tool::State,
    pub diagnosis: diagnosis::State,
}

static PROCESS: Lock<Process> = Lock::new();

/// The process, for a callback of the runtime's.
pub(crate) fn held(lock: &Held) -> &Process {
    PROCESS.get(lock)
}

/// Gives the calling thread the process, for one call.
#[inline(always)]
pub fn enter() -> Guard<Process> {
    PROCESS.enter(Process::new)
}

/// The same, if that takes only a few plain loads and stores.
#[inline(always)]
pub fn enter_at_once() -> Option<Guard<Process>> {
    PROCESS.enter_at_once()
}

impl Process {
    #[cold]
    fn new() -> Self {
        let mpi = Self::default();
        errors::define(&mpi);
        info::define(&mpi);
        group::define(&mpi);
        datatype::define(&mpi);
        op::define(&mpi);
        mpi
    }

    /// Fails outside `MPI_Init`'s span and every session's.
    pub fn instance(&self) -> Result<Rc<Instance>> {
        self.instance.borrow().clone().ok_or_else(|| self.closed())
    }

    #[inline]
    pub fn runtime(&self) -> Result<Rc<Runtime>> {
        self.runtime.borrow().clone().ok_or_else(|| self.closed())
    }

    #[cold]
    fn closed(&self) -> Error {
        match self.world.get() {
            World::Finalized => Error::new(Class::Other, "MPI_Finalize has been called, and no session is open"),
            _ => Error::new(Class::Other, "MPI is not initialised: call MPI_Init or MPI_Session_init first"),
        }
    }

    /// The link to the launcher, made at the first need.
    pub fn bootstrap(&self) -> Result<&Rc<dyn Bootstrap>> {
        if let Some(bootstrap) = self.bootstrap.get() {
            return Ok(bootstrap);
        }
        let mpirun = weft_mca::prefix().map_or_else(|| "mpirun".into(), |prefix| prefix.join("bin/mpirun"));
        let bootstrap = weft_bootstrap::connect(&mpirun)?;
        Ok(self.bootstrap.get_or_init(|| bootstrap))
    }

    /// The handler of `MPI_FILE_NULL`, which new files inherit.
    pub fn default_file_handling(&self) -> &Rc<Handling> {
        self.file_handling.get_or_init(|| Handling::new(Scope::File, Errhandler::predefined(self, Errhandler::RETURN)))
    }

    /// Ends the job, and names this rank as the cause.
    pub fn abort(&self, status: i32, cause: &str) -> ! {
        match self.bootstrap() {
            Ok(bootstrap) => {
                let job = bootstrap.job();
                bootstrap.abort(status, &format!("rank {} on {}: {cause}", job.me.rank, job.host_name))
            }
            Err(_) => {
                eprint!("{}", weft_bootstrap::signed(cause));
                std::process::exit(weft_bootstrap::exit_status(status).into())
            }
        }
    }
}
