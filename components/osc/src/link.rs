//! What a window remembers of the frames that it has exchanged with one rank.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use smallvec::SmallVec;
use weft_datatype::Type;
use weft_plugin_api::{Buffer, copy_short};

use crate::cells::Fold;
use crate::outbox::Outbox;
use crate::wire::Message;

/// How many of an origin's datatypes a target remembers.
pub const TYPE_SLOTS: usize = 8;

/// Packed bytes that are still to be sent or received.
pub struct Stream {
    pub buffer: Buffer,
    pub rest: Range<usize>,
}

pub type SmallBytes = SmallVec<[u8; 32]>;

/// What waits for room on the way to an origin.
pub enum Reply {
    /// Window memory, read as it is sent.
    Memory(Stream),
    /// Old values.
    Fetched(SmallBytes),
    Notice(Message),
}

impl Reply {
    /// Its message, and how many bytes of data are left to give.
    #[inline(always)]
    pub fn rest(&self) -> (Message, usize) {
        match self {
            Self::Notice(message) => (*message, 0),
            Self::Fetched(bytes) => (Message::Answer, bytes.len()),
            Self::Memory(stream) => (Message::Answer, stream.rest.len()),
        }
    }

    /// Fills `out` with the next bytes.
    #[inline(always)]
    pub fn give(&mut self, out: &mut [u8]) {
        match self {
            Self::Notice(_) => {}
            Self::Fetched(bytes) => {
                copy_short(&bytes[..out.len()], out);
                if out.len() < bytes.len() {
                    bytes.drain(..out.len());
                }
            }
            Self::Memory(stream) => {
                stream.buffer.pack_for_peer(stream.rest.start, out);
                stream.rest.start += out.len();
            }
        }
    }
}

/// A count of events that must catch up with a count of expectations.
#[derive(Default)]
pub struct Tally {
    expected: Cell<u64>,
    seen: Cell<u64>,
}

impl Tally {
    pub fn expect(&self) {
        self.expected.update(|count| count + 1);
    }

    pub fn see(&self) {
        self.seen.update(|count| count + 1);
    }

    /// Marks what is expected so far, so that a waiter is not held up by what other threads expect later.
    pub fn ticket(&self) -> u64 {
        self.expected.get()
    }

    pub fn has_reached(&self, ticket: u64) -> bool {
        self.seen.get() >= ticket
    }

    pub fn is_even(&self) -> bool {
        self.has_reached(self.ticket())
    }
}

/// This rank as the other's origin.
#[derive(Default)]
pub struct Outbound {
    /// Where the answers go, oldest first.
    pub awaited: RefCell<VecDeque<Stream>>,
    pub answers: Tally,
    pub grants: Tally,
    pub posts: Tally,
    /// Writes were sent after the last request that has an answer.
    pub unconfirmed_writes: Cell<bool>,
    /// The same for frames of any kind.
    pub unconfirmed_frames: Cell<bool>,
    /// The first address that the target refused, until a call reports it.
    pub refused: Cell<Option<u64>>,
    pub described: RefCell<[Option<Type>; TYPE_SLOTS]>,
    pub next_slot: Cell<usize>,
    /// A thread is between describing a datatype and the last frame that names it.
    pub describing: Cell<bool>,
}

/// This rank as the other's target.
#[derive(Default)]
pub struct Inbound {
    pub replies: RefCell<VecDeque<Reply>>,
    pub completions: Tally,
    /// Of the last accumulate, since choosing a kernel takes longer than a short one.
    pub fold: Cell<Option<Fold>>,
    pub types: RefCell<[Option<Type>; TYPE_SLOTS]>,
    /// The start of a description whose last frame has not come.
    pub description: RefCell<Vec<u8>>,
}

pub struct Link {
    pub outbox: Outbox,
    /// The server knows that it has something to send.
    pub scheduled: Cell<bool>,
    pub outbound: Outbound,
    pub inbound: Inbound,
}
