//! One receiver's shared memory: its state, its inbox and its fast rings.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, memfd_create};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::ring::{COUNTERS_SIZE, Ring, SLOTS_SIZE};
use crate::shuttles::Shuttles;

/// The inbox is ring 0, and the fast rings follow.
pub const INBOX: usize = 0;
const PAGE: usize = 4096;

#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Geometry {
    pub fast_rings: u32,
    /// A power of two.
    pub ring_size: u32,
    /// For each fast ring.
    pub shuttles: u32,
    pub shuttle_size: u32,
}

impl Geometry {
    fn rings(self) -> usize {
        self.fast_rings as usize + 1
    }

    /// The counters of all rings share the first pages with the state, so that a ring in use costs few pages.
    fn slots_start(self) -> usize {
        (size_of::<State>() + self.rings() * COUNTERS_SIZE).next_multiple_of(PAGE)
    }

    fn bulk_start(self) -> usize {
        self.slots_start() + self.rings() * SLOTS_SIZE
    }

    /// Those of the fast ring `index`, of which the first has index 1.
    fn shuttles_start(self, index: usize) -> usize {
        let each_ring = self.shuttles as usize * self.shuttle_size as usize;
        self.bulk_start() + self.rings() * self.ring_size as usize + (index - 1) * each_ring
    }

    fn size(self) -> usize {
        self.shuttles_start(self.rings())
    }
}

/// Changes all the time while its owner polls or sends.
#[repr(C, align(128))]
pub struct Pulse(AtomicU64);

impl Pulse {
    #[inline(always)]
    pub fn beat(&self) {
        self.0.store(self.0.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
    }

    /// The `watcher` beats meanwhile, since each of two ranks may be watching the other.
    pub fn beats_within(&self, patience: Duration, watcher: &Self) -> bool {
        let (before, started) = (self.0.load(Ordering::Relaxed), Instant::now());
        loop {
            watcher.beat();
            let is_late = started.elapsed() >= patience;
            let has_beaten = self.0.load(Ordering::Relaxed) != before;
            if has_beaten || is_late {
                return has_beaten;
            }
        }
    }
}

/// What senders read about the receiver. But for the pulse it changes rarely, so it stays in their caches.
#[repr(C, align(128))]
pub struct State {
    pub asleep: AtomicBool,
    pub closed: AtomicBool,
    /// A bit for each fast ring that a sender holds.
    pub claimed: AtomicU64,
    pub pulse: Pulse,
}

pub struct Segment {
    memory: MmapRaw,
    pub geometry: Geometry,
}

impl Segment {
    pub fn create(geometry: Geometry) -> io::Result<(Self, File)> {
        let file = File::from(memfd_create("weft-shm", MemfdFlags::CLOEXEC)?);
        file.set_len(geometry.size() as u64)?;
        Ok((Self { memory: MmapRaw::map_raw(&file)?, geometry }, file))
    }

    pub fn attach(file: &OwnedFd, geometry: Geometry) -> io::Result<Self> {
        let memory = MmapRaw::map_raw(file)?;
        if memory.len() != geometry.size() || !geometry.ring_size.is_power_of_two() || geometry.fast_rings > 64 {
            return Err(io::Error::other("its segment does not fit its address"));
        }
        Ok(Self { memory, geometry })
    }

    #[inline(always)]
    pub fn state(&self) -> &State {
        // SAFETY: the mapping starts with the state, for which all bytes are valid and which is only atomics.
        unsafe { &*self.memory.as_ptr().cast() }
    }

    /// # Safety
    /// They are used only while this segment lives, and only one side is `holding` them.
    pub unsafe fn shuttles(&self, index: usize, holding: bool) -> Shuttles {
        let Geometry { shuttles, shuttle_size, .. } = self.geometry;
        assert!((1..self.geometry.rings()).contains(&index));
        let first = self.memory.as_mut_ptr().wrapping_add(self.geometry.shuttles_start(index));
        // SAFETY: they lie inside the mapping, by the sums in `Geometry::size`.
        unsafe { Shuttles::new(first, shuttle_size as usize, shuttles, holding) }
    }

    /// # Safety
    /// The ring is used only while this segment lives.
    pub unsafe fn ring(&self, index: usize) -> Ring {
        let geometry = self.geometry;
        assert!(index < geometry.rings());
        let at = |offset| self.memory.as_mut_ptr().wrapping_add(offset);
        // SAFETY: the three parts lie inside the mapping, by the sums in `Geometry::size`.
        unsafe {
            Ring::new(
                at(size_of::<State>() + index * COUNTERS_SIZE),
                at(geometry.slots_start() + index * SLOTS_SIZE),
                at(geometry.bulk_start() + index * geometry.ring_size as usize),
                geometry.ring_size,
            )
        }
    }
}
