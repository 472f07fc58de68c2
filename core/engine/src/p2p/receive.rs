//! Receives.

use std::rc::Rc;

use weft_runtime::{Buffer, Envelope, Outcome, Transfer};

use super::{valid_envelope, wanted};
use crate::errors::Handling;
use crate::request::Operation;
use crate::{Class, Comm, Data, Error, Handle, PlainData, Process, Rank, Request, Result, Status, Tag};

/// A receive that has been posted.
pub(crate) struct Receiving {
    pub transfer: Transfer,
    pub(super) room: usize,
    pub handling: Rc<Handling>,
}

impl Receiving {
    #[inline(always)]
    pub(super) fn post(comm: &Comm, wanted: &Envelope, into: &Buffer) -> Self {
        Self { transfer: comm.runtime().receive(wanted, into), room: into.len(), handling: comm.handling().clone() }
    }

    /// How it ended, once it is complete.
    #[inline(always)]
    pub fn ending(&self) -> (Status, Result) {
        ending(self.transfer.outcome(), self.room, &self.handling)
    }

    #[inline(always)]
    pub(super) fn wait(self, status: &mut Option<Status>) -> Result {
        finish(self.transfer, self.room, &self.handling, status)
    }
}

#[inline(always)]
pub(super) fn status_of(outcome: Outcome) -> Status {
    let (source, tag) = (Rank(outcome.source), Tag(outcome.tag));
    Status { source, tag, bytes: outcome.len as u64, cancelled: outcome.cancelled, ..Status::EMPTY }
}

#[inline(always)]
fn ending(outcome: Outcome, room: usize, handling: &Rc<Handling>) -> (Status, Result) {
    let result = if outcome.len <= room { Ok(()) } else { Err(truncated(outcome, room).on(handling)) };
    (status_of(Outcome { len: outcome.len.min(room), ..outcome }), result)
}

#[cold]
fn truncated(Outcome { source, tag, len, .. }: Outcome, room: usize) -> Error {
    let text =
        format_args!("the message from rank {source} with tag {tag} has {len} bytes, but the buffer holds {room}");
    Error::new(Class::Truncate, text)
}

#[inline(always)]
fn finish(transfer: Transfer, room: usize, handling: &Rc<Handling>, status: &mut Option<Status>) -> Result {
    let (ending, result) = ending(transfer.wait(), room, handling);
    *status = Some(ending);
    result
}

#[inline(always)]
pub fn recv(_: &Process, source: Rank, tag: Tag, comm: &Comm, status: &mut Option<Status>, data: &Data) -> Result {
    let Some(wanted) = wanted(comm, source, tag)? else {
        *status = Some(Status::FROM_NOBODY);
        return Ok(());
    };
    let into = data.buffer();
    finish(comm.runtime().receive(&wanted, &into), into.len(), comm.handling(), status)
}

#[inline(always)]
fn start(comm: &Comm, wanted: &Option<Envelope>, into: &Buffer) -> Operation {
    match wanted {
        Some(wanted) => Operation::Receive(Receiving::post(comm, wanted, into)),
        None => Operation::Finished(Ok(Status::FROM_NOBODY)),
    }
}

#[inline(always)]
fn request_for(mpi: &Process, comm: &Comm, wanted: &Envelope, into: &Buffer) -> Result<Handle<Request>> {
    Request::start_in_place(
        mpi,
        #[inline(always)]
        || Operation::Receive(Receiving::post(comm, wanted, into)),
    )
}

/// The shortcut of `MPI_Irecv`.
#[inline(always)]
pub fn irecv_at_once(mpi: &Process, data: PlainData, source: Rank, tag: Tag, comm: &Comm) -> Option<Handle<Request>> {
    request_for(mpi, comm, &valid_envelope(comm, source, tag)?, &data.bytes.into()).ok()
}

#[inline(always)]
pub fn irecv(mpi: &Process, source: Rank, tag: Tag, comm: &Comm, data: &Data) -> Result<Handle<Request>> {
    let Some(wanted) = wanted(comm, source, tag)? else { return crate::request::finished(mpi, Status::FROM_NOBODY) };
    request_for(mpi, comm, &wanted, &data.buffer())
}

pub fn recv_init(mpi: &Process, data: Data, source: Rank, tag: Tag, comm: &Rc<Comm>) -> Result<Handle<Request>> {
    let (wanted, into, comm) = (wanted(comm, source, tag)?, data.buffer(), comm.clone());
    Request::persistent(mpi, Rc::new(move || Ok(start(&comm, &wanted, &into))))
}
