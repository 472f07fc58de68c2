//! Blocks of memory that two ranks hand back and forth with long frames in them.
//!
//! A core that has just read a block holds its cache lines, and so writes there much faster than in a ring, whose lines it
//! must first take from the reader. So whoever receives a shuttle keeps it for a frame of its own. Traffic that goes
//! only one way leaves them all with the receiver, and goes on in the ring.

use std::cell::Cell;

use crate::ring::Mark;

/// A number takes four bits, and none is zero.
pub const MOST_SHUTTLES: u32 = 15;
pub const LONGEST_SHUTTLE: usize = 128 << 10;
/// In a mark's length, above the length itself.
const NUMBER_SHIFT: u32 = 18;

#[inline(always)]
fn number_in(mark: Mark) -> u32 {
    mark.len >> NUMBER_SHIFT & 15
}

pub struct Shuttles {
    first: *mut u8,
    size: usize,
    count: u32,
    /// The numbers of those that this side holds. The lowest came last, and is the warmest.
    held: Cell<u64>,
}

impl Shuttles {
    /// # Safety
    /// `first` leads to `count` blocks of `size` bytes in shared memory, which outlives this. One side is `holding` all.
    pub unsafe fn new(first: *mut u8, size: usize, count: u32, holding: bool) -> Self {
        assert!(size <= LONGEST_SHUTTLE && count <= MOST_SHUTTLES);
        let all = (1..=u64::from(count)).rev().fold(0, |held, number| held << 4 | number);
        Self { first, size, count, held: Cell::new(if holding { all } else { 0 }) }
    }

    #[inline(always)]
    fn place(&self, number: u32) -> *mut u8 {
        self.first.wrapping_add((number - 1) as usize * self.size)
    }

    /// Gives a shuttle away for `frame`, if `reserve` finds a slot for the mark that stands for it.
    #[inline(always)]
    pub fn load<R>(&self, frame: Mark, reserve: impl FnOnce(Mark) -> Option<R>) -> Option<(R, *mut u8)> {
        let number = Some(self.held.get() as u32 & 15).filter(|&number| number != 0 && frame.bytes() <= self.size)?;
        let reserved = reserve(Mark { len: Mark::ELSEWHERE | number << NUMBER_SHIFT | frame.len, ..frame })?;
        self.held.update(|held| held >> 4);
        Some((reserved, self.place(number)))
    }

    /// The frame that `mark` stands for, if it is in a shuttle.
    #[inline(always)]
    pub fn bytes(&self, mark: Mark) -> Option<&[u8]> {
        let (number, len) = (number_in(mark), (mark.len & ((1 << NUMBER_SHIFT) - 1)) as usize);
        let is_in_shuttle = mark.len & Mark::ELSEWHERE != 0 && (1..=self.count).contains(&number) && len <= self.size;
        // SAFETY: the bytes lie in a block that the other side has handed over.
        is_in_shuttle.then(|| unsafe { std::slice::from_raw_parts(self.place(number), len) })
    }

    /// Keeps the shuttle that `mark` names. Its bytes stay until the next `load`.
    #[inline(always)]
    pub fn unload(&self, mark: Mark) -> &[u8] {
        self.held.update(|held| held << 4 | u64::from(number_in(mark)));
        self.bytes(mark).expect("the frame lies in a shuttle")
    }

    /// The blocks are about to serve another pair.
    pub fn retire(&self) {
        self.held.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_travels_in_the_shuttle_that_came_last_and_none_is_ever_held_twice() {
        let mut memory = [0; 3 * 64];
        // SAFETY: the memory outlives both.
        let [one, other] = [true, false].map(|holding| unsafe { Shuttles::new(memory.as_mut_ptr(), 64, 3, holding) });
        let frame = Mark { len: 60, label: 7 };
        assert!(other.load(frame, Some).is_none() && one.load(Mark { len: 65, ..frame }, Some).is_none());
        assert!(one.load(frame, |_| None::<()>).is_none());
        let sent: Vec<_> = std::iter::from_fn(|| one.load(frame, Some)).collect();
        assert_eq!(sent.len(), 3);
        for &(mark, place) in &sent {
            assert_eq!((mark.label, mark.bytes()), (7, 0));
            assert_eq!(other.unload(mark).as_ptr_range(), place.cast_const()..place.wrapping_add(60));
        }
        let answered = std::iter::from_fn(|| other.load(frame, Some)).map(|(_, place)| place);
        assert!(answered.eq(sent.iter().rev().map(|&(_, place)| place)));
    }
}
