//! An `LD_AUDIT` module (see rtld-audit(7)) that gives a program Weft's library whenever it asks for another MPI's.
//!
//! The dynamic linker consults it before any `RPATH`, for indirect needs and for `dlopen` too. It lies in one folder
//! with the faces, which holds a link for each name that Weft answers to. It links nothing, because it would get a
//! second copy of the C library, which slows every start and blinds valgrind.
#![no_std]
#![no_builtins]

mod system;

use core::ffi::{CStr, c_char, c_uint};

use system::Path;

/// The stages of a search: the name as it was asked for, and at last each of the system's folders.
const AS_ASKED: c_uint = 0x01;
const SYSTEM_FOLDER: c_uint = 0x40;

const OWN_NAME: &[u8] = b"libweft_audit.so";
/// Holds the names that Weft answers to only when nothing else does.
const LAST_RESORT: &[u8] = b"last-resort/";
const MOST_LINKS: usize = 8;

// The linker calls this module under its own lock, and copies an answer before it asks again.
static mut FOLDER: Path = Path::EMPTY;
static mut ANSWER: Path = Path::EMPTY;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: unsafe extern "C" fn(i32, usize, *const *const c_char) = find_own_folder;

unsafe extern "C" fn find_own_folder(_argc: i32, _argv: usize, environment: *const *const c_char) {
    // SAFETY: glibc gives a constructor the environment, a list of strings that ends with a null pointer.
    let variables = (0..).map(|index| unsafe { environment.add(index).read() }).take_while(|entry| !entry.is_null());
    // SAFETY: likewise.
    let lists = variables.filter_map(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes().strip_prefix(b"LD_AUDIT="));
    let folder =
        lists.flat_map(|list| list.split(|&byte| byte == b':')).find_map(|module| module.strip_suffix(OWN_NAME));
    if let Some(folder) = folder.and_then(|folder| Path::join(&[folder])) {
        // SAFETY: nothing else runs yet.
        unsafe { FOLDER = folder };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn la_version(_: c_uint) -> c_uint {
    1
}

/// # Safety
/// Only the dynamic linker calls it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, stage: c_uint) -> *const c_char {
    let (folder, answer) = (&raw const FOLDER, &raw mut ANSWER);
    // SAFETY: `name` is a string, and the linker's lock guards the statics.
    unsafe {
        match replacement((*folder).bytes(), CStr::from_ptr(name).to_bytes(), stage) {
            Some(path) => {
                answer.write(path);
                (*answer).bytes().as_ptr().cast()
            }
            None => name,
        }
    }
}

fn replacement(folder: &[u8], asked: &[u8], stage: c_uint) -> Option<Path> {
    let (_, name) = split(asked);
    if !name.starts_with(b"libmpi") || folder.is_empty() {
        return None;
    }
    let face = |file| Path::join(&[folder, soname(file)?]).filter(Path::exists);
    let mut path = Path::join(&[asked])?;
    if let Some(face) = face(name) {
        return Some(face);
    } else if stage == AS_ASKED && name == asked {
        return None;
    } else if !path.exists() {
        return Path::join(&[folder, LAST_RESORT, name]).filter(|path| stage == SYSTEM_FOLDER && path.exists());
    }
    // A link such as libmpi.so says which family is meant only through its target.
    for _ in 0..MOST_LINKS {
        let Some(target) = path.link_target() else { break };
        let base = if target.bytes().starts_with(b"/") { &[] } else { split(path.bytes()).0 };
        path = Path::join(&[base, target.bytes()])?;
    }
    let (_, file) = split(path.bytes());
    let face = Path::join(&[folder, soname(file)?]).filter(Path::exists);
    if face.is_none() && (file.starts_with(b"libmpi.so.") || file.starts_with(b"libmpich.so.")) {
        let why = b", an MPI whose ABI Weft does not have, so its ranks would not meet\n  \
                    rebuild it with Weft's mpicc, or start it with that MPI's launcher\n";
        system::fail(Path::join(&[b"weft: the program loads ", path.bytes(), why])?.bytes());
    }
    face
}

/// The folder with its last slash, and the file's name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

/// `libmpi.so.40` for `libmpi.so.40.30.4`.
fn soname(file: &[u8]) -> Option<&[u8]> {
    let version = file.windows(4).position(|part| part == b".so.")? + 4;
    file.get(..version + file[version..].iter().take_while(|byte| byte.is_ascii_digit()).count())
}
