//! Jobs finish with right results and bounded memory in tight surroundings.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use weft_tests::{Run, command, compile, isolated, mpirun, prefix, scratch};

static MIXTURE: LazyLock<PathBuf> = LazyLock::new(|| compile("stress/mixture.c"));
static EVERYONE: LazyLock<PathBuf> = LazyLock::new(|| compile("stress/everyone.c"));

/// Runs `mpirun -n RANKS PROGRAM` after a line of shell.
fn after(mut shell: Command, line: &str, ranks: usize, program: &Path) -> Command {
    shell.args(["-c", &format!("{line} && exec \"$@\""), "sh"]).arg(prefix().join("bin/mpirun"));
    shell.args(["-n", &ranks.to_string()]).arg(program);
    shell
}

#[test]
fn two_million_unexpected_messages_take_bounded_memory() {
    mpirun(2).arg(compile("stress/flood.c")).arg("2000000").run().success();
}

#[test]
fn a_small_dev_shm_is_enough() {
    let mut own_mounts = isolated("unshare");
    own_mounts.args(["--map-root-user", "--mount", "sh"]);
    after(own_mounts, "mount -t tmpfs -o size=16m tmpfs /dev/shm", 3, &MIXTURE).run().success().reports_nothing();
}

#[test]
fn the_kernel_may_forbid_single_copies() {
    for ranks in [2, 5] {
        mpirun(ranks).arg(&*MIXTURE).arg("sandboxed").run().success().reports_nothing();
    }
}

#[test]
fn two_hundred_and_fifty_six_ranks_all_meet_within_256_descriptors_and_two_gigabytes() {
    after(isolated("sh"), "ulimit -S -n 256", 256, &EVERYONE).run().success().prints("256 ranks use");
}

#[test]
fn an_ordinary_user_needs_no_writable_home() {
    let folder = scratch();
    let (copy, program) = (folder.path().join("prefix"), folder.path().join("mixture"));
    std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
    command("weft").args(["install", "--prefix"]).arg(&copy).run().success();
    std::fs::copy(&*MIXTURE, &program).unwrap();
    let mut job = isolated("setpriv");
    if rustix::process::geteuid().is_root() {
        job.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
    }
    job.arg(copy.join("bin/mpirun")).args(["-n", "3"]).arg(&program);
    job.env("HOME", "/proc").env("TMPDIR", "/proc").current_dir("/").run().success().reports_nothing();
}

#[test]
fn fifty_jobs_run_at_once() {
    std::thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| mpirun(4).arg(&*EVERYONE).run().success().prints("4 ranks use"));
        }
    });
}

#[test]
fn running_out_of_memory_is_an_error_class_and_of_descriptors_a_clear_message() {
    let program = compile("stress/exhausted.c");
    mpirun(2).arg(&program).arg("memory").run().success();
    mpirun(2).arg(&program).arg("descriptors").run().failure().reports_once("open files");
}

#[test]
fn a_failed_allocation_in_the_library_or_a_plugin_names_the_rank_and_the_cause() {
    let program = compile("stress/exhausted.c");
    for (place, call) in [("library", "MPI_Comm_dup"), ("plugin", "MPI_Iprobe")] {
        let outcome = mpirun(2).arg(&program).arg(place).run().failure().reports_once("weft: ");
        outcome.reports("weft: rank 1 (pid ").reports(&format!("ran out of memory in {call}"));
    }
}

#[test]
fn a_correct_program_gets_no_report_from_valgrind() {
    let valgrind =
        ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite,indirect"];
    mpirun(2).args(valgrind).arg(&*MIXTURE).arg("childless").run().success().reports_nothing();
}
