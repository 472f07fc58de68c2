//! The communication half of an MPI instance: the open transports and pml, peers, progress and waiting, and the lock
//! that all of MPI runs under.
//!
//! Every method of [`Runtime`] is called with that lock held. Those that wait let it go between polls.

mod burst;
pub mod call;
mod directory;
mod fabric;
mod heap;
mod helper;
mod home;
mod lifecycle;
mod lock;
mod members;
mod pace;
mod plugins;
mod services;
mod task;
mod transfer;
mod waiting;
mod wire_up;
mod witness;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

pub use fabric::Listener;
pub use heap::{Block, Heap, View};
pub use helper::Serving;
pub use lifecycle::{Messaging, plan};
pub use lock::{Guard, Held, Lock, unlocked};
pub use members::{Members, Team, derive_context};
pub use plugins::plugin_panicked;
pub use task::{Parked, Task};
pub use transfer::Transfer;
pub use weft_bootstrap::{Bootstrap, HostId, Job};
pub use weft_plugin_api::pml::{Claim, Delivered, Envelope, Header, Mode, Outcome};
pub use weft_plugin_api::{Buffer, Error, Peer, ProcessName, Region, Result, SharedPlace};
pub use wire_up::{Domain, Meeting};
pub use witness::{Awaited, Outside, Stall, Witness};

use weft_mca::{Choice, Mca};
use weft_plugin_api::btl::Channel;
use weft_plugin_api::links::{Links, Traffic};

use directory::Directory;
use fabric::Fabric;

weft_mca::builtin!(include_str!("manifest.toml"));

/// One instance's means of communication. [`plan`] opens and closes it.
pub struct Runtime {
    fabric: RefCell<Fabric>,
    tasks: task::Tasks,
    /// Grows whenever anything advances.
    activity: Cell<u64>,
    /// Grows whenever one of the program's threads polls. The helper thread reads it without the lock.
    turns: Arc<AtomicU32>,
    patience: waiting::Patience,
    home: home::Home,
    stalls: witness::Stalls,
    awaits_launcher: Cell<u32>,
    /// Tells this host's ranks whether a thread is waiting here, once [`Self::show_waiting`] has asked for that.
    waiting: OnceCell<Block>,
    helper: RefCell<Option<helper::Helper>>,
    /// How many [`Serving`]s are held.
    served: Cell<usize>,
    closing: Cell<bool>,
    directory: Rc<Directory>,
    acquaintances: RefCell<wire_up::Acquaintances>,
    lender: services::Lender,
    mca: &'static Mca,
    choices: String,
    unopened: RefCell<Vec<Choice<'static>>>,
}

impl Runtime {
    fn new(mca: &'static Mca, bootstrap: Rc<dyn Bootstrap>, epoch: u32) -> Self {
        let patience = waiting::Patience::new(mca, bootstrap.job().crowded);
        let home = home::Home::new(bootstrap.job().home_core);
        let directory = Rc::new(Directory::new(bootstrap));
        let heap = Rc::new(Heap::new(directory.clone()));
        let chosen = |framework, most| {
            let chosen = mca.select(framework).chosen;
            let names: Vec<_> = chosen.iter().take(most).map(|choice| choice.component.name.as_str()).collect();
            format!("{framework} {}", names.join(","))
        };
        Self {
            fabric: RefCell::new(Fabric::new(directory.clone(), mca.size("mpi_idle_poll_interval") as u32)),
            tasks: task::Tasks::default(),
            activity: Cell::new(0),
            turns: Arc::default(),
            patience,
            home,
            stalls: witness::Stalls::default(),
            awaits_launcher: Cell::new(0),
            waiting: OnceCell::new(),
            helper: RefCell::new(None),
            served: Cell::new(0),
            closing: Cell::new(false),
            acquaintances: RefCell::default(),
            lender: services::Lender { directory: directory.clone(), heap, epoch },
            directory,
            mca,
            choices: [chosen("pml", 1), chosen("coll", usize::MAX), chosen("osc", usize::MAX)].join("; "),
            unopened: RefCell::default(),
        }
    }

    pub fn bootstrap(&self) -> &Rc<dyn Bootstrap> {
        &self.directory.bootstrap
    }

    pub fn job(&self) -> &Job {
        self.directory.bootstrap.job()
    }

    pub fn me(&self) -> Peer {
        Peer(self.job().me.rank)
    }

    /// Whether this host's ranks outnumber its cores. Hosts differ in this.
    pub fn crowded(&self) -> bool {
        self.job().crowded
    }

    /// Numbers a process, of any job. Before messages go to one of another job, both [`meet`](Self::meet).
    pub fn peer(&self, name: ProcessName) -> Peer {
        self.directory.peer(name)
    }

    pub fn name_of(&self, peer: Peer) -> ProcessName {
        self.directory.name(peer)
    }

    pub fn host_of(&self, peer: Peer) -> HostId {
        self.directory.host_of(peer)
    }

    /// For messages to the user: "rank 3".
    pub fn describe(&self, peer: Peer) -> String {
        self.directory.describe(peer)
    }

    /// Ends the job for a fault that no MPI call can report.
    pub fn fail(&self, cause: &str) -> ! {
        self.directory.fail(cause)
    }

    pub fn heap(&self) -> &Rc<Heap> {
        &self.lender.heap
    }

    /// Has `listener` receive a channel's frames until the instance closes.
    pub fn listen(&self, channel: Channel, listener: Rc<dyn Listener>) {
        self.fabric.borrow_mut().listeners[channel as usize] = Some(listener);
    }

    /// Says that a channel's [`Listener::progress`] has work.
    pub fn schedule(&self, channel: Channel) {
        self.fabric.borrow_mut().busy |= fabric::bit(channel);
    }

    /// Lends the transports. A peer has no room until [`Self::connect`] or the next turn, and frames may be held
    /// back until [`Self::push`] or the next turn.
    #[inline]
    pub fn with_links<R>(&self, work: impl FnOnce(&mut Links) -> R) -> R {
        work(&mut self.fabric.borrow_mut().wiring.links)
    }

    /// Each open transport's name, with what it sent and what it received.
    pub fn traffic(&self) -> Vec<(String, Traffic, Traffic)> {
        let fabric = self.fabric.borrow();
        let named = self.transport_names().into_iter().zip(&fabric.wiring.links.links);
        named.map(|(name, link)| (name, link.sent, link.received)).collect()
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.stop_helper();
    }
}
