//! Times each MPI call, under `mpirun --profile`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::thread::ThreadId;
use std::time::{Instant, SystemTime};

use weft_diagnosis::notes::{CallTime, FromRank, PROFILE_VARIABLE, Profile, Span, TIMELINE};
use weft_runtime::Runtime;

use crate::Process;
use crate::args::call::{self, Call, OBSERVER, Observer};

/// Calls of one instance that a timeline holds.
const MOST_SPANS: usize = 100_000;

#[derive(Default)]
pub struct Recorder(RefCell<Option<Recording>>);

struct Recording {
    profile: Profile,
    start: Instant,
    with_timeline: bool,
    /// Each call's place in the profile.
    places: HashMap<*const Call, u32>,
    /// For each thread, when its calls in progress began. A callback may make calls of its own.
    threads: Vec<(ThreadId, Vec<Instant>)>,
}

/// Begins a recording inside the call that opens an instance.
pub fn start(mpi: &Process) {
    let Some(mode) = std::env::var_os(PROFILE_VARIABLE) else { return };
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut recording = Recording {
        profile: Profile { start: since_1970.as_nanos() as u64, ..Profile::default() },
        start: Instant::now(),
        with_timeline: mode == TIMELINE,
        places: HashMap::new(),
        threads: Vec::new(),
    };
    recording.begin();
    mpi.diagnosis.profile.0.replace(Some(recording));
    OBSERVER.get_or_init(|| Observer {
        begin: |mpi, _| mpi.diagnosis.profile.0.borrow_mut().iter_mut().for_each(Recording::begin),
        end: |mpi, call| mpi.diagnosis.profile.0.borrow_mut().iter_mut().for_each(|recording| recording.end(call)),
    });
}

impl Recorder {
    /// Ends the recording inside the call that closes the instance.
    pub fn closing(&self, runtime: &Runtime) {
        let Some(mut recording) = self.0.take() else { return };
        call::current().into_iter().for_each(|call| recording.end(call));
        let traffic = runtime.traffic().into_iter().map(|(name, sent, _)| (name, sent.frames, sent.bytes)).collect();
        let profile = Profile { elapsed: recording.start.elapsed().as_nanos() as u64, traffic, ..recording.profile };
        super::send(runtime.bootstrap().as_ref(), &FromRank::Profile(profile));
    }
}

impl Recording {
    fn thread(&mut self) -> usize {
        let id = std::thread::current().id();
        self.threads.iter().position(|(known, _)| *known == id).unwrap_or_else(|| {
            self.threads.push((id, Vec::new()));
            self.threads.len() - 1
        })
    }

    fn begin(&mut self) {
        let thread = self.thread();
        self.threads[thread].1.push(Instant::now());
    }

    fn end(&mut self, call: &'static Call) {
        let (now, thread) = (Instant::now(), self.thread());
        let Some(began) = self.threads[thread].1.pop() else { return };
        let Profile { calls, timeline, left_out, .. } = &mut self.profile;
        let place = *self.places.entry(call).or_insert_with(|| {
            calls.push(CallTime { name: call.name.into(), count: 0, time: 0 });
            calls.len() as u32 - 1
        });
        let time = (now - began).as_nanos() as u64;
        calls[place as usize].count += 1;
        calls[place as usize].time += time;
        if self.with_timeline && timeline.len() < MOST_SPANS {
            timeline.push(Span {
                call: place,
                thread: thread as u32,
                begin: (began - self.start).as_nanos() as u64,
                time,
            });
        } else if self.with_timeline {
            *left_out += 1;
        }
    }
}
