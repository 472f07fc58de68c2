//! Datatypes: a type map, with the arguments that made it, a name and attributes.

mod constructors;
mod fortran;
mod queries;
mod recipe;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

pub use constructors::*;
pub use fortran::*;
pub use queries::*;
pub use recipe::Combiner;
use recipe::Recipe;
use weft_datatype::{Basic, Type};

use crate::attribute::{Cache, Cached};
use crate::{Class, Error, Handle, Kind, Object, Process, Result, Table};

pub struct Datatype {
    map: Type,
    committed: Cell<bool>,
    plain_size: Cell<u32>,
    recipe: Recipe,
    cache: Cache,
}

impl Kind for Datatype {
    const NOUN: &str = "datatype";
    const NULL_NAME: &str = "MPI_DATATYPE_NULL";
    const NULL: u32 = 0x200;
    const PREDEFINED: u32 = 0x100;
    const CLASS: Class = Class::Type;
}

impl Object for Datatype {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.datatypes
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.cache.adopt(handle.raw());
    }
}

impl Cached for Datatype {
    fn cache(&self) -> &Cache {
        &self.cache
    }
}

impl From<weft_datatype::Error> for Error {
    fn from(error: weft_datatype::Error) -> Self {
        Self::new(Class::Arg, error)
    }
}

impl Datatype {
    #[inline]
    fn new(map: Type, recipe: Recipe) -> Self {
        Self { map, committed: Cell::new(false), plain_size: Cell::new(0), recipe, cache: Cache::default() }
    }

    pub fn predefined(mpi: &Process, basic: Basic) -> Rc<Self> {
        mpi.datatypes.get(Handle::from_raw(basic.handle())).expect("every process defines the predefined datatypes")
    }

    #[inline]
    pub fn map(&self) -> &Type {
        &self.map
    }

    /// The handle that the user knows it by.
    pub fn handle(&self) -> Handle<Self> {
        Handle::from_raw(self.cache.owner())
    }

    pub fn combiner(&self) -> Combiner {
        self.recipe.combiner
    }

    /// The size of an element, if it is committed and any number of elements is one run from the buffer's address.
    /// Otherwise 0.
    #[inline]
    pub(crate) fn plain_size(&self) -> usize {
        self.plain_size.get() as usize
    }

    /// The bytes in `count` elements, if they are such a run and surely not too many.
    #[inline(always)]
    pub(crate) fn plain_len(&self, count: usize) -> Option<usize> {
        (self.plain_size() != 0 && count <= i32::MAX as usize).then(|| self.plain_size() * count)
    }

    /// `name` is the argument that it describes.
    #[inline]
    pub fn check_committed(&self, name: &str) -> Result {
        ensure!(self.committed.get(), Type, "the datatype of {name} is not committed: call MPI_Type_commit first");
        Ok(())
    }

    #[inline]
    fn commit(&self) {
        self.committed.set(true);
        if self.map.is_contiguous(2) && self.map.true_lb() == 0 {
            self.plain_size.set(self.map.size().try_into().unwrap_or(0));
        }
    }

    /// Whether the user may not free it.
    fn is_predefined(&self) -> bool {
        matches!(self.combiner(), Combiner::Named | Combiner::F90Integer | Combiner::F90Real | Combiner::F90Complex)
    }

    /// A handle for a call that returns a datatype which it was given earlier: a predefined one as it is, and any
    /// other as a copy for the user to free.
    pub(crate) fn hand_out(&self, mpi: &Process) -> Result<Handle<Self>> {
        if self.is_predefined() {
            return Ok(self.handle());
        }
        let copy = Self::new(self.map.clone(), self.recipe.clone());
        copy.commit();
        mpi.insert(copy)
    }

    /// For messages.
    pub fn describe(&self) -> String {
        self.map.as_basic().map_or("a derived datatype", Basic::name).into()
    }
}

type Arguments = (Combiner, Vec<i64>);

/// What this chapter keeps for the life of the process.
#[derive(Default)]
pub struct State {
    /// The types of `MPI_Type_create_f90_real` and its kin, by their arguments.
    kinds: RefCell<HashMap<Arguments, Handle<Datatype>>>,
}

/// Gives the predefined handles their objects.
pub(crate) fn define(mpi: &Process) {
    for &basic in Basic::ALL {
        let mut datatype = Datatype::new(basic.into(), Recipe::new(Combiner::Named, false, &[], None));
        datatype.cache = Cache::named(basic.name());
        datatype.commit();
        mpi.datatypes.define(Handle::from_raw(basic.handle()), datatype.into());
    }
}

#[inline]
pub fn commit(mpi: &Process, datatype: &mut Handle<Datatype>) -> Result {
    mpi.get(*datatype, "datatype")?.commit();
    Ok(())
}

pub fn dup(mpi: &Process, oldtype: &Rc<Datatype>) -> Result<Handle<Datatype>> {
    let copy = Rc::new(Datatype::new(oldtype.map.clone(), Recipe::new(Combiner::Dup, false, &[], Some(oldtype))));
    if oldtype.committed.get() {
        copy.commit();
    }
    let handle = mpi.insert::<Datatype>(copy.clone())?;
    oldtype.cache.copy_to(&copy.cache).inspect_err(|_| drop(mpi.datatypes.remove(handle)))?;
    Ok(handle)
}

#[inline]
pub fn free(mpi: &Process, handle: &mut Handle<Datatype>) -> Result {
    let datatype = mpi.get_freeable(*handle, "datatype")?;
    ensure!(!datatype.is_predefined(), Type, "datatype stands for a Fortran kind, which cannot be freed");
    datatype.cache.clear()?;
    mpi.datatypes.remove(std::mem::take(handle));
    Ok(())
}
