//! A server's dealings with other servers: routing, news of jobs, heartbeats, and the root's door.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use socket2::{Domain, Socket, Type};
use weft_bootstrap::HostId;
use weft_bootstrap::channel::{Channel, FRAME_LIMIT};
use weft_bootstrap::door::{self, Knock};
use weft_bootstrap::wire::{Invitation, Secret};

use super::Server;
use super::links::Role;
use super::poller::{READ, Source};
use crate::message::{Assignment, Frame, JobRecord};

/// Heartbeats in one timeout. They are counted, not timed, so a server that was itself suspended blames nobody.
const BEATS: u32 = 4;
/// Until a caller has shown a secret, it gets only so many bytes, and only so many are kept.
const KNOCK_LIMIT: usize = 1024;
const MOST_CALLERS: usize = 512;

pub struct Door {
    listener: TcpListener,
    /// A port's name is handed around, so it must not let anyone in as a host of the job.
    for_hosts: Secret,
    for_ports: Secret,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Visitor {
    Host,
    Job,
}

fn listen_everywhere() -> io::Result<TcpListener> {
    let listen = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.bind(&address.into())?;
        socket.listen(i32::MAX)?;
        Ok(socket.into())
    };
    listen((Ipv6Addr::UNSPECIFIED, 0).into()).or_else(|_: io::Error| listen((Ipv4Addr::UNSPECIFIED, 0).into()))
}

impl Server {
    /// Opens the door, if this is its first use: most jobs listen on no TCP port.
    pub(super) fn invite(&mut self, visitor: Visitor) -> io::Result<Invitation> {
        let door = match &self.door {
            Some(door) => door,
            None => {
                let listener = listen_everywhere()?;
                self.poller.watch(&listener, Source::Door, 0, READ)?;
                self.door.insert(Door { listener, for_hosts: Secret::random(), for_ports: Secret::random() })
            }
        };
        Ok(Invitation {
            root: self.host.id,
            machine: door::machine(),
            addresses: door::addresses(),
            port: door.listener.local_addr()?.port(),
            secret: if visitor == Visitor::Host { door.for_hosts } else { door.for_ports },
        })
    }

    pub(super) fn answer_door(&mut self) -> io::Result<()> {
        let Some(door) = &self.door else { return Ok(()) };
        let stream = match door.listener.accept() {
            Ok((stream, _)) => stream,
            // The caller would keep the door ready for ever. One who has shown no secret makes room, if there is one.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                if let Some(&link) = self.links.with_role(|role| matches!(role, Role::Caller(_))).first() {
                    self.links.remove(link, &self.poller);
                } else {
                    self.poller.forget(&door.listener);
                    self.give_up("accept a connection", &error);
                }
                return Ok(());
            }
            // A caller that has already gone is no fault of the job's.
            Err(_) => return Ok(()),
        };
        stream.set_nodelay(true).ok();
        let mut channel = Channel::new(stream);
        channel.limit = KNOCK_LIMIT;
        channel.queue_bytes(door::greeting(self.host.id), None);
        self.callers += 1;
        self.links.add(channel, Role::Caller(self.callers), &self.poller)?;
        let stale = |role| matches!(role, Role::Caller(number) if number + MOST_CALLERS as u64 <= self.callers);
        for link in self.links.with_role(stale) {
            self.links.remove(link, &self.poller);
        }
        Ok(())
    }

    pub(super) fn admit(&mut self, link: usize, Knock { secret, host_name }: Knock) -> io::Result<()> {
        let (Some(door), Some(root)) = (&self.door, &mut self.root) else { return Err(io::ErrorKind::NotFound.into()) };
        if secret == door.for_ports {
            self.promote(link, Role::Bridge);
        } else if secret == door.for_hosts
            && let Some(host) = root.starter.admit(&host_name, &mut root.supervisor)
        {
            self.assign(link, host);
            self.promote(link, Role::Branch(host));
        } else {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(())
    }

    pub(super) fn assign(&mut self, link: usize, host: HostId) {
        let assignment =
            Assignment { host, root: self.host.id, secret: self.secret, heartbeat_timeout: self.heartbeat_timeout };
        self.links.send(link, &assignment, None);
        self.routes.learn(link, [host]);
    }

    pub(super) fn add_server(&mut self, channel: Channel, role: Role) -> io::Result<usize> {
        let link = self.links.add(channel, role, &self.poller)?;
        self.promote(link, role);
        Ok(link)
    }

    /// Makes a link one between servers, and tells the other end of every job.
    pub(super) fn promote(&mut self, link: usize, role: Role) {
        (self.links.all[link].role, self.links.all[link].channel.limit) = (role, FRAME_LIMIT);
        for record in self.host.jobs.iter() {
            self.links.send(link, &Frame::Job(record.clone()), None);
        }
        self.next_beat = self.next_beat.or(self.heartbeat_timeout.map(|timeout| self.now + timeout / BEATS));
    }

    pub(super) fn hear(&mut self, link: usize, frame: Frame) {
        match frame {
            Frame::Post { to, message } if to == self.host.id => self.mail.push_back(message),
            Frame::Post { to, .. } => {
                // The sender learns of a host that has gone from the news of it.
                if let Some(next) = self.routes.link_to(to).filter(|&next| next != link) {
                    self.links.send(next, &frame, None);
                }
            }
            Frame::Job(record) => self.learn(&record, Some(link)),
            Frame::Gone(hosts) => {
                let hosts = self.routes.forget(link, |host| hosts.contains(&host));
                self.lose(link, hosts);
            }
            Frame::Heartbeat => {}
            Frame::Forget(job) => self.forget(job, Some(link)),
        }
    }

    pub(super) fn learn(&mut self, record: &JobRecord, from: Option<usize>) {
        if let Some(link) = from.filter(|_| record.root != self.host.id) {
            self.routes.learn(link, record.layout.hosts().chain([record.root]).filter(|&host| host != self.host.id));
        }
        if self.host.learn(record) {
            self.tell_others(from, &Frame::Job(record.clone()));
            self.root.iter_mut().for_each(|root| root.learnt_job(&self.host.jobs));
        }
    }

    pub(super) fn forget(&mut self, job: u32, from: Option<usize>) {
        if self.host.forget(job) {
            self.forget_ranks(job);
            self.tell_others(from, &Frame::Forget(job));
        }
    }

    /// Gives up on hosts that were behind `link`.
    pub(super) fn lose(&mut self, link: usize, hosts: Vec<HostId>) {
        // When the whole job is ending, each of a thousand hosts need not hear of each other's end.
        let ending = self.root.as_ref().is_some_and(|root| root.supervisor.is_ending());
        if !hosts.is_empty() && !ending {
            self.host.lose(&hosts);
            self.root.iter_mut().for_each(|root| root.lose(&hosts, &self.host.jobs));
            self.tell_others(Some(link), &Frame::Gone(hosts));
        }
    }

    fn tell_others(&mut self, except: Option<usize>, frame: &Frame) {
        for link in self.links.with_role(Role::is_server).into_iter().filter(|&link| Some(link) != except) {
            self.links.send(link, frame, None);
        }
    }

    /// Any byte counts as a sign of life, so a slow link is no fault, and what the ranks do plays no part.
    pub(super) fn beat(&mut self) {
        let Some(timeout) = self.heartbeat_timeout else { return };
        self.next_beat = Some(self.now + timeout / BEATS);
        // Another job keeps its own time, and may be suspended.
        for link in self.links.with_role(|role| matches!(role, Role::Branch(_) | Role::Root)) {
            self.links.send(link, &Frame::Heartbeat, None);
            self.links.all[link].silence += u32::from(!self.suspended);
            if self.links.all[link].silence > BEATS {
                let why = format!(
                    "nothing came from it for {} s, so it is dead or its link is cut (plm_heartbeat_timeout)",
                    timeout.as_secs()
                );
                self.close(link, &io::Error::new(io::ErrorKind::TimedOut, why));
            }
        }
    }
}
