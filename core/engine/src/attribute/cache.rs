//! One object's attributes and name.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use weft_runtime::unlocked;

use super::Key;
use crate::{Address, Aint, ErrorCode, Process, Result};

/// How a value was set decides what each language reads back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeValue {
    /// Set from C.
    Address(usize),
    /// Set by Fortran's `MPI_ATTR_PUT`.
    Integer(i32),
    /// Set by Fortran's newer calls.
    Aint(Aint),
    /// A predefined attribute's number.
    Predefined(i32),
    /// A predefined attribute's constant, such as `MPI_PROC_NULL`, which each face spells in its own way.
    Constant(i32),
    Code(ErrorCode),
}

impl AttributeValue {
    /// What C reads: an address as it was set, and anything else through a pointer.
    pub fn for_c(&self, mpi: &Process) -> Address {
        Address(match self {
            Self::Address(address) => *address,
            Self::Integer(value) => std::ptr::from_ref(value) as usize,
            Self::Aint(value) => std::ptr::from_ref(value) as usize,
            Self::Predefined(value) | Self::Constant(value) | Self::Code(ErrorCode(value)) => {
                std::ptr::from_ref::<i32>(mpi.integers.borrow_mut().entry(*value).or_insert_with(|| Box::new(*value)))
                    as usize
            }
        })
    }

    pub fn for_fortran(&self) -> Aint {
        match *self {
            Self::Address(address) => address as Aint,
            Self::Aint(value) => value,
            Self::Integer(value) | Self::Predefined(value) | Self::Constant(value) | Self::Code(ErrorCode(value)) => {
                value as Aint
            }
        }
    }
}

struct Attribute {
    key: Rc<Key>,
    value: Rc<AttributeValue>,
}

impl Drop for Attribute {
    fn drop(&mut self) {
        self.key.release();
    }
}

#[derive(Default)]
pub struct Cache {
    owner: Cell<u32>,
    name: RefCell<Cow<'static, str>>,
    /// Oldest first.
    attributes: RefCell<Vec<Attribute>>,
}

impl Cache {
    pub fn named(name: &'static str) -> Self {
        Self { name: RefCell::new(name.into()), ..Self::default() }
    }

    /// Says which handle the callbacks are to get.
    pub fn adopt(&self, owner: u32) {
        self.owner.set(owner);
    }

    pub fn owner(&self) -> u32 {
        self.owner.get()
    }

    pub fn name(&self) -> String {
        self.name.borrow().to_string()
    }

    pub fn set_name(&self, name: &str) {
        self.name.replace(name.to_owned().into());
    }

    /// Runs the copy callbacks. If one fails, what was copied is deleted again.
    pub fn copy_to(&self, copy: &Self) -> Result {
        let old: Vec<_> = self.attributes.borrow().iter().map(|it| (it.key.clone(), it.value.clone())).collect();
        for (key, value) in old {
            let Some(callback) = &key.copy else { continue };
            let (owner, keyval) = (self.owner(), key.keyval.get());
            match unlocked(|| callback(owner, keyval, &value)) {
                Ok(Some(value)) => copy.push(key, value),
                Ok(None) => {}
                Err(error) => {
                    copy.clear().ok();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Runs the delete callbacks, newest first, and stops at one that fails.
    #[inline]
    pub fn clear(&self) -> Result {
        while let Some(key) = self.newest() {
            self.delete(&key)?;
        }
        Ok(())
    }

    #[inline]
    fn newest(&self) -> Option<Rc<Key>> {
        self.attributes.borrow().last().map(|it| it.key.clone())
    }

    fn push(&self, key: Rc<Key>, value: AttributeValue) {
        key.hold();
        self.attributes.borrow_mut().push(Attribute { key, value: Rc::new(value) });
    }

    pub(super) fn get(&self, key: &Rc<Key>) -> Option<Rc<AttributeValue>> {
        self.attributes.borrow().iter().find(|it| Rc::ptr_eq(&it.key, key)).map(|it| it.value.clone())
    }

    pub(super) fn set(&self, key: Rc<Key>, value: AttributeValue) -> Result {
        self.delete(&key)?;
        self.push(key, value);
        Ok(())
    }

    pub(super) fn delete(&self, key: &Rc<Key>) -> Result {
        if let (Some(value), Some(callback)) = (self.get(key), &key.delete) {
            let (owner, keyval) = (self.owner(), key.keyval.get());
            unlocked(|| callback(owner, keyval, &value))?;
        }
        self.attributes.borrow_mut().retain(|it| !Rc::ptr_eq(&it.key, key));
        Ok(())
    }
}
