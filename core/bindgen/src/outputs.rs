//! The generated code that checks where C wants the engine's outputs, and writes them there.

use crate::exports::{Body, Export};
use crate::inputs::codec;
use crate::kind::Kind;
use crate::table::{Direction, Parameter, Shape};

impl Export<'_> {
    /// The pattern that takes apart what the engine returns. Outputs under a flag are one `Option`, `found`.
    pub fn output_pattern(&self) -> String {
        let mut names = Vec::new();
        for parameter in self.returned() {
            let name =
                if parameter.condition.is_some() { "found".to_owned() } else { format!("out_{}", parameter.name) };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        format!("({})", names.join(", "))
    }

    fn returned(&self) -> impl Iterator<Item = &Parameter> {
        let derived = |p: &Parameter| p.kind == Kind::Length || self.function.is_condition(p);
        self.function.parameters.iter().filter(move |p| self.is_output(p) && !derived(p))
    }

    /// The checks that come before the call, so that a failure loses nothing.
    pub fn check_output(&self, parameter: &Parameter) -> String {
        let name = &parameter.name;
        let room = self.length(parameter).map(|room| format!("let room_{name} = {room};\n")).unwrap_or_default();
        room + &match (&parameter.kind, &parameter.shape) {
            _ if self.may_be_null(parameter) => String::new(),
            (Kind::Status, _) => format!("check_status::<Abi>(c_{name}, {name:?})?;\n"),
            (Kind::String, _) => self.check_string(parameter),
            (_, Shape::Array(_)) => format!("if room_{name} > 0 {{ non_null(c_{name}, {name:?})?; }}\n"),
            (_, Shape::OpenArray) => match self.function.parameters.iter().find_map(|other| self.length(other)) {
                Some(room) => format!("if {room} > 0 {{ non_null(c_{name}, {name:?})?; }}\n"),
                None => format!("non_null(c_{name}, {name:?})?;\n"),
            },
            _ => format!("non_null(c_{name}, {name:?})?;\n"),
        }
    }

    fn may_be_null(&self, parameter: &Parameter) -> bool {
        parameter.optional || self.function.is_tool()
    }

    pub fn store_output(&self, parameter: &Parameter, body: &mut Body) {
        let name = &parameter.name;
        body.before += &self.check_output(parameter);
        if let (Kind::Handle(kind), Shape::Scalar, false) =
            (&parameter.kind, &parameter.shape, self.may_be_null(parameter))
        {
            let store = self.store(parameter);
            body.always +=
                &format!("if outcome.is_err() {{ let out_{name} = Handle::<{}>::NULL; {store} }}\n", kind.object);
        }
        let mut store = self.store(parameter);
        if self.may_be_null(parameter) && parameter.kind != Kind::String {
            store = format!("if c_{name} != 0 {{ {store} }}");
        }
        if parameter.condition.is_some() {
            let found = self.returned().filter(|p| p.condition.is_some()).map(|p| format!("out_{}", p.name));
            store = format!("if let Some(({})) = &found {{ {store} }}", found.collect::<Vec<_>>().join(", "));
        }
        if let Shape::Array(length) = &parameter.shape
            && self.named(length).direction == Direction::InOut
        {
            store += &format!("if c_{length} != 0 {{ store::<i32>(c_{length}, out_{name}.len() as i64); }}");
        }
        // Every room is measured before the call, so a length that two arrays share can be written after the first.
        body.after += &format!("{store}\n");
    }

    fn check_string(&self, parameter: &Parameter) -> String {
        let name = &parameter.name;
        let mut checks = String::new();
        if let Some(limit) = self.function.parameter(&parameter.uses[0]) {
            let (limit, value) = match limit.direction {
                Direction::In => (&limit.name, format!("c_{} as i64", limit.name)),
                _ => (&limit.name, format!("load::<i32>(c_{0}, {0:?})?", limit.name)),
            };
            checks = format!("if integer::<usize>({value}, {limit:?}, Class::Arg)? > 0 ");
        }
        format!("{checks}{{ non_null(c_{name}, {name:?})?; }}\n")
    }

    /// Writes `out_name` to where C wants it.
    pub fn store(&self, parameter: &Parameter) -> String {
        let name = &parameter.name;
        let room =
            if matches!(parameter.shape, Shape::Array(_)) { format!("room_{name}") } else { "usize::MAX".into() };
        let (element, encode) = (self.element_type(&parameter.kind), codec("encode", &parameter.kind));
        let value = format!("out_{name}");
        match &parameter.kind {
            _ if self.function.is_condition(parameter) => format!("store::<i32>(c_{name}, found.is_some().into());"),
            _ if parameter.kind.name() == "weight" => {
                format!("store_array::<i32, _>(weights::<Abi>(c_{name}), {room}, &{value}, same);")
            }
            _ if parameter.shape != Shape::Scalar => {
                format!("store_array::<{element}, _>(c_{name}, {room}, &{value}, {encode});")
            }
            Kind::Integer(kind) if ["count", "extent"].contains(&kind.name) => {
                format!("store_count::<{element}>(c_{name}, ToArg::to_arg(&{value}));")
            }
            Kind::Integer(_) if !parameter.kind.widens() => {
                format!("store::<{element}>(c_{name}, {encode}(ToArg::to_arg(&{value})));")
            }
            Kind::Integer(_) => {
                format!("store_checked::<{element}>(c_{name}, {encode}(ToArg::to_arg(&{value})), {name:?})?;")
            }
            Kind::Handle(kind) => {
                format!("store::<{element}>(c_{name}, {encode}(<Handle<{}> as ToArg>::to_arg(&{value})));", kind.object)
            }
            Kind::Status => format!("store_status::<Abi>(c_{name}, &{value});"),
            Kind::Pointer => format!("store_address::<Abi>(c_{name}, &{value});"),
            Kind::Attribute => {
                let key = self.function.parameters.iter().find(|p| p.kind.name() == "keyval").map_or("", |p| &p.name);
                format!("store_attribute::<Abi>(mpi, c_{name}, decode::keyval(c_{key}.into()), &{value});")
            }
            Kind::String => match self.function.parameter(&parameter.uses[0]) {
                None => format!("let length_{name} = store_string(c_{name}, limit::{}, &{value});", parameter.uses[0]),
                Some(limit) if limit.direction == Direction::In => {
                    format!("store_string(c_{name}, c_{} as usize + 1, &{value});", limit.name)
                }
                Some(limit) => format!("store_measured_string(c_{name}, c_{}, &{value});", limit.name),
            },
            Kind::Length => format!("store::<i32>(c_{name}, length_{} as i64);", parameter.uses[0]),
            kind => panic!("MPI_{}: {name} cannot be an output of kind {kind:?}", self.function.name),
        }
    }
}
