//! `MPI_Init` and `MPI_Finalize`.

use std::rc::Rc;

use rustix::thread::{Pid, gettid};
use weft_runtime::{Members, derive_context};

use crate::attribute::Cached;
use crate::{Comm, Errhandler, Group, Handle, Instance, Process, Result, ThreadLevel, dynamic, info};

/// The world model runs once in a process.
#[derive(Clone, Copy, Default)]
pub(crate) enum World {
    #[default]
    Unstarted,
    Running {
        level: ThreadLevel,
        main: Pid,
    },
    Finalized,
}

/// Every level is granted, since the lock costs the same at all of them.
pub fn init(mpi: &Process, level: ThreadLevel) -> Result<ThreadLevel> {
    match mpi.world.get() {
        World::Unstarted => {}
        World::Running { .. } => fail!(Other, "MPI_Init has already been called"),
        World::Finalized => fail!(Other, "MPI_Init cannot follow MPI_Finalize: use sessions to start again"),
    }
    let instance = Instance::join(mpi)?;
    let world = define_comms(mpi, &instance).inspect_err(|_| drop(instance.leave(mpi)))?;
    info::describe_job(mpi, instance.runtime().job(), level)?;
    mpi.world.set(World::Running { level, main: gettid() });
    dynamic::join_parent(mpi, &world)?;
    Ok(level)
}

fn define_comms(mpi: &Process, instance: &Rc<Instance>) -> Result<Rc<Comm>> {
    let runtime = instance.runtime();
    let everyone = Members::whole_job(runtime.job().size);
    let nonce = runtime.block_on(runtime.meet("MPI_Init", &everyone, &[]))?.nonce;
    let handler = Errhandler::predefined(mpi, super::initial_handler());
    let define = |handle, name, members: Members, context| {
        let comm = Comm::founded(instance, Group::of(members, runtime.me()), context, handler.clone());
        comm.cache().set_name(name);
        mpi.comms.define(handle, comm.clone());
        comm
    };
    define(Comm::SELF, "MPI_COMM_SELF", Members::from_iter([runtime.me()]), derive_context(nonce, &[]));
    Ok(define(Comm::WORLD, "MPI_COMM_WORLD", everyone, nonce))
}

pub fn finalize(mpi: &Process) -> Result {
    running(mpi)?;
    let (own, world) = (mpi.get(Comm::SELF, "comm")?, mpi.get(Comm::WORLD, "comm")?);
    let callbacks = delete_attributes(&own, &world);
    let drained = drain(mpi, &world);
    let instance = world.instance().clone();
    let handling = world.handling().clone();
    drop((own, world));
    Comm::discard_where(mpi, |comm| comm.session().is_none());
    mpi.world.set(World::Finalized);
    callbacks.and(drained).and(instance.leave(mpi)).map_err(|error| error.on(&handling))
}

/// The first phase, with all of MPI still usable.
fn delete_attributes(own: &Comm, world: &Comm) -> Result {
    own.cache().clear().and(world.cache().clear())
}

/// The second phase. Once every rank is here, whatever was to be received has been.
fn drain(mpi: &Process, world: &Comm) -> Result {
    let runtime = world.runtime();
    runtime.block_on(runtime.meet("MPI_Finalize", world.group().members(), &[]))?;
    let instance = world.instance();
    if instance.has_one_user() && !instance.met_other_job.get() {
        instance.buffer.release();
        mpi.comms.all().iter().for_each(|comm| comm.buffer.release());
        runtime.abandon_detached();
    }
    crate::collective::audit(mpi, world)
}

fn running(mpi: &Process) -> Result<(ThreadLevel, Pid)> {
    match mpi.world.get() {
        World::Running { level, main } => Ok((level, main)),
        World::Unstarted => fail!(Other, "MPI_Init has not been called"),
        World::Finalized => fail!(Other, "MPI_Finalize has already been called"),
    }
}

pub fn initialized(mpi: &Process) -> Result<bool> {
    Ok(!matches!(mpi.world.get(), World::Unstarted))
}

pub fn finalized(mpi: &Process) -> Result<bool> {
    Ok(matches!(mpi.world.get(), World::Finalized))
}

pub fn query_thread(mpi: &Process) -> Result<ThreadLevel> {
    running(mpi).map(|(level, _)| level).or_else(|error| mpi.thread_level().ok_or(error))
}

pub fn is_thread_main(mpi: &Process) -> Result<bool> {
    Ok(running(mpi)?.1 == gettid())
}

/// Ends the whole job, whatever the communicator.
pub fn abort(mpi: &Process, _: Handle<Comm>, code: i32) -> Result {
    mpi.abort(code, &format!("MPI_Abort was called with the code {code}"))
}

impl Process {
    /// The highest level that the world model or an open session has asked for.
    pub fn thread_level(&self) -> Option<ThreadLevel> {
        let world = running(self).ok().map(|(level, _)| level);
        self.sessions.all().iter().map(|session| session.thread_level()).chain(world).max()
    }
}
