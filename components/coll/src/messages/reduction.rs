//! Reductions. All follow the tree of [`crate::order`], so none needs an operation that commutes.
//!
//! An output is the input itself or lies apart from it.

use weft_plugin_api::Region;

use super::symmetric::{self, doubling};
use super::{Batch, exchange, finish_all, rooted};
use crate::Result;
use crate::blocks::{Blocks, Cuts, Side, pieces};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::order::Seats;
use crate::reducer::Reducer;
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
        Algorithm::Bandwidth => reduce_by_shares(circle, by, input, output, Some(root)).await,
    }
}

pub(crate) async fn allreduce(circle: Circle<'_>, by: &Reducer, input: Region, output: Region) -> Result {
    match circle.choose(Chooser::Allreduce, input.len()) {
        Algorithm::Flat => {
            reduce_flat(circle, by, input, (circle.rank == 0).then_some(output), 0).await?;
            rooted::bcast_flat(circle, &output.into(), 0).await
        }
        Algorithm::Logarithmic => allreduce_by_doubling(circle, by, input, output).await,
        Algorithm::Bandwidth => reduce_by_shares(circle, by, input, Some(output), None).await,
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
    if circle.choose(Chooser::ReduceScatter, input.len()) != Algorithm::Logarithmic {
        return reduce_own_share(circle, by, input, cuts, output, circle.scratch(circle.size * output.len())?).await;
    }
    let whole = circle.scratch(input.len())?;
    allreduce_by_doubling(circle, by, input, whole).await?;
    output.copy_from(whole.cut(cuts.block(circle.rank)));
    Ok(())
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

/// The result goes to `root`, or to everyone.
async fn reduce_by_shares(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    root: Option<usize>,
) -> Result {
    let segment = (circle.tuning().segment.next_multiple_of(by.element())).min(input.len());
    let widest = Cuts::shares(segment, by.element(), circle.size).block(0).len();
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

async fn allreduce_by_doubling(circle: Circle<'_>, by: &Reducer, input: Region, output: Region) -> Result {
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
    for peer in doubling(seats.number).map(|bit| seats.ranks(seat ^ bit).start) {
        circle.swap(peer, &partial.into(), peer, &incoming.into()).await?;
        merge(circle, by, peer, partial, incoming, output)?;
        partial = output;
    }
    match guest {
        Some(guest) => circle.send(guest, &output.into()).await,
        None => Ok(()),
    }
}

/// An exclusive scan moves every input one rank up, and then scans the ranks from 1 on.
pub(crate) async fn scan(circle: Circle<'_>, by: &Reducer, input: Region, output: Region, inclusive: bool) -> Result {
    let (first, incoming) = (usize::from(!inclusive), circle.scratch(input.len())?);
    let shift = async |distance: usize, lowest: usize, outgoing: Region| {
        let from = circle.rank.checked_sub(distance).filter(|from| *from >= lowest);
        let mut batch: Batch = from.map(|from| circle.start_receive(from, &incoming.into())).into_iter().collect();
        if circle.rank + distance < circle.size {
            batch.extend(circle.start_send(circle.rank + distance, &outgoing.into()));
        }
        finish_all(circle, batch).await.map(|()| from.is_some())
    };
    if inclusive {
        output.copy_from(input);
    } else if shift(1, 0, input).await? {
        output.copy_from(incoming);
    } else {
        return Ok(());
    }
    for distance in doubling(circle.size - first) {
        if shift(distance, first, output).await? {
            by.combine(incoming, output, output)?;
        }
    }
    Ok(())
}
