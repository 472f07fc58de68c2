//! Plugins from outside the workspace: writing, checking, loading and refusing them.

mod bad_files;
mod examples;
mod faults;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use weft_tests::{Run, command, compile, isolated, mpirun, root};

/// An empty folder that has the same path in every run, so that cargo's work can be reused.
fn fresh(name: &str) -> PathBuf {
    let folder = root().join("target/plugin-tests").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Builds a crate with the workspace's versions of its dependencies, and returns a folder that holds only its plugins.
fn build(source: &Path, libraries: &[&str], name: &str) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let target = root().join("target/plugin-tests/build");
    fs::copy(root().join("Cargo.lock"), source.join("Cargo.lock")).unwrap();
    let mut cargo = isolated(env!("CARGO"));
    cargo.args(["build", "--offline", "--config", "profile.dev.debug=false", "--target-dir"]).arg(&target);
    let built = cargo.current_dir(source).run_within(Duration::from_secs(1200)).success();
    assert!(!built.stderr.contains("warning"), "{built}");
    let folder = fresh(name);
    for library in libraries {
        fs::copy(target.join(format!("debug/libmca_{library}.so")), folder.join(format!("{library}.so"))).unwrap();
    }
    isolated("chmod").args(["-R", "go-w"]).arg(&folder).run().success();
    folder
}

fn check(plugin: &Path) -> Command {
    let mut weft = command("weft");
    weft.args(["plugin", "check"]).arg(plugin);
    weft
}

/// A job of three ranks that also searches `folder` for plugins.
fn job(folder: &Path, settings: &[(&str, &str)], program: &str) -> Command {
    let mut job = mpirun(3);
    job.args(["--mca", "mca_component_path"]).arg(folder);
    job.args(settings.iter().flat_map(|&(name, value)| ["--mca", name, value])).arg(compile(program));
    job
}
