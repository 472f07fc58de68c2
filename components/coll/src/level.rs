//! Gives a collective among one [`Circle`] to the component that serves it: boards if it has them, else messages.
//!
//! The futures of the message algorithms are large, and are boxed so that a call on boards never pays for them.

use weft_plugin_api::{Buffer, Region};

use crate::blocks::{Blocks, Cuts};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::messages::{self, reduction, rooted, symmetric};
use crate::route::Route;
use crate::shm::{self, Session};
use crate::tuning::{Algorithm, Chooser};
use crate::{Kind, Reducer, Result};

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
async fn exchange(circle: Circle<'_>, route: Route<'_>, len: Option<usize>) -> Result {
    match route.on_boards(circle, len) {
        Some(exchange) => exchange.perform().await,
        None => Box::pin(messages::exchange(circle, route.send, route.receive)).await,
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
        None => exchange(circle, Route::gather(own, all, root), len).await,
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
        None => exchange(circle, Route::scatter(all, own, root), len).await,
    }
}

#[inline]
pub(crate) async fn alltoall(circle: Circle<'_>, send: &Blocks, receive: &Blocks) -> Result {
    match receive.regular_len().filter(|&len| is_relayed(circle, Chooser::Alltoall, len)) {
        Some(len) => Box::pin(symmetric::alltoall_by_relay(circle, send, receive, len)).await,
        None => exchange(circle, Route::alltoall(send, receive), receive.regular_len()).await,
    }
}

#[inline]
pub(crate) async fn neighbours(circle: Circle<'_>, kind: Kind, send: &Blocks, receive: &Blocks) -> Result {
    exchange(circle, Route::along(&circle.comm.graph, kind, send, receive), None).await?;
    circle.copy_loops(send, receive)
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
