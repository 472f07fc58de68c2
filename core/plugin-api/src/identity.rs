//! The two names of a process.

use abi_stable::StableAbi;

/// A process, for as long as it runs. It means the same everywhere.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, StableAbi)]
pub struct ProcessName {
    pub job: u32,
    pub rank: u32,
}

/// This instance's small number for a process: its rank if it belongs to this job, else a number past the ranks.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, StableAbi)]
pub struct Peer(pub u32);

impl Peer {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
