//! Fortran programs that were built against the other MPIs, and `mpifort` with a compiler that the prefix does not know.

use std::fs;
use std::path::Path;
use std::process::Command;

use weft_tests::{Run, command, isolated, mpirun, scratch};

use crate::peer::{MVAPICH, OPEN_MPI, Peer, source};

fn runs_when_built_against(peer: Peer, libraries: &[&str], programs: &[&str]) {
    let (folder, lib) = (scratch(), peer.prefix().join("lib"));
    for name in programs {
        let mut compiler = isolated("gfortran");
        compiler
            .current_dir(&folder)
            .args(["-o", name, "-I"])
            .arg(source(""))
            .arg("-I")
            .arg(peer.prefix().join("include"));
        compiler.arg(source(&format!("fortran/{name}.f90"))).arg("-L").arg(&lib).args(libraries);
        compiler.args(["-Wl,--disable-new-dtags,--allow-shlib-undefined", "-Xlinker", "-rpath", "-Xlinker"]).arg(&lib);
        compiler.run().success();
        // Only Weft's library reads this parameter, and says which transports it chose.
        let mut job = mpirun(2);
        job.args(["--mca", "btl_base_verbose", "info"]).arg(folder.path().join(name));
        job.run().success().reports("is reached by shm");
    }
}

#[test]
fn programs_of_the_mpich_family_run() {
    // The modules of conda-forge's MPICH need gfortran 15.
    runs_when_built_against(MVAPICH, &["-lmpifort"], &["include_file", "module_mpi", "module_f08", "sections"]);
}

#[test]
fn programs_of_the_open_mpi_family_run() {
    let libraries = ["-lmpi_usempif08", "-lmpi_usempi_ignore_tkr", "-lmpi_mpifh", "-lmpi"];
    runs_when_built_against(OPEN_MPI, &libraries, &["include_file", "module_mpi", "module_f08"]);
}

/// `mpifort` with a script for its compiler. It works and keeps its modules in the script's folder.
fn mpifort_with(compiler: &Path) -> Command {
    let (mut mpifort, folder) = (command("mpifort"), compiler.parent().unwrap());
    mpifort.current_dir(folder).env("XDG_CACHE_HOME", folder);
    mpifort.env("WEFT_FC", format!("sh {}", compiler.display()));
    mpifort
}

#[test]
fn mpifort_compiles_the_modules_for_another_compiler() {
    let folder = scratch();
    let (compiler, program) = (folder.path().join("compiler"), folder.path().join("program"));
    fs::write(&compiler, "[ \"$1\" != --version ] || exec echo GNU Fortran 99\nexec gfortran \"$@\"\n").unwrap();
    mpifort_with(&compiler).arg(source("fortran/sections.f90")).arg("-o").arg(&program).run().success();
    mpirun(2).arg(&program).run().success();
    let folders = mpifort_with(&compiler).arg("--showme:incdirs").run().success().stdout;
    let first = Path::new(folders.split(' ').next().unwrap());
    assert!(first.starts_with(folder.path()) && first.join("mpi_f08.mod").is_file(), "{folders}");
}

#[test]
fn an_older_gfortran_gets_modules_that_promise_less() {
    let folder = scratch();
    let (compiler, program) = (folder.path().join("compiler"), folder.path().join("program"));
    let script = "[ \"$1\" != --version ] || exec echo GNU Fortran 11\nexec gfortran -U__GNUC__ -D__GNUC__=11 \"$@\"\n";
    fs::write(&compiler, script).unwrap();
    let promise = folder.path().join("promise.f90");
    fs::write(&promise, "use mpi_f08\nif (MPI_SUBARRAYS_SUPPORTED) error stop 'promised'\nend\n").unwrap();
    for file in [promise, source("fortran/sections.f90")] {
        mpifort_with(&compiler).arg(file).arg("-o").arg(&program).run().success();
        mpirun(2).arg(&program).run().success();
    }
}
