//! What a process and its host's job server say to each other.

use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::net::IpAddr;
use std::os::fd::BorrowedFd;

use rustix::net::{SendAncillaryBuffer, SendFlags};
use serde::{Deserialize, Serialize};

use crate::layout::{Layout, Roster};
use crate::{Gathered, HostId, ProcessName};

/// Changes with any message here or between servers. Both ends of a link must agree on it.
pub const VERSION: u32 = 2;

/// Admits whoever knows it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Secret(pub [u8; 16]);

impl Secret {
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))
            .expect("the kernel gives 16 random bytes");
        Self(bytes)
    }

    pub fn to_hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().map(|number| Self(number.to_be_bytes()))
    }
}

/// Takes the same time wherever the two differ.
impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        u128::from_ne_bytes(self.0) ^ u128::from_ne_bytes(other.0) == 0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

pub fn random_number() -> u64 {
    u128::from_ne_bytes(Secret::random().0) as u64
}

/// The first of a root's consecutive job ids, or host ids. The top bit is clear, which leaves room to count.
pub fn random_id() -> u32 {
    (random_number() >> 33) as u32
}

/// A [`ProcessName`] on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name {
    pub job: u32,
    pub rank: u32,
}

impl From<ProcessName> for Name {
    fn from(ProcessName { job, rank }: ProcessName) -> Self {
        Self { job, rank }
    }
}

impl From<Name> for ProcessName {
    fn from(Name { job, rank }: Name) -> Self {
        Self { job, rank }
    }
}

/// From a process to its server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// The first variant, as [`write_note`] assumes.
    Note(Vec<u8>),
    /// Comes with the writing end of a lifeline, if the process is to die with the server.
    Hello {
        version: u32,
        process: Name,
        secret: Secret,
    },
    Publish(Vec<u8>),
    /// Comes with the file.
    Share(u64),
    Withdraw(u64),
    Ask {
        ticket: u64,
        question: Question,
    },
    Active(bool),
    Warn(String),
    Abort {
        status: i32,
        text: String,
    },
    /// Comes with a socket to this root of another job.
    Bridge(HostId),
    Depend {
        job: u32,
        depends: bool,
    },
    /// A process that the server did not start is about to exit, and waits for the rest of its job.
    Leaving,
    /// In place of a hello: a request for the diagnosis, from any process of the same user.
    Control(Vec<u8>),
    /// In place of a hello: asks for a published name, from any process of the same user.
    Resolve(String),
    /// Comes with an eventfd, to add to after each note.
    Bell,
}

/// A request that gets an [`Answer`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Card(Name),
    File { owner: Name, id: u64 },
    Layout { job: u32 },
    Exchange { topic: Topic, index: u32, value: Vec<u8> },
    Service(Service),
}

/// Exchanges on one topic meet in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Topic {
    pub key: String,
    pub members: Roster,
}

/// What the root of a job's servers does for dynamic processes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Service {
    /// Answered with the new job, once all its processes have started.
    Spawn {
        programs: Vec<Program>,
        parent: Vec<u8>,
    },
    /// Answered with the port.
    OpenPort,
    ClosePort(PortId),
    /// Answered with the greeting of the one who connects.
    Accept {
        port: PortId,
        greeting: Vec<u8>,
    },
    /// Answered with the greeting of the one who accepts.
    Connect {
        port: PortId,
        greeting: Vec<u8>,
        patience_ms: Option<u64>,
    },
    PublishName {
        name: String,
        port: String,
    },
    UnpublishName {
        name: String,
        port: String,
    },
    /// Answered with the port's name as bytes.
    LookupName(String),
}

/// One program of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// The executable, then its arguments.
    pub command: Vec<OsString>,
    /// How many ranks run it. With none given, one for each slot.
    pub count: Option<u32>,
    pub directory: Option<OsString>,
    /// Folders to search for the executable before those of `PATH`.
    pub path: Option<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    /// A list of hosts, as `--host` takes it.
    pub hosts: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PortId {
    pub root: HostId,
    pub number: u32,
}

/// How to reach a root server over TCP and be let in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    pub root: HostId,
    /// Tells whether the root is on the reader's own network stack, where loopback reaches it.
    pub machine: u32,
    pub addresses: Vec<IpAddr>,
    pub port: u16,
    pub secret: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Bytes(Vec<u8>),
    /// Comes with the file.
    File,
    Withdrawn,
    Layout(Layout),
    Gathered(Gathered),
    Job(u32),
    Port(crate::port::Port),
    /// No link leads to the port's root: bridge to it, and ask again.
    NoRoute,
}

/// An answer, or why there is none.
pub type Outcome = Result<Answer, String>;

/// From a server to a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The first variant in every version.
    Refused(String),
    Welcome(Box<Welcome>),
    /// Another process holds this rank: the caller is a program that the rank has run.
    Taken,
    Note(Vec<u8>),
    Answer {
        ticket: u64,
        outcome: Outcome,
    },
    /// The job is ending, and the cause is on record.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Welcome {
    pub layout: Layout,
    pub host_name: String,
    pub local_size: u32,
    pub crowded: bool,
    pub home_core: Option<u32>,
    pub app_number: u32,
    pub universe_size: u32,
    pub parent: Option<Vec<u8>>,
}

/// Sends a note with one system call, and neither allocates nor locks, so a signal handler may call it.
/// Up to 16 KiB, the kernel never mixes it with what another thread sends.
pub fn write_note(link: BorrowedFd<'_>, note: &[u8]) -> io::Result<()> {
    let mut space = [0; 16];
    let head = postcard::to_slice(&(0u8, note.len()), &mut space).map_err(|_| io::ErrorKind::InvalidInput)?;
    let length = ((head.len() + note.len()) as u32).to_le_bytes();
    let parts = [IoSlice::new(&length), IoSlice::new(head), IoSlice::new(note)];
    rustix::io::retry_on_intr(|| {
        rustix::net::sendmsg(link, &parts, &mut SendAncillaryBuffer::default(), SendFlags::NOSIGNAL)
    })?;
    Ok(())
}
