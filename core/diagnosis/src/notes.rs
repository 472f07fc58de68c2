//! The notes between a rank and the launcher.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use weft_bootstrap::wire::Name;

/// Set by `mpirun --profile`, to [`SUMMARY`] or [`TIMELINE`].
pub const PROFILE_VARIABLE: &str = "WEFT_PROFILE";
pub const SUMMARY: &str = "summary";
pub const TIMELINE: &str = "timeline";

#[derive(Debug, Serialize, Deserialize)]
pub enum FromRank<'a> {
    /// Unasked, or in answer to the probe of this round.
    Blocked {
        round: Option<u64>,
        snapshot: Snapshot,
    },
    Status {
        request: u64,
        snapshot: Snapshot,
    },
    /// An instance has closed, with a seal after its last frames.
    Closed(Frames),
    Crash(Crash<'a>),
    /// The stack of an error that is about to end the job.
    Failing(Vec<Frame<'a>>),
    Profile(Profile),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum ToRank {
    /// Poll again, and answer if still blocked.
    Probe {
        round: u64,
    },
    /// Send a seal after the frames that have none, and report again.
    Seal,
    Status {
        request: u64,
    },
}

/// What one instance has sent and received, over every transport.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frames {
    pub epoch: u32,
    /// Both without seals.
    pub sent: u64,
    pub received: u64,
    /// Each receiver and its epoch, with how many it was sent.
    pub seals_sent: Vec<(Name, u32, u64)>,
    pub seals_received: u64,
    /// Whether a seal follows every frame that may still be on its way.
    pub sealed: bool,
}

/// A rank's waits and queues.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Equal in two snapshots only if the rank stayed in the same waits and nothing in it advanced.
    pub moment: Vec<u64>,
    pub frames: Frames,
    pub other_jobs: Vec<u32>,
    /// One for each waiting thread.
    pub waits: Vec<Wait>,
    /// The start of each queue, in words.
    pub queues: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wait {
    pub call: String,
    pub seconds: f32,
    /// What it waits for, in words, and who could give it if only one process can.
    pub awaited: Vec<(String, Option<Name>)>,
    pub stack: Vec<Frame<'static>>,
}

/// An instruction, as an address in an ELF file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame<'a> {
    pub file: Cow<'a, str>,
    pub address: u64,
    /// Whether it is in the MPI library itself.
    pub is_ours: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crash<'a> {
    pub signal: i32,
    /// The address of a fault, as against a signal that was sent.
    pub address: Option<u64>,
    /// Whether it is the abort that follows a failed allocation of Weft's.
    pub out_of_memory: bool,
    pub call: Option<Cow<'a, str>>,
    pub stack: Cow<'a, [Frame<'a>]>,
}

/// One instance's life. Times are nanoseconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// Since 1970.
    pub start: u64,
    pub elapsed: u64,
    pub calls: Vec<CallTime>,
    /// For each transport, its name and the frames and bytes that it sent.
    pub traffic: Vec<(String, u64, u64)>,
    pub timeline: Vec<Span>,
    /// Calls that came after the timeline was full.
    pub left_out: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallTime {
    pub name: String,
    pub count: u64,
    pub time: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    /// An index into [`Profile::calls`].
    pub call: u32,
    pub thread: u32,
    /// Since [`Profile::start`].
    pub begin: u64,
    pub time: u64,
}

pub fn encode(note: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(note).expect("notes hold only plain data")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
