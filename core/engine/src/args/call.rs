//! Which MPI call is in progress, for reports and profiles.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::Process;

/// One exported function.
pub struct Call {
    pub name: &'static str,
}

impl Call {
    pub const fn new(name: &'static str) -> Self {
        Self { name }
    }
}

/// Told of each call, under the lock.
pub struct Observer {
    pub begin: fn(&Process, &'static Call),
    pub end: fn(&Process, &'static Call),
}

/// Written under the lock. Atomic so that a signal handler can read it.
static CURRENT: AtomicPtr<Call> = AtomicPtr::new(ptr::null_mut());

pub static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// The call that began last, unless one has ended since.
pub fn current() -> Option<&'static Call> {
    // SAFETY: `set_current` stores only null or a static reference.
    unsafe { CURRENT.load(Relaxed).as_ref() }
}

/// A call that has let go of the lock uses this to become the current one again.
#[inline]
pub fn set_current(call: Option<&'static Call>) {
    CURRENT.store(call.map_or(ptr::null_mut(), |call| ptr::from_ref(call).cast_mut()), Relaxed);
}
