//! Runs the source of a board's layout under `loom`, which tries every interleaving and every stale read.
#![allow(dead_code, reason = "the model uses only part of the modules")]

#[path = "../src/shm/face.rs"]
mod face;

mod digest {
    pub struct Digest(pub u64);
}

mod memory {
    pub trait Bytes {
        fn cut(self, range: std::ops::Range<usize>) -> Self;
    }

    impl Bytes for weft_plugin_api::Region {
        fn cut(self, range: std::ops::Range<usize>) -> Self {
            self.part(range.start, range.len()).unwrap()
        }
    }
}

/// A word of a board holds the number of the `loom` atomic that stands for it.
mod platform {
    use std::cell::RefCell;

    pub use loom::sync::atomic::Ordering;

    thread_local! {
        // All threads of a model run on one real thread.
        static WORDS: RefCell<Vec<std::rc::Rc<loom::sync::atomic::AtomicU64>>> = RefCell::default();
    }

    pub struct AtomicU64(usize);

    impl AtomicU64 {
        pub fn load(&self, order: Ordering) -> u64 {
            WORDS.with_borrow(|words| words[self.0].clone()).load(order)
        }

        pub fn store(&self, value: u64, order: Ordering) {
            WORDS.with_borrow(|words| words[self.0].clone()).store(value, order);
        }
    }

    pub fn stand_for(memory: &mut [usize]) {
        memory.iter_mut().enumerate().for_each(|(number, word)| *word = number);
        WORDS.set(memory.iter().map(|_| loom::sync::atomic::AtomicU64::new(0).into()).collect());
    }
}

use std::rc::Rc;

use digest::Digest;
use face::{Face, HEAD, Label, SLOTS};
use loom::cell::Cell;
use weft_plugin_api::Region;

const BOARD: usize = HEAD + 128;

#[repr(align(128))]
struct Memory([usize; 2 * BOARD / size_of::<usize>()]);

#[test]
fn a_post_is_read_whole_and_its_slot_is_reused_only_after_the_release() {
    loom::model(|| {
        // SAFETY: zeros are valid numbers.
        let mut memory = unsafe { Box::<Memory>::new_zeroed().assume_init() };
        platform::stand_for(&mut memory.0);
        let start = memory.0.as_mut_ptr().cast::<u8>();
        // SAFETY: each half lies in the memory, which outlives the threads.
        let [root, leaf] = [0, BOARD].map(|offset| Face::new(unsafe { Region::new(start.add(offset), BOARD) }));
        let data = Rc::new(Cell::new(0));
        let seen = data.clone();
        // The two steps share a slot.
        let reading = loom::thread::spawn(move || {
            for step in [0, SLOTS] {
                while !root.label(step).is_of(step) {
                    loom::thread::yield_now();
                }
                assert_eq!((root.digest(step).0, seen.get()), (step + 1, step + 2));
                leaf.head().released.release(step + 1);
            }
        });
        for step in [0, SLOTS] {
            while leaf.head().released.reached((step + 1).saturating_sub(SLOTS)).is_none() {
                loom::thread::yield_now();
            }
            data.set(step + 2);
            root.publish(step, Label::new(step, 0, 0, None), Digest(step + 1));
        }
        reading.join().unwrap();
    });
}
