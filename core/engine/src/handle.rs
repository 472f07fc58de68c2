//! Handles, and the tables that give them meaning.
//!
//! A predefined handle has the standard ABI's value. Any other has bit 31, a generation of 7 bits and an index of
//! 24, so a handle that was freed stays an error after a new object takes its slot.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use crate::{Class, Error, Process, Result};

const MADE_BY_USER: u32 = 1 << 31;
const INDEX: u32 = (1 << 24) - 1;
const NEXT_GENERATION: u32 = 1 << 24;

/// What handles of one type have in common.
pub trait Kind: 'static {
    /// As in "not a communicator".
    const NOUN: &'static str;
    const NULL_NAME: &'static str;
    const NULL: u32;
    /// How many values from `NULL` upwards are kept for predefined handles.
    const PREDEFINED: u32 = 8;
    /// What a bad handle is reported as.
    const CLASS: Class;
    const NEEDS_INIT: bool = true;
}

/// A kind whose objects are shared.
pub trait Object: Kind + Sized {
    fn table(mpi: &Process) -> &Table<Self>;
    /// Tells an object the handle that it was just given.
    fn adopt(&self, _handle: Handle<Self>) {}
}

#[repr(transparent)]
pub struct Handle<T>(u32, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const fn from_raw(raw: u32) -> Self {
        Self(raw, PhantomData)
    }

    pub const fn raw(self) -> u32 {
        self.0
    }

    pub const fn is_predefined(self) -> bool {
        self.0 & MADE_BY_USER == 0
    }
}

impl<T: Kind> Handle<T> {
    pub const NULL: Self = Self::from_raw(T::NULL);

    /// A constant that has the form of a user's handle, so that no face has to know it.
    pub(crate) const fn reserved(index: u32) -> Self {
        Self::from_raw(MADE_BY_USER | (T::NULL + index))
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == T::NULL
    }

    #[inline]
    fn index(self) -> usize {
        (self.0.wrapping_sub(T::NULL) & INDEX) as usize
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T: Kind> Default for Handle<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

struct Slot<T, V> {
    /// The handle of the value here, or of the next to come.
    handle: Handle<T>,
    value: Option<V>,
}

/// Values by handle, each operation in constant time.
pub(crate) struct Slots<T, V> {
    slots: Vec<Slot<T, V>>,
    vacant: Vec<u32>,
}

impl<T: Kind, V> Default for Slots<T, V> {
    fn default() -> Self {
        let predefined =
            (0..T::PREDEFINED).map(|index| Slot { handle: Handle::from_raw(T::NULL + index), value: None });
        Self { slots: predefined.collect(), vacant: Vec::new() }
    }
}

impl<T: Kind, V> Slots<T, V> {
    #[inline]
    pub fn get(&self, handle: Handle<T>) -> Option<&V> {
        let slot = self.slots.get(handle.index())?;
        if slot.handle == handle { slot.value.as_ref() } else { None }
    }

    #[inline]
    pub fn get_mut(&mut self, handle: Handle<T>) -> Option<&mut V> {
        let slot = self.slots.get_mut(handle.index())?;
        if slot.handle == handle { slot.value.as_mut() } else { None }
    }

    #[inline(always)]
    pub fn insert(&mut self, value: V) -> Result<Handle<T>> {
        self.insert_with(|| value)
    }

    /// Makes the value in its slot, which is faster than moving it there.
    #[inline(always)]
    pub fn insert_with(&mut self, make: impl FnOnce() -> V) -> Result<Handle<T>> {
        let index = match self.vacant.pop() {
            Some(index) => index,
            None => self.grow()?,
        };
        let slot = &mut self.slots[index as usize];
        // A vacant slot has nothing to drop.
        std::mem::forget(slot.value.replace(make()));
        Ok(slot.handle)
    }

    #[cold]
    fn grow(&mut self) -> Result<u32> {
        let index = self.slots.len() as u32;
        let room = T::NULL + index < INDEX && self.slots.try_reserve(1).is_ok();
        ensure!(room, NoMem, "there is no room for another {} handle: {index} are in use", T::NOUN);
        self.slots.push(Slot { handle: Handle::reserved(index), value: None });
        Ok(index)
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle<T>) -> Option<V> {
        self.vacate(handle, Option::take)?
    }

    /// Drops the value where it lies, which is faster than moving it out. Its drop must not use these slots.
    #[inline(always)]
    pub fn discard(&mut self, handle: Handle<T>) {
        self.vacate(handle, |value| *value = None);
    }

    #[inline(always)]
    fn vacate<R>(&mut self, handle: Handle<T>, empty: impl FnOnce(&mut Option<V>) -> R) -> Option<R> {
        let slot = self.slots.get_mut(handle.index()).filter(|slot| slot.handle == handle && slot.value.is_some())?;
        let value = empty(&mut slot.value);
        if !handle.is_predefined() {
            slot.handle.0 = handle.0.wrapping_add(NEXT_GENERATION) | MADE_BY_USER;
            self.vacant.push(handle.index() as u32);
        }
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle<T>, &V)> {
        self.slots.iter().filter_map(|slot| Some((slot.handle, slot.value.as_ref()?)))
    }

    /// The caller drops the values, once it has let go of the slots.
    pub fn remove_where(&mut self, mut chosen: impl FnMut(Handle<T>, &V) -> bool) -> Vec<V> {
        let handles: Vec<_> = self.iter().filter(|(handle, value)| chosen(*handle, value)).map(|(it, _)| it).collect();
        handles.into_iter().filter_map(|handle| self.remove(handle)).collect()
    }
}

/// The live objects of one kind.
pub struct Table<T>(RefCell<Slots<T, Rc<T>>>);

impl<T: Kind> Default for Table<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Object> Table<T> {
    #[inline]
    pub fn get(&self, handle: Handle<T>) -> Option<Rc<T>> {
        // SAFETY: the reference ends with the clone.
        unsafe { self.glance(handle) }.cloned()
    }

    /// # Safety
    /// The table does not change while the reference is used.
    #[inline(always)]
    unsafe fn glance(&self, handle: Handle<T>) -> Option<&Rc<T>> {
        // SAFETY: by this function's contract.
        unsafe { self.0.try_borrow_unguarded() }.ok()?.get(handle)
    }

    /// Gives a predefined handle its object.
    pub fn define(&self, handle: Handle<T>, object: Rc<T>) {
        object.adopt(handle);
        self.0.borrow_mut().slots[handle.index()].value = Some(object);
    }

    #[inline]
    pub fn insert(&self, object: Rc<T>) -> Result<Handle<T>> {
        let handle = self.0.borrow_mut().insert(object.clone())?;
        object.adopt(handle);
        Ok(handle)
    }

    pub fn remove(&self, handle: Handle<T>) -> Option<Rc<T>> {
        self.0.borrow_mut().remove(handle)
    }

    pub fn remove_where(&self, mut chosen: impl FnMut(Handle<T>, &T) -> bool) -> Vec<Rc<T>> {
        self.0.borrow_mut().remove_where(|handle, object| chosen(handle, object))
    }

    pub fn all(&self) -> Vec<Rc<T>> {
        self.0.borrow().iter().map(|(_, object)| object.clone()).collect()
    }
}

impl Process {
    /// The object behind the argument `name`.
    #[inline]
    pub fn get<T: Object>(&self, handle: Handle<T>, name: &str) -> Result<Rc<T>> {
        T::table(self).get(handle).ok_or_else(|| self.bad_handle(handle, name))
    }

    /// The object, without counting the use.
    ///
    /// # Safety
    /// While the reference is used, the lock is not let go and no handle is made or freed.
    #[inline(always)]
    pub unsafe fn glance<T: Object>(&self, handle: Handle<T>) -> Option<&T> {
        // SAFETY: by this function's contract.
        unsafe { T::table(self).glance(handle) }.map(|object| &**object)
    }

    #[inline]
    pub fn get_optional<T: Object>(&self, handle: Handle<T>, name: &str) -> Result<Option<Rc<T>>> {
        if handle.is_null() { Ok(None) } else { self.get(handle, name).map(Some) }
    }

    #[inline(always)]
    pub fn insert<T: Object>(&self, object: impl Into<Rc<T>>) -> Result<Handle<T>> {
        T::table(self).insert(object.into())
    }

    /// The object behind an argument that the call is about to free.
    pub fn get_freeable<T: Object>(&self, handle: Handle<T>, name: &str) -> Result<Rc<T>> {
        let object = self.get(handle, name)?;
        if handle.is_predefined() {
            let value = format_args!("a predefined {}", T::NOUN);
            return Err(Error::argument(T::CLASS, name, value, "which cannot be freed"));
        }
        Ok(object)
    }

    /// Makes the handle null. The object lives on while operations use it.
    pub fn free<T: Object>(&self, handle: &mut Handle<T>, name: &str) -> Result<Rc<T>> {
        let object = self.get_freeable(*handle, name)?;
        T::table(self).remove(std::mem::take(handle));
        Ok(object)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn bad_handle<T: Kind>(&self, handle: Handle<T>, name: &str) -> Error {
        if let (true, Err(closed)) = (T::NEEDS_INIT, self.instance()) {
            closed
        } else if handle.is_null() {
            Error::new(T::CLASS, format_args!("{name} is {}", T::NULL_NAME))
        } else if handle.is_predefined() {
            Error::argument(T::CLASS, name, format_args!("{handle:?}"), format_args!("which names no {}", T::NOUN))
        } else {
            let why = format_args!("which names no {}: it was freed, or never made", T::NOUN);
            Error::argument(T::CLASS, name, format_args!("{handle:?}"), why)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Info;

    #[test]
    fn a_freed_handle_stays_invalid_after_its_slot_is_reused() {
        let mut slots = Slots::<Info, u32>::default();
        let first = slots.insert(0).unwrap();
        slots.remove(first);
        for value in 1..128 {
            let next = slots.insert(value).unwrap();
            assert_eq!((slots.get(first), slots.get(next)), (None, Some(&value)));
            slots.remove(next);
        }
        assert_eq!(slots.slots.len() as u32, Info::PREDEFINED + 1);
    }

    #[test]
    fn garbage_names_nothing() {
        let mut slots = Slots::<Info, ()>::default();
        let live = slots.insert(()).unwrap();
        for raw in [0, 1, Info::NULL, live.raw() & !MADE_BY_USER, live.raw() + 1, u32::MAX] {
            assert_eq!(slots.get(Handle::from_raw(raw)), None);
        }
    }
}
