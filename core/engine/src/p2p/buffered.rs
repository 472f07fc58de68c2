//! Buffered sends, and the buffers of a communicator, a session and the process.
//!
//! An attached buffer is a budget. A message that cannot leave at once is copied to the library's own memory and
//! counted against it, so a buffer never fails for being fragmented.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use weft_runtime::{Buffer, Header, Mode, Runtime};

use super::Staged;
use crate::request::Operation;
use crate::{Address, Comm, Handle, Process, Request, Result, Session};

/// `MPI_BUFFER_AUTOMATIC`, which has no limit.
const AUTOMATIC: Address = Address(2);

struct Attached {
    address: Address,
    size: usize,
    used: Cell<usize>,
    /// How many messages it has taken, and the numbers of those that have not left.
    taken: Cell<u64>,
    waiting: RefCell<BTreeSet<u64>>,
}

impl Attached {
    fn has_room(&self, len: usize) -> bool {
        self.address == AUTOMATIC || len <= self.size - self.used.get()
    }

    /// Tells whether the messages that it holds now have left.
    fn flushed(self: Rc<Self>) -> impl Fn() -> bool {
        let taken = self.taken.get();
        move || self.waiting.borrow().first().is_none_or(|oldest| *oldest >= taken)
    }
}

/// Where a buffer may be attached.
#[derive(Default)]
pub(crate) struct BufferSlot(RefCell<Option<Rc<Attached>>>);

impl BufferSlot {
    fn get(&self) -> Option<Rc<Attached>> {
        self.0.borrow().clone()
    }

    /// Waits for its messages to leave.
    pub fn detach_any(&self, runtime: &Runtime) -> (Address, usize) {
        let Some(attached) = self.0.take() else { return (Address(0), 0) };
        runtime.wait_until(attached.clone().flushed());
        (attached.address, attached.size)
    }

    /// Forgets the buffer, once its messages are known to have no receiver left.
    pub fn release(&self) {
        self.0.take();
    }
}

/// Whose buffer a call means.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Process,
    Comm(&'a Comm),
    Session(&'a Session),
}

impl Owner<'_> {
    fn with_slot<R>(self, mpi: &Process, work: impl FnOnce(&BufferSlot, &Rc<Runtime>) -> Result<R>) -> Result<R> {
        let instance = mpi.instance()?;
        let slot = match self {
            Self::Process => &instance.buffer,
            Self::Comm(comm) => &comm.buffer,
            Self::Session(session) => &session.buffer,
        };
        work(slot, instance.runtime())
    }
}

pub(super) fn send(comm: &Comm, header: &Header, data: &Buffer) -> Result {
    let (runtime, len) = (comm.runtime(), data.len());
    let attached = comm.buffer.get().or_else(|| comm.session()?.buffer.get()).or_else(|| comm.instance().buffer.get());
    let Some(attached) = attached else { fail!(Buffer, "no buffer is attached: call MPI_Buffer_attach first") };
    if !attached.has_room(len) && !runtime.progress_until(|| attached.has_room(len)) {
        let (size, used) = (attached.size, attached.used.get());
        fail!(Buffer, "the message has {len} bytes, but the attached buffer has {size}, of which {used} are in use");
    }
    if runtime.try_send(header, data) {
        return Ok(());
    }
    let sending = Staged::copy_of(data)?.send(runtime, header, Mode::Standard);
    let number = attached.taken.replace(attached.taken.get() + 1);
    attached.used.update(|used| used + len);
    attached.waiting.borrow_mut().insert(number);
    // The sender may not call MPI again before its receiver needs the message.
    let serving = runtime.keep_serving();
    runtime.spawn(async move {
        sending.finish().await;
        attached.used.update(|used| used - len);
        attached.waiting.borrow_mut().remove(&number);
        drop(serving);
    });
    Ok(())
}

pub fn attach_buffer(mpi: &Process, address: Address, size: isize, owner: Owner<'_>) -> Result {
    let size = if address == AUTOMATIC { 0 } else { size };
    ensure!(size >= 0, Arg, "size is {size}, which is negative");
    ensure!(address.0 != 0 || size == 0, Buffer, "buffer is null");
    owner.with_slot(mpi, |slot, _| {
        ensure!(slot.get().is_none(), Buffer, "a buffer is already attached");
        let (used, taken, waiting) = Default::default();
        slot.0.replace(Some(Rc::new(Attached { address, size: size as usize, used, taken, waiting })));
        Ok(())
    })
}

pub fn detach_buffer(mpi: &Process, owner: Owner<'_>) -> Result<(Address, usize)> {
    owner.with_slot(mpi, |slot, runtime| Ok(slot.detach_any(runtime)))
}

pub fn flush_buffer(mpi: &Process, owner: Owner<'_>) -> Result {
    owner.with_slot(mpi, |slot, runtime| {
        slot.get().into_iter().for_each(|attached| runtime.wait_until(attached.flushed()));
        Ok(())
    })
}

pub fn iflush_buffer(mpi: &Process, owner: Owner<'_>) -> Result<Handle<Request>> {
    owner.with_slot(mpi, |slot, runtime| {
        let (flushed, waiter) = (slot.get().map(Attached::flushed), runtime.clone());
        let task = runtime.spawn(async move {
            waiter.until(|| flushed.as_ref().is_none_or(|flushed| flushed())).await;
            Ok(crate::Status::EMPTY)
        });
        Request::started(mpi, Operation::Task(task))
    })
}
