//! The part of libfabric's C interface that Weft uses, as libfabric 1.17 declares it.
//!
//! Nothing is linked at build time: [`Library`] finds the few exported functions at run time, and all other
//! calls go through the tables inside libfabric's objects. Later releases keep this ABI under its symbol versions.

#![allow(non_camel_case_types)]

/// Declares C structures, and lists their layout for the test against the installed headers.
macro_rules! c_structs {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {
        $(#[repr(C)] #[derive(Clone, Copy, Debug)] pub struct $name { $(pub $field: $type,)* })*

        /// Structure, field, offset and size.
        #[cfg(test)]
        pub(crate) const FIELDS: &[(&str, &str, usize, usize)] = &[$($(
            (stringify!($name), stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),
        )*)*];
    };
}

mod constants;
mod library;
mod operations;
mod structures;

pub use constants::*;
pub use library::Library;
pub use operations::*;
pub use structures::*;

#[cfg(test)]
mod tests {
    use std::fmt::Write as _;
    use std::io::Write as _;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn declarations_agree_with_the_installed_headers() {
        let mut facts = Vec::new();
        for (name, field, offset, size) in structures::FIELDS.iter().chain(operations::FIELDS) {
            let field = field.trim_start_matches("r#");
            facts.push(format!("offsetof(struct {name}, {field}) == {offset}"));
            facts.push(format!("sizeof(((struct {name} *)0)->{field}) == {size}"));
        }
        facts.extend(constants::VALUES.iter().map(|(name, value)| format!("(uint64_t)({name}) == {value}ull")));
        // These are the structures that Weft allocates and libfabric fills.
        facts.push(format!("sizeof(struct fi_cq_data_entry) == {}", size_of::<fi_cq_data_entry>()));
        facts.push(format!("sizeof(struct fi_context2) == {}", size_of::<fi_context2>()));

        let mut source = String::from("#include <stddef.h>\n");
        for header in ["fabric", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno", "fi_rma"] {
            writeln!(source, "#include <rdma/{header}.h>").unwrap();
        }
        for fact in facts {
            writeln!(source, "_Static_assert({fact}, \"{fact}\");").unwrap();
        }
        let mut compiler =
            Command::new("cc").args(["-fsyntax-only", "-xc", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
        assert!(compiler.wait().unwrap().success());
    }
}
