//! Why a collective failed.

use std::fmt;

use crate::digest::Digest;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// What the ranks disagree on, or what else went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Call,
    Root,
    Operation,
    /// Another rank gives more bytes than this one takes.
    TooLong,
    TooShort,
    /// Another rank has found the fault.
    Elsewhere,
    Memory,
}

#[derive(Debug)]
pub struct Error(Box<(Cause, String)>);

impl Error {
    #[cold]
    pub(crate) fn new(cause: Cause, message: impl fmt::Display) -> Self {
        Self(Box::new((cause, message.to_string())))
    }

    #[cold]
    pub(crate) fn out_of_memory(len: usize) -> Self {
        Self::new(Cause::Memory, format_args!("there is no memory for {len} bytes of temporary space"))
    }

    /// `number` counts the communicator's collectives from 0.
    #[cold]
    pub(crate) fn mismatch(
        number: u64,
        (me, mine): (usize, Digest),
        (other, theirs): (impl fmt::Display, Digest),
    ) -> Self {
        let cause = match () {
            () if mine.call() != theirs.call() => Cause::Call,
            () if mine.root() != theirs.root() => Cause::Root,
            () if mine.operation() != theirs.operation() => Cause::Operation,
            () if mine.bytes() < theirs.bytes() => Cause::TooLong,
            () => Cause::TooShort,
        };
        let only_counts = cause == Cause::TooShort && mine.bytes() == theirs.bytes();
        let counts = if only_counts { " with other counts" } else { "" };
        Self::disagreement(cause, number, format_args!("rank {me} called {mine}, but {other} called {theirs}{counts}"))
    }

    #[cold]
    pub(crate) fn disagreement(cause: Cause, number: u64, sides: impl fmt::Display) -> Self {
        Self::new(
            cause,
            format_args!("mismatched collectives: {sides} (collective {} on this communicator)", number + 1),
        )
    }

    pub fn cause(&self) -> Cause {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}
