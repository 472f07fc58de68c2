//! Spreads the ranks of a crowded host evenly over its cores, without binding them.
//!
//! The kernel leaves five ranks that yield on one core and three on the next, and each step then takes as long as the
//! fullest core needs. So now and then a rank moves to the core that the launcher dealt it. If the kernel keeps moving it
//! away, as when another job needs that core, it tries ever more rarely.

use std::cell::Cell;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The bounds on the yields between two looks.
const SHORTEST: u32 = 64;
const LONGEST: u32 = 1 << 20;

pub(crate) struct Home {
    core: Option<usize>,
    interval: Cell<u32>,
    until_look: Cell<u32>,
}

impl Home {
    pub fn new(core: Option<u32>) -> Self {
        Self { core: core.map(|core| core as usize), interval: Cell::new(SHORTEST), until_look: Cell::new(SHORTEST) }
    }

    /// Counts a yield.
    #[inline(always)]
    pub fn keep(&self) {
        let Some(core) = self.core else { return };
        self.until_look.set(self.until_look.get().checked_sub(1).unwrap_or_else(|| self.look(core)));
    }

    #[cold]
    fn look(&self, core: usize) -> u32 {
        let interval = if sched_getcpu() == core {
            self.interval.get() / 2
        } else {
            move_to(core);
            self.interval.get() * 4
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
