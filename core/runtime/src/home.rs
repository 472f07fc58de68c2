//! Spreads the ranks of a crowded host evenly over its cores, without binding them.
//!
//! The kernel leaves five ranks that yield on one core and three on the next, and each step then takes as long as the
//! fullest core needs. So now and then a rank moves to the core that the launcher dealt it. If the kernel keeps moving it
//! away, as when another job needs that core, it tries ever more rarely. Ranks that one rank wakes gather on its core,
//! which says nothing of other jobs.

use std::cell::Cell;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The bounds on the yields between two looks.
const SHORTEST: u32 = 64;
const LONGEST: u32 = 1 << 20;
/// A sleep shortens the time to the next look by this factor.
const HASTE: u32 = 16;

pub(crate) struct Home {
    core: Option<usize>,
    interval: Cell<u32>,
    until_look: Cell<u32>,
    has_slept: Cell<bool>,
}

impl Home {
    pub fn new(core: Option<u32>) -> Self {
        Self {
            core: core.map(|core| core as usize),
            interval: Cell::new(SHORTEST),
            until_look: Cell::new(SHORTEST),
            has_slept: Cell::new(false),
        }
    }

    /// Counts a yield.
    #[inline(always)]
    pub fn keep(&self) {
        let Some(core) = self.core else { return };
        self.until_look.set(self.until_look.get().checked_sub(1).unwrap_or_else(|| self.look(core)));
    }

    pub fn note_sleep(&self) {
        self.has_slept.set(true);
        self.until_look.update(|yields| yields.min(self.interval.get() / HASTE));
    }

    #[cold]
    fn look(&self, core: usize) -> u32 {
        let has_slept = self.has_slept.take();
        let interval = if sched_getcpu() == core {
            self.interval.get() / 2
        } else {
            move_to(core);
            self.interval.get() * if has_slept { 1 } else { 4 }
        };
        self.interval.set(interval.clamp(SHORTEST, LONGEST));
        self.interval.get()
    }
}

/// Leaves the thread's affinity as it was. A failure only leaves the thread where it is.
fn move_to(core: usize) {
    if let Ok(allowed) = sched_getaffinity(None)
        && allowed.is_set(core)
    {
        let mut only = CpuSet::new();
        only.set(core);
        let _ = sched_setaffinity(None, &only).and_then(|()| sched_setaffinity(None, &allowed));
    }
}
