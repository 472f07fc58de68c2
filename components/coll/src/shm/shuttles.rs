//! Parts of the stage that the two ranks of a pair hand back and forth with their posts.
//!
//! A core that has just read a post holds its cache lines, and so writes there much faster than where the other last read.

use std::cell::{Cell, RefCell};

use super::face::Staged;

pub(super) struct Shuttles {
    /// Where the first lies on either board.
    start: usize,
    /// Those that this rank may post in, the warmest last.
    held: RefCell<Vec<Staged>>,
    /// The one that the other rank's post came in, while that is being read.
    arrived: Cell<Option<Staged>>,
}

impl Shuttles {
    /// Each rank begins with those on its own board.
    pub fn new(start: usize, size: usize, count: usize) -> Self {
        let held = (0..count).rev().map(|number| Staged { offset: start + number * size, is_abroad: false }).collect();
        Self { start, held: RefCell::new(held), arrived: Cell::new(None) }
    }

    /// Once a post in it is published, its writer must not read it again.
    #[inline(always)]
    pub fn take(&self) -> Option<Staged> {
        self.held.borrow_mut().pop()
    }

    /// Hears where a post lies that this rank is about to read.
    #[inline(always)]
    pub fn note(&self, post: Staged) {
        if post.offset >= self.start {
            self.arrived.set(Some(Staged { is_abroad: !post.is_abroad, ..post }));
        }
    }

    /// That post has been read.
    #[inline(always)]
    pub fn keep_arrived(&self) {
        if let Some(shuttle) = self.arrived.get() {
            self.arrived.set(None);
            self.held.borrow_mut().push(shuttle);
        }
    }
}
