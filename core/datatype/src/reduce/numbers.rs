//! The numbers that reductions compute on.

use std::ops::{Add, Mul, Sub};

use super::wide::Quad;

pub(super) trait Arithmetic: Copy {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! arithmetic {
    ($plus:ident, $times:ident: $($type:ty),*) => {$(
        impl Arithmetic for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

arithmetic!(wrapping_add, wrapping_mul: u8, u16, u32, u64, u128);
arithmetic!(add, mul: half::f16, f32, f64, Quad);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complex<T>(T, T);

impl<T: Arithmetic + Sub<Output = T>> Arithmetic for Complex<T> {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Complex(self.0.plus(other.0), self.1.plus(other.1))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Complex(self.0.times(other.0) - self.1.times(other.1), self.0.times(other.1).plus(self.1.times(other.0)))
    }
}
