//! An operation on packed elements, and its application to the contributions of many ranks.

use std::mem::MaybeUninit;
use std::rc::Rc;

use weft_datatype::{Operation, Reduction};
use weft_plugin_api::Region;

use crate::Result;
use crate::blocks::pieces;
use crate::digest::USER_OPERATION;
use crate::memory::{Bytes, Scratch};
use crate::order::{Tree, doubling};

/// The bytes that go through the whole tree at a time, so that partial results stay in the first cache.
const TILE: usize = 4096;

/// `inout = input op inout`.
type UserFold = Rc<dyn Fn(&[u8], &mut [u8])>;

#[derive(Clone)]
enum Kernel {
    Predefined(Reduction),
    User(UserFold),
}

#[derive(Clone)]
pub struct Reducer {
    kernel: Kernel,
    element: usize,
    pub(crate) code: u8,
    pub(crate) commutes: bool,
}

impl Reducer {
    #[inline(always)]
    pub fn predefined(operation: Operation, kernel: Reduction) -> Self {
        let code = operation.index() as u8 + 1;
        Self { element: kernel.unit(), kernel: Kernel::Predefined(kernel), code, commutes: true }
    }

    /// `fold` sets `inout = input op inout`, on packed elements of `element` bytes.
    pub fn user(element: usize, commutes: bool, fold: impl Fn(&[u8], &mut [u8]) + 'static) -> Self {
        Self { kernel: Kernel::User(Rc::new(fold)), element: element.max(1), code: USER_OPERATION, commutes }
    }

    /// Vectors are cut only at multiples of this.
    #[inline]
    pub(crate) fn element(&self) -> usize {
        self.element
    }

    /// `out = left op right`, where `out` is one of the two or overlaps neither.
    #[inline(always)]
    pub(crate) fn combine(&self, left: Region, right: Region, out: Region) -> Result {
        assert!(left.len() == out.len() && right.len() == out.len());
        match &self.kernel {
            // SAFETY: the regions are valid, of one length, and overlap only as the kernel allows.
            Kernel::Predefined(kernel) => unsafe {
                kernel.apply(left.as_ptr(), right.as_ptr(), out.as_ptr(), out.len())
            },
            Kernel::User(_) if out.is_empty() => {}
            Kernel::User(fold) => {
                let scratch = Scratch::default();
                let inout = if out.as_ptr() == left.as_ptr() { scratch.take(out.len())? } else { out };
                inout.copy_from(right);
                left.with_bytes(|input| inout.with_bytes_mut(|inout| fold(input, inout)));
                out.copy_from(inout);
            }
        }
        Ok(())
    }

    /// Reduces what `part` gives for each of `ranks`. `out` may be one of the parts.
    #[inline(always)]
    pub(crate) fn fold(&self, ranks: usize, part: impl Fn(usize) -> Region, out: Region) -> Result {
        if ranks == 2 {
            return self.combine(part(0), part(1), out);
        }
        self.fold_tree(Tree::of_seats(ranks), &part, out)
    }

    /// As [`Self::fold`], in the order of a scan.
    pub(crate) fn fold_prefix(&self, ranks: usize, part: impl Fn(usize) -> Region, out: Region) -> Result {
        self.fold_tree(Tree::of_scan(ranks), &part, out)
    }

    /// Leaves in each of `ranks` results the prefix up to its part. A result may be its own part.
    pub(crate) fn fold_prefixes(
        &self,
        ranks: usize,
        part: impl Fn(usize) -> Region,
        result: impl Fn(usize) -> Region,
    ) -> Result {
        for piece in pieces(part(0).len(), TILE.next_multiple_of(self.element)) {
            let (part, result) = (|rank| part(rank).cut(piece.clone()), |rank| result(rank).cut(piece.clone()));
            (1..ranks).rev().try_for_each(|rank| self.combine(part(rank - 1), part(rank), result(rank)))?;
            result(0).copy_from(part(0));
            for distance in doubling(ranks).skip(1) {
                let mut reaching = (distance..ranks).rev();
                reaching.try_for_each(|rank| self.combine(result(rank - distance), result(rank), result(rank)))?;
            }
        }
        Ok(())
    }

    fn fold_tree(&self, tree: Tree, part: &dyn Fn(usize) -> Region, out: Region) -> Result {
        if tree.leaves == 1 {
            out.copy_from(part(0));
            return Ok(());
        }
        let tile = if out.len() <= TILE { out.len() } else { TILE.next_multiple_of(self.element) };
        let (scratch, mut small) = (Scratch::default(), MaybeUninit::<[u128; 64]>::uninit());
        let stride = tile.next_multiple_of(size_of::<u128>());
        let needed = stride * (tree.leaves.ilog2() as usize + 1);
        let partials = match needed <= size_of_val(&small) {
            // SAFETY: the array outlives the loop below, and is reached only through this region.
            true => unsafe { Region::new(small.as_mut_ptr().cast(), needed) },
            false => scratch.take(needed)?,
        };
        for piece in pieces(out.len(), tile) {
            let partial = |depth: usize| partials.cut(depth * stride..depth * stride + piece.len());
            self.climb(tree, |rank| part(rank).cut(piece.clone()), partial, out.cut(piece.clone()))?;
        }
        Ok(())
    }

    /// Joins each two subtrees of one size as soon as the second is done, as a binary counter carries. Those that wait
    /// lie in `partial`, but for a single leaf. Only the last join writes to `out`.
    #[inline(always)]
    fn climb(
        &self,
        tree: Tree,
        part: impl Fn(usize) -> Region,
        partial: impl Fn(usize) -> Region,
        out: Region,
    ) -> Result {
        let (mut depth, mut single) = (0, out);
        for leaf in 0..tree.leaves {
            let (first, is_last) = (tree.first_rank(leaf), leaf + 1 == tree.leaves);
            let mut value = part(first);
            if leaf < tree.pairs {
                self.combine(value, part(first + 1), partial(depth))?;
                value = partial(depth);
            }
            for join in 0..if is_last { depth } else { leaf.trailing_ones() as usize } {
                depth -= 1;
                let earlier = if join == 0 && leaf % 2 == 1 { single } else { partial(depth) };
                let joined = if is_last && depth == 0 { out } else { partial(depth) };
                let (left, right) = if tree.runs_downwards { (value, earlier) } else { (earlier, value) };
                self.combine(left, right, joined)?;
                value = joined;
            }
            (single, depth) = (value, depth + 1);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::order::Seats;

    /// It neither commutes nor associates, so a result tells the tree that gave it.
    fn mix(left: u64, right: u64) -> u64 {
        (left.rotate_left(17) ^ right).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn along(node: Range<usize>, split: &dyn Fn(&Range<usize>) -> usize) -> u64 {
        if node.len() == 1 {
            return node.start as u64 + 1;
        }
        mix(along(node.start..split(&node), split), along(split(&node)..node.end, split))
    }

    #[test]
    fn folds_follow_the_trees_of_the_message_algorithms() {
        let word = |bytes: &[u8]| u64::from_ne_bytes(bytes.try_into().unwrap());
        let by = Reducer::user(8, false, move |left, right| {
            right.copy_from_slice(&mix(word(left), word(right)).to_ne_bytes());
        });
        for ranks in 1..70 {
            let scratch = Scratch::default();
            let memory = scratch.take(2 * 8 * ranks).unwrap();
            let at = |index: usize| memory.cut(8 * index..8 * (index + 1));
            (0..ranks)
                .for_each(|rank| at(rank).with_bytes_mut(|own| own.copy_from_slice(&(rank as u64 + 1).to_ne_bytes())));
            by.fold(ranks, at, at(ranks)).unwrap();
            assert_eq!(at(ranks).with_bytes(word), along(0..ranks, &|node| Seats::new(ranks).split(node)));
            let prefix = along(0..ranks, &|node| node.end - (1 << (node.len() - 1).ilog2()));
            by.fold_prefix(ranks, at, at(ranks)).unwrap();
            assert_eq!(at(ranks).with_bytes(word), prefix);
            by.fold_prefixes(ranks, at, |rank| at(ranks + rank)).unwrap();
            assert_eq!(at(2 * ranks - 1).with_bytes(word), prefix);
        }
    }
}
