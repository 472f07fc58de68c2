//! Probes, and receiving what a matched probe found.

use std::rc::Rc;

use weft_runtime::{Awaited, Claim};

use super::receive::status_of;
use super::{Receiving, wanted};
use crate::request::Operation;
use crate::{Class, Comm, Data, Handle, Kind, Object, Process, Rank, Request, Result, Status, Table, Tag};

/// A message that no other receive can match any more.
pub struct Message {
    claim: Claim,
    comm: Rc<Comm>,
}

impl Message {
    pub const NO_PROC: Handle<Self> = Handle::from_raw(0x129);
}

impl Kind for Message {
    const NOUN: &str = "message";
    const NULL_NAME: &str = "MPI_MESSAGE_NULL";
    const NULL: u32 = 0x128;
    const CLASS: Class = Class::Request;
}

impl Object for Message {
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.messages
    }
}

/// Looks before and during one round of progress.
fn look_for<T>(comm: &Comm, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let mut found = look();
    if found.is_none() {
        comm.runtime().progress_until(|| {
            found = look();
            found.is_some()
        });
    }
    found
}

pub fn probe(_: &Process, source: Rank, tag: Tag, comm: &Comm) -> Result<Status> {
    let Some(wanted) = wanted(comm, source, tag)? else { return Ok(Status::FROM_NOBODY) };
    Ok(status_of(comm.runtime().wait_named_for(|| Awaited::Message(wanted), || comm.runtime().probe(&wanted))))
}

pub fn iprobe(_: &Process, source: Rank, tag: Tag, comm: &Comm) -> Result<Option<Status>> {
    let Some(wanted) = wanted(comm, source, tag)? else { return Ok(Some(Status::FROM_NOBODY)) };
    Ok(look_for(comm, || comm.runtime().probe(&wanted)).map(status_of))
}

fn hand_out(mpi: &Process, claim: Claim, comm: &Rc<Comm>) -> Result<(Handle<Message>, Status)> {
    Ok((mpi.insert(Message { claim, comm: comm.clone() })?, status_of(claim.outcome)))
}

pub fn mprobe(mpi: &Process, source: Rank, tag: Tag, comm: &Rc<Comm>) -> Result<(Handle<Message>, Status)> {
    let Some(wanted) = wanted(comm, source, tag)? else { return Ok((Message::NO_PROC, Status::FROM_NOBODY)) };
    hand_out(mpi, comm.runtime().wait_named_for(|| Awaited::Message(wanted), || comm.runtime().claim(&wanted)), comm)
}

pub fn improbe(mpi: &Process, source: Rank, tag: Tag, comm: &Rc<Comm>) -> Result<Option<(Handle<Message>, Status)>> {
    let Some(wanted) = wanted(comm, source, tag)? else { return Ok(Some((Message::NO_PROC, Status::FROM_NOBODY))) };
    look_for(comm, || comm.runtime().claim(&wanted)).map(|claim| hand_out(mpi, claim, comm)).transpose()
}

fn start(mpi: &Process, data: Data, handle: &mut Handle<Message>) -> Result<Option<Receiving>> {
    if *handle == Message::NO_PROC {
        *handle = Handle::NULL;
        return Ok(None);
    }
    let (message, into) = (mpi.free(handle, "message")?, data.buffer());
    let transfer = message.comm.runtime().receive_claimed(message.claim, &into);
    Ok(Some(Receiving { transfer, room: into.len(), handling: message.comm.handling().clone() }))
}

pub fn mrecv(mpi: &Process, data: Data, message: &mut Handle<Message>, status: &mut Option<Status>) -> Result {
    let receiving = start(mpi, data, message)?;
    *status = Some(Status::FROM_NOBODY);
    receiving.map_or(Ok(()), |receiving| receiving.wait(status))
}

pub fn imrecv(mpi: &Process, data: Data, message: &mut Handle<Message>) -> Result<Handle<Request>> {
    let receiving = start(mpi, data, message)?;
    Request::started(mpi, receiving.map_or(Operation::Finished(Ok(Status::FROM_NOBODY)), Operation::Receive))
}
