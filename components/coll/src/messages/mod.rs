//! The `messages` component: collectives as point-to-point messages within a [`Circle`].
//!
//! Messages between two ranks keep their order, so all those of one collective share a tag.

pub(crate) mod reduction;
pub(crate) mod rooted;
mod scan;
pub(crate) mod slots;
pub(crate) mod symmetric;

use smallvec::SmallVec;
use weft_plugin_api::{Buffer, Region};

use crate::Result;
use crate::blocks::{Blocks, Cuts};
use crate::circle::{Circle, Pending};
use crate::side::Side;

/// Transfers that run at once.
type Batch = SmallVec<[Pending; 4]>;

async fn finish_all(circle: Circle<'_>, batch: Batch) -> Result {
    for pending in batch {
        circle.finish(pending).await?;
    }
    Ok(())
}

/// Scratch space that may be sent before all of it is filled.
pub(crate) fn zeroed(circle: Circle<'_>, len: usize) -> Result<Region> {
    circle.scratch(len).inspect(|room| room.with_bytes_mut(|bytes| bytes.fill(0)))
}

/// Sends each block straight to its reader.
pub(crate) async fn exchange(circle: Circle<'_>, send: Side<'_>, receive: Side<'_>) -> Result {
    exchange_where(circle, send, receive, &|_| true).await
}

/// Leaves out the blocks that `wanted` refuses. Ranks start with different peers, so that none is flooded.
pub(crate) async fn exchange_where(
    circle: Circle<'_>,
    send: Side<'_>,
    receive: Side<'_>,
    wanted: &dyn Fn(&Buffer) -> bool,
) -> Result {
    if let (Side::Along(outgoing, send), Side::Along(incoming, receive)) = (send, receive) {
        let mut batch = Batch::new();
        // The sends travel while the receives are posted.
        for (to, block) in outgoing.iter().map(|edge| (edge.rank, send.block(edge.block))) {
            batch.extend(wanted(&block).then(|| circle.start_send(to, &block)).flatten());
        }
        for (from, block) in incoming.iter().map(|edge| (edge.rank, receive.block(edge.block))) {
            batch.extend(wanted(&block).then(|| circle.start_receive(from, &block)));
        }
        return finish_all(circle, batch).await;
    }
    let (me, round) = (circle.rank, circle.round());
    let window = circle.tuning().window;
    for first in (0..round).step_by(window) {
        let distances = (first..round.min(first + window)).filter(|distance| *distance > 0 || circle.remote);
        let mut batch = Batch::new();
        for from in distances.clone().map(|distance| (me + round - distance) % round) {
            batch.extend(receive.block(from).filter(wanted).map(|block| circle.start_receive(from, &block)));
        }
        for to in distances.map(|distance| (me + distance) % round) {
            batch.extend(send.block(to).filter(wanted).and_then(|block| circle.start_send(to, &block)));
        }
        if first == 0 && !circle.remote {
            circle.copy_own(send.block(me).filter(wanted), receive.block(me).filter(wanted))?;
        }
        finish_all(circle, batch).await?;
    }
    Ok(())
}

/// Moves a vector from one division among the ranks to another. Each comes with the memory of this rank's block.
async fn recut(circle: Circle<'_>, from: (&Cuts, Region), to: (&Cuts, Region)) -> Result {
    let overlaps = |(cuts, own): (&Cuts, Region), other: &Cuts| {
        let mine = cuts.block(circle.rank);
        let start = |rank| other.start(rank).clamp(mine.start, mine.end) - mine.start;
        Blocks::of_cuts(own, &Cuts::Listed((0..=circle.size).map(start).collect()))
    };
    let (send, receive) = (overlaps(from, to.0), overlaps(to, from.0));
    exchange_where(circle, Side::All(&send), Side::All(&receive), &|block| !block.is_empty()).await
}
