//! Categories: one for each framework and each part of the core, with one inside it for each of its components.

use weft_mca::Mca;

use super::{at, event, index_of, performance, ready};
use crate::{Process, Result};

#[derive(Clone, Copy)]
pub enum Member {
    Control,
    Performance,
    Event,
    Category,
}

/// A category is named as the parameters' group is: `btl`, `btl_shm`.
fn names(mca: &'static Mca) -> Vec<&'static str> {
    let mut names: Vec<&str> = mca.parameters().iter().map(|parameter| &*parameter.group).collect();
    names.push(event::CATEGORY);
    names.sort_unstable();
    names.dedup();
    names
}

fn members_of(mca: &'static Mca, name: &str, kind: Member) -> Vec<usize> {
    let is_inside = |inner: &str| mca.components().iter().any(|one| one.framework == name && one.group() == inner);
    let belongs: Vec<bool> = match kind {
        Member::Control => mca.parameters().iter().map(|parameter| parameter.group == name).collect(),
        Member::Performance => performance::variables(mca).map(|variable| variable.transport.group() == name).collect(),
        Member::Event => vec![name == event::CATEGORY; event::TYPES.len()],
        Member::Category => names(mca).into_iter().map(is_inside).collect(),
    };
    (0..belongs.len()).filter(|&index| belongs[index]).collect()
}

pub fn count(mpi: &Process) -> Result<usize> {
    Ok(names(ready(mpi)?).len())
}

pub fn index(mpi: &Process, name: &str) -> Result<usize> {
    index_of(names(ready(mpi)?), name)
}

/// The name, the description, and how many control variables, performance variables and categories it holds.
pub fn describe(mpi: &Process, index: i32) -> Result<(&'static str, String, usize, usize, usize)> {
    let mca = ready(mpi)?;
    let name = at(names(mca), index)?;
    let component = mca.components().iter().find(|component| component.group() == name);
    let help =
        component.map_or_else(|| format!("What belongs to {name} as a whole."), |component| component.help.clone());
    let count = |kind| members_of(mca, name, kind).len();
    Ok((name, help, count(Member::Control), count(Member::Performance), count(Member::Category)))
}

pub fn members(mpi: &Process, index: i32, kind: Member) -> Result<Vec<usize>> {
    let mca = ready(mpi)?;
    Ok(members_of(mca, at(names(mca), index)?, kind))
}

/// All components are known from the start, so the categories never change.
pub fn changes(mpi: &Process) -> Result<usize> {
    ready(mpi).map(|_| 0)
}
