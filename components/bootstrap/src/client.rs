//! The link to this host's job server. Every way of launching ends up here.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use weft_plugin_api::Error;

use crate::channel::{Channel, Wait};
use crate::layout::{Layout, Roster};
use crate::local::{self, PASS_VARIABLE, Pass};
use crate::wire::{Answer, Name, Outcome, Question, Reply, Request, Secret, Service, Topic, VERSION, Welcome};
use crate::{Bootstrap, Gathered, HostId, Job, Members, ProcessName, Result, Ticket, failed, lifeline};

const TALK: &str = "talk to the job's launcher";

pub struct Client {
    job: Job,
    layout: Layout,
    other_layouts: RefCell<BTreeMap<u32, Layout>>,
    /// A second descriptor of the link, which can be lent while the first is in use.
    socket: OwnedFd,
    inbox: RefCell<Inbox>,
    next_ticket: Cell<u64>,
    /// Tells a launcher that is not Weft's of an abort.
    pub take_leave: fn(Option<i32>),
    pub active: Arc<AtomicBool>,
}

/// The link, and what has been read from it ahead of its turn.
struct Inbox {
    channel: Channel,
    answers: BTreeMap<u64, Outcome>,
    notes: VecDeque<Vec<u8>>,
    stopped: bool,
}

impl Inbox {
    fn read(&mut self, wait: Wait) -> io::Result<bool> {
        let more = self.channel.fill(wait)?;
        while let Some(reply) = self.channel.take()? {
            match reply {
                Reply::Answer { ticket, outcome } => drop(self.answers.insert(ticket, outcome)),
                Reply::Note(note) => self.notes.push_back(note),
                Reply::Stopped => self.stopped = true,
                Reply::Refused(why) => return Err(io::Error::other(why)),
                Reply::Welcome(_) | Reply::Taken => {}
            }
        }
        Ok(more)
    }

    fn drain(&mut self) -> io::Result<()> {
        while self.read(Wait::No)? {}
        Ok(())
    }
}

/// Claims a rank. Gives `None` if another process holds it.
pub fn greet(
    channel: &mut Channel,
    process: Name,
    secret: Secret,
    lifeline: Option<OwnedFd>,
) -> io::Result<Option<Welcome>> {
    channel.send(&Request::Hello { version: VERSION, process, secret }, lifeline)?;
    match channel.receive()? {
        Reply::Welcome(welcome) => Ok(Some(*welcome)),
        Reply::Taken => Ok(None),
        Reply::Refused(why) => Err(io::Error::other(why)),
        _ => Err(io::Error::other("the job ended before this rank had joined it")),
    }
}

impl Client {
    /// Joins the job that Weft's launcher started. Gives `None` in a program that one of its ranks has run.
    pub fn with_pass(pass: &str) -> Result<Option<Self>> {
        let damaged = || Error::new(format!("{PASS_VARIABLE} is damaged; only mpirun should set it"));
        let Pass { address, process, secret } = Pass::from_text(pass).ok_or_else(damaged)?;
        let join = || {
            let mut channel = Channel::new(local::call(&address)?);
            let (reading_end, writing_end) = io::pipe()?;
            let Some(welcome) = greet(&mut channel, process, secret, Some(writing_end.into()))? else {
                return Ok(None);
            };
            lifeline::arm(reading_end.as_fd(), std::process::id() as libc::pid_t)?;
            // It must stay open for as long as the process lives.
            std::mem::forget(reading_end);
            Self::new(channel, process, secret, welcome).map(Some)
        };
        join().map_err(failed(&format!("join the job that {PASS_VARIABLE} names, as rank {}", process.rank)))
    }

    pub fn new(channel: Channel, me: Name, secret: Secret, welcome: Welcome) -> io::Result<Self> {
        let Welcome { layout, host_name, local_size, crowded, home_core, app_number, universe_size, parent } = welcome;
        let host = layout.host_of(me.rank).ok_or(io::ErrorKind::InvalidData)?;
        let (me, size, secret) = (me.into(), layout.size(), secret.0);
        Ok(Self {
            job: Job {
                me,
                size,
                host,
                host_name,
                local_size,
                crowded,
                home_core,
                app_number,
                universe_size,
                secret,
                parent,
            },
            layout,
            other_layouts: RefCell::default(),
            socket: channel.input().try_clone_to_owned()?,
            inbox: RefCell::new(Inbox { channel, answers: BTreeMap::new(), notes: VecDeque::new(), stopped: false }),
            next_ticket: Cell::new(0),
            take_leave: |_| {},
            active: Arc::default(),
        })
    }

    /// Talks over the link directly, before anything has been asked on it.
    pub fn with_channel<T>(&self, talk: impl FnOnce(&mut Channel) -> T) -> T {
        talk(&mut self.inbox.borrow_mut().channel)
    }

    /// Takes a ticket that is answered at once, without the server.
    pub fn answer_myself(&self, answer: Answer) -> Ticket {
        let ticket = self.new_ticket();
        self.inbox.borrow_mut().answers.insert(ticket, Ok(answer));
        Ticket(ticket)
    }

    fn new_ticket(&self) -> u64 {
        self.next_ticket.replace(self.next_ticket.get() + 1)
    }

    fn send(&self, request: &Request, file: Option<OwnedFd>) -> Result<()> {
        self.inbox.borrow_mut().channel.send(request, file).map_err(failed(TALK))
    }

    fn start(&self, question: Question) -> Result<Ticket> {
        let ticket = self.new_ticket();
        self.send(&Request::Ask { ticket, question }, None)?;
        Ok(Ticket(ticket))
    }

    fn test(&self, Ticket(ticket): Ticket) -> Result<Option<Answer>> {
        let mut inbox = self.inbox.borrow_mut();
        while !inbox.answers.contains_key(&ticket) && inbox.read(Wait::No).map_err(failed(TALK))? {}
        inbox.answers.remove(&ticket).transpose().map_err(Error::new)
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        let Ticket(ticket) = self.start(question)?;
        let mut inbox = self.inbox.borrow_mut();
        loop {
            if let Some(outcome) = inbox.answers.remove(&ticket) {
                return outcome.map_err(Error::new);
            }
            inbox.read(Wait::Yes).map_err(failed(TALK))?;
        }
    }
}

fn unexpected() -> Error {
    Error::new("the job's launcher answered another question than it was asked")
}

impl Bootstrap for Client {
    fn job(&self) -> &Job {
        &self.job
    }

    fn host_of(&self, ProcessName { job, rank }: ProcessName) -> Result<HostId> {
        let host = if job == self.job.me.job {
            self.layout.host_of(rank)
        } else {
            let mut layouts = self.other_layouts.borrow_mut();
            if let std::collections::btree_map::Entry::Vacant(entry) = layouts.entry(job) {
                let Answer::Layout(layout) = self.ask(Question::Layout { job })? else { return Err(unexpected()) };
                entry.insert(layout);
            }
            layouts[&job].host_of(rank)
        };
        host.ok_or_else(|| Error::new(format!("job {job} has no rank {rank}")))
    }

    fn publish(&self, card: &[u8]) -> Result<()> {
        self.send(&Request::Publish(card.to_vec()), None)
    }

    fn lookup(&self, owner: ProcessName) -> Result<Vec<u8>> {
        let Answer::Bytes(card) = self.ask(Question::Card(owner.into()))? else { return Err(unexpected()) };
        Ok(card)
    }

    fn share(&self, id: u64, file: BorrowedFd<'_>) -> Result<()> {
        self.send(&Request::Share(id), Some(file.try_clone_to_owned().map_err(failed("share memory"))?))
    }

    fn withdraw(&self, id: u64) -> Result<()> {
        self.send(&Request::Withdraw(id), None)
    }

    fn fetch(&self, owner: ProcessName, id: u64) -> Result<Option<OwnedFd>> {
        match self.ask(Question::File { owner: owner.into(), id })? {
            Answer::File => self.with_channel(Channel::take_file).map(Some).map_err(failed("receive shared memory")),
            Answer::Withdrawn => Ok(None),
            _ => Err(unexpected()),
        }
    }

    fn start_exchange(&self, key: &str, members: Members<'_>, value: &[u8]) -> Result<Ticket> {
        let members = match members {
            Members::WholeJob => Roster::whole(self.job.me.job, self.job.size),
            Members::Listed(names) => names.iter().map(|&name| name.into()).collect(),
        };
        let index = members.index_of(self.job.me.into());
        let index = index.ok_or_else(|| Error::new("a process can only meet a group that it belongs to"))?;
        if members.size() == 1 {
            let gathered = Gathered { nonce: crate::wire::random_number(), runs: vec![(1, value.to_vec())] };
            return Ok(self.answer_myself(Answer::Gathered(gathered)));
        }
        self.start(Question::Exchange { topic: Topic { key: key.to_owned(), members }, index, value: value.to_vec() })
    }

    fn test_exchange(&self, ticket: Ticket) -> Result<Option<Gathered>> {
        match self.test(ticket)? {
            Some(Answer::Gathered(gathered)) => Ok(Some(gathered)),
            Some(_) => Err(unexpected()),
            None => Ok(None),
        }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.socket.as_fd())
    }

    fn set_active(&self, active: bool) -> Result<()> {
        self.active.store(active, Ordering::Relaxed);
        self.send(&Request::Active(active), None)
    }

    fn warn(&self, text: &str) {
        if self.send(&Request::Warn(text.to_owned()), None).is_err() {
            crate::print_message(text);
        }
    }

    fn abort(&self, status: i32, text: &str) -> ! {
        crate::flush_c_streams();
        // Waiting until the cause is on record keeps a peer's complaint about this exit from being taken for it.
        let reported = self.inbox.try_borrow_mut().is_ok_and(|mut inbox| {
            let sent = inbox.channel.send(&Request::Abort { status, text: text.to_owned() }, None);
            while sent.is_ok() && !inbox.stopped && inbox.read(Wait::Yes).is_ok() {}
            inbox.stopped
        });
        if !reported {
            crate::print_message(text);
        }
        (self.take_leave)(Some(status));
        crate::exit_now(status)
    }

    fn send_note(&self, note: &[u8]) -> Result<()> {
        self.send(&Request::Note(note.to_vec()), None)
    }

    fn take_note(&self) -> Option<Vec<u8>> {
        let mut inbox = self.inbox.borrow_mut();
        // A broken link brings no more notes, and the next request reports it.
        inbox.drain().ok();
        inbox.notes.pop_front()
    }

    fn ring_for_notes(&self, bell: BorrowedFd<'_>) -> Result<()> {
        self.send(&Request::Bell, Some(bell.try_clone_to_owned().map_err(failed(TALK))?))
    }

    fn note_descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.descriptor()
    }

    fn start_service(&self, service: Service) -> Result<Ticket> {
        self.start(Question::Service(service))
    }

    fn test_service(&self, ticket: Ticket) -> Result<Option<Answer>> {
        self.test(ticket)
    }

    fn depend_on(&self, job: u32, depends: bool) -> Result<()> {
        self.send(&Request::Depend { job, depends }, None)
    }

    fn bridge(&self, root: HostId, socket: OwnedFd) -> Result<()> {
        self.send(&Request::Bridge(root), Some(socket))
    }
}
