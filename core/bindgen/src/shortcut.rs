//! The generated code that offers a call to its shortcut, before the full meaning gets it.

use crate::exports::{Export, lists};
use crate::inputs::codec;
use crate::kind::Kind;
use crate::table::{Direction, Parameter};

impl Export<'_> {
    /// `body` becomes a function of its own, so that the shortcut does not pay for its registers and stack.
    pub fn behind_shortcut(&self, signature: &[(String, &str)], body: String) -> String {
        let Some(shortcut) = &self.function.shortcut else { return body };
        let given = self.function.parameters.iter().filter(|p| p.direction == Direction::In);
        let mut inputs: Vec<_> = given.filter(|p| !self.function.is_used(p)).map(|p| self.glanced(p)).collect();
        let output = self.function.parameters.iter().find(|p| p.direction == Direction::Out);
        inputs.splice(..0, output.map(|_| "mpi".to_owned()));
        let mut attempt = format!("{shortcut}({})", inputs.join(", "));
        if let Some(output) = output {
            let (name, store) = (&output.name, self.store(output));
            attempt = format!("if c_{name} == 0 {{ return None; }}\nlet out_{name} = &{attempt}?;\n{store}\nSome(())");
        }
        let (parameters, arguments) = lists(signature);
        format!(
            "#[inline(never)]\nunsafe extern \"C-unwind\" fn in_full({parameters}) -> i32 {{\n{body}\n}}\n\
             if by_shortcut(&CALL, #[inline(always)] |mpi| {{ {attempt} }}) {{ 0 }} else {{ in_full({arguments}) }}"
        )
    }

    /// An expression for an argument, which gives up with `?` unless the argument is of the common kind.
    fn glanced(&self, parameter: &Parameter) -> String {
        let name = &parameter.name;
        let decoded = format!("{}(c_{name} as i64)", codec("decode", &parameter.kind));
        match &parameter.kind {
            Kind::Integer(_) => format!("args::FromArg::from_arg({decoded})?"),
            Kind::Handle(kind) => format!("mpi.glance(to_handle::<{}>({decoded}))?", kind.object),
            Kind::Buffer => format!("plain_address::<Abi>(c_{name})?"),
            Kind::Data => {
                let [count, datatype] = [0, 1].map(|place| self.glanced(self.named(&parameter.uses[place])));
                format!("PlainData::new(plain_address::<Abi>(c_{name})?, {count}, {datatype})?")
            }
            kind => panic!("MPI_{}: a shortcut cannot take {name}, of kind {kind:?}", self.function.name),
        }
    }
}
