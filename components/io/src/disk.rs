//! The system calls on an open file, with errors that name it.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, Mode, OFlags, SeekFrom};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};
use weft_plugin_api::io::Fault;

use crate::Result;

pub struct Disk {
    pub file: File,
    pub path: PathBuf,
    /// The process's limit on a file's size. The kernel answers a write past it with a signal.
    limit: u64,
    /// Whether the next access must take a lock. Without one, an NFS client writes back whole pages, other hosts'
    /// bytes included, and reads from a stale cache.
    needs_lock: Cell<bool>,
}

impl Disk {
    pub fn open(path: &Path, flags: OFlags, permissions: u32) -> Result<Self> {
        let file =
            retry_on_intr(|| rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::from_bits_truncate(permissions)))
                .map_err(|cause| Fault::new(format_args!("open {}", path.display()), cause))?;
        let is_nfs = rustix::fs::fstatfs(&file).is_ok_and(|system| system.f_type == libc::NFS_SUPER_MAGIC);
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        Ok(Self { file: file.into(), path: path.into(), limit, needs_lock: Cell::new(is_nfs) })
    }

    #[cold]
    pub fn fault(&self, verb: &str, cause: impl Into<io::Error>) -> Fault {
        Fault::new(format_args!("{verb} {}", self.path.display()), cause)
    }

    pub fn size(&self) -> Result<u64> {
        rustix::fs::seek(&self.file, SeekFrom::End(0)).map_err(|cause| self.fault("find the size of", cause))
    }

    /// Fills `bytes`, or as much of it as lies before the end of the file.
    pub fn read(&self, bytes: &mut [u8], offset: u64) -> Result<usize> {
        if self.needs_lock.get() && !bytes.is_empty() {
            return self.locked(offset..offset + bytes.len() as u64, false, || self.read(bytes, offset));
        }
        let mut done = 0;
        while done < bytes.len() {
            match retry_on_intr(|| rustix::io::pread(&self.file, &mut bytes[done..], offset + done as u64)) {
                Ok(0) => break,
                Ok(read) => done += read,
                Err(cause) => return Err(self.fault("read", cause)),
            }
        }
        Ok(done)
    }

    fn check_limit(&self, end: u64) -> Result<()> {
        if end > self.limit { Err(self.fault("pass the size limit (ulimit -f) in", Errno::FBIG)) } else { Ok(()) }
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let end = offset + bytes.len() as u64;
        self.check_limit(end)?;
        if self.needs_lock.get() && !bytes.is_empty() {
            return self.locked(offset..end, true, || self.write(bytes, offset));
        }
        self.file.write_all_at(bytes, offset).map_err(|cause| self.fault("write to", cause))
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        self.check_limit(size)?;
        self.file.set_len(size).map_err(|cause| self.fault("set the size of", cause))
    }

    pub fn reserve(&self, size: u64) -> Result<()> {
        self.check_limit(size)?;
        match retry_on_intr(|| rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, size)) {
            Err(Errno::OPNOTSUPP) => {
                let zeros = vec![0; 1 << 20];
                let mut starts = (self.size()?..size).step_by(zeros.len());
                starts.try_for_each(|start| self.write(&zeros[..zeros.len().min((size - start) as usize)], start))
            }
            outcome => outcome.map_err(|cause| self.fault("reserve space for", cause)),
        }
    }

    pub fn sync(&self) -> Result<()> {
        match retry_on_intr(|| rustix::fs::fsync(&self.file)) {
            // A device such as /dev/null has nothing to flush.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(cause) => Err(self.fault("flush", cause)),
        }
    }

    /// Runs `work` under a lock on some bytes, which also makes a network file system's caches coherent for them.
    pub fn locked<T>(&self, bytes: Range<u64>, exclusive: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let set = |kind: i32| {
            let (l_start, l_len) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
            let lock = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
            // SAFETY: the descriptor is open, and this command reads one `flock`.
            retry_on_intr(|| match unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } {
                -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
                _ => Ok(()),
            })
            .map_err(|cause| self.fault("lock", cause))
        };
        set(if exclusive { libc::F_WRLCK } else { libc::F_RDLCK })?;
        let needs_lock = self.needs_lock.replace(false);
        let outcome = work();
        self.needs_lock.set(needs_lock);
        set(libc::F_UNLCK).and(outcome)
    }

    /// A network file system may report a failed write only here.
    pub fn close(self) -> Result<()> {
        // SAFETY: the descriptor was just taken from its owner.
        unsafe { rustix::io::try_close(self.file.into_raw_fd()) }
            .map_err(|cause| Fault::new(format_args!("close {}", self.path.display()), cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_locks_are_needed_a_write_waits_for_another_holder_and_keeps_an_outer_lock() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let open = || Disk { needs_lock: Cell::new(true), ..Disk::open(file.path(), OFlags::RDWR, 0).unwrap() };
        let (holder, other) = (open(), open());
        let writer = holder.locked(0..4, true, || {
            holder.write(b"held", 0)?;
            let writer = std::thread::spawn(move || other.write(b"last", 0).unwrap());
            std::thread::sleep(std::time::Duration::from_millis(20));
            holder.write(b"held", 0).map(|()| writer)
        });
        writer.unwrap().join().unwrap();
        assert_eq!(std::fs::read(file.path()).unwrap(), b"last");
    }
}
