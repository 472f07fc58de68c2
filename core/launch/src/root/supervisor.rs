//! The state of every host and rank, and the end of the job: its first cause, its status, and the order of its steps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use weft_bootstrap::HostId;
use weft_bootstrap::wire::{Name, Outcome};

use crate::message::{Asker, Ending, Exit, Fault, JobRecord, Order, Stage, Stream, Waiting};
use crate::plan::Plan;
use crate::plan::binding::Shape;

/// How long the other ranks get between SIGTERM and SIGKILL when one has failed.
const FAULT_GRACE: Duration = Duration::from_millis(300);
/// Another launcher ends its job by itself when a rank aborts. Killing ranks before it has would change its status.
const GUEST_ABORT_GRACE: Duration = Duration::from_secs(3);
/// A rank may abort because a peer died, and be heard of first. A death within this time takes its place as the cause.
const ABORT_DELAY: Duration = Duration::from_millis(50);
/// How long killed ranks are waited for. One that is stuck in the kernel is left behind.
const REAP_TIME: Duration = Duration::from_secs(5);
/// How many spawned jobs are remembered after their end, for reports and late questions.
const ENDED_JOBS_KEPT: usize = 16;
/// Open MPI's status for a job that ran out of time.
const TIMED_OUT: u8 = libc::ETIMEDOUT as u8;

pub enum Effect {
    Order(HostId, Order),
    Announce(JobRecord),
    Forget(u32),
    /// Starts servers on these hosts.
    Contact(Vec<(HostId, String)>),
    /// Output from a host is acknowledged once it is written.
    Print {
        stream: Stream,
        bytes: Vec<u8>,
        from: Option<HostId>,
    },
    ReadInput(HostId),
    OpenDoor(Asker),
    ControlReply {
        caller: u64,
        bytes: Vec<u8>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum HostState {
    Unused,
    Starting { until: Instant },
    Ready,
    Finished,
    Failed(String),
}

pub struct HostInfo {
    /// As the user listed it, or else as the host calls itself.
    pub name: String,
    pub state: HostState,
    pub shape: Option<Shape>,
    pub live_ranks: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Rank {
    pub host: HostId,
    /// The process that uses MPI, or until there is one, the process that was started.
    pub pid: i32,
    pub stage: Stage,
    /// As of its last note.
    pub waiting: Waiting,
    pub exit: Option<Exit>,
}

pub struct Job {
    pub ranks: Vec<Rank>,
    pub live_ranks: usize,
    /// A spawn that failed. Its ranks' ends mean nothing.
    pub cancelled: bool,
    /// Started by another launcher.
    pub adopted: bool,
}

enum Phase {
    Running,
    Aborting { fault: Fault, at: Instant },
    Stopping { until: Instant },
    Finishing,
}

pub struct Supervisor {
    pub id: HostId,
    pub effects: Vec<Effect>,
    /// Their ids count up from the root's own.
    pub(super) hosts: Vec<HostInfo>,
    pub(super) jobs: BTreeMap<u32, Job>,
    /// Of all jobs so far, in the order of their starts.
    pub(super) job_ids: Range<u32>,
    /// Spawned jobs that have ended and are still among `jobs`, oldest first.
    ended_jobs: VecDeque<u32>,
    departed: BTreeSet<Name>,
    phase: Phase,
    status: u8,
    now: Instant,
    timeout: Option<(Instant, Duration)>,
    kill_timeout: Duration,
    /// Whether the user or the clock has asked for the end, so that nothing is worth a long wait.
    pub impatient: bool,
}

/// What the diagnosis sees and does.
impl Supervisor {
    pub fn now(&self) -> Instant {
        self.now
    }

    /// The ranks of the first job and of spawned ones, but for those that ended long ago.
    pub fn ranks(&self) -> impl Iterator<Item = (Name, &Rank)> {
        let jobs = self.jobs.iter().filter(|(_, job)| !job.cancelled);
        jobs.flat_map(|(&job, Job { ranks, .. })| (0..).map(move |rank| Name { job, rank }).zip(ranks))
    }

    pub fn rank(&self, process: Name) -> Option<&Rank> {
        self.jobs.get(&process.job)?.ranks.get(process.rank as usize)
    }

    /// Whether this root has started the job.
    pub fn is_own(&self, job: u32) -> bool {
        self.job_ids.contains(&job)
    }

    pub fn host_name(&self, host: HostId) -> &str {
        self.host(host).map_or("an unknown host", |host| &host.name)
    }

    /// `rank 3`, or `rank 3 of spawned job 2`.
    pub fn label(&self, process: Name) -> String {
        match self.is_own(process.job).then(|| process.job - self.job_ids.start + 1) {
            Some(1) => format!("rank {}", process.rank),
            Some(ordinal) => format!("rank {} of spawned job {ordinal}", process.rank),
            None => format!("rank {} of a connected job", process.rank),
        }
    }

    /// The label, with the host and the process id.
    pub fn describe(&self, process: Name) -> String {
        let place = self.rank(process).map(|rank| format!(" (pid {} on {})", rank.pid, self.host_name(rank.host)));
        self.label(process) + &place.unwrap_or_default()
    }

    pub fn send_note(&mut self, to: Name, note: Vec<u8>) {
        if let Some(rank) = self.rank(to) {
            self.order(rank.host, Order::Note { to, note });
        }
    }

    /// Answers a request on the control socket.
    pub fn reply(&mut self, caller: u64, bytes: Vec<u8>) {
        self.effects.push(Effect::ControlReply { caller, bytes });
    }

    /// Writes a message to standard error, after the output that has arrived so far.
    pub fn print(&mut self, text: &str) {
        self.effects.push(Effect::Print {
            stream: Stream::Err,
            bytes: weft_bootstrap::signed(text).into(),
            from: None,
        });
    }

    /// Whether the job has a cause to end, or has ended.
    pub fn is_ending(&self) -> bool {
        !matches!(self.phase, Phase::Running)
    }

    /// Ends the job, unless it has a cause already. An empty text is not printed.
    pub fn fail(&mut self, fault: Fault) {
        if !self.is_ending() {
            self.stop(fault, libc::SIGTERM, FAULT_GRACE);
        }
    }
}

impl Supervisor {
    pub(super) fn new(id: HostId, plan: &Plan, now: Instant) -> Self {
        let mut supervisor = Self {
            id,
            effects: Vec::new(),
            hosts: Vec::new(),
            jobs: BTreeMap::new(),
            job_ids: 0..0,
            ended_jobs: VecDeque::new(),
            departed: BTreeSet::new(),
            phase: Phase::Running,
            status: 0,
            now,
            timeout: plan.timeout.map(|timeout| (now + timeout, timeout)),
            kill_timeout: plan.kill_timeout,
            impatient: false,
        };
        supervisor
            .add_host(weft_bootstrap::local::host_name(), HostState::Starting { until: now + plan.start_timeout });
        supervisor
    }

    pub fn status(&self) -> u8 {
        self.status
    }

    pub fn set_time(&mut self, now: Instant) {
        self.now = now;
    }

    pub(super) fn departed(&self) -> &BTreeSet<Name> {
        &self.departed
    }

    pub(super) fn order(&mut self, host: HostId, order: Order) {
        self.effects.push(Effect::Order(host, order));
    }

    pub(super) fn answer(&mut self, asker: Asker, outcome: Outcome) {
        self.order(asker.host, Order::Answer { asker, outcome });
    }

    pub fn order_all(&mut self, order: &Order) {
        let ready = (self.id..).zip(&self.hosts).filter(|(_, host)| host.state == HostState::Ready);
        self.effects.extend(ready.map(|(id, _)| Effect::Order(id, order.clone())));
    }

    pub(super) fn add_host(&mut self, name: String, state: HostState) -> HostId {
        self.hosts.push(HostInfo { name, state, shape: None, live_ranks: 0 });
        self.id + self.hosts.len() as u32 - 1
    }

    pub(super) fn host(&self, host: HostId) -> Option<&HostInfo> {
        self.hosts.get(host.wrapping_sub(self.id) as usize)
    }

    pub(super) fn host_mut(&mut self, host: HostId) -> Option<&mut HostInfo> {
        self.hosts.get_mut(host.wrapping_sub(self.id) as usize)
    }

    pub(super) fn rank_mut(&mut self, process: Name) -> Option<&mut Rank> {
        self.jobs.get_mut(&process.job)?.ranks.get_mut(process.rank as usize)
    }

    pub(super) fn host_ready(&mut self, id: HostId, name: String, shape: Shape) {
        let finishing = matches!(self.phase, Phase::Finishing);
        if let Some(host) = self.host_mut(id).filter(|host| matches!(host.state, HostState::Starting { .. })) {
            (host.state, host.shape) = (HostState::Ready, Some(shape));
            if host.name.is_empty() {
                host.name = name;
            }
            if finishing {
                self.order(id, Order::Finish);
            }
        }
    }

    pub(super) fn host_finished(&mut self, id: HostId) {
        if let Some(host) = self.host_mut(id) {
            host.state = HostState::Finished;
        }
    }

    /// Gives the ranks that are lost with the host.
    pub(super) fn host_failed(&mut self, id: HostId, why: &str) -> Vec<Name> {
        let Some(host) = self.host_mut(id) else { return Vec::new() };
        let text = match host.state {
            HostState::Starting { .. } => format!("cannot start ranks on host {}: {why}", host.name),
            HostState::Ready => format!("lost host {}: {why}", host.name),
            _ => return Vec::new(),
        };
        host.state = HostState::Failed(text.clone());
        let lives_there = |rank: &Rank| rank.host == id && rank.exit.is_none();
        let lost = self.jobs.iter().flat_map(|(&job, Job { ranks, .. })| {
            (0..).zip(ranks).filter(|(_, rank)| lives_there(rank)).map(move |(rank, _)| Name { job, rank })
        });
        let lost: Vec<Name> = lost.collect();
        for &process in &lost {
            self.record_exit(process, Exit { how: Ending::Unseen, stage: Stage::Active });
        }
        if let Some(&first) = lost.first() {
            let others = if lost.len() > 1 { format!(" and {} more", lost.len() - 1) } else { String::new() };
            self.fail(Fault::new(format!("{text}\n  it ran {}{others}", self.label(first))));
        }
        lost
    }

    pub(super) fn overdue_hosts(&self, now: Instant) -> Vec<HostId> {
        let overdue = |host: &HostInfo| matches!(host.state, HostState::Starting { until } if until <= now);
        (self.id..).zip(&self.hosts).filter(|(_, host)| overdue(host)).map(|(id, _)| id).collect()
    }

    pub(super) fn set_active(&mut self, process: Name, pid: i32, active: bool) {
        if let Some(rank) = self.rank_mut(process) {
            (rank.pid, rank.stage) = (pid, if active { Stage::Active } else { Stage::Finalized });
        }
    }

    pub(super) fn set_waiting(&mut self, process: Name, waiting: Waiting) {
        if let Some(rank) = self.rank_mut(process) {
            rank.waiting = waiting;
        }
    }

    /// Tells whether the exit is news that matters.
    pub(super) fn record_exit(&mut self, process: Name, exit: Exit) -> bool {
        let Some(rank) = self.rank_mut(process).filter(|rank| rank.exit.is_none()) else { return false };
        rank.exit = Some(exit);
        let host = rank.host;
        if let Some(host) = self.host_mut(host) {
            host.live_ranks -= 1;
        }
        self.departed.insert(process);
        let Some(job) = self.jobs.get_mut(&process.job) else { return false };
        job.live_ranks -= 1;
        self.ended_jobs.extend((job.live_ranks == 0 && process.job != self.job_ids.start).then_some(process.job));
        !job.cancelled
    }

    pub(super) fn judge_exit(&mut self, process: Name, Exit { how, stage }: Exit) {
        let who = self.describe(process);
        let unfinalized = "without calling MPI_Finalize";
        let (status, text) = match (how, stage) {
            (Ending::Signal { number, core_dumped }, _) => {
                if let Phase::Aborting { .. } = self.phase {
                    self.phase = Phase::Running;
                }
                let remark = match number {
                    _ if core_dumped => " and dumped core",
                    libc::SIGKILL => "\n  if nobody killed it, the host may have run out of memory",
                    _ => "",
                };
                (128 + number as u8, format!("{who} was killed by {}{remark}", signal_name(number)))
            }
            (Ending::Status(status), Stage::Active) => {
                (status.max(1), format!("{who} exited with status {status} {unfinalized}"))
            }
            (Ending::Unseen, Stage::Active) => (1, format!("{who} ended {unfinalized}")),
            (Ending::Status(0) | Ending::Unseen, _) => return,
            (Ending::Status(status), Stage::BeforeInit) => (status, format!("{who} exited with status {status}")),
            (Ending::Status(status), Stage::Finalized) => {
                // The others no longer need it, and may have results to write.
                if self.status == 0 && !self.is_ending() {
                    self.status = status;
                    self.print(&format!("{who} exited with status {status}"));
                }
                return;
            }
        };
        self.fail(Fault { status, text });
    }

    pub(super) fn aborted(&mut self, process: Name, mut fault: Fault) {
        // A rank knows its own number, but not that its job is a spawned one.
        if self.is_own(process.job) && process.job != self.job_ids.start {
            fault.text = format!("{}\n  that was {}", fault.text.trim_end(), self.describe(process));
        }
        if !self.is_ending() {
            self.phase = Phase::Aborting { fault, at: self.now + ABORT_DELAY };
        }
    }

    pub(super) fn missed(&mut self, process: Name) {
        if self.jobs.get(&process.job).is_some_and(|job| job.cancelled) {
            return;
        }
        let what = match self.rank(process).and_then(|rank| rank.exit).map(|exit| exit.stage) {
            Some(Stage::BeforeInit) => "without starting MPI, while other ranks wait for it to",
            _ => "while other ranks wait to meet it",
        };
        self.fail(Fault { status: self.status.max(1), text: format!("{} exited {what}", self.describe(process)) });
    }

    /// The user wants the job to end. Asked again, it ends at once.
    pub fn interrupt(&mut self, signal: i32) {
        let text = format!("mpirun got {}, and is ending the job", signal_name(signal));
        let fault = Fault { status: 128 + signal as u8, text };
        if std::mem::replace(&mut self.impatient, true) || self.is_ending() {
            self.order_all(&Order::Stop { signal: libc::SIGKILL, grace: Duration::ZERO });
            self.lose_output(fault);
        } else {
            self.stop(fault, signal, self.kill_timeout);
        }
    }

    /// The job's output cannot be written, or will not be waited for, which is a failure even once all ranks have ended.
    pub fn lose_output(&mut self, fault: Fault) {
        if matches!(self.phase, Phase::Finishing) && self.status == 0 {
            self.conclude(&fault);
        }
        self.fail(fault);
    }

    fn conclude(&mut self, Fault { status, text }: &Fault) {
        self.status = *status;
        if !text.is_empty() {
            self.print(text);
        }
    }

    fn stop(&mut self, fault: Fault, signal: i32, grace: Duration) {
        self.conclude(&fault);
        self.order_all(&Order::Stop { signal, grace });
        self.phase = Phase::Stopping { until: self.now + grace + REAP_TIME };
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let phase = match self.phase {
            Phase::Aborting { at, .. } | Phase::Stopping { until: at } => Some(at),
            Phase::Running | Phase::Finishing => None,
        };
        let starting = self.hosts.iter().filter_map(|host| match host.state {
            HostState::Starting { until } => Some(until),
            _ => None,
        });
        starting.chain(phase).chain(self.timeout.map(|(at, _)| at)).min()
    }

    /// `idle` says that no job is waiting to start.
    pub(super) fn advance(&mut self, now: Instant, idle: bool) {
        // The reports of a job that is ending may name any of its ranks.
        while self.ended_jobs.len() > ENDED_JOBS_KEPT
            && !self.is_ending()
            && let Some(job) = self.ended_jobs.pop_front()
        {
            self.jobs.remove(&job);
            self.departed.retain(|process| process.job != job);
            self.effects.push(Effect::Forget(job));
        }
        if let Some((_, timeout)) = self.timeout.take_if(|(at, _)| *at <= now) {
            self.impatient = true;
            self.lose_output(Fault { status: TIMED_OUT, text: format!("the job ran into its timeout of {timeout:?}") });
        }
        if let Phase::Aborting { fault, at } = &self.phase
            && *at <= now
        {
            let adopted = self.jobs.values().any(|job| job.adopted);
            self.stop(fault.clone(), libc::SIGTERM, if adopted { GUEST_ABORT_GRACE } else { FAULT_GRACE });
        }
        let empty = || self.hosts.iter().all(|host| host.live_ranks == 0);
        let over = match self.phase {
            Phase::Running => idle && empty(),
            Phase::Stopping { until } => until <= now || empty(),
            Phase::Aborting { .. } | Phase::Finishing => false,
        };
        if over {
            self.phase = Phase::Finishing;
            self.order_all(&Order::Finish);
        }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Finishing) && self.hosts.iter().all(|host| host.state != HostState::Ready)
    }
}

/// `signal 11 (Segmentation fault)`.
pub fn signal_name(number: i32) -> String {
    // SAFETY: strsignal gives a string for any number, which is valid until this thread's next call.
    let words = unsafe { std::ffi::CStr::from_ptr(libc::strsignal(number)) };
    format!("signal {number} ({})", words.to_string_lossy())
}
