//! Reductions and scans.

use std::rc::Rc;

use weft_coll::{Call, Cuts, Kind, Reducer, Root};
use weft_plugin_api::Buffer;

use super::buffers::{check_apart, check_in_place, elements};
use super::{Plan, Role};
use crate::args::{Array, Lazy};
use crate::{Address, Comm, Count, Data, Datatype, Op, Process, Rank, Result};

#[inline(always)]
fn reducer(op: &Op, datatype: &Rc<Datatype>) -> Result<Reducer> {
    let bound = op.reducer(datatype)?;
    Ok(match op.operation().zip(bound.kernel()) {
        Some((operation, kernel)) => Reducer::predefined(operation, kernel),
        None => Reducer::user(bound.unit(), op.is_commutative(), move |input, inout| bound.fold(input, inout)),
    })
}

/// The input of a rank that also receives a result.
#[inline(always)]
fn input(comm: &Comm, send: Option<Data>, receive: &Data) -> Result<Buffer> {
    check_in_place(comm, &send, true, "sendbuf")?;
    let Some(send) = send else { return Ok(receive.buffer()) };
    check_apart(send.address() == receive.address() && receive.bytes() > 0)?;
    Ok(send.buffer())
}

#[inline(always)]
pub fn reduce<'a>(
    _: &Process,
    send: Lazy<'_, Option<Data>>,
    receive: Lazy<'_, Data>,
    op: &Op,
    root: Rank,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    let Role { root, is_root, is_leaf } = Role::new(comm, root)?;
    let call = if is_root {
        let receive = receive()?;
        let send = if is_leaf { input(comm, send()?, &receive)? } else { Buffer::EMPTY };
        Call::Reduce { send, receive: Some(receive.buffer()), by: reducer(op, receive.datatype())?, root }
    } else if is_leaf {
        let Some(send) = send()? else { fail!(Buffer, "sendbuf is MPI_IN_PLACE, which only the root may give") };
        Call::Reduce { send: send.buffer(), receive: None, by: reducer(op, send.datatype())?, root }
    } else {
        // None of its arguments has a meaning, and it does as little as in a broadcast.
        Call::Bcast { data: Buffer::EMPTY, root: Root::Beside }
    };
    Plan::new(comm, Kind::Reduce, call)
}

#[inline(always)]
pub fn allreduce<'a>(_: &Process, send: Option<Data>, receive: Data, op: &Op, comm: &'a Comm) -> Result<Plan<'a>> {
    let (send, by) = (input(comm, send, &receive)?, reducer(op, receive.datatype())?);
    Plan::new(comm, Kind::Allreduce, Call::Allreduce { send, receive: receive.buffer(), by })
}

/// Also `MPI_Exscan`, where rank 0 needs no receive buffer.
#[inline(always)]
pub fn scan<'a>(
    _: &Process,
    send: Option<Data>,
    receive: Lazy<'_, Data>,
    op: &Op,
    comm: &'a Comm,
    kind: Kind,
) -> Result<Plan<'a>> {
    comm.check_intra()?;
    let (send, receive) = match (send, receive()) {
        (Some(send), Err(_)) if kind == Kind::Exscan && comm.rank() == 0 => (None, send),
        (send, receive) => (send, receive?),
    };
    let (send, by) = (input(comm, send, &receive)?, reducer(op, receive.datatype())?);
    Plan::new(comm, kind, Call::Scan { send, receive: receive.buffer(), by })
}

pub fn reduce_scatter<'a>(
    mpi: &Process,
    send: Option<Address>,
    receive: Address,
    counts: Array<'_, Count>,
    datatype: &Rc<Datatype>,
    op: &Op,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    let counts = counts(comm.size() as usize)?;
    let total = counts.iter().fold(0, |total: Count, count| total.saturating_add(*count));
    let whole = elements(mpi, send.unwrap_or(receive), total, datatype, "sendbuf")?;
    let own = elements(mpi, receive, counts[comm.rank() as usize], datatype, "recvbuf")?;
    let cuts = Cuts::of_lens(counts.iter().map(|count| count * datatype.map().size()));
    Plan::new(comm, Kind::ReduceScatter, scatter_result(comm, send, &whole, &own, op, cuts)?)
}

pub fn reduce_scatter_block<'a>(
    mpi: &Process,
    send: Option<Address>,
    receive: Address,
    count: Count,
    datatype: &Rc<Datatype>,
    op: &Op,
    comm: &'a Comm,
) -> Result<Plan<'a>> {
    let number = comm.size() as usize;
    let whole = elements(mpi, send.unwrap_or(receive), count.saturating_mul(number), datatype, "sendbuf")?;
    let own = elements(mpi, receive, count, datatype, "recvbuf")?;
    Plan::new(
        comm,
        Kind::ReduceScatterBlock,
        scatter_result(comm, send, &whole, &own, op, Cuts::even(own.bytes(), number))?,
    )
}

fn scatter_result(comm: &Comm, send: Option<Address>, whole: &Data, own: &Data, op: &Op, cuts: Cuts) -> Result<Call> {
    check_in_place(comm, &send, true, "sendbuf")?;
    check_apart(send == Some(own.address()) && own.bytes() > 0)?;
    Ok(Call::ReduceScatter { send: whole.buffer(), receive: own.buffer(), by: reducer(op, own.datatype())?, cuts })
}
