//! The contract of a transport.
//!
//! A btl carries *frames*: a [`Label`] and up to [`Limits::max_frame`] bytes. Frames that one instance commits to
//! one endpoint arrive exactly once, whole and **in order**, whatever their channel. Nothing is promised between
//! endpoints, or between frames and one-sided calls.

use abi_stable::std_types::{RBox, ROption, RSlice, RSliceMut, RStr, RVec};
use abi_stable::{StableAbi, sabi_trait};

use crate::{Extension, Fallible, Peer, ProcessName, Region};

/// A transport as the core holds it.
pub type BtlV1 = Btl_TO<'static, RBox<()>>;

/// Which part of the core a frame is for.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Channel {
    Pml,
    Osc,
    Coll,
    Core,
}

/// A channel, and one of its 64 kinds of frame. A btl carries the byte and never reads it.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Label(pub u8);

impl Label {
    #[inline]
    pub const fn new(channel: Channel, kind: u8) -> Self {
        Self((channel as u8) << 6 | kind & 63)
    }

    #[inline]
    pub const fn channel(self) -> Channel {
        match self.0 >> 6 {
            0 => Channel::Pml,
            1 => Channel::Osc,
            2 => Channel::Coll,
            _ => Channel::Core,
        }
    }

    #[inline]
    pub const fn kind(self) -> u8 {
        self.0 & 63
    }
}

/// A transport's sizes and habits. They do not change while it is open.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Limits {
    /// The longest frame, and at least 256.
    pub max_frame: usize,
    /// The length of a stream's first frames, from 64 up to `max_frame`. Later ones grow to a few times this.
    pub fragment: usize,
    /// The longest message that is worth sending before its receive is posted.
    pub eager_limit: usize,
    /// Whether its peers can map each other's memory. Collectives and windows then bypass it.
    pub shares_memory: bool,
    /// Whether it is polled only now and then while nothing is sent or arrives on it. That suits one whose empty
    /// polls cost a system call.
    pub costly_poll: bool,
    /// Whether it can hold committed frames back, so that it needs [`Btl::push`].
    pub holds_frames: bool,
}

/// A peer's current instance, as offered to [`Btl::connect`].
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Contact<'a> {
    pub peer: Peer,
    pub name: ProcessName,
    pub epoch: u32,
    pub same_host: bool,
    /// What the same component gave as its [`Btl::address`] there.
    pub address: RSlice<'a, u8>,
}

/// The transport's own number for a connected peer.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Endpoint(pub u32);

/// What a peer needs in order to reach exposed memory. Its words are the transport's own.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Key(pub [u64; 4]);

/// Why memory is exposed.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Purpose {
    /// One peer may `get` it once, and the next frame that is committed tells it so. A transport declines when frames would be faster.
    Message,
    /// Peers will read and write it many times, also while this process is outside MPI.
    Window,
}

/// A place in a peer's exposed memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Remote {
    pub endpoint: Endpoint,
    pub key: Key,
    pub offset: usize,
}

/// An update of one aligned 64-bit integer.
#[repr(u8)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub enum Atomic {
    Add(u64),
    Swap(u64),
    CompareAndSwap { expected: u64, new: u64 },
}

/// Comes back in [`Event::Done`]. The core chooses it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Receipt {
    pub channel: Channel,
    pub id: u32,
}

/// The answer to a one-sided call.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Started {
    /// It is complete on both sides, and no event follows.
    Done,
    /// [`Event::Done`] follows once it is complete on both sides.
    Pending,
    /// Nothing was done. Ask again after a poll.
    NoRoom,
    /// Nothing was done, and the caller must use frames.
    Declined,
}

/// What a poll found. It borrows from the transport until the next call.
#[repr(u8)]
#[derive(Debug, StableAbi)]
pub enum Event<'a> {
    None,
    Frame {
        from: Peer,
        label: Label,
        bytes: RSlice<'a, u8>,
    },
    Done(Receipt),
    /// The peer was lost without a farewell, or cannot be reached. The job ends with this cause.
    Failed {
        peer: Peer,
        cause: RStr<'a>,
    },
    /// The transport did work of its own, and should be polled again soon.
    Busy,
}

/// How the core may wait for a transport.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Armed {
    /// Nothing can arrive while the process sleeps.
    Quiet,
    /// This descriptor, always the same one, becomes readable when there is something to poll for.
    Descriptor(i32),
    /// Nothing tells when to poll, so the core only naps.
    MustPoll,
    /// There is work now.
    Ready,
}

/// A transport. See the [module](self) for what it promises.
#[sabi_trait]
pub trait Btl {
    fn limits(&self) -> Limits;

    /// What a peer needs in order to connect. The core asks once and carries it there.
    fn address(&self) -> RVec<u8>;

    /// Prepares to send to a peer, or gives none if this transport does not reach it. It does not wait for the peer.
    ///
    /// Frames may arrive from peers that were never offered here. A peer that has reopened is offered again, with a
    /// higher epoch, after a `disconnect`.
    fn connect(&mut self, contact: Contact<'_>) -> Fallible<ROption<Endpoint>>;

    /// Forgets an endpoint whose instance has closed. Frames that it sent before must still be delivered.
    fn disconnect(&mut self, endpoint: Endpoint);

    /// Gives room for exactly `len` bytes, or none if there is no room now. The next call is always `commit`.
    ///
    /// Room must come back if both sides keep polling. Frames for a peer that has closed are taken and dropped.
    fn reserve(&mut self, endpoint: Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>>;

    /// Sends the reserved frame. With `more`, it may wait for others to join it until the next `push`.
    fn commit(&mut self, more: bool);

    /// Sends what is held back, and says whether all of it is on its way without any further call.
    fn push(&mut self) -> bool {
        true
    }

    /// Gives the next event. The frame that the last poll gave may now be reused.
    fn poll(&mut self) -> Event<'_>;

    /// Prepares for sleep. The core sleeps at most until a timeout, and calls `disarm` before it polls again.
    fn arm(&mut self) -> Armed {
        Armed::MustPoll
    }

    fn disarm(&mut self) {}

    /// Ends a peer's sleep without a frame, after a write to memory that it watches. Nearly free if it is awake.
    fn wake(&mut self, _endpoint: Endpoint) {}

    /// Opens `region` to one-sided calls until `conceal`, or declines. `to` is the one peer, or one of the many.
    fn expose(&mut self, _to: Endpoint, _region: Region, _purpose: Purpose) -> ROption<Key> {
        ROption::RNone
    }

    fn conceal(&mut self, _key: Key) {}

    /// Reads a peer's exposed memory into `into`.
    fn get(&mut self, _from: Remote, _into: Region, _receipt: Receipt) -> Fallible<Started> {
        Fallible::ROk(Started::Declined)
    }

    /// Writes `from` to a peer's exposed memory. Completion means that the peer can read it, so no flush follows.
    fn put(&mut self, _from: Region, _to: Remote, _receipt: Receipt) -> Fallible<Started> {
        Fallible::ROk(Started::Declined)
    }

    /// Updates an integer in a peer's exposed memory, and stores its old value in the 8 bytes of `old`.
    fn atomic(&mut self, _update: Atomic, _at: Remote, _old: Region, _receipt: Receipt) -> Fallible<Started> {
        Fallible::ROk(Started::Declined)
    }

    /// Says farewell to each connected peer. The core calls it, with polls between, until it gives true.
    ///
    /// True means that every committed frame will arrive even after `close`. It must not need a peer to close too.
    fn farewell(&mut self) -> bool {
        true
    }

    /// The last call before the drop. It also comes without a farewell, when another open has failed.
    fn close(&mut self) -> Fallible<()> {
        Fallible::<()>::ROk(())
    }

    /// A feature that was added after this interface was frozen.
    #[sabi(last_prefix_field)]
    fn extension(&mut self, _name: RStr<'_>, _version: u32) -> ROption<Extension> {
        ROption::RNone
    }
}
