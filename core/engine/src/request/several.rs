//! The wait, test and get-status calls on arrays of requests. Each takes time linear in its requests.

use super::Request;
use super::complete::{Ask, State, advance, await_one, conclude, conclude_plain, state};
use crate::{Class, Error, ErrorCode, Handle, Process, Result, Status};

/// The user's array of requests, used where it lies: a call often needs only its start.
pub trait Handles {
    fn count(&self) -> usize;
    fn get(&self, index: usize) -> Handle<Request>;
    fn set(&mut self, index: usize, handle: Handle<Request>);
}

impl Handles for Vec<Handle<Request>> {
    fn count(&self) -> usize {
        self.len()
    }

    fn get(&self, index: usize) -> Handle<Request> {
        self[index]
    }

    fn set(&mut self, index: usize, handle: Handle<Request>) {
        self[index] = handle;
    }
}

type Writer<'a> = &'a mut dyn FnMut(usize, &Status);

/// Fills the user's statuses from the front.
pub struct Statuses<'a> {
    writer: Option<Writer<'a>>,
    filled: usize,
    first_failure: Option<Error>,
}

impl<'a> Statuses<'a> {
    /// `None` is `MPI_STATUSES_IGNORE`.
    #[inline]
    pub fn new(writer: Option<Writer<'a>>) -> Self {
        Self { writer, filled: 0, first_failure: None }
    }

    /// The standard promises `MPI_ERROR` only when some request fails, but programs read it in any case.
    #[inline(always)]
    fn push(&mut self, (status, result): (Status, Result)) {
        let error = result.as_ref().map_or_else(Error::code, |()| ErrorCode::SUCCESS);
        if let Some(writer) = &mut self.writer {
            writer(self.filled, &Status { error, ..status });
        }
        self.filled += 1;
        if let Err(failure) = result {
            self.first_failure.get_or_insert(failure);
        }
    }

    #[inline]
    fn result(&mut self) -> Result {
        self.first_failure.take().map_or(Ok(()), |error| Err(error.reclassify(Class::InStatus)))
    }
}

#[inline(always)]
fn conclude_at(mpi: &Process, handles: &mut impl Handles, index: usize, ask: Ask) -> (Status, Result) {
    let mut handle = handles.get(index);
    let ending = conclude(mpi, &mut handle, ask);
    if handle.is_null() {
        handles.set(index, handle);
    }
    ending
}

#[inline(never)]
fn await_and_report(mpi: &Process, handle: &mut Handle<Request>, statuses: &mut Statuses<'_>) -> Result {
    await_one(mpi, *handle)?;
    statuses.push(conclude(mpi, handle, Ask::Wait));
    Ok(())
}

/// Reports each request while the later ones are on their way.
#[inline(always)]
fn await_each(mpi: &Process, handles: &mut impl Handles, statuses: &mut Statuses<'_>) -> Result {
    for index in 0..handles.count() {
        let mut handle = handles.get(index);
        match conclude_plain(mpi, &mut handle) {
            Some(ending) => statuses.push(ending),
            None => await_and_report(mpi, &mut handle, statuses)?,
        }
        handles.set(index, handle);
    }
    mpi.runtime()?.push();
    statuses.result()
}

/// How many requests are in each state.
#[derive(Default)]
struct Census {
    pending: usize,
    complete: usize,
    /// The last complete one that was counted.
    last: usize,
}

/// Checks and counts the requests, until it has met `enough` complete ones.
#[inline(always)]
fn census(mpi: &Process, handles: &impl Handles, enough: usize) -> Result<Census> {
    let (requests, mut census) = (mpi.requests.borrow_mut(), Census::default());
    for index in 0..handles.count() {
        match state(&requests, handles.get(index)) {
            Some(State::Idle) => {}
            Some(State::Pending) => census.pending += 1,
            Some(State::Complete) => {
                (census.complete, census.last) = (census.complete + 1, index);
                if census.complete == enough {
                    break;
                }
            }
            None => return Err(mpi.bad_handle(handles.get(index), "request")),
        }
    }
    Ok(census)
}

impl Census {
    /// Whether a call that wants any of the requests has to wait.
    fn has_only_pending(&self) -> bool {
        self.complete == 0 && self.pending > 0
    }
}

/// The census once a request is complete, or for a test once nothing more happens.
#[inline(always)]
fn await_any(mpi: &Process, handles: &impl Handles, enough: usize, ask: Ask) -> Result<Census> {
    let runtime = mpi.runtime()?;
    runtime.take_arrived(handles.count());
    if ask != Ask::Wait {
        runtime.progress();
        return census(mpi, handles, enough);
    }
    runtime
        .wait_for(|| Some(census(mpi, handles, enough)).filter(|it| !it.as_ref().is_ok_and(Census::has_only_pending)))
}

#[inline]
pub fn all(
    mpi: &Process,
    handles: &mut impl Handles,
    flag: &mut Option<bool>,
    statuses: &mut Statuses<'_>,
    ask: Ask,
) -> Result {
    let (pending, count) = (census(mpi, handles, usize::MAX)?.pending, handles.count());
    if pending > 1 {
        mpi.runtime()?.take_arrived(pending);
    }
    if ask == Ask::Wait {
        *flag = Some(true);
        return await_each(mpi, handles, statuses);
    }
    let mut done = if pending == 0 { count } else { 0 };
    let ready = || {
        let requests = mpi.requests.borrow_mut();
        while done < count && state(&requests, handles.get(done)) != Some(State::Pending) {
            done += 1;
        }
        done == count
    };
    if *flag.insert(advance(mpi, ready)?) {
        for index in 0..count {
            statuses.push(conclude_at(mpi, handles, index, ask));
        }
    }
    statuses.result()
}

pub fn any(
    mpi: &Process,
    handles: &mut impl Handles,
    index: &mut Option<Option<usize>>,
    flag: &mut Option<bool>,
    status: &mut Option<Status>,
    ask: Ask,
) -> Result {
    let mut found = census(mpi, handles, 1)?;
    if found.has_only_pending() {
        found = await_any(mpi, handles, 1, ask)?;
    } else if found.complete > 0 {
        mpi.runtime()?.push();
    }
    (*index, *flag) = (Some((found.complete > 0).then_some(found.last)), Some(!found.has_only_pending()));
    if found.has_only_pending() {
        return Ok(());
    }
    let (ending, result) =
        if found.complete > 0 { conclude_at(mpi, handles, found.last, ask) } else { (Status::IDLE, Ok(())) };
    *status = Some(ending);
    result
}

pub fn some(
    mpi: &Process,
    handles: &mut impl Handles,
    count: &mut Option<Option<usize>>,
    indices: &mut Option<Vec<usize>>,
    statuses: &mut Statuses<'_>,
    ask: Ask,
) -> Result {
    // Whatever has arrived counts, even if some request was complete already.
    let found = await_any(mpi, handles, usize::MAX, ask)?;
    if found.complete + found.pending == 0 {
        *count = Some(None);
        return Ok(());
    }
    let indices = indices.insert(Vec::with_capacity(found.complete));
    for index in 0..if found.complete > 0 { found.last + 1 } else { 0 } {
        if state(&mpi.requests.borrow_mut(), handles.get(index)) == Some(State::Complete) {
            indices.push(index);
            statuses.push(conclude_at(mpi, handles, index, ask));
        }
    }
    *count = Some(Some(indices.len()));
    statuses.result()
}
