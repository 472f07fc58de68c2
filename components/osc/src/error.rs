//! Why a one-sided call failed.

use std::fmt::{self, Display};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// The kinds of failure that MPI tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An access reaches outside the target's memory.
    Range,
    /// The call does not fit the window's epochs.
    Sync,
    Attach,
    Flavour,
    NotShareable,
    NoMemory,
    Transport,
}

/// One pointer wide, so that a call that succeeds returns in a register.
#[derive(Debug)]
pub struct Error(Box<(Cause, String)>);

impl Error {
    #[cold]
    pub(crate) fn new(cause: Cause, message: impl Display) -> Self {
        Self(Box::new((cause, message.to_string())))
    }

    pub fn cause(&self) -> Cause {
        self.0.0
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

impl From<weft_plugin_api::Error> for Error {
    fn from(error: weft_plugin_api::Error) -> Self {
        Self::new(Cause::Transport, error)
    }
}

/// Returns an error with a formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $cause:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($crate::Cause::$cause, format_args!($($message)+)));
        }
    };
}
