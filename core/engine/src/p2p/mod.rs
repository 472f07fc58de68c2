//! Point-to-point communication.

mod buffered;
mod exchange;
mod part;
mod partitioned;
mod probe;
mod receive;
mod send;
mod staged;

pub(crate) use buffered::BufferSlot;
pub use buffered::{Owner, attach_buffer, detach_buffer, flush_buffer, iflush_buffer};
pub use exchange::{isendrecv, isendrecv_replace, sendrecv, sendrecv_replace};
pub(crate) use partitioned::{Pairings, Partitioned};
pub use partitioned::{parrived, partitions, pready, pready_range, precv_init, psend_init};
pub use probe::{Message, improbe, imrecv, iprobe, mprobe, mrecv, probe};
pub(crate) use receive::Receiving;
pub use receive::{irecv, irecv_at_once, recv, recv_init};
pub use send::{Mode, isend, isend_at_once, send, send_at_once, send_init};
pub(crate) use staged::Staged;
use weft_runtime::{Envelope, Header};

use crate::{Class, Comm, Rank, Result, Tag};

const STANDARD: weft_runtime::Mode = weft_runtime::Mode::Standard;

#[inline(always)]
pub(crate) fn check_tag(tag: Tag) -> Result {
    ensure!(tag.0 >= 0, Tag, "tag is {tag}, but tags are 0 to {}", Tag::MAX);
    Ok(())
}

#[inline(always)]
fn valid_header(comm: &Comm, dest: Rank, tag: Tag) -> Option<Header> {
    let team = comm.messages();
    let envelope = Envelope { context: team.context, source: team.rank as i32, tag: tag.0 };
    team.members.get(dest.0 as u32 as usize).filter(|_| tag.0 >= 0).map(|to| Header { envelope, stamp: 0, to })
}

/// Checks where a message goes. `None` is `MPI_PROC_NULL`.
#[inline(always)]
fn header(comm: &Comm, dest: Rank, tag: Tag) -> Result<Option<Header>> {
    check_tag(tag)?;
    match valid_header(comm, dest, tag) {
        None if dest != Rank::NULL => Err(comm.bad_rank(dest, "dest", Class::Rank)),
        header => Ok(header),
    }
}

#[inline(always)]
fn valid_envelope(comm: &Comm, source: Rank, tag: Tag) -> Option<Envelope> {
    let tag = if tag == Tag::ANY { Envelope::ANY } else { (tag.0 >= 0).then_some(tag.0)? };
    let source = if source == Rank::ANY { Envelope::ANY } else { source.below(comm.peer_count())? as i32 };
    Some(Envelope { context: comm.context(), source, tag })
}

/// Checks what a receive or a probe matches. `None` is `MPI_PROC_NULL`.
#[inline(always)]
fn wanted(comm: &Comm, source: Rank, tag: Tag) -> Result<Option<Envelope>> {
    if tag != Tag::ANY {
        check_tag(tag)?;
    }
    match valid_envelope(comm, source, tag) {
        None if source != Rank::NULL => Err(comm.bad_rank(source, "source", Class::Rank)),
        envelope => Ok(envelope),
    }
}
