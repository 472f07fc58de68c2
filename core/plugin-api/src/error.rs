//! The one error type that crosses the plugin boundary.

use std::fmt;

use abi_stable::StableAbi;
use abi_stable::std_types::{RResult, RString};

/// What went wrong, in words for the user.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, StableAbi)]
pub struct Error {
    message: RString,
    panic: bool,
}

pub type Result<T> = std::result::Result<T, Error>;

/// [`Result`] as it crosses the boundary. `into()` converts either way.
pub type Fallible<T> = RResult<T, Error>;

impl Error {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string().into(), panic: false }
    }

    /// Puts what was being done in front of the cause.
    #[cold]
    pub fn during(self, action: impl fmt::Display) -> Self {
        Self { message: format!("{action}: {self}").into(), ..self }
    }

    pub(crate) fn from_panic(message: &str) -> Self {
        Self { message: format!("it panicked: {message}").into(), panic: true }
    }

    pub fn is_panic(&self) -> bool {
        self.panic
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}
