//! Splitting communicators, by colour or by hardware.

use std::rc::Rc;

use weft_runtime::Domain;

use super::hardware::Resource;
use super::{hand_out, set_info};
use crate::{Comm, Group, Handle, Info, Process, Result};

const SHARED: i32 = 221;
const HW_UNGUIDED: i32 = 222;
const HW_GUIDED: i32 = 223;
const RESOURCE_GUIDED: i32 = 224;

const RESOURCE_KEY: &str = "mpi_hw_resource_type";
const NO_COLOUR: i64 = -1;

/// A rank's colour and key.
type Wish = [i64; 2];

fn of_colour(group: &Group, wishes: &[Wish], colour: i64) -> Rc<Group> {
    let mut ranks: Vec<u32> = (0..group.size()).filter(|rank| wishes[*rank as usize][0] == colour).collect();
    ranks.sort_by_key(|rank| wishes[*rank as usize][1]);
    group.select(ranks)
}

fn part(comm: &Rc<Comm>, colour: Option<i64>, key: i32) -> Result<Option<Rc<Comm>>> {
    let wish = [[colour.unwrap_or(NO_COLOUR), key.into()]];
    let context = comm.next_context();
    let local: Vec<Wish> = comm.locally().allgather(&wish)?;
    let remote = match &comm.remote {
        Some(remote) => Some((remote, comm.together().allgather::<Wish>(&wish)?)),
        None => None,
    };
    let Some(colour) = colour else { return Ok(None) };
    let remote = remote.map(|(remote, wishes)| (of_colour(&remote.group, &wishes, colour), remote.local_is_first));
    if remote.as_ref().is_some_and(|(group, _)| group.size() == 0) {
        return Ok(None);
    }
    Ok(Some(comm.child(of_colour(&comm.group, &local, colour), remote, context)))
}

pub fn split(mpi: &Process, comm: &Rc<Comm>, colour: Option<u32>, key: i32) -> Result<Handle<Comm>> {
    hand_out(mpi, part(comm, colour.map(i64::from), key)?)
}

/// Equal on the ranks that are confined to the same one of these resources.
fn colour_of(comm: &Comm, resource: Resource) -> Option<i64> {
    resource.confining().map(|id| i64::from(comm.runtime.job().host) << 24 | i64::from(id))
}

/// A rank that has no transport through shared memory is still on its host, but cannot share a window.
fn shared_colour(comm: &Comm) -> i64 {
    match comm.runtime.domain_of(comm.runtime.me()) {
        Domain::Host(host) => host.into(),
        Domain::Alone(name) => 1 << 62 | i64::from(name.job) << 30 ^ i64::from(name.rank),
    }
}

pub fn split_type(
    mpi: &Process,
    comm: &Rc<Comm>,
    kind: Option<i32>,
    key: i32,
    info: Option<&Info>,
) -> Result<Handle<Comm>> {
    let hint = |key| info.and_then(|info| info.get(key));
    let colour = match kind {
        None => None,
        Some(SHARED) => Some(shared_colour(comm)),
        Some(HW_UNGUIDED) => None,
        Some(HW_GUIDED | RESOURCE_GUIDED) => match (hint(RESOURCE_KEY), hint("mpi_pset_name"), comm.session()) {
            (Some(name), ..) if name == "mpi_shared_memory" => Some(shared_colour(comm)),
            (Some(name), ..) => Resource::named(&name).and_then(|resource| colour_of(comm, resource)),
            (None, Some(pset), Some(session)) if kind == Some(RESOURCE_GUIDED) => session.pset_colour(&pset),
            _ => None,
        },
        Some(other) => fail!(Arg, "split_type is {other}, which is none of the MPI_COMM_TYPE constants"),
    };
    // Ranks that pass MPI_UNDEFINED cannot know what the others asked for, so all take the same steps.
    let unguided = kind == Some(HW_UNGUIDED);
    let mut any_unguided = [i64::from(unguided)];
    comm.locally().allreduce(&mut any_unguided, i64::max)?;
    let dividing = if any_unguided == [1] { largest_dividing(comm)?.filter(|_| unguided) } else { None };
    if let (Some(resource), Some(info)) = (dividing, info) {
        info.set(RESOURCE_KEY, resource.uri());
    }
    let new = part(comm, colour.or_else(|| colour_of(comm, dividing?)), key)?;
    new.iter().try_for_each(|new| set_info(mpi, new, info))?;
    hand_out(mpi, new)
}

/// The largest kind of hardware of which the ranks do not all share one.
fn largest_dividing(comm: &Rc<Comm>) -> Result<Option<Resource>> {
    let mine = Resource::ALL.map(|resource| colour_of(comm, resource).unwrap_or(NO_COLOUR));
    let (mut least, mut most) = (mine, mine);
    comm.locally().allreduce(&mut least, i64::min)?;
    comm.locally().allreduce(&mut most, i64::max)?;
    Ok((0..mine.len()).find(|&level| least[level] != most[level]).map(|level| Resource::ALL[level]))
}
