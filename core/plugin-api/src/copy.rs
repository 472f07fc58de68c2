//! Ways to copy bytes, each the fastest for where the bytes go next.

use std::ptr;

const LINE: usize = 64;

/// Reads one field by itself. A caller has just written it, and a wider load that spans two such stores stalls for
/// longer than a whole small send takes.
#[inline(always)]
pub(crate) fn alone<T: Copy>(field: &T) -> T {
    // SAFETY: it is a reference.
    unsafe { ptr::read_volatile(field) }
}

/// `memcpy`, without its call for the few bytes that small messages carry.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`], but both pointers may be null when `len` is zero.
#[inline(always)]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and the last `T`, which overlap and so cover up to two of them.
    #[inline(always)]
    unsafe fn ends<T>(from: *const u8, to: *mut u8, len: usize) {
        let last = len - size_of::<T>();
        // SAFETY: `len` is at least one `T`, so both lie inside.
        unsafe {
            to.cast::<T>().write_unaligned(from.cast::<T>().read_unaligned());
            to.add(last).cast::<T>().write_unaligned(from.add(last).cast::<T>().read_unaligned());
        }
    }
    // SAFETY: the caller's contract covers `len` bytes on both sides.
    unsafe {
        match len {
            8..=16 => ends::<u64>(from, to, len),
            17..=32 => ends::<u128>(from, to, len),
            33..=64 => ends::<[u128; 2]>(from, to, len),
            4..8 => ends::<u32>(from, to, len),
            0 => {}
            1 => *to = *from,
            2..4 => ends::<u16>(from, to, len),
            _ => copy_long(from, to, len),
        }
    }
}

/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline(never)]
unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    /// For these the C library starts a string move, whose start takes as long as the whole copy would.
    #[cfg(target_arch = "x86_64")]
    const UP_TO_A_PAGE: std::ops::RangeInclusive<usize> = 2048..=4096;
    #[cfg(target_arch = "x86_64")]
    if UP_TO_A_PAGE.contains(&len) && std::arch::is_x86_feature_detected!("avx2") {
        // SAFETY: the caller's contract is the same, the processor has the feature, and the copy is long enough.
        return unsafe { copy_by_vectors(from, to, len) };
    }
    // SAFETY: the caller's contract is the same.
    unsafe { ptr::copy_nonoverlapping(from, to, len) }
}

/// # Safety
/// As for [`ptr::copy_nonoverlapping`], with at least a cache line.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn copy_by_vectors(from: *const u8, to: *mut u8, len: usize) {
    type Half = std::arch::x86_64::__m256i;
    let last = len - LINE;
    // SAFETY: every line lies inside, and those in the loop are aligned in `to`. The first and the last overlap them.
    unsafe {
        let line = |at: usize| from.add(at).cast::<[Half; 2]>().read_unaligned();
        to.cast::<[Half; 2]>().write_unaligned(line(0));
        let mut at = to.align_offset(LINE);
        while at < last {
            // Volatile, or the compiler would make a `memcpy` of the loop.
            let ([first, second], place) = (line(at), to.add(at).cast::<Half>());
            place.write_volatile(first);
            place.add(1).write_volatile(second);
            at += LINE;
        }
        to.add(last).cast::<[Half; 2]>().write_unaligned(line(last));
    }
}

/// As [`slice::copy_from_slice`], and faster for up to a cache line.
#[inline(always)]
pub fn copy_short(from: &[u8], to: &mut [u8]) {
    assert!(from.len() == to.len());
    // SAFETY: they have one length, and cannot overlap.
    unsafe { copy(from.as_ptr(), to.as_mut_ptr(), to.len()) }
}

/// Copies into memory that another core has read, and will read again.
///
/// A string move takes whole cache lines without first fetching them from that core. Between cores that share no
/// cache, that is three times as fast as ordinary stores.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline]
pub(crate) unsafe fn copy_for_peer(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("ermsb") {
        // SAFETY: the caller's contract covers both ranges, and Rust keeps the direction flag clear.
        return unsafe {
            std::arch::asm!("rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _, options(nostack, preserves_flags));
        };
    }
    // SAFETY: the caller's contract is the same.
    unsafe { ptr::copy_nonoverlapping(from, to, len) }
}

/// Whether a buffer is so long that its start will have left the cache before its end is written.
#[inline]
pub(crate) fn outgrows_cache(len: usize) -> bool {
    const SMALLEST_CACHE: usize = 4 << 20;
    static CACHE: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
        let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").unwrap_or_default();
        size.trim().trim_end_matches('K').parse().map_or(usize::MAX, |kibibytes: usize| kibibytes << 10)
    });
    len >= SMALLEST_CACHE && len >= *CACHE / 2
}

/// Copies straight to memory, without reading what it overwrites.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
pub(crate) unsafe fn copy_past_cache(from: *const u8, to: *mut u8, len: usize) {
    let head = to.align_offset(LINE).min(len);
    let lines = if cfg!(target_arch = "x86_64") { (len - head) / LINE * LINE } else { 0 };
    // SAFETY: the three parts add up to `len`, and the middle one is aligned in `to`.
    unsafe {
        copy(from, to, head);
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            for at in (head..head + lines).step_by(LINE) {
                for at in [at, at + 16, at + 32, at + 48] {
                    _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                }
            }
            _mm_sfence();
        }
        copy(from.add(head + lines), to.add(head + lines), len - head - lines);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_copies_exactly_its_bytes_at_any_alignment() {
        let source: Vec<u8> = (1..=250).cycle().take(2300).collect();
        for way in [copy, copy_for_peer, copy_past_cache] {
            for (start, len) in
                (0..70).step_by(3).flat_map(|start| (0..300).chain(2040..2200).map(move |len| (start, len)))
            {
                let (mut copied, mut expected) = ([0; 2300], [0; 2300]);
                expected[start..start + len].copy_from_slice(&source[..len]);
                // SAFETY: both ranges lie inside their arrays.
                unsafe { way(source.as_ptr(), copied[start..].as_mut_ptr(), len) };
                assert_eq!(copied, expected);
            }
        }
    }
}
