//! Generates the Rust function that converts one call's arguments, and its twin for array descriptors.
//!
//! In the generated code an argument is a `usize` named `f_name`, and what C gets in its place is `c_name`.

use super::{has_ierror, is_detached_address, is_kept, is_left_out, parameters};
use crate::kind::Kind;
use crate::table::{Direction, Function, Parameter, Shape};

/// One form of a call.
pub struct Adapter<'a> {
    /// The C function that it calls.
    pub callee: &'a Function,
    pub wide: bool,
    /// The name of the generated function.
    pub name: String,
}

/// What a body does around the call.
#[derive(Default)]
struct Body {
    before: String,
    after: String,
}

fn is_text(parameter: &Parameter) -> bool {
    matches!(parameter.kind, Kind::String | Kind::Path | Kind::Strings)
}

/// The Rust type of an integer.
fn integer_type(parameter: &Parameter, wide: bool) -> &'static str {
    if let Kind::Integer(kind) = parameter.kind { kind.widths[usize::from(wide)].rust_type() } else { "i32" }
}

fn return_type(function: &Function) -> &'static str {
    match function.returns.as_deref() {
        Some("double") => "f64",
        Some(_) => "isize",
        None => "i32",
    }
}

/// The declaration of a C function.
pub fn declaration(function: &Function, wide: bool) -> String {
    let c_type = |parameter: &Parameter| match (&parameter.kind, parameter.direction, &parameter.shape) {
        (Kind::Integer(_), Direction::In, Shape::Scalar) => integer_type(parameter, wide),
        (Kind::Handle(_), Direction::In, Shape::Scalar) => "isize",
        _ => "usize",
    };
    let parameters = function.c_parameters(wide).filter(|parameter| parameter.kind != Kind::Varargs);
    let parameters: Vec<_> = parameters.map(|parameter| format!("_: {}", c_type(parameter))).collect();
    format!("pub fn P{}({}) -> {};\n", function.c_name(wide), parameters.join(", "), return_type(function))
}

impl Adapter<'_> {
    /// Fortran's arguments: MPI's own, `ierror`, and then the lengths of the strings.
    pub fn arguments(&self) -> Vec<String> {
        let own = parameters(self.callee, self.wide).map(|parameter| format!("f_{}", parameter.name));
        let lengths = parameters(self.callee, self.wide).filter(|p| is_text(p)).map(|p| format!("len_{}", p.name));
        own.chain(has_ierror(self.callee).then(|| "ierror".to_owned())).chain(lengths).collect()
    }

    pub fn signature(&self) -> String {
        let typed = |name: String| format!("{name}: {}", if name == "ierror" { "Ierror" } else { "usize" });
        let arguments: Vec<_> = self.arguments().into_iter().map(typed).collect();
        let returns = if self.callee.returns.is_some() { return_type(self.callee) } else { "()" };
        format!("({}) -> {returns}", arguments.join(", "))
    }

    /// The value of an integer argument.
    fn value(&self, name: &str) -> String {
        let parameter = self.callee.parameter(name).unwrap_or_else(|| panic!("{} has no {name}", self.name));
        format!("*(f_{name} as *const {})", integer_type(parameter, self.wide))
    }

    pub fn by_address(&self) -> String {
        let mut body = Body::default();
        let given = self.callee.c_parameters(self.wide).filter(|parameter| parameter.kind != Kind::Varargs);
        let arguments: Vec<_> = given.map(|parameter| self.convert(parameter, &mut body)).collect();
        let result = match () {
            _ if has_ierror(self.callee) => "finish(ierror, result)",
            _ if self.callee.returns.is_some() => "result",
            _ => "",
        };
        format!(
            "#[inline(never)]\npub unsafe fn {}{} {{\n{}let result = P{}({});\n{}{result}\n}}\n",
            self.name,
            self.signature(),
            body.before,
            self.callee.c_name(self.wide),
            arguments.join(", "),
            body.after
        )
    }

    /// Gives the argument for C.
    fn convert(&self, parameter: &Parameter, body: &mut Body) -> String {
        let name = &parameter.name;
        let scalar_input = parameter.direction == Direction::In && parameter.shape == Shape::Scalar;
        match &parameter.kind {
            _ if is_left_out(self.callee, parameter) => "0".to_owned(),
            Kind::Integer(kind) if scalar_input && kind.name == "keyval" => format!("keyval({})", self.value(name)),
            Kind::Integer(_) if scalar_input => self.value(name),
            Kind::Integer(_) => self.integers(parameter, body),
            Kind::Handle(kind) if scalar_input => format!("PMPI_{}_f2c({})", kind.prefix, self.value(name)),
            Kind::Handle(kind) => self.handles(parameter, kind.prefix, body),
            Kind::Buffer if name == "buffer" => format!("buffer_or_automatic(f_{name})"),
            // C says what is wrong with an MPI_IN_PLACE that a collective does not take.
            kind if kind.is_choice() && self.callee.chapter == "collective" => format!("buffer_or_in_place(f_{name})"),
            kind if kind.is_choice() => format!("buffer(f_{name})"),
            Kind::Status => format!("status(f_{name})"),
            Kind::String | Kind::Path if scalar_input => {
                let keeps_start = self.callee.name.ends_with("_set_name") || self.callee.name == "Add_error_string";
                format!("Text::{}(f_{name}, len_{name}).address()", if keeps_start { "name" } else { "trimmed" })
            }
            Kind::String if parameter.shape == Shape::Scalar => {
                let limit = parameter.uses.iter().find(|limit| self.callee.parameter(limit).is_some());
                let room = limit.map_or("0".to_owned(), |limit| self.value(limit));
                body.before += &format!("let mut c_{name} = Text::room({room});\n");
                body.after += &format!("c_{name}.store(f_{name}, len_{name});\n");
                format!("c_{name}.address()")
            }
            Kind::Pointer if is_detached_address(parameter) => {
                body.after += &format!("name_automatic(f_{name});\n");
                format!("f_{name}")
            }
            Kind::Pointer | Kind::Length | Kind::Range => format!("f_{name}"),
            kind => panic!("{}: Fortran needs a line in fortran.api for its {kind:?}", self.callee.name),
        }
    }

    /// An array of integers, or one that the call sets.
    fn integers(&self, parameter: &Parameter, body: &mut Body) -> String {
        let name = &parameter.name;
        let measures_text = self.callee.parameters.iter().any(|other| is_text(other) && other.uses.contains(name));
        match parameter.kind.name() {
            "weight" => return format!("weights(f_{name})"),
            "index" => {
                // The count stays as it is set here if the call fails early.
                let (counter, count) = match parameter.shape {
                    Shape::Scalar => (name.as_str(), "1".to_owned()),
                    _ => ("outcount", self.value("outcount")),
                };
                body.before += &format!("*(f_{counter} as *mut i32) = {};\n", super::linked::constant("MPI_UNDEFINED"));
                body.after += &format!("count_from_one(f_{name}, {count});\n");
            }
            // C's length counts the final zero, and 0 asks for the length alone.
            _ if measures_text => {
                body.before += &format!(
                    "let mut c_{name} = {0}.saturating_add(i32::from({0} > 0));\n",
                    format!("({})", self.value(name))
                );
                body.after += &format!("*(f_{name} as *mut i32) = c_{name} - i32::from(c_{name} > 0);\n");
                return format!("&raw mut c_{name} as usize");
            }
            _ => {}
        }
        format!("f_{name}")
    }

    /// An array of handles, or one that the call sets.
    fn handles(&self, parameter: &Parameter, prefix: &str, body: &mut Body) -> String {
        let (name, direction) = (&parameter.name, parameter.direction);
        let (to_c, to_fortran) = (format!("PMPI_{prefix}_f2c"), format!("PMPI_{prefix}_c2f"));
        let sends = name.starts_with("send");
        let len = match &parameter.shape {
            Shape::Scalar if direction != Direction::InOut => {
                body.before += &format!("let mut c_{name} = 0_isize;\n");
                body.after += &format!("store_handle(f_{name}, c_{name}, {to_fortran});\n");
                return format!("&raw mut c_{name} as usize");
            }
            Shape::Scalar => {
                body.before += &format!("let before = {to_c}({});\nlet mut c_{name} = before;\n", self.value(name));
                // An unchanged handle may be a constant, in memory that cannot be written.
                body.after +=
                    &format!("if c_{name} != before {{ *(f_{name} as *mut i32) = {to_fortran}(c_{name}) }}\n");
                return format!("&raw mut c_{name} as usize");
            }
            Shape::Array(len) => format!("{} as i64", self.value(len)),
            _ if self.callee.name.to_lowercase().contains("neighbor") => {
                format!("neighbours(f_comm)[{}]", usize::from(sends))
            }
            _ if sends => "if buffer_or_in_place(f_sendbuf) == FACE.in_place { 0 } else { peers(f_comm) }".to_owned(),
            _ => "peers(f_comm)".to_owned(),
        };
        let to_c = if matches!(direction, Direction::Out | Direction::Fill) {
            "None".to_owned()
        } else {
            format!("Some({to_c})")
        };
        body.before += &format!("let mut c_{name} = Handles::new(f_{name}, || {len}, {to_c});\n");
        if direction != Direction::In {
            body.after += &format!("c_{name}.store({to_fortran});\n");
        }
        format!("c_{name}.address()")
    }

    /// The statements that turn each descriptor into an address, for a call to the other function. Its type is `D`.
    pub fn open_descriptors(&self) -> String {
        let function = self.callee;
        let refuse = format!("{{ return finish(ierror, refuse(c\"{}\")) }}", function.c_name(self.wide));
        let mut code = String::new();
        for buffer in function.parameters.iter().filter(|parameter| parameter.kind.is_choice()) {
            let name = &buffer.name;
            code += &format!("let f_{name} = f_{name} as *const D;\nif !D::is_reliable(f_{name}) {refuse}\n");
            // Elsewhere in a collective, the count is that of one block, or the operation needs the program's datatype.
            let counts_all = function.chapter != "collective" || function.name.to_lowercase().contains("bcast");
            code += &match &buffer.uses[..] {
                _ if function.name == "Get_address" || function.name.ends_with("_end") => {
                    format!("let f_{name} = D::base(f_{name});\n")
                }
                _ if !is_kept(function, buffer) => format!(
                    "let mut c_{name} = Copied::new(f_{name}, {});\nlet f_{name} = c_{name}.address();\n",
                    !buffer.constant
                ),
                [count, datatype] if counts_all && buffer.kind == Kind::Data => format!(
                    "let Some(c_{name}) = Described::new(f_{name}, {} as i64, {}) else {refuse};\n\
                     let (f_{name}, f_{count}, f_{datatype}) = \
                     (c_{name}.address, &raw const c_{name}.count as usize, &raw const c_{name}.datatype as usize);\n",
                    self.value(count),
                    self.value(datatype)
                ),
                _ => format!("let Some(f_{name}) = contiguous(f_{name}) else {refuse};\n"),
            };
        }
        code
    }
}
