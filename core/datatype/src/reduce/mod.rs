//! The predefined reductions, on packed elements at any alignment.

mod kernel;
mod numbers;
mod pairs;
pub(crate) mod wide;
#[cfg(target_arch = "x86_64")]
mod x87;

use half::f16;

use self::kernel::{Kernel, vector};
use self::numbers::{Arithmetic, Complex};
use self::pairs::Value;
use self::wide::{LongDouble, Quad};
use crate::{Basic, Class, Number};

/// A predefined operation. Its discriminant is its handle in the standard ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(missing_docs, reason = "each is the standard's operation of the same name")]
pub enum Operation {
    Sum = 0x21,
    Min = 0x22,
    Max = 0x23,
    Prod = 0x24,
    Band = 0x28,
    Bor = 0x29,
    Bxor = 0x2a,
    Land = 0x30,
    Lor = 0x31,
    Lxor = 0x32,
    Minloc = 0x38,
    Maxloc = 0x39,
    Replace = 0x3c,
    NoOp = 0x3d,
}

use Operation::*;

/// By handle, the place in [`Operation::ALL`], or a number past it.
const INDICES: [u8; 0x40] = {
    let (mut indices, mut index) = ([u8::MAX; 0x40], 0);
    while index < Operation::ALL.len() {
        indices[Operation::ALL[index] as usize] = index as u8;
        index += 1;
    }
    indices
};

impl Operation {
    /// Every predefined operation.
    pub const ALL: [Operation; 14] =
        [Sum, Min, Max, Prod, Band, Bor, Bxor, Land, Lor, Lxor, Minloc, Maxloc, Replace, NoOp];

    /// The operation with this handle in the standard ABI.
    #[inline]
    pub fn from_handle(handle: u32) -> Option<Operation> {
        Operation::ALL.get(usize::from(*INDICES.get(handle as usize)?)).copied()
    }

    /// Its place in [`Self::ALL`].
    #[inline]
    pub fn index(self) -> usize {
        INDICES[self as usize].into()
    }

    /// Its handle in the standard ABI.
    #[inline]
    pub const fn handle(self) -> u32 {
        self as u32
    }

    /// Its name in C.
    pub fn name(self) -> String {
        if self == NoOp { "MPI_NO_OP".into() } else { format!("MPI_{self:?}").to_uppercase() }
    }
}

/// An operation on one predefined type, resolved to the best kernel for this processor.
///
/// Operands are packed: the elements of a pair type such as `MPI_DOUBLE_INT` have no padding.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    kernel: Kernel,
    unit: usize,
}

impl Reduction {
    /// `None` if the standard does not define the operation on the type.
    #[inline]
    pub fn new(operation: Operation, basic: Basic) -> Option<Reduction> {
        Some(Reduction { kernel: choose(operation, basic)?, unit: basic.size() })
    }

    /// The bytes in one element. Operands are split only at multiples of this.
    #[inline]
    pub fn unit(&self) -> usize {
        self.unit
    }

    /// `inout = input op inout`.
    #[inline]
    pub fn fold(&self, input: &[u8], inout: &mut [u8]) {
        assert_eq!(input.len(), inout.len());
        let inout = inout.as_mut_ptr();
        // SAFETY: both have that length, and the result is exactly the right operand.
        unsafe { self.apply(input.as_ptr(), inout, inout, input.len()) }
    }

    /// `out = left op right`.
    #[inline]
    pub fn combine(&self, left: &[u8], right: &[u8], out: &mut [u8]) {
        assert!(left.len() == out.len() && right.len() == out.len());
        // SAFETY: all have that length, and `out` is borrowed alone.
        unsafe { self.apply(left.as_ptr(), right.as_ptr(), out.as_mut_ptr(), out.len()) }
    }

    /// `out = left op right`, on the whole elements in `bytes` bytes. `MPI_REPLACE` gives the left operand, and
    /// `MPI_NO_OP` the right.
    ///
    /// # Safety
    /// Each is valid for `bytes` bytes, and `out` either is an operand or does not overlap it.
    #[inline]
    pub unsafe fn apply(&self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        // SAFETY: the kernel was chosen for this processor, and asks what the caller vouches for.
        unsafe { (self.kernel)(left, right, out, bytes) }
    }
}

macro_rules! by_width {
    ($size:expr, $choose:ident($operation:expr), $($type:ty),*) => {
        match $size {
            $(size if size == size_of::<$type>() => $choose::<$type>($operation),)*
            _ => None,
        }
    };
}

fn choose(operation: Operation, basic: Basic) -> Option<Kernel> {
    let size = basic.size();
    match (basic.class(), operation) {
        (_, Replace) => Some(kernel::keep_left),
        (_, NoOp) => Some(kernel::keep_right),
        (Class::Integer(_) | Class::Byte, Band) => vector(|a: u8, b| a & b),
        (Class::Integer(_) | Class::Byte, Bor) => vector(|a: u8, b| a | b),
        (Class::Integer(_) | Class::Byte, Bxor) => vector(|a: u8, b| a ^ b),
        (Class::Integer(_) | Class::Logical, Land | Lor | Lxor) => {
            by_width!(size, logical(operation), u8, u16, u32, u64, u128)
        }
        (Class::Integer(Number::Signed), Min | Max) => by_width!(size, extreme(operation), i8, i16, i32, i64, i128),
        (Class::Integer(_), Min | Max) => by_width!(size, extreme(operation), u8, u16, u32, u64),
        // Sums and products wrap, so the sign makes no difference.
        (Class::Integer(_), _) => by_width!(size, arithmetic(operation), u8, u16, u32, u64, u128),
        (Class::Real(Number::LongDouble), Min | Max) => extreme::<LongDouble>(operation),
        #[cfg(target_arch = "x86_64")]
        (Class::Real(Number::LongDouble) | Class::Complex(Number::LongDouble), Sum) => Some(x87::sum),
        #[cfg(target_arch = "x86_64")]
        (Class::Real(Number::LongDouble), Prod) => Some(x87::product),
        #[cfg(target_arch = "x86_64")]
        (Class::Complex(Number::LongDouble), Prod) => Some(x87::complex_product),
        (Class::Real(_), Min | Max) => by_width!(size, extreme(operation), f64, f32, f16, Quad),
        (Class::Real(_), _) => by_width!(size, arithmetic(operation), f64, f32, f16, Quad),
        (Class::Complex(_), Sum) => by_width!(size / 2, arithmetic(operation), f64, f32, f16, Quad),
        (Class::Complex(_), Prod) if size == size_of::<Complex<f64>>() => kernel::widest_vector(Complex::<f64>::times),
        (Class::Complex(_), _) => by_width!(size, arithmetic(operation), Complex<f32>, Complex<f16>, Complex<Quad>),
        (Class::Pair(value, _), _) => match value {
            Basic::Float => located::<f32, i32>(operation),
            Basic::Double => located::<f64, i32>(operation),
            Basic::Long => located::<i64, i32>(operation),
            Basic::Short => located::<i16, i32>(operation),
            Basic::LongDouble => located::<LongDouble, i32>(operation),
            Basic::Real => located::<f32, f32>(operation),
            Basic::DoublePrecision => located::<f64, f64>(operation),
            _ => located::<i32, i32>(operation),
        },
        _ => None,
    }
}

fn arithmetic<T: Arithmetic>(operation: Operation) -> Option<Kernel> {
    match operation {
        Sum => vector(T::plus),
        Prod => vector(T::times),
        _ => None,
    }
}

fn extreme<T: Copy + PartialOrd>(operation: Operation) -> Option<Kernel> {
    match operation {
        Min => vector(|a: T, b| if a < b { a } else { b }),
        _ => vector(|a: T, b| if a > b { a } else { b }),
    }
}

fn logical<T: Copy + PartialEq + From<bool>>(operation: Operation) -> Option<Kernel> {
    match operation {
        Land => vector(|a: T, b| T::from((a != false.into()) & (b != false.into()))),
        Lor => vector(|a: T, b| T::from((a != false.into()) | (b != false.into()))),
        _ => vector(|a: T, b| T::from((a != false.into()) ^ (b != false.into()))),
    }
}

fn located<V: Value, I: Value>(operation: Operation) -> Option<Kernel> {
    match operation {
        Minloc => pairs::packed::<V, I, true>(),
        Maxloc => pairs::packed::<V, I, false>(),
        _ => None,
    }
}
