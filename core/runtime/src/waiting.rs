//! Progress, and how a thread waits: it spins briefly, then yields, then sleeps.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use weft_mca::Mca;
use weft_plugin_api::Pause;
use weft_plugin_api::btl::Armed;

use crate::{Result, Runtime, SharedPlace, lock};

/// A peer that writes just as this process arms may miss it, so no sleep is long beside the wait so far.
pub(crate) const NAP: Duration = Duration::from_micros(500);
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// After this long without activity, a wait counts as stalled.
const STALL: Duration = Duration::from_millis(100);
/// Events that one test takes at most, so that a flood cannot keep it from returning.
const EVENTS_PER_TEST: usize = 256;

pub(crate) struct Patience {
    /// Empty turns before the first yield.
    spins: u32,
    /// Of those, how many follow each other at once.
    eager_turns: u32,
    between_turns: Pause,
    /// How long to yield before sleeping.
    yielding: Duration,
}

impl Patience {
    pub fn new(mca: &Mca, crowded: bool) -> Self {
        let micros = |name| Duration::from_micros(mca.size(name) as u64);
        let (spins, yielding) = match crowded || mca.boolean("mpi_yield_when_idle") {
            true => (0, micros("mpi_crowded_sleep_after")),
            false => (mca.size("mpi_spin_turns") as u32, micros("mpi_sleep_after")),
        };
        let between_turns = Pause::of_about(mca.size("mpi_spin_pause"));
        Self { spins, eager_turns: mca.size("mpi_eager_turns") as u32, between_turns, yielding }
    }
}

/// One wait's time without activity.
struct Lull {
    activity: u64,
    turns: u32,
    since: Option<Instant>,
    sleeps: u32,
    stall: Option<u64>,
}

impl Lull {
    #[inline(always)]
    fn new(activity: u64) -> Self {
        Self { activity, turns: 0, since: None, sleeps: 0, stall: None }
    }
}

impl Runtime {
    /// Counts as progress, for a wait that advanced through shared memory.
    #[inline(always)]
    pub fn note_activity(&self) {
        self.activity.update(|count| count + 1);
    }

    /// Polls the transports and lets the channels answer. Says whether anything happened.
    #[inline(always)]
    pub(crate) fn move_frames(&self) -> bool {
        let mut fabric = self.fabric.borrow_mut();
        let mut moved = fabric.poll();
        if fabric.busy != 0 {
            moved |= fabric.answer();
        }
        if !fabric.wiring.completions.watched.is_empty() {
            fabric.notify(&self.tasks);
        }
        if fabric.wiring.links.unpushed {
            fabric.push();
        }
        let unrouted = !fabric.wiring.links.wanted.is_empty();
        drop(fabric);
        if unrouted {
            self.connect_wanted();
        }
        if moved {
            self.note_activity();
            lock::rouse();
        }
        moved | unrouted
    }

    #[inline(always)]
    fn turn(&self) -> bool {
        self.turns.store(self.turns.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        let moved = self.move_frames();
        moved | (self.tasks.any_queued() && self.run_tasks())
    }

    #[inline(never)]
    fn run_tasks(&self) -> bool {
        let before = self.activity.get();
        if self.tasks.run() {
            self.note_activity();
        }
        let advanced = self.activity.get() != before;
        if advanced {
            lock::rouse();
        }
        advanced
    }

    /// Takes up to `most` events that are there already, faster than as many turns would.
    #[inline(never)]
    pub fn take_arrived(&self, most: usize) {
        let mut fabric = self.fabric.borrow_mut();
        if (0..most).take_while(|_| fabric.busy == 0 && fabric.poll()).count() > 0 {
            fabric.notify(&self.tasks);
            self.note_activity();
            lock::rouse();
        }
    }

    /// Handles what has arrived, for a call that tests. If nothing has, a crowded rank gives its core away.
    pub fn progress(&self) {
        self.progress_until(|| false);
    }

    /// As [`Self::progress`], but it stops as soon as `ready` is true, and says whether it is.
    #[inline]
    pub fn progress_until(&self, mut ready: impl FnMut() -> bool) -> bool {
        let mut events = 0;
        let is_ready = loop {
            if !self.busy_turn() {
                let is_ready = ready();
                if !is_ready && events == 0 {
                    self.found_nothing();
                }
                break is_ready;
            }
            events += 1;
            let is_ready = ready();
            if is_ready || events == EVENTS_PER_TEST {
                break is_ready;
            }
        };
        self.push();
        is_ready
    }

    #[inline(never)]
    fn busy_turn(&self) -> bool {
        self.turn()
    }

    fn found_nothing(&self) {
        self.note_polling();
        // Tests may be far apart, and then each must look everywhere.
        self.fabric.borrow_mut().hasten();
        if self.patience.spins == 0 {
            lock::yield_now();
        }
    }

    /// Makes progress until `ready` gives something. It is asked first, and after every turn.
    #[inline(always)]
    pub fn wait_for<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        let mut lull = Lull::new(self.activity.get());
        let output = loop {
            if let Some(output) = ready() {
                break output;
            }
            self.wait_a_turn(&mut lull);
        };
        if lull.sleeps != 0 {
            self.end_lull(&mut lull);
        }
        self.set_waiting(false);
        self.push();
        output
    }

    /// A byte of the heap that from now on is 1 while a thread waits here, and so answers frames at once.
    pub fn show_waiting(&self) -> Result<SharedPlace> {
        if self.waiting.get().is_none() {
            let _ = self.waiting.set(self.heap().allocate(1)?);
            self.set_waiting(false);
        }
        Ok(self.waiting.get().expect("it was just set").place())
    }

    #[inline(always)]
    fn set_waiting(&self, waiting: bool) {
        let Some(block) = self.waiting.get() else { return };
        // SAFETY: the block holds this byte, which is only ever used as this atomic.
        let flag = unsafe { AtomicU8::from_ptr(block.region().as_ptr()) };
        // A needless store would take the line away from those who watch it.
        if flag.load(Ordering::Relaxed) != u8::from(waiting) {
            flag.store(waiting.into(), Ordering::Relaxed);
        }
    }

    #[inline(always)]
    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) {
        self.wait_for(
            #[inline(always)]
            || ready().then_some(()),
        );
    }

    #[inline(never)]
    fn wait_a_turn(&self, lull: &mut Lull) {
        // The caller has just found its condition false, so pausing before the turn cannot miss anything.
        if self.activity.get() != lull.activity {
            if lull.sleeps != 0 {
                self.end_lull(lull);
            }
            *lull = Lull::new(self.activity.get());
        } else if lull.turns > self.patience.spins || lull.turns > 0 && self.awaits_launcher.get() > 0 {
            self.pause(lull);
        } else if lull.turns > self.patience.eager_turns {
            self.patience.between_turns.take();
        }
        lull.turns = lull.turns.saturating_add(1);
        self.set_waiting(true);
        lock::give_way();
        self.turn();
    }

    fn pause(&self, lull: &mut Lull) {
        // The clock is not worth reading for the few yields that most crowded waits take.
        const UNTIMED_YIELDS: u32 = 8;
        let patient = self.awaits_launcher.get() == 0;
        if patient && lull.turns - self.patience.spins <= UNTIMED_YIELDS {
            return self.yield_core();
        }
        let waited = lull.since.get_or_insert_with(Instant::now).elapsed();
        if patient && waited < self.patience.yielding {
            return self.yield_core();
        }
        lull.sleeps += 1;
        if waited >= STALL {
            let Some(stall) = lull.stall else {
                lull.stall = Some(self.begin_stall());
                return self.tasks.wake_all();
            };
            self.report_stall(stall, waited);
        }
        self.sleep(if lull.sleeps == 1 { NAP } else { (waited / 2).clamp(NAP, LONGEST_SLEEP) }, true);
    }

    /// Lets another rank or thread run, without any progress.
    #[inline(never)]
    pub fn give_core(&self) {
        self.home.keep();
        lock::yield_now();
    }

    fn yield_core(&self) {
        self.give_core();
        // Beside a yield, a poll is cheap.
        self.fabric.borrow_mut().hasten();
    }

    #[cold]
    fn end_lull(&self, lull: &mut Lull) {
        lull.sleeps = 0;
        self.home.note_sleep();
        lull.stall.take().into_iter().for_each(|stall| self.end_stall(stall));
        // This thread has disarmed the transports, which other sleepers rely on.
        lock::rouse();
    }

    /// Sleeps until a transport has work, or `longest` passes. Says whether another thread cut it short.
    pub(crate) fn sleep(&self, longest: Duration, hears_launcher: bool) -> bool {
        let mut descriptors = SmallVec::<[RawFd; 8]>::new();
        let mut fabric = self.fabric.borrow_mut();
        // Nothing tells a sender when room comes back.
        let mut timeout = if fabric.has_unsent() { NAP } else { longest };
        fabric.armed = true;
        for link in &mut fabric.wiring.links.links {
            match link.btl.arm() {
                Armed::Quiet => {}
                Armed::Descriptor(descriptor) => descriptors.push(descriptor),
                Armed::MustPoll => timeout = NAP,
                Armed::Ready => return false,
            }
        }
        drop(fabric);
        if hears_launcher && self.awaits_launcher.get() > 0 {
            descriptors.extend(self.directory.bootstrap.descriptor().map(|descriptor| descriptor.as_raw_fd()));
        }
        lock::sleep(&descriptors, timeout)
    }

    /// Ends when `ready`, which asks the launcher, gives something. A waiting thread sleeps at once meanwhile,
    /// since the launcher may need its core.
    pub async fn until_launcher<T>(&self, ready: impl FnMut() -> Option<T>) -> T {
        struct Awaiting<'a>(&'a Runtime);
        impl Drop for Awaiting<'_> {
            fn drop(&mut self) {
                self.0.awaits_launcher.update(|count| count - 1);
            }
        }
        self.awaits_launcher.update(|count| count + 1);
        let _awaiting = Awaiting(self);
        self.until_some(ready).await
    }
}
