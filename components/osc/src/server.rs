//! The listener of the one-sided channel. It finds each frame's window, and keeps track of who is owed replies.

use std::cell::RefCell;
use std::rc::Rc;

use slab::Slab;
use weft_plugin_api::Peer;
use weft_plugin_api::links::Links;
use weft_runtime::{Delivered, Listener};

use crate::exposure::Exposure;
use crate::link::Address;
use crate::wire::Head;

#[derive(Default)]
pub struct Server {
    windows: RefCell<Slab<Rc<Exposure>>>,
    /// A window and a rank for each queue of replies that is not empty.
    owed: RefCell<Vec<(Rc<Exposure>, u32)>>,
}

/// Has frames reach an exposure, for as long as it is held.
pub struct Registration {
    server: Rc<Server>,
    pub exposure: Rc<Exposure>,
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
    fn receive(&self, peer: Peer, frame: &[u8]) -> Option<()> {
        let (head, data) = Head::decode(frame)?;
        let windows = self.windows.borrow();
        let exposure = windows.get(head.window as usize)?;
        let ready = |rank| self.owed.borrow_mut().push((exposure.clone(), rank));
        exposure.receive(Address { peer, window: head.sender_window }, head.sender_rank, head.message, data, &ready)
    }
}

impl Listener for Server {
    fn deliver(&self, from: Peer, _kind: u8, frame: &[u8]) -> Delivered {
        match self.receive(from, frame) {
            None => Delivered::Malformed,
            Some(()) if self.owed.borrow().is_empty() => Delivered::Taken,
            Some(()) => Delivered::Answering,
        }
    }

    fn progress(&self, links: &mut Links) -> weft_plugin_api::Result<bool> {
        let mut owed = self.owed.borrow_mut();
        owed.retain(|(exposure, rank)| !exposure.send_replies(links, *rank));
        Ok(!owed.is_empty())
    }
}
