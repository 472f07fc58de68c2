//! The floats that Rust lacks: IEEE binary128, through the compiler's run-time library, and C's `long double`.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

const SIGN: u128 = 1 << 127;
const INFINITY: u128 = 0x7fff << 112;

/// An IEEE binary128 number.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Quad(pub u128);

/// C passes a binary128 in a vector register.
#[cfg(target_arch = "x86_64")]
type Register = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
type Register = std::arch::aarch64::uint8x16_t;

// Stable Rust cannot declare a foreign function that takes vectors, so `call` supplies the signature.
unsafe extern "C" {
    fn __addtf3();
    fn __subtf3();
    fn __multf3();
}

impl Quad {
    fn call(self, routine: unsafe extern "C" fn(), other: Quad) -> Quad {
        use std::mem::transmute;
        #[allow(improper_ctypes_definitions, reason = "the vector stands for C's __float128")]
        type Routine = extern "C" fn(Register, Register) -> Register;
        // SAFETY: each routine takes two binary128 numbers and returns one, and any bits are valid for both types.
        unsafe {
            let routine = transmute::<unsafe extern "C" fn(), Routine>(routine);
            transmute::<Register, Quad>(routine(transmute::<Quad, Register>(self), transmute::<Quad, Register>(other)))
        }
    }

    /// An integer that sorts as the number does, unless this is no number.
    fn key(self) -> Option<i128> {
        let magnitude = self.0 & !SIGN;
        (magnitude <= INFINITY).then_some(if self.0 & SIGN == 0 { magnitude as i128 } else { -(magnitude as i128) })
    }
}

macro_rules! operators {
    ($type:ident, $key:expr, $($trait:ident $method:ident $body:expr),*) => {
        $(impl $trait for $type {
            type Output = $type;

            fn $method(self, other: $type) -> $type {
                $body(self, other)
            }
        })*

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &$type) -> Option<Ordering> {
                Some($key(*self)?.cmp(&$key(*other)?))
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &$type) -> bool {
                self.partial_cmp(other) == Some(Ordering::Equal)
            }
        }
    };
}

operators!(Quad, Quad::key,
    Add add |a: Quad, b| a.call(__addtf3, b),
    Sub sub |a: Quad, b| a.call(__subtf3, b),
    Mul mul |a: Quad, b| a.call(__multf3, b));

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use Quad as LongDouble;
#[cfg(target_arch = "x86_64")]
pub(crate) use x87::LongDouble;

#[cfg(not(target_arch = "x86_64"))]
impl LongDouble {
    pub fn from_bits(bits: u128) -> LongDouble {
        Quad(bits)
    }

    pub fn from_quad(quad: Quad) -> LongDouble {
        quad
    }

    pub fn to_quad(self) -> Quad {
        self
    }
}

#[cfg(target_arch = "x86_64")]
mod x87 {
    use super::*;

    /// The bits by which binary128's fraction is longer.
    const EXTRA: u32 = 49;
    const FRACTION: u128 = (1 << 63) - 1;

    /// An 80-bit number and six bytes of padding.
    #[derive(Clone, Copy, Debug)]
    #[repr(transparent)]
    pub(crate) struct LongDouble(pub u128);

    impl LongDouble {
        pub fn from_bits(bits: u128) -> LongDouble {
            LongDouble(bits)
        }

        pub fn to_quad(self) -> Quad {
            Quad((self.0 >> 64) << 112 | (self.0 & FRACTION) << EXTRA)
        }

        /// Rounds to the nearest, and ties to even.
        pub fn from_quad(quad: Quad) -> LongDouble {
            let magnitude = quad.0 & !SIGN;
            let rounded = if magnitude > INFINITY {
                magnitude >> EXTRA | 1 << 62
            } else {
                (magnitude + (1 << (EXTRA - 1)) - 1 + (magnitude >> EXTRA & 1)) >> EXTRA
            };
            let exponent = rounded >> 63;
            LongDouble((quad.0 >> 127) << 79 | exponent << 64 | u128::from(exponent != 0) << 63 | rounded & FRACTION)
        }
    }

    operators!(LongDouble, |number: LongDouble| number.to_quad().key(),);
}
