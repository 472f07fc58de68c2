//! The frames of the one-sided channel: a [`Head`] in postcard's variable-length form, and then its data.
//!
//! Frames between two ranks arrive in order, and requests are answered in order. So no frame needs a number, and an
//! answer also confirms all that was sent before its request.

use serde::{Deserialize, Serialize};

/// No head is longer.
pub const LONGEST_HEAD: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// The receiver's number for the window.
    pub window: u32,
    /// The sender's number for it, since a request can arrive before the receiver has heard from everyone.
    pub sender_window: u32,
    pub sender_rank: u32,
    pub message: Message,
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

impl Head {
    #[inline]
    pub fn encode<'a>(&self, room: &'a mut [u8; LONGEST_HEAD]) -> &'a [u8] {
        postcard::to_slice(self, room).expect("LONGEST_HEAD holds any head")
    }

    /// The head of a frame, and the data after it.
    #[inline]
    pub fn decode(frame: &[u8]) -> Option<(Self, &[u8])> {
        postcard::take_from_bytes(frame).ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn head() -> impl Strategy<Value = Head> {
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
        let message = prop_oneof![
            4 => (action, piece).prop_map(|(action, piece)| Message::Access(action, piece)),
            1 => any::<(u8, bool)>().prop_map(|(slot, last)| Message::Describe { slot, last }),
            1 => any::<(u64, bool)>().prop_map(|(address, answers)| Message::Refused { address, answers }),
            1 => any::<u8>().prop_map(|round| Message::Arrive { round }),
            1 => Just(Message::Lock(LockKind::Exclusive)),
        ];
        (any::<[u32; 3]>(), message).prop_map(|([window, sender_window, sender_rank], message)| Head {
            window,
            sender_window,
            sender_rank,
            message,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_frame_reads_back_as_it_was_written(head in head(), data: Vec<u8>) {
            let frame = [head.encode(&mut [0; LONGEST_HEAD]), &data].concat();
            prop_assert_eq!(Head::decode(&frame), Some((head, &data[..])));
        }

        #[test]
        fn a_head_that_is_cut_short_is_refused(head in head()) {
            let whole = head.encode(&mut [0; LONGEST_HEAD]).to_vec();
            prop_assert!((0..whole.len()).all(|len| Head::decode(&whole[..len]).is_none()));
        }

        #[test]
        fn a_damaged_frame_is_refused_or_is_another_frame(head in head(), at: prop::sample::Index, byte: u8) {
            let mut frame = head.encode(&mut [0; LONGEST_HEAD]).to_vec();
            *at.get_mut(&mut frame) = byte;
            if let Some((other, data)) = Head::decode(&frame) {
                prop_assert!(frame.ends_with(data));
                prop_assert_eq!(Head::decode(other.encode(&mut [0; LONGEST_HEAD])).map(|(head, _)| head), Some(other));
            }
        }
    }

    #[test]
    fn the_longest_head_fits() {
        let shape = Some(Shape { slot: u8::MAX, count: usize::MAX });
        let piece = Piece { offset: usize::MAX, shape, position: usize::MAX, len: usize::MAX };
        let message = Message::Access(Action::Accumulate { operation: u32::MAX, basic: u32::MAX, fetch: true }, piece);
        let head = Head { window: u32::MAX, sender_window: u32::MAX, sender_rank: u32::MAX, message };
        assert!(head.encode(&mut [0; LONGEST_HEAD]).len() <= LONGEST_HEAD);
    }
}
