//! Starts job servers on other hosts. Through ssh or its like, the link is the agent's own input and output. Slurm
//! starts them all with one srun, whose input invites them to call back. No secret is ever on a command line.

use std::ffi::{CString, OsString};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use weft_bootstrap::HostId;
use weft_bootstrap::channel::{Channel, frame};

use super::links::Role;
use super::peers::Visitor;
use super::poller::{READ, Source};
use super::spawn::{self, Group, Recipe, assignment, c_string};
use super::{Server, start};
use crate::message::Ending;
use crate::plan::Agent;
use crate::root::signal_name;

/// How much of an agent's last words is kept for a report.
const WORDS_KEPT: usize = 2048;
/// After a link has closed, how long the agent's own account of it is waited for.
const EXIT_DELAY: Duration = Duration::from_millis(500);

/// A running agent.
pub struct Envoy {
    name: String,
    group: Group,
    hosts: Vec<HostId>,
    errors: PipeReader,
    words: Vec<u8>,
    /// When to stop waiting for its exit.
    pub due: Option<Instant>,
}

fn own_path() -> io::Result<PathBuf> {
    let prefix =
        weft_mca::prefix().ok_or_else(|| io::Error::other("this mpirun is not part of an installed prefix"))?;
    Ok(prefix.join("bin/mpirun"))
}

/// The remote shell reads the command again.
fn quoted(path: &Path) -> OsString {
    let bytes = path.as_os_str().as_bytes();
    if bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte)) {
        return path.into();
    }
    let inner = bytes.split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&br"'\''"[..]);
    OsString::from_vec([b"'", &inner[..], b"'"].concat())
}

impl Server {
    pub(super) fn contact(&mut self, hosts: &[(HostId, String)]) {
        let Some(root) = &self.root else { return };
        match root.starter.plan.agent.clone() {
            Agent::Shell(words) => {
                for (host, name) in hosts {
                    if let Err(error) = self.log_in(&words, *host, name) {
                        self.hosts_failed([*host], &format!("cannot run {}: {error}", words[0]));
                    }
                }
            }
            Agent::Slurm => {
                if let Err(error) = self.start_step(hosts) {
                    self.hosts_failed(hosts.iter().map(|(host, _)| *host), &format!("cannot run srun: {error}"));
                }
            }
        }
    }

    pub(super) fn hosts_failed(&mut self, hosts: impl IntoIterator<Item = HostId>, why: &str) {
        if let Some(root) = &mut self.root {
            hosts.into_iter().for_each(|host| root.host_failed(host, why));
        }
    }

    fn log_in(&mut self, words: &[String], host: HostId, name: &str) -> io::Result<()> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command: Vec<OsString> = words.iter().map(OsString::from).collect();
        command.extend([name.into(), quoted(&own_path()?), start::OVER_STDIO.into()]);
        self.send_envoy(&command, theirs.as_fd(), Some(theirs.as_fd()), vec![host])?;
        let link = self.links.add(Channel::new(ours), Role::Login(host), &self.poller)?;
        self.assign(link, host);
        Ok(())
    }

    fn start_step(&mut self, hosts: &[(HostId, String)]) -> io::Result<()> {
        let (input, mut invitation) = io::pipe()?;
        invitation.write_all(&frame(&self.invite(Visitor::Host)?))?;
        let (count, names) = (hosts.len(), hosts.iter().map(|(_, name)| &**name).collect::<Vec<_>>().join(","));
        // Each server needs all of its node's share of the job, whatever one task would get.
        let options = "srun --ntasks-per-node=1 --mpi=none --cpu-bind=none --overlap --whole --input=all --export=ALL";
        let sizes = [format!("--nodes={count}"), format!("--ntasks={count}"), format!("--nodelist={names}")];
        let mut command: Vec<OsString> = options.split(' ').map(str::to_owned).chain(sizes).map(Into::into).collect();
        command.extend([own_path()?.into(), start::CALL_BACK.into()]);
        self.send_envoy(&command, input.as_fd(), None, hosts.iter().map(|(host, _)| *host).collect())
    }

    fn send_envoy(
        &mut self,
        command: &[OsString],
        input: BorrowedFd,
        output: Option<BorrowedFd>,
        hosts: Vec<HostId>,
    ) -> io::Result<()> {
        let arguments = command.iter().map(c_string).collect::<io::Result<Vec<_>>>()?;
        let environment =
            std::env::vars_os().map(|(name, value)| assignment(name, value)).collect::<io::Result<Vec<CString>>>()?;
        let (errors, their_errors) = io::pipe()?;
        rustix::io::ioctl_fionbio(&errors, true)?;
        self.poller.watch(&errors, Source::Agent, self.envoys.vacant_key(), READ)?;
        let group = spawn::spawn(&Recipe {
            program: &arguments[0],
            arguments: &arguments,
            environment: environment.iter().collect(),
            directory: None,
            stdio: [input, output.unwrap_or(their_errors.as_fd()), their_errors.as_fd()],
            processors: &[],
        })?;
        let name = command[0].to_string_lossy().into_owned();
        self.envoys.insert(Envoy { name, group, hosts, errors, words: Vec::new(), due: None });
        Ok(())
    }

    pub(super) fn listen_to_agent(&mut self, index: usize) {
        let Some(Envoy { errors, words, .. }) = self.envoys.get_mut(index) else { return };
        const AT_ONCE: usize = 64 << 10;
        if (&*errors).take(AT_ONCE as u64).read_to_end(words).is_ok_and(|count| count < AT_ONCE) {
            self.poller.forget(&*errors);
        }
        words.drain(..words.len().saturating_sub(WORDS_KEPT));
    }

    /// Reports a host whose link has broken, with its agent's account where one is to be expected.
    pub(super) fn branch_lost(&mut self, host: HostId, error: &io::Error) {
        let own = self.envoys.iter_mut().find(|(_, envoy)| envoy.hosts == [host]);
        match own {
            Some((_, envoy)) if error.kind() != io::ErrorKind::TimedOut => envoy.due = Some(self.now + EXIT_DELAY),
            Some((index, _)) => self.dismiss(index, &error.to_string()),
            None => self.hosts_failed([host], &error.to_string()),
        }
    }

    pub(super) fn agent_exited(&mut self, pid: i32, ending: Ending) -> io::Result<()> {
        let Some((index, envoy)) = self.envoys.iter().find(|(_, envoy)| envoy.group.pid == pid) else { return Ok(()) };
        let why = match ending {
            Ending::Signal { number, .. } => format!("{} was killed by {}", envoy.name, signal_name(number)),
            Ending::Status(status) => format!("{} exited with status {status}", envoy.name),
            Ending::Unseen => format!("{} ended", envoy.name),
        };
        let links: Vec<usize> = envoy.hosts.iter().filter_map(|&host| self.routes.link_to(host)).collect();
        links.into_iter().for_each(|link| self.drain_link(link));
        self.deliver()?;
        self.dismiss(index, &why);
        Ok(())
    }

    pub(super) fn dismiss_overdue_agents(&mut self) {
        while let Some((index, _)) = self.envoys.iter().find(|(_, envoy)| envoy.due.is_some_and(|due| due <= self.now))
        {
            self.dismiss(index, "its job server has closed the connection");
        }
    }

    /// Ends an agent, and fails those of its hosts that have no link and have not finished.
    fn dismiss(&mut self, index: usize, why: &str) {
        self.listen_to_agent(index);
        let Some(Envoy { mut hosts, errors, words, .. }) = self.envoys.try_remove(index) else { return };
        self.poller.forget(errors);
        let words = String::from_utf8_lossy(&words);
        let words = words.lines().map(str::trim).filter(|line| !line.is_empty());
        hosts.retain(|&host| self.routes.link_to(host).is_none_or(|link| !self.links.all[link].role.is_server()));
        self.hosts_failed(hosts, &words.fold(why.to_owned(), |text, line| text + "\n  " + line));
    }
}
