//! A window as an origin sees it: its targets, the way to each, and the epoch that lets accesses through.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use weft_plugin_api::{Peer, Region, SharedPlace};
use weft_runtime::{Block, Runtime, Serving, View};

use crate::control::Control;
use crate::exposure::Exposure;
use crate::link::{Link, Outbound};
use crate::memory::{Memory, Placed, nothing};
use crate::outbox::Address;
use crate::server::Registration;
use crate::single_copy::{Exposed, Opening};
use crate::wire::LockKind;
use crate::{Cause, Error, Osc, Result};

/// The kind of access epoch that this rank is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Epoch {
    None,
    Fence,
    Start,
    Locks,
    /// Without `checked`, the program vouches that no lock is needed.
    LockAll {
        checked: bool,
    },
}

impl Epoch {
    #[inline(always)]
    pub fn is_passive(self) -> bool {
        matches!(self, Self::Locks | Self::LockAll { .. })
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::None => "no epoch is open on this window",
            Self::Fence => "the window is in an epoch of MPI_Win_fence",
            Self::Start => "the window is in an epoch of MPI_Win_start",
            Self::Locks => "the window is in an epoch of MPI_Win_lock",
            Self::LockAll { .. } => "the window is in an epoch of MPI_Win_lock_all",
        }
    }
}

/// How an access gets to a target now.
#[derive(Clone, Copy)]
pub(crate) enum Way {
    /// The epoch has yet to let one through.
    Closed,
    Direct(Region),
    Frames,
}

/// What this rank has asked of a target in the current epoch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    None,
    /// It is in the group of `MPI_Win_start`.
    Started,
    Lock(LockKind),
    UncheckedLock,
}

/// Where a target's memory is, for this rank.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    Here(Region),
    Heap { owner: Peer, place: SharedPlace },
    Remote,
}

pub(crate) struct Target {
    pub way: Cell<Way>,
    pub unit: usize,
    pub size: usize,
    pub claim: Cell<Claim>,
    pub address: Address,
    pub reach: Reach,
    /// It shares memory with this rank, and so can be woken without a frame.
    pub near: bool,
    pub control_place: SharedPlace,
    pub control: OnceCell<Placed<View>>,
    pub view: OnceCell<View>,
    pub opening: Option<Box<Opening>>,
}

/// One rank's handle on a window.
pub struct Window {
    pub(crate) osc: Rc<Osc>,
    pub(crate) targets: Box<[Target]>,
    pub(crate) epoch: Cell<Epoch>,
    /// The ranks whose way is not closed.
    pub(crate) opened: RefCell<Vec<u32>>,
    /// The groups of `MPI_Win_start` and `MPI_Win_post`.
    pub(crate) started: RefCell<Vec<u32>>,
    pub(crate) posted: RefCell<Option<Vec<u32>>>,
    pub(crate) barriers: Cell<u32>,
    pub(crate) meetings: Cell<u32>,
    /// Every rank shares memory with every other, so all take locks in place. Otherwise all ask the target.
    pub(crate) locks_in_place: bool,
    /// Two ranks that have mapped each other.
    pub(crate) is_mapped_pair: bool,
    /// The program may load and store other ranks' memory.
    pub(crate) is_shared: bool,
    pub(crate) registration: Registration,
    pub(crate) _exposed: Option<Exposed>,
    pub(crate) _allocation: Option<Block>,
    pub(crate) _serving: Option<Serving>,
}

impl Window {
    #[inline]
    pub fn size(&self) -> u32 {
        self.targets.len() as u32
    }

    #[inline]
    pub(crate) fn runtime(&self) -> &Runtime {
        &self.osc.runtime
    }

    #[inline]
    pub(crate) fn exposure(&self) -> &Exposure {
        &self.registration.exposure
    }

    #[inline]
    pub(crate) fn target(&self, rank: u32) -> &Target {
        &self.targets[rank as usize]
    }

    #[inline]
    pub(crate) fn link(&self, rank: u32) -> &Link {
        self.exposure().link(rank, self.target(rank).address).expect("each target has a place for its link")
    }

    #[inline]
    pub(crate) fn outbound(&self, rank: u32) -> &Outbound {
        &self.link(rank).outbound
    }

    pub fn displacement_unit(&self, rank: u32) -> usize {
        self.target(rank).unit
    }

    /// How many bytes a rank exposes. Not for a dynamic window.
    pub fn exposed_bytes(&self, rank: u32) -> usize {
        self.target(rank).size
    }

    /// A rank's memory, if this process can address it.
    #[inline]
    pub fn memory(&self, rank: u32) -> Result<Option<Region>> {
        let target = self.target(rank);
        Ok(match (target.reach, target.view.get()) {
            (Reach::Remote, _) => None,
            (Reach::Here(region), _) => Some(region),
            (Reach::Heap { .. }, Some(view)) => Some(view.region()),
            (Reach::Heap { owner, place }, None) => {
                let view = self.runtime().heap().attach(owner, place, target.size)?;
                Some(target.view.get_or_init(|| view).region())
            }
        })
    }

    /// This rank's own memory. A dynamic window has none.
    pub fn own_memory(&self) -> Result<Region> {
        Ok(self.memory(self.exposure().rank)?.unwrap_or_else(nothing))
    }

    /// The control words of a rank on this host.
    #[inline(always)]
    pub(crate) fn control(&self, rank: u32) -> Result<&Control> {
        match self.target(rank).control.get() {
            Some(control) => Ok(control),
            None => self.attach_control(rank),
        }
    }

    #[cold]
    fn attach_control(&self, rank: u32) -> Result<&Control> {
        let target = self.target(rank);
        let control = Placed::attach(self.runtime().heap(), target.address.peer, target.control_place)?;
        Ok(target.control.get_or_init(|| control))
    }

    /// Lets accesses to `rank` through, once the epoch allows them.
    #[inline(never)]
    pub(crate) fn open(&self, rank: u32) -> Result<Way> {
        let target = self.target(rank);
        match (self.epoch.get(), target.claim.get()) {
            (Epoch::Fence | Epoch::LockAll { checked: false }, _) => {}
            (Epoch::LockAll { checked: true }, _) => self.acquire(rank, LockKind::Shared)?,
            (Epoch::Locks, Claim::Lock(kind)) => self.acquire(rank, kind)?,
            (Epoch::Locks, Claim::UncheckedLock) => {}
            (Epoch::Start, Claim::Started) => {
                let poster = || weft_runtime::Awaited::Window(self.target(rank).address.peer);
                self.runtime().wait_named(poster, || self.outbound(rank).posts.is_even())
            }
            (epoch, _) => return Err(outside_epoch(epoch, rank)),
        }
        Ok(self.admit(rank, self.memory(rank)?))
    }

    /// The same in an epoch of fences, unless the target's memory has yet to be mapped.
    #[inline(never)]
    pub(crate) fn open_at_once(&self, rank: u32) -> Option<()> {
        let target = self.target(rank);
        let is_known = !matches!(target.reach, Reach::Heap { .. }) || target.view.get().is_some();
        (is_known && self.epoch.get() == Epoch::Fence).then_some(())?;
        self.admit(rank, self.memory(rank).ok()?);
        Some(())
    }

    #[inline]
    fn admit(&self, rank: u32, memory: Option<Region>) -> Way {
        let way = memory.map_or(Way::Frames, Way::Direct);
        if let Way::Closed = self.target(rank).way.replace(way) {
            self.opened.borrow_mut().push(rank);
        }
        way
    }

    /// Ends the access epoch.
    pub(crate) fn close_all(&self, next: Epoch) {
        for rank in self.opened.borrow_mut().drain(..) {
            self.target(rank).way.set(Way::Closed);
            self.target(rank).claim.set(Claim::None);
        }
        self.epoch.set(next);
    }

    /// Fails unless a new access epoch may begin. A fence that no access followed began none.
    #[inline]
    pub(crate) fn check_between_epochs(&self) -> Result {
        match self.epoch.get() {
            Epoch::None => {}
            Epoch::Fence => {
                ensure!(
                    self.opened.borrow().is_empty(),
                    Sync,
                    "accesses since the last MPI_Win_fence need another one"
                );
            }
            open => return Err(Error::new(Cause::Sync, format_args!("{}, which must end first", open.describe()))),
        }
        Ok(())
    }

    /// Orders the program's own loads and stores with the accesses of others.
    pub fn sync(&self) {
        self.runtime().progress();
        fence(Ordering::SeqCst);
    }

    fn attached(&self) -> Result<&RefCell<BTreeMap<usize, Region>>> {
        match &self.exposure().memory {
            Memory::Attached(regions) => Ok(regions),
            Memory::Fixed(_) => Err(Error::new(Cause::Flavour, "the window was not made by MPI_Win_create_dynamic")),
        }
    }

    pub fn attach(&self, region: Region) -> Result {
        let mut regions = self.attached()?.borrow_mut();
        let (start, len) = (region.as_ptr() as usize, region.len());
        ensure!(start.checked_add(len.max(1)).is_some(), Attach, "{len} bytes at {start:#x} pass the end of memory");
        // An empty region holds its address too, since detaching names nothing else.
        if let Some((&other, taken)) = regions.range(..start + len.max(1)).next_back() {
            let (end, taken) = (other + taken.len().max(1), taken.len());
            ensure!(end <= start, Attach, "{len} bytes at {start:#x} overlap the {taken} attached at {other:#x}");
        }
        regions.insert(start, region);
        Ok(())
    }

    pub fn detach(&self, start: usize) -> Result {
        ensure!(self.attached()?.borrow_mut().remove(&start).is_some(), Attach, "nothing is attached at {start:#x}");
        Ok(())
    }
}

#[cold]
pub(crate) fn outside_epoch(epoch: Epoch, rank: u32) -> Error {
    let advice = match epoch {
        Epoch::None => "call MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all first".into(),
        Epoch::Start => format!("but rank {rank} is not in its group"),
        _ => format!("but rank {rank} is not locked"),
    };
    Error::new(
        Cause::Sync,
        format_args!("{}{} {advice}", epoch.describe(), if epoch == Epoch::None { ":" } else { "," }),
    )
}
