//! What error codes mean, and the classes and codes that users add.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Class, ErrorCode};
use crate::{Error, Process, Result};

const LONGEST_STRING: usize = 512;

struct Added {
    class: ErrorCode,
    string: Option<String>,
}

#[derive(Default)]
pub(crate) struct Codes {
    added: RefCell<BTreeMap<ErrorCode, Added>>,
    /// Calls return bare classes, since programs compare with them. So the cause is kept beside the class.
    latest_cause: RefCell<BTreeMap<ErrorCode, String>>,
}

impl Codes {
    pub fn note(&self, code: ErrorCode, cause: String) {
        if Class::of(code).is_some() {
            self.latest_cause.borrow_mut().insert(code, cause);
        }
    }

    /// The value of `MPI_LASTUSEDCODE`.
    pub fn last_used(&self) -> ErrorCode {
        self.added.borrow().last_key_value().map_or(ErrorCode::LAST, |(code, _)| *code)
    }

    fn add(&self, class: Option<ErrorCode>) -> ErrorCode {
        let code = ErrorCode(self.last_used().0 + 1);
        self.added.borrow_mut().insert(code, Added { class: class.unwrap_or(code), string: None });
        code
    }

    fn with_added<R>(&self, code: ErrorCode, name: &str, visit: impl FnOnce(&mut Added) -> R) -> Result<R> {
        let mut added = self.added.borrow_mut();
        let unknown = || Error::argument(Class::Arg, name, code.0, "which is not a code that the program added");
        added.get_mut(&code).map(visit).ok_or_else(unknown)
    }

    fn remove(&self, code: ErrorCode, name: &str, expect_class: bool) -> Result {
        let (class, described) = self.with_added(code, name, |added| (added.class, added.string.is_some()))?;
        let expected = if expect_class { "class" } else { "code" };
        ensure!((class == code) == expect_class, Arg, "{name} is {}, which was not added as a {expected}", code.0);
        ensure!(!described, Arg, "{name} is {}, which still has a string", code.0);
        let mut added = self.added.borrow_mut();
        let has_codes = expect_class && added.iter().any(|(other, it)| *other != code && it.class == code);
        ensure!(!has_codes, Arg, "{name} is {}, which still has codes", code.0);
        added.remove(&code);
        Ok(())
    }
}

pub fn class(mpi: &Process, code: ErrorCode) -> Result<ErrorCode> {
    match Class::of(code) {
        Some(_) => Ok(code),
        None => mpi.codes.with_added(code, "errorcode", |added| added.class),
    }
}

pub fn string(mpi: &Process, code: ErrorCode) -> Result<String> {
    let Some(class) = Class::of(code) else {
        return mpi.codes.with_added(code, "errorcode", |added| added.string.clone().unwrap_or_default());
    };
    let cause = mpi.codes.latest_cause.borrow().get(&code).map(|cause| format!(" (last seen in {cause})"));
    Ok(format!("{}: {}{}", class.name(), class.meaning(), cause.unwrap_or_default()))
}

pub fn add_class(mpi: &Process) -> Result<ErrorCode> {
    Ok(mpi.codes.add(None))
}

pub fn add_code(mpi: &Process, of_class: ErrorCode) -> Result<ErrorCode> {
    let is_class = class(mpi, of_class).is_ok_and(|class| class == of_class);
    ensure!(is_class, Arg, "errorclass is {}, which is not an error class", of_class.0);
    Ok(mpi.codes.add(Some(of_class)))
}

pub fn add_string(mpi: &Process, code: ErrorCode, string: &str) -> Result {
    ensure!(string.len() <= LONGEST_STRING, Arg, "string has {} bytes, above {LONGEST_STRING}", string.len());
    mpi.codes.with_added(code, "errorcode", |added| added.string = Some(string.into()))
}

pub fn remove_class(mpi: &Process, class: ErrorCode) -> Result {
    mpi.codes.remove(class, "errorclass", true)
}

pub fn remove_code(mpi: &Process, code: ErrorCode) -> Result {
    mpi.codes.remove(code, "errorcode", false)
}

pub fn remove_string(mpi: &Process, code: ErrorCode) -> Result {
    let removed = mpi.codes.with_added(code, "errorcode", |added| added.string.take())?;
    ensure!(removed.is_some(), Arg, "errorcode is {}, which has no string", code.0);
    Ok(())
}
