//! The frames of one window to one rank. Short records are batched into one frame; long ones are built in place.

use std::cell::{Cell, RefCell};

use weft_plugin_api::btl::{Channel, Label};
use weft_plugin_api::links::Links;
use weft_plugin_api::{Peer, copy_short};
use zerocopy::IntoBytes;

use crate::wire::{Head, Message, OVERHEAD, TURNED};

/// The frame length that every transport takes.
const SHORTEST_FRAME_LIMIT: usize = 256;
const LINE: usize = 64;
const LABEL: Label = Label::new(Channel::Osc, 0);
const HEAD: usize = size_of::<Head>();

/// Where frames for one rank's window go.
#[derive(Clone, Copy)]
pub struct Address {
    pub peer: Peer,
    pub window: u32,
}

pub struct Outbox {
    peer: Peer,
    batch_size: usize,
    /// The head, and records that wait for others to join them. It grows to what the batches need and the route takes.
    frame: RefCell<Vec<u8>>,
    /// How much of it is filled.
    end: Cell<usize>,
}

impl Outbox {
    pub fn new(peer: Peer, head: Head, batch_size: usize) -> Self {
        Self { peer, batch_size, frame: RefCell::new(head.as_bytes().to_vec()), end: Cell::new(HEAD) }
    }

    /// The most data that a record should carry, once there is a route.
    #[inline]
    pub fn data_room(&self, links: &mut Links) -> Option<usize> {
        Some((links.limits(self.peer)?.fragment.max(SHORTEST_FRAME_LIMIT) - OVERHEAD) / LINE * LINE)
    }

    /// Whether so little data is worth a second copy and a delay, to save a frame.
    #[inline]
    pub fn is_short(&self, len: usize) -> bool {
        len <= self.batch_size / 8
    }

    /// Adds a record whose `len` bytes of data `fill` writes, if it is short and the batch has room as it is.
    #[inline(always)]
    pub fn try_batch(&self, message: Message, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let (mut frame, start) = (self.frame.borrow_mut(), self.end.get());
        let end = start + message.size(len);
        let Some(record) = frame.get_mut(start..end).filter(|_| self.is_short(len)) else { return false };
        fill(message.write(len, record));
        self.end.set(end);
        true
    }

    /// Adds any record, unless there is no room now.
    pub fn try_add(&self, links: &mut Links, message: Message, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Some(room) = self.data_room(links) else { return false };
        let (size, is_short) = (message.size(len), self.is_short(len));
        let joins = is_short && self.end.get() - HEAD + size <= self.batch_size.min(room);
        if !joins && !self.try_send(links) {
            return false;
        }
        let mut frame = self.frame.borrow_mut();
        if !is_short {
            let write = |out: &mut [u8]| message.write_turned(&frame[..HEAD], len, out, fill);
            return links.send(self.peer, Label::new(Channel::Osc, TURNED), message.turned_size(len), write);
        }
        let needed = frame.len().max(self.end.get() + size);
        frame.resize(needed, 0);
        drop(frame);
        self.try_batch(message, len, fill)
    }

    /// Sends the batch, and says whether it is gone.
    #[inline]
    pub fn try_send(&self, links: &mut Links) -> bool {
        let end = self.end.get();
        if end > HEAD && links.send(self.peer, LABEL, end, |out| copy_short(&self.frame.borrow()[..end], out)) {
            self.end.set(HEAD);
        }
        self.end.get() == HEAD
    }
}
