//! Which MPI call is in progress, for reports and profiles.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// One exported function.
pub struct Call {
    pub name: &'static str,
}

impl Call {
    pub const fn new(name: &'static str) -> Self {
        Self { name }
    }
}

/// Written under the lock. Atomic so that a signal handler can read it.
static CURRENT: AtomicPtr<Call> = AtomicPtr::new(ptr::null_mut());

/// The call of the thread that holds the lock, or held it last.
#[inline]
pub fn current() -> Option<&'static Call> {
    // SAFETY: `set_current` stores only null or a static reference.
    unsafe { CURRENT.load(Relaxed).as_ref() }
}

#[inline]
pub fn set_current(call: Option<&'static Call>) {
    CURRENT.store(call.map_or(ptr::null_mut(), |call| ptr::from_ref(call).cast_mut()), Relaxed);
}
