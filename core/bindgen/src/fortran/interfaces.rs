//! Generates the explicit interface of each call, for `use mpi` and for `use mpi_f08`.

use super::{has_buffer, has_ierror, is_detached_address, is_kept, needs_real_memory, parameters, returns_memory};
use crate::kind::{Kind, Width};
use crate::table::{Direction, Function, Parameter, Shape};

/// The calls that MPI 2.0 deprecated. Their attributes are default integers, and `mpi_f08` does not have them.
const OLDEST: [&str; 5] = ["Attr_delete", "Attr_get", "Attr_put", "Keyval_create", "Keyval_free"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Mpi,
    /// The twin in `use mpi` that returns memory as a `C_PTR`.
    MpiWithPointer,
    F08,
}

pub fn of_mpi(function: &Function, prefix: &str) -> String {
    let name = format!("{prefix}MPI_{}", function.name);
    let plain = procedure(function, false, Binding::Mpi, &name);
    if returns_memory(function) {
        let twin = procedure(function, false, Binding::MpiWithPointer, &format!("{name}_cptr"));
        return format!("interface {name}\n{plain}{twin}end interface\n");
    }
    format!("interface\n{plain}end interface\n")
}

pub fn of_f08(function: &Function, prefix: &str) -> String {
    if OLDEST.contains(&&*function.name) {
        return String::new();
    }
    let suffix = if has_buffer(function) { "f08ts" } else { "f08" };
    let form = |wide| procedure(function, wide, Binding::F08, &format!("{prefix}{}_{suffix}", function.c_name(wide)));
    let generic = |wide, forms: String| format!("interface {prefix}{}\n{forms}end interface\n", function.c_name(wide));
    // Addresses and counts are of one kind, so only a default integer tells two forms apart.
    let tells_apart =
        |p: &Parameter| matches!(p.kind, Kind::Integer(kind) if p.kind.widens() && kind.widths[0] == Width::Int);
    match function.forms() {
        [_, _] if function.parameters.iter().any(tells_apart) => generic(false, form(false) + &form(true)),
        [_, _] if function.parameters.iter().any(|p| matches!(p.kind, Kind::Callback(_))) => {
            generic(false, form(false)) + &generic(true, form(true))
        }
        _ => generic(false, form(false)),
    }
}

/// gfortran passes `points%x` as a temporary copy to all but a `bind(C)` procedure. The template says which releases can.
fn procedure(function: &Function, wide: bool, binding: Binding, name: &str) -> String {
    let plain = interface_body(function, wide, binding, name, false);
    if !needs_real_memory(function) {
        return plain;
    }
    format!("#if C_DESCRIPTORS\n{}#else\n{plain}#endif\n", interface_body(function, wide, binding, name, true))
}

fn interface_body(function: &Function, wide: bool, binding: Binding, name: &str, bind_c: bool) -> String {
    let ierror = has_ierror(function).then_some("ierror");
    let names: Vec<_> = parameters(function, wide).map(|parameter| &*parameter.name).chain(ierror).collect();
    let lines: Vec<_> = names.chunks(4).map(|names| names.join(", ")).collect();
    let mut body: String =
        parameters(function, wide).map(|p| declaration(function, p, wide, binding, bind_c)).collect();
    if ierror.is_some() {
        body +=
            &format!("    integer, {}intent(out) :: ierror\n", if binding == Binding::F08 { "optional, " } else { "" });
    }
    let unit = if function.returns.is_some() { "function" } else { "subroutine" };
    if let Some(returns) = &function.returns {
        body +=
            &format!("    {} :: {name}\n", if returns == "double" { "double precision" } else { integer(Width::Aint) });
    }
    // Importing everything into each of two thousand interfaces would make gfortran slow.
    let words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut imports: Vec<_> =
        words.filter(|word| word.starts_with("MPI_") && *word != name || *word == "c_ptr").collect();
    imports.sort_unstable();
    imports.dedup();
    let imports: String = imports.chunks(3).map(|names| format!("    import :: {}\n", names.join(", "))).collect();
    let suffix = if binding == Binding::F08 { "" } else { "_fts" };
    let label = if bind_c { format!(" &\n      bind(C, name='{name}{suffix}')") } else { String::new() };
    format!("  {unit} {name}( &\n      {}){label}\n{imports}{body}  end {unit}\n", lines.join(", &\n      "))
}

fn integer(width: Width) -> &'static str {
    match width {
        Width::Aint => "integer(MPI_ADDRESS_KIND)",
        Width::Offset => "integer(MPI_OFFSET_KIND)",
        Width::Count => "integer(MPI_COUNT_KIND)",
        _ => "integer",
    }
}

fn declaration(function: &Function, parameter: &Parameter, wide: bool, binding: Binding, bind_c: bool) -> String {
    let (name, f08) = (&parameter.name, binding == Binding::F08);
    let array = parameter.shape != Shape::Scalar;
    let mut shape = if array { "(*)" } else { "" };
    let fortran_type = match &parameter.kind {
        kind if kind.is_choice() && (f08 || bind_c) => {
            let intent = if parameter.constant { ", intent(in)" } else { "" };
            let kept = if is_kept(function, parameter) { ", asynchronous" } else { "" };
            return format!("    type(*), dimension(..){intent}{kept} :: {name}\n");
        }
        kind if kind.is_choice()
            || !f08 && (is_detached_address(parameter) || name.starts_with("logical_") && *kind == Kind::Pointer) =>
        {
            return format!("    !GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n    type(*), dimension(*) :: {name}\n");
        }
        Kind::Callback(interface) if f08 => {
            return format!(
                "    procedure(MPI_{interface}{}) :: {name}\n",
                if wide && parameter.kind.widens() { "_c" } else { "" }
            );
        }
        Kind::Callback(_) => return format!("    external :: {name}\n"),
        Kind::Pointer if parameter.direction == Direction::In => return format!("    logical :: {name}\n"),
        Kind::Integer(kind) if kind.name == "bool" => "logical".to_owned(),
        Kind::Integer(kind) => integer(kind.widths[usize::from(wide)]).to_owned(),
        Kind::Handle(kind) if f08 => format!("type(MPI_{})", kind.c_name),
        Kind::Status if f08 => "type(MPI_Status)".to_owned(),
        Kind::Pointer if binding != Binding::Mpi => "type(c_ptr)".to_owned(),
        Kind::Pointer | Kind::Attribute | Kind::State if !OLDEST.contains(&&*function.name) => {
            integer(Width::Aint).to_owned()
        }
        Kind::String | Kind::Path | Kind::Strings => "character(len=*)".to_owned(),
        _ => "integer".to_owned(),
    };
    match parameter.kind {
        Kind::Status if !f08 => shape = if array { "(MPI_STATUS_SIZE, *)" } else { "(MPI_STATUS_SIZE)" },
        Kind::Strings => shape = if array { "(count, *)" } else { "(*)" },
        Kind::Range => shape = "(3, *)",
        _ => {}
    }
    // An output has no intent where the call may leave it as it was, or where it may be a special variable.
    let always_set = !array && parameter.condition.is_none() && !matches!(parameter.kind, Kind::Status | Kind::String);
    let intent = match parameter.direction {
        _ if parameter.kind == Kind::State && function.name == "Grequest_start" => "",
        Direction::In => ", intent(in)",
        Direction::Out if always_set && f08 => ", intent(out)",
        _ => "",
    };
    format!("    {fortran_type}{intent} :: {name}{shape}\n")
}
