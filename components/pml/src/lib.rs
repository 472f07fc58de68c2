//! Message matching, and the eager and rendezvous protocols over any btl. [`wire`] describes the protocols.

mod fragments;
mod peer;
mod queue;
mod receive;
mod send;
mod wire;

use slab::Slab;
use weft_plugin_api::btl::Label;
use weft_plugin_api::links::Links;
use weft_plugin_api::pml::{
    self, Claim, Completions, Delivered, Envelope, Header, Mode, Outcome, Queued, Token, Wiring,
};
use weft_plugin_api::{Buffer, Fallible, Host, Peer, Pml, RNone, ROption, RSlice, RSome, RVec, Result, Settings};
use zerocopy::FromBytes;

use peer::{Answer, Peers};
use queue::Queue;
use receive::{Receive, Unexpected};
use wire::{Announce, Name, Signal, kind};

pub const MANIFEST: &str = include_str!("manifest.toml");

const LEAST_CREDIT: usize = 64 << 10;

/// What a pushed message may cost its receiver to keep.
#[inline(always)]
fn cost(len: usize) -> usize {
    len.saturating_add(192)
}

/// The entry at `index`, after making room for it.
#[inline(always)]
fn grown<T>(entries: &mut Vec<T>, index: usize, fill: impl FnMut() -> T) -> &mut T {
    #[cold]
    fn grow<T>(entries: &mut Vec<T>, index: usize, fill: impl FnMut() -> T) -> &mut T {
        entries.resize_with(index + 1, fill);
        &mut entries[index]
    }
    if index < entries.len() { &mut entries[index] } else { grow(entries, index, fill) }
}

pub struct Matcher {
    peers: Peers,
    credit: usize,
    head_start: usize,
    job_size: u32,
    /// By token, as are the entries of `posted`.
    receives: Vec<Receive>,
    posted: Queue,
    /// Messages that are unexpected or claimed.
    kept: Slab<Unexpected>,
    unexpected: Queue,
    spares: Vec<Vec<u8>>,
    /// By token.
    sends: Vec<Option<send::Send>>,
}

impl Matcher {
    pub fn open(host: Host, settings: &Settings) -> Result<Self> {
        let share = settings.size("total_credit") / host.identity.job_size as usize;
        // A rank that shares its core is seldom there to take the head.
        let head_start = if host.identity.crowded { 0 } else { settings.size("head_start") };
        Ok(Self {
            head_start,
            ..Self::new(settings.size("credit").min(share).max(LEAST_CREDIT), host.identity.job_size)
        })
    }

    fn new(credit: usize, job_size: u32) -> Self {
        Self {
            peers: Peers::default(),
            credit,
            head_start: 0,
            job_size,
            receives: Vec::new(),
            posted: Queue::default(),
            kept: Slab::new(),
            unexpected: Queue::default(),
            spares: Vec::new(),
            sends: Vec::new(),
        }
    }

    #[inline(always)]
    fn has_work(&self) -> bool {
        !self.peers.waiting.is_empty()
    }

    /// Gives none for a frame that makes no sense.
    #[inline(always)]
    fn take(&mut self, done: &mut Completions, from: Peer, label: Label, bytes: &[u8]) -> Option<()> {
        if label != kind::WHOLE && label != kind::STAMPED {
            return self.take_other(done, from, label, bytes);
        }
        let (rest, stamp) = if label == kind::STAMPED { u64::read_from_suffix(bytes).ok()? } else { (bytes, 0) };
        let (data, name) = Name::read_from_suffix(rest).ok()?;
        self.take_whole(done, from, &name.into(), stamp, data);
        Some(())
    }

    #[inline(never)]
    fn take_other(&mut self, done: &mut Completions, from: Peer, label: Label, bytes: &[u8]) -> Option<()> {
        match label {
            kind::DATA => return self.take_data(done, from, bytes),
            kind::ANNOUNCE => {
                let (front, announce) = Announce::read_from_suffix(bytes).ok()?;
                let pushed = announce.pushed != 0;
                self.take_announce(done, from, announce, if pushed { None } else { wire::read_key(front) });
                return if pushed && !front.is_empty() { self.take_data(done, from, front) } else { Some(()) };
            }
            _ => {}
        }
        let signal = Signal::read_from_bytes(bytes).ok()?;
        match label {
            kind::CLEAR | kind::CLEAR_REST | kind::TAKEN | kind::RETRACTED => {
                self.hear_back(done, from, label, signal)?
            }
            kind::BEGIN => self.begin(from, signal)?,
            kind::RETRACT => self.retract(from, signal.send),
            kind::CREDIT => {
                let state = self.peers.get(from);
                state.spent = state.spent.saturating_sub(signal.amount as usize);
            }
            _ => return None,
        }
        Some(())
    }

    fn give_answers(&mut self, wiring: &mut Wiring, peer: Peer) -> Result<()> {
        while let Some(&answer) = self.peers.get(peer).answers.front() {
            let given = match answer {
                Answer::Signal(label, signal) => send::signal(&mut wiring.links, peer, label, signal),
                Answer::Fetch { receive } => self.fetch(wiring, receive)?,
                Answer::Conclude { send } => (self.conclude(wiring, send), true).1,
            };
            if !given {
                break;
            }
            self.peers.get(peer).answers.pop_front();
        }
        Ok(())
    }

    fn serve_waiting_peers(&mut self, wiring: &mut Wiring) -> Result<bool> {
        let mut place = 0;
        while let Some(&peer) = self.peers.waiting.get(place) {
            self.give_answers(wiring, peer)?;
            self.run_errands(wiring, peer);
            place += usize::from(!self.peers.unlist_if_idle(place));
        }
        Ok(self.has_work())
    }
}

impl Pml for Matcher {
    #[inline]
    fn try_send(&mut self, links: &mut Links, header: &Header, data: &Buffer) -> bool {
        self.send_whole::<false>(links, header, data)
    }

    fn send(&mut self, wiring: &mut Wiring, header: &Header, mode: Mode, data: &Buffer, token: Token) -> bool {
        self.start_send(wiring, header, mode, data, token.0);
        self.has_work()
    }

    #[inline]
    fn receive(&mut self, done: &mut Completions, wanted: &Envelope, into: &Buffer, token: Token) -> bool {
        self.post(done, wanted, into, token.0);
        self.has_work()
    }

    fn probe(&mut self, wanted: &Envelope) -> ROption<Outcome> {
        self.unexpected.message_for(wanted).map(|id| self.kept[id as usize].arrival.outcome).into()
    }

    fn claim(&mut self, wanted: &Envelope) -> ROption<Claim> {
        let Some(id) = self.unexpected.message_for(wanted) else { return RNone };
        self.unexpected.remove(id);
        RSome(Claim { id, outcome: self.kept[id as usize].arrival.outcome })
    }

    fn receive_claimed(&mut self, done: &mut Completions, id: u32, into: &Buffer, token: Token) -> bool {
        self.receive_kept(done, id, into, token.0);
        self.has_work()
    }

    fn cancel(&mut self, done: &mut Completions, token: Token) -> bool {
        self.cancel_receive(done, token.0);
        self.cancel_send(done, token.0);
        self.has_work()
    }

    #[inline]
    fn deliver(&mut self, done: &mut Completions, from: Peer, label: Label, bytes: RSlice<'_, u8>) -> Delivered {
        match self.take(done, from, label, bytes.as_slice()) {
            None => Delivered::Malformed,
            Some(()) if self.has_work() => Delivered::Answering,
            Some(()) => Delivered::Taken,
        }
    }

    fn transferred(&mut self, done: &mut Completions, id: u32) -> bool {
        self.fetched(done, id);
        self.has_work()
    }

    fn progress(&mut self, wiring: &mut Wiring) -> Fallible<bool> {
        self.serve_waiting_peers(wiring).into()
    }

    fn reset(&mut self, peer: Peer) {
        let state = self.peers.get(peer);
        (state.spent, state.owed) = (0, 0);
    }

    fn queues(&self, most: usize) -> RVec<Queued> {
        let posted = self.posted.iter().map(|(id, &envelope)| {
            let len = self.receives[id as usize].into.len();
            Queued { queue: pml::Queue::Posted, envelope, stamp: 0, peer: RNone, token: RSome(Token(id)), len }
        });
        let unexpected = self.unexpected.iter().map(|(id, &envelope)| {
            let arrival = &self.kept[id as usize].arrival;
            let Outcome { stamp, len, .. } = arrival.outcome;
            Queued { queue: pml::Queue::Unexpected, envelope, stamp, peer: RSome(arrival.from), token: RNone, len }
        });
        let sending = (0..).zip(&self.sends).filter_map(|(id, send)| {
            let send = send.as_ref()?;
            let (Header { envelope, stamp, to }, len) = (send.header, send.data.len());
            Some(Queued { queue: pml::Queue::Sending, envelope, stamp, peer: RSome(to), token: RSome(Token(id)), len })
        });
        posted.take(most).chain(unexpected.take(most)).chain(sending.take(most)).collect()
    }
}

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, cases: 64, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use weft_plugin_api::btl::Channel;

    use super::*;

    /// Mostly zeros and ones, so that ids and lengths often name something.
    fn frames() -> impl Strategy<Value = Vec<(u8, Vec<u8>)>> {
        let len = prop_oneof![Just(16_usize), Just(40), Just(72), 0..80_usize];
        let byte = || prop_oneof![30 => Just(0), 3 => Just(1), 1 => any::<u8>()];
        prop::collection::vec((0..12_u8, len.prop_flat_map(move |len| prop::collection::vec(byte(), len))), 0..60)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_frame_writes_past_a_receive_buffer(frames in frames()) {
            let (mut pml, mut wiring, mut memory) = (Matcher::new(LEAST_CREDIT, 1), Wiring::default(), [0xee_u8; 16]);
            wiring.completions.slots.resize(2, Default::default());
            for token in 0..2 {
                // SAFETY: `memory` outlives the pml's use of it.
                let into = unsafe { Buffer::contiguous(memory.as_mut_ptr(), 8) };
                pml.receive(&mut wiring.completions, &Envelope { context: 0, source: -1, tag: -1 }, &into, Token(token));
            }
            for (kind, bytes) in &frames {
                pml.deliver(&mut wiring.completions, Peer(0), Label::new(Channel::Pml, *kind), bytes.as_slice().into());
                prop_assert!(pml.progress(&mut wiring).is_ok());
            }
            prop_assert_eq!(&memory[8..], [0xee; 8]);
        }
    }
}
