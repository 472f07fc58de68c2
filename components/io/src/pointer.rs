//! The shared file pointer: a word of shared memory on one host, and a small locked file across hosts.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::OFlags;
use weft_plugin_api::Region;
use weft_plugin_api::io::Opening;

use crate::disk::Disk;
use crate::{Result, folder_of};

pub enum SharedPointer {
    InMemory(Region),
    InFile(SideFile),
}

/// Holds a generation and a value. A value of an older generation stands for `start`, so setting the pointer needs
/// no file, and a program that never moves it makes none.
pub struct SideFile {
    path: PathBuf,
    disk: Option<Disk>,
    generation: u64,
    start: u64,
}

fn word(region: &Region) -> &AtomicU64 {
    // SAFETY: the core keeps these aligned bytes mapped while the file is open, and only this word is used in them.
    unsafe { AtomicU64::from_ptr(region.as_ptr().cast()) }
}

impl SharedPointer {
    pub fn new(opening: &Opening<'_>, path: &Path) -> Self {
        opening.common.into_option().map(Self::InMemory).unwrap_or_else(|| {
            let path = folder_of(path).join(format!(".weft-pointer-{:016x}", opening.id));
            // The program may change its folder before it first uses the pointer.
            let path = std::path::absolute(&path).unwrap_or(path);
            Self::InFile(SideFile { path, disk: None, generation: 1, start: 0 })
        })
    }

    pub fn advance(&mut self, by: u64) -> Result<u64> {
        match self {
            Self::InMemory(region) => Ok(word(region).fetch_add(by, Ordering::SeqCst)),
            Self::InFile(side) => side.advance(by),
        }
    }

    pub fn set(&mut self, value: u64) {
        match self {
            Self::InMemory(region) => word(region).store(value, Ordering::SeqCst),
            Self::InFile(side) => (side.generation, side.start) = (side.generation + 1, value),
        }
    }

    /// Each rank that used the file removes it, so all but one find it gone.
    pub fn close(&mut self) {
        if let Self::InFile(side) = self
            && side.disk.take().is_some()
        {
            let _ = std::fs::remove_file(&side.path);
        }
    }
}

impl SideFile {
    fn advance(&mut self, by: u64) -> Result<u64> {
        let disk = match &mut self.disk {
            Some(disk) => disk,
            none => none.insert(Disk::open(&self.path, OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW, 0o600)?),
        };
        disk.locked(0..16, true, || {
            let mut words = [[0; 8]; 2];
            disk.read(words.as_flattened_mut(), 0)?;
            let [generation, stored] = words.map(u64::from_le_bytes);
            let before = if generation == self.generation { stored } else { self.start };
            disk.write([self.generation, before.wrapping_add(by)].map(u64::to_le_bytes).as_flattened(), 0)?;
            Ok(before)
        })
    }
}
