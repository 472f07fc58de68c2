//! Control variables, which are the MCA parameters, and the enumerations of those that have choices.

use weft_datatype::Basic;
use weft_mca::{Kind, Parameter, Value};

use super::{
    BIND_NO_OBJECT, VERBOSITY_TUNER_BASIC, VERBOSITY_USER_BASIC, at, handle_of, index_of, invalid_handle, memory, ready,
};
use crate::{Address, Class, Datatype, Error, Handle, Process, Result};

const SCOPE_READ_ONLY: i32 = 2;
const SCOPE_ALL_EQUAL: i32 = 7;
const TEXT_ROOM: usize = 1024;
/// An enumeration's handle is its variable's index plus this.
const FIRST_ENUMERATION: usize = 2;

/// How C sees a value.
#[derive(Clone, Copy)]
enum Form {
    Int,
    Enumerated,
    Count,
    Text { room: usize },
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    parameter: &'static Parameter,
    form: Form,
}

fn form_of(parameter: &Parameter) -> Form {
    match parameter.value() {
        _ if !items(parameter).is_empty() => Form::Enumerated,
        Value::Integer(number) if i32::try_from(number).is_ok() => Form::Int,
        Value::Integer(_) | Value::Size(_) => Form::Count,
        text => Form::Text { room: TEXT_ROOM.max(text.to_string().len() + 1) },
    }
}

fn items(parameter: &Parameter) -> Vec<&str> {
    match parameter.kind {
        Kind::Boolean => vec!["false", "true"],
        _ => parameter.choices.iter().map(String::as_str).collect(),
    }
}

/// These have done their work by the time that a tool can ask.
fn is_read_only(parameter: &Parameter) -> bool {
    parameter.kind == Kind::Verbosity || parameter.group == "mca"
}

pub fn count(mpi: &Process) -> Result<usize> {
    Ok(ready(mpi)?.parameters().len())
}

pub fn index(mpi: &Process, name: &str) -> Result<usize> {
    index_of(ready(mpi)?.parameters().iter().map(|parameter| &parameter.name), name)
}

/// The name, verbosity, datatype, enumeration, description, binding and scope.
pub type Description = (&'static str, i32, Handle<Datatype>, usize, &'static str, i32, i32);

pub fn describe(mpi: &Process, index: i32) -> Result<Description> {
    let parameter = at(ready(mpi)?.parameters(), index)?;
    let (datatype, enumeration) = match form_of(parameter) {
        Form::Int => (handle_of(Basic::Int), 0),
        Form::Enumerated => (handle_of(Basic::Int), FIRST_ENUMERATION + index as usize),
        Form::Count => (handle_of(Basic::Count), 0),
        Form::Text { .. } => (handle_of(Basic::Char), 0),
    };
    let is_basic = matches!(parameter.kind, Kind::Components | Kind::Verbosity);
    let verbosity = if is_basic { VERBOSITY_USER_BASIC } else { VERBOSITY_TUNER_BASIC };
    let scope = if is_read_only(parameter) { SCOPE_READ_ONLY } else { SCOPE_ALL_EQUAL };
    Ok((&parameter.name, verbosity, datatype, enumeration, &parameter.help, BIND_NO_OBJECT, scope))
}

pub fn allocate(mpi: &Process, index: i32, _object: Address) -> Result<(usize, usize)> {
    let parameter = at(ready(mpi)?.parameters(), index)?;
    let form = form_of(parameter);
    let count = if let Form::Text { room } = form { room } else { 1 };
    Ok((mpi.tool.controls.insert(Access { parameter, form }), count))
}

pub fn free(mpi: &Process, handle: &mut usize) -> Result {
    ready(mpi)?;
    mpi.tool.controls.remove(handle).map(drop)
}

pub fn read(mpi: &Process, handle: usize, buffer: Address) -> Result {
    ready(mpi)?;
    let Access { parameter, form } = mpi.tool.controls.with(handle, |access| *access)?;
    let value = parameter.value();
    let (number, text) = (value.number().unwrap_or_default(), value.to_string());
    match form {
        Form::Int => memory::write(buffer, &(number as i32).to_ne_bytes()),
        Form::Enumerated => memory::write(buffer, &(index_of(items(parameter), &text)? as i32).to_ne_bytes()),
        Form::Count => memory::write(buffer, &i64::try_from(number).unwrap_or(i64::MAX).to_ne_bytes()),
        Form::Text { room } => memory::write(buffer, &[&text.as_bytes()[..text.len().min(room - 1)], b"\0"].concat()),
    }
}

/// Components read their parameters when they open, so a write is taken only while no instance is open.
pub fn write(mpi: &Process, handle: usize, buffer: Address) -> Result {
    let mca = ready(mpi)?;
    let Access { parameter, form } = mpi.tool.controls.with(handle, |access| *access)?;
    let name = &parameter.name;
    ensure!(!is_read_only(parameter), ToolCvarSetNever, "{name} is read when the process starts");
    ensure!(mpi.instance().is_err(), ToolCvarSetNotNow, "{name} can be set only while MPI is not initialised");
    let int = || memory::read(buffer).map(i32::from_ne_bytes);
    let text = match form {
        Form::Int => int()?.to_string(),
        Form::Enumerated => at(items(parameter), int()?).map_err(|error| error.reclassify(Class::ToolInvalid))?.into(),
        Form::Count => i64::from_ne_bytes(memory::read(buffer)?).to_string(),
        Form::Text { room } => memory::read_text(buffer, room)?,
    };
    mca.set(name, &text, "MPI_T_cvar_write").map(drop).map_err(|cause| Error::new(Class::ToolInvalid, cause))
}

fn enumerated(mpi: &Process, enumeration: usize) -> Result<&'static Parameter> {
    let parameter = ready(mpi)?.parameters().get(enumeration.wrapping_sub(FIRST_ENUMERATION));
    parameter.filter(|parameter| !items(parameter).is_empty()).ok_or_else(invalid_handle)
}

/// The number of items, and the name.
pub fn describe_enumeration(mpi: &Process, enumeration: usize) -> Result<(usize, &'static str)> {
    enumerated(mpi, enumeration).map(|parameter| (items(parameter).len(), &*parameter.name))
}

/// The value and the name.
pub fn enumeration_item(mpi: &Process, enumeration: usize, index: i32) -> Result<(i32, &'static str)> {
    Ok((index, at(items(enumerated(mpi, enumeration)?), index)?))
}
