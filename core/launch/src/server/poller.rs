//! Waiting for descriptors and signals.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};

/// What a descriptor is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Signals,
    Listener,
    Door,
    /// The poller of all the ranks' output.
    Outputs,
    Printed,
    Stdin,
    /// The pipe into a rank's standard input.
    Feed,
    Link,
    Agent,
    Stream,
}

const SOURCES: [Source; 10] = {
    use Source::*;
    [Signals, Listener, Door, Outputs, Printed, Stdin, Feed, Link, Agent, Stream]
};

pub const READ: EventFlags = EventFlags::IN;
pub const WRITE: EventFlags = EventFlags::OUT;

pub struct Poller(OwnedFd);

fn token(source: Source, index: usize) -> EventData {
    EventData::new_u64((index as u64) << 8 | source as u64)
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    /// Starts to watch a descriptor, or changes what it is watched for.
    pub fn watch(&self, file: impl AsFd, source: Source, index: usize, interest: EventFlags) -> io::Result<()> {
        match epoll::add(&self.0, &file, token(source, index), interest) {
            Err(rustix::io::Errno::EXIST) => Ok(epoll::modify(&self.0, &file, token(source, index), interest)?),
            added => Ok(added?),
        }
    }

    /// Does nothing to a descriptor that is not watched.
    pub fn forget(&self, file: impl AsFd) {
        epoll::delete(&self.0, file).ok();
    }

    pub fn wait(&self, timeout: Option<Duration>) -> io::Result<Vec<(Source, usize)>> {
        let timeout = timeout.and_then(|timeout| timeout.min(Duration::from_secs(3600)).try_into().ok());
        let mut space = [MaybeUninit::uninit(); 256];
        let events = match epoll::wait(&self.0, &mut space, timeout.as_ref()) {
            Err(rustix::io::Errno::INTR) => return Ok(Vec::new()),
            waited => waited?.0,
        };
        let tokens = events.iter().map(|event| event.data.u64());
        Ok(tokens.map(|token| (SOURCES[token as u8 as usize], (token >> 8) as usize)).collect())
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Signals as a descriptor. They are blocked and have no handlers, which a child that shares our memory must not run.
pub struct Signals(pub OwnedFd);

impl Signals {
    /// Leaves out what the caller has ignored, as `nohup` does.
    pub fn catch() -> io::Result<Self> {
        use libc::*;
        // SAFETY: the sets and the action are plain data that the calls fill in, and the new descriptor is ours alone.
        unsafe {
            signal(SIGCHLD, SIG_DFL);
            let mut set = std::mem::zeroed();
            sigemptyset(&mut set);
            for number in
                [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGTTIN]
            {
                let mut action: sigaction = std::mem::zeroed();
                if sigaction(number, std::ptr::null(), &mut action) == 0 && action.sa_sigaction != SIG_IGN {
                    sigaddset(&mut set, number);
                }
            }
            pthread_sigmask(SIG_BLOCK, &set, std::ptr::null_mut());
            match signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                file => Ok(Self(OwnedFd::from_raw_fd(file))),
            }
        }
    }

    pub fn take(&self) -> Option<i32> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut info).ok()?;
        // The number is the first field.
        info.first_chunk().map(|number| i32::from_ne_bytes(*number))
    }
}
