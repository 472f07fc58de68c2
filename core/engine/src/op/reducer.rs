//! An operation bound to a datatype.

use std::rc::Rc;

use weft_datatype::{Operation, Reduction};

use crate::args::UserFunction;
use crate::{Count, Data, Datatype};
use weft_runtime::unlocked;

/// About how many bytes are laid out at a time for an operation that cannot take its operands where they are.
const STAGE: usize = 64 << 10;
/// No predefined type needs more.
const ALIGNMENT: usize = 16;

#[derive(Clone)]
pub enum Reducer {
    Kernel(Reduction),
    User(UserFunction, Rc<Datatype>),
}

impl Reducer {
    /// Packed operands are split only at multiples of this many bytes.
    #[inline]
    pub fn unit(&self) -> usize {
        match self {
            Self::Kernel(kernel) => kernel.unit(),
            Self::User(_, datatype) => datatype.map().size().max(1),
        }
    }

    #[inline]
    pub fn kernel(&self) -> Option<Reduction> {
        match self {
            Self::Kernel(kernel) => Some(*kernel),
            Self::User(..) => None,
        }
    }

    /// `inout = input op inout`, on packed elements. A user's function runs without the lock.
    #[inline]
    pub fn fold(&self, input: &[u8], inout: &mut [u8]) {
        match self {
            Self::Kernel(kernel) => kernel.fold(input, inout),
            Self::User(function, datatype) => fold_packed(function, datatype, input, inout),
        }
    }

    /// The same on elements where they lie in the user's memory.
    pub(super) fn fold_data(&self, operation: Option<Operation>, input: &Data, inout: &Data) {
        match self {
            Self::User(function, datatype) => {
                call(function, datatype, input.address().0, inout.address().0, inout.count())
            }
            Self::Kernel(kernel) => {
                if let Some(fold) = inout.map().as_basic().and_then(|basic| operation?.on_padded(basic)) {
                    // SAFETY: the call's two buffers have this count of this type.
                    return unsafe { fold(input.address().0 as _, inout.address().0 as _, inout.count()) };
                }
                let (source, target) = (input.buffer(), inout.buffer());
                if let Some(region) = source.region() {
                    return region.with_bytes(|bytes| kernel.fold_into(bytes, &target, 0));
                }
                let step = STAGE - STAGE % kernel.unit();
                let mut stage = vec![0; step.min(source.len())];
                for position in (0..source.len()).step_by(step) {
                    let stage = &mut stage[..step.min(source.len() - position)];
                    source.pack(position, stage);
                    kernel.fold_into(stage, &target, position);
                }
            }
        }
    }
}

/// The function's count may be an `int`.
fn call(function: &UserFunction, datatype: &Datatype, input: usize, inout: usize, count: Count) {
    let (handle, most) = (datatype.handle(), i32::MAX as usize);
    for done in (0..count).step_by(most) {
        let at = |base: usize| base.wrapping_add_signed(datatype.map().extent().wrapping_mul(done as isize)) as *mut u8;
        let (input, inout) = (at(input), at(inout));
        unlocked(|| function(input, inout, most.min(count - done), handle));
    }
}

/// A user's function expects its elements laid out and aligned as in the user's own buffers.
fn fold_packed(function: &UserFunction, datatype: &Datatype, input: &[u8], inout: &mut [u8]) {
    let map = datatype.map();
    let Some(count) = inout.len().checked_div(map.size()).filter(|count| *count > 0) else { return };
    let bases = [input.as_ptr(), inout.as_mut_ptr()].map(|start| (start as usize).wrapping_sub(map.true_lb() as usize));
    let alignment = map.uniform().map_or(ALIGNMENT, |basic| basic.alignment());
    if map.is_contiguous(count) && bases.iter().all(|base| base % alignment == 0) {
        return call(function, datatype, bases[0], bases[1], count);
    }
    // Elements that overlap each other are laid out one at a time.
    let apart = map.extent().unsigned_abs();
    let batch = if apart < map.true_extent() { 1 } else { (STAGE / apart).clamp(1, count) };
    let mut span = map.span(batch).expect("a batch is no larger than one element or the stage");
    // The function may assign whole structs, padding included.
    if batch > 1 || apart <= STAGE {
        span = span.start - apart as isize..span.end + apart as isize;
    }
    let mut stages = [(); 2].map(|()| vec![0u8; span.len() + ALIGNMENT]);
    let bases = stages.each_mut().map(|stage| {
        let lowest = (stage.as_mut_ptr() as usize).wrapping_sub(span.start as usize);
        lowest.wrapping_add(ALIGNMENT - 1) & !(ALIGNMENT - 1)
    });
    for (input, inout) in input.chunks(batch * map.size()).zip(inout.chunks_mut(batch * map.size())) {
        let count = inout.len() / map.size();
        // SAFETY: each stage covers the span of a batch from its base, and outlives these buffers.
        let [left, right] = bases.map(|base| unsafe { map.buffer(base as *mut u8, count) });
        left.unpack(0, input);
        right.unpack(0, inout);
        call(function, datatype, bases[0], bases[1], count);
        right.pack(0, inout);
    }
}
