//! Performance variables: four counters for each transport. They add up over all of the process's instances.

use std::cell::RefCell;
use std::collections::BTreeMap;

use weft_datatype::Basic;
use weft_mca::{Component, Mca};
use weft_runtime::Runtime;

use super::{BIND_NO_OBJECT, Handles, VERBOSITY_USER_BASIC, at, handle_of, index_of, memory, ready};
use crate::{Address, Class, Datatype, Handle, Process, Result};

const CLASS_COUNTER: i32 = 7;
const ALL_HANDLES: usize = 1;
const COUNTERS: [(&str, &str); 4] = [
    ("frames_sent", "Frames that this transport has sent."),
    ("bytes_sent", "Bytes that this transport has sent, in frames and one-sided."),
    ("frames_received", "Frames that this transport has received."),
    ("bytes_received", "Bytes that this transport has received, in frames and one-sided."),
];

/// By transport, in the order of [`COUNTERS`].
type Counts = BTreeMap<String, [u64; 4]>;

#[derive(Default)]
pub(super) struct State {
    pub sessions: Handles<Handles<Meter>>,
    of_closed_instances: RefCell<Counts>,
}

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub transport: &'static Component,
    counter: usize,
}

pub(super) fn variables(mca: &'static Mca) -> impl Iterator<Item = Variable> {
    let transports = mca.components().iter().filter(|component| component.framework == "btl");
    transports.flat_map(|transport| (0..COUNTERS.len()).map(move |counter| Variable { transport, counter }))
}

impl Variable {
    fn name(self) -> String {
        format!("{}_{}", self.transport.group(), COUNTERS[self.counter].0)
    }

    fn total(self, counts: &Counts) -> u64 {
        counts.get(&self.transport.name).map_or(0, |counters| counters[self.counter])
    }
}

fn add_counts(counts: &mut Counts, runtime: &Runtime) {
    for (transport, sent, received) in runtime.traffic() {
        let totals = counts.entry(transport).or_default();
        let more = [sent.frames, sent.bytes, received.frames, received.bytes];
        totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
    }
}

/// Saves the counters of an instance that is about to close.
pub fn keep_counts(mpi: &Process, runtime: &Runtime) {
    add_counts(&mut mpi.tool.performance.of_closed_instances.borrow_mut(), runtime);
}

fn counts_now(mpi: &Process) -> Counts {
    let mut counts = mpi.tool.performance.of_closed_instances.borrow().clone();
    if let Ok(instance) = mpi.instance() {
        add_counts(&mut counts, instance.runtime());
    }
    counts
}

/// One handle's view of a counter, which grows only while it is started.
pub(super) struct Meter {
    variable: Variable,
    value: u64,
    /// The counter's total when `value` was last brought up to date, while it is started.
    seen: Option<u64>,
}

pub fn count(mpi: &Process) -> Result<usize> {
    Ok(variables(ready(mpi)?).count())
}

pub fn index(mpi: &Process, name: &str, class: i32) -> Result<usize> {
    index_of(variables(ready(mpi)?).filter(|_| class == CLASS_COUNTER).map(Variable::name), name)
}

/// The name, verbosity, class, datatype, enumeration, description and binding; then read-only, continuous and atomic.
pub type Description = (String, i32, i32, Handle<Datatype>, usize, &'static str, i32, bool, bool, bool);

pub fn describe(mpi: &Process, index: i32) -> Result<Description> {
    let variable = at(variables(ready(mpi)?), index)?;
    let (datatype, help) = (handle_of(Basic::UnsignedLongLong), COUNTERS[variable.counter].1);
    Ok((variable.name(), VERBOSITY_USER_BASIC, CLASS_COUNTER, datatype, 0, help, BIND_NO_OBJECT, false, false, true))
}

pub fn create_session(mpi: &Process) -> Result<usize> {
    ready(mpi)?;
    Ok(mpi.tool.performance.sessions.insert(Handles::default()))
}

pub fn free_session(mpi: &Process, session: &mut usize) -> Result {
    in_session(mpi, *session, |_| Ok(()))?;
    mpi.tool.performance.sessions.remove(session).map(drop)
}

fn in_session<R>(mpi: &Process, session: usize, work: impl FnOnce(&mut Handles<Meter>) -> Result<R>) -> Result<R> {
    ready(mpi)?;
    mpi.tool.performance.sessions.with(session, work).map_err(|error| error.reclassify(Class::ToolInvalidSession))?
}

pub fn allocate(mpi: &Process, session: usize, index: i32, _object: Address) -> Result<(usize, usize)> {
    let variable = at(variables(ready(mpi)?), index)?;
    in_session(mpi, session, |meters| Ok((meters.insert(Meter { variable, value: 0, seen: None }), 1)))
}

pub fn free(mpi: &Process, session: usize, handle: &mut usize) -> Result {
    in_session(mpi, session, |meters| meters.remove(handle).map(drop))
}

/// Brings a meter up to date, and gives it to `work` with its counter's total.
fn with_meter(mpi: &Process, session: usize, handle: usize, work: impl FnOnce(&mut Meter, u64) -> Result) -> Result {
    in_session(mpi, session, |meters| {
        meters.with(handle, |meter| {
            let total = meter.variable.total(&counts_now(mpi));
            if let Some(seen) = &mut meter.seen {
                meter.value = meter.value.wrapping_add(total.saturating_sub(*seen));
                *seen = total;
            }
            work(meter, total)
        })?
    })
}

fn change(mpi: &Process, session: usize, handle: usize, work: fn(&mut Meter, u64)) -> Result {
    let handles = match handle {
        ALL_HANDLES => in_session(mpi, session, |meters| Ok(meters.objects.borrow().keys().copied().collect()))?,
        one => vec![one],
    };
    handles.into_iter().try_for_each(|handle| {
        with_meter(mpi, session, handle, |meter, total| {
            work(meter, total);
            Ok(())
        })
    })
}

pub fn start(mpi: &Process, session: usize, handle: usize) -> Result {
    change(mpi, session, handle, |meter, total| meter.seen = Some(total))
}

pub fn stop(mpi: &Process, session: usize, handle: usize) -> Result {
    change(mpi, session, handle, |meter, _| meter.seen = None)
}

pub fn reset(mpi: &Process, session: usize, handle: usize) -> Result {
    change(mpi, session, handle, |meter, _| meter.value = 0)
}

pub fn read(mpi: &Process, session: usize, handle: usize, buffer: Address) -> Result {
    with_meter(mpi, session, handle, |meter, _| memory::write(buffer, &meter.value.to_ne_bytes()))
}

pub fn read_and_reset(mpi: &Process, session: usize, handle: usize, buffer: Address) -> Result {
    with_meter(mpi, session, handle, |meter, _| memory::write(buffer, &std::mem::take(&mut meter.value).to_ne_bytes()))
}

pub fn write(mpi: &Process, session: usize, handle: usize, buffer: Address) -> Result {
    with_meter(mpi, session, handle, |meter, _| {
        memory::read(buffer).map(|bytes| meter.value = u64::from_ne_bytes(bytes))
    })
}
