//! The records on an established connection.

use weft_plugin_api::btl::Label;

/// Kind, label, two zero bytes, and the length of the body.
pub const HEADER: usize = 8;
/// The longest eager message, and room for its envelope.
pub const MAX_FRAME: usize = (128 << 10) + 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    /// The body is the frame.
    Frame { label: Label, len: usize },
    /// Asks for part of an exposed region.
    Get { region: u64, offset: u64, len: u64 },
    /// The bytes that the oldest unanswered `Get` asked for follow, outside any record.
    Data,
    /// All `len` bytes of the region that the frame before told of follow, outside any record.
    Unasked { region: u64, len: u64 },
    /// Such bytes were dropped, since no `get` waited for them.
    Dropped,
    /// The sender is closing, so the end of the stream is no failure.
    Farewell,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

impl Record {
    /// The length of the header and the body.
    pub fn size(self) -> usize {
        match self {
            Self::Frame { len, .. } => HEADER + len,
            Self::Get { .. } => HEADER + 24,
            Self::Unasked { .. } => HEADER + 16,
            Self::Data | Self::Dropped | Self::Farewell => HEADER,
        }
    }

    /// Fills `out`, which has the record's size, but for the body of a frame.
    #[inline]
    pub fn encode(self, out: &mut [u8]) {
        let (kind, label) = match self {
            Self::Frame { label, .. } => (1, label.0),
            Self::Get { region, offset, len } => {
                out[HEADER..].copy_from_slice([region, offset, len].map(u64::to_le_bytes).as_flattened());
                (2, 0)
            }
            Self::Data => (3, 0),
            Self::Farewell => (4, 0),
            Self::Unasked { region, len } => {
                out[HEADER..].copy_from_slice([region, len].map(u64::to_le_bytes).as_flattened());
                (5, 0)
            }
            Self::Dropped => (6, 0),
        };
        let header = kind | u64::from(label) << 8 | ((self.size() - HEADER) as u64) << 32;
        out[..HEADER].copy_from_slice(&header.to_le_bytes());
    }

    /// The record that `bytes` starts with, once all of it is there.
    #[inline]
    pub fn decode(bytes: &[u8]) -> Result<Option<Self>, Malformed> {
        let Some((header, body)) = bytes.split_first_chunk::<HEADER>() else { return Ok(None) };
        let len = (u64::from_le_bytes(*header) >> 32) as usize;
        Ok(match (header, len) {
            (&[1, label, 0, 0, ..], ..=MAX_FRAME) => {
                (body.len() >= len).then_some(Self::Frame { label: Label(label), len })
            }
            ([2, 0, 0, 0, ..], 24) => body.as_chunks().0.first_chunk().map(|words: &[[u8; 8]; 3]| {
                let [region, offset, len] = words.map(u64::from_le_bytes);
                Self::Get { region, offset, len }
            }),
            ([3, 0, 0, 0, ..], 0) => Some(Self::Data),
            ([4, 0, 0, 0, ..], 0) => Some(Self::Farewell),
            ([5, 0, 0, 0, ..], 16) => body.as_chunks().0.first_chunk().map(|words: &[[u8; 8]; 2]| {
                let [region, len] = words.map(u64::from_le_bytes);
                Self::Unasked { region, len }
            }),
            ([6, 0, 0, 0, ..], 0) => Some(Self::Dropped),
            _ => return Err(Malformed),
        })
    }
}
