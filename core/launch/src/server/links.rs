//! A server's connections, to processes and to other servers. What is queued on them is written once per turn.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use serde::Serialize;
use slab::Slab;
use weft_bootstrap::HostId;
use weft_bootstrap::channel::{Channel, Wait};
use weft_bootstrap::wire::Name;

use super::poller::{Poller, READ, Source, WRITE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A process of the same user that has not said who it is. The founder has started this server.
    Stranger {
        pid: i32,
        founder: bool,
    },
    Rank(Name),
    /// Waits for the diagnosis, under this number.
    Control(u64),
    /// Has come through the door, under this number, and has not shown a secret.
    Caller(u64),
    /// An agent that is still logging in.
    Login(HostId),
    Branch(HostId),
    Root,
    Bridge,
}

impl Role {
    pub fn is_server(self) -> bool {
        matches!(self, Self::Branch(_) | Self::Root | Self::Bridge)
    }
}

pub struct Link {
    pub channel: Channel,
    pub role: Role,
    /// Heartbeats since anything came.
    pub silence: u32,
    blocked: bool,
}

#[derive(Default)]
pub struct Links {
    pub all: Slab<Link>,
    unflushed: BTreeSet<usize>,
}

impl Links {
    pub fn add(&mut self, channel: Channel, role: Role, poller: &Poller) -> io::Result<usize> {
        poller.watch(channel.input(), Source::Link, self.all.vacant_key(), READ)?;
        let index = self.all.insert(Link { channel, role, silence: 0, blocked: false });
        self.unflushed.insert(index);
        Ok(index)
    }

    pub fn remove(&mut self, index: usize, poller: &Poller) -> Option<Role> {
        let Link { channel, role, .. } = self.all.try_remove(index)?;
        poller.forget(channel.input());
        channel.separate_output().into_iter().for_each(|output| poller.forget(output));
        Some(role)
    }

    pub fn with_role(&self, chosen: impl Fn(Role) -> bool) -> Vec<usize> {
        self.all.iter().filter(|(_, link)| chosen(link.role)).map(|(index, _)| index).collect()
    }

    pub fn send(&mut self, index: usize, message: &impl Serialize, file: Option<Rc<OwnedFd>>) {
        if let Some(link) = self.all.get_mut(index) {
            link.channel.queue(message, file);
            self.unflushed.insert(index);
        }
    }

    /// Follows any event on the link, which may be room to write.
    pub fn touch(&mut self, index: usize) {
        if self.all.get(index).is_some_and(|link| link.blocked) {
            self.unflushed.insert(index);
        }
    }

    /// A link that cannot be written has been closed at the other end, which its reading side reports after what is
    /// still to be read.
    pub fn flush(&mut self, poller: &Poller) -> io::Result<()> {
        while let Some(index) = self.unflushed.pop_first() {
            let Some(Link { channel, blocked, .. }) = self.all.get_mut(index) else { continue };
            let now_blocked = matches!(channel.flush(Wait::No), Ok(false));
            if std::mem::replace(blocked, now_blocked) == now_blocked {
                continue;
            }
            match (channel.separate_output(), now_blocked) {
                (Some(output), true) => poller.watch(output, Source::Link, index, WRITE)?,
                (Some(output), false) => poller.forget(output),
                (None, true) => poller.watch(channel.input(), Source::Link, index, READ | WRITE)?,
                (None, false) => poller.watch(channel.input(), Source::Link, index, READ)?,
            }
        }
        Ok(())
    }
}
