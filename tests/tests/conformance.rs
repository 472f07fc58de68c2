//! A share of MPICH's test suite. `tests/conformance/run` runs all of it, and mpi4py's tests.

use weft_tests::{isolated, prefix, root};

#[test]
fn the_quick_share_of_mpichs_suite_passes() {
    let mut runner = isolated(root().join("tests/conformance/run"));
    let status = runner.arg("--quick").arg("--prefix").arg(prefix()).status().expect("the runner starts");
    assert!(status.success(), "the failed tests are listed above");
}
