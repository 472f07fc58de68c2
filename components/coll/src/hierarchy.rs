//! The `hierarchy` component: a collective that spans hosts runs within each host, and among one leader of each.

mod blocks;

use std::borrow::Cow;

use weft_plugin_api::{Buffer, Region};

pub(crate) use self::blocks::{alltoall, gather, scatter};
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
        let everyone = (host.rank == 0).then(|| Blocks::repeated(Buffer::EMPTY, host.size));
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

/// `output` lies apart from `input`.
#[inline]
pub(crate) async fn reduce_scatter(
    all: Circle<'_>,
    by: &Reducer,
    input: Region,
    cuts: &Cuts,
    output: Region,
) -> Result {
    let Some(levels) = levels_for(all, by) else { return level::reduce_scatter(all, by, input, cuts, output).await };
    Box::pin(async move {
        let (host, len_of) = (Circle::host(all.comm), |rank: usize| cuts.block(rank).len());
        let partial = (host.rank == 0).then(|| all.scratch(input.len())).transpose()?;
        level::reduce(host, by, input, partial, 0).await?;
        let mut shares = None;
        if let Some((leaders, mut partial)) = among(all, &levels.leaders).zip(partial) {
            let by_host = ByHost::new(all, levels, len_of);
            if !levels.in_runs {
                let sorted = all.scratch(input.len())?;
                by_host.sort(&Blocks::of_cuts(partial, cuts)).pack(&by_host.ranks, sorted);
                partial = sorted;
            }
            let here = all.scratch(by_host.hosts.block(leaders.rank).len())?;
            level::reduce_scatter(leaders, by, partial, &by_host.hosts, here).await?;
            shares = Some(Blocks::of_cuts(here, &Cuts::of_lens((0..host.size).map(|number| len_of(host.at(number))))));
        }
        level::scatter(host, shares.as_ref(), Some(&output.into()), 0, None).await
    })
    .await
}

/// Scans each host. Its last rank then has the host's total, adds those of the hosts before it, and tells the next host.
/// A short vector thus passes only upwards, and the lower ranks run ahead.
#[inline]
pub(crate) async fn scan(all: Circle<'_>, by: &Reducer, input: Region, output: Region, inclusive: bool) -> Result {
    let Some(levels) = all.comm.places.levels.as_ref().filter(|levels| levels.in_runs) else {
        return level::scan(all, by, input, output, inclusive).await;
    };
    Box::pin(async move {
        let (host, firsts) = (Circle::host(all.comm), &levels.leaders);
        let (tells, has_output) = (host.rank + 1 == host.size && all.rank + 1 < all.size, inclusive || host.rank > 0);
        let total = tells.then(|| all.scratch(input.len())).transpose()?;
        total.filter(|_| !inclusive).inspect(|total| total.copy_from(input));
        level::scan(host, by, input, output, inclusive).await?;
        let mut telling = None;
        if let Some(total) = total {
            if !inclusive && has_output {
                by.combine(output, total, total)?;
            }
            let lasts = Roster::of((1..firsts.size).map(|number| firsts.at(number) as u32 - 1).collect(), firsts.rank);
            level::scan(Circle::new(all.comm, &lasts), by, if inclusive { output } else { total }, total, true).await?;
            telling = all.start_send(all.rank + 1, &total.into());
        }
        if firsts.rank > 0 {
            let before = all.scratch(input.len())?;
            if host.rank == 0 {
                all.receive(all.rank - 1, &before.into()).await?;
            }
            level::bcast(host, &before.into(), 0).await?;
            if has_output { by.combine(before, output, output)? } else { output.copy_from(before) }
        }
        match telling {
            Some(pending) => all.finish(pending).await,
            None => Ok(()),
        }
    })
    .await
}

/// Blocks that are packed host by host.
struct ByHost {
    /// The ranks in that order.
    roster: Roster,
    ranks: Cuts,
    hosts: Cuts,
}

impl ByHost {
    fn new(all: Circle<'_>, levels: &Levels, len_of: impl Fn(usize) -> usize) -> Self {
        let (hosts, len_of) = (levels.hosts(&all.comm.runtime, &all.comm.team), |rank: &u32| len_of(*rank as usize));
        let before: usize = hosts[..levels.leaders.rank].iter().map(Vec::len).sum();
        Self {
            roster: Roster::of(hosts.concat(), before + levels.host.rank),
            ranks: Cuts::of_lens(hosts.iter().flatten().map(len_of)),
            hosts: Cuts::of_lens(hosts.iter().map(|ranks| ranks.iter().map(len_of).sum())),
        }
    }

    fn sort(&self, blocks: &Blocks) -> Blocks {
        Blocks::listed((0..self.roster.size).map(|number| blocks.block(self.roster.at(number))).collect())
    }
}

#[inline]
pub(crate) async fn allgather(all: Circle<'_>, own: Option<&Buffer>, blocks: &Blocks) -> Result {
    let Some(levels) = &all.comm.places.levels else { return level::allgather(all, own, blocks).await };
    Box::pin(async move {
        let (host, by_host) = (Circle::host(all.comm), ByHost::new(all, levels, |rank| blocks.block(rank).len()));
        let complete = async |packed: Region, cuts: &Cuts| {
            let block = |number: usize| Buffer::from(packed.cut(cuts.block(by_host.roster.rank + number)));
            match among(all, &levels.leaders) {
                None => level::gather(host, Some(&block(0)), None, 0, None).await?,
                Some(leaders) => {
                    level::gather(host, None, Some(&Blocks::listed((0..host.size).map(block).collect())), 0, None)
                        .await?;
                    symmetric::allgather(leaders, packed, &by_host.hosts).await?;
                }
            }
            level::bcast(host, &packed.into(), 0).await
        };
        let sorted = if levels.in_runs { Cow::Borrowed(blocks) } else { Cow::Owned(by_host.sort(blocks)) };
        level::allgather_packed(Circle::new(all.comm, &by_host.roster), own, &sorted, complete).await
    })
    .await
}
