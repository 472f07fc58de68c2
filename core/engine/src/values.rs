//! The plain values that calls take and give. Those with a number have the standard ABI's.

use std::fmt;

use crate::ErrorCode;

pub type Count = usize;
pub type Aint = isize;
pub type Offset = i64;

/// A place in the user's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Rank(pub i32);

impl Rank {
    pub const ANY: Self = Self(-1);
    pub const NULL: Self = Self(-3);
    pub const ROOT: Self = Self(-4);
    pub const UNDEFINED: Self = Self(-32766);

    /// The rank as an index into a group of `size`.
    #[inline]
    pub fn below(self, size: u32) -> Option<u32> {
        Some(self.0 as u32).filter(|index| *index < size)
    }
}

impl From<u32> for Rank {
    #[inline]
    fn from(index: u32) -> Self {
        Self(index as i32)
    }
}

impl From<Option<u32>> for Rank {
    fn from(index: Option<u32>) -> Self {
        index.map_or(Self::UNDEFINED, Self::from)
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANY => out.write_str("MPI_ANY_SOURCE"),
            Self::NULL => out.write_str("MPI_PROC_NULL"),
            Self::ROOT => out.write_str("MPI_ROOT"),
            Self::UNDEFINED => out.write_str("MPI_UNDEFINED"),
            Self(rank) => rank.fmt(out),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Tag(pub i32);

impl Tag {
    pub const ANY: Self = Self(-2);
    pub const MAX: Self = Self(i32::MAX);
}

impl fmt::Display for Tag {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ANY { out.write_str("MPI_ANY_TAG") } else { self.0.fmt(out) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: Rank,
    pub tag: Tag,
    pub error: ErrorCode,
    pub bytes: u64,
    pub cancelled: bool,
}

impl Status {
    pub const EMPTY: Self =
        Self { source: Rank::ANY, tag: Tag::ANY, error: ErrorCode::UNSET, bytes: 0, cancelled: false };
    /// What a null or inactive request gives.
    pub const IDLE: Self = Self { error: ErrorCode::SUCCESS, ..Self::EMPTY };
    pub const FROM_NOBODY: Self = Self { source: Rank::NULL, ..Self::EMPTY };

    pub const fn of_bytes(bytes: u64) -> Self {
        Self { bytes, ..Self::EMPTY }
    }
}

impl Default for Status {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl From<()> for Status {
    fn from((): ()) -> Self {
        Self::EMPTY
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i32)]
pub enum ThreadLevel {
    Single = 0,
    Funneled = 1024,
    Serialized = 2048,
    Multiple = 4096,
}

impl ThreadLevel {
    pub const ALL: [Self; 4] = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];

    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "MPI_THREAD_SINGLE",
            Self::Funneled => "MPI_THREAD_FUNNELED",
            Self::Serialized => "MPI_THREAD_SERIALIZED",
            Self::Multiple => "MPI_THREAD_MULTIPLE",
        }
    }
}

/// From the closest likeness to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i32)]
pub enum Comparison {
    Ident = 201,
    Congruent = 202,
    Similar = 203,
    Unequal = 204,
}
