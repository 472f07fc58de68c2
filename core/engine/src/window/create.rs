//! Making and freeing windows, and what memory they have.

use std::rc::Rc;

use weft_osc::{Plan, Source};
use weft_plugin_api::Region;

use super::{Flavour, Window, hints};
use crate::attribute::Cache;
use crate::environment::alignment;
use crate::errors::{Handling, Scope};
use crate::{Address, AttributeValue, Comm, Errhandler, Handle, Info, Process, Rank, Result};

/// The memory that a program hands to a window.
fn exposed(base: Address, size: usize) -> Result<Region> {
    ensure!(base.0 != 0 || size == 0, Base, "base is null, but size is {size}");
    // SAFETY: MPI requires it to stay valid until the window is freed or the memory is detached.
    Ok(unsafe { Region::new(base.0 as *mut u8, size) })
}

fn make(
    mpi: &Process,
    source: Source,
    unit: usize,
    info: Option<&Info>,
    comm: &Rc<Comm>,
) -> Result<(Address, Handle<Window>)> {
    comm.check_intra()?;
    ensure!(unit > 0, Disp, "disp_unit is 0, but must be positive");
    let plan = Plan { members: comm.group().members(), rank: comm.rank(), source, unit };
    let osc = comm.instance().window.osc.create(&plan, |card| comm.together().allgather(card))?;
    let memory = osc.own_memory()?;
    let base = memory.as_ptr() as usize;
    let window = Window {
        osc,
        flavour: match source {
            Source::Given(_) => Flavour::Create,
            Source::Allocated { .. } => Flavour::Allocate,
            Source::Shared { .. } => Flavour::Shared,
            Source::Dynamic => Flavour::Dynamic,
        },
        base,
        size: Rc::new(AttributeValue::Aint(memory.len() as isize)),
        unit,
        group: comm.group().clone(),
        runtime: comm.runtime().clone(),
        hints: Info::default(),
        cache: Cache::default(),
        handling: Handling::new(Scope::Window, Errhandler::predefined(mpi, Errhandler::FATAL)),
    };
    hints::set_info(mpi, &window, info)?;
    Ok((Address(base), mpi.insert(window)?))
}

pub fn create(
    mpi: &Process,
    base: Address,
    size: usize,
    unit: usize,
    info: Option<&Info>,
    comm: &Rc<Comm>,
) -> Result<Handle<Window>> {
    Ok(make(mpi, Source::Given(exposed(base, size)?), unit, info, comm)?.1)
}

pub fn create_dynamic(mpi: &Process, info: Option<&Info>, comm: &Rc<Comm>) -> Result<Handle<Window>> {
    Ok(make(mpi, Source::Dynamic, 1, info, comm)?.1)
}

pub fn allocate(
    mpi: &Process,
    len: usize,
    unit: usize,
    info: Option<&Info>,
    comm: &Rc<Comm>,
) -> Result<(Address, Handle<Window>)> {
    make(mpi, Source::Allocated { len, alignment: alignment(info)? }, unit, info, comm)
}

pub fn allocate_shared(
    mpi: &Process,
    len: usize,
    unit: usize,
    info: Option<&Info>,
    comm: &Rc<Comm>,
) -> Result<(Address, Handle<Window>)> {
    let contiguous = info.and_then(|info| info.flag(hints::NONCONTIGUOUS)) != Some(true);
    make(mpi, Source::Shared { len, alignment: alignment(info)?, contiguous }, unit, info, comm)
}

pub fn attach(_: &Process, window: &Window, base: Address, size: usize) -> Result {
    Ok(window.osc.attach(exposed(base, size)?)?)
}

pub fn detach(_: &Process, window: &Window, base: Address) -> Result {
    Ok(window.osc.detach(base.0)?)
}

/// Memory that this process cannot address has size 0. `MPI_PROC_NULL` names the lowest rank that has any.
pub fn shared_query(_: &Process, window: &Window, rank: Rank) -> Result<(usize, usize, Address)> {
    ensure!(window.flavour != Flavour::Dynamic, RmaFlavor, "a dynamic window has no memory to share");
    let osc = &window.osc;
    let lowest = || (0..osc.size()).find(|&rank| osc.exposed_bytes(rank) > 0).unwrap_or(0);
    let rank = window.check_rank(rank, "rank")?.unwrap_or_else(lowest);
    let (size, base) = osc.memory(rank)?.map_or((0, 0), |region| (region.len(), region.as_ptr() as usize));
    Ok((size, osc.displacement_unit(rank), Address(base)))
}

pub fn free(mpi: &Process, handle: &mut Handle<Window>) -> Result {
    let window = mpi.get_freeable(*handle, "win")?;
    window.osc.check_idle()?;
    window.cache.clear()?;
    let retired = window.osc.retire();
    mpi.free(handle, "win")?;
    retired.map_err(|error| crate::Error::from(error).on(&window.handling))
}
