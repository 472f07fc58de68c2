//! Attribute keys and their callbacks.

use std::cell::Cell;
use std::rc::Rc;

use super::{AttributeValue, Cached};
use crate::{Class, Error, Handle, Kind, Object, Process, Result, Table};

/// Takes the old object's raw handle. `None` leaves the attribute off the copy.
pub type CopyCallback = Rc<dyn Fn(u32, Keyval, &AttributeValue) -> Result<Option<AttributeValue>>>;
/// Takes the object's raw handle.
pub type DeleteCallback = Rc<dyn Fn(u32, Keyval, &AttributeValue) -> Result>;

/// A key's handle without its top bit, so that it is a positive integer in every language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Keyval(pub i32);

impl Keyval {
    pub const INVALID: Self = Self(0);
    pub const TAG_UB: Self = Self(501);
    pub const IO: Self = Self(502);
    pub const HOST: Self = Self(503);
    pub const WTIME_IS_GLOBAL: Self = Self(504);
    pub const APPNUM: Self = Self(505);
    pub const LASTUSEDCODE: Self = Self(506);
    pub const UNIVERSE_SIZE: Self = Self(507);
    pub const WIN_BASE: Self = Self(601);
    pub const WIN_DISP_UNIT: Self = Self(602);
    pub const WIN_SIZE: Self = Self(603);
    pub const WIN_CREATE_FLAVOR: Self = Self(604);
    pub const WIN_MODEL: Self = Self(605);

    fn handle(self) -> Handle<Key> {
        Handle::from_raw((self.0 ^ i32::MIN) as u32)
    }

    fn of(handle: Handle<Key>) -> Self {
        Self(handle.raw() as i32 ^ i32::MIN)
    }
}

pub(crate) struct Key {
    made_for: &'static str,
    pub keyval: Cell<Keyval>,
    pub copy: Option<CopyCallback>,
    pub delete: Option<DeleteCallback>,
    /// The user's own hold, and one for each attribute: a freed key stays usable until these are gone.
    holds: Cell<usize>,
    freed: Cell<bool>,
}

impl Key {
    pub(super) fn find<T: Cached>(mpi: &Process, keyval: Keyval) -> Result<Rc<Self>> {
        let refuse = |why: &str| Error::argument(Class::Keyval, "keyval", keyval.0, why);
        match mpi.keys.get(keyval.handle()).filter(|key| key.holds.get() > 0) {
            Some(key) if key.made_for == T::NOUN => Ok(key),
            Some(key) => Err(refuse(&format!("which is for a {}, not a {}", key.made_for, T::NOUN))),
            None if keyval == Keyval::INVALID => fail!(Keyval, "keyval is MPI_KEYVAL_INVALID"),
            None => Err(refuse("which is predefined, was freed, or was never made")),
        }
    }

    pub(super) fn hold(&self) {
        self.holds.set(self.holds.get() + 1);
    }

    pub(super) fn release(&self) {
        self.holds.set(self.holds.get() - 1);
    }
}

impl Kind for Key {
    const NOUN: &str = "attribute key";
    const NULL_NAME: &str = "MPI_KEYVAL_INVALID";
    const NULL: u32 = 0x400;
    const CLASS: Class = Class::Keyval;
}

impl Object for Key {
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.keys
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.keyval.set(Keyval::of(handle));
    }
}

/// A missing callback does nothing, as `MPI_COMM_NULL_COPY_FN` and its kin do.
pub fn create_key<T: Cached>(
    mpi: &Process,
    copy: Option<CopyCallback>,
    delete: Option<DeleteCallback>,
) -> Result<Keyval> {
    mpi.instance()?;
    mpi.freed_keys
        .borrow_mut()
        .retain(|key| key.holds.get() > 0 || mpi.keys.remove(key.keyval.get().handle()).is_none());
    let keyval = Cell::new(Keyval::INVALID);
    let key = Key { made_for: T::NOUN, keyval, copy, delete, holds: Cell::new(1), freed: Cell::new(false) };
    mpi.insert(key).map(Keyval::of)
}

pub fn free_key<T: Cached>(mpi: &Process, keyval: &mut Keyval) -> Result {
    let key = Key::find::<T>(mpi, *keyval)?;
    // Delete callbacks often free their key, once for each attribute.
    if !key.freed.replace(true) {
        key.release();
        mpi.freed_keys.borrow_mut().push(key);
    }
    *keyval = Keyval::INVALID;
    Ok(())
}
