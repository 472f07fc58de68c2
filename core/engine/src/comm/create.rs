//! Duplicating communicators, making them from groups, and freeing them.

use std::rc::Rc;

use weft_runtime::derive_context;

use super::{Purpose, hand_out, set_info, split};
use crate::errors::Scope;
use crate::{Comm, Errhandler, Group, Handle, Info, Process, Request, Result, Status, Tag, p2p, request};

const LONGEST_STRING_TAG: usize = 1024;

pub fn dup(mpi: &Process, comm: &Comm) -> Result<Handle<Comm>> {
    dup_with_info(mpi, comm, None)
}

pub fn dup_with_info(mpi: &Process, comm: &Comm, info: Option<&Info>) -> Result<Handle<Comm>> {
    let copy = comm.duplicate();
    if let Some(topology) = comm.topology.get() {
        copy.topology.get_or_init(|| topology.clone());
    }
    set_info(mpi, &copy, info)?;
    let handle = mpi.insert::<Comm>(copy.clone())?;
    comm.cache.copy_to(&copy.cache).inspect_err(|_| drop(mpi.comms.remove(handle)))?;
    Ok(handle)
}

pub fn idup(mpi: &Process, comm: &Comm) -> Result<(Handle<Comm>, Handle<Request>)> {
    idup_with_info(mpi, comm, None)
}

/// A dup sends nothing, so it is complete at once.
pub fn idup_with_info(mpi: &Process, comm: &Comm, info: Option<&Info>) -> Result<(Handle<Comm>, Handle<Request>)> {
    Ok((dup_with_info(mpi, comm, info)?, request::finished(mpi, Status::EMPTY)?))
}

/// The group's members as ranks of the communicator.
fn ranks_in(comm: &Comm, group: &Group) -> Result<Vec<u32>> {
    let position = |(rank, peer)| match comm.group.position(peer) {
        Some(position) => Ok(position),
        None => fail!(Group, "rank {rank} of group is not in {}", comm.describe()),
    };
    group.members().iter().enumerate().map(position).collect()
}

pub fn create(mpi: &Process, comm: &Rc<Comm>, group: &Group) -> Result<Handle<Comm>> {
    let ranks = ranks_in(comm, group)?;
    if comm.is_inter() {
        // Only the other side knows which of its members it keeps.
        return split(mpi, comm, group.rank().map(|_| 0), group.rank().unwrap_or(0) as i32);
    }
    hand_out(mpi, comm.subset(comm.group.select(ranks)))
}

/// Only the group's members call it, so they count these calls apart from the communicator's other children.
pub fn create_group(mpi: &Process, comm: &Comm, group: &Group, tag: Tag) -> Result<Handle<Comm>> {
    comm.check_intra()?;
    p2p::check_tag(tag)?;
    let ranks = ranks_in(comm, group)?;
    if group.rank().is_none() {
        return Ok(Handle::NULL);
    }
    let family = derive_context(tag.0 as u64, &Vec::from_iter(ranks.iter().copied().map(u64::from)));
    let number = *comm.group_children.borrow_mut().entry(family).and_modify(|count| *count += 1).or_default();
    let context = comm.derive(Purpose::GroupChild, derive_context(family, &[number]));
    mpi.insert::<Comm>(comm.child(comm.group.select(ranks), None, context))
}

/// Meets the group's members through the launcher. `call` keeps the tags of different calls apart.
pub(super) fn found(
    mpi: &Process,
    group: Rc<Group>,
    call: &str,
    tag: &str,
    handler: Rc<Errhandler>,
) -> Result<Rc<Comm>> {
    let length = tag.len();
    ensure!(length <= LONGEST_STRING_TAG, Arg, "stringtag has {length} bytes, above the limit of {LONGEST_STRING_TAG}");
    let instance = mpi.instance()?;
    let runtime = instance.runtime();
    let nonce = runtime.block_on(runtime.meet(&format!("{call} {tag}"), group.members(), &[]))?.nonce;
    Ok(Comm::founded(&instance, group, nonce, handler))
}

pub fn create_from_group(
    mpi: &Process,
    group: &Rc<Group>,
    tag: &str,
    info: Option<&Info>,
    handler: Option<&Errhandler>,
) -> Result<Handle<Comm>> {
    let handler = Errhandler::chosen(mpi, handler, Scope::Comm)?;
    if group.rank().is_none() {
        return Ok(Handle::NULL);
    }
    let comm = found(mpi, group.clone(), "MPI_Comm_create_from_group", tag, handler)?;
    set_info(mpi, &comm, info)?;
    mpi.insert::<Comm>(comm)
}

/// Local: operations that are under way keep what they need.
pub fn free(mpi: &Process, handle: &mut Handle<Comm>) -> Result {
    let comm = mpi.get_freeable(*handle, "comm")?;
    comm.cache.clear()?;
    comm.buffer.detach_any(&comm.runtime);
    mpi.free(handle, "comm").map(drop)
}
