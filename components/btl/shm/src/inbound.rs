//! Receiving: this process's inbox and the fast rings that senders have moved to.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use weft_plugin_api::btl::Label;
use weft_plugin_api::{Host, Pause, Peer, prefetch};

use crate::baton::{Baton, Found, Side};
use crate::outbound::{LEFT, MOVED, Outbound};
use crate::pairing::Pairing;
use crate::ring::{INLINE, LONG_FRAME, Mark, Reader, prefetch_frame};
use crate::segment::{INBOX, Segment};

/// How many frames in a row one sender gets, before the others are asked.
const TURN: u32 = 16;

struct FastRing {
    reader: Reader,
    /// The lower name of a pair is the baton's host, and watches it from the start.
    pairing: Option<Rc<Pairing>>,
    is_host: bool,
    /// After sending the baton. A look that comes before the answer is written costs that a second journey.
    rest: Pause,
    from: Peer,
    epoch: u32,
    bit: u8,
}

impl FastRing {
    #[inline(always)]
    fn peek(&self) -> Option<Found> {
        let baton = self.pairing.as_ref().map(|pairing| &pairing.baton);
        if baton.is_some_and(Baton::was_just_sent) {
            self.rest.take();
        }
        Found::next(&self.reader, baton)
    }
}

type Frame<'a> = (Peer, Label, &'a [u8]);

pub struct Inbound {
    inbox: Reader,
    rings: Vec<FastRing>,
    /// The ring of the last frame. Any number past the rings is the inbox.
    last: usize,
    /// Whether that ring must be released.
    owes_release: bool,
    /// Polls in a row that found a frame.
    streak: u32,
    rest: Pause,
    pub segment: Rc<Segment>,
}

impl Inbound {
    pub fn new(segment: Segment, rest: Pause) -> Self {
        // SAFETY: the reader is stored beside the segment.
        let inbox = Reader::new(unsafe { segment.ring(INBOX) });
        let segment = segment.into();
        Self { inbox, rings: Vec::new(), last: 0, owes_release: false, streak: 0, rest, segment }
    }

    pub fn has_frame(&self) -> bool {
        self.inbox.peek().is_some() || self.rings.iter().any(|ring| ring.peek().is_some())
    }

    /// Pairs the way to an instance with the ring from it, if there is one.
    #[inline]
    pub fn pair(&mut self, outbound: &mut Outbound, peer: Peer, epoch: u32) {
        if let Some(index) = outbound.unpaired_ring()
            && let Some(ring) = self.rings.iter_mut().find(|ring| (ring.from, ring.epoch) == (peer, epoch))
        {
            let pairing = ring.pairing.get_or_insert_with(|| Pairing::new(&outbound.segment, index, Side::Guest));
            outbound.pairing = Some(pairing.clone());
        }
    }

    #[inline(always)]
    pub fn release(&mut self) {
        if std::mem::take(&mut self.owes_release) {
            self.rings.get_mut(self.last).map_or(&mut self.inbox, |ring| &mut ring.reader).release();
        }
    }

    #[inline(always)]
    pub fn poll(&mut self, host: &Host) -> Option<Frame<'_>> {
        self.release();
        match self.rings.get(self.last).filter(|_| self.streak % TURN != TURN - 1).and_then(FastRing::peek) {
            Some(found) => self.take(found, host),
            None => self.poll_all(host),
        }
    }

    #[inline(never)]
    fn poll_all(&mut self, host: &Host) -> Option<Frame<'_>> {
        self.segment.state().pulse.beat();
        let (count, mut place) = (self.rings.len(), self.last);
        for _ in 0..count + 1 {
            place = if place < count { place + 1 } else { 0 };
            if let Some(ring) = self.rings.get_mut(place) {
                if let Some(found) = ring.peek() {
                    self.last = place;
                    return self.take(found, host);
                }
                ring.reader.release_long_frames();
            } else if let Some(mark) = self.inbox.peek() {
                return self.take_from_inbox(mark, host);
            }
        }
        self.streak = 0;
        None
    }

    /// Takes what was found in the `last` ring.
    #[inline(always)]
    fn take(&mut self, found: Found, host: &Host) -> Option<Frame<'_>> {
        self.streak = self.streak.wrapping_add(1);
        match found {
            Found::InBaton(mark) => {
                let FastRing { pairing, from, .. } = &self.rings[self.last];
                let bytes = pairing.as_ref().map_or(&[][..], |pairing| pairing.baton.take(mark));
                Some((*from, Label(mark.label), bytes))
            }
            Found::InSlot(mark) if mark.len as usize <= INLINE => self.take_from_slot(mark),
            Found::InSlot(mark) => self.take_long(mark, host),
        }
    }

    #[inline(never)]
    fn take_long(&mut self, mark: Mark, host: &Host) -> Option<Frame<'_>> {
        self.segment.state().pulse.beat();
        match mark.len {
            ..Mark::ELSEWHERE => self.take_from_slot(mark),
            LEFT => self.vacate(mark, host),
            _ => {
                let (from, label, _) = self.take_from_slot(mark)?;
                let FastRing { reader, pairing, .. } = &self.rings[self.last];
                let shuttles = &pairing.as_ref()?.shuttles;
                let bytes = shuttles.unload(mark);
                prefetch_frame(bytes.as_ptr(), bytes.len());
                // The writer is the faster side, so what follows can be on its way while this is copied.
                if bytes.len() >= LONG_FRAME {
                    reader.look_at_next();
                    let next = if self.streak > 1 { reader.peek().and_then(|next| shuttles.bytes(next)) } else { None };
                    next.inspect(|next| prefetch_frame(next.as_ptr(), next.len()));
                }
                Some((from, label, bytes))
            }
        }
    }

    #[inline(always)]
    fn take_from_slot(&mut self, mark: Mark) -> Option<Frame<'_>> {
        let ring = &mut self.rings[self.last];
        // An answer is likely, and its slot can be on the way while it is worked out.
        if let Some(pairing) = ring.pairing.as_ref().filter(|_| self.streak == 1) {
            prefetch::for_writing(pairing.next_slot.get());
        }
        let bytes;
        (bytes, self.owes_release) = ring.reader.take::<false>(mark);
        Some((ring.from, Label(mark.label), bytes))
    }

    #[inline(never)]
    fn take_from_inbox(&mut self, mark: Mark, host: &Host) -> Option<Frame<'_>> {
        let (name, from) = (self.inbox.writer(), host.peer(self.inbox.writer()));
        // A ring of this sender's belongs to its earlier instance, whose frames come first.
        let mut earlier = self.rings.iter().enumerate().filter(|(_, ring)| ring.from == from);
        if let Some((place, found)) = earlier.find_map(|(place, ring)| Some((place, ring.peek()?))) {
            self.last = place;
            return self.take(found, host);
        }
        self.last = usize::MAX;
        if mark.len != MOVED {
            let bytes;
            (bytes, self.owes_release) = self.inbox.take::<true>(mark);
            return Some((from, Label(mark.label), bytes));
        }
        self.inbox.take::<true>(mark);
        self.inbox.release();
        let is_host = host.identity.me < name;
        let index = usize::from(mark.label) + 1;
        let pairing = is_host.then(|| Pairing::new(&self.segment, index, Side::Host));
        // SAFETY: the reader is stored beside the segment.
        let ring = unsafe { self.segment.ring(index) };
        let epoch = ring.epoch().load(Ordering::Relaxed) as u32;
        self.rings.push(FastRing {
            reader: Reader::new(ring),
            pairing,
            is_host,
            rest: self.rest,
            from,
            epoch,
            bit: mark.label,
        });
        self.poll_all(host)
    }

    #[cold]
    fn vacate(&mut self, mark: Mark, host: &Host) -> Option<Frame<'_>> {
        let mut ring = self.rings.swap_remove(self.last);
        ring.reader.take::<false>(mark);
        ring.reader.release();
        ring.pairing.filter(|_| ring.is_host).inspect(|pairing| pairing.retire());
        // Pairs with the claim in `Outbound::claim_ring`.
        self.segment.state().claimed.fetch_and(!(1 << ring.bit), Ordering::Release);
        self.poll_all(host)
    }
}
