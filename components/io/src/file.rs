//! An open file, of either component.

use std::ops::Range;

use rustix::fs::OFlags;
use weft_plugin_api::Region;
use weft_plugin_api::io::{Access, File, Hints, IoResult, Opening, Parcels, Step};

use crate::direct::{Part, span};
use crate::disk::Disk;
use crate::mapped::Mapper;
use crate::pointer::SharedPointer;
use crate::two_phase::TwoPhase;
use crate::{Component, Result, as_path, folder_of, hints};

/// Memory with holes is packed this much at a time.
const STAGE: usize = 1 << 20;
/// From this length on, the ranks of a collective write begin at different places.
const STAGGERED: u64 = 64 << 10;

pub struct OpenFile {
    /// Absent after the close.
    disk: Option<Disk>,
    mapper: Option<Mapper>,
    two_phase: Option<TwoPhase>,
    pointer: SharedPointer,
    rank: u64,
    ranks: u64,
    /// The folder of a file that this rank may have made, until its entry there is on the device.
    unsynced_folder: Option<std::path::PathBuf>,
    stage: Vec<u8>,
}

fn open_disk(opening: &Opening<'_>) -> Result<Disk> {
    let permissions = hints::find(opening.hints, "file_perm").and_then(|text| u32::from_str_radix(text, 8).ok());
    let mut flags = OFlags::empty();
    flags.set(OFlags::CREATE, opening.creates);
    flags.set(OFlags::EXCL, opening.exclusive);
    let open = |access| Disk::open(as_path(opening.path), flags | access, permissions.unwrap_or(0o666));
    if !opening.writes {
        let disk = open(OFlags::RDONLY)?;
        let is_folder = disk.file.metadata().is_ok_and(|found| found.is_dir());
        return if is_folder { Err(disk.fault("open", rustix::io::Errno::ISDIR)) } else { Ok(disk) };
    }
    // Only a file that is open for reading too can be mapped.
    open(OFlags::RDWR)
        .or_else(|fault| if opening.reads || fault.errno != libc::EACCES { Err(fault) } else { open(OFlags::WRONLY) })
}

impl OpenFile {
    pub fn new(component: Component, opening: &Opening<'_>) -> Result<Self> {
        let disk = open_disk(opening)?;
        let (mapper, two_phase) = match component {
            Component::Local(policy) => (policy.map(|policy| Mapper::new(policy, opening.writes)), None),
            Component::Shared(defaults) => (None, Some(TwoPhase::new(defaults, &opening.hosts, opening.hints))),
        };
        Ok(Self {
            pointer: SharedPointer::new(opening, &disk.path),
            unsynced_folder: (opening.creates && opening.rank == 0).then(|| folder_of(&disk.path).into()),
            disk: Some(disk),
            mapper,
            two_phase,
            rank: opening.rank.into(),
            ranks: opening.hosts.len() as u64,
            stage: Vec::new(),
        })
    }

    /// Moves some of an access's bytes, which count from its first.
    fn transfer(&mut self, access: &Access, bytes: Range<u64>) -> Result<u64> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let Self { disk, mapper, stage, .. } = self;
        let disk = opened(disk);
        let part = |memory, skipped| Part {
            view: &access.view,
            position: access.position + skipped,
            memory,
            writes: access.writes,
        };
        let mut carry = |part: Part<'_>| match mapper {
            _ if !access.ascending => part.by_block(disk),
            Some(mapper) => mapper.transfer(disk, part),
            None => part.directly(disk),
        };
        let mut work = || {
            if let Some(memory) = access.data.region() {
                return carry(part(memory, 0).slice(bytes.clone()));
            }
            let mut done = bytes.start;
            while done < bytes.end {
                stage.resize(STAGE.min((bytes.end - done) as usize), 0);
                if access.writes {
                    access.data.pack(done as usize, stage);
                }
                // SAFETY: the stage is left alone while the region is in use.
                let moved = carry(part(unsafe { Region::new(stage.as_mut_ptr(), stage.len()) }, done))?;
                if !access.writes {
                    access.data.unpack(done as usize, &stage[..moved as usize]);
                }
                done += moved;
                if moved < stage.len() as u64 {
                    break;
                }
            }
            Ok(done - bytes.start)
        };
        if !access.atomic {
            return work();
        }
        let positions = access.position + bytes.start..access.position + bytes.end;
        disk.locked(
            if access.ascending { span(&access.view, positions) } else { 0..i64::MAX as u64 },
            access.writes,
            work,
        )
    }

    /// This rank's part of a collective access that is not aggregated.
    fn own_share(&mut self, access: &Access) -> Result<u64> {
        let len = access.data.len() as u64;
        // Ranks that write interleaved cells in step would take each cache line from each other again and again.
        let staggers = self.mapper.is_some() && access.writes && access.view.layout.is_some() && !access.atomic;
        let first = if staggers && len >= STAGGERED { len / self.ranks * self.rank } else { 0 };
        Ok(self.transfer(access, first..len)? + self.transfer(access, 0..first)?)
    }

    fn forget_pages(&mut self) {
        self.mapper.iter_mut().for_each(Mapper::forget);
    }
}

fn opened(disk: &Option<Disk>) -> &Disk {
    disk.as_ref().expect("no call follows the close")
}

impl File for OpenFile {
    fn access(&mut self, access: &Access) -> IoResult<u64> {
        self.transfer(access, 0..access.data.len() as u64).into()
    }

    fn step(&mut self, access: &Access, received: Parcels) -> Step {
        let aggregated =
            self.two_phase.as_mut().and_then(|two_phase| two_phase.step(opened(&self.disk), access, received));
        aggregated.unwrap_or_else(|| Step::Done(self.own_share(access).into()))
    }

    fn size(&mut self) -> IoResult<u64> {
        opened(&self.disk).size().into()
    }

    fn resize(&mut self, size: u64, reserve: bool) -> IoResult<()> {
        self.forget_pages();
        match (self.rank, reserve) {
            (0, false) => opened(&self.disk).set_size(size),
            (0, true) if size > 0 => opened(&self.disk).reserve(size),
            _ => Ok(()),
        }
        .into()
    }

    fn sync(&mut self) -> IoResult<()> {
        self.forget_pages();
        // A folder that may be written but not read cannot be opened, and so not flushed.
        let folder = self.unsynced_folder.take().and_then(|folder| Disk::open(&folder, OFlags::DIRECTORY, 0).ok());
        std::iter::once(opened(&self.disk)).chain(&folder).try_for_each(Disk::sync).into()
    }

    fn advance_shared(&mut self, by: u64) -> IoResult<u64> {
        self.pointer.advance(by).into()
    }

    fn set_shared(&mut self, value: u64) {
        self.pointer.set(value);
    }

    fn set_hints(&mut self, hints: &Hints) {
        self.two_phase.iter_mut().for_each(|two_phase| two_phase.tuning.apply(hints));
    }

    fn hints(&self) -> Hints {
        self.two_phase.as_ref().map_or_else(Hints::new, |two_phase| two_phase.tuning.report())
    }

    fn close(&mut self) -> IoResult<()> {
        self.forget_pages();
        self.pointer.close();
        self.disk.take().map_or(Ok(()), Disk::close).into()
    }
}
