//! The one receive buffer, which holds the bytes of the connection that was read last.

use std::io;
use std::ops::Range;

use rustix::net::{RecvFlags, recv};
use socket2::Socket;

use crate::wire::{HEADER, MAX_FRAME};

const CAPACITY: usize = 2 * (HEADER + MAX_FRAME);
/// How much to read while data for user memory may come next, which should not pass through here.
const CAUTIOUS_READ: usize = 4096;

#[derive(Default)]
pub struct Inbox {
    /// Allocated at the first read.
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// The link that the bytes came from.
    pub owner: Option<usize>,
}

impl Inbox {
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    /// Marks bytes as read, and gives their place.
    #[inline]
    pub fn take(&mut self, len: usize) -> Range<usize> {
        self.unread.start += len;
        self.unread.start - len..self.unread.start
    }

    #[inline]
    pub fn bytes(&self, place: Range<usize>) -> &[u8] {
        &self.buffer[place]
    }

    /// Starts over with the unfinished record that `owner` had left.
    pub fn switch_to(&mut self, owner: usize, unfinished: &[u8]) {
        if self.buffer.is_empty() {
            self.buffer = vec![0; CAPACITY];
        }
        self.buffer[..unfinished.len()].copy_from_slice(unfinished);
        (self.owner, self.unread) = (Some(owner), 0..unfinished.len());
    }

    pub fn release(&mut self) {
        (self.owner, self.unread) = (None, 0..0);
    }

    /// Reads more, when no whole record is left. Gives how many bytes came, and whether that was all there were.
    #[inline]
    pub fn fill(&mut self, socket: &Socket, cautious: bool) -> io::Result<(usize, bool)> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        let stop = if cautious && self.unread.is_empty() { CAUTIOUS_READ } else { CAPACITY };
        let (len, _) = recv(socket, &mut self.buffer[self.unread.end..stop], RecvFlags::empty())?;
        self.unread.end += len;
        Ok((len, self.unread.end < stop))
    }
}
