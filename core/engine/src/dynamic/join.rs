//! `MPI_Comm_join`: two processes use their socket only to agree on a port, and leave nothing in it.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use weft_bootstrap::port::LONGEST_NAME;

use super::port::{Side, close_port, meet_at_port, open_port, outside};
use crate::{Class, Comm, Error, Handle, Process, Rank, Result};

/// Moves exactly `length` bytes, on a socket that may be nonblocking. `step` takes how many have moved.
fn pump(
    socket: BorrowedFd,
    event: PollFlags,
    length: usize,
    mut step: impl FnMut(usize) -> rustix::io::Result<usize>,
) -> io::Result<()> {
    let mut moved = 0;
    while moved < length {
        match step(moved) {
            Ok(0) => return Err(io::Error::other("the other end has closed it")),
            Ok(count) => moved += count,
            Err(Errno::AGAIN | Errno::INTR) => _ = rustix::event::poll(&mut [PollFd::new(&socket, event)], None),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn swap_names(socket: BorrowedFd, ours: &str) -> io::Result<String> {
    let (ours, mut theirs) = (format!("{ours:LONGEST_NAME$}"), [0; LONGEST_NAME]);
    pump(socket, PollFlags::OUT, LONGEST_NAME, |at| {
        rustix::net::send(socket, &ours.as_bytes()[at..], SendFlags::NOSIGNAL)
    })?;
    pump(socket, PollFlags::IN, LONGEST_NAME, |at| {
        Ok(rustix::net::recv(socket, &mut theirs[at..], RecvFlags::empty())?.0)
    })?;
    Ok(String::from_utf8_lossy(&theirs).trim_end().to_owned())
}

/// Each opens a port, and the one whose name comes first accepts.
pub fn join(mpi: &Process, descriptor: i32) -> Result<Handle<Comm>> {
    let own = mpi.get(Comm::SELF, "MPI_COMM_SELF")?;
    ensure!(descriptor >= 0, Arg, "fd is {descriptor}, which is not a descriptor");
    // SAFETY: the caller keeps its socket open during the call, and on anything else the calls only fail.
    let socket = unsafe { BorrowedFd::borrow_raw(descriptor) };
    let ours = open_port(mpi, None)?;
    let unusable = |cause| Error::argument(Class::Arg, "fd", descriptor, format_args!("which cannot be used: {cause}"));
    let joint = outside(own.runtime(), || swap_names(socket, &ours)).map_err(unusable).and_then(|theirs| {
        let (name, side) = if ours < theirs { (&ours, Side::Accept) } else { (&theirs, Side::Connect) };
        meet_at_port(mpi, &|| Ok(name.clone()), &|| Ok(None), Rank(0), &own, side)
    });
    close_port(mpi, &ours).and(joint)
}
