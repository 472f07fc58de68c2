//! Barrier, allgather and alltoall.

use weft_plugin_api::{Buffer, Region};

use super::{Batch, exchange, finish_all, recut, rooted};
use crate::Result;
use crate::blocks::{Blocks, Cuts};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::order::doubling;
use crate::side::Side;
use crate::tuning::{Algorithm, Chooser};

pub(crate) async fn barrier(circle: Circle<'_>) -> Result {
    let nothing = &Buffer::EMPTY;
    if circle.choose(Chooser::Barrier, 0) == Algorithm::Flat {
        let everyone = (circle.rank == 0).then(|| Blocks::repeated(Buffer::EMPTY, circle.size));
        exchange(circle, Side::One(0, nothing), Side::all(everyone.as_ref())).await?;
        return rooted::bcast_flat(circle, nothing, 0).await;
    }
    for distance in doubling(circle.size) {
        circle.swap(circle.after(distance), nothing, circle.before(distance), nothing).await?;
    }
    Ok(())
}

/// Completes `all`, in which each rank has its own block.
pub(crate) async fn allgather(circle: Circle<'_>, all: Region, cuts: &Cuts) -> Result {
    match circle.choose(Chooser::Allgather, all.len()) {
        Algorithm::Flat => {
            gather_in_place(circle, all, cuts, 0).await?;
            rooted::bcast_flat(circle, &all.into(), 0).await
        }
        Algorithm::Logarithmic | Algorithm::Halving => disseminate(circle, all, cuts, None).await,
        // A ring would pass the long block on from rank to rank, with one link busy at a time.
        Algorithm::Bandwidth if cuts.is_lopsided() => {
            let even = Cuts::shares(all.len(), 1, circle.size);
            recut(circle, (cuts, all.cut(cuts.block(circle.rank))), (&even, all.cut(even.block(circle.rank)))).await?;
            ring(circle, all, &even, None).await
        }
        Algorithm::Bandwidth => ring(circle, all, cuts, None).await,
    }
}

pub(super) async fn gather_in_place(circle: Circle<'_>, all: Region, cuts: &Cuts, root: usize) -> Result {
    if circle.rank == root {
        exchange(circle, Side::Nobody, Side::All(&Blocks::of_cuts(all, cuts))).await
    } else {
        circle.send(root, &all.cut(cuts.block(circle.rank)).into()).await
    }
}

/// Bruck's allgather, without its rotation: a run of blocks that passes the end goes as two messages.
/// `complete` is as for [`ring`].
pub(super) async fn disseminate(circle: Circle<'_>, all: Region, cuts: &Cuts, complete: Option<usize>) -> Result {
    let size = circle.size;
    let run = |first: usize, number: usize| {
        let parts = [first..size.min(first + number), 0..(first + number).saturating_sub(size)];
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.map(|part| Buffer::from(all.cut(cuts.start(part.start)..cuts.start(part.end))))
    };
    for distance in doubling(size) {
        let (to, from, number) = (circle.before(distance), circle.after(distance), distance.min(size - distance));
        let mut batch = Batch::new();
        if complete != Some(circle.rank) {
            batch.extend(run(from, number).map(|part| circle.start_receive(from, &part)));
        }
        if complete != Some(to) {
            batch.extend(run(circle.rank, number).filter_map(|part| circle.start_send(to, &part)));
        }
        finish_all(circle, batch).await?;
    }
    Ok(())
}

/// Passes each rank's block round. A rank that is `complete` has them all, and its memory is only read.
pub(super) async fn ring(circle: Circle<'_>, all: Region, cuts: &Cuts, complete: Option<usize>) -> Result {
    let (next, previous) = (circle.after(1), circle.before(1));
    let block = |distance| Buffer::from(all.cut(cuts.block(circle.before(distance))));
    for step in 1..circle.size {
        let mut batch = Batch::new();
        if complete != Some(circle.rank) {
            batch.push(circle.start_receive(previous, &block(step)));
        }
        if complete != Some(next) {
            batch.extend(circle.start_send(next, &block(step - 1)));
        }
        finish_all(circle, batch).await?;
    }
    Ok(())
}

/// Bruck's alltoall for blocks of `len` bytes: a block travels by the set bits of the distance that it has to go.
pub(crate) async fn alltoall_by_relay(circle: Circle<'_>, send: &Blocks, receive: &Blocks, len: usize) -> Result {
    let size = circle.size;
    let (held, out, incoming) = (circle.scratch(size * len)?, circle.scratch(size * len)?, circle.scratch(size * len)?);
    let at = |blocks: Region, index: usize| blocks.cut(index * len..(index + 1) * len);
    for distance in 0..size {
        circle.copy_own(Some(send.block(circle.after(distance))), Some(at(held, distance).into()))?;
    }
    for bit in doubling(size) {
        let moving = (0..size).filter(|distance| distance & bit != 0).enumerate();
        moving.clone().for_each(|(index, distance)| at(out, index).copy_from(at(held, distance)));
        let used = 0..moving.clone().count() * len;
        circle
            .swap(circle.after(bit), &out.cut(used.clone()).into(), circle.before(bit), &incoming.cut(used).into())
            .await?;
        moving.for_each(|(index, distance)| at(held, distance).copy_from(at(incoming, index)));
    }
    (0..size).for_each(|distance| at(held, distance).unpack_into(&receive.block(circle.before(distance)), 0));
    Ok(())
}
