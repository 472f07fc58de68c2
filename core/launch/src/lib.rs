//! The launcher behind mpirun.
//!
//! Each host of a job has one job server, and `mpirun` itself is their root. `plan` reads the command line; `host` and
//! `root` are the two halves of a server, as state machines; `server` is the loop that does their I/O.

mod diagnosis;
mod host;
mod message;
mod plan;
mod root;
mod rounds;
mod server;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use weft_bootstrap::guest;

pub use crate::diagnosis::status;
use crate::plan::options::Options;
pub use crate::plan::options::command;
use crate::server::start;

/// Runs `mpirun` with these arguments, the command's own name left out.
pub fn mpirun(arguments: Vec<OsString>) -> ExitCode {
    let outcome = match arguments.first().and_then(|first| first.to_str()) {
        Some(start::OVER_STDIO) => start::branch_over_stdio(),
        Some(start::CALL_BACK) => start::branch_calling_back(),
        Some(guest::SERVE_FLAG) => start::for_guests(),
        _ => Options::parse(arguments).map_err(Into::into).and_then(|options| match &options.answer {
            Some(text) => Ok(std::io::stdout().write_all(text.as_bytes()).map(|()| 0)?),
            None => start::root(options),
        }),
    };
    conclude(outcome)
}

/// Runs `weft exec`: becomes the given program, which will load Weft whichever MPI it was built against.
pub fn exec(command: Vec<OsString>) -> ExitCode {
    let run = || {
        let (program, arguments) = command.split_first().ok_or("weft exec needs a program, as in: weft exec ./app")?;
        let prefix = weft_mca::prefix().ok_or("this weft is not part of an installed prefix")?;
        let variables = weft_abi_redirect::environment(prefix, ".".as_ref(), &command, &|name| std::env::var_os(name))?;
        let error = Command::new(program).args(arguments).envs(variables).exec();
        Err(format!("cannot run {}: {error}", program.display()).into())
    };
    conclude(run())
}

fn conclude(outcome: start::Outcome) -> ExitCode {
    outcome.map_or_else(
        |error| {
            eprint!("{}", weft_bootstrap::signed(&error.to_string()));
            ExitCode::FAILURE
        },
        ExitCode::from,
    )
}
