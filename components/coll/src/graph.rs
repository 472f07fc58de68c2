//! A rank's edges in a topology, along which the neighbourhood collectives move their blocks.

use std::collections::HashMap;

/// One block's way between this rank and another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub rank: usize,
    /// The block's number in this rank's buffer.
    pub block: usize,
    /// How many edges between the same two ranks come before it. The nth block sent meets the nth receive.
    pub nth: usize,
}

#[derive(Default)]
pub struct Graph {
    /// Whether a path leads from every rank to every other. If not, boards would tie together ranks that are free.
    pub(crate) is_connected: bool,
    pub(crate) outgoing: Vec<Edge>,
    pub(crate) incoming: Vec<Edge>,
    /// The edges from this rank to itself, as the blocks at their two ends. They are in neither list.
    pub(crate) loops: Vec<(usize, usize)>,
}

fn numbered(ends: impl Iterator<Item = (usize, usize)>) -> Vec<Edge> {
    let mut counts = HashMap::<usize, usize>::new();
    ends.map(|(rank, block)| Edge { rank, block, nth: *counts.entry(rank).and_modify(|nth| *nth += 1).or_default() })
        .collect()
}

impl Graph {
    /// Each edge is a rank and the number of a block, in the order of matching.
    pub fn new(
        me: usize,
        is_connected: bool,
        destinations: impl Iterator<Item = (usize, usize)>,
        sources: impl Iterator<Item = (usize, usize)>,
    ) -> Self {
        let (mut outgoing, mut incoming) = (numbered(destinations), numbered(sources));
        let own =
            |edges: &[Edge]| edges.iter().filter(|edge| edge.rank == me).map(|edge| edge.block).collect::<Vec<_>>();
        let loops: Vec<_> = own(&outgoing).into_iter().zip(own(&incoming)).collect();
        [&mut outgoing, &mut incoming].into_iter().for_each(|edges| edges.retain(|edge| edge.rank != me));
        Self { is_connected, outgoing, incoming, loops }
    }
}

#[cfg(test)]
mod tests {
    use super::{Edge, Graph};

    #[test]
    fn parallel_edges_are_counted_and_loops_are_paired_in_order() {
        let ends = |ranks: [usize; 5]| ranks.into_iter().zip(0..);
        let graph = Graph::new(1, false, ends([2, 1, 2, 0, 1]), ends([1, 1, 0, 0, 0]));
        let edge = |rank, block, nth| Edge { rank, block, nth };
        assert_eq!(graph.outgoing, [edge(2, 0, 0), edge(2, 2, 1), edge(0, 3, 0)]);
        assert_eq!(graph.incoming, [edge(0, 2, 0), edge(0, 3, 1), edge(0, 4, 2)]);
        assert_eq!(graph.loops, [(1, 0), (4, 1)]);
    }
}
