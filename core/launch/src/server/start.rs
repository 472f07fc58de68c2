//! The ways in which a job server comes to be. Each gives the status to exit with.

use std::error::Error;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;

use rustix::event::{PollFd, PollFlags};
use serde::de::DeserializeOwned;
use weft_bootstrap::channel::{Channel, Wait};
use weft_bootstrap::guest::Charter;
use weft_bootstrap::wire::{Invitation, Secret, random_id, random_number};
use weft_bootstrap::{HostId, door, local};
use weft_mca::Mca;

use super::Server;
use super::links::Role;
use super::peers::Visitor;
use crate::diagnosis::Diagnosis;
use crate::message::{Assignment, mark};
use crate::plan::Plan;
use crate::plan::options::Options;
use crate::root::Root;

/// The first arguments with which a root runs `mpirun` on other hosts.
pub const OVER_STDIO: &str = "--serve-over-stdio";
pub const CALL_BACK: &str = "--serve-calling-back";

pub type Outcome<T = u8> = Result<T, Box<dyn Error>>;

/// `mpirun` as the user runs it.
pub fn root(options: Options) -> Outcome {
    let mca = Mca::load(&options.overrides)?;
    for warning in mca.warnings().iter().chain(&options.warnings) {
        eprint!("{}", weft_bootstrap::signed(warning));
    }
    Ok(new_root(options, &mca, random_id(), Secret::random())?.run()?)
}

fn new_root(options: Options, mca: &Mca, id: HostId, secret: Secret) -> Outcome<Server> {
    let plan = Plan::new(options, mca)?;
    let assignment = Assignment { host: id, root: id, secret, heartbeat_timeout: plan.heartbeat_timeout };
    let mut server = Server::new(assignment, local::listen(&local::root_address())?)?;
    let diagnosis = Diagnosis::new(plan.profile.clone());
    server.root = Some(Root::new(id, plan, server.now, diagnosis));
    Ok(server)
}

/// On a host that the root has logged in to.
pub fn branch_over_stdio() -> Outcome {
    io::stdout().write_all(&mark())?;
    io::stdout().flush()?;
    let channel =
        Channel::over_pipes(io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?)?;
    Ok(new_branch(channel, own_listener()?)?.run()?)
}

/// On a host where srun has started it.
pub fn branch_calling_back() -> Outcome {
    let (mut length, mut invitation) = ([0; 4], Vec::new());
    io::stdin().read_exact(&mut length)?;
    io::stdin().take(u32::from_le_bytes(length).into()).read_to_end(&mut invitation)?;
    let name = std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| local::host_name());
    Ok(new_branch(call(&postcard::from_bytes(&invitation)?, &name)?, own_listener()?)?.run()?)
}

/// For ranks that another launcher has started, or for a program that runs without one.
pub fn for_guests() -> Outcome {
    // SAFETY: there is one thread, and the parent only exits.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error().into()),
        0 => rustix::process::setpgid(None, None)?,
        _ => return Ok(0),
    }
    let mut founder = Channel::new(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let (job, mut server) = match founder.receive()? {
        Charter::Root { job, size, host, secret } => {
            let mut server = new_root(Options::default(), &Mca::load(&Default::default())?, host, secret)?;
            server.root.iter_mut().for_each(|root| root.starter.adopt(job, size));
            let invitation = (size > 1).then(|| server.invite(Visitor::Host)).transpose()?;
            founder.send(&(&server.address, invitation), None)?;
            (job, server)
        }
        Charter::Branch { job, invitation } => {
            let listener = founder.take_file()?.into();
            (job, new_branch(call(&invitation, &local::host_name())?, listener)?)
        }
    };
    server.guest_job = Some(job);
    let role = Role::Stranger { pid: local::own_peer(founder.input())?, founder: true };
    let link = server.links.add(founder, role, &server.poller)?;
    // Its hello may have been read along with the charter.
    server.read_link(link);
    Ok(server.run()?)
}

fn own_listener() -> io::Result<UnixListener> {
    local::listen(&local::branch_address(random_number()))
}

fn call(invitation: &Invitation, name: &str) -> Outcome<Channel> {
    let unreachable = |error| format!("host {name} cannot reach the first host of its job: {error}");
    Ok(Channel::new(door::dial(invitation, name).map_err(unreachable)?))
}

fn new_branch(mut channel: Channel, listener: UnixListener) -> io::Result<Server> {
    let assignment: Assignment = receive(&mut channel)?;
    let root = assignment.root;
    let mut server = Server::new(assignment, listener)?;
    let link = server.add_server(channel, Role::Root)?;
    server.routes.learn(link, [root]);
    server.read_link(link);
    Ok(server)
}

/// Waits on a link that may be nonblocking.
fn receive<T: DeserializeOwned>(channel: &mut Channel) -> io::Result<T> {
    loop {
        if let Some(message) = channel.take()? {
            return Ok(message);
        }
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut [PollFd::new(&channel.input(), PollFlags::IN)], None))?;
        channel.fill(Wait::No)?;
    }
}
