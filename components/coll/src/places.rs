//! Where a group's ranks run. Every rank works out the same, without communication.
//!
//! A host is a set of ranks that share memory.

use std::cell::OnceCell;
use std::collections::HashMap;

use weft_runtime::{Runtime, Team};

/// Some ranks of a communicator, numbered from 0.
#[derive(Clone, Default)]
pub(crate) struct Roster {
    /// This process's number.
    pub rank: usize,
    pub size: usize,
    /// Their ranks in the communicator, unless they are a whole group.
    pub listed: Option<Vec<u32>>,
    /// Whether they are an intercommunicator's remote group. `rank` is then of the local one.
    pub remote: bool,
    /// Whether they are the group's ranks on this host.
    pub on_host: bool,
    /// Whether all of them know that they outnumber their cores.
    pub crowded: bool,
}

impl Roster {
    pub fn of(ranks: Vec<u32>, rank: usize) -> Self {
        Self { rank, size: ranks.len(), listed: Some(ranks), ..Self::default() }
    }

    /// The rank in the communicator.
    #[inline]
    pub fn at(&self, number: usize) -> usize {
        self.listed.as_ref().map_or(number, |ranks| ranks[number] as usize)
    }
}

pub(crate) struct Places {
    pub whole: Roster,
    /// Absent on one host, and where no two ranks share one.
    pub levels: Option<Levels>,
}

pub(crate) struct Levels {
    pub host: Roster,
    /// The first rank on each host, in rising order. Its `rank` is the number of this host, whoever leads it.
    pub leaders: Roster,
    /// Whether each host has a run of consecutive ranks.
    pub in_runs: bool,
    /// The most ranks on any host.
    pub widest: usize,
    /// Made when first needed, since it grows with the group.
    hosts: OnceCell<Vec<Vec<u32>>>,
}

impl Places {
    pub fn new(runtime: &Runtime, team: &Team, two_levels: bool) -> Self {
        let (job, size) = (runtime.job(), team.members.len());
        // Each job counts only its own ranks against the cores.
        let crowded = job.crowded && team.members.iter().all(|peer| peer.0 < job.size);
        let on_host = team.members.iter().all(|peer| runtime.shares_memory(peer));
        let levels = (two_levels && !on_host).then(|| Levels::new(runtime, team, crowded));
        Self {
            whole: Roster { rank: team.rank, size, on_host, crowded: crowded && on_host, ..Roster::default() },
            levels: levels.filter(|levels| levels.leaders.size < size),
        }
    }

    /// The ranks that may share boards with this one, if they are `on_host`.
    pub fn host(&self) -> &Roster {
        self.levels.as_ref().map_or(&self.whole, |levels| &levels.host)
    }
}

impl Levels {
    fn new(runtime: &Runtime, team: &Team, crowded: bool) -> Self {
        let (mut here, mut leaders, mut numbers, mut in_runs) = (Vec::new(), Vec::new(), HashMap::new(), true);
        let mut sizes = Vec::new();
        for (peer, rank) in team.members.iter().zip(0..) {
            let number = *numbers.entry(runtime.domain_of(peer)).or_insert_with(|| {
                leaders.push(rank);
                sizes.push(0);
                leaders.len() - 1
            });
            sizes[number] += 1;
            in_runs &= number + 1 == leaders.len();
            here.extend(runtime.shares_memory(peer).then_some(rank));
        }
        let place = here.partition_point(|rank| (*rank as usize) < team.rank);
        Self {
            host: Roster { on_host: true, crowded, ..Roster::of(here, place) },
            leaders: Roster::of(leaders, numbers[&runtime.domain_of(runtime.me())]),
            in_runs,
            widest: sizes.into_iter().max().unwrap_or(1),
            hosts: OnceCell::new(),
        }
    }

    /// The ranks on each host, in the order of the leaders.
    pub fn hosts(&self, runtime: &Runtime, team: &Team) -> &[Vec<u32>] {
        self.hosts.get_or_init(|| {
            let mut hosts = HashMap::<_, Vec<u32>>::new();
            for (peer, rank) in team.members.iter().zip(0..) {
                hosts.entry(runtime.domain_of(peer)).or_default().push(rank);
            }
            let mut hosts: Vec<_> = hosts.into_values().collect();
            hosts.sort_unstable();
            hosts
        })
    }
}
