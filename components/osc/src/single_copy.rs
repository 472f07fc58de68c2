//! Puts and gets by the transport's own copy, for a neighbour whose memory is not mapped and who is not polling.
//!
//! The kernel's copy is slower than frames that are answered at once, but needs nothing of the target. Where it is
//! forbidden the transport declines, and the frames wait for the target's helper thread.

use std::cell::OnceCell;
use std::rc::Rc;

use weft_plugin_api::btl::{Channel, Key, Purpose, Receipt, Started};
use weft_plugin_api::{Buffer, Peer, Region, SharedPlace};
use weft_runtime::Runtime;

use crate::Result;
use crate::access::Location;
use crate::memory::Flag;
use crate::window::{Target, Window};

#[derive(Clone, Copy)]
pub enum Direction {
    Put,
    Get,
}

/// This rank's memory, open to its neighbours' copies until this is dropped.
pub struct Exposed {
    runtime: Rc<Runtime>,
    neighbour: Peer,
    pub key: Key,
    /// The flag that says whether this rank is waiting inside MPI.
    pub waiting: SharedPlace,
}

impl Exposed {
    /// Any `neighbour` serves to find the transport.
    pub fn new(runtime: &Rc<Runtime>, neighbour: Peer, region: Region) -> Result<Option<Self>> {
        let waiting = runtime.show_waiting()?;
        runtime.connect(neighbour);
        let key = runtime.with_links(|links| links.expose(neighbour, region, Purpose::Window));
        Ok(key.map(|key| Self { runtime: runtime.clone(), neighbour, key, waiting }))
    }
}

impl Drop for Exposed {
    fn drop(&mut self) {
        self.runtime.with_links(|links| links.conceal(self.neighbour, self.key));
    }
}

/// A neighbour's [`Exposed`].
pub struct Opening {
    key: Key,
    waiting: SharedPlace,
    flag: OnceCell<Flag>,
}

impl Opening {
    pub fn new(key: Key, waiting: SharedPlace) -> Self {
        Self { key, waiting, flag: OnceCell::new() }
    }
}

impl Window {
    /// Whether frames beat the transport's own copy, as far as is known. In an active epoch the target has to come
    /// anyway. On a crowded host even a waiting one needs a core first.
    #[inline(always)]
    pub(crate) fn answers_soon(&self, target: &Target) -> bool {
        target.opening.as_ref().is_none_or(|opening| {
            !self.runtime().crowded()
                && (!self.epoch.get().is_passive() || opening.flag.get().is_some_and(Flag::is_set))
        })
    }

    /// Copies `len` bytes without the target's help, if that is likely to be quicker. Says whether it did.
    #[inline]
    pub(crate) fn copy_alone(&self, direction: Direction, local: &Buffer, at: &Location, len: usize) -> Result<bool> {
        let (runtime, target, outbound) = (self.runtime(), self.target(at.rank), self.outbound(at.rank));
        let peer = target.address.peer;
        let (Some(opening), Some(local)) = (&target.opening, local.region().and_then(|all| all.part(0, len))) else {
            return Ok(false);
        };
        if self.epoch.get().is_passive() && opening.flag.get().is_none() {
            let flag = Flag::attach(runtime.heap(), peer, opening.waiting)?;
            opening.flag.get_or_init(|| flag);
        }
        // It must not overtake the frames of an earlier epoch.
        let is_next = !outbound.unconfirmed_writes.get() && outbound.answers.is_even();
        if self.answers_soon(target) || !is_next || !at.datatype.is_contiguous(at.count) {
            return Ok(false);
        }
        let offset = self.checked_offset(at)?.wrapping_add_signed(at.datatype.true_lb());
        let receipt = Receipt { channel: Channel::Osc, id: 0 };
        runtime.connect(peer);
        self.osc.before_load();
        let started = runtime.with_links(|links| match direction {
            Direction::Put => links.put(peer, opening.key, offset, local, receipt),
            Direction::Get => links.get(peer, opening.key, offset, local, receipt),
        })?;
        if started == Started::Pending {
            let copies = &self.osc.server.copies;
            copies.expect();
            runtime.wait_until(|| copies.is_even());
        }
        self.osc.wrote.set(true);
        Ok(matches!(started, Started::Done | Started::Pending))
    }
}
