//! Job servers for a job that Weft's launcher did not start. The other launcher only carries one value from rank 0 to
//! the rest; then one rank on each host runs that host's server, and all join as they would under `mpirun`.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::channel::{Channel, frame};
use crate::client::{self, Client};
use crate::wire::{Invitation, Name, Request, Secret, Welcome, random_id};
use crate::{HostId, door, local, text};

/// The argument that makes `mpirun` such a server. Its standard input is then a link to the process that ran it.
pub const SERVE_FLAG: &str = "--serve-guests";
/// Under the 1024 letters that PMI servers allow a value.
const LONGEST_VALUE: usize = 900;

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

/// What Weft needs of another launcher.
pub(crate) trait Launcher {
    fn place(&self) -> Place;
    /// Gives every rank the value that rank 0 has. Called once.
    fn broadcast(&mut self, value: Option<&str>) -> io::Result<String>;
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub rank: u32,
    pub size: u32,
    pub app_number: u32,
    /// Tells the launcher that this process is about to exit: in order, or to end the job with a status.
    pub take_leave: fn(Option<i32>),
}

/// What rank 0 tells the rest.
#[derive(Serialize, Deserialize)]
struct Notice {
    job: u32,
    secret: Secret,
    root_address: String,
    invitation: Option<Invitation>,
}

/// Runs a server that is not this process's child, so that the program's own `wait` never meets it.
pub(crate) fn start_server(mpirun: &Path, link: UnixStream) -> io::Result<()> {
    let server = Command::new(mpirun).arg(SERVE_FLAG).stdin(OwnedFd::from(link)).spawn();
    let mut server = server.map_err(|error| io::Error::other(format!("{}: {error}", mpirun.display())))?;
    // This fails only where the program reaps or ignores its children. A server that did not start shows on the link.
    server.wait().ok();
    Ok(())
}

fn found(mpirun: &Path, charter: &Charter, listener: Option<OwnedFd>) -> io::Result<Channel> {
    let (own_end, servers_end) = UnixStream::pair()?;
    start_server(mpirun, servers_end)?;
    let mut channel = Channel::new(own_end);
    channel.send(charter, listener)?;
    Ok(channel)
}

pub(crate) fn join(mut launcher: impl Launcher, mpirun: &Path) -> io::Result<Client> {
    let Place { rank, size, app_number, take_leave } = launcher.place();
    let (notice, mut channel) = if rank == 0 {
        let (job, secret) = (random_id(), Secret::random());
        let mut channel = found(mpirun, &Charter::Root { job, size, host: random_id(), secret }, None)?;
        let (root_address, invitation): Founded = channel.receive()?;
        let mut notice = Notice { job, secret, root_address, invitation };
        let shorten = |notice: &mut Notice| notice.invitation.as_mut()?.addresses.pop();
        launcher.broadcast(Some(&text::encode_within(&mut notice, LONGEST_VALUE, shorten)))?;
        (notice, channel)
    } else {
        let notice = text::decode(&launcher.broadcast(None)?);
        let notice = notice.ok_or_else(|| io::Error::other("rank 0 runs another MPI, or another version of Weft"))?;
        let channel = reach_server(&notice, mpirun)?;
        (notice, channel)
    };
    let me = Name { job: notice.job, rank };
    let welcome = client::greet(&mut channel, me, notice.secret, None)?;
    let welcome = welcome.ok_or_else(|| io::Error::other(format!("two processes claim to be rank {rank}")))?;
    let link = channel.input().try_clone_to_owned()?.into();
    let mut client = Client::new(channel, me, notice.secret, Welcome { app_number, ..welcome })?;
    client.take_leave = take_leave;
    DEPARTURE.get_or_init(|| Departure { pid: std::process::id(), link, active: client.active.clone(), take_leave });
    Ok(client)
}

/// Calls the root if it is on this host. Elsewhere, whoever is first to take the job's address starts the server.
fn reach_server(Notice { job, root_address, invitation, .. }: &Notice, mpirun: &Path) -> io::Result<Channel> {
    let invitation = match (local::call(root_address), invitation) {
        (Err(_), Some(invitation)) => invitation.clone(),
        (called, _) => return called.map(Channel::new),
    };
    let address = local::branch_address(u64::from(*job) << 32 | u64::from(invitation.root));
    let began = Instant::now();
    loop {
        if let Ok(listener) = local::listen(&address) {
            return found(mpirun, &Charter::Branch { job: *job, invitation }, Some(listener.into()));
        }
        match local::call(&address) {
            // The winner has bound the address, and is about to listen.
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused && began.elapsed() < door::PATIENCE => {
                std::thread::yield_now();
            }
            called => return called.map(Channel::new),
        }
    }
}

struct Departure {
    pid: u32,
    link: UnixStream,
    active: Arc<AtomicBool>,
    take_leave: fn(Option<i32>),
}

static DEPARTURE: OnceLock<Departure> = OnceLock::new();

/// Runs after the program's exit handlers, one of which may be what finalizes MPI.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = depart;

/// A launcher clears a host once its ranks have exited, server and all. So ranks stay until the whole job is over.
extern "C" fn depart() {
    let Some(Departure { pid, link, active, take_leave }) = DEPARTURE.get() else { return };
    if *pid == std::process::id() && !active.load(Ordering::Relaxed) {
        crate::flush_c_streams();
        // Whichever way the link ends, the wait is over.
        let mut link = link;
        link.write_all(&frame(&Request::Leaving)).and_then(|()| io::copy(&mut link, &mut io::sink())).ok();
        take_leave(None);
    }
}
