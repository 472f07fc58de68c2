//! Sends and receives, as the engine and the collectives start them.

use std::future::Future;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use weft_plugin_api::pml::{Claim, Envelope, Header, Mode, Outcome, Queued, Token};
use weft_plugin_api::{Buffer, Peer};

use crate::fabric::{DETACHED_RECEIVE, DETACHED_SEND};
use crate::task::Notes;
use crate::{Awaited, Runtime};

/// Programs rely on messages of up to this length being buffered.
const SHORT: usize = 1024;
/// Frames that such a send takes in, to find its credit among them.
const CREDIT_FRAMES: usize = 16;

/// A send or a receive that has started. Awaiting it gives its outcome.
///
/// Dropping one that is not complete cancels it and waits for the answer, so its buffer is free afterwards.
pub struct Transfer {
    runtime: Rc<Runtime>,
    token: Token,
    sending: bool,
}

impl Runtime {
    /// Sends without a [`Transfer`], or gives false and does nothing.
    #[inline(always)]
    pub fn try_send(&self, header: &Header, data: &Buffer) -> bool {
        let mut fabric = self.fabric.borrow_mut();
        let sent = fabric.try_send(header, data);
        if fabric.wiring.links.unpushed {
            drop(fabric);
            self.push_held();
        }
        sent
    }

    /// As [`Self::try_send`], for a nonblocking call: a run of them to one peer may travel together. What is held
    /// back leaves at the next wait, test or [`Self::push`], or else from the helper thread.
    #[inline(always)]
    pub fn try_send_soon(&self, header: &Header, data: &Buffer) -> bool {
        let mut fabric = self.fabric.borrow_mut();
        let sent = fabric.try_send(header, data);
        if fabric.wiring.links.unpushed {
            drop(fabric);
            self.push_after_burst(header.to);
        }
        sent
    }

    #[inline(never)]
    fn push_after_burst(&self, to: Peer) {
        let is_last = self.fabric.borrow_mut().burst.is_completed_by(to);
        if is_last { self.push_held() } else { self.demand_helper() }
    }

    /// Leaves nothing behind that a peer could wait for while this rank computes: it sends what is waiting, and has
    /// the helper thread see to the rest. A call that completes a request without waiting calls this.
    #[inline(always)]
    pub fn push(&self) {
        if self.fabric.borrow_mut().has_unsent() {
            self.push_waiting();
        }
    }

    #[inline(never)]
    fn push_waiting(&self) {
        let answer = || self.fabric.borrow().busy != 0 && self.fabric.borrow_mut().answer();
        let mut moved = answer();
        if !self.fabric.borrow().wiring.links.wanted.is_empty() {
            self.connect_wanted();
            moved |= answer();
        }
        if moved {
            self.note_activity();
        }
        if self.fabric.borrow().busy != 0 {
            self.demand_helper();
        }
        self.push_held();
    }

    fn push_held(&self) {
        if self.fabric.borrow().wiring.links.unpushed && !self.fabric.borrow_mut().push() {
            self.demand_helper();
        }
    }

    #[inline]
    pub fn send(self: &Rc<Self>, header: &Header, mode: Mode, data: &Buffer) -> Transfer {
        self.connect_to_open(header.to);
        if mode != Mode::Synchronous && data.len() <= SHORT {
            // A rank that only sends has yet to see the credit that would keep this message eager.
            (0..CREDIT_FRAMES).take_while(|_| self.move_frames()).count();
        }
        let token = self.fabric.borrow_mut().start(|pml, wiring, token| pml.send(wiring, header, mode, data, token));
        self.push_held();
        Transfer { runtime: self.clone(), token, sending: true }
    }

    #[inline(always)]
    pub fn receive(self: &Rc<Self>, wanted: &Envelope, into: &Buffer) -> Transfer {
        let mut fabric = self.fabric.borrow_mut();
        let token = fabric.start(|pml, wiring, token| pml.receive(&mut wiring.completions, wanted, into, token));
        if fabric.busy != 0 {
            drop(fabric);
            self.push_waiting();
        }
        Transfer { runtime: self.clone(), token, sending: false }
    }

    /// Makes no progress by itself.
    pub fn probe(&self, wanted: &Envelope) -> Option<Outcome> {
        self.fabric.borrow_mut().pml.as_mut()?.probe(wanted).into()
    }

    /// A matched probe. Makes no progress by itself.
    pub fn claim(&self, wanted: &Envelope) -> Option<Claim> {
        self.fabric.borrow_mut().pml.as_mut()?.claim(wanted).into()
    }

    pub fn receive_claimed(self: &Rc<Self>, claim: Claim, into: &Buffer) -> Transfer {
        let mut fabric = self.fabric.borrow_mut();
        let token =
            fabric.start(|pml, wiring, token| pml.receive_claimed(&mut wiring.completions, claim.id, into, token));
        drop(fabric);
        self.push();
        Transfer { runtime: self.clone(), token, sending: false }
    }

    /// Up to `most` entries of each of the pml's queues.
    pub fn queues(&self, most: usize) -> Vec<Queued> {
        self.fabric.borrow().pml.as_ref().map_or_else(Vec::new, |pml| pml.queues(most).into())
    }

    /// Ends a peer's sleep after a write to shared memory that it watches. It needs no fence.
    #[inline]
    pub fn wake(&self, peer: Peer) {
        self.connect(peer);
        self.fabric.borrow_mut().wiring.links.wake(peer);
    }

    /// Stops the close from waiting for detached sends, once every receiver is known to have finished.
    pub fn abandon_detached(&self) {
        self.fabric.borrow_mut().detached_sends = 0;
    }
}

impl Transfer {
    /// Makes no progress by itself.
    #[inline(always)]
    pub fn test(&self) -> Option<Outcome> {
        self.is_complete().then(|| self.outcome())
    }

    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        // Unlike a shared borrow, this one counts nothing.
        let complete = self.runtime.fabric.borrow_mut().wiring.completions.slots[self.token.0 as usize].complete;
        if !complete && self.runtime.stalled() {
            self.runtime.note(Awaited::Transfer(self.token));
        }
        complete
    }

    /// Of a transfer that is complete.
    #[inline(always)]
    pub fn outcome(&self) -> Outcome {
        self.runtime.fabric.borrow_mut().outcome(self.token)
    }

    #[inline(always)]
    pub fn wait(self) -> Outcome {
        self.runtime.wait_until(
            #[inline(always)]
            || self.is_complete(),
        );
        // It is known to be complete, which a drop would ask again.
        let this = ManuallyDrop::new(self);
        // SAFETY: the transfer is not used again, nor dropped.
        let runtime = unsafe { std::ptr::read(&this.runtime) };
        let mut fabric = runtime.fabric.borrow_mut();
        fabric.free_tokens.push(this.token);
        fabric.outcome(this.token)
    }

    /// It completes either way, and its outcome says whether it was cancelled.
    pub fn cancel(&self) {
        if !self.is_complete() {
            self.runtime.fabric.borrow_mut().cancel(self.token);
        }
    }

    /// Lets it finish unobserved. Its buffer stays in use until then, and the close waits for a send.
    pub fn detach(self) {
        if !self.is_complete() {
            let mut fabric = self.runtime.fabric.borrow_mut();
            fabric.detached_sends += usize::from(self.sending);
            let watcher = if self.sending { DETACHED_SEND } else { DETACHED_RECEIVE };
            fabric.wiring.completions.slots[self.token.0 as usize].watcher = watcher;
        }
    }

    #[cold]
    fn give_up(&self, watcher: u32) {
        if watcher < DETACHED_RECEIVE && !self.runtime.closing.get() {
            self.cancel();
            self.runtime.wait_until(|| self.is_complete());
            self.runtime.fabric.borrow_mut().free_tokens.push(self.token);
        }
    }
}

impl Drop for Transfer {
    #[inline(always)]
    fn drop(&mut self) {
        let mut fabric = self.runtime.fabric.borrow_mut();
        let slot = &fabric.wiring.completions.slots[self.token.0 as usize];
        if slot.complete {
            fabric.free_tokens.push(self.token);
        } else {
            let watcher = slot.watcher;
            drop(fabric);
            self.give_up(watcher);
        }
    }
}

impl Future for Transfer {
    type Output = Outcome;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        if let Some(outcome) = self.test() {
            return Poll::Ready(outcome);
        }
        if let Some(notes) = Notes::of(context) {
            notes.awaits_transfer.set(true);
            self.runtime.fabric.borrow_mut().wiring.completions.slots[self.token.0 as usize].watcher = notes.watcher;
        }
        Poll::Pending
    }
}
