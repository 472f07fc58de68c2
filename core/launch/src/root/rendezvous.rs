//! Ports, at which one process that accepts meets one that connects, and the names that are published for them.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use weft_bootstrap::wire::{Invitation, Name, Outcome, PortId};
use weft_bootstrap::{Answer, HostId, Service};

use crate::message::Asker;

const CLOSED: &str = "the port is not open";

#[derive(Default)]
pub struct Rendezvous {
    ports: BTreeMap<u32, Port>,
    next_port: u32,
    names: BTreeMap<String, String>,
    /// Refusals of those who waited at the port of a process that has exited.
    orphans: Vec<(Asker, Outcome)>,
}

struct Port {
    owner: Name,
    /// All accept, or all connect.
    waiters: VecDeque<Waiter>,
}

struct Waiter {
    asker: Asker,
    accepts: bool,
    greeting: Vec<u8>,
    until: Option<Instant>,
}

impl Port {
    fn refusals(self) -> impl Iterator<Item = (Asker, Outcome)> {
        self.waiters.into_iter().map(|waiter| (waiter.asker, Err("the port was closed".to_owned())))
    }
}

impl Rendezvous {
    pub(super) fn open(&mut self, owner: Name, invitation: Invitation) -> Answer {
        self.next_port += 1;
        self.ports.insert(self.next_port, Port { owner, waiters: VecDeque::new() });
        Answer::Port(weft_bootstrap::port::Port { number: self.next_port, invitation })
    }

    pub fn resolve(&self, name: &str) -> Outcome {
        let port = self.names.get(name).ok_or_else(|| format!("nothing is published as \"{name}\""))?;
        Ok(Answer::Bytes(port.clone().into()))
    }

    /// Gives the answers that are now due, to the asker or to others.
    pub(super) fn serve(&mut self, asker: Asker, service: Service, now: Instant) -> Vec<(Asker, Outcome)> {
        let outcome = match service {
            Service::Accept { port, greeting } => {
                return self.meet(port, Waiter { asker, accepts: true, greeting, until: None });
            }
            Service::Connect { port, greeting, patience_ms } => {
                let until = patience_ms.and_then(|patience| now.checked_add(Duration::from_millis(patience)));
                return self.meet(port, Waiter { asker, accepts: false, greeting, until });
            }
            Service::ClosePort(port) => match self.ports.remove(&port.number) {
                Some(port) => return port.refusals().chain([(asker, Ok(Answer::Done))]).collect(),
                None => Err(CLOSED.to_owned()),
            },
            Service::PublishName { name, port } => match self.names.entry(name.clone()).or_insert(port.clone()) {
                published if *published == port => Ok(Answer::Done),
                _ => Err(format!("\"{name}\" is already published for another port")),
            },
            Service::UnpublishName { name, port } if self.names.get(&name) == Some(&port) => {
                self.names.remove(&name);
                Ok(Answer::Done)
            }
            Service::UnpublishName { name, .. } => Err(format!("\"{name}\" is not published for this port")),
            Service::LookupName(name) => self.resolve(&name),
            Service::Spawn { .. } | Service::OpenPort => Err("this is not a request about a port".to_owned()),
        };
        vec![(asker, outcome)]
    }

    fn meet(&mut self, port: PortId, new: Waiter) -> Vec<(Asker, Outcome)> {
        let Some(port) = self.ports.get_mut(&port.number) else { return vec![(new.asker, Err(CLOSED.to_owned()))] };
        match port.waiters.pop_front_if(|first| first.accepts != new.accepts) {
            Some(old) => {
                vec![(new.asker, Ok(Answer::Bytes(old.greeting))), (old.asker, Ok(Answer::Bytes(new.greeting)))]
            }
            None => {
                port.waiters.push_back(new);
                Vec::new()
            }
        }
    }

    pub(super) fn forget(&mut self, process: Name) {
        self.orphans
            .extend(self.ports.extract_if(.., |_, port| port.owner == process).flat_map(|(_, port)| port.refusals()));
        self.ports.values_mut().for_each(|port| port.waiters.retain(|waiter| waiter.asker.process != process));
    }

    pub(super) fn forget_hosts(&mut self, hosts: &[HostId]) {
        self.ports.values_mut().for_each(|port| port.waiters.retain(|waiter| !hosts.contains(&waiter.asker.host)));
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.ports.values().flat_map(|port| &port.waiters).filter_map(|waiter| waiter.until).min()
    }

    pub(super) fn expire(&mut self, now: Instant) -> Vec<(Asker, Outcome)> {
        let mut refusals = std::mem::take(&mut self.orphans);
        for port in self.ports.values_mut() {
            let late = |waiter: &Waiter| waiter.until.is_some_and(|until| until <= now);
            let refusal = |waiter: &Waiter| (waiter.asker, Err("nobody accepted within the timeout".to_owned()));
            refusals.extend(port.waiters.iter().filter(|waiter| late(waiter)).map(refusal));
            port.waiters.retain(|waiter| !late(waiter));
        }
        refusals
    }
}
