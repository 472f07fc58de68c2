//! Events, and their one source: this process's monotonic clock.
//!
//! A callback runs in the thread that made the MPI call, outside the lock. So no event is ever dropped.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Instant;

use weft_datatype::Basic;

use super::{BIND_NO_OBJECT, Handles, VERBOSITY_USER_BASIC, at, handle_of, index_of, memory, ready};
use crate::args::{EventCallback, EventDroppedCallback, EventFreeCallback};
use crate::{Address, Datatype, Handle, Info, Process, Result, info};

pub(super) const CATEGORY: &str = "mpi";
const SOURCE_ORDERED: i32 = 1;
/// Nothing, MPI restricted, thread safe and async-signal safe. A callback serves the requirements up to its own.
const SAFETIES: [i32; 4] = [0x00, 0x03, 0x0f, 0x3f];
const REQUIRED_SAFETY: i32 = SAFETIES[1];
const ELEMENT: usize = size_of::<i64>();

/// In the order of [`TYPES`].
#[derive(Clone, Copy)]
pub enum Event {
    Opened,
    Closing,
    ErrorRaised,
}

/// The name, the description and the number of elements, each an `MPI_COUNT`.
pub(super) const TYPES: [(&str, &str, usize); 3] = [
    ("mpi_opened", "The components have opened. The elements are this rank and the size of its job.", 2),
    ("mpi_closing", "The components are about to close. The elements are this rank and the size of its job.", 2),
    ("mpi_error_raised", "An error handler is about to run. The element is the error's code in the standard ABI.", 1),
];

#[derive(Default)]
pub(super) struct State {
    registrations: Handles<Registration>,
    occurrences: Handles<Occurrence>,
    /// Whether anything was ever registered.
    is_heard: Cell<bool>,
}

impl State {
    pub fn clear(&self) {
        self.registrations.clear();
    }
}

struct Registration {
    event: usize,
    by_safety: BTreeMap<i32, EventCallback>,
}

/// What a callback can ask about, while it runs.
struct Occurrence {
    time: u64,
    elements: Vec<u8>,
}

fn now() -> u64 {
    static START: OnceLock<Instant> = OnceLock::new();
    START.get_or_init(Instant::now).elapsed().as_nanos() as u64
}

/// Runs the callbacks of an event. The lock is let go meanwhile.
pub fn announce(mpi: &Process, event: Event, elements: &[i64]) {
    let State { registrations, occurrences, is_heard } = &mpi.tool.events;
    if !is_heard.get() {
        return;
    }
    let elements = elements.iter().flat_map(|element| element.to_ne_bytes()).collect();
    let mut occurrence = occurrences.insert(Occurrence { time: now(), elements });
    let handles: Vec<usize> = registrations.objects.borrow().keys().copied().collect();
    for handle in handles {
        // An earlier callback may have freed it.
        let callback = registrations.with(handle, |registration| {
            let mut safe_enough = registration.by_safety.range(REQUIRED_SAFETY..);
            safe_enough.find_map(|(_, callback)| callback.clone()).filter(|_| registration.event == event as usize)
        });
        if let Ok(Some(callback)) = callback {
            weft_runtime::unlocked(|| callback(occurrence, handle, REQUIRED_SAFETY));
        }
    }
    drop(occurrences.remove(&mut occurrence));
}

pub fn count(mpi: &Process) -> Result<usize> {
    ready(mpi).map(|_| TYPES.len())
}

pub fn index(mpi: &Process, name: &str) -> Result<usize> {
    ready(mpi)?;
    index_of(TYPES.map(|(name, ..)| name), name)
}

/// The name, verbosity, datatypes, displacements, enumeration, info, description and binding.
pub type Description = (&'static str, i32, Vec<Handle<Datatype>>, Vec<usize>, usize, Handle<Info>, &'static str, i32);

pub fn describe(mpi: &Process, index: i32) -> Result<Description> {
    ready(mpi)?;
    let (name, help, elements) = at(TYPES, index)?;
    let (datatypes, displacements) = (0..elements).map(|element| (handle_of(Basic::Count), element * ELEMENT)).unzip();
    Ok((name, VERBOSITY_USER_BASIC, datatypes, displacements, 0, info::create(mpi)?, help, BIND_NO_OBJECT))
}

pub fn allocate(mpi: &Process, index: i32, _object: Address, _hints: Option<&Info>) -> Result<usize> {
    ready(mpi)?;
    at(TYPES, index)?;
    mpi.tool.events.is_heard.set(true);
    Ok(mpi.tool.events.registrations.insert(Registration { event: index as usize, by_safety: BTreeMap::new() }))
}

pub fn free(mpi: &Process, registration: usize, freed: EventFreeCallback) -> Result {
    ready(mpi)?;
    mpi.tool.events.registrations.remove(&mut { registration })?;
    if let Some(freed) = freed {
        weft_runtime::unlocked(|| freed(registration, REQUIRED_SAFETY));
    }
    Ok(())
}

fn registered<R>(mpi: &Process, registration: usize, work: impl FnOnce(&mut Registration) -> R) -> Result<R> {
    ready(mpi)?;
    mpi.tool.events.registrations.with(registration, work)
}

/// A null callback removes the one of that safety.
pub fn register(mpi: &Process, registration: usize, safety: i32, _: Option<&Info>, callback: EventCallback) -> Result {
    registered(mpi, registration, |registration| {
        ensure!(SAFETIES.contains(&safety), ToolInvalid, "cb_safety is {safety}, which is no level of safety");
        registration.by_safety.insert(safety, callback);
        Ok(())
    })?
}

pub fn set_dropped_handler(mpi: &Process, registration: usize, _never_needed: EventDroppedCallback) -> Result {
    registered(mpi, registration, |_| ())
}

/// No hint is understood, so none is kept.
pub fn set_hints(mpi: &Process, registration: usize) -> Result {
    registered(mpi, registration, |_| ())
}

pub fn hints(mpi: &Process, registration: usize) -> Result<Handle<Info>> {
    registered(mpi, registration, |_| info::create(mpi))?
}

fn occurred<R>(mpi: &Process, event: usize, work: impl FnOnce(&mut Occurrence) -> Result<R>) -> Result<R> {
    ready(mpi)?;
    mpi.tool.events.occurrences.with(event, work)?
}

pub fn read(mpi: &Process, event: usize, element: i32, buffer: Address) -> Result {
    occurred(mpi, event, |occurrence| memory::write(buffer, at(occurrence.elements.chunks(ELEMENT), element)?))
}

pub fn copy(mpi: &Process, event: usize, buffer: Address) -> Result {
    occurred(mpi, event, |occurrence| memory::write(buffer, &occurrence.elements))
}

pub fn time(mpi: &Process, event: usize) -> Result<u64> {
    occurred(mpi, event, |occurrence| Ok(occurrence.time))
}

pub fn source(mpi: &Process, event: usize) -> Result<usize> {
    occurred(mpi, event, |_| Ok(0))
}

const SOURCES: [(&str, &str); 1] = [("process", "This process's monotonic clock, in nanoseconds.")];

pub fn source_count(mpi: &Process) -> Result<usize> {
    ready(mpi).map(|_| SOURCES.len())
}

/// The name, description, ordering, ticks in a second, most ticks, and info.
pub type SourceDescription = (&'static str, &'static str, i32, i64, i64, Handle<Info>);

pub fn describe_source(mpi: &Process, index: i32) -> Result<SourceDescription> {
    ready(mpi)?;
    let (name, help) = at(SOURCES, index)?;
    Ok((name, help, SOURCE_ORDERED, 1_000_000_000, i64::MAX, info::create(mpi)?))
}

pub fn source_time(mpi: &Process, index: i32) -> Result<u64> {
    ready(mpi)?;
    at(SOURCES, index).map(|_| now())
}
