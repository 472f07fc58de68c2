//! Sending to one peer: through its inbox at first, then through a fast ring if one is free.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use weft_plugin_api::Identity;

use crate::pairing::Pairing;
use crate::ring::{INLINE, Mark, Reservation, Writer};
use crate::segment::{INBOX, Segment};

/// In the inbox: the writer's next frames are in the fast ring that the label names.
pub const MOVED: u32 = Mark::SIGNALS;
/// In a fast ring: its writer has closed.
pub const LEFT: u32 = Mark::SIGNALS + 1;

/// When rings are scarce, a sender earns one with this many frames.
const FRAMES_BEFORE_CLAIM: u32 = 16;

pub enum Refusal {
    Full,
    Closed,
}

pub struct Outbound {
    writer: Writer,
    pub pairing: Option<Rc<Pairing>>,
    /// Which of the segment's rings the writer has.
    ring: usize,
    /// Frames through the inbox until the next try for a fast ring.
    until_claim: u32,
    pub segment: Rc<Segment>,
}

impl Outbound {
    pub fn new(segment: Segment, senders: u32) -> Self {
        let until_claim = if senders <= segment.geometry.fast_rings { 0 } else { FRAMES_BEFORE_CLAIM };
        // SAFETY: the writer is stored beside the segment.
        let writer = Writer::new(unsafe { segment.ring(INBOX) });
        Self { writer, pairing: None, ring: INBOX, until_claim, segment: segment.into() }
    }

    /// Its fast ring, if that has yet to be paired with one from the peer.
    #[inline(always)]
    pub fn unpaired_ring(&self) -> Option<usize> {
        Some(self.ring).filter(|&ring| ring != INBOX && self.pairing.is_none())
    }

    /// For a frame that fits a slot. None means only that [`Self::reserve`] has to look closer.
    #[inline(always)]
    pub fn reserve_short(&mut self, mark: Mark) -> Option<Reservation> {
        let Some(pairing) = &self.pairing else { return self.writer.reserve_short(mark) };
        pairing
            .baton
            .reserve(mark, self.writer.stamp())
            .or_else(|| self.writer.reserve_short(mark).inspect(|_| pairing.next_slot.set(self.writer.next_slot())))
    }

    #[inline(always)]
    pub fn reserve(&mut self, mark: Mark, identity: &Identity) -> Result<Reservation, Refusal> {
        let reserved = match self.ring != INBOX || self.claim_ring(identity) {
            true => self.reserve_shuttle(mark).or_else(|| self.writer.reserve(mark)),
            false => self.writer.reserve_shared(mark, identity.me),
        };
        self.pairing.iter().for_each(|pairing| pairing.next_slot.set(self.writer.next_slot()));
        let closed = || self.segment.state().closed.load(Ordering::Relaxed);
        reserved.ok_or_else(|| if closed() { Refusal::Closed } else { Refusal::Full })
    }

    #[inline(always)]
    fn reserve_shuttle(&mut self, mark: Mark) -> Option<Reservation> {
        let shuttles = &self.pairing.as_ref().filter(|_| mark.bytes() > INLINE)?.shuttles;
        let (mut reservation, start) = shuttles.load(mark, |mark| self.writer.reserve(mark))?;
        reservation.start = start;
        Some(reservation)
    }

    #[inline(never)]
    fn claim_ring(&mut self, identity: &Identity) -> bool {
        if self.until_claim > 0 {
            self.until_claim -= 1;
            return false;
        }
        self.until_claim = FRAMES_BEFORE_CLAIM;
        let (claimed, rings) = (&self.segment.state().claimed, self.segment.geometry.fast_rings);
        let take_lowest = |bits: u64| (bits.trailing_ones() < rings).then(|| bits | 1 << bits.trailing_ones());
        // Pairs with the release of the bit in `Inbound::vacate`.
        let Ok(before) = claimed.fetch_update(Ordering::Acquire, Ordering::Relaxed, take_lowest) else { return false };
        let bit = before.trailing_ones();
        let Some(moved) = self.writer.reserve_shared(Mark { len: MOVED, label: bit as u8 }, identity.me) else {
            claimed.fetch_and(!(1 << bit), Ordering::Release);
            return false;
        };
        self.ring = bit as usize + 1;
        // SAFETY: the segment is mapped, and the new writer is stored beside it.
        unsafe {
            self.writer = Writer::new(self.segment.ring(self.ring));
            self.writer.ring().epoch().store(identity.epoch.into(), Ordering::Relaxed);
            moved.commit();
        }
        true
    }
}

impl Drop for Outbound {
    /// Frees the fast ring for another sender. If it is full, the receiver merely keeps it.
    fn drop(&mut self) {
        if self.ring != INBOX
            && let Some(left) = self.writer.reserve(Mark { len: LEFT, label: 0 })
        {
            // SAFETY: the segment is still mapped.
            unsafe { left.commit() };
        }
    }
}
