//! The receiving side: matching, keeping unexpected messages, and fetching or asking for offered data.

use weft_plugin_api::btl::{Channel, Key, Receipt, Started};
use weft_plugin_api::pml::{Completions, Envelope, Outcome, Token, Wiring};
use weft_plugin_api::{Buffer, Peer, Result};

use crate::peer::{Answer, Sink};
use crate::wire::{Announce, Signal, kind};
use crate::{LEAST_CREDIT, Matcher, cost, grown};

/// Unexpected messages' storage that is kept for the next ones: how many, and how long each.
const SPARES: (usize, usize) = (64, 256 << 10);

/// A receive, by its token. It is changed in place, since moving one would cost more than matching it.
pub struct Receive {
    pub into: Buffer,
    is_posted: bool,
    /// While the data of its match is on the way.
    arrival: Option<Arrival>,
}

/// A message's envelope, and what its sender expects.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub outcome: Outcome,
    pub from: Peer,
    /// The sender's number for it, if the sender waits to hear of the match.
    send: Option<u32>,
    pushed: bool,
    key: Option<Key>,
    /// Whether the head of an offered message goes into its receive.
    keeps_head: bool,
}

pub struct Unexpected {
    pub arrival: Arrival,
    /// What has been pushed so far.
    bytes: Vec<u8>,
}

#[inline(always)]
fn outcome(envelope: &Envelope, len: usize, stamp: u64) -> Outcome {
    Outcome { source: envelope.source, tag: envelope.tag, len, stamp, cancelled: false }
}

impl Receive {
    #[inline(always)]
    fn complete(&mut self, done: &mut Completions, id: u32, outcome: Outcome) {
        // The layout is counted, and the rest of the buffer does no harm.
        if self.into.layout().is_some() {
            self.into = Buffer::EMPTY;
        }
        done.complete(Token(id), outcome);
    }

    fn matched(&self) -> Option<(&Buffer, &Arrival)> {
        Some((&self.into, self.arrival.as_ref()?))
    }
}

impl Matcher {
    #[inline(always)]
    fn prepare(&mut self, id: u32, into: &Buffer) -> &mut Receive {
        let unused = || Receive { into: Buffer::EMPTY, is_posted: false, arrival: None };
        let receive = grown(&mut self.receives, id as usize, unused);
        receive.into.clone_from(into);
        receive
    }

    #[inline(always)]
    fn complete(&mut self, done: &mut Completions, id: u32, outcome: Outcome) {
        self.receives[id as usize].complete(done, id, outcome);
    }

    #[inline(always)]
    pub(crate) fn post(&mut self, done: &mut Completions, wanted: &Envelope, into: &Buffer, id: u32) {
        if let Some(message) = self.unexpected.message_for(wanted) {
            self.unexpected.remove(message);
            return self.receive_kept(done, message, into, id);
        }
        self.posted.push(id, wanted);
        self.prepare(id, into).is_posted = true;
    }

    #[inline(always)]
    fn take_posted(&mut self, message: &Envelope) -> Option<u32> {
        let id = self.posted.receive_for(message)?;
        self.posted.remove(id);
        self.receives[id as usize].is_posted = false;
        Some(id)
    }

    #[inline(always)]
    pub(crate) fn take_whole(&mut self, done: &mut Completions, from: Peer, name: &Envelope, stamp: u64, bytes: &[u8]) {
        let Some(id) = self.take_posted(name) else { return self.keep_whole(from, name, stamp, bytes) };
        let receive = &mut self.receives[id as usize];
        receive.into.unpack(0, bytes);
        receive.complete(done, id, outcome(name, bytes.len(), stamp));
        self.repay(from, bytes.len());
    }

    #[inline(never)]
    fn keep_whole(&mut self, from: Peer, name: &Envelope, stamp: u64, bytes: &[u8]) {
        let arrival = Arrival {
            outcome: outcome(name, bytes.len(), stamp),
            from,
            send: None,
            pushed: true,
            key: None,
            keeps_head: false,
        };
        self.keep(name, arrival, bytes);
    }

    fn keep(&mut self, name: &Envelope, arrival: Arrival, so_far: &[u8]) -> u32 {
        // A short message must not pin a long spare, which its credit does not pay for.
        let suits = |spare: &mut Vec<u8>| spare.capacity() / 2 <= cost(arrival.outcome.len);
        let mut bytes = if arrival.pushed { self.spares.pop_if(suits).unwrap_or_default() } else { Vec::new() };
        bytes.extend_from_slice(so_far);
        let id = self.kept.insert(Unexpected { arrival, bytes }) as u32;
        self.unexpected.push(id, name);
        id
    }

    pub(crate) fn take_announce(&mut self, done: &mut Completions, from: Peer, announce: Announce, key: Option<Key>) {
        let name = announce.name.into();
        let mut arrival = Arrival {
            outcome: outcome(&name, announce.len as usize, announce.stamp),
            from,
            send: (announce.awaits_match != 0).then_some(announce.send),
            pushed: announce.pushed != 0,
            key,
            keeps_head: false,
        };
        if !arrival.pushed {
            self.peers.get(from).sink = Sink::Bin;
        }
        if let Some(id) = self.take_posted(&name) {
            let end = arrival.outcome.len;
            if !arrival.pushed && (1..=self.receives[id as usize].into.len()).contains(&end) {
                (self.peers.get(from).sink, arrival.keeps_head) =
                    (Sink::Receive { receive: id, position: 0, end }, true);
            }
            return self.matched(done, arrival, 0, id);
        }
        let id = self.keep(&name, arrival, &[]);
        if arrival.pushed && arrival.outcome.len > 0 {
            self.peers.get(from).sink = Sink::Unexpected(id);
        }
    }

    /// Receives a kept message that is no longer in the queue.
    #[inline(never)]
    pub(crate) fn receive_kept(&mut self, done: &mut Completions, message: u32, into: &Buffer, id: u32) {
        let Unexpected { arrival, mut bytes } = self.kept.remove(message as usize);
        self.prepare(id, into).into.unpack(0, &bytes);
        self.matched(done, arrival, bytes.len(), id);
        if self.spares.len() < SPARES.0 && (1..=SPARES.1).contains(&bytes.capacity()) {
            bytes.clear();
            self.spares.push(bytes);
        }
    }

    /// Goes on with a receive that has matched and holds the first `position` bytes.
    #[inline(always)]
    fn matched(&mut self, done: &mut Completions, arrival: Arrival, position: usize, id: u32) {
        let Arrival { from, outcome, pushed, .. } = arrival;
        let end = if pushed { outcome.len } else { outcome.len.min(self.receives[id as usize].into.len()) };
        if pushed {
            self.repay(from, outcome.len);
        }
        if pushed || end == 0 {
            self.say_taken(&arrival);
        }
        if position == end {
            return self.complete(done, id, outcome);
        }
        if pushed {
            self.peers.get(from).sink = Sink::Receive { receive: id, position, end };
        } else {
            self.peers.answer(from, Answer::Fetch { receive: id });
        }
        self.receives[id as usize].arrival = Some(arrival);
    }

    #[inline(always)]
    fn say_taken(&mut self, arrival: &Arrival) {
        if let Some(send) = arrival.send {
            self.peers.answer(arrival.from, Answer::Signal(kind::TAKEN, Signal { send, ..Signal::default() }));
        }
    }

    /// Gives credit back in large amounts, so that it costs few frames.
    #[inline(always)]
    fn repay(&mut self, to: Peer, len: usize) {
        let state = self.peers.get(to);
        state.owed = state.owed.saturating_add(cost(len));
        // A peer of another job may have been given less credit.
        if state.owed >= if to.0 < self.job_size { self.credit } else { LEAST_CREDIT } / 4 {
            let amount = std::mem::take(&mut state.owed) as u64;
            self.peers.answer(to, Answer::Signal(kind::CREDIT, Signal { amount, ..Signal::default() }));
        }
    }

    /// Reads an offered message from its sender's memory, or else asks for it. False means no room.
    pub(crate) fn fetch(&mut self, wiring: &mut Wiring, id: u32) -> Result<bool> {
        let Some((into, arrival)) = self.receives[id as usize].matched() else { return Ok(true) };
        let len = arrival.outcome.len.min(into.len());
        let started = match (arrival.key, into.region().and_then(|region| region.part(0, len))) {
            (Some(key), Some(region)) => {
                wiring.links.get(arrival.from, key, 0, region, Receipt { channel: Channel::Pml, id })?
            }
            _ => Started::Declined,
        };
        Ok(match started {
            Started::Done => (self.fetched(&mut wiring.completions, id), true).1,
            Started::Pending => true,
            Started::NoRoom => false,
            Started::Declined => {
                let clear = Signal { send: arrival.send.unwrap_or(u32::MAX), receive: id, amount: len as u64 };
                let label = if arrival.keeps_head { kind::CLEAR_REST } else { kind::CLEAR };
                crate::send::signal(&mut wiring.links, arrival.from, label, clear)
            }
        })
    }

    pub(crate) fn fetched(&mut self, done: &mut Completions, id: u32) {
        if let Some(arrival) = self.finish(done, id) {
            let sink = &mut self.peers.get(arrival.from).sink;
            if matches!(*sink, Sink::Receive { receive, .. } if receive == id) {
                *sink = Sink::Bin;
            }
            self.say_taken(&arrival);
        }
    }

    fn finish(&mut self, done: &mut Completions, id: u32) -> Option<Arrival> {
        let arrival = self.receives.get_mut(id as usize)?.arrival.take()?;
        self.complete(done, id, arrival.outcome);
        Some(arrival)
    }

    pub(crate) fn begin(&mut self, from: Peer, signal: Signal) -> Option<()> {
        let (into, arrival) = self.receives.get(signal.receive as usize)?.matched()?;
        let (position, end) = (signal.amount as usize, arrival.outcome.len.min(into.len()));
        let sink = Sink::Receive { receive: signal.receive, position, end };
        (arrival.from == from && position < end).then(|| self.peers.get(from).sink = sink)
    }

    pub(crate) fn take_data(&mut self, done: &mut Completions, from: Peer, bytes: &[u8]) -> Option<()> {
        let sink = &mut self.peers.get(from).sink;
        match *sink {
            Sink::Nowhere => return None,
            Sink::Bin => {}
            Sink::Unexpected(id) => {
                let kept = self.kept.get_mut(id as usize)?;
                let missing = (kept.arrival.outcome.len - kept.bytes.len()).checked_sub(bytes.len())?;
                kept.bytes.extend_from_slice(bytes);
                *sink = if missing == 0 { Sink::Nowhere } else { *sink };
            }
            Sink::Receive { receive, position, end } => {
                let (into, _) = self.receives[receive as usize].matched()?;
                let missing = (end - position).checked_sub(bytes.len())?;
                into.unpack(position, bytes);
                *sink = Sink::Receive { receive, position: end - missing, end };
                if missing == 0 {
                    *sink = Sink::Nowhere;
                    self.finish(done, receive);
                }
            }
        }
        Some(())
    }

    /// Drops a message that its sender has cancelled. One that has matched is answered by the match.
    pub(crate) fn retract(&mut self, from: Peer, send: u32) {
        let is_it = |&id: &u32| {
            (self.kept[id as usize].arrival.from, self.kept[id as usize].arrival.send) == (from, Some(send))
        };
        let Some(id) = self.unexpected.iter().map(|(id, _)| id).find(is_it) else { return };
        self.unexpected.remove(id);
        let Unexpected { arrival, .. } = self.kept.remove(id as usize);
        if arrival.pushed {
            self.repay(from, arrival.outcome.len);
        }
        self.peers.answer(from, Answer::Signal(kind::RETRACTED, Signal { send, ..Signal::default() }));
    }

    pub(crate) fn cancel_receive(&mut self, done: &mut Completions, id: u32) {
        if self.receives.get_mut(id as usize).is_some_and(|receive| std::mem::take(&mut receive.is_posted)) {
            self.posted.remove(id);
            self.complete(done, id, Outcome { cancelled: true, ..Outcome::default() });
        }
    }
}
