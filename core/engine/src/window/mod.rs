//! One-sided communication: MPI's arguments and rules, in front of `weft_osc`.

mod access;
mod create;
mod hints;
pub mod shortcut;
mod synchronise;

use std::rc::Rc;

pub use access::{accumulate, compare_and_swap, fetch_and_op, get, get_accumulate, put, request};
pub use create::{allocate, allocate_shared, attach, create, create_dynamic, detach, free, shared_query};
pub use hints::{get_info, set_info};
pub use synchronise::{
    Completion, LockType, complete, fence, flush, flush_all, lock, lock_all, post, start, sync, test, unlock,
    unlock_all, wait,
};
use weft_osc::{Cause, Osc};
use weft_runtime::Runtime;

use crate::attribute::{Cache, Cached};
use crate::errors::{Handled, Handling};
use crate::{AttributeValue, Class, Error, Group, Handle, Info, Keyval, Kind, Object, Process, Rank, Result, Table};

/// `MPI_WIN_UNIFIED`: there is only one copy of a window's memory.
const UNIFIED: i32 = 321;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flavour {
    Create = 311,
    Allocate = 312,
    Dynamic = 313,
    Shared = 314,
}

pub struct Window {
    osc: weft_osc::Window,
    flavour: Flavour,
    base: usize,
    /// C reads it through a pointer, so it must not move.
    size: Rc<AttributeValue>,
    unit: usize,
    group: Rc<Group>,
    runtime: Rc<Runtime>,
    /// Those that the program gave. The rest have their defaults.
    hints: Info,
    cache: Cache,
    handling: Rc<Handling>,
}

impl Window {
    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn check_rank(&self, rank: Rank, name: &str) -> Result<Option<u32>> {
        match rank.below(self.osc.size()) {
            None if rank != Rank::NULL => Err(self.bad_rank(rank, name)),
            index => Ok(index),
        }
    }

    #[cold]
    fn bad_rank(&self, rank: Rank, name: &str) -> Error {
        Error::argument(Class::Rank, name, rank, format_args!("but the window has {} ranks", self.osc.size()))
    }
}

pub fn get_group(mpi: &Process, window: &Window) -> Result<Handle<Group>> {
    window.group.clone().hand_out(mpi)
}

impl Kind for Window {
    const NOUN: &str = "window";
    const NULL_NAME: &str = "MPI_WIN_NULL";
    const NULL: u32 = 0x110;
    const CLASS: Class = Class::Win;
}

impl Object for Window {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.windows
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.cache.adopt(handle.raw());
        self.handling.adopt(handle.raw());
    }
}

impl Cached for Window {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn predefined_attribute(&self, _: &Process, key: Keyval) -> Option<Option<Rc<AttributeValue>>> {
        Some(match key {
            Keyval::WIN_BASE => Some(Rc::new(AttributeValue::Address(self.base))),
            Keyval::WIN_SIZE => Some(self.size.clone()),
            Keyval::WIN_DISP_UNIT => self.unit.try_into().ok().map(AttributeValue::Predefined).map(Rc::new),
            Keyval::WIN_CREATE_FLAVOR => Some(Rc::new(AttributeValue::Constant(self.flavour as i32))),
            Keyval::WIN_MODEL => Some(Rc::new(AttributeValue::Constant(UNIFIED))),
            _ => return None,
        })
    }
}

impl Handled for Window {
    fn handling(&self) -> &Rc<Handling> {
        &self.handling
    }
}

impl From<weft_osc::Error> for Error {
    #[cold]
    fn from(error: weft_osc::Error) -> Self {
        let class = match error.cause() {
            Cause::Range => Class::RmaRange,
            Cause::Sync => Class::RmaSync,
            Cause::Attach => Class::RmaAttach,
            Cause::Flavour => Class::RmaFlavor,
            Cause::NotShareable => Class::RmaShared,
            Cause::NoMemory => Class::NoMem,
            Cause::Transport => Class::Other,
        };
        Self::new(class, error)
    }
}

/// What an instance keeps for windows.
pub struct State {
    osc: Rc<Osc>,
}

impl State {
    pub fn open(mpi: &Process) -> Result<Self> {
        Ok(Self { osc: Osc::open(weft_mca::process()?, &mpi.runtime()?) })
    }

    /// Runs in the last finalize, while the runtime is still open.
    pub fn close(&self, mpi: &Process) -> Result {
        mpi.windows.remove_where(|_, _| true);
        Ok(())
    }
}
