//! What happens on the way into and out of every call.

use std::ffi::{CStr, c_char};

use weft_engine::Process;
use weft_engine::args::call::{self, Call, OBSERVER};

use crate::face::Face;

/// Ends the process if a panic reaches it: the engine's state is then unknown, and C cannot be unwound.
/// A C++ exception from a callback is no panic, and passes.
pub struct Barrier;

impl Drop for Barrier {
    #[inline]
    fn drop(&mut self) {
        if std::thread::panicking() {
            end_after_panic();
        }
    }
}

#[cold]
fn end_after_panic() -> ! {
    let call = call::current().map_or("an MPI call", |call| call.name);
    eprintln!("weft: internal error in {call}; please report it, with the message above");
    std::process::abort()
}

/// One call in progress. It must be dropped before the lock that `mpi` stands for.
pub struct Entry<'a> {
    mpi: &'a Process,
    call: &'static Call,
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn new(mpi: &'a Process, call: &'static Call) -> Self {
        call::set_current(Some(call));
        if let Some(observer) = OBSERVER.get() {
            (observer.begin)(mpi, call);
        }
        Self { mpi, call }
    }
}

impl Drop for Entry<'_> {
    #[inline]
    fn drop(&mut self) {
        drop(Barrier);
        if let Some(observer) = OBSERVER.get() {
            (observer.end)(self.mpi, self.call);
        }
        call::set_current(None);
    }
}

/// Runs the body of a call, which is a closure so that it can use `?`.
#[inline(always)]
pub fn inlined<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Offers a call to its shortcut, and says whether that did it.
#[inline(always)]
pub fn by_shortcut(call: &'static Call, shortcut: impl FnOnce(&Process) -> Option<()>) -> bool {
    let Some(mpi) = weft_engine::enter_at_once().filter(|_| OBSERVER.get().is_none()) else { return false };
    call::set_current(Some(call));
    let barrier = Barrier;
    let done = shortcut(&mpi).is_some();
    std::mem::forget(barrier);
    call::set_current(None);
    done
}

/// Refuses to share the process with another face: both define `MPI_Send`, so one would get the other's handles.
pub extern "C" fn on_load<F: Face>() {
    // SAFETY: every face defines `weft_face` with this signature, and it returns a static string.
    let first = unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"weft_face".as_ptr());
        let first = std::mem::transmute::<*mut libc::c_void, Option<extern "C" fn() -> *const c_char>>(symbol);
        first.map_or(F::TITLE, |first| CStr::from_ptr(first()))
    };
    if first != F::TITLE {
        eprintln!(
            "weft: this process loads MPI through two ABIs, {} and {}\n  \
             build the program and all its libraries against one MPI; `weft info PROGRAM` shows which each needs",
            first.to_string_lossy(),
            F::TITLE.to_string_lossy()
        );
        // SAFETY: ends the process, without the destructors of libraries that are only half loaded.
        unsafe { libc::_exit(1) }
    }
    F::prepare();
}
