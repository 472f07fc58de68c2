//! What only the MPICH and Open MPI faces have.

use weft_tests::{Run, mpirun, scratch};

use crate::peer::{INTEL, MPICH, MVAPICH, OPEN_MPI, source};

#[test]
fn removed_functions_work_and_missing_extensions_say_so() {
    let folder = scratch();
    for peer in [MPICH, OPEN_MPI] {
        let program = peer.build(&source("faces/removed.c"), &folder.path().join(peer.name), &[]);
        mpirun(1).arg(program).run().success();
    }
}

#[test]
fn an_exception_from_a_handler_passes_through_each_face() {
    let folder = scratch();
    for peer in [MPICH, OPEN_MPI] {
        let program = peer.build(&source("faces/exception.cpp"), &folder.path().join(peer.name), &[]);
        mpirun(1).arg(program).run().success();
    }
}

#[test]
fn a_familys_own_cxx_library_works_on_top_of_the_face() {
    let folder = scratch();
    for peer in [MPICH, MVAPICH, INTEL] {
        let program = peer.build(&source("faces/bindings.cpp"), &folder.path().join(peer.name), &["-lmpicxx"]);
        mpirun(2).arg(program).run().success();
    }
}
