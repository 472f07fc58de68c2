//! Builds and runs each program in tests/programs/AREA whose first line says how:
//!
//!     /* ranks: 2 4. What it shows. */
//!     /* ranks: 3. btl: tcp ofi. With the default transports, and then with each of these. */
//!
//! A program passes by exiting with 0. One without such a line belongs to another test. `WEFT_TEST_BTL=tcp` runs every
//! program over that transport alone.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use weft_tests::{Run, compile, mpirun, root, scratch};

fn main() {
    let areas = entries(&root().join("tests/programs")).into_iter().filter(|area| area.is_dir());
    let trials = areas.flat_map(|area| entries(&area)).filter_map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The words between `key` and the next full stop.
fn listed<'a>(line: &'a str, key: &str) -> Option<Vec<&'a str>> {
    Some(line.split_once(key)?.1.split('.').next()?.split_whitespace().collect())
}

fn trial(source: PathBuf) -> Option<Trial> {
    let line = fs::read_to_string(&source).ok()?.lines().next()?.to_owned();
    let sizes: Vec<usize> =
        listed(&line, "ranks:")?.iter().map(|size| size.parse().expect("a number of ranks")).collect();
    assert!(!sizes.is_empty(), "{} names no number of ranks", source.display());
    let transports: Vec<String> = match std::env::var("WEFT_TEST_BTL") {
        Ok(only) => vec![only],
        Err(_) => {
            [vec![""], listed(&line, "btl:").unwrap_or_default()].concat().into_iter().map(str::to_owned).collect()
        }
    };
    let name = format!("{}::{}", source.parent()?.file_name()?.display(), source.file_stem()?.display());
    Some(Trial::test(name, move || {
        let program = compile(&source);
        for (btl, &size) in transports.iter().flat_map(|btl| sizes.iter().map(move |size| (btl, size))) {
            let folder = scratch();
            let selection = if btl.is_empty() { vec![] } else { vec!["--mca", "btl", btl] };
            mpirun(size).args(selection).arg(&program).current_dir(&folder).run().success();
        }
        Ok(())
    }))
}
