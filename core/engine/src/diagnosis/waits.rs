//! Tells the launcher when this rank is blocked, and answers its questions. The launcher's `proof` module has the
//! proof that these answers serve.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use weft_diagnosis::notes::{self, Frame, Frames, FromRank, Snapshot, ToRank, Wait};
use weft_diagnosis::stack;
use weft_runtime::{Runtime, Stall};

use super::describe::Describer;
use super::send;
use crate::args::call;
use crate::{Process, ThreadLevel};

/// Shorter waits are not worth a note. It also gives a mismatched collective time to explain itself first.
const WORTH_TELLING: Duration = Duration::from_millis(1500);

struct Waiter {
    stall: Stall,
    call: &'static str,
    stack: Vec<Frame<'static>>,
    /// Reports of it since the probe came. By the second, it has polled and looked at its condition since.
    reports_since_probe: u32,
}

#[derive(Default)]
pub struct Waits {
    waiters: RefCell<BTreeMap<u64, Waiter>>,
    probe: Cell<Option<u64>>,
    /// The moment that the launcher was last told of.
    told: RefCell<Vec<u64>>,
    seal_wanted: Cell<bool>,
}

impl Waits {
    pub fn stalled(&self, mpi: &Process, runtime: &Runtime, stall: Stall, detects_deadlock: bool) {
        self.record(stall);
        self.read_notes(mpi, runtime);
        if self.seal_wanted.take() && !runtime.is_sealed() {
            // That is activity, so this stall ends and the next is reported.
            return runtime.seal();
        }
        let has_looked = self.waiters.borrow().values().all(|waiter| waiter.reports_since_probe >= 2);
        let is_due = if self.probe.get().is_some() { has_looked } else { *self.told.borrow() != self.moment(runtime) };
        if detects_deadlock && is_due && self.is_blocked(mpi) {
            self.told.replace(self.moment(runtime));
            let note = FromRank::Blocked { round: self.probe.take(), snapshot: self.snapshot(mpi, runtime) };
            send(runtime.bootstrap().as_ref(), &note);
        }
    }

    /// Answers `weft status` at once, and leaves the rest to a stalled wait.
    pub fn read_notes(&self, mpi: &Process, runtime: &Runtime) {
        let launcher = runtime.bootstrap().as_ref();
        while let Some(note) = launcher.take_note() {
            match notes::decode(&note) {
                Some(ToRank::Probe { round }) => {
                    self.probe.set(Some(round));
                    self.waiters.borrow_mut().values_mut().for_each(|waiter| waiter.reports_since_probe = 0);
                }
                Some(ToRank::Seal) => self.seal_wanted.set(true),
                Some(ToRank::Status { request }) => {
                    send(launcher, &FromRank::Status { request, snapshot: self.snapshot(mpi, runtime) });
                }
                None => {}
            }
        }
    }

    fn record(&self, mut stall: Stall) {
        let mut waiters = self.waiters.borrow_mut();
        if let Some(waiter) = waiters.get_mut(&stall.id) {
            // A task that only awaits transfers is polled once, so what was noted then must stay.
            if stall.awaited.is_empty() {
                stall.awaited = std::mem::take(&mut waiter.stall.awaited);
            }
            (waiter.stall, waiter.reports_since_probe) = (stall, waiter.reports_since_probe.saturating_add(1));
        } else {
            let call = call::current().map_or("an MPI call", |call| call.name);
            waiters.insert(stall.id, Waiter { stall, call, stack: stack::here(), reports_since_probe: 0 });
        }
    }

    pub fn resumed(&self, id: u64) {
        self.waiters.borrow_mut().remove(&id);
    }

    pub fn closing(&self, runtime: &Runtime) {
        send(runtime.bootstrap().as_ref(), &FromRank::Closed(frames(runtime)));
    }

    /// Whether every thread that may call MPI waits for other ranks.
    fn is_blocked(&self, mpi: &Process) -> bool {
        let waiters = self.waiters.borrow();
        let activity = waiters.values().next().map(|waiter| waiter.stall.activity);
        let waits_long = |Waiter { stall, .. }: &Waiter| {
            stall.waited >= WORTH_TELLING && !stall.may_end_unaided && Some(stall.activity) == activity
        };
        let all_threads_wait =
            || mpi.thread_level() != Some(ThreadLevel::Multiple) || program_threads() == Some(waiters.len());
        waiters.values().all(waits_long) && all_threads_wait() && !is_debugged()
    }

    fn moment(&self, runtime: &Runtime) -> Vec<u64> {
        let waiters = self.waiters.borrow();
        let waits = waiters.values().flat_map(|waiter| [waiter.stall.id, waiter.stall.activity]);
        waits.chain([runtime.epoch().into()]).collect()
    }

    fn snapshot(&self, mpi: &Process, runtime: &Runtime) -> Snapshot {
        let describer = Describer::new(mpi, runtime);
        let describe = |waiter: &Waiter| Wait {
            call: waiter.call.into(),
            seconds: waiter.stall.waited.as_secs_f32(),
            awaited: waiter.stall.awaited.iter().filter_map(|&awaited| describer.awaited(awaited)).collect(),
            stack: waiter.stack.clone(),
        };
        Snapshot {
            moment: self.moment(runtime),
            frames: frames(runtime),
            other_jobs: runtime.other_jobs(),
            waits: self.waiters.borrow().values().map(describe).collect(),
            queues: describer.queues(),
        }
    }
}

fn frames(runtime: &Runtime) -> Frames {
    let (traffic, seals_received) = (runtime.traffic(), runtime.seals_received());
    Frames {
        epoch: runtime.epoch(),
        sent: traffic.iter().map(|(_, sent, _)| sent.frames).sum(),
        received: traffic.iter().map(|(_, _, received)| received.frames).sum::<u64>() - seals_received,
        seals_sent: runtime.seals_sent().into_iter().map(|(name, epoch, count)| (name.into(), epoch, count)).collect(),
        seals_received,
        sealed: runtime.is_sealed(),
    }
}

/// The process's threads, less Weft's own.
fn program_threads() -> Option<usize> {
    let threads = std::fs::read_dir("/proc/self/task").ok()?.flatten();
    let is_ours = |thread: &std::fs::DirEntry| {
        std::fs::read(thread.path().join("comm")).is_ok_and(|name| name.starts_with(b"weft-"))
    };
    Some(threads.filter(|thread| !is_ours(thread)).count())
}

fn is_debugged() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|tracer| tracer.trim() != "0")
}
