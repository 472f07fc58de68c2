//! Arrays of small records, such as C structs or the cells of a vector with a short stride.

use weft_plugin_api::Run;

use super::blocks;
use crate::plan::Plan;
use crate::walk::list;

const MOST_BYTES: usize = 1024;
const MOST_FIELDS: usize = 32;
/// Records are copied a field at a time, in batches that stay in the first-level cache.
const BATCH: usize = 64;

#[derive(Debug)]
pub(crate) struct Record {
    /// The offset and length of each run.
    pub fields: Box<[(isize, usize)]>,
    pub size: usize,
    pub stride: isize,
    #[cfg(target_arch = "x86_64")]
    stencil: Option<super::avx512::Stencil>,
}

impl Record {
    /// Describes `plan` repeated at `stride`, if it is small enough.
    pub fn of(plan: &Plan, stride: isize) -> Option<Record> {
        if plan.size > MOST_BYTES {
            return None;
        }
        let mut runs = [Run::default(); MOST_FIELDS + 1];
        let listed = list(plan, 0, plan.size, &mut runs);
        let fields = runs[..listed].iter().flat_map(|run| {
            (0..run.count as i64).map(|number| ((run.offset + number * run.stride) as isize, run.len as usize))
        });
        let fields: Vec<_> = fields.take(MOST_FIELDS + 1).collect();
        (fields.len() <= MOST_FIELDS).then(|| Record {
            #[cfg(target_arch = "x86_64")]
            stencil: super::avx512::Stencil::of(&fields, stride),
            fields: fields.into(),
            size: plan.size,
            stride,
        })
    }

    /// # Safety
    /// `count` records at `memory`, and their packed bytes, are valid and do not overlap.
    pub(super) unsafe fn transfer<const PACK: bool>(&self, memory: *mut u8, packed: *mut u8, count: usize) {
        let mut done = 0;
        #[cfg(target_arch = "x86_64")]
        if let Some(stencil) = &self.stencil {
            // SAFETY: a stencil exists only where the processor can run it.
            done = unsafe { stencil.transfer::<PACK>(memory, self.stride, packed, self.size, count) };
        }
        while done < count {
            let batch = if self.fields.len() == 1 { count - done } else { BATCH.min(count - done) };
            let memory = memory.wrapping_offset(self.stride.wrapping_mul(done as isize));
            let mut packed = packed.wrapping_add(done * self.size);
            for &(offset, length) in &self.fields {
                // SAFETY: this is one field of some of the records.
                unsafe {
                    blocks::strided::<PACK>(
                        memory.wrapping_offset(offset),
                        self.stride,
                        packed,
                        self.size,
                        length,
                        batch,
                    );
                }
                packed = packed.wrapping_add(length);
            }
            done += batch;
        }
    }
}
