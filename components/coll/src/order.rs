//! The order in which ranks' contributions are combined.
//!
//! It is a binary tree over the ranks that depends on their number alone. Every algorithm follows it, so that a
//! floating-point result has the same bits whatever the algorithm, the root, the form or the length of the vector.

use std::ops::Range;

/// The tree of recursive doubling. The first ranks pair up, so that a power of two of *seats* remains.
#[derive(Clone, Copy)]
pub(crate) struct Seats {
    pub number: usize,
    pairs: usize,
}

impl Seats {
    #[inline]
    pub fn new(ranks: usize) -> Self {
        let number = 1 << ranks.ilog2();
        Self { number, pairs: ranks - number }
    }

    pub fn of(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    pub fn ranks(self, seat: usize) -> Range<usize> {
        let first = |seat: usize| seat + seat.min(self.pairs);
        first(seat)..first(seat + 1)
    }

    /// Where the right half of a node of the tree starts.
    pub fn split(self, node: &Range<usize>) -> usize {
        if node.len() == 2 { node.start + 1 } else { self.ranks((self.of(node.start) + self.of(node.end)) / 2).start }
    }

    /// The steps of `rank` from the top of the tree down, when `root` stands for each node that holds it, and the
    /// first rank for each other node. In a step, it stands for one half of a node and meets the other's rank.
    pub fn path(self, rank: usize, root: usize) -> Vec<Meeting> {
        let speaker = |node: &Range<usize>| if node.contains(&root) { root } else { node.start };
        let mut node = 0..self.number + self.pairs;
        let mut path = Vec::new();
        while node.len() > 1 {
            let middle = self.split(&node);
            let (left, right) = (node.start..middle, middle..node.end);
            let (mine, other) = if rank < middle { (left, right) } else { (right, left) };
            if speaker(&mine) == rank {
                let leads = speaker(&node) == rank;
                path.push(Meeting { peer: speaker(&other), leads, lower: if leads { other } else { mine.clone() } });
            }
            node = mine;
        }
        path
    }
}

/// An edge of a rooted tree. Only the first of a path can lead to the parent.
pub(crate) struct Meeting {
    pub peer: usize,
    /// Whether the peer is a child.
    pub leads: bool,
    /// The ranks below the edge.
    pub lower: Range<usize>,
}

/// 1, 2, 4 and so on, below `size`.
pub(crate) fn doubling(size: usize) -> impl Iterator<Item = usize> {
    (0..size.next_power_of_two().ilog2()).map(|round| 1 << round)
}

/// The leaves of an order, for a rank that combines all contributions by itself.
#[derive(Clone, Copy)]
pub(crate) struct Tree {
    pub leaves: usize,
    /// So many of the first hold two ranks.
    pub pairs: usize,
    /// Whether the first leaf is the last rank.
    pub runs_downwards: bool,
}

impl Tree {
    #[inline]
    pub fn of_seats(ranks: usize) -> Self {
        let Seats { number, pairs } = Seats::new(ranks);
        Self { leaves: number, pairs, runs_downwards: false }
    }

    /// The rounds of a scan double the reach to the left, so its complete subtrees lie on the right.
    #[inline]
    pub fn of_scan(ranks: usize) -> Self {
        Self { leaves: ranks, pairs: 0, runs_downwards: true }
    }

    #[inline(always)]
    pub fn first_rank(self, leaf: usize) -> usize {
        if self.runs_downwards { self.leaves - 1 - leaf } else { leaf + leaf.min(self.pairs) }
    }
}

#[cfg(test)]
mod tests {
    use super::Seats;

    #[test]
    fn paths_form_a_shallow_tree_from_any_root() {
        for (size, root) in (1..40).flat_map(|size| (0..size).map(move |root| (size, root))) {
            let paths: Vec<_> = (0..size).map(|rank| Seats::new(size).path(rank, root)).collect();
            for (rank, path) in paths.iter().enumerate() {
                assert!(path.len() <= size.ilog2() as usize + 1);
                let below: usize = path.iter().filter(|step| step.leads).map(|step| step.lower.len()).sum();
                if rank == root {
                    assert_eq!(below + 1, size);
                    continue;
                }
                let up = &path[0];
                assert_eq!((up.leads, up.lower.len()), (false, below + 1));
                assert!(paths[up.peer].iter().any(|down| down.leads && down.peer == rank && down.lower == up.lower));
            }
        }
    }
}
