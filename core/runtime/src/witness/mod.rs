//! Tells the diagnosis about waits in which nothing happens. It costs other waits nothing.

mod questions;
mod seals;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use weft_plugin_api::Peer;
use weft_plugin_api::btl::Channel;
use weft_plugin_api::pml::{Envelope, Queue, Token};

pub(crate) use self::questions::Questions;
use crate::{Held, Runtime};

/// More would not help a reader.
const MOST_AWAITED: usize = 8;

/// Something that a stalled wait has looked for in vain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Transfer(Token),
    /// A peer's part in shared memory.
    Peer {
        context: u64,
        peer: Peer,
    },
    /// What a probe looks for.
    Message(Envelope),
    /// A peer's part in a window's synchronisation.
    Window(Peer),
    /// The lock of this peer's window, whoever holds it.
    Lock(Peer),
}

/// One thread's wait, just after it has polled and found its condition false.
pub struct Stall {
    /// No other wait of this instance has it.
    pub id: u64,
    pub waited: Duration,
    pub awaited: Vec<Awaited>,
    /// Equal in two reports only if nothing in this instance advanced between them.
    pub activity: u64,
    /// Whether the wait can end although no rank sends anything more.
    pub may_end_unaided: bool,
}

/// Its calls come on the waiting thread, and must not wait themselves.
pub trait Witness {
    /// Comes about ten times a second for each stalled wait.
    fn stalled(&self, lock: &Held, runtime: &Runtime, stall: Stall);
    fn resumed(&self, lock: &Held, id: u64);
    /// The last frame has been sent and received.
    fn closing(&self, lock: &Held, runtime: &Runtime);
}

#[derive(Default)]
pub(crate) struct Stalls {
    witness: OnceCell<Box<dyn Witness>>,
    current: Cell<u32>,
    begun: Cell<u64>,
    awaited: RefCell<Vec<Awaited>>,
    outside: Cell<u32>,
    /// The closed receiver that the last report found.
    gone: Cell<Option<Peer>>,
    seals: Rc<seals::Seals>,
}

/// While it is held, a wait is for something other than a rank, and so is no deadlock.
pub struct Outside(Rc<Runtime>);

impl Drop for Outside {
    fn drop(&mut self) {
        self.0.stalls.outside.update(|count| count - 1);
    }
}

impl Runtime {
    /// The first call counts.
    pub fn set_witness(&self, witness: impl Witness + 'static) {
        self.stalls.witness.get_or_init(|| Box::new(witness));
        self.listen(Channel::Core, self.stalls.seals.clone());
    }

    /// Counts this process's instances from 1.
    pub fn epoch(&self) -> u32 {
        self.lender.epoch
    }

    /// Whether a thread's wait has seen no activity for a tenth of a second. Every task is then polled again.
    #[inline(always)]
    pub fn stalled(&self) -> bool {
        self.stalls.current.get() != 0
    }

    /// Names the peer that a stalled wait in shared memory is for.
    pub fn note_awaited(&self, context: u64, peer: Peer) {
        self.note(Awaited::Peer { context, peer });
    }

    /// As [`Self::wait_until`]. If the wait stalls, `awaited` says what it is for.
    #[inline(always)]
    pub fn wait_named(&self, awaited: impl Fn() -> Awaited, mut ready: impl FnMut() -> bool) {
        self.wait_named_for(awaited, || ready().then_some(()));
    }

    /// The same for [`Self::wait_for`].
    #[inline(always)]
    pub fn wait_named_for<T>(&self, awaited: impl Fn() -> Awaited, mut ready: impl FnMut() -> Option<T>) -> T {
        self.wait_for(|| {
            let output = ready();
            if output.is_none() && self.stalled() {
                self.note(awaited());
            }
            output
        })
    }

    pub fn await_outside(self: &Rc<Self>) -> Outside {
        self.stalls.outside.update(|count| count + 1);
        Outside(self.clone())
    }

    /// The other jobs that this instance has met.
    pub fn other_jobs(&self) -> Vec<u32> {
        self.directory.other_jobs()
    }

    #[cold]
    pub(crate) fn note(&self, awaited: Awaited) {
        let mut noted = self.stalls.awaited.borrow_mut();
        if noted.len() < MOST_AWAITED && !noted.contains(&awaited) {
            noted.push(awaited);
        }
    }

    pub(crate) fn begin_stall(&self) -> u64 {
        self.stalls.current.update(|count| count + 1);
        self.stalls.awaited.take();
        self.stalls.begun.replace(self.stalls.begun.get() + 1)
    }

    pub(crate) fn report_stall(&self, id: u64, waited: Duration) {
        let links_busy = self.with_links(|links| links.pending != 0);
        let stall = Stall {
            id,
            waited,
            awaited: self.stalls.awaited.take(),
            activity: self.activity.get(),
            may_end_unaided: links_busy || self.stalls.outside.get() != 0,
        };
        self.check_receivers(&stall.awaited);
        self.tell(|witness, lock| witness.stalled(lock, self, stall));
    }

    /// Ends the job if an awaited send is to a peer on this host that has closed. It must be so in two reports, so
    /// that a poll has had the chance to find the peer's last answer.
    fn check_receivers(&self, awaited: &[Awaited]) {
        let is_awaited = |token| self.closing.get() || awaited.contains(&Awaited::Transfer(token));
        let sends = self.queues(MOST_AWAITED).into_iter().filter(|entry| entry.queue == Queue::Sending);
        let mut receivers = sends
            .filter(|send| send.token.into_option().is_some_and(is_awaited))
            .flat_map(|send| send.peer.into_option());
        let gone = receivers.find(|&peer| self.shares_memory(peer) && self.has_closed(peer));
        if let Some(peer) = gone.filter(|_| self.stalls.gone.get() == gone) {
            self.fail_to_send(peer);
        }
        self.stalls.gone.set(gone);
    }

    pub(crate) fn end_stall(&self, id: u64) {
        self.stalls.current.update(|count| count - 1);
        self.tell(|witness, lock| witness.resumed(lock, id));
    }

    pub(crate) fn report_close(&self) {
        self.tell(|witness, lock| witness.closing(lock, self));
    }

    fn tell(&self, tell: impl FnOnce(&dyn Witness, &Held)) {
        if let Some(witness) = self.stalls.witness.get() {
            Held::lend(|lock| tell(witness.as_ref(), lock));
        }
    }
}
