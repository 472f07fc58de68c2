//! Barrier, broadcast and allgather on boards.

use weft_plugin_api::{Buffer, Region};

use super::Session;
use crate::Result;
use crate::blocks::{Blocks, pieces};
use crate::memory::Bytes;

#[inline]
pub(crate) async fn barrier(session: Session<'_>) -> Result {
    let step = session.post(0, |_| Ok(())).await?;
    if !session.has_many_ranks() {
        session.await_all(step).await?;
    } else if session.host.rank == 0 {
        session.await_all(step).await?;
        session.post(0, |_| Ok(())).await?;
    } else {
        session.await_post(0, session.post(0, |_| Ok(())).await?).await?;
    }
    session.release();
    Ok(())
}

/// Posts `len` bytes of `data` from `position` on.
#[inline]
fn post_packed(session: Session<'_>, data: &Buffer, position: usize, len: usize) -> impl Future<Output = Result<u64>> {
    session.post(len, move |room| {
        if len > 0 {
            room.pack_from(data, position);
        }
        Ok(())
    })
}

#[inline]
pub(crate) async fn bcast(session: Session<'_>, data: &Buffer, root: usize) -> Result {
    let gives = session.host.rank == root;
    for piece in pieces(data.len(), session.pipeline_chunk(data.len())) {
        let step = post_packed(session, data, piece.start, if gives { piece.len() } else { 0 }).await?;
        if !gives {
            let posted = session.read(root, step, piece.len()).await?;
            session.prefetch_following(root..root + 1, piece.end < data.len());
            posted.unpack_into(data, piece.start);
        }
        session.release();
    }
    Ok(())
}

#[inline]
pub(crate) async fn allgather(session: Session<'_>, own: Option<&Buffer>, all: &Blocks) -> Result {
    let (host, home) = (session.host, all.block(session.host.rank));
    let source = own.unwrap_or(&home);
    if let Err(error) = host.comm.compare_lens(host.member(host.rank), source.len(), home.len()) {
        // Stays in step with the others, and shows them the size that they do not expect.
        host.comm.agreement.confess(source.len());
        return session.post(0, |_| Ok(())).await.and(Err(error));
    }
    for piece in pieces(all.longest(), session.chunk()) {
        let len_in = |block: &Buffer| block.len().saturating_sub(piece.start).min(piece.len());
        let plain = source.region().and_then(|source| source.part(piece.start, len_in(&home)));
        let fill = |room: Region| {
            room.pack_from(source, piece.start.min(source.len()));
            if own.is_some() && plain.is_none() {
                room.unpack_into(&home, piece.start);
            }
            Ok(())
        };
        let step = session.post(len_in(source), fill).await?;
        // Where it can wait, the rank's own copy is made while the others' posts are on their way.
        plain.filter(|_| own.is_some()).inspect(|plain| plain.unpack_into(&home, piece.start));
        session.await_all(step).await?;
        for rank in host.others() {
            let block = all.block(rank);
            session.part(rank, step, 0, len_in(&block))?.unpack_into(&block, piece.start);
        }
        session.release();
    }
    Ok(())
}
