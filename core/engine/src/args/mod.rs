//! The forms in which the generated bindings hand arguments to the engine. `core/bindgen/README.md` says which kind of
//! parameter becomes which.

pub mod call;
mod integer;

use std::rc::Rc;

pub use integer::{FromArg, ToArg, UNDEFINED};

use crate::{Address, Aint, Count, Datatype, Handle, Offset, Result, Status};

/// An argument that is read and checked only where it is significant, as at a root.
pub type Lazy<'a, T> = &'a dyn Fn() -> Result<T>;

/// An array that is read once the engine gives its length.
pub type Array<'a, T> = &'a dyn Fn(usize) -> Result<Vec<T>>;

/// The arguments of a `v` or `w` collective, read one block at a time: only the engine knows their number.
pub type LazyBlocks<'a> = &'a dyn Fn(usize) -> Result<Block>;

pub struct Block {
    /// Of the whole buffer.
    pub address: Address,
    pub count: Count,
    /// As the user gave it: in elements for a `v` collective, and in bytes for a `w` one.
    pub displacement: Aint,
    pub datatype: Rc<Datatype>,
}

// The user's callbacks. None of them lets go of the lock: its caller does.

/// Takes the input, the input and output, a count of at most `i32::MAX`, and the datatype.
pub type UserFunction = Rc<dyn Fn(*const u8, *mut u8, Count, Handle<Datatype>)>;
/// Takes the user's buffer, the datatype, a count of at most `i32::MAX`, the file's buffer, and the position.
pub type ConversionFunction = Option<Rc<dyn Fn(Address, Handle<Datatype>, Count, Address, Offset) -> Result>>;
pub type ExtentFunction = Rc<dyn Fn(Handle<Datatype>) -> Result<Aint>>;
pub type QueryFunction = Rc<dyn Fn(&mut Status) -> Result>;
pub type FreeFunction = Rc<dyn Fn() -> Result>;
/// Takes whether the request is complete.
pub type CancelFunction = Rc<dyn Fn(bool) -> Result>;
/// Takes the event, the registration and the safety level.
pub type EventCallback = Option<Rc<dyn Fn(usize, usize, i32)>>;
/// Takes the registration and the safety level.
pub type EventFreeCallback = Option<Rc<dyn Fn(usize, i32)>>;
/// Takes the number of events, the registration, the source, the safety level and the user's data.
pub type EventDroppedCallback = Option<Rc<dyn Fn(i64, usize, i32, i32, Address)>>;
