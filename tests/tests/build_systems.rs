//! Build systems find Weft as they find any MPI.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use weft_tests::{Run, command, isolated, mpirun, prefix, root, scratch};

const BUILD_LIMIT: Duration = Duration::from_secs(900);

/// A shell that has `prefix` on its `PATH`, and the checkout in `$1`.
fn shell(prefix: &Path, folder: &Path, script: &str) -> Command {
    let mut shell = isolated("sh");
    shell.args(["-ec", &format!("PATH=$2/bin:$PATH\n{script}"), "sh"]).arg(root()).arg(prefix).current_dir(folder);
    shell
}

#[test]
fn the_wrappers_answer_in_both_families_spellings() {
    let answer = |name: &str, arguments: &[&str]| {
        let printed = command(name).env("OMPI_CXX", "ccache g++").args(arguments).run().success().stdout;
        printed.trim().replace(prefix().to_str().unwrap(), "P").replace('"', "")
    };
    let link = "-LP/lib -Wl,-rpath -Wl,P/lib -lmpi_abi";
    assert_eq!(answer("mpicc", &["-show"]), format!("cc -IP/include {link}"));
    assert_eq!(answer("mpicc", &["--showme", "-c", "a.c"]), "cc -IP/include -c a.c");
    assert_eq!(answer("mpicc", &["-cc=clang", "-compile-info"]), "clang -IP/include");
    assert_eq!(answer("mpic++", &["-showme:link"]), link);
    assert_eq!(answer("mpicxx", &["--showme:command"]), "ccache g++");
}

#[test]
fn a_wrapper_passes_on_failure_and_names_a_missing_compiler() {
    command("mpicc").arg("-v").run().success();
    command("mpicc").arg("/nonexistent.c").run().failure().reports("/nonexistent.c");
    command("mpicc").env("WEFT_CC", "/no/compiler").arg("a.c").run().failure().reports("cannot run /no/compiler");
}

#[test]
fn pkg_config_gives_working_flags() {
    let folder = scratch();
    let script = "eval \"cc \\\"\\$1/examples/poisson.c\\\" $(pkg-config --cflags --libs mpi) -lm\"";
    shell(prefix(), folder.path(), script).env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig")).run().success();
    mpirun(4).arg(folder.path().join("a.out")).arg("16").run().success().prints("on 4 ranks");
}

#[test]
fn cmake_finds_all_languages_in_a_prefix_with_spaces() {
    let folder = scratch();
    let spaced = folder.path().join("a prefix");
    command("weft").arg("install").arg("--prefix").arg(&spaced).run().success();
    let script = "cmake \"$1/tests/projects/cmake\" && cmake --build . && ctest --verbose";
    shell(&spaced, folder.path(), script).run().success().prints("a prefix/lib/libmpi_abi.so").prints("on 4 ranks");
}

#[test]
fn rusts_mpi_crate_builds_and_runs() {
    let target = root().join("target/rust-mpi");
    let script = "cargo build --examples --locked --config profile.dev.debug=false --manifest-path \"$1/tests/projects/rust/Cargo.toml\"";
    shell(prefix(), root(), script).env("CARGO_TARGET_DIR", &target).run_within(BUILD_LIMIT).success();
    mpirun(4).arg(target.join("debug/examples/sum")).run().success().prints("4 ranks sum to 6 on Weft");
}
