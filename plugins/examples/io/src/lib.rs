//! A file layer that keeps a checksum of each block beside the file, and so notices corruption when it reads.

mod summed;

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use weft_plugin_api::io::{Access, Fault, File, FileV1, Hints, Io, IoResult, Opening, Parcels, Step, file_v1};
use weft_plugin_api::{RSlice, Run, export_plugin};

use crate::summed::{BLOCK, Summed, locked};

export_plugin!(io, include_str!("manifest.toml"), |_, _| Ok(Checksums));

struct Checksums;

fn path_of(bytes: RSlice<'_, u8>) -> &Path {
    Path::new(OsStr::from_bytes(bytes.into()))
}

fn attempt<T>(action: &str, path: &Path, work: impl FnOnce() -> io::Result<T>) -> IoResult<T> {
    work().map_err(|cause| Fault::new(format_args!("{action} {}", path.display()), cause)).into()
}

impl Io for Checksums {
    fn suits(&self, _path: RSlice<'_, u8>, _one_host: bool) -> bool {
        true
    }

    fn open(&self, opening: &Opening<'_>) -> IoResult<FileV1> {
        attempt("open", path_of(opening.path), || {
            let path = std::path::absolute(path_of(opening.path))?;
            let pointer = Pointer { path: path.with_added_extension(opening.id.to_string()), generation: 1, start: 0 };
            Ok(file_v1(OpenFile { summed: Summed::open(&path, opening)?, path, pointer }))
        })
    }

    fn delete(&self, path: RSlice<'_, u8>) -> IoResult<()> {
        attempt("delete", path_of(path), || summed::delete(path_of(path)))
    }
}

/// The shared pointer is in a file, with the generation that it belongs to. Setting it starts a new generation.
struct Pointer {
    path: PathBuf,
    generation: u64,
    start: u64,
}

impl Pointer {
    fn advance(&self, by: u64) -> io::Result<u64> {
        let file = fs::File::options().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        locked(&file, true, || {
            let mut words = [[0; 8]; 2];
            file.read_at(words.as_flattened_mut(), 0)?;
            let [generation, value] = words.map(u64::from_le_bytes);
            let before = if generation == self.generation { value } else { self.start };
            file.write_all_at([self.generation, before + by].map(u64::to_le_bytes).as_flattened(), 0)?;
            Ok(before)
        })
    }
}

struct OpenFile {
    path: PathBuf,
    summed: Summed,
    pointer: Pointer,
}

impl OpenFile {
    /// Walks the view in pieces that stay within one block, until the data or the file ends.
    fn transfer(&self, Access { data, view, position, writes, .. }: &Access) -> io::Result<u64> {
        let mut moved = 0;
        while let [run] = view.runs(position + moved as u64, (data.len() - moved) as u64, &mut [Run::default()]) {
            let (index, at) = (run.offset as u64 / BLOCK as u64, run.offset as usize % BLOCK);
            let wanted = (run.len as usize).min(BLOCK - at);
            let mut block = self.summed.read(index)?;
            if *writes {
                block.resize(block.len().max(at + wanted), 0);
                data.pack(moved, &mut block[at..at + wanted]);
                self.summed.write(index, &block)?;
            }
            let piece = &block[at.min(block.len())..(at + wanted).min(block.len())];
            if !writes {
                data.unpack(moved, piece);
            }
            moved += piece.len();
            if piece.len() < wanted {
                break;
            }
        }
        Ok(moved as u64)
    }
}

impl File for OpenFile {
    /// One lock covers the file, so every access is atomic.
    fn access(&mut self, access: &Access) -> IoResult<u64> {
        attempt("access", &self.path, || locked(&self.summed.data, access.writes, || self.transfer(access)))
    }

    /// Each rank moves its own data.
    fn step(&mut self, access: &Access, _received: Parcels) -> Step {
        Step::Done(self.access(access))
    }

    fn size(&mut self) -> IoResult<u64> {
        attempt("measure", &self.path, || self.summed.len())
    }

    fn resize(&mut self, size: u64, reserve: bool) -> IoResult<()> {
        let resize = || self.summed.set_len(if reserve { size.max(self.summed.len()?) } else { size });
        attempt("resize", &self.path, || locked(&self.summed.data, true, resize))
    }

    fn sync(&mut self) -> IoResult<()> {
        attempt("sync", &self.path, || self.summed.sync())
    }

    fn advance_shared(&mut self, by: u64) -> IoResult<u64> {
        attempt("move the shared pointer of", &self.path, || self.pointer.advance(by))
    }

    fn set_shared(&mut self, value: u64) {
        (self.pointer.generation, self.pointer.start) = (self.pointer.generation + 1, value);
    }

    fn set_hints(&mut self, _hints: &Hints) {}

    fn hints(&self) -> Hints {
        Hints::new()
    }

    fn close(&mut self) -> IoResult<()> {
        attempt("close", &self.path, || summed::remove_if_present(&self.pointer.path))
    }
}
