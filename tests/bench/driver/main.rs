//! The benchmark's driver: builds the C programs of `programs/` against each MPI, runs them in interleaved rounds,
//! and compares the medians.

mod chart;
mod compare;
mod groups;
mod implementation;
mod job;
mod line;
mod options;
mod plan;
mod prebuilt;
mod program;
mod publish;
mod remarks;
mod rounds;
mod table;

use std::{fs, path::Path, process::ExitCode};

use clap::{Parser, ValueEnum};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::{
    implementation::{Implementation, Mpi},
    options::Options,
    plan::Plan,
    rounds::Session,
};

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
    let plans = Plan::all(options)?;
    if plans.iter().any(|plan| plan.shape.hosts > 1) && !rustix::process::geteuid().is_root() {
        return Err("test hosts need root: without it, name the groups, and give every-collective --ranks".into());
    }
    if options.publish {
        publish::publish(&[], &[])?;
    }
    let needed = Mpi::value_variants().iter().filter(|mpi| plans.iter().any(|plan| plan.mpis.contains(mpi)));
    let implementations = needed.map(|&mpi| Implementation::install(mpi, options)).collect::<Result<Vec<_>>>()?;
    let cores = confine_to_two_cores(options)?;

    let mut results = Vec::new();
    for plan in plans {
        results.push(Session::new(plan, &implementations, cores, options).measure()?);
    }
    results.retain(|result| !result.rows.is_empty());
    if results.is_empty() {
        return Err(format!("the chosen groups have no case named {}", options.cases.join(" or ")).into());
    }

    let (headline, wide) = results.split_at(results.partition_point(|result| result.plan.group.target.is_some()));
    let every_row = options.verbose || !options.cases.is_empty();
    let table = table::cases(&results, every_row) + &table::summary(headline) + &table::summary(wide);
    print!("{table}");
    if let Some(path) = &options.table {
        write(path, &table)?;
    }
    if let Some(path) = &options.chart {
        write(path, &chart::render(&results))?;
    }
    if options.publish {
        publish::publish(headline, wide)?;
    }
    if results.iter().flat_map(|group| &group.rows).any(compare::Row::weft_failed) {
        return Err("Weft failed a case".into());
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    Ok(fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))?)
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
