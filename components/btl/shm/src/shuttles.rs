//! Blocks of memory that two ranks hand back and forth with the frames that pass a slot in them.
//!
//! A core that has just read a block holds its cache lines, and so writes there much faster than in a ring, whose lines it
//! must first take from the reader. So whoever receives a shuttle keeps it for a frame of its own. Traffic that goes
//! only one way leaves them all with the receiver, and goes on in the ring.

use std::cell::Cell;

use crate::ring::Mark;

pub const MOST_SHUTTLES: u32 = u64::BITS;
/// A longer one in the last shuttle would read as a signal.
pub const LONGEST_FRAME: usize = 124 << 10;
/// In a mark's length, above the length itself.
const NUMBER_SHIFT: u32 = 17;

#[inline(always)]
fn number_in(mark: Mark) -> u32 {
    (mark.len >> NUMBER_SHIFT) % MOST_SHUTTLES
}

pub struct Shuttles {
    first: *mut u8,
    size: usize,
    count: u32,
    /// The longest frame.
    longest: usize,
    /// A bit for each that this side holds. The lowest goes first, so that few are in use and a stream's addresses rise,
    /// as processors expect.
    held: Cell<u64>,
}

impl Shuttles {
    /// # Safety
    /// `first` leads to `count` blocks of `size` bytes in shared memory, which outlives this. One side is `holding` all.
    pub unsafe fn new(first: *mut u8, size: usize, count: u32, holding: bool) -> Self {
        assert!(size > 0 && count <= MOST_SHUTTLES);
        let all = u64::MAX.unbounded_shr(MOST_SHUTTLES - count);
        let longest = LONGEST_FRAME.min(size * count as usize);
        Self { first, size, count, longest, held: Cell::new(if holding { all } else { 0 }) }
    }

    #[inline(always)]
    fn place(&self, number: u32) -> *mut u8 {
        self.first.wrapping_add(number as usize * self.size)
    }

    /// The bits of as many shuttles as `len` bytes need, from the first on.
    #[inline(always)]
    fn needed_for(&self, len: usize) -> u64 {
        let (mut bits, mut room) = (1, self.size);
        while room < len {
            (bits, room) = (bits << 1 | 1, room + self.size);
        }
        bits
    }

    /// Gives shuttles in a row away for `frame`, if `reserve` finds a slot for the mark that stands for it.
    #[inline(always)]
    pub fn load<R>(&self, frame: Mark, reserve: impl FnOnce(Mark) -> Option<R>) -> Option<(R, *mut u8)> {
        let held = Some(self.held.get()).filter(|held| *held != 0 && frame.bytes() <= self.longest)?;
        let needed = self.needed_for(frame.bytes());
        let starts = (1..needed.trailing_ones()).fold(held, |starts, _| starts & starts >> 1);
        let number = (starts != 0).then(|| starts.trailing_zeros())?;
        let reserved = reserve(Mark { len: Mark::ELSEWHERE | number << NUMBER_SHIFT | frame.len, ..frame })?;
        self.held.set(held & !(needed << number));
        Some((reserved, self.place(number)))
    }

    /// The frame that `mark` stands for, if it is in a shuttle.
    #[inline(always)]
    pub fn bytes(&self, mark: Mark) -> Option<&[u8]> {
        let (number, len) = (number_in(mark), (mark.len & ((1 << NUMBER_SHIFT) - 1)) as usize);
        let room = self.count.saturating_sub(number) as usize * self.size;
        let is_in_shuttle = mark.len & Mark::ELSEWHERE != 0 && len <= room;
        // SAFETY: the bytes lie in blocks that the other side has handed over.
        is_in_shuttle.then(|| unsafe { std::slice::from_raw_parts(self.place(number), len) })
    }

    /// Keeps the shuttles that `mark` names. Their bytes stay until the next `load`.
    #[inline(always)]
    pub fn unload(&self, mark: Mark) -> &[u8] {
        let bytes = self.bytes(mark).expect("the frame lies in shuttles");
        self.held.update(|held| held | self.needed_for(bytes.len()) << number_in(mark));
        bytes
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
    fn an_answer_travels_in_the_shuttles_that_came_and_none_is_ever_held_twice() {
        for count in [0, 3, MOST_SHUTTLES] {
            let mut memory = [0; MOST_SHUTTLES as usize * 64];
            // SAFETY: the memory outlives both.
            let [one, other] =
                [true, false].map(|holds| unsafe { Shuttles::new(memory.as_mut_ptr(), 64, count, holds) });
            let frame = Mark { len: 60, label: 7 };
            assert!(other.load(frame, Some).is_none());
            assert!(one.load(frame, |_| None::<()>).is_none());
            assert!(one.load(Mark { len: count * 64 + 1, ..frame }, Some).is_none());
            let sent: Vec<_> = std::iter::from_fn(|| one.load(frame, Some)).collect();
            assert_eq!(sent.len(), count as usize);
            for &(mark, place) in &sent {
                assert_eq!((mark.label, mark.bytes()), (7, 0));
                assert_eq!(other.unload(mark).as_ptr_range(), place.cast_const()..place.wrapping_add(60));
            }
            let answered = std::iter::from_fn(|| other.load(frame, Some)).map(|(_, place)| place);
            assert!(answered.eq(sent.iter().map(|&(_, place)| place)));
        }
    }

    #[test]
    fn a_long_frame_takes_the_first_run_that_holds_it() {
        let mut memory = [0; 6 * 64];
        // SAFETY: the memory outlives both.
        let [one, other] = [true, false].map(|holds| unsafe { Shuttles::new(memory.as_mut_ptr(), 64, 6, holds) });
        let load = |side: &Shuttles, len| side.load(Mark { len, label: 0 }, Some);
        let sent = [64, 64, 129].map(|len| load(&one, len).unwrap());
        assert!(load(&one, 65).is_none());
        assert_eq!([other.unload(sent[0].0).len(), other.unload(sent[2].0).len()], [64, 129]);
        assert!(load(&other, 193).is_none());
        assert_eq!([65, 1, 1].map(|len| load(&other, len).unwrap().1), [2, 0, 4].map(|number| one.place(number)));
    }
}
