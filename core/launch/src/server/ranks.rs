//! A server's dealings with its host's ranks: starting them, admitting them, their requests, and their ends.

use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource};
use weft_bootstrap::channel::Channel;
use weft_bootstrap::local::{self, Pass};
use weft_bootstrap::wire::{Name, Reply, Request, VERSION, Welcome};

use super::children::{Input, Start};
use super::links::Role;
use super::{Server, program, spawn};
use crate::message::{Asker, Ending, Exit, Fault, Launch, Report, Stage};
use crate::plan::binding::Topology;

/// Its output, its errors, its link, two lifelines, its shared memory, and its bell.
const DESCRIPTORS_PER_RANK: u64 = 7;
const SPARE_DESCRIPTORS: u64 = 32;
/// When an MPI process is gone but the wrapper that ran it is not, how long the wrapper's status is waited for.
const WRAPPER_DELAY: Duration = Duration::from_millis(400);

/// A rank's place on this host.
#[derive(Default)]
pub struct Seat {
    pub link: Option<usize>,
    pid: i32,
    /// Closing it kills the process that holds the seat.
    lifeline: Option<OwnedFd>,
    /// Tells a process that computes of a note.
    bell: Option<OwnedFd>,
    stage: Stage,
    app_number: u32,
    /// Another launcher started the process.
    guest: bool,
    departed: bool,
}

impl Server {
    pub(super) fn launch(&mut self, launch: &Launch) {
        let Some(layout) = self.host.jobs.get(launch.job).map(|job| job.layout.clone()) else { return };
        let ranks: Vec<u32> = layout.ranks_on(self.host.id).collect();
        let (size, mut started, mut fault) = (layout.size(), Vec::new(), None);
        if launch.programs.is_empty() {
            self.take_guests_processors();
            started.extend(self.seats.iter().map(|(process, seat)| (process.rank, seat.pid)));
        } else {
            fault = self.start_ranks(launch, size, &ranks, &mut started).err();
        }
        let welcome = Welcome {
            layout,
            host_name: local::host_name(),
            local_size: ranks.len() as u32,
            crowded: self.seats.values().filter(|seat| !seat.departed).count() > self.topology.usable as usize,
            home_core: None,
            app_number: 0,
            universe_size: launch.universe_size,
            parent: launch.parent.clone(),
        };
        self.welcomes.insert(launch.job, welcome);
        ranks.into_iter().for_each(|rank| self.welcome(Name { job: launch.job, rank }));
        self.host.report(Report::Started { job: launch.job, ranks: started, fault });
    }

    /// This server has inherited one guest's binding. What the host offers the job is that of all of them.
    fn take_guests_processors(&mut self) {
        let bindings =
            self.seats.values().filter_map(|seat| rustix::thread::sched_getaffinity(Pid::from_raw(seat.pid)).ok());
        let mut all = rustix::thread::CpuSet::new();
        for binding in bindings {
            (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| binding.is_set(cpu)).for_each(|cpu| all.set(cpu));
        }
        if rustix::thread::sched_setaffinity(None, &all).is_ok() {
            self.topology = Topology::read();
        }
    }

    fn start_ranks(
        &mut self,
        launch: &Launch,
        size: u32,
        ranks: &[u32],
        started: &mut Vec<(u32, i32)>,
    ) -> Result<(), Fault> {
        self.reserve_descriptors(ranks.len())?;
        // All programs are checked before any starts.
        let (mut first, mut programs) = (0, Vec::new());
        for (program, app_number) in launch.programs.iter().zip(0..) {
            let range = first..first + program.count.unwrap_or(0);
            first = range.end;
            if ranks.iter().any(|rank| range.contains(rank)) {
                programs.push((range, app_number, program, program::prepare(program, launch, size, ranks.len())?));
            }
        }
        let bindings = self.topology.bind(launch.binding, ranks.len());
        for (range, app_number, program, ready) in &programs {
            for (local_rank, &rank) in ranks.iter().enumerate().filter(|(_, rank)| range.contains(rank)) {
                let (process, processors) = (Name { job: launch.job, rank }, &bindings[local_rank][..]);
                let input = match launch.reader == Some(rank) {
                    true if self.root.is_some() && !io::stdin().is_terminal() => Input::Inherited,
                    true => Input::Forwarded,
                    false => Input::Empty,
                };
                let pass = Pass { address: self.address.clone(), process, secret: self.secret };
                let (tagging, ordinal) = (launch.tagging, launch.ordinal);
                let pid = program::rank_environment(&pass, local_rank).and_then(|environment| {
                    self.children.start(Start {
                        process,
                        program: ready,
                        environment,
                        processors,
                        input,
                        tagging,
                        ordinal,
                    })
                });
                started.push((rank, pid.map_err(|error| program::cannot_run(program, &error))?));
                self.seats.insert(process, Seat { app_number: *app_number, ..Seat::default() });
                if launch.report_bindings {
                    let place =
                        if processors.is_empty() { "not bound".into() } else { format!("bound to {processors:?}") };
                    self.host.report(Report::Warning(format!("rank {rank} on {} is {place}", local::host_name())));
                }
            }
        }
        Ok(())
    }

    fn reserve_descriptors(&self, new_ranks: usize) -> Result<(), Fault> {
        let ranks = (self.seats.values().filter(|seat| !seat.departed).count() + new_ranks) as u64;
        let needed = ranks * DESCRIPTORS_PER_RANK + SPARE_DESCRIPTORS;
        if let Some(limit) = rustix::process::getrlimit(Resource::Nofile).current.filter(|&limit| limit < needed) {
            let host = local::host_name();
            let text = format!(
                "{ranks} ranks on {host} need {needed} descriptors in the launcher, whose hard limit is {limit}"
            );
            return Err(Fault::new(text + "\n  raise it (ulimit -Hn), or use more hosts"));
        }
        // The kernel grows the table at once while there is one thread, but takes milliseconds once there are two.
        rustix::io::fcntl_dupfd_cloexec(&self.poller, needed as i32 - 1).ok();
        Ok(())
    }

    /// Greets a process that has said hello, once its job is known.
    fn welcome(&mut self, process: Name) {
        if let (Some(&Seat { link: Some(link), app_number, .. }), Some(welcome)) =
            (self.seats.get(&process), self.welcomes.get(&process.job))
        {
            let place = welcome.layout.ranks_on(self.host.id).position(|rank| rank == process.rank);
            let home_core = place.and_then(|place| self.topology.home(place, welcome.local_size as usize));
            self.links.send(
                link,
                &Reply::Welcome(Box::new(Welcome { app_number, home_core, ..welcome.clone() })),
                None,
            );
        }
    }

    pub(super) fn introduce(&mut self, link: usize, pid: i32, request: Request) -> io::Result<()> {
        let refusal = match request {
            Request::Hello { version, .. } if version != VERSION => {
                "the program and mpirun are of different versions of Weft"
            }
            Request::Hello { process, secret, .. } if secret == self.secret => return self.seat(link, pid, process),
            Request::Control(_) | Request::Resolve(_) => {
                let Some(root) = &mut self.root else { return Err(io::ErrorKind::InvalidData.into()) };
                if let Request::Resolve(name) = &request {
                    self.links.send(link, &Reply::Answer { ticket: 0, outcome: root.rendezvous.resolve(name) }, None);
                } else if let Request::Control(bytes) = &request {
                    self.callers += 1;
                    self.links.all[link].role = Role::Control(self.callers);
                    root.diagnosis.on_control(&mut root.supervisor, self.callers, bytes);
                }
                return Ok(());
            }
            _ => "the job's secret is missing or wrong",
        };
        self.links.send(link, &Reply::Refused(refusal.to_owned()), None);
        Ok(())
    }

    fn seat(&mut self, link: usize, pid: i32, process: Name) -> io::Result<()> {
        if self.guest_job == Some(process.job) && !self.seats.contains_key(&process) {
            self.seats.insert(process, Seat { guest: true, ..Seat::default() });
            self.host.report(Report::Arrived(process));
        }
        // A wrapper may run one program after another, and the first one's end may still be unread.
        self.drain_rank(process);
        // A child that the first one forked may still hold its link open.
        if let Some(&Seat { link: Some(held), pid: holder, .. }) = self.seats.get(&process)
            && Pid::from_raw(holder).is_some_and(|holder| rustix::process::test_kill_process(holder).is_err())
        {
            self.close(held, &io::ErrorKind::UnexpectedEof.into());
        }
        let lifeline = self.links.all[link].channel.take_file().ok();
        match self.seats.get_mut(&process) {
            Some(seat) if seat.link.is_some() => self.links.send(link, &Reply::Taken, None),
            Some(seat) if !seat.departed && seat.stage != Stage::Active => {
                (seat.link, seat.pid, seat.lifeline) = (Some(link), pid, lifeline);
                self.links.all[link].role = Role::Rank(process);
                self.host.attach(process);
                self.welcome(process);
            }
            _ => self.links.send(link, &Reply::Refused("that rank has ended, or is not on this host".into()), None),
        }
        Ok(())
    }

    fn drain_rank(&mut self, process: Name) {
        if let Some(link) = self.seats.get(&process).and_then(|seat| seat.link) {
            self.drain_link(link);
        }
    }

    pub(super) fn serve(&mut self, link: usize, process: Name, request: Request) -> io::Result<()> {
        match request {
            Request::Publish(card) => self.host.publish(process, card),
            Request::Share(id) => match self.links.all[link].channel.take_file() {
                Ok(file) => self.host.share(process, id, Some(file)),
                Err(error) => self.give_up("keep a rank's shared memory", &error),
            },
            Request::Withdraw(id) => self.host.share(process, id, None),
            Request::Ask { ticket, question } => self.host.ask(Asker { host: self.host.id, process, ticket }, question),
            Request::Active(active) => {
                if let Some(seat) = self.seats.get_mut(&process) {
                    seat.stage = if active { Stage::Active } else { Stage::Finalized };
                    self.host.report(Report::Active { process, pid: seat.pid, active });
                }
            }
            Request::Note(note) => {
                self.host.report(Report::Note { process, waiting: self.host.waiting(process), note })
            }
            Request::Bell => {
                let bell = self.links.all[link].channel.take_file().ok();
                self.seats.entry(process).and_modify(|seat| seat.bell = bell);
            }
            Request::Warn(text) => self.host.report(Report::Warning(text)),
            Request::Abort { status, text } => {
                self.children.drain(process, self.now);
                self.report_after_output(Report::Aborted {
                    process,
                    fault: Fault { status: weft_bootstrap::exit_status(status), text },
                });
            }
            Request::Bridge(root) => {
                let socket = self.links.all[link].channel.take_file()?;
                let bridge = self.add_server(Channel::new(socket), Role::Bridge)?;
                self.routes.learn(bridge, [root]);
            }
            Request::Depend { job, depends } => self.host.depend_on(job, depends),
            Request::Leaving => self.depart(process, Ending::Unseen),
            Request::Hello { .. } | Request::Control(_) | Request::Resolve(_) => {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
        Ok(())
    }

    pub(super) fn pass_note(&mut self, to: Name, note: Vec<u8>) -> io::Result<()> {
        self.reply(to, &Reply::Note(note), None);
        self.links.flush(&self.poller)?;
        if let Some(bell) = self.seats.get(&to).and_then(|seat| seat.bell.as_ref()) {
            rustix::io::write(bell, &1u64.to_ne_bytes()).ok();
        }
        Ok(())
    }

    /// Drops all that is kept for a job that has ended.
    pub(super) fn forget_ranks(&mut self, job: u32) {
        self.seats.retain(|process, _| process.job != job);
        self.welcomes.remove(&job);
    }

    pub(super) fn rank_hung_up(&mut self, process: Name) {
        let Some(seat) = self.seats.get_mut(&process) else { return };
        seat.link = None;
        if seat.guest && !self.welcomes.contains_key(&process.job) {
            self.host
                .report(Report::Failed(Fault::new(format!("rank {} ended while the job was starting", process.rank))));
        } else if seat.guest {
            self.depart(process, Ending::Unseen);
        } else if seat.stage == Stage::Active {
            self.vanished.push_back((self.now + WRAPPER_DELAY, process));
        }
    }

    pub(super) fn reap(&mut self) -> io::Result<()> {
        while let Some((pid, ending)) = spawn::reap() {
            match self.children.reaped(pid, self.now) {
                Some(process) => {
                    self.drain_rank(process);
                    self.depart(process, ending);
                }
                None => self.agent_exited(pid, ending)?,
            }
        }
        Ok(())
    }

    pub(super) fn depart_vanished(&mut self, now: Instant) {
        while let Some((_, process)) = self.vanished.pop_front_if(|(at, _)| *at <= now) {
            self.children.drain(process, now);
            self.depart(process, Ending::Unseen);
        }
    }

    fn depart(&mut self, process: Name, how: Ending) {
        let Some(seat) = self.seats.get_mut(&process).filter(|seat| !seat.departed) else { return };
        (seat.departed, seat.lifeline, seat.bell) = (true, None, None);
        let exit = Exit { how, stage: seat.stage };
        self.report_after_output(Report::Exited { process, exit });
        self.host.depart(process);
    }

    pub(super) fn report_after_output(&mut self, report: Report) {
        self.children.reports.drain(..).chain([report]).for_each(|report| self.host.report(report));
    }

    /// Signals each rank's process group, and an MPI process that has left its group. A guest's signals are its own
    /// launcher's to give, but for the last.
    pub(super) fn signal_ranks(&self, signal: i32) {
        self.children.signal(signal, |_| true);
        for seat in self.seats.values().filter(|seat| seat.link.is_some() && !seat.departed) {
            let group = rustix::process::getpgid(Pid::from_raw(seat.pid));
            let reached = group.is_ok_and(|group| self.children.has_group(group.as_raw_nonzero().get()));
            if !reached && (!seat.guest || signal == libc::SIGKILL) {
                spawn::send_signal(seat.pid, signal);
            }
        }
    }
}
