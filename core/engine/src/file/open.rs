//! Opening, closing and deleting files.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use weft_plugin_api::io::{FileV1, Hints, Opening};
use weft_runtime::{Block, Region, SharedPlace, derive_context, unlocked};
use zerocopy::{FromBytes, IntoBytes};

use super::components::Component;
use super::talk::Talk;
use super::view::View;
use crate::errors::{Handling, Scope};
use crate::{Comm, File, Handle, Info, Process, Result};

/// Programs written for ROMIO put these before a path to name its file system.
const PREFIXES: [&str; 8] = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:", "beegfs:"];
const COMMON_BYTES: usize = 128;

/// The bits of `amode`.
#[derive(Clone, Copy)]
pub(super) struct Mode(pub i32);

impl Mode {
    const APPEND: i32 = 1;
    const CREATE: i32 = 2;
    const DELETE_ON_CLOSE: i32 = 4;
    const EXCL: i32 = 8;
    pub const RDONLY: i32 = 16;
    const RDWR: i32 = 32;
    pub const SEQUENTIAL: i32 = 64;
    pub const WRONLY: i32 = 256;
    const ALL: i32 = 511;

    pub fn has(self, any: i32) -> bool {
        self.0 & any != 0
    }

    fn check(self) -> Result {
        ensure!(!self.has(!Self::ALL), Amode, "amode has a bit that is no mode of files");
        let one_way = (self.0 & (Self::RDONLY | Self::RDWR | Self::WRONLY)).count_ones() == 1;
        ensure!(one_way, Amode, "amode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
        let makes_unwritable = self.has(Self::RDONLY) && self.has(Self::CREATE | Self::EXCL);
        ensure!(!makes_unwritable, Amode, "MPI_MODE_RDONLY goes with neither MPI_MODE_CREATE nor MPI_MODE_EXCL");
        ensure!(
            !(self.has(Self::RDWR) && self.has(Self::SEQUENTIAL)),
            Amode,
            "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL"
        );
        Ok(())
    }
}

/// The memory that the ranks of a file share.
pub(super) enum Common {
    Own(Block),
    Attached(weft_runtime::View),
    /// They have several hosts.
    Absent,
}

impl Common {
    fn region(&self) -> Option<Region> {
        match self {
            Self::Own(block) => Some(block.region()),
            Self::Attached(view) => Some(view.region()),
            Self::Absent => None,
        }
    }
}

fn without_prefix(filename: &Path) -> &Path {
    let bytes = filename.as_os_str().as_bytes();
    let rest = PREFIXES.iter().find_map(|prefix| bytes.strip_prefix(prefix.as_bytes()));
    Path::new(OsStr::from_bytes(rest.unwrap_or(bytes)))
}

pub(super) fn hints_of(info: Option<&Info>) -> Hints {
    info.iter().flat_map(|info| info.entries()).map(|(key, value)| (key.into(), value.into()).into()).collect()
}

type Settled = Result<(Rc<Component>, Common)>;

/// Rank 0 chooses the component and makes the common memory, and the others follow. The outer error is every rank's.
async fn settle(talk: &Talk, path: &Path, mode: Mode, one_host: bool, info: Option<&Info>) -> Result<Settled> {
    let (comm, state) = (&talk.comm, &talk.comm.instance().file);
    let (heap, same) = (comm.runtime().heap(), ("amode", mode.0 as u64));
    if comm.rank() > 0 {
        let told = talk.decide(same, mode.check().map(|()| &[][..])).await?;
        let Ok(([file, offset], name)) = <[u64; 2]>::read_from_prefix(&told) else {
            fail!(Intern, "rank 0 is in another collective call");
        };
        let attach = || heap.attach(comm.group().peer(0), SharedPlace { file, offset }, COMMON_BYTES);
        let common = if one_host { attach().map(Common::Attached) } else { Ok(Common::Absent) };
        return Ok(state.named(&String::from_utf8_lossy(name)).and_then(|component| Ok((component, common?))));
    }
    let mut told = Vec::new();
    let chosen = mode.check().and_then(|()| {
        let component = state.choose(path, one_host, info)?;
        let block = one_host.then(|| heap.allocate(COMMON_BYTES)).transpose()?;
        block.iter().for_each(|block| block.region().with_bytes_mut(|bytes| bytes.fill(0)));
        let place = block.as_ref().map_or([0; 2], |block| [block.place().file, block.place().offset]);
        told = [place.as_bytes(), component.name.as_bytes()].concat();
        Ok((component, block.map_or(Common::Absent, Common::Own)))
    });
    talk.decide(same, chosen.as_ref().map(|_| &told[..]).map_err(Clone::clone)).await?;
    Ok(chosen)
}

/// Opens the file on this rank, and gives the position at which its pointers start.
fn open_here(component: &Component, opening: &Opening<'_>, mode: Mode) -> Result<(FileV1, u64)> {
    let opened = unlocked(|| {
        let mut opened = component.module.open(opening).into_result()?;
        let start = if mode.has(Mode::APPEND) { opened.size().into_result()? } else { 0 };
        if start > 0 {
            opened.set_shared(start);
        }
        Ok::<_, weft_plugin_api::io::Fault>((opened, start))
    });
    Ok(opened?)
}

pub fn open(mpi: &Process, comm: &Comm, filename: &Path, amode: i32, info: Option<&Info>) -> Result<Handle<File>> {
    let default = mpi.default_file_handling();
    let opened = comm.check_intra().and_then(|()| {
        let handling = Handling::new(Scope::File, default.handler());
        comm.runtime().block_on(open_together(mpi, comm, without_prefix(filename), Mode(amode), info, handling))
    });
    opened.and_then(|file| mpi.insert(file)).map_err(|error| error.on(default))
}

async fn open_together(
    mpi: &Process,
    comm: &Comm,
    path: &Path,
    mode: Mode,
    info: Option<&Info>,
    handling: Rc<Handling>,
) -> Result<File> {
    let talk = Talk::new(comm.duplicate());
    let hosts: Vec<u64> = comm.group().members().iter().map(|peer| comm.runtime().host_of(peer).into()).collect();
    let one_host = hosts.iter().all(|host| *host == hosts[0]);
    let settled = settle(&talk, path, mode, one_host, info).await?;
    // Several hosts that create one file at once burden its server, and only one rank can create it exclusively.
    let one_creates = mode.has(Mode::CREATE) && (mode.has(Mode::EXCL) || !one_host);
    // The parts of a split share a context, so their first members tell them apart.
    let first = comm.runtime().name_of(comm.group().peer(0));
    let id = derive_context(talk.comm.context(), &[first.job.into(), first.rank.into()]);
    let hints = hints_of(info);
    let open_mine = |creates| {
        let (component, common) = settled.as_ref().map_err(Clone::clone)?;
        let opening = Opening {
            path: path.as_os_str().as_bytes().into(),
            reads: !mode.has(Mode::WRONLY),
            writes: !mode.has(Mode::RDONLY),
            creates,
            exclusive: creates && mode.has(Mode::EXCL),
            rank: comm.rank(),
            hosts: hosts[..].into(),
            id,
            common: common.region().into(),
            hints: &hints,
        };
        open_here(component, &opening, mode)
    };
    let mine = if one_creates {
        let first = talk.agree((comm.rank() == 0).then(|| open_mine(true)).transpose()).await?;
        first.map_or_else(|| open_mine(false), Ok)
    } else {
        open_mine(mode.has(Mode::CREATE))
    };
    let (opened, start) = talk.agree(mine).await?;
    let (component, common) = settled?;
    // The program may change its folder before the close.
    let absolute = mode.has(Mode::DELETE_ON_CLOSE).then(|| std::path::absolute(path).ok()).flatten();
    Ok(File {
        opened: Cell::new(Some(opened)),
        component,
        common,
        talk,
        path: absolute.unwrap_or_else(|| path.into()),
        mode,
        view: RefCell::new(View::whole(mpi).into()),
        pointer: Cell::new(start),
        atomic: Cell::new(false),
        split: Cell::new(None),
        handling,
    })
}

pub fn close(mpi: &Process, handle: &mut Handle<File>) -> Result {
    let file = mpi.get(*handle, "fh")?;
    let closed = file.together(async {
        if matches!(file.common, Common::Absent) {
            // Another host may still use the shared pointer's file.
            file.talk.agree(Ok(())).await?;
        }
        let closed = file.talk.agree(file.attempt(|opened| opened.close()).await).await;
        if !file.mode.has(Mode::DELETE_ON_CLOSE) {
            return closed;
        }
        let deleted = if file.talk.comm.rank() == 0 { remove(&file.component, &file.path) } else { Ok(()) };
        closed.and(file.talk.agree(deleted).await)
    });
    mpi.files.remove(std::mem::take(handle));
    closed.map_err(|error| error.on(&file.handling))
}

fn remove(component: &Component, path: &Path) -> Result {
    Ok(unlocked(|| component.module.delete(path.as_os_str().as_bytes().into())).into_result()?)
}

pub fn delete(mpi: &Process, filename: &Path, info: Option<&Info>) -> Result {
    let path = without_prefix(filename);
    let component = mpi.instance()?.file.choose(path, true, info);
    component.and_then(|component| remove(&component, path)).map_err(|error| error.on(mpi.default_file_handling()))
}
