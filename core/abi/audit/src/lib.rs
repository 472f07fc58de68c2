//! An `LD_AUDIT` module (see rtld-audit(7)) that gives a program Weft's library whenever it asks for another MPI's.
//!
//! The dynamic linker consults it before any `RPATH`, for indirect needs and for `dlopen` too. It lies in one folder
//! with the faces, which holds a link for each name that Weft answers to.

use std::ffi::{CStr, CString, OsStr, c_char, c_uint};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The stages of a search: the name as it was asked for, and at last each of the system's folders.
const AS_ASKED: c_uint = 0x01;
const SYSTEM_FOLDER: c_uint = 0x40;

/// Holds the names that Weft answers to only when nothing else does.
const LAST_RESORT: &str = "last-resort";

#[unsafe(no_mangle)]
pub extern "C" fn la_version(_: c_uint) -> c_uint {
    1
}

/// # Safety
/// `name` is a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, stage: c_uint) -> *const c_char {
    // SAFETY: as the caller promises.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    match replacement(path, stage).and_then(|path| CString::new(path.into_os_string().into_vec()).ok()) {
        // The linker may keep the string.
        Some(path) => path.into_raw(),
        None => name,
    }
}

fn replacement(path: &Path, stage: c_uint) -> Option<PathBuf> {
    let name = path.file_name()?.to_str().filter(|name| name.starts_with("libmpi"))?;
    let folder = own_folder()?;
    let existing = |path: PathBuf| path.exists().then_some(path);
    let is_bare_name = stage == AS_ASKED && path.as_os_str() == name;
    // A link such as libmpi.so says which family is meant only through its target.
    let target = if is_bare_name { None } else { path.canonicalize().ok() };
    let target_name = target.as_deref().and_then(Path::file_name).and_then(OsStr::to_str);
    if let Some(face) = [name].into_iter().chain(target_name).find_map(|name| existing(folder.join(soname(name)?))) {
        return Some(face);
    }
    if let Some(found) = &target
        && soname(target_name?).is_some_and(|name| name.starts_with("libmpi.so.") || name.starts_with("libmpich.so."))
    {
        eprintln!(
            "weft: the program loads {}, an MPI whose ABI Weft does not have, so its ranks would not meet\n  \
             rebuild it with Weft's mpicc, or start it with that MPI's launcher",
            found.display()
        );
        // SAFETY: ends the process, without the destructors of libraries that are only half loaded.
        unsafe { libc::_exit(1) }
    }
    existing(folder.join(LAST_RESORT).join(name)).filter(|_| stage == SYSTEM_FOLDER && target.is_none())
}

/// `libmpi.so.40` for `libmpi.so.40.30.4`.
fn soname(file: &str) -> Option<&str> {
    let (_, version) = file.split_once(".so.")?;
    Some(&file[..file.len() - version.len() + version.find('.').unwrap_or(version.len())])
}

fn own_folder() -> Option<&'static Path> {
    // SAFETY: dladdr fills in the structure, and the name of this module lasts as long as the module does.
    let file = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(own_folder as *const libc::c_void, &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))
    };
    Path::new(OsStr::from_bytes(file?.to_bytes())).parent()
}
