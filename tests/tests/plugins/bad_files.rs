//! Files that cannot be loaded get a line or two that name them. The job goes on, unless it asked for them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use weft_tests::{Run, TempDir, prefix, scratch};

use crate::{check, job};

fn read(name: &str) -> Vec<u8> {
    fs::read(prefix().join(name)).unwrap()
}

fn replaced(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let places: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old.as_bytes())).collect();
    assert!(!places.is_empty(), "{old} is not in the plugin");
    places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
    bytes
}

/// The shm btl under the name "odd", which is opened like it without being asked for.
fn odd() -> Vec<u8> {
    replaced(read("lib/weft/mca_btl_shm.so"), "name = \"shm\"", "name = \"odd\"")
}

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn folder_with(bytes: &[u8]) -> TempDir {
    let folder = scratch();
    fs::write(folder.path().join("odd.so"), bytes).unwrap();
    set_mode(folder.path().join("odd.so"), 0o755);
    set_mode(&folder, 0o755);
    folder
}

fn is_refused(folder: &TempDir, cause: &str) {
    let name = folder.path().to_str().unwrap();
    let warned = job(folder.path(), &[], "core/ring.c").run().success().reports_once(cause).reports(name);
    assert!(warned.stderr.lines().count() <= 2, "{warned}");
    job(folder.path(), &[("btl", "odd")], "core/ring.c").run().failure().reports_once(cause).reports(name);
}

#[test]
fn a_file_that_is_no_plugin() {
    is_refused(&folder_with(b"INPUT(-lc)\n"), "not a 64-bit shared library");
    is_refused(&folder_with(&read("lib/libmpi_abi.so.1")), "it has no manifest");
    check(&folder_with(b"").path().join("odd.so")).run().failure().reports("odd.so: it is not a 64-bit shared library");
}

#[test]
fn a_truncated_file() {
    let whole = odd();
    for len in [100, whole.len() / 2, whole.len() - 1] {
        is_refused(&folder_with(&whole[..len]), "it is truncated");
    }
}

#[test]
fn another_version_of_the_interface() {
    is_refused(&folder_with(&replaced(odd(), "interface = 1", "interface = 2")), "version 2 of the btl interface");
}

#[test]
fn another_layout_than_the_manifest_declares() {
    let folder = folder_with(&replaced(odd(), "framework = \"btl\"", "framework = \"pml\""));
    let refused = job(folder.path(), &[("pml", "odd")], "core/ring.c").run().failure().reports_once("odd.so");
    assert!(
        refused.stderr.contains("another version of the interface") && refused.stderr.lines().count() < 6,
        "{refused}"
    );
}

#[test]
fn a_missing_dependency() {
    is_refused(&folder_with(&replaced(odd(), "libgcc_s.so.1", "libmissing.so")), "libmissing.so");
}

#[test]
fn a_duplicate_name_loses_to_the_earlier_folder() {
    let folder = folder_with(&read("lib/weft/mca_btl_shm.so"));
    let warned = job(folder.path(), &[], "core/ring.c").run().success();
    warned.reports_once("odd.so already provides the btl \"shm\"").reports("lib/weft/mca_btl_shm.so");
}

#[test]
fn what_other_users_can_write() {
    let folder = folder_with(&odd());
    set_mode(&folder, 0o1777);
    is_refused(&folder, "other users can write");
    set_mode(&folder, 0o755);
    set_mode(folder.path().join("odd.so"), 0o666);
    is_refused(&folder, "other users can write");
}

#[test]
fn the_working_directory_is_searched_only_when_it_is_named() {
    let folder = folder_with(&odd());
    let run = |path: &str| job(Path::new(path), &[("btl", "odd")], "core/ring.c").current_dir(&folder).run();
    run(":").failure().reports("no btl component is named \"odd\"");
    run(".").success();
}
