//! A buffer with one block for each rank, and the ways to cut packed bytes into such blocks.

use std::ops::Range;

use weft_plugin_api::{Buffer, Region};

use crate::memory::Bytes;

/// The user's memory for a collective that has a block for each rank.
#[derive(Clone)]
pub struct Blocks(Shape);

#[derive(Clone)]
enum Shape {
    Regular { first: Buffer, stride: isize, number: usize },
    Listed { blocks: Vec<Buffer>, longest: usize },
}

impl Blocks {
    /// `number` blocks like `first`, each `stride` bytes after the one before.
    ///
    /// # Safety
    /// Each of them keeps the contract that `first` was made under.
    #[inline]
    pub unsafe fn regular(first: Buffer, stride: isize, number: usize) -> Self {
        Self(Shape::Regular { first, stride, number })
    }

    #[inline]
    pub fn listed(blocks: Vec<Buffer>) -> Self {
        Self(Shape::Listed { longest: blocks.iter().map(Buffer::len).fold(0, usize::max), blocks })
    }

    /// The same block, `number` times.
    #[inline]
    pub fn repeated(first: Buffer, number: usize) -> Self {
        Self(Shape::Regular { first, stride: 0, number })
    }

    /// `number` equal parts of `whole`.
    pub fn even(whole: Region, number: usize) -> Self {
        let len = whole.len() / number;
        Self(Shape::Regular { first: whole.cut(0..len).into(), stride: len as isize, number })
    }

    pub(crate) fn of_cuts(whole: Region, cuts: &Cuts) -> Self {
        Self::listed((0..cuts.number()).map(|block| whole.cut(cuts.block(block)).into()).collect())
    }

    #[inline]
    pub(crate) fn number(&self) -> usize {
        match &self.0 {
            Shape::Regular { number, .. } => *number,
            Shape::Listed { blocks, .. } => blocks.len(),
        }
    }

    /// The size of each block, if the call makes them all equal.
    #[inline(always)]
    pub(crate) fn regular_len(&self) -> Option<usize> {
        match &self.0 {
            Shape::Regular { first, .. } => Some(first.len()),
            Shape::Listed { .. } => None,
        }
    }

    #[inline(always)]
    pub(crate) fn longest(&self) -> usize {
        match &self.0 {
            Shape::Regular { first, .. } => first.len(),
            Shape::Listed { longest, .. } => *longest,
        }
    }

    #[inline(always)]
    pub(crate) fn len_of(&self, index: usize) -> usize {
        match &self.0 {
            Shape::Regular { first, .. } => first.len(),
            Shape::Listed { blocks, .. } => blocks[index].len(),
        }
    }

    #[inline(always)]
    pub fn block(&self, index: usize) -> Buffer {
        match &self.0 {
            Shape::Listed { blocks, .. } => blocks[index].clone(),
            Shape::Regular { first, stride, number } => {
                assert!(index < *number);
                let base = first.base().wrapping_offset(stride.wrapping_mul(index as isize));
                // SAFETY: this is one of the blocks that the constructor's contract covers.
                unsafe {
                    match first.layout() {
                        None => Buffer::contiguous(base, first.len()),
                        Some(layout) => Buffer::laid_out(base, first.len(), layout.clone()),
                    }
                }
            }
        }
    }

    /// Where the blocks lie when they are packed in order.
    pub(crate) fn cuts(&self) -> Cuts {
        match &self.0 {
            Shape::Regular { first, number, .. } => Cuts::even(first.len(), *number),
            Shape::Listed { blocks, .. } => Cuts::of_lens(blocks.iter().map(Buffer::len)),
        }
    }

    /// The user's memory, if the blocks lie in it packed and in order.
    pub(crate) fn as_packed(&self) -> Option<Region> {
        let start = self.block(0).base();
        let mut len = 0;
        for index in 0..self.number() {
            let block = self.block(index).region()?;
            len += (block.is_empty() || block.as_ptr() == start.wrapping_add(len)).then_some(block.len())?;
        }
        // SAFETY: the blocks cover exactly these bytes.
        Some(unsafe { Region::new(start, len) })
    }

    pub(crate) fn pack(&self, cuts: &Cuts, packed: Region) {
        (0..self.number()).for_each(|index| packed.cut(cuts.block(index)).pack_from(&self.block(index), 0));
    }

    pub(crate) fn unpack(&self, cuts: &Cuts, packed: Region) {
        (0..self.number()).for_each(|index| packed.cut(cuts.block(index)).unpack_into(&self.block(index), 0));
    }
}

/// Divides packed bytes into consecutive blocks.
#[derive(Clone, Debug)]
pub enum Cuts {
    /// Blocks of `len` bytes, as far as `total` reaches.
    Even { len: usize, number: usize, total: usize },
    /// Where each block starts, and then where the last one ends.
    Listed(Vec<usize>),
}

impl Cuts {
    #[inline]
    pub fn even(len: usize, number: usize) -> Self {
        Self::Even { len, number, total: len * number }
    }

    pub fn of_lens(lens: impl IntoIterator<Item = usize>) -> Self {
        let ends = lens.into_iter().scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        Self::Listed([0].into_iter().chain(ends).collect())
    }

    /// Shares of `total` bytes that are nearly equal, and whole multiples of `unit` but for the last.
    #[inline]
    pub(crate) fn shares(total: usize, unit: usize, number: usize) -> Self {
        Self::Even { len: total.div_ceil(number).next_multiple_of(unit), number, total }
    }

    #[inline]
    pub(crate) fn number(&self) -> usize {
        match self {
            Self::Even { number, .. } => *number,
            Self::Listed(starts) => starts.len() - 1,
        }
    }

    #[inline]
    pub(crate) fn start(&self, block: usize) -> usize {
        match self {
            Self::Even { len, total, .. } => (block * len).min(*total),
            Self::Listed(starts) => starts[block],
        }
    }

    #[inline(always)]
    pub(crate) fn block(&self, block: usize) -> Range<usize> {
        self.start(block)..self.start(block + 1)
    }

    #[inline]
    pub fn total(&self) -> usize {
        self.start(self.number())
    }

    /// Whether one block is so much longer than the mean that its rank would hold up the others.
    pub(crate) fn is_lopsided(&self) -> bool {
        const FACTOR: usize = 4;
        (0..self.number()).any(|block| self.block(block).len() / FACTOR > self.total() / self.number())
    }
}

/// Consecutive ranges of at most `step` bytes that cover `total`. There is one even for no bytes, since an empty
/// collective is checked like any other.
#[inline]
pub(crate) fn pieces(total: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let piece = move |start: usize| start..total.min(start + step);
    std::iter::successors(Some(piece(0)), move |last| (last.end < total).then(|| piece(last.end)))
}

#[cfg(test)]
mod tests {
    use super::{Cuts, pieces};

    #[test]
    fn shares_cover_everything_in_whole_elements() {
        for (elements, number) in (0..40).flat_map(|elements| (1..12).map(move |number| (elements, number))) {
            let cuts = Cuts::shares(elements * 12, 12, number);
            assert_eq!((cuts.start(0), cuts.total()), (0, elements * 12));
            assert!((0..number).all(|block| cuts.block(block).len().is_multiple_of(12)));
        }
    }

    #[test]
    fn even_nothing_has_a_piece() {
        assert!(pieces(0, 4).eq(std::iter::once(0..0)));
        assert!(pieces(8, 4).eq([0..4, 4..8]));
        assert!(pieces(9, 4).eq([0..4, 4..8, 8..9]));
    }
}
