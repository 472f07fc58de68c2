//! What the core does for a btl or a pml.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RBox, ROption, RStr, RString};
use abi_stable::{StableAbi, sabi_trait};

use crate::{Error, Extension, Fallible, Peer, PmlV1, ProcessName, Region, Result};

/// Who and where this instance is.
#[repr(C)]
#[derive(Clone, Debug, StableAbi)]
pub struct Identity {
    pub me: ProcessName,
    /// Counts this process's instances from 1. An address is good for one epoch.
    pub epoch: u32,
    pub job_size: u32,
    /// How many of the job's ranks run on this host.
    pub local_size: u32,
    /// Whether they outnumber the cores.
    pub crowded: bool,
    pub host_name: RString,
    /// Whether the user named this component. If not, a failed open is passed over in silence.
    pub asked: bool,
    /// Known only to the processes that may talk to this one. A transport admits no other.
    pub secret: [u8; 16],
}

/// Bytes in a file that a process has shared with its host.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct SharedPlace {
    pub file: u64,
    pub offset: u64,
}

/// The core's side of [`Host`]. Only the core and test benches implement it.
#[sabi_trait]
pub trait Services {
    fn peer(&self, name: ProcessName) -> Peer;
    /// For messages: "rank 3 on node7".
    fn describe(&self, peer: Peer) -> RString;
    fn share(&self, descriptor: i32) -> Fallible<u64>;
    /// Gives a descriptor that the caller owns, or none for a file that was withdrawn.
    fn fetch(&self, owner: Peer, file: u64) -> Fallible<ROption<i32>>;
    fn has_closed(&self, _peer: Peer, _epoch: u32) -> bool {
        false
    }
    fn locate(&self, _region: Region) -> ROption<SharedPlace> {
        ROption::RNone
    }
    fn attach(&self, _owner: Peer, _place: SharedPlace, _len: usize) -> Fallible<Region> {
        Fallible::RErr(Error::new("this host has no shared heap"))
    }
    fn open_pml(&self, name: RStr<'_>) -> Fallible<PmlV1> {
        Fallible::RErr(Error::new(format_args!("this host has no pml {name}")))
    }
    #[sabi(last_prefix_field)]
    fn extension(&self, _name: RStr<'_>, _version: u32) -> ROption<Extension> {
        ROption::RNone
    }
}

/// The core's services to one module. A module may keep it until it is dropped.
#[repr(C)]
#[derive(StableAbi)]
pub struct Host {
    pub identity: Identity,
    services: Services_TO<'static, RBox<()>>,
}

impl Host {
    pub fn new(identity: Identity, services: impl Services + 'static) -> Self {
        Self { identity, services: Services_TO::from_value(services, TD_Opaque) }
    }

    /// This instance's number for a process. Any process can be named at any time.
    #[inline]
    pub fn peer(&self, name: ProcessName) -> Peer {
        let ours = name.job == self.identity.me.job && name.rank < self.identity.job_size;
        if ours { Peer(name.rank) } else { self.services.peer(name) }
    }

    /// Names a peer for the user: "rank 3 on node7".
    pub fn describe(&self, peer: Peer) -> String {
        self.services.describe(peer).into()
    }

    /// Lets the job's processes on this host [`fetch`](Self::fetch) a file, until the instance closes.
    pub fn share(&self, file: BorrowedFd<'_>) -> Result<u64> {
        self.services.share(file.as_raw_fd()).into()
    }

    /// A file that a peer on this host shared, or `None` if its instance has closed. It waits for the launcher.
    pub fn fetch(&self, owner: Peer, file: u64) -> Result<Option<OwnedFd>> {
        let descriptor = self.services.fetch(owner, file).into_result()?.into_option();
        // SAFETY: `Services::fetch` hands over an open descriptor.
        Ok(descriptor.map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) }))
    }

    /// Whether that instance of a peer has closed in good order, which tells a farewell from a fault. It waits for the
    /// launcher.
    pub fn has_closed(&self, peer: Peer, epoch: u32) -> bool {
        self.services.has_closed(peer, epoch)
    }

    /// Where `region` lies in the shared heap, which serves `MPI_Alloc_mem` and allocated windows.
    pub fn locate(&self, region: Region) -> Option<SharedPlace> {
        self.services.locate(region).into()
    }

    /// Maps part of a peer's shared heap. The region is good until the module's call returns.
    pub fn attach(&self, owner: Peer, place: SharedPlace, len: usize) -> Result<Region> {
        self.services.attach(owner, place, len).into()
    }

    /// Opens another pml, for a pml that wraps it. The wrapper closes it.
    pub fn open_pml(&self, name: &str) -> Result<PmlV1> {
        self.services.open_pml(name.into()).into()
    }

    /// A service that was added after this interface was frozen.
    pub fn extension(&self, name: &str, version: u32) -> Option<Extension> {
        self.services.extension(name.into(), version).into()
    }
}
