//! Failures explain themselves, and jobs that are merely slow are left alone.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;

use weft_tests::{Cluster, Outcome, Run, command, compile_with, mpirun, root, scratch};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile_with("diagnosis/faults.c", &["-g", "-O0"]));

fn run(ranks: usize, fault: &str) -> Outcome {
    mpirun(ranks).arg(&*PROGRAM).arg(fault).run()
}

/// "faults.c:9", for the line that ends with this comment.
fn line(comment: &str) -> String {
    let source = std::fs::read_to_string(root().join("tests/programs/diagnosis/faults.c")).unwrap();
    format!("faults.c:{}", source.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap() + 1)
}

/// These jobs only sleep, so they can share their seconds.
fn together<const N: usize>(jobs: [(usize, &str); N]) -> [Outcome; N] {
    std::thread::scope(|scope| {
        jobs.map(|(ranks, fault)| scope.spawn(move || run(ranks, fault))).map(|job| job.join().unwrap())
    })
}

#[test]
fn a_deadlock_is_reported_with_its_cycle_calls_and_lines() {
    let [ring, large, tag, sends, threads, others] = together([
        (3, "ring"),
        (40, "ring"),
        (2, "wrong-tag"),
        (2, "sends"),
        (2, "blocked-threads"),
        (3, "probe-and-window"),
    ]);
    ring.failure()
        .reports_once("deadlock:")
        .reports("rank 0 -> rank 1 -> rank 2 -> rank 0")
        .reports("is in MPI_Recv, called from receive_from at ")
        .reports(&line("receive"))
        .reports("waiting for a message from rank 2 with tag 7 on MPI_COMM_WORLD");
    assert!(large.failure().reports("rank 8 to rank 39: also in MPI_Recv").stderr.lines().count() < 24);
    tag.failure().reports("is in MPI_Finalize").reports("unreceived: 4 bytes from rank 0 with tag 8 on MPI_COMM_WORLD");
    sends.failure().reports("waiting for rank 1 to receive 4 bytes with tag 3");
    threads.failure().reports_once("deadlock:");
    others
        .reports("rank 0 -> rank 1 -> rank 0")
        .reports("waiting for a message from rank 1 with tag 5 on MPI_COMM_WORLD")
        .reports("waiting for rank 0 on a window")
        .reports("waiting for the lock of rank 0's window");
}

#[test]
fn a_deadlock_across_hosts_gets_the_same_report() {
    let cluster = Cluster::new(2);
    let outcome = cluster.mpirun(2).arg(&*PROGRAM).arg("ring").run();
    let outcome = outcome.reports_once("deadlock:").reports("rank 0 -> rank 1 -> rank 2 -> rank 3 -> rank 0");
    assert_eq!(outcome.status.code(), Some(1));
    let lines: Vec<&str> = outcome.stderr.lines().collect();
    for (rank, pair) in lines[2..10].chunks(2).enumerate() {
        let place = format!("on {}) is in MPI_Recv, called from receive_from at ", Cluster::name(rank / 2));
        assert!(pair[0].starts_with(&format!("  rank {rank} (pid ")) && pair[0].contains(&place), "{outcome}");
        assert!(pair[0].ends_with(&line("receive")), "{outcome}");
        let awaited = format!("waiting for a message from rank {} with tag 7 on MPI_COMM_WORLD", (rank + 1) % 4);
        assert_eq!(pair[1].trim(), awaited);
    }
}

#[test]
fn a_deadlock_is_found_after_frames_were_sent_to_a_session_that_had_finalized() {
    std::thread::scope(|scope| {
        for btl in ["shm", "tcp", "ofi"] {
            scope.spawn(move || {
                let outcome = mpirun(3).args(["--mca", "btl", btl]).arg(&*PROGRAM).arg("dropped-frames").run();
                outcome.failure().reports("rank 0 -> rank 1 -> rank 0").reports("is in MPI_Comm_create_from_group");
            });
        }
    });
}

#[test]
fn a_job_is_left_alone_while_a_rank_or_a_thread_computes_or_polls() {
    for outcome in together([(2, "late-rank"), (2, "polling"), (2, "late-thread")]) {
        outcome.success().reports_nothing();
    }
}

#[test]
fn a_send_to_a_rank_that_has_finalized_is_no_hang() {
    run(2, "finalized").failure().reports("cannot send to rank 1: it has finalized");
}

#[test]
fn a_parameter_turns_the_detector_off() {
    let options = ["--mca", "mpi_detect_deadlock", "false", "--timeout", "4"];
    mpirun(2).args(options).arg(&*PROGRAM).arg("ring").run().failure().reports("timeout");
}

#[test]
fn a_crash_gives_the_rank_signal_address_and_lines() {
    let crash = run(3, "crash").prints("last words").reports_once("crashed with signal 11").reports("rank 1 (pid");
    let crash = crash.reports("at address 0x0 outside MPI").reports("write_through at ").reports(&line("fault"));
    assert_eq!(crash.status.code(), Some(128 + 11));
    run(2, "bad-buffer").failure().reports("in MPI_Send").reports(&line("bad buffer"));
    run(2, "overflow").failure().reports("recurse at ");
}

#[test]
fn a_report_starts_on_a_line_of_its_own() {
    assert_eq!(run(2, "half-line").reports("last words\nweft: rank 1 on ").status.code(), Some(7));
}

#[test]
fn like_crashes_are_folded_together() {
    run(4, "all-crash").failure().reports_once(&line("fault"));
}

#[test]
fn the_programs_own_signal_handler_stays() {
    assert_eq!(run(2, "own-handler").status.code(), Some(42));
}

#[test]
fn a_fatal_error_names_the_line_that_made_the_call() {
    run(2, "bad-rank").failure().reports("MPI_ERR_RANK").reports(&line("receive"));
}

#[test]
fn status_shows_where_ranks_wait_and_the_queues_even_of_those_that_compute_or_poll() {
    for (btl, behaviour) in [("shm", "queues"), ("tcp", "queues"), ("shm", "polled-queues")] {
        let mut job = mpirun(2);
        let mut job =
            job.args(["--mca", "btl", btl]).arg(&*PROGRAM).arg(behaviour).stdin(Stdio::piped()).spawn().unwrap();
        let id = job.id().to_string();
        let ask = || command("weft").args(["status", &id]).run();
        let settled =
            (0..100).map(|_| (std::thread::sleep(std::time::Duration::from_millis(100)), ask()).1).find(|status| {
                status.stdout.contains("is in MPI_Recv") && status.stdout.matches("unreceived").count() == 2
            });
        let listing = command("weft").arg("status").run();
        drop(job.stdin.take());
        assert!(job.wait().unwrap().success());
        settled.unwrap().prints("unreceived: 4 bytes from rank 0 with tag 2").prints(concat!(
            "is running\n",
            "    posted: a message from rank 1 with tag 1 on MPI_COMM_WORLD\n",
            "    sending: rank 1 to receive 4 bytes with tag 2 on MPI_COMM_WORLD\n",
            "    unreceived: 4 bytes from rank 1 with tag 3 on MPI_COMM_WORLD\n",
        ));
        listing.success().prints(&id);
        ask().failure().reports("no job");
    }
}

#[test]
fn a_profile_counts_calls_and_traffic_and_writes_a_timeline() {
    let folder = scratch();
    let file = folder.path().join("timeline.json");
    let outcome = mpirun(2).arg(format!("--profile={}", file.display())).arg(&*PROGRAM).arg("profile").run();
    let outcome = outcome.success().reports("imbalance").reports("btl shm: ");
    let row = outcome.stderr.lines().find(|line| line.contains("MPI_Sendrecv_replace")).unwrap();
    assert_eq!(row.split_whitespace().nth(1), Some("10"));
    let events: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "MPI_Sendrecv_replace").count(), 10);
}
