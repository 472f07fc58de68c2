//! Turns a place in a window into memory that may be touched. Every access passes one of the range checks here.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::{AtomicU8, Ordering};

use weft_datatype::Type;
use weft_plugin_api::{Buffer, Peer, Region, Run, SharedPlace};
use weft_runtime::{Block, Heap, View};

use crate::Result;
use crate::control::Control;

/// The bytes between which `count` elements at `offset` lie, unless they start below zero or overflow.
#[inline(always)]
pub fn bounds(offset: usize, count: usize, datatype: &Type) -> Option<Range<usize>> {
    if datatype.is_contiguous(count) {
        let start = offset.checked_add_signed(datatype.true_lb())?;
        return Some(start..start.checked_add(datatype.size().checked_mul(count)?)?);
    }
    datatype.packed_size(count).ok()?;
    let span = datatype.span(count).ok()?;
    Some(offset.checked_add_signed(span.start)?..offset.checked_add_signed(span.end)?)
}

/// `count` elements at `offset` in `window`, if all of them lie inside.
#[inline(always)]
pub fn elements(window: Region, offset: usize, count: usize, datatype: &Type) -> Option<Buffer> {
    let is_inside = bounds(offset, count, datatype)?.end <= window.len();
    // SAFETY: the elements lie inside the region, and the buffer is used no longer than the region may be.
    is_inside.then(|| unsafe { datatype.buffer(window.as_ptr().wrapping_add(offset), count) })
}

pub fn nothing() -> Region {
    // SAFETY: there is no byte to be valid.
    unsafe { Region::new(std::ptr::null_mut(), 0) }
}

/// What one rank offers to frames.
pub enum Memory {
    Fixed(Region),
    /// A dynamic window's regions, by address. Offsets are addresses.
    Attached(RefCell<BTreeMap<usize, Region>>),
}

impl Memory {
    /// `count` elements at `offset`, of which the caller touches only the packed bytes `used`.
    #[inline(always)]
    pub fn buffer(&self, offset: usize, count: usize, datatype: &Type, used: Range<usize>) -> Option<Buffer> {
        let buffer = match self {
            Self::Fixed(region) => elements(*region, offset, count, datatype)?,
            Self::Attached(regions) => attached(&regions.borrow(), offset, count, datatype, used.clone())?,
        };
        (used.end <= buffer.len()).then_some(buffer)
    }
}

fn attached(
    regions: &BTreeMap<usize, Region>,
    address: usize,
    count: usize,
    datatype: &Type,
    used: Range<usize>,
) -> Option<Buffer> {
    let mut is_attached = covers(regions, bounds(address, count, datatype)?);
    // The holes of a datatype need not be attached.
    if !is_attached && !datatype.is_contiguous(count) && used.end <= datatype.size() * count {
        is_attached = true;
        datatype.for_each_run(used.start, used.len(), |Run { offset, len, stride, count }| {
            let mut starts =
                (0..count as i64).map(|block| address.wrapping_add_signed((offset + block * stride) as isize));
            is_attached = is_attached && starts.all(|start| covers(regions, start..start + len as usize));
        });
    }
    // SAFETY: the bytes that the caller touches are attached, and MPI keeps them so until the access is complete.
    is_attached.then(|| unsafe { datatype.buffer(address as *mut u8, count) })
}

/// Regions that touch count as one.
fn covers(regions: &BTreeMap<usize, Region>, mut wanted: Range<usize>) -> bool {
    while !wanted.is_empty() {
        match regions.range(..=wanted.start).next_back().map(|(start, region)| start + region.len()) {
            Some(end) if end > wanted.start => wanted.start = end,
            _ => return false,
        }
    }
    true
}

/// A [`Control`] in the shared heap, kept alive by `K`.
pub struct Placed<K> {
    control: NonNull<Control>,
    keeper: K,
}

impl Placed<Block> {
    pub fn new(heap: &Rc<Heap>) -> Result<Self> {
        let block = heap.allocate(size_of::<Control>())?;
        let control = control_at(block.region());
        // SAFETY: the block is this process's, and no peer knows of it yet.
        unsafe { control.write(Control::default()) };
        Ok(Self { control, keeper: block })
    }

    pub fn place(&self) -> SharedPlace {
        self.keeper.place()
    }
}

impl Placed<View> {
    pub fn attach(heap: &Heap, owner: Peer, place: SharedPlace) -> Result<Self> {
        let view = heap.attach(owner, place, size_of::<Control>())?;
        Ok(Self { control: control_at(view.region()), keeper: view })
    }
}

fn control_at(region: Region) -> NonNull<Control> {
    let control = NonNull::new(region.as_ptr().cast::<Control>()).filter(|control| control.is_aligned());
    control.expect("the heap aligns its blocks to two cache lines")
}

impl<K> Deref for Placed<K> {
    type Target = Control;

    #[inline(always)]
    fn deref(&self) -> &Control {
        // SAFETY: the keeper holds the mapping, and a control is all atomics, for which any bits are valid.
        unsafe { self.control.as_ref() }
    }
}

/// A byte of a neighbour's heap that the neighbour sets and clears.
pub struct Flag(View);

impl Flag {
    pub fn attach(heap: &Heap, owner: Peer, place: SharedPlace) -> Result<Self> {
        Ok(Self(heap.attach(owner, place, 1)?))
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        // SAFETY: the view holds the byte's mapping, and its owner writes it only atomically.
        unsafe { AtomicU8::from_ptr(self.0.region().as_ptr()) }.load(Ordering::Relaxed) != 0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_access_is_allowed_exactly_when_all_its_bytes_are_exposed(
            offset in 0..80usize, blocks in 1..4usize, length in 1..6usize, stride in -20..20isize, count in 1..3usize,
        ) {
            let mut bytes = [0u8; 64];
            // SAFETY: the array outlives the region.
            let whole = unsafe { Region::new(bytes.as_mut_ptr(), bytes.len()) };
            let datatype = Type::BYTE.hvector(blocks, length, stride).unwrap();
            let starts = (0..count * blocks).map(|block| {
                offset as isize + (block / blocks) as isize * datatype.extent() + (block % blocks) as isize * stride
            });
            let touched: Vec<_> = starts.flat_map(|start| start..start + length as isize).collect();
            let allows = |memory: Memory, offset| memory.buffer(offset, count, &datatype, 0..touched.len()).is_some();

            prop_assert_eq!(allows(Memory::Fixed(whole), offset), touched.iter().all(|at| (0..64).contains(at)));

            let parts = [(0, 10), (10, 14), (30, 34)].map(|(start, len)| whole.part(start, len).unwrap());
            let regions = Memory::Attached(RefCell::new(parts.map(|part| (part.as_ptr() as usize, part)).into()));
            let is_attached = touched.iter().all(|at| (0..24).contains(at) || (30..64).contains(at));
            prop_assert_eq!(allows(regions, whole.as_ptr() as usize + offset), is_attached);
        }
    }

    #[test]
    fn bounds_that_overflow_are_refused() {
        assert_eq!(bounds(usize::MAX, 1, &Type::BYTE), None);
        assert_eq!(bounds(0, usize::MAX, &Type::BYTE.contiguous(2).unwrap()), None);
    }
}
