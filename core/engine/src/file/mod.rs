//! Files. An `io` component moves the bytes; this chapter keeps views and pointers, converts representations, and
//! gives every rank of a collective call the same outcome.

mod access;
mod components;
mod control;
mod open;
mod representation;
mod talk;
mod view;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

pub use access::*;
pub use components::State;
pub use control::*;
pub use open::{close, delete, open};
pub use representation::{Representations, register_datarep};
pub use view::{byte_offset, get_view, set_view, type_extent};
use weft_plugin_api::io::{Fault, FileV1, IoResult};
use weft_runtime::unlocked;

use crate::errors::{Handled, Handling};
use crate::{Class, Error, Handle, Kind, Object, Process, Result, Status, Table};

pub struct File {
    /// Absent while a thread is in a call to it. It goes before the component and the memory that it uses.
    opened: Cell<Option<FileV1>>,
    component: Rc<components::Component>,
    common: open::Common,
    talk: talk::Talk,
    path: PathBuf,
    mode: open::Mode,
    view: RefCell<Rc<view::View>>,
    /// The individual pointer, in etypes.
    pointer: Cell<u64>,
    atomic: Cell<bool>,
    /// The outcome of a split collective access that has not been ended.
    split: Cell<Option<Status>>,
    handling: Rc<Handling>,
}

impl Kind for File {
    const NOUN: &str = "file";
    const NULL_NAME: &str = "MPI_FILE_NULL";
    const NULL: u32 = 0x118;
    const CLASS: Class = Class::File;
}

impl Object for File {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.files
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.handling.adopt(handle.raw());
    }
}

impl Handled for File {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        use std::io::ErrorKind::*;
        let class = match std::io::Error::from_raw_os_error(fault.errno).kind() {
            NotFound => Class::NoSuchFile,
            PermissionDenied => Class::Access,
            AlreadyExists => Class::FileExists,
            StorageFull => Class::NoSpace,
            QuotaExceeded | FileTooLarge => Class::Quota,
            ReadOnlyFilesystem => Class::ReadOnly,
            InvalidFilename | NotADirectory | IsADirectory => Class::BadFile,
            ResourceBusy | ExecutableFileBusy => Class::FileInUse,
            OutOfMemory => Class::NoMem,
            _ => Class::Io,
        };
        Self::new(class, fault.message)
    }
}

impl File {
    /// Calls the component without the lock, as soon as no other thread does.
    async fn with<R>(&self, call: impl FnOnce(&mut FileV1) -> R) -> R {
        let runtime = self.talk.comm.runtime();
        let mut opened = runtime.until_some(|| self.opened.take()).await;
        let _outside = runtime.await_outside();
        let outcome = unlocked(|| call(&mut opened));
        self.opened.set(Some(opened));
        outcome
    }

    async fn attempt<R>(&self, call: impl FnOnce(&mut FileV1) -> IoResult<R>) -> Result<R> {
        Ok(self.with(call).await.into_result()?)
    }

    fn block_on<R>(&self, steps: impl Future<Output = R>) -> R {
        self.talk.comm.runtime().block_on(steps)
    }

    /// Runs a blocking collective call, after those that were started before it.
    fn together<R>(&self, steps: impl Future<Output = R>) -> R {
        self.block_on(self.talk.in_turn(steps))
    }

    fn view(&self) -> Rc<view::View> {
        self.view.borrow().clone()
    }
}
