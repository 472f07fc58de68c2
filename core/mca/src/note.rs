//! Reads a plugin's manifest out of its ELF note, without loading the file or trusting it.

use std::fs::File;

use object::elf::{FileHeader64, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

use crate::{Error, Result};

const OWNER: &[u8] = b"Weft";
const MANIFEST: u32 = 1;

/// Also checks that the file is whole: the loader would map the missing part, and end in SIGBUS.
pub(crate) fn read_manifest(file: File, length: u64) -> Result<String> {
    let data = &ReadCache::new(file);
    let foreign = |_| Error::new("it is not a 64-bit shared library");
    let truncated = || Error::new(format!("it is truncated, at {length} bytes"));
    let header = FileHeader64::<Endianness>::parse(data).map_err(foreign)?;
    let endian = header.endian().map_err(foreign)?;
    let segments = header.program_headers(endian, data).map_err(|_| truncated())?;

    let sections = u64::from(header.e_shnum(endian)) * u64::from(header.e_shentsize(endian));
    let loaded = segments.iter().filter(|segment| segment.p_type(endian) == PT_LOAD);
    let mut ranges = loaded.map(|segment| segment.file_range(endian)).chain([(header.e_shoff(endian), sections)]);
    if ranges.any(|(offset, size)| offset.saturating_add(size) > length) {
        return Err(truncated());
    }

    for mut notes in segments.iter().filter_map(|segment| segment.notes(endian, data).ok().flatten()) {
        while let Ok(Some(note)) = notes.next() {
            if note.name() == OWNER && note.n_type(endian).0 == MANIFEST {
                return Ok(String::from_utf8_lossy(note.desc()).trim_end_matches('\0').to_owned());
            }
        }
    }
    Err(Error::new("it is not a Weft plugin: it has no manifest"))
}
