//! Job servers for a job that Weft's launcher did not start. One of its processes on each host runs the server.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::HostId;
use crate::wire::{Invitation, Secret};

/// The argument that makes `mpirun` such a server. Its standard input is then a link to the process that ran it.
pub const SERVE_FLAG: &str = "--serve-guests";

/// The first message on that link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Charter {
    /// Answered with [`Founded`].
    Root { job: u32, size: u32, host: HostId, secret: Secret },
    /// Comes with the socket on which to listen.
    Branch { job: u32, invitation: Invitation },
}

/// A root's address on its own host, and an invitation for the other hosts if the job's size leaves room for any.
pub type Founded = (String, Option<Invitation>);

/// Runs a server that is not this process's child, so that the program's own `wait` never meets it.
pub(crate) fn start_server(mpirun: &Path, link: UnixStream) -> io::Result<()> {
    let server = Command::new(mpirun).arg(SERVE_FLAG).stdin(OwnedFd::from(link)).spawn();
    let mut server = server.map_err(|error| io::Error::other(format!("{}: {error}", mpirun.display())))?;
    // This fails only where the program reaps or ignores its children. A server that did not start shows on the link.
    server.wait().ok();
    Ok(())
}
