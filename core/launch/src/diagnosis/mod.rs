//! Explains a job from the notes that its ranks send. The root's loop calls the hooks here, which must not block.

mod crashes;
mod profile;
mod proof;
mod status;
mod symbols;
mod waits;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weft_bootstrap::wire::Name;
use weft_diagnosis::notes::{self, Frame, FromRank, PROFILE_VARIABLE, SUMMARY, Snapshot, TIMELINE, ToRank};

use crate::message::{Ending, Exit, Fault, Waiting};
use crate::root::Supervisor;
use proof::{Proof, Verdict};
use status::Question;
pub use status::status;

/// Notes are gathered for this long before the job is judged, so that judging costs little however many come.
const JUDGING_DELAY: Duration = Duration::from_millis(200);
/// A rank that has not answered by now is running, and has yet to communicate.
const STATUS_DELAY: Duration = Duration::from_millis(600);

/// Callers of `weft status` who wait for the ranks' answers.
struct Inquiry {
    request: u64,
    callers: Vec<u64>,
    due: Instant,
    answers: BTreeMap<Name, Snapshot>,
}

#[derive(Default)]
pub struct Diagnosis {
    proof: Proof,
    judge_at: Option<Instant>,
    crashes: crashes::Crashes,
    /// The stack of the first fatal error.
    failing: Option<(Name, Vec<Frame<'static>>)>,
    profiles: Option<profile::Profiles>,
    inquiry: Option<Inquiry>,
    symbols: symbols::Symbols,
}

impl Diagnosis {
    /// `profile` is `--profile`, with its file if it names one.
    pub fn new(profile: Option<Option<PathBuf>>) -> Self {
        Self { profiles: profile.map(profile::Profiles::new), ..Self::default() }
    }

    /// Variables for every rank.
    pub fn rank_environment(&self) -> Vec<(OsString, OsString)> {
        let mode = |profiles: &profile::Profiles| if profiles.timeline.is_some() { TIMELINE } else { SUMMARY };
        self.profiles.iter().map(|profiles| (PROFILE_VARIABLE.into(), mode(profiles).into())).collect()
    }

    /// A rank's notes come in order, and before its exit.
    pub fn on_note(&mut self, job: &mut Supervisor, process: Name, note: &[u8]) {
        match notes::decode(note) {
            Some(FromRank::Blocked { round, snapshot }) => {
                self.proof.on_blocked(process, round, snapshot);
                self.judge_at.get_or_insert(job.now() + JUDGING_DELAY);
            }
            Some(FromRank::Closed(mut frames)) => {
                frames.seals_sent.retain(|&(to, ..)| job.rank(to).is_some_and(|rank| rank.exit.is_none()));
                self.proof.on_closed(process, frames);
            }
            Some(FromRank::Status { request, snapshot }) => {
                if let Some(inquiry) = self.inquiry.as_mut().filter(|inquiry| inquiry.request == request) {
                    inquiry.answers.insert(process, snapshot);
                }
            }
            Some(FromRank::Crash(crash)) => self.crashes.add(process, crash, job.is_ending()),
            Some(FromRank::Failing(stack)) if !job.is_ending() => drop(self.failing.get_or_insert((process, stack))),
            Some(FromRank::Profile(profile)) => {
                self.profiles.iter_mut().zip([profile]).for_each(|(all, one)| all.add(process, one))
            }
            Some(FromRank::Failing(_)) | None => {}
        }
    }

    /// Comes before the launcher judges the exit, so a [`Supervisor::fail`] here gives the first cause.
    pub fn on_exit(&mut self, job: &mut Supervisor, process: Name, exit: Exit) {
        let dumped_core = matches!(exit.how, Ending::Signal { core_dumped: true, .. });
        if let Some(status) = self.crashes.on_exit(process, dumped_core) {
            // The report waits for the end, when it is known who else crashed.
            job.fail(Fault { status, text: String::new() });
        }
        if self.proof.on_exit(process) {
            self.judge_at.get_or_insert(job.now() + JUDGING_DELAY);
        }
    }

    /// When [`Self::on_timer`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        self.judge_at.into_iter().chain(self.inquiry.as_ref().map(|inquiry| inquiry.due)).min()
    }

    pub fn on_timer(&mut self, job: &mut Supervisor) {
        if self.judge_at.take_if(|at| *at <= job.now()).is_some() && !job.is_ending() {
            self.judge(job);
        }
        if let Some(Inquiry { callers, answers, .. }) = self.inquiry.take_if(|inquiry| inquiry.due <= job.now()) {
            let text = status::heading(job) + &waits::status(job, &answers, &mut self.symbols) + "\n";
            callers.into_iter().for_each(|caller| job.reply(caller, text.clone().into()));
        }
    }

    fn judge(&mut self, job: &mut Supervisor) {
        let live = live_ranks(job);
        let awaits_outsider =
            |&rank: &Name| job.rank(rank).is_some_and(|rank| matches!(rank.waiting, Waiting::Port | Waiting::Launcher));
        let mut met = self.proof.snapshots().flat_map(|(_, snapshot)| &snapshot.other_jobs);
        if live.iter().any(awaits_outsider) || met.any(|&other| !job.is_own(other)) {
            return;
        }
        drop(met);
        match self.proof.judge(&live) {
            Verdict::Open => {}
            Verdict::Probe(round) => ask(job, ToRank::Probe { round }),
            Verdict::Seal => ask(job, ToRank::Seal),
            Verdict::Deadlock => {
                let text = waits::deadlock(job, &self.proof.snapshots().collect(), &mut self.symbols);
                job.fail(Fault::new(text));
            }
        }
    }

    /// `weft status` asks about this job.
    pub fn on_control(&mut self, job: &mut Supervisor, caller: u64, request: &[u8]) {
        match Question::of(request) {
            Question::Heading => return job.reply(caller, (status::heading(job) + "\n").into()),
            Question::Nothing => return job.reply(caller, Vec::new()),
            Question::Ranks => {}
        }
        let inquiry = self.inquiry.get_or_insert_with(|| {
            ask(job, ToRank::Status { request: caller });
            Inquiry { request: caller, callers: Vec::new(), due: job.now() + STATUS_DELAY, answers: BTreeMap::new() }
        });
        inquiry.callers.push(caller);
    }

    /// All ranks have ended, and all their output has arrived.
    pub fn on_job_end(&mut self, job: &mut Supervisor) {
        let failed_call = self.failing.take().and_then(|(rank, stack)| {
            Some(format!("{} made that call from {}", job.label(rank), self.symbols.caller(&stack)?))
        });
        let crashes = self.crashes.report(job, &mut self.symbols);
        let profile = self.profiles.as_ref().map(|profiles| profiles.report(job));
        [failed_call, crashes, profile].into_iter().flatten().for_each(|text| job.print(&text));
    }
}

fn live_ranks(job: &Supervisor) -> Vec<Name> {
    job.ranks().filter(|(_, rank)| rank.exit.is_none()).map(|(name, _)| name).collect()
}

fn ask(job: &mut Supervisor, question: ToRank) {
    live_ranks(job).into_iter().for_each(|rank| job.send_note(rank, notes::encode(&question)));
}

/// "3 more", if there are more than are shown.
fn more(all: usize, shown: usize) -> Option<String> {
    (all > shown).then(|| format!("{} more", all - shown))
}

/// "rank 1 to rank 5, rank 8".
fn list_ranks(job: &Supervisor, ranks: &[Name]) -> String {
    const SHOWN: usize = 6;
    let mut ranks = ranks.to_vec();
    ranks.sort();
    let runs: Vec<&[Name]> = ranks.chunk_by(|a, b| a.job == b.job && a.rank + 1 == b.rank).collect();
    let describe = |run: &&[Name]| match run {
        [first, .., last] => format!("{} to {}", job.label(*first), job.label(*last)),
        _ => job.label(run[0]),
    };
    let listed = runs.iter().take(SHOWN).map(|run| run.len()).sum();
    runs.iter().take(SHOWN).map(describe).chain(more(ranks.len(), listed)).collect::<Vec<_>>().join(", ")
}
