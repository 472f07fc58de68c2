//! Finds the installation that this code was loaded from, wherever it has been moved.

use std::ffi::OsStr;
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

/// Asks the kernel, since the loader keeps the name that was searched for even where an audit module gave another file.
fn own_file() -> Option<PathBuf> {
    let address = own_file as *const () as usize;
    let mappings = std::fs::read("/proc/self/maps").ok()?;
    mappings.split(|&byte| byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let (start, end) = str::from_utf8(fields).ok()?.split(' ').next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}
