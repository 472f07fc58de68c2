//! A job server's loop: it waits for events, hands them to the state machines, and does what they ask.

mod agents;
mod children;
mod console;
mod links;
mod peers;
mod poller;
mod program;
mod ranks;
mod spawn;
pub mod start;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use slab::Slab;
use weft_bootstrap::channel::{Channel, Wait};
use weft_bootstrap::wire::{Name, Reply, Secret, Welcome};
use weft_bootstrap::{HostId, local};

use self::children::Children;
use self::console::{Printed, Printer, Reader};
use self::links::{Links, Role};
use self::peers::Visitor;
use self::poller::{Poller, READ, Signals, Source};
use crate::host::routes::Routes;
use crate::host::{self, Host};
use crate::message::{Assignment, Fault, Frame, Message, Order, Report, mark};
use crate::plan::binding::Topology;
use crate::root::{self, Root, signal_name};

/// At a job's end, how long to wait for what is still open: the output of processes that ranks have left behind,
/// agents, and, if the user wants the end, a slow reader.
const LINGER: Duration = Duration::from_millis(500);

/// How far this host is from its end.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    Stopping { kill_at: Option<Instant> },
    Lingering { until: Instant },
    Finished,
}

struct Server {
    host: Host,
    root: Option<Root>,
    /// Messages for this server.
    mail: VecDeque<Message>,
    phase: Phase,
    now: Instant,
    poller: Poller,
    signals: Signals,
    links: Links,
    secret: Secret,

    listener: UnixListener,
    address: String,
    topology: Topology,
    children: Children,
    reading_output: bool,
    seats: BTreeMap<Name, ranks::Seat>,
    welcomes: HashMap<u32, Welcome>,
    /// Ranks whose MPI process is gone without finalizing, and until when their exit is waited for.
    vanished: VecDeque<(Instant, Name)>,
    /// The job that another launcher has started, if this server is here for it.
    guest_job: Option<u32>,

    routes: Routes,
    heartbeat_timeout: Option<Duration>,
    next_beat: Option<Instant>,
    /// The root has suspended the job, and itself.
    suspended: bool,
    /// The link without which this server has no purpose has closed.
    abandoned: bool,

    door: Option<peers::Door>,
    callers: u64,
    envoys: Slab<agents::Envoy>,
    printer: Printer,
    reader: Reader,
    /// When a root that is done stops waiting.
    leave_at: Option<Instant>,
}

impl Server {
    fn new(
        Assignment { host, root, secret, heartbeat_timeout }: Assignment,
        listener: UnixListener,
    ) -> io::Result<Self> {
        use std::os::linux::net::SocketAddrExt;
        spawn::raise_descriptor_limit();
        let (poller, signals) = (Poller::new()?, Signals::catch()?);
        listener.set_nonblocking(true)?;
        poller.watch(&signals.0, Source::Signals, 0, READ)?;
        poller.watch(&listener, Source::Listener, 0, READ)?;
        let address =
            String::from_utf8_lossy(listener.local_addr()?.as_abstract_name().unwrap_or_default()).into_owned();
        let (mut host, topology) = (Host::new(host, root), Topology::read());
        host.report(Report::Ready { name: local::host_name(), shape: topology.shape() });
        Ok(Self {
            host,
            root: None,
            mail: VecDeque::new(),
            phase: Phase::Serving,
            now: Instant::now(),
            poller,
            signals,
            links: Links::default(),
            secret,
            listener,
            address,
            topology,
            children: Children::new()?,
            reading_output: false,
            seats: BTreeMap::new(),
            welcomes: HashMap::new(),
            vanished: VecDeque::new(),
            guest_job: None,
            routes: Routes::default(),
            heartbeat_timeout,
            next_beat: None,
            suspended: false,
            abandoned: false,
            door: None,
            callers: 0,
            envoys: Slab::new(),
            printer: Printer::default(),
            reader: Reader::default(),
            leave_at: None,
        })
    }

    /// Gives the job's status.
    fn run(mut self) -> io::Result<u8> {
        loop {
            self.deliver()?;
            self.advance();
            if self.deliver()? {
                continue;
            }
            self.links.flush(&self.poller)?;
            if let Some(status) = self.outcome() {
                return Ok(status);
            }
            if self.reading_output == self.children.is_paused() {
                self.reading_output = !self.reading_output;
                match self.reading_output {
                    true => self.poller.watch(&self.children.outputs, Source::Outputs, 0, READ)?,
                    false => self.poller.forget(&self.children.outputs),
                }
            }
            let events = self.poller.wait(self.deadline().map(|at| at.saturating_duration_since(Instant::now())))?;
            self.now = Instant::now();
            self.root.iter_mut().for_each(|root| root.supervisor.set_time(self.now));
            events.into_iter().try_for_each(|(source, index)| self.handle(source, index))?;
        }
    }

    fn outcome(&mut self) -> Option<u8> {
        if self.abandoned {
            return Some(u8::from(self.phase != Phase::Finished));
        }
        let supervisor = &self.root.as_ref().filter(|root| root.supervisor.is_done())?.supervisor;
        let late = *self.leave_at.get_or_insert(self.now + LINGER) <= self.now;
        let printed = self.printer.is_idle() || late && supervisor.impatient;
        (printed && (late || self.envoys.is_empty())).then(|| supervisor.status())
    }

    fn deadline(&self) -> Option<Instant> {
        let phase = match self.phase {
            Phase::Stopping { kill_at } => kill_at,
            Phase::Lingering { until } => Some(until),
            Phase::Serving | Phase::Finished => None,
        };
        let root = self.root.as_ref().and_then(Root::deadline);
        let vanished = self.vanished.front().map(|&(at, _)| at);
        let leave = self.leave_at.filter(|&at| at > self.now);
        let own = [phase, root, vanished, leave, self.next_beat, self.reader.due, self.children.deadline()];
        own.into_iter().chain(self.envoys.iter().map(|(_, envoy)| envoy.due)).flatten().min()
    }

    /// Does what is due.
    fn advance(&mut self) {
        let now = self.now;
        self.children.advance(now);
        self.depart_vanished(now);
        self.dismiss_overdue_agents();
        if self.next_beat.is_some_and(|at| at <= now) {
            self.beat();
        }
        if self.reader.due.is_some_and(|at| at <= now) {
            self.read_input();
        }
        match self.phase {
            Phase::Stopping { kill_at: Some(at) } if at <= now => {
                self.signal_ranks(libc::SIGKILL);
                self.phase = Phase::Stopping { kill_at: None };
            }
            Phase::Lingering { until } if until <= now || self.children.is_empty() => {
                self.children.clear(now);
                self.report_after_output(Report::Finished);
                self.phase = Phase::Finished;
            }
            _ => {}
        }
        self.root.iter_mut().for_each(|root| root.advance(now));
    }

    fn handle(&mut self, source: Source, index: usize) -> io::Result<()> {
        match source {
            Source::Signals => {
                while let Some(signal) = self.signals.take() {
                    self.on_signal(signal)?;
                }
            }
            Source::Listener => match self.listener.accept() {
                Ok((socket, _)) => {
                    if let Ok(pid) = local::own_peer(&socket) {
                        let link = self.links.add(
                            Channel::new(socket),
                            Role::Stranger { pid, founder: false },
                            &self.poller,
                        )?;
                        self.read_link(link);
                    }
                }
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::ConnectionAborted) => {}
                Err(error) => {
                    self.poller.forget(&self.listener);
                    self.give_up("accept a rank's connection", &error);
                }
            },
            Source::Door => self.answer_door()?,
            Source::Outputs | Source::Stream => self.children.read_ready(self.now)?,
            Source::Printed => self.printer.take_printed().into_iter().for_each(|printed| self.on_printed(printed)),
            Source::Stdin => self.read_input(),
            Source::Feed => self.children.write_input(&self.poller)?,
            Source::Link => _ = self.read_link(index),
            Source::Agent => self.listen_to_agent(index),
        }
        Ok(())
    }

    fn give_up(&mut self, doing: &str, error: &io::Error) {
        self.host.report(Report::Failed(Fault::new(format!(
            "the launcher on {} cannot {doing}: {error}",
            local::host_name()
        ))));
    }

    fn on_signal(&mut self, signal: i32) -> io::Result<()> {
        match (signal, &mut self.root) {
            (libc::SIGCHLD, _) => self.reap()?,
            // Another launcher's signals are meant for its ranks, and reach them without us.
            _ if self.guest_job.is_some() => {}
            (libc::SIGTTIN, _) => {}
            (libc::SIGHUP | libc::SIGINT | libc::SIGQUIT | libc::SIGTERM, Some(root)) => {
                root.supervisor.interrupt(signal)
            }
            (libc::SIGHUP | libc::SIGINT | libc::SIGQUIT | libc::SIGTERM, None) => {
                let text = format!("the job server on {} got {}", local::host_name(), signal_name(signal));
                self.host.report(Report::Failed(Fault { status: 128 + signal as u8, text }));
            }
            (libc::SIGTSTP, Some(root)) => {
                root.supervisor.order_all(&Order::Signal(libc::SIGSTOP));
                self.deliver()?;
                self.links.flush(&self.poller)?;
                spawn::send_signal(std::process::id() as i32, libc::SIGSTOP);
            }
            (_, Some(root)) => root.supervisor.order_all(&Order::Signal(signal)),
            (_, None) => self.signal_ranks(signal),
        }
        Ok(())
    }

    fn on_printed(&mut self, Printed { from, count, outcome }: Printed) {
        if let Some(host) = from {
            self.post(host, Message::Order(Order::Printed(count)));
        }
        if let (Err(error), Some(root)) = (outcome, &mut self.root) {
            root.supervisor.lose_output(match error.kind() {
                // As any command ends before `head`.
                io::ErrorKind::BrokenPipe => Fault { status: 128 + libc::SIGPIPE as u8, text: String::new() },
                _ => Fault::new(format!("cannot write the job's output: {error}")),
            });
        }
    }

    fn read_input(&mut self) {
        if let Some((host, piece)) = self.reader.read(&self.poller, self.now) {
            self.post(host, Message::Order(Order::Input(piece)));
        }
    }

    /// Reads once, acts on each whole message, and tells whether there may be more.
    fn read_link(&mut self, index: usize) -> bool {
        self.links.touch(index);
        let Some(link) = self.links.all.get_mut(index) else { return false };
        let read = link.channel.fill(Wait::No).and_then(|more| {
            self.links.all[index].silence *= u32::from(!more);
            while self.take_message(index)? {}
            Ok(more)
        });
        read.unwrap_or_else(|error| {
            self.close(index, &error);
            false
        })
    }

    fn drain_link(&mut self, index: usize) {
        while self.read_link(index) {}
    }

    fn take_message(&mut self, index: usize) -> io::Result<bool> {
        let Some(links::Link { channel, role, .. }) = self.links.all.get_mut(index) else { return Ok(false) };
        let acted = match *role {
            Role::Stranger { pid, .. } => channel.take()?.map(|request| self.introduce(index, pid, request)),
            Role::Control(_) => channel.take()?.map(|request| self.introduce(index, 0, request)),
            Role::Rank(process) => channel.take()?.map(|request| self.serve(index, process, request)),
            Role::Caller(_) => channel.take()?.map(|knock| self.admit(index, knock)),
            Role::Login(host) => channel.skip_past(&mark()).then(|| self.promote(index, Role::Branch(host))).map(Ok),
            Role::Branch(_) | Role::Root | Role::Bridge => channel.take()?.map(|frame| self.hear(index, frame)).map(Ok),
        };
        Ok(acted.transpose()?.is_some())
    }

    fn close(&mut self, link: usize, error: &io::Error) {
        let role = self.links.remove(link, &self.poller);
        match role {
            Some(Role::Rank(process)) => return self.rank_hung_up(process),
            Some(Role::Root | Role::Stranger { founder: true, .. }) => self.abandoned = true,
            Some(Role::Login(_) | Role::Branch(_) | Role::Bridge) => {}
            _ => return,
        }
        // The routes go first, since a host that has one is not yet lost; the cause goes before the news of it.
        let hosts = self.routes.forget(link, |_| true);
        if let Some(Role::Login(host) | Role::Branch(host)) = role {
            self.branch_lost(host, error);
        }
        self.lose(link, hosts);
    }

    fn post(&mut self, to: HostId, message: Message) {
        match self.routes.link_to(to) {
            _ if to == self.host.id => self.mail.push_back(message),
            Some(link) => self.links.send(link, &Frame::Post { to, message }, None),
            None => self.host.lose(&[to]),
        }
    }

    /// Runs the state machines until they have nothing left to say, and tells whether they had anything.
    fn deliver(&mut self) -> io::Result<bool> {
        let mut any = false;
        loop {
            self.children.reports.drain(..).for_each(|report| self.host.report(report));
            let of_host = std::mem::take(&mut self.host.effects);
            let of_root =
                self.root.as_mut().map(|root| std::mem::take(&mut root.supervisor.effects)).unwrap_or_default();
            if of_host.is_empty() && of_root.is_empty() && self.mail.is_empty() {
                return Ok(any);
            }
            any = true;
            for effect in of_host {
                match effect {
                    host::Effect::Send { to, message } => self.post(to, message),
                    host::Effect::Reply { to, reply, file } => self.reply(to, &reply, file),
                }
            }
            of_root.into_iter().try_for_each(|effect| self.perform(effect))?;
            while let Some(message) = self.mail.pop_front() {
                match message {
                    Message::Order(order) => self.obey(order)?,
                    Message::Report { from, report } => self.on_report(from, report),
                }
            }
        }
    }

    fn reply(&mut self, to: Name, reply: &Reply, file: Option<std::rc::Rc<std::os::fd::OwnedFd>>) {
        if let Some(link) = self.seats.get(&to).and_then(|seat| seat.link) {
            self.links.send(link, reply, file);
        }
    }

    fn on_report(&mut self, from: HostId, report: Report) {
        let finished = matches!(report, Report::Finished);
        if let Some(root) = &mut self.root {
            root.receive(from, report, &self.host.jobs);
        }
        // The root closes first, so that no reset can overtake the host's last words.
        if finished && let Some(link) = self.routes.link_to(from) {
            self.close(link, &io::ErrorKind::UnexpectedEof.into());
        }
    }

    fn perform(&mut self, effect: root::Effect) -> io::Result<()> {
        match effect {
            root::Effect::Order(host, order) => self.post(host, Message::Order(order)),
            root::Effect::Announce(record) => self.learn(&record, None),
            root::Effect::Forget(job) => self.forget(job, None),
            root::Effect::Contact(hosts) => self.contact(&hosts),
            // Another launcher kills us as soon as a rank aborts, so the cause must be out before that.
            root::Effect::Print { stream, bytes, from: None } if self.guest_job.is_some() && self.printer.is_idle() => {
                console::write_all(stream, &bytes).ok();
            }
            root::Effect::Print { stream, bytes, from } => self.printer.print(stream, bytes, from, &self.poller)?,
            root::Effect::ReadInput(host) => self.reader.want(host, &self.poller, self.now),
            root::Effect::OpenDoor(asker) => {
                let invitation =
                    self.invite(Visitor::Job).map_err(|error| format!("cannot listen on a TCP port: {error}"));
                if let Some(root) = &mut self.root {
                    root.door_opened(asker, invitation);
                }
            }
            root::Effect::ControlReply { caller, bytes } => {
                if let Some(link) = self.links.with_role(|role| role == Role::Control(caller)).pop() {
                    self.links.send(link, &Reply::Note(bytes), None);
                }
            }
        }
        Ok(())
    }

    fn obey(&mut self, order: Order) -> io::Result<()> {
        match order {
            Order::Launch(launch) => self.launch(&launch),
            Order::Cancel { job } => self.children.signal(libc::SIGKILL, |process| process.job == job),
            Order::Ask { asker, question } => self.host.ask(asker, question),
            Order::Answer { asker, outcome } => self.host.answer(asker, outcome),
            Order::Gathered { round, gathered } => self.host.gathered(round, &gathered),
            Order::Note { to, note } => self.pass_note(to, note)?,
            Order::Input(bytes) => self.children.give_input(bytes, &self.poller)?,
            Order::Printed(count) => self.children.printed(count),
            Order::Signal(signal) => {
                self.suspended = signal == libc::SIGSTOP && self.root.is_none();
                self.signal_ranks(signal);
            }
            Order::Stop { signal, grace } => {
                self.signal_ranks(signal);
                for link in self.links.with_role(|role| matches!(role, Role::Rank(_))) {
                    self.links.send(link, &Reply::Stopped, None);
                }
                if matches!(self.phase, Phase::Serving | Phase::Stopping { .. }) {
                    self.phase = Phase::Stopping { kill_at: Some(self.now + grace) };
                }
            }
            Order::Finish => {
                let stopping = matches!(self.phase, Phase::Stopping { .. });
                self.phase = Phase::Lingering { until: if stopping { self.now } else { self.now + LINGER } };
            }
        }
        Ok(())
    }
}
