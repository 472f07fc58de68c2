//! Three ranks in one thread that have one file open, with the core's part in their collective accesses.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use weft_datatype::{Basic, Type};
use weft_plugin_api::io::{Access, FileV1, Hints, IoResult, IoV1, Opening, Parcels, Step, View};
use weft_plugin_api::{Buffer, Error, Region, Result};

pub const RANKS: usize = 3;
const MOST_STEPS: usize = 100_000;

pub fn checked<T>(result: IoResult<T>) -> Result<T> {
    result.into_result().map_err(|fault| Error::new(fault.message))
}

/// Blocks of `len` bytes, one in each `RANKS`.
pub fn every_third(len: usize) -> Result<Type> {
    let block = Type::from(Basic::Byte).contiguous(len);
    block.and_then(|block| block.resized(0, (len * RANKS) as isize)).map_err(Error::new)
}

/// One rank's part in a read or a write.
pub struct Part {
    pub access: Access,
    /// What the access points into.
    memory: Vec<u8>,
}

impl Part {
    /// A write of `bytes`, or a read of as many. If `scattered`, the memory has holes.
    pub fn new(writes: bool, view: View, position: u64, bytes: &[u8], scattered: bool) -> Result<Self> {
        const BLOCK: usize = 7;
        let mut memory = vec![0; (bytes.len() + BLOCK) * RANKS];
        let (base, len, layout) = (memory.as_mut_ptr(), bytes.len(), every_third(BLOCK)?.layout());
        // SAFETY: the memory has room for either form, and stays beside the access without being used otherwise.
        let data =
            unsafe { if scattered { Buffer::laid_out(base, len, layout) } else { Buffer::contiguous(base, len) } };
        if writes {
            data.unpack(0, bytes);
        }
        Ok(Self { access: Access { data, view, position, writes, ascending: true, atomic: false }, memory })
    }

    /// The first `len` bytes that the access holds now.
    pub fn into_bytes(self, len: u64) -> Vec<u8> {
        let mut bytes = vec![0; self.access.data.len().min(len as usize)];
        self.access.data.pack(0, &mut bytes);
        drop(self.memory);
        bytes
    }
}

#[repr(align(128))]
struct Common([u8; 128]);

pub struct Bench {
    pub files: Vec<FileV1>,
    /// The files point into it, so it is dropped after them.
    _common: Box<Common>,
}

#[derive(Clone, Copy)]
pub enum Creation {
    Never,
    IfAbsent,
    Exclusive,
}

impl Bench {
    /// Rank 0 creates the file, and the others open it afterwards.
    pub fn open(modules: &[IoV1], path: &Path, creation: Creation, one_host: bool) -> IoResult<Self> {
        let mut common = Box::new(Common([0; 128]));
        // SAFETY: the box outlives the files, and only they use it.
        let region = unsafe { Region::new(common.0.as_mut_ptr(), common.0.len()) };
        let hosts: Vec<u64> = (0..RANKS as u64).map(|rank| if one_host { 0 } else { rank }).collect();
        let open = |(rank, module): (u32, &IoV1)| {
            let opening = Opening {
                path: path.as_os_str().as_bytes().into(),
                reads: true,
                writes: true,
                creates: rank == 0 && !matches!(creation, Creation::Never),
                exclusive: rank == 0 && matches!(creation, Creation::Exclusive),
                rank,
                hosts: hosts[..].into(),
                id: common_id(region),
                common: one_host.then_some(region).into(),
                hints: &Hints::new(),
            };
            module.open(&opening).into_result()
        };
        let files: std::result::Result<_, _> = (0..).zip(modules).map(open).collect();
        files.map(|files| Self { files, _common: common }).into()
    }

    pub fn on_every_rank(&mut self, work: impl Fn(&mut FileV1) -> IoResult<()>) -> Result<()> {
        self.files.iter_mut().try_for_each(|file| checked(work(file)))
    }

    /// Returns the bytes that each rank moved.
    pub fn together(&mut self, parts: &[Part]) -> Result<Vec<u64>> {
        let mut received = vec![Parcels::new(); RANKS];
        for _ in 0..MOST_STEPS {
            let inputs = self.files.iter_mut().zip(parts).zip(std::mem::take(&mut received));
            let steps: Vec<Step> = inputs.map(|((file, part), parcels)| file.step(&part.access, parcels)).collect();
            let agree = steps.iter().all(|step| std::mem::discriminant(step) == std::mem::discriminant(&steps[0]));
            ensure!(agree, "the ranks asked for different steps");
            let mut moved = Vec::new();
            received = vec![Parcels::new(); RANKS];
            for step in steps {
                let parcels = match step {
                    Step::Gather(bytes) => vec![bytes; RANKS].into(),
                    Step::Exchange(parcels) => parcels,
                    Step::Done(result) => {
                        moved.push(checked(result)?);
                        continue;
                    }
                };
                ensure!(parcels.len() == RANKS, "an exchange has {} parcels for {RANKS} ranks", parcels.len());
                received.iter_mut().zip(parcels).for_each(|(inbox, parcel)| inbox.push(parcel));
            }
            if !moved.is_empty() {
                return Ok(moved);
            }
        }
        Err(Error::new(format_args!("a collective access took more than {MOST_STEPS} steps")))
    }
}

/// Files that are open at once have different memory in common.
fn common_id(common: Region) -> u64 {
    common.as_ptr().addr() as u64
}
