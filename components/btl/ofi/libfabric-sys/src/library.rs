//! Loads libfabric and finds its exported functions at the symbol versions that these declarations describe.

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::os::unix;

use crate::{fi_fabric_attr, fi_info, fid_fabric};

type GetInfo = unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int;

/// libfabric's exported functions.
#[derive(Clone, Copy)]
pub struct Library {
    pub fi_version: unsafe extern "C" fn() -> u32,
    pub fi_strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pub fi_getinfo: GetInfo,
    pub fi_dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub fi_freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fi_fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int,
}

impl Library {
    /// Loads `file` for good: providers leave threads and exit handlers behind, so it is never unloaded.
    ///
    /// # Safety
    /// `file` must be a libfabric, whose initialisers then run.
    pub unsafe fn load(file: &str) -> Result<Self, String> {
        // SAFETY: the caller vouches for the file.
        let handle = unsafe { unix::Library::open(Some(file), unix::RTLD_LAZY | unix::RTLD_LOCAL) };
        let handle = handle.map_err(|error| error.to_string())?.into_raw();
        // SAFETY: each field's type is that of the function at the version named.
        unsafe {
            Ok(Self {
                fi_version: function(handle, c"fi_version", c"FABRIC_1.0")?,
                fi_strerror: function(handle, c"fi_strerror", c"FABRIC_1.0")?,
                fi_getinfo: function(handle, c"fi_getinfo", c"FABRIC_1.3")?,
                fi_dupinfo: function(handle, c"fi_dupinfo", c"FABRIC_1.3")?,
                fi_freeinfo: function(handle, c"fi_freeinfo", c"FABRIC_1.3")?,
                fi_fabric: function(handle, c"fi_fabric", c"FABRIC_1.1")?,
            })
        }
    }
}

/// # Safety
/// `handle` is an open library, and `F` the type of its function `name` at `version`.
unsafe fn function<F>(handle: *mut c_void, name: &CStr, version: &CStr) -> Result<F, String> {
    // SAFETY: the handle is open, and both strings end in a nul.
    let address = unsafe { libc::dlvsym(handle, name.as_ptr(), version.as_ptr()) };
    if address.is_null() {
        return Err(format!("the library has no {name:?} of version {version:?}, which libfabric 1.9 and later have"));
    }
    // SAFETY: `F` is a function pointer of the right type, as the caller promises.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}
