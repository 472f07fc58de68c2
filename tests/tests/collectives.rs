//! Collectives under each choice of algorithm, across hosts, and when the ranks disagree.

use std::process::Command;

use weft_tests::{Cluster, Run, compile, mpirun};

fn with<'a>(command: &'a mut Command, settings: &[(&str, &str)]) -> &'a mut Command {
    settings.iter().fold(command, |command, (name, value)| command.args(["--mca", name, value]))
}

fn agree_with_the_model(launch: impl Fn() -> Command, settings: &[(&str, &str)]) {
    for program in ["coll/every_movement.c", "coll/every_reduction.c"] {
        with(&mut launch(), settings).arg(compile(program)).run().success().reports_nothing();
    }
}

#[test]
fn each_algorithm_agrees_with_the_model() {
    for (algorithm, ranks) in [("flat", 4), ("logarithmic", 6), ("halving", 6), ("bandwidth", 5)] {
        let small_parts = [("coll_messages_window", "2"), ("coll_messages_segment", "100000")];
        agree_with_the_model(|| mpirun(ranks), &[&[("coll_messages_algorithm", algorithm)], &small_parts[..]].concat());
    }
}

#[test]
fn small_boards_take_many_steps() {
    let settings = [("coll_shm_board", "16K"), ("coll_shm_after", "0"), ("coll_shm_whole", "64")];
    for ranks in [2, 3, 5] {
        agree_with_the_model(|| mpirun(ranks), &settings);
    }
    with(&mut mpirun(2), &settings).arg(compile("coll/uneven_exchanges.c")).run().success();
}

#[test]
fn many_ranks_meet_at_one() {
    for program in ["coll/every_reduction.c", "coll/overlap.c"] {
        with(&mut mpirun(3), &[("coll_shm_many_ranks", "3")]).arg(compile(program)).run().success();
    }
}

#[test]
fn collectives_span_hosts_in_two_levels() {
    let cluster = Cluster::new(3);
    agree_with_the_model(|| cluster.mpirun(2), &[]);
    let uneven = || {
        let mut command = cluster.launcher();
        command.args(["--bind-to", "none", "--host", "node0:2,node1:1,node2:3"]);
        command
    };
    agree_with_the_model(uneven, &[("coll_messages_few_ranks", "1")]);
    uneven().arg(compile("coll/same_bits.c")).run().success();
}

#[test]
fn small_data_takes_few_messages_and_large_data_few_bytes() {
    let program = compile("coll/cost.c");
    for (case, least_share) in [("shares", "2K"), ("halving", "4K")] {
        let settings = [("btl", "tcp,self"), ("coll_messages_least_share", least_share)];
        with(&mut mpirun(32), &settings).arg(&program).arg(case).run().success();
    }
}

#[test]
fn only_leaders_use_the_network() {
    let cluster = Cluster::new(3);
    with(&mut cluster.mpirun(3), &[("btl", "^ofi")]).arg(compile("coll/cost.c")).arg("hosts").run().success();
}

#[test]
fn a_block_that_one_side_leaves_out_is_an_error() {
    let program = compile("coll/mismatch.c");
    for (how, sides) in [
        ("unexpected", "rank 0 takes 0 bytes from rank 1, which gives 400000"),
        ("missing", "rank 1 takes 400000 bytes from rank 0, which gives 0"),
        ("block", "rank 0 takes 4 bytes from rank 1, which gives 8"),
    ] {
        let settings = [("coll_messages_algorithm", "logarithmic")];
        with(&mut mpirun(4), &settings).arg(&program).args([how, "0"]).run().failure().reports(sides);
    }
}

#[test]
fn an_edge_that_only_its_reader_knows_is_an_error() {
    let outcome = mpirun(3).arg(compile("coll/mismatch.c")).args(["edges", "20"]).run().failure();
    outcome.reports("in MPI_Neighbor_alltoall, rank 0 has fewer edges to rank 1 than that expects");
}

#[test]
fn every_algorithm_gives_the_same_bits() {
    let program = compile("coll/same_bits.c");
    let sums = |algorithm| {
        with(&mut mpirun(6), &[("coll_messages_algorithm", algorithm)]).arg(&program).run().success().stdout
    };
    let usual = sums("auto");
    assert!(usual.contains("0x"));
    for algorithm in ["flat", "logarithmic", "halving", "bandwidth"] {
        assert_eq!(sums(algorithm), usual, "{algorithm}");
    }
}

#[test]
fn a_mismatch_names_both_sides() {
    let program = compile("coll/mismatch.c");
    let cases: [(&str, &[&str]); 11] = [
        ("call", &["rank 1 called MPI_Barrier", "called MPI_Allreduce (4 bytes, MPI_SUM)"]),
        ("form", &["rank 1 called MPI_Barrier", "called MPI_Ibarrier"]),
        ("operation", &["rank 1 called MPI_Allreduce (4 bytes, MPI_MAX)", "MPI_SUM"]),
        ("size", &["rank 1 called MPI_Bcast (12 bytes, root 0)", "rank 0 called MPI_Bcast (8 bytes"]),
        ("algorithm", &["rank 1 called MPI_Alltoall (100000 bytes)", "(4 bytes)"]),
        ("block", &["in MPI_Gatherv (root 0), rank 0 takes 4 bytes from rank 1, which gives 8"]),
        ("gathered-counts", &["rank 1 called MPI_Allgatherv (", "bytes) with other counts"]),
        ("scattered-counts", &["rank 1 called MPI_Reduce_scatter (", "MPI_SUM) with other counts"]),
        ("no-root", &["rank 1 called MPI_Bcast (4 bytes, root 0)", "root 1"]),
        ("two-roots", &["rank 1 called MPI_Bcast (4 bytes, root 1)", "root 0"]),
        ("two-roots-then-more", &["rank 1 called MPI_Bcast (4 bytes, root 1)", "root 0"]),
    ];
    // After enough right calls, a communicator moves from messages to shared memory.
    for (how, sides) in cases {
        for (ranks, right_calls) in [(2, "0"), (4, "0"), (2, "20"), (4, "20")] {
            let outcome = mpirun(ranks).arg(&program).args([how, right_calls]).run().failure();
            sides.iter().fold(outcome.reports("mismatched collectives"), |outcome, side| outcome.reports(side));
        }
    }
}

#[test]
fn a_misspelt_collective_in_a_parameter_is_refused() {
    let settings = [("coll_messages_forced", "broadcast")];
    with(&mut mpirun(1), &settings)
        .arg(compile("coll/topologies.c"))
        .run()
        .failure()
        .reports("lists \"broadcast\"; it takes");
}
