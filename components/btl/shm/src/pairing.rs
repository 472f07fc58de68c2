//! What the sending and the receiving half share once there is a fast ring each way between two instances.

use std::cell::Cell;
use std::rc::Rc;

use crate::baton::{Baton, Side};
use crate::segment::Segment;
use crate::shuttles::Shuttles;

pub struct Pairing {
    pub baton: Baton,
    pub shuttles: Shuttles,
    /// The slot that this side's next frame in the ring will need.
    pub next_slot: Cell<*const u8>,
    /// They may hold frames after their host has closed.
    _home: Rc<Segment>,
}

impl Pairing {
    /// The baton and the shuttles are those of the fast ring `index` in the host's segment.
    pub fn new(home: &Rc<Segment>, index: usize, side: Side) -> Rc<Self> {
        // SAFETY: the segment is kept, and a ring's line is zero whenever the ring is free.
        let (baton, shuttles) =
            unsafe { (Baton::new(home.ring(index).baton_line(), side), home.shuttles(index, side == Side::Guest)) };
        Rc::new(Self { baton, shuttles, next_slot: Cell::new(std::ptr::null()), _home: home.clone() })
    }

    /// For the host, once the guest has left.
    pub fn retire(&self) {
        self.baton.retire();
        self.shuttles.retire();
    }
}
