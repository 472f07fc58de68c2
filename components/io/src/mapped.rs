//! Access through mappings, which needs no system call for each block and no lock on the file.
//!
//! A page that cannot be had raises `SIGBUS` when it is touched. So pages are first asked for with `madvise`, which
//! fails instead, and the access then takes the plain path, whose error names the cause.

use std::ops::Range;

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::StatFs;

use crate::Result;
use crate::direct::Part;
use crate::disk::Disk;
use crate::ranges::Ranges;

const MOST_WINDOWS: usize = 4;
/// Fewer blocks cost less as system calls than their pages cost to map.
const FEWEST_BLOCKS: u64 = 8;
/// No system's pages are smaller.
const PAGE: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Policy {
    pub window: u64,
    pub small_block: u64,
    pub largest_gap: u64,
}

/// How long a page that was granted keeps its room on the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    /// The file system writes in place.
    Lasting,
    /// A reflinked copy can make its blocks shared at any time, or it hides another file system.
    Brief,
}

impl Backing {
    /// `None` for a file system that is not known to be local and to write in place.
    pub fn of(system: &StatFs) -> Option<Self> {
        match system.f_type {
            libc::EXT4_SUPER_MAGIC | libc::TMPFS_MAGIC => Some(Self::Lasting),
            libc::XFS_SUPER_MAGIC | libc::OVERLAYFS_SUPER_MAGIC => Some(Self::Brief),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Pages {
    /// Accessed in any way.
    seen: Ranges,
    granted: Ranges,
}

#[derive(Default)]
struct Window {
    start: u64,
    mapping: Option<MmapRaw>,
    /// For reading and for writing.
    pages: [Pages; 2],
}

pub struct Mapper {
    policy: Policy,
    writable: bool,
    /// Asked for at the first need.
    backing: Option<Option<Backing>>,
    /// The size that the file had when it was last asked for.
    size: u64,
    /// Oldest first.
    windows: Vec<Window>,
}

impl Mapper {
    pub fn new(policy: Policy, writable: bool) -> Self {
        Self { policy, writable, backing: None, size: 0, windows: Vec::new() }
    }

    /// Drops what is known of the file's pages, since its size changed or others may have changed it.
    pub fn forget(&mut self) {
        self.windows.clear();
        self.size = 0;
    }

    /// Moves an ascending part, each piece in the faster way.
    pub fn transfer(&mut self, disk: &Disk, part: Part<'_>) -> Result<u64> {
        part.by_window(self.policy.window, |piece, span| match self.image(disk, piece, span)? {
            Some(image) => {
                // SAFETY: the piece ascends, so it lies within its span, whose pages were granted and are in the file.
                unsafe { piece.copy(image) };
                Ok(piece.len())
            }
            None => piece.directly(disk),
        })
    }

    fn window(&mut self, start: u64) -> usize {
        self.windows.iter().position(|window| window.start == start).unwrap_or_else(|| {
            if self.windows.len() == MOST_WINDOWS {
                self.windows.remove(0);
            }
            self.windows.push(Window { start, ..Window::default() });
            self.windows.len() - 1
        })
    }

    /// The address at which offset 0 of the file would lie, if the piece should go through a mapping and can.
    fn image(&mut self, disk: &Disk, piece: Part<'_>, span: Range<u64>) -> Result<Option<*mut u8>> {
        let (policy, blocks) = (self.policy, piece.blocks());
        if span.end - span.start - piece.len() > blocks.saturating_mul(policy.largest_gap) {
            return Ok(None);
        }
        let number = self.window(span.start & !(policy.window - 1));
        let Window { start, mapping, pages } = &mut self.windows[number];
        let Pages { seen, granted } = &mut pages[usize::from(piece.writes)];
        let wanted = span.start / PAGE..span.end.div_ceil(PAGE);
        let is_granted = granted.covers(&wanted);
        let is_small = blocks >= FEWEST_BLOCKS && piece.len() <= blocks.saturating_mul(policy.small_block);
        if !is_granted && !is_small && !seen.covers(&wanted) {
            seen.insert(wanted);
            return Ok(None);
        }
        let find_backing = || rustix::fs::fstatfs(&disk.file).ok().as_ref().and_then(Backing::of);
        let Some(backing) = *self.backing.get_or_insert_with(find_backing) else { return Ok(None) };
        let size = disk.size()?;
        if size < std::mem::replace(&mut self.size, size) {
            self.forget();
            return Ok(None);
        }
        if size < span.end {
            if !(piece.writes && is_small) {
                return Ok(None);
            }
            // Unlike setting the size, writing the last byte cannot cut off what another rank has added meanwhile.
            piece.slice(piece.len() - 1..piece.len()).by_block(disk)?;
        }
        if mapping.is_none() {
            let mut options = MmapOptions::new();
            options.offset(*start).len(policy.window as usize);
            *mapping =
                if self.writable { options.map_raw(&disk.file) } else { options.map_raw_read_only(&disk.file) }.ok();
        }
        let Some(mapping) = mapping else { return Ok(None) };
        if !is_granted {
            let advice = if piece.writes { Advice::PopulateWrite } else { Advice::PopulateRead };
            if let Err(cause) =
                mapping.advise_range(advice, (span.start - *start) as usize, (span.end - span.start) as usize)
            {
                tracing::debug!("no pages for bytes {span:?} of {}: {cause}", disk.path.display());
                return Ok(None);
            }
            if backing == Backing::Lasting {
                granted.insert(wanted);
            }
        }
        Ok(Some(mapping.as_mut_ptr().wrapping_sub(*start as usize)))
    }
}
