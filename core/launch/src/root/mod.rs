//! The half of a job server that only the root has: it starts jobs, completes exchanges, pairs ports and decides how
//! everything ends. It does no I/O: what it wants done collects in [`Supervisor::effects`].

mod rendezvous;
mod starter;
mod supervisor;

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use weft_bootstrap::wire::{Invitation, Name, Topic, random_number};
use weft_bootstrap::{Gathered, HostId, Service};

use self::rendezvous::Rendezvous;
use self::starter::Starter;
pub use self::supervisor::{Effect, Supervisor, signal_name};
use crate::diagnosis::Diagnosis;
use crate::host::Jobs;
use crate::message::{Asker, Order, Report};
use crate::plan::Plan;
use crate::rounds::Rounds;

/// A host's number for a round, and its members' values with their places.
type Share = (u64, Vec<(u32, Vec<u8>)>);

pub struct Root {
    pub supervisor: Supervisor,
    pub starter: Starter,
    pub rendezvous: Rendezvous,
    pub diagnosis: Diagnosis,
    exchanges: Rounds<HostId, Share>,
    /// Contributions that name a job whose record is still on its way.
    deferred: Vec<(HostId, Topic, Share)>,
    warnings: HashSet<String>,
    next_nonce: u64,
    concluded: bool,
}

impl Root {
    pub fn new(id: HostId, mut plan: Plan, now: Instant, diagnosis: Diagnosis) -> Self {
        plan.launch.environment.extend(diagnosis.rank_environment());
        Self {
            supervisor: Supervisor::new(id, &plan, now),
            starter: Starter::new(plan),
            rendezvous: Rendezvous::default(),
            diagnosis,
            exchanges: Rounds::default(),
            deferred: Vec::new(),
            warnings: HashSet::new(),
            next_nonce: random_number(),
            concluded: false,
        }
    }

    pub fn receive(&mut self, from: HostId, report: Report, jobs: &Jobs) {
        let supervisor = &mut self.supervisor;
        match report {
            Report::Ready { name, shape } => {
                supervisor.host_ready(from, name, shape);
                self.starter.advance(supervisor);
            }
            Report::Arrived(process) => self.starter.arrived(process, from, supervisor),
            Report::Started { job, ranks, fault } => self.starter.started(from, job, &ranks, fault, supervisor),
            Report::Active { process, pid, active } => supervisor.set_active(process, pid, active),
            Report::Exited { process, exit } => {
                if supervisor.record_exit(process, exit) {
                    self.diagnosis.on_exit(supervisor, process, exit);
                    supervisor.judge_exit(process, exit);
                }
                self.rendezvous.forget(process);
                self.fail_doomed(jobs);
            }
            Report::Aborted { process, fault } => supervisor.aborted(process, fault),
            Report::Missed(process) => supervisor.missed(process),
            Report::Failed(fault) => supervisor.fail(fault),
            Report::Output { stream, bytes } => {
                supervisor.effects.push(Effect::Print { stream, bytes, from: Some(from) })
            }
            Report::WantInput => supervisor.effects.push(Effect::ReadInput(from)),
            Report::Warning(text) => {
                if self.warnings.insert(text.clone()) {
                    supervisor.print(&text);
                }
            }
            Report::Note { process, waiting, note } => {
                supervisor.set_waiting(process, waiting);
                self.diagnosis.on_note(supervisor, process, &note);
            }
            Report::Contribution { topic, round, values } => self.collect(from, topic, (round, values), jobs),
            Report::Service { asker, service } => self.serve(asker, service),
            Report::Finished => supervisor.host_finished(from),
        }
    }

    fn serve(&mut self, asker: Asker, service: Service) {
        match service {
            Service::Spawn { programs, parent } => self.starter.spawn(asker, programs, parent, &mut self.supervisor),
            Service::OpenPort => self.supervisor.effects.push(Effect::OpenDoor(asker)),
            service => {
                for (asker, outcome) in self.rendezvous.serve(asker, service, self.supervisor.now()) {
                    self.supervisor.answer(asker, outcome);
                }
            }
        }
    }

    /// Follows [`Effect::OpenDoor`].
    pub fn door_opened(&mut self, asker: Asker, invitation: Result<Invitation, String>) {
        let outcome = invitation.map(|invitation| self.rendezvous.open(asker.process, invitation));
        self.supervisor.answer(asker, outcome);
    }

    pub fn learnt_job(&mut self, jobs: &Jobs) {
        for (host, topic, share) in std::mem::take(&mut self.deferred) {
            self.collect(host, topic, share, jobs);
        }
    }

    fn collect(&mut self, host: HostId, topic: Topic, share: Share, jobs: &Jobs) {
        if let Some(member) = jobs.missing(&topic.members, &BTreeSet::new()) {
            return self.supervisor.missed(member);
        }
        if jobs.first_unknown(&topic.members).is_some() {
            return self.deferred.push((host, topic, share));
        }
        let hosts = || jobs.hosts(&topic.members).collect::<BTreeSet<_>>().len();
        let Some(mut shares) = self.exchanges.add(&topic, host, share, hosts) else { return self.fail_doomed(jobs) };
        let mut values: Vec<_> = shares.values_mut().flat_map(|(_, values)| std::mem::take(values)).collect();
        values.sort_unstable_by_key(|&(place, _)| place);
        let runs = values.chunk_by(|a, b| a.1 == b.1).map(|run| (run.len() as u32, run[0].1.clone())).collect();
        // An odd step visits every number once, and leaves consecutive nonces far apart.
        self.next_nonce = self.next_nonce.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let gathered = Gathered { nonce: self.next_nonce, runs };
        for (host, (round, _)) in shares {
            self.supervisor.order(host, Order::Gathered { round, gathered: gathered.clone() });
        }
    }

    fn fail_doomed(&mut self, jobs: &Jobs) {
        while let Some(member) = self.exchanges.take_doomed(|members| jobs.missing(members, self.supervisor.departed()))
        {
            self.supervisor.missed(member);
        }
    }

    pub fn lose(&mut self, hosts: &[HostId], jobs: &Jobs) {
        self.fail_doomed(jobs);
        self.rendezvous.forget_hosts(hosts);
    }

    /// A host did not start, or its link has broken.
    pub fn host_failed(&mut self, host: HostId, why: &str) {
        let unseen: Vec<Name> = self.supervisor.host_failed(host, why);
        unseen.into_iter().for_each(|process| self.rendezvous.forget(process));
        self.starter.advance(&mut self.supervisor);
    }

    pub fn deadline(&self) -> Option<Instant> {
        let diagnosis = self.diagnosis.deadline().filter(|_| !self.concluded);
        [self.supervisor.deadline(), self.rendezvous.deadline(), diagnosis].into_iter().flatten().min()
    }

    /// Acts on what has changed, and on the time.
    pub fn advance(&mut self, now: Instant) {
        for host in self.supervisor.overdue_hosts(now) {
            let seconds = self.starter.plan.start_timeout.as_secs();
            self.host_failed(host, &format!("no job server answered within {seconds} s (plm_start_timeout)"));
        }
        for (asker, outcome) in self.rendezvous.expire(now) {
            self.supervisor.answer(asker, outcome);
        }
        if !self.concluded && self.diagnosis.deadline().is_some_and(|deadline| deadline <= now) {
            self.diagnosis.on_timer(&mut self.supervisor);
        }
        self.supervisor.advance(now, self.starter.is_idle());
        if self.supervisor.is_done() && !std::mem::replace(&mut self.concluded, true) {
            self.diagnosis.on_job_end(&mut self.supervisor);
        }
    }
}
