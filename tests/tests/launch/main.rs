//! `mpirun` and the other ways of launching, as users meet them.

mod background;
mod faults;
mod hosts;
mod one_host;
mod other_launchers;
mod ports;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use weft_tests::{Outcome, compile};

fn ring() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("launch/ring.c"));
    &PROGRAM
}

fn fault() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("launch/fault.c"));
    &PROGRAM
}

fn sorted_lines(outcome: &Outcome) -> Vec<&str> {
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    lines
}

#[track_caller]
fn with_status(outcome: Outcome, status: i32) -> Outcome {
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    outcome
}

/// The host of each rank of a ring that has succeeded as one job.
#[track_caller]
fn ring_hosts(outcome: Outcome) -> String {
    let outcome = outcome.success();
    let size = outcome.stdout.lines().count();
    let host = |rank| {
        let line = outcome.stdout.lines().find(|line| line.starts_with(&format!("{rank} of {size} ")));
        line.and_then(|line| line.rsplit(' ').next()).unwrap_or_else(|| panic!("rank {rank} is missing: {outcome}"))
    };
    (0..size).map(host).collect::<Vec<_>>().join(" ")
}
