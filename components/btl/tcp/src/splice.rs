//! Sends user memory without copying it: the kernel takes references to its pages, by way of a pipe.
//!
//! The pages must stay unchanged until the peer has read them. A `get` ensures that, since its owner is told only
//! afterwards that the memory is free again.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::pipe::{self, IoSliceRaw, PipeFlags, SpliceFlags};
use socket2::Socket;

/// Small enough that the peer starts to copy early.
const PIPE_SIZE: usize = 64 << 10;

pub struct Splicer {
    /// The shortest message to splice, or 0 for none.
    limit: usize,
    pipe: Option<(OwnedFd, OwnedFd)>,
    /// The socket that the bytes in the pipe are for, and how many they are.
    held: Option<(RawFd, usize)>,
}

impl Splicer {
    pub fn new(limit: usize) -> Self {
        Self { limit, pipe: None, held: None }
    }

    /// Sends the start of `bytes`, the rest of a message of `whole` bytes. `None` means that the caller must copy.
    pub fn send(&mut self, socket: &Socket, bytes: &[u8], whole: usize) -> Option<io::Result<usize>> {
        let held = match self.held {
            Some((owner, held)) if owner == socket.as_raw_fd() => held,
            None if (1..=whole).contains(&self.limit) => self.fill(bytes).ok()?,
            _ => return None,
        };
        let (reader, _) = self.pipe.as_ref()?;
        let sent = without_sigpipe(|| Ok(pipe::splice(reader, None, socket, None, held, SpliceFlags::NONBLOCK)?));
        let left = held - sent.as_ref().unwrap_or(&0);
        self.held = (left > 0).then_some((socket.as_raw_fd(), left));
        Some(sent)
    }

    fn fill(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (_, writer) = match &mut self.pipe {
            Some(pipe) => pipe,
            none => {
                let pipe = pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
                pipe::fcntl_setpipe_size(&pipe.1, PIPE_SIZE)?;
                none.insert(pipe)
            }
        };
        // SAFETY: this is the pipe's writing end, so the bytes are only read.
        Ok(unsafe { pipe::vmsplice(writer, &[IoSliceRaw::from_slice(bytes)], SpliceFlags::NONBLOCK) }?)
    }

    /// Drops what is held for a socket that takes no more.
    pub fn forget(&mut self, socket: &Socket) {
        if self.held.is_some_and(|(owner, _)| owner == socket.as_raw_fd()) {
            (self.pipe, self.held) = (None, None);
        }
    }
}

/// `splice` has no `MSG_NOSIGNAL`, and the program's handlers are not ours to change.
fn without_sigpipe(write: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
    // SAFETY: all pointers are to live local values, and the thread's mask is restored.
    unsafe {
        let (mut only_sigpipe, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigaddset(&mut only_sigpipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &only_sigpipe, &mut before);
        let written = write();
        if libc::sigismember(&before, libc::SIGPIPE) == 0 {
            // A write that fails after its first bytes raises the signal and still reports success.
            libc::sigtimedwait(&only_sigpipe, std::ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        }
        written
    }
}
