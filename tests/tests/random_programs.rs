//! Random, valid MPI programs, checked against a model on every transport. The deadlock detector must stop none.
//!
//! `WEFT_RANDOM_SECONDS=3600` keeps each test drawing programs for that long, with pauses that outlast the detector's
//! patience. `WEFT_RANDOM_SEED` sets the first seed. A failure prints the command that repeats it.

use std::process::Command;
use std::time::{Duration, Instant};

use weft_tests::{Cluster, Run, compile, mpirun};

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// `launch` gives the command for about that many ranks.
fn run_programs(first_seed: u64, least: u64, launch: impl Fn(usize) -> Command) {
    let (program, seconds) = (compile("random/program.c"), setting("WEFT_RANDOM_SECONDS"));
    let deadline = Instant::now() + Duration::from_secs(seconds.unwrap_or(0));
    let (steps, pause) = if seconds.is_some() { ("150", "3000") } else { ("30", "8") };
    let first_seed = setting("WEFT_RANDOM_SEED").unwrap_or(first_seed);
    for seed in (first_seed..).take_while(|seed| seed - first_seed < least || Instant::now() < deadline) {
        let ranks = [2, 3, 5, 4, 8, 1, 6][seed as usize % 7];
        launch(ranks).arg(&program).args([&seed.to_string(), steps, pause]).run().success().reports_nothing();
    }
}

fn over(btl: &'static str) -> impl Fn(usize) -> Command {
    move |ranks| {
        let mut command = mpirun(ranks);
        command.args(["--mca", "btl", btl]);
        command
    }
}

#[test]
fn over_shared_memory() {
    run_programs(0, 7, over("shm"));
}

#[test]
fn over_tcp() {
    run_programs(7, 3, over("tcp"));
}

#[test]
fn over_libfabric() {
    run_programs(14, 3, over("ofi"));
}

#[test]
fn across_hosts() {
    let cluster = Cluster::new(2);
    run_programs(21, 3, |ranks| cluster.mpirun(ranks.div_ceil(2)));
}
