//! What the command line asks for: which groups run, in which shapes, on which implementations and for how long.

use clap::ValueEnum;

use crate::{
    Result,
    groups::{GROUPS, Group, Pace, Shape, Timing},
    implementation::Mpi,
    options::Options,
};

/// These never yield, so each step of a crowded job costs them a time slice.
const SPINNERS: [Mpi; 2] = [Mpi::Mpich, Mpi::Mvapich];

/// What fills one table.
pub struct Plan {
    pub group: &'static Group,
    pub shape: Shape,
    pub mpis: Vec<Mpi>,
    pub pace: Pace,
    pub spinners_left_out: bool,
}

impl Plan {
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        let chosen = |group: &&Group| {
            let as_a_kind = if options.wide { group.target.is_none() } else { group.target.is_some() };
            let by_default = options.wide || options.groups.is_empty();
            options.all || (by_default && as_a_kind) || options.groups.iter().any(|name| name == group.name)
        };
        let mut plans = Vec::new();
        for group in GROUPS.iter().filter(chosen) {
            plans.extend(shapes(group, options)?.into_iter().map(|shape| Self::new(group, shape, options)));
        }
        plans.retain(|plan| !plan.mpis.is_empty());
        if plans.is_empty() {
            return Err("none of the chosen implementations can run the chosen groups".into());
        }
        Ok(plans)
    }

    fn new(group: &'static Group, shape: Shape, options: &Options) -> Self {
        let by_default = options.only.is_empty();
        let spinners_left_out =
            by_default && group.target.is_none() && group.timing == Timing::Cases && shape.ranks > 2;
        let mut mpis = if by_default { Mpi::value_variants() } else { &options.only }.to_vec();
        mpis.retain(|mpi| !group.unable.contains(mpi) && (group.has_limits || *mpi != Mpi::Bare));
        mpis.retain(|mpi| !(spinners_left_out && SPINNERS.contains(mpi)));
        // MVAPICH can garble its peers' addresses, and then calls hosts that are not the job's.
        mpis.retain(|&mpi| shape.hosts == 1 || mpi != Mpi::Mvapich);
        let pace = Pace {
            rounds: options.rounds.unwrap_or(group.pace.rounds),
            extra_rounds: options.extra_rounds.unwrap_or(group.pace.extra_rounds),
            millis: options.millis.unwrap_or(group.pace.millis),
        };
        Self { group, shape, mpis, pace, spinners_left_out }
    }

    pub fn title(&self) -> String {
        let (title, Shape { ranks, split, hosts }) = (self.group.title, self.shape);
        if !self.group.flexible {
            return title.into();
        }
        let hosts = if hosts > 1 { format!(" on {hosts} hosts") } else { String::new() };
        format!("{title}, {ranks} ranks{hosts}{}", if split { ", split" } else { "" })
    }
}

fn shapes(group: &Group, options: &Options) -> Result<Vec<Shape>> {
    let Options { split, hosts, .. } = *options;
    if options.ranks.is_empty() && !split && hosts == 1 {
        return Ok(group.shapes.to_vec());
    }
    if !group.flexible {
        let names: Vec<_> = GROUPS.iter().filter(|group| group.flexible).map(|group| group.name).collect();
        return Err(format!("--ranks, --split and --hosts are for {}, not {}", names.join(", "), group.name).into());
    }
    let usual = [group.shapes[0].ranks.next_multiple_of(hosts)];
    let counts = if options.ranks.is_empty() { &usual[..] } else { &options.ranks };
    if let Some(ranks) = counts.iter().find(|&&ranks| ranks % hosts != 0) {
        return Err(format!("{ranks} ranks cannot be shared equally by {hosts} hosts").into());
    }
    Ok(counts.iter().map(|&ranks| Shape { ranks, split, hosts }).collect())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn plans(arguments: &str) -> Result<Vec<Plan>> {
        Plan::all(&Options::parse_from(arguments.split(' ')))
    }

    #[test]
    fn wide_groups_run_only_when_asked_for() {
        assert!(plans("bench").unwrap().iter().all(|plan| plan.group.target.is_some()));
        assert!(plans("bench --wide").unwrap().iter().all(|plan| plan.group.target.is_none()));
        assert_eq!(plans("bench patterns").unwrap().iter().map(Plan::title).collect::<Vec<_>>(), ["Patterns"]);
    }

    #[test]
    fn a_wide_crowd_leaves_out_those_that_spin_unless_they_are_named() {
        let has_mpich = |arguments| plans(arguments).unwrap()[0].mpis.contains(&Mpi::Mpich);
        assert!(!has_mpich("bench senders"));
        assert!(["bench senders --ranks 2", "bench senders --only mpich", "bench crowded"].into_iter().all(has_mpich));
    }

    #[test]
    fn only_a_flexible_group_takes_another_shape() {
        let titles: Vec<_> =
            plans("bench senders --ranks 4,6 --split --hosts 2").unwrap().iter().map(Plan::title).collect();
        assert_eq!(titles, ["Many senders, 4 ranks on 2 hosts, split", "Many senders, 6 ranks on 2 hosts, split"]);
        assert!(plans("bench p2p --ranks 3").is_err() && plans("bench senders --ranks 2 --hosts 3").is_err());
    }
}
