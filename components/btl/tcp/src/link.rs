//! All that is known about one peer instance.

use std::collections::VecDeque;
use std::io;

use socket2::Socket;
use weft_plugin_api::btl::Receipt;
use weft_plugin_api::{Peer, Region};

use crate::gamble::Gamble;
use crate::handshake::{Address, Instance};
use crate::outbox::Outbox;

pub enum State {
    /// Nothing was sent yet.
    Known {
        address: Address,
        same_host: bool,
    },
    Dialling,
    Open(Socket),
    Closed,
}

/// A `get` that waits for its bytes.
pub struct Get {
    pub into: Region,
    /// How many have come, once its `Data` record has.
    pub filled: Option<usize>,
    pub receipt: Receipt,
}

pub struct Link {
    pub instance: Instance,
    pub peer: Peer,
    pub state: State,
    pub outbox: Outbox,
    /// The start of a record, while the inbox serves another link.
    pub unfinished: Vec<u8>,
    pub gets: VecDeque<Get>,
    /// A `get` whose bytes are coming unasked, with the number of their region.
    pub expected: Option<(u64, Get)>,
    /// The number of the last region that came so. Numbers grow.
    pub last_unasked: u64,
    /// How many of its bytes are still to be dropped.
    pub dropping: usize,
    pub gamble: Gamble,
    /// Whether the core holds an endpoint for it.
    pub offered: bool,
    pub said_farewell: bool,
    pub heard_farewell: bool,
    /// It only counts once all that the peer sent is read, since a farewell may be among that.
    pub write_error: Option<io::Error>,
}

impl Link {
    pub fn new(instance: Instance, peer: Peer, state: State) -> Self {
        Self {
            instance,
            peer,
            state,
            outbox: Outbox::default(),
            unfinished: Vec::new(),
            gets: VecDeque::new(),
            expected: None,
            last_unasked: 0,
            dropping: 0,
            gamble: Gamble::default(),
            offered: false,
            said_farewell: false,
            heard_farewell: false,
            write_error: None,
        }
    }

    pub fn socket(&self) -> Option<&Socket> {
        match &self.state {
            State::Open(socket) => Some(socket),
            _ => None,
        }
    }

    pub fn awaits_bytes(&self) -> bool {
        !self.gets.is_empty() || self.expected.is_some()
    }

    /// Whether what is sent to it is dropped.
    pub fn is_deaf(&self) -> bool {
        self.heard_farewell || self.write_error.is_some() || matches!(self.state, State::Closed)
    }
}
