//! The arguments of a constructor. They build the type map, answer `MPI_Type_get_contents`, and build the map again
//! for a file whose numbers have other sizes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;
use weft_datatype::{Basic, Block, Distribution, Order, Slice, Spread, Type};

use crate::{Class, Datatype, Error, Rank, Result};

pub(super) const UNDEFINED: i64 = Rank::UNDEFINED.0 as i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(i32)]
pub enum Combiner {
    Named = 101,
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    F90Real,
    F90Complex,
    F90Integer,
    Resized,
}

impl Combiner {
    /// The bytes in one step of its displacements.
    pub(super) fn unit(self, old: &Type) -> isize {
        if matches!(self, Self::Indexed | Self::IndexedBlock) { old.extent() } else { 1 }
    }

    fn has_one_length(self) -> bool {
        matches!(self, Self::IndexedBlock | Self::HindexedBlock)
    }

    /// Applies one of the four indexed constructors.
    pub(super) fn index(self, old: &Type, lengths: &[i64], displacements: &[i64]) -> Result<Type> {
        let blocks = if self.has_one_length() {
            length(lengths[0])?;
            blocks(std::iter::repeat(lengths[0]), displacements, self.unit(old))
        } else {
            blocks(lengths.iter().copied(), displacements, self.unit(old))
        };
        Ok(old.hindexed(blocks?)?)
    }
}

#[derive(Clone)]
pub(super) struct Recipe {
    pub combiner: Combiner,
    /// Whether it came through a large-count constructor.
    pub wide: bool,
    /// Every integer argument, in the order of the C signature. An indexed type has none here if its map's blocks
    /// tell them: see [`Datatype::whole_recipe`].
    pub numbers: SmallVec<[i64; 3]>,
    pub types: SmallVec<[Rc<Datatype>; 1]>,
}

impl Drop for Recipe {
    /// A chain of duplicates has no limit on its length, so it is not dropped by recursion.
    #[inline]
    fn drop(&mut self) {
        while self.combiner == Combiner::Dup
            && let Some(mut original) = self.types.pop().and_then(Rc::into_inner)
        {
            std::mem::swap(self, &mut original.recipe);
        }
    }
}

#[inline]
fn natural(value: i64, class: Class, name: &str) -> Result<usize> {
    value.try_into().map_err(|_| Error::argument(class, name, value, "which is negative"))
}

#[inline]
fn length(value: i64) -> Result<usize> {
    natural(value, Class::Arg, "a block's length")
}

fn blocks(lengths: impl Iterator<Item = i64>, displacements: &[i64], unit: isize) -> Result<Vec<Block>> {
    let (mut blocks, count) = (Vec::new(), displacements.len());
    crate::ensure!(blocks.try_reserve_exact(count).is_ok(), NoMem, "there is no memory for {count} blocks");
    for (elements, &displacement) in lengths.zip(displacements) {
        let displacement = (displacement as isize).checked_mul(unit).ok_or(weft_datatype::Error::Overflow)?;
        blocks.push(Block { displacement, length: length(elements)? });
    }
    Ok(blocks)
}

/// The commonest constructors have three numbers, which are not worth a call of `memcpy`.
#[inline(always)]
fn small(numbers: &[i64]) -> SmallVec<[i64; 3]> {
    numbers.try_into().map_or_else(|_| SmallVec::from_slice(numbers), SmallVec::from_buf)
}

fn order(value: i64) -> Result<Order> {
    match value {
        12 => Ok(Order::C),
        15 => Ok(Order::Fortran),
        _ => fail!(Arg, "order is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN"),
    }
}

fn distribution(kind: i64, argument: i64) -> Result<Distribution> {
    let block =
        || (argument != UNDEFINED).then(|| natural(argument, Class::Arg, "a distribution's argument")).transpose();
    match kind {
        16 => Ok(Distribution::None),
        17 => Ok(Distribution::Block(block()?)),
        18 => Ok(Distribution::Cyclic(block()?)),
        _ => {
            fail!(Arg, "a distribution is none of MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK and MPI_DISTRIBUTE_CYCLIC")
        }
    }
}

fn subarray(old: &Type, dimensions: usize, columns: &[i64]) -> Result<Type> {
    let slices = (0..dimensions).map(|dimension| {
        let column = |number: usize, name| natural(columns[number * dimensions + dimension], Class::Arg, name);
        Ok(Slice { size: column(0, "a size")?, subsize: column(1, "a subsize")?, start: column(2, "a start")? })
    });
    Ok(old.subarray(&slices.collect::<Result<Vec<_>>>()?, order(columns[3 * dimensions])?)?)
}

fn darray(old: &Type, size: i64, rank: i64, dimensions: usize, columns: &[i64]) -> Result<Type> {
    let spreads = (0..dimensions).map(|dimension| {
        let column = |number: usize| columns[number * dimensions + dimension];
        Ok(Spread {
            size: natural(column(0), Class::Arg, "a global size")?,
            distribution: distribution(column(1), column(2))?,
            processes: natural(column(3), Class::Arg, "a size of the process grid")?,
        })
    });
    let (size, rank) = (natural(size, Class::Arg, "size")?, natural(rank, Class::Rank, "rank")?);
    Ok(old.darray(size, rank, &spreads.collect::<Result<Vec<_>>>()?, order(columns[4 * dimensions])?)?)
}

impl Recipe {
    #[inline(always)]
    pub fn new(combiner: Combiner, wide: bool, numbers: &[i64], old: Option<&Rc<Datatype>>) -> Self {
        let types = old.map_or_else(SmallVec::new, |old| SmallVec::from_buf([old.clone()]));
        Self { combiner, wide, numbers: small(numbers), types }
    }

    /// Applies the constructor to the maps that `old` gives for its datatypes.
    #[inline(always)]
    pub fn build<'a>(&self, old: impl Fn(usize) -> &'a Type) -> Result<Type> {
        use Combiner::*;
        let count = |value| natural(value, Class::Count, "count");
        let built = match (self.combiner, &self.numbers[..]) {
            (Contiguous, &[n]) => old(0).contiguous(count(n)?),
            (Vector, &[n, block, stride]) => old(0).vector(count(n)?, length(block)?, stride as isize),
            (Hvector, &[n, block, stride]) => old(0).hvector(count(n)?, length(block)?, stride as isize),
            (Indexed | Hindexed | IndexedBlock | HindexedBlock, [n, lists @ ..]) => {
                let (lengths, places) = lists.split_at(lists.len() - *n as usize);
                return self.combiner.index(old(0), lengths, places);
            }
            (Struct, [n, lists @ ..]) => {
                let blocks = blocks(lists.iter().copied(), &lists[*n as usize..], 1)?;
                Type::structure(blocks.into_iter().zip((0..).map(|n| old(n).clone())).collect::<Vec<_>>())
            }
            (Resized, &[lb, extent]) => old(0).resized(lb as isize, extent as isize),
            (Subarray, [dimensions, columns @ ..]) => return subarray(old(0), *dimensions as usize, columns),
            (Darray, [size, rank, dimensions, columns @ ..]) => {
                return darray(old(0), *size, *rank, *dimensions as usize, columns);
            }
            _ => fail!(Intern, "{:?} is not a constructor of type maps", self.combiner),
        };
        Ok(built?)
    }

    /// Which of the numbers are not `int`s: they are large counts if it is wide, and else addresses.
    pub fn long_numbers(&self) -> Range<usize> {
        use Combiner::*;
        let all = self.numbers.len();
        match (self.combiner, self.wide) {
            (Subarray, true) => 1..all - 1,
            (Darray, true) => 3..3 + self.numbers[2] as usize,
            (_, true) | (Resized, _) => 0..all,
            (Hvector, _) => 2..all,
            (Hindexed | HindexedBlock | Struct, _) => all - self.numbers[0] as usize..all,
            _ => 0..0,
        }
    }
}

/// Gives the bytes that a representation takes for a predefined type.
pub(crate) type Widths<'a> = &'a dyn Fn(Basic) -> Result<usize>;

impl Datatype {
    /// Its recipe, with the numbers that were left to the map.
    pub(super) fn whole_recipe(&self) -> Cow<'_, Recipe> {
        let (mut recipe, combiner) = (Cow::Borrowed(&self.recipe), self.combiner());
        if let Some(blocks) = self.map.blocks().filter(|_| recipe.numbers.is_empty() && combiner != Combiner::Dup) {
            let unit = combiner.unit(recipe.types[0].map());
            let lengths = if combiner.has_one_length() { &blocks[..1] } else { blocks };
            let numbers = &mut recipe.to_mut().numbers;
            numbers.push(blocks.len() as i64);
            numbers.extend(lengths.iter().map(|block| block.length as i64));
            numbers.extend(blocks.iter().map(|block| (block.displacement / unit) as i64));
        }
        recipe
    }

    /// The type's map in a file: displacements that were given in elements follow the widths, and those in bytes stay.
    pub(crate) fn represented(&self, widths: Widths<'_>) -> Result<Type> {
        self.rebuild(widths, &mut HashMap::new())
    }

    fn rebuild(&self, widths: Widths<'_>, done: &mut HashMap<*const Self, Type>) -> Result<Type> {
        let mut this = self;
        while this.combiner() == Combiner::Dup {
            this = &this.recipe.types[0];
        }
        if let Some(map) = done.get(&std::ptr::from_ref(this)) {
            return Ok(map.clone());
        }
        let map = match this.map.as_basic() {
            Some(basic) => Type::BYTE.contiguous(widths(basic)?)?,
            None => {
                let maps = this.recipe.types.iter().map(|old| old.rebuild(widths, done)).collect::<Result<Vec<_>>>()?;
                this.whole_recipe().build(|number| &maps[number])?
            }
        };
        done.insert(this, map.clone());
        Ok(map)
    }
}
