//! Reductions. All follow the tree of [`crate::order`], so none needs an operation that commutes.
//!
//! An output is the input itself or lies apart from it.

use weft_plugin_api::Region;

pub(crate) use super::scan::scan;
use super::{exchange, recut, rooted, symmetric};
use crate::Result;
use crate::blocks::{Blocks, Cuts, pieces};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::order::{Seats, doubling};
use crate::reducer::Reducer;
use crate::side::Side;
use crate::tuning::{Algorithm, Chooser};

/// `output` is present at the root.
pub(crate) async fn reduce(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    root: usize,
) -> Result {
    match circle.choose(Chooser::Reduce, input.len()) {
        Algorithm::Flat => reduce_flat(circle, by, input, output, root).await,
        Algorithm::Logarithmic => reduce_by_tree(circle, by, input, output, root).await,
        Algorithm::Halving => {
            let total = output.map_or_else(|| circle.scratch(input.len()), Ok)?;
            allreduce_by_doubling(circle, by, input, total, Algorithm::Halving).await
        }
        Algorithm::Bandwidth => reduce_by_shares(circle, by, input, output, Some(root)).await,
    }
}

pub(crate) async fn allreduce(circle: Circle<'_>, by: &Reducer, input: Region, output: Region) -> Result {
    match circle.choose(Chooser::Allreduce, input.len()) {
        Algorithm::Flat => {
            reduce_flat(circle, by, input, (circle.rank == 0).then_some(output), 0).await?;
            rooted::bcast_flat(circle, &output.into(), 0).await
        }
        Algorithm::Bandwidth => reduce_by_shares(circle, by, input, Some(output), None).await,
        algorithm => allreduce_by_doubling(circle, by, input, output, algorithm).await,
    }
}

/// `output` lies apart from `input`.
pub(crate) async fn reduce_scatter(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    cuts: &Cuts,
    output: Region,
) -> Result {
    let reduce_into = async |cuts: &Cuts, share: Region| {
        reduce_own_share(circle, by, input, cuts, share, circle.scratch(circle.size * share.len())?).await
    };
    match circle.choose(Chooser::ReduceScatter, input.len()) {
        // The rank with the long block would receive it, and need room for it, from every rank.
        Algorithm::Bandwidth if cuts.is_lopsided() => {
            let even = Cuts::shares(input.len(), by.element(), circle.size);
            let share = circle.scratch(even.block(circle.rank).len())?;
            reduce_into(&even, share).await?;
            recut(circle, (&even, share), (cuts, output)).await
        }
        Algorithm::Flat | Algorithm::Bandwidth => reduce_into(cuts, output).await,
        algorithm => {
            let whole = circle.scratch(input.len())?;
            allreduce_by_doubling(circle, by, input, whole, algorithm).await?;
            output.copy_from(whole.cut(cuts.block(circle.rank)));
            Ok(())
        }
    }
}

async fn reduce_flat(circle: Circle<'_>, by: &Reducer, input: Region, output: Option<Region>, root: usize) -> Result {
    let Some(output) = output else { return circle.send(root, &input.into()).await };
    collect_and_fold(circle, by, Side::Nobody, input, output, circle.scratch(circle.size * input.len())?).await
}

/// Sends each rank its share of `input`, and reduces the shares that come in.
async fn reduce_own_share(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    cuts: &Cuts,
    output: Region,
    room: Region,
) -> Result {
    let own = input.cut(cuts.block(circle.rank));
    collect_and_fold(circle, by, Side::All(&Blocks::of_cuts(input, cuts)), own, output, room).await
}

async fn collect_and_fold(
    circle: Circle<'_>,
    by: &Reducer,
    send: Side<'_>,
    own: Region,
    output: Region,
    room: Region,
) -> Result {
    let part = |rank: usize| if rank == circle.rank { own } else { room.cut(rank * own.len()..(rank + 1) * own.len()) };
    let parts = Blocks::listed((0..circle.size).map(|rank| part(rank).into()).collect());
    exchange(circle, send, Side::All(&parts)).await?;
    by.fold(circle.size, part, output)
}

/// How much of a vector of `len` bytes is cut into shares at a time, and the longest such share.
pub(super) fn segment_and_share(circle: Circle<'_>, by: &Reducer, len: usize) -> (usize, usize) {
    let most = circle.tuning().segment.max(circle.tuning().least_share.saturating_mul(circle.size));
    let segment = most.min(len).next_multiple_of(by.element());
    (segment, Cuts::shares(segment, by.element(), circle.size).block(0).len())
}

/// The result goes to `root`, or to everyone.
async fn reduce_by_shares(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    root: Option<usize>,
) -> Result {
    let (segment, widest) = segment_and_share(circle, by, input.len());
    let (room, own) =
        (circle.scratch(circle.size * widest)?, circle.scratch(if output.is_some() { 0 } else { widest })?);
    for piece in pieces(input.len(), segment) {
        let cuts = Cuts::shares(piece.len(), by.element(), circle.size);
        let (mine, output) = (cuts.block(circle.rank), output.map(|output| output.cut(piece.clone())));
        let share = output.map_or_else(|| own.cut(0..mine.len()), |output| output.cut(mine.clone()));
        reduce_own_share(circle, by, input.cut(piece), &cuts, share, room).await?;
        match (output, root) {
            (Some(output), None) => symmetric::ring(circle, output, &cuts, None).await?,
            (Some(output), Some(root)) => symmetric::gather_in_place(circle, output, &cuts, root).await?,
            (None, root) => circle.send(root.unwrap_or_default(), &share.into()).await?,
        }
    }
    Ok(())
}

/// Combines a rank's partial result with that of `peer`, on the side where the peer stands.
fn merge(circle: Circle<'_>, by: &Reducer, peer: usize, mine: Region, theirs: Region, output: Region) -> Result {
    if peer < circle.rank { by.combine(theirs, mine, output) } else { by.combine(mine, theirs, output) }
}

async fn reduce_by_tree(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    root: usize,
) -> Result {
    let path = Seats::new(circle.size).path(circle.rank, root);
    let needed = if path.iter().any(|edge| edge.leads) { input.len() } else { 0 };
    let (incoming, total) = (circle.scratch(needed)?, output.map_or_else(|| circle.scratch(needed), Ok)?);
    let mut partial = input;
    for edge in path.iter().rev() {
        if edge.leads {
            circle.receive(edge.peer, &incoming.into()).await?;
            merge(circle, by, edge.peer, partial, incoming, total)?;
            partial = total;
        } else {
            circle.send(edge.peer, &partial.into()).await?;
        }
    }
    Ok(())
}

/// With [`Algorithm::Halving`], each of a pair goes on with half of what they had, and the way back joins the halves.
async fn allreduce_by_doubling(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    output: Region,
    algorithm: Algorithm,
) -> Result {
    let seats = Seats::new(circle.size);
    let seat = seats.of(circle.rank);
    let sharers = seats.ranks(seat);
    if circle.rank != sharers.start {
        circle.send(sharers.start, &input.into()).await?;
        return circle.receive(sharers.start, &output.into()).await;
    }
    let (guest, incoming) = (sharers.clone().nth(1), circle.scratch(input.len())?);
    let mut partial = input;
    if let Some(guest) = guest {
        circle.receive(guest, &incoming.into()).await?;
        by.combine(input, incoming, output)?;
        partial = output;
    }
    let (mut total, mut way_back) = (output, Vec::new());
    for peer in doubling(seats.number).map(|bit| seats.ranks(seat ^ bit).start) {
        let (mut kept, mut given) = (0..total.len(), 0..total.len());
        if algorithm == Algorithm::Halving {
            let (halves, side) = (Cuts::shares(total.len(), by.element(), 2), usize::from(peer < circle.rank));
            (kept, given) = (halves.block(side), halves.block(1 - side));
            way_back.push((peer, total.cut(kept.clone()), total.cut(given.clone())));
        }
        let theirs = incoming.cut(0..kept.len());
        circle.swap(peer, &partial.cut(given).into(), peer, &theirs.into()).await?;
        total = total.cut(kept.clone());
        merge(circle, by, peer, partial.cut(kept), theirs, total)?;
        partial = total;
    }
    for (peer, kept, given) in way_back.into_iter().rev() {
        circle.swap(peer, &kept.into(), peer, &given.into()).await?;
    }
    match guest {
        Some(guest) => circle.send(guest, &output.into()).await,
        None => Ok(()),
    }
}
