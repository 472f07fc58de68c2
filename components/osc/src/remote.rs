//! The origin's side of frames: accesses to memory that is not mapped, and waiting for their answers.
//!
//! A call returns once its data is in frames, so only results are ever awaited. Short accesses wait in a batch
//! for the next synchronisation or turn of progress.

use std::ops::Range;

use weft_datatype::Type;
use weft_plugin_api::Buffer;
use weft_plugin_api::btl::Channel;
use weft_plugin_api::links::Links;

use crate::access::Location;
use crate::cells::{Fold, Update};
use crate::link::{Outbound, Stream, TYPE_SLOTS};
use crate::single_copy::Direction;
use crate::window::{Way, Window};
use crate::wire::{Action, Message, Piece, Shape};
use crate::{Cause, Error, Result};

impl Window {
    /// Repeats `attempt` until it has found room in the transport to `rank`.
    #[inline]
    fn with_room(&self, rank: u32, mut attempt: impl FnMut(&mut Links) -> bool) {
        let runtime = self.runtime();
        runtime.connect(self.target(rank).address.peer);
        if !runtime.with_links(&mut attempt) {
            runtime.wait_until(|| {
                // Nothing announces room, so the wait must not sleep for long.
                runtime.schedule(Channel::Osc);
                runtime.with_links(&mut attempt)
            });
        }
    }

    /// Adds a record to what goes to `rank`. `fill` runs at the moment when the record takes its place in the order.
    #[inline(always)]
    fn add(&self, rank: u32, message: Message, len: usize, mut fill: impl FnMut(&mut [u8])) {
        let outbox = &self.link(rank).outbox;
        if !outbox.try_batch(message, len, &mut fill) {
            self.with_room(rank, |links| outbox.try_add(links, message, len, &mut fill));
        }
    }

    /// Has the next turn of progress send what is batched for `rank`.
    #[inline]
    pub(crate) fn send_soon(&self, rank: u32) {
        if !self.link(rank).scheduled.replace(true) {
            self.registration.owe(rank);
            self.runtime().schedule(Channel::Osc);
        }
    }

    /// Sends what is batched for `rank`.
    #[inline]
    fn send(&self, rank: u32) {
        let outbox = &self.link(rank).outbox;
        self.with_room(rank, |links| outbox.try_send(links));
        self.runtime().push();
    }

    /// Sends a message without data, at once.
    pub(crate) fn notify(&self, rank: u32, message: Message) {
        self.add(rank, message, 0, |_| self.outbound(rank).unconfirmed_frames.set(true));
        self.send(rank);
    }

    /// Sends a step of a barrier. The receiver waits for it, so it needs no confirmation.
    pub(crate) fn send_arrival(&self, rank: u32, round: u8) {
        self.add(rank, Message::Arrive { round }, 0, |_| {});
        self.send(rank);
    }

    /// Cuts `len` bytes into what frames to `rank` carry, at multiples of `unit`.
    #[inline]
    fn fragments(&self, rank: u32, len: usize, unit: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        self.runtime().connect(self.target(rank).address.peer);
        let room =
            self.runtime().with_links(|links| self.link(rank).outbox.data_room(links)).expect("the peer is connected");
        let step = if len <= room { room } else { room - room % unit };
        std::iter::successors(Some(0..len.min(step)), move |last| {
            (last.end < len).then(|| last.end..len.min(last.end + step))
        })
    }

    /// Runs `access` with a maker of the location's pieces, while the target knows the location's datatype.
    #[inline]
    fn with_pieces(&self, at: &Location, len: usize, access: impl FnOnce(&dyn Fn(&Range<usize>) -> Piece)) -> Result {
        let (offset, link) = (self.checked_offset(at)?, self.link(at.rank));
        let piece = |offset, shape, part: &Range<usize>| Piece { offset, shape, position: part.start, len: part.len() };
        if at.datatype.is_contiguous(at.count) {
            access(&|part| piece(offset.wrapping_add_signed(at.datatype.true_lb()), None, part));
        } else {
            let describing = &link.outbound.describing;
            if describing.replace(true) {
                self.runtime().wait_until(|| !describing.replace(true));
            }
            let shape = Shape { slot: self.describe(at.rank, at.datatype), count: at.count };
            access(&|part| piece(offset, Some(shape), part));
            describing.set(false);
        }
        if link.outbox.is_short(len) {
            self.send_soon(at.rank)
        } else {
            self.send(at.rank)
        }
        Ok(())
    }

    /// The slot in which `rank` holds the datatype. The one that was described longest ago makes way.
    fn describe(&self, rank: u32, datatype: &Type) -> u8 {
        let Outbound { described, next_slot, .. } = self.outbound(rank);
        let known = described.borrow().iter().position(|held| held.as_ref().is_some_and(|held| held.is(datatype)));
        let slot = known.unwrap_or_else(|| {
            let slot = next_slot.replace((next_slot.get() + 1) % TYPE_SLOTS);
            let mut bytes = Vec::new();
            datatype.encode(&mut bytes);
            for part in self.fragments(rank, bytes.len(), 1) {
                let message = Message::Describe { slot: slot as u8, last: part.end == bytes.len() };
                self.add(rank, message, part.len(), |out| out.copy_from_slice(&bytes[part.clone()]));
            }
            described.borrow_mut()[slot] = Some(datatype.clone());
            slot
        });
        slot as u8
    }

    #[inline(never)]
    pub(crate) fn send_put(&self, origin: &Buffer, at: &Location) -> Result {
        if self.copy_alone(Direction::Put, origin, at, origin.len())? {
            return Ok(());
        }
        let outbound = self.outbound(at.rank);
        self.with_pieces(at, origin.len(), |piece| {
            for part in self.fragments(at.rank, origin.len(), 1) {
                self.add(at.rank, Message::Access(Action::Put, piece(&part)), part.len(), |out| {
                    origin.pack_for_peer(part.start, out);
                    outbound.wrote();
                });
            }
        })
    }

    #[inline(never)]
    pub(crate) fn send_get(&self, result: &Buffer, at: &Location, len: usize) -> Result {
        if self.copy_alone(Direction::Get, result, at, len)? {
            return Ok(());
        }
        let outbound = self.outbound(at.rank);
        self.with_pieces(at, len, |piece| {
            self.add(at.rank, Message::Access(Action::Get, piece(&(0..len))), 0, |_| outbound.asked(result, 0..len));
        })
    }

    #[inline(never)]
    pub(crate) fn send_accumulate(&self, update: &Update, at: &Location, len: usize) -> Result {
        let outbound = self.outbound(at.rank);
        let Fold { operation, basic, reduction } = update.fold;
        let action = Action::Accumulate { operation, basic, fetch: update.result.is_some() };
        self.with_pieces(at, len, |piece| {
            for part in self.fragments(at.rank, len, reduction.unit()) {
                self.add(at.rank, Message::Access(action, piece(&part)), update.input_within(part.len()), |out| {
                    update.input.pack_for_peer(part.start.min(update.input.len()), out);
                    match update.result {
                        Some(result) => outbound.asked(result, part.clone()),
                        None => outbound.wrote(),
                    }
                });
            }
        })
    }

    pub(crate) fn send_compare_and_swap(&self, operands: &[u8], result: &Buffer, at: &Location) -> Result {
        let whole = 0..result.len();
        self.with_pieces(at, whole.len(), |piece| {
            self.add(at.rank, Message::Access(Action::CompareAndSwap, piece(&whole)), operands.len(), |out| {
                out.copy_from_slice(operands);
                self.outbound(at.rank).asked(result, whole.clone());
            });
        })
    }

    /// Has `rank` confirm all that was sent to it.
    #[inline]
    pub(crate) fn ask_confirmation(&self, rank: u32) {
        self.add(rank, Message::Flush, 0, |_| self.outbound(rank).asked(&Buffer::EMPTY, 0..0));
    }

    /// Waits for the results of accesses to `ranks`, and with `at_targets` until the writes are applied too.
    #[inline]
    pub(crate) fn complete_frames(&self, ranks: &[u32], at_targets: bool) -> Result {
        for &rank in ranks {
            let outbound = self.outbound(rank);
            if at_targets && outbound.unconfirmed_writes.get() {
                self.ask_confirmation(rank);
            }
            if !outbound.answers.is_even() {
                self.send(rank);
            }
        }
        let mut outcome = Ok(());
        for &rank in ranks {
            let answers = &self.outbound(rank).answers;
            let ticket = answers.ticket();
            // A wait would also send the batch, which the caller may be about to add to.
            if !answers.has_reached(ticket) {
                self.runtime().wait_until(|| answers.has_reached(ticket));
            }
            outcome = outcome.and(self.take_refusal(rank));
        }
        outcome
    }

    /// As [`Self::complete_frames`], for every target of this epoch.
    pub(crate) fn complete_all_frames(&self, at_targets: bool) -> Result {
        let by_frames = |&rank: &u32| matches!(self.target(rank).way.get(), Way::Frames);
        let ranks: smallvec::SmallVec<[u32; 8]> = self.opened.borrow().iter().copied().filter(by_frames).collect();
        if ranks.is_empty() { Ok(()) } else { self.complete_frames(&ranks, at_targets) }
    }

    /// Names the results that are still to come from `rank`, for [`Self::has_results`]. `None` if none are.
    pub fn awaited_results(&self, rank: u32) -> Option<u64> {
        if !matches!(self.target(rank).way.get(), Way::Frames) {
            self.osc.complete_mapped();
            return None;
        }
        self.send(rank);
        let answers = &self.outbound(rank).answers;
        (!answers.is_even()).then(|| answers.ticket())
    }

    pub fn has_results(&self, rank: u32, ticket: u64) -> Option<Result> {
        self.outbound(rank).answers.has_reached(ticket).then(|| self.take_refusal(rank))
    }

    #[inline]
    fn take_refusal(&self, rank: u32) -> Result {
        self.outbound(rank).refused.take().map_or(Ok(()), |address| {
            let message = format!("an access at {address:#x} reached memory that rank {rank} has not attached");
            Err(Error::new(Cause::Range, message))
        })
    }
}

impl Outbound {
    #[inline]
    pub fn wrote(&self) {
        self.unconfirmed_writes.set(true);
        self.unconfirmed_frames.set(true);
    }

    /// Notes a request whose answer goes to the bytes `part` of `result`.
    #[inline]
    pub fn asked(&self, result: &Buffer, part: Range<usize>) {
        self.awaited.borrow_mut().push_back(Stream { buffer: result.clone(), rest: part });
        self.answers.expect();
        self.unconfirmed_writes.set(false);
        self.unconfirmed_frames.set(false);
    }
}
