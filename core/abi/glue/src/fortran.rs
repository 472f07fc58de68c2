//! The meanings of `api/fortran.api`: wraps Fortran's subroutines into the closures that the engine calls.
//!
//! Every argument goes by reference, and the last takes the error code. `handle` gives Fortran's value for the
//! engine's handle.

use std::rc::Rc;

use weft_engine::args::{ConversionFunction, ToArg};
use weft_engine::attribute::{self, Cached, CopyCallback, DeleteCallback, Keyval};
use weft_engine::errors::{self, Scope};
use weft_engine::{Address, AttributeValue, Errhandler, Handle, Op, Process, Request, Result, fail, file, op, request};

use crate::callback::{checked, function};
use crate::face::{Face, Translation};
use crate::values::{Word, null, spelt};

/// The subroutine at `address`, whose type is `T`.
unsafe fn subroutine<T: Copy>(address: Address, name: &str) -> Result<T> {
    // SAFETY: passed on.
    unsafe { function(address.0) }.ok_or_else(|| null(name))
}

/// Gives a subroutine its last argument, and checks what it leaves there.
fn call<F: Face>(name: &str, subroutine: impl FnOnce(&mut i32)) -> Result {
    let mut code = 0;
    subroutine(&mut code);
    checked::<F>(code, name)
}

pub fn attribute<F: Face, T: Cached>(mpi: &Process, object: &Rc<T>, key: Keyval) -> Result<Option<isize>> {
    Ok(attribute::get(mpi, object, key)?.map(|value| spelt::<F>(key, &value).unwrap_or(*value).for_fortran()))
}

/// `Value` is `i32` for the calls of MPI 1.
pub unsafe fn create_key<F: Face, T: Cached, Value: Word>(
    mpi: &Process,
    copy: Address,
    delete: Address,
    state: Value,
    handle: Translation,
) -> Result<Keyval> {
    type Copier<V> = extern "C-unwind" fn(&i32, &i32, &mut V, &mut V, &mut V, &mut i32, &mut i32);
    type Deleter<V> = extern "C-unwind" fn(&i32, &i32, &mut V, &mut V, &mut i32);
    // SAFETY: these are the standard's interfaces.
    let (copy, delete) = unsafe { (function::<Copier<Value>>(copy.0), function::<Deleter<Value>>(delete.0)) };
    let arguments = move |object: u32, key: Keyval, value: &AttributeValue| {
        let value = Value::narrow(value.for_fortran() as i64);
        (handle(object.into()) as i32, (F::KEYVAL.encode)(key.to_arg()) as i32, value)
    };
    let copy = copy.map(|copy| -> CopyCallback {
        Rc::new(move |object, key, value| {
            let ((object, key, mut old), mut new, mut wanted) = (arguments(object, key, value), Value::narrow(0), 0);
            call::<F>("attribute copy", |code| {
                copy(&object, &key, &mut { state }, &mut old, &mut new, &mut wanted, code)
            })?;
            Ok((wanted != 0).then_some(match size_of::<Value>() {
                _ if new.widen() == value.for_fortran() as i64 => *value,
                4 => AttributeValue::Integer(new.widen() as i32),
                _ => AttributeValue::Aint(new.widen() as isize),
            }))
        })
    });
    let delete = delete.map(|delete| -> DeleteCallback {
        Rc::new(move |object, key, value| {
            let (object, key, mut value) = arguments(object, key, value);
            call::<F>("attribute delete", |code| delete(&object, &key, &mut value, &mut { state }, code))
        })
    });
    attribute::create_key::<T>(mpi, copy, delete)
}

pub unsafe fn create_handler<F: Face>(
    mpi: &Process,
    handler: Address,
    scope: Scope,
    handle: Translation,
) -> Result<Handle<Errhandler>> {
    // SAFETY: this is the interface of every error handler.
    let handler: extern "C-unwind" fn(&mut i32, &mut i32) = unsafe { subroutine(handler, "errhandler_fn") }?;
    let encoded = |code: i32| (F::ERROR.encode)(code.into()) as i32;
    errors::create_handler(
        mpi,
        scope,
        Rc::new(move |object, code, _| handler(&mut (handle(object.into()) as i32), &mut encoded(code.0))),
    )
}

pub unsafe fn create_op<Count: Word>(
    mpi: &Process,
    user_fn: Address,
    commute: bool,
    handle: Translation,
) -> Result<Handle<Op>> {
    // SAFETY: but for its handle, Fortran's subroutine takes what C's function does.
    op::create(mpi, unsafe { crate::callback::user::<Count, i32>(user_fn.0, "user_fn", handle) }?, commute)
}

/// The callbacks get the program's own variable `state`, as in the other MPIs.
pub unsafe fn start_generalized<F: Face>(
    mpi: &Process,
    query: Address,
    free: Address,
    cancel: Address,
    Address(state): Address,
) -> Result<Handle<Request>> {
    // SAFETY: these are the standard's interfaces.
    let (query, free, cancel) = unsafe {
        (
            subroutine::<extern "C-unwind" fn(usize, usize, &mut i32)>(query, "query_fn")?,
            subroutine::<extern "C-unwind" fn(usize, &mut i32)>(free, "free_fn")?,
            subroutine::<extern "C-unwind" fn(usize, &i32, &mut i32)>(cancel, "cancel_fn")?,
        )
    };
    request::start_generalized(
        mpi,
        // SAFETY: the subroutine is given a status of this face.
        Rc::new(move |status| unsafe {
            crate::callback::lend_status::<F>(status, |pointer| call::<F>("query", |code| query(state, pointer, code)))
        }),
        Rc::new(move || call::<F>("free", |code| free(state, code))),
        Rc::new(move |complete| call::<F>("cancel", |code| cancel(state, &complete.into(), code))),
    )
}

pub unsafe fn register_datarep<F: Face, Count: Word>(
    mpi: &Process,
    name: &str,
    read: Address,
    write: Address,
    extent: Address,
    state: isize,
    handle: Translation,
) -> Result {
    type Converter<C> = extern "C-unwind" fn(usize, &i32, &C, usize, &i64, &mut isize, &mut i32);
    let conversion = |address: Address| -> ConversionFunction {
        // SAFETY: this is the standard's interface.
        let convert = unsafe { function::<Converter<Count>>(address.0) }?;
        weft_abi_fortran::converts(address.0).then_some(Rc::new(move |user, datatype, count, file, position| {
            let (datatype, count) = (handle(datatype.to_arg()) as i32, Count::narrow(count as i64));
            call::<F>("conversion", |code| convert(user.0, &datatype, &count, file.0, &position, &mut { state }, code))
        }))
    };
    // SAFETY: this is the standard's interface.
    let measure: extern "C-unwind" fn(&i32, &mut isize, &mut isize, &mut i32) =
        unsafe { subroutine(extent, "dtype_file_extent_fn") }?;
    file::register_datarep(
        mpi,
        name,
        conversion(read),
        conversion(write),
        Rc::new(move |datatype| {
            let (datatype, mut extent) = (handle(datatype.to_arg()) as i32, 0);
            call::<F>("extent", |code| measure(&datatype, &mut extent, &mut { state }, code)).map(|()| extent)
        }),
    )
}

pub fn refuse_section(_: &Process, call: &str) -> Result {
    fail!(
        Buffer,
        "{call} was given a polymorphic variable, or an array section with gaps that it cannot use after it has \
         returned\n  \
         that works for point-to-point, broadcast, one-sided and file calls whose datatype has no gaps and whose count \
         fits the section; otherwise pass a contiguous array of a declared type"
    )
}
