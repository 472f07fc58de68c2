//! Makes one of a job's programs ready to start on this host: its file, its folder and its environment.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use weft_bootstrap::local::{self, PASS_VARIABLE, Pass};
use weft_bootstrap::wire::Program;

use super::spawn::{assignment, c_string};
use crate::message::{Fault, Launch};

const RANK: [&str; 2] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK"];
const LOCAL_RANK: [&str; 3] = ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID"];
const SIZE: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];
const LOCAL_SIZE: [&str; 2] = ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"];

/// The shell's statuses.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

pub struct Ready {
    pub file: CString,
    pub arguments: Vec<CString>,
    pub directory: CString,
    /// What all of the program's ranks share.
    pub environment: Vec<CString>,
}

pub fn cannot_run(program: &Program, error: &io::Error) -> Fault {
    let name = program.command.first().map_or(OsStr::new(""), |name| name).display();
    let status = if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    Fault { status, text: format!("cannot run {name} on {}: {error}", local::host_name()) }
}

pub fn prepare(program: &Program, launch: &Launch, size: u32, local_size: usize) -> Result<Ready, Fault> {
    let directory = PathBuf::from(program.directory.clone().unwrap_or_default());
    if let Err(error) = rustix::fs::access(directory.join("."), Access::EXEC_OK) {
        return Err(Fault::new(format!(
            "cannot enter the folder {} on {}: {error}",
            directory.display(),
            local::host_name()
        )));
    }
    let given = launch.environment.iter().chain(&program.environment).cloned();
    let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os().chain(given).collect();
    for name in RANK.iter().chain(&LOCAL_RANK).chain(&[PASS_VARIABLE]) {
        variables.remove(OsStr::new(name));
    }
    variables.extend(SIZE.map(|name| (name.into(), size.to_string().into())));
    variables.extend(LOCAL_SIZE.map(|name| (name.into(), local_size.to_string().into())));
    variables.insert("OMPI_UNIVERSE_SIZE".into(), launch.universe_size.to_string().into());
    variables.insert("PWD".into(), directory.clone().into());
    if let Some(prefix) = weft_mca::prefix() {
        let current = |name: &str| variables.get(OsStr::new(name)).cloned();
        let redirection = weft_abi_redirect::environment(prefix, &directory, &program.command, &current);
        variables.extend(redirection.map_err(Fault::new)?.into_iter().map(|(name, value)| (name.into(), value)));
    }
    let ready = || {
        Ok(Ready {
            file: c_string(find(program, variables.get(OsStr::new("PATH")), &directory)?)?,
            arguments: program.command.iter().map(c_string).collect::<io::Result<_>>()?,
            directory: c_string(&directory)?,
            environment: variables.iter().map(|(name, value)| assignment(name, value)).collect::<io::Result<_>>()?,
        })
    };
    ready().map_err(|error| cannot_run(program, &error))
}

/// A bare name is searched for in `--path`, then `PATH`, then the program's folder.
fn find(program: &Program, path: Option<&OsString>, directory: &Path) -> io::Result<PathBuf> {
    let name = program.command.first().ok_or(io::ErrorKind::InvalidInput)?;
    if name.as_encoded_bytes().contains(&b'/') {
        rustix::fs::access(directory.join(name), Access::EXEC_OK)?;
        return Ok(directory.join(name));
    }
    let folders = program.path.iter().chain(path).flat_map(std::env::split_paths).chain([PathBuf::new()]);
    let mut files = folders.map(|folder| directory.join(folder).join(name));
    let found = files.find(|file| rustix::fs::access(file, Access::EXEC_OK).is_ok() && file.is_file());
    found.ok_or_else(|| {
        io::Error::new(io::ErrorKind::NotFound, format!("it is neither in PATH nor in {}", directory.display()))
    })
}

/// What tells one rank from the next.
pub fn rank_environment(pass: &Pass, local_rank: usize) -> io::Result<Vec<CString>> {
    let rank = RANK.map(|name| assignment(name, pass.process.rank.to_string()));
    let local_rank = LOCAL_RANK.map(|name| assignment(name, local_rank.to_string()));
    rank.into_iter().chain(local_rank).chain([assignment(PASS_VARIABLE, pass.to_text())]).collect()
}
