//! Gives a collective among one [`Circle`] to the component that serves it: boards if it has them, else messages.
//!
//! The futures of the message algorithms are large, and are boxed so that a call on boards never pays for them.

use weft_plugin_api::{Buffer, Region};

use crate::blocks::{Blocks, Cuts};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::messages::{self, reduction, rooted, symmetric};
use crate::shm::{self, Readers, Session};
use crate::side::Side;
use crate::tuning::{Algorithm, Chooser};
use crate::{Reducer, Result};

#[inline]
pub(crate) async fn barrier(circle: Circle<'_>) -> Result {
    match Session::of(circle) {
        Some(session) => shm::barrier(session).await,
        None => Box::pin(symmetric::barrier(circle)).await,
    }
}

#[inline]
pub(crate) async fn bcast(circle: Circle<'_>, data: &Buffer, root: usize) -> Result {
    match Session::of(circle) {
        Some(session) => shm::bcast(session, data, root).await,
        None if circle.size == 1 => Ok(()),
        None => Box::pin(rooted::bcast(circle, data, root)).await,
    }
}

/// Whether blocks that are all `len` bytes are better passed on by other ranks.
#[inline]
pub(crate) fn is_relayed(circle: Circle<'_>, chooser: Chooser, len: usize) -> bool {
    circle.board().is_none() && circle.choose(chooser, len.saturating_mul(circle.size)) == Algorithm::Logarithmic
}

/// `len` is the size of every block, if all ranks know it.
#[inline]
async fn exchange(
    circle: Circle<'_>,
    readers: Readers,
    send: Side<'_>,
    receive: Side<'_>,
    len: Option<usize>,
) -> Result {
    match Session::of(circle).and_then(|session| Some((session, session.block_limit(readers)?))) {
        Some((session, limit)) if len.is_none_or(|len| len <= limit) => {
            shm::exchange(session, (readers, limit), send, receive).await
        }
        _ => Box::pin(messages::exchange(circle, send, receive)).await,
    }
}

#[inline]
pub(crate) async fn gather(
    circle: Circle<'_>,
    own: Option<&Buffer>,
    all: Option<&Blocks>,
    root: usize,
    len: Option<usize>,
) -> Result {
    match len.filter(|&len| is_relayed(circle, Chooser::Gather, len)) {
        Some(len) => Box::pin(rooted::gather_by_tree(circle, own, all, root, len)).await,
        None => exchange(circle, Readers::OfOneBlock, Side::one(root, own), Side::all(all), len).await,
    }
}

#[inline]
pub(crate) async fn scatter(
    circle: Circle<'_>,
    all: Option<&Blocks>,
    own: Option<&Buffer>,
    root: usize,
    len: Option<usize>,
) -> Result {
    match len.filter(|&len| is_relayed(circle, Chooser::Scatter, len)) {
        Some(len) => Box::pin(rooted::scatter_by_tree(circle, all, own, root, len)).await,
        None => exchange(circle, Readers::All, Side::all(all), Side::one(root, own), len).await,
    }
}

#[inline]
pub(crate) async fn alltoall(circle: Circle<'_>, send: &Blocks, receive: &Blocks) -> Result {
    match receive.regular_len().filter(|&len| is_relayed(circle, Chooser::Alltoall, len)) {
        Some(len) => Box::pin(symmetric::alltoall_by_relay(circle, send, receive, len)).await,
        None => exchange(circle, Readers::All, Side::All(send), Side::All(receive), receive.regular_len()).await,
    }
}

/// With `gathers`, the blocks to send are all the same one.
#[inline]
pub(crate) async fn neighbours(circle: Circle<'_>, send: &Blocks, receive: &Blocks, gathers: bool) -> Result {
    let (graph, readers) = (&circle.comm.graph, if gathers { Readers::OfOneBlock } else { Readers::Neighbours });
    let moved =
        exchange(circle, readers, Side::Along(&graph.outgoing, send), Side::Along(&graph.incoming, receive), None);
    moved.await?;
    graph.loops.iter().try_for_each(|&(from, to)| circle.copy_own(Some(send.block(from)), Some(receive.block(to))))
}

#[inline]
pub(crate) async fn allgather(circle: Circle<'_>, own: Option<&Buffer>, all: &Blocks) -> Result {
    match Session::of(circle) {
        Some(session) => shm::allgather(session, own, all).await,
        None => {
            Box::pin(allgather_packed(circle, own, all, async |packed, cuts| {
                symmetric::allgather(circle, packed, cuts).await
            }))
            .await
        }
    }
}

/// Has `complete` gather the blocks in packed form, where this rank's own is already in its place.
pub(crate) async fn allgather_packed(
    circle: Circle<'_>,
    own: Option<&Buffer>,
    all: &Blocks,
    complete: impl AsyncFnOnce(Region, &Cuts) -> Result,
) -> Result {
    let (cuts, in_place) = (all.cuts(), all.as_packed());
    let packed = in_place.map_or_else(|| circle.scratch(cuts.total()), Ok)?;
    let own = own.cloned().unwrap_or_else(|| all.block(circle.rank));
    circle.copy_own(Some(own), Some(packed.cut(cuts.block(circle.rank)).into()))?;
    complete(packed, &cuts).await?;
    if in_place.is_none() {
        all.unpack(&cuts, packed);
    }
    Ok(())
}

/// `output` is present at the root.
#[inline]
pub(crate) async fn reduce(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    root: usize,
) -> Result {
    match (Session::for_reduction(circle, by), output) {
        (Some(session), _) => shm::reduce(session, by, input, output, false).await,
        (None, Some(output)) if circle.size == 1 => by.fold(1, |_| input, output),
        (None, _) => Box::pin(reduction::reduce(circle, by, input, output, root)).await,
    }
}

#[inline]
pub(crate) async fn allreduce(circle: Circle<'_>, by: &Reducer, input: Region, output: Region) -> Result {
    match Session::for_reduction(circle, by) {
        Some(session) => shm::reduce(session, by, input, Some(output), true).await,
        None if circle.size == 1 => by.fold(1, |_| input, output),
        None => Box::pin(reduction::allreduce(circle, by, input, output)).await,
    }
}

/// `output` lies apart from `input`.
#[inline]
pub(crate) async fn reduce_scatter(
    circle: Circle<'_>,
    by: &Reducer,
    input: Region,
    cuts: &Cuts,
    output: Region,
) -> Result {
    match Session::for_reduction(circle, by) {
        Some(session) => shm::reduce_scatter(session, by, input, cuts, output).await,
        None if circle.size == 1 => by.fold(1, |_| input, output),
        None => Box::pin(reduction::reduce_scatter(circle, by, input, cuts, output)).await,
    }
}

#[inline]
pub(crate) async fn scan(circle: Circle<'_>, by: &Reducer, input: Region, output: Region, inclusive: bool) -> Result {
    match Session::for_reduction(circle, by) {
        Some(session) => shm::scan(session, by, input, output, inclusive).await,
        None => Box::pin(reduction::scan(circle, by, input, output, inclusive)).await,
    }
}
