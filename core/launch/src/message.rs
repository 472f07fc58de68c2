//! What job servers say to each other. A root talks to its own host's half through the same messages.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weft_bootstrap::layout::Layout;
use weft_bootstrap::wire::{Name, Outcome, Program, Question, Secret, Topic};
use weft_bootstrap::{Gathered, HostId, Service};

use crate::plan::binding::{Binding, Shape};

/// What a server that an agent started writes first, after whatever the login has printed.
pub fn mark() -> Vec<u8> {
    format!("\0weft job server {}\0", weft_bootstrap::wire::VERSION).into_bytes()
}

/// The root's first message to a new server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub host: HostId,
    pub root: HostId,
    pub secret: Secret,
    pub heartbeat_timeout: Option<Duration>,
}

/// All that follows on a link between servers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Frame {
    Post {
        to: HostId,
        message: Message,
    },
    /// Passed on to every other link, which teaches each server the way to the job's hosts.
    Job(JobRecord),
    /// Hosts that can no longer be reached this way.
    Gone(Vec<HostId>),
    Heartbeat,
    /// A spawned job that has ended. It is passed on like the news of it.
    Forget(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub id: u32,
    pub root: HostId,
    pub layout: Layout,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    Order(Order),
    Report { from: HostId, report: Report },
}

/// Who waits for an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Asker {
    pub host: HostId,
    pub process: Name,
    pub ticket: u64,
}

/// To a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    Launch(Box<Launch>),
    /// Kills a spawned job that could not start on all its hosts.
    Cancel {
        job: u32,
    },
    Ask {
        asker: Asker,
        question: Question,
    },
    Answer {
        asker: Asker,
        outcome: Outcome,
    },
    Gathered {
        round: u64,
        gathered: Gathered,
    },
    Note {
        to: Name,
        note: Vec<u8>,
    },
    /// Standard input, which ends with an empty piece.
    Input(Vec<u8>),
    /// So many bytes of this host's output have left the root.
    Printed(usize),
    Signal(i32),
    /// Signals every rank, and kills those that outlast `grace`.
    Stop {
        signal: i32,
        grace: Duration,
    },
    Finish,
}

/// To a root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Report {
    Ready {
        name: String,
        shape: Shape,
    },
    /// A rank that another launcher started has come to this host's server.
    Arrived(Name),
    /// The host has started its share of a job, as (rank, process id), and has given up on the rest if there is a `fault`.
    Started {
        job: u32,
        ranks: Vec<(u32, i32)>,
        fault: Option<Fault>,
    },
    Active {
        process: Name,
        pid: i32,
        active: bool,
    },
    Exited {
        process: Name,
        exit: Exit,
    },
    Aborted {
        process: Name,
        fault: Fault,
    },
    /// An exchange waits for a process that has exited.
    Missed(Name),
    Failed(Fault),
    Output {
        stream: Stream,
        bytes: Vec<u8>,
    },
    WantInput,
    Warning(String),
    Note {
        process: Name,
        waiting: Waiting,
        note: Vec<u8>,
    },
    /// The values of all of a host's members, each with its place.
    Contribution {
        topic: Topic,
        round: u64,
        values: Vec<(u32, Vec<u8>)>,
    },
    Service {
        asker: Asker,
        service: Service,
    },
    Finished,
}

/// Why a job ends, and the status that its launcher then exits with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub status: u8,
    pub text: String,
}

impl Fault {
    pub fn new(text: impl Into<String>) -> Self {
        Self { status: 1, text: text.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

/// The launcher's service that a process is waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Waiting {
    #[default]
    Nothing,
    /// For the other members, in `MPI_Init` or a call like it.
    Exchange,
    /// For an answer that will come whatever the other ranks do.
    Launcher,
    /// For a process, of any job, to accept or connect.
    Port,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub how: Ending,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Status(u8),
    Signal {
        number: i32,
        core_dumped: bool,
    },
    /// The process was not the server's child.
    Unseen,
}

/// How far a process has got with MPI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    BeforeInit,
    Active,
    Finalized,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tagging {
    #[default]
    None,
    /// `[1,RANK]<stdout>: `, as Open MPI does.
    JobRankStream,
    /// `[RANK] `, as Hydra does.
    Rank,
}

/// A job, for each of its hosts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub job: u32,
    /// Counts this root's jobs from 1.
    pub ordinal: u32,
    /// Each with its count. There are none when another launcher has started the ranks.
    pub programs: Vec<Program>,
    pub environment: Vec<(OsString, OsString)>,
    pub binding: Binding,
    pub report_bindings: bool,
    pub tagging: Tagging,
    /// The rank that reads standard input.
    pub reader: Option<u32>,
    pub universe_size: u32,
    pub parent: Option<Vec<u8>>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4000, ..Config::default() })]

        /// Small bytes are valid tags and lengths, so they reach deep into the decoder.
        #[test]
        fn whatever_decodes_also_survives_a_round_trip(bytes in prop::collection::vec(prop_oneof![4 => 0..4u8, 1 => any::<u8>()], 0..48)) {
            if let Ok(frame) = postcard::from_bytes::<Frame>(&bytes) {
                let again: Frame = postcard::from_bytes(&postcard::to_stdvec(&frame).unwrap()).unwrap();
                prop_assert_eq!(format!("{again:?}"), format!("{frame:?}"));
            }
        }
    }
}
