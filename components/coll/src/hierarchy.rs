//! The `hierarchy` component: a collective that spans hosts runs within each host, and among one leader of each.

use std::borrow::Cow;

use weft_plugin_api::{Buffer, Region};

use crate::blocks::{Blocks, Cuts};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::messages::symmetric;
use crate::places::{Levels, Roster};
use crate::{Reducer, Result, level};

/// The leaders of a rooted collective, where the root leads its own host.
struct Leaders<'a> {
    roster: Cow<'a, Roster>,
    /// The root's number among them.
    top: usize,
    /// The number of this host's leader among its ranks.
    here: usize,
}

impl<'a> Leaders<'a> {
    fn new(all: Circle<'_>, levels: &'a Levels, root: usize) -> Self {
        let host_of = |rank| all.comm.runtime.domain_of(all.comm.peer(all.member(rank)));
        let (mut roster, wanted) = (Cow::Borrowed(&levels.leaders), host_of(root));
        let top = (0..roster.size).position(|number| host_of(roster.at(number)) == wanted).unwrap_or(0);
        if roster.at(top) != root
            && let Some(ranks) = &mut roster.to_mut().listed
        {
            ranks[top] = root as u32;
        }
        let here = (0..levels.host.size).position(|number| levels.host.at(number) == roster.at(roster.rank));
        Self { roster, top, here: here.unwrap_or(0) }
    }
}

/// The circle of the leaders, if this rank is one.
fn among<'a>(all: Circle<'a>, leaders: &'a Roster) -> Option<Circle<'a>> {
    (leaders.at(leaders.rank) == all.rank).then(|| Circle::new(all.comm, leaders))
}

#[inline]
pub(crate) async fn barrier(all: Circle<'_>) -> Result {
    let Some(levels) = &all.comm.places.levels else { return level::barrier(all).await };
    Box::pin(async move {
        let (host, nothing) = (Circle::host(all.comm), Buffer::EMPTY);
        let everyone = (host.rank == 0).then(|| Blocks::listed(vec![Buffer::EMPTY; host.size]));
        level::gather(host, Some(&nothing), everyone.as_ref(), 0, Some(0)).await?;
        if let Some(leaders) = among(all, &levels.leaders) {
            level::barrier(leaders).await?;
        }
        level::bcast(host, &nothing, 0).await
    })
    .await
}

#[inline]
pub(crate) async fn bcast(all: Circle<'_>, data: &Buffer, root: usize) -> Result {
    let Some(levels) = &all.comm.places.levels else { return level::bcast(all, data, root).await };
    Box::pin(async move {
        let Leaders { roster, top, here } = Leaders::new(all, levels, root);
        if let Some(leaders) = among(all, &roster) {
            level::bcast(leaders, data, top).await?;
        }
        level::bcast(Circle::host(all.comm), data, here).await
    })
    .await
}

/// Hosts that interleave would change the order of the operands.
#[inline]
fn levels_for<'a>(all: Circle<'a>, by: &Reducer) -> Option<&'a Levels> {
    all.comm.places.levels.as_ref().filter(|levels| levels.in_runs || by.commutes)
}

/// `output` is present at the root.
#[inline]
pub(crate) async fn reduce(
    all: Circle<'_>,
    by: &Reducer,
    input: Region,
    output: Option<Region>,
    root: usize,
) -> Result {
    let Some(levels) = levels_for(all, by) else { return level::reduce(all, by, input, output, root).await };
    Box::pin(async move {
        let Leaders { roster, top, here } = Leaders::new(all, levels, root);
        let Some(leaders) = among(all, &roster) else {
            return level::reduce(Circle::host(all.comm), by, input, None, here).await;
        };
        let partial = output.map_or_else(|| all.scratch(input.len()), Ok)?;
        level::reduce(Circle::host(all.comm), by, input, Some(partial), here).await?;
        level::reduce(leaders, by, partial, output, top).await
    })
    .await
}

#[inline]
pub(crate) async fn allreduce(all: Circle<'_>, by: &Reducer, input: Region, output: Region) -> Result {
    let Some(levels) = levels_for(all, by) else { return level::allreduce(all, by, input, output).await };
    Box::pin(async move {
        let host = Circle::host(all.comm);
        level::reduce(host, by, input, (host.rank == 0).then_some(output), 0).await?;
        if let Some(leaders) = among(all, &levels.leaders) {
            level::allreduce(leaders, by, output, output).await?;
        }
        level::bcast(host, &output.into(), 0).await
    })
    .await
}

#[inline]
pub(crate) async fn allgather(all: Circle<'_>, own: Option<&Buffer>, blocks: &Blocks) -> Result {
    let Some(levels) = all.comm.places.levels.as_ref().filter(|levels| levels.in_runs) else {
        return level::allgather(all, own, blocks).await;
    };
    let complete = async |packed: Region, cuts: &Cuts| {
        let host = Circle::host(all.comm);
        let block = |rank: usize| Buffer::from(packed.cut(cuts.block(rank)));
        match among(all, &levels.leaders) {
            None => level::gather(host, Some(&block(all.rank)), None, 0, None).await?,
            Some(leaders) => {
                let here = Blocks::listed((0..host.size).map(|number| block(host.at(number))).collect());
                level::gather(host, None, Some(&here), 0, None).await?;
                let starts = (0..leaders.size).map(|number| cuts.start(leaders.at(number)));
                symmetric::allgather(leaders, packed, &Cuts::Listed(starts.chain([cuts.total()]).collect())).await?;
            }
        }
        level::bcast(host, &packed.into(), 0).await
    };
    Box::pin(level::allgather_packed(all, own, blocks, complete)).await
}
