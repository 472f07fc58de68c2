//! The collectives that move data without combining it.

use weft_coll::{Blocks, Call, Kind};
use weft_plugin_api::Buffer;

use super::buffers::{check_in_place, check_own_block, listed, regular};
use super::{Plan, Role};
use crate::args::{Lazy, LazyBlocks};
use crate::{Comm, Data, Process, Rank, Result};

#[inline(always)]
pub fn barrier<'a>(_: &Process, comm: &'a Comm) -> Result<Plan<'a>> {
    Plan::new(comm, Kind::Barrier, Call::Barrier)
}

#[inline(always)]
pub fn bcast<'a>(_: &Process, buffer: Lazy<'_, Data>, root: Rank, comm: &'a Comm) -> Result<Plan<'a>> {
    let Role { root, is_root, is_leaf } = Role::new(comm, root)?;
    let data = if is_root || is_leaf { buffer()?.buffer() } else { Buffer::EMPTY };
    Plan::new(comm, Kind::Bcast, Call::Bcast { data, root })
}

/// A gather or a scatter, between each leaf's `own` block and `all` those of the root.
#[inline(always)]
fn rooted<'a>(
    kind: Kind,
    own: Lazy<'_, Option<Data>>,
    all: impl FnOnce(usize) -> Result<Blocks>,
    root: Rank,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    let Role { root, is_root, is_leaf } = Role::new(comm, root)?;
    let gathers = matches!(kind, Kind::Gather | Kind::Gatherv);
    let own = if is_leaf { own()?.map(|own| own.buffer()) } else { None };
    if is_leaf {
        check_in_place(comm, &own, is_root, if gathers { "sendbuf" } else { "recvbuf" })?;
    }
    let all = is_root.then(|| all(comm.peer_count() as usize)).transpose()?;
    check_own_block(comm, own.as_ref(), all.as_ref())?;
    let call = if gathers {
        Call::Gather { send: own, receive: all, root }
    } else {
        Call::Scatter { send: all, receive: own, root }
    };
    Plan::new(comm, kind, call)
}

#[inline(always)]
pub fn gather<'a>(
    _: &Process,
    send: Lazy<'_, Option<Data>>,
    receive: Lazy<'_, Data>,
    root: Rank,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    rooted(Kind::Gather, send, |number| regular(&receive()?, number), root, comm)
}

pub fn gatherv<'a>(
    mpi: &Process,
    send: Lazy<'_, Option<Data>>,
    receive: LazyBlocks<'_>,
    root: Rank,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    rooted(Kind::Gatherv, send, |number| listed(mpi, receive, number, false, "recvbuf"), root, comm)
}

#[inline(always)]
pub fn scatter<'a>(
    _: &Process,
    send: Lazy<'_, Data>,
    receive: Lazy<'_, Option<Data>>,
    root: Rank,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    rooted(Kind::Scatter, receive, |number| regular(&send()?, number), root, comm)
}

pub fn scatterv<'a>(
    mpi: &Process,
    send: LazyBlocks<'_>,
    receive: Lazy<'_, Option<Data>>,
    root: Rank,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    rooted(Kind::Scatterv, receive, |number| listed(mpi, send, number, false, "sendbuf"), root, comm)
}

#[inline(always)]
fn gather_to_all(kind: Kind, send: Option<Data>, receive: Blocks, comm: &Comm) -> Result<Plan<'_>> {
    check_in_place(comm, &send, true, "sendbuf")?;
    let send = send.map(|send| send.buffer());
    check_own_block(comm, send.as_ref(), Some(&receive))?;
    Plan::new(comm, kind, Call::Allgather { send, receive })
}

#[inline(always)]
pub fn allgather<'a>(_: &Process, send: Option<Data>, receive: Data, comm: &'a Comm) -> Result<Plan<'a>> {
    gather_to_all(Kind::Allgather, send, regular(&receive, comm.peer_count() as usize)?, comm)
}

pub fn allgatherv<'a>(mpi: &Process, send: Option<Data>, receive: LazyBlocks<'_>, comm: &'a Comm) -> Result<Plan<'a>> {
    gather_to_all(Kind::Allgatherv, send, listed(mpi, receive, comm.peer_count() as usize, false, "recvbuf")?, comm)
}

#[inline(always)]
fn transpose(kind: Kind, send: Option<Blocks>, receive: Blocks, comm: &Comm) -> Result<Plan<'_>> {
    check_in_place(comm, &send, true, "sendbuf")?;
    let own = send.as_ref().filter(|_| !comm.is_inter()).map(|send| send.block(comm.rank() as usize));
    check_own_block(comm, own.as_ref(), Some(&receive))?;
    Plan::new(comm, kind, Call::Alltoall { send, receive })
}

#[inline(always)]
pub fn alltoall<'a>(_: &Process, send: Option<Data>, receive: Data, comm: &'a Comm) -> Result<Plan<'a>> {
    let blocks = |first: Data| regular(&first, comm.peer_count() as usize);
    transpose(Kind::Alltoall, send.map(blocks).transpose()?, blocks(receive)?, comm)
}

/// Also `MPI_Alltoallw`.
pub fn alltoallv<'a>(
    mpi: &Process,
    send: Option<LazyBlocks<'_>>,
    receive: LazyBlocks<'_>,
    comm: &'a Comm,
    kind: Kind,
) -> Result<Plan<'a>> {
    let blocks =
        |given: LazyBlocks<'_>, name| listed(mpi, given, comm.peer_count() as usize, kind == Kind::Alltoallw, name);
    transpose(kind, send.map(|send| blocks(send, "sendbuf")).transpose()?, blocks(receive, "recvbuf")?, comm)
}
