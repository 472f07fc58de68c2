//! The thread that answers the launcher's questions while the program computes or polls. It starts when the instance
//! can first have something in its queues, and sleeps until the launcher rings.
//!
//! A signal would need no thread, but would cut the program's own sleeps short.

use std::cell::Cell;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use rustix::event::{EventfdFlags, eventfd};
use weft_bootstrap::Bootstrap;

use crate::helper::start_thread;
use crate::{Runtime, lock};

/// So that a flood cannot hold up an answer.
const MOST_ARRIVALS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Questions {
    /// Present until the thread starts.
    answer: Cell<Option<fn()>>,
    has_polled: Cell<bool>,
    thread: Cell<Option<(JoinHandle<()>, Arc<Bell>)>>,
}

struct Bell {
    counter: OwnedFd,
    stop: AtomicBool,
}

impl Questions {
    #[inline]
    pub fn expect(&self, launcher: &dyn Bootstrap) {
        if let Some(answer) = self.answer.take() {
            self.thread.set(start(launcher, answer));
        }
    }

    pub fn stop(&self) {
        self.answer.take();
        if let Some((thread, bell)) = self.thread.take() {
            bell.stop.store(true, Ordering::Release);
            let _ = rustix::io::write(&bell.counter, &1u64.to_ne_bytes());
            let _ = lock::unlocked(|| thread.join());
        }
    }
}

/// A rank with no descriptor or thread to spare goes on, and answers only while it waits.
#[cold]
fn start(launcher: &dyn Bootstrap, answer: fn()) -> Option<(JoinHandle<()>, Arc<Bell>)> {
    launcher.note_descriptor()?;
    let bell = Arc::new(Bell { counter: eventfd(0, EventfdFlags::CLOEXEC).ok()?, stop: AtomicBool::new(false) });
    launcher.ring_for_notes(bell.counter.as_fd()).ok()?;
    let heard = bell.clone();
    let listen = move || {
        while rustix::io::retry_on_intr(|| rustix::io::read(&heard.counter, &mut [0; 8])).is_ok()
            && !heard.stop.load(Ordering::Acquire)
        {
            answer();
        }
    };
    Some((start_thread("weft-status", listen).ok()?, bell))
}

impl Runtime {
    /// Has a thread of Weft's own call `answer`, without the lock, whenever the launcher has sent a note.
    pub fn on_question(&self, answer: fn()) {
        self.directory.questions.answer.set(Some(answer));
    }

    /// A test has found nothing. The first does not count, since finalize makes one.
    #[inline]
    pub(crate) fn note_polling(&self) {
        if self.directory.questions.has_polled.replace(true) {
            self.directory.expect_questions();
        }
    }

    /// Brings what has arrived into the queues. It runs no task, so any thread may call it.
    pub fn fill_queues(&self) {
        for _ in 0..MOST_ARRIVALS {
            self.fabric.borrow_mut().hasten();
            if !self.move_frames() {
                break;
            }
        }
        self.push();
    }
}
