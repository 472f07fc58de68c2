//! Copies with byte masks and permutations. A masked byte is neither read nor written, so holes are left alone.

use std::arch::x86_64::*;

use super::{blocks, direct};
use crate::plan::Piece;

const LANES: usize = 64;
/// A stencil is used where each of its moves, which mostly span two cache lines, replaces this many plain ones.
const LEAST_GAIN: usize = 4;
/// A block of a ragged list that is longer than this goes to the C library.
const LONGEST_MASKED: usize = 512;

#[inline]
pub(super) fn is_usable() -> bool {
    is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("bmi2")
}

/// The bytes that one vector moves.
#[derive(Debug)]
struct Window {
    offset: isize,
    length: usize,
    in_memory: u64,
    /// For each packed byte, its lane in memory.
    to_packed: [u8; LANES],
    /// For each lane in memory, its packed byte.
    to_memory: [u8; LANES],
}

/// The windows that cover a group of records.
#[derive(Debug)]
pub(super) struct Stencil {
    windows: Box<[Window]>,
    group: usize,
}

impl Stencil {
    pub fn of(fields: &[(isize, usize)], stride: isize) -> Option<Stencil> {
        let low = fields.iter().map(|field| field.0).min()?;
        let span = fields.iter().map(|&(offset, length)| offset.abs_diff(low) + length).max()?;
        let group = if span <= LANES && stride >= span as isize { (LANES - span) / stride as usize + 1 } else { 1 };
        // A field whose length is no power of two takes two plain moves.
        let plain: usize =
            fields.iter().map(|field| field.1.div_ceil(32).max(2 - usize::from(field.1.is_power_of_two()))).sum();
        if group * plain < LEAST_GAIN || !is_usable() {
            return None;
        }
        let mut windows: Vec<Window> = Vec::new();
        for (record, &(offset, length)) in (0..group as isize).flat_map(|n| fields.iter().map(move |field| (n, field)))
        {
            for at in (record * stride + offset..).take(length) {
                if !windows
                    .last()
                    .is_some_and(|last| at.wrapping_sub(last.offset).cast_unsigned() < LANES && last.length < LANES)
                {
                    let offset = if span <= LANES { low } else { at };
                    windows.push(Window {
                        offset,
                        length: 0,
                        in_memory: 0,
                        to_packed: [0; LANES],
                        to_memory: [0; LANES],
                    });
                }
                let window = windows.last_mut()?;
                let lane = (at - window.offset) as usize;
                window.in_memory |= 1 << lane;
                (window.to_packed[window.length], window.to_memory[lane]) = (lane as u8, window.length as u8);
                window.length += 1;
            }
        }
        (group * plain >= LEAST_GAIN * windows.len()).then(|| Stencil { windows: windows.into(), group })
    }

    /// Copies whole groups, and returns how many records these held.
    ///
    /// # Safety
    /// `count` records at `memory`, and their packed bytes, are valid and do not overlap.
    #[target_feature(enable = "avx512bw,avx512vbmi,bmi2")]
    pub unsafe fn transfer<const PACK: bool>(
        &self,
        mut memory: *mut u8,
        stride: isize,
        mut packed: *mut u8,
        size: usize,
        count: usize,
    ) -> usize {
        let groups = count / self.group;
        let (stride, size) = (stride * self.group as isize, size * self.group);
        let prepare = |window: &Window| {
            let order = if PACK { &window.to_packed } else { &window.to_memory };
            // SAFETY: the table has a byte for each lane.
            let order = unsafe { _mm512_loadu_si512(order.as_ptr().cast()) };
            let (read, written) = direct::<PACK, _>(window.in_memory, _bzhi_u64(!0, window.length as u32));
            let offset = window.offset;
            move |memory: *mut u8, packed: *mut u8| {
                let (source, target) = direct::<PACK, _>(memory.wrapping_offset(offset), packed);
                // SAFETY: the masks select only bytes of the records and of their packed form.
                unsafe {
                    let bytes = _mm512_permutexvar_epi8(order, _mm512_maskz_loadu_epi8(read, source.cast()));
                    _mm512_mask_storeu_epi8(target.cast(), written, bytes);
                }
            }
        };
        if let [only] = &self.windows[..] {
            let copy = prepare(only);
            for _ in 0..groups {
                copy(memory, packed);
                (memory, packed) = (memory.wrapping_offset(stride), packed.wrapping_add(size));
            }
        } else {
            for _ in 0..groups {
                for window in &self.windows {
                    prepare(window)(memory, packed);
                    packed = packed.wrapping_add(window.length);
                }
                memory = memory.wrapping_offset(stride);
            }
        }
        groups * self.group
    }
}

/// Copies blocks of different lengths with no branch on the length of a short one, which could not be predicted.
///
/// # Safety
/// The blocks and their packed bytes are valid and do not overlap, and [`is_usable`] holds.
#[target_feature(enable = "avx512bw,avx512vl,bmi2")]
pub(super) unsafe fn ragged<const PACK: bool>(memory: *mut u8, start: u32, pieces: &[Piece], packed: *mut u8) {
    blocks::ragged::<PACK>(memory, start, pieces, packed, |mut source, mut target, mut length| {
        // SAFETY: whole vectors are moved while the block has them, and the mask selects the rest.
        unsafe {
            if length > LONGEST_MASKED {
                return std::ptr::copy_nonoverlapping(source, target, length);
            }
            while length > LANES {
                _mm512_storeu_si512(target.cast(), _mm512_loadu_si512(source.cast()));
                std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::Release);
                (source, target, length) = (source.add(LANES), target.add(LANES), length - LANES);
            }
            let mask = _bzhi_u64(!0, length as u32);
            _mm512_mask_storeu_epi8(target.cast(), mask, _mm512_maskz_loadu_epi8(mask, source.cast()));
        }
    });
}
