//! Values as plain letters, for places that take only text: a PMI value, a port's name.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Calls `shorten` until the text fits, or there is nothing more to drop.
pub fn encode_within<T: Serialize, R>(value: &mut T, limit: usize, shorten: impl Fn(&mut T) -> Option<R>) -> String {
    loop {
        let bytes = postcard::to_stdvec(&(crate::wire::VERSION, &value)).expect("values serialise into memory");
        if bytes.len() * 2 <= limit || shorten(value).is_none() {
            return bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        }
    }
}

pub fn decode<T: DeserializeOwned>(text: &str) -> Option<T> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    let bytes = (0..text.len()).step_by(2).map(byte).collect::<Option<Vec<u8>>>()?;
    let (version, value): (u32, T) = postcard::from_bytes(&bytes).ok()?;
    (version == crate::wire::VERSION).then_some(value)
}
