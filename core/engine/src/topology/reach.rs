//! Whether every node of a graph depends on every other, so that no rank can be far ahead of another in any MPI.

/// `edges` has each node's destinations.
pub(super) fn is_strongly_connected(edges: &[Vec<u32>]) -> bool {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (destinations, from) in edges.iter().zip(0..) {
        destinations.iter().for_each(|to| reversed[*to as usize].push(from));
    }
    first_reaches_all(edges) && first_reaches_all(&reversed)
}

fn first_reaches_all(edges: &[Vec<u32>]) -> bool {
    let (mut seen, mut open) = (vec![false; edges.len()], Vec::from_iter(edges.first().map(|_| 0)));
    while let Some(node) = open.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            open.extend(edges[node].iter().map(|to| *to as usize));
        }
    }
    seen.into_iter().all(|seen| seen)
}

#[cfg(test)]
mod tests {
    use super::is_strongly_connected;

    #[test]
    fn a_ring_is_and_a_chain_or_two_rings_are_not() {
        assert!(is_strongly_connected(&[vec![1], vec![2, 2], vec![0, 2]]));
        assert!(!is_strongly_connected(&[vec![1], vec![2], vec![]]));
        assert!(!is_strongly_connected(&[vec![], vec![0], vec![1]]));
        assert!(!is_strongly_connected(&[vec![1], vec![0], vec![3], vec![2]]));
    }
}
