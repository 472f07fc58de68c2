//! The window programs under settings and layouts that change the way to a target.

use weft_tests::{Cluster, Run, compile, mpirun};

#[test]
fn epochs_complete_on_a_busy_target_without_the_kernels_copy() {
    mpirun(2).args(["--mca", "btl_shm_single_copy", "false"]).arg(compile("window/busy_target.c")).run().success();
}

#[test]
fn frames_alone_serve_every_window() {
    for program in ["window/epochs.c", "window/atomics.c"] {
        let settings = ["--mca", "osc", "^shm", "--mca", "osc_messages_batch_size", "0"];
        mpirun(3).args(settings).arg(compile(program)).run().success();
    }
}

#[test]
fn mapped_and_remote_origins_share_a_target() {
    let cluster = Cluster::new(2);
    for program in ["window/epochs.c", "window/atomics.c"] {
        // The hosts share this machine's cores without knowing it.
        let settings = ["--mca", "btl", "shm,tcp", "--mca", "mpi_yield_when_idle", "true", "-x", "SEVERAL_HOSTS=1"];
        cluster.mpirun(2).args(settings).arg(compile(program)).run().success();
    }
}
