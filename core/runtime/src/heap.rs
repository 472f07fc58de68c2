//! Memory that the processes of one host can map from each other: pooled `memfd` files, which no kill leaves behind.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::{HashMap, HashSet};
use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use weft_plugin_api::{Error, Peer, Region, Result, SharedPlace};

use crate::directory::Directory;

/// Two cache lines, since they are fetched in pairs.
const SMALLEST: usize = 128;
const PAGE: usize = 4096;
/// Longer blocks get a file of their own.
const LARGEST_POOLED: usize = 16 << 20;
const FIRST_CHUNK: usize = 4 << 20;
const LARGEST_CHUNK: usize = 256 << 20;
/// Freed bytes that stay resident for the next allocation.
const KEPT_WARM: usize = 64 << 20;

struct Mapping {
    memory: MmapRaw,
    file: u64,
}

impl Mapping {
    fn region(&self, offset: usize, len: usize) -> Option<Region> {
        // SAFETY: every holder of a region also holds the mapping, or is told how long the region is good.
        unsafe { Region::new(self.memory.as_mut_ptr(), self.memory.len()) }.part(offset, len)
    }

    /// Gives the pages back to the system, whoever has them mapped.
    fn discard(&self, offset: usize, len: usize) {
        // SAFETY: the range was freed, so nothing borrows it. If it fails, the pages merely stay.
        let _ = unsafe { self.memory.unchecked_advise_range(UncheckedAdvice::Remove, offset, len) };
    }
}

struct Free {
    mapping: Rc<Mapping>,
    offset: usize,
    warm: bool,
}

/// An instance's shared memory.
pub struct Heap {
    directory: Rc<Directory>,
    shared: RefCell<HashSet<u64>>,
    /// This process's files, by address.
    own: RefCell<BTreeMap<usize, Rc<Mapping>>>,
    /// The newest chunk, and how much of it is cut.
    chunk: RefCell<Option<(Rc<Mapping>, usize)>>,
    /// By capacity, which is a power of two.
    free: RefCell<HashMap<usize, Vec<Free>>>,
    warm: Cell<usize>,
    attached: RefCell<HashMap<(Peer, u64), Rc<Mapping>>>,
    /// When this many files are attached, those that nothing holds are unmapped.
    sweep_at: Cell<usize>,
}

/// Part of this process's heap. Its bytes are left as the last user had them.
pub struct Block {
    heap: Rc<Heap>,
    view: View,
    offset: usize,
    capacity: usize,
}

/// Shared bytes, which stay mapped while this is held, even if their owner finalizes.
#[derive(Clone)]
pub struct View {
    mapping: Rc<Mapping>,
    region: Region,
}

impl View {
    #[inline]
    pub fn region(&self) -> Region {
        self.region
    }
}

impl Block {
    /// Aligned to its length rounded up to a power of two, from 128 bytes up to a page.
    #[inline]
    pub fn region(&self) -> Region {
        self.view.region
    }

    /// Lets it go without reuse, for bytes that a slow peer may still read. They last until the last mapping does.
    pub fn relinquish(mut self) {
        self.capacity = 0;
    }

    /// What a peer passes to [`Heap::attach`].
    pub fn place(&self) -> SharedPlace {
        SharedPlace { file: self.view.mapping.file, offset: self.offset as u64 }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.capacity != 0 {
            self.heap.take_back(self.view.mapping.clone(), self.offset, self.capacity);
        }
    }
}

impl Heap {
    pub(crate) fn new(directory: Rc<Directory>) -> Self {
        Self {
            directory,
            shared: RefCell::default(),
            own: RefCell::default(),
            chunk: RefCell::default(),
            free: RefCell::default(),
            warm: Cell::new(0),
            attached: RefCell::default(),
            sweep_at: Cell::new(0),
        }
    }

    /// Pages cost nothing until they are touched.
    pub fn allocate(self: &Rc<Self>, len: usize) -> Result<Block> {
        let (mapping, offset, capacity) = if len > LARGEST_POOLED {
            (self.create(len)?, 0, len)
        } else {
            let capacity = len.max(SMALLEST).next_power_of_two();
            let (mapping, offset) = self.reuse(capacity).map_or_else(|| self.cut(capacity), Ok)?;
            (mapping, offset, capacity)
        };
        let region = mapping.region(offset, len).expect("a block lies inside its file");
        Ok(Block { heap: self.clone(), view: View { mapping, region }, offset, capacity })
    }

    fn reuse(&self, capacity: usize) -> Option<(Rc<Mapping>, usize)> {
        let free = self.free.borrow_mut().get_mut(&capacity)?.pop()?;
        self.warm.update(|warm| warm - if free.warm { capacity } else { 0 });
        Some((free.mapping, free.offset))
    }

    fn cut(&self, capacity: usize) -> Result<(Rc<Mapping>, usize)> {
        let mut chunk = self.chunk.borrow_mut();
        if let Some((mapping, used)) = &mut *chunk {
            let offset = used.next_multiple_of(capacity.min(PAGE));
            if offset + capacity <= mapping.memory.len() {
                *used = offset + capacity;
                return Ok((mapping.clone(), offset));
            }
        }
        let grown = chunk.as_ref().map_or(FIRST_CHUNK, |(last, _)| (last.memory.len() * 2).min(LARGEST_CHUNK));
        let mapping = self.create(grown.max(capacity))?;
        *chunk = Some((mapping.clone(), capacity));
        Ok((mapping, 0))
    }

    fn create(&self, len: usize) -> Result<Rc<Mapping>> {
        let map = || -> std::io::Result<(OwnedFd, MmapRaw)> {
            // A shared file is not charged until it is touched, and then the kernel kills. Private memory is
            // refused at once when it cannot fit, so ask for that first.
            drop(MmapOptions::new().len(len).map_anon()?);
            let file = memfd_create("weft-heap", MemfdFlags::CLOEXEC)?;
            ftruncate(&file, len as u64)?;
            let memory = MmapRaw::map_raw(&file)?;
            Ok((file, memory))
        };
        let (file, memory) = map().map_err(|cause| Error::new(format_args!("cannot allocate {len} bytes: {cause}")))?;
        let mapping = Rc::new(Mapping { memory, file: self.share(file.as_fd())? });
        self.own.borrow_mut().insert(mapping.memory.as_ptr() as usize, mapping.clone());
        Ok(mapping)
    }

    fn take_back(&self, mapping: Rc<Mapping>, offset: usize, capacity: usize) {
        if capacity > LARGEST_POOLED {
            mapping.discard(0, capacity);
            self.own.borrow_mut().remove(&(mapping.memory.as_ptr() as usize));
            if self.shared.borrow_mut().remove(&mapping.file) {
                let _ = self.directory.bootstrap.withdraw(mapping.file);
            }
            return;
        }
        // Only whole pages can be discarded, and a page may be as large as 64 KiB.
        let whole_pages = (offset | capacity).is_multiple_of(rustix::param::page_size());
        let warm = !whole_pages || self.warm.get() + capacity <= KEPT_WARM;
        if warm {
            self.warm.update(|warm| warm + capacity);
        } else {
            mapping.discard(offset, capacity);
        }
        self.free.borrow_mut().entry(capacity).or_default().push(Free { mapping, offset, warm });
    }

    /// Where `region` lies, if all of it is in this heap.
    pub fn locate(&self, region: Region) -> Option<SharedPlace> {
        let own = self.own.borrow();
        let (start, mapping) = own.range(..=region.as_ptr() as usize).next_back()?;
        let offset = region.as_ptr() as usize - start;
        mapping.region(offset, region.len()).map(|_| SharedPlace { file: mapping.file, offset: offset as u64 })
    }

    /// Maps `len` bytes of the heap of a process on this host, which may be this one.
    pub fn attach(&self, owner: Peer, place: SharedPlace, len: usize) -> Result<View> {
        let known = self.attached.borrow().get(&(owner, place.file)).cloned();
        let mapping = match known {
            Some(mapping) => mapping,
            None => self.map(owner, place.file).map_err(|cause| {
                cause.during(format_args!("cannot map the memory of {}", self.directory.describe(owner)))
            })?,
        };
        let region = mapping.region(place.offset as usize, len);
        Ok(View { region: region.ok_or_else(|| Error::new("shared bytes lie outside their file"))?, mapping })
    }

    fn map(&self, owner: Peer, file: u64) -> Result<Rc<Mapping>> {
        let name = self.directory.name(owner);
        if name == self.directory.bootstrap.job().me {
            let own = self.own.borrow().values().find(|mapping| mapping.file == file).cloned();
            return own.ok_or_else(|| Error::new("it was freed"));
        }
        let fetched = self.directory.bootstrap.fetch(name, file)?.ok_or_else(|| Error::new("it was freed"))?;
        let mapping = Rc::new(Mapping { memory: MmapRaw::map_raw(&fetched)?, file });
        let mut attached = self.attached.borrow_mut();
        if attached.len() >= self.sweep_at.get() {
            attached.retain(|_, mapping| Rc::strong_count(mapping) > 1);
            self.sweep_at.set(2 * attached.len() + 256);
        }
        attached.insert((owner, file), mapping.clone());
        Ok(mapping)
    }

    /// Unmaps a peer's files, each once its last view is dropped.
    pub(crate) fn detach_from(&self, owner: Peer) {
        self.attached.borrow_mut().retain(|(peer, _), _| *peer != owner);
    }

    /// Offers a file to this host until the instance closes.
    pub(crate) fn share(&self, file: BorrowedFd<'_>) -> Result<u64> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        self.directory.bootstrap.share(id, file)?;
        self.shared.borrow_mut().insert(id);
        Ok(id)
    }

    pub(crate) fn withdraw_all(&self) -> Result<()> {
        self.shared.take().into_iter().try_for_each(|file| self.directory.bootstrap.withdraw(file))
    }
}
