//! A part of an access, and how it moves by plain reads and writes.

use std::ops::Range;

use weft_plugin_api::io::View;
use weft_plugin_api::{Layout, ROption, Region, Run};

use crate::Result;
use crate::disk::Disk;

/// Blocks that are at most this far apart on average are read together with their gaps.
const SIEVED_GAP: u64 = 16 << 10;
/// How much is read at a time then.
const SIEVE: u64 = 1 << 20;

/// Contiguous memory, and the bytes of a view that it goes to or comes from. It is not empty.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub view: &'a View,
    pub position: u64,
    pub memory: Region,
    pub writes: bool,
}

/// Visits the runs of some positions of a view in their order, until `visit` says false.
pub fn each_run(view: &View, mut positions: Range<u64>, mut visit: impl FnMut(Run) -> Result<bool>) -> Result<()> {
    let mut runs = [Run::default(); 32];
    while let listed @ [_, ..] = view.runs(positions.start, positions.end - positions.start, &mut runs) {
        for &run in listed {
            positions.start += run.len * run.count;
            if !visit(run)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The bytes of the file that each block of a run covers.
pub fn blocks(run: Run) -> impl Iterator<Item = Range<u64>> {
    (0..run.count as i64).map(move |number| (run.offset + number * run.stride) as u64).map(move |at| at..at + run.len)
}

/// The bytes of the file between the first and the last of some ascending positions.
pub fn span(view: &View, positions: Range<u64>) -> Range<u64> {
    view.offset_of(positions.start)..view.offset_of(positions.end - 1) + 1
}

impl Part<'_> {
    pub fn len(&self) -> u64 {
        self.memory.len() as u64
    }

    fn positions(&self) -> Range<u64> {
        self.position..self.position + self.len()
    }

    /// `bytes` count from its start.
    pub fn slice(&self, bytes: Range<u64>) -> Self {
        let memory = self.memory.part(bytes.start as usize, (bytes.end - bytes.start) as usize);
        Self { position: self.position + bytes.start, memory: memory.expect("a slice lies within its part"), ..*self }
    }

    /// About how many blocks it has in the file, judged by the first few.
    pub fn blocks(&self) -> u64 {
        if self.view.layout.is_none() {
            return 1;
        }
        let mut runs = [Run::default(); 16];
        let runs = self.view.runs(self.position, self.len(), &mut runs);
        let (blocks, bytes) = runs.iter().fold((0, 0), |sum, run| (sum.0 + run.count, sum.1 + run.count * run.len));
        self.len() / (bytes / blocks)
    }

    /// Cuts an ascending part where it crosses a multiple of `window`, a power of two, in the file. `visit` gets each
    /// piece with its span and says how many bytes it moved; this gives their sum, up to the first short one.
    pub fn by_window(&self, window: u64, mut visit: impl FnMut(Self, Range<u64>) -> Result<u64>) -> Result<u64> {
        let Range { start: mut position, end } = self.positions();
        while position < end {
            let stop = self.view.position_of((self.view.offset_of(position) | (window - 1)) + 1, position..end);
            position +=
                visit(self.slice(position - self.position..stop - self.position), span(self.view, position..stop))?;
            if position < stop {
                break;
            }
        }
        Ok(position - self.position)
    }

    /// Moves the data to or from an image of the file in memory.
    ///
    /// # Safety
    /// The byte at each offset of the part lies that far from `image`, and is valid there.
    pub unsafe fn copy(&self, image: *mut u8) {
        let (base, position) = (image.wrapping_offset(self.view.displacement as isize), self.position as usize);
        let (memory, len) = (self.memory.as_ptr(), self.memory.len());
        // SAFETY: the caller vouches for the image, and the region for the memory.
        unsafe {
            match (&self.view.layout, self.writes) {
                (ROption::RSome(layout), true) => layout.unpack(base, position, memory, len),
                (ROption::RSome(layout), false) => layout.pack(base, position, memory, len),
                (ROption::RNone, true) => memory.copy_to(base.wrapping_add(position), len),
                (ROption::RNone, false) => memory.copy_from(base.wrapping_add(position), len),
            }
        }
    }

    fn as_one_block(&self, disk: &Disk, offset: u64) -> Result<u64> {
        if self.writes {
            self.memory.with_bytes(|bytes| disk.write(bytes, offset)).map(|()| self.len())
        } else {
            self.memory.with_bytes_mut(|bytes| disk.read(bytes, offset)).map(|read| read as u64)
        }
    }

    /// One system call for each block.
    pub fn by_block(&self, disk: &Disk) -> Result<u64> {
        if self.view.layout.is_none() {
            return self.as_one_block(disk, self.view.offset_of(self.position));
        }
        let mut done = 0;
        each_run(self.view, self.positions(), |run| {
            for block in blocks(run) {
                let moved = self.slice(done..done + run.len).as_one_block(disk, block.start)?;
                done += moved;
                if moved < run.len {
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        Ok(done)
    }

    /// Moves an ascending part. Blocks that lie close together are read at once.
    pub fn directly(&self, disk: &Disk) -> Result<u64> {
        if self.writes || self.view.layout.is_none() || self.len() / self.blocks() > SIEVED_GAP {
            return self.by_block(disk);
        }
        let mut image = Vec::new();
        self.by_window(SIEVE, |piece, span| {
            let (blocks, width) = (piece.blocks(), span.end - span.start);
            if blocks == 1 || width - piece.len() > blocks * SIEVED_GAP {
                return piece.by_block(disk);
            }
            image.resize(width as usize, 0);
            let end = span.start + disk.read(&mut image, span.start)? as u64;
            let present = piece.view.position_of(end, piece.positions()) - piece.position;
            // SAFETY: the piece ascends, so all its bytes lie within its span, which the image covers.
            unsafe { piece.slice(0..present).copy(image.as_mut_ptr().wrapping_sub(span.start as usize)) };
            Ok(present)
        })
    }
}
