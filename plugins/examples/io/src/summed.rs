//! A file, and beside it eight bytes of checksum for each of its blocks. A zero there means that nothing is known.

use std::fs::{self, File};
use std::io::{Error, ErrorKind, Read, Result, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use weft_plugin_api::io::Opening;

pub const BLOCK: usize = 4096;

pub struct Summed {
    pub data: File,
    /// Absent for a file that is only read, and that was written without this plugin.
    sums: Option<File>,
}

/// FNV-1a, without the zeros at the end, so that a block's sum stays right when the file grows.
fn checksum(block: &[u8]) -> u64 {
    let used = block.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    block[..used].iter().fold(0xcbf2_9ce4_8422_2325, |sum, &byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

pub fn locked<T>(file: &File, exclusive: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if exclusive { file.lock() } else { file.lock_shared() }?;
    let result = work();
    file.unlock().and(result)
}

fn absent_as_none<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    absent_as_none(fs::remove_file(path)).map(drop)
}

pub fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).and_then(|()| remove_if_present(&path.with_added_extension("sums")))
}

impl Summed {
    pub fn open(path: &Path, opening: &Opening<'_>) -> Result<Self> {
        let mut options = File::options();
        options.read(true).write(opening.writes);
        let data = options.clone().create(opening.creates).create_new(opening.exclusive).open(path)?;
        let sums = absent_as_none(options.create(opening.writes).open(path.with_added_extension("sums")))?;
        let file = Self { data, sums };
        if opening.creates {
            // An empty file does not inherit the sums of one that had its name before.
            locked(&file.data, true, || if file.len()? == 0 { file.set_len(0) } else { Ok(()) })?;
        }
        Ok(file)
    }

    pub fn len(&self) -> Result<u64> {
        Ok(self.data.metadata()?.len())
    }

    /// A block, checked. It is short at the end of the file.
    pub fn read(&self, index: u64) -> Result<Vec<u8>> {
        let (mut block, mut sum) = (Vec::with_capacity(BLOCK), [0; 8]);
        (&self.data).seek(SeekFrom::Start(index * BLOCK as u64))?;
        (&self.data).take(BLOCK as u64).read_to_end(&mut block)?;
        self.sums.as_ref().map(|sums| sums.read_at(&mut sum, index * 8)).transpose()?;
        if sum != [0; 8] && sum != checksum(&block).to_le_bytes() {
            return Err(Error::other(format!(
                "the block at byte {} does not match its checksum",
                index * BLOCK as u64
            )));
        }
        Ok(block)
    }

    pub fn write(&self, index: u64, block: &[u8]) -> Result<()> {
        self.data.write_all_at(block, index * BLOCK as u64)?;
        self.sums.iter().try_for_each(|sums| sums.write_all_at(&checksum(block).to_le_bytes(), index * 8))
    }

    pub fn set_len(&self, len: u64) -> Result<()> {
        let (last, kept) = (len / BLOCK as u64, len as usize % BLOCK);
        if kept > 0 {
            let mut block = self.read(last)?;
            block.resize(kept, 0);
            self.write(last, &block)?;
        }
        self.sums.iter().try_for_each(|sums| sums.set_len(len.div_ceil(BLOCK as u64) * 8))?;
        self.data.set_len(len)
    }

    pub fn sync(&self) -> Result<()> {
        self.sums.iter().chain([&self.data]).try_for_each(File::sync_data)
    }
}
