//! Finds the installation that this code was loaded from, wherever it has been moved.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Where a prefix keeps its plugins.
pub(crate) const PLUGINS: &str = "lib/weft";

/// The nearest folder above this library or executable that holds `lib/weft`.
pub fn prefix() -> Option<&'static Path> {
    static PREFIX: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || own_file()?.ancestors().skip(2).find(|folder| folder.join(PLUGINS).is_dir()).map(Path::to_owned);
    PREFIX.get_or_init(find).as_deref()
}

fn own_file() -> Option<PathBuf> {
    let (base, path) = object_at(own_file as *const libc::c_void)?;
    // SAFETY: getauxval has no preconditions.
    let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    // For the executable, the loader knows only argv[0].
    if object_at(program_headers as *const libc::c_void).is_some_and(|(program, _)| program == base) {
        std::env::current_exe().ok()
    } else {
        path.canonicalize().ok()
    }
}

/// The base address and the path of the loaded file that holds `address`.
fn object_at(address: *const libc::c_void) -> Option<(usize, PathBuf)> {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr only compares `address`. When it succeeds it has filled `found`, whose file name is a C string
    // that lives while the file stays loaded.
    unsafe {
        (libc::dladdr(address, found.as_mut_ptr()) != 0).then(|| {
            let found = found.assume_init();
            (found.dli_fbase.addr(), OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
        })
    }
}
