//! Helpers for tests that use Weft as a user does: through the commands of a prefix.
//!
//! `WEFT_TEST_PREFIX` names the prefix to test. Without it, `scripts/dev-install` builds one.

mod hosts;
mod outcome;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

pub use hosts::Cluster;
pub use outcome::{Outcome, Run};
pub use tempfile::TempDir;

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are inside the checkout")
}

/// The prefix under test.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = env::var_os("WEFT_TEST_PREFIX").unwrap_or_else(|| {
            let built = Command::new(root().join("scripts/dev-install")).arg("--all-faces").status();
            assert!(built.is_ok_and(|status| status.success()), "scripts/dev-install failed");
            "target/prefix".into()
        });
        root().join(prefix).canonicalize().expect("the prefix exists")
    })
}

/// Where suites and peers from elsewhere are installed.
pub fn cache() -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").expect("HOME is set")).join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("weft-tests")
}

/// A folder that goes away when it is dropped.
pub fn scratch() -> TempDir {
    tempfile::Builder::new().prefix("weft-test-").tempdir().expect("a temporary folder can be made")
}

/// Any program, out of reach of the parameters of whoever runs the tests, and of cargo's library path.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if ["WEFT_MCA_", "OMPI_MCA_", "LD_LIBRARY_PATH", "RUST_BACKTRACE"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command.env("XDG_CONFIG_HOME", "/nonexistent");
    command
}

/// One of the prefix's commands, such as `weft`.
pub fn command(name: &str) -> Command {
    isolated(prefix().join("bin").join(name))
}

/// `mpirun -n RANKS`, for the caller to add options and a program to.
pub fn mpirun(ranks: usize) -> Command {
    let mut command = command("mpirun");
    // Left alone, libfabric would listen on this machine's outer address.
    command.env("FI_TCP_IFACE", "lo").args(["-n", &ranks.to_string()]);
    command
}

/// Builds a C, C++ or Fortran program, given by its path under tests/programs, and returns the executable.
pub fn compile(source: impl AsRef<Path>) -> PathBuf {
    compile_with(source, &[])
}

/// [`compile`], with more flags for the compiler.
pub fn compile_with(source: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
    let programs = root().join("tests/programs");
    let source = programs.join(source);
    let wrapper = match source.extension().and_then(OsStr::to_str) {
        Some("c") => "mpicc",
        Some("cpp") => "mpicxx",
        _ => "mpifort",
    };
    let area = source.parent().and_then(Path::file_name).expect("a program is in a folder");
    let folder = root().join("target/programs").join(area).join(flags.concat().replace('/', "_"));
    fs::create_dir_all(&folder).expect("the target folder is writable");
    // Two tests may build one program at once, and Fortran writes modules where it runs.
    let staging = tempfile::tempdir_in(&folder).expect("the target folder is writable");
    let mut compiler = command(wrapper);
    compiler.current_dir(&staging).args(["-Wall", "-Werror", "-g", "-pthread", "-I"]).arg(&programs).arg(&source);
    compiler.args(["-o", "program", "-lm"]).args(flags).run().success();
    let executable = folder.join(source.file_stem().expect("a program has a name"));
    fs::rename(staging.path().join("program"), &executable).expect("the compiler wrote the program");
    executable
}
