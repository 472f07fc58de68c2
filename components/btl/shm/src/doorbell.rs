//! Wakes a sleeping rank. One datagram socket serves for all peers, so descriptors do not grow with the job.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use socket2::{Domain, SockAddr, SockFilter, Socket, Type};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Anyone can list a socket's name, so the kernel drops every datagram that lacks the password.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Bell {
    name: u64,
    password: [[u8; 4]; 2],
}

impl Bell {
    /// A random number that only the job knows.
    pub fn secret(self) -> u64 {
        zerocopy::transmute!(self.password)
    }

    fn address(self) -> io::Result<SockAddr> {
        SockAddr::unix(format!("\0weft-bell-{:016x}", self.name))
    }
}

pub struct Doorbell {
    socket: Socket,
    pub bell: Bell,
}

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        let mut bell = Bell { name: 0, password: [[0; 4]; 2] };
        rustix::rand::getrandom(bell.as_mut_bytes(), rustix::rand::GetRandomFlags::empty())?;
        let socket = Socket::new(Domain::UNIX, Type::DGRAM.nonblocking(), None)?;
        let step = |code: u32, skip_unless: u8, operand: u32| SockFilter::new(code as u16, 0, skip_unless, operand);
        socket.attach_filter(&[
            step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
            step(BPF_JMP | BPF_JEQ, 3, u32::from_be_bytes(bell.password[0])),
            step(BPF_LD | BPF_W | BPF_ABS, 0, 4),
            step(BPF_JMP | BPF_JEQ, 1, u32::from_be_bytes(bell.password[1])),
            step(BPF_RET, 0, 1),
            step(BPF_RET, 0, 0),
        ])?;
        socket.bind(&bell.address()?)?;
        Ok(Self { socket, bell })
    }

    /// It fails only if the peer has been rung already or has closed.
    #[cold]
    pub fn ring(&self, theirs: Bell) {
        let _ = theirs.address().and_then(|address| self.socket.send_to(theirs.password.as_bytes(), &address));
    }

    pub fn silence(&self) {
        while self.socket.recv(&mut [MaybeUninit::uninit()]).is_ok() {}
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_password_rings() {
        let (sleeper, caller) = (Doorbell::new().unwrap(), Doorbell::new().unwrap());
        let rang = || sleeper.socket.recv(&mut [MaybeUninit::uninit()]).is_ok();
        caller.ring(Bell { password: caller.bell.password, ..sleeper.bell });
        assert!(!rang());
        caller.ring(sleeper.bell);
        assert!(rang());
    }
}
