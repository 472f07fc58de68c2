//! The command line.

use std::path::PathBuf;

use clap::{Parser, builder::PossibleValuesParser};

use crate::{compare::Placement, groups::GROUPS, implementation::Mpi};

/// Times Weft beside other MPI implementations, and prints a Markdown table.
#[derive(Parser)]
#[command(name = "scripts/bench")]
pub struct Options {
    /// The groups to run [default: the headline ones, from p2p to start]
    #[arg(value_parser = PossibleValuesParser::new(GROUPS.iter().map(|group| group.name)))]
    pub groups: Vec<String>,
    /// Run the wide groups, from every-collective on, in place of the headline ones
    #[arg(long)]
    pub wide: bool,
    /// Run both the headline groups and the wide ones
    #[arg(long, conflicts_with_all = ["wide", "groups"])]
    pub all: bool,
    /// Run with each of these numbers of ranks, such as 2,3,5,8,32
    #[arg(long, value_delimiter = ',', value_parser = clap::value_parser!(u32).range(2..))]
    pub ranks: Vec<u32>,
    /// Run on the two halves of a split communicator at once
    #[arg(long)]
    pub split: bool,
    /// Spread the ranks over this many test hosts, which are network namespaces and need root
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..255))]
    pub hosts: u32,
    /// Only these cases: NAME, PREFIX* or NAME:BYTES
    #[arg(long, short, value_delimiter = ',')]
    pub cases: Vec<String>,
    /// The implementations to run [default: all, but for MPICH and MVAPICH where a wide group is crowded]
    #[arg(long, short, value_delimiter = ',')]
    pub only: Vec<Mpi>,
    /// An installed Weft [default: build this tree, and install it under target/bench]
    #[arg(long)]
    pub prefix: Option<PathBuf>,
    /// Run the programs that were built against this implementation on Weft
    #[arg(long, default_value = "weft")]
    pub face: Mpi,
    /// Run each case at these sizes, such as 8,3K,1M (K and M are powers of ten)
    #[arg(long, value_delimiter = ',', value_parser = parse_size)]
    pub sizes: Vec<usize>,
    /// Run each case at sizes from FROM to TO: each power of two, one byte more, and an odd size between
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], value_parser = parse_size, conflicts_with = "sizes")]
    pub sweep: Vec<usize>,
    /// How often each implementation runs each case [default: 3, and 1 or 2 in a wide group]
    #[arg(long, short, value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: Option<u32>,
    /// The most extra rounds for cases that have not met the same placement of cores as the others [default: 2, and
    /// at most 1 in a wide group]
    #[arg(long)]
    pub extra_rounds: Option<u32>,
    /// The timed milliseconds of a case in one round [default: 25, and at most 10 in a wide group]
    #[arg(long)]
    pub millis: Option<u32>,
    /// The seconds after which a case counts as hung
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    pub patience: u32,
    /// Compare the batches of this placement [default: the commoner one of each case]
    #[arg(long)]
    pub placement: Option<Placement>,
    /// The two cores to run on [default: the first two]
    #[arg(long, value_delimiter = ',')]
    pub cores: Vec<usize>,
    /// The libfabric provider of the ofi group
    #[arg(long, default_value = "tcp;ofi_rxm")]
    pub provider: String,
    /// Also write the table to this file
    #[arg(long)]
    pub table: Option<PathBuf>,
    /// Write a chart of the ratios to this SVG file
    #[arg(long)]
    pub chart: Option<PathBuf>,
    /// Rewrite the tables of docs/performance.md and its chart, as far as this run covers them
    #[arg(long, conflicts_with_all = ["groups", "cases", "only", "face", "sizes", "sweep", "mpirun"])]
    pub publish: bool,
    /// Print each launcher's command line, the output of jobs that fail, and the rows that a table would leave out
    #[arg(long, short)]
    pub verbose: bool,
    /// More arguments for Weft's mpirun
    #[arg(last = true)]
    pub mpirun: Vec<String>,
}

impl Options {
    /// The sizes at which to run the case `name`, which has the sizes `usual`. `None` stands for a case with no size.
    pub fn sizes_of(&self, name: &str, usual: &[usize]) -> Vec<Option<usize>> {
        let names = |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
        let exact = self.cases.iter().filter_map(|case| case.split_once(':')).filter(|(pattern, _)| names(pattern));
        let mut sizes: Vec<_> = exact.filter_map(|(_, size)| parse_size(size).ok()).map(Some).collect();
        if self.cases.is_empty() || self.cases.iter().any(|case| names(case)) {
            match self.sweep[..] {
                _ if usual.is_empty() => sizes.push(None),
                [from, to] => sizes.extend(sweep(from, to).map(Some)),
                _ if self.sizes.is_empty() => sizes.extend(usual.iter().copied().map(Some)),
                _ => sizes.extend(self.sizes.iter().copied().map(Some)),
            }
        }
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }
}

/// Protocols change at powers of two, so a sweep looks at both sides of each.
fn sweep(from: usize, to: usize) -> impl Iterator<Item = usize> {
    let steps = (0..31).map(|exponent| 1 << exponent).flat_map(|power| [power, power + 1, (power + power / 2) | 1]);
    steps.chain([from, to]).filter(move |size| (from..=to).contains(size))
}

fn parse_size(text: &str) -> Result<usize, String> {
    let digits = text.to_uppercase().replace('K', "000").replace('M', "000000");
    let size = digits.parse::<i32>().ok().and_then(|size| usize::try_from(size).ok());
    size.ok_or_else(|| "a size is a number of bytes under 2 GiB, such as 8, 3K or 24M".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(arguments: &str, name: &str) -> Vec<usize> {
        Options::parse_from(arguments.split(' ')).sizes_of(name, &[8, 3000]).into_iter().flatten().collect()
    }

    #[test]
    fn cases_are_chosen_by_name_prefix_or_size() {
        assert_eq!(sizes("bench", "put"), [8, 3000]);
        assert_eq!(sizes("bench -c get", "put"), []);
        assert_eq!(sizes("bench -c pu*", "put"), [8, 3000]);
        assert_eq!(sizes("bench -c put:40k,get", "put"), [40_000]);
    }

    #[test]
    fn a_sweep_straddles_each_power_of_two() {
        assert_eq!(sizes("bench --sweep 60 130", "put"), [60, 64, 65, 97, 128, 129, 130]);
    }
}
