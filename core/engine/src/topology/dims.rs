//! Factors a number of processes into a grid that is as close to a cube as it can be.

use crate::{Process, Result};

/// Fills in the dimensions that are 0, largest first.
pub fn dims_create(_: &Process, nnodes: i32, dims: &mut [i32]) -> Result {
    fill(nnodes, dims)
}

fn fill(nnodes: i32, dims: &mut [i32]) -> Result {
    ensure!(nnodes > 0, Dims, "nnodes is {nnodes}, but a grid needs at least one process");
    let mut left = nnodes;
    for (index, &length) in dims.iter().enumerate().filter(|(_, length)| **length != 0) {
        ensure!(length > 0, Dims, "dims[{index}] is {length}, which is negative");
        ensure!(left % length == 0, Dims, "nnodes is {nnodes}, which is not a multiple of the given dimensions");
        left /= length;
    }
    let free = dims.iter().filter(|length| **length == 0).count();
    ensure!(free > 0 || left == 1, Dims, "nnodes is {nnodes}, but the dimensions multiply to {}", nnodes / left);
    let mut factors = balanced_factors(left as u32, free).into_iter();
    for length in dims.iter_mut().filter(|length| **length == 0) {
        *length = factors.next().unwrap_or(1) as i32;
    }
    Ok(())
}

/// The factors above 1, in falling order, of the product of `count` with the least gap between largest and smallest.
fn balanced_factors(product: u32, count: usize) -> Vec<u32> {
    let small = (1..=product.isqrt()).filter(|divisor| product.is_multiple_of(*divisor));
    let mut divisors: Vec<u32> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = Search { divisors: &divisors[1..], count, chosen: Vec::new(), best: Vec::new(), gap: u32::MAX };
    search.extend(product);
    search.best
}

struct Search<'a> {
    divisors: &'a [u32],
    count: usize,
    chosen: Vec<u32>,
    best: Vec<u32>,
    gap: u32,
}

impl Search<'_> {
    /// Of two grids with one gap, it keeps the one whose short sides are longer.
    fn extend(&mut self, left: u32) {
        let places = (self.count - self.chosen.len()).min(32) as u32;
        let limit = self.chosen.last().copied().unwrap_or(left);
        if left == 1 {
            let gap = self.chosen.first().unwrap_or(&1) - if places == 0 { limit } else { 1 };
            let evener =
                self.chosen.len().cmp(&self.best.len()).then(self.chosen.iter().rev().cmp(self.best.iter().rev()));
            if gap.cmp(&self.gap).then(evener.reverse()).is_lt() {
                (self.gap, self.best) = (gap, self.chosen.clone());
            }
            return;
        }
        for &factor in self.divisors.iter().take_while(|factor| **factor <= limit.min(left)) {
            let promising = self.chosen.first().is_none_or(|largest| largest - factor <= self.gap);
            if promising && left.is_multiple_of(factor) && factor.saturating_pow(places) >= left {
                self.chosen.push(factor);
                self.extend(left / factor);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::fill;

    fn grid<const N: usize>(nnodes: i32, mut dims: [i32; N]) -> Option<[i32; N]> {
        fill(nnodes, &mut dims).ok().map(|()| dims)
    }

    #[test]
    fn grids_are_balanced_and_keep_what_is_given() {
        assert_eq!(grid(6, [0, 0]), Some([3, 2]));
        assert_eq!(grid(7, [0, 0]), Some([7, 1]));
        assert_eq!(grid(6, [0, 3, 0]), Some([2, 3, 1]));
        assert_eq!(grid(72, [0, 0]), Some([9, 8]));
        assert_eq!(grid(16, [0; 3]), Some([4, 2, 2]));
        assert_eq!(grid(5040, [0; 3]), Some([21, 16, 15]));
        assert_eq!(grid(98784, [0; 5]), Some([14, 14, 9, 8, 7]));
        assert_eq!(grid(1, []), Some([]));
        assert_eq!(grid(i32::MAX, [0; 3]), Some([i32::MAX, 1, 1]));
        assert_eq!(grid(1 << 30, [0; 40]).map(|dims| dims[29..31].to_vec()), Some(vec![2, 1]));
    }

    #[test]
    fn impossible_grids_are_refused() {
        assert_eq!([grid(7, [0, 3]), grid(6, [-1, 0]), grid(0, [0, 0]), grid(12, [2, 3])], [None; 4]);
    }

    #[test]
    fn no_grid_of_three_dimensions_has_a_smaller_gap() {
        for nnodes in 1..400 {
            let pairs = (1..=nnodes).flat_map(|a| (1..=a.min(nnodes / a)).map(move |b| (a, b)));
            let grids = pairs.filter(|(a, b)| nnodes % (a * b) == 0 && nnodes / (a * b) <= *b);
            let [a, b, c] = grid(nnodes, [0; 3]).unwrap();
            assert_eq!((a * b * c, Some(a - c)), (nnodes, grids.map(|(a, b)| a - nnodes / (a * b)).min()));
        }
    }
}
