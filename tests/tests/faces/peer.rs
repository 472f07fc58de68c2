//! Builds programs against the other MPIs, as their users do.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use weft_bindgen::family::Family;
use weft_tests::{Run, isolated, prefix, root};

#[derive(Clone, Copy, Debug)]
pub struct Peer {
    /// Its prefix among those of scripts/install-peers, or `weft`.
    pub name: &'static str,
    pub family: Family,
}

pub const WEFT: Peer = Peer { name: "weft", family: Family::Standard };
pub const MPICH: Peer = Peer { name: "mpich", family: Family::Mpich };
pub const MPICH_STANDARD: Peer = Peer { name: "mpich", family: Family::Standard };
pub const MVAPICH: Peer = Peer { name: "mvapich", family: Family::Mpich };
pub const INTEL: Peer = Peer { name: "impi", family: Family::Mpich };
pub const OPEN_MPI: Peer = Peer { name: "ompi", family: Family::OpenMpi };

pub fn source(name: &str) -> PathBuf {
    root().join("tests/programs").join(name)
}

impl Peer {
    pub fn prefix(self) -> PathBuf {
        static FOLDER: OnceLock<PathBuf> = OnceLock::new();
        let install = || {
            let installed = Command::new(root().join("scripts/install-peers")).output().expect("the script starts");
            assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
            String::from_utf8_lossy(&installed.stdout).trim().into()
        };
        if self.name == "weft" { prefix().to_owned() } else { FOLDER.get_or_init(install).join(self.name) }
    }

    /// The compiler, set to find this MPI's `mpi.h`.
    pub fn compiler(self, compiler: &str) -> Command {
        let mut command = isolated(compiler);
        command.arg("-I").arg(self.prefix().join("include")).arg("-I").arg(source("")).arg("-pthread");
        if self.family == Family::Standard && self.name != "weft" {
            command.args(["-include", "mpi_abi.h", "-DMPI_INCLUDED"]);
        }
        // Open MPI hides what MPI 3.0 removed unless it is told not to.
        command.args(["-DOMPI_OMIT_MPI1_COMPAT_DECLS=0", "-Wno-deprecated-declarations", "-Werror=implicit"]);
        command
    }

    /// Links with an `RPATH`, which is the hardest to overrule.
    pub fn build(self, source: &Path, output: &Path, flags: &[&str]) -> PathBuf {
        let folder = self.prefix().join("lib");
        let mut compiler = self.compiler(if source.extension().is_some_and(|it| it == "cpp") { "c++" } else { "cc" });
        compiler.arg(source).arg("-o").arg(output).arg("-L").arg(&folder).args(flags);
        compiler.arg(if self.family == Family::Standard { "-lmpi_abi" } else { "-lmpi" }).arg("-lm");
        compiler
            .args(["-Wl,--disable-new-dtags,--allow-shlib-undefined", "-Xlinker", "-rpath", "-Xlinker"])
            .arg(&folder);
        compiler.run().success();
        output.to_owned()
    }

    /// Its `mpi.h` with all that it includes, and the macros.
    pub fn header(self) -> String {
        self.compiler("cc").args(["-E", "-dD", "-include", "mpi.h", "-xc", "/dev/null"]).run().success().stdout
    }
}

pub fn words(text: &str) -> std::collections::HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').collect()
}
