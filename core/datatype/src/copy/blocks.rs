//! Portable loops over blocks, each specialised once by the length of its blocks.
//!
//! Every function here requires that the blocks it is told of are valid, and that sources do not overlap targets.

use std::ptr::copy_nonoverlapping;

use super::direct;
use crate::plan::Piece;

/// From this length on, the C library's copy pays for its call.
const LIBRARY_COPY: usize = 513;
/// Blocks this far apart lie on lines that the processor does not fetch ahead for a store.
const PREFETCHED_STRIDE: usize = 128;
/// How many blocks ahead to fetch.
const PREFETCH_DISTANCE: isize = 8;

#[inline(always)]
unsafe fn exactly<const N: usize>(source: *const u8, target: *mut u8, _length: usize) {
    // SAFETY: the block has N bytes.
    unsafe { copy_nonoverlapping(source, target, N) }
}

/// Copies from N to 2N bytes by two moves that overlap.
#[inline(always)]
unsafe fn both_ends<const N: usize>(source: *const u8, target: *mut u8, length: usize) {
    // SAFETY: the block has at least N bytes.
    unsafe {
        copy_nonoverlapping(source, target, N);
        copy_nonoverlapping(source.add(length - N), target.add(length - N), N);
    }
}

/// Copies at least 64 bytes.
#[inline(always)]
unsafe fn by_lines(source: *const u8, target: *mut u8, length: usize) {
    let (mut done, last) = (0, length - 64);
    // SAFETY: each move ends within the block.
    unsafe {
        while done < last {
            copy_nonoverlapping(source.add(done), target.add(done), 64);
            // Keeps the compiler from turning the loop back into a call.
            std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::Release);
            done += 64;
        }
        copy_nonoverlapping(source.add(last), target.add(last), 64);
    }
}

/// Evaluates `$body` with `$copy` bound to the best way to copy `$length` bytes.
macro_rules! by_length {
    ($length:expr, |$copy:ident| $body:expr) => {
        by_length!(@ $length, $copy, $body,
            1 => exactly::<1>, 2..4 => both_ends::<2>, 4 => exactly::<4>, 5..8 => both_ends::<4>,
            8 => exactly::<8>, 9..16 => both_ends::<8>, 16 => exactly::<16>, 17..=32 => both_ends::<16>,
            33..=64 => both_ends::<32>, 65..LIBRARY_COPY => by_lines, _ => copy_nonoverlapping::<u8>)
    };
    (@ $length:expr, $copy:ident, $body:expr, $($lengths:pat => $way:expr),*) => {
        match $length {
            $($lengths => {
                let $copy = $way;
                $body
            })*
        }
    };
}

/// Copies one block of any length.
#[inline(always)]
pub(super) unsafe fn any(source: *const u8, target: *mut u8, length: usize) {
    // SAFETY: each way suits the lengths that it is chosen for.
    unsafe {
        match length {
            8..=16 => both_ends::<8>(source, target, length),
            4..8 => both_ends::<4>(source, target, length),
            17..=32 => both_ends::<16>(source, target, length),
            33..=64 => both_ends::<32>(source, target, length),
            _ => copy_nonoverlapping(source, target, length),
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Stores 32 bytes from vector registers. Left to itself, the compiler would store each word.
#[inline(always)]
unsafe fn store_wide<T, const N: usize>(target: *mut u8, words: [T; N]) {
    const { assert!(size_of::<[T; N]>() == 32) };
    // SAFETY: the words fill two vectors, and the caller vouches for the target.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        let words = std::mem::transmute_copy::<_, [std::arch::x86_64::__m128i; 2]>(&words).map(|mut half| {
            std::arch::asm!("/* {0} */", inout(xmm_reg) half, options(pure, nomem, nostack, preserves_flags));
            half
        });
        target.copy_from_nonoverlapping(words.as_ptr().cast(), 32);
    }
}

/// Packs words N at a time, and returns how many it packed. Packed bytes often go to lines that another core holds,
/// and wide stores keep more of those in flight.
#[inline(always)]
unsafe fn gather<T: Copy, const N: usize>(place: impl Fn(usize) -> *mut u8, packed: *mut u8, count: usize) -> usize {
    for group in 0..count / N {
        // SAFETY: these are N of the `count` blocks, each of one word.
        unsafe {
            let words: [T; N] = std::array::from_fn(|word| place(group * N + word).cast::<T>().read_unaligned());
            store_wide(packed.add(32 * group), words);
        }
    }
    count - count % N
}

/// Copies `count` blocks, which lie `pitch` apart in the packed data.
#[inline(always)]
unsafe fn each<const PACK: bool>(
    place: impl Fn(usize) -> *mut u8,
    packed: *mut u8,
    pitch: usize,
    length: usize,
    count: usize,
) {
    // SAFETY: the caller vouches for the blocks, and each way suits its length.
    unsafe {
        let done = match length {
            4 if PACK && pitch == 4 => gather::<u32, 8>(&place, packed, count),
            8 if PACK && pitch == 8 => gather::<u64, 4>(&place, packed, count),
            _ => 0,
        };
        by_length!(length, |copy| {
            for number in done..count {
                let (source, target) = direct::<PACK, _>(place(number), packed.add(number * pitch));
                copy(source, target, length);
            }
        })
    }
}

/// Defines a function that is compiled twice on x86, and runs with 32-byte moves where the processor has them.
macro_rules! widest {
    ($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $body:block) => {
        $(#[$doc])*
        pub(super) unsafe fn $name<const PACK: bool>($($argument: $type),*) {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                #[target_feature(enable = "avx2")]
                unsafe fn wide<const PACK: bool>($($argument: $type),*) $body
                // SAFETY: the processor has AVX2, and the caller vouches for the rest.
                return unsafe { wide::<PACK>($($argument),*) };
            }
            $body
        }
    };
}

widest! {
    /// Copies blocks that lie `stride` apart in memory and `pitch` apart in the packed data.
    fn strided(memory: *mut u8, stride: isize, packed: *mut u8, pitch: usize, length: usize, count: usize) {
        let place = |number: usize| memory.wrapping_offset(stride.wrapping_mul(number as isize));
        let fetching = |number| {
            prefetch(place(number).wrapping_offset(stride.wrapping_mul(PREFETCH_DISTANCE)));
            place(number)
        };
        // SAFETY: the caller vouches for the blocks.
        unsafe {
            if !PACK && stride.unsigned_abs() >= PREFETCHED_STRIDE {
                each::<PACK>(fetching, packed, pitch, length, count);
            } else {
                each::<PACK>(place, packed, pitch, length, count);
            }
        }
    }
}

widest! {
    /// Copies blocks of one length at listed offsets.
    fn indexed(memory: *mut u8, offsets: &[i32], packed: *mut u8, length: usize) {
        // SAFETY: `each` asks only for numbers below the count, and the caller vouches for the blocks.
        unsafe {
            let place = |number: usize| memory.wrapping_offset(*offsets.get_unchecked(number) as isize);
            each::<PACK>(place, packed, length, length, offsets.len());
        }
    }
}

/// Hands blocks of different lengths to `copy`.
#[inline(always)]
pub(super) fn ragged<const PACK: bool>(
    memory: *mut u8,
    mut start: u32,
    pieces: &[Piece],
    packed: *mut u8,
    copy: impl Fn(*const u8, *mut u8, usize),
) {
    let packed = packed.wrapping_sub(start as usize);
    for piece in pieces {
        let (source, target) =
            direct::<PACK, _>(memory.wrapping_offset(piece.offset as isize), packed.wrapping_add(start as usize));
        copy(source, target, (piece.end - start) as usize);
        start = piece.end;
    }
}
