//! The generated code that turns C's arguments into the engine's inputs.

use crate::exports::{Body, Export};
use crate::kind::{HANDLES, Kind};
use crate::table::{Direction, Parameter, Shape};

impl Export<'_> {
    /// Defines the variable that has the parameter's name.
    pub fn bind_input(&self, parameter: &Parameter, body: &mut Body) {
        let name = &parameter.name;
        let (value, view) = match (parameter.direction, &parameter.kind, &parameter.shape) {
            (_, Kind::Integer(_), _) if parameter.wide_only && !self.wide => {
                (format!("integer(0, {name:?}, Class::Arg)?"), "it")
            }
            (Direction::Out, ..) => return self.bind_statuses(parameter, body),
            (Direction::Fill, ..) => {
                body.before += &self.check_output(parameter);
                let store = self.store(parameter);
                body.always += &format!("if let Some(out_{name}) = &held_{name} {{ {store} }}\n");
                ("None".to_owned(), "&mut it")
            }
            (Direction::InOut, ..) => self.changeable(parameter, body),
            (_, Kind::Blocks, _) | (_, _, Shape::OpenArray) => return self.bind_by_length(parameter, body),
            _ if parameter.lazy => (format!("|| -> Result<_> {{ Ok({}) }}", self.owned(parameter)), "&it"),
            (_, _, Shape::Array(_)) => (self.owned(parameter), "&it[..]"),
            (_, Kind::Handle(_), _) if parameter.raw => (self.owned(parameter), "it"),
            (_, Kind::Handle(_), _) if parameter.optional => (self.owned(parameter), "it.as_deref()"),
            (_, Kind::String | Kind::Path, _) => (self.owned(parameter), "&*it"),
            (_, Kind::Handle(_) | Kind::Status, _) => (self.owned(parameter), "&it"),
            _ => (self.owned(parameter), "it"),
        };
        body.before += &match view {
            "it" => format!("let {name} = {value};\n"),
            _ => format!(
                "let mut held_{name} = {value};\nlet {name} = {};\n",
                view.replace("it", &format!("held_{name}"))
            ),
        };
    }

    fn bind_statuses(&self, parameter: &Parameter, body: &mut Body) {
        let name = &parameter.name;
        let requests = self.function.parameters.iter().find(|p| p.kind.name() == "request");
        let room = requests.and_then(|requests| self.length(requests)).unwrap_or_default();
        body.before += &format!(
            "let mut held_{name} = status_writer::<Abi>(c_{name}, {room}, {name:?})?;\n\
             let {name} = &mut Statuses::new(held_{name}.as_mut().map(|it| it as _));\n"
        );
    }

    /// An argument that the engine reads once it knows the length, or block by block.
    fn bind_by_length(&self, parameter: &Parameter, body: &mut Body) {
        let name = &parameter.name;
        let (value, absent) = match &parameter.uses[..] {
            [counts, displacements, datatypes] => {
                let list = |name: &str| match self.named(name) {
                    list if list.shape == Shape::Scalar => self.owned(list),
                    list => {
                        let element = self.element_type(&list.kind);
                        format!(
                            "{}?",
                            self.convert(list, &format!("load_element::<{element}>(c_{name}, number, {name:?})?"))
                        )
                    }
                };
                let fields = format!("{}, {}, {}", list(counts), list(displacements), list(datatypes));
                (format!("block::<Abi>(c_{name}, {name:?}, {fields})?"), "IN_PLACE")
            }
            _ => (self.array(parameter, "number"), "UNWEIGHTED"),
        };
        let view = format!("&held_{name} as &dyn Fn(usize) -> Result<_>");
        let view = if parameter.optional { format!("(c_{name} != Abi::{absent}).then_some({view})") } else { view };
        body.before +=
            &format!("let held_{name} = |number: usize| -> Result<_> {{ Ok({value}) }};\nlet {name} = {view};\n");
    }

    /// An `inout` argument.
    fn changeable(&self, parameter: &Parameter, body: &mut Body) -> (String, &'static str) {
        let name = &parameter.name;
        let (element, encode) = (self.element_type(&parameter.kind), codec("encode", &parameter.kind));
        if parameter.kind == Kind::Status {
            body.always += &format!("update_status::<Abi>(c_{name}, &held_{name});\n");
            (self.owned(parameter), "&mut it")
        } else if let Some(length) = self.length(parameter) {
            if let Kind::Handle(_) = parameter.kind {
                let decode = codec("decode", &parameter.kind);
                return (
                    format!("requests::<{element}, _, _>(c_{name}, {length}, {name:?}, {decode}, {encode})?"),
                    "&mut it",
                );
            }
            body.always += &format!("store_array::<{element}, _>(c_{name}, usize::MAX, &held_{name}, {encode});\n");
            (self.owned(parameter), "&mut it[..]")
        } else {
            body.always += &format!("store::<{element}>(c_{name}, {encode}(ToArg::to_arg(&held_{name})));\n");
            let value = format!("load::<{element}>(c_{name}, {name:?})?");
            (format!("{}?", self.convert(&Parameter { raw: true, ..parameter.clone() }, &value)), "&mut it")
        }
    }

    /// An expression for the argument's value, which owns what it needs.
    fn owned(&self, parameter: &Parameter) -> String {
        let name = &parameter.name;
        if let Some(length) = self.length(parameter) {
            return self.array(parameter, &length);
        }
        let unless_in_place = |value: String| match parameter.optional {
            true => format!("if c_{name} == Abi::IN_PLACE {{ None }} else {{ Some({value}) }}"),
            false => value,
        };
        match &parameter.kind {
            Kind::Data => {
                let (count, datatype) = (self.used(parameter, 0), self.used(parameter, 1));
                unless_in_place(format!("data::<Abi>(mpi, c_{name}, {count}, {datatype}, {name:?})?"))
            }
            Kind::Buffer => unless_in_place(format!("buffer::<Abi>(c_{name})")),
            Kind::Pointer => format!("Address(c_{name})"),
            Kind::Attribute => format!("AttributeValue::Address(c_{name})"),
            Kind::Status => format!("load_status::<Abi>(c_{name}, {name:?})?"),
            Kind::Path => format!("path(c_{name}, {name:?})?"),
            Kind::Callback(c_type) => self.callback(parameter, c_type),
            _ => format!("{}?", self.convert(parameter, &format!("c_{name} as i64"))),
        }
    }

    /// The `Result` of converting one value, which is an `i64`.
    fn convert(&self, parameter: &Parameter, value: &str) -> String {
        let name = &parameter.name;
        let decoded = format!("{}({value})", codec("decode", &parameter.kind));
        match &parameter.kind {
            Kind::Integer(kind) => {
                format!("integer({decoded}, {name:?}, Class::{})", parameter.class.as_deref().unwrap_or(kind.class))
            }
            Kind::Handle(kind) if parameter.raw => format!("Result::Ok(to_handle::<{}>({decoded}))", kind.object),
            Kind::Handle(kind) => {
                let get = if parameter.optional { "get_optional" } else { "get" };
                format!("mpi.{get}(to_handle::<{}>({decoded}), {name:?})", kind.object)
            }
            Kind::String => format!("string({value} as usize, {name:?})"),
            Kind::Strings => format!("Result::Ok(strings({value} as usize))"),
            kind => panic!("MPI_{}: {name} cannot be an input of kind {kind:?}", self.function.name),
        }
    }

    fn array(&self, parameter: &Parameter, length: &str) -> String {
        let name = &parameter.name;
        let (element, convert) = (self.element_type(&parameter.kind), self.convert_element(parameter));
        let array = format!("array::<{element}, _>(c_{name}, {length}, {name:?}, |value| {convert})?");
        match parameter.kind {
            Kind::Range => format!("ranges(c_{name}, {length}, {name:?})?"),
            Kind::String | Kind::Strings if parameter.optional => {
                format!("if c_{name} == 0 {{ Vec::new() }} else {{ {array} }}")
            }
            _ if parameter.kind.name() == "weight" => format!("{{ let c_{name} = weights::<Abi>(c_{name}); {array} }}"),
            _ => array,
        }
    }

    fn convert_element(&self, parameter: &Parameter) -> String {
        if parameter.kind == Kind::Range { String::new() } else { self.convert(parameter, "value") }
    }

    /// An expression for the length of an array, where a parameter gives it.
    pub fn length(&self, parameter: &Parameter) -> Option<String> {
        let Shape::Array(length) = &parameter.shape else { return None };
        let length = self.named(length);
        let value = match length.direction {
            Direction::In => format!("c_{} as i64", length.name),
            _ => format!("load::<i32>(c_{}, \"\").unwrap_or(0)", length.name),
        };
        Some(format!("{}?", self.convert(length, &value).replacen("integer(", "integer::<usize>(", 1)))
    }

    fn callback(&self, parameter: &Parameter, c_type: &str) -> String {
        let name = &parameter.name;
        let state = parameter.uses.first().map_or("0".to_owned(), |state| format!("c_{state}"));
        let lower = c_type.to_lowercase();
        let object =
            HANDLES.iter().find(|kind| c_type.starts_with(&format!("{}_", kind.prefix))).unwrap_or(&HANDLES[0]);
        let (handle, encode) = (self.element_type(&Kind::Handle(object)), format!("encode::{}", object.name));
        let count = if self.wide { "i64" } else { "i32" };
        match lower.trim_end_matches("_function") {
            "user" => format!("callback::user::<{count}, {handle}>(c_{name}, {name:?}, encode::datatype)?"),
            "datarep_conversion" => {
                format!("callback::conversion::<Abi, {count}>(c_{name}, {state}, encode::datatype)")
            }
            "datarep_extent" => format!("callback::extent::<Abi>(c_{name}, {name:?}, {state}, encode::datatype)?"),
            kind if kind.ends_with("errhandler") => {
                let cxx_kind = ["comm", "file", "win"].iter().position(|name| *name == object.name).unwrap_or(0);
                format!("callback::errhandler::<Abi, {handle}>(c_{name}, {name:?}, {encode}, {cxx_kind})?")
            }
            kind if kind.contains("copy") => format!("callback::copy::<Abi>(c_{name}, {state}, {encode})"),
            kind if kind.contains("delete") => format!("callback::delete::<Abi>(c_{name}, {state}, {encode})"),
            kind => format!("callback::{kind}::<Abi>(c_{name}, {state})"),
        }
    }

    fn used(&self, parameter: &Parameter, position: usize) -> String {
        self.owned(self.named(&parameter.uses[position]))
    }

    pub fn named(&self, name: &str) -> &Parameter {
        self.function.parameter(name).expect("the parser has checked every name")
    }
}

/// The function that takes a value of this kind to or from the engine's numbering.
pub(crate) fn codec(direction: &str, kind: &Kind) -> String {
    match kind {
        Kind::Integer(kind) if kind.translated => format!("{direction}::{}", kind.name),
        Kind::Handle(kind) => format!("{direction}::{}", kind.name),
        _ => "same".to_owned(),
    }
}
