//! Collectives among the neighbours in a topology.

use weft_coll::{Blocks, Call, Kind};
use weft_plugin_api::Buffer;

use super::Plan;
use super::buffers::{listed, regular};
use crate::args::LazyBlocks;
use crate::topology::Neighbours;
use crate::{Comm, Data, Process, Rank, Result};

/// `send` gives the block for each destination.
fn exchange<'a>(
    comm: &'a Comm,
    kind: Kind,
    neighbours: &Neighbours,
    send: impl Fn(usize) -> Buffer,
    receive: Blocks,
) -> Result<Plan<'a>> {
    let present = |rank: Rank| rank.below(comm.size()).map(|rank| rank as usize);
    let sends = neighbours.destinations.iter().enumerate().filter_map(|(index, to)| Some((present(*to)?, send(index))));
    // On a short periodic dimension both neighbours are one process, and what it sends down arrives from above.
    let order = (0..neighbours.sources.len()).map(|index| index ^ usize::from(neighbours.in_pairs));
    let receives = order.filter_map(|index| Some((present(neighbours.sources[index])?, receive.block(index))));
    Plan::new(comm, kind, Call::Neighbours { sends: sends.collect(), receives: receives.collect() })
}

pub fn neighbor_allgather<'a>(_: &Process, send: Data, receive: Data, comm: &'a Comm) -> Result<Plan<'a>> {
    let neighbours = comm.neighbours()?;
    exchange(comm, Kind::NeighborAllgather, neighbours, |_| send.buffer(), regular(&receive, neighbours.sources.len())?)
}

pub fn neighbor_allgatherv<'a>(mpi: &Process, send: Data, receive: LazyBlocks<'_>, comm: &'a Comm) -> Result<Plan<'a>> {
    let neighbours = comm.neighbours()?;
    let receive = listed(mpi, receive, neighbours.sources.len(), false, "recvbuf")?;
    exchange(comm, Kind::NeighborAllgatherv, neighbours, |_| send.buffer(), receive)
}

pub fn neighbor_alltoall<'a>(_: &Process, send: Data, receive: Data, comm: &'a Comm) -> Result<Plan<'a>> {
    let neighbours = comm.neighbours()?;
    let (send, receive) =
        (regular(&send, neighbours.destinations.len())?, regular(&receive, neighbours.sources.len())?);
    exchange(comm, Kind::NeighborAlltoall, neighbours, |index| send.block(index), receive)
}

/// Also `MPI_Neighbor_alltoallw`.
pub fn neighbor_alltoallv<'a>(
    mpi: &Process,
    send: LazyBlocks<'_>,
    receive: LazyBlocks<'_>,
    comm: &'a Comm,
    kind: Kind,
) -> Result<Plan<'a>> {
    let (neighbours, in_bytes) = (comm.neighbours()?, kind == Kind::NeighborAlltoallw);
    let send = listed(mpi, send, neighbours.destinations.len(), in_bytes, "sendbuf")?;
    let receive = listed(mpi, receive, neighbours.sources.len(), in_bytes, "recvbuf")?;
    exchange(comm, kind, neighbours, |index| send.block(index), receive)
}
