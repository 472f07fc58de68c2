//! The time of a cache line between the two cores, for jobs whose programs do not probe it themselves.

use std::{
    io,
    sync::atomic::{AtomicU32, Ordering},
    thread,
    time::Instant,
};

use rustix::thread::{CpuSet, sched_setaffinity};

const PASSES: u32 = 200;
const SPINS_BEFORE_YIELD: u32 = 2000;

/// One way, in nanoseconds.
pub fn probe(cores: [usize; 2]) -> io::Result<f64> {
    let line = AtomicU32::new(0);
    let play = |side: u32| {
        let mut set = CpuSet::new();
        set.set(cores[side as usize]);
        // The other side waits for this one's passes, whatever happens.
        let bound = sched_setaffinity(None, &set);
        let mut started = Instant::now();
        for pass in (side..PASSES + 4).step_by(2) {
            let mut spins = 0..SPINS_BEFORE_YIELD;
            while line.load(Ordering::Acquire) != pass {
                spins.next().is_none().then(thread::yield_now);
            }
            // The first passes wait for the other thread to start.
            if pass < 4 {
                started = Instant::now();
            }
            line.store(pass + 1, Ordering::Release);
        }
        Ok(bound.map(|()| started.elapsed().as_secs_f64() * 1e9 / f64::from(PASSES))?)
    };
    thread::scope(|scope| {
        let sides = [0, 1].map(|side| scope.spawn(move || play(side)));
        let [one, other] = sides.map(|side| side.join().expect("a side does not panic"));
        one.and(other)
    })
}
