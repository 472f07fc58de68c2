//! The listener of the one-sided channel. It finds each frame's window, and keeps track of who is owed frames.

use std::cell::RefCell;
use std::rc::Rc;

use slab::Slab;
use weft_plugin_api::Peer;
use weft_plugin_api::links::Links;
use weft_runtime::{Delivered, Listener};

use crate::exposure::Exposure;
use crate::link::Tally;
use crate::outbox::Address;
use crate::wire::{Head, Message, TURNED};

#[derive(Default)]
pub struct Server {
    windows: RefCell<Slab<Rc<Exposure>>>,
    /// A window and a rank for each link that has replies or a batch to send.
    owed: RefCell<Vec<(Rc<Exposure>, u32)>>,
    /// The transports' own copies that did not end at once.
    pub copies: Tally,
}

/// Has frames reach an exposure, for as long as it is held.
pub struct Registration {
    server: Rc<Server>,
    pub exposure: Rc<Exposure>,
}

impl Registration {
    /// Has the next turn of progress send what is batched for `rank`.
    #[inline]
    pub fn owe(&self, rank: u32) {
        self.server.owed.borrow_mut().push((self.exposure.clone(), rank));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.server.windows.borrow_mut().remove(self.exposure.number as usize);
        self.server.owed.borrow_mut().retain(|(exposure, _)| !Rc::ptr_eq(exposure, &self.exposure));
    }
}

impl Server {
    /// `make` is given the window's number.
    pub fn register(self: &Rc<Self>, make: impl FnOnce(u32) -> Exposure) -> Registration {
        let mut windows = self.windows.borrow_mut();
        let entry = windows.vacant_entry();
        let exposure = Rc::new(make(entry.key() as u32));
        entry.insert(exposure.clone());
        Registration { server: self.clone(), exposure }
    }

    #[inline]
    fn receive(&self, peer: Peer, kind: u8, frame: &[u8]) -> Option<()> {
        let (head, mut record, mut records) = if kind == TURNED {
            Message::take_turned(frame).map(|(head, message, data)| (head, (message, data), &[][..]))?
        } else {
            let (head, mut records) = Head::decode(frame)?;
            (head, Message::take(&mut records)?, records)
        };
        let windows = self.windows.borrow();
        let exposure = windows.get(head.window as usize)?;
        let ready = |rank| self.owed.borrow_mut().push((exposure.clone(), rank));
        exposure.link(head.sender_rank, Address { peer, window: head.sender_window })?;
        loop {
            exposure.receive(head.sender_rank, record.0, record.1, &ready)?;
            if records.is_empty() {
                return Some(());
            }
            record = Message::take(&mut records)?;
        }
    }
}

impl Listener for Server {
    fn deliver(&self, from: Peer, kind: u8, frame: &[u8]) -> Delivered {
        match self.receive(from, kind, frame) {
            None => Delivered::Malformed,
            Some(()) if self.owed.borrow().is_empty() => Delivered::Taken,
            Some(()) => Delivered::Answering,
        }
    }

    fn transferred(&self, _id: u32) -> bool {
        self.copies.see();
        false
    }

    fn progress(&self, links: &mut Links) -> weft_plugin_api::Result<bool> {
        let mut owed = self.owed.borrow_mut();
        owed.retain(|(exposure, rank)| !exposure.send_due(links, *rank));
        Ok(!owed.is_empty())
    }
}
