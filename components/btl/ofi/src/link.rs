//! All that is known about one peer instance.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use weft_plugin_api::Peer;

use crate::port::{BufferId, Destination};

/// A packet that the provider has not taken yet.
pub struct Waiting {
    pub buffer: BufferId,
    pub len: usize,
}

pub struct Link {
    pub serial: u64,
    pub peer: Peer,
    pub epoch: u32,
    /// Where to send, and the password there. A peer that only sends to us needs neither.
    pub route: Option<(Destination, u64)>,
    /// Whether the core holds an endpoint for it.
    pub offered: bool,
    /// Whether it is on the list of busy links.
    pub listed: bool,

    pub waiting: VecDeque<Waiting>,
    pub sends_in_flight: usize,
    pub reads_in_flight: usize,
    pub next_to_send: u32,
    /// Bytes sent since the peer was last heard.
    pub unanswered: usize,
    /// Since when nothing has moved, and when to ask the launcher next whether the peer is still there.
    pub stall: Option<(Instant, Instant)>,

    pub next_to_receive: u32,
    /// Packets that overtook others, by their sequence numbers.
    pub early: HashMap<u32, Vec<u8>>,

    /// Whether frames were committed since our last farewell.
    pub owes_farewell: bool,
    /// The sequence number of a farewell of ours that is not confirmed yet.
    pub unconfirmed: Option<u32>,
    /// Whether the peer has said farewell or has closed, so that frames for it are dropped.
    pub deaf: bool,
    pub closed: bool,
}

impl Link {
    pub fn new(serial: u64, peer: Peer, epoch: u32) -> Self {
        Self {
            serial,
            peer,
            epoch,
            route: None,
            offered: false,
            listed: false,
            waiting: VecDeque::new(),
            sends_in_flight: 0,
            reads_in_flight: 0,
            next_to_send: 0,
            // A provider may still have to introduce the two sides to each other.
            unanswered: usize::MAX / 2,
            stall: None,
            next_to_receive: 0,
            early: HashMap::new(),
            owes_farewell: false,
            unconfirmed: None,
            deaf: false,
            closed: false,
        }
    }

    /// Whether the provider still needs our calls to get committed frames out.
    pub fn is_sending(&self) -> bool {
        !self.deaf && (!self.waiting.is_empty() || self.sends_in_flight > 0)
    }

    pub fn is_busy(&self) -> bool {
        !self.closed && (!self.waiting.is_empty() || self.sends_in_flight > 0 || self.unconfirmed.is_some())
    }
}
