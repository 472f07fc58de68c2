//! The commands. One executable serves them all, and tells them apart by the name that it was started under.

// Linked for the manifests of the built-in components.
extern crate weft_engine as _;

mod assemble;
mod fortran;
mod info;
mod manual;
mod plugin;
mod tree;
mod wrapper;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use weft_mca::Overrides;

use crate::wrapper::Language;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LAUNCHER_NAMES: [&str; 2] = ["mpirun", "mpiexec"];

/// An MPI whose components are chosen at run time
#[derive(Parser)]
#[command(name = "weft", version)]
struct Weft {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the components and parameters, with each value's source
    Info(info::Options),
    /// Copy Weft into a folder
    Install {
        /// The folder, which gets bin, lib, include and share
        #[arg(long, value_name = "FOLDER")]
        prefix: PathBuf,
    },
    /// List your running jobs, or show where the ranks of one wait and what is in their queues
    Status {
        /// The process id of the job's mpirun
        job: Option<u32>,
    },
    /// Start a new plugin, or check one
    #[command(subcommand)]
    Plugin(plugin::Action),
    /// Lay out a prefix from the files that cargo built beside this executable
    #[command(hide = true)]
    Assemble(assemble::Options),
    // The rest read their own arguments, in `run_by_name`. They are here for the help.
    /// Start a job
    Mpirun,
    /// Run a program that was built against another MPI on Weft, alone or under srun
    Exec,
    /// Compile and link a C program
    Mpicc,
    /// Compile and link a C++ program
    Mpicxx,
    /// Compile and link a Fortran program
    Mpifort,
}

#[derive(clap::Args)]
struct McaOptions {
    /// Set a parameter, as for mpirun
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    mca: Vec<String>,
    /// Read parameters from a TOML or .conf file, as for mpirun
    #[arg(long, value_name = "FILE")]
    mca_file: Vec<PathBuf>,
}

impl McaOptions {
    fn overrides(&self) -> Overrides {
        let settings = self.mca.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
        Overrides { files: self.mca_file.clone(), settings }
    }
}

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let by_name = |at: usize| run_by_name(Path::new(arguments.get(at)?).file_name()?.to_str()?, &arguments[at + 1..]);
    by_name(0).or_else(|| by_name(1)).unwrap_or_else(|| run(Weft::parse().action)).unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            eprintln!("weft: {error:#}");
        }
        ExitCode::FAILURE
    })
}

fn run_by_name(name: &str, arguments: &[OsString]) -> Option<Result<ExitCode>> {
    match name {
        _ if LAUNCHER_NAMES.contains(&name) => Some(Ok(weft_launch::mpirun(arguments.to_vec()))),
        "exec" => Some(Ok(weft_launch::exec(arguments.to_vec()))),
        _ => Language::of_command(name).map(|language| language.run(arguments)),
    }
}

fn run(action: Action) -> Result<ExitCode> {
    match action {
        Action::Info(options) => info::run(&options)?,
        Action::Install { prefix } => {
            tree::copy_prefix(own_prefix()?, &prefix)?;
            println!("Weft is installed in {}", prefix.display());
        }
        Action::Status { job } => print!("{}", weft_launch::status(job)?),
        Action::Plugin(action) => return plugin::run(action),
        Action::Assemble(options) => assemble::run(&options)?,
        Action::Mpirun | Action::Exec | Action::Mpicc | Action::Mpicxx | Action::Mpifort => {
            anyhow::bail!("the command must come first")
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn own_prefix() -> Result<&'static Path> {
    weft_mca::prefix().context("this executable is not in a prefix: no folder above it holds lib/weft")
}
