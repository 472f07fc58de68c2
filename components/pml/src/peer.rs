//! What the pml keeps for each peer that it has talked to.

use std::collections::VecDeque;

use weft_plugin_api::Peer;
use weft_plugin_api::btl::Label;

use crate::wire::Signal;

/// Work that answers a peer. It goes ahead of this side's own sends, so that neither side waits for the other.
#[derive(Clone, Copy)]
pub enum Answer {
    Signal(Label, Signal),
    /// Read the data of this receive from the peer's memory.
    Fetch {
        receive: u32,
    },
    /// The peer has finished with this send's exposed memory.
    Conclude {
        send: u32,
    },
}

/// This side's own work, in the order that the peer must see it.
#[derive(Clone, Copy)]
pub enum Errand {
    Send(u32),
    Retract(u32),
}

/// Where the peer's data frames go.
#[derive(Clone, Copy, Default)]
pub enum Sink {
    #[default]
    Nowhere,
    Receive {
        receive: u32,
        position: usize,
        end: usize,
    },
    Unexpected(u32),
    /// They are the head of an offered message, and nobody wants them.
    Bin,
}

#[derive(Default)]
pub struct PeerState {
    /// Credit that the peer has not given back yet.
    pub spent: usize,
    /// Credit that this side has not given back yet.
    pub owed: usize,
    pub errands: VecDeque<Errand>,
    pub answers: VecDeque<Answer>,
    pub sink: Sink,
    /// Whether it is in [`Peers::waiting`].
    listed: bool,
}

#[derive(Default)]
pub struct Peers {
    states: Vec<Option<Box<PeerState>>>,
    /// The peers that have errands or answers.
    pub waiting: Vec<Peer>,
}

impl Peers {
    #[inline(always)]
    pub fn get(&mut self, peer: Peer) -> &mut PeerState {
        crate::grown(&mut self.states, peer.index(), || None).get_or_insert_with(Box::default)
    }

    fn listed(&mut self, peer: Peer) -> &mut PeerState {
        if !std::mem::replace(&mut self.get(peer).listed, true) {
            self.waiting.push(peer);
        }
        self.get(peer)
    }

    #[inline(never)]
    pub fn answer(&mut self, peer: Peer, answer: Answer) {
        self.listed(peer).answers.push_back(answer);
    }

    pub fn add_errand(&mut self, peer: Peer, errand: Errand) {
        self.listed(peer).errands.push_back(errand);
    }

    /// Takes the peer at `place` off the list if it has no work left, and says whether it did.
    pub fn unlist_if_idle(&mut self, place: usize) -> bool {
        let state = self.get(self.waiting[place]);
        state.listed = !(state.errands.is_empty() && state.answers.is_empty());
        !state.listed && (self.waiting.swap_remove(place), true).1
    }
}
