//! Starting processes, and the children's side of it.

use std::rc::Rc;

use weft_bootstrap::layout::Roster;
use weft_bootstrap::wire::Program;
use weft_bootstrap::{Answer, Service};

use super::{Introduction, ask, link_up, unexpected};
use crate::args::Lazy;
use crate::attribute::Cached;
use crate::{Class, Comm, Error, ErrorCode, Handle, Info, Process, Rank, Result};

/// One code for each process that was asked for.
type Codes = Option<Vec<ErrorCode>>;

fn program(command: String, arguments: Vec<String>, count: i32, info: Option<&Info>) -> Result<Program> {
    ensure!(!command.is_empty(), Arg, "command is empty");
    let count =
        u32::try_from(count).map_err(|_| Error::argument(Class::Arg, "maxprocs", count, "which is negative"))?;
    let hint = |key| info.and_then(|info| info.get(key));
    // Relative to where the parent is now, and not to where its job began.
    let here = std::env::current_dir()
        .map_err(|cause| Error::new(Class::Spawn, format_args!("no working directory: {cause}")))?;
    let command = if command.contains('/') { here.join(command).into() } else { command.into() };
    let variables = hint("env").unwrap_or_default();
    let variables = variables.lines().filter_map(|line| line.split_once('='));
    Ok(Program {
        command: [command].into_iter().chain(arguments.into_iter().map(Into::into)).collect(),
        count: Some(count),
        directory: Some(hint("wdir").map_or(here.clone(), |folder| here.join(folder)).into()),
        path: hint("path").map(Into::into),
        environment: variables.map(|(name, value)| (name.into(), value.into())).collect(),
        hosts: hint("host"),
    })
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn spawn(
    mpi: &Process,
    command: Lazy<String>,
    arguments: Lazy<Vec<String>>,
    count: Lazy<i32>,
    info: Lazy<Option<Rc<Info>>>,
    root: Rank,
    comm: &Comm,
    codes: &mut Codes,
) -> Result<Handle<Comm>> {
    start(mpi, || Ok(vec![program(command()?, arguments()?, count()?, info()?.as_deref())?]), root, comm, codes)
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn spawn_multiple(
    mpi: &Process,
    commands: Lazy<Vec<String>>,
    arguments: Lazy<Vec<Vec<String>>>,
    counts: Lazy<Vec<i32>>,
    infos: Lazy<Vec<Option<Rc<Info>>>>,
    root: Rank,
    comm: &Comm,
    codes: &mut Codes,
) -> Result<Handle<Comm>> {
    let programs = || {
        let mut arguments = arguments()?.into_iter();
        let listed = commands()?.into_iter().zip(counts()?).zip(infos()?);
        listed
            .map(|((command, count), info)| {
                program(command, arguments.next().unwrap_or_default(), count, info.as_deref())
            })
            .collect()
    };
    start(mpi, programs, root, comm, codes)
}

/// Either all of the processes start, or none does.
fn start(
    mpi: &Process,
    programs: impl FnOnce() -> Result<Vec<Program>>,
    root: Rank,
    comm: &Comm,
    codes: &mut Codes,
) -> Result<Handle<Comm>> {
    comm.check_intra()?;
    let root = comm.check_rank(root, "root", Class::Root)?;
    let occasion = comm.next_context();
    // The new job, and its size.
    let mut children = [0, 0];
    let launch = || {
        let programs = programs()?;
        children[1] = programs.iter().filter_map(|program| program.count).fold(0, u32::saturating_add);
        ensure!(children[1] > 0, Arg, "no process is asked for");
        let parent = Introduction::of(comm, occasion).to_bytes();
        match ask(comm.runtime(), Service::Spawn { programs, parent }, Class::Spawn)? {
            Answer::Job(job) => children[0] = job,
            other => return Err(unexpected(&other)),
        }
        Ok(())
    };
    let launched = comm.locally().agree((comm.rank() == root).then(launch).unwrap_or(Ok(())));
    comm.locally().bcast(root, &mut children)?;
    let [job, size] = children;
    let code = launched.as_ref().map_or_else(Error::code, |()| Class::Success.into());
    // A count that no job could have is not worth an array.
    *codes = (size <= weft_bootstrap::MOST_RANKS).then(|| vec![code; size as usize]);
    launched?;
    mpi.insert::<Comm>(link_up(comm, occasion, &Introduction { occasion, members: Roster::whole(job, size) }, true)?)
}

/// Runs at the end of `MPI_Init`.
pub(crate) fn join_parent(mpi: &Process, world: &Rc<Comm>) -> Result {
    let Some(parent) = &world.runtime().job().parent else { return Ok(()) };
    let comm = link_up(world, 0, &Introduction::from_bytes(parent)?, false)?;
    comm.cache().set_name("MPI_COMM_PARENT");
    let weak = Rc::downgrade(&comm);
    world.instance().dynamic.parent.replace(Some((mpi.insert::<Comm>(comm)?, weak)));
    Ok(())
}

/// Null once the communicator has been freed or disconnected.
pub fn get_parent(mpi: &Process) -> Result<Handle<Comm>> {
    let parent = mpi.instance()?.dynamic.parent.borrow().clone();
    let is_live = |(handle, comm): &(Handle<Comm>, _)| {
        mpi.get(*handle, "parent").is_ok_and(|found| std::rc::Weak::ptr_eq(comm, &Rc::downgrade(&found)))
    };
    Ok(parent.filter(is_live).map_or(Handle::NULL, |(handle, _)| handle))
}
