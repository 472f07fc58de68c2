//! The ranks that this server has started: their output, their input, and their process groups.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::pty::OpenptFlags;
use slab::Slab;
use weft_bootstrap::wire::Name;

use super::poller::{Poller, READ, Source, WRITE};
use super::program::Ready;
use super::spawn::{self, Group, Recipe};
use crate::host::lines::Lines;
use crate::message::{Report, Stream, Tagging};

/// How much of a host's output may be on its way to the reader. Past it, ranks block in their writes.
const OUTPUT_WINDOW: usize = 256 << 10;
const READ_SIZE: usize = 64 << 10;
/// The most that a pipe holds. More than this, after a rank's exit, is from another writer.
const PIPE_CAPACITY: usize = 1 << 20;
const STREAMS: [Stream; 2] = [Stream::Out, Stream::Err];

struct Child {
    process: Name,
    group: Group,
    reaped: bool,
    outputs: [Option<(OwnedFd, Lines)>; 2],
}

/// One rank to start.
pub struct Start<'a> {
    pub process: Name,
    pub program: &'a Ready,
    pub environment: Vec<std::ffi::CString>,
    pub processors: &'a [usize],
    pub input: Input,
    pub tagging: Tagging,
    pub ordinal: u32,
}

pub enum Input {
    Empty,
    /// This process's own, which then costs nothing to pass on.
    Inherited,
    Forwarded,
}

pub struct Children {
    all: Slab<Child>,
    /// Watches all outputs, so that one change pauses them all.
    pub outputs: Poller,
    unprinted: usize,
    /// No line that is held back is due before this.
    due: Option<Instant>,
    feed: Option<(PipeWriter, Vec<u8>)>,
    buffer: Vec<u8>,
    pub reports: Vec<Report>,
}

impl Children {
    pub fn new() -> io::Result<Self> {
        let (all, due, feed, reports) = Default::default();
        Ok(Self {
            all,
            outputs: Poller::new()?,
            unprinted: 0,
            due,
            feed,
            buffer: Vec::with_capacity(READ_SIZE),
            reports,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Gives the process id.
    pub fn start(&mut self, start: Start) -> io::Result<i32> {
        let Start { process, program, environment, processors, input, tagging, ordinal } = start;
        let pipe = || io::pipe().map(|(reader, writer)| (OwnedFd::from(reader), OwnedFd::from(writer)));
        // A terminal makes C flush each line, so that a crash loses none. A host has only a few thousand.
        let ((out, their_out), (err, their_err)) = (terminal().or_else(|_| pipe())?, pipe()?);
        let their_input: OwnedFd = match input {
            Input::Empty => std::fs::File::open("/dev/null")?.into(),
            Input::Inherited => io::stdin().as_fd().try_clone_to_owned()?,
            Input::Forwarded => {
                let (reader, writer) = io::pipe()?;
                rustix::io::ioctl_fionbio(&writer, true)?;
                self.feed = Some((writer, Vec::new()));
                self.reports.push(Report::WantInput);
                reader.into()
            }
        };
        let slot = self.all.vacant_entry();
        let mut outputs = [None, None];
        for (index, (file, name)) in [(out, "stdout"), (err, "stderr")].into_iter().enumerate() {
            rustix::io::ioctl_fionbio(&file, true)?;
            self.outputs.watch(&file, Source::Stream, slot.key() * 2 + index, READ)?;
            let tag = match tagging {
                Tagging::None => String::new(),
                Tagging::JobRankStream => format!("[{ordinal},{}]<{name}>: ", process.rank),
                Tagging::Rank => format!("[{}] ", process.rank),
            };
            outputs[index] = Some((file, Lines::new(tag)));
        }
        let group = spawn::spawn(&Recipe {
            program: &program.file,
            arguments: &program.arguments,
            environment: program.environment.iter().chain(&environment).collect(),
            directory: Some(&program.directory),
            stdio: [their_input.as_fd(), their_out.as_fd(), their_err.as_fd()],
            processors,
        })?;
        Ok(slot.insert(Child { process, group, reaped: false, outputs }).group.pid)
    }

    pub fn signal(&self, signal: i32, chosen: impl Fn(Name) -> bool) {
        self.all.iter().filter(|(_, child)| chosen(child.process)).for_each(|(_, child)| child.group.signal(signal));
    }

    pub fn has_group(&self, group: i32) -> bool {
        self.all.iter().any(|(_, child)| child.group.pid == group)
    }

    /// Takes the last output of a child that has ended.
    pub fn reaped(&mut self, pid: i32, now: Instant) -> Option<Name> {
        let (index, child) = self.all.iter_mut().find(|(_, child)| child.group.pid == pid && !child.reaped)?;
        child.reaped = true;
        let process = child.process;
        self.drain_child(index, now);
        Some(process)
    }

    /// Passes on all that a rank has written so far, whatever the window says.
    pub fn drain(&mut self, process: Name, now: Instant) {
        if let Some((index, _)) = self.all.iter().find(|(_, child)| child.process == process) {
            self.drain_child(index, now);
        }
    }

    fn drain_child(&mut self, index: usize, now: Instant) {
        for stream in [index * 2, index * 2 + 1] {
            let mut total = 0;
            while total < PIPE_CAPACITY
                && let count @ 1.. = self.read(stream, now)
            {
                total += count;
            }
            self.flush(stream);
        }
        self.remove_if_over(index);
    }

    /// Takes the last output, and kills whatever is left.
    pub fn clear(&mut self, now: Instant) {
        for index in self.all.iter().map(|(index, _)| index).collect::<Vec<_>>() {
            self.drain_child(index, now);
        }
        self.all.clear();
    }

    pub fn is_paused(&self) -> bool {
        self.unprinted >= OUTPUT_WINDOW
    }

    pub fn printed(&mut self, count: usize) {
        self.unprinted = self.unprinted.saturating_sub(count);
    }

    pub fn read_ready(&mut self, now: Instant) -> io::Result<()> {
        for (_, stream) in self.outputs.wait(Some(Duration::ZERO))? {
            self.read(stream, now);
        }
        Ok(())
    }

    /// Reads once, and gives how much came.
    fn read(&mut self, stream: usize, now: Instant) -> usize {
        let Some((file, lines)) = self.all.get_mut(stream / 2).and_then(|child| child.outputs[stream % 2].as_mut())
        else {
            return 0;
        };
        self.buffer.clear();
        match rustix::io::read(&*file, rustix::buffer::spare_capacity(&mut self.buffer)) {
            Ok(count @ 1..) => {
                let bytes = lines.push(&self.buffer, now);
                self.due = self.due.into_iter().chain(lines.due).min();
                self.pass_on(stream, bytes);
                count
            }
            Err(Errno::AGAIN | Errno::INTR) => 0,
            // A terminal tells its end by an error.
            Ok(0) | Err(_) => {
                self.outputs.forget(&*file);
                self.flush(stream);
                self.all[stream / 2].outputs[stream % 2] = None;
                self.remove_if_over(stream / 2);
                0
            }
        }
    }

    fn remove_if_over(&mut self, index: usize) {
        if self.all.get(index).is_some_and(|child| child.reaped && child.outputs.iter().all(Option::is_none)) {
            self.all.remove(index);
        }
    }

    fn lines(&mut self, stream: usize) -> Option<&mut Lines> {
        self.all.get_mut(stream / 2)?.outputs[stream % 2].as_mut().map(|(_, lines)| lines)
    }

    fn flush(&mut self, stream: usize) {
        let bytes = self.lines(stream).map(Lines::flush).unwrap_or_default();
        self.pass_on(stream, bytes);
    }

    fn pass_on(&mut self, stream: usize, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.unprinted += bytes.len();
            self.reports.push(Report::Output { stream: STREAMS[stream % 2], bytes });
        }
    }

    /// While output is paused, a line may lack its end only because that has not been read.
    pub fn deadline(&self) -> Option<Instant> {
        self.due.filter(|_| !self.is_paused())
    }

    /// Passes on the prompts that are due.
    pub fn advance(&mut self, now: Instant) {
        if self.deadline().is_none_or(|due| due > now) {
            return;
        }
        self.due = None;
        for stream in 0..self.all.capacity() * 2 {
            let due = |children: &mut Self| children.lines(stream).and_then(|lines| lines.due);
            if due(self).is_some_and(|due| due <= now) {
                self.read(stream, now);
            }
            match due(self) {
                Some(due) if due <= now => self.flush(stream),
                due => self.due = self.due.into_iter().chain(due).min(),
            }
        }
    }

    /// Takes the next piece of standard input, or its end.
    pub fn give_input(&mut self, bytes: Vec<u8>, poller: &Poller) -> io::Result<()> {
        match &mut self.feed {
            Some((_, pending)) if !bytes.is_empty() => *pending = bytes,
            _ => self.feed = None,
        }
        self.write_input(poller)
    }

    pub fn write_input(&mut self, poller: &Poller) -> io::Result<()> {
        let Some((pipe, pending)) = &mut self.feed else { return Ok(()) };
        poller.forget(&*pipe);
        match rustix::io::write(&*pipe, pending) {
            Ok(count) if count == pending.len() => self.reports.push(Report::WantInput),
            written @ (Ok(_) | Err(Errno::AGAIN)) => {
                pending.drain(..written.unwrap_or(0));
                poller.watch(&*pipe, Source::Feed, 0, WRITE)?;
            }
            // The rank reads no more.
            Err(_) => self.feed = None,
        }
        Ok(())
    }
}

/// A terminal that changes no byte: our end, and the rank's.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&ours)?;
    let theirs = rustix::pty::ioctl_tiocgptpeer(&ours, flags)?;
    let mut modes = rustix::termios::tcgetattr(&theirs)?;
    modes.make_raw();
    rustix::termios::tcsetattr(&theirs, rustix::termios::OptionalActions::Now, &modes)?;
    Ok((ours, theirs))
}
