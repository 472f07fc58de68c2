//! The frames of the one-sided channel: a [`Head`], then records, each a [`Message`] and its data.
//! A record starts with one to five words of 64 bits, so that a small put and its flush share a cache line. Both ends
//! have the same byte order. A frame of one long record is [`TURNED`]: its data comes first, in whole cache lines.
//!
//! Frames between two ranks arrive in order, and requests are answered in order. So no frame needs a number, and an
//! answer also confirms all that was sent before its request.

use weft_datatype::{Basic, Operation};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The kind of a frame that holds a record's data, the start of that record, the head, and a byte for the length of those two.
pub const TURNED: u8 = 1;

const WORD: usize = size_of::<u64>();
/// What a frame of one record needs beside the data.
pub const OVERHEAD: usize = size_of::<Head>() + 5 * WORD + 1;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable)]
pub struct Head {
    /// The receiver's number for the window.
    pub window: u32,
    /// The sender's number for it, since a request can arrive before the receiver has heard from everyone.
    pub sender_window: u32,
    pub sender_rank: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Put,
    Get,
    Accumulate {
        operation: Operation,
        basic: Basic,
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
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub offset: usize,
    /// Absent when the bytes are contiguous.
    pub shape: Option<Shape>,
    pub position: usize,
    pub len: usize,
}

/// `count` elements of the datatype that was last described for `slot`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub slot: u8,
    pub count: usize,
}

/// A record's first word.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Lead {
    kind: u8,
    /// Small values whose meaning depends on the kind. An access has its [`Extent`] in the first.
    small: [u8; 3],
    data_len: u32,
}

/// Whether an access says more than its offset: a piece's position, length and count. Higher values name a slot.
struct Extent;

impl Extent {
    const JUST_ITS_DATA: u8 = 0;
    const CONTIGUOUS: u8 = 1;
    const FIRST_SLOT: u8 = 2;

    #[inline(always)]
    fn of(piece: &Piece, data_len: usize) -> u8 {
        match piece.shape {
            None if piece.position == 0 && piece.len == data_len => Self::JUST_ITS_DATA,
            None => Self::CONTIGUOUS,
            Some(shape) => Self::FIRST_SLOT + shape.slot,
        }
    }
}

mod kind {
    pub const PUT: u8 = 0;
    pub const GET: u8 = 1;
    pub const ACCUMULATE: u8 = 2;
    pub const FETCH: u8 = 3;
    pub const SWAP: u8 = 4;
    pub const DESCRIBE: u8 = 5;
    pub const FLUSH: u8 = 6;
    pub const ANSWER: u8 = 7;
    pub const REFUSED: u8 = 8;
    pub const LOCK: u8 = 9;
    pub const GRANTED: u8 = 10;
    pub const UNLOCK: u8 = 11;
    pub const POST: u8 = 12;
    pub const COMPLETE: u8 = 13;
    pub const ARRIVE: u8 = 14;
}

#[inline(always)]
fn take<T: FromBytes>(bytes: &mut &[u8]) -> Option<T> {
    let (value, rest) = T::read_from_prefix(bytes).ok()?;
    *bytes = rest;
    Some(value)
}

#[inline(always)]
fn give<T: IntoBytes + Immutable>(value: T, out: &mut [u8]) -> &mut [u8] {
    let (front, rest) = out.split_at_mut(size_of::<T>());
    front.copy_from_slice(value.as_bytes());
    rest
}

impl Head {
    /// The head of a frame, and its records.
    #[inline]
    pub fn decode(mut frame: &[u8]) -> Option<(Self, &[u8])> {
        Some((take(&mut frame)?, frame))
    }
}

impl Message {
    /// The length of its record with `len` bytes of data.
    #[inline(always)]
    pub fn size(&self, len: usize) -> usize {
        len + match self {
            Self::Access(_, piece) if Extent::of(piece, len) != Extent::JUST_ITS_DATA => 5 * WORD,
            Self::Access(..) | Self::Refused { .. } => 2 * WORD,
            _ => WORD,
        }
    }

    /// Writes the start of that record, and gives the room for the data.
    #[inline(always)]
    pub fn write<'a>(&self, len: usize, record: &'a mut [u8]) -> &'a mut [u8] {
        let lead = |kind, small, record| give(Lead { kind, small, data_len: len as u32 }, record);
        let exclusive = |lock| [u8::from(lock == LockKind::Exclusive), 0, 0];
        match *self {
            Self::Access(action, piece) => {
                let (kind, operation, basic) = match action {
                    Action::Put => (kind::PUT, 0, 0),
                    Action::Get => (kind::GET, 0, 0),
                    Action::Accumulate { operation, basic, fetch } => {
                        (if fetch { kind::FETCH } else { kind::ACCUMULATE }, operation as u8, basic as u8)
                    }
                    Action::CompareAndSwap => (kind::SWAP, 0, 0),
                };
                let extent = Extent::of(&piece, len);
                let rest = give(piece.offset, lead(kind, [extent, operation, basic], record));
                let more = [piece.position, piece.len, piece.shape.map_or(0, |shape| shape.count)];
                if extent == Extent::JUST_ITS_DATA { rest } else { give(more, rest) }
            }
            Self::Describe { slot, last } => lead(kind::DESCRIBE, [slot, last.into(), 0], record),
            Self::Flush => lead(kind::FLUSH, [0; 3], record),
            Self::Answer => lead(kind::ANSWER, [0; 3], record),
            Self::Refused { address, answers } => give(address, lead(kind::REFUSED, [answers.into(), 0, 0], record)),
            Self::Lock(lock) => lead(kind::LOCK, exclusive(lock), record),
            Self::Granted => lead(kind::GRANTED, [0; 3], record),
            Self::Unlock(lock) => lead(kind::UNLOCK, exclusive(lock), record),
            Self::Post => lead(kind::POST, [0; 3], record),
            Self::Complete => lead(kind::COMPLETE, [0; 3], record),
            Self::Arrive { round } => lead(kind::ARRIVE, [round, 0, 0], record),
        }
    }

    /// The length of a [`TURNED`] frame with `len` bytes of data.
    #[inline(always)]
    pub fn turned_size(&self, len: usize) -> usize {
        size_of::<Head>() + self.size(len) + 1
    }

    /// Writes such a frame. The data goes first, since the stores after it may have to wait for their line.
    #[inline(always)]
    pub fn write_turned(&self, head: &[u8], len: usize, frame: &mut [u8], fill: impl FnOnce(&mut [u8])) {
        let (data, trailer) = frame.split_at_mut(len);
        fill(data);
        let described = trailer.len() - 1;
        let rest = self.write(len, trailer);
        rest[..size_of::<Head>()].copy_from_slice(head);
        rest[size_of::<Head>()] = described as u8;
    }

    #[inline(always)]
    pub fn take_turned(frame: &[u8]) -> Option<(Head, Self, &[u8])> {
        let (described, rest) = frame.split_last()?;
        let (data, mut trailer) = rest.split_at_checked(rest.len().checked_sub(usize::from(*described))?)?;
        let (message, len) = Self::take_start(&mut trailer)?;
        (len == data.len()).then_some((take(&mut trailer)?, message, data))
    }

    /// Takes the first of `records`.
    #[inline(always)]
    pub fn take<'a>(records: &mut &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (message, len) = Self::take_start(records)?;
        Some((message, records.split_off(..len)?))
    }

    /// Also gives the length of its data.
    #[inline(always)]
    fn take_start(records: &mut &[u8]) -> Option<(Self, usize)> {
        let Lead { kind, small: [first, second, third], data_len } = take(records)?;
        let lock = if first == 0 { LockKind::Shared } else { LockKind::Exclusive };
        let message = match kind {
            kind::PUT..=kind::SWAP => {
                let action = match kind {
                    kind::PUT => Action::Put,
                    kind::GET => Action::Get,
                    kind::SWAP => Action::CompareAndSwap,
                    _ => Action::Accumulate {
                        operation: Operation::from_handle(second.into())?,
                        basic: Basic::from_code(third)?,
                        fetch: kind == kind::FETCH,
                    },
                };
                let offset = take(records)?;
                let [position, len, count] =
                    if first == Extent::JUST_ITS_DATA { [0, data_len as usize, 0] } else { take(records)? };
                let shape = first.checked_sub(Extent::FIRST_SLOT).map(|slot| Shape { slot, count });
                Self::Access(action, Piece { offset, shape, position, len })
            }
            kind::DESCRIBE => Self::Describe { slot: first, last: second != 0 },
            kind::FLUSH => Self::Flush,
            kind::ANSWER => Self::Answer,
            kind::REFUSED => Self::Refused { address: take(records)?, answers: first != 0 },
            kind::LOCK => Self::Lock(lock),
            kind::GRANTED => Self::Granted,
            kind::UNLOCK => Self::Unlock(lock),
            kind::POST => Self::Post,
            kind::COMPLETE => Self::Complete,
            kind::ARRIVE => Self::Arrive { round: first },
            _ => return None,
        };
        Some((message, data_len as usize))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Records = Vec<(Message, Vec<u8>)>;

    fn message() -> impl Strategy<Value = Message> {
        let action = prop_oneof![
            Just(Action::Put),
            Just(Action::Get),
            Just(Action::CompareAndSwap),
            (select(&Operation::ALL[..]), select(Basic::ALL), any::<bool>())
                .prop_map(|(operation, basic, fetch)| Action::Accumulate { operation, basic, fetch }),
        ];
        let (shape, number) = (prop::option::of((0..8_u8, any::<usize>())), || prop_oneof![0..3_usize, any::<usize>()]);
        let piece = (any::<usize>(), shape, number(), number()).prop_map(|(offset, shape, position, len)| Piece {
            offset,
            shape: shape.map(|(slot, count)| Shape { slot, count }),
            position,
            len,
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
        let records = records.iter().flat_map(|(message, data)| {
            let mut record = vec![0; message.size(data.len())];
            assert!(size_of::<Head>() + record.len() <= OVERHEAD + data.len());
            message.write(data.len(), &mut record).copy_from_slice(data);
            record
        });
        head.as_bytes().iter().copied().chain(records).collect()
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
        fn so_does_a_turned_one((head, records) in frame()) {
            let (message, data) = &records[0];
            let mut bytes = vec![0; message.turned_size(data.len())];
            message.write_turned(head.as_bytes(), data.len(), &mut bytes, |out| out.copy_from_slice(data));
            prop_assert_eq!(Message::take_turned(&bytes), Some((head, *message, &data[..])));
            prop_assert!(bytes.len() - data.len() <= OVERHEAD && Message::take_turned(&bytes[1..]).is_none());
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
}
