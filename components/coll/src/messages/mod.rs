//! The `messages` component: collectives as point-to-point messages within a [`Circle`].
//!
//! Messages between two ranks keep their order, so all those of one collective share a tag.

pub(crate) mod reduction;
pub(crate) mod rooted;
pub(crate) mod symmetric;

use smallvec::SmallVec;
use weft_plugin_api::Buffer;

use crate::Result;
use crate::blocks::Side;
use crate::circle::{Circle, Pending};

/// Transfers that run at once.
type Batch = SmallVec<[Pending; 4]>;

async fn finish_all(circle: Circle<'_>, batch: Batch) -> Result {
    for pending in batch {
        circle.finish(pending).await?;
    }
    Ok(())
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

/// The nth block sent to a rank meets its nth receive from this one.
pub(crate) async fn neighbours(circle: Circle<'_>, sends: &[(usize, Buffer)], receives: &[(usize, Buffer)]) -> Result {
    let mut batch: Batch = receives.iter().map(|(from, block)| circle.start_receive(*from, block)).collect();
    batch.extend(sends.iter().filter_map(|(to, block)| circle.start_send(*to, block)));
    finish_all(circle, batch).await
}
