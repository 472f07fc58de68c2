//! Generates the entry points under the names that gfortran gives them in each binding and family.

use super::adapter::{Adapter, declaration};
use super::{functions, has_buffer, is_detached_address, linked, needs_real_memory, returns_memory};
use crate::family::Family;
use crate::kind::HANDLES;
use crate::table::{self, Function};

/// Written by hand in `weft-abi-fortran`.
const IRREGULAR: [&str; 2] = ["Comm_spawn", "Comm_spawn_multiple"];

/// The generated part of `weft-abi-fortran`.
pub fn entry_points() -> String {
    let exported = table::exported(Family::Standard);
    let mut code = String::from("pub mod c {\nunsafe extern \"C-unwind\" {\n");
    for function in exported.iter().filter(|function| !function.is_tool()) {
        code.extend(function.forms().iter().map(|&wide| declaration(function, wide)));
    }
    for prefix in HANDLES.iter().map(|kind| kind.prefix) {
        code += &format!("pub fn PMPI_{prefix}_f2c(_: i32) -> isize;\npub fn PMPI_{prefix}_c2f(_: isize) -> i32;\n");
    }
    code += "pub fn PMPI_Status_f2f08(_: usize, _: usize) -> i32;\n}\n}\nuse c::*;\n";
    for function in &functions() {
        for &wide in function.forms() {
            let name = function.c_name(wide)["MPI_".len()..].to_owned();
            let hook = exported.iter().find(|other| other.name == format!("X_Weft_{name}"));
            let (callee, name) = (hook.unwrap_or(function), name.to_lowercase());
            code += &entries(function, wide, &Adapter { callee, wide: wide && hook.is_none(), name });
        }
    }
    code + &linked::helpers()
}

/// Exports one function under several names.
pub fn export(names: impl IntoIterator<Item = impl AsRef<str>>, signature: &str, body: &str) -> String {
    let head = "#[unsafe(no_mangle)] pub unsafe extern \"C-unwind\" fn";
    names.into_iter().map(|name| format!("{head} {}{signature} {{ {body} }}\n", name.as_ref())).collect()
}

/// The names of a call and of its twin for profilers.
pub fn twins(name: &str) -> [String; 2] {
    [format!("mpi_{name}_"), format!("pmpi_{name}_")]
}

fn entries(function: &Function, wide: bool, adapter: &Adapter<'_>) -> String {
    let (name, signature, arguments) = (&adapter.name, adapter.signature(), adapter.arguments().join(", "));
    let call = format!("{name}({arguments})");
    let mut code = if IRREGULAR.contains(&&*function.name) { String::new() } else { adapter.by_address() };
    if !wide {
        let detaches = function.parameters.iter().any(is_detached_address);
        let start =
            if detaches { "let mut unused = 0_usize; let f_buffer_addr = &raw mut unused as usize; " } else { "" };
        code += &export(twins(name), &signature, &format!("{start}{call}"));
        if returns_memory(function) {
            code += &export(twins(&format!("{name}_cptr")), &signature, &call);
        }
    }
    // MPICH 4.0 marks a large-count form at the end of its name.
    let f08 = |suffix: &str| {
        let older = wide.then(|| format!("mpi_{}_{suffix}_large_", function.name.to_lowercase()));
        twins(&format!("{name}_{suffix}")).into_iter().chain(older)
    };
    if has_buffer(function) {
        code += &format!(
            "#[inline(never)]\nunsafe fn {name}_sections<D: Descriptor>{signature} {{\n{}{call}\n}}\n",
            adapter.open_descriptors()
        );
        code += &export(f08("f08ts"), &signature, &format!("{name}_sections::<Native>({arguments})"));
    }
    if needs_real_memory(function) {
        let suffixes: &[&str] = if wide { &["f08ts"] } else { &["f08ts", "fts"] };
        let labels =
            suffixes.iter().flat_map(|suffix| ["", "P"].map(|p| format!("{p}{}_{suffix}", function.c_name(wide))));
        code += &export(labels, &signature, &format!("{name}_sections::<Interoperable>({arguments})"));
    }
    // Open MPI's `mpi_f08` passes addresses, and has no large-count forms.
    if !has_buffer(function) || !wide {
        code += &export(f08("f08"), &signature, &call);
    }
    code
}
