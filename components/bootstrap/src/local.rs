//! Finding a job server on this host. Each listens on an abstract socket, so that nothing is left after a kill, and
//! both sides check that the other belongs to the same user.

use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use crate::channel::Channel;
use crate::wire::{Name, Request, Secret, random_number};

/// Holds a rank's [`Pass`]. A variable outlives wrappers that close descriptors.
pub const PASS_VARIABLE: &str = "WEFT_JOB_PASS";

/// Gets a process into its job.
#[derive(Debug, PartialEq)]
pub struct Pass {
    pub address: String,
    pub process: Name,
    pub secret: Secret,
}

impl Pass {
    pub fn to_text(&self) -> String {
        format!("{},{},{},{}", self.address, self.process.job, self.process.rank, self.secret.to_hex())
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let [address, job, rank, secret] = text.split(',').collect::<Vec<_>>()[..] else { return None };
        let process = Name { job: job.parse().ok()?, rank: rank.parse().ok()? };
        Some(Self { address: address.to_owned(), process, secret: Secret::from_hex(secret)? })
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

fn root_prefix() -> String {
    format!("weft-root-{}-", rustix::process::geteuid().as_raw())
}

/// An address that [`roots`] finds.
pub fn root_address() -> String {
    format!("{}{:x}", root_prefix(), random_number())
}

/// An address for a server that is not a root.
pub fn branch_address(number: u64) -> String {
    format!("weft-host-{number:x}")
}

/// The addresses of this user's root servers on this host: one for each running `mpirun`.
pub fn roots() -> io::Result<Vec<String>> {
    let (prefix, sockets) = (root_prefix(), std::fs::read("/proc/net/unix")?);
    let sockets = String::from_utf8_lossy(&sockets);
    let names = sockets.lines().filter_map(|line| line.rsplit_once(" @")).map(|(_, name)| name);
    let names: std::collections::BTreeSet<_> = names.filter(|name| name.starts_with(&prefix)).collect();
    Ok(names.into_iter().map(str::to_owned).collect())
}

pub fn listen(address: &str) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&SocketAddr::from_abstract_name(address)?)
}

/// The id of the process at the other end, which must be this user's. It is 0 for one in another PID namespace.
pub fn own_peer(socket: impl AsFd) -> io::Result<i32> {
    use std::os::fd::AsRawFd;
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: the kernel writes at most `size` bytes to `peer`. (rustix's type cannot hold a process id of 0.)
    if unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size) } < 0 {
        return Err(io::Error::last_os_error());
    }
    if peer.uid != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the other end belongs to another user"));
    }
    Ok(peer.pid)
}

pub fn call(address: &str) -> io::Result<UnixStream> {
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(address)?)?;
    own_peer(&socket)?;
    Ok(socket)
}

/// Sends one request to a root from outside its job, and waits for the one reply.
pub fn ask_root(address: &str, request: &Request, patience: Duration) -> io::Result<crate::wire::Reply> {
    let socket = call(address)?;
    socket.set_read_timeout(Some(patience))?;
    let mut channel = Channel::new(socket);
    channel.send(request, None)?;
    channel.receive()
}
