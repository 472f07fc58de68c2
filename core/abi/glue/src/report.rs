//! Gives a failed call's error to its handler, with the call and the value of each argument.

use weft_engine::args::UNDEFINED;
use weft_engine::args::call::Call;
use weft_engine::{Error, Subject};

use crate::entry::Barrier;
use crate::face::{Face, UNKNOWN};
use crate::strings::string;

/// Longer strings are cut in a report.
const LONGEST_STRING: usize = 60;

/// `parameters` holds `name:kind` for each of `values`. Returns the face's error code, if the handler returns.
#[cold]
#[inline(never)]
pub unsafe fn fail<F: Face>(call: &Call, parameters: &str, values: &[i64], subject: Subject, error: Error) -> i32 {
    let _barrier = Barrier;
    let arguments = parameters.split(' ').filter_map(|parameter| parameter.split_once(':')).zip(values);
    // SAFETY: the values are the call's own arguments.
    let arguments = arguments.map(|((name, kind), &value)| format!("{name}={}", unsafe { show::<F>(kind, value) }));
    let call = format!("{}({})", call.name, arguments.collect::<Vec<_>>().join(", "));
    let code = weft_engine::enter().raise(error, &call, subject);
    (F::ERROR.encode)(code.0.into()) as i32
}

unsafe fn show<F: Face>(kind: &str, value: i64) -> String {
    let decoded = F::decode(kind, value);
    let prefix = format!("{kind} {decoded} ");
    if let Some(name) = F::NAMES.lines().find_map(|line| line.strip_prefix(&prefix)) {
        return name.to_owned();
    }
    match kind {
        "buffer" if value as usize == F::IN_PLACE => "MPI_IN_PLACE".to_owned(),
        "buffer" | "address" | "string" if value == 0 => "NULL".to_owned(),
        "string" => {
            // SAFETY: the argument is a string.
            let text = unsafe { string(value as usize, "") }.unwrap_or_default();
            format!("{:?}", &text[..text.floor_char_boundary(LONGEST_STRING)])
        }
        "buffer" | "address" => format!("{value:#x}"),
        "comm" | "group" | "datatype" | "op" | "info" | "errhandler" | "session" | "win" | "file" | "request"
        | "message" => match i32::try_from(value) {
            Ok(small) => format!("{small:#x}"),
            Err(_) => format!("{value:#x}"),
        },
        _ if value == UNDEFINED && decoded != UNKNOWN => "MPI_UNDEFINED".to_owned(),
        _ => value.to_string(),
    }
}
