//! The sending side: choosing a protocol, streaming, and hearing back.

use weft_plugin_api::btl::{Key, Label, Limits, Purpose};
use weft_plugin_api::links::Links;
use weft_plugin_api::pml::{Completions, Header, Mode, Outcome, Token, Wiring};
use weft_plugin_api::{Buffer, Peer};
use zerocopy::IntoBytes;

use crate::fragments::{fragment_at, line_end, pack, reach, stream};
use crate::peer::{Answer, Errand};
use crate::wire::{Announce, Name, Signal, kind};
use crate::{Matcher, cost};

/// The most that a one-frame message adds to its data.
const WHOLE_OVERHEAD: usize = size_of::<Name>() + size_of::<u64>();

pub struct Send {
    pub header: Header,
    pub data: Buffer,
    mode: Mode,
    stage: Stage,
    /// Whether the receiver has yet to say that it matched.
    awaits_match: bool,
    cancelled: bool,
    /// While its data is exposed.
    key: Option<Key>,
    /// The bytes that followed its offer unasked.
    head: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unannounced,
    Cleared {
        receive: u32,
        position: usize,
        end: usize,
    },
    Streaming {
        position: usize,
        end: usize,
    },
    /// It has nothing to send.
    Resting,
}

pub fn signal(links: &mut Links, to: Peer, label: Label, signal: Signal) -> bool {
    links.send(to, label, size_of::<Signal>(), |frame| frame.copy_from_slice(signal.as_bytes()))
}

impl Matcher {
    /// Sends a message as one frame, if it is short and there is credit and room.
    #[inline(always)]
    pub(crate) fn send_whole<const QUEUED: bool>(&mut self, links: &mut Links, header: &Header, data: &Buffer) -> bool {
        let state = self.peers.get(header.to);
        let spent = state.spent + cost(data.len());
        let Some(lane) = links.lane(header.to) else { return false };
        let Limits { fragment, eager_limit, shares_memory, .. } = *lane.limits();
        if spent > self.credit || !(QUEUED || state.errands.is_empty()) || data.len() > fragment.min(eager_limit) {
            return false;
        }
        let (label, trailer) = match header.stamp {
            0 => (kind::WHOLE, size_of::<Name>()),
            _ => (kind::STAMPED, WHOLE_OVERHEAD),
        };
        let sent = lane.send(
            label,
            data.len() + trailer,
            #[inline(always)]
            |frame| {
                let (bytes, trailer) = frame.split_at_mut(data.len());
                pack(shares_memory, data, 0, bytes);
                let (name, stamp) = trailer.split_at_mut(size_of::<Name>());
                name.copy_from_slice(Name::from(header.envelope.copied()).as_bytes());
                if header.stamp != 0 {
                    stamp.copy_from_slice(header.stamp.as_bytes());
                }
            },
        );
        if sent {
            state.spent = spent;
        }
        sent
    }

    pub(crate) fn start_send(&mut self, wiring: &mut Wiring, header: &Header, mode: Mode, data: &Buffer, id: u32) {
        let (header, data, stage) = (*header, data.clone(), Stage::Unannounced);
        let send = Send { header, data, mode, stage, awaits_match: false, cancelled: false, key: None, head: 0 };
        *crate::grown(&mut self.sends, id as usize, || None) = Some(send);
        if !(self.peers.get(header.to).errands.is_empty() && self.advance(wiring, id)) {
            self.peers.add_errand(header.to, Errand::Send(id));
        }
    }

    /// Sends what `peer`'s errands have, as far as there is room.
    pub(crate) fn run_errands(&mut self, wiring: &mut Wiring, peer: Peer) {
        while let Some(&errand) = self.peers.get(peer).errands.front() {
            let finished = match errand {
                Errand::Send(id) => self.advance(wiring, id),
                Errand::Retract(send) => {
                    signal(&mut wiring.links, peer, kind::RETRACT, Signal { send, ..Signal::default() })
                }
            };
            if !finished {
                return;
            }
            self.peers.get(peer).errands.pop_front();
        }
    }

    fn send_mut(&mut self, id: u32) -> &mut Send {
        self.sends[id as usize].as_mut().expect("a send stays until it is complete")
    }

    /// Says whether the send has nothing more to send for now.
    fn advance(&mut self, wiring: &mut Wiring, id: u32) -> bool {
        let links = &mut wiring.links;
        if self.send_mut(id).stage == Stage::Unannounced && !self.announce(links, id) {
            return false;
        }
        let to = self.send_mut(id).header.to;
        let incoming = self.peers.get(to).sink;
        let send = self.send_mut(id);
        if let Stage::Cleared { receive, position, end } = send.stage {
            send.key.take().into_iter().for_each(|key| links.conceal(to, key));
            if !signal(links, to, kind::BEGIN, Signal { send: id, receive, amount: position as u64 }) {
                return false;
            }
            send.stage = Stage::Streaming { position, end };
        }
        if let Stage::Streaming { position, end } = &mut send.stage {
            let Some(&limits) = links.limits(to) else { return false };
            *position = stream(links, to, &limits, &send.data, *position..*end, reach(&limits, *end, incoming));
            if position < end {
                return false;
            }
            send.stage = Stage::Resting;
        }
        self.complete_if_done(&mut wiring.completions, id);
        true
    }

    fn announce(&mut self, links: &mut Links, id: u32) -> bool {
        let send = self.send_mut(id);
        let (header, data, mode) = (send.header, send.data.clone(), send.mode);
        let Some(&limits) = links.limits(header.to) else { return false };
        let spent = self.peers.get(header.to).spent + cost(data.len());
        let may_push = data.len() <= limits.eager_limit && spent <= self.credit;
        if may_push && mode != Mode::Synchronous && data.len() <= limits.fragment.min(limits.max_frame - WHOLE_OVERHEAD)
        {
            let sent = self.send_whole::<true>(links, &header, &data);
            self.send_mut(id).stage = if sent { Stage::Resting } else { Stage::Unannounced };
            return sent;
        }
        // Where the receiver can map the memory, one copy beats a pipeline of two.
        let longest_unexposed =
            if limits.shares_memory { limits.eager_limit.min(limits.fragment) } else { limits.eager_limit };
        let exposable = data.region().filter(|_| data.len() > longest_unexposed);
        let key = exposable.and_then(|region| links.expose(header.to, region, Purpose::Message));
        let pushed = may_push && key.is_none();
        let awaits_match = !pushed || mode == Mode::Synchronous;
        let announce = Announce {
            name: header.envelope.into(),
            stamp: header.stamp,
            len: data.len() as u64,
            send: id,
            pushed: pushed.into(),
            awaits_match: awaits_match.into(),
        };
        let first = if pushed { fragment_at(&limits, &data, 0, data.len(), size_of::<Announce>()) } else { 0 };
        let front = if key.is_some() { size_of::<Key>() } else { first };
        let sent = links.send(header.to, kind::ANNOUNCE, front + size_of::<Announce>(), |frame| {
            let (front, back) = frame.split_at_mut(front);
            match &key {
                Some(key) => front.copy_from_slice(key.0.as_bytes()),
                None => pack(limits.shares_memory, &data, 0, front),
            }
            back.copy_from_slice(announce.as_bytes());
        });
        if !sent {
            key.into_iter().for_each(|key| links.conceal(header.to, key));
            return false;
        }
        if pushed {
            self.peers.get(header.to).spent = spent;
        }
        // A sender that goes on to compute must look idle at once, so that its receiver copies alone.
        let has_head =
            mode == Mode::Attended && limits.shares_memory && data.len() > limits.eager_limit.max(2 * self.head_start);
        let head = if has_head {
            stream(links, header.to, &limits, &data, 0..line_end(&data, 0, self.head_start), usize::MAX)
        } else {
            0
        };
        let send = self.send_mut(id);
        send.stage = if pushed { Stage::Streaming { position: first, end: data.len() } } else { Stage::Resting };
        (send.awaits_match, send.key, send.head) = (awaits_match, key, head);
        true
    }

    fn complete_if_done(&mut self, done: &mut Completions, id: u32) {
        let place = &mut self.sends[id as usize];
        if let Some(send) =
            place.take_if(|send| send.stage == Stage::Resting && !send.awaits_match && send.key.is_none())
        {
            done.complete(Token(id), Outcome { cancelled: send.cancelled, ..Outcome::default() });
        }
    }

    /// Takes a `Clear`, `ClearRest`, `Taken` or `Retracted`, or gives none if no send waits for it.
    pub(crate) fn hear_back(&mut self, done: &mut Completions, from: Peer, label: Label, signal: Signal) -> Option<()> {
        let id = signal.send;
        let send =
            self.sends.get_mut(id as usize)?.as_mut().filter(|send| send.awaits_match && send.header.to == from)?;
        if label == kind::CLEAR || label == kind::CLEAR_REST {
            let position = if label == kind::CLEAR { 0 } else { send.head };
            let end = usize::try_from(signal.amount).ok().filter(|end| (position..=send.data.len()).contains(end))?;
            (send.stage == Stage::Resting).then_some(())?;
            (send.stage, send.awaits_match) = (Stage::Cleared { receive: signal.receive, position, end }, false);
            self.peers.add_errand(from, Errand::Send(id));
            return Some(());
        }
        (send.awaits_match, send.cancelled) = (false, label == kind::RETRACTED);
        if send.key.is_some() {
            self.peers.answer(from, Answer::Conclude { send: id });
        }
        self.complete_if_done(done, id);
        Some(())
    }

    pub(crate) fn conclude(&mut self, wiring: &mut Wiring, id: u32) {
        let send = self.send_mut(id);
        send.key.take().into_iter().for_each(|key| wiring.links.conceal(send.header.to, key));
        self.complete_if_done(&mut wiring.completions, id);
    }

    pub(crate) fn cancel_send(&mut self, done: &mut Completions, id: u32) {
        let Some(Some(send)) = self.sends.get_mut(id as usize) else { return };
        let to = send.header.to;
        if send.stage == Stage::Unannounced {
            (send.stage, send.cancelled) = (Stage::Resting, true);
            self.peers.get(to).errands.retain(|errand| !matches!(errand, Errand::Send(queued) if *queued == id));
            self.complete_if_done(done, id);
        } else if send.awaits_match {
            self.peers.add_errand(to, Errand::Retract(id));
        }
    }
}
