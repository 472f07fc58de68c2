//! A rank's part in explaining failures: it tells the launcher about long waits, crashes, fatal errors and time.

mod describe;
mod profile;
mod waits;

use std::os::fd::AsRawFd;

use weft_diagnosis::notes::{self, FromRank};
use weft_diagnosis::{crash, stack};
use weft_runtime::{Bootstrap, Held, Runtime, Stall, Witness};

use crate::args::call;
use crate::{Class, Error, Process, process};

weft_mca::builtin!(include_str!("manifest.toml"));

/// What this module keeps for the life of the process.
#[derive(Default)]
pub struct State {
    waits: waits::Waits,
    profile: profile::Recorder,
}

/// The report of an error that ends the job. The launcher adds the line of the program that made the call.
pub(crate) fn explain(mpi: &Process, call: &str, error: &Error) -> String {
    if let Ok(launcher) = mpi.bootstrap() {
        send(launcher.as_ref(), &FromRank::Failing(stack::here()));
    }
    let class = Class::of(error.code()).map_or("an error of the program's own", Class::name);
    format!("{call} failed with {class}: {error}")
}

/// Starts watching an instance that has just opened.
pub(crate) fn watch(mpi: &Process, runtime: &Runtime) {
    let Ok(mca) = weft_mca::process() else { return };
    if mca.boolean("mpi_report_crashes") {
        let launcher = runtime.bootstrap().note_descriptor().map(|descriptor| descriptor.as_raw_fd());
        crash::install(crash::Reporter { launcher, current_call: || call::current().map(|call| call.name) });
    }
    profile::start(mpi);
    runtime.set_witness(Watch { detects_deadlock: mca.boolean("mpi_detect_deadlock") });
    runtime.on_question(answer_questions);
}

/// Runs on a thread of Weft's own, whatever the program is doing.
fn answer_questions() {
    let mpi = process::enter();
    if let Ok(runtime) = mpi.runtime() {
        runtime.fill_queues();
        mpi.diagnosis.waits.read_notes(&mpi, &runtime);
    }
}

struct Watch {
    detects_deadlock: bool,
}

impl Witness for Watch {
    fn stalled(&self, lock: &Held, runtime: &Runtime, stall: Stall) {
        let mpi = process::held(lock);
        mpi.diagnosis.waits.stalled(mpi, runtime, stall, self.detects_deadlock);
    }

    fn resumed(&self, lock: &Held, id: u64) {
        process::held(lock).diagnosis.waits.resumed(id);
    }

    fn closing(&self, lock: &Held, runtime: &Runtime) {
        let state = &process::held(lock).diagnosis;
        state.waits.closing(runtime);
        state.profile.closing(runtime);
    }
}

/// A launcher that cannot be told is gone, and that ends the rank anyway.
fn send(launcher: &dyn Bootstrap, note: &FromRank<'_>) {
    let _ = launcher.send_note(&notes::encode(note));
}
