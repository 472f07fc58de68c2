//! Sends. One that the transport takes at once makes no request.

use std::rc::Rc;

use weft_runtime::{Buffer, Header};

use super::{STANDARD, buffered, header, valid_header};
use crate::request::Operation;
use crate::{Comm, Data, Handle, PlainData, Process, Rank, Request, Result, Status, Tag};

/// A ready send is a standard one: knowing that the receive is posted would save nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

/// The shortcut of `MPI_Send`.
#[inline(always)]
pub fn send_at_once(data: PlainData, dest: Rank, tag: Tag, comm: &Comm) -> Option<()> {
    comm.runtime().try_send(&valid_header(comm, dest, tag)?, &data.bytes.into()).then_some(())
}

/// The shortcut of `MPI_Isend`.
#[inline(always)]
pub fn isend_at_once(_: &Process, data: PlainData, dest: Rank, tag: Tag, comm: &Comm) -> Option<Handle<Request>> {
    comm.runtime().try_send_soon(&valid_header(comm, dest, tag)?, &data.bytes.into()).then_some(Request::SENT)
}

#[inline(always)]
pub fn send(_: &Process, dest: Rank, tag: Tag, comm: &Comm, data: &Data, mode: Mode) -> Result {
    let Some(header) = header(comm, dest, tag)? else { return Ok(()) };
    send_to(comm, &header, &data.buffer(), mode)
}

#[inline(always)]
pub(super) fn send_to(comm: &Comm, header: &Header, data: &Buffer, mode: Mode) -> Result {
    if mode == Mode::Standard && comm.runtime().try_send(header, data) {
        return Ok(());
    }
    send_in_steps(comm, header, data, mode)
}

#[inline(never)]
fn send_in_steps(comm: &Comm, header: &Header, data: &Buffer, mode: Mode) -> Result {
    if let Operation::Send(transfer) = start_transfer(comm, header, data, mode, weft_runtime::Mode::Attended)? {
        transfer.wait();
    }
    Ok(())
}

#[inline(always)]
pub fn isend(mpi: &Process, dest: Rank, tag: Tag, comm: &Comm, data: &Data, mode: Mode) -> Result<Handle<Request>> {
    let Some(header) = header(comm, dest, tag)? else { return Ok(Request::SENT) };
    let data = data.buffer();
    if mode == Mode::Standard && comm.runtime().try_send_soon(&header, &data) {
        return Ok(Request::SENT);
    }
    Request::started(mpi, start_transfer(comm, &header, &data, mode, STANDARD)?)
}

pub fn send_init(
    mpi: &Process,
    data: Data,
    dest: Rank,
    tag: Tag,
    comm: &Rc<Comm>,
    mode: Mode,
) -> Result<Handle<Request>> {
    let (header, data, comm) = (header(comm, dest, tag)?, data.buffer(), comm.clone());
    let recipe = move || match &header {
        Some(header) if !(mode == Mode::Standard && comm.runtime().try_send_soon(header, &data)) => {
            start_transfer(&comm, header, &data, mode, STANDARD).map_err(|error| error.on(comm.handling()))
        }
        _ => Ok(Operation::Finished(Ok(Status::EMPTY))),
    };
    Request::persistent(mpi, Rc::new(recipe))
}

/// `standard` is what the pml is told of a standard send.
#[inline(never)]
fn start_transfer(
    comm: &Comm,
    header: &Header,
    data: &Buffer,
    mode: Mode,
    standard: weft_runtime::Mode,
) -> Result<Operation> {
    let mode = match mode {
        Mode::Standard => standard,
        Mode::Synchronous => weft_runtime::Mode::Synchronous,
        Mode::Buffered => return buffered::send(comm, header, data).map(|()| Operation::Finished(Ok(Status::EMPTY))),
    };
    Ok(Operation::Send(comm.runtime().send(header, mode, data)))
}
