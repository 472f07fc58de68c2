//! The constants, handles, layouts, prototypes and symbols of each face, against the other MPIs' own.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use weft_bindgen::constants;
use weft_bindgen::family::Family;
use weft_tests::{Run, isolated, mpirun, prefix, scratch};

use crate::peer::{INTEL, MPICH, MPICH_STANDARD, MVAPICH, OPEN_MPI, WEFT, source, words};

#[test]
fn every_constant_and_handle_has_the_value_in_the_peers_header() {
    let folder = scratch();
    for peer in [WEFT, MPICH_STANDARD, MPICH, MVAPICH, INTEL, OPEN_MPI] {
        let header = peer.header();
        let declared = words(&header);
        let mut checks = Vec::new();
        for constant in constants::integers().iter().chain(&constants::handles()) {
            let name = constant.name;
            // The overhead varies within a family, so constants.c tries it instead.
            if name == "MPI_BSEND_OVERHEAD" || !declared.contains(name) || !constant.is_standard() {
                continue;
            }
            checks.push(
                match (constant.object().filter(|_| peer.family == Family::OpenMpi), constant.value(peer.family)) {
                    (Some(object), Some(fortran)) => {
                        format!("OBJECT({name}, {object}, {}, {fortran});", prefix_of(constant.kind))
                    }
                    (_, Some(value)) => format!("VALUE({name}, {value});"),
                    (_, None) => panic!("{peer:?} has {name}, which its face lacks"),
                },
            );
        }
        assert!(checks.len() > 260, "{peer:?} has only {} of the constants", checks.len());
        fs::write(folder.path().join("values.h"), checks.join("\n")).unwrap();
        let include = format!("-I{}", folder.path().display());
        let program = peer.build(&source("faces/constants.c"), &folder.path().join("constants"), &[&include]);
        mpirun(1).arg(program).run().success();
    }
}

fn prefix_of(kind: &str) -> &'static str {
    weft_bindgen::kind::HANDLES.iter().find(|handle| handle.name == kind).unwrap().prefix
}

#[test]
fn every_prototype_agrees_with_the_standard_abis_header() {
    let (folder, theirs) = (scratch(), MPICH_STANDARD.header());
    let declared = words(&theirs);
    let ours = weft_bindgen::header();
    let name = |line: &str| line.split_once('(')?.0.split_once(' ').map(|(_, name)| name.to_owned());
    let shared: Vec<_> = ours.lines().filter(|line| line.ends_with(");") && !line.starts_with(['t', ' '])).collect();
    let shared: Vec<_> =
        shared.into_iter().filter(|line| name(line).is_some_and(|name| declared.contains(&*name))).collect();
    fs::write(folder.path().join("again.c"), shared.join("\n")).unwrap();
    MPICH_STANDARD.compiler("cc").args(["-fsyntax-only", "-w"]).arg(folder.path().join("again.c")).run().success();

    let known = words(&ours);
    let is_mpi_name = |name: &&str| name.starts_with("MPI_") && !name.starts_with("MPI_ABI_") && !name.ends_with("_t");
    let missing: Vec<_> = declared.into_iter().filter(is_mpi_name).filter(|name| !known.contains(name)).collect();
    assert_eq!(missing, ["MPI_INCLUDED"], "mpi.h lacks names of the standard ABI");
}

/// The size of each symbol that a library exports.
fn exports(library: &Path) -> BTreeMap<String, String> {
    let listing = isolated("nm").args(["-DP", "--defined-only"]).arg(library).run().success().stdout;
    let entry = |line: &str| Some((line.split(' ').next()?.to_owned(), line.split(' ').nth(3)?.to_owned()));
    listing.lines().filter_map(entry).collect()
}

#[test]
fn a_face_exports_every_function_and_object_that_a_peers_header_names() {
    for peer in [MPICH_STANDARD, MPICH, MVAPICH, INTEL, OPEN_MPI] {
        let library = if peer.family == Family::Standard { "lib/libmpi_abi.so" } else { "lib/libmpi.so" };
        let ours = exports(&prefix().join("lib/weft/abi").join(peer.family.sonames()[0]));
        let (theirs, header) = (exports(&peer.prefix().join(library)), peer.header());
        let declared = words(&header);
        // Open MPI exports Fortran functions under the names of C's macros for the predefined callbacks.
        let is_macro = |name: &str| header.contains(&format!("#define {name} "));
        let is_extension =
            |name: &str| name.starts_with("QMPI_") || name.contains("MPIX_") && peer.family == Family::Standard;
        let needed = theirs.iter().filter(|(name, _)| {
            declared.contains(name.as_str()) && !is_extension(name) && !(name.contains("_FN") && is_macro(name))
        });
        let faulty: Vec<_> = needed
            .filter(|(name, size)| ours.get(*name).is_none_or(|own| name.starts_with("ompi_") && own != *size))
            .map(|(name, _)| name)
            .collect();
        assert!(faulty.is_empty(), "the face for {peer:?} lacks these, or has another size: {faulty:?}");
    }
}
