//! A type applied to memory: the cursor that it lends to plugins, buffers, and reductions in place.

use std::mem::MaybeUninit;

use weft_plugin_api::{Buffer, Layout, Run, SharedLayout};

use crate::copy::transfer;
use crate::plan::Plan;
use crate::tree::Repr;
use crate::walk::list;
use crate::{Reduction, Type};

/// The bytes that are reduced at a time where the target has holes.
const STAGE: usize = 8192;

impl Layout for Plan {
    unsafe fn pack(&self, base: *const u8, position: usize, out: *mut u8, len: usize) {
        // SAFETY: the same contract.
        unsafe { transfer::<true>(self, base.cast_mut(), position, out, len) }
    }

    unsafe fn unpack(&self, base: *mut u8, position: usize, bytes: *const u8, len: usize) {
        // SAFETY: the same contract.
        unsafe { transfer::<false>(self, base, position, bytes.cast_mut(), len) }
    }

    fn runs(&self, position: u64, len: u64, out: &mut [Run]) -> usize {
        list(self, position as usize, len as usize, out)
    }
}

impl Type {
    /// The cursor over an endless array of this type.
    #[inline]
    pub fn layout(&self) -> SharedLayout {
        let lend = || SharedLayout::new(self.compiled().tiled.clone());
        match &self.0 {
            Repr::Basic(_) => lend(),
            Repr::Derived(node) => node.layout.get_or_init(lend).clone(),
        }
    }

    /// `count` elements at `base`.
    ///
    /// # Safety
    /// Their bytes stay valid for as long as the buffer is used, and writable if it is unpacked into.
    #[inline]
    pub unsafe fn buffer(&self, base: *mut u8, count: usize) -> Buffer {
        let len = self.size() * count;
        // SAFETY: both describe the bytes that the caller vouches for.
        unsafe {
            if self.is_contiguous(count) {
                Buffer::contiguous(base.wrapping_offset(self.true_lb()), len)
            } else {
                Buffer::laid_out(base, len, self.layout())
            }
        }
    }

    /// Visits, in their order, the runs that hold `len` packed bytes from `position` on.
    pub fn for_each_run(&self, mut position: usize, len: usize, mut visit: impl FnMut(Run)) {
        let (plan, end) = (&self.compiled().tiled, position + len);
        let mut runs = [Run::default(); 64];
        while let listed @ 1.. = list(plan, position, end - position, &mut runs) {
            for &run in &runs[..listed] {
                position += (run.len * run.count) as usize;
                visit(run);
            }
        }
    }
}

impl Reduction {
    /// `target = input op target`, from the packed offset `position` of the target on. It and the length of `input`
    /// are multiples of [`Reduction::unit`]. Panics if they pass the target's end.
    pub fn fold_into(&self, input: &[u8], target: &Buffer, position: usize) {
        if let Some(region) = target.region() {
            return region.with_bytes_mut(|bytes| self.fold(input, &mut bytes[position..][..input.len()]));
        }
        let step = STAGE - STAGE % self.unit();
        let mut stage = [MaybeUninit::<u8>::uninit(); STAGE];
        let stage = &mut stage[..input.len().min(step)];
        stage.fill(MaybeUninit::new(0));
        // SAFETY: it was just filled.
        let stage = unsafe { stage.assume_init_mut() };
        for (input, position) in input.chunks(step).zip((position..).step_by(step)) {
            let stage = &mut stage[..input.len()];
            target.pack(position, stage);
            self.fold(input, stage);
            target.unpack(position, stage);
        }
    }
}
