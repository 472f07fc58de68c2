//! How a group's program is built against an MPI.

use std::{
    ffi::OsString,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
    time::SystemTime,
};

use crate::{
    Result,
    groups::{Network, Timing},
    implementation::{Implementation, Mpi, output_of},
    options::Options,
    plan::Plan,
};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs");

/// The words that start a program. For a prebuilt suite, the prefix that holds it.
pub type Program = Vec<OsString>;

pub fn prepare(plan: &Plan, on: &Implementation, options: &Options) -> Result<Program> {
    if let Timing::Prebuilt(suite) = plan.group.timing {
        return Ok(vec![suite.home().prefix(options)?.into()]);
    }
    let (face, prefix) = &on.face;
    if plan.group.source != "python.c" {
        return Ok(vec![build(plan, *face, prefix)?.into()]);
    }
    // The wheel has a module for each of two ABIs, and the harness has to share that module's.
    let face = if *face == Mpi::Weft { Mpi::Mpich } else { *face };
    let module = if face == Mpi::Ompi { "openmpi" } else { "mpich" };
    let harness = build(plan, face, &face.prefix(options)?)?;
    Ok(vec![python_with_mpi4py()?.into(), Path::new(PROGRAMS).join("python.py").into(), module.into(), harness.into()])
}

/// Builds the program, unless it is up to date.
fn build(plan: &Plan, face: Mpi, prefix: &Path) -> Result<PathBuf> {
    let group = plan.group;
    let variants = [(plan.shape.split, &"-DSPLIT"), (face == Mpi::Bare, &"-DBARE")];
    let defines: Vec<_> = group.defines.iter().chain(variants.iter().filter(|it| it.0).map(|it| it.1)).collect();
    let mut inputs = DefaultHasher::new();
    (prefix, &defines, face == Mpi::Bare && group.network == Network::Tcp).hash(&mut inputs);
    let name = format!("{}-{:x}", group.source.trim_end_matches(".c"), inputs.finish());
    let folder = weft_tests::root().join("target/bench");
    let program = folder.join(name);
    let sources = fs::read_dir(PROGRAMS)?.flatten().map(|entry| entry.path());
    if sources.chain([prefix.join("include/mpi.h")]).all(|input| modified(&input) < modified(&program)) {
        return Ok(program);
    }

    fs::create_dir_all(&folder)?;
    // Two implementations of one face may build at once, and Fortran writes modules.
    let staging = tempfile::tempdir_in(folder)?;
    let fortran = group.source == "fortran.c";
    // The peers' wrappers name compilers that their packages do not bring.
    let (wrapper, compiler) = if fortran { ("bin/mpifort", "gfortran") } else { ("bin/mpicc", "cc") };
    let mut cc = Command::new(if face.is_peer() { compiler.into() } else { prefix.join(wrapper) });
    cc.current_dir(&staging).args(["-O3", "-Wall", "-Werror", "-pthread"]);
    // GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
    cc.args((!fortran).then_some("-Wno-stringop-overflow"));
    let mut sources = vec![group.source];
    match group.timing {
        Timing::Launches(_) => {}
        _ if fortran => sources.extend(["harness.c", "fortran.f90"]),
        _ => sources.extend(["harness.c", "exchanges.c"]),
    }
    if face == Mpi::Bare {
        let messages = if group.network == Network::Tcp { "bare_sockets.c" } else { "bare_messages.c" };
        sources.extend(["bare_memory.c", messages, "bare_rounds.c", "bare_windows.c"]);
    }
    cc.args(defines).args(sources.iter().map(|source| Path::new(PROGRAMS).join(source))).args(["-o", "program"]);
    if group.source == "python.c" {
        cc.args(["-shared", "-fPIC", "-Wl,-Bsymbolic"]);
    }
    if face.is_peer() {
        let libraries = prefix.join("lib");
        cc.arg("-I").arg(prefix.join("include")).arg("-L").arg(&libraries);
        cc.args(fortran.then_some(if face == Mpi::Ompi { "-lmpi_usempif08" } else { "-lmpifort" }));
        cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries).args(["-lmpi", "-Wl,--allow-shlib-undefined"]);
    }
    output_of(&mut cc)?;
    fs::rename(staging.path().join("program"), &program)?;
    Ok(program)
}

fn python_with_mpi4py() -> Result<PathBuf> {
    let folder = weft_tests::cache().join("bench-mpi4py");
    fs::create_dir_all(&folder)?;
    let lock = fs::File::open(&folder)?;
    lock.lock()?;
    let (python, done) = (folder.join("bin/python"), folder.join("installed"));
    if !done.exists() {
        output_of(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        output_of(Command::new(&python).args(["-m", "pip", "install", "--only-binary=:all:", "mpi4py==4.1.2"]))?;
        fs::write(done, "")?;
    }
    Ok(python)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
}
