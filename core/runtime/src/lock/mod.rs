//! The process's one lock. Everything under it is shared through `Rc`, `Cell` and `RefCell`.
//!
//! It costs a few plain loads and stores while one thread makes the calls, at any thread level. A thread lets it
//! go while it sleeps or runs a user's callback.

mod biased;
mod platform;

use std::cell::{Cell, OnceCell, RefCell};
use std::marker::PhantomData;
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::time::Duration;

use crate::call::{self, Call};
use biased::{Biased, Seat};
use rustix::event::{EventfdFlags, eventfd};

/// How often in a row a thread takes the lock before it is favoured. It pays for withdrawing the favour.
const STREAK: u32 = 512;

static LOCK: Biased = Biased::new(AtomicPtr::new(std::ptr::null_mut()), AtomicBool::new(false), AtomicUsize::new(0));
static HOLDER: Holder = Holder {
    flag: Cell::new(None),
    last_thread: Cell::new(0),
    streak: Cell::new(STREAK),
    sleepers: RefCell::new(Vec::new()),
};

/// What only the holder of the lock touches.
struct Holder {
    flag: Cell<Option<&'static AtomicBool>>,
    last_thread: Cell<usize>,
    streak: Cell<u32>,
    /// The bells of threads in [`sleep`].
    sleepers: RefCell<Vec<RawFd>>,
}

// SAFETY: the lock orders every access.
unsafe impl Sync for Holder {}

thread_local! {
    static SEAT: &'static Seat = Seat::new(platform::thread_id());
    static BELL: Option<OwnedFd> = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok();
}

/// Proof that this thread holds the lock. It cannot be taken twice.
pub struct Held(PhantomData<*const ()>);

impl Held {
    #[inline(always)]
    pub fn take() -> Self {
        acquire(true);
        Self(PhantomData)
    }

    /// Lends the proof to a callback. The runtime's methods all run under the lock.
    pub(crate) fn lend<R>(work: impl FnOnce(&Self) -> R) -> R {
        work(&std::mem::ManuallyDrop::new(Self(PhantomData)))
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        release();
    }
}

/// With `rousing`, sleepers are woken: this thread may be about to do what they wait for.
#[inline(always)]
fn acquire(rousing: bool) {
    match LOCK.try_favoured(platform::thread_id()) {
        Some(flag) => HOLDER.flag.set(Some(flag)),
        None => acquire_shared(rousing),
    }
}

#[cold]
fn acquire_shared(rousing: bool) {
    HOLDER.flag.set(Some(LOCK.take_shared(platform::thread_id())));
    if rousing {
        rouse();
    }
    let thread = platform::thread_id();
    let last = HOLDER.last_thread.replace(thread);
    HOLDER.streak.update(|streak| if last == thread || last == 0 { streak.saturating_add(1) } else { 0 });
    if HOLDER.streak.get() >= STREAK && HOLDER.sleepers.borrow().is_empty() && platform::has_heavy_fence() {
        LOCK.favour(SEAT.with(|seat| *seat));
    }
}

#[inline(always)]
fn release() {
    if let Some(flag) = HOLDER.flag.get() {
        Biased::release(flag);
    }
}

fn released<R>(rousing: bool, work: impl FnOnce() -> R) -> R {
    /// Also takes the lock back when a C++ exception passes.
    struct Retake(bool, Option<&'static Call>);
    impl Drop for Retake {
        fn drop(&mut self) {
            acquire(self.0);
            call::set_current(self.1);
        }
    }
    let _retake = Retake(rousing, call::current());
    release();
    work()
}

/// Runs `work` without the lock, which the caller holds. `work` touches nothing that the lock guards, except by
/// taking it, and no `RefCell` under the lock is borrowed meanwhile.
pub fn unlocked<R>(work: impl FnOnce() -> R) -> R {
    released(true, work)
}

/// Lets a thread that wants the lock have it. A waiting thread calls this between polls.
#[inline(always)]
pub(crate) fn give_way() {
    #[cold]
    fn step_aside() {
        released(false, || {
            for tries in (0..24).take_while(|_| LOCK.is_wanted()) {
                platform::back_off(tries);
            }
        });
    }
    if LOCK.is_wanted() {
        step_aside();
    }
}

/// Gives the core to another thread or process.
pub(crate) fn yield_now() {
    released(false, std::thread::yield_now);
}

/// Sleeps without the lock until a descriptor is readable, another thread uses MPI, or `timeout` passes.
/// Says whether it was another thread.
pub(crate) fn sleep(descriptors: &[RawFd], timeout: Duration) -> bool {
    // Without a bell, for want of descriptors, only the timeout notices other threads.
    let bell = BELL.try_with(|bell| bell.as_ref().map(AsRawFd::as_raw_fd)).ok().flatten();
    let watch = |&fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    let mut watched: smallvec::SmallVec<[_; 8]> = descriptors.iter().chain(&bell).map(watch).collect();
    let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    HOLDER.sleepers.borrow_mut().extend(bell);
    // No thread is favoured while one sleeps, so that every entry passes `rouse`.
    released(false, || {
        Biased::release(LOCK.take_shared(platform::thread_id()));
        // SAFETY: both pointers are to live values, and the length is the array's.
        unsafe { libc::ppoll(watched.as_mut_ptr(), watched.len() as _, &timeout, std::ptr::null()) };
    });
    let Some(bell) = bell else { return false };
    let mut sleepers = HOLDER.sleepers.borrow_mut();
    if let Some(place) = sleepers.iter().position(|&sleeper| sleeper == bell) {
        sleepers.swap_remove(place);
        return false;
    }
    // SAFETY: the bell is this thread's open eventfd.
    unsafe { libc::eventfd_read(bell, &mut 0) };
    true
}

/// Wakes the threads in [`sleep`].
#[inline]
pub(crate) fn rouse() {
    #[cold]
    fn ring(sleepers: &mut Vec<RawFd>) {
        for bell in sleepers.drain(..) {
            // SAFETY: a bell is listed only while its thread is in `sleep`, and so is open.
            unsafe { libc::eventfd_write(bell, 1) };
        }
    }
    let mut sleepers = HOLDER.sleepers.borrow_mut();
    if !sleepers.is_empty() {
        ring(&mut sleepers);
    }
}

/// A static that is only reached under the lock.
pub struct Lock<T>(OnceCell<T>);

// SAFETY: the value is only reached through `Guard`, which holds the lock.
unsafe impl<T> Sync for Lock<T> {}

impl<T> Lock<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    /// Takes the lock. The first call makes the value.
    #[inline(always)]
    pub fn enter(&'static self, make: fn() -> T) -> Guard<T> {
        let held = Held::take();
        Guard { value: self.0.get_or_init(make), _held: held }
    }

    /// Takes the lock, if it favours this thread and the value has been made.
    #[inline(always)]
    pub fn enter_at_once(&'static self) -> Option<Guard<T>> {
        HOLDER.flag.set(Some(LOCK.try_favoured(platform::thread_id())?));
        let held = Held(PhantomData);
        Some(Guard { value: self.0.get()?, _held: held })
    }

    /// The value, for a callback that is given proof of the lock.
    pub fn get<'a>(&'a self, _: &'a Held) -> &'a T {
        self.0.get().expect("a callback runs inside a call, which has made the value")
    }
}

pub struct Guard<T: 'static> {
    value: &'static T,
    _held: Held,
}

impl<T> Deref for Guard<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_while_the_favour_moves_between_threads() {
        static COUNTER: Lock<Cell<u64>> = Lock::new();
        let count = || (0..200_000).for_each(|_| COUNTER.enter(Cell::default).update(|count| count + 1));
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count))));
        assert_eq!(COUNTER.enter(Cell::default).get(), 800_000);
    }
}
