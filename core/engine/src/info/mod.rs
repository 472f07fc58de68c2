//! Info objects: ordered keys and values, usable at any time.

mod env;

use std::cell::RefCell;
use std::rc::Rc;

pub use env::create_env;
pub(crate) use env::{define, describe_job};

use crate::{Class, Error, Handle, Kind, Object, Process, Result, Table};

const LONGEST_KEY: usize = 255;
const LONGEST_VALUE: usize = 1024;

#[derive(Clone, Default)]
pub struct Info {
    entries: RefCell<Vec<(String, String)>>,
}

impl Info {
    pub const ENV: Handle<Self> = Handle::from_raw(0x131);

    pub fn get(&self, key: &str) -> Option<String> {
        self.entries.borrow().iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    /// `None` if the key is missing, or is neither "true" nor "false".
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_ascii_lowercase().parse().ok()
    }

    pub fn set(&self, key: &str, value: impl ToString) {
        let mut entries = self.entries.borrow_mut();
        match entries.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.to_string(),
            None => entries.push((key.into(), value.to_string())),
        }
    }

    pub fn entries(&self) -> Vec<(String, String)> {
        self.entries.borrow().clone()
    }
}

impl Kind for Info {
    const NOUN: &str = "info object";
    const NULL_NAME: &str = "MPI_INFO_NULL";
    const NULL: u32 = 0x130;
    const CLASS: Class = Class::Info;
    const NEEDS_INIT: bool = false;
}

impl Object for Info {
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.infos
    }
}

fn check_key(key: &str) -> Result {
    ensure!(!key.is_empty(), InfoKey, "key is empty");
    ensure!(key.len() <= LONGEST_KEY, InfoKey, "key has {} bytes, above the limit of {LONGEST_KEY}", key.len());
    Ok(())
}

pub fn create(mpi: &Process) -> Result<Handle<Info>> {
    mpi.insert(Info::default())
}

pub fn dup(mpi: &Process, info: &Info) -> Result<Handle<Info>> {
    mpi.insert(info.clone())
}

pub fn free(mpi: &Process, info: &mut Handle<Info>) -> Result {
    mpi.free(info, "info").map(drop::<Rc<Info>>)
}

pub fn set(_: &Process, info: &Info, key: &str, value: &str) -> Result {
    check_key(key)?;
    let length = value.len();
    ensure!(length <= LONGEST_VALUE, InfoValue, "value has {length} bytes, above the limit of {LONGEST_VALUE}");
    info.set(key, value);
    Ok(())
}

pub fn delete(_: &Process, info: &Info, key: &str) -> Result {
    check_key(key)?;
    ensure!(info.get(key).is_some(), InfoNokey, "key is {key:?}, which info does not hold");
    info.entries.borrow_mut().retain(|(known, _)| known != key);
    Ok(())
}

/// Serves `MPI_Info_get` and `MPI_Info_get_string`, which differ in how they cut the value short.
pub fn get(_: &Process, info: &Info, key: &str) -> Result<Option<String>> {
    check_key(key)?;
    Ok(info.get(key))
}

pub fn get_valuelen(mpi: &Process, info: &Info, key: &str) -> Result<Option<usize>> {
    Ok(get(mpi, info, key)?.map(|value| value.len()))
}

pub fn get_nkeys(_: &Process, info: &Info) -> Result<usize> {
    Ok(info.entries.borrow().len())
}

pub fn get_nthkey(_: &Process, info: &Info, n: i32) -> Result<String> {
    let entries = info.entries.borrow();
    let entry = usize::try_from(n).ok().and_then(|n| entries.get(n));
    let missing = || Error::argument(Class::Arg, "n", n, format_args!("but info has {} keys", entries.len()));
    entry.map(|(key, _)| key.clone()).ok_or_else(missing)
}
