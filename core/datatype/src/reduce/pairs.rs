//! `MPI_MINLOC` and `MPI_MAXLOC`, on packed pairs and on arrays of C's structs.

use std::mem::{offset_of, transmute_copy};

use super::Operation;
use super::kernel::{Kernel, scalar, vector};
use super::wide::LongDouble;
use crate::Basic;

/// The first half of a pair.
pub(super) trait Value: Copy + PartialOrd {
    /// Whether the first is less than the second, and whether they are equal. Both are valid, at any alignment.
    #[inline(always)]
    unsafe fn compare(first: *const Self, second: *const Self) -> (bool, bool) {
        // SAFETY: the caller vouches for both.
        let (first, second) = unsafe { (first.read_unaligned(), second.read_unaligned()) };
        (first < second, first == second)
    }
}

impl Value for i16 {}
impl Value for i32 {}
impl Value for i64 {}
impl Value for f32 {}
impl Value for f64 {}
impl Value for super::wide::Quad {}

/// A value and its index. Of equal values the lower index wins.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Pair<V: Copy, I: Copy>(V, I);

/// A pair as it lies in a program's memory.
#[repr(C)]
struct Padded<V>(V, i32);

impl<V: Value, I: Value> Pair<V, I> {
    #[inline(always)]
    fn beats<const LEAST: bool>(self, other: Self) -> bool {
        let (Pair(value, index), Pair(other_value, other_index)) = (self, other);
        let better = if LEAST { value < other_value } else { value > other_value };
        better | ((value == other_value) & (index < other_index))
    }
}

/// The kernel for packed pairs.
pub(super) fn packed<V: Value, I: Value, const LEAST: bool>() -> Option<Kernel> {
    if const { size_of::<Pair<V, I>>() != size_of::<u64>() } {
        return scalar(|a: Pair<V, I>, b| if a.beats::<LEAST>(b) { a } else { b });
    }
    // The compiler uses vectors only if it chooses between whole words.
    vector(|a: u64, b: u64| {
        // SAFETY: the sizes are equal, and any bits are a valid pair.
        let (first, second) = unsafe { (transmute_copy::<_, Pair<V, I>>(&a), transmute_copy(&b)) };
        if first.beats::<LEAST>(second) { a } else { b }
    })
}

/// Touches no padding: a program may keep its own data there, and the last struct may lack it.
unsafe fn padded<V: Value, const LEAST: bool>(input: *const u8, inout: *mut u8, count: usize) {
    for at in (0..count).map(|number| number * size_of::<Padded<V>>()) {
        // SAFETY: these are the fields of one of the `count` structs of each array.
        unsafe {
            let (new, old) = (input.add(at).cast::<V>(), inout.add(at).cast::<V>());
            let at = at + offset_of!(Padded<V>, 1);
            let (new_index, old_index) = (input.add(at).cast::<i32>(), inout.add(at).cast::<i32>());
            let (better, equal) = if LEAST { V::compare(new, old) } else { V::compare(old, new) };
            if better || (equal && new_index.read_unaligned() < old_index.read_unaligned()) {
                old.write_unaligned(new.read_unaligned());
                old_index.write_unaligned(new_index.read_unaligned());
            }
        }
    }
}

impl Operation {
    /// For a pair type with padding, a function of `input`, `inout` and a count that computes `inout = input op inout`
    /// where the elements lie. Its caller vouches for that many at both addresses.
    pub fn on_padded(self, basic: Basic) -> Option<unsafe fn(*const u8, *mut u8, usize)> {
        fn of<const LEAST: bool>(basic: Basic) -> Option<unsafe fn(*const u8, *mut u8, usize)> {
            match basic {
                Basic::ShortInt => Some(padded::<i16, LEAST>),
                Basic::LongInt => Some(padded::<i64, LEAST>),
                Basic::DoubleInt => Some(padded::<f64, LEAST>),
                Basic::LongDoubleInt => Some(padded::<LongDouble, LEAST>),
                _ => None,
            }
        }
        match self {
            Operation::Minloc => of::<true>(basic),
            Operation::Maxloc => of::<false>(basic),
            _ => None,
        }
    }
}
