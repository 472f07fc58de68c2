//! Integers, handles and arrays of them, to and from the user's memory.

use std::rc::Rc;

use weft_engine::args::{FromArg, ToArg, UNDEFINED};
use weft_engine::request::Handles;
use weft_engine::{AttributeValue, Class, Error, Handle, Keyval, Process, Request, Result};

use crate::face::{Face, UNKNOWN};

/// A C integer, or a handle or pointer seen as one.
pub trait Word: Copy + 'static {
    fn widen(self) -> i64;
    fn narrow(value: i64) -> Self;
}

macro_rules! words {
    ($($word:ty)*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn widen(self) -> i64 {
                self as i64
            }

            #[inline(always)]
            fn narrow(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
words!(i32 i64 isize usize);

#[inline]
pub fn integer<T: FromArg>(value: i64, name: &str, class: Class) -> Result<T> {
    match T::from_arg(value) {
        Some(value) => Ok(value),
        None => Err(refuse(value, name, T::CLASS.unwrap_or(class))),
    }
}

#[cold]
#[inline(never)]
fn refuse(value: i64, name: &str, class: Class) -> Error {
    match value {
        UNKNOWN => Error::new(class, format_args!("{name} is none of the values that it may take")),
        ..0 => Error::argument(class, name, value, "which is negative"),
        _ => Error::argument(class, name, value, "which is none of the values that it may take"),
    }
}

#[inline(always)]
pub fn to_handle<T>(value: i64) -> Handle<T> {
    Handle::from_raw(value as u32)
}

#[inline]
pub fn non_null(pointer: usize, name: &str) -> Result {
    if pointer == 0 { Err(null(name)) } else { Ok(()) }
}

#[cold]
#[inline(never)]
pub(crate) fn null(name: &str) -> Error {
    Error::new(Class::Arg, format_args!("{name} is a null pointer"))
}

#[inline]
pub unsafe fn load<C: Word>(pointer: usize, name: &str) -> Result<i64> {
    non_null(pointer, name)?;
    // SAFETY: it is not null, so it points to a `C`.
    Ok(unsafe { (pointer as *const C).read() }.widen())
}

#[inline]
pub unsafe fn load_element<C: Word>(array: usize, index: usize, name: &str) -> Result<i64> {
    non_null(array, name)?;
    // SAFETY: passed on.
    unsafe { load::<C>(array + index * size_of::<C>(), name) }
}

/// The pointer was checked with [`non_null`] before the call.
#[inline]
pub unsafe fn store<C: Word>(pointer: usize, value: i64) {
    // SAFETY: it is not null, so it points to a `C`.
    unsafe { (pointer as *mut C).write(C::narrow(value)) }
}

#[inline]
pub unsafe fn store_checked<C: Word>(pointer: usize, value: i64, name: &str) -> Result {
    if C::narrow(value).widen() != value {
        return Err(Error::argument(Class::ValueTooLarge, name, value, "which needs the function's _c form"));
    }
    // SAFETY: passed on.
    unsafe { store::<C>(pointer, value) };
    Ok(())
}

/// A count that does not fit is `MPI_UNDEFINED`.
#[inline]
pub unsafe fn store_count<C: Word>(pointer: usize, value: i64) {
    // SAFETY: passed on.
    unsafe { store::<C>(pointer, if C::narrow(value).widen() == value { value } else { UNDEFINED }) }
}

#[inline]
unsafe fn view<'a, C>(pointer: usize, length: usize, name: &str) -> Result<&'a [C]> {
    if length == 0 {
        return Ok(&[]);
    }
    non_null(pointer, name)?;
    // SAFETY: it is not null, so it points to `length` elements.
    Ok(unsafe { std::slice::from_raw_parts(pointer as *const C, length) })
}

#[inline]
pub unsafe fn array<C: Word, T>(
    pointer: usize,
    length: usize,
    name: &str,
    convert: impl Fn(i64) -> Result<T>,
) -> Result<Vec<T>> {
    let mut converted = Vec::new();
    if converted.try_reserve_exact(length).is_err() {
        return Err(too_long(name, length));
    }
    // SAFETY: passed on.
    for element in unsafe { view::<C>(pointer, length, name) }? {
        converted.push(convert(element.widen())?);
    }
    Ok(converted)
}

#[cold]
fn too_long(name: &str, length: usize) -> Error {
    Error::new(Class::NoMem, format_args!("there is no memory for the {length} elements of {name}"))
}

/// C's array of requests, with the face's two translations.
pub struct RequestArray<C, D, E> {
    start: *mut C,
    length: usize,
    decode: D,
    encode: E,
}

#[inline]
pub unsafe fn requests<C: Word, D, E>(
    pointer: usize,
    length: usize,
    name: &str,
    decode: D,
    encode: E,
) -> Result<RequestArray<C, D, E>> {
    if length > 0 {
        non_null(pointer, name)?;
    }
    Ok(RequestArray { start: pointer as *mut C, length, decode, encode })
}

impl<C: Word, D: Fn(i64) -> i64, E: Fn(i64) -> i64> Handles for RequestArray<C, D, E> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.length
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Handle<Request> {
        assert!(index < self.length);
        // SAFETY: it is not null, so it points to `length` elements.
        to_handle((self.decode)(unsafe { self.start.add(index).read() }.widen()))
    }

    #[inline(always)]
    fn set(&mut self, index: usize, handle: Handle<Request>) {
        assert!(index < self.length);
        // SAFETY: as in `get`.
        unsafe { self.start.add(index).write(C::narrow((self.encode)(handle.to_arg()))) }
    }
}

pub unsafe fn ranges(pointer: usize, length: usize, name: &str) -> Result<Vec<[i32; 3]>> {
    // SAFETY: passed on.
    unsafe { view(pointer, length, name) }.map(<[_]>::to_vec)
}

/// The array of weights, or null for one that holds none.
pub fn weights<F: Face>(pointer: usize) -> usize {
    if pointer == F::UNWEIGHTED || pointer == F::WEIGHTS_EMPTY { 0 } else { pointer }
}

/// Writes at most `room` elements, and none through a null pointer.
#[inline]
pub unsafe fn store_array<C: Word, T: ToArg>(pointer: usize, room: usize, values: &[T], encode: impl Fn(i64) -> i64) {
    for (index, value) in values.iter().take(if pointer == 0 { 0 } else { room }).enumerate() {
        // SAFETY: the array has `room` elements.
        unsafe { store::<C>(pointer + index * size_of::<C>(), encode(value.to_arg())) }
    }
}

/// The face's own value of a predefined attribute that is a constant.
pub(crate) fn spelt<F: Face>(key: Keyval, value: &AttributeValue) -> Option<AttributeValue> {
    let (encode, value) = match (*value, key) {
        (AttributeValue::Code(code), _) => (F::ERROR.encode, code.0),
        (AttributeValue::Constant(flavor), Keyval::WIN_CREATE_FLAVOR) => (F::FLAVOR.encode, flavor),
        (AttributeValue::Constant(model), Keyval::WIN_MODEL) => (F::MODEL.encode, model),
        (AttributeValue::Constant(rank), _) => (F::RANK.encode, rank),
        _ => return None,
    };
    Some(AttributeValue::Predefined(encode(value.into()) as i32))
}

pub unsafe fn store_attribute<F: Face>(mpi: &Process, pointer: usize, key: i64, value: &Rc<AttributeValue>) {
    let address = spelt::<F>(Keyval(key as i32), value).as_ref().unwrap_or(value).for_c(mpi);
    // SAFETY: passed on.
    unsafe { store::<usize>(pointer, address.0 as i64) }
}
