//! Conversions between C's integers, in the standard ABI's numbering, and the types that the engine's functions declare.

use crate::{Class, Comparison, ErrorCode, Handle, Keyval, Rank, Tag, ThreadLevel};

/// `MPI_UNDEFINED`, in every face.
pub const UNDEFINED: i64 = -32766;

pub trait FromArg: Sized {
    /// The class of a refused value, where the type knows better than the parameter's kind.
    const CLASS: Option<Class> = None;
    fn from_arg(value: i64) -> Option<Self>;
}

pub trait ToArg {
    fn to_arg(&self) -> i64;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl FromArg for $integer {
            #[inline]
            fn from_arg(value: i64) -> Option<Self> {
                value.try_into().ok()
            }
        }

        impl ToArg for $integer {
            #[inline]
            fn to_arg(&self) -> i64 {
                *self as i64
            }
        }
    )*};
}
integers!(i32 i64 isize u32 u64 usize);

macro_rules! wrappers {
    ($($wrapper:ident)*) => {$(
        impl FromArg for $wrapper {
            #[inline]
            fn from_arg(value: i64) -> Option<Self> {
                i32::from_arg(value).map(Self)
            }
        }

        impl ToArg for $wrapper {
            #[inline]
            fn to_arg(&self) -> i64 {
                self.0.into()
            }
        }
    )*};
}
wrappers!(Rank Tag ErrorCode Keyval);

/// Declares an enum of MPI's constants that functions can take and return. After the colon stands the error class of
/// any other value.
#[macro_export]
macro_rules! constants {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident: $class:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $value:literal),* $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        $visibility enum $name { $($(#[$variant_meta])* $variant = $value),* }

        $crate::constants!(impl $name: $class { $($variant),* });
    };
    (impl $name:ident: $class:ident { $($variant:ident),* }) => {
        impl $crate::args::FromArg for $name {
            const CLASS: Option<$crate::Class> = Some($crate::Class::$class);

            #[inline]
            fn from_arg(value: i64) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|variant| *variant as i64 == value)
            }
        }

        impl $crate::args::ToArg for $name {
            #[inline]
            fn to_arg(&self) -> i64 {
                *self as i64
            }
        }
    };
}
constants!(impl ThreadLevel: Arg { Single, Funneled, Serialized, Multiple });
constants!(impl Comparison: Arg { Ident, Congruent, Similar, Unequal });

impl FromArg for bool {
    #[inline]
    fn from_arg(value: i64) -> Option<Self> {
        Some(value != 0)
    }
}

impl ToArg for bool {
    #[inline]
    fn to_arg(&self) -> i64 {
        (*self).into()
    }
}

impl<T: FromArg> FromArg for Option<T> {
    const CLASS: Option<Class> = T::CLASS;

    #[inline]
    fn from_arg(value: i64) -> Option<Self> {
        if value == UNDEFINED { Some(None) } else { T::from_arg(value).map(Some) }
    }
}

impl<T: ToArg> ToArg for Option<T> {
    #[inline]
    fn to_arg(&self) -> i64 {
        self.as_ref().map_or(UNDEFINED, T::to_arg)
    }
}

impl<T: ToArg> ToArg for &T {
    #[inline]
    fn to_arg(&self) -> i64 {
        T::to_arg(self)
    }
}

impl<T> ToArg for Handle<T> {
    #[inline]
    fn to_arg(&self) -> i64 {
        self.raw().into()
    }
}
