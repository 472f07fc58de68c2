//! Collective communication. Each function checks its arguments and gives a [`Plan`], which then runs in the blocking,
//! the nonblocking or the persistent form. The algorithms are in `weft_coll`.

mod buffers;
mod movement;
mod neighbour;
mod reduction;
mod together;

use std::borrow::Borrow;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

pub use movement::{allgather, allgatherv, alltoall, alltoallv, barrier, bcast, gather, gatherv, scatter, scatterv};
pub use neighbour::{neighbor_allgather, neighbor_allgatherv, neighbor_alltoall, neighbor_alltoallv};
pub use reduction::{allreduce, reduce, reduce_scatter, reduce_scatter_block, scan};
pub use together::{Plain, Together};
pub use weft_coll::Kind;
use weft_coll::{Attempt, Call, Cause, Collective, Communicator, Form, Framework, Root};
use weft_runtime::{Members, Runtime, Team, derive_context};

use crate::errors::Handling;
use crate::request::Operation;
use crate::{Class, Comm, Error, Handle, Info, Process, Rank, Request, Result, Status};

/// What a communicator keeps for collectives. It is made at the first one, so that a dup stays cheap.
#[derive(Default)]
pub struct CommState {
    whole: OnceCell<Rc<Communicator>>,
    /// An intercommunicator's local group by itself.
    local: OnceCell<Rc<Communicator>>,
    persistent_requests: Cell<u64>,
}

/// What an instance keeps for collectives.
pub struct State {
    framework: Rc<Framework>,
}

impl State {
    pub fn open(mpi: &Process) -> Result<Self> {
        Ok(Self { framework: Framework::open(&*mpi.runtime()?)? })
    }

    /// Boards go with their communicators, and need no farewell.
    pub fn close(&self, _mpi: &Process) -> Result {
        Ok(())
    }
}

impl Comm {
    #[inline(always)]
    fn collectives(&self) -> &Rc<Communicator> {
        let remote = || self.bridge().map(|bridge| bridge.members.clone());
        self.collective.whole.get_or_init(|| self.communicator(self.team().clone(), remote()))
    }

    fn local_collectives(&self) -> &Rc<Communicator> {
        let Some(bridge) = self.bridge() else { return self.collectives() };
        let team = || Team { context: derive_context(bridge.context, &[]), ..self.team().clone() };
        self.collective.local.get_or_init(|| self.communicator(team(), None))
    }

    fn communicator(&self, team: Team, remote: Option<Rc<Members>>) -> Rc<Communicator> {
        let framework = self.instance().collective.framework.clone();
        Communicator::new(framework, self.runtime().clone(), team, remote, neighbour::graph(self))
    }
}

impl From<weft_coll::Error> for Error {
    #[cold]
    fn from(error: weft_coll::Error) -> Self {
        let class = match error.cause() {
            Cause::Root => Class::Root,
            Cause::Operation => Class::Op,
            Cause::TooLong => Class::Truncate,
            Cause::Memory => Class::NoMem,
            Cause::Call | Cause::TooShort | Cause::Elsewhere => Class::Other,
        };
        Self::new(class, error)
    }
}

/// Reports mismatched collectives that made no rank wait. Every rank of `world` has reached `MPI_Finalize`.
pub(crate) fn audit(mpi: &Process, world: &Comm) -> Result {
    world.runtime().progress();
    let comms = mpi.comms.all();
    // A session's communicators may still be in use.
    let ours = comms.iter().filter(|comm| comm.session().is_none());
    Ok(ours.filter_map(|comm| comm.collective.whole.get()).try_for_each(|collectives| collectives.audit())?)
}

/// A collective whose arguments are checked.
pub struct Plan<'a> {
    comm: &'a Comm,
    collective: Collective,
}

impl<'a> Plan<'a> {
    #[inline(always)]
    fn new(comm: &'a Comm, kind: Kind, call: Call) -> Result<Self> {
        Ok(Self { comm, collective: Collective { kind, call } })
    }

    #[inline(always)]
    pub fn run(self) -> Result {
        Ok(self.comm.collectives().run(&self.collective, Form::Blocking)?)
    }

    pub fn start(self, mpi: &Process) -> Result<Handle<Request>> {
        let Self { comm, collective } = self;
        Request::started(
            mpi,
            launch(comm.runtime(), comm.handling(), comm.collectives(), collective, Form::Nonblocking),
        )
    }

    /// No hint applies to a persistent collective.
    pub fn init(self, mpi: &Process, _: Option<&Info>) -> Result<Handle<Request>> {
        let (comm, collective) = (self.comm, Rc::new(self.collective));
        let made = &comm.collective.persistent_requests;
        let own = comm.collectives().fork(made.replace(made.get() + 1));
        let (runtime, handling) = (comm.runtime().clone(), comm.handling().clone());
        Request::persistent(
            mpi,
            Rc::new(move || Ok(launch(&runtime, &handling, &own, collective.clone(), Form::Persistent))),
        )
    }
}

/// Starts a collective, which goes on as a task unless it ends at once.
#[inline(always)]
fn launch(
    runtime: &Runtime,
    handling: &Rc<Handling>,
    among: &Rc<Communicator>,
    collective: impl Borrow<Collective> + 'static,
    form: Form,
) -> Operation {
    let operation = match among.attempt(collective.borrow(), form) {
        Attempt::Ended(result) => {
            return Operation::Finished(result.map(Status::from).map_err(|error| Error::from(error).on(handling)));
        }
        Attempt::Posted => {
            let turn = among.posted_turn();
            Operation::task_made(runtime, handling, || turn.finish_posted(collective))
        }
        Attempt::NotBegun => {
            let turn = among.turn();
            Operation::task_made(runtime, handling, move || turn.run(collective, form))
        }
    };
    runtime.push();
    operation
}

/// A rank's part in a collective with a root.
struct Role {
    root: Root,
    is_root: bool,
    /// Whether it has a block of its own to give or take, as the root of an intracommunicator does too.
    is_leaf: bool,
}

impl Role {
    #[inline(always)]
    fn new(comm: &Comm, root: Rank) -> Result<Self> {
        Ok(match root {
            Rank::ROOT if comm.is_inter() => Self { root: Root::Here, is_root: true, is_leaf: false },
            Rank::NULL if comm.is_inter() => Self { root: Root::Beside, is_root: false, is_leaf: false },
            _ => {
                let rank = comm.check_rank(root, "root", Class::Root)?;
                Self {
                    root: Root::Rank(rank as usize),
                    is_root: rank == comm.rank() && !comm.is_inter(),
                    is_leaf: true,
                }
            }
        })
    }
}
