//! Views: which bytes of a file a rank sees, and in what representation.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use weft_datatype::{Basic, Type};
use weft_plugin_api::io;

use super::open::{Mode, hints_of};
use super::representation::Representation;
use crate::args::Lazy;
use crate::{Aint, Class, Datatype, Error, File, Handle, Info, Offset, Process, Result};

const DISPLACEMENT_CURRENT: Offset = -1;

pub(super) struct View {
    displacement: Offset,
    etype: Rc<Datatype>,
    filetype: Rc<Datatype>,
    pub representation: Representation,
    /// The filetype as it lies in the file.
    pub tile: Type,
    /// The bytes of an etype in the file.
    pub unit: u64,
    pub bytes: io::View,
}

impl View {
    fn new(
        displacement: Offset,
        etype: &Rc<Datatype>,
        filetype: &Rc<Datatype>,
        representation: Representation,
    ) -> Result<Self> {
        etype.check_committed("etype")?;
        filetype.check_committed("filetype")?;
        let (tile, unit) = (representation.map(filetype)?, representation.map(etype)?.size());
        ensure!(
            tile.size().is_multiple_of(unit),
            Type,
            "filetype has {} bytes, which are no whole etypes of {unit}",
            tile.size()
        );
        let Some(first) = displacement.checked_add(tile.true_lb() as i64).filter(|first| *first >= 0) else {
            fail!(
                Io,
                "filetype begins {} bytes from the displacement {displacement}, outside any file",
                tile.true_lb()
            );
        };
        let bytes = match tile.is_contiguous(2) {
            true => io::View { displacement: first, layout: None.into() },
            false => io::View { displacement, layout: Some(tile.layout()).into() },
        };
        let (etype, filetype) = (etype.clone(), filetype.clone());
        Ok(Self { displacement, etype, filetype, representation, tile, unit: unit.max(1) as u64, bytes })
    }

    /// The view of a file that was just opened.
    pub fn whole(mpi: &Process) -> Self {
        let byte = Datatype::predefined(mpi, Basic::Byte);
        Self::new(0, &byte, &byte, Representation::Native("native")).expect("bytes make a view")
    }

    /// The position of the etype at `offset`, if `len` bytes from there lie within what a file can hold, and whether
    /// they ascend.
    #[inline]
    pub fn locate(&self, offset: u64, len: u64) -> Result<(u64, bool)> {
        let located = || {
            let position = offset.checked_mul(self.unit)?;
            let end = i64::try_from(position.checked_add(len)?).ok()?;
            if self.bytes.layout.is_none() {
                return end.checked_add(self.bytes.displacement).map(|_| (position, true));
            }
            let size = self.tile.size();
            let (first, last) = (position as usize / size, (end as usize).div_ceil(size));
            let span = self.tile.span(last).ok()?;
            let fits = (span.end as i64).checked_add(self.displacement).is_some()
                && span.start as i64 + self.displacement >= 0;
            fits.then(|| (position, self.tile.is_ascending(last - first)))
        };
        located()
            .ok_or_else(|| Error::argument(Class::Arg, "offset", offset, "and the view reaches past any file there"))
    }

    /// The first etype that begins at or after the end of a file of `size` bytes.
    pub fn end(&self, size: u64) -> u64 {
        let tiles = size / self.tile.extent().max(1) as u64 + 2;
        self.bytes.position_of(size, 0..tiles.saturating_mul(self.tile.size() as u64).min(size)).div_ceil(self.unit)
    }

    fn byte_offset(&self, offset: u64) -> Result<Offset> {
        Ok(self.bytes.offset_of(self.locate(offset, 1)?.0) as Offset)
    }
}

pub(super) fn natural(value: Offset, name: &str) -> Result<u64> {
    value.try_into().map_err(|_| Error::argument(Class::Arg, name, value, "which is negative"))
}

/// A filetype's blocks never go backwards, and overlap only in a file that is not written.
fn check_order(tile: &Type, mode: Mode) -> Result {
    if tile.is_ascending(1) {
        return Ok(());
    }
    ensure!(mode.has(Mode::RDONLY), Io, "the blocks of filetype overlap or go backwards");
    let (mut latest, mut ordered) = (i64::MIN, true);
    tile.for_each_run(0, tile.size(), |run| {
        let last = run.offset + run.stride * (run.count as i64 - 1);
        ordered &= std::mem::replace(&mut latest, last) <= run.offset && run.offset <= last;
    });
    ensure!(ordered, Io, "the blocks of filetype go backwards");
    Ok(())
}

pub fn set_view(
    mpi: &Process,
    file: &File,
    displacement: Offset,
    etype: Lazy<Rc<Datatype>>,
    filetype: Lazy<Rc<Datatype>>,
    datarep: &str,
    info: Option<&Info>,
) -> Result {
    let make = async || {
        let displacement = if file.mode.has(Mode::SEQUENTIAL) {
            file.talk.agree(Ok(())).await?;
            let is_current = displacement == DISPLACEMENT_CURRENT;
            ensure!(is_current, Arg, "a sequential file's displacement must be MPI_DISPLACEMENT_CURRENT");
            file.view().byte_offset(file.shared_position().await?)?
        } else {
            natural(displacement, "the displacement")? as Offset
        };
        let view = View::new(displacement, &etype()?, &filetype()?, Representation::named(mpi, datarep)?)?;
        check_order(&view.tile, file.mode).map(|()| view)
    };
    file.together(async {
        let same = BuildHasherDefault::<DefaultHasher>::new().hash_one(datarep);
        let view = file.talk.agree_on(("datarep", same), make().await).await?;
        file.view.replace(view.into());
        file.pointer.set(0);
        let hints = hints_of(info);
        file.with(|opened| (opened.set_hints(&hints), opened.set_shared(0))).await;
        file.talk.agree(Ok(())).await
    })
}

pub fn get_view(mpi: &Process, file: &File) -> Result<(Offset, Handle<Datatype>, Handle<Datatype>, String)> {
    let view = file.view();
    Ok((view.displacement, view.etype.hand_out(mpi)?, view.filetype.hand_out(mpi)?, view.representation.name().into()))
}

pub fn byte_offset(_: &Process, file: &File, offset: Offset) -> Result<Offset> {
    file.view().byte_offset(natural(offset, "offset")?)
}

pub fn type_extent(_: &Process, file: &File, datatype: &Datatype) -> Result<Aint> {
    Ok(file.view().representation.map(datatype)?.extent())
}
