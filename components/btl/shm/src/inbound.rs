//! Receiving: this process's inbox and the fast rings that senders have moved to.

use std::sync::atomic::Ordering;

use weft_plugin_api::btl::{Event, Label};
use weft_plugin_api::{Host, Peer};

use crate::outbound::{LEFT, MOVED};
use crate::ring::{AWAITED_BYTES, INLINE, Mark, Reader};
use crate::segment::{INBOX, Segment};

struct FastRing {
    reader: Reader,
    from: Peer,
    bit: u8,
}

pub struct Inbound {
    inbox: Reader,
    rings: Vec<FastRing>,
    /// Where the next poll starts, so that no sender starves the others. One past the rings is the inbox.
    turn: usize,
    /// The ring of the last frame, numbered as `turn` is, if it must be released.
    owed: Option<usize>,
    /// Polls in a row that found a frame.
    streak: u32,
    /// The ring of the last frame, if that just missed fitting in its slot. The next is likely to be alike.
    awaited: Option<usize>,
    pub segment: Segment,
}

impl Inbound {
    pub fn new(segment: Segment) -> Self {
        // SAFETY: the reader is stored beside the segment.
        let inbox = Reader::new(unsafe { segment.ring(INBOX) });
        Self { inbox, rings: Vec::new(), turn: 0, owed: None, streak: 0, awaited: None, segment }
    }

    pub fn has_frame(&self) -> bool {
        self.inbox.peek().is_some() || self.rings.iter().any(|ring| ring.reader.peek().is_some())
    }

    #[inline(always)]
    pub fn release(&mut self) {
        if let Some(place) = self.owed.take() {
            self.rings.get_mut(place).map_or(&mut self.inbox, |ring| &mut ring.reader).release();
        }
    }

    #[inline(always)]
    pub fn poll(&mut self, host: &Host) -> Event<'_> {
        self.release();
        let mut place = self.turn;
        for _ in 0..=self.rings.len() {
            let next = if place < self.rings.len() { place + 1 } else { 0 };
            if let Some(mark) = self.rings.get(place).map_or(&self.inbox, |ring| &ring.reader).peek() {
                self.turn = next;
                return if place < self.rings.len() {
                    self.take(place, mark)
                } else {
                    self.take_from_inbox(mark, host)
                };
            }
            place = next;
        }
        self.streak = 0;
        if let Some(ring) = self.awaited.and_then(|place| self.rings.get(place)) {
            ring.reader.await_bulk();
        }
        Event::None
    }

    #[inline(always)]
    fn take(&mut self, place: usize, mark: Mark) -> Event<'_> {
        if mark.len == LEFT {
            return self.vacate(place, mark);
        }
        let ring = &mut self.rings[place];
        self.streak = self.streak.wrapping_add(1);
        // Behind long frames the writer is not far ahead, and would lose the slots that it has just taken.
        if self.streak > 2 && mark.len as usize <= AWAITED_BYTES {
            ring.reader.look_ahead();
        }
        let (bytes, owes_release) = ring.reader.take::<false>(mark);
        self.awaited = (INLINE + 1..=AWAITED_BYTES).contains(&bytes.len()).then_some(place);
        self.owed = owes_release.then_some(place);
        Event::Frame { from: ring.from, label: Label(mark.label), bytes: bytes.into() }
    }

    #[inline(never)]
    fn take_from_inbox(&mut self, mark: Mark, host: &Host) -> Event<'_> {
        let from = host.peer(self.inbox.writer());
        // A ring of this sender's belongs to its earlier instance, whose frames come first.
        let earlier = self.rings.iter().enumerate().filter(|(_, ring)| ring.from == from);
        if let Some((place, mark)) = earlier.filter_map(|(place, ring)| Some((place, ring.reader.peek()?))).next() {
            return self.take(place, mark);
        }
        let (bytes, owes_release) = self.inbox.take::<true>(mark);
        self.owed = owes_release.then_some(usize::MAX);
        if mark.len != MOVED {
            return Event::Frame { from, label: Label(mark.label), bytes: bytes.into() };
        }
        // SAFETY: the reader is stored beside the segment.
        let reader = Reader::new(unsafe { self.segment.ring(usize::from(mark.label) + 1) });
        self.rings.push(FastRing { reader, from, bit: mark.label });
        Event::Busy
    }

    #[cold]
    fn vacate(&mut self, place: usize, mark: Mark) -> Event<'static> {
        let mut ring = self.rings.swap_remove(place);
        ring.reader.take::<false>(mark);
        ring.reader.release();
        // Pairs with the claim in `Outbound::claim_ring`.
        self.segment.state().claimed.fetch_and(!(1 << ring.bit), Ordering::Release);
        Event::Busy
    }
}
