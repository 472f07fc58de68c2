//! The contract of a matching layer.
//!
//! A pml turns sends and receives into frames on [`Channel::Pml`](crate::btl::Channel). It keeps MPI's rules: a
//! receive takes the oldest message that matches it, a message takes the oldest such receive, and messages from one
//! peer do not overtake each other. It never refuses an envelope, however many are waiting.

use abi_stable::std_types::{RBox, ROption, RSlice, RStr, RVec};
use abi_stable::{StableAbi, sabi_trait};

use crate::btl::Label;
use crate::copy::alone;
use crate::links::Links;
use crate::{Buffer, Extension, Fallible, Peer};

/// A matching layer as the core holds it.
pub type PmlV1 = Pml_TO<'static, RBox<()>>;

/// What a message is matched by. In a receive, `source` and `tag` may be [`Envelope::ANY`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, StableAbi)]
pub struct Envelope {
    pub context: u64,
    /// The sender's rank in its communicator.
    pub source: i32,
    pub tag: i32,
}

impl Envelope {
    pub const ANY: i32 = -1;

    /// A copy that is fast even if the original has only just been written.
    #[inline(always)]
    pub fn copied(&self) -> Self {
        Self { context: alone(&self.context), source: alone(&self.source), tag: alone(&self.tag) }
    }

    /// Whether this receive takes `message`.
    #[inline]
    pub fn takes(&self, message: &Envelope) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == Self::ANY)
            && (self.tag == message.tag || self.tag == Self::ANY)
    }
}

/// Where a message goes, and under what name.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Header {
    pub envelope: Envelope,
    /// Reaches the receiver's [`Outcome`] and takes no part in matching. Zero is the cheapest.
    pub stamp: u64,
    pub to: Peer,
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Mode {
    /// Complete when the buffer may be reused.
    Standard,
    /// Complete only after a receive has matched.
    Synchronous,
    /// As `Standard`, from a caller that makes progress until it is complete.
    Attended,
}

/// How an operation ended, or what a probe found. A send's says only whether it was cancelled.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Outcome {
    pub source: i32,
    pub tag: i32,
    /// The bytes that were sent. More than the buffer holds means that the message was truncated.
    pub len: usize,
    pub stamp: u64,
    pub cancelled: bool,
}

/// The core's number for an operation that has not completed.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Token(pub u32);

/// One operation's place in [`Completions`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, StableAbi)]
pub struct Slot {
    pub outcome: Outcome,
    pub complete: bool,
    /// The core's note of who waits. Zero is nobody in particular.
    pub watcher: u32,
}

/// Where a pml reports that an operation is complete. The fields are for the core and for test benches.
#[repr(C)]
#[derive(Default, StableAbi)]
pub struct Completions {
    /// By token.
    pub slots: RVec<Slot>,
    /// Completed operations that have a watcher.
    pub watched: RVec<Token>,
}

impl Completions {
    /// Reports an operation, exactly once. Its buffer must not be touched afterwards.
    #[inline(always)]
    pub fn complete(&mut self, token: Token, outcome: Outcome) {
        let slot = &mut self.slots[token.0 as usize];
        slot.outcome = outcome;
        slot.complete = true;
        if slot.watcher != 0 {
            self.watched.push(token);
        }
    }
}

/// What a pml works with during one call.
#[repr(C)]
#[derive(Default, StableAbi)]
pub struct Wiring {
    pub links: Links,
    pub completions: Completions,
}

/// A message that [`Pml::claim`] took out of matching.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Claim {
    pub id: u32,
    pub outcome: Outcome,
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Queue {
    /// Receives that nothing has matched.
    Posted,
    /// Messages that no receive has matched.
    Unexpected,
    /// Sends that are not complete.
    Sending,
}

/// One line of [`Pml::queues`].
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Queued {
    pub queue: Queue,
    pub envelope: Envelope,
    pub stamp: u64,
    /// The other side, which a posted receive does not know.
    pub peer: ROption<Peer>,
    pub token: ROption<Token>,
    pub len: usize,
}

/// A matching layer. See the [module](self) for what it promises.
///
/// A call that returns `bool` without saying otherwise tells whether `progress` has work. While it has none, the
/// core does not call it.
#[sabi_trait]
pub trait Pml {
    /// Sends at once, so that the buffer is free on return, or gives false and does nothing.
    fn try_send(&mut self, links: &mut Links, header: &Header, data: &Buffer) -> bool;

    /// Starts a send, which may complete before the call returns.
    fn send(&mut self, wiring: &mut Wiring, header: &Header, mode: Mode, data: &Buffer, token: Token) -> bool;

    /// Starts a receive, which may complete before the call returns.
    fn receive(&mut self, done: &mut Completions, wanted: &Envelope, into: &Buffer, token: Token) -> bool;

    /// Describes the message that such a receive would take now.
    fn probe(&mut self, wanted: &Envelope) -> ROption<Outcome>;

    /// Takes that message out of matching, for `receive_claimed`.
    fn claim(&mut self, wanted: &Envelope) -> ROption<Claim>;

    fn receive_claimed(&mut self, done: &mut Completions, id: u32, into: &Buffer, token: Token) -> bool;

    /// Tries to cancel an operation that is not complete. It completes either way, and its outcome says which.
    fn cancel(&mut self, done: &mut Completions, token: Token) -> bool;

    /// Takes a frame. The transport is borrowed meanwhile, so answers wait for `progress`.
    fn deliver(&mut self, done: &mut Completions, from: Peer, label: Label, bytes: RSlice<'_, u8>) -> Delivered;

    /// A one-sided call that this pml started with the receipt `id` is complete.
    fn transferred(&mut self, done: &mut Completions, id: u32) -> bool;

    /// Sends what is waiting, as far as there is room. An error ends the job.
    fn progress(&mut self, wiring: &mut Wiring) -> Fallible<bool>;

    /// Forgets what it counted for a peer that has closed and reopened.
    fn reset(&mut self, peer: Peer);

    /// Lists up to `most` entries of each queue, oldest first.
    fn queues(&self, most: usize) -> RVec<Queued>;

    /// The last call before the drop.
    fn close(&mut self) -> Fallible<()> {
        Fallible::<()>::ROk(())
    }

    /// A feature that was added after this interface was frozen.
    #[sabi(last_prefix_field)]
    fn extension(&mut self, _name: RStr<'_>, _version: u32) -> ROption<Extension> {
        ROption::RNone
    }
}

/// What became of a frame.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Delivered {
    Taken,
    /// Taken, and `progress` has work.
    Answering,
    /// It makes no sense and was dropped. The core warns.
    Malformed,
}
