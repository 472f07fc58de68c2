//! The tool information interface, `MPI_T`: parameters as control variables, the transports' counters as performance
//! variables, and events. It works before, between and after instances.

pub mod category;
pub mod control;
pub mod event;
mod memory;
pub mod performance;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use weft_datatype::Basic;
use weft_mca::Mca;

pub(crate) use event::{Event, announce};
pub(crate) use performance::keep_counts;

use crate::{Class, Datatype, Error, Handle, Process, Result, ThreadLevel};

const VERBOSITY_USER_BASIC: i32 = 0x09;
const VERBOSITY_TUNER_BASIC: i32 = 0x11;
const BIND_NO_OBJECT: i32 = 1;

/// What this chapter keeps for the life of the process.
#[derive(Default)]
pub struct State {
    initialisations: Cell<usize>,
    controls: Handles<control::Access>,
    performance: performance::State,
    events: event::State,
}

pub fn init_thread(mpi: &Process, required: ThreadLevel) -> Result<ThreadLevel> {
    weft_mca::process().map_err(|cause| Error::new(Class::ToolCannotInit, cause))?;
    mpi.tool.initialisations.update(|count| count + 1);
    Ok(required)
}

pub fn finalize(mpi: &Process) -> Result {
    ready(mpi)?;
    let tool = &mpi.tool;
    tool.initialisations.update(|count| count - 1);
    if tool.initialisations.get() == 0 {
        tool.controls.clear();
        tool.performance.sessions.clear();
        tool.events.clear();
    }
    Ok(())
}

/// Every call starts here.
fn ready(mpi: &Process) -> Result<&'static Mca> {
    ensure!(mpi.tool.initialisations.get() > 0, ToolNotInitialized, "call MPI_T_init_thread first");
    weft_mca::process().map_err(|cause| Error::new(Class::ToolNotAccessible, cause))
}

fn handle_of(basic: Basic) -> Handle<Datatype> {
    Handle::from_raw(basic.handle())
}

fn at<T>(items: impl IntoIterator<Item = T>, index: i32) -> Result<T> {
    let item = usize::try_from(index).ok().and_then(|index| items.into_iter().nth(index));
    item.ok_or_else(|| Error::argument(Class::ToolInvalidIndex, "the index", index, "which is out of range"))
}

fn index_of<N: AsRef<str>>(names: impl IntoIterator<Item = N>, name: &str) -> Result<usize> {
    let index = names.into_iter().position(|known| known.as_ref() == name);
    index.ok_or_else(|| Error::argument(Class::ToolInvalidName, "name", name, "which is unknown"))
}

/// Objects under numbers that are never given twice. Zero is the null handle, and one is `MPI_T_PVAR_ALL_HANDLES`.
struct Handles<T> {
    objects: RefCell<BTreeMap<usize, T>>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self { objects: RefCell::default() }
    }
}

impl<T> Handles<T> {
    fn insert(&self, object: T) -> usize {
        // One series for all kinds, so that a handle of the wrong kind or session is an error too.
        static NEXT: AtomicUsize = AtomicUsize::new(2);
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
        self.objects.borrow_mut().insert(handle, object);
        handle
    }

    fn with<R>(&self, handle: usize, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.objects.borrow_mut().get_mut(&handle).map(work).ok_or_else(invalid_handle)
    }

    /// Sets the handle to null.
    fn remove(&self, handle: &mut usize) -> Result<T> {
        self.objects.borrow_mut().remove(handle).inspect(|_| *handle = 0).ok_or_else(invalid_handle)
    }

    fn clear(&self) {
        self.objects.borrow_mut().clear();
    }
}

fn invalid_handle() -> Error {
    Error::new(Class::ToolInvalidHandle, "the handle is null, freed or unknown")
}
