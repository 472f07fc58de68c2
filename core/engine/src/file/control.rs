//! All that a file offers besides data: its size, hints, consistency and pointers.

use super::components::HINT;
use super::open::hints_of;
use super::view::natural;
use crate::environment::MEMORY_KINDS;
use crate::{File, Group, Handle, Info, Offset, Process, Result, constants};

constants! {
    pub enum Whence: Arg { Current = 401, End = 402, Start = 403 }
}

pub fn amode(_: &Process, file: &File) -> Result<i32> {
    Ok(file.mode.0)
}

pub fn group(mpi: &Process, file: &File) -> Result<Handle<Group>> {
    file.talk.comm.group().clone().hand_out(mpi)
}

pub fn size(_: &Process, file: &File) -> Result<u64> {
    file.block_on(file.attempt(|opened| opened.size()))
}

/// `MPI_File_preallocate` if `reserve`, and else `MPI_File_set_size`.
pub fn resize(_: &Process, file: &File, size: Offset, reserve: bool) -> Result {
    let checked = file.check_writable().and(file.check_seekable()).and(natural(size, "size"));
    file.together(async {
        let size = file.talk.agree_on(("size", size as u64), checked).await?;
        file.talk.agree(file.attempt(|opened| opened.resize(size, reserve)).await).await
    })
}

pub fn sync(_: &Process, file: &File) -> Result {
    file.together(async { file.talk.agree(file.attempt(|opened| opened.sync()).await).await })
}

pub fn atomicity(_: &Process, file: &File) -> Result<bool> {
    Ok(file.atomic.get())
}

pub fn set_atomicity(_: &Process, file: &File, atomic: bool) -> Result {
    file.together(file.talk.agree_on(("flag", atomic.into()), Ok(())))?;
    file.atomic.set(atomic);
    Ok(())
}

pub fn get_info(mpi: &Process, file: &File) -> Result<Handle<Info>> {
    let info = Info::default();
    for hint in file.block_on(file.with(|opened| opened.hints())) {
        info.set(&hint.0, hint.1);
    }
    info.set("filename", file.path.display());
    info.set(HINT, file.component.name);
    info.set("mpi_memory_alloc_kinds", MEMORY_KINDS);
    mpi.insert(info)
}

pub fn set_info(_: &Process, file: &File, info: Option<&Info>) -> Result {
    let hints = hints_of(info);
    file.together(file.with(|opened| opened.set_hints(&hints)));
    Ok(())
}

impl File {
    /// Where a seek leads, in etypes.
    async fn sought(&self, offset: Offset, whence: Whence, current: u64) -> Result<u64> {
        self.check_seekable()?;
        let base = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => self.view().end(self.attempt(|opened| opened.size()).await?),
        };
        natural((base as Offset).saturating_add(offset), "the position sought")
    }

    pub(super) async fn shared_position(&self) -> Result<u64> {
        self.attempt(|opened| opened.advance_shared(0)).await
    }
}

pub fn position(_: &Process, file: &File) -> Result<u64> {
    file.check_seekable().map(|()| file.pointer.get())
}

pub fn seek(_: &Process, file: &File, offset: Offset, whence: Whence) -> Result {
    file.pointer.set(file.block_on(file.sought(offset, whence, file.pointer.get()))?);
    Ok(())
}

pub fn shared_position(_: &Process, file: &File) -> Result<u64> {
    file.block_on(file.shared_position())
}

pub fn seek_shared(_: &Process, file: &File, offset: Offset, whence: Whence) -> Result {
    let find = async || match (file.talk.comm.rank(), whence) {
        (0, Whence::Current) => file.sought(offset, whence, file.shared_position().await?).await,
        (0, _) => file.sought(offset, whence, 0).await,
        _ => Ok(0),
    };
    file.together(async {
        file.talk.agree_on(("whence", whence as u64), Ok(())).await?;
        let position = file.talk.first_says(("offset", offset as u64), find().await).await?;
        file.with(|opened| opened.set_shared(position)).await;
        file.talk.agree(Ok(())).await
    })
}
