//! The predefined datatypes, and what each is made of.

use crate::summary::Summary;

/// How the bits of one number are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// A two's complement integer.
    Signed,
    /// An integer without a sign.
    Unsigned,
    /// An IEEE 754 binary float of 2, 4, 8 or 16 bytes.
    Float,
    /// C's `long double`.
    LongDouble,
}

/// The groups by which the standard says which reductions a type allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An integer of any language.
    Integer(Number),
    /// A floating-point number.
    Real(Number),
    /// Two floating-point numbers.
    Complex(Number),
    /// A truth value.
    Logical,
    /// `MPI_BYTE`.
    Byte,
    /// Wide characters and packed data, on which nothing computes.
    Opaque,
    /// A value and its index.
    Pair(Basic, Basic),
}

macro_rules! predefined {
    ($($variant:ident $code:literal $name:literal $size:literal $external:literal $class:expr;)*) => {
        /// A predefined datatype. Its discriminant is the low byte of its handle in the standard ABI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Basic {
            $(#[doc = concat!("`", $name, "`")] $variant = $code,)*
        }

        impl Basic {
            /// Every predefined datatype.
            pub const ALL: &[Basic] = &[$(Basic::$variant),*];

            /// The type with this handle in the standard ABI.
            #[inline]
            pub fn from_handle(handle: u32) -> Option<Basic> {
                Basic::from_code(handle.wrapping_sub(FIRST_HANDLE).try_into().ok()?)
            }

            /// The inverse of `as u8`.
            #[inline]
            pub const fn from_code(code: u8) -> Option<Basic> {
                match code {
                    $($code => Some(Basic::$variant),)*
                    _ => None,
                }
            }

            /// Its name in C.
            pub const fn name(self) -> &'static str {
                match self { $(Basic::$variant => $name,)* }
            }

            /// The bytes of data in one element, without padding.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Basic::$variant => $size,)* }
            }

            /// The bytes of one element in the `external32` representation.
            pub const fn external_size(self) -> usize {
                match self { $(Basic::$variant => $external,)* }
            }

            /// What it is made of.
            #[inline]
            pub const fn class(self) -> Class {
                use {Class::*, Number::*};
                match self { $(Basic::$variant => $class,)* }
            }
        }
    };
}

const FIRST_HANDLE: u32 = 0x200;
const CHAR: Number = if std::ffi::c_char::MIN == 0 { Number::Unsigned } else { Number::Signed };

predefined! {
    Aint 0x01 "MPI_AINT" 8 8 Integer(Signed);
    Count 0x02 "MPI_COUNT" 8 8 Integer(Signed);
    Offset 0x03 "MPI_OFFSET" 8 8 Integer(Signed);
    Packed 0x07 "MPI_PACKED" 1 1 Opaque;
    Short 0x08 "MPI_SHORT" 2 2 Integer(Signed);
    Int 0x09 "MPI_INT" 4 4 Integer(Signed);
    Long 0x0a "MPI_LONG" 8 4 Integer(Signed);
    LongLong 0x0b "MPI_LONG_LONG_INT" 8 8 Integer(Signed);
    UnsignedShort 0x0c "MPI_UNSIGNED_SHORT" 2 2 Integer(Unsigned);
    Unsigned 0x0d "MPI_UNSIGNED" 4 4 Integer(Unsigned);
    UnsignedLong 0x0e "MPI_UNSIGNED_LONG" 8 4 Integer(Unsigned);
    UnsignedLongLong 0x0f "MPI_UNSIGNED_LONG_LONG" 8 8 Integer(Unsigned);
    Float 0x10 "MPI_FLOAT" 4 4 Real(Float);
    CFloatComplex 0x12 "MPI_C_COMPLEX" 8 8 Complex(Float);
    CxxFloatComplex 0x13 "MPI_CXX_FLOAT_COMPLEX" 8 8 Complex(Float);
    Double 0x14 "MPI_DOUBLE" 8 8 Real(Float);
    CDoubleComplex 0x16 "MPI_C_DOUBLE_COMPLEX" 16 16 Complex(Float);
    CxxDoubleComplex 0x17 "MPI_CXX_DOUBLE_COMPLEX" 16 16 Complex(Float);
    Logical 0x18 "MPI_LOGICAL" 4 4 Logical;
    Integer 0x19 "MPI_INTEGER" 4 4 Integer(Signed);
    Real 0x1a "MPI_REAL" 4 4 Real(Float);
    Complex 0x1b "MPI_COMPLEX" 8 8 Complex(Float);
    DoublePrecision 0x1c "MPI_DOUBLE_PRECISION" 8 8 Real(Float);
    DoubleComplex 0x1d "MPI_DOUBLE_COMPLEX" 16 16 Complex(Float);
    Character 0x1e "MPI_CHARACTER" 1 1 Integer(Unsigned);
    LongDouble 0x20 "MPI_LONG_DOUBLE" 16 16 Real(LongDouble);
    CLongDoubleComplex 0x24 "MPI_C_LONG_DOUBLE_COMPLEX" 32 32 Complex(LongDouble);
    CxxLongDoubleComplex 0x25 "MPI_CXX_LONG_DOUBLE_COMPLEX" 32 32 Complex(LongDouble);
    FloatInt 0x28 "MPI_FLOAT_INT" 8 8 Pair(Basic::Float, Basic::Int);
    DoubleInt 0x29 "MPI_DOUBLE_INT" 12 12 Pair(Basic::Double, Basic::Int);
    LongInt 0x2a "MPI_LONG_INT" 12 8 Pair(Basic::Long, Basic::Int);
    TwoInt 0x2b "MPI_2INT" 8 8 Pair(Basic::Int, Basic::Int);
    ShortInt 0x2c "MPI_SHORT_INT" 6 6 Pair(Basic::Short, Basic::Int);
    LongDoubleInt 0x2d "MPI_LONG_DOUBLE_INT" 20 20 Pair(Basic::LongDouble, Basic::Int);
    TwoReal 0x30 "MPI_2REAL" 8 8 Pair(Basic::Real, Basic::Real);
    TwoDoublePrecision 0x31 "MPI_2DOUBLE_PRECISION" 16 16 Pair(Basic::DoublePrecision, Basic::DoublePrecision);
    TwoInteger 0x32 "MPI_2INTEGER" 8 8 Pair(Basic::Integer, Basic::Integer);
    CBool 0x38 "MPI_C_BOOL" 1 1 Logical;
    CxxBool 0x39 "MPI_CXX_BOOL" 1 1 Logical;
    Wchar 0x3c "MPI_WCHAR" 4 2 Opaque;
    Int8 0x40 "MPI_INT8_T" 1 1 Integer(Signed);
    Uint8 0x41 "MPI_UINT8_T" 1 1 Integer(Unsigned);
    Char 0x43 "MPI_CHAR" 1 1 Integer(CHAR);
    SignedChar 0x44 "MPI_SIGNED_CHAR" 1 1 Integer(Signed);
    UnsignedChar 0x45 "MPI_UNSIGNED_CHAR" 1 1 Integer(Unsigned);
    Byte 0x47 "MPI_BYTE" 1 1 Byte;
    Int16 0x48 "MPI_INT16_T" 2 2 Integer(Signed);
    Uint16 0x49 "MPI_UINT16_T" 2 2 Integer(Unsigned);
    Int32 0x50 "MPI_INT32_T" 4 4 Integer(Signed);
    Uint32 0x51 "MPI_UINT32_T" 4 4 Integer(Unsigned);
    Int64 0x58 "MPI_INT64_T" 8 8 Integer(Signed);
    Uint64 0x59 "MPI_UINT64_T" 8 8 Integer(Unsigned);
    Logical1 0xc0 "MPI_LOGICAL1" 1 1 Logical;
    Integer1 0xc1 "MPI_INTEGER1" 1 1 Integer(Signed);
    Logical2 0xc8 "MPI_LOGICAL2" 2 2 Logical;
    Integer2 0xc9 "MPI_INTEGER2" 2 2 Integer(Signed);
    Real2 0xca "MPI_REAL2" 2 2 Real(Float);
    Logical4 0xd0 "MPI_LOGICAL4" 4 4 Logical;
    Integer4 0xd1 "MPI_INTEGER4" 4 4 Integer(Signed);
    Real4 0xd2 "MPI_REAL4" 4 4 Real(Float);
    Complex4 0xd3 "MPI_COMPLEX4" 4 4 Complex(Float);
    Logical8 0xd8 "MPI_LOGICAL8" 8 8 Logical;
    Integer8 0xd9 "MPI_INTEGER8" 8 8 Integer(Signed);
    Real8 0xda "MPI_REAL8" 8 8 Real(Float);
    Complex8 0xdb "MPI_COMPLEX8" 8 8 Complex(Float);
    Logical16 0xe0 "MPI_LOGICAL16" 16 16 Logical;
    Integer16 0xe1 "MPI_INTEGER16" 16 16 Integer(Signed);
    Real16 0xe2 "MPI_REAL16" 16 16 Real(Float);
    Complex16 0xe3 "MPI_COMPLEX16" 16 16 Complex(Float);
    Complex32 0xeb "MPI_COMPLEX32" 32 32 Complex(Float);
}

static SUMMARIES: [Summary; 256] = {
    let mut table = [Summary::EMPTY; 256];
    let mut next = 0;
    while next < Basic::ALL.len() {
        table[Basic::ALL[next] as usize] = Summary::of(Basic::ALL[next]);
        next += 1;
    }
    table
};

impl Basic {
    /// Its handle in the standard ABI.
    #[inline]
    pub const fn handle(self) -> u32 {
        FIRST_HANDLE + self as u32
    }

    /// The alignment that C gives it.
    pub const fn alignment(self) -> usize {
        match self.class() {
            Class::Complex(_) => self.size() / 2,
            Class::Pair(value, index) if value.size() > index.size() => value.size(),
            Class::Pair(_, index) => index.size(),
            _ => self.size(),
        }
    }

    #[inline]
    pub(crate) fn summary(self) -> &'static Summary {
        &SUMMARIES[self as usize]
    }
}
