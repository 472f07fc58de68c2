//! An operation on packed elements, and its application to the contributions of many ranks.

use std::ops::Range;
use std::rc::Rc;

use weft_datatype::{Operation, Reduction};
use weft_plugin_api::Region;

use crate::Result;
use crate::blocks::pieces;
use crate::digest::USER_OPERATION;
use crate::memory::{Bytes, Scratch};
use crate::order::{Seats, doubling, split_scan};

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
        self.fold_tree(ranks, &|node| Seats::new(ranks).split(node), &part, out)
    }

    /// As [`Self::fold`], in the order of a scan.
    pub(crate) fn fold_prefix(&self, ranks: usize, part: impl Fn(usize) -> Region, out: Region) -> Result {
        self.fold_tree(ranks, &split_scan, &part, out)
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

    fn fold_tree(&self, ranks: usize, split: Split<'_>, part: &dyn Fn(usize) -> Region, out: Region) -> Result {
        if ranks == 1 {
            out.copy_from(part(0));
            return Ok(());
        }
        let tile = TILE.next_multiple_of(self.element).min(out.len());
        let (scratch, mut small) = (Scratch::default(), [0u128; 16]);
        let stride = tile.next_multiple_of(size_of::<u128>());
        let needed = stride * (ranks.ilog2() as usize + 2);
        let partials = match needed <= size_of_val(&small) {
            // SAFETY: the array outlives the loop below, and is reached only through this region.
            true => unsafe { Region::new(small.as_mut_ptr().cast(), needed) },
            false => scratch.take(needed)?,
        };
        pieces(out.len(), tile).try_for_each(|piece| {
            let out = out.cut(piece.clone());
            Tree { by: self, split, part, piece, partials, stride }.evaluate(0..ranks, 0, out)
        })
    }
}

type Split<'a> = &'a dyn Fn(&Range<usize>) -> usize;

/// One tile's way up the tree. Only the top node writes to the caller's output.
struct Tree<'a> {
    by: &'a Reducer,
    split: Split<'a>,
    part: &'a dyn Fn(usize) -> Region,
    piece: Range<usize>,
    partials: Region,
    stride: usize,
}

impl Tree<'_> {
    /// The partial results below `depth` are in use.
    fn evaluate(&self, node: Range<usize>, depth: usize, out: Region) -> Result {
        let middle = (self.split)(&node);
        let (left, right) = (self.value(node.start..middle, depth)?, self.value(middle..node.end, depth + 1)?);
        self.by.combine(left, right, out)
    }

    #[inline]
    fn value(&self, node: Range<usize>, depth: usize) -> Result<Region> {
        if node.len() == 1 {
            return Ok((self.part)(node.start).cut(self.piece.clone()));
        }
        let partial = self.partials.cut(depth * self.stride..depth * self.stride + self.piece.len());
        self.evaluate(node, depth, partial).map(|()| partial)
    }
}
