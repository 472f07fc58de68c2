//! The `hierarchy` component: a collective that spans hosts runs within each host, and among one leader of each.
//!
//! A host is a set of ranks that share memory.

use std::borrow::Cow;
use std::collections::HashMap;

use weft_plugin_api::{Buffer, Region};
use weft_runtime::{Runtime, Team};

use crate::blocks::{Blocks, Cuts};
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::messages::symmetric;
use crate::{Reducer, Result, level};

/// Where a group's ranks run. Every rank works out the same, without communication.
pub(crate) struct Places {
    size: usize,
    one_host: bool,
    levels: Option<Levels>,
    /// Whether this host is crowded, as far as all of the group's ranks on it know.
    pub crowded: bool,
}

pub(crate) struct Levels {
    /// The ranks on this host, and this one's place among them.
    pub here: Vec<u32>,
    pub place: usize,
    /// The first rank on each host, in rising order, and the place of this host's.
    leaders: Vec<u32>,
    host: usize,
    /// Whether each host has a run of consecutive ranks.
    in_runs: bool,
}

impl Places {
    pub fn new(runtime: &Runtime, team: &Team, two_levels: bool) -> Self {
        let (job, size) = (runtime.job(), team.members.len());
        let one_job = team.members.iter().all(|peer| peer.0 < job.size);
        let one_host = team.members.iter().all(|peer| runtime.shares_memory(peer));
        let levels = (two_levels && !one_host).then(|| Levels::new(runtime, team));
        Self {
            size,
            one_host,
            levels: levels.filter(|levels| levels.leaders.len() < size),
            crowded: one_job && job.crowded,
        }
    }

    #[inline]
    pub fn is_one_host(&self) -> bool {
        self.one_host
    }

    #[inline]
    pub fn levels(&self) -> Option<&Levels> {
        self.levels.as_ref()
    }

    /// Whether some algorithm runs among this rank and others of its host alone.
    pub fn has_neighbours(&self) -> bool {
        self.levels().map_or(self.one_host && self.size > 1, |levels| levels.here.len() > 1)
    }
}

impl Levels {
    fn new(runtime: &Runtime, team: &Team) -> Self {
        let mut levels = Self { here: Vec::new(), place: 0, leaders: Vec::new(), host: 0, in_runs: true };
        let mut numbers = HashMap::new();
        for (peer, rank) in team.members.iter().zip(0..) {
            let host = runtime.domain_of(peer);
            let number = *numbers.entry(host).or_insert_with(|| {
                levels.leaders.push(rank);
                levels.leaders.len() - 1
            });
            levels.in_runs &= number + 1 == levels.leaders.len();
            if runtime.shares_memory(peer) {
                levels.host = number;
                levels.here.push(rank);
            }
        }
        levels.place = levels.here.partition_point(|rank| (*rank as usize) < team.rank);
        levels
    }

    /// The leaders of a rooted collective, where the root leads its own host.
    fn led_by(&self, all: Circle<'_>, root: usize) -> Leaders<'_> {
        let host_of = |rank| all.comm.runtime.domain_of(all.comm.peer(all.member(rank)));
        let top = self.leaders.iter().position(|leader| host_of(*leader as usize) == host_of(root)).unwrap_or(0);
        let mut ranks = Cow::from(&self.leaders);
        if ranks[top] as usize != root {
            ranks.to_mut()[top] = root as u32;
        }
        let here = self.here.partition_point(|rank| *rank < ranks[self.host]);
        Leaders { ranks, top, here }
    }

    fn among<'a>(&self, all: Circle<'a>, leaders: &'a [u32]) -> Option<Circle<'a>> {
        (leaders[self.host] as usize == all.rank).then(|| Circle::listed(all.comm, leaders, self.host))
    }
}

struct Leaders<'a> {
    ranks: Cow<'a, [u32]>,
    /// The root's place among them.
    top: usize,
    /// The place of this host's leader among its ranks.
    here: usize,
}

#[inline]
pub(crate) async fn barrier(all: Circle<'_>) -> Result {
    let Some(levels) = all.comm.places.levels() else { return level::barrier(all).await };
    Box::pin(async move {
        let (host, nothing) = (Circle::host(all.comm), Buffer::EMPTY);
        let everyone = (host.rank == 0).then(|| Blocks::listed(vec![Buffer::EMPTY; host.size]));
        level::gather(host, Some(&nothing), everyone.as_ref(), 0, Some(0)).await?;
        if let Some(leaders) = levels.among(all, &levels.leaders) {
            level::barrier(leaders).await?;
        }
        level::bcast(host, &nothing, 0).await
    })
    .await
}

#[inline]
pub(crate) async fn bcast(all: Circle<'_>, data: &Buffer, root: usize) -> Result {
    let Some(levels) = all.comm.places.levels() else { return level::bcast(all, data, root).await };
    Box::pin(async move {
        let Leaders { ranks, top, here } = levels.led_by(all, root);
        if let Some(leaders) = levels.among(all, &ranks) {
            level::bcast(leaders, data, top).await?;
        }
        level::bcast(Circle::host(all.comm), data, here).await
    })
    .await
}

/// Hosts that interleave would change the order of the operands.
#[inline]
fn levels_for<'a>(all: Circle<'a>, by: &Reducer) -> Option<&'a Levels> {
    all.comm.places.levels().filter(|levels| levels.in_runs || by.commutes)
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
        let Leaders { ranks, top, here } = levels.led_by(all, root);
        let Some(leaders) = levels.among(all, &ranks) else {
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
        if let Some(leaders) = levels.among(all, &levels.leaders) {
            level::allreduce(leaders, by, output, output).await?;
        }
        level::bcast(host, &output.into(), 0).await
    })
    .await
}

#[inline]
pub(crate) async fn allgather(all: Circle<'_>, own: Option<&Buffer>, blocks: &Blocks) -> Result {
    let Some(levels) = all.comm.places.levels().filter(|levels| levels.in_runs) else {
        return level::allgather(all, own, blocks).await;
    };
    let complete = async |packed: Region, cuts: &Cuts| {
        let host = Circle::host(all.comm);
        let block = |rank: usize| Buffer::from(packed.cut(cuts.block(rank)));
        match levels.among(all, &levels.leaders) {
            None => level::gather(host, Some(&block(all.rank)), None, 0, None).await?,
            Some(leaders) => {
                let here = Blocks::listed(levels.here.iter().map(|rank| block(*rank as usize)).collect());
                level::gather(host, None, Some(&here), 0, None).await?;
                let starts = levels.leaders.iter().map(|leader| cuts.start(*leader as usize));
                symmetric::allgather(leaders, packed, &Cuts::Listed(starts.chain([cuts.total()]).collect())).await?;
            }
        }
        level::bcast(host, &packed.into(), 0).await
    };
    Box::pin(level::allgather_packed(all, own, blocks, complete)).await
}
