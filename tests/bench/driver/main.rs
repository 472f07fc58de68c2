//! The benchmark's driver: builds the C programs of `programs/` against each MPI, runs them in interleaved rounds,
//! and compares the medians.

mod chart;
mod compare;
mod groups;
mod implementation;
mod job;
mod options;
mod rounds;
mod table;

use std::{fs, process::ExitCode};

use clap::Parser;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::{implementation::Implementation, options::Options, rounds::Session};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let implementations = options.only.iter().map(|&mpi| Implementation::install(mpi, options));
    let implementations = implementations.collect::<Result<Vec<_>>>()?;
    let session = Session { options, implementations: &implementations, cores: confine_to_two_cores(options)? };
    let results = session.measure()?;

    let table = table::render(&results, &options.only);
    print!("{table}");
    if let Some(path) = &options.table {
        fs::write(path, table).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    if let Some(path) = &options.chart {
        fs::write(path, chart::render(&results)).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    if results.iter().flat_map(|group| &group.rows).any(compare::Row::weft_failed) {
        return Err("Weft failed a case".into());
    }
    Ok(())
}

/// Every launcher inherits the two cores, so that a crowd is a crowd on a large machine too.
fn confine_to_two_cores(options: &Options) -> Result<[usize; 2]> {
    let allowed = sched_getaffinity(None)?;
    let wanted = |core: &usize| options.cores.is_empty() || options.cores.contains(core);
    let usable: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).filter(wanted).collect();
    let cores: [usize; 2] = *usable.first_chunk().ok_or("the benchmark needs two cores that it may run on")?;
    let mut set = CpuSet::new();
    cores.iter().for_each(|&core| set.set(core));
    sched_setaffinity(None, &set)?;
    Ok(cores)
}
