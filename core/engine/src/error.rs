//! What a call returns when it fails.

use std::fmt::{self, Display};
use std::rc::Rc;

use crate::errors::{Class, ErrorCode, Handling};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Returns an error of a class, with a formatted message.
#[macro_export]
macro_rules! fail {
    ($class:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::Class::$class, format_args!($($message)+)))
    };
}

/// Fails as [`fail!`] does, unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $class:ident, $($message:tt)+) => {
        if !$condition {
            $crate::fail!($class, $($message)+);
        }
    };
}

/// One pointer wide, so that a call that succeeds returns in a register.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    code: ErrorCode,
    message: String,
    handling: Option<Rc<Handling>>,
}

impl Error {
    #[cold]
    pub fn new(class: Class, message: impl Display) -> Self {
        Self::with_code(class.into(), message)
    }

    /// For a code that a user's callback returned.
    #[cold]
    pub fn with_code(code: ErrorCode, message: impl Display) -> Self {
        Self(Box::new(Details { code, message: message.to_string(), handling: None }))
    }

    /// Reads "`name` is `value`, `why`".
    #[cold]
    pub fn argument(class: Class, name: &str, value: impl Display, why: impl Display) -> Self {
        Self::new(class, format_args!("{name} is {value}, {why}"))
    }

    /// Sends the error to this object's handler, whatever object the call names.
    #[cold]
    pub fn on(mut self, handling: &Rc<Handling>) -> Self {
        self.0.handling.get_or_insert_with(|| handling.clone());
        self
    }

    /// The same cause and handler under another class.
    #[cold]
    pub fn reclassify(mut self, class: Class) -> Self {
        self.0.code = class.into();
        self
    }

    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    pub fn is(&self, class: Class) -> bool {
        self.0.code == class.into()
    }

    pub(crate) fn handling(&self) -> Option<&Rc<Handling>> {
        self.0.handling.as_ref()
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {self}", self.0.code)
    }
}

impl std::error::Error for Error {}

impl From<weft_runtime::Error> for Error {
    #[cold]
    fn from(cause: weft_runtime::Error) -> Self {
        Self::new(Class::Other, cause)
    }
}
