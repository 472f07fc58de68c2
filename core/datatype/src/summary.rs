//! What is known of a type without walking it: size, bounds and contiguity, by the standard's rules.

use crate::{Basic, Block, Class, Error};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub size: usize,
    pub lb: isize,
    pub extent: isize,
    pub true_lb: isize,
    pub true_ub: isize,
    pub external_size: usize,
    /// Basic elements, of which a pair has two.
    pub elements: usize,
    pub depth: u16,
    pub alignment: u8,
    /// The one predefined type that all its data has.
    pub uniform: Option<Basic>,
    /// Its bounds were set by resizing, and so override those of unmarked neighbours.
    pub marked: bool,
    /// Each byte of one element lies after the one before.
    pub ascending: bool,
    /// One element is a single ascending run of bytes.
    pub solid: bool,
    /// Any number of elements is a single ascending run of bytes.
    pub dense: bool,
}

/// The distance covered by `count` steps.
#[inline(always)]
pub(crate) fn steps(count: usize, step: isize) -> Result<isize, Error> {
    let distance = isize::try_from(count).map_or((step == 0).then_some(0), |count| count.checked_mul(step));
    distance.ok_or(Error::Overflow)
}

#[inline(always)]
fn sum(one: isize, other: isize) -> Result<isize, Error> {
    one.checked_add(other).ok_or(Error::Overflow)
}

impl Summary {
    pub const EMPTY: Summary = Summary {
        size: 0,
        lb: 0,
        extent: 0,
        true_lb: 0,
        true_ub: 0,
        external_size: 0,
        elements: 0,
        depth: 0,
        alignment: 1,
        uniform: None,
        marked: false,
        ascending: true,
        solid: true,
        dense: true,
    };

    pub const fn of(basic: Basic) -> Summary {
        let size = basic.size();
        let (end, elements) = match basic.class() {
            Class::Pair(value, index) => (value.size().next_multiple_of(index.size()) + index.size(), 2),
            _ => (size, 1),
        };
        let extent = end.next_multiple_of(basic.alignment());
        Summary {
            size,
            extent: extent as isize,
            true_ub: end as isize,
            external_size: basic.external_size(),
            elements,
            alignment: basic.alignment() as u8,
            uniform: Some(basic),
            solid: end == size,
            dense: extent == size,
            ..Summary::EMPTY
        }
    }

    #[inline]
    fn is_void(&self) -> bool {
        self.size == 0 && !self.marked
    }

    /// `count` copies, the first at `offset` and each `stride` after the one before.
    #[inline(always)]
    pub fn repeated(&self, offset: isize, count: usize, stride: isize) -> Result<Summary, Error> {
        if count == 0 || self.is_void() {
            return Ok(Summary { depth: self.depth, uniform: self.uniform, ..Summary::EMPTY });
        }
        let reach = steps(count - 1, stride)?;
        let (low, high) = (sum(offset, reach.min(0))?, sum(offset, reach.max(0))?);
        let has_data = self.size > 0;
        sum(self.lb + self.extent, high)?;
        Ok(Summary {
            size: steps(count, self.size as isize)? as usize,
            lb: sum(self.lb, low)?,
            extent: self.extent.checked_add_unsigned(reach.unsigned_abs()).ok_or(Error::Overflow)?,
            true_lb: if has_data { sum(self.true_lb, low)? } else { 0 },
            true_ub: if has_data { sum(self.true_ub, high)? } else { 0 },
            // Neither exceeds the size, which was checked above.
            external_size: count * self.external_size,
            elements: count * self.elements,
            ascending: self.ascending
                && (count == 1 || !has_data || stride >= self.true_ub.saturating_sub(self.true_lb)),
            solid: self.solid && (count == 1 || !has_data || stride == self.size as isize),
            ..*self
        })
    }

    /// What appending all the blocks would give, in a few instructions for each. `None` if this is not dense, if there
    /// is no data, or if a number overflows.
    pub fn listed(&self, blocks: &[Block]) -> Option<Summary> {
        let mut blocks = blocks.iter().filter(|block| block.length > 0).peekable();
        let first = blocks.peek().filter(|_| self.dense && self.size > 0)?.displacement;
        let (mut low, mut high, mut count, mut ascending, mut solid) = (first, first, 0usize, true, true);
        for &Block { displacement, length } in blocks {
            ascending &= displacement >= high;
            solid &= displacement == high;
            low = low.min(displacement);
            high = high.max(displacement.checked_add_unsigned(length.checked_mul(self.size)?)?);
            count = count.checked_add(length)?;
        }
        let ends = self.repeated(low, 2, high.checked_sub(low)? - self.extent).ok()?;
        let Summary { size, external_size, elements, .. } = self.repeated(0, count, 0).ok()?;
        Some(Summary { size, external_size, elements, ascending, solid, ..ends })
    }

    /// Appends the type map of `next`.
    #[inline(always)]
    pub fn append(&mut self, next: &Summary) -> Result<(), Error> {
        self.depth = self.depth.max(next.depth);
        if self.is_void() || (next.marked && !self.marked) {
            (self.lb, self.extent) = (next.lb, next.extent);
        } else if !next.is_void() && next.marked == self.marked {
            let ub = (self.lb + self.extent).max(next.lb + next.extent);
            self.lb = self.lb.min(next.lb);
            self.extent = ub.checked_sub(self.lb).ok_or(Error::Overflow)?;
        }
        self.marked |= next.marked;
        if self.size == 0 {
            (self.true_lb, self.true_ub) = (next.true_lb, next.true_ub);
            (self.ascending, self.solid, self.uniform) = (next.ascending, next.solid, next.uniform);
        } else if next.size > 0 {
            self.ascending &= next.ascending && next.true_lb >= self.true_ub;
            self.solid &= next.solid && next.true_lb == self.true_ub;
            self.true_lb = self.true_lb.min(next.true_lb);
            self.true_ub = self.true_ub.max(next.true_ub);
            self.uniform = self.uniform.filter(|_| self.uniform == next.uniform);
        }
        self.size = sum(self.size as isize, next.size as isize)? as usize;
        self.external_size += next.external_size;
        self.elements += next.elements;
        self.alignment = self.alignment.max(next.alignment);
        Ok(())
    }

    /// Completes a new type: its bounds are `marks` (lower bound and extent) if given, or else padded for alignment.
    #[inline(always)]
    pub fn close(mut self, marks: Option<(isize, isize)>) -> Result<Summary, Error> {
        if let Some((lb, extent)) = marks {
            (self.lb, self.extent, self.marked) = (lb, extent, true);
        } else if !self.marked {
            let spare = isize::from(self.alignment) - 1;
            self.extent = self.extent.checked_add(spare).ok_or(Error::Overflow)? & !spare;
        }
        self.lb.checked_add(self.extent).and(self.true_ub.checked_sub(self.true_lb)).ok_or(Error::Overflow)?;
        self.dense = self.solid && (self.size == 0 || self.extent == self.size as isize);
        self.depth += 1;
        if usize::from(self.depth) > crate::MAX_DEPTH { Err(Error::TooDeep) } else { Ok(self) }
    }
}
