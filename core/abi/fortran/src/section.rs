//! Array sections, which the modules pass by descriptors.
//!
//! A call sees a section as if its elements lay side by side. One that is over when it returns works on a copy.
//! One that goes on afterwards gets a datatype that describes the section.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use smallvec::SmallVec;

use crate::descriptor::{Descriptor, Dimension};
use crate::generated::c::*;
use crate::handles::answer;

/// Copies the runs of `len` bytes along one dimension to `packed` if `PACK`, and else from it.
#[inline(always)]
unsafe fn copy_row<const PACK: bool>(first: *mut u8, len: usize, row: Dimension, packed: *mut u8) {
    for at in 0..row.count {
        let (run, packed) = (first.offset(at as isize * row.stride), packed.add(at * len));
        if PACK { packed.copy_from_nonoverlapping(run, len) } else { run.copy_from_nonoverlapping(packed, len) }
    }
}

/// The same for a whole section. Returns the end of the packed bytes.
unsafe fn copy<const PACK: bool>(first: *mut u8, len: usize, dimensions: &[Dimension], packed: *mut u8) -> *mut u8 {
    match *dimensions {
        [] => copy::<PACK>(first, len, &[Dimension { count: 1, stride: 0 }], packed),
        [inner, ref outer @ ..] if inner.count == 1 && !outer.is_empty() || inner.stride == len as isize => {
            copy::<PACK>(first, len * inner.count, outer, packed)
        }
        [row] => {
            // A known length is a move, where any other is a call.
            match len {
                1 => copy_row::<PACK>(first, 1, row, packed),
                2 => copy_row::<PACK>(first, 2, row, packed),
                4 => copy_row::<PACK>(first, 4, row, packed),
                8 => copy_row::<PACK>(first, 8, row, packed),
                16 => copy_row::<PACK>(first, 16, row, packed),
                _ => copy_row::<PACK>(first, len, row, packed),
            }
            packed.add(len * row.count)
        }
        [ref inner @ .., outer] => (0..outer.count as isize)
            .fold(packed, |packed, at| copy::<PACK>(first.offset(at * outer.stride), len, inner, packed)),
    }
}

/// A buffer for a call that is over when it returns.
pub struct Copied<D: Descriptor> {
    section: *const D,
    copy: Option<Box<[MaybeUninit<u128>]>>,
    written: bool,
}

impl<D: Descriptor> Copied<D> {
    #[inline]
    pub unsafe fn new(section: *const D, written: bool) -> Self {
        let mut this = Self { section, copy: None, written };
        if D::has_gaps(this.section) {
            let elements: usize = D::dimensions(this.section).map(|dimension| dimension.count).product();
            this.copy =
                Some(Box::new_uninit_slice((elements * D::element_len(this.section)).div_ceil(size_of::<u128>())));
            this.transfer::<true>();
        }
        this
    }

    #[inline]
    pub unsafe fn address(&mut self) -> usize {
        self.copy.as_mut().map_or(D::base(self.section), |copy| copy.as_mut_ptr() as usize)
    }

    #[inline(never)]
    unsafe fn transfer<const PACK: bool>(&mut self) {
        let dimensions: SmallVec<[_; 4]> = D::dimensions(self.section).collect();
        copy::<PACK>(D::base(self.section) as _, D::element_len(self.section), &dimensions, self.address() as _);
    }
}

impl<D: Descriptor> Drop for Copied<D> {
    #[inline]
    fn drop(&mut self) {
        if self.written && self.copy.is_some() {
            // SAFETY: the section is an argument of the call that is still running.
            unsafe { self.transfer::<false>() }
        }
    }
}

/// The start of a buffer that a call keeps, unless it has gaps.
#[inline]
pub unsafe fn contiguous<D: Descriptor>(section: *const D) -> Option<usize> {
    (!D::has_gaps(section)).then(|| D::base(section))
}

/// Reports a section that `call` cannot use, and gives the error code.
#[cold]
pub unsafe fn refuse(call: &CStr) -> i32 {
    PMPIX_Weft_section(call.as_ptr() as usize)
}

/// A buffer with its count and datatype, for a call that goes on after it returns.
pub struct Described {
    pub address: usize,
    /// Its low half is an ordinary count.
    pub count: i64,
    pub datatype: i32,
    /// C's handles of the datatypes that were made for it.
    made: Vec<isize>,
}

impl Described {
    #[inline]
    pub unsafe fn new<D: Descriptor>(section: *const D, count: i64, datatype: i32) -> Option<Self> {
        let mut this = Self { address: D::base(section), count, datatype, made: Vec::new() };
        if count > 0 && D::has_gaps(section) {
            this.describe(section)?;
        }
        Some(this)
    }

    unsafe fn describe<D: Descriptor>(&mut self, section: *const D) -> Option<()> {
        let item = PMPI_Type_f2c(self.datatype);
        let size = answer(|out| PMPI_Type_size(item, out)) as usize;
        // A type that was resized to its size may still have its data elsewhere.
        let is_dense = [PMPI_Type_get_extent, PMPI_Type_get_true_extent].into_iter().all(|query| {
            let mut bounds = [0_isize; 2];
            query(item, &raw mut bounds[0] as usize, &raw mut bounds[1] as usize);
            bounds == [0, size as isize]
        });
        let (mut run, mut outer) = (D::element_len(section), D::dimensions(section).peekable());
        while let Some(next) = outer.next_if(|next| next.count == 1 || next.stride == run as isize) {
            run *= next.count;
        }
        if !is_dense || size == 0 || !run.is_multiple_of(size) {
            return None;
        }
        let within_run = Dimension { count: run / size, stride: size as isize };
        let dimensions: Vec<_> = [within_run].into_iter().chain(outer).collect();
        if self.count as usize > dimensions.iter().map(|dimension| dimension.count).product() {
            return None;
        }
        let mut whole = self.first_items(self.count as usize, item, &dimensions);
        PMPI_Type_commit(&raw mut whole as usize);
        (self.count, self.datatype) = (1, PMPI_Type_c2f(whole));
        Some(())
    }

    /// A datatype for the first `count` items of an array: whole slices of its outermost dimension, and part of one.
    unsafe fn first_items(&mut self, count: usize, item: isize, dimensions: &[Dimension]) -> isize {
        let [inner @ .., outer] = dimensions else { return item };
        let per_slice: usize = inner.iter().map(|dimension| dimension.count).product();
        let (slices, rest) = ((count / per_slice) as i64, count % per_slice);
        let slice = self.first_items(per_slice, item, inner);
        let whole = self.make(|new| PMPI_Type_create_hvector_c(slices, 1, outer.stride as i64, slice, new));
        if rest == 0 {
            return whole;
        }
        // Fortran's own call takes the two handles in one form for every face.
        let types = [whole, self.first_items(rest, item, inner)].map(|handle| PMPI_Type_c2f(handle));
        let (lengths, places, mut both) = ([1, 1], [0, slices as isize * outer.stride], 0);
        let [lengths, places, types] = [lengths.as_ptr() as usize, places.as_ptr() as usize, types.as_ptr() as usize];
        let two = 2;
        crate::generated::type_create_struct(
            &raw const two as usize,
            lengths,
            places,
            types,
            &raw mut both as usize,
            None,
        );
        self.made.push(PMPI_Type_f2c(both));
        PMPI_Type_f2c(both)
    }

    fn make(&mut self, make: impl FnOnce(usize) -> i32) -> isize {
        let mut new = 0;
        make(&raw mut new as usize);
        self.made.push(new);
        new
    }
}

impl Drop for Described {
    #[inline]
    fn drop(&mut self) {
        for handle in &mut self.made {
            // SAFETY: it is a handle of ours. The operation keeps the datatype for as long as it needs it.
            unsafe { PMPI_Type_free(&raw mut *handle as usize) };
        }
    }
}
