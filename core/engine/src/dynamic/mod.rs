//! Creating processes and connecting jobs.
//!
//! The launcher starts processes and pairs ports. Each way of connecting ends in [`link_up`], where both groups meet.

mod join;
mod port;
mod spawn;

use std::cell::RefCell;
use std::rc::{Rc, Weak};

pub use join::join;
pub use port::{Side, close_port, lookup_name, meet_at_port, open_port, publish_name, unpublish_name};
pub(crate) use spawn::join_parent;
pub use spawn::{get_parent, spawn, spawn_multiple};
use weft_bootstrap::layout::Roster;
use weft_bootstrap::{Answer, Service};
use weft_runtime::{Members, Runtime};

use crate::{Class, Comm, Error, Handle, Process, Result, comm};

/// What an instance keeps about other jobs.
#[derive(Default)]
pub struct State {
    parent: RefCell<Option<(Handle<Comm>, Weak<Comm>)>>,
    connections: RefCell<Vec<Connection>>,
}

/// A communicator that a port has made, until it is disconnected.
struct Connection {
    context: u64,
    members: Members,
    /// Those on the other side.
    jobs: Vec<u32>,
}

impl Connection {
    /// Says whether the end of the other side is to end this job, which would otherwise wait for it for ever.
    fn set_vital(&self, runtime: &Runtime, vital: bool) -> Result {
        Ok(self.jobs.iter().try_for_each(|&job| runtime.bootstrap().depend_on(job, vital))?)
    }
}

impl State {
    pub fn open(_mpi: &Process) -> Result<Self> {
        Ok(Self::default())
    }

    /// Runs in the last finalize, while the runtime is still open. A job takes its servers with it, so it waits for
    /// those that are still connected and may need them.
    pub fn close(&self, mpi: &Process) -> Result {
        let runtime = mpi.runtime()?;
        let leave = |connection: Connection| {
            connection.set_vital(&runtime, false)?;
            part(&runtime, connection.context, &connection.members)
        };
        self.connections.take().into_iter().try_for_each(leave)
    }
}

/// Waits for one of the launcher's services. Its failure is an error of `class`.
fn ask(runtime: &Runtime, service: Service, class: Class) -> Result<Answer> {
    let bootstrap = runtime.bootstrap();
    let answer = bootstrap
        .start_service(service)
        .and_then(|ticket| runtime.block_on(runtime.until_launcher(|| bootstrap.test_service(ticket).transpose())));
    answer.map_err(|cause| Error::new(class, cause))
}

fn unexpected(answer: &Answer) -> Error {
    Error::new(Class::Intern, format_args!("the launcher answered {answer:?}"))
}

/// What one group tells the other of itself.
#[derive(serde::Serialize, serde::Deserialize)]
struct Introduction {
    /// Sets this meeting apart from others of the same groups, which other threads may be holding.
    occasion: u64,
    members: Roster,
}

impl Introduction {
    fn of(comm: &Comm, occasion: u64) -> Self {
        Self {
            occasion,
            members: comm.group().members().iter().map(|peer| comm.runtime().name_of(peer).into()).collect(),
        }
    }

    fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("an introduction serialises into memory")
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes)
            .map_err(|cause| Error::new(Class::Intern, format_args!("a damaged introduction: {cause}")))
    }
}

/// Both sides' members, in the same order on each.
fn everyone(local: &Members, remote: &Members, local_is_first: bool) -> Members {
    let (first, second) = if local_is_first { (local, remote) } else { (remote, local) };
    first.iter().chain(second.iter()).collect()
}

fn members_of(comm: &Comm) -> Members {
    let remote = comm.remote_group().map(|remote| remote.members().clone()).unwrap_or_default();
    everyone(comm.group().members(), &remote, comm.is_first())
}

/// Called by all members of both groups. The first side's occasion counts.
fn link_up(local: &Comm, ours: u64, theirs: &Introduction, first: bool) -> Result<Rc<Comm>> {
    let runtime = local.runtime();
    let remote = local.group().with(theirs.members.iter().map(|name| runtime.peer(name.into())));
    ensure!(!local.group().members().iter().any(|peer| remote.contains(peer)), Port, "a process is on both sides");
    let key = format!("connect {}", if first { ours } else { theirs.occasion });
    let meeting =
        runtime.block_on(runtime.meet(&key, &everyone(local.group().members(), remote.members(), first), &[]))?;
    Ok(Comm::inter(local, remote, meeting.nonce, first))
}

/// Meets through the launcher, since a last message might be read only after its sender's job has gone.
fn part(runtime: &Runtime, context: u64, members: &Members) -> Result {
    runtime.block_on(runtime.meet(&format!("disconnect {context}"), members, &[]))?;
    runtime.part_with(members);
    Ok(())
}

pub fn disconnect(mpi: &Process, handle: &mut Handle<Comm>) -> Result {
    let comm = mpi.get_freeable(*handle, "comm")?;
    // Callbacks and buffered sends come first, while the other side still listens.
    comm::free(mpi, handle).map_err(|error| error.on(comm.handling()))?;
    // Once every member has its freed receives, no freed send is left that could need its receiver.
    comm.runtime().wait_until(|| !comm.handling().is_on_duty());
    let connections = &comm.instance().dynamic.connections;
    let connection = connections.borrow_mut().extract_if(.., |connection| connection.context == comm.context()).next();
    connection.map_or(Ok(()), |connection| connection.set_vital(comm.runtime(), false))?;
    part(comm.runtime(), comm.context(), &members_of(&comm)).map_err(|error| error.on(comm.handling()))
}
