//! The calls that open and close epochs.

use weft_osc::LockKind;

use super::Window;
use crate::{Class, Error, Group, Process, Rank, Result};

const NO_CHECK: i32 = 1 << 10;
const NO_SUCCEED: i32 = 1 << 14;
/// Also `MPI_MODE_NOPRECEDE`, `MPI_MODE_NOPUT` and `MPI_MODE_NOSTORE`, which would save nothing.
const ASSERTIONS: i32 = 0b11111 << 10;

crate::constants! {
    pub enum LockType: Locktype { Exclusive = 301, Shared = 302 }
}

/// Where a flush completes the accesses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    AtOrigin,
    AtTarget,
}

/// Whether `assert` leaves out `assertion`.
#[inline]
fn lacks(assert: i32, assertion: i32) -> Result<bool> {
    ensure!(assert & !ASSERTIONS == 0, Assert, "assert is neither 0 nor a combination of the MPI_MODE_NO... constants");
    Ok(assert & assertion == 0)
}

/// The window's ranks of a group's members.
fn ranks_of(group: &Group, window: &Window) -> Result<Vec<u32>> {
    let stranger = |rank| Error::new(Class::Group, format_args!("rank {rank} of group is not in the window's group"));
    (0..group.size()).map(|rank| window.group.position(group.peer(rank)).ok_or_else(|| stranger(rank))).collect()
}

pub fn fence(_: &Process, assert: i32, window: &Window) -> Result {
    Ok(window.osc.fence(lacks(assert, NO_SUCCEED)?)?)
}

pub fn post(_: &Process, group: &Group, assert: i32, window: &Window) -> Result {
    Ok(window.osc.post(ranks_of(group, window)?, lacks(assert, NO_CHECK)?)?)
}

pub fn start(_: &Process, group: &Group, assert: i32, window: &Window) -> Result {
    Ok(window.osc.start(ranks_of(group, window)?, lacks(assert, NO_CHECK)?)?)
}

pub fn complete(_: &Process, window: &Window) -> Result {
    Ok(window.osc.complete()?)
}

pub fn wait(_: &Process, window: &Window) -> Result {
    Ok(window.osc.end_exposure(true).map(drop)?)
}

pub fn test(_: &Process, window: &Window) -> Result<bool> {
    Ok(window.osc.end_exposure(false)?)
}

pub fn lock(_: &Process, lock_type: LockType, rank: Rank, assert: i32, window: &Window) -> Result {
    let kind = if lock_type == LockType::Shared { LockKind::Shared } else { LockKind::Exclusive };
    let checked = lacks(assert, NO_CHECK)?;
    Ok(window.check_rank(rank, "rank")?.map_or(Ok(()), |rank| window.osc.lock(rank, kind, checked))?)
}

pub fn unlock(_: &Process, rank: Rank, window: &Window) -> Result {
    Ok(window.check_rank(rank, "rank")?.map_or(Ok(()), |rank| window.osc.unlock(rank))?)
}

pub fn lock_all(_: &Process, assert: i32, window: &Window) -> Result {
    Ok(window.osc.lock_all(lacks(assert, NO_CHECK)?)?)
}

pub fn unlock_all(_: &Process, window: &Window) -> Result {
    Ok(window.osc.unlock_all()?)
}

#[inline(always)]
pub fn flush(_: &Process, rank: Rank, window: &Window, completion: Completion) -> Result {
    let Some(rank) = window.check_rank(rank, "rank")? else { return Ok(()) };
    Ok(window.osc.flush(rank, completion == Completion::AtTarget)?)
}

pub fn flush_all(_: &Process, window: &Window, completion: Completion) -> Result {
    Ok(window.osc.flush_all(completion == Completion::AtTarget)?)
}

pub fn sync(_: &Process, window: &Window) -> Result {
    window.osc.sync();
    Ok(())
}
