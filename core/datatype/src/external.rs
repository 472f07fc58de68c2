//! The `external32` representation: big-endian numbers of fixed sizes.

use crate::reduce::wide::{LongDouble, Quad};
use crate::{Basic, Class, Number};

impl Basic {
    /// The bytes of one of its numbers in memory, and in `external32`.
    fn number_sizes(self) -> (usize, usize) {
        let numbers = if matches!(self.class(), Class::Complex(_)) { 2 } else { 1 };
        (self.size() / numbers, self.external_size() / numbers)
    }

    fn is_long_double(self) -> bool {
        matches!(self.class(), Class::Real(Number::LongDouble) | Class::Complex(Number::LongDouble))
    }

    /// Converts packed elements of a type that is no pair. An integer that is narrower outside loses its high bytes.
    pub fn to_external32(self, native: &[u8], external: &mut [u8]) {
        let (inside, outside) = self.number_sizes();
        if self.is_long_double() {
            each::<16, 16>(native, external, |n| {
                LongDouble::from_bits(u128::from_ne_bytes(n)).to_quad().0.to_be_bytes()
            });
        } else if (inside, outside) == (8, 4) {
            each(native, external, |number| (u64::from_ne_bytes(number) as u32).to_be_bytes());
        } else if (inside, outside) == (4, 2) {
            each(native, external, |number| (u32::from_ne_bytes(number) as u16).to_be_bytes());
        } else {
            reorder(inside, native, external);
        }
    }

    /// The reverse of [`Basic::to_external32`].
    pub fn read_external32(self, external: &[u8], native: &mut [u8]) {
        let (inside, outside) = self.number_sizes();
        if self.is_long_double() {
            each::<16, 16>(external, native, |n| LongDouble::from_quad(Quad(u128::from_be_bytes(n))).0.to_ne_bytes());
        } else if self == Basic::Long {
            each(external, native, |number| i64::from(i32::from_be_bytes(number)).to_ne_bytes());
        } else if (inside, outside) == (8, 4) {
            each(external, native, |number| u64::from(u32::from_be_bytes(number)).to_ne_bytes());
        } else if (inside, outside) == (4, 2) {
            each(external, native, |number| u32::from(u16::from_be_bytes(number)).to_ne_bytes());
        } else {
            reorder(inside, external, native);
        }
    }
}

fn each<const FROM: usize, const TO: usize>(from: &[u8], to: &mut [u8], convert: impl Fn([u8; FROM]) -> [u8; TO]) {
    for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        *to = convert(*from);
    }
}

/// Converts between the machine's byte order and big-endian, which is the same in both directions.
fn reorder(width: usize, from: &[u8], to: &mut [u8]) {
    match width {
        2 => each(from, to, |number| u16::from_ne_bytes(number).to_be_bytes()),
        4 => each(from, to, |number| u32::from_ne_bytes(number).to_be_bytes()),
        8 => each(from, to, |number| u64::from_ne_bytes(number).to_be_bytes()),
        16 => each(from, to, |number| u128::from_ne_bytes(number).to_be_bytes()),
        _ => each(from, to, |byte: [u8; 1]| byte),
    }
}
