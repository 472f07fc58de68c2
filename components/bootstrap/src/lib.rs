//! A process's link to whatever launched its job. It lasts as long as the process, so it also serves
//! between instances.

use std::os::fd::{BorrowedFd, OwnedFd};

pub use weft_plugin_api::{ProcessName, Result};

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
    pub app_number: u32,
    pub universe_size: u32,
    /// Known only to the processes that may talk to this one.
    pub secret: [u8; 16],
}

/// Who takes part in an exchange.
#[derive(Clone, Copy, Debug)]
pub enum Members<'a> {
    WholeJob,
    Listed(&'a [ProcessName]),
}

/// The result of an exchange, in the members' order.
#[derive(Clone, Debug)]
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
    /// The card that `owner` published last. It is at least as new as the last exchange with `owner`.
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
    /// Becomes readable when an exchange may have ended.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
    /// Says whether an instance is open: an exit while one is open is a fault.
    fn set_active(&self, active: bool) -> Result<()>;
    /// Prints `text` once for the job, however many ranks give it.
    fn warn(&self, text: &str);
    /// Ends the job with `status`, and prints `text` as the cause if this is the first.
    fn abort(&self, status: i32, text: &str) -> !;
}
