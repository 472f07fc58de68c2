//! A program that runs without a launcher, as a job of one rank. It serves itself until it spawns or uses a port;
//! then it starts a job server and hands over what it has published.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use weft_plugin_api::Error;

use crate::channel::Channel;
use crate::client::{self, Client};
use crate::guest::{self, Charter, Founded};
use crate::layout::Layout;
use crate::wire::{Answer, Name, Secret, Service, Welcome, random_id};
use crate::{Bootstrap, Gathered, HostId, Job, Members, ProcessName, Result, Ticket, cores, failed, local};

pub struct Single {
    mpirun: PathBuf,
    /// Its link exists from the start, so that the descriptor never changes.
    client: Client,
    alone: RefCell<Option<Alone>>,
}

/// What a server would hold.
struct Alone {
    servers_end: UnixStream,
    card: Vec<u8>,
    files: BTreeMap<u64, OwnedFd>,
    warnings: BTreeSet<String>,
    active: bool,
}

impl Single {
    pub fn new(mpirun: &Path) -> Result<Self> {
        let make = || {
            let (own_end, servers_end) = UnixStream::pair()?;
            let welcome = Welcome {
                layout: Layout::new(&[random_id()]),
                host_name: local::host_name(),
                local_size: 1,
                crowded: false,
                home_core: None,
                app_number: 0,
                universe_size: cores::usable(),
                parent: None,
            };
            let me = Name { job: random_id(), rank: 0 };
            let client = Client::new(Channel::new(own_end), me, Secret::random(), welcome)?;
            let (card, files, warnings) = Default::default();
            let alone = RefCell::new(Some(Alone { servers_end, card, files, warnings, active: false }));
            io::Result::Ok(Self { mpirun: mpirun.to_owned(), client, alone })
        };
        make().map_err(failed("start as a job of one rank"))
    }

    /// Does `act` if there is no server yet, and otherwise `ask`.
    fn either<T>(&self, act: impl FnOnce(&mut Alone) -> T, ask: impl FnOnce(&Client) -> T) -> T {
        let acted = self.alone.borrow_mut().as_mut().map(act);
        acted.unwrap_or_else(|| ask(&self.client))
    }

    fn served(&self) -> Result<&Client> {
        const START: &str = "start a job server";
        let mut state = self.alone.borrow_mut();
        if let Some(alone) = &*state {
            let link = alone.servers_end.try_clone();
            link.and_then(|link| guest::start_server(&self.mpirun, link)).map_err(failed(START))?;
        }
        let Some(Alone { servers_end, card, files, active, .. }) = state.take() else { return Ok(&self.client) };
        drop(servers_end);
        let &Job { me, host, secret, .. } = self.job();
        let join = |channel: &mut Channel| {
            channel.send(&Charter::Root { job: me.job, size: 1, host, secret: Secret(secret) }, None)?;
            channel.receive::<Founded>()?;
            client::greet(channel, me.into(), Secret(secret), None)
        };
        self.client.with_channel(join).map_err(failed(START))?;
        self.client.set_active(active)?;
        self.client.publish(&card)?;
        files.iter().try_for_each(|(&id, file)| self.client.share(id, file.as_fd()))?;
        Ok(&self.client)
    }

    /// The client, for a question about another process.
    fn about(&self, process: ProcessName) -> Result<&Client> {
        if process != self.job().me && self.alone.borrow().is_some() {
            return Err(Error::new(format!(
                "rank {} of job {} is not connected to this one",
                process.rank, process.job
            )));
        }
        Ok(&self.client)
    }
}

impl Bootstrap for Single {
    fn job(&self) -> &Job {
        self.client.job()
    }

    fn host_of(&self, process: ProcessName) -> Result<HostId> {
        self.about(process)?.host_of(process)
    }

    fn publish(&self, card: &[u8]) -> Result<()> {
        let keep = |alone: &mut Alone| {
            alone.card = card.to_vec();
            Ok(())
        };
        self.either(keep, |client| client.publish(card))
    }

    fn lookup(&self, owner: ProcessName) -> Result<Vec<u8>> {
        self.about(owner)?;
        self.either(|alone| Ok(alone.card.clone()), |client| client.lookup(owner))
    }

    fn share(&self, id: u64, file: BorrowedFd<'_>) -> Result<()> {
        let keep = |alone: &mut Alone| {
            alone.files.insert(id, file.try_clone_to_owned().map_err(failed("share memory"))?);
            Ok(())
        };
        self.either(keep, |client| client.share(id, file))
    }

    fn withdraw(&self, id: u64) -> Result<()> {
        let forget = |alone: &mut Alone| {
            alone.files.remove(&id);
            Ok(())
        };
        self.either(forget, |client| client.withdraw(id))
    }

    fn fetch(&self, owner: ProcessName, id: u64) -> Result<Option<OwnedFd>> {
        self.about(owner)?;
        let copy = |alone: &mut Alone| alone.files.get(&id).map(OwnedFd::try_clone).transpose();
        self.either(|alone| copy(alone).map_err(failed("open shared memory")), |client| client.fetch(owner, id))
    }

    fn start_exchange(&self, key: &str, members: Members<'_>, value: &[u8]) -> Result<Ticket> {
        if let Members::Listed(names) = members {
            names.iter().try_for_each(|&name| self.about(name).map(drop))?;
        }
        self.client.start_exchange(key, members, value)
    }

    fn test_exchange(&self, ticket: Ticket) -> Result<Option<Gathered>> {
        self.client.test_exchange(ticket)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.client.descriptor()
    }

    fn set_active(&self, active: bool) -> Result<()> {
        let keep = |alone: &mut Alone| {
            alone.active = active;
            Ok(())
        };
        self.either(keep, |client| client.set_active(active))
    }

    fn warn(&self, text: &str) {
        let print = |alone: &mut Alone| {
            if alone.warnings.insert(text.to_owned()) {
                crate::print_message(text);
            }
        };
        self.either(print, |client| client.warn(text));
    }

    fn abort(&self, status: i32, text: &str) -> ! {
        if self.alone.try_borrow().is_ok_and(|alone| alone.is_none()) {
            self.client.abort(status, text);
        }
        crate::flush_c_streams();
        crate::print_message(text);
        crate::exit_now(status)
    }

    fn send_note(&self, note: &[u8]) -> Result<()> {
        self.either(|_| Ok(()), |client| client.send_note(note))
    }

    fn take_note(&self) -> Option<Vec<u8>> {
        self.either(|_| None, Client::take_note)
    }

    fn ring_for_notes(&self, bell: BorrowedFd<'_>) -> Result<()> {
        self.either(|_| Ok(()), |client| client.ring_for_notes(bell))
    }

    fn note_descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.client.note_descriptor().filter(|_| self.alone.borrow().is_none())
    }

    fn start_service(&self, service: Service) -> Result<Ticket> {
        self.served()?.start_service(service)
    }

    fn test_service(&self, ticket: Ticket) -> Result<Option<Answer>> {
        self.client.test_service(ticket)
    }

    fn depend_on(&self, job: u32, depends: bool) -> Result<()> {
        self.served()?.depend_on(job, depends)
    }

    fn bridge(&self, root: HostId, socket: OwnedFd) -> Result<()> {
        self.served()?.bridge(root, socket)
    }
}
