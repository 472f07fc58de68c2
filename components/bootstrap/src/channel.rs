//! Messages, some with a descriptor attached, over a byte stream. A frame is a 32-bit length and a postcard value.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The largest frame that a trusted peer may send.
pub const FRAME_LIMIT: usize = 256 << 20;
const HEADER: usize = 4;
/// The least room that a read is given.
const READ_SIZE: usize = 4096;

/// Cuts a stream of bytes into messages.
#[derive(Default)]
struct Frames {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Frames {
    /// Room for the next read. It grows with what has really arrived, never with what a header announces.
    fn room(&mut self) -> &mut [u8] {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let wanted = self.end + self.end.max(READ_SIZE);
        if self.bytes.len() < wanted {
            self.bytes.resize(wanted, 0);
        }
        &mut self.bytes[self.end..]
    }

    fn next<T: DeserializeOwned>(&mut self, limit: usize) -> io::Result<Option<T>> {
        let Some((header, rest)) = self.bytes[self.start..self.end].split_first_chunk() else { return Ok(None) };
        let malformed = || io::Error::new(io::ErrorKind::InvalidData, "a malformed message arrived");
        let length = u32::from_le_bytes(*header) as usize;
        if length > limit {
            return Err(malformed());
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        let message = postcard::from_bytes(body).map_err(|_| malformed())?;
        self.start += HEADER + length;
        Ok(Some(message))
    }
}

pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    bytes.extend([0; HEADER]);
    let mut bytes = postcard::to_extend(message, bytes).expect("messages serialise into memory");
    let length = (bytes.len() - HEADER) as u32;
    bytes[..HEADER].copy_from_slice(&length.to_le_bytes());
    bytes
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    No,
    Yes,
}

/// One end of a link.
pub struct Channel {
    input: OwnedFd,
    /// Present when the link is two pipes and not a socket.
    output: Option<OwnedFd>,
    frames: Frames,
    files: VecDeque<Option<OwnedFd>>,
    outbox: VecDeque<(Vec<u8>, Option<Rc<OwnedFd>>)>,
    sent: usize,
    /// The largest frame that is accepted.
    pub limit: usize,
}

impl Channel {
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        let (frames, files, outbox) = Default::default();
        Self { input: socket.into(), output: None, frames, files, outbox, sent: 0, limit: FRAME_LIMIT }
    }

    /// A link that never waits, and carries no descriptors.
    pub fn over_pipes(input: OwnedFd, output: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&input, true)?;
        rustix::io::ioctl_fionbio(&output, true)?;
        Ok(Self { output: Some(output), ..Self::new(input) })
    }

    pub fn input(&self) -> BorrowedFd<'_> {
        self.input.as_fd()
    }

    /// The descriptor that is written, if it is not the one that is read.
    pub fn separate_output(&self) -> Option<BorrowedFd<'_>> {
        self.output.as_ref().map(AsFd::as_fd)
    }

    pub fn queue(&mut self, message: &impl Serialize, file: Option<Rc<OwnedFd>>) {
        self.queue_bytes(frame(message), file);
    }

    pub fn queue_bytes(&mut self, bytes: Vec<u8>, file: Option<Rc<OwnedFd>>) {
        match self.outbox.back_mut() {
            Some((last, _)) if file.is_none() && last.len() < READ_SIZE => last.extend(bytes),
            _ => self.outbox.push_back((bytes, file)),
        }
    }

    /// Writes what is queued, and tells whether that was all.
    pub fn flush(&mut self, wait: Wait) -> io::Result<bool> {
        while let Some((bytes, file)) = self.outbox.front_mut() {
            let rest = &bytes[self.sent..];
            let written = match &self.output {
                Some(pipe) => rustix::io::write(pipe, rest),
                None => send_with_file(self.input.as_fd(), rest, file.as_deref(), wait),
            };
            match written {
                Ok(count) => {
                    *file = None;
                    self.sent += count;
                    if self.sent == bytes.len() {
                        self.outbox.pop_front();
                        self.sent = 0;
                    }
                }
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) if wait == Wait::No => return Ok(false),
                // All of a user's descriptors in transit count against the sender's limit, and no event tells when
                // one has arrived.
                Err(Errno::TOOMANYREFS) if wait == Wait::No => return Ok(false),
                Err(Errno::TOOMANYREFS) => std::thread::sleep(Duration::from_millis(1)),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(true)
    }

    pub fn send(&mut self, message: &impl Serialize, file: Option<OwnedFd>) -> io::Result<()> {
        self.queue(message, file.map(Rc::new));
        self.flush(Wait::Yes).map(drop)
    }

    /// Reads once, and tells whether anything came. The end of the stream is an error.
    pub fn fill(&mut self, wait: Wait) -> io::Result<bool> {
        let read = rustix::io::retry_on_intr(|| match self.output {
            Some(_) => rustix::io::read(&self.input, self.frames.room()),
            None => receive_with_file(self.input.as_fd(), self.frames.room(), &mut self.files, wait),
        });
        match read {
            Ok(0) => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed")),
            Ok(count) => {
                self.frames.end += count;
                Ok(true)
            }
            Err(Errno::AGAIN) if wait == Wait::No => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Drops what has been read up to the end of `mark`, and tells whether the mark was there.
    pub fn skip_past(&mut self, mark: &[u8]) -> bool {
        let Frames { bytes, start, end } = &mut self.frames;
        let found = bytes[*start..*end].windows(mark.len()).position(|window| window == mark);
        *start = found.map_or(end.saturating_sub(mark.len()).max(*start), |at| *start + at + mark.len());
        found.is_some()
    }

    /// The next message among those that have been read.
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.frames.next(self.limit)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            if let Some(message) = self.take()? {
                return Ok(message);
            }
            self.fill(Wait::Yes)?;
        }
    }

    /// The descriptor that came with the last message. The kernel drops one for which this process has no room.
    pub fn take_file(&mut self) -> io::Result<OwnedFd> {
        self.files.pop_front().flatten().ok_or_else(|| Errno::MFILE.into())
    }
}

fn send_with_file(socket: BorrowedFd, bytes: &[u8], file: Option<&OwnedFd>, wait: Wait) -> rustix::io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    let file = file.map(AsFd::as_fd);
    if file.is_some() {
        control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
    }
    let flags = if wait == Wait::Yes { SendFlags::NOSIGNAL } else { SendFlags::NOSIGNAL | SendFlags::DONTWAIT };
    rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, flags)
}

fn receive_with_file(
    socket: BorrowedFd,
    room: &mut [u8],
    files: &mut VecDeque<Option<OwnedFd>>,
    wait: Wait,
) -> rustix::io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = if wait == Wait::Yes { RecvFlags::CMSG_CLOEXEC } else { RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT };
    let received = rustix::net::recvmsg(socket, &mut [IoSliceMut::new(room)], &mut control, flags)?;
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(arrived) = message {
            files.extend(arrived.map(Some));
        }
    }
    if received.flags.contains(ReturnFlags::CTRUNC) {
        files.push_back(None);
    }
    Ok(received.bytes)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use proptest::prelude::*;

    use super::*;
    use crate::wire::{Reply, Request, write_note};

    fn feed(frames: &mut Frames, bytes: &[u8]) {
        frames.room()[..bytes.len()].copy_from_slice(bytes);
        frames.end += bytes.len();
    }

    #[test]
    fn a_note_from_a_signal_handler_reads_as_any_other() {
        let (near, far) = UnixStream::pair().unwrap();
        let mut far = Channel::new(far);
        for length in [0, 5, 127, 128, 20_000] {
            write_note(near.as_fd(), &vec![9; length]).unwrap();
            assert_eq!(far.receive::<Request>().unwrap(), Request::Note(vec![9; length]));
        }
    }

    #[test]
    fn a_frame_past_the_limit_is_refused_at_its_header() {
        let mut frames = Frames::default();
        feed(&mut frames, &101u32.to_le_bytes());
        assert_eq!(frames.next::<Request>(100).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn messages_survive_any_cutting(cards in any::<Vec<Vec<u8>>>(), cut in 1..300usize) {
            let sent: Vec<_> = cards.into_iter().take(8).map(Request::Publish).collect();
            let (mut frames, mut received) = (Frames::default(), Vec::new());
            for piece in sent.iter().flat_map(frame).collect::<Vec<_>>().chunks(cut) {
                feed(&mut frames, piece);
                received.extend(std::iter::from_fn(|| frames.next::<Request>(FRAME_LIMIT).unwrap()));
            }
            prop_assert_eq!(received, sent);
        }

        /// Small bytes are valid tags and lengths, so they reach deep into the decoders.
        #[test]
        fn any_whole_frame_is_a_message_or_an_error(body in prop::collection::vec(prop_oneof![0..12u8, any::<u8>()], 0..60)) {
            let whole = || {
                let mut frames = Frames::default();
                feed(&mut frames, &(body.len() as u32).to_le_bytes());
                feed(&mut frames, &body);
                frames
            };
            prop_assert!(!matches!(whole().next::<Request>(FRAME_LIMIT), Ok(None)));
            prop_assert!(!matches!(whole().next::<Reply>(FRAME_LIMIT), Ok(None)));
        }
    }
}
