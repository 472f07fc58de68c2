//! The shortcuts of the one-sided calls: contiguous data of one length on both sides, in an epoch that is under way.

#![allow(clippy::too_many_arguments, reason = "they are the standard's")]

use weft_datatype::Operation;
use weft_osc::{Fold, Span};

use super::Window;
use crate::{Address, Count, Datatype, Op, PlainData, Rank};

/// The target's side, if it is as long as `data`.
#[inline(always)]
fn span(data: PlainData, rank: Rank, displacement: usize, count: Count, datatype: &Datatype) -> Option<Span> {
    let len = datatype.plain_len(count).filter(|&len| len == data.bytes.len() && len > 0)?;
    Some(Span { rank: rank.0 as u32, displacement, len })
}

#[inline(always)]
pub fn put(
    origin: PlainData,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    window: &Window,
) -> Option<()> {
    window.osc.put_at_once(origin.bytes, span(origin, rank, displacement, count, datatype)?)
}

#[inline(always)]
pub fn get(
    origin: PlainData,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    window: &Window,
) -> Option<()> {
    window.osc.get_at_once(origin.bytes, span(origin, rank, displacement, count, datatype)?)
}

/// What the operation does to `data`, if that has the target's datatype and the operation was last used on the like.
#[inline(always)]
fn fold(op: &Op, data: PlainData, datatype: &Datatype) -> Option<Fold> {
    op.recall(datatype).filter(|fold| std::ptr::eq(data.datatype, datatype) && fold.operation != Operation::NoOp)
}

#[inline(always)]
pub fn accumulate(
    origin: PlainData,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    window: &Window,
) -> Option<()> {
    let at = span(origin, rank, displacement, count, datatype)?;
    window.osc.accumulate_at_once(fold(op, origin, datatype)?, origin.bytes, None, at)
}

#[inline(always)]
pub fn get_accumulate(
    origin: PlainData,
    result: PlainData,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    window: &Window,
) -> Option<()> {
    let at = span(origin, rank, displacement, count, datatype)?;
    (std::ptr::eq(result.datatype, datatype) && result.bytes.len() == at.len).then_some(())?;
    window.osc.accumulate_at_once(fold(op, origin, datatype)?, origin.bytes, Some(result.bytes), at)
}

/// # Safety
/// Each address holds one element.
#[inline(always)]
pub unsafe fn fetch_and_op(
    origin: Address,
    result: Address,
    datatype: &Datatype,
    rank: Rank,
    displacement: usize,
    op: &Op,
    window: &Window,
) -> Option<()> {
    datatype.map().as_basic()?;
    // SAFETY: by this function's contract.
    let (origin, result) = unsafe { (PlainData::new(origin, 1, datatype)?, PlainData::new(result, 1, datatype)?) };
    get_accumulate(origin, result, rank, displacement, 1, datatype, op, window)
}

#[inline(always)]
pub fn flush(rank: Rank, window: &Window) -> Option<()> {
    window.osc.flush_at_once(rank.0 as u32)
}
