//! What the sending and the receiving half share once there is a fast ring each way between two instances.

use std::cell::Cell;
use std::rc::Rc;

use crate::baton::{Baton, Side};
use crate::ring::Ring;
use crate::segment::Segment;

pub struct Pairing {
    pub baton: Baton,
    /// The slot that this side's next frame in the ring will need.
    pub next_slot: Cell<*const u8>,
    /// The baton may hold a frame after its host has closed.
    _home: Rc<Segment>,
}

impl Pairing {
    /// # Safety
    /// `ring` lies in `home`.
    pub unsafe fn new(home: &Rc<Segment>, ring: Ring, side: Side) -> Rc<Self> {
        // SAFETY: the segment is kept, and a ring's line is zero whenever the ring is free.
        let baton = unsafe { Baton::new(ring.baton_line(), side) };
        Rc::new(Self { baton, next_slot: Cell::new(ring.baton_line()), _home: home.clone() })
    }
}
