//! Collectives among the neighbours in a topology.

use weft_coll::{Blocks, Call, Graph, Kind};

use super::Plan;
use super::buffers::{listed, regular};
use crate::args::LazyBlocks;
use crate::{Comm, Data, Process, Rank, Result};

/// A communicator without a topology has no edges.
pub(super) fn graph(comm: &Comm) -> Graph {
    let Some(neighbours) = comm.topology.get().map(|topology| &topology.neighbours) else { return Graph::default() };
    let end = |ranks: &[Rank], block: usize| Some((ranks[block].below(comm.size())? as usize, block));
    let (destinations, sources) = (&neighbours.destinations, &neighbours.sources);
    // On a short periodic dimension both neighbours are one process, and what it sends down arrives from above.
    let order = (0..sources.len()).map(|block| block ^ usize::from(neighbours.in_pairs));
    Graph::new(
        comm.rank() as usize,
        neighbours.are_connected,
        (0..destinations.len()).filter_map(|block| end(destinations, block)),
        order.filter_map(|block| end(sources, block)),
    )
}

fn gather<'a>(comm: &'a Comm, kind: Kind, send: Data, receive: Blocks) -> Result<Plan<'a>> {
    let send = Blocks::repeated(send.buffer(), comm.neighbours()?.destinations.len());
    Plan::new(comm, kind, Call::Neighbours { send, receive })
}

pub fn neighbor_allgather<'a>(_: &Process, send: Data, receive: Data, comm: &'a Comm) -> Result<Plan<'a>> {
    gather(comm, Kind::NeighborAllgather, send, regular(&receive, comm.neighbours()?.sources.len())?)
}

pub fn neighbor_allgatherv<'a>(mpi: &Process, send: Data, receive: LazyBlocks<'_>, comm: &'a Comm) -> Result<Plan<'a>> {
    let receive = listed(mpi, receive, comm.neighbours()?.sources.len(), false, "recvbuf")?;
    gather(comm, Kind::NeighborAllgatherv, send, receive)
}

pub fn neighbor_alltoall<'a>(_: &Process, send: Data, receive: Data, comm: &'a Comm) -> Result<Plan<'a>> {
    let neighbours = comm.neighbours()?;
    let (send, receive) =
        (regular(&send, neighbours.destinations.len())?, regular(&receive, neighbours.sources.len())?);
    Plan::new(comm, Kind::NeighborAlltoall, Call::Neighbours { send, receive })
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
    Plan::new(comm, kind, Call::Neighbours { send, receive })
}
