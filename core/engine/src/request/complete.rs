//! Waiting for one request, testing it, and reporting how it ended.

use super::{Operation, Request, visit};
use crate::handle::Slots;
use crate::{Handle, Process, Result, Status};

type Requests = Slots<Request, Request>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    Wait,
    Test,
    /// Tests, and leaves a complete request as it is: `MPI_Request_get_status`.
    Look,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Null, or persistent and not started.
    Idle,
    Pending,
    Complete,
}

/// None for a handle that names nothing.
#[inline(always)]
pub(super) fn state(requests: &Requests, handle: Handle<Request>) -> Option<State> {
    if handle.is_null() {
        return Some(State::Idle);
    } else if handle == Request::SENT {
        return Some(State::Complete);
    }
    Some(match &requests.get(handle)?.operation {
        Some(operation) if operation.is_complete() => State::Complete,
        Some(_) => State::Pending,
        None => State::Idle,
    })
}

/// A handle that another thread has freed meanwhile ends the wait too.
#[inline(always)]
fn is_pending(mpi: &Process, handle: Handle<Request>) -> bool {
    state(&mpi.requests.borrow_mut(), handle) == Some(State::Pending)
}

/// A test's progress: until `ready`, or as long as anything happens. Says whether it is.
#[inline(always)]
pub(super) fn advance(mpi: &Process, mut ready: impl FnMut() -> bool) -> Result<bool> {
    let runtime = mpi.runtime()?;
    if ready() {
        runtime.wait_until(ready);
        return Ok(true);
    }
    Ok(runtime.progress_until(ready))
}

impl Operation {
    /// How a complete operation ended.
    #[inline(always)]
    fn ending(&mut self) -> (Status, Result) {
        match self {
            Self::Receive(receiving) => receiving.ending(),
            Self::Send(transfer) => (Status { cancelled: transfer.outcome().cancelled, ..Status::EMPTY }, Ok(())),
            Self::Finished(Ok(status)) => (*status, Ok(())),
            _ => self.rare_ending(),
        }
    }

    fn rare_ending(&mut self) -> (Status, Result) {
        match self {
            Self::Finished(Err(error)) => (Status::EMPTY, Err(error.clone())),
            Self::Generalized(generalized) => generalized.query(),
            Self::Task(task) => {
                *self = Self::Finished(task.take().expect("a finished task holds its result"));
                self.ending()
            }
            _ => unreachable!("`ending` has handled the rest"),
        }
    }
}

/// Reports a send that needed no request or a complete receive, which is what most are, or else does nothing.
#[inline(always)]
pub(super) fn conclude_plain(mpi: &Process, handle: &mut Handle<Request>) -> Option<(Status, Result)> {
    if *handle == Request::SENT {
        *handle = Handle::NULL;
        return Some((Status::EMPTY, Ok(())));
    }
    let mut requests = mpi.requests.borrow_mut();
    let Request { operation: Some(Operation::Receive(receiving)), recipe: None } = requests.get(*handle)? else {
        return None;
    };
    let ending = receiving.transfer.is_complete().then(|| receiving.ending())?;
    requests.discard(std::mem::take(handle));
    Some(ending)
}

/// Reports a request that is not pending.
#[inline(always)]
pub(super) fn conclude(mpi: &Process, handle: &mut Handle<Request>, ask: Ask) -> (Status, Result) {
    match ask {
        Ask::Look if *handle == Request::SENT => (Status::EMPTY, Ok(())),
        Ask::Look => conclude_any(mpi, handle, ask),
        _ => conclude_plain(mpi, handle).unwrap_or_else(|| conclude_any(mpi, handle, ask)),
    }
}

#[inline(always)]
pub(super) fn await_one(mpi: &Process, handle: Handle<Request>) -> Result {
    mpi.runtime()?.wait_until(|| !is_pending(mpi, handle));
    Ok(())
}

fn conclude_any(mpi: &Process, handle: &mut Handle<Request>, ask: Ask) -> (Status, Result) {
    let mut requests = mpi.requests.borrow_mut();
    let Some(request) = requests.get_mut(*handle) else {
        drop(requests);
        return (Status::IDLE, if handle.is_null() { Ok(()) } else { Err(mpi.bad_handle(*handle, "request")) });
    };
    let Some(mut operation) = request.operation.take() else { return (Status::IDLE, Ok(())) };
    if ask == Ask::Look {
        drop(requests);
        return inspect(mpi, *handle, operation);
    }
    if request.recipe.is_none() {
        requests.remove(std::mem::take(handle));
    }
    drop(requests);
    let (status, result) = operation.ending();
    match operation {
        Operation::Generalized(generalized) => (status, generalized.free().and(result)),
        _ => (status, result),
    }
}

/// Puts the operation back before any callback can look for it.
fn inspect(mpi: &Process, handle: Handle<Request>, mut operation: Operation) -> (Status, Result) {
    let (ending, generalized) = match &operation {
        Operation::Generalized(generalized) => ((Status::EMPTY, Ok(())), Some(generalized.clone())),
        _ => (operation.ending(), None),
    };
    visit(mpi, handle, |request| request.operation = Some(operation)).ok();
    generalized.map_or(ending, |generalized| generalized.query())
}

#[inline(always)]
fn one(mpi: &Process, handle: &mut Handle<Request>, status: &mut Option<Status>, ask: Ask) -> Result {
    let (ending, result) = conclude(mpi, handle, ask);
    *status = Some(ending);
    result
}

#[inline]
pub fn wait(mpi: &Process, handle: &mut Handle<Request>, status: &mut Option<Status>) -> Result {
    await_one(mpi, *handle)?;
    one(mpi, handle, status, Ask::Wait)
}

#[inline]
fn poll(
    mpi: &Process,
    handle: &mut Handle<Request>,
    flag: &mut Option<bool>,
    status: &mut Option<Status>,
    ask: Ask,
) -> Result {
    let done = *flag.insert(advance(mpi, || !is_pending(mpi, *handle))?);
    if done { one(mpi, handle, status, ask) } else { Ok(()) }
}

#[inline]
pub fn test(
    mpi: &Process,
    handle: &mut Handle<Request>,
    flag: &mut Option<bool>,
    status: &mut Option<Status>,
) -> Result {
    poll(mpi, handle, flag, status, Ask::Test)
}

pub fn get_status(
    mpi: &Process,
    mut handle: Handle<Request>,
    flag: &mut Option<bool>,
    status: &mut Option<Status>,
) -> Result {
    poll(mpi, &mut handle, flag, status, Ask::Look)
}
