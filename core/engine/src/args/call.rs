//! Which MPI call is in progress, and who is told of it.

use std::sync::OnceLock;

pub use weft_runtime::call::{Call, current, set_current};

use crate::Process;

/// Told of each call, under the lock.
pub struct Observer {
    pub begin: fn(&Process, &'static Call),
    pub end: fn(&Process, &'static Call),
}

pub static OBSERVER: OnceLock<Observer> = OnceLock::new();
