//! Requests whose work the program does itself.

use std::cell::Cell;
use std::rc::Rc;

use weft_runtime::unlocked;

use super::{Operation, Request, visit};
use crate::args::{CancelFunction, FreeFunction, QueryFunction};
use crate::{ErrorCode, Handle, Process, Result, Status};

pub(crate) struct Generalized {
    query: QueryFunction,
    free: FreeFunction,
    cancel: CancelFunction,
    complete: Cell<bool>,
    freed: Cell<bool>,
}

impl Generalized {
    pub fn is_complete(&self) -> bool {
        self.complete.get()
    }

    pub fn query(&self) -> (Status, Result) {
        let mut status = Status::IDLE;
        let result = unlocked(|| (self.query)(&mut status));
        (Status { error: ErrorCode::UNSET, ..status }, result)
    }

    pub fn free(&self) -> Result {
        unlocked(|| (self.free)())
    }

    pub fn cancel(&self) -> Result {
        let complete = self.is_complete();
        unlocked(|| (self.cancel)(complete))
    }

    /// Says whether it is still to be completed.
    pub fn free_when_complete(&self) -> bool {
        self.freed.set(true);
        !self.is_complete()
    }
}

pub fn start_generalized(
    mpi: &Process,
    query: QueryFunction,
    free: FreeFunction,
    cancel: CancelFunction,
) -> Result<Handle<Request>> {
    mpi.instance()?;
    let generalized = Generalized { query, free, cancel, complete: Cell::new(false), freed: Cell::new(false) };
    Request::started(mpi, Operation::Generalized(Rc::new(generalized)))
}

pub fn complete_generalized(mpi: &Process, mut handle: Handle<Request>) -> Result {
    let freed = visit(mpi, handle, |request| match &request.operation {
        Some(Operation::Generalized(it)) if !it.complete.replace(true) => Ok(it.freed.get()),
        _ => fail!(Request, "request is not a generalized request that is still to be completed"),
    })??;
    mpi.runtime()?.note_activity();
    if freed { super::free(mpi, &mut handle) } else { Ok(()) }
}
