//! The root's own standard streams. They are shared with other processes and so stay blocking; a thread does the
//! writing, so that a slow reader holds up nothing but output.

use std::io::{self, IsTerminal};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags};
use rustix::io::Errno;
use weft_bootstrap::HostId;

use super::poller::{Poller, READ, Source};
use crate::message::Stream;

/// How often a job in the background looks whether the terminal is its own again.
const FOREGROUND_CHECK: Duration = Duration::from_millis(250);
const INPUT_PIECE: usize = 64 << 10;

pub struct Printed {
    pub from: Option<HostId>,
    pub count: usize,
    pub outcome: io::Result<()>,
}

struct Thread {
    jobs: mpsc::Sender<(Stream, Vec<u8>, Option<HostId>)>,
    done: mpsc::Receiver<Printed>,
    bell: Arc<OwnedFd>,
}

/// Starts its thread at the first output.
#[derive(Default)]
pub struct Printer {
    thread: Option<Thread>,
    pending: usize,
    /// The last output has no end of line.
    in_line: bool,
}

impl Printer {
    pub fn is_idle(&self) -> bool {
        self.pending == 0
    }

    pub fn print(
        &mut self,
        stream: Stream,
        mut bytes: Vec<u8>,
        from: Option<HostId>,
        poller: &Poller,
    ) -> io::Result<()> {
        // The launcher's own message must not run on from a rank's last words.
        if from.is_none() && self.in_line {
            bytes.insert(0, b'\n');
        }
        self.in_line = !bytes.ends_with(b"\n");
        let thread = match &self.thread {
            Some(thread) => thread,
            None => self.thread.insert(start(poller)?),
        };
        self.pending += 1;
        thread.jobs.send((stream, bytes, from)).map_err(io::Error::other)
    }

    pub fn take_printed(&mut self) -> Vec<Printed> {
        let Some(Thread { done, bell, .. }) = &self.thread else { return Vec::new() };
        rustix::io::read(bell, &mut [0; 8]).ok();
        done.try_iter().inspect(|_| self.pending -= 1).collect()
    }
}

fn start(poller: &Poller) -> io::Result<Thread> {
    let ((jobs, queue), (finished, done)) = (mpsc::channel::<(_, Vec<u8>, _)>(), mpsc::channel());
    let bell = Arc::new(rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
    poller.watch(&bell, Source::Printed, 0, READ)?;
    let ring = bell.clone();
    std::thread::Builder::new().spawn(move || {
        for (stream, bytes, from) in queue {
            finished.send(Printed { from, count: bytes.len(), outcome: write_all(stream, &bytes) }).ok();
            rustix::io::write(&ring, &1u64.to_ne_bytes()).ok();
        }
    })?;
    Ok(Thread { jobs, done, bell })
}

/// Also waits where another process has made the stream nonblocking.
pub fn write_all(stream: Stream, mut bytes: &[u8]) -> io::Result<()> {
    let file: BorrowedFd = if stream == Stream::Out { rustix::stdio::stdout() } else { rustix::stdio::stderr() };
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => _ = rustix::event::poll(&mut [PollFd::new(&file, PollFlags::OUT)], None),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Reads standard input, a piece for each request.
#[derive(Default)]
pub struct Reader {
    wanted_by: Option<HostId>,
    /// When to call [`Self::read`] though no event has come.
    pub due: Option<Instant>,
}

impl Reader {
    pub fn want(&mut self, host: HostId, poller: &Poller, now: Instant) {
        self.wanted_by = Some(host);
        // A file cannot be watched, and is always ready.
        self.due = poller.watch(io::stdin(), Source::Stdin, 0, READ).is_err().then_some(now);
    }

    /// An empty piece is the end.
    pub fn read(&mut self, poller: &Poller, now: Instant) -> Option<(HostId, Vec<u8>)> {
        let (input, host) = (io::stdin(), self.wanted_by?);
        poller.forget(&input);
        if input.is_terminal()
            && rustix::termios::tcgetpgrp(&input).is_ok_and(|group| group != rustix::process::getpgrp())
        {
            self.due = Some(now + FOREGROUND_CHECK);
            return None;
        }
        let ready = rustix::event::poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Default::default())) == Ok(1);
        let mut piece = Vec::with_capacity(INPUT_PIECE);
        if !ready || rustix::io::read(&input, rustix::buffer::spare_capacity(&mut piece)) == Err(Errno::AGAIN) {
            self.want(host, poller, now);
            return None;
        }
        *self = Self::default();
        Some((host, piece))
    }
}
