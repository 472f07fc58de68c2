//! One-sided communication: windows, their epochs, and the two ways to a target's memory.
//!
//! Memory in a neighbour's shared heap is mapped, and an access is a copy. Any other access travels as frames, which
//! the target's [`server`] applies, on the helper thread if the program is computing. Accumulates on both ways take
//! the same guard, so they are atomic with each other.

#[macro_use]
mod error;

mod access;
mod active;
mod cells;
mod control;
mod create;
mod exposure;
mod link;
mod memory;
mod outbox;
mod passive;
mod remote;
mod server;
mod shortcut;
mod single_copy;
mod window;
mod wire;

/// What [`control`] needs from the machine. The `loom` test puts its own in this module's place.
mod platform {
    pub use std::hint::spin_loop;
    pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
    pub use std::thread::yield_now;
}

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use weft_mca::Mca;
use weft_plugin_api::btl::Channel;
use weft_runtime::Runtime;

pub use access::Location;
pub use cells::{Fold, Update};
pub use create::{Plan, Source};
pub use error::{Cause, Error, Result};
pub use shortcut::Span;
pub use window::Window;
pub use wire::LockKind;

weft_mca::builtin!(include_str!("shm.toml"));
weft_mca::builtin!(include_str!("messages.toml"));

/// What the windows of one instance share.
pub struct Osc {
    runtime: Rc<Runtime>,
    server: Rc<server::Server>,
    maps_memory: bool,
    batch_size: usize,
    progress_interval: usize,
    until_progress: Cell<usize>,
    /// Mapped memory was written since the last full fence.
    wrote: Cell<bool>,
}

impl Osc {
    pub fn open(mca: &Mca, runtime: &Rc<Runtime>) -> Rc<Self> {
        let server = Rc::new(server::Server::default());
        runtime.listen(Channel::Osc, server.clone());
        Rc::new(Self {
            runtime: runtime.clone(),
            server,
            maps_memory: mca.select("osc").includes("shm"),
            batch_size: mca.size("osc_messages_batch_size"),
            progress_interval: mca.size("osc_shm_progress_interval"),
            until_progress: Cell::new(0),
            wrote: Cell::new(false),
        })
    }

    /// Completes the accesses to mapped memory, but for the order of stores before later loads. That takes a costly
    /// instruction, and only a load can tell, so [`Self::before_load`] pays for it.
    ///
    /// Now and then it makes progress too, since the program may be spinning on a word of a window.
    #[inline(always)]
    fn complete_mapped(&self) {
        if self.complete_mapped_at_once().is_none() {
            self.make_progress();
        }
    }

    /// The same, unless progress is due.
    #[inline(always)]
    fn complete_mapped_at_once(&self) -> Option<()> {
        fence(Ordering::AcqRel);
        self.until_progress.get().checked_sub(1).map(|left| self.until_progress.set(left))
    }

    #[cold]
    fn make_progress(&self) {
        self.until_progress.set(self.progress_interval - 1);
        self.runtime.progress();
    }

    #[inline(always)]
    fn before_load(&self) {
        if self.wrote.get() {
            self.wrote.set(false);
            fence(Ordering::SeqCst);
        }
    }
}
