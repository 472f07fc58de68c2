//! How a job ends when a rank or the launcher does.

use rustix::process::Signal;
use weft_tests::{Run, mpirun};

use crate::background::{Background, await_ends};
use crate::{fault, ring, with_status};

#[test]
fn the_failing_rank_is_named_with_its_last_output_and_its_status() {
    for (way, status, words) in
        [("kill", 137, "signal 9"), ("exit", 1, "without calling MPI_Finalize"), ("abort", 42, "MPI_Abort")]
    {
        let outcome = with_status(mpirun(3).arg(fault()).arg(way).run(), status);
        let outcome = outcome.prints("last words").reports_once(words).reports_once("weft: ");
        assert!(outcome.stderr.starts_with("weft: rank 2 "), "{outcome}");
    }
}

#[test]
fn a_rank_that_dies_under_a_wrapper_that_lives_on_ends_the_job() {
    let outcome = mpirun(2).args(["sh", "-c", "\"$0\" exit; sleep 1000"]).arg(fault()).run();
    with_status(outcome, 1).reports("rank 1 ").reports("without calling MPI_Finalize");
}

#[test]
fn a_rank_that_never_starts_mpi_is_no_cause_to_hang() {
    let outcome = mpirun(2).arg(ring()).args([":", "-n", "1", "true"]).run();
    with_status(outcome, 1).reports("rank 2 ").reports_once("without starting MPI");
}

#[test]
fn a_failure_after_finalize_lets_the_others_finish() {
    with_status(mpirun(2).arg(fault()).arg("late").run(), 7).prints("results").reports("rank 1 ");
}

#[test]
fn a_timeout_ends_even_ranks_that_ignore_signals() {
    let outcome = mpirun(2).args(["--timeout", "0.2", "sh", "-c", "trap '' TERM; sleep 1000"]).run();
    with_status(outcome, 110).reports_once("timeout");
}

#[test]
fn signals_are_passed_on() {
    let script = "trap 'echo got USR1' USR1; trap 'echo got TERM; exit' TERM; echo $$; while :; do sleep 0.02; done";
    let mut job = Background::start(mpirun(1).args(["--mca", "plm_kill_timeout", "60", "sh", "-c", script]));
    job.pids(1);
    for (signal, answer) in [(Signal::USR1, "got USR1"), (Signal::TERM, "got TERM")] {
        job.signal(signal);
        assert_eq!(job.line(), answer);
    }
    assert_eq!(job.end().0, Some(143));
}

#[test]
fn nothing_outlives_a_launcher_that_is_killed() {
    // A helper in the rank's group, and an MPI process that has left it.
    let script = "sleep 1000 & echo $!; setsid \"$0\" hang; true";
    let mut job = Background::start(mpirun(2).args(["sh", "-c", script]).arg(fault()));
    let pids = job.pids(4);
    job.signal(Signal::KILL);
    await_ends(&pids);
}

#[test]
fn nothing_outlives_a_job_that_succeeds() {
    let outcome = mpirun(2).args(["sh", "-c", "sleep 1000 & echo $!"]).run().success();
    await_ends(&outcome.stdout.lines().map(|pid| pid.parse().unwrap()).collect::<Vec<_>>());
}
