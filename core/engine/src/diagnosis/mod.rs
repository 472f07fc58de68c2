//! Explaining failures.

use crate::{Class, Error, Process};

/// What this module keeps for the life of the process.
#[derive(Default)]
pub struct State {}

/// The report of an error that ends the job.
pub(crate) fn explain(_mpi: &Process, call: &str, error: &Error) -> String {
    let class = Class::of(error.code()).map_or("an error of the program's own", Class::name);
    format!("{call} failed with {class}: {error}")
}
