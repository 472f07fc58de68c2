//! Moves bytes between typed memory and their packed form.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod blocks;
mod record;

use std::ptr::copy_nonoverlapping;

pub(crate) use record::Record;

use crate::plan::{Piece, Plan};
use crate::walk::{Visitor, walk};

/// Copies `length` packed bytes from the offset `from`: out of the memory at `base` if `PACK`, and else into it.
///
/// # Safety
/// Those bytes of the plan at `base`, and `length` bytes at `packed`, are valid and do not overlap.
#[inline]
pub(crate) unsafe fn transfer<const PACK: bool>(
    plan: &Plan,
    base: *mut u8,
    from: usize,
    packed: *mut u8,
    length: usize,
) {
    if length > 0 {
        walk(plan, base.expose_provenance() as isize, from, length, &mut Mover::<PACK> { packed });
    }
}

/// The source and the target of a copy.
#[inline(always)]
fn direct<const PACK: bool, T>(memory: T, packed: T) -> (T, T) {
    if PACK { (memory, packed) } else { (packed, memory) }
}

/// Displacements from `MPI_BOTTOM` are addresses, so the walk computes in integers.
#[inline(always)]
fn pointer(address: isize) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// Only [`transfer`] makes one, so every place that it visits is valid, and so are the packed bytes.
struct Mover<const PACK: bool> {
    packed: *mut u8,
}

impl<const PACK: bool> Mover<PACK> {
    #[inline(always)]
    fn take(&mut self, length: usize) -> *mut u8 {
        let taken = self.packed;
        self.packed = taken.wrapping_add(length);
        taken
    }
}

impl<const PACK: bool> Visitor for Mover<PACK> {
    const TAKES_RECORDS: bool = true;

    #[inline]
    fn run(&mut self, at: isize, length: usize) {
        let (source, target) = direct::<PACK, _>(pointer(at), self.take(length));
        // SAFETY: see `Mover`.
        unsafe { copy_nonoverlapping(source, target, length) }
    }

    #[inline]
    fn strided(&mut self, at: isize, length: usize, stride: isize, count: usize) {
        // SAFETY: see `Mover`.
        unsafe { blocks::strided::<PACK>(pointer(at), stride, self.take(length * count), length, length, count) }
    }

    fn indexed(&mut self, at: isize, length: usize, offsets: &[i32]) {
        // SAFETY: see `Mover`.
        unsafe { blocks::indexed::<PACK>(pointer(at), offsets, self.take(length * offsets.len()), length) }
    }

    fn ragged(&mut self, at: isize, start: u32, pieces: &[Piece]) {
        let packed = self.take(pieces.last().map_or(0, |last| last.end - start) as usize);
        #[cfg(target_arch = "x86_64")]
        if avx512::is_usable() {
            // SAFETY: see `Mover`; the processor has the instructions.
            return unsafe { avx512::ragged::<PACK>(pointer(at), start, pieces, packed) };
        }
        // SAFETY: see `Mover`.
        unsafe { blocks::ragged::<PACK>(pointer(at), start, pieces, packed, |from, to, n| blocks::any(from, to, n)) }
    }

    fn records(&mut self, at: isize, record: &Record, count: usize) {
        // SAFETY: see `Mover`.
        unsafe { record.transfer::<PACK>(pointer(at), self.take(record.size * count), count) }
    }
}
