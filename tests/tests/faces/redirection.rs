//! A program gets the right face however it comes by its MPI, or is told why it cannot.

use std::fs;
use std::path::{Path, PathBuf};

use weft_tests::{Run, command, isolated, mpirun, scratch};

use crate::peer::{INTEL, MPICH, MPICH_STANDARD, MVAPICH, OPEN_MPI, Peer, source};

const ON_WEFT: &str = "2 ranks on Weft";

fn program(peer: Peer, folder: &Path) -> PathBuf {
    peer.build(&source("faces/whoami.c"), &folder.join("whoami"), &[])
}

fn library(peer: Peer, folder: &Path, flags: &[&str]) -> PathBuf {
    let flags = [&["-shared", "-fPIC", "-DLIBRARY"], flags].concat();
    peer.build(&source("faces/whoami.c"), &folder.join(format!("lib{}.so", peer.name)), &flags)
}

/// A program that links these libraries, and no MPI of its own.
fn indirect(folder: &Path, libraries: &[PathBuf]) -> PathBuf {
    let output = folder.join("indirect");
    let mut compiler = isolated("cc");
    compiler.arg(source("faces/indirect.c")).arg("-Wl,--no-as-needed,--allow-shlib-undefined").args(libraries);
    compiler.arg("-o").arg(&output).run().success();
    output
}

/// Links whoami.c against empty libraries of these names, which then lie in `folder` without being found.
fn needing(sonames: &[&str], folder: &Path, flags: &[&str]) -> PathBuf {
    let mut flags = [&["-Wl,--no-as-needed"], flags].concat();
    let files: Vec<_> = sonames.iter().map(|name| folder.join(name).display().to_string()).collect();
    for (soname, file) in sonames.iter().zip(&files) {
        let soname = format!("-Wl,-soname,{soname}");
        isolated("cc").args(["-shared", "-xc", "/dev/null", &soname, "-o", file]).run().success();
        flags.push(file);
    }
    MPICH.build(&source("faces/whoami.c"), &folder.join("needy"), &flags)
}

#[test]
fn a_program_with_an_rpath_to_its_own_mpi_runs_on_weft() {
    let folder = scratch();
    for peer in [MPICH, MVAPICH, INTEL, OPEN_MPI, MPICH_STANDARD] {
        let program = program(peer, folder.path());
        mpirun(2).arg(&program).run().success().prints(ON_WEFT).reports_nothing();
        command("weft").arg("info").arg(&program).run().success().prints(&format!("{} face", peer.family.title()));
    }
}

#[test]
fn so_does_one_that_a_script_or_weft_exec_starts() {
    let folder = scratch();
    let program = program(OPEN_MPI, folder.path());
    mpirun(2).args(["sh", "-c", "cd \"$0\" && ./whoami"]).arg(folder.path()).run().success().prints(ON_WEFT);
    command("weft").arg("exec").arg(program).run().success().prints("1 ranks on Weft");
}

#[test]
fn so_does_one_whose_library_needs_mpi_at_the_start_or_later() {
    let folder = scratch();
    for peer in [MPICH, OPEN_MPI] {
        let library = library(peer, folder.path(), &[]);
        mpirun(2).arg(indirect(folder.path(), &[])).arg(&library).run().success().prints(ON_WEFT);
        mpirun(2).arg(indirect(folder.path(), &[library])).run().success().prints(ON_WEFT);
    }
}

#[test]
fn so_does_one_that_opens_its_mpi_by_a_name_without_a_version() {
    let folder = scratch();
    let whoami = folder.path().join("whoami.so");
    MPICH
        .compiler("cc")
        .args(["-shared", "-fPIC", "-DLIBRARY", "-o"])
        .arg(&whoami)
        .arg(source("faces/whoami.c"))
        .run()
        .success();
    let mut job = mpirun(2);
    job.arg("env").arg(format!("LD_LIBRARY_PATH={}/lib", MPICH.prefix().display())).arg("LD_PRELOAD=libmpi.so");
    job.arg(indirect(folder.path(), &[])).arg(whoami).run().success().prints(ON_WEFT);
}

#[test]
fn so_does_one_whose_mpi_is_not_installed() {
    let folder = scratch();
    let program = needing(&["libmpich.so.12", "libmpicxx.so.0"], folder.path(), &[]);
    mpirun(2).arg(program).run().success().prints(ON_WEFT);
}

#[test]
fn ranks_of_different_faces_make_one_job() {
    let folders = [scratch(), scratch()];
    let (first, second) = (program(MPICH, folders[0].path()), program(OPEN_MPI, folders[1].path()));
    mpirun(1).arg(first).args([":", "-n", "1"]).arg(second).run().success().prints(ON_WEFT);
}

#[test]
fn two_faces_in_one_process_are_refused() {
    let folder = scratch();
    let program = indirect(folder.path(), &[MPICH, OPEN_MPI].map(|peer| library(peer, folder.path(), &[])));
    mpirun(1).arg(&program).run().failure().reports("two ABIs, MPICH's and Open MPI's");
    command("weft").arg("info").arg(&program).run().failure().reports("two ABIs");
}

#[test]
fn an_mpi_that_weft_cannot_replace_is_refused_and_not_run_as_single_ranks() {
    let folder = scratch();
    let program = needing(&["libmpi.so.20"], folder.path(), &["-Wl,-rpath,$ORIGIN"]);
    mpirun(2).arg(&program).run().failure().reports("libmpi.so.20, an MPI whose ABI Weft does not have");

    let (source, program) = (folder.path().join("static.c"), folder.path().join("static"));
    fs::write(&source, "int PMPI_Init(void) { return 0; } int main(void) { return PMPI_Init(); }").unwrap();
    isolated("cc").arg(source).arg("-o").arg(&program).run().success();
    mpirun(2).arg(&program).run().failure().reports_once("linked into it statically");
}

#[test]
fn weft_info_names_a_missing_symbol() {
    let folder = scratch();
    let program = indirect(folder.path(), &[library(MPICH, folder.path(), &["-DMISSING"])]);
    command("weft").arg("info").arg(program).run().failure().reports("the symbol MPI_Not_in_any_standard is missing");
}
