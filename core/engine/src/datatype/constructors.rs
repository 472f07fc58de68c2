//! The constructors of derived datatypes. `wide` says that the call was a large-count form.

use std::rc::Rc;

use super::recipe::{Combiner, Recipe, UNDEFINED};
use crate::{Datatype, Handle, Process, Result};

#[inline(always)]
fn cook(mpi: &Process, recipe: Recipe) -> Result<Handle<Datatype>> {
    let map = recipe.build(|number| recipe.types[number].map())?;
    mpi.insert(Datatype::new(map, recipe))
}

/// Any constructor with one old type, given its integer arguments in the order of its C signature.
#[inline(always)]
pub fn derive(
    mpi: &Process,
    combiner: Combiner,
    wide: bool,
    numbers: &[i64],
    oldtype: &Rc<Datatype>,
) -> Result<Handle<Datatype>> {
    cook(mpi, Recipe::new(combiner, wide, numbers, Some(oldtype)))
}

/// `lengths` has one length for each displacement, or one for all.
pub fn indexed(
    mpi: &Process,
    lengths: &[i64],
    displacements: &[i64],
    oldtype: &Rc<Datatype>,
    combiner: Combiner,
    wide: bool,
) -> Result<Handle<Datatype>> {
    let map = combiner.index(oldtype.map(), lengths, displacements)?;
    let lists = [&[displacements.len() as i64], lengths, displacements];
    let map_has_them = !displacements.is_empty() && combiner.unit(oldtype.map()) != 0;
    let mut recipe = listed(combiner, wide, if map_has_them { &[] } else { &lists });
    recipe.types.push(oldtype.clone());
    mpi.insert(Datatype::new(map, recipe))
}

pub fn structure(
    mpi: &Process,
    lengths: &[i64],
    displacements: &[i64],
    types: &[Rc<Datatype>],
    wide: bool,
) -> Result<Handle<Datatype>> {
    let mut recipe = listed(Combiner::Struct, wide, &[&[types.len() as i64], lengths, displacements]);
    recipe.types.extend(types.iter().cloned());
    cook(mpi, recipe)
}

fn listed(combiner: Combiner, wide: bool, lists: &[&[i64]]) -> Recipe {
    let mut recipe = Recipe::new(combiner, wide, &[], None);
    recipe.numbers.reserve_exact(lists.iter().map(|list| list.len()).sum());
    lists.iter().for_each(|list| recipe.numbers.extend_from_slice(list));
    recipe
}

pub fn subarray(
    mpi: &Process,
    sizes: &[i64],
    subsizes: &[i64],
    starts: &[i64],
    order: i64,
    oldtype: &Rc<Datatype>,
    wide: bool,
) -> Result<Handle<Datatype>> {
    let numbers = [&[sizes.len() as i64], sizes, subsizes, starts, &[order]].concat();
    derive(mpi, Combiner::Subarray, wide, &numbers, oldtype)
}

#[allow(clippy::too_many_arguments, reason = "they are the standard's")]
pub fn darray(
    mpi: &Process,
    size: i64,
    rank: i64,
    sizes: &[i64],
    distributions: &[i64],
    arguments: &[Option<i64>],
    grid: &[i64],
    order: i64,
    oldtype: &Rc<Datatype>,
    wide: bool,
) -> Result<Handle<Datatype>> {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.unwrap_or(UNDEFINED)).collect();
    let numbers = [&[size, rank, sizes.len() as i64], sizes, distributions, &arguments, grid, &[order]].concat();
    derive(mpi, Combiner::Darray, wide, &numbers, oldtype)
}
