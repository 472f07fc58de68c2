//! Explains a job from the notes that its ranks send. The root's loop calls the hooks here, which must not block.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use weft_bootstrap::wire::Name;
use weft_mca::Mca;

use crate::message::Exit;
use crate::root::Supervisor;

pub struct Diagnosis {}

impl Diagnosis {
    /// `profile` is `--profile`, with its file if it names one.
    pub fn new(_mca: &Mca, _profile: Option<Option<PathBuf>>) -> Self {
        Self {}
    }

    /// Variables for every rank.
    pub fn rank_environment(&self) -> Vec<(OsString, OsString)> {
        Vec::new()
    }

    /// A rank's notes come in order, and before its exit.
    pub fn on_note(&mut self, _job: &mut Supervisor, _process: Name, _note: &[u8]) {}

    /// Comes before the launcher judges the exit, so a [`Supervisor::fail`] here gives the first cause.
    pub fn on_exit(&mut self, _job: &mut Supervisor, _process: Name, _exit: Exit) {}

    /// When [`Self::on_timer`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        None
    }

    pub fn on_timer(&mut self, _job: &mut Supervisor) {}

    /// A request on the control socket. Answer it, now or later, with [`Supervisor::reply`].
    pub fn on_control(&mut self, job: &mut Supervisor, caller: u64, _request: &[u8]) {
        job.reply(caller, Vec::new());
    }

    /// All ranks have ended, and all their output has arrived.
    pub fn on_job_end(&mut self, _job: &mut Supervisor) {}
}
