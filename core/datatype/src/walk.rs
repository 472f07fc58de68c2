//! The one cursor: it visits any range of a plan's packed bytes, and keeps no state between calls.

use weft_plugin_api::Run;

use crate::copy::Record;
use crate::plan::{Piece, Plan, Repeat, Shape};

/// Fewer repeats than this are not worth treating as an array of records.
const FEWEST_RECORDS: usize = 8;

/// Receives the places of packed bytes, in their order. No call is empty.
pub(crate) trait Visitor {
    /// Whether [`Visitor::records`] does better than the walk would.
    const TAKES_RECORDS: bool = false;

    /// Whether the rest of the walk may be skipped.
    #[inline(always)]
    fn is_full(&self) -> bool {
        false
    }

    fn run(&mut self, at: isize, length: usize);

    fn strided(&mut self, at: isize, length: usize, stride: isize, count: usize);

    fn indexed(&mut self, at: isize, length: usize, offsets: &[i32]) {
        for &offset in offsets {
            self.run(at.wrapping_add(offset as isize), length);
            if self.is_full() {
                break;
            }
        }
    }

    /// The first piece begins at the packed offset `start`.
    fn ragged(&mut self, at: isize, mut start: u32, pieces: &[Piece]) {
        for piece in pieces {
            self.run(at.wrapping_add(piece.offset as isize), (piece.end - start) as usize);
            start = piece.end;
            if self.is_full() {
                break;
            }
        }
    }

    fn records(&mut self, at: isize, record: &Record, count: usize) {
        for number in 0..count {
            let at = step(at, number, record.stride);
            record.fields.iter().for_each(|&(offset, length)| self.run(at.wrapping_add(offset), length));
        }
    }
}

#[inline]
fn step(at: isize, count: usize, stride: isize) -> isize {
    at.wrapping_add(stride.wrapping_mul(count as isize))
}

/// Visits `length` (not 0) packed bytes of a plan that is placed at `origin`, from the packed offset `from`.
pub(crate) fn walk<V: Visitor>(plan: &Plan, origin: isize, from: usize, length: usize, visitor: &mut V) {
    let at = origin.wrapping_add(plan.offset);
    match &plan.shape {
        Shape::Run => visitor.run(at.wrapping_add(from as isize), length),
        Shape::Repeat(repeat) => {
            let place = |number| step(at, number, repeat.stride);
            copies(&repeat.child, place, from, length, visitor, |first, count, visitor| {
                whole_repeats(repeat, place(first), count, visitor);
            });
        }
        Shape::Indexed(indexed) => {
            let (child, place) = (&indexed.child, |number: usize| at.wrapping_add(indexed.offsets[number] as isize));
            copies(child, place, from, length, visitor, |first, count, visitor| {
                if child.is_run() {
                    visitor.indexed(at, child.size, &indexed.offsets[first..first + count]);
                } else {
                    each_copy(child, (first..first + count).map(place), visitor);
                }
            });
        }
        Shape::Ragged(pieces) => ragged(pieces, at, from as u32, (from + length) as u32, visitor),
        Shape::Sequence(parts) => {
            let (mut from, to) = (from, from + length);
            for (part, end) in &parts[parts.partition_point(|(_, end)| *end <= from)..] {
                walk(part, at, from - (end - part.size), to.min(*end) - from, visitor);
                from = *end;
                if from >= to || visitor.is_full() {
                    break;
                }
            }
        }
    }
}

/// Splits a range of copies of `child` into the end of one, some whole ones, and the start of one.
#[inline(always)]
fn copies<V: Visitor>(
    child: &Plan,
    place: impl Fn(usize) -> isize,
    from: usize,
    mut length: usize,
    visitor: &mut V,
    whole: impl FnOnce(usize, usize, &mut V),
) {
    let (mut number, within) = if from == 0 { (0, 0) } else { (from / child.size, from % child.size) };
    if within > 0 {
        let head = length.min(child.size - within);
        walk(child, place(number), within, head, visitor);
        (number, length) = (number + 1, length - head);
    }
    let (count, tail) = (length / child.size, length % child.size);
    if count > 0 {
        whole(number, count, visitor);
    }
    if tail > 0 {
        walk(child, place(number + count), 0, tail, visitor);
    }
}

#[inline(always)]
fn each_copy<V: Visitor>(child: &Plan, places: impl Iterator<Item = isize>, visitor: &mut V) {
    for at in places {
        walk(child, at, 0, child.size, visitor);
        if visitor.is_full() {
            break;
        }
    }
}

#[inline]
fn whole_repeats<V: Visitor>(repeat: &Repeat, at: isize, count: usize, visitor: &mut V) {
    let Repeat { child, stride, record } = repeat;
    if V::TAKES_RECORDS
        && count >= FEWEST_RECORDS
        && let Some(record) = record.get_or_init(|| Record::of(child, *stride))
    {
        visitor.records(at, record, count);
    } else if child.is_run() {
        visitor.strided(at, child.size, *stride, count);
    } else {
        each_copy(child, (0..count).map(|number| step(at, number, *stride)), visitor);
    }
}

fn ragged<V: Visitor>(pieces: &[Piece], at: isize, from: u32, to: u32, visitor: &mut V) {
    let first = pieces.partition_point(|piece| piece.end <= from);
    let last = first + pieces[first..].partition_point(|piece| piece.end < to);
    let within = from - first.checked_sub(1).map_or(0, |before| pieces[before].end);
    let place = |number: usize| at.wrapping_add(pieces[number].offset as isize);
    visitor.run(place(first).wrapping_add(within as isize), (pieces[first].end.min(to) - from) as usize);
    if last > first + 1 {
        visitor.ragged(at, pieces[first].end, &pieces[first + 1..last]);
    }
    if last > first {
        visitor.run(place(last), (to - pieces[last - 1].end) as usize);
    }
}

/// Lists runs until there is no room for more.
struct Lister<'a> {
    out: &'a mut [Run],
    listed: usize,
}

impl Visitor for Lister<'_> {
    fn is_full(&self) -> bool {
        self.listed == self.out.len()
    }

    fn run(&mut self, at: isize, length: usize) {
        self.strided(at, length, length as isize, 1);
    }

    fn strided(&mut self, at: isize, length: usize, stride: isize, count: usize) {
        if let Some(slot) = self.out.get_mut(self.listed) {
            *slot = Run { offset: at as i64, len: length as u64, stride: stride as i64, count: count as u64 };
            self.listed += 1;
        }
    }
}

/// Fills the start of `out` with the first runs of a range of packed bytes, and says how many.
pub(crate) fn list(plan: &Plan, from: usize, length: usize, out: &mut [Run]) -> usize {
    let mut lister = Lister { out, listed: 0 };
    let length = length.min(plan.size.saturating_sub(from));
    if length > 0 {
        walk(plan, 0, from, length, &mut lister);
    }
    lister.listed
}
