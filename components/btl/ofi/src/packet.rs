//! What one libfabric message holds: a header, and any number of records.

use weft_plugin_api::ProcessName;
use weft_plugin_api::btl::Label;

/// The longest packet. `ofi_rxm` sends up to this much at once, and cuts anything longer into slower segments.
pub const USUAL_PACKET: usize = 16 << 10;
/// The same over TCP, where each packet costs microseconds in the kernel. A record's length allows no more.
pub const LONG_PACKET: usize = 64 << 10;
pub const HEADER: usize = 24;
pub const RECORD_HEADER: usize = 4;
pub const OVERHEAD: usize = HEADER + RECORD_HEADER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The receiver's, from its address.
    pub password: u64,
    pub from: ProcessName,
    pub epoch: u32,
    /// Counts the packets of one link, since providers need not complete them in order.
    pub sequence: u32,
}

impl Header {
    #[inline]
    pub fn encode(self, packet: &mut [u8]) {
        let words = [self.from.job, self.from.rank, self.epoch, self.sequence].map(u32::to_le_bytes);
        packet[..8].copy_from_slice(&self.password.to_le_bytes());
        packet[8..HEADER].copy_from_slice(words.as_flattened());
    }

    #[inline]
    pub fn decode(packet: &[u8]) -> Option<Self> {
        let (password, rest) = packet.split_first_chunk()?;
        let [job, rank, epoch, sequence] = rest.as_chunks().0.first_chunk::<4>()?.map(u32::from_le_bytes);
        Some(Self { password: u64::from_le_bytes(*password), from: ProcessName { job, rank }, epoch, sequence })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Frame(Label),
    /// The sender is closing, and waits for a confirmation. The body is its address.
    Farewell,
    /// Everything up to a farewell has arrived. It is alone in its packet, whose sequence number is the farewell's.
    Confirmation,
}

impl Kind {
    /// The start of a record whose body has `len` bytes.
    #[inline]
    pub fn encode(self, len: usize) -> [u8; RECORD_HEADER] {
        let [low, high] = (len as u16).to_le_bytes();
        match self {
            Self::Frame(label) => [1, label.0, low, high],
            Self::Farewell => [2, 0, low, high],
            Self::Confirmation => [3, 0, low, high],
        }
    }

    /// The kind and the body's length of the record that `bytes` starts with, if it is whole and well formed.
    #[inline]
    pub fn decode(bytes: &[u8]) -> Option<(Self, usize)> {
        let (&[kind, label, low, high], body) = bytes.split_first_chunk()?;
        let len = usize::from(u16::from_le_bytes([low, high]));
        let kind = match (kind, label) {
            (1, _) => Self::Frame(Label(label)),
            (2, 0) => Self::Farewell,
            (3, 0) => Self::Confirmation,
            _ => return None,
        };
        (len <= body.len()).then_some((kind, len))
    }
}

/// How to reach an instance. It travels through the launcher, and in the instance's own farewells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub password: u64,
    pub provider: String,
    /// The longest packet that it takes.
    pub packet: u32,
    /// What `fi_getname` gave.
    pub name: Vec<u8>,
}

impl Address {
    pub fn encode(&self) -> Vec<u8> {
        [&self.password.to_le_bytes()[..], &self.packet.to_le_bytes(), self.provider.as_bytes(), &[0], &self.name]
            .concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (password, rest) = bytes.split_first_chunk()?;
        let (packet, rest) = rest.split_first_chunk()?;
        let provider = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()?;
        let name = rest[provider.len() + 1..].to_vec();
        Some(Self {
            password: u64::from_le_bytes(*password),
            provider: provider.into(),
            packet: u32::from_le_bytes(*packet),
            name,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_decodes_encodes_to_the_same_bytes(bytes in vec(prop_oneof![0u8..4, any::<u8>()], 0..40)) {
            let header = Header::decode(&bytes);
            prop_assert_eq!(header.is_some(), bytes.len() >= HEADER);
            if let Some(header) = header {
                let mut again = [0; HEADER];
                header.encode(&mut again);
                prop_assert_eq!(&again, &bytes[..HEADER]);
            }
            if let Some((kind, len)) = Kind::decode(&bytes) {
                prop_assert!(RECORD_HEADER + len <= bytes.len());
                prop_assert_eq!(&kind.encode(len), &bytes[..RECORD_HEADER]);
            }
            if let Some(address) = Address::decode(&bytes) {
                prop_assert_eq!(address.encode(), bytes);
            }
        }

        #[test]
        fn a_record_decodes_only_when_whole(label: u8, len in 1..=LONG_PACKET - OVERHEAD) {
            let mut record = Kind::Frame(Label(label)).encode(len).to_vec();
            record.resize(RECORD_HEADER + len, 0);
            prop_assert_eq!(Kind::decode(&record), Some((Kind::Frame(Label(label)), len)));
            prop_assert_eq!(Kind::decode(&record[..record.len() - 1]), None);
        }
    }
}
