//! What Fortran programs link besides MPI's calls: predefined callbacks, operators, constants, and removed calls.

use super::entries::{export, twins};
use crate::constants;
use crate::family::Family;
use crate::kind::HANDLES;

/// The value of a constant in a family that has it.
fn constant_of(family: Family, name: &str) -> i64 {
    let constant = constants::integers().into_iter().find(|constant| constant.name == name);
    constant.and_then(|constant| constant.value(family)).unwrap_or_else(|| panic!("there is no constant {name}"))
}

pub fn constant(name: &str) -> i64 {
    constant_of(Family::Standard, name)
}

/// The part of a face that its Fortran entry points need. It has the face's `Abi` in scope.
pub fn face_data(family: Family) -> String {
    let mut code = format!(
        "#[unsafe(no_mangle)]\npub static weft_fortran_face: weft_abi_fortran::Face = weft_abi_fortran::Face {{\n\
         in_place: Abi::IN_PLACE, buffer_automatic: Abi::BUFFER_AUTOMATIC, status_ignore: Abi::STATUS_IGNORE,\n\
         unweighted: Abi::UNWEIGHTED, weights_empty: Abi::WEIGHTS_EMPTY, cart: {}, graph: {}, wide_handles: {} }};\n\
         extern \"C\" fn point_to_fortran_statuses() {{\n\
         let pointers = [&MPI_F_STATUS_IGNORE, &MPI_F_STATUSES_IGNORE, &MPI_F08_STATUS_IGNORE, &MPI_F08_STATUSES_IGNORE];\n\
         for (pointer, address) in pointers.into_iter().zip(weft_abi_fortran::status_variables({})) {{\n\
         pointer.store(address, std::sync::atomic::Ordering::Relaxed);\n}}\n}}\n\
         #[used]\n#[unsafe(link_section = \".init_array\")]\nstatic FOR_FORTRAN: extern \"C\" fn() = point_to_fortran_statuses;\n",
        constant_of(family, "MPI_CART"),
        constant_of(family, "MPI_GRAPH"),
        family != Family::Mpich,
        family as usize,
    );
    // The handles of `mpi_f08` are constants of a module, which gfortran also keeps in memory.
    let prefixes: &[&str] = match family {
        Family::Standard => &["__mpi_f08_MOD_"],
        Family::Mpich => &["__mpi_f08_compile_constants_MOD_"],
        Family::OpenMpi => &["__mpi_f08_types_MOD_", "ompi_f08_"],
    };
    for (name, value) in handle_constants(family).into_iter().map(|(name, _, value)| (name.to_lowercase(), value)) {
        code.extend(
            prefixes.iter().map(|prefix| format!("#[unsafe(no_mangle)]\npub static {prefix}{name}: i32 = {value};\n")),
        );
    }
    code
}

/// The name, kind and Fortran value of each predefined handle.
pub fn handle_constants(family: Family) -> Vec<(&'static str, &'static str, i32)> {
    let known = constants::handles().into_iter().filter(|handle| handle.is_standard() || family != Family::Standard);
    let mut all: Vec<_> =
        known.filter_map(|handle| Some((handle.name, handle.kind, handle.value(family)? as i32))).collect();
    for (synonym, name) in [("MPI_LONG_LONG_INT", "MPI_LONG_LONG"), ("MPI_C_COMPLEX", "MPI_C_FLOAT_COMPLEX")] {
        all.extend(all.iter().find(|handle| handle.0 == name).map(|&(_, kind, value)| (synonym, kind, value)));
    }
    all
}

pub fn helpers() -> String {
    callbacks() + &operators() + &sizes() + &statuses() + &removed()
}

fn callbacks() -> String {
    let names = |name: &str| [format!("mpi_{name}_"), format!("__mpi_f08_callbacks_MOD_mpi_{name}")];
    let copier = "(_: usize, _: usize, _: usize, old: usize, new: usize, flag: usize, ierror: Ierror)";
    let deleter = "(_: usize, _: usize, _: usize, _: usize, ierror: Ierror)";
    let mut code = String::new();
    for (object, value) in [("", "i32"), ("comm_", "isize"), ("type_", "isize"), ("win_", "isize")] {
        code += &export(
            names(&format!("{object}dup_fn")),
            copier,
            &format!("duplicate::<{value}>(old, new, flag, ierror)"),
        );
        code += &export(names(&format!("{object}null_copy_fn")), copier, "leave_out(flag, ierror)");
        code += &export(names(&format!("{object}null_delete_fn")), deleter, "finish(ierror, 0)");
    }
    let no_conversions = [names("conversion_fn_null"), names("conversion_fn_null_c")].concat();
    let listed: String = no_conversions.iter().map(|name| format!("c{name:?}, ")).collect();
    code += &format!("pub const NO_CONVERSIONS: [&std::ffi::CStr; 4] = [{listed}];\n");
    // A body of its own, so that no other callback comes to share its address.
    code += &export(no_conversions, "()", "unreachable!(\"MPI_CONVERSION_FN_NULL is not to be called\")");
    code += &export(["MPI_F_sync_reg_f08ts", "PMPI_F_sync_reg_f08ts"], "()", "");
    code + &export(["f_sync_reg", "f_sync_reg_f08", "f_sync_reg_f08ts"].map(twins).concat(), "()", "")
}

/// `==` and `/=` of handles, also with an integer on one side.
fn operators() -> String {
    let mut code = String::new();
    for kind in HANDLES.iter().map(|kind| kind.name) {
        for (short, long, operator) in [("eq", "eq", "=="), ("ne", "neq", "!=")] {
            let names = [
                format!("weft_{kind}_{short}_"),
                format!("__mpi_constants_MOD_{kind}{long}"),
                format!("__mpi_f08_types_MOD_mpi_{kind}_{long}"),
                format!("__mpi_f08_types_MOD_mpi_{kind}_f08_{long}_f"),
                format!("__mpi_f08_types_MOD_mpi_{kind}_f_{long}_f08"),
                format!("__mpi_f08_types_MOD_ompi_{kind}_op_{short}"),
                format!("__mpi_types_MOD_ompi_{kind}_op_{short}"),
            ];
            code += &export(names, "(a: &i32, b: &i32) -> i32", &format!("(*a {operator} *b).into()"));
        }
    }
    code
}

/// `MPI_SIZEOF`, of which the other families have a subroutine for each type and rank.
fn sizes() -> String {
    let signature = "(x: usize, size: usize, ierror: Ierror)";
    let mut code = export(twins("sizeof_f08ts"), signature, "store_size(size, element_len(x), ierror)");
    // The bytes, and the names in both families' `mpi_f08` and in MPICH's `mpi`.
    let types: [(usize, &str, &[&str]); 12] = [
        (1, "character", &["ch", "ch1"]),
        (4, "logical", &["l", "l4"]),
        (1, "int8", &["i1"]),
        (2, "int16", &["i2"]),
        (4, "int32", &["i", "i4"]),
        (8, "int64", &["i8"]),
        (4, "real32", &["r", "r4"]),
        (8, "real64", &["d", "r8"]),
        (16, "real128", &[]),
        (8, "complex32", &["cx", "cx8"]),
        (16, "complex64", &["cx16"]),
        (32, "complex128", &[]),
    ];
    for (bytes, name, short_names) in types {
        let ranks = (1..=7).map(|rank| format!("r{rank}")).chain(["scalar".to_owned()]);
        let mark = if name.ends_with(|c: char| c.is_ascii_digit()) { "x" } else { "" };
        let mpich =
            short_names.iter().flat_map(|short| ["", "v"].map(|v| format!("__mpi_sizeofs_MOD_mpi_sizeof_{short}{v}")));
        let names = ranks.map(|rank| format!("mpi_sizeof_{name}_{rank}_")).chain(mpich);
        let names = names.chain([format!("__mpi_f08_types_MOD_mpi_sizeof_{mark}{name}")]);
        code += &export(names, signature, &format!("store_size(size, {bytes}, ierror)"));
    }
    code
}

/// Both forms of a status have one layout.
fn statuses() -> String {
    let names = ["status_f2f08", "status_f082f"].into_iter().flat_map(|name| {
        [twins(name), twins(&format!("{name}_f08"))]
            .concat()
            .into_iter()
            .chain([format!("__mpi_f08_types_MOD_mpi_{name}")])
    });
    export(
        names,
        "(from: usize, to: usize, ierror: Ierror)",
        "finish(ierror, PMPI_Status_f2f08(status(from), status(to)))",
    )
}

/// Removed in MPI 3.0, and still called by old programs.
fn removed() -> String {
    let two = "(a: usize, b: usize, ierror: Ierror)";
    let query = "(datatype: &i32, out: &mut i32, ierror: Ierror)";
    let listed = "(count: &i32, a: usize, b: usize, c: usize, d: usize, ierror: Ierror)";
    let calls = [
        ("address", "(location: usize, out: &mut i32, ierror: Ierror)", "address(location, out, ierror)"),
        ("errhandler_create", two, "comm_create_errhandler(a, b, ierror)"),
        ("errhandler_get", two, "comm_get_errhandler(a, b, ierror)"),
        ("errhandler_set", two, "comm_set_errhandler(a, b, ierror)"),
        ("type_extent", query, "bound(datatype, out, ierror, |_, extent| extent)"),
        ("type_lb", query, "bound(datatype, out, ierror, |lower, _| lower)"),
        ("type_ub", query, "bound(datatype, out, ierror, |lower, extent| lower + extent)"),
        ("type_hindexed", listed, "with_displacements(type_create_hindexed, count, [a, b, c, d], ierror)"),
        ("type_struct", listed, "with_displacements(type_create_struct, count, [a, b, c, d], ierror)"),
        (
            "type_hvector",
            "(a: usize, b: usize, stride: &i32, old: usize, new: usize, ierror: Ierror)",
            "type_hvector(a, b, stride, old, new, ierror)",
        ),
    ];
    calls.map(|(name, signature, body)| export(twins(name), signature, body)).concat()
}
