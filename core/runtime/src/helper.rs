//! The thread that moves frames while the program computes. It starts when something first needs it.

use std::io;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Barrier};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::waiting::{LONGEST_SLEEP, NAP};
use crate::{Held, Runtime, lock};

/// How long the program must have stayed out of MPI's progress before the helper steps in.
const TICK: Duration = Duration::from_millis(1);
/// Each tick takes the core from a rank, so they thin out while the program makes progress by itself.
const LONGEST_TICK: Duration = Duration::from_millis(4);

/// What the helper may read without the lock.
#[derive(Default)]
struct Signals {
    needed: AtomicBool,
    stop: AtomicBool,
}

pub(crate) struct Helper {
    thread: JoinHandle<()>,
    signals: Arc<Signals>,
}

/// Keeps channels served while the program is outside MPI, for as long as it is held.
pub struct Serving(Rc<Runtime>);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.served.update(|count| count - 1);
    }
}

struct Borrowed(*const Runtime);

// SAFETY: the helper follows the pointer only under the lock, and is joined before the runtime is dropped.
unsafe impl Send for Borrowed {}

impl Runtime {
    pub fn keep_serving(self: &Rc<Self>) -> Serving {
        self.served.update(|count| count + 1);
        self.demand_helper();
        Serving(self.clone())
    }

    #[inline(never)]
    pub(crate) fn demand_helper(&self) {
        if self.closing.get() {
            return;
        }
        let mut helper = self.helper.borrow_mut();
        let helper = helper.get_or_insert_with(|| self.start_helper());
        if !helper.signals.needed.load(Ordering::Relaxed) {
            helper.signals.needed.store(true, Ordering::Relaxed);
            helper.thread.thread().unpark();
        }
    }

    #[cold]
    fn start_helper(&self) -> Helper {
        let (signals, turns, runtime) = (Arc::<Signals>::default(), self.turns.clone(), Borrowed(self));
        let shared = signals.clone();
        let spawned = start_thread("weft-helper", move || watch(&runtime, &shared, &turns));
        let thread = spawned.unwrap_or_else(|cause| self.directory.fail(&format!("cannot start a thread: {cause}")));
        Helper { thread, signals }
    }

    pub(crate) fn stop_helper(&self) {
        if let Some(Helper { thread, signals }) = self.helper.take() {
            signals.stop.store(true, Ordering::Relaxed);
            thread.thread().unpark();
            lock::rouse();
            let _ = lock::unlocked(|| thread.join());
        }
    }

    /// Moves frames until the program comes back, or nothing needs the helper.
    fn stand_in(&self, signals: &Signals, turns: u32) {
        let mut longest = NAP;
        while self.turns.load(Ordering::Relaxed) == turns && !signals.stop.load(Ordering::Relaxed) {
            self.fabric.borrow_mut().hasten();
            if self.move_frames() {
                longest = NAP;
                lock::give_way();
                continue;
            }
            if self.served.get() == 0 && !self.fabric.borrow().has_unsent() {
                return signals.needed.store(false, Ordering::Relaxed);
            }
            if self.sleep(std::mem::replace(&mut longest, LONGEST_SLEEP), false) {
                return;
            }
        }
    }
}

fn watch(runtime: &Borrowed, signals: &Signals, turns: &AtomicU32) {
    let mut tick = TICK;
    while !signals.stop.load(Ordering::Relaxed) {
        if !signals.needed.load(Ordering::Relaxed) {
            thread::park();
            continue;
        }
        let before = turns.load(Ordering::Relaxed);
        thread::park_timeout(tick);
        if turns.load(Ordering::Relaxed) != before {
            tick = (tick * 2).min(LONGEST_TICK);
            continue;
        }
        tick = TICK;
        let _held = Held::take();
        // SAFETY: the lock is held, and the runtime joins this thread before it is dropped.
        unsafe { &*runtime.0 }.stand_in(signals, before);
    }
}

/// Returns once the thread runs. Starting takes memory, and glibc aborts unreported if the program has used it up since.
pub(crate) fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let started = Arc::new(Barrier::new(2));
    let shared = started.clone();
    let run = move || {
        shared.wait();
        work();
    };
    let thread = without_signals(|| thread::Builder::new().name(name.into()).spawn(run))?;
    started.wait();
    Ok(thread)
}

/// A thread inherits its maker's mask, and the program's signals belong to the program's threads.
fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let spawned = spawn();
    // SAFETY: the call above filled it.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    spawned
}
