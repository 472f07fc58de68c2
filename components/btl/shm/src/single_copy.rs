//! Copies straight between two processes' private memory, where the kernel allows it.

use std::io;

use weft_plugin_api::Region;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A value at a known place. Reading it back proves both the permission and that the pid means the same process.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Landmark {
    pid: u64,
    address: u64,
    value: u64,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

impl Landmark {
    pub fn at(value: &u64) -> Self {
        Self { pid: std::process::id().into(), address: std::ptr::from_ref(value) as u64, value: *value }
    }

    pub fn is_visible(&self) -> bool {
        let mut seen = 0_u64;
        // SAFETY: the region is `seen`, which outlives the copy.
        let into = unsafe { Region::new(seen.as_mut_bytes().as_mut_ptr(), size_of::<u64>()) };
        self.copy(Direction::Read, into, self.address).is_ok() && seen == self.value
    }

    pub fn copy(&self, direction: Direction, local: Region, remote: u64) -> io::Result<()> {
        let call = match direction {
            Direction::Read => libc::process_vm_readv,
            Direction::Write => libc::process_vm_writev,
        };
        let mut done = 0;
        // One call moves at most 2 GiB.
        while done < local.len() {
            let iov_len = local.len() - done;
            let here = libc::iovec { iov_base: local.as_ptr().wrapping_add(done).cast(), iov_len };
            let there = libc::iovec { iov_base: (remote + done as u64) as *mut _, iov_len };
            // SAFETY: the local side lies in a valid region, and the kernel checks the other.
            let copied = unsafe { call(self.pid as libc::pid_t, &here, 1, &there, 1, 0) };
            done += usize::try_from(copied).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }
}
