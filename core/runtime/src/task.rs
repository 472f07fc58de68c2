//! Operations of many steps, written as `async fn`, that advance whenever the process makes progress.
//!
//! A task that waits only for transfers is left alone until one of them completes. Any other is polled each turn.

use std::cell::{Cell, RefCell};
use std::future::{Future, poll_fn};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use slab::Slab;

use crate::Runtime;

/// What the futures inside one poll of a task said about why it waits.
pub(crate) struct Notes {
    /// The task's number, counted from 1.
    pub watcher: u32,
    pub awaits_transfer: Cell<bool>,
    pub must_poll: Cell<bool>,
}

/// Its clones do nothing, so no pointer to the notes outlives the poll.
static NOTES: RawWakerVTable = RawWakerVTable::new(
    |_| RawWaker::new(Waker::noop().data(), Waker::noop().vtable()),
    |_| (),
    // SAFETY: only `Notes::lend` makes such a waker, from live notes.
    |notes| unsafe { &*notes.cast::<Notes>() }.must_poll.set(true),
    |_| (),
);

impl Notes {
    /// None inside `block_on`, which polls every turn.
    #[inline]
    pub fn of<'a>(context: &'a Context<'_>) -> Option<&'a Self> {
        let waker = context.waker();
        // SAFETY: only `lend` makes a waker with this table, from notes that outlive the context.
        std::ptr::eq(waker.vtable(), &NOTES).then(|| unsafe { &*waker.data().cast() })
    }

    fn lend<R>(&self, poll: impl FnOnce(&mut Context<'_>) -> R) -> R {
        // SAFETY: the table's functions keep `RawWaker`'s contract, and the waker is dropped before the notes.
        let waker = unsafe { Waker::new(std::ptr::from_ref(self).cast(), &NOTES) };
        poll(&mut Context::from_waker(&waker))
    }
}

struct Entry {
    /// Taken out while it is polled, since it may let the lock go.
    future: Option<Pin<Box<dyn Future<Output = ()>>>>,
    queued: bool,
}

#[derive(Default)]
pub(crate) struct Tasks {
    entries: RefCell<Slab<Entry>>,
    queue: RefCell<std::collections::VecDeque<usize>>,
}

impl Tasks {
    #[inline]
    pub fn any_queued(&self) -> bool {
        !self.queue.borrow_mut().is_empty()
    }

    pub fn wake(&self, watcher: u32) {
        let id = watcher as usize - 1;
        if let Some(entry) = self.entries.borrow_mut().get_mut(id)
            && !std::mem::replace(&mut entry.queued, true)
        {
            self.queue.borrow_mut().push_back(id);
        }
    }

    pub fn wake_all(&self) {
        let ids: Vec<usize> = self.entries.borrow().iter().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.wake(id as u32 + 1));
    }

    /// Polls each queued task once, and says whether one finished.
    pub fn run(&self) -> bool {
        let queued = self.queue.borrow().len();
        let mut finished = false;
        for _ in 0..queued {
            let Some(id) = self.queue.borrow_mut().pop_front() else { break };
            finished |= self.poll(id);
        }
        finished
    }

    fn poll(&self, id: usize) -> bool {
        let taken = self.entries.borrow_mut().get_mut(id).map(|entry| {
            entry.queued = false;
            entry.future.take()
        });
        let watcher = id as u32 + 1;
        let mut future = match taken {
            Some(Some(future)) => future,
            // Another thread is polling it, and may have looked too early.
            Some(None) => return (self.wake(watcher), false).1,
            None => return false,
        };
        let notes = Notes { watcher, awaits_transfer: Cell::new(false), must_poll: Cell::new(false) };
        if notes.lend(|context| future.as_mut().poll(context)).is_ready() {
            self.entries.borrow_mut().try_remove(id);
            return true;
        }
        if let Some(entry) = self.entries.borrow_mut().get_mut(id) {
            entry.future = Some(future);
        }
        if notes.must_poll.get() || !notes.awaits_transfer.get() {
            self.wake(watcher);
        }
        false
    }

    pub fn clear(&self) {
        self.queue.take();
        drop(self.entries.take());
    }
}

/// The result of a spawned future. Dropping it lets the future run on.
pub struct Task<T>(Rc<(Cell<bool>, Cell<Option<T>>)>);

impl<T> Task<T> {
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.0.0.get()
    }

    /// Gives the result once.
    pub fn take(&self) -> Option<T> {
        self.0.1.take()
    }
}

/// A task that is not polled until [`Runtime::unpark`].
pub struct Parked(u32);

impl Runtime {
    /// For a future that is about to say that it is pending. None inside `block_on`, which polls every turn.
    pub fn park(context: &Context<'_>) -> Option<Parked> {
        Notes::of(context).inspect(|notes| notes.awaits_transfer.set(true)).map(|notes| Parked(notes.watcher))
    }

    pub fn unpark(&self, task: Parked) {
        self.tasks.wake(task.0);
        self.note_activity();
    }

    /// Polls `future` at once, and then whenever the process makes progress.
    pub fn spawn<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Task<T> {
        self.spawn_made(|| future, |output| output)
    }

    /// The same for the future that `make` gives, whose output passes through `end`. It is made where it will stay,
    /// since each layer of `async` around a finished one would double its size and copy it.
    #[inline(always)]
    pub fn spawn_made<F: Future + 'static, T: 'static>(
        &self,
        make: impl FnOnce() -> F + 'static,
        end: impl FnOnce(F::Output) -> T + 'static,
    ) -> Task<T> {
        let result = Rc::new((Cell::new(false), Cell::new(None)));
        let task = Task(result.clone());
        let future = Box::into_pin(Box::write(Box::new_uninit(), async move {
            let output = make().await;
            result.1.set(Some(end(output)));
            result.0.set(true);
        }));
        let id = self.tasks.entries.borrow_mut().insert(Entry { future: Some(future), queued: false });
        self.tasks.poll(id);
        task
    }

    /// Runs `future` on the caller's stack. It is polled before any progress, and then after every turn.
    #[inline]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        let mut context = Context::from_waker(Waker::noop());
        self.wait_for(|| match future.as_mut().poll(&mut context) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        })
    }

    /// Ends when `ready` is true. Whoever makes it true from another process also calls [`Self::wake`].
    #[inline]
    pub fn until(&self, mut ready: impl FnMut() -> bool) -> impl Future<Output = ()> {
        self.until_some(move || ready().then_some(()))
    }

    #[inline]
    pub fn until_some<T>(&self, mut ready: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
        poll_fn(move |context| match ready() {
            Some(output) => {
                self.note_activity();
                Poll::Ready(output)
            }
            None => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
        })
    }
}
