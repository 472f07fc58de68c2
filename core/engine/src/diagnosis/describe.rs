//! Puts pending operations into the user's words: ranks, tags and communicators instead of peers and contexts.

use std::rc::Rc;

use weft_bootstrap::wire::Name;
use weft_plugin_api::RNone;
use weft_plugin_api::pml::{Queue, Queued};
use weft_runtime::{Awaited, Envelope, Members, Peer, Runtime};

use crate::attribute::Cached;
use crate::{Comm, Process};

/// Entries of each queue that are searched for an awaited transfer, and that are shown.
const SEARCHED: usize = 100_000;
const SHOWN: usize = 5;

pub struct Describer<'a> {
    runtime: &'a Runtime,
    comms: Vec<Rc<Comm>>,
    queued: Vec<Queued>,
}

/// What a context belongs to.
struct Owner<'a> {
    name: String,
    members: Option<&'a Members>,
    /// Whether its messages are the program's, whose tags mean something to the user.
    is_user: bool,
}

impl<'a> Describer<'a> {
    pub fn new(mpi: &Process, runtime: &'a Runtime) -> Self {
        Self { runtime, comms: mpi.comms.all(), queued: runtime.queues(SEARCHED) }
    }

    pub fn awaited(&self, awaited: Awaited) -> Option<(String, Option<Name>)> {
        let (text, peer) = match awaited {
            Awaited::Transfer(token) => self.entry(self.queued.iter().find(|entry| entry.token == Some(token).into())?),
            Awaited::Peer { context, peer } => {
                let owner = self.owner(context);
                (format!("{} on {}", self.who(&owner, peer), owner.name), Some(peer))
            }
            Awaited::Message(envelope) => {
                self.entry(&Queued { queue: Queue::Posted, envelope, stamp: 0, peer: RNone, token: RNone, len: 0 })
            }
            Awaited::Window(peer) => (format!("{} on a window", self.runtime.describe(peer)), Some(peer)),
            Awaited::Lock(peer) => (format!("the lock of {}'s window", self.runtime.describe(peer)), None),
        };
        Some((text, peer.map(|peer| self.runtime.name_of(peer).into())))
    }

    pub fn queues(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (queue, title) in
            [(Queue::Posted, "posted"), (Queue::Sending, "sending"), (Queue::Unexpected, "unreceived")]
        {
            let is_users = |entry: &&Queued| entry.queue == queue && self.owner(entry.envelope.context).is_user;
            lines.extend(
                self.queued
                    .iter()
                    .filter(is_users)
                    .take(SHOWN)
                    .map(|entry| format!("{title}: {}", self.entry(entry).0)),
            );
            let all = self.queued.iter().filter(|entry| entry.queue == queue).count();
            if all > SHOWN {
                lines.push(format!("{title}: {}{all} in all", if all == SEARCHED { "at least " } else { "" }));
            }
        }
        lines
    }

    fn entry(&self, entry: &Queued) -> (String, Option<Peer>) {
        let Envelope { context, source, tag } = entry.envelope;
        let owner = self.owner(context);
        let peer = entry.peer.into_option().or_else(|| owner.members?.get(usize::try_from(source).ok()?));
        let who = match peer {
            Some(peer) => self.who(&owner, peer),
            None if source == Envelope::ANY => "any rank".into(),
            None => format!("rank {source}"),
        };
        if !owner.is_user {
            return (format!("{who} on {}", owner.name), peer);
        }
        let what = match entry.queue {
            Queue::Posted => format!("a message from {who}"),
            Queue::Unexpected => format!("{} bytes from {who}", entry.len),
            Queue::Sending => format!("{who} to receive {} bytes", entry.len),
        };
        let tag = if tag == Envelope::ANY { "any tag".into() } else { format!("tag {tag}") };
        (format!("{what} with {tag} on {}", owner.name), peer)
    }

    /// The rank as the program gave it, and as the job knows it if that differs.
    fn who(&self, owner: &Owner<'_>, peer: Peer) -> String {
        let in_job = self.runtime.describe(peer);
        match owner.members.and_then(|members| members.position(peer)) {
            Some(rank) if in_job != format!("rank {rank}") => format!("rank {rank} (the job's {in_job})"),
            _ => in_job,
        }
    }

    fn owner(&self, context: u64) -> Owner<'_> {
        for comm in &self.comms {
            let remote = comm.bridge().unwrap_or(comm.team());
            let teams = [(comm.context(), remote), (comm.team().context, comm.team()), (remote.context, remote)];
            if let Some((_, team)) = teams.into_iter().find(|(known, _)| *known == context) {
                let unnamed = || format!("communicator {:04x} (of {} ranks)", comm.context() & 0xffff, comm.size());
                let name = Some(comm.cache().name()).filter(|name| !name.is_empty()).unwrap_or_else(unnamed);
                return Owner { name, members: Some(&team.members), is_user: context == comm.context() };
            }
        }
        Owner { name: "a window, a file or a communicator without a handle".into(), members: None, is_user: false }
    }
}
