//! How each MPI is installed, how a program is built against it, and how it starts a job.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};

use clap::ValueEnum;

use crate::{
    Result,
    groups::{Group, Network, Timing},
    options::Options,
};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mpi {
    Weft,
    Ompi,
    Mpich,
    Mvapich,
    Impi,
}

impl Mpi {
    pub fn title(self) -> &'static str {
        match self {
            Self::Weft => "Weft",
            Self::Ompi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::Mvapich => "MVAPICH",
            Self::Impi => "Intel MPI",
        }
    }

    fn prefix(self, options: &Options) -> Result<PathBuf> {
        if self != Self::Weft {
            let name = self.to_possible_value().ok_or("a peer has no name")?;
            let folder = output_of(Command::new(Path::new(ROOT).join("scripts/install-peers")).arg(name.get_name()))?;
            return Ok(Path::new(folder.trim_end()).join(name.get_name()));
        }
        if let Some(prefix) = &options.prefix {
            return Ok(prefix.canonicalize().map_err(|error| format!("{}: {error}", prefix.display()))?);
        }
        let prefix = Path::new(ROOT).canonicalize()?.join("target/bench/prefix");
        let mut cargo = Command::new(env!("CARGO"));
        output_of(cargo.current_dir(ROOT).args(["run", "--release", "--", "install", "--prefix"]).arg(&prefix))?;
        Ok(prefix)
    }
}

pub struct Implementation {
    pub mpi: Mpi,
    prefix: PathBuf,
    /// What its programs are built against: itself, unless Weft wears another's face.
    face: (Mpi, PathBuf),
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

    /// Builds the group's program, unless it is up to date.
    pub fn build(&self, group: &Group) -> Result<PathBuf> {
        let (face, prefix) = &self.face;
        let mut inputs = DefaultHasher::new();
        (prefix, group.defines).hash(&mut inputs);
        let name = format!("{}-{:x}", group.source.trim_end_matches(".c"), inputs.finish());
        let folder = Path::new(ROOT).canonicalize()?.join("target/bench");
        let program = folder.join(name);
        let sources = fs::read_dir(PROGRAMS)?.flatten().map(|entry| entry.path());
        if sources.chain([prefix.join("include/mpi.h")]).all(|input| modified(&input) < modified(&program)) {
            return Ok(program);
        }

        fs::create_dir_all(folder)?;
        // The peers' wrappers name compilers that their packages do not bring.
        let mut cc = Command::new(if *face == Mpi::Weft { prefix.join("bin/mpicc") } else { "cc".into() });
        // GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
        cc.current_dir(PROGRAMS).args(["-O3", "-Wall", "-Werror", "-Wno-stringop-overflow", "-pthread"]);
        cc.args(group.defines).arg(group.source).arg("-o").arg(&program);
        if let Timing::Cases { .. } = group.timing {
            cc.args(["harness.c", "exchanges.c"]);
        }
        if *face != Mpi::Weft {
            let libraries = prefix.join("lib");
            cc.arg("-I").arg(prefix.join("include")).arg("-L").arg(&libraries);
            cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries).args(["-lmpi", "-Wl,--allow-shlib-undefined"]);
        }
        output_of(&mut cc)?;
        Ok(program)
    }

    /// The launcher with default settings, but for what selects the network. The program's name comes next.
    pub fn launcher(&self, ranks: u32, network: Network, options: &Options) -> Command {
        let mut command = Command::new(self.prefix.join("bin/mpiexec"));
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
                command.args(OPEN_MPI_ON_TWO_CORES).args(["--mca", "mtl_ofi_provider_include", &options.provider])
            }
            Mpi::Ompi => command.args(OPEN_MPI_ON_TWO_CORES),
            Mpi::Mpich | Mpi::Mvapich => &mut command,
            Mpi::Impi => {
                let path = format!("{}/bin:{}", self.prefix.display(), std::env::var("PATH").unwrap_or_default());
                command.env("I_MPI_ROOT", &self.prefix).env("PATH", path)
            }
        };
        command.args(["-n", &ranks.to_string()]);
        command
    }
}

/// Open MPI yields when it knows that its slots are oversubscribed.
const OPEN_MPI_ON_TWO_CORES: [&str; 4] = ["--allow-run-as-root", "--oversubscribe", "--host", "localhost:2"];

type Settings = &'static [(&'static str, &'static str)];

/// The MCA parameters and environment variables that send all messages through the loopback interface.
fn network_settings(mpi: Mpi, network: Network) -> (Settings, Settings) {
    match (mpi, network) {
        (_, Network::Default) => (&[], &[]),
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

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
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
