//! Requests: operations that a program starts, and completes later.

mod complete;
mod generalized;
mod several;

use std::future::Future;
use std::rc::Rc;

pub use complete::{Ask, get_status, test, wait};
pub use generalized::{complete_generalized, start_generalized};
pub use several::{Handles, Statuses, all, any, some};
use weft_runtime::{Runtime, Task, Transfer};

use crate::errors::{Duty, Handling};
use crate::p2p::{Partitioned, Receiving};
use crate::{Class, Error, Handle, Kind, Process, Result, Status};
use generalized::Generalized;

/// A persistent request starts an operation at each `MPI_Start`. Any other has its operation from the outset.
pub struct Request {
    operation: Option<Operation>,
    recipe: Option<Rc<dyn Recipe>>,
}

/// Something under way, or complete and not yet reported.
#[repr(u64)] // With a tag of its own, it moves in whole words.
pub(crate) enum Operation {
    Finished(Result<Status>),
    Send(Transfer),
    Receive(Receiving),
    /// Several steps, which cannot be cancelled.
    Task(Task<Result<Status>>),
    Generalized(Rc<Generalized>),
}

/// What a persistent request does.
pub(crate) trait Recipe {
    fn start(&self) -> Result<Operation>;

    fn partitioned(&self) -> Option<Rc<Partitioned>> {
        None
    }
}

impl<F: Fn() -> Result<Operation>> Recipe for F {
    fn start(&self) -> Result<Operation> {
        self()
    }
}

impl Operation {
    pub fn task<S: Into<Status>>(
        runtime: &Runtime,
        handling: &Rc<Handling>,
        steps: impl Future<Output = Result<S>> + 'static,
    ) -> Self {
        Self::task_made(runtime, handling, || steps)
    }

    /// The same for a large future, which `make` builds in its place.
    #[inline(always)]
    pub fn task_made<S: Into<Status>, E: Into<Error>, F: Future<Output = std::result::Result<S, E>> + 'static>(
        runtime: &Runtime,
        handling: &Rc<Handling>,
        make: impl FnOnce() -> F + 'static,
    ) -> Self {
        let duty = Duty::begin(handling);
        Self::Task(runtime.spawn_made(make, |ended| duty.end(ended.map(Into::into).map_err(Into::into))))
    }

    #[inline(always)]
    fn is_complete(&self) -> bool {
        if let Self::Receive(receiving) = self { receiving.transfer.is_complete() } else { self.is_any_complete() }
    }

    #[inline(never)]
    fn is_any_complete(&self) -> bool {
        match self {
            Self::Finished(_) => true,
            Self::Send(transfer) | Self::Receive(Receiving { transfer, .. }) => transfer.is_complete(),
            Self::Task(task) => task.is_finished(),
            Self::Generalized(generalized) => generalized.is_complete(),
        }
    }

    /// Lets it finish unobserved.
    fn detach(self, mpi: &Process) -> Result {
        match self {
            Self::Finished(_) | Self::Task(_) => {}
            Self::Send(transfer) => transfer.detach(),
            // `MPI_Comm_disconnect` waits for a communicator's tasks.
            Self::Receive(Receiving { transfer, handling, .. }) => {
                Self::task(&*mpi.runtime()?, &handling, async {
                    transfer.await;
                    Ok(Status::EMPTY)
                });
            }
            Self::Generalized(generalized) => return generalized.free(),
        }
        Ok(())
    }
}

impl Request {
    /// Stands for every send that completed inside its call, so that such a send needs no object.
    pub(crate) const SENT: Handle<Self> = Handle::reserved(1);

    #[inline(always)]
    pub(crate) fn started(mpi: &Process, operation: Operation) -> Result<Handle<Self>> {
        mpi.requests.borrow_mut().insert(Self { operation: Some(operation), recipe: None })
    }

    /// `start` must not wait, or use any request.
    #[inline(always)]
    pub(crate) fn start_in_place(mpi: &Process, start: impl FnOnce() -> Operation) -> Result<Handle<Self>> {
        mpi.requests.borrow_mut().insert_with(
            #[inline(always)]
            || Self { operation: Some(start()), recipe: None },
        )
    }

    pub(crate) fn persistent(mpi: &Process, recipe: Rc<dyn Recipe>) -> Result<Handle<Self>> {
        mpi.requests.borrow_mut().insert(Self { operation: None, recipe: Some(recipe) })
    }

    #[inline(always)]
    pub(crate) fn partitioned(mpi: &Process, handle: Handle<Self>) -> Result<Option<(Rc<Partitioned>, bool)>> {
        visit(mpi, handle, |request| Some((request.recipe.as_ref()?.partitioned()?, request.operation.is_some())))
    }
}

impl Kind for Request {
    const NOUN: &str = "request";
    const NULL_NAME: &str = "MPI_REQUEST_NULL";
    const NULL: u32 = 0x180;
    const CLASS: Class = Class::Request;
}

/// `look` must not wait or call the user.
#[inline(always)]
fn visit<R>(mpi: &Process, handle: Handle<Request>, look: impl FnOnce(&mut Request) -> R) -> Result<R> {
    let seen = mpi.requests.borrow_mut().get_mut(handle).map(look);
    seen.ok_or_else(|| mpi.bad_handle(handle, "request"))
}

/// A request for an operation that is already over.
pub fn finished(mpi: &Process, status: Status) -> Result<Handle<Request>> {
    Request::started(mpi, Operation::Finished(Ok(status)))
}

/// A request for a future, which is polled at once and then whenever the process makes progress.
pub fn spawn<S: Into<Status>>(
    mpi: &Process,
    runtime: &Runtime,
    handling: &Rc<Handling>,
    steps: impl Future<Output = Result<S>> + 'static,
) -> Result<Handle<Request>> {
    let operation = Operation::task(runtime, handling, steps);
    runtime.push();
    Request::started(mpi, operation)
}

pub fn start(mpi: &Process, handle: &mut Handle<Request>) -> Result {
    ensure!(*handle != Request::SENT, Request, "request is not persistent");
    let (recipe, active) = visit(mpi, *handle, |request| (request.recipe.clone(), request.operation.is_some()))?;
    let Some(recipe) = recipe else { fail!(Request, "request is not persistent") };
    ensure!(!active, Request, "request is already active");
    let operation = recipe.start()?;
    visit(mpi, *handle, |request| request.operation = Some(operation))
}

pub fn start_all(mpi: &Process, handles: &mut impl Handles) -> Result {
    (0..handles.count()).try_for_each(|index| start(mpi, &mut handles.get(index)))
}

pub fn cancel(mpi: &Process, handle: &mut Handle<Request>) -> Result {
    if *handle == Request::SENT {
        return Ok(());
    }
    let generalized = visit(mpi, *handle, |request| match &request.operation {
        None => fail!(Request, "request is persistent and not active"),
        Some(Operation::Finished(_) | Operation::Task(_)) => Ok(None),
        Some(Operation::Send(transfer) | Operation::Receive(Receiving { transfer, .. })) => {
            transfer.cancel();
            Ok(None)
        }
        Some(Operation::Generalized(generalized)) => Ok(Some(generalized.clone())),
    })??;
    generalized.map_or(Ok(()), |generalized| generalized.cancel())
}

pub fn free(mpi: &Process, handle: &mut Handle<Request>) -> Result {
    if *handle != Request::SENT {
        // A generalized request is completed through its handle, so that stays valid until then.
        let awaited = visit(mpi, *handle, |request| match &request.operation {
            Some(Operation::Generalized(generalized)) => generalized.free_when_complete(),
            _ => false,
        })?;
        if !awaited {
            let request = mpi.requests.borrow_mut().remove(std::mem::take(handle));
            return request.and_then(|request| request.operation).map_or(Ok(()), |it| it.detach(mpi));
        }
    }
    *handle = Handle::NULL;
    mpi.runtime()?.push();
    Ok(())
}
