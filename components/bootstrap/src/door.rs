//! The TCP way into a root server, for servers that it did not start itself and for jobs that connect to its ports.
//!
//! The root speaks first and names itself, so a secret is never sent to a stranger who has the same address.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::HostId;
use crate::wire::{Invitation, Secret, VERSION};

/// How long either side waits for the other.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// The caller's first message.
#[derive(Debug, Serialize, Deserialize)]
pub struct Knock {
    pub secret: Secret,
    pub host_name: String,
}

/// The root's first bytes.
pub fn greeting(root: HostId) -> Vec<u8> {
    [*b"weft", VERSION.to_le_bytes(), root.to_le_bytes()].concat()
}

/// Equal for processes that share a kernel and a network namespace.
pub fn machine() -> u32 {
    let mut hasher = DefaultHasher::new();
    std::fs::read("/proc/sys/kernel/random/boot_id").ok().hash(&mut hasher);
    std::fs::metadata("/proc/self/ns/net").map(|namespace| namespace.ino()).ok().hash(&mut hasher);
    hasher.finish() as u32
}

/// The addresses by which other hosts might reach this one, IPv4 first.
pub fn addresses() -> Vec<IpAddr> {
    let (mut first, mut found) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: on success `first` heads a list that stays valid until it is freed, and each address in it has the type
    // that its family says.
    unsafe {
        if libc::getifaddrs(&mut first) < 0 {
            return found;
        }
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
            let up = entry.ifa_flags & libc::IFF_UP as u32 != 0;
            match entry.ifa_addr.as_ref().filter(|_| up).map(|address| i32::from(address.sa_family)) {
                Some(libc::AF_INET) => {
                    found.push((*entry.ifa_addr.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into());
                }
                Some(libc::AF_INET6) => {
                    found.push((*entry.ifa_addr.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into());
                }
                _ => {}
            }
        }
        libc::freeifaddrs(first);
    }
    found.retain(|address| !address.is_loopback() && !matches!(address, IpAddr::V6(v6) if v6.is_unicast_link_local()));
    found.sort_by_key(IpAddr::is_ipv6);
    found
}

/// Tries all of the root's addresses at once, since some may lead nowhere, and knocks at the first that answers.
pub fn dial(invitation: &Invitation, host_name: &str) -> io::Result<TcpStream> {
    let loopback = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let addresses = if invitation.machine == machine() { &loopback[..] } else { &invitation.addresses };
    let (sender, attempts) = mpsc::channel();
    for &address in addresses {
        let (sender, address, root) = (sender.clone(), SocketAddr::new(address, invitation.port), invitation.root);
        let attempt = move || sender.send(reach(address, root).map_err(|error| format!("{address}: {error}"))).ok();
        std::thread::Builder::new().spawn(attempt)?;
    }
    drop(sender);
    let mut failures = Vec::new();
    for attempt in attempts {
        match attempt {
            Ok(mut stream) => {
                let knock = Knock { secret: invitation.secret, host_name: host_name.to_owned() };
                stream.write_all(&crate::channel::frame(&knock))?;
                return Ok(stream);
            }
            Err(failure) => failures.push(failure),
        }
    }
    Err(io::Error::other(if failures.is_empty() { "its host has no address".to_owned() } else { failures.join("; ") }))
}

fn reach(address: SocketAddr, root: HostId) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let expected = greeting(root);
    let mut heard = vec![0; expected.len()];
    stream.read_exact(&mut heard)?;
    if heard != expected {
        return Err(io::Error::other("another program, or another version of Weft, answered"));
    }
    Ok(stream)
}
