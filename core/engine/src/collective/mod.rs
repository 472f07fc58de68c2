//! Collective communication. Each function checks its arguments and gives a [`Plan`], which then runs in the blocking,
//! the nonblocking or the persistent form. The algorithms are in `weft_coll`.

mod buffers;
mod movement;
mod neighbour;
mod reduction;
mod together;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

pub use movement::{allgather, allgatherv, alltoall, alltoallv, barrier, bcast, gather, gatherv, scatter, scatterv};
pub use neighbour::{neighbor_allgather, neighbor_allgatherv, neighbor_alltoall, neighbor_alltoallv};
pub use reduction::{allreduce, reduce, reduce_scatter, reduce_scatter_block, scan};
pub use together::{Plain, Together};
pub use weft_coll::Kind;
use weft_coll::{Call, Cause, Collective, Communicator, Form, Framework, Root};
use weft_runtime::{Team, derive_context};

use crate::{Class, Comm, Error, Handle, Info, Process, Rank, Request, Result, request};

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
    #[inline]
    fn collectives(&self) -> &Rc<Communicator> {
        let remote = || self.bridge().map(|bridge| bridge.members.clone());
        self.collective.whole.get_or_init(|| {
            Communicator::new(
                self.instance().collective.framework.clone(),
                self.runtime().clone(),
                self.team().clone(),
                remote(),
            )
        })
    }

    fn local_collectives(&self) -> &Rc<Communicator> {
        let Some(bridge) = self.bridge() else { return self.collectives() };
        self.collective.local.get_or_init(|| {
            let team = Team { context: derive_context(bridge.context, &[]), ..self.team().clone() };
            Communicator::new(self.instance().collective.framework.clone(), self.runtime().clone(), team, None)
        })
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

/// Builds a future where it will stay. A collective's takes kilobytes, which each layer around it would copy.
#[inline(always)]
fn boxed<F: Future>(make: impl FnOnce() -> F) -> std::pin::Pin<Box<F>> {
    let place = Box::new_uninit();
    Box::into_pin(Box::write(place, make()))
}

/// A collective whose arguments are checked.
pub struct Plan<'a> {
    comm: &'a Comm,
    collective: Collective,
}

impl<'a> Plan<'a> {
    #[inline]
    fn new(comm: &'a Comm, kind: Kind, call: Call) -> Result<Self> {
        Ok(Self { comm, collective: Collective { kind, call } })
    }

    #[inline]
    pub fn run(self) -> Result {
        Ok(self.comm.collectives().run(&self.collective, Form::Blocking)?)
    }

    pub fn start(self, mpi: &Process) -> Result<Handle<Request>> {
        let Self { comm, collective } = self;
        let turn = comm.collectives().turn();
        let steps = boxed(|| async move { Ok(turn.run(&collective, Form::Nonblocking).await?) });
        request::spawn(mpi, comm.runtime(), comm.handling(), steps)
    }

    /// No hint applies to a persistent collective.
    pub fn init(self, mpi: &Process, _: Option<&Info>) -> Result<Handle<Request>> {
        let (comm, collective) = (self.comm, Rc::new(self.collective));
        let made = &comm.collective.persistent_requests;
        let own = comm.collectives().fork(made.replace(made.get() + 1));
        request::persistent(mpi, comm.runtime(), comm.handling(), move || {
            let (turn, collective) = (own.turn(), collective.clone());
            boxed(|| async move { Ok(turn.run(&collective, Form::Persistent).await?) })
        })
    }
}

/// A rank's part in a collective with a root.
struct Role {
    root: Root,
    is_root: bool,
    /// Whether it has a block of its own to give or take, as the root of an intracommunicator does too.
    is_leaf: bool,
}

impl Role {
    #[inline]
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
