//! Each way of installing Weft, tried outside the checkout by building and running the example on 4 ranks.
//! `cargo install --git` is in scripts/test, where it makes the prefix that all tests use.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use weft_tests::{Run, command, isolated, prefix, root, scratch};

/// Runs a shell script with `$1` set to `argument`, after which `mpicc` and `mpirun` must be on the `PATH`.
fn solves_after(setup: &str, argument: &Path) {
    let folder = scratch();
    fs::copy(root().join("examples/poisson.c"), folder.path().join("poisson.c")).unwrap();
    let script = format!("{setup}\nmpicc poisson.c -o poisson -lm\nmpirun -n 4 ./poisson 16\nmpicc --showme:libdirs");
    let mut shell = isolated("sh");
    shell.args(["-ec", &script, "sh"]).arg(argument).current_dir(&folder);
    shell.run().success().prints("on 4 ranks").prints("correct").prints("/weft-test-");
}

const ADD_TO_PATH: &str = "PATH=$1/bin:$PATH";

fn packing(program: impl AsRef<Path>) -> Command {
    let mut command = isolated(program.as_ref());
    command.env("WEFT_PREFIX", prefix());
    command
}

fn package(kind: &str, folder: &Path) -> PathBuf {
    packing(root().join("scripts/package")).arg(kind).arg(folder).run().success().stdout.trim().into()
}

#[test]
fn a_prefix_can_be_moved_to_a_path_with_spaces() {
    let folder = scratch();
    let (first, second) = (folder.path().join("first"), folder.path().join("a new, \"odd\" $place"));
    command("weft").arg("install").arg("--prefix").arg(&first).run().success();
    fs::rename(&first, &second).unwrap();
    let shown = "eval \"$(mpicc -show poisson.c -o shown -lm)\" && ./shown 4";
    solves_after(&format!("{ADD_TO_PATH}\n{shown}"), &second);
}

#[test]
fn a_prefix_needs_only_libc_and_libgcc() {
    let listed = fs::read_to_string(prefix().join("share/weft/files")).unwrap();
    let binaries = listed.lines().filter(|name| *name == "bin/weft" || name.contains(".so"));
    let dynamic = isolated("readelf").arg("--dynamic").args(binaries).current_dir(prefix()).run().success().stdout;
    let needs =
        dynamic.lines().filter(|line| line.contains("(NEEDED)")).filter_map(|line| line.split(['[', ']']).nth(1));
    for need in needs {
        let is_system = ["libc.", "libm.", "libgcc_s.", "ld-linux"].iter().any(|start| need.starts_with(start));
        assert!(is_system || listed.lines().any(|name| name.ends_with(need)), "{need} is needed");
    }
}

#[test]
fn every_command_has_help_a_version_a_manual_page_and_completion() {
    for entry in fs::read_dir(prefix().join("bin")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        command(&name).arg("--help").run().success().prints("Usage:");
        command(&name).arg("--version").run().success().prints(env!("CARGO_PKG_VERSION"));
        let page = fs::read_to_string(prefix().join(format!("share/man/man1/{name}.1"))).unwrap();
        assert!(page.contains(".SH OPTIONS"), "{page}");
        let completion = prefix().join("share/bash-completion/completions").join(&name);
        isolated("bash")
            .args(["-c", ". \"$1\" && complete -p \"$2\"", "bash"])
            .arg(completion)
            .arg(&name)
            .run()
            .success();
    }
}

#[test]
fn the_tarball_is_loaded_by_its_module_file() {
    let folder = scratch();
    let setup =
        "tar xf \"$1\"\n. /usr/share/modules/init/sh\nmodule use \"$PWD\"/weft-*/share/modulefiles\nmodule load weft";
    solves_after(setup, &package("tar", folder.path()));
}

#[test]
fn the_debian_package_installs_and_is_removed() {
    let folder = scratch();
    let system = folder.path().join("system");
    for name in ["var/lib/dpkg", "etc/alternatives", "var/log"] {
        fs::create_dir_all(system.join(name)).unwrap();
    }
    let dpkg = || {
        let mut dpkg = isolated("dpkg");
        dpkg.arg("--root")
            .arg(&system)
            .args(["--force-depends,not-root,unsafe-io,script-chrootless,bad-path", "--log=/dev/null"]);
        dpkg
    };
    dpkg().arg("--install").arg(package("deb", folder.path())).run().success();
    assert_eq!(fs::read_link(system.join("etc/alternatives/mpi")).unwrap(), Path::new("/usr/lib/weft-mpi/bin/mpicc"));
    isolated(system.join("usr/bin/weft")).args(["info", "btl"]).run().success().prints("mca_btl_shm.so");
    solves_after(ADD_TO_PATH, &system.join("usr/lib/weft-mpi"));
    dpkg().args(["--remove", "weft-mpi"]).run().success();
    assert!(!system.join("usr/lib/weft-mpi").exists() && !system.join("usr/bin/mpirun").is_symlink());
}

/// pip builds the wheel and installs it, so this tries both.
#[test]
fn pip_installs_weft_from_git_for_c_and_for_mpi4py() {
    let folder = scratch();
    let (sources, environment) = (folder.path().join("sources"), folder.path().join("environment"));
    isolated(root().join("scripts/snapshot")).arg(&sources).run().success();
    isolated("python3").args(["-m", "venv"]).arg(&environment).run().success();
    let url = format!("git+file://{}", sources.display());
    packing(environment.join("bin/pip"))
        .args(["install", "--only-binary=mpi4py", "mpi4py==4.1.2", &url])
        .run()
        .success();
    fs::remove_dir_all(sources).unwrap();

    // Through a script, the loader is redirected to the wheel's stand-ins for symbolic links.
    let scripted = "mpicc poisson.c -o scripted -lm && mpirun -n 2 sh -c './scripted 8' | grep 'on 2 ranks'";
    solves_after(&format!("{ADD_TO_PATH}\n{scripted}"), &environment);
    let python = environment.join("bin/python");
    let script =
        ["-c", "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), 'Weft' in MPI.Get_library_version())"];
    isolated(environment.join("bin/mpirun"))
        .args(["-n", "4"])
        .arg(&python)
        .args(script)
        .run()
        .success()
        .prints("4 True");
    isolated(&python).args(script).run().success().prints("1 True");
}
