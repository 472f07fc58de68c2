//! Sessions and their process sets.

use std::rc::Rc;

use weft_runtime::{Members, Peer};

use crate::environment::MEMORY_KINDS;
use crate::errors::{Handled, Handling, Scope};
use crate::p2p::BufferSlot;
use crate::{Class, Comm, Errhandler, Error, Group, Handle, Info, Instance, Kind, Object, Process, Result};
use crate::{Table, ThreadLevel};

const WORLD: &str = "mpi://WORLD";
const SELF: &str = "mpi://SELF";
/// The job's ranks on this host.
const HOST: &str = "weft://HOST";
const PSETS: [&str; 3] = [WORLD, SELF, HOST];

pub struct Session {
    instance: Rc<Instance>,
    level: ThreadLevel,
    handling: Rc<Handling>,
    pub(crate) buffer: BufferSlot,
}

impl Session {
    pub fn thread_level(&self) -> ThreadLevel {
        self.level
    }

    /// Equal on the processes for which the name means the same set. `None` if it names none.
    pub(crate) fn pset_colour(&self, pset: &str) -> Option<i64> {
        let first = self.instance.runtime().name_of(self.members(pset).ok()?.get(0)?);
        Some(i64::from(first.job) << 30 ^ i64::from(first.rank))
    }

    fn members(&self, pset: &str) -> Result<Members> {
        let runtime = self.instance.runtime();
        let job = runtime.job();
        match PSETS.into_iter().find(|known| known.eq_ignore_ascii_case(pset)) {
            Some(WORLD) => Ok(Members::whole_job(job.size)),
            Some(SELF) => Ok(Members::from_iter([runtime.me()])),
            Some(_) => Ok((0..job.size).map(Peer).filter(|peer| runtime.host_of(*peer) == job.host).collect()),
            None => fail!(Arg, "pset_name is {pset:?}, but the process sets are {}", PSETS.join(", ")),
        }
    }
}

impl Kind for Session {
    const NOUN: &str = "session";
    const NULL_NAME: &str = "MPI_SESSION_NULL";
    const NULL: u32 = 0x120;
    const CLASS: Class = Class::Session;
    const NEEDS_INIT: bool = false;
}

impl Object for Session {
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.sessions
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.handling.adopt(handle.raw());
    }
}

impl Handled for Session {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}

/// Local: it waits for no other rank.
pub fn init(mpi: &Process, info: Option<&Info>, handler: Option<&Errhandler>) -> Result<Handle<Session>> {
    let handling = Handling::new(Scope::Session, Errhandler::chosen(mpi, handler, Scope::Session)?);
    let level = match info.and_then(|info| info.get("thread_level")) {
        None => ThreadLevel::Multiple,
        Some(name) => {
            ThreadLevel::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
                Error::argument(
                    Class::InfoValue,
                    "thread_level",
                    format_args!("{name:?}"),
                    "which names no thread level",
                )
            })?
        }
    };
    mpi.insert(Session { instance: Instance::join(mpi)?, level, handling, buffer: BufferSlot::default() })
}

/// Waits only for the receivers of messages that this process still has to send.
pub fn finalize(mpi: &Process, handle: &mut Handle<Session>) -> Result {
    let session = mpi.free(handle, "session")?;
    let is_ours = |owner: Option<&Rc<Session>>| owner.is_some_and(|owner| Rc::ptr_eq(owner, &session));
    session.buffer.detach_any(session.instance.runtime());
    Comm::discard_where(mpi, |comm| is_ours(comm.session()));
    session.instance.leave(mpi).map_err(|error| error.on(&session.handling))
}

pub fn get_info(mpi: &Process, session: &Session) -> Result<Handle<Info>> {
    let info = Info::default();
    info.set("thread_level", session.level.name());
    info.set("mpi_memory_alloc_kinds", MEMORY_KINDS);
    mpi.insert(info)
}

pub fn pset_count(_: &Process, _: &Session, _: Option<&Info>) -> Result<usize> {
    Ok(PSETS.len())
}

pub fn nth_pset(_: &Process, _: &Session, _: Option<&Info>, n: usize) -> Result<&'static str> {
    ensure!(n < PSETS.len(), Arg, "n is {n}, but there are {} process sets", PSETS.len());
    Ok(PSETS[n])
}

pub fn pset_info(mpi: &Process, session: &Session, pset: &str) -> Result<Handle<Info>> {
    let info = Info::default();
    info.set("mpi_size", session.members(pset)?.len());
    mpi.insert(info)
}

pub fn pset_group(mpi: &Process, session: &Rc<Session>, pset: &str) -> Result<Handle<Group>> {
    mpi.insert(Group::new(session.members(pset)?, session.instance.runtime().me(), Some(session.clone())))
}
