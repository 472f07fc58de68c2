//! Reads how an executable comes by its MPI.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, FileHeader64, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{Dyn, FileHeader, SectionHeader, Sym};
use object::{Endianness, ReadCache};
use weft_bindgen::family::Family;

pub enum Linkage {
    /// It was built by this prefix's wrappers, and finds Weft by itself.
    Weft,
    /// It names some other MPI library.
    Other,
    /// It has another MPI inside it.
    Static,
}

/// The executable that a word of a command names, if any.
pub fn find(word: &OsStr, folder: &Path, search_path: Option<OsString>) -> Option<PathBuf> {
    let is_executable =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let search_path = search_path.filter(|_| !word.as_bytes().contains(&b'/'));
    let folders = search_path.iter().flat_map(std::env::split_paths).chain([PathBuf::new()]);
    folders.map(|entry| folder.join(entry).join(word)).find(is_executable)
}

/// `None` for a script, and for a program that does not itself name an MPI.
pub fn linkage(path: &Path, prefix: &Path) -> Option<Linkage> {
    let data = &ReadCache::new(File::open(path).ok()?);
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let (mut needs, mut folders) = (Vec::new(), Vec::new());
    if let Some((entries, names)) = sections.dynamic(endian, data).ok()? {
        let names = sections.strings(endian, data, names).ok()?;
        for entry in entries {
            let text = || entry.string(endian, names).ok().map(OsStr::from_bytes);
            match entry.tag(endian) {
                DT_NEEDED => needs.push(text()?),
                DT_RPATH | DT_RUNPATH => folders.extend(std::env::split_paths(text()?)),
                _ => {}
            }
        }
    }
    let standard = Family::Standard.sonames()[0];
    if needs.iter().any(|name| *name == standard) {
        let found = folders.iter().find_map(|folder| folder.join(standard).canonicalize().ok());
        let is_ours = found.is_some() && found == prefix.join("lib").join(standard).canonicalize().ok();
        return Some(if is_ours { Linkage::Weft } else { Linkage::Other });
    }
    if needs.iter().any(|name| name.as_bytes().starts_with(b"libmpi")) {
        return Some(Linkage::Other);
    }
    // A tool or a serial stub defines MPI_Init too, but only a whole MPI defines the name behind it.
    let defines_mpi = |kind| {
        let symbols = sections.symbols(endian, data, kind).ok()?;
        let names = sections.section(symbols.string_section()).ok()?.data(endian, data).ok()?;
        let is_init = |start: u32| names.get(start as usize..).is_some_and(|name| name.starts_with(b"PMPI_Init\0"));
        symbols.iter().find(|symbol| is_init(symbol.st_name(endian)) && !symbol.is_undefined(endian))
    };
    defines_mpi(SHT_DYNSYM).or_else(|| defines_mpi(SHT_SYMTAB)).map(|_| Linkage::Static)
}

/// Whether a list of folders could give a program of the standard ABI some other library.
pub fn has_mpi(folders: &OsStr) -> bool {
    std::env::split_paths(folders).any(|folder| folder.join(Family::Standard.sonames()[0]).exists())
}

pub fn refuse_static(path: &Path) -> String {
    format!(
        "{} has another MPI linked into it statically, so it cannot load Weft\n  \
         rebuild it with Weft's mpicc, or start it with that MPI's launcher",
        path.display()
    )
}
