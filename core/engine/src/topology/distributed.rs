//! Graphs of which each rank knows its own edges.

use std::collections::BTreeSet;

use super::reach::is_strongly_connected;
use super::{Neighbours, Shape, Topology, create};
use crate::args::Array;
use crate::{Class, Comm, Handle, Info, Process, Rank, Result};

/// In the order of [`Neighbours`].
#[derive(Clone, Default)]
pub(super) struct Weights {
    sources: Vec<u32>,
    destinations: Vec<u32>,
}

/// The ranks at one end of a rank's edges, and their weights.
type Ends = (Vec<Rank>, Vec<u32>);

fn hand_out(mpi: &Process, comm: &Comm, incoming: Ends, outgoing: Ends, weighted: bool) -> Result<Handle<Comm>> {
    let mut are_connected = false;
    // It matters only on one host, where it is also cheap to find out.
    if comm.team().members.iter().all(|peer| comm.runtime().shares_memory(peer)) {
        let readers: BTreeSet<u32> = outgoing.0.iter().filter_map(|to| to.below(comm.size())).collect();
        are_connected = is_strongly_connected(&comm.together().allgatherv(&Vec::from_iter(readers))?);
    }
    create(mpi, comm, comm.group().clone(), |_| Topology {
        neighbours: Neighbours { sources: incoming.0, destinations: outgoing.0, in_pairs: false, are_connected },
        shape: Shape::Distributed(weighted.then_some(Weights { sources: incoming.1, destinations: outgoing.1 })),
    })
}

fn check_ranks(comm: &Comm, ranks: impl IntoIterator<Item = Rank>, name: &str) -> Result {
    ranks.into_iter().try_for_each(|rank| comm.check_rank(rank, name, Class::Rank).map(drop))
}

/// Without weights, every edge weighs the same.
fn read_weights(given: Option<Array<'_, u32>>, edges: usize) -> Result<Vec<u32>> {
    given.map_or_else(|| Ok(vec![1; edges]), |given| given(edges))
}

#[expect(clippy::too_many_arguments, reason = "they are the standard's")]
pub fn dist_graph_create_adjacent(
    mpi: &Process,
    comm: &Comm,
    sources: &[Rank],
    source_weights: Option<Array<'_, u32>>,
    destinations: &[Rank],
    destination_weights: Option<Array<'_, u32>>,
    _: Option<&Info>,
    _reorder: bool,
) -> Result<Handle<Comm>> {
    comm.check_intra()?;
    let ends = |ranks: &[Rank], weights, name| -> Result<Ends> {
        check_ranks(comm, ranks.iter().copied().filter(|rank| *rank != Rank::NULL), name)?;
        Ok((ranks.to_vec(), read_weights(weights, ranks.len())?))
    };
    let incoming = ends(sources, source_weights, "an entry of sources")?;
    let outgoing = ends(destinations, destination_weights, "an entry of destinations")?;
    hand_out(mpi, comm, incoming, outgoing, source_weights.is_some() || destination_weights.is_some())
}

/// Sends each edge to both of its ends.
#[expect(clippy::too_many_arguments, reason = "they are the standard's")]
pub fn dist_graph_create(
    mpi: &Process,
    comm: &Comm,
    sources: &[Rank],
    degrees: &[u32],
    destinations: Array<'_, Rank>,
    weights: Option<Array<'_, u32>>,
    _: Option<&Info>,
    _reorder: bool,
) -> Result<Handle<Comm>> {
    comm.check_intra()?;
    let destinations = destinations(degrees.iter().map(|degree| *degree as usize).sum())?;
    check_ranks(comm, sources.iter().copied(), "an entry of sources")?;
    check_ranks(comm, destinations.iter().copied(), "an entry of destinations")?;
    let starts = sources.iter().zip(degrees).flat_map(|(source, degree)| std::iter::repeat_n(source, *degree as usize));
    let mut mail = vec![Vec::new(); comm.size() as usize];
    for ((from, to), weight) in starts.zip(&destinations).zip(read_weights(weights, destinations.len())?) {
        let edge = [from.0 as u32, to.0 as u32, weight];
        mail[from.0 as usize].push(edge);
        if to != from {
            mail[to.0 as usize].push(edge);
        }
    }
    let edges = comm.together().alltoallv(&mail)?.concat();
    let ends = |own: usize| {
        edges.iter().filter(|edge| edge[own] == comm.rank()).map(|edge| (Rank::from(edge[1 - own]), edge[2])).unzip()
    };
    hand_out(mpi, comm, ends(1), ends(0), weights.is_some())
}

fn edges_of(comm: &Comm) -> Result<(&Neighbours, Option<&Weights>)> {
    match comm.shape() {
        Some(Shape::Distributed(weights)) => Ok((comm.neighbours()?, weights.as_ref())),
        _ => Err(comm.lacks_topology("distributed graph ")),
    }
}

pub fn dist_graph_neighbors_count(_: &Process, comm: &Comm) -> Result<(usize, usize, bool)> {
    edges_of(comm)
        .map(|(neighbours, weights)| (neighbours.sources.len(), neighbours.destinations.len(), weights.is_some()))
}

/// Sources, their weights, destinations and theirs. An unweighted graph leaves the user's weights as they are.
type Adjacency = (Vec<Rank>, Vec<u32>, Vec<Rank>, Vec<u32>);

pub fn dist_graph_neighbors(_: &Process, comm: &Comm) -> Result<Adjacency> {
    let (neighbours, weights) = edges_of(comm)?;
    let weights = weights.cloned().unwrap_or_default();
    Ok((neighbours.sources.clone(), weights.sources, neighbours.destinations.clone(), weights.destinations))
}
