//! The wait, test and get-status families. Each takes time linear in its requests.

use super::{Operation, Request, visit};
use crate::handle::Slots;
use crate::{Class, Error, ErrorCode, Handle, Process, Result, Status};

type Requests = Slots<Request, Request>;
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    Wait,
    Test,
    /// Tests, and leaves a complete request as it is: `MPI_Request_get_status`.
    Look,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Null, or persistent and not started.
    Idle,
    Pending,
    Complete,
}

/// None for a handle that names nothing.
#[inline(always)]
fn state(requests: &Requests, handle: Handle<Request>) -> Option<State> {
    if handle == Request::SENT {
        return Some(State::Complete);
    }
    match requests.get(handle).map(|request| &request.operation) {
        Some(Some(operation)) => Some(if operation.is_complete() { State::Complete } else { State::Pending }),
        Some(None) => Some(State::Idle),
        None => handle.is_null().then_some(State::Idle),
    }
}

/// How many of `handles` come before the first that is in the state `sought`.
#[inline(always)]
fn before_first(mpi: &Process, handles: &[Handle<Request>], sought: State) -> usize {
    let (requests, mut count) = (mpi.requests.borrow_mut(), 0);
    while handles.get(count).is_some_and(|handle| state(&requests, *handle) != Some(sought)) {
        count += 1;
    }
    count
}

/// A handle that another thread has freed meanwhile ends the wait too.
#[inline(always)]
fn is_pending(mpi: &Process, handle: Handle<Request>) -> bool {
    state(&mpi.requests.borrow_mut(), handle) == Some(State::Pending)
}

/// How many requests are in each state.
#[derive(Default)]
struct Census {
    pending: usize,
    complete: usize,
}

/// Checks every handle.
#[inline(always)]
fn census(mpi: &Process, handles: &[Handle<Request>]) -> Result<Census> {
    let (requests, mut census) = (mpi.requests.borrow_mut(), Census::default());
    for &handle in handles {
        match state(&requests, handle) {
            Some(State::Pending) => census.pending += 1,
            Some(State::Complete) => census.complete += 1,
            Some(State::Idle) => {}
            None => return Err(mpi.bad_handle(handle, "request")),
        }
    }
    Ok(census)
}

/// Makes progress until `ready`, or for a test as long as anything happens. Says whether it is.
#[inline(always)]
fn advance(mpi: &Process, ask: Ask, mut ready: impl FnMut() -> bool) -> Result<bool> {
    let runtime = mpi.runtime()?;
    if ask == Ask::Wait || ready() {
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
            Self::Send(transfer) => {
                (Status { cancelled: transfer.test().is_some_and(|it| it.cancelled), ..Status::EMPTY }, Ok(()))
            }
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

/// Reports a request that is not pending.
#[inline(always)]
fn conclude(mpi: &Process, handle: &mut Handle<Request>, ask: Ask) -> (Status, Result) {
    if *handle == Request::SENT {
        if ask != Ask::Look {
            *handle = Handle::NULL;
        }
        return (Status::EMPTY, Ok(()));
    }
    let mut requests = mpi.requests.borrow_mut();
    if let Some(Request { operation: Some(Operation::Receive(_)), recipe: None }) = requests.get(*handle)
        && ask != Ask::Look
        && let Some(Request { operation: Some(Operation::Receive(receiving)), .. }) =
            requests.remove(std::mem::take(handle))
    {
        return receiving.ending();
    }
    drop(requests);
    conclude_any(mpi, handle, ask)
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
    advance(mpi, Ask::Wait, || !is_pending(mpi, *handle))?;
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
    let done = *flag.insert(advance(mpi, Ask::Test, || !is_pending(mpi, *handle))?);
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

#[inline]
pub fn all(
    mpi: &Process,
    handles: &mut [Handle<Request>],
    flag: &mut Option<bool>,
    statuses: &mut Statuses<'_>,
    ask: Ask,
) -> Result {
    let pending = census(mpi, handles)?.pending;
    if pending > 1 {
        mpi.runtime()?.take_arrived(pending);
    }
    let mut done = if pending == 0 { handles.len() } else { 0 };
    let ready = || {
        done += before_first(mpi, &handles[done..], State::Pending);
        done == handles.len()
    };
    if *flag.insert(advance(mpi, ask, ready)?) {
        for handle in handles {
            statuses.push(conclude(mpi, handle, ask));
        }
    }
    statuses.result()
}

/// The first complete request.
fn first_complete(mpi: &Process, handles: &[Handle<Request>], ask: Ask) -> Result<Option<usize>> {
    let mut first = None;
    advance(mpi, ask, || {
        first = first.or_else(|| Some(before_first(mpi, handles, State::Complete)).filter(|&it| it < handles.len()));
        first.is_some()
    })?;
    Ok(first)
}

/// Checks every handle, and says whether any is active.
fn any_active(mpi: &Process, handles: &[Handle<Request>]) -> Result<bool> {
    census(mpi, handles).map(|census| census.pending + census.complete > 0)
}

pub fn any(
    mpi: &Process,
    handles: &mut [Handle<Request>],
    index: &mut Option<Option<usize>>,
    flag: &mut Option<bool>,
    status: &mut Option<Status>,
    ask: Ask,
) -> Result {
    if !any_active(mpi, handles)? {
        (*index, *flag, *status) = (Some(None), Some(true), Some(Status::IDLE));
        return Ok(());
    }
    let first = *index.insert(first_complete(mpi, handles, ask)?);
    *flag = Some(first.is_some());
    first.map_or(Ok(()), |first| one(mpi, &mut handles[first], status, ask))
}

pub fn some(
    mpi: &Process,
    handles: &mut [Handle<Request>],
    count: &mut Option<Option<usize>>,
    indices: &mut Option<Vec<usize>>,
    statuses: &mut Statuses<'_>,
    ask: Ask,
) -> Result {
    if !any_active(mpi, handles)? {
        *count = Some(None);
        return Ok(());
    }
    // Whatever has arrived counts, even if some request was complete already.
    mpi.runtime()?.progress();
    let indices = indices.insert(Vec::new());
    let first = if ask == Ask::Wait { first_complete(mpi, handles, ask)? } else { None };
    for (index, handle) in handles.iter_mut().enumerate().skip(first.unwrap_or(0)) {
        if state(&mpi.requests.borrow_mut(), *handle) == Some(State::Complete) {
            indices.push(index);
            statuses.push(conclude(mpi, handle, ask));
        }
    }
    *count = Some(Some(indices.len()));
    statuses.result()
}
