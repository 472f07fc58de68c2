//! Parts of arrays: `MPI_Type_create_subarray` and `MPI_Type_create_darray`.

use crate::summary::steps;
use crate::tree::Parts;
use crate::{Block, Error, Type};

/// Which index of an array varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// The length of the whole array.
    pub size: usize,
    /// The length of the part.
    pub subsize: usize,
    /// Where the part starts.
    pub start: usize,
}

/// How one dimension is dealt out, with the length of a block unless that is the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Not at all.
    None,
    /// One block to each process.
    Block(Option<usize>),
    /// Blocks in turn.
    Cyclic(Option<usize>),
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// The length of the whole array.
    pub size: usize,
    /// How it is dealt out.
    pub distribution: Distribution,
    /// Among how many processes.
    pub processes: usize,
}

impl Order {
    fn fastest_first(self, dimensions: usize) -> impl Iterator<Item = usize> {
        (0..dimensions).map(move |step| if self == Order::C { dimensions - 1 - step } else { step })
    }
}

impl Type {
    /// `MPI_Type_create_subarray`.
    pub fn subarray(&self, slices: &[Slice], order: Order) -> Result<Type, Error> {
        if slices.is_empty() {
            return Err(Error::Argument("an array needs at least one dimension"));
        }
        order.fastest_first(slices.len()).try_fold(self.clone(), |row, dimension| {
            let Slice { size, subsize, start } = slices[dimension];
            if subsize > size || start > size - subsize {
                return Err(Error::Argument("the subarray reaches past the end of the array"));
            }
            let marks = Some((0, steps(size, row.extent())?));
            let first = Block { displacement: steps(start, row.extent())?, length: subsize };
            Type::new(Parts::Strided { first, count: 1, stride: 0, child: row }, marks)
        })
    }

    /// `MPI_Type_create_darray`: the share of process `rank` in a row-major grid of `size`.
    pub fn darray(&self, size: usize, rank: usize, spreads: &[Spread], order: Order) -> Result<Type, Error> {
        let grid = spreads.iter().try_fold(1usize, |product, spread| product.checked_mul(spread.processes));
        if spreads.is_empty() || grid != Some(size) {
            return Err(Error::Argument("the process grid does not have as many processes as the size says"));
        }
        if rank >= size {
            return Err(Error::Argument("the rank is not in the process grid"));
        }
        order.fastest_first(spreads.len()).try_fold(self.clone(), |row, dimension| {
            let later: usize = spreads[dimension + 1..].iter().map(|spread| spread.processes).product();
            row.dealt(spreads[dimension], rank / later % spreads[dimension].processes)
        })
    }

    fn dealt(&self, Spread { size, distribution, processes }: Spread, coordinate: usize) -> Result<Type, Error> {
        let length = match distribution {
            Distribution::Block(Some(0)) | Distribution::Cyclic(Some(0)) => {
                return Err(Error::Argument("a distribution's blocks cannot be empty"));
            }
            Distribution::Block(Some(length)) if length < size.div_ceil(processes) => {
                return Err(Error::Argument("the blocks of a block distribution do not cover the array"));
            }
            Distribution::None => size,
            Distribution::Block(length) => length.unwrap_or(size.div_ceil(processes)),
            Distribution::Cyclic(length) => length.unwrap_or(1),
        }
        .clamp(1, size.max(1));
        let marks = Some((0, steps(size, self.extent())?));
        let block = |number: usize, elements| {
            Ok(Block { displacement: steps(number.saturating_mul(length).min(size), self.extent())?, length: elements })
        };
        let whole = size / length;
        let count = whole.saturating_sub(coordinate).div_ceil(processes);
        let stride = block(processes, 0)?.displacement;
        let mine = Parts::Strided { first: block(coordinate, length)?, count, stride, child: self.clone() };
        if whole % processes != coordinate || size % length == 0 {
            return Type::new(mine, marks);
        }
        let whole_blocks = (Block { displacement: 0, length: 1 }, Type::new(mine, None)?);
        Type::new(Parts::Struct { fields: [whole_blocks, (block(whole, size % length)?, self.clone())].into() }, marks)
    }
}
