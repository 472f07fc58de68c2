//! Generates `mpif.h` and the source of the modules, from the templates in `fortran/`.

use super::linked::{constant, handle_constants};
use super::{functions, interfaces};
use crate::constants;
use crate::family::Family;
use crate::kind::HANDLES;
use crate::table::Function;

/// Reads the same in fixed and in free form.
pub fn include_file() -> String {
    let handles =
        handle_constants(Family::Standard).into_iter().map(|(name, _, value)| (name.to_owned(), value.into()));
    let declared = |(name, value): (String, i64)| format!("      INTEGER {name}\n      PARAMETER ({name}={value})\n");
    include_str!("../../fortran/mpif.h.in")
        .replace("@CONSTANTS@\n", &integers().into_iter().chain(handles).map(declared).collect::<String>())
}

/// `mpi`, `mpi_f08`, and the modules that they share.
pub fn modules() -> String {
    let handles = handle_constants(Family::Standard);
    let integer = |name: &str, value: i64| format!("integer, parameter :: {name} = {value}\n");
    let (mut types, mut typed_handles) = (String::new(), String::new());
    for kind in &HANDLES {
        types +=
            &include_str!("../../fortran/handle.f90.in").replace("@Type@", kind.c_name).replace("@kind@", kind.name);
        for (name, _, value) in handles.iter().filter(|handle| handle.1 == kind.name) {
            typed_handles += &format!("type(MPI_{0}), parameter :: {name} = MPI_{0}({value})\n", kind.c_name);
        }
    }
    let functions = functions();
    let all = |interface: fn(&Function, &str) -> String| {
        functions.iter().flat_map(|function| ["", "P"].map(|prefix| interface(function, prefix))).collect::<String>()
    };
    include_str!("../../fortran/modules.f90.in")
        .replace("@CONSTANTS@\n", &integers().iter().map(|(name, value)| integer(name, *value)).collect::<String>())
        .replace("@TYPES@\n", &types)
        .replace(
            "@HANDLES@\n",
            &handles.iter().map(|&(name, _, value)| integer(name, value.into())).collect::<String>(),
        )
        .replace("@TYPED_HANDLES@\n", &typed_handles)
        .replace("@INTERFACES@\n", &all(interfaces::of_mpi))
        .replace("@F08_INTERFACES@\n", &all(interfaces::of_f08))
}

/// The integer constants, with Fortran's lengths of strings and indices of a status.
fn integers() -> Vec<(String, i64)> {
    let mut all: Vec<(String, i64)> = Vec::new();
    for constant in constants::integers().iter().filter(|c| c.is_standard() && !c.name.starts_with("MPI_T_")) {
        let (name, value) = (constant.name, constant.standard());
        all.extend(match name.strip_prefix("MPI_F_") {
            Some("STATUS_SIZE") => Some(("MPI_STATUS_SIZE".to_owned(), value)),
            Some(field) => Some((format!("MPI_{field}"), value + 1)),
            // The templates give it its kind.
            None if name == "MPI_DISPLACEMENT_CURRENT" => None,
            None => Some((name.to_owned(), value - i64::from(name.starts_with("MPI_MAX_")))),
        });
    }
    assert_eq!((constant("MPI_DISPLACEMENT_CURRENT"), constant("MPI_F_STATUS_SIZE")), (-1, 8), "the templates say so");
    let own = [("VERSION", 5), ("SUBVERSION", 0), ("ABI_VERSION", 1), ("ABI_SUBVERSION", 0), ("INTEGER_KIND", 4)];
    let kinds = [("ADDRESS_KIND", 8), ("OFFSET_KIND", 8), ("COUNT_KIND", 8)];
    all.extend(own.into_iter().chain(kinds).map(|(name, value)| (format!("MPI_{name}"), value)));
    all
}
