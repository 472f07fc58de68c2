//! How each MPI is installed, and how it starts a job.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use clap::ValueEnum;
use weft_tests::{Cluster, root};

use crate::{
    Result,
    groups::{Network, Shape},
    options::Options,
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mpi {
    Weft,
    Ompi,
    Mpich,
    Mvapich,
    Impi,
    /// Bare loops in the place of the timed calls, which Weft only starts
    Bare,
}

impl Mpi {
    pub fn title(self) -> &'static str {
        match self {
            Self::Weft => "Weft",
            Self::Ompi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::Mvapich => "MVAPICH",
            Self::Impi => "Intel MPI",
            Self::Bare => "Bare loops",
        }
    }

    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Weft | Self::Bare)
    }

    pub fn prefix(self, options: &Options) -> Result<PathBuf> {
        if self.is_peer() {
            let name = self.to_possible_value().ok_or("a peer has no name")?;
            let folder = output_of(Command::new(root().join("scripts/install-peers")).arg(name.get_name()))?;
            return Ok(Path::new(folder.trim_end()).join(name.get_name()));
        }
        if let Some(prefix) = &options.prefix {
            return Ok(prefix.canonicalize().map_err(|error| format!("{}: {error}", prefix.display()))?);
        }
        let prefix = root().join("target/bench/prefix");
        let mut cargo = Command::new(env!("CARGO"));
        output_of(cargo.current_dir(root()).args(["run", "--release", "--", "install", "--prefix"]).arg(&prefix))?;
        Ok(prefix)
    }
}

pub struct Implementation {
    pub mpi: Mpi,
    prefix: PathBuf,
    /// What its programs are built against: itself, unless Weft wears another's face.
    pub face: (Mpi, PathBuf),
}

impl Implementation {
    pub fn install(mpi: Mpi, options: &Options) -> Result<Self> {
        let prefix = mpi.prefix(options)?;
        let face = match options.face {
            face if mpi == Mpi::Weft && face != Mpi::Weft => (face, face.prefix(options)?),
            _ => (mpi, prefix.clone()),
        };
        Ok(Self { mpi, prefix, face })
    }

    /// The launcher with default settings, but for what selects the network. The program's name comes next.
    pub fn launcher(&self, shape: Shape, network: Network, cluster: Option<&Cluster>, options: &Options) -> Command {
        let mpiexec = self.prefix.join("bin/mpiexec");
        let mut command = cluster.map_or_else(|| Command::new(&mpiexec), |cluster| cluster.on(0, &mpiexec));
        let (parameters, variables) = network_settings(self.mpi, network);
        for (name, value) in parameters {
            command.args(["--mca", name, value]);
        }
        command.envs(variables.iter().copied()).env("FI_TCP_IFACE", "lo");
        if network == Network::Ofi {
            command.env("FI_PROVIDER", &options.provider);
        }
        match self.mpi {
            Mpi::Weft => command.args(&options.mpirun),
            Mpi::Ompi if network == Network::Ofi => {
                command.args(OPEN_MPI).args(["--mca", "mtl_ofi_provider_include", &options.provider])
            }
            Mpi::Ompi => command.args(OPEN_MPI),
            Mpi::Mpich | Mpi::Mvapich | Mpi::Bare => &mut command,
            Mpi::Impi => {
                let path = format!("{}/bin:{}", self.prefix.display(), std::env::var("PATH").unwrap_or_default());
                command.env("I_MPI_ROOT", &self.prefix).env("PATH", path)
            }
        };
        match cluster {
            Some(cluster) => self.spread(&mut command, shape, cluster),
            // Open MPI yields when it knows that its slots are oversubscribed.
            None if self.mpi == Mpi::Ompi => _ = command.args(["--host", "localhost:2"]),
            None => {}
        }
        command.args(["-n", &shape.ranks.to_string()]);
        command
    }

    /// Deals the ranks to the test hosts in blocks, with shared memory within a host and TCP between them.
    fn spread(&self, command: &mut Command, Shape { ranks, hosts, .. }: Shape, cluster: &Cluster) {
        let slots = |host| format!("{}:{}", Cluster::name(host as usize), ranks / hosts);
        let slots: Vec<_> = (0..hosts).map(slots).collect();
        let unbound = ["--bind-to", "none", "--host", &slots.join(",")];
        match self.mpi {
            Mpi::Weft | Mpi::Bare => command.args(unbound).args(["--mca", "plm_rsh_agent"]).arg(cluster.agent()),
            Mpi::Ompi => {
                command.args(unbound).args(["--mca", "pml", "ob1", "--mca", "btl", "tcp,sm,self"]);
                // With a slot for each rank, it does not know that they share two cores.
                command.args(["--mca", "mpi_yield_when_idle", if ranks > 2 { "1" } else { "0" }]);
                command.env("CLUSTER_AGENT", cluster.agent());
                command.args(["--prtemca", "plm_ssh_agent"]).arg(root().join("tests/bench/script-agent"))
            }
            Mpi::Mpich | Mpi::Mvapich | Mpi::Impi => {
                command.envs([("MPIR_CVAR_CH4_NETMOD", "ofi"), ("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "eth0")]);
                // Intel MPI ignores the slots, and would fill the first host.
                command.args(["-hosts", &slots.join(","), "-ppn", &(ranks / hosts).to_string()]);
                command.args(["-launcher", "rsh", "-launcher-exec"]).arg(cluster.agent())
            }
        };
    }
}

const OPEN_MPI: [&str; 2] = ["--allow-run-as-root", "--oversubscribe"];

type Settings = &'static [(&'static str, &'static str)];

/// The MCA parameters and environment variables that send all messages through the loopback interface.
fn network_settings(mpi: Mpi, network: Network) -> (Settings, Settings) {
    match (mpi, network) {
        (_, Network::Default) | (Mpi::Bare, _) => (&[], &[]),
        (Mpi::Weft | Mpi::Ompi, Network::Tcp) => {
            (&[("pml", "ob1"), ("btl", "tcp,self"), ("btl_tcp_if_include", "lo")], &[])
        }
        (Mpi::Weft, Network::Ofi) => (&[("btl", "ofi,self")], &[]),
        (Mpi::Ompi, Network::Ofi) => (&[("pml", "cm"), ("mtl", "ofi")], &[]),
        (Mpi::Mpich, Network::Tcp) => (
            &[],
            &[
                ("MPIR_CVAR_NOLOCAL", "1"),
                ("MPIR_CVAR_CH4_NETMOD", "ucx"),
                ("UCX_TLS", "tcp,self"),
                ("UCX_NET_DEVICES", "lo"),
            ],
        ),
        // MVAPICH garbles its UCX addresses under NOLOCAL, so its way to TCP is libfabric.
        (Mpi::Mvapich, Network::Tcp) => {
            (&[], &[("MPIR_CVAR_NOLOCAL", "1"), ("MPIR_CVAR_CH4_NETMOD", "ofi"), ("FI_PROVIDER", "tcp")])
        }
        (Mpi::Mpich | Mpi::Mvapich, Network::Ofi) => {
            (&[], &[("MPIR_CVAR_NOLOCAL", "1"), ("MPIR_CVAR_CH4_NETMOD", "ofi")])
        }
        (Mpi::Impi, Network::Tcp) => (&[], &[("I_MPI_FABRICS", "ofi"), ("FI_PROVIDER", "tcp")]),
        (Mpi::Impi, Network::Ofi) => (&[], &[("I_MPI_FABRICS", "ofi")]),
    }
}

/// Runs a command that has to succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| format!("{name}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{name} failed ({})", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
