//! Makes `mpi.h`, for the standard ABI.

use crate::constants;
use crate::kind::{HANDLES, Kind};
use crate::table::{self, Direction, Function, Parameter, Shape};

/// The text of `mpi.h`.
pub fn header() -> String {
    include_str!("../mpi.h.in")
        .replace("@HANDLES@\n", &handles())
        .replace("@CONSTANTS@\n", &integers())
        .replace("@FUNCTIONS@\n", &prototypes())
}

fn handles() -> String {
    let constants = constants::handles();
    let mut text = String::new();
    for kind in &HANDLES {
        text += &format!("\ntypedef struct MPI_ABI_{0} *MPI_{0};\n", kind.c_name);
        for handle in constants.iter().filter(|handle| handle.kind == kind.name && handle.is_standard()) {
            text += &format!("#define {} ((MPI_{}){:#x})\n", handle.name, kind.c_name, handle.standard());
        }
    }
    text
}

/// Macros, not enums, because programs test for them with `#ifdef`. Only MPI_T's two enum types differ.
fn integers() -> String {
    let mut text = String::new();
    for section in constants::integers().chunk_by(|a, b| a.kind == b.kind) {
        let enum_type = match section[0].kind {
            "t_safety" => Some("MPI_T_cb_safety"),
            "t_ordering" => Some("MPI_T_source_order"),
            _ => None,
        };
        text += "\n";
        if let Some(name) = enum_type {
            let members: Vec<_> = section.iter().map(|c| format!("    {} = {}", c.name, c.standard())).collect();
            text += &format!("typedef enum {name} {{\n{}\n}} {name};\n", members.join(",\n"));
            continue;
        }
        for constant in section.iter().filter(|constant| constant.is_standard()) {
            let value = match constant.standard() {
                value if constant.kind == "view_offset" => format!("((MPI_Offset){value})"),
                value if value < 0 => format!("({value})"),
                value => value.to_string(),
            };
            text += &format!("#define {} {value}\n", constant.name);
        }
    }
    text
}

fn prototypes() -> String {
    let mut lines = Vec::new();
    for function in table::functions().iter().filter(|function| function.is_standard()) {
        let returns = match function.returns.as_deref() {
            Some("aint") => "MPI_Aint",
            other => other.unwrap_or("int"),
        };
        for &wide in function.forms() {
            lines.push((returns.to_owned(), format!("{}({})", function.c_name(wide), parameter_list(function, wide))));
        }
    }
    for kind in &HANDLES {
        let (handle, prefix, name) = (format!("MPI_{}", kind.c_name), kind.prefix, kind.name);
        for (integer, to, from) in [("int", "toint", "fromint"), ("MPI_Fint", "c2f", "f2c")] {
            lines.push((integer.to_owned(), format!("MPI_{prefix}_{to}({handle} {name})")));
            lines.push((handle.clone(), format!("MPI_{prefix}_{from}({integer} {name})")));
        }
    }
    let status_type = |language| match language {
        "c" => "MPI_Status",
        "f" => "MPI_Fint",
        _ => "MPI_F08_status",
    };
    for (from, to) in STATUS_CONVERSIONS {
        let parameters = format!("const {} *{from}_status, {} *{to}_status", status_type(from), status_type(to));
        lines.push(("int".to_owned(), format!("MPI_Status_{from}2{to}({parameters})")));
    }
    let declare =
        |prefix| lines.iter().map(|(returns, rest)| format!("{returns} {prefix}{rest};\n")).collect::<String>();
    format!("{}\n{}", declare(""), declare("P"))
}

pub(crate) const STATUS_CONVERSIONS: [(&str, &str); 6] =
    [("c", "f"), ("f", "c"), ("c", "f08"), ("f08", "c"), ("f", "f08"), ("f08", "f")];

fn parameter_list(function: &Function, wide: bool) -> String {
    let list: Vec<_> = function.c_parameters(wide).map(|parameter| declaration(parameter, wide)).collect();
    if list.is_empty() { "void".to_owned() } else { list.join(", ") }
}

/// A parameter as C declares it.
fn declaration(parameter: &Parameter, wide: bool) -> String {
    let name = &parameter.name;
    let input = parameter.direction == Direction::In;
    let constant = if input { "const " } else { "" };
    let array = parameter.shape != Shape::Scalar;
    let value = |c_type: &str| match (array, input) {
        (true, _) => format!("{constant}{c_type} {name}[]"),
        (false, true) => format!("{c_type} {name}"),
        (false, false) => format!("{c_type} *{name}"),
    };
    match &parameter.kind {
        // As a pointer, or gcc warns that MPI_UNWEIGHTED has no room.
        Kind::Integer(kind) if kind.name == "weight" => format!("{constant}int *{name}"),
        Kind::Integer(kind) => value(kind.widths[usize::from(wide)].c_type()),
        Kind::Handle(kind) => value(&format!("MPI_{}", kind.c_name)),
        Kind::Length => value("int"),
        Kind::Data | Kind::Blocks | Kind::Buffer if parameter.constant => format!("const void *{name}"),
        Kind::Data | Kind::Blocks | Kind::Buffer | Kind::Pointer | Kind::Attribute | Kind::State => {
            format!("void *{name}")
        }
        Kind::String if array => format!("char *{name}[]"),
        Kind::String | Kind::Path => format!("{constant}char *{name}"),
        Kind::Strings if array => format!("char **{name}[]"),
        Kind::Strings => format!("char *{name}[]"),
        // Likewise for MPI_STATUSES_IGNORE.
        Kind::Status => format!("{constant}MPI_Status *{name}"),
        Kind::Range => format!("int {name}[][3]"),
        Kind::Callback(c_type) if wide && parameter.kind.widens() => format!("MPI_{c_type}_c *{name}"),
        Kind::Callback(c_type) => format!("MPI_{c_type} *{name}"),
        Kind::Argc => "int *argc".to_owned(),
        Kind::Argv => "char ***argv".to_owned(),
        Kind::Varargs => "...".to_owned(),
    }
}
