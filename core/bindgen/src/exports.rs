//! Generates a face's exported functions. What they do beyond naming their arguments is in `weft-abi-glue`.

use std::path::Path;

use crate::c::STATUS_CONVERSIONS;
use crate::codecs;
use crate::family::Family;
use crate::kind::{HANDLES, HandleKind, Kind};
use crate::table::{self, Direction, Function, Parameter, Shape};

/// The whole of a face's build script: writes `face.rs` into cargo's output folder, and sets how the face is linked.
pub fn build_face(family: Family) -> std::io::Result<()> {
    let mut code = codecs::generate(family);
    for function in &table::exported(family) {
        code.extend(function.forms().iter().map(|&wide| Export { function, family, wide }.generate()));
    }
    code += &conversions(family);
    code += &crate::fortran::face_data(family);
    let folder = std::env::var_os("OUT_DIR").ok_or_else(|| std::io::Error::other("cargo did not set OUT_DIR"))?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{}", family.sonames()[0]);
    // Not -Bsymbolic: programs hold their own copies of the exported objects.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    // The helper thread and the signal handlers outlive a dlclose.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    std::fs::write(Path::new(&folder).join("face.rs"), code)
}

/// One form of a function in one face. In the generated code `c_name` is an argument as C passed it, and `name` is
/// what the engine gets.
pub(crate) struct Export<'a> {
    pub function: &'a Function,
    pub family: Family,
    pub wide: bool,
}

/// The statements of a body, in the order in which they run.
#[derive(Default)]
pub(crate) struct Body {
    pub before: String,
    /// Runs after the call, even when it fails.
    pub always: String,
    pub after: String,
}

impl Export<'_> {
    fn generate(&self) -> String {
        let name = self.function.c_name(self.wide);
        let parameters: Vec<_> = self.function.c_parameters(self.wide).filter(|p| p.kind != Kind::Varargs).collect();
        let signature: Vec<_> = parameters.iter().map(|p| (format!("c_{}", p.name), self.c_type(p))).collect();
        let (expression, takes_lock) = self.expression();
        let body = self.body();
        if let Some(returns) = &self.function.returns {
            let returns = if returns == "double" { "f64" } else { "isize" };
            let inputs: String = parameters.iter().map(|p| format!("let {0} = c_{0}; ", p.name)).collect();
            return twins(&name, &signature, returns, &format!("{inputs}{expression}"));
        }
        let Body { before, always, after } = body;
        let entry = if takes_lock {
            "let lock = enter();\nlet mpi: &Process = &lock;\nlet entry = Entry::new(mpi, &CALL)"
        } else {
            "let entry = Barrier"
        };
        let failure = if self.function.is_tool() {
            "encode::error(error.code().0.into()) as i32".to_owned()
        } else {
            let shown: Vec<_> = parameters.iter().map(|p| format!("{}:{}", p.name, self.display(p))).collect();
            let values: Vec<_> = parameters.iter().map(|p| format!("c_{} as i64", p.name)).collect();
            format!("fail::<Abi>(&CALL, {:?}, &[{}], {}, error)", shown.join(" "), values.join(", "), self.subject())
        };
        // Fortran's own forms go by the names that the program used.
        let shown_name = name.replace("X_Weft_", "_");
        let body = format!(
            "const WIDE: bool = {};\n\
             let outcome = inlined(#[inline(always)] || -> Result<()> {{\n{entry};\n{before}\
             let outcome: Result<_> = {expression};\n{always}let {} = outcome?;\n{after}Ok(())\n}});\n\
             match outcome {{ Ok(()) => 0, Err(error) => {failure} }}",
            self.wide,
            self.output_pattern(),
        );
        let call = format!("static CALL: Call = Call::new({shown_name:?});\n");
        twins(&name, &signature, "i32", &(call + &self.behind_shortcut(&signature, body)))
    }

    fn body(&self) -> Body {
        let mut body = Body::default();
        let inputs = self.function.parameters.iter().filter(|p| self.is_input(p));
        // Handles first, so that a call on a bad communicator or before MPI_Init is reported as that.
        let (objects, others): (Vec<_>, Vec<_>) = inputs.partition(|p| subject_variant(p).is_some());
        for parameter in objects.into_iter().chain(others) {
            let checked_anyway = matches!(parameter.kind, Kind::Handle(_)) && !self.function.is_used(parameter);
            if self.is_passed(parameter) && self.meaning().contains("..")
                || self.names(&parameter.name)
                || checked_anyway
            {
                self.bind_input(parameter, &mut body);
            }
        }
        for parameter in self.function.c_parameters(self.wide).filter(|p| self.is_output(p)) {
            self.store_output(parameter, &mut body);
        }
        body
    }

    /// The meaning with `..` spelt out, and whether it needs the process.
    fn expression(&self) -> (String, bool) {
        let passed = self.function.parameters.iter().filter(|p| self.is_passed(p)).map(|p| p.name.as_str());
        let arguments = std::iter::once("mpi").chain(passed).collect::<Vec<_>>().join(", ");
        let mut expression = self.meaning();
        for (before, after) in [("(", ")"), ("(", ","), (", ", ")"), (", ", ",")] {
            expression = expression.replace(&format!("{before}..{after}"), &format!("{before}{arguments}{after}"));
        }
        let looks_up = |p: &Parameter| matches!(p.kind, Kind::Handle(_)) && p.direction == Direction::In;
        let takes_lock = names(&expression, "mpi") || self.function.parameters.iter().any(looks_up);
        (expression, takes_lock)
    }

    fn meaning(&self) -> String {
        let meaning = self.function.meaning.as_deref().unwrap_or_default();
        if meaning.contains('(') { meaning.to_owned() } else { format!("{meaning}(..)") }
    }

    fn names(&self, variable: &str) -> bool {
        names(&self.meaning(), variable)
    }

    pub fn is_output(&self, parameter: &Parameter) -> bool {
        parameter.direction == Direction::Out && !(parameter.kind == Kind::Status && parameter.shape != Shape::Scalar)
    }

    fn is_input(&self, parameter: &Parameter) -> bool {
        !self.is_output(parameter) && !matches!(parameter.kind, Kind::State | Kind::Argc | Kind::Argv | Kind::Varargs)
    }

    /// Whether `..` stands for it.
    fn is_passed(&self, parameter: &Parameter) -> bool {
        self.is_input(parameter) && !self.function.is_used(parameter) && !self.names(&parameter.name)
    }

    /// The Rust type of an argument as C passes it. Every pointer is a `usize`.
    fn c_type(&self, parameter: &Parameter) -> &'static str {
        let by_value = parameter.direction == Direction::In && parameter.shape == Shape::Scalar;
        if by_value { self.element_type(&parameter.kind) } else { "usize" }
    }

    pub fn element_type(&self, kind: &Kind) -> &'static str {
        match kind {
            Kind::Integer(kind) => kind.widths[usize::from(self.wide)].rust_type(),
            Kind::Handle(kind) => handle_type(self.family, kind),
            _ => "usize",
        }
    }

    /// How an error message shows an argument: by its kind, after `*` if it is behind a pointer, or as an address.
    fn display(&self, parameter: &Parameter) -> String {
        match (&parameter.kind, parameter.direction, &parameter.shape) {
            (Kind::Integer(_) | Kind::Handle(_), Direction::In, Shape::Scalar) => parameter.kind.name().to_owned(),
            (Kind::Data | Kind::Blocks | Kind::Buffer, ..) => "buffer".to_owned(),
            (Kind::String | Kind::Path, Direction::In, Shape::Scalar) if !parameter.lazy => "string".to_owned(),
            _ => "address".to_owned(),
        }
    }

    /// The object whose handler gets the call's errors.
    fn subject(&self) -> String {
        let parameters = || self.function.parameters.iter();
        let first = |wanted: &dyn Fn(&str) -> bool| parameters().find(|p| subject_variant(p).is_some_and(wanted));
        let makes_object = parameters().any(|p| matches!(p.kind, Kind::Handle(_)) && p.direction == Direction::Out);
        let object = first(&|variant| variant != "Errhandler").or(first(&|_| makes_object));
        if self.function.chapter == "file" && object.is_none_or(|p| p.kind.name() != "file") {
            return "Subject::File(Handle::NULL)".to_owned();
        }
        let Some(object) = object else { return "Subject::None".to_owned() };
        let value = match object.direction {
            Direction::In => format!("c_{} as i64", object.name),
            _ => format!("load::<{}>(c_{}, \"\").unwrap_or(0)", self.element_type(&object.kind), object.name),
        };
        let variant = subject_variant(object).unwrap_or_default();
        format!("Subject::{variant}(to_handle(decode::{}({value})))", object.kind.name())
    }
}

/// The variant of the engine's `Subject` that this argument could be.
fn subject_variant(parameter: &Parameter) -> Option<&'static str> {
    match parameter.kind {
        Kind::Handle(kind) if parameter.direction != Direction::Out && !parameter.lazy => {
            Some(kind.object).filter(|object| ["Comm", "Window", "File", "Session", "Errhandler"].contains(object))
        }
        _ => None,
    }
}

/// Whether a Rust expression uses this variable, as opposed to a module, function or field of that name.
fn names(expression: &str, variable: &str) -> bool {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '"';
    expression.match_indices(variable).any(|(at, _)| {
        let (before, after) = (&expression[..at], &expression[at + variable.len()..]);
        let qualified = before.ends_with("::") || before.ends_with('.') && !before.ends_with("..");
        !qualified && !before.ends_with(in_word) && !after.starts_with(|c| in_word(c) || c == ':' || c == '(')
    })
}

pub(crate) fn handle_type(family: Family, kind: &HandleKind) -> &'static str {
    if family == Family::Mpich && kind.name != "file" { "i32" } else { "isize" }
}

/// A function under its `PMPI_` name, and the `MPI_` name that a tool may replace.
fn twins(name: &str, signature: &[(String, &str)], returns: &str, body: &str) -> String {
    let (parameters, arguments) = lists(signature);
    let head = "#[unsafe(no_mangle)]\npub unsafe extern \"C-unwind\" fn";
    let tail = format!("{name}({parameters}) -> {returns}");
    format!("\n#[inline(never)]\n{head} P{tail} {{\n{body}\n}}\n{head} {tail} {{ P{name}({arguments}) }}\n")
}

/// A function's parameters as it declares them, and as it passes them on.
pub(crate) fn lists(signature: &[(String, &str)]) -> (String, String) {
    let parameters: Vec<_> = signature.iter().map(|(name, c_type)| format!("{name}: {c_type}")).collect();
    let arguments: Vec<_> = signature.iter().map(|(name, _)| name.as_str()).collect();
    (parameters.join(", "), arguments.join(", "))
}

/// Handles and statuses to and from Fortran's form, which is also that of `MPI_Comm_toint`.
fn conversions(family: Family) -> String {
    let mut code = String::new();
    for kind in &HANDLES {
        let (handle, HandleKind { name, prefix, .. }) = (handle_type(family, kind), kind);
        for (to, from) in [("c2f", "f2c"), ("toint", "fromint")] {
            let body = format!("to_fortran::{name}(value as i64) as i32");
            code += &twins(&format!("MPI_{prefix}_{to}"), &[("value".into(), handle)], "i32", &body);
            let body = format!("from_fortran::{name}(value.into()) as {handle}");
            code += &twins(&format!("MPI_{prefix}_{from}"), &[("value".into(), "i32")], handle, &body);
        }
    }
    for (from, to) in STATUS_CONVERSIONS {
        let name = format!("MPI_Status_{from}2{to}");
        let body = format!("static CALL: Call = Call::new({name:?});\nconvert_status::<Abi>(&CALL, from, to)");
        code += &twins(&name, &[("from".into(), "usize"), ("to".into(), "usize")], "i32", &body);
    }
    code
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_variable_is_told_from_modules_functions_and_longer_names() {
        assert!(names("comm::dup(.., Some(info))", "info") && names("Ok(comm.size())", "comm"));
        assert!(!names("comm::size(..)", "comm") && !names("comm::size(..)", "size"));
        assert!(!names("f(.., recvcount, x.count, \"count\")", "count"));
    }
}
