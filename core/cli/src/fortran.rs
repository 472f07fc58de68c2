//! Fortran's header and modules. A compiled module suits only some releases of gfortran, so the prefix holds the
//! source too, and `mpifort` compiles that for itself where the prefix's modules are missing or do not suit.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tree::Tree;

const SOURCE: &str = "share/weft/mpi.f90";
/// Names the compiler and the source that the prefix's modules come from.
const STAMP: &str = "share/weft/mpi.stamp";
const MODULES: [&str; 3] = ["weft_mpi_common.mod", "mpi.mod", "mpi_f08.mod"];

pub fn add(tree: &mut Tree, prefix: &Path) -> Result<()> {
    tree.write("include/mpif.h", weft_bindgen::fortran::include_file())?;
    tree.write(SOURCE, weft_bindgen::fortran::modules())?;
    let compiler = ["gfortran".into()];
    let Some(stamp) = stamp(&compiler, prefix)? else { return Ok(()) };
    let folder = tempfile::tempdir()?;
    let unchanged = is_in_prefix(&stamp, prefix);
    if !unchanged {
        compile(&compiler, prefix, folder.path())?;
    }
    for name in MODULES {
        let made = if unchanged { prefix.join("include") } else { folder.path().to_owned() };
        tree.write(&format!("include/{name}"), fs::read(made.join(name))?)?;
    }
    tree.write(STAMP, stamp)
}

/// The folder with modules for `compiler`, if the prefix has none for it. They are compiled at the first use.
pub fn own_modules(compiler: &[OsString], prefix: &Path) -> Result<Option<PathBuf>> {
    let Some(stamp) = stamp(compiler, prefix)?.filter(|stamp| !is_in_prefix(stamp, prefix)) else { return Ok(None) };
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let cache = cache.context("Fortran's modules must be compiled, and neither XDG_CACHE_HOME nor HOME says where")?;
    let (parent, folder) = (cache.join("weft"), cache.join("weft").join(format!("modules-{stamp}")));
    if !folder.is_dir() {
        fs::create_dir_all(&parent).with_context(|| format!("cannot make {}", parent.display()))?;
        let staging = tempfile::tempdir_in(&parent)?;
        compile(compiler, prefix, staging.path())?;
        // In a parallel build, another `mpifort` may have been faster.
        fs::rename(staging.path(), &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(Some(folder))
}

/// None if the compiler is missing, or is no gfortran.
fn stamp(compiler: &[OsString], prefix: &Path) -> Result<Option<String>> {
    let Ok(output) = command(compiler).arg("--version").env("LC_ALL", "C").output() else { return Ok(None) };
    let text = String::from_utf8_lossy(&output.stdout);
    let Some(version) = text.lines().next().filter(|line| line.starts_with("GNU Fortran")) else { return Ok(None) };
    let mut hasher = DefaultHasher::new();
    (version, fs::read(prefix.join(SOURCE))?).hash(&mut hasher);
    Ok(Some(format!("{:016x}", hasher.finish())))
}

fn is_in_prefix(stamp: &str, prefix: &Path) -> bool {
    fs::read_to_string(prefix.join(STAMP)).is_ok_and(|found| found == stamp)
        && MODULES.iter().all(|name| prefix.join("include").join(name).is_file())
}

fn command(compiler: &[OsString]) -> Command {
    let mut command = Command::new(&compiler[0]);
    command.args(&compiler[1..]);
    command
}

fn compile(compiler: &[OsString], prefix: &Path, folder: &Path) -> Result<()> {
    // gfortran prefers modules in its working folder, and writes the source's name into new ones.
    fs::copy(prefix.join(SOURCE), folder.join("mpi.f90"))?;
    let output = command(compiler).args(["-cpp", "-fsyntax-only", "mpi.f90"]).current_dir(folder).output()?;
    ensure!(output.status.success(), "cannot compile Fortran's modules:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
