//! A job of a few ranks in one thread: it stands in for the core, and for a transport with very little room.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use weft_plugin_api::abi_stable::sabi_trait::TD_Opaque;
use weft_plugin_api::btl::{Contact, Endpoint, Event, Label, Limits};
use weft_plugin_api::links::{Link, Route};
use weft_plugin_api::pml::{Delivered, Envelope, Header, Mode, Outcome, Slot, Token, Wiring};
use weft_plugin_api::{Btl, BtlV1, Buffer, Fallible, Peer, PmlV1, ROption, RSliceMut, RSome, RVec, Result};

use super::Opener;
use crate::host::identity;

const RANKS: usize = 3;
const MAX_FRAME: usize = 1024;
const FRAMES_IN_FLIGHT: usize = 4;
const PATIENCE: usize = 10_000;

/// Frames on their way, by receiver.
type Inboxes = Rc<RefCell<[VecDeque<(Peer, Label, Vec<u8>)>; RANKS]>>;

struct Wire {
    me: Peer,
    inboxes: Inboxes,
    reserved: (usize, Label, Vec<u8>),
}

impl Btl for Wire {
    fn limits(&self) -> Limits {
        let (max_frame, fragment, eager_limit) = (MAX_FRAME, MAX_FRAME, MAX_FRAME / 2);
        Limits { max_frame, fragment, eager_limit, shares_memory: false, costly_poll: false, holds_frames: false }
    }

    fn address(&self) -> RVec<u8> {
        RVec::new()
    }

    fn connect(&mut self, contact: Contact<'_>) -> Fallible<ROption<Endpoint>> {
        Ok(RSome(Endpoint(contact.peer.0))).into()
    }

    fn disconnect(&mut self, _: Endpoint) {}

    fn reserve(&mut self, Endpoint(to): Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>> {
        let has_room = self.inboxes.borrow()[to as usize].len() < FRAMES_IN_FLIGHT;
        self.reserved = (to as usize, label, vec![0; len]);
        has_room.then(|| self.reserved.2.as_mut_slice().into()).into()
    }

    fn commit(&mut self, _more: bool) {
        let (to, label, bytes) = &mut self.reserved;
        self.inboxes.borrow_mut()[*to].push_back((self.me, *label, std::mem::take(bytes)));
    }

    /// The bench takes frames straight from the inboxes.
    fn poll(&mut self) -> Event<'_> {
        Event::None
    }
}

/// An operation that was started.
#[derive(Clone, Copy)]
pub struct Operation {
    rank: usize,
    token: Token,
}

pub struct Rank {
    pub pml: PmlV1,
    wiring: Wiring,
    has_work: bool,
    /// By token. They outlive the pml, which is dropped first.
    buffers: Vec<Vec<u8>>,
}

pub struct Bench {
    pub ranks: Vec<Rank>,
    inboxes: Inboxes,
}

/// Bytes after each buffer that nothing may write.
const GUARD: [u8; 16] = [0xa5; 16];

impl Bench {
    pub fn open(open: &Opener) -> Result<Self> {
        let inboxes = Inboxes::default();
        let rank = |rank: u32| {
            let wire = Wire { me: Peer(rank), inboxes: inboxes.clone(), reserved: (0, Label(0), Vec::new()) };
            let mut wiring = Wiring::default();
            wiring.links.links.push(Link::new(BtlV1::from_value(wire, TD_Opaque)));
            Ok(Rank { pml: open(identity(rank, RANKS as u32))?, wiring, has_work: false, buffers: Vec::new() })
        };
        Ok(Self { ranks: (0..RANKS as u32).map(rank).collect::<Result<_>>()?, inboxes })
    }

    pub fn close(mut self) -> Result<()> {
        self.settle()?;
        self.ranks.iter_mut().try_for_each(|rank| rank.pml.close().into_result())
    }

    fn start(
        &mut self,
        rank: usize,
        mut bytes: Vec<u8>,
        call: impl FnOnce(&mut Rank, &Buffer, Token) -> bool,
    ) -> Operation {
        let (state, len) = (&mut self.ranks[rank], bytes.len());
        let token = Token(state.buffers.len() as u32);
        bytes.extend(GUARD);
        // SAFETY: the bytes stay in `buffers`, unmoved and unborrowed during any call, until the pml is gone.
        let buffer = unsafe { Buffer::contiguous(bytes.as_mut_ptr(), len) };
        state.buffers.push(bytes);
        state.wiring.completions.slots.push(Slot { watcher: 1, ..Slot::default() });
        state.has_work |= call(state, &buffer, token);
        Operation { rank, token }
    }

    /// Sends as the core does: at once if the pml can, else with a token.
    pub fn send(&mut self, to: usize, envelope: Envelope, mode: Mode, bytes: Vec<u8>) -> Operation {
        let header = Header { envelope, stamp: bytes.len() as u64 % 2 * STAMP, to: Peer(to as u32) };
        self.start(envelope.source as usize, bytes, |rank, data, token| {
            if mode != Mode::Synchronous && rank.pml.try_send(&mut rank.wiring.links, &header, data) {
                rank.wiring.completions.complete(token, Outcome::default());
                return false;
            }
            rank.pml.send(&mut rank.wiring, &header, mode, data, token)
        })
    }

    pub fn receive(&mut self, rank: usize, wanted: Envelope, room: usize) -> Operation {
        self.start(rank, vec![0; room], |rank, into, token| {
            rank.pml.receive(&mut rank.wiring.completions, &wanted, into, token)
        })
    }

    pub fn receive_claimed(&mut self, rank: usize, id: u32, room: usize) -> Operation {
        self.start(rank, vec![0; room], |rank, into, token| {
            rank.pml.receive_claimed(&mut rank.wiring.completions, id, into, token)
        })
    }

    pub fn cancel(&mut self, Operation { rank, token }: Operation) {
        let rank = &mut self.ranks[rank];
        rank.has_work |= rank.pml.cancel(&mut rank.wiring.completions, token);
    }

    /// Runs until no frame moves any more.
    pub fn settle(&mut self) -> Result<()> {
        let mut idle_turns = 0;
        while idle_turns < PATIENCE && self.has_work() {
            idle_turns += 1;
            for (index, rank) in self.ranks.iter_mut().enumerate() {
                for peer in std::mem::take(&mut rank.wiring.links.wanted) {
                    rank.wiring.links.set_route(peer, Route { link: 0, endpoint: Endpoint(peer.0) });
                }
                if rank.has_work {
                    rank.has_work = rank.pml.progress(&mut rank.wiring).into_result()?;
                }
                let Some((from, label, bytes)) = self.inboxes.borrow_mut()[index].pop_front() else { continue };
                let fate = rank.pml.deliver(&mut rank.wiring.completions, from, label, bytes.as_slice().into());
                ensure!(fate != Delivered::Malformed, "it refused one of its own frames as malformed");
                rank.has_work |= fate == Delivered::Answering;
                idle_turns = 0;
            }
        }
        Ok(())
    }

    fn has_work(&self) -> bool {
        self.ranks.iter().any(|rank| rank.has_work) || self.inboxes.borrow().iter().any(|inbox| !inbox.is_empty())
    }

    /// How the operation has ended and what its buffer holds, if it has ended once everything has settled.
    pub fn ended(&mut self, Operation { rank, token }: Operation) -> Result<Option<(Outcome, Vec<u8>)>> {
        self.settle()?;
        let Rank { wiring: Wiring { completions, .. }, buffers, .. } = &self.ranks[rank];
        let times = completions.watched.iter().filter(|&&completed| completed == token).count();
        ensure!(times <= 1, "an operation was completed {times} times");
        let bytes = buffers[token.0 as usize].strip_suffix(&GUARD);
        ensure!(bytes.is_some(), "it wrote past the end of a buffer");
        Ok(bytes.filter(|_| times == 1).map(|bytes| (completions.slots[token.0 as usize].outcome, bytes.to_vec())))
    }
}

/// Messages of odd length carry it.
pub const STAMP: u64 = 0x0123_4567_89ab_cdef;
