//! The half of a job server that answers its own host's processes. It does no I/O: what it wants done collects in
//! [`Host::effects`].

mod directory;
mod ended;
pub mod lines;
pub mod routes;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use weft_bootstrap::layout::Roster;
use weft_bootstrap::wire::{Name, Outcome, Question, Reply, Topic};
use weft_bootstrap::{Answer, Gathered, HostId, Service};

use self::directory::Directory;
use self::ended::Ended;
use crate::message::{Asker, Fault, JobRecord, Message, Order, Report, Waiting};
use crate::rounds::Rounds;

pub enum Effect {
    Reply { to: Name, reply: Reply, file: Option<Rc<OwnedFd>> },
    Send { to: HostId, message: Message },
}

/// The jobs that a server has heard of.
#[derive(Default)]
pub struct Jobs {
    known: BTreeMap<u32, JobRecord>,
    /// Jobs that have been forgotten, and those of other roots that can no longer be reached.
    ended: Ended,
}

impl Jobs {
    fn has_ended(&self, job: u32) -> bool {
        self.ended.contains(job) && !self.known.contains_key(&job)
    }

    pub fn get(&self, job: u32) -> Option<&JobRecord> {
        self.known.get(&job)
    }

    pub fn iter(&self) -> impl Iterator<Item = &JobRecord> {
        self.known.values()
    }

    /// The host of each member.
    pub fn hosts(&self, members: &Roster) -> impl Iterator<Item = HostId> {
        members.iter().filter_map(|member| self.get(member.job)?.layout.host_of(member.rank))
    }

    /// A member that will never come: one of those that have `departed`, or one whose job has ended.
    pub fn missing(&self, members: &Roster, departed: &BTreeSet<Name>) -> Option<Name> {
        members.runs().find_map(|run| match self.has_ended(run.start.job) {
            true => Some(run.start),
            false => departed.range(run).next().copied(),
        })
    }

    pub fn first_unknown(&self, members: &Roster) -> Option<u32> {
        members.runs().map(|run| run.start.job).find(|&job| self.get(job).is_none())
    }
}

/// A question whose answer must come from elsewhere.
struct Open {
    from: HostId,
    waiting: Waiting,
    connects: bool,
}

pub struct Host {
    pub id: HostId,
    pub root: HostId,
    pub jobs: Jobs,
    pub effects: Vec<Effect>,
    directory: Directory,
    /// A job for each connection that a process here holds to it.
    vital: Vec<u32>,
    departed: BTreeSet<Name>,
    collecting: Rounds<Name, (Asker, u32, Vec<u8>)>,
    contributed: HashMap<u64, Vec<Asker>>,
    next_round: u64,
    open: BTreeMap<Asker, Open>,
    /// Questions about a job whose record is still on its way.
    deferred: Vec<(Asker, Question)>,
}

impl Host {
    pub fn new(id: HostId, root: HostId) -> Self {
        let (jobs, effects, directory, vital, departed, collecting, contributed, open, deferred) = Default::default();
        Self {
            id,
            root,
            jobs,
            effects,
            directory,
            vital,
            departed,
            collecting,
            contributed,
            next_round: 0,
            open,
            deferred,
        }
    }

    pub fn report(&mut self, report: Report) {
        self.report_to(self.root, report);
    }

    fn report_to(&mut self, root: HostId, report: Report) {
        self.effects.push(Effect::Send { to: root, message: Message::Report { from: self.id, report } });
    }

    /// Tells whether the job was new.
    pub fn learn(&mut self, record: &JobRecord) -> bool {
        let new = self.jobs.known.insert(record.id, record.clone()).is_none();
        self.retry_deferred();
        new
    }

    /// Drops all that is kept for a job whose ranks have ended, and tells whether it was known.
    pub fn forget(&mut self, job: u32) -> bool {
        self.jobs.ended.insert(job);
        self.departed.retain(|process| process.job != job);
        self.directory.forget(job);
        self.jobs.known.remove(&job).is_some()
    }

    /// Fails whatever waits for these hosts, and forgets the jobs that they were the roots of.
    pub fn lose(&mut self, hosts: &[HostId]) {
        let foreign = |record: &JobRecord| record.root != self.root && hosts.contains(&record.root);
        self.jobs.known.extract_if(.., |_, record| foreign(record)).for_each(|(job, _)| self.jobs.ended.insert(job));
        self.check_vital();
        self.retry_deferred();
        let failed: Vec<_> = self.open.extract_if(.., |_, open| hosts.contains(&open.from)).collect();
        for (asker, Open { connects, .. }) in failed {
            let why = "the job server that would know has ended, or cannot be reached";
            self.answer(asker, if connects { Ok(Answer::NoRoute) } else { Err(why.to_owned()) });
        }
    }

    pub fn depend_on(&mut self, job: u32, depends: bool) {
        if depends {
            self.vital.push(job);
            self.check_vital();
        } else if let Some(index) = self.vital.iter().position(|&vital| vital == job) {
            self.vital.swap_remove(index);
        }
    }

    fn check_vital(&mut self) {
        if self.vital.iter().any(|&job| self.jobs.has_ended(job)) {
            self.report(Report::Failed(Fault::new(
                "a job that is connected to this one has ended without disconnecting",
            )));
        }
    }

    fn retry_deferred(&mut self) {
        for (asker, question) in std::mem::take(&mut self.deferred) {
            self.ask(asker, question);
        }
    }

    /// A new program has taken the rank: a wrapper may run several in turn.
    pub fn attach(&mut self, process: Name) {
        self.directory.reset(process);
    }

    pub fn depart(&mut self, process: Name) {
        self.departed.insert(process);
        self.directory.close(process);
        self.answer_from_directory();
        self.report_doomed();
    }

    pub fn publish(&mut self, owner: Name, card: Vec<u8>) {
        self.directory.publish(owner, card);
        self.answer_from_directory();
    }

    /// Shares a file, or with none withdraws it.
    pub fn share(&mut self, owner: Name, id: u64, file: Option<OwnedFd>) {
        self.directory.share(owner, id, file.map(Rc::new));
        self.answer_from_directory();
    }

    pub fn waiting(&self, process: Name) -> Waiting {
        let first = Asker { host: self.id, process, ticket: 0 };
        self.open
            .range(first..=Asker { ticket: u64::MAX, ..first })
            .map(|(_, open)| open.waiting)
            .max()
            .unwrap_or_default()
    }

    /// Takes a question from a process of this host, or one that another server has passed on.
    pub fn ask(&mut self, asker: Asker, question: Question) {
        let unknown = match &question {
            Question::Card(Name { job, .. })
            | Question::File { owner: Name { job, .. }, .. }
            | Question::Layout { job } => self.jobs.get(*job).is_none().then_some(*job),
            Question::Exchange { topic, .. } => self.jobs.first_unknown(&topic.members),
            Question::Service(_) => None,
        };
        match (unknown, question) {
            (Some(job), question) if self.jobs.has_ended(job) => {
                // Its last messages may be read long after its end.
                let outcome = match question {
                    Question::Card(_) => Ok(Answer::Bytes(Vec::new())),
                    Question::File { .. } => Ok(Answer::Withdrawn),
                    _ => Err("the connected job has ended".into()),
                };
                self.answer(asker, outcome)
            }
            (Some(_), question) => self.deferred.push((asker, question)),
            (None, Question::Card(owner)) => self.consult(asker, owner, None),
            (None, Question::File { owner, id }) => self.consult(asker, owner, Some(id)),
            (None, Question::Layout { job }) => {
                self.answer(asker, Ok(Answer::Layout(self.jobs.known[&job].layout.clone())))
            }
            (None, Question::Exchange { topic, index, value }) => self.contribute(asker, topic, index, value),
            (None, Question::Service(service)) => {
                let (from, waiting) = match &service {
                    Service::Accept { port, .. } | Service::Connect { port, .. } => (port.root, Waiting::Port),
                    _ => (self.root, Waiting::Launcher),
                };
                self.open.insert(asker, Open { from, waiting, connects: matches!(service, Service::Connect { .. }) });
                self.report_to(from, Report::Service { asker, service });
            }
        }
    }

    /// Asks for the owner's card, or for one of its files.
    fn consult(&mut self, asker: Asker, owner: Name, file: Option<u64>) {
        match self.jobs.known[&owner.job].layout.host_of(owner.rank) {
            None => self.answer(asker, Err(format!("job {} has no rank {}", owner.job, owner.rank))),
            Some(host) if host == self.id => {
                self.directory.ask(asker, owner, file);
                self.answer_from_directory();
            }
            Some(_) if file.is_some() => self.answer(asker, Err(format!("rank {} is on another host", owner.rank))),
            Some(host) => {
                self.open.insert(asker, Open { from: host, waiting: Waiting::Launcher, connects: false });
                let order = Order::Ask { asker, question: Question::Card(owner) };
                self.effects.push(Effect::Send { to: host, message: Message::Order(order) });
            }
        }
    }

    fn answer_from_directory(&mut self) {
        while let Some((asker, outcome, file)) = self.directory.answers.pop() {
            self.answer_with(asker, outcome, file);
        }
    }

    pub fn answer(&mut self, asker: Asker, outcome: Outcome) {
        self.answer_with(asker, outcome, None);
    }

    fn answer_with(&mut self, asker: Asker, outcome: Outcome, file: Option<Rc<OwnedFd>>) {
        self.open.remove(&asker);
        self.effects.push(if asker.host == self.id {
            Effect::Reply { to: asker.process, reply: Reply::Answer { ticket: asker.ticket, outcome }, file }
        } else {
            Effect::Send { to: asker.host, message: Message::Order(Order::Answer { asker, outcome }) }
        });
    }

    /// Once all members on this host have given their values, they go to the root of the first member's job.
    fn contribute(&mut self, asker: Asker, topic: Topic, index: u32, value: Vec<u8>) {
        let Some(first) = topic.members.iter().next() else {
            return self.answer(asker, Err("an exchange needs members".into()));
        };
        let root = self.jobs.known[&first.job].root;
        self.open.insert(asker, Open { from: root, waiting: Waiting::Exchange, connects: false });
        let local_members = || self.jobs.hosts(&topic.members).filter(|&host| host == self.id).count();
        match self.collecting.add(&topic, asker.process, (asker, index, value), local_members) {
            Some(round) => {
                let (askers, values) = round.into_values().map(|(asker, index, value)| (asker, (index, value))).unzip();
                self.next_round += 1;
                self.contributed.insert(self.next_round, askers);
                self.report_to(root, Report::Contribution { topic, round: self.next_round, values });
            }
            None => self.report_doomed(),
        }
    }

    pub fn gathered(&mut self, round: u64, gathered: &Gathered) {
        for asker in self.contributed.remove(&round).unwrap_or_default() {
            self.answer(asker, Ok(Answer::Gathered(gathered.clone())));
        }
    }

    fn report_doomed(&mut self) {
        while let Some(member) = self.collecting.take_doomed(|members| self.jobs.missing(members, &self.departed)) {
            self.report(Report::Missed(member));
        }
    }
}

#[cfg(test)]
mod tests {
    use weft_bootstrap::layout::Layout;

    use super::*;

    #[test]
    fn a_forgotten_job_leaves_no_record_and_its_card_is_empty() {
        let (mut host, child) = (Host::new(0, 0), Name { job: 2, rank: 0 });
        host.learn(&JobRecord { id: child.job, root: 0, layout: Layout::new(&[0]) });
        host.publish(child, vec![1]);
        host.depart(child);
        assert!(host.forget(child.job) && !host.forget(child.job));
        assert!(host.jobs.known.is_empty() && host.departed.is_empty());
        host.ask(Asker { host: 0, process: Name { job: 1, rank: 0 }, ticket: 7 }, Question::Card(child));
        let empty = Reply::Answer { ticket: 7, outcome: Ok(Answer::Bytes(Vec::new())) };
        assert!(matches!(&host.effects[..], [Effect::Reply { reply, .. }] if *reply == empty));
    }
}
