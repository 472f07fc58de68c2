//! Graphs that every rank knows whole.

use super::reach::is_strongly_connected;
use super::{Neighbours, Shape, Topology, create};
use crate::args::Array;
use crate::{Class, Comm, Handle, Process, Rank, Result};

pub(super) struct Graph {
    /// Where each node's edges end.
    index: Vec<u32>,
    edges: Vec<Rank>,
}

impl Graph {
    fn within(comm: &Comm, index: &[i32], edges: Array<'_, Rank>) -> Result<Self> {
        comm.check_intra()?;
        let nodes = index.len() as u32;
        ensure!(nodes <= comm.size(), Arg, "nnodes is {nodes}, but {} has {} ranks", comm.describe(), comm.size());
        let mut end = 0;
        for (node, next) in index.iter().enumerate() {
            ensure!(
                *next >= end,
                Arg,
                "index[{node}] is {next}, but the entries count edges and cannot fall below {end}"
            );
            end = *next;
        }
        let edges = edges(end as usize)?;
        for (place, edge) in edges.iter().enumerate() {
            ensure!(edge.below(nodes).is_some(), Arg, "edges[{place}] is {edge}, but the graph has {nodes} nodes");
        }
        Ok(Self { index: index.iter().map(|end| *end as u32).collect(), edges })
    }

    fn of(comm: &Comm) -> Result<&Self> {
        match comm.shape() {
            Some(Shape::Graph(graph)) => Ok(graph),
            _ => Err(comm.lacks_topology("graph ")),
        }
    }

    fn is_connected(&self) -> bool {
        let destinations = |node| self.neighbours(node).iter().map(|to| to.0 as u32).collect();
        is_strongly_connected(&Vec::from_iter((0..self.index.len() as u32).map(destinations)))
    }

    fn neighbours(&self, node: u32) -> Vec<Rank> {
        let start = node.checked_sub(1).map_or(0, |before| self.index[before as usize]);
        self.edges[start as usize..self.index[node as usize] as usize].to_vec()
    }
}

pub fn graph_create(
    mpi: &Process,
    comm: &Comm,
    index: &[i32],
    edges: Array<'_, Rank>,
    _reorder: bool,
) -> Result<Handle<Comm>> {
    let graph = Graph::within(comm, index, edges)?;
    create(mpi, comm, comm.group().prefix(index.len() as u32), |rank| Topology {
        neighbours: Neighbours {
            sources: graph.neighbours(rank),
            destinations: graph.neighbours(rank),
            in_pairs: false,
            are_connected: graph.is_connected(),
        },
        shape: Shape::Graph(graph),
    })
}

pub fn graph_map(_: &Process, comm: &Comm, index: &[i32], edges: Array<'_, Rank>) -> Result<Rank> {
    let nodes = Graph::within(comm, index, edges)?.index.len();
    Ok(((comm.rank() as usize) < nodes).then_some(comm.rank()).into())
}

pub fn graphdims_get(_: &Process, comm: &Comm) -> Result<(usize, usize)> {
    Graph::of(comm).map(|graph| (graph.index.len(), graph.edges.len()))
}

pub fn graph_get(_: &Process, comm: &Comm) -> Result<(Vec<u32>, Vec<Rank>)> {
    Graph::of(comm).map(|graph| (graph.index.clone(), graph.edges.clone()))
}

pub fn graph_neighbors(_: &Process, comm: &Comm, rank: Rank) -> Result<Vec<Rank>> {
    Ok(Graph::of(comm)?.neighbours(comm.check_rank(rank, "rank", Class::Rank)?))
}

pub fn graph_neighbors_count(mpi: &Process, comm: &Comm, rank: Rank) -> Result<usize> {
    graph_neighbors(mpi, comm, rank).map(|neighbours| neighbours.len())
}
