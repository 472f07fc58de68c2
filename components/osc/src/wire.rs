//! The frames of the one-sided channel: a [`Head`], then records, each a [`Message`] and its data.
//! All but the data is in postcard's variable-length form, so that a small put and its flush share a cache line.
//!
//! Frames between two ranks arrive in order, and requests are answered in order. So no frame needs a number, and an
//! answer also confirms all that was sent before its request.

use serde::{Deserialize, Serialize};

const LONGEST_HEAD: usize = 16;
/// The most bytes of a record that are not data.
const LONGEST_PREFIX: usize = 72;
/// What a frame of one record needs beside the data.
pub const OVERHEAD: usize = LONGEST_HEAD + LONGEST_PREFIX;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// The receiver's number for the window.
    pub window: u32,
    /// The sender's number for it, since a request can arrive before the receiver has heard from everyone.
    pub sender_window: u32,
    pub sender_rank: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    Access(Action, Piece),
    /// Part of the description of a datatype, which later pieces name by its slot.
    Describe {
        slot: u8,
        last: bool,
    },
    /// Asks for an empty answer.
    Flush,
    /// The next bytes of the oldest request that is not yet answered.
    Answer,
    /// An access reached outside the memory attached to a dynamic window. If it awaited an answer, this is it.
    Refused {
        address: u64,
        answers: bool,
    },
    Lock(LockKind),
    Granted,
    Unlock(LockKind),
    Post,
    Complete,
    /// One step of a barrier.
    Arrive {
        round: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LockKind {
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Put,
    Get,
    /// The operation and the type are handles of the standard ABI.
    Accumulate {
        operation: u32,
        basic: u32,
        fetch: bool,
    },
    /// The data is the expected value and then the new one.
    CompareAndSwap,
}

impl Action {
    pub fn is_answered(self) -> bool {
        !matches!(self, Self::Put | Self::Accumulate { fetch: false, .. })
    }
}

/// `len` of the packed bytes that lie at `offset` in a window, from `position` on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub offset: usize,
    /// Absent when the bytes are contiguous.
    pub shape: Option<Shape>,
    pub position: usize,
    pub len: usize,
}

/// `count` elements of the datatype that was last described for `slot`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub slot: u8,
    pub count: usize,
}

/// The bytes that go in front of a frame or of a record's data.
pub struct Prefix {
    bytes: [u8; LONGEST_PREFIX],
    len: usize,
}

impl Prefix {
    #[inline]
    fn of(value: &impl Serialize) -> Self {
        let mut bytes = [0; LONGEST_PREFIX];
        let len = postcard::to_slice(value, &mut bytes).expect("no prefix is longer than LONGEST_PREFIX").len();
        Self { bytes, len }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Head {
    #[inline]
    pub fn encode(&self) -> Prefix {
        Prefix::of(self)
    }

    /// The head of a frame, and its records.
    #[inline]
    pub fn decode(frame: &[u8]) -> Option<(Self, &[u8])> {
        postcard::take_from_bytes(frame).ok()
    }
}

impl Message {
    /// The start of a record with `len` bytes of data.
    #[inline]
    pub fn encode(&self, len: usize) -> Prefix {
        Prefix::of(&(self, len))
    }

    /// Takes the first of `records`.
    #[inline]
    pub fn take<'a>(records: &mut &'a [u8]) -> Option<(Self, &'a [u8])> {
        let ((message, len), rest) = postcard::take_from_bytes(records).ok()?;
        let (data, rest) = rest.split_at_checked(len)?;
        *records = rest;
        Some((message, data))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Records = Vec<(Message, Vec<u8>)>;

    fn message() -> impl Strategy<Value = Message> {
        let action = prop_oneof![
            Just(Action::Put),
            Just(Action::Get),
            Just(Action::CompareAndSwap),
            any::<(u32, u32, bool)>().prop_map(|(operation, basic, fetch)| Action::Accumulate {
                operation,
                basic,
                fetch
            }),
        ];
        let piece = any::<(usize, Option<(u8, usize)>, usize, usize)>().prop_map(|(offset, shape, position, len)| {
            Piece { offset, shape: shape.map(|(slot, count)| Shape { slot, count }), position, len }
        });
        prop_oneof![
            4 => (action, piece).prop_map(|(action, piece)| Message::Access(action, piece)),
            1 => any::<(u8, bool)>().prop_map(|(slot, last)| Message::Describe { slot, last }),
            1 => any::<(u64, bool)>().prop_map(|(address, answers)| Message::Refused { address, answers }),
            1 => any::<u8>().prop_map(|round| Message::Arrive { round }),
            1 => Just(Message::Lock(LockKind::Exclusive)),
        ]
    }

    fn frame() -> impl Strategy<Value = (Head, Records)> {
        let head = any::<[u32; 3]>().prop_map(|[window, sender_window, sender_rank]| Head {
            window,
            sender_window,
            sender_rank,
        });
        (head, prop::collection::vec((message(), prop::collection::vec(any::<u8>(), 0..20)), 1..4))
    }

    fn write((head, records): &(Head, Records)) -> Vec<u8> {
        let records = records.iter().flat_map(|(message, data)| [message.encode(data.len()).bytes(), data].concat());
        head.encode().bytes().iter().copied().chain(records).collect()
    }

    fn read(bytes: &[u8]) -> Option<(Head, Records)> {
        let (head, mut rest) = Head::decode(bytes)?;
        let mut records = Vec::new();
        while !rest.is_empty() {
            records.push(Message::take(&mut rest).map(|(message, data)| (message, data.to_vec()))?);
        }
        Some((head, records))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_frame_reads_back_as_it_was_written(frame in frame()) {
            prop_assert_eq!(read(&write(&frame)), Some(frame));
        }

        #[test]
        fn a_frame_that_is_cut_short_gives_only_whole_records(frame in frame(), cut: prop::sample::Index) {
            let bytes = write(&frame);
            if let Some((head, records)) = read(&bytes[..cut.index(bytes.len())]) {
                prop_assert!(head == frame.0 && records.len() < frame.1.len() && frame.1.starts_with(&records));
            }
        }

        #[test]
        fn a_damaged_frame_is_refused_or_is_another_frame(frame in frame(), at: prop::sample::Index, byte: u8) {
            let mut bytes = write(&frame);
            *at.get_mut(&mut bytes) = byte;
            if let Some(other) = read(&bytes) {
                prop_assert_eq!(read(&write(&other)), Some(other));
            }
        }
    }

    #[test]
    fn the_longest_head_and_prefix_fit() {
        let shape = Some(Shape { slot: u8::MAX, count: usize::MAX });
        let piece = Piece { offset: usize::MAX, shape, position: usize::MAX, len: usize::MAX };
        let message = Message::Access(Action::Accumulate { operation: u32::MAX, basic: u32::MAX, fetch: true }, piece);
        let head = Head { window: u32::MAX, sender_window: u32::MAX, sender_rank: u32::MAX };
        assert!(head.encode().bytes().len() <= LONGEST_HEAD);
        assert!(message.encode(usize::MAX).bytes().len() <= LONGEST_PREFIX);
    }
}
