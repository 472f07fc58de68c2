//! All that the author of a Weft plugin needs.

/// A process, for as long as it runs.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessName {
    pub job: u32,
    pub rank: u32,
}

/// What went wrong, in words for the user.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    pub fn new(message: impl std::fmt::Display) -> Self {
        Self(message.to_string())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
