//! The frames that two pmls exchange. Both ends have the same byte order.
//!
//! - A short message is one frame, `Whole` or `Stamped`.
//! - A longer one is *pushed*: an `Announce` with its first bytes, and the rest as `Data` at once.
//! - A long one, or any when credit has run out, is *offered*: an `Announce` alone. Once a receive matches, the
//!   receiver either reads the sender's memory and says `Taken`, or says `Clear`, and gets `Begin` and `Data`.
//! - In shared memory the *head* of a long blocking send follows its offer as `Data`, so that the handshake costs no time. A
//!   receive that was waiting keeps it and says `ClearRest`. Otherwise it is dropped, and sent again.
//!
//! `Data` has no header, since only one stream at a time flows from one peer to another.

use weft_plugin_api::btl::{Channel, Key, Label};
use weft_plugin_api::pml::Envelope;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub mod kind {
    use super::{Channel, Label};

    const fn label(kind: u8) -> Label {
        Label::new(Channel::Pml, kind)
    }

    /// The bytes and a [`super::Name`]. The bytes come first, so that they start on a cache line.
    pub const WHOLE: Label = label(0);
    /// The same, and a stamp.
    pub const STAMPED: Label = label(1);
    /// The first bytes of a pushed message, or the key of an exposed one, and then an [`super::Announce`].
    pub const ANNOUNCE: Label = label(2);
    pub const DATA: Label = label(3);
    /// The rest are a [`super::Signal`]: send `amount` bytes of `send`, for `receive`.
    pub const CLEAR: Label = label(4);
    /// The next data are for `receive`, from its byte `amount` on.
    pub const BEGIN: Label = label(5);
    /// `send` has matched, and nothing more of it is needed than was pushed.
    pub const TAKEN: Label = label(6);
    /// `amount` bytes of credit are free again.
    pub const CREDIT: Label = label(7);
    /// Cancel `send`, unless it has matched.
    pub const RETRACT: Label = label(8);
    pub const RETRACTED: Label = label(9);
    /// As `CLEAR`, from a receive that has kept the head.
    pub const CLEAR_REST: Label = label(10);
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
pub struct Name {
    context: u64,
    source: i32,
    tag: i32,
}

impl From<Envelope> for Name {
    #[inline(always)]
    fn from(Envelope { context, source, tag }: Envelope) -> Self {
        Self { context, source, tag }
    }
}

impl From<Name> for Envelope {
    #[inline(always)]
    fn from(Name { context, source, tag }: Name) -> Self {
        Self { context, source, tag }
    }
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
pub struct Announce {
    pub name: Name,
    pub stamp: u64,
    pub len: u64,
    pub send: u32,
    /// 1 if the data follows unasked.
    pub pushed: u16,
    /// 1 if the sender waits to hear of the match.
    pub awaits_match: u16,
}

#[repr(C)]
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
pub struct Signal {
    pub send: u32,
    pub receive: u32,
    pub amount: u64,
}

pub fn read_key(bytes: &[u8]) -> Option<Key> {
    FromBytes::read_from_bytes(bytes).ok().map(Key)
}
