//! Test hosts: network namespaces with their own host names, joined by a switch that is a namespace too.
//!
//! Nothing is added to the machine's own network, so nothing is routed outside and concurrent clusters never meet. Each
//! namespace is held by a process that ends with this one, so a test that is killed leaves nothing behind. Needs root.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Run, TempDir, isolated, prefix, scratch};

/// Hosts `node0`, `node1` and so on. Each has `eth0` with 10.77.0.N/24 and fd77::N/64, where N is its index plus one,
/// and knows the others' names.
pub struct Cluster {
    hosts: Vec<Namespace>,
    switch: Namespace,
    folder: TempDir,
}

/// Network, host-name and mount namespaces, for as long as a `cat` reads our pipe.
struct Namespace(Child);

impl Namespace {
    fn new(name: &str, hosts_file: &Path) -> Self {
        let script = r#"hostname "$1" && mount --bind "$2" /etc/hosts && echo ready && exec cat"#;
        let mut holder = Command::new("unshare");
        holder.args(["--net", "--uts", "--mount", "sh", "-c", script, "sh", name]).arg(hosts_file);
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("unshare is installed");
        let ready = BufReader::new(holder.stdout.take().expect("it is piped")).lines().next();
        assert!(ready.is_some(), "cannot make a network namespace: the tests of several hosts need root");
        Self(holder)
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = isolated("nsenter");
        command.arg(format!("--target={}", self.0.id())).args(["--net", "--uts", "--mount", "--wd=."]).arg(program);
        command
    }

    fn configure(&self, lines: &str) {
        self.command("sh").args(["-c", r#"printf %s "$1" | ip -batch -"#, "sh", lines]).run().success();
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.0.wait();
    }
}

/// Ends what a test has left on the hosts, such as a server's detached helpers.
impl Drop for Cluster {
    fn drop(&mut self) {
        let network = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/net")).ok();
        let ours: Vec<_> =
            self.hosts.iter().filter_map(|Namespace(holder)| network(&holder.id().to_string())).collect();
        for name in fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
        {
            if let Some(pid) = name.parse().ok().and_then(Pid::from_raw)
                && network(&name).is_some_and(|network| ours.contains(&network))
            {
                let _ = kill_process(pid, Signal::KILL);
            }
        }
    }
}

impl Cluster {
    pub fn new(count: usize) -> Self {
        assert!(count < 255, "the hosts share one /24");
        let folder = scratch();
        let names: String = (0..count).map(|host| format!("{} {}\n", Self::address(host), Self::name(host))).collect();
        let hosts_file = folder.path().join("etc-hosts");
        fs::write(&hosts_file, format!("127.0.0.1 localhost\n{names}")).expect("the folder is writable");

        let switch = Namespace::new("switch", &hosts_file);
        let hosts: Vec<_> = (0..count).map(|host| Namespace::new(&Self::name(host), &hosts_file)).collect();
        let (mut wiring, mut cases) = ("link add switch up type bridge mcast_snooping 0\n".to_owned(), String::new());
        for (host, Namespace(holder)) in hosts.iter().enumerate() {
            let (pid, name) = (holder.id(), Self::name(host));
            let _ = writeln!(wiring, "link add port{host} master switch up type veth peer name eth0 netns {pid}");
            let _ = writeln!(cases, "{name}) holder={pid} ;;");
        }
        switch.configure(&wiring);
        for (index, host) in hosts.iter().enumerate() {
            let (v4, v6) = (Self::address(index), format!("fd77::{:x}", index + 1));
            host.configure(&format!(
                "link set lo up\naddress add {v4}/24 dev eth0\naddress add {v6}/64 dev eth0 nodad\nlink set eth0 up\n"
            ));
        }

        // As ssh does, it starts from an empty environment and another folder, and has a shell read the command.
        let agent = format!(
            "#!/bin/sh\ncase $1 in\n{cases}*) echo \"no host is named $1\" >&2 && exit 255 ;;\nesac\nshift\n\
             exec env -i PATH=\"$PATH\" nsenter --target=$holder --net --uts --mount sh -c \"exec $*\"\n"
        );
        let cluster = Self { hosts, switch, folder };
        // Written by another process: a descriptor that one of our threads inherited would make the script busy.
        isolated("sh").args(["-c", r#"printf %s "$1" > "$2""#, "sh", &agent]).arg(cluster.agent()).run().success();
        fs::set_permissions(cluster.agent(), fs::Permissions::from_mode(0o755)).expect("the agent is ours");
        cluster
    }

    pub fn name(host: usize) -> String {
        format!("node{host}")
    }

    pub fn address(host: usize) -> String {
        format!("10.77.0.{}", host + 1)
    }

    /// A folder that all hosts see.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A `plm_rsh_agent` that reaches these hosts.
    pub fn agent(&self) -> PathBuf {
        self.folder().join("agent")
    }

    /// Any program, on one of the hosts.
    pub fn on(&self, host: usize, program: impl AsRef<OsStr>) -> Command {
        self.hosts[host].command(program)
    }

    /// `mpirun` on the first host, with the agent set and no hosts named.
    pub fn launcher(&self) -> Command {
        let mut command = self.on(0, prefix().join("bin/mpirun"));
        command.args(["--mca", "plm_rsh_agent"]).arg(self.agent());
        command
    }

    /// `mpirun` with `each` ranks on every host, in blocks, for the caller to add options and a program to.
    pub fn mpirun(&self, each: usize) -> Command {
        let hosts: Vec<_> = (0..self.hosts.len()).map(|host| format!("{}:{each}", Self::name(host))).collect();
        let mut command = self.launcher();
        // The hosts share this machine's cores, and each would bind its ranks to the same ones.
        command.args(["--bind-to", "none", "--host", &hosts.join(",")]);
        command
    }

    /// Runs `ip` or `tc` on the switch, where a host's cable is `portN`.
    pub fn on_switch(&self, program: &str) -> Command {
        self.switch.command(program)
    }

    /// Silently drops all that is sent to or from a host.
    pub fn cut(&self, host: usize) {
        self.switch.configure(&format!("link set port{host} nomaster\n"));
    }
}
