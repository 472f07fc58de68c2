//! Starts programs that were built against another MPI so that they load Weft, and says what such a program will get.

mod explain;
mod program;

use std::ffi::OsString;
use std::path::Path;

pub use explain::explain;

use crate::program::Linkage;

/// The folder of a prefix that holds the audit module, and the faces under every name that they answer to.
pub const FOLDER: &str = "lib/weft/abi";
/// The folder within it for the names that Weft answers to only when nothing else does.
pub const LAST_RESORT: &str = "last-resort";
pub const AUDIT_MODULE: &str = "libweft_audit.so";
/// The file of that name, built from `audit/`.
pub static AUDIT_MODULE_BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libweft_audit.so"));

/// With an audit module, glibc sizes each thread's static storage before it has seen the program's libraries, and
/// then has too little for some, such as jemalloc.
const MORE_THREAD_STORAGE: &str = "glibc.rtld.optional_static_tls=16384";

/// The variables to set, on the host where `command` (a program and its arguments) is about to run in `folder`.
/// `current` gives the value that a variable would have otherwise. Fails if the program cannot be made to load Weft.
pub fn environment(
    prefix: &Path,
    folder: &Path,
    command: &[OsString],
    current: &dyn Fn(&str) -> Option<OsString>,
) -> Result<Vec<(&'static str, OsString)>, String> {
    let module = prefix.join(FOLDER).join(AUDIT_MODULE);
    // The program may come after a tool, as in `valgrind ./solver`.
    let programs = command.iter().filter_map(|word| program::find(word, folder, current("PATH")));
    let linkage = programs.filter_map(|path| Some((program::linkage(&path, prefix)?, path))).next();
    match linkage {
        Some((Linkage::Static, path)) => Err(program::refuse_static(&path)),
        Some((Linkage::Weft, _)) if current("LD_LIBRARY_PATH").is_none_or(|path| !program::has_mpi(&path)) => {
            Ok(Vec::new())
        }
        _ if !module.exists() => Ok(Vec::new()),
        _ => Ok([("LD_AUDIT", module.into_os_string()), ("GLIBC_TUNABLES", MORE_THREAD_STORAGE.into())]
            .map(|(name, item)| (name, prepend(item, current(name))))
            .into()),
    }
}

fn prepend(mut item: OsString, list: Option<OsString>) -> OsString {
    match list.filter(|list| !list.is_empty()) {
        Some(list) if std::env::split_paths(&list).any(|present| present == item) => list,
        Some(list) => {
            item.extend([":".into(), list]);
            item
        }
        None => item,
    }
}

#[cfg(test)]
mod tests {
    use super::prepend;

    #[test]
    fn a_list_keeps_the_users_items_and_gets_ours_once() {
        assert_eq!(prepend("ours".into(), Some("".into())), "ours");
        assert_eq!(prepend("ours".into(), Some("theirs".into())), "ours:theirs");
        assert_eq!(prepend("ours".into(), Some("ours:theirs".into())), "ours:theirs");
    }
}
