//! What users hang on communicators, datatypes and windows: attributes and a name.

mod cache;
mod key;

use std::rc::Rc;

pub use cache::{AttributeValue, Cache};
pub(crate) use key::Key;
pub use key::{CopyCallback, DeleteCallback, Keyval, create_key, free_key};

use crate::{Object, Process, Result};

const LONGEST_NAME: usize = 127;

/// An object that holds attributes and a name.
pub trait Cached: Object {
    fn cache(&self) -> &Cache;
    /// `None` if the key is not one of this kind's predefined keys, `Some(None)` if it has no value here.
    fn predefined_attribute(&self, _mpi: &Process, _key: Keyval) -> Option<Option<Rc<AttributeValue>>> {
        None
    }
}

pub fn set<T: Cached>(mpi: &Process, object: &Rc<T>, key: Keyval, value: AttributeValue) -> Result {
    object.cache().set(Key::find::<T>(mpi, key)?, value)
}

pub fn get<T: Cached>(mpi: &Process, object: &Rc<T>, key: Keyval) -> Result<Option<Rc<AttributeValue>>> {
    match object.predefined_attribute(mpi, key) {
        Some(value) => Ok(value),
        None => Ok(object.cache().get(&Key::find::<T>(mpi, key)?)),
    }
}

pub fn delete<T: Cached>(mpi: &Process, object: &Rc<T>, key: Keyval) -> Result {
    object.cache().delete(&Key::find::<T>(mpi, key)?)
}

pub fn set_name<T: Cached>(_: &Process, object: &Rc<T>, name: &str) -> Result {
    object.cache().set_name(name[..name.floor_char_boundary(LONGEST_NAME)].trim_end_matches(' '));
    Ok(())
}

/// Since MPI 4.1 a null handle has a name too.
pub fn get_name<T: Cached>(_: &Process, object: Option<&T>) -> Result<String> {
    Ok(object.map_or_else(|| T::NULL_NAME.into(), |object| object.cache().name()))
}
