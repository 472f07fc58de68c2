//! A pipe that makes the kernel kill a process, or a process group, when the job server is gone. It needs no thread,
//! and works however the server ended.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// Linux's command to choose the signal that announces I/O, which the libc crate lacks.
const F_SETSIG: libc::c_int = 10;

/// Sends SIGKILL to `victim` (a group, if negative) when the last writing end of the pipe is closed. It makes only
/// system calls, so it is safe between a fork and an exec.
pub fn arm(reading_end: BorrowedFd<'_>, victim: libc::pid_t) -> io::Result<()> {
    for (command, argument) in [(libc::F_SETOWN, victim), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)] {
        // SAFETY: these commands take an integer, and touch no memory.
        if unsafe { libc::fcntl(reading_end.as_raw_fd(), command, argument) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
