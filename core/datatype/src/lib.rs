//! Type trees, the cursor that walks them, and copy and reduction kernels.
//!
//! A [`Type`] is built in constant time per argument, and compiled into a few loops when data first moves through it.
//! All access is by *packed offset*, the position of a byte among the data of consecutive elements, and keeps no state.

mod array;
mod basic;
mod copy;
mod external;
mod memory;
mod plan;
mod reduce;
mod signature;
mod summary;
mod tree;
mod walk;
mod wire;

pub use array::{Distribution, Order, Slice, Spread};
pub use basic::{Basic, Class, Number};
pub use reduce::{Operation, Reduction};
pub use tree::{Block, Type};

/// How deeply constructors may be nested. It bounds the stack that a walk needs.
pub const MAX_DEPTH: usize = 2048;

/// Why a type could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A size or a bound is too large.
    #[error("the datatype's size or bounds do not fit in 63 bits")]
    Overflow,
    /// See [`MAX_DEPTH`].
    #[error("the datatype is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// The arguments contradict each other.
    #[error("{0}")]
    Argument(&'static str),
    /// The bytes were not written by [`Type::encode`].
    #[error("the description of a datatype is damaged")]
    Malformed,
}
