//! Communicators.
//!
//! A context id is a 64-bit hash of the parent's id and of how many communicators the parent has made. Members
//! make them in the same order, so all derive the same id without a message. The parts of a split share one id,
//! which is safe because no process is in two of them.

mod create;
pub(crate) mod hardware;
mod hints;
mod inter;
mod split;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

pub use create::{create, create_from_group, create_group, dup, dup_with_info, free, idup, idup_with_info};
pub use hints::{get_info, set_info};
pub use inter::{create_inter, create_inter_from_groups, merge};
pub use split::{split, split_type};
use weft_runtime::{Runtime, Team, derive_context};

use crate::attribute::{Cache, Cached};
use crate::errors::{Handled, Handling, Scope};
use crate::p2p::{BufferSlot, Pairings};
use crate::topology::Topology;
use crate::{AttributeValue, Class, Comparison, Errhandler, Error, Group, Handle, Instance, Keyval, Kind, Object};
use crate::{Process, Rank, Result, Session, Table, Tag, collective};

/// What a context that is derived from a communicator's own is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Team,
    Bridge,
    Child,
    GroupChild,
    Leaders,
    Partitions,
}

pub struct Comm {
    /// The user's messages.
    messages: Team,
    runtime: Rc<Runtime>,
    handling: Rc<Handling>,
    team: Team,
    group: Rc<Group>,
    remote: Option<Remote>,
    instance: Rc<Instance>,
    cache: Cache,
    hints: Cell<hints::Hints>,
    children: Cell<u64>,
    /// How often each set of members has called `MPI_Comm_create_group` with each tag.
    group_children: RefCell<HashMap<u64, u64>>,
    pub(crate) buffer: BufferSlot,
    pub(crate) pairings: Pairings,
    pub collective: collective::CommState,
    pub topology: OnceCell<Rc<Topology>>,
}

/// The other side of an intercommunicator.
struct Remote {
    group: Rc<Group>,
    bridge: Team,
    /// True on exactly one side.
    local_is_first: bool,
}

impl Comm {
    pub const WORLD: Handle<Self> = Handle::from_raw(0x101);
    pub const SELF: Handle<Self> = Handle::from_raw(0x102);

    fn new(
        instance: &Rc<Instance>,
        group: Rc<Group>,
        remote: Option<(Rc<Group>, bool)>,
        context: u64,
        handler: Rc<Errhandler>,
    ) -> Rc<Self> {
        let rank = group.rank().expect("a process is in its communicators") as usize;
        let team = |context, group: &Group| Team { context, members: group.members().clone(), rank };
        let private = |purpose, group: &Group| team(derive_context(context, &[purpose as u64]), group);
        Rc::new(Self {
            messages: team(context, remote.as_ref().map_or(&group, |(remote, _)| remote)),
            team: private(Purpose::Team, &group),
            remote: remote.map(|(group, local_is_first)| Remote {
                bridge: private(Purpose::Bridge, &group),
                group,
                local_is_first,
            }),
            group,
            runtime: instance.runtime().clone(),
            instance: instance.clone(),
            handling: Handling::new(Scope::Comm, handler),
            cache: Cache::default(),
            hints: Cell::default(),
            children: Cell::new(0),
            group_children: RefCell::default(),
            buffer: BufferSlot::default(),
            pairings: Pairings::default(),
            collective: collective::CommState::default(),
            topology: OnceCell::new(),
        })
    }

    /// A communicator without a parent, whose members have just met.
    pub fn founded(instance: &Rc<Instance>, group: Rc<Group>, context: u64, handler: Rc<Errhandler>) -> Rc<Self> {
        Self::new(instance, group, None, context, handler)
    }

    /// Joins `local`'s group to `remote`. Both sides give one new `context`, and exactly one says `first`.
    pub fn inter(local: &Self, remote: Rc<Group>, context: u64, first: bool) -> Rc<Self> {
        let job_size = local.runtime.job().size;
        if remote.members().iter().any(|peer| peer.0 >= job_size) {
            local.instance.met_other_job.set(true);
        }
        local.child(local.group.clone(), Some((local.group.with(remote.members().iter()), first)), context)
    }

    fn child(&self, group: Rc<Group>, remote: Option<(Rc<Group>, bool)>, context: u64) -> Rc<Self> {
        Self::new(&self.instance, group, remote, context, self.handling.handler())
    }

    /// A new context. Every member must ask at the same point in its order of collective calls.
    pub fn next_context(&self) -> u64 {
        self.derive(Purpose::Child, self.children.replace(self.children.get() + 1))
    }

    #[inline]
    pub(crate) fn derive(&self, purpose: Purpose, number: u64) -> u64 {
        derive_context(self.context(), &[purpose as u64, number])
    }

    /// The same groups in a new context, without attributes or topology. All members call it, and none waits.
    pub fn duplicate(&self) -> Rc<Self> {
        let remote = self.remote.as_ref().map(|remote| (remote.group.clone(), remote.local_is_first));
        self.child(self.group.clone(), remote, self.next_context())
    }

    /// An intracommunicator of some local members, for those who are among them. All members call it, with groups
    /// that are equal or disjoint, and none waits.
    pub fn subset(&self, group: Rc<Group>) -> Option<Rc<Self>> {
        let context = self.next_context();
        group.rank().map(|_| self.child(group, None, context))
    }

    /// Drops, without callbacks, the communicators that a finalize ends.
    pub(crate) fn discard_where(mpi: &Process, chosen: impl Fn(&Self) -> bool) {
        for comm in mpi.comms.remove_where(|_, comm| chosen(comm)) {
            comm.buffer.detach_any(&comm.runtime);
        }
    }

    #[inline]
    pub fn rank(&self) -> u32 {
        self.messages.rank as u32
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.group.size()
    }

    /// How many ranks a message can go to: the remote group's size in an intercommunicator.
    #[inline]
    pub fn peer_count(&self) -> u32 {
        self.messages.members.len() as u32
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }

    /// Whether this is the side of an intercommunicator that goes first where one must.
    pub fn is_first(&self) -> bool {
        self.remote.as_ref().is_none_or(|remote| remote.local_is_first)
    }

    pub fn group(&self) -> &Rc<Group> {
        &self.group
    }

    pub fn remote_group(&self) -> Option<&Rc<Group>> {
        self.remote.as_ref().map(|remote| &remote.group)
    }

    /// Zero in an intracommunicator.
    pub fn remote_size(&self) -> u32 {
        self.remote_group().map_or(0, |group| group.size())
    }

    /// The context of the user's messages.
    #[inline]
    pub fn context(&self) -> u64 {
        self.messages.context
    }

    #[inline]
    pub fn messages(&self) -> &Team {
        &self.messages
    }

    /// The local group, in a context that is kept for collectives.
    #[inline]
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// The remote group, in a context that is kept for collectives.
    #[inline]
    pub fn bridge(&self) -> Option<&Team> {
        self.remote.as_ref().map(|remote| &remote.bridge)
    }

    #[inline]
    pub fn runtime(&self) -> &Rc<Runtime> {
        &self.runtime
    }

    #[inline]
    pub fn instance(&self) -> &Rc<Instance> {
        &self.instance
    }

    #[inline]
    pub fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }

    pub(crate) fn session(&self) -> Option<&Rc<Session>> {
        self.group.session()
    }

    /// For messages to the user.
    pub fn describe(&self) -> String {
        let name = self.cache.name();
        if name.is_empty() { format!("communicator {:#x}", self.cache.owner()) } else { name }
    }

    pub fn check_intra(&self) -> Result {
        ensure!(!self.is_inter(), Comm, "{} is an intercommunicator", self.describe());
        Ok(())
    }

    pub fn check_inter(&self) -> Result<&Rc<Group>> {
        let refuse = || Error::new(Class::Comm, format_args!("{} is not an intercommunicator", self.describe()));
        self.remote_group().ok_or_else(refuse)
    }

    /// Checks an argument that names one of the ranks that a message can go to.
    #[inline]
    pub fn check_rank(&self, rank: Rank, name: &str, class: Class) -> Result<u32> {
        rank.below(self.peer_count()).ok_or_else(|| self.bad_rank(rank, name, class))
    }

    #[cold]
    pub(crate) fn bad_rank(&self, rank: Rank, name: &str, class: Class) -> Error {
        let side = if self.is_inter() { "remote " } else { "" };
        let why = format!("but the {side}ranks of {} are 0 to {}", self.describe(), self.peer_count() - 1);
        Error::argument(class, name, rank, why)
    }

    pub fn compare(&self, other: &Self) -> Comparison {
        let remote = match (self.remote_group(), other.remote_group()) {
            _ if std::ptr::eq(self, other) => return Comparison::Ident,
            (None, None) => Comparison::Ident,
            (Some(ours), Some(theirs)) => ours.compare(theirs),
            _ => Comparison::Unequal,
        };
        self.group.compare(&other.group).max(remote).max(Comparison::Congruent)
    }
}

impl Kind for Comm {
    const NOUN: &str = "communicator";
    const NULL_NAME: &str = "MPI_COMM_NULL";
    const NULL: u32 = 0x100;
    const CLASS: Class = Class::Comm;
}

impl Object for Comm {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.comms
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.cache.adopt(handle.raw());
        self.handling.adopt(handle.raw());
    }
}

impl Cached for Comm {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    /// Every communicator has them, since a program of sessions has no `MPI_COMM_WORLD` to ask.
    fn predefined_attribute(&self, mpi: &Process, key: Keyval) -> Option<Option<Rc<AttributeValue>>> {
        let job = self.runtime.job();
        Some(Some(Rc::new(match key {
            Keyval::TAG_UB => AttributeValue::Predefined(Tag::MAX.0),
            Keyval::IO => AttributeValue::Constant(Rank::ANY.0),
            Keyval::HOST => AttributeValue::Constant(Rank::NULL.0),
            Keyval::WTIME_IS_GLOBAL => AttributeValue::Predefined((job.local_size == job.size).into()),
            Keyval::APPNUM => AttributeValue::Predefined(job.app_number as i32),
            Keyval::UNIVERSE_SIZE => AttributeValue::Predefined(job.universe_size as i32),
            Keyval::LASTUSEDCODE => AttributeValue::Code(mpi.codes.last_used()),
            _ => return None,
        })))
    }
}

impl Handled for Comm {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}

/// A process that is left out gets `MPI_COMM_NULL`.
pub fn hand_out(mpi: &Process, comm: Option<Rc<Comm>>) -> Result<Handle<Comm>> {
    comm.map_or(Ok(Handle::NULL), |comm| mpi.insert::<Comm>(comm))
}
