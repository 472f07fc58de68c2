//! What all ranks of a collective must agree on, in 64 bits that travel with its data.

use std::fmt;

use weft_datatype::Operation;

use crate::Cuts;

macro_rules! kinds {
    ($($kind:ident $name:literal)*) => {
        /// Which collective it is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($kind),* }

        const NAMES: &[&str] = &[$($name),*];
    };
}

kinds! {
    Barrier "barrier" Bcast "bcast" Gather "gather" Gatherv "gatherv" Scatter "scatter" Scatterv "scatterv"
    Allgather "allgather" Allgatherv "allgatherv" Alltoall "alltoall" Alltoallv "alltoallv" Alltoallw "alltoallw"
    Reduce "reduce" Allreduce "allreduce" ReduceScatter "reduce_scatter" ReduceScatterBlock "reduce_scatter_block"
    Scan "scan" Exscan "exscan" NeighborAllgather "neighbor_allgather" NeighborAllgatherv "neighbor_allgatherv"
    NeighborAlltoall "neighbor_alltoall" NeighborAlltoallv "neighbor_alltoallv" NeighborAlltoallw "neighbor_alltoallw"
}

/// How it was called. The standard lets no form match another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
    /// A part of another call, such as `MPI_Comm_split`.
    Internal,
}

/// In the place of a predefined operation, which is counted from 1 in [`Operation::ALL`]. Users' operations cannot be compared between processes.
pub(crate) const USER_OPERATION: u8 = 15;

/// From the top: kind (5 bits), form (2), operation (4), root + 1 (19) and bytes + 1 (34). Zero is "not given", and a
/// number that is too large wraps. A call whose ranks all give one list of counts has its hash in the root's place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest(pub u64);

const BYTES_MASK: u64 = (1 << 34) - 1;
const ROOT_MASK: u64 = (1 << 19) - 1;
/// A product with this has well-mixed high bits.
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;

impl Digest {
    #[inline]
    pub fn new(kind: Kind, form: Form, operation: u8, root: Option<usize>, bytes: Option<usize>) -> Self {
        let field = |value: Option<usize>, mask| value.map_or(0, |value| (value as u64 + 1) & mask);
        let call = (kind as u64) << 6 | (form as u64) << 4 | u64::from(operation);
        Self(call << 53 | field(root, ROOT_MASK) << 34 | field(bytes, BYTES_MASK))
    }

    /// For a digest without a root.
    pub fn with_counts(self, cuts: &Cuts) -> Self {
        let mix = |hash: u64, block| (hash.rotate_left(23) ^ cuts.start(block) as u64).wrapping_mul(SCRAMBLE);
        Self(self.0 | (0..cuts.number()).fold(0, mix) >> ROOT_MASK.leading_zeros() << 34)
    }

    pub fn with_bytes(self, bytes: usize) -> Self {
        Self(self.0 & !BYTES_MASK | (bytes as u64 + 1) & BYTES_MASK)
    }

    pub fn bytes(self) -> Option<u64> {
        (self.0 & BYTES_MASK).checked_sub(1)
    }

    pub fn root(self) -> Option<u64> {
        let has_counts = [Kind::Allgatherv as u64, Kind::ReduceScatter as u64].contains(&(self.call() >> 2));
        (self.0 >> 34 & ROOT_MASK).checked_sub(1).filter(|_| !has_counts)
    }

    pub fn operation(self) -> u8 {
        (self.0 >> 53 & 15) as u8
    }

    /// The kind and the form.
    pub fn call(self) -> u64 {
        self.0 >> 57
    }

    /// A hash that is never zero.
    #[inline]
    pub fn brief(self) -> u8 {
        ((self.0.wrapping_mul(SCRAMBLE) >> 56) as u8).max(1)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = NAMES.get(self.call() as usize >> 2).unwrap_or(&"unknown");
        let capital = name[..1].to_uppercase() + &name[1..];
        match [Form::Blocking, Form::Nonblocking, Form::Persistent, Form::Internal][self.call() as usize & 3] {
            Form::Blocking => write!(out, "MPI_{capital}")?,
            Form::Nonblocking => write!(out, "MPI_I{name}")?,
            Form::Persistent => write!(out, "MPI_{capital}_init")?,
            Form::Internal => {
                return write!(out, "a function that makes or uses a communicator, window or file ({name})");
            }
        }
        let operation = (self.operation() as usize).checked_sub(1).map(|index| match Operation::ALL.get(index) {
            Some(operation) => operation.name(),
            None => "a user's operation".to_owned(),
        });
        let (bytes, root) =
            (self.bytes().map(|len| format!("{len} bytes")), self.root().map(|at| format!("root {at}")));
        let details: Vec<String> = [bytes, operation, root].into_iter().flatten().collect();
        if details.is_empty() { Ok(()) } else { write!(out, " ({})", details.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::{Digest, Form, Kind};

    #[test]
    fn a_digest_reads_as_the_call() {
        let reduce = Digest::new(Kind::Reduce, Form::Nonblocking, 3, Some(0), Some(24));
        assert_eq!(reduce.to_string(), "MPI_Ireduce (24 bytes, MPI_MAX, root 0)");
        let last = Digest::new(Kind::NeighborAlltoallw, Form::Persistent, 0, None, None);
        assert_eq!(last.to_string(), "MPI_Neighbor_alltoallw_init");
    }
}
