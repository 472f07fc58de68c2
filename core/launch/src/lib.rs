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
use std::process::ExitCode;

use weft_bootstrap::guest;

pub use crate::plan::options::command;
use crate::plan::options::Options;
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
    outcome.map_or_else(
        |error| {
            eprint!("{}", weft_bootstrap::signed(&error.to_string()));
            ExitCode::FAILURE
        },
        ExitCode::from,
    )
}
