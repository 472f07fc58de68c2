//! Reading and writing: every way to say where, alone or together, in blocking, nonblocking and split form.

use std::rc::Rc;

use weft_plugin_api::Buffer;
use weft_plugin_api::io::{Access, Parcels, Step};

use super::open::Mode;
use super::representation::Stretch;
use super::view::{View, natural};
use crate::args::Lazy;
use crate::{Data, File, Handle, Offset, Process, Request, Result, Status, request};

/// How much is converted at a time.
const STAGE: usize = 4 << 20;

/// Where an access begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    At(Offset),
    Individual,
    /// In a collective call the ranks take their places in rank order.
    Shared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Read,
    Write,
    ReadAll,
    WriteAll,
}

impl Way {
    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::WriteAll)
    }

    fn is_collective(self) -> bool {
        matches!(self, Self::ReadAll | Self::WriteAll)
    }
}

/// An access whose arguments were checked.
struct Job {
    data: Data,
    view: Rc<View>,
    /// In etypes. The shared pointer is read when the job runs.
    offset: Option<u64>,
    /// In the file.
    len: u64,
    writes: bool,
    atomic: bool,
}

impl Job {
    /// Moves the individual pointer, so that the next access follows this one however long it takes.
    #[inline]
    fn new(file: &File, data: Data, place: Place, way: Way) -> Result<Self> {
        let (view, writes) = (file.view(), way.writes());
        if writes {
            file.check_writable()?;
        } else {
            ensure!(!file.mode.has(Mode::WRONLY), Access, "the file was opened with MPI_MODE_WRONLY");
        }
        let mut len = view.representation.size(&data)? as u64;
        if view.tile.size() == 0 {
            ensure!(len == 0 || !writes, Type, "the view's filetype is empty, so {len} bytes cannot be written");
            len = 0;
        }
        ensure!(
            len.is_multiple_of(view.unit),
            Type,
            "the data has {len} bytes, which are no whole etypes of {}",
            view.unit
        );
        let offset = match place {
            Place::At(offset) => Some(natural(offset, "offset")?),
            Place::Individual => Some(file.pointer.get()),
            Place::Shared => None,
        };
        if let Some(offset) = offset {
            file.check_seekable()?;
            view.locate(offset, len)?;
        }
        if place == Place::Individual {
            file.pointer.update(|pointer| pointer + len / view.unit);
        }
        Ok(Self { data, view, offset, len, writes, atomic: file.atomic.get() })
    }

    fn etypes(&self) -> u64 {
        self.len / self.view.unit
    }

    /// The whole access, as the component takes it when nothing is converted.
    #[inline]
    fn access(&self, offset: u64) -> Result<Access> {
        let (position, ascending) = self.view.locate(offset, self.len)?;
        let data = if self.len == 0 { Buffer::EMPTY } else { self.data.buffer() };
        Ok(Access {
            data,
            view: self.view.bytes.clone(),
            position,
            writes: self.writes,
            ascending,
            atomic: self.atomic,
        })
    }

    /// Gives the bytes of the user's data that were moved.
    async fn run_alone(&self, file: &File, offset: Option<u64>) -> Result<u64> {
        let offset = match offset {
            Some(offset) => offset,
            None => {
                let etypes = self.etypes();
                file.attempt(|opened| opened.advance_shared(etypes)).await?
            }
        };
        let mut access = self.access(offset)?;
        let representation = &self.view.representation;
        if representation.is_native() {
            return file.attempt(|opened| opened.access(&access)).await;
        }
        // An atomic access cannot be cut, but a conversion function's count may be an `int`.
        let (mut stage, room) =
            (Vec::new(), if self.atomic { self.len as usize } else { STAGE.min(self.len as usize) });
        ensure!(stage.try_reserve_exact(room).is_ok(), NoMem, "there is no memory to convert {room} bytes at once");
        stage.resize(room, 0);
        let (start, mut done) = (access.position, Stretch::default());
        let convert = |mut done: Stretch, mut bytes: &mut [u8]| loop {
            let next = representation.stretch(&self.data, done, bytes.len().min(i32::MAX as usize))?;
            if next.elements == 0 {
                return Ok::<_, crate::Error>(done);
            }
            representation.convert(&self.data, done, next, bytes, self.writes)?;
            done.add(next);
            bytes = &mut bytes[next.in_file..];
        };
        while (done.in_file as u64) < self.len {
            let len = representation.stretch(&self.data, done, stage.len())?.in_file;
            ensure!(len > 0, Conversion, "one element takes more than {STAGE} bytes in the file");
            access.position = start + done.in_file as u64;
            if self.writes {
                done = convert(done, &mut stage[..len])?;
            }
            // SAFETY: the stage is left alone until the access has ended.
            access.data = unsafe { Buffer::contiguous(stage.as_mut_ptr(), len) };
            let moved = file.attempt(|opened| opened.access(&access)).await? as usize;
            if !self.writes {
                done = convert(done, &mut stage[..moved])?;
            }
            if moved < len {
                break;
            }
        }
        Ok(done.native as u64)
    }
}

impl File {
    pub(super) fn check_writable(&self) -> Result {
        ensure!(!self.mode.has(Mode::RDONLY), ReadOnly, "the file was opened with MPI_MODE_RDONLY");
        Ok(())
    }

    pub(super) fn check_seekable(&self) -> Result {
        let why = "the file was opened with MPI_MODE_SEQUENTIAL, so it can only be accessed at the shared pointer";
        ensure!(!self.mode.has(Mode::SEQUENTIAL), UnsupportedOperation, "{why}");
        Ok(())
    }

    /// Gives each rank, in rank order, its part of what the shared pointer passes.
    async fn take_ordered(&self, etypes: u64) -> Result<u64> {
        let all = self.talk.gather(&etypes.to_ne_bytes()).await;
        let sum = |ranks: u32| {
            all.as_chunks().0[..ranks as usize]
                .iter()
                .fold(0, |sum, each| u64::from_ne_bytes(*each).saturating_add(sum))
        };
        let (rank, total) = (self.talk.comm.rank(), sum(self.talk.comm.size()));
        let start = if rank == 0 { self.attempt(|opened| opened.advance_shared(total)).await } else { Ok(0) };
        Ok(self.talk.first_says(("", 0), start).await?.saturating_add(sum(rank)))
    }

    /// Carries the component's messages until it is done.
    async fn drive(&self, access: &Access) -> Result<u64> {
        let mut received = Parcels::new();
        loop {
            received = match self.with(|opened| opened.step(access, received)).await {
                Step::Gather(bytes) if bytes.is_empty() => (0..self.talk.comm.size()).map(|_| bytes.clone()).collect(),
                Step::Gather(bytes) => self.talk.gather(&bytes).await.chunks(bytes.len()).map(Into::into).collect(),
                Step::Exchange(parcels) => self.talk.exchange(parcels).await,
                Step::Done(moved) => return Ok(moved.into_result()?),
            };
        }
    }

    /// A rank whose arguments were refused takes part with no data, so that the others learn of it.
    async fn run_together(&self, job: Result<Job>, place: Place, way: Way) -> Result<u64> {
        let (view, atomic) = (self.view(), self.atomic.get());
        let steps = async {
            let ordered = match place {
                Place::Shared => self.take_ordered(job.as_ref().map_or(0, Job::etypes)).await?,
                _ => 0,
            };
            let placed = job.map(|job| (job.offset.unwrap_or(ordered), job));
            let moved = if view.representation.is_native() {
                let access = placed.and_then(|(offset, job)| job.access(offset));
                let (data, view, writes) = (Buffer::EMPTY, view.bytes.clone(), way.writes());
                let idle = Access { data, view, position: 0, writes, ascending: true, atomic };
                let moved = self.drive(access.as_ref().unwrap_or(&idle)).await;
                access.and(moved)
            } else {
                match placed {
                    Ok((offset, job)) => job.run_alone(self, Some(offset)).await,
                    Err(error) => Err(error),
                }
            };
            self.talk.agree(moved).await
        };
        self.talk.in_turn(steps).await
    }
}

pub fn access(_: &Process, file: &File, data: Lazy<Data>, way: Way, place: Place) -> Result<Status> {
    let job = data().and_then(|data| Job::new(file, data, place, way));
    let moved = if way.is_collective() {
        file.block_on(file.run_together(job, place, way))
    } else {
        job.and_then(|job| file.block_on(job.run_alone(file, job.offset)))
    };
    moved.map(Status::of_bytes)
}

pub fn start(mpi: &Process, file: &Rc<File>, data: Lazy<Data>, way: Way, place: Place) -> Result<Handle<Request>> {
    let job = data().and_then(|data| Job::new(file, data, place, way));
    let (owned, runtime) = (file.clone(), file.talk.comm.runtime());
    let refusal = job.as_ref().err().cloned();
    let steps = async move {
        let moved = if way.is_collective() {
            owned.run_together(job, place, way).await
        } else {
            let job = job?;
            job.run_alone(&owned, job.offset).await
        };
        moved.map(Status::of_bytes)
    };
    match refusal {
        None => request::spawn(mpi, runtime, &file.handling, steps),
        Some(error) => {
            runtime.spawn(steps);
            Err(error)
        }
    }
}

/// The whole access happens here, which the standard allows.
pub fn begin(mpi: &Process, file: &File, data: Lazy<Data>, way: Way, place: Place) -> Result {
    ensure!(file.split.get().is_none(), Io, "the file's last split collective access has not been ended");
    file.split.set(Some(access(mpi, file, data, way, place)?));
    Ok(())
}

pub fn end(_: &Process, file: &File, _buffer: crate::Address) -> Result<Status> {
    let Some(status) = file.split.take() else { fail!(Io, "no split collective access was begun on the file") };
    Ok(status)
}
