//! The calls that read and write a target's memory.

#![allow(clippy::too_many_arguments, reason = "they are the standard's")]

use std::rc::Rc;

use weft_datatype::{Basic, Class as TypeClass, Operation, Reduction};
use weft_osc::{Fold, Location, Update};
use weft_plugin_api::Buffer;

use super::Window;
use crate::args::Lazy;
use crate::{Address, Class, Count, Data, Datatype, Error, Handle, Op, Process, Rank, Request, Result, Status};

/// The rank that a call accessed, unless it was `MPI_PROC_NULL`.
type Accessed = Option<u32>;

const TARGET: &str = "the target";

/// The target's side of an access and its length in bytes, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn locate<'a>(
    window: &Window,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &'a Datatype,
) -> Result<Option<(Location<'a>, usize)>> {
    datatype.check_committed(TARGET)?;
    let Some(rank) = window.check_rank(rank, "target_rank")? else { return Ok(None) };
    let too_many = || Error::argument(Class::Count, "target_count", count, "which is more than memory can hold");
    let len = datatype.map().size().checked_mul(count).ok_or_else(too_many)?;
    Ok(Some((Location { rank, displacement, count, datatype: datatype.map() }, len)))
}

/// As in a message, the data may be shorter than the place that it goes to.
#[inline(always)]
fn check_fits(from: &str, len: usize, to: &str, room: usize) -> Result {
    if len <= room { Ok(()) } else { Err(too_long(from, len, to, room)) }
}

#[cold]
fn too_long(from: &str, len: usize, to: &str, room: usize) -> Error {
    Error::new(Class::Truncate, format_args!("{from} describes {len} bytes, but {to} only {room}"))
}

#[inline(always)]
pub fn put(
    _: &Process,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    window: &Window,
    origin: &Data,
) -> Result<Accessed> {
    let Some((at, len)) = locate(window, rank, displacement, count, datatype)? else { return Ok(None) };
    let origin = origin.buffer();
    check_fits("origin_addr", origin.len(), TARGET, len)?;
    window.osc.put(&origin, &at)?;
    Ok(Some(at.rank))
}

#[inline(always)]
pub fn get(
    _: &Process,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    window: &Window,
    origin: &Data,
) -> Result<Accessed> {
    let Some((at, len)) = locate(window, rank, displacement, count, datatype)? else { return Ok(None) };
    let origin = origin.buffer();
    check_fits(TARGET, len, "origin_addr", origin.len())?;
    window.osc.get(&origin, &at, len)?;
    Ok(Some(at.rank))
}

/// Names for the same numbers, such as `MPI_LONG` and `MPI_INT64_T`, may be mixed.
#[inline(always)]
fn check_elements(name: &str, data: &Data, target: Basic) -> Result {
    let own = data.map().uniform();
    if own == Some(target) || data.bytes() == 0 {
        return Ok(());
    }
    let is_alike = own.is_some_and(|own| (own.class(), own.size()) == (target.class(), target.size()));
    let own = own.map_or("several types", Basic::name);
    ensure!(is_alike, Type, "{name} consists of {own}, but the target of {}", target.name());
    Ok(())
}

#[inline(always)]
fn update(
    origin: Option<&Data>,
    result: Option<&Data>,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    window: &Window,
) -> Result<Accessed> {
    let reduction = match op.reduction(datatype) {
        // Programs pair any predefined operation with no elements of `MPI_BYTE`.
        Err(_) if count == 0 && op.operation().is_some() => Reduction::new(Operation::NoOp, Basic::Byte),
        found => Some(found?),
    };
    let reduction = reduction.expect("MPI_NO_OP is defined on every type");
    let Some((at, room)) = locate(window, rank, displacement, count, datatype)? else { return Ok(None) };
    // Only a type without data has no predefined type here, and only a predefined operation has a kernel.
    let (basic, operation) = (at.datatype.uniform().unwrap_or(Basic::Byte), op.operation().unwrap_or(Operation::NoOp));
    let input = origin.map_or(Buffer::EMPTY, Data::buffer);
    let len = if origin.is_some() { input.len() } else { room };
    if let Some(origin) = origin {
        check_fits("origin_addr", len, TARGET, room)?;
        check_elements("origin_addr", origin, basic)?;
    }
    if let Some(result) = result {
        check_fits(TARGET, room, "result_addr", result.bytes())?;
        check_elements("result_addr", result, basic)?;
    }
    let result = result.map(Data::buffer);
    let update = Update { input: &input, result: result.as_ref(), fold: Fold { operation, basic, reduction } };
    window.osc.accumulate(&update, &at, len)?;
    Ok(Some(at.rank))
}

#[inline(always)]
pub fn accumulate(
    _: &Process,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    window: &Window,
    origin: &Data,
) -> Result<Accessed> {
    ensure!(op.operation() != Some(Operation::NoOp), Op, "op is MPI_NO_OP, which is only for calls that fetch");
    update(Some(origin), None, rank, displacement, count, datatype, op, window)
}

#[inline(always)]
pub fn get_accumulate(
    _: &Process,
    origin: Lazy<Data>,
    rank: Rank,
    displacement: usize,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    window: &Window,
    result: &Data,
) -> Result<Accessed> {
    let origin = if op.operation() == Some(Operation::NoOp) { None } else { Some(origin()?) };
    update(origin.as_ref(), Some(result), rank, displacement, count, datatype, op, window)
}

/// The buffer of a call that takes a single element.
#[inline(always)]
fn element(mpi: &Process, address: Address, datatype: &Rc<Datatype>, name: &str) -> Result<Data> {
    // SAFETY: MPI requires the program's buffers to stay valid until the access is complete.
    unsafe { Data::new(mpi, address, 1, datatype.clone(), name) }
}

#[inline(always)]
fn predefined(datatype: &Datatype) -> Result<Basic> {
    let derived = || Error::argument(Class::Type, "datatype", datatype.describe(), "but must be predefined");
    datatype.map().as_basic().ok_or_else(derived)
}

#[inline]
pub fn fetch_and_op(
    mpi: &Process,
    origin: Address,
    result: Address,
    datatype: &Rc<Datatype>,
    rank: Rank,
    displacement: usize,
    op: &Op,
    window: &Window,
) -> Result<Accessed> {
    predefined(datatype)?;
    let (origin, result) =
        (|| element(mpi, origin, datatype, "origin_addr"), element(mpi, result, datatype, "result_addr")?);
    get_accumulate(mpi, &origin, rank, displacement, 1, datatype, op, window, &result)
}

#[inline]
pub fn compare_and_swap(
    mpi: &Process,
    origin: Address,
    compare: Address,
    result: Address,
    datatype: &Rc<Datatype>,
    rank: Rank,
    displacement: usize,
    window: &Window,
) -> Result {
    let basic = predefined(datatype)?;
    let compares_as_bytes = matches!(basic.class(), TypeClass::Integer(_) | TypeClass::Logical | TypeClass::Byte);
    ensure!(compares_as_bytes, Type, "datatype is {}, but must be an integer, logical or byte type", basic.name());
    let Some((at, _)) = locate(window, rank, displacement, 1, datatype)? else { return Ok(()) };
    let buffer = |address, name| element(mpi, address, datatype, name).map(|data| data.buffer());
    let (new, expected) = (buffer(origin, "origin_addr")?, buffer(compare, "compare_addr")?);
    Ok(window.osc.compare_and_swap(&new, &expected, &buffer(result, "result_addr")?, &at)?)
}

/// The request of an access to `rank` that was just made. Its input is consumed already, so only results are awaited.
pub fn request(mpi: &Process, rank: Accessed, window: &Rc<Window>) -> Result<Handle<Request>> {
    let awaited = rank.and_then(|rank| Some((rank, window.osc.awaited_results(rank)?)));
    let Some((rank, ticket)) = awaited else { return crate::request::finished(mpi, Status::EMPTY) };
    let held = window.clone();
    let results = async move { Ok(held.runtime.until_some(|| held.osc.has_results(rank, ticket)).await?) };
    crate::request::spawn(mpi, &window.runtime, &window.handling, results)
}
