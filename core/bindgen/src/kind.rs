//! The kinds of parameter, with their C types and error classes.

/// A kind of handle.
#[derive(Debug, PartialEq, Eq)]
pub struct HandleKind {
    /// Its name in the table, and its section in `constants/handles.txt`.
    pub name: &'static str,
    /// Its C type, after `MPI_`.
    pub c_name: &'static str,
    /// What the names of its functions start with, after `MPI_`.
    pub prefix: &'static str,
    /// The engine's type.
    pub object: &'static str,
}

const fn handle(name: &'static str, c_name: &'static str, object: &'static str) -> HandleKind {
    HandleKind { name, c_name, prefix: c_name, object }
}

pub static HANDLES: [HandleKind; 11] = [
    handle("comm", "Comm", "Comm"),
    handle("group", "Group", "Group"),
    HandleKind { prefix: "Type", ..handle("datatype", "Datatype", "Datatype") },
    handle("op", "Op", "Op"),
    handle("info", "Info", "Info"),
    handle("errhandler", "Errhandler", "Errhandler"),
    handle("session", "Session", "Session"),
    handle("win", "Win", "Window"),
    handle("file", "File", "File"),
    handle("request", "Request", "Request"),
    handle("message", "Message", "Message"),
];

/// A C integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Int,
    Aint,
    Offset,
    Count,
    /// One of MPI_T's pointers to an opaque structure, by its C name.
    Opaque(&'static str),
    /// A C enum, by its name.
    Enum(&'static str),
}

impl Width {
    pub fn c_type(self) -> &'static str {
        match self {
            Width::Int => "int",
            Width::Aint => "MPI_Aint",
            Width::Offset => "MPI_Offset",
            Width::Count => "MPI_Count",
            Width::Opaque(name) | Width::Enum(name) => name,
        }
    }

    pub fn rust_type(self) -> &'static str {
        match self {
            Width::Int | Width::Enum(_) => "i32",
            Width::Aint | Width::Opaque(_) => "isize",
            Width::Offset | Width::Count => "i64",
        }
    }
}

/// A kind that C passes as one integer.
#[derive(Debug, PartialEq, Eq)]
pub struct IntegerKind {
    pub name: &'static str,
    /// Its type in the ordinary form of a function, and in the `_c` form.
    pub widths: [Width; 2],
    /// The error class of a value that the engine cannot take.
    pub class: &'static str,
    /// Whether its values differ between faces.
    pub translated: bool,
}

const fn number(name: &'static str, small: Width, wide: Width, class: &'static str) -> IntegerKind {
    IntegerKind { name, widths: [small, wide], class, translated: false }
}

const fn fixed(name: &'static str, width: Width) -> IntegerKind {
    number(name, width, width, "Arg")
}

const fn constant(name: &'static str, class: &'static str) -> IntegerKind {
    IntegerKind { translated: true, ..number(name, Width::Int, Width::Int, class) }
}

static INTEGERS: &[IntegerKind] = &[
    fixed("int", Width::Int),
    fixed("bool", Width::Int),
    fixed("index", Width::Int),
    fixed("weight", Width::Int),
    fixed("aint", Width::Aint),
    fixed("offset", Width::Offset),
    number("large", Width::Count, Width::Count, "Count"),
    number("count", Width::Int, Width::Count, "Count"),
    number("displ", Width::Int, Width::Aint, "Arg"),
    number("extent", Width::Aint, Width::Count, "Arg"),
    constant("rank", "Rank"),
    constant("tag", "Tag"),
    constant("error", "Arg"),
    constant("keyval", "Keyval"),
    constant("thread_level", "Arg"),
    constant("comparison", "Arg"),
    constant("split_type", "Arg"),
    constant("topology", "Arg"),
    constant("order", "Arg"),
    constant("distribution", "Arg"),
    constant("darg", "Arg"),
    constant("combiner", "Arg"),
    constant("typeclass", "Arg"),
    constant("lock_type", "Arg"),
    constant("assert", "Assert"),
    constant("amode", "Amode"),
    constant("whence", "Arg"),
    IntegerKind { translated: true, ..fixed("view_offset", Width::Offset) },
    constant("t_verbosity", "Arg"),
    constant("t_bind", "Arg"),
    constant("t_scope", "Arg"),
    constant("t_class", "Arg"),
    IntegerKind { translated: true, ..fixed("t_safety", Width::Enum("MPI_T_cb_safety")) },
    IntegerKind { translated: true, ..fixed("t_ordering", Width::Enum("MPI_T_source_order")) },
    fixed("t_enum", Width::Opaque("MPI_T_enum")),
    fixed("t_cvar", Width::Opaque("MPI_T_cvar_handle")),
    IntegerKind { translated: true, ..fixed("t_pvar", Width::Opaque("MPI_T_pvar_handle")) },
    fixed("t_session", Width::Opaque("MPI_T_pvar_session")),
    fixed("t_registration", Width::Opaque("MPI_T_event_registration")),
    fixed("t_event", Width::Opaque("MPI_T_event_instance")),
];

/// What a parameter is. README.md says what each becomes in the engine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer(&'static IntegerKind),
    Handle(&'static HandleKind),
    Data,
    Blocks,
    Buffer,
    Pointer,
    String,
    Path,
    Strings,
    /// The length of a string that is returned.
    Length,
    Status,
    Attribute,
    Range,
    /// A function pointer, by the name of its C type after `MPI_`.
    Callback(String),
    State,
    Argc,
    Argv,
    Varargs,
}

impl Kind {
    pub(crate) fn named(name: &str) -> Option<Kind> {
        Some(match name {
            "data" => Kind::Data,
            "blocks" => Kind::Blocks,
            "buffer" => Kind::Buffer,
            "pointer" => Kind::Pointer,
            "string" => Kind::String,
            "path" => Kind::Path,
            "strings" => Kind::Strings,
            "length" => Kind::Length,
            "status" => Kind::Status,
            "attribute" => Kind::Attribute,
            "range" => Kind::Range,
            "state" => Kind::State,
            "argc" => Kind::Argc,
            "argv" => Kind::Argv,
            "varargs" => Kind::Varargs,
            _ if name.ends_with("_function") => Kind::Callback(name.to_owned()),
            _ => match HANDLES.iter().find(|kind| kind.name == name) {
                Some(kind) => Kind::Handle(kind),
                None => Kind::Integer(INTEGERS.iter().find(|kind| kind.name == name)?),
            },
        })
    }

    /// The table's name for an integer or a handle; empty for other kinds.
    pub fn name(&self) -> &'static str {
        match self {
            Kind::Integer(kind) => kind.name,
            Kind::Handle(kind) => kind.name,
            _ => "",
        }
    }

    /// Whether Fortran takes a variable of any type here.
    pub fn is_choice(&self) -> bool {
        matches!(self, Kind::Data | Kind::Blocks | Kind::Buffer)
    }

    /// Whether its C type differs in the `_c` form.
    pub fn widens(&self) -> bool {
        match self {
            Kind::Integer(kind) => kind.widths[0] != kind.widths[1],
            Kind::Callback(name) => name == "User_function" || name == "Datarep_conversion_function",
            _ => false,
        }
    }
}
