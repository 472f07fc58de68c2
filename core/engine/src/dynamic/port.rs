//! Ports, and the names under which they are published.

use std::rc::Rc;

use weft_bootstrap::port::{self, Port};
use weft_bootstrap::{Answer, Service, door};
use weft_runtime::Runtime;

use super::{Connection, Introduction, ask, link_up, members_of, unexpected};
use crate::args::Lazy;
use crate::{Class, Comm, Error, Handle, Info, Process, Rank, Result};

weft_mca::builtin!(include_str!("manifest.toml"));

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Accept,
    Connect,
}

/// Runs a call that blocks on something other than a rank, and lets other threads into MPI meanwhile.
pub(super) fn outside<T>(runtime: &Rc<Runtime>, call: impl FnOnce() -> T) -> T {
    let _outside = runtime.await_outside();
    weft_runtime::unlocked(call)
}

fn port_named(name: &str) -> Result<Port> {
    let refuse =
        || Error::argument(Class::Port, "port_name", format_args!("{name:?}"), "which MPI_Open_port did not give");
    Port::from_name(name).ok_or_else(refuse)
}

pub fn open_port(mpi: &Process, _: Option<&Info>) -> Result<String> {
    match ask(&*mpi.runtime()?, Service::OpenPort, Class::Port)? {
        Answer::Port(port) => Ok(port.into_name()),
        other => Err(unexpected(&other)),
    }
}

pub fn close_port(mpi: &Process, name: &str) -> Result {
    ask(&*mpi.runtime()?, Service::ClosePort(port_named(name)?.id()), Class::Port).map(drop)
}

/// Swaps introductions with the root of the other side.
fn knock(runtime: &Rc<Runtime>, name: &str, info: Option<&Info>, greeting: Vec<u8>, side: Side) -> Result<Vec<u8>> {
    let port = port_named(name)?;
    let seconds = info.and_then(|info| info.get("timeout")?.trim().parse::<f64>().ok());
    let by_default = weft_mca::process()?.integer("mpi_connect_timeout");
    let seconds = seconds.or((by_default > 0).then_some(by_default as f64));
    let service = match side {
        Side::Accept => Service::Accept { port: port.id(), greeting },
        Side::Connect => {
            Service::Connect { port: port.id(), greeting, patience_ms: seconds.map(|time| (time * 1e3) as u64) }
        }
    };
    let mut answer = ask(runtime, service.clone(), Class::Port)?;
    if answer == Answer::NoRoute {
        let host_name = &runtime.job().host_name.clone();
        let socket = outside(runtime, || door::dial(&port.invitation, host_name));
        let socket =
            socket.map_err(|cause| Error::new(Class::Port, format_args!("cannot reach the port's job: {cause}")))?;
        runtime.bootstrap().bridge(port.id().root, socket.into())?;
        answer = ask(runtime, service, Class::Port)?;
    }
    match answer {
        Answer::Bytes(theirs) => Ok(theirs),
        Answer::NoRoute => fail!(Port, "the port's job has ended, or does not let this one in"),
        other => Err(unexpected(&other)),
    }
}

/// `MPI_Comm_accept` and `MPI_Comm_connect`.
pub fn meet_at_port(
    mpi: &Process,
    name: Lazy<String>,
    info: Lazy<Option<Rc<Info>>>,
    root: Rank,
    comm: &Comm,
    side: Side,
) -> Result<Handle<Comm>> {
    comm.check_intra()?;
    let root = comm.check_rank(root, "root", Class::Root)?;
    let occasion = comm.next_context();
    let swap =
        || knock(comm.runtime(), &name()?, info()?.as_deref(), Introduction::of(comm, occasion).to_bytes(), side);
    let theirs = comm.locally().agree((comm.rank() == root).then(swap).unwrap_or(Ok(Vec::new())))?;
    let theirs = Introduction::from_bytes(&comm.locally().bcast_vec(root, theirs)?)?;
    let joint = link_up(comm, occasion, &theirs, side == Side::Accept)?;
    let connection = Connection { context: joint.context(), members: members_of(&joint), jobs: theirs.members.jobs() };
    connection.set_vital(comm.runtime(), true)?;
    comm.instance().dynamic.connections.borrow_mut().push(connection);
    mpi.insert::<Comm>(joint)
}

pub fn publish_name(mpi: &Process, name: &str, _: Option<&Info>, port: &str) -> Result {
    ask(&*mpi.runtime()?, Service::PublishName { name: name.into(), port: port.into() }, Class::Service).map(drop)
}

pub fn unpublish_name(mpi: &Process, name: &str, _: Option<&Info>, port: &str) -> Result {
    ask(&*mpi.runtime()?, Service::UnpublishName { name: name.into(), port: port.into() }, Class::Service).map(drop)
}

/// Looks among this launcher's jobs, and then among those that the user has started on this host.
pub fn lookup_name(mpi: &Process, name: &str, _: Option<&Info>) -> Result<String> {
    let runtime = mpi.runtime()?;
    let port = match ask(&runtime, Service::LookupName(name.into()), Class::Name) {
        Ok(Answer::Bytes(port)) => port,
        Ok(other) => return Err(unexpected(&other)),
        Err(error) => outside(&runtime, || port::ask_other_jobs(name)).ok_or(error)?,
    };
    Ok(String::from_utf8_lossy(&port).into_owned())
}
