//! Sums, products and comparisons of x86's `long double`. They load operands from where they lie, since a load of ten
//! bytes from a copy that was just made would stall.

use super::pairs::Value;
use super::wide::LongDouble;

/// Instructions that leave the x87 stack empty.
macro_rules! x87 {
    ($($arguments:tt)*) => {
        std::arch::asm!(
            $($arguments)*,
            out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
            out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
            options(nostack),
        )
    };
}

/// Defines a kernel by its instructions for one element, which load all before they store, and zero the padding.
macro_rules! kernel {
    ($name:ident, $size:literal, $($instruction:literal),*) => {
        pub(super) unsafe fn $name(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            for at in (0..bytes / $size).map(|number| number * $size) {
                // SAFETY: it touches one element of each, for which the caller vouches.
                unsafe { x87!($($instruction),*, a = in(reg) left, b = in(reg) right, out = in(reg) out, at = in(reg) at) }
            }
        }
    };
}

kernel! { sum, 16,
    "fld tbyte ptr [{a} + {at}]", "fld tbyte ptr [{b} + {at}]", "faddp st(1), st",
    "mov qword ptr [{out} + {at} + 8], 0", "fstp tbyte ptr [{out} + {at}]"
}

kernel! { product, 16,
    "fld tbyte ptr [{a} + {at}]", "fld tbyte ptr [{b} + {at}]", "fmulp st(1), st",
    "mov qword ptr [{out} + {at} + 8], 0", "fstp tbyte ptr [{out} + {at}]"
}

kernel! { complex_product, 32,
    "fld tbyte ptr [{a} + {at}]", "fld tbyte ptr [{a} + {at} + 16]",
    "fld tbyte ptr [{b} + {at}]", "fld tbyte ptr [{b} + {at} + 16]",
    // a.re * b.re - a.im * b.im
    "fld st(3)", "fmul st, st(2)", "fld st(3)", "fmul st, st(2)", "fsubp st(1), st",
    "mov qword ptr [{out} + {at} + 8], 0", "fstp tbyte ptr [{out} + {at}]",
    // a.re * b.im + a.im * b.re
    "fmulp st(3), st", "fmulp st(1), st", "faddp st(1), st",
    "mov qword ptr [{out} + {at} + 24], 0", "fstp tbyte ptr [{out} + {at} + 16]"
}

impl Value for LongDouble {
    #[inline(always)]
    unsafe fn compare(first: *const Self, second: *const Self) -> (bool, bool) {
        let (less, at_most): (u8, u8);
        // SAFETY: it reads the two numbers that the caller vouches for.
        unsafe {
            x87! {
                "fld tbyte ptr [{}]", "fld tbyte ptr [{}]", "fucomip st, st(1)", "fstp st(0)", "seta {}", "setae {}",
                in(reg) first, in(reg) second, out(reg_byte) less, out(reg_byte) at_most
            }
        }
        (less != 0, less != at_most)
    }
}
