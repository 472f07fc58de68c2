//! Wraps the user's functions into the closures that the engine calls.
//!
//! A handle that goes by value is passed as a whole register, which serves every face.

use std::ffi::{CString, c_char};
use std::ptr;
use std::rc::Rc;

use weft_engine::args::{
    CancelFunction, ConversionFunction, EventCallback, EventDroppedCallback, EventFreeCallback, ExtentFunction,
    FreeFunction, QueryFunction, ToArg, UserFunction,
};
use weft_engine::attribute::{CopyCallback, DeleteCallback};
use weft_engine::errors::ErrorCallback;
use weft_engine::{Address, AttributeValue, Error, ErrorCode, Result, Status};

use crate::cxx::{Detour, Role};
use crate::face::{Face, Translation};
use crate::status::{LARGEST_STATUS, load_status, store_status};
use crate::values::{Word, null};

/// `MPI_COMM_DUP_FN` and its kin in the standard ABI. The other faces have real functions.
const DUPLICATE: usize = 1;

/// The function at an address, unless that is null. `T` is a function pointer.
pub(crate) unsafe fn function<T: Copy>(address: usize) -> Option<T> {
    // SAFETY: the address is that of a function of this type.
    (address != 0).then(|| unsafe { std::mem::transmute_copy(&address) })
}

pub(crate) fn checked<F: Face>(code: i32, callback: &str) -> Result {
    let failure = || format!("the program's {callback} callback returned {code}");
    if code == 0 { Ok(()) } else { Err(Error::with_code(ErrorCode((F::ERROR.decode)(code.into()) as i32), failure())) }
}

pub unsafe fn user<Count: Word, Handle: Word>(address: usize, name: &str, encode: Translation) -> Result<UserFunction> {
    // SAFETY: this is `MPI_User_function`, or its `_c` form.
    let reduce = unsafe { function::<extern "C-unwind" fn(*const u8, *mut u8, &mut Count, &mut Handle)>(address) };
    let reduce = reduce.ok_or_else(|| null(name))?;
    let detour = Detour::offer(Role::Reduce, address);
    Ok(Rc::new(move |input, output, count, datatype| {
        let datatype = encode(datatype.to_arg());
        match detour.reduce() {
            Some((adapter, function)) => adapter(input, output, count as i32, datatype as isize, function),
            None => reduce(input, output, &mut Count::narrow(count as i64), &mut Handle::narrow(datatype)),
        }
    }))
}

/// `cxx_kind` is the number by which MPICH's C++ library knows this kind of object.
pub unsafe fn errhandler<F: Face, Handle: Word>(
    address: usize,
    name: &str,
    encode: Translation,
    cxx_kind: i32,
) -> Result<ErrorCallback> {
    // SAFETY: this is the type of every error handler.
    let handler = unsafe { function::<unsafe extern "C-unwind" fn(*mut Handle, *mut i32, ...)>(address) };
    let handler = handler.ok_or_else(|| null(name))?;
    let detour = Detour::offer(Role::Error, address);
    Ok(Rc::new(move |object, code, text| {
        let (mut object, mut code) = (Handle::narrow(encode(object.into())), (F::ERROR.encode)(code.0.into()) as i32);
        if let Some((adapter, function)) = detour.error() {
            return adapter(cxx_kind, (&raw mut object).cast(), &mut code, function);
        }
        let text = CString::new(text).unwrap_or_default();
        // SAFETY: the further arguments are those that Open MPI gives, and that other handlers ignore.
        unsafe { handler(&mut object, &mut code, text.as_ptr(), ptr::null::<c_char>()) }
    }))
}

/// A callback's state, which is destroyed with the callback.
struct State {
    address: usize,
    destructor: Option<extern "C-unwind" fn(usize)>,
}

impl State {
    unsafe fn new(address: Address, destructor: Address) -> Self {
        // SAFETY: this is `MPIX_Destructor_function`.
        Self { address: address.0, destructor: unsafe { function(destructor.0) } }
    }

    fn address(&self) -> usize {
        self.address
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.destructor.inspect(|destroy| destroy(self.address));
    }
}

pub unsafe fn user_with_state(
    address: Address,
    destructor: Address,
    state: Address,
    encode: Translation,
) -> Result<UserFunction> {
    // SAFETY: this is `MPIX_User_function_x`.
    let reduce = unsafe { function::<extern "C-unwind" fn(*const u8, *mut u8, i64, isize, usize)>(address.0) };
    // SAFETY: passed on.
    let (reduce, state) = (reduce.ok_or_else(|| null("user_fn"))?, unsafe { State::new(state, destructor) });
    Ok(Rc::new(move |input, output, count, datatype| {
        reduce(input, output, count as i64, encode(datatype.to_arg()) as isize, state.address())
    }))
}

pub unsafe fn errhandler_with_state<F: Face>(
    address: Address,
    destructor: Address,
    state: Address,
    encode: Translation,
) -> Result<ErrorCallback> {
    // SAFETY: this is `MPIX_Comm_errhandler_function_x` or one of its kin.
    let handler = unsafe { function::<extern "C-unwind" fn(isize, i32, usize)>(address.0) };
    // SAFETY: passed on.
    let (handler, state) = (handler.ok_or_else(|| null("function"))?, unsafe { State::new(state, destructor) });
    Ok(Rc::new(move |object, code, _| {
        handler(encode(object.into()) as isize, (F::ERROR.encode)(code.0.into()) as i32, state.address())
    }))
}

/// What a C callback sees of an attribute.
fn attribute_for_c(value: &AttributeValue) -> usize {
    value.for_c(&weft_engine::enter()).0
}

pub unsafe fn copy<F: Face>(address: usize, state: usize, encode: Translation) -> Option<CopyCallback> {
    Detour::withdraw(Role::Copy);
    if address == DUPLICATE {
        return Some(Rc::new(|_, _, value| Ok(Some(*value))));
    }
    // SAFETY: this is the type of every function that copies an attribute.
    let copy =
        unsafe { function::<extern "C-unwind" fn(isize, i32, usize, usize, &mut usize, &mut i32) -> i32>(address) }?;
    let detour = Detour::offer(Role::Copy, address);
    Some(Rc::new(move |object, key, value| {
        let (object, key) = (encode(object.into()) as isize, (F::KEYVAL.encode)(key.to_arg()) as i32);
        let (old, mut new, mut wanted) = (attribute_for_c(value), 0, 0);
        let code = match detour.copy() {
            Some((adapter, function)) => adapter(function, object, key, state, 0, old, &mut new, &mut wanted),
            None => copy(object, key, state, old, &mut new, &mut wanted),
        };
        checked::<F>(code, "attribute copy")?;
        // An unchanged value keeps the form that Fortran may have given it.
        Ok((wanted != 0).then_some(if new == old { *value } else { AttributeValue::Address(new) }))
    }))
}

pub unsafe fn delete<F: Face>(address: usize, state: usize, encode: Translation) -> Option<DeleteCallback> {
    Detour::withdraw(Role::Delete);
    // SAFETY: this is the type of every function that deletes an attribute.
    let delete = unsafe { function::<extern "C-unwind" fn(isize, i32, usize, usize) -> i32>(address) }?;
    let detour = Detour::offer(Role::Delete, address);
    Some(Rc::new(move |object, key, value| {
        let (object, key) = (encode(object.into()) as isize, (F::KEYVAL.encode)(key.to_arg()) as i32);
        let code = match detour.delete() {
            Some((adapter, function)) => adapter(function, object, key, 0, attribute_for_c(value), state),
            None => delete(object, key, attribute_for_c(value), state),
        };
        checked::<F>(code, "attribute delete")
    }))
}

pub unsafe fn grequest_query<F: Face>(address: usize, state: usize) -> QueryFunction {
    // SAFETY: this is `MPI_Grequest_query_function`.
    let query = unsafe { function::<extern "C-unwind" fn(usize, usize) -> i32>(address) };
    let call = move |pointer| checked::<F>(query.map_or(0, |query| query(state, pointer)), "query");
    // SAFETY: the function is given a status of this face.
    Rc::new(move |status| unsafe { lend_status::<F>(status, call) })
}

/// Lets `change` work on the face's form of a status.
pub(crate) unsafe fn lend_status<F: Face>(status: &mut Status, change: impl FnOnce(usize) -> Result) -> Result {
    let mut space = [0_u64; LARGEST_STATUS / 2];
    let pointer = space.as_mut_ptr() as usize;
    // SAFETY: `space` has room for any face's status.
    unsafe { store_status::<F>(pointer, status) };
    let outcome = change(pointer);
    // SAFETY: likewise.
    *status = unsafe { load_status::<F>(pointer, "status") }?;
    outcome
}

pub unsafe fn grequest_free<F: Face>(address: usize, state: usize) -> FreeFunction {
    // SAFETY: this is `MPI_Grequest_free_function`.
    let free = unsafe { function::<extern "C-unwind" fn(usize) -> i32>(address) };
    Rc::new(move || checked::<F>(free.map_or(0, |free| free(state)), "free"))
}

pub unsafe fn grequest_cancel<F: Face>(address: usize, state: usize) -> CancelFunction {
    // SAFETY: this is `MPI_Grequest_cancel_function`.
    let cancel = unsafe { function::<extern "C-unwind" fn(usize, i32) -> i32>(address) };
    Rc::new(move |complete| checked::<F>(cancel.map_or(0, |cancel| cancel(state, complete.into())), "cancel"))
}

pub unsafe fn conversion<F: Face, Count: Word>(
    address: usize,
    state: usize,
    encode: Translation,
) -> ConversionFunction {
    // SAFETY: this is `MPI_Datarep_conversion_function`, or its `_c` form.
    let convert = unsafe { function::<extern "C-unwind" fn(usize, isize, Count, usize, i64, usize) -> i32>(address) }?;
    Some(Rc::new(move |user, datatype, count, file, position| {
        let (datatype, count) = (encode(datatype.to_arg()) as isize, Count::narrow(count as i64));
        checked::<F>(convert(user.0, datatype, count, file.0, position, state), "conversion")
    }))
}

pub unsafe fn extent<F: Face>(address: usize, name: &str, state: usize, encode: Translation) -> Result<ExtentFunction> {
    // SAFETY: this is `MPI_Datarep_extent_function`.
    let measure = unsafe { function::<extern "C-unwind" fn(isize, &mut isize, usize) -> i32>(address) };
    let measure = measure.ok_or_else(|| null(name))?;
    Ok(Rc::new(move |datatype| {
        let mut extent = 0;
        checked::<F>(measure(encode(datatype.to_arg()) as isize, &mut extent, state), "extent").map(|()| extent)
    }))
}

fn safety<F: Face>(level: i32) -> i32 {
    (F::T_SAFETY.encode)(level.into()) as i32
}

pub unsafe fn t_event_cb<F: Face>(address: usize, state: usize) -> EventCallback {
    // SAFETY: this is `MPI_T_event_cb_function`.
    let notify = unsafe { function::<extern "C-unwind" fn(usize, usize, i32, usize)>(address) }?;
    Some(Rc::new(move |event, registration, level| notify(event, registration, safety::<F>(level), state)))
}

pub unsafe fn t_event_free_cb<F: Face>(address: usize, state: usize) -> EventFreeCallback {
    // SAFETY: this is `MPI_T_event_free_cb_function`.
    let notify = unsafe { function::<extern "C-unwind" fn(usize, i32, usize)>(address) }?;
    Some(Rc::new(move |registration, level| notify(registration, safety::<F>(level), state)))
}

pub unsafe fn t_event_dropped_cb<F: Face>(address: usize, _: usize) -> EventDroppedCallback {
    // SAFETY: this is `MPI_T_event_dropped_cb_function`.
    let notify = unsafe { function::<extern "C-unwind" fn(i64, usize, i32, i32, usize)>(address) }?;
    Some(Rc::new(move |count, registration, source, level, state| {
        notify(count, registration, source, safety::<F>(level), state.0)
    }))
}
