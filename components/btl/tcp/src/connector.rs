//! Makes one proven connection for each pair of instances, whichever side dials, and also when both do.
//!
//! A dial tries the peer's addresses one after another without giving up the earlier ones, and takes the first on
//! which the right instance answers. When two hellos cross, that of the lower instance wins.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use slab::Slab;
use socket2::Socket;
use weft_plugin_api::{Identity, Result, Settings};

use crate::handshake::{Address, Challenge, Hello, Instance, Password, WELCOME};
use crate::interfaces::{self, Subnet};
use crate::poller::{Poller, Token};
use crate::socket;

/// How long an address has before the next is tried too, and the pause before all are tried again.
const STAGGER: Duration = Duration::from_millis(100);
/// How often all addresses may fail.
const ROUNDS: u32 = 5;
/// With more accepted connections than this still unproven, the oldest is dropped. A real peer dials again.
const MOST_UNPROVEN: usize = 256;

pub enum Outcome {
    Connected(Instance, Socket),
    /// Every address has failed once more. Unless that was the `last` round, the dial goes on.
    Failed {
        target: Instance,
        cause: String,
        last: bool,
    },
}

/// A connection whose handshake is not over.
struct Greeting {
    socket: Socket,
    received: Vec<u8>,
    stage: Stage,
}

/// In this order, they wait for a hello, a challenge and a welcome.
#[derive(Clone, Copy)]
enum Stage {
    Accepted { serial: u64 },
    Dialled { target: Instance, to: SocketAddr, since: Instant },
    Introduced { target: Instance },
}

struct Dial {
    password: Password,
    candidates: Vec<SocketAddr>,
    /// How many of them this round has tried, and when it tries the next.
    tried: usize,
    next_try: Instant,
    greetings: Vec<usize>,
    hello_sent: bool,
    errors: Vec<String>,
    failed_rounds: u32,
}

pub struct Connector {
    me: Instance,
    pub address: Address,
    pub timeout: Duration,
    subnets: Vec<Subnet>,
    listener: Socket,
    accepted: u64,
    greetings: Slab<Greeting>,
    dials: HashMap<Instance, Dial>,
    pub outcomes: Vec<Outcome>,
}

impl Connector {
    pub fn open(identity: &Identity, settings: &Settings, poller: &Poller) -> Result<Self> {
        let me = Instance { name: identity.me, epoch: identity.epoch };
        let timeout = Duration::from_secs(settings.size("timeout") as u64);
        let subnets = interfaces::chosen(settings)?;
        let ips: Vec<_> = subnets.iter().map(|subnet| subnet.ip).collect();
        let (listener, port) = socket::listen(ips.iter().any(|ip| ip.is_ipv6()), settings, timeout)?;
        poller.add(&listener, Token::Listener)?;
        tracing::info!("listening on port {port} of {ips:?}");
        let address = Address { password: Password::derive(identity.secret, me), port, ips };
        let (greetings, dials, outcomes) = Default::default();
        Ok(Self { me, address, timeout, subnets, listener, accepted: 0, greetings, dials, outcomes })
    }

    pub fn is_dialling(&self) -> bool {
        !self.dials.is_empty()
    }

    pub fn dial(&mut self, target: Instance, address: &Address, same_host: bool, poller: &Poller) {
        let ips = interfaces::by_preference(&address.ips, &self.subnets, same_host);
        let now = Instant::now();
        let dial = Dial {
            password: address.password,
            candidates: ips.into_iter().map(|ip| SocketAddr::new(ip, address.port)).collect(),
            tried: 0,
            next_try: now,
            greetings: Vec::new(),
            hello_sent: false,
            errors: Vec::new(),
            failed_rounds: 0,
        };
        self.dials.insert(target, dial);
        self.advance_dial(target, now, poller);
    }

    pub fn abandon(&mut self, target: Instance, poller: &Poller) {
        for index in self.dials.remove(&target).into_iter().flat_map(|dial| dial.greetings) {
            poller.close(self.greetings.remove(index).socket);
        }
    }

    /// Does what is due by `now`.
    pub fn tick(&mut self, now: Instant, poller: &Poller) {
        let overdue = |greeting: &Greeting| {
            // Once the peer's kernel has answered, the peer itself may take as long as it likes.
            matches!(greeting.stage, Stage::Dialled { since, .. } if now - since > self.timeout)
                && greeting.socket.peer_addr().is_err()
        };
        if let Some((index, _)) = self.greetings.iter().find(|(_, greeting)| overdue(greeting)) {
            self.give_up(index, &ErrorKind::TimedOut.into(), poller);
        }
        let due: Vec<_> = self.dials.iter().filter(|(_, dial)| dial.next_try <= now).map(|(key, _)| *key).collect();
        for target in due {
            self.advance_dial(target, now, poller);
        }
    }

    /// Tries the next address, or ends a round in which all have failed.
    fn advance_dial(&mut self, target: Instance, now: Instant, poller: &Poller) {
        let Some(dial) = self.dials.get_mut(&target).filter(|dial| !dial.hello_sent) else { return };
        dial.next_try = now + STAGGER;
        while let Some(&to) = dial.candidates.get(dial.tried) {
            dial.tried += 1;
            let token = Token::Greeting(self.greetings.vacant_key());
            match socket::dial(to, self.timeout).and_then(|socket| poller.add(&socket, token).map(|()| socket)) {
                Ok(socket) => {
                    let stage = Stage::Dialled { target, to, since: now };
                    return dial.greetings.push(self.greetings.insert(Greeting { socket, received: vec![], stage }));
                }
                Err(error) => dial.errors.push(format!("{to}: {}", socket::explained(&error))),
            }
        }
        if dial.greetings.is_empty() {
            dial.tried = 0;
            dial.failed_rounds += 1;
            let cause = std::mem::take(&mut dial.errors).join("\n  ");
            self.outcomes.push(Outcome::Failed { target, cause, last: dial.failed_rounds >= ROUNDS });
        }
    }

    /// Takes one connection from the listener, and challenges it.
    pub fn accept(&mut self, poller: &Poller) -> io::Result<()> {
        let socket = match self.listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) {
            Ok((socket, _)) => socket,
            Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                return if self.drop_unproven_beyond(0, poller) { Ok(()) } else { Err(error) };
            }
            // Any other error belongs to that one connection.
            Err(_) => return Ok(()),
        };
        self.accepted += 1;
        let serial = self.accepted;
        let offered = socket::local_address(&socket).is_ok_and(|local| self.address.ips.contains(&local.ip()));
        if offered && send(&socket, &self.address.password.challenge(serial)).is_ok() {
            poller.add(&socket, Token::Greeting(self.greetings.vacant_key()))?;
            self.greetings.insert(Greeting { socket, received: Vec::new(), stage: Stage::Accepted { serial } });
            self.drop_unproven_beyond(MOST_UNPROVEN, poller);
        }
        Ok(())
    }

    fn drop_unproven_beyond(&mut self, most: usize, poller: &Poller) -> bool {
        let unproven = self.greetings.iter().filter_map(|(index, greeting)| match greeting.stage {
            Stage::Accepted { serial } => Some((serial, index)),
            _ => None,
        });
        let Some((_, oldest)) = unproven.clone().min().filter(|_| unproven.count() > most) else { return false };
        poller.close(self.greetings.remove(oldest).socket);
        true
    }

    /// Reads a greeting's socket. `is_connected` says whether an instance has its connection already.
    pub fn read(&mut self, index: usize, poller: &Poller, is_connected: impl Fn(Instance) -> bool) {
        if let Err(error) = self.continue_greeting(index, poller, is_connected)
            && error.kind() != ErrorKind::WouldBlock
        {
            self.give_up(index, &error, poller);
        }
    }

    fn continue_greeting(
        &mut self,
        index: usize,
        poller: &Poller,
        is_connected: impl Fn(Instance) -> bool,
    ) -> io::Result<()> {
        let Some(Greeting { socket, received, stage }) = self.greetings.get_mut(index) else { return Ok(()) };
        let len = match stage {
            Stage::Accepted { .. } => size_of::<Hello>(),
            Stage::Dialled { .. } => size_of::<Challenge>(),
            Stage::Introduced { .. } => 1,
        };
        (&*socket).take((len - received.len()) as u64).read_to_end(received)?;
        let message = std::mem::take(received);
        let stranger = || io::Error::other("another program answers there");
        let connected = match *stage {
            Stage::Dialled { target, .. } => {
                let dial = self.dials.get_mut(&target).expect("a greeting ends with its dial");
                send(socket, &dial.password.answer(&message, self.me).ok_or_else(stranger)?)?;
                *stage = Stage::Introduced { target };
                dial.hello_sent = true;
                for other in std::mem::replace(&mut dial.greetings, vec![index]) {
                    if other != index {
                        poller.close(self.greetings.remove(other).socket);
                    }
                }
                return Ok(());
            }
            Stage::Accepted { serial } => {
                let from = self.address.password.verify(serial, &message).ok_or(ErrorKind::PermissionDenied)?;
                if is_connected(from) || self.me < from && self.dials.get(&from).is_some_and(|dial| dial.hello_sent) {
                    return Err(ErrorKind::AlreadyExists.into());
                }
                send(socket, &[WELCOME])?;
                from
            }
            Stage::Introduced { target } if message == [WELCOME] => {
                self.dials.remove(&target);
                target
            }
            Stage::Introduced { .. } => return Err(ErrorKind::ConnectionAborted.into()),
        };
        self.outcomes.push(Outcome::Connected(connected, self.greetings.remove(index).socket));
        self.abandon(connected, poller);
        Ok(())
    }

    fn give_up(&mut self, index: usize, error: &io::Error, poller: &Poller) {
        let Greeting { socket, stage, .. } = self.greetings.remove(index);
        poller.close(socket);
        let (Stage::Dialled { target, .. } | Stage::Introduced { target }) = stage else {
            return tracing::debug!("dropped an incoming connection: {error}");
        };
        let dial = self.dials.get_mut(&target).expect("a greeting ends with its dial");
        dial.greetings.retain(|&other| other != index);
        if let Stage::Dialled { to, .. } = stage {
            dial.errors.push(format!("{to}: {error}"));
            if error.kind() == ErrorKind::TimedOut {
                dial.failed_rounds = ROUNDS;
            }
            self.advance_dial(target, Instant::now(), poller);
        } else {
            // The peer is there, and most likely its own hello is about to arrive.
            (dial.hello_sent, dial.tried, dial.next_try) = (false, 0, Instant::now() + STAGGER);
            dial.errors.clear();
        }
    }
}

/// A new connection always has room for these few bytes.
fn send(socket: &Socket, message: &[u8]) -> io::Result<()> {
    let sent = socket.send_with_flags(message, libc::MSG_NOSIGNAL).map_err(io::Error::other)?;
    if sent == message.len() { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
}
