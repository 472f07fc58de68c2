//! What a datatype says of itself, and of a status.

use weft_datatype::{Basic, Class};

use super::Combiner;
use super::recipe::Recipe;
use crate::{Aint, Count, Datatype, Handle, Process, Result, Status};

pub fn extent(_: &Process, datatype: &Datatype) -> Result<(Aint, Aint)> {
    Ok((datatype.map.lb(), datatype.map.extent()))
}

pub fn true_extent(_: &Process, datatype: &Datatype) -> Result<(Aint, Count)> {
    Ok((datatype.map.true_lb(), datatype.map.true_extent()))
}

#[inline]
pub fn count(_: &Process, status: &Status, datatype: &Datatype) -> Result<Option<Count>> {
    let (bytes, size) = (status.bytes as usize, datatype.map.size());
    Ok(if size == 0 { Some(0) } else { bytes.is_multiple_of(size).then(|| bytes / size) })
}

pub fn elements(_: &Process, status: &Status, datatype: &Datatype) -> Result<Option<Count>> {
    Ok(if datatype.map.size() == 0 { Some(0) } else { datatype.map.elements_in(status.bytes as usize) })
}

pub fn set_elements(_: &Process, status: &mut Status, datatype: &Datatype, count: Count) -> Result {
    status.bytes = datatype.map.bytes_of_elements(count) as u64;
    Ok(())
}

/// The named pair of these two, or the null handle.
pub fn value_index(_: &Process, value: &Datatype, index: &Datatype) -> Result<Handle<Datatype>> {
    let wanted = value.map.as_basic().zip(index.map.as_basic()).map(|(value, index)| Class::Pair(value, index));
    let found = Basic::ALL.iter().find(|pair| Some(pair.class()) == wanted);
    Ok(found.map_or(Handle::NULL, |pair| Handle::from_raw(pair.handle())))
}

impl Recipe {
    /// The integers in two parts, the addresses and the large counts. Only a `wide` caller has room for these.
    fn sorted(&self, wide: bool) -> Result<[&[i64]; 4]> {
        ensure!(
            wide || !self.wide,
            Type,
            "the datatype was made with large counts, so only the _c form can describe it"
        );
        let range = self.long_numbers();
        let (before, after, long) = (&self.numbers[..range.start], &self.numbers[range.end..], &self.numbers[range]);
        Ok(if self.wide { [before, after, &[], long] } else { [before, after, long, &[]] })
    }
}

/// How many integers, addresses, large counts and datatypes its contents have, and its combiner.
pub fn envelope(_: &Process, datatype: &Datatype, wide: bool) -> Result<(Count, Count, Count, Count, i32)> {
    let recipe = datatype.whole_recipe();
    let [before, after, addresses, large] = recipe.sorted(wide)?;
    Ok((before.len() + after.len(), addresses.len(), large.len(), recipe.types.len(), recipe.combiner as i32))
}

/// Integers, addresses, large counts and datatypes.
pub type Contents = (Vec<i64>, Vec<i64>, Vec<i64>, Vec<Handle<Datatype>>);

/// `room` is what the caller has for each part.
pub fn contents(mpi: &Process, datatype: &Datatype, room: [Count; 4], wide: bool) -> Result<Contents> {
    let recipe = datatype.whole_recipe();
    ensure!(recipe.combiner != Combiner::Named, Type, "{} is predefined, so it has no contents", datatype.describe());
    let [before, after, addresses, large] = recipe.sorted(wide)?;
    let integers = [before, after].concat();
    let needed = [integers.len(), addresses.len(), large.len(), recipe.types.len()];
    for ((name, room), needed) in ["integers", "addresses", "large_counts", "datatypes"].iter().zip(room).zip(needed) {
        ensure!(room >= needed, Arg, "max_{name} is {room}, but the datatype has {needed}");
    }
    let types = recipe.types.iter().map(|old| old.hand_out(mpi)).collect::<Result<_>>()?;
    Ok((integers, addresses.to_vec(), large.to_vec(), types))
}
