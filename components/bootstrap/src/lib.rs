//! A process's link to whatever launched its job. It lasts as long as the process, so it also serves
//! between instances.
//!
//! There is one protocol, that of `client` to its host's job server. Under another launcher, `guest` uses `pmi` or
//! `pmix` only to start those servers; `single` does without one for as long as it can.

pub mod channel;
mod client;
pub mod cores;
pub mod door;
pub mod guest;
pub mod layout;
pub mod lifeline;
pub mod local;
mod pmi;
mod pmix;
pub mod port;
mod select;
mod single;
mod text;
pub mod wire;

use std::os::fd::{BorrowedFd, OwnedFd};

pub use select::connect;
use serde::{Deserialize, Serialize};
pub use weft_plugin_api::{ProcessName, Result};
pub use wire::{Answer, Service, write_note};

/// The most ranks that a job may have.
pub const MOST_RANKS: u32 = 1 << 22;

/// Gives an error of the system, or of a decoder, the words that say what was being done.
fn failed<E: std::fmt::Display>(doing: &str) -> impl Fn(E) -> weft_plugin_api::Error {
    move |cause| weft_plugin_api::Error::new(format!("cannot {doing}: {cause}"))
}

/// Puts Weft's name before a message for the user, unless it is there, and ends its line.
pub fn signed(text: &str) -> String {
    format!("weft: {}\n", text.strip_prefix("weft: ").unwrap_or(text).trim_end())
}

fn print_message(text: &str) {
    // There is nowhere left to report that standard error is closed.
    std::io::Write::write_all(&mut std::io::stderr(), signed(text).as_bytes()).ok();
}

fn flush_c_streams() {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// What the shell sees of `status`. A failure stays one, though only eight bits get through.
pub fn exit_status(status: i32) -> u8 {
    if status != 0 && status as u8 == 0 { 1 } else { status as u8 }
}

/// Skips the program's exit handlers, which might call MPI.
fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(exit_status(status).into()) }
}

/// Tells hosts apart. Processes with equal ids can share memory.
pub type HostId = u32;

/// What a process knows about its job from the start.
#[derive(Clone, Debug)]
pub struct Job {
    pub me: ProcessName,
    pub size: u32,
    pub host: HostId,
    pub host_name: String,
    /// How many of the job's ranks run on this host.
    pub local_size: u32,
    /// Whether this host's ranks outnumber the cores that they may use, a CPU quota included.
    pub crowded: bool,
    /// If they outnumber the cores themselves, the one that is this rank's when all are spread evenly.
    pub home_core: Option<u32>,
    pub app_number: u32,
    pub universe_size: u32,
    /// Known only to the processes that may talk to this one.
    pub secret: [u8; 16],
    /// What the job that spawned this one left for it.
    pub parent: Option<Vec<u8>>,
}

/// Who takes part in an exchange.
#[derive(Clone, Copy, Debug)]
pub enum Members<'a> {
    WholeJob,
    Listed(&'a [ProcessName]),
}

/// The result of an exchange, in the members' order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gathered {
    /// The same on every member, and never given to another exchange.
    pub nonce: u64,
    /// Runs of equal values, as (how many members, value), so that agreement costs no memory.
    pub runs: Vec<(u32, Vec<u8>)>,
}

/// Names an exchange that has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub u64);

/// The launcher's services. No call needs another rank to be inside MPI, except an exchange.
pub trait Bootstrap {
    fn job(&self) -> &Job;
    /// Answers without communication for a process of this job.
    fn host_of(&self, process: ProcessName) -> Result<HostId>;
    /// Replaces this process's card, which says how to reach its current instance.
    fn publish(&self, card: &[u8]) -> Result<()>;
    /// The card that `owner` published last. It is at least as new as the last exchange with `owner`. It may be
    /// empty once the owner's job has ended.
    fn lookup(&self, owner: ProcessName) -> Result<Vec<u8>>;
    /// Lets processes on this host fetch `file` until it is withdrawn. Ids only ever grow.
    fn share(&self, id: u64, file: BorrowedFd<'_>) -> Result<()>;
    fn withdraw(&self, id: u64) -> Result<()>;
    /// Waits for a file that is still on its way, and gives `None` for one that was withdrawn.
    fn fetch(&self, owner: ProcessName, id: u64) -> Result<Option<OwnedFd>>;
    /// Starts an allgather. The nth exchange with these members and this key meets the others' nth.
    fn start_exchange(&self, key: &str, members: Members<'_>, value: &[u8]) -> Result<Ticket>;
    /// Never blocks.
    fn test_exchange(&self, ticket: Ticket) -> Result<Option<Gathered>>;
    /// Becomes readable when an exchange or a service may have ended, or a note has come. Every call here may
    /// read ahead, so test for all three before sleeping on it.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
    /// Says whether an instance is open: an exit while one is open is a fault.
    fn set_active(&self, active: bool) -> Result<()>;
    /// Prints `text` once for the job, however many ranks give it.
    fn warn(&self, text: &str);
    /// Ends the job with `status`, and prints `text` as the cause if this is the first.
    fn abort(&self, status: i32, text: &str) -> !;
    /// Sends `note` to the launcher's diagnosis. Without a launcher it goes nowhere.
    fn send_note(&self, note: &[u8]) -> Result<()>;
    /// The oldest unread note from the launcher's diagnosis. Never blocks, and leaves the descriptor drained.
    fn take_note(&self) -> Option<Vec<u8>>;
    /// Has the launcher add to this eventfd after each note that it sends, in place of any earlier one.
    fn ring_for_notes(&self, bell: BorrowedFd<'_>) -> Result<()>;
    /// Where a signal handler may [`write_note`], if there is a launcher to read it.
    fn note_descriptor(&self) -> Option<BorrowedFd<'_>>;
    /// Asks for something that dynamic processes need.
    fn start_service(&self, service: Service) -> Result<Ticket>;
    /// Never blocks. A service that failed gives the reason as an error.
    fn test_service(&self, ticket: Ticket) -> Result<Option<Answer>>;
    /// Joins this job's servers to those of a separately started job, over a socket from [`door::dial`].
    fn bridge(&self, root: HostId, socket: OwnedFd) -> Result<()>;
    /// Adds or removes one reason to end this job when the separately started `job` ends.
    fn depend_on(&self, job: u32, depends: bool) -> Result<()>;
}

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
