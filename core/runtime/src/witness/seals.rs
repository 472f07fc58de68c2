//! Shows that nothing is on its way where counts of all frames cannot, because some were dropped for a closed instance.
//!
//! A *seal* is an empty frame. Frames on one route keep their order, so once its seal has arrived, so have the rest.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use weft_plugin_api::btl::{Channel, Label};
use weft_plugin_api::links::{Link, Links};
use weft_plugin_api::pml::Delivered;
use weft_plugin_api::{Peer, ProcessName, Result};

use crate::{Listener, Runtime};

#[derive(Default)]
pub(crate) struct Seals {
    /// By the receiver and its epoch.
    sent: RefCell<BTreeMap<(u32, u32), u64>>,
    received: Cell<u64>,
    /// How many frames that need a seal have one after them.
    covered: Cell<u64>,
}

impl Listener for Seals {
    fn deliver(&self, _: Peer, _: u8, _: &[u8]) -> Delivered {
        self.received.update(|count| count + 1);
        Delivered::Taken
    }

    fn progress(&self, _: &mut Links) -> Result<bool> {
        Ok(false)
    }
}

/// A frame that is committed in shared memory has arrived: its receiver's next poll finds it.
fn needs_seal(link: &Link) -> bool {
    !link.limits.shares_memory || link.limits.holds_frames
}

impl Runtime {
    fn frames_that_need_seals(&self) -> u64 {
        self.with_links(|links| links.links.iter().filter(|link| needs_seal(link)).map(|link| link.sent.frames).sum())
    }

    /// Whether a seal follows every frame that needs one.
    pub fn is_sealed(&self) -> bool {
        self.stalls.seals.covered.get() == self.frames_that_need_seals()
    }

    /// Makes [`Self::is_sealed`] true. It never waits.
    pub fn seal(&self) {
        if self.is_sealed() {
            return;
        }
        let seals = &self.stalls.seals;
        for (peer, epoch) in self.routed_instances() {
            self.with_links(|links| {
                let index = links.route(peer).link as usize;
                if !links.links.get(index).is_some_and(needs_seal) {
                    return;
                }
                // One that finds no room counts too. It never arrives, and so nothing is proved.
                *seals.sent.borrow_mut().entry((peer.0, epoch)).or_default() += 1;
                if links.send(peer, Label::new(Channel::Core, 0), 0, |_| {}) {
                    links.links[index].sent.frames -= 1;
                }
            });
        }
        seals.covered.set(self.frames_that_need_seals());
        self.note_activity();
        self.push();
    }

    /// Each receiver and its epoch, with how many seals it was sent. They are no part of the sent [`Self::traffic`].
    pub fn seals_sent(&self) -> Vec<(ProcessName, u32, u64)> {
        let sent = self.stalls.seals.sent.borrow();
        sent.iter().map(|(&(peer, epoch), &count)| (self.name_of(Peer(peer)), epoch, count)).collect()
    }

    /// They are part of the received [`Self::traffic`].
    pub fn seals_received(&self) -> u64 {
        self.stalls.seals.received.get()
    }
}
