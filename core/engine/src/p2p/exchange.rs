//! A send and a receive in one call.

use weft_runtime::{Buffer, Envelope, Header};

use super::send::send_to;
use super::{Mode, Receiving, STANDARD, Staged, header, wanted};
use crate::{Comm, Data, Handle, Process, Rank, Request, Result, Status, Tag, request};

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
#[inline]
pub fn sendrecv(
    _: &Process,
    outgoing: Data,
    dest: Rank,
    send_tag: Tag,
    incoming: Data,
    source: Rank,
    receive_tag: Tag,
    comm: &Comm,
    status: &mut Option<Status>,
) -> Result {
    let (header, wanted) = (header(comm, dest, send_tag)?, wanted(comm, source, receive_tag)?);
    let outgoing = outgoing.buffer();
    // A small message leaves first, so that it travels while the receive is posted.
    let unsent = header.filter(|header| !comm.runtime().try_send(header, &outgoing));
    let receiving = wanted.map(|wanted| Receiving::post(comm, &wanted, &incoming.buffer()));
    if let Some(header) = unsent {
        send_to(comm, &header, &outgoing, Mode::Standard)?;
    }
    *status = Some(Status::FROM_NOBODY);
    receiving.map_or(Ok(()), |receiving| receiving.wait(status))
}

/// Posts the receive, and ends when it and `sending` have.
fn both<F: Future<Output = ()>>(
    comm: &Comm,
    sending: F,
    wanted: Option<Envelope>,
    into: &Buffer,
) -> impl Future<Output = (Status, Result)> + use<F> {
    let receiving = wanted.map(|wanted| Receiving::post(comm, &wanted, into));
    async move {
        sending.await;
        let Some(mut receiving) = receiving else { return (Status::FROM_NOBODY, Ok(())) };
        (&mut receiving.transfer).await;
        receiving.ending()
    }
}

fn spawn(
    mpi: &Process,
    comm: &Comm,
    steps: impl Future<Output = (Status, Result)> + 'static,
) -> Result<Handle<Request>> {
    request::spawn(mpi, comm.runtime(), comm.handling(), async move {
        let (status, result) = steps.await;
        result.map(|()| status)
    })
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn isendrecv(
    mpi: &Process,
    outgoing: Data,
    dest: Rank,
    send_tag: Tag,
    incoming: Data,
    source: Rank,
    receive_tag: Tag,
    comm: &Comm,
) -> Result<Handle<Request>> {
    let (header, wanted) = (header(comm, dest, send_tag)?, wanted(comm, source, receive_tag)?);
    let transfer = header.map(|header| comm.runtime().send(&header, STANDARD, &outgoing.buffer()));
    let sending = async move {
        if let Some(transfer) = transfer {
            transfer.await;
        }
    };
    spawn(mpi, comm, both(comm, sending, wanted, &incoming.buffer()))
}

/// Only a message that cannot leave at once needs a copy.
fn replace(
    comm: &Comm,
    data: Data,
    header: Option<Header>,
    wanted: Option<Envelope>,
) -> Result<impl Future<Output = (Status, Result)> + use<>> {
    let data = data.buffer();
    let staged = match header.filter(|header| !comm.runtime().try_send(header, &data)) {
        Some(header) => Some(Staged::copy_of(&data)?.send(comm.runtime(), &header, STANDARD)),
        None => None,
    };
    let sending = async move {
        if let Some(staged) = staged {
            staged.finish().await;
        }
    };
    Ok(both(comm, sending, wanted, &data))
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn sendrecv_replace(
    _: &Process,
    data: Data,
    dest: Rank,
    send_tag: Tag,
    source: Rank,
    receive_tag: Tag,
    comm: &Comm,
    status: &mut Option<Status>,
) -> Result {
    let steps = replace(comm, data, header(comm, dest, send_tag)?, wanted(comm, source, receive_tag)?)?;
    let (ending, result) = comm.runtime().block_on(steps);
    *status = Some(ending);
    result
}

pub fn isendrecv_replace(
    mpi: &Process,
    data: Data,
    dest: Rank,
    send_tag: Tag,
    source: Rank,
    receive_tag: Tag,
    comm: &Comm,
) -> Result<Handle<Request>> {
    spawn(mpi, comm, replace(comm, data, header(comm, dest, send_tag)?, wanted(comm, source, receive_tag)?)?)
}
