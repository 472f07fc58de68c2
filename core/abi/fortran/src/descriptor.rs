//! The two forms in which gfortran describes an array to a procedure.

/// `count` items, each `stride` bytes after the one before.
#[derive(Clone, Copy)]
pub struct Dimension {
    pub count: usize,
    pub stride: isize,
}

/// Its dimensions follow it in memory, so it is reached by a pointer and never by a reference.
pub trait Descriptor {
    unsafe fn base(this: *const Self) -> usize;
    unsafe fn element_len(this: *const Self) -> usize;
    /// The last dimension of an array of assumed size counts as empty.
    unsafe fn dimensions(this: *const Self) -> impl Iterator<Item = Dimension> + Clone;
    /// Whether the other answers are right.
    unsafe fn is_reliable(this: *const Self) -> bool;

    #[inline]
    unsafe fn has_gaps(this: *const Self) -> bool {
        // Programs pass arrays that are not allocated where a buffer is ignored, and their dimensions are not set.
        if Self::base(this) == 0 {
            return false;
        }
        let (mut dense, mut gaps) = (Self::element_len(this), false);
        for Dimension { count, stride } in Self::dimensions(this) {
            gaps |= count > 1 && stride != dense as isize;
            dense *= count;
        }
        gaps && dense > 0
    }
}

/// gfortran's own form. For a part of each element, such as `points%x`, it describes a temporary copy.
#[repr(C)]
pub struct Native {
    base: usize,
    offset: isize,
    element_len: usize,
    version: i32,
    rank: u8,
    element_type: i8,
    attribute: i16,
    /// The unit of the strides, in bytes.
    span: isize,
    /// `rank` of stride, lower bound and upper bound follow.
    dimensions: [[isize; 3]; 0],
}

impl Descriptor for Native {
    #[inline]
    unsafe fn base(this: *const Self) -> usize {
        (*this).base
    }

    #[inline]
    unsafe fn element_len(this: *const Self) -> usize {
        /// An array of `class(*)` has this type, and gives the length of a pointer for that of its elements.
        const UNTYPED: i8 = 10;
        if (*this).element_type == UNTYPED && (*this).rank > 0 { (*this).span as usize } else { (*this).element_len }
    }

    #[inline]
    unsafe fn dimensions(this: *const Self) -> impl Iterator<Item = Dimension> + Clone {
        let listed = std::slice::from_raw_parts((&raw const (*this).dimensions).cast(), (*this).rank.into());
        listed.iter().map(move |&[stride, lower, upper]: &[isize; 3]| Dimension {
            count: (upper - lower + 1).max(0) as usize,
            stride: stride * (*this).span,
        })
    }

    #[inline]
    unsafe fn is_reliable(_: *const Self) -> bool {
        true
    }
}

/// `CFI_cdesc_t`, which a `bind(C)` procedure gets. It describes the program's own memory, also for `points%x`.
#[repr(C)]
pub struct Interoperable {
    base: usize,
    element_len: usize,
    version: i32,
    rank: u8,
    attribute: i8,
    element_type: i16,
    /// `rank` of lower bound, extent and stride in bytes follow.
    dimensions: [[isize; 3]; 0],
}

impl Descriptor for Interoperable {
    #[inline]
    unsafe fn base(this: *const Self) -> usize {
        (*this).base
    }

    #[inline]
    unsafe fn element_len(this: *const Self) -> usize {
        (*this).element_len
    }

    #[inline]
    unsafe fn dimensions(this: *const Self) -> impl Iterator<Item = Dimension> + Clone {
        let listed = std::slice::from_raw_parts((&raw const (*this).dimensions).cast(), (*this).rank.into());
        listed.iter().map(|&[_, extent, stride]: &[isize; 3]| Dimension { count: extent.max(0) as usize, stride })
    }

    #[inline]
    unsafe fn is_reliable(this: *const Self) -> bool {
        /// A polymorphic variable has this type, and the length or the address of gfortran's record of its class.
        const OTHER: i16 = -1;
        (*this).element_type != OTHER
    }
}
