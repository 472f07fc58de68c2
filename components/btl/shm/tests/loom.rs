//! Runs the source of the ring and the baton under `loom`, which tries every interleaving and every stale read.
#![allow(dead_code, reason = "the models use only part of the modules")]

#[path = "../src/baton.rs"]
mod baton;
#[path = "../src/ring.rs"]
mod ring;

/// Each cache line of the model's memory stands for an atomic word, and for bytes whose races `loom` reports.
mod platform {
    use std::cell::RefCell;
    use std::collections::HashMap;

    use loom::cell::Cell;
    pub use loom::sync::atomic::{AtomicU64, Ordering};

    pub const SLOTS: u32 = 2;

    pub struct Line {
        word: AtomicU64,
        pub bytes: Cell<u8>,
    }

    thread_local! {
        // All threads of a model run on one real thread.
        static LINES: RefCell<HashMap<usize, Box<Line>>> = RefCell::default();
    }

    pub fn stand_for(memory: &[u8]) {
        let line = |line: &[u8]| (line.as_ptr() as usize / 64, Box::new(Line { word: 0.into(), bytes: Cell::new(0) }));
        LINES.set(memory.chunks(64).map(line).collect());
    }

    pub fn line_at<'a>(place: *const u8) -> &'a Line {
        // SAFETY: the box stays until the model's next run.
        LINES.with_borrow(|lines| unsafe { &*std::ptr::from_ref(&*lines[&(place as usize / 64)]) })
    }

    pub unsafe fn word_at<'a>(place: *mut u8) -> &'a AtomicU64 {
        &line_at(place).word
    }
}

use baton::{Baton, Found, Side};
use platform::line_at;
use ring::{COUNTERS_SIZE, Mark, Reader, Reservation, Ring, SLOTS_SIZE, Writer};
use weft_plugin_api::ProcessName;

const BULK: usize = 128;
const SHORT: Mark = Mark { len: 1, label: 0 };
const LONG: Mark = Mark { len: 64, label: 0 };

#[repr(align(128))]
struct Memory([u8; COUNTERS_SIZE + SLOTS_SIZE + BULK]);

fn model(threads: impl Fn(Ring) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let mut memory = Box::new(Memory([0; _]));
        platform::stand_for(&memory.0);
        let start = memory.0.as_mut_ptr();
        // SAFETY: the parts lie in the memory, which outlives the threads.
        threads(unsafe {
            Ring::new(start, start.add(COUNTERS_SIZE), start.add(COUNTERS_SIZE + SLOTS_SIZE), BULK as u32)
        });
    });
}

fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(found) => return found,
            None => loom::thread::yield_now(),
        }
    }
}

fn send(frame: Reservation, value: u8) {
    line_at(frame.start).bytes.set(value);
    // SAFETY: the memory outlives the threads.
    unsafe { frame.commit() };
}

fn receive<const SHARED: bool>(reader: &mut Reader, mark: Mark) -> u8 {
    let value = line_at(reader.take::<SHARED>(mark).0.as_ptr()).bytes.get();
    reader.release();
    value
}

#[test]
fn one_writer_laps_the_ring_without_overwriting_an_unread_frame() {
    model(|ring| {
        let (mut writer, mut reader) = (Writer::new(ring), Reader::new(ring));
        let writing = loom::thread::spawn(move || {
            for (value, mark) in [(1, LONG), (2, SHORT), (3, LONG), (4, LONG)] {
                let short = if mark == SHORT { writer.reserve_short(mark) } else { None };
                send(short.unwrap_or_else(|| until(|| writer.reserve(mark))), value);
            }
        });
        for value in 1..=4 {
            let mark = until(|| reader.peek());
            assert_eq!(receive::<false>(&mut reader, mark), value);
        }
        writing.join().unwrap();
    });
}

#[test]
fn writers_of_an_inbox_never_share_a_place() {
    model(|ring| {
        let mut reader = Reader::new(ring);
        let writing = [1, 2].map(|rank| {
            loom::thread::spawn(move || {
                send(until(|| Writer::new(ring).reserve_shared(LONG, ProcessName { job: 0, rank })), rank as u8);
            })
        });
        let mut seen = [(); 2].map(|()| {
            let (mark, writer) = (until(|| reader.peek()), reader.writer());
            (writer.rank, receive::<true>(&mut reader, mark))
        });
        seen.sort();
        assert_eq!(seen, [(1, 1), (2, 2)]);
        writing.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_frame_in_the_baton_keeps_its_place_among_those_in_the_ring() {
    model(|ring| {
        // SAFETY: the line lies in the memory.
        let [host, guest] = [Side::Host, Side::Guest].map(|side| unsafe { Baton::new(ring.baton_line(), side) });
        let (mut writer, mut reader) = (Writer::new(ring), Reader::new(ring));
        let writing = loom::thread::spawn(move || {
            send(writer.reserve(SHORT).unwrap(), 1);
            send(guest.reserve(SHORT, writer.stamp()).unwrap(), 2);
            assert!(guest.reserve(SHORT, writer.stamp()).is_none());
            send(writer.reserve(SHORT).unwrap(), 3);
            let answer = guest.take(until(|| guest.peek(1)));
            assert_eq!(line_at(answer.as_ptr()).bytes.get(), 4);
        });
        for value in 1..=3 {
            let received = match until(|| Found::next(&reader, Some(&host))) {
                Found::InSlot(mark) => receive::<false>(&mut reader, mark),
                Found::InBaton(mark) => line_at(host.take(mark).as_ptr()).bytes.get(),
            };
            assert_eq!(received, value);
        }
        send(host.reserve(SHORT, 1).unwrap(), 4);
        writing.join().unwrap();
    });
}
