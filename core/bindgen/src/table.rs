//! The functions of the API table.

use crate::family::Family;
use crate::kind::Kind;
use crate::parse;

macro_rules! chapters {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../api/", $name, ".api")))),*] };
}

const CHAPTERS: &[(&str, &str)] = chapters!(
    "environment" "session" "p2p" "request" "datatype" "pack" "collective" "op" "group" "comm" "attribute" "topology"
    "errors" "info" "dynamic" "window" "file" "tools" "fortran" "foreign" "mpich" "openmpi"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
    /// An output that the engine writes through a reference, so that it is set on failure too.
    Fill,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    /// An array whose length is the parameter of this name.
    Array(String),
    /// An array whose length only the engine knows.
    OpenArray,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    /// The parameters or constants in parentheses after the kind.
    pub uses: Vec<String>,
    pub shape: Shape,
    pub direction: Direction,
    pub lazy: bool,
    pub raw: bool,
    pub constant: bool,
    pub asynchronous: bool,
    pub wide_only: bool,
    pub optional: bool,
    /// The error class that replaces the kind's own.
    pub class: Option<String>,
    /// The flag that says whether this output is set.
    pub condition: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Its name after `MPI_`, or after `MPI` if it starts with `X_`.
    pub name: String,
    pub chapter: &'static str,
    pub parameters: Vec<Parameter>,
    /// `double` or `aint`, where it returns no error code.
    pub returns: Option<String>,
    pub meaning: Option<String>,
    /// The engine function that is tried first.
    pub shortcut: Option<String>,
}

/// Every function of the table. Panics on a faulty line, naming it: this runs while Weft is built.
pub fn functions() -> Vec<Function> {
    let mut functions = Vec::new();
    for (name, text) in CHAPTERS {
        parse::chapter(name, text, &mut functions).unwrap_or_else(|why| panic!("api/{name}.api: {why}"));
    }
    functions
}

/// The functions that a face exports. Of two lines with one name, the later counts.
pub fn exported(family: Family) -> Vec<Function> {
    let mut exported: Vec<Function> = Vec::new();
    for function in functions().into_iter().filter(|function| function.is_exported_by(family)) {
        exported.retain(|earlier| earlier.name != function.name);
        exported.push(function);
    }
    exported
}

impl Function {
    /// The ordinary form (`false`), and the `_c` form (`true`) if there is one.
    pub fn forms(&self) -> &'static [bool] {
        let is_current = self.is_standard() || self.name == "Type_create_struct";
        if is_current && self.parameters.iter().any(|p| p.kind.widens()) { &[false, true] } else { &[false] }
    }

    pub fn c_name(&self, wide: bool) -> String {
        let separator = if self.name.starts_with("X_") { "" } else { "_" };
        format!("MPI{separator}{}{}", self.name, if wide { "_c" } else { "" })
    }

    /// The parameters of one form, in C order.
    pub fn c_parameters(&self, wide: bool) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(move |p| wide || !p.wide_only)
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|p| p.name == name)
    }

    /// Whether MPI 5.0 has it.
    pub fn is_standard(&self) -> bool {
        !["foreign", "mpich", "openmpi"].contains(&self.chapter) && !self.name.starts_with("X_")
    }

    fn is_exported_by(&self, family: Family) -> bool {
        self.meaning.is_some()
            && match self.chapter {
                "foreign" => family != Family::Standard,
                "mpich" => family == Family::Mpich,
                "openmpi" => family == Family::OpenMpi,
                _ => true,
            }
    }

    /// MPI_T's functions call no error handler, and accept null for any output.
    pub fn is_tool(&self) -> bool {
        self.chapter == "tools"
    }

    /// Whether another parameter takes this one as its count, datatype, length or state.
    pub fn is_used(&self, parameter: &Parameter) -> bool {
        let name = &parameter.name;
        self.parameters.iter().any(|other| {
            other.kind != Kind::Length && other.uses.contains(name) || other.shape == Shape::Array(name.clone())
        })
    }

    /// Whether it is the flag of outputs marked with `if`.
    pub fn is_condition(&self, parameter: &Parameter) -> bool {
        self.parameters.iter().any(|other| other.condition.as_ref() == Some(&parameter.name))
    }
}
