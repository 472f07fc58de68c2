//! Where a job's ranks run, and lists of processes, in forms whose size follows their regularity and not their length.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::HostId;
use crate::wire::Name;

/// The host of each rank. A job dealt evenly to its hosts, in blocks or in turn, takes one entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    size: u32,
    deals: Vec<Deal>,
}

/// From `first_rank` on, `hosts` consecutive hosts get `each` ranks in turn, round after round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Deal {
    first_rank: u32,
    first_host: HostId,
    hosts: NonZeroU32,
    each: NonZeroU32,
}

impl Deal {
    fn host_of(&self, rank: u32) -> HostId {
        self.first_host.wrapping_add(rank.wrapping_sub(self.first_rank) / self.each % self.hosts)
    }
}

impl Layout {
    /// Takes the host of each rank.
    pub fn new(hosts: &[HostId]) -> Self {
        let at_least_one = |count: usize| NonZeroU32::new(count as u32).unwrap_or(NonZeroU32::MIN);
        let mut deals = Vec::new();
        let mut rank = 0;
        while let Some(&first_host) = hosts.get(rank) {
            let rest = &hosts[rank..];
            let each = rest.iter().take_while(|&&host| host == first_host).count();
            let turns = rest.chunks(each).zip(0..);
            let span = turns.take_while(|(turn, n)| turn.iter().all(|&h| h == first_host.wrapping_add(*n))).count();
            let deal =
                Deal { first_rank: rank as u32, first_host, hosts: at_least_one(span), each: at_least_one(each) };
            rank += rest.iter().zip(deal.first_rank..).take_while(|&(&host, rank)| host == deal.host_of(rank)).count();
            deals.push(deal);
        }
        Self { size: hosts.len() as u32, deals }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn host_of(&self, rank: u32) -> Option<HostId> {
        let deal = self.deals.partition_point(|deal| deal.first_rank <= rank).checked_sub(1)?;
        (rank < self.size).then(|| self.deals[deal].host_of(rank))
    }

    /// The host of each rank, in order.
    pub fn hosts(&self) -> impl Iterator<Item = HostId> {
        (0..self.size).filter_map(|rank| self.host_of(rank))
    }

    pub fn ranks_on(&self, host: HostId) -> impl Iterator<Item = u32> {
        (0..self.size).filter(move |&rank| self.host_of(rank) == Some(host))
    }
}

/// An ordered list of processes, as runs of consecutive ranks. Equal lists have equal rosters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Roster(Vec<(Name, u32)>);

impl Roster {
    pub fn whole(job: u32, size: u32) -> Self {
        Self(vec![(Name { job, rank: 0 }, size)])
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|&(_, count)| count as usize).sum()
    }

    /// Each run's first process, and the name after its last.
    pub fn runs(&self) -> impl Iterator<Item = std::ops::Range<Name>> {
        self.0.iter().map(|&(first, count)| first..Name { rank: first.rank.saturating_add(count), ..first })
    }

    pub fn iter(&self) -> impl Iterator<Item = Name> {
        self.runs().flat_map(|run| (run.start.rank..run.end.rank).map(move |rank| Name { rank, ..run.start }))
    }

    /// Each job once.
    pub fn jobs(&self) -> Vec<u32> {
        let jobs: std::collections::BTreeSet<u32> = self.0.iter().map(|(first, _)| first.job).collect();
        jobs.into_iter().collect()
    }

    pub fn index_of(&self, process: Name) -> Option<u32> {
        let mut before = 0;
        for run in self.runs() {
            if run.contains(&process) {
                return Some(before + process.rank - run.start.rank);
            }
            before += run.end.rank - run.start.rank;
        }
        None
    }
}

impl FromIterator<Name> for Roster {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        let mut runs: Vec<(Name, u32)> = Vec::new();
        for name in names {
            match runs.last_mut() {
                Some((first, count)) if first.job == name.job && first.rank + *count == name.rank => *count += 1,
                _ => runs.push((name, 1)),
            }
        }
        Self(runs)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_regular_job_of_any_size_takes_one_entry() {
        let blocks: Vec<_> = (0..100_000).map(|rank| 7 + rank / 128).collect();
        let turns: Vec<_> = (0..100_000).map(|rank| 7 + rank % 782).collect();
        assert_eq!(Layout::new(&blocks).deals.len(), 1);
        assert_eq!(Layout::new(&turns).deals.len(), 1);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_layout_gives_back_every_host(hosts in prop::collection::vec(0..4u32, 0..40)) {
            let layout = Layout::new(&hosts);
            prop_assert_eq!(layout.host_of(hosts.len() as u32), None);
            prop_assert_eq!(layout.hosts().collect::<Vec<_>>(), hosts);
        }

        #[test]
        fn a_roster_gives_back_every_name(names in prop::collection::vec((0..2u32, 0..6u32), 0..20)) {
            let names: Vec<_> = names.into_iter().map(|(job, rank)| Name { job, rank }).collect();
            let roster: Roster = names.iter().copied().collect();
            for name in &names {
                prop_assert_eq!(roster.index_of(*name), names.iter().position(|n| n == name).map(|i| i as u32));
            }
            prop_assert_eq!(roster.iter().collect::<Vec<_>>(), names);
        }
    }
}
