//! The frames of one window to one rank. Short records are batched into one frame; long ones are built in place.

use std::cell::RefCell;

use weft_plugin_api::Peer;
use weft_plugin_api::btl::{Channel, Label};
use weft_plugin_api::links::Links;

use crate::wire::{Head, Message, OVERHEAD, Prefix};

/// The frame length that every transport takes.
const SHORTEST_FRAME_LIMIT: usize = 256;
const LABEL: Label = Label::new(Channel::Osc, 0);

/// Where frames for one rank's window go.
#[derive(Clone, Copy)]
pub struct Address {
    pub peer: Peer,
    pub window: u32,
}

pub struct Outbox {
    peer: Peer,
    head: Prefix,
    batch_size: usize,
    /// Records that wait for others to join them.
    batch: RefCell<Vec<u8>>,
}

impl Outbox {
    pub fn new(peer: Peer, head: Head, batch_size: usize) -> Self {
        Self { peer, head: head.encode(), batch_size, batch: RefCell::default() }
    }

    /// The most data that a record should carry, once there is a route.
    #[inline]
    pub fn data_room(&self, links: &mut Links) -> Option<usize> {
        Some(links.limits(self.peer)?.fragment.max(SHORTEST_FRAME_LIMIT) - OVERHEAD)
    }

    /// Whether so little data is worth a second copy and a delay, to save a frame.
    #[inline]
    pub fn is_short(&self, len: usize) -> bool {
        len <= self.batch_size / 8
    }

    /// Adds a record whose `len` bytes of data `fill` writes, unless there is no room now.
    #[inline]
    pub fn try_add(&self, links: &mut Links, message: Message, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Some(room) = self.data_room(links) else { return false };
        let prefix = message.encode(len);
        let (prefix, is_short) = (prefix.bytes(), self.is_short(len));
        let joins = is_short && self.batch.borrow().len() + prefix.len() + len <= self.batch_size.min(room);
        if !joins && !self.try_send(links) {
            return false;
        }
        if !is_short {
            return self.try_frame(links, prefix, len, fill);
        }
        let mut batch = self.batch.borrow_mut();
        batch.extend_from_slice(prefix);
        let start = batch.len();
        batch.resize(start + len, 0);
        fill(&mut batch[start..]);
        true
    }

    /// Sends the batch, and says whether it is gone.
    #[inline]
    pub fn try_send(&self, links: &mut Links) -> bool {
        let mut batch = self.batch.borrow_mut();
        if !batch.is_empty() && self.try_frame(links, &batch, 0, |_| {}) {
            batch.clear();
        }
        batch.is_empty()
    }

    #[inline]
    fn try_frame(&self, links: &mut Links, front: &[u8], len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let head = self.head.bytes();
        links.send(self.peer, LABEL, head.len() + front.len() + len, |frame| {
            let (start, data) = frame.split_at_mut(head.len() + front.len());
            start[..head.len()].copy_from_slice(head);
            start[head.len()..].copy_from_slice(front);
            fill(data);
        })
    }
}
