//! Calls every function of the API table with each argument wrong in turn, in every face.

use std::fs;
use std::sync::LazyLock;

use weft_bindgen::constants::{self, Constant};
use weft_bindgen::kind::Kind;
use weft_bindgen::table::{self, Direction, Function, Parameter, Shape};
use weft_tests::{Run, command, scratch};

use crate::peer::{MPICH, OPEN_MPI, Peer, WEFT, source, words};

/// Arguments that may take the value that is wrong elsewhere, or that need a graph to be wrong on.
const UNRESTRICTED: &[(&str, &str)] = &[
    ("Status_set_source", "source"),
    ("Status_set_tag", "tag"),
    ("Graph_neighbors", "rank"),
    ("Graph_neighbors_count", "rank"),
];

/// A value that passes the argument's own checks. The names are those of misuse.c.
fn good(parameter: &Parameter) -> String {
    let by_value = parameter.direction == Direction::In && parameter.shape == Shape::Scalar;
    static CONSTANTS: LazyLock<Vec<Constant>> = LazyLock::new(constants::integers);
    let constant = CONSTANTS.iter().find(|it| it.kind == parameter.kind.name());
    match (&parameter.kind, parameter.kind.name()) {
        (Kind::Handle(_), kind) if by_value => format!("good_{kind}"),
        (Kind::Handle(_), kind) if parameter.direction != Direction::Out => format!("copy_of(good_{kind})"),
        (Kind::Integer(_), "rank" | "tag" | "assert" | "aint" | "offset" | "view_offset" | "error") if by_value => {
            "0".into()
        }
        (Kind::Integer(_), _) if by_value => constant.map_or("1", |constant| constant.name).to_owned(),
        (Kind::Integer(_), "count") if parameter.direction == Direction::In => "ones(WIDE)".to_owned(),
        (Kind::String | Kind::Path, _) if by_value => "\"external32\"".to_owned(),
        (Kind::String, _) if parameter.direction == Direction::In => "copy_of(&*\"true\")".to_owned(),
        (Kind::Integer(_), "int") if parameter.name == "array_of_maxprocs" => "ones(0)".to_owned(),
        (Kind::Callback(_), _) => "(void *)never_called".to_owned(),
        (Kind::Varargs, _) => "0".to_owned(),
        _ => "zeros()".to_owned(),
    }
}

/// The wrong values of one argument, each with the error class that it must give.
fn bad(function: &Function, parameter: &Parameter) -> Vec<(String, String)> {
    let name = parameter.name.as_str();
    let is_input = parameter.direction == Direction::In;
    let is_scalar = parameter.shape == Shape::Scalar;
    let one = |value: &str, class: &str| vec![(value.to_owned(), class.to_owned())];
    match &parameter.kind {
        _ if UNRESTRICTED.contains(&(&function.name, name)) => Vec::new(),
        Kind::Handle(kind) if is_input || parameter.direction == Direction::InOut => {
            let class = match kind.name {
                "message" => "REQUEST".to_owned(),
                _ => kind.prefix.to_uppercase(),
            };
            let mut values = vec![format!("freed_{}", kind.name), format!("garbage(MPI_{})", kind.c_name)];
            if !parameter.optional && kind.name != "request" && !(parameter.raw && kind.name == "file") {
                values.push(format!("MPI_{}_NULL", kind.c_name.to_uppercase()));
            }
            let describes_data =
                |p: &Parameter| matches!(p.kind, Kind::Data | Kind::Blocks) && p.uses.contains(&parameter.name);
            if kind.name == "datatype" && function.parameters.iter().any(describes_data) {
                values.push("uncommitted".to_owned());
            }
            let passed = |value| if is_input && is_scalar { value } else { format!("copy_of({value})") };
            values.into_iter().map(|value| (passed(value), class.clone())).collect()
        }
        Kind::Integer(kind) if is_input && is_scalar => match kind.name {
            "rank" => one("99", if name == "root" { "ROOT" } else { "RANK" }),
            "tag" => one("-77", "TAG"),
            "count" if name.contains("count") => one("-5", "COUNT"),
            _ => Vec::new(),
        },
        Kind::Integer(_) | Kind::Handle(_) if !is_input && is_scalar => one("NULL", "ARG"),
        Kind::String | Kind::Path if is_input && is_scalar => one("NULL", "ARG"),
        // The first rank of an exclusive scan receives nothing.
        Kind::Data if name == "recvbuf" && function.name.contains("xscan") => Vec::new(),
        Kind::Data => one("NULL", "BUFFER"),
        _ => Vec::new(),
    }
}

/// The C statements that misuse one form of a function.
fn cases(function: &Function, wide: bool) -> Vec<String> {
    let (name, parameters) = (function.c_name(wide), function.c_parameters(wide).collect::<Vec<_>>());
    let call = |wrong: &str, value: &str| {
        let arguments = parameters.iter().map(|p| if p.name == wrong { value.to_owned() } else { good(p) });
        let arguments = arguments.collect::<Vec<_>>().join(", ").replace("WIDE", if wide { "1" } else { "0" });
        format!("{name}({arguments})")
    };
    let has_handler = |p: &&&Parameter| ["comm", "win", "file", "session"].contains(&p.kind.name());
    let subject = parameters.iter().filter(has_handler).find(|p| p.direction != Direction::Out);
    let mut cases = Vec::new();
    for parameter in &parameters {
        for (value, class) in bad(function, parameter) {
            let argument = &parameter.name;
            let object = match subject {
                _ if function.chapter == "file"
                    && function.parameter("fh").is_none_or(|fh| fh.direction == Direction::Out) =>
                {
                    "MPI_FILE_NULL".to_owned()
                }
                Some(subject) if subject.name != *argument => format!("good_{}", subject.kind.name()),
                Some(subject) if subject.kind.name() == "file" => "MPI_FILE_NULL".to_owned(),
                None if function.name.contains("from_group") && function.parameter("errhandler").is_some()
                    || function.name == "Session_init" =>
                {
                    "ANY".to_owned()
                }
                _ => "WORLD".to_owned(),
            };
            let call = call(argument, &value);
            cases.push(format!("REFUSED({call}, {name:?}, {argument:?}, MPI_ERR_{class}, {object});"));
        }
    }
    if parameters
        .iter()
        .any(|p| p.direction == Direction::In && ["comm", "win"].contains(&p.kind.name()) && !p.optional)
    {
        cases.push(format!("NEEDS_MPI({}, {name:?});", call("", "")));
    }
    cases
}

fn every_misuse_is_refused(peer: Peer) {
    let (folder, header) = (scratch(), peer.header());
    let declared = words(&header);
    let mut statements = Vec::new();
    for function in
        table::exported(peer.family).iter().filter(|it| it.name != "Abort" && !it.is_tool() && it.returns.is_none())
    {
        let forms = function.forms().iter().filter(|&&wide| declared.contains(function.c_name(wide).as_str()));
        statements.extend(forms.flat_map(|&wide| cases(function, wide)));
    }
    assert!(statements.len() > 2000, "there are only {} cases", statements.len());
    // The compiler is slow on one long function.
    let (mut text, mut calls) = (String::new(), String::new());
    for (number, part) in statements.chunks(20).enumerate() {
        text += &format!("static void part{number}(void) {{\n{}\n}}\n", part.join("\n"));
        calls += &format!("part{number}(); ");
    }
    fs::write(folder.path().join("cases.h"), format!("{text}static void run_cases(void) {{ {calls}}}\n")).unwrap();
    let include = format!("-I{}", folder.path().display());
    let program = peer.build(&source("faces/misuse.c"), &folder.path().join("misuse"), &[&include, "-w"]);
    command("weft").arg("exec").arg(&program).current_dir(&folder).run().success();
}

#[test]
fn in_the_standard_face() {
    every_misuse_is_refused(WEFT);
}

#[test]
fn in_the_mpich_face() {
    every_misuse_is_refused(MPICH);
}

#[test]
fn in_the_open_mpi_face() {
    every_misuse_is_refused(OPEN_MPI);
}
