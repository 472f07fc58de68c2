//! From a command line to a plan: which programs run, on which hosts, and on which processors.

pub mod binding;
mod config_file;
pub mod hosts;
pub mod options;
pub mod placement;
pub mod policy;

use std::ffi::OsString;
use std::time::Duration;

use weft_bootstrap::wire::Program;
use weft_mca::Mca;

use self::hosts::Slots;
use self::options::Options;
use self::placement::Mapping;
use crate::message::Launch;

/// An error is a message for the user.
pub type Result<T> = std::result::Result<T, String>;

/// Variables that describe a host or a login, and so must not follow a job to other hosts.
const HOST_VARIABLES: [&str; 7] =
    ["HOSTNAME", "HOST", "DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "XDG_SESSION_ID", "KRB5CCNAME"];

/// How other hosts are reached.
#[derive(Clone, Debug)]
pub enum Agent {
    /// The words of a command such as ssh.
    Shell(Vec<String>),
    Slurm,
}

/// What a root needs to know to run jobs.
#[derive(Clone, Debug)]
pub struct Plan {
    /// With none, the jobs run on the root's own host.
    pub hosts: Vec<Slots>,
    pub mapping: Mapping,
    /// The first job, less what only placement can tell. Spawned jobs start from it too.
    pub launch: Launch,
    pub directory: OsString,
    pub universe_size: Option<u32>,
    pub agent: Agent,
    pub timeout: Option<Duration>,
    pub start_timeout: Duration,
    pub heartbeat_timeout: Option<Duration>,
    pub kill_timeout: Duration,
    /// `--profile`, with its file if it names one.
    pub profile: Option<Option<std::path::PathBuf>>,
}

impl Plan {
    pub fn new(options: Options, mca: &Mca) -> Result<Self> {
        let seconds = |name| Duration::from_secs(mca.integer(name) as u64);
        let map_by = options.map_by.unwrap_or_else(|| mca.text("rmaps_base_mapping_policy"));
        let bind_to = options.bind_to.unwrap_or_else(|| mca.text("hwloc_base_binding_policy"));
        let (mut mapping, mut binding) = policy::parse(&map_by, &bind_to)?;
        mapping.order = options.rank_by.as_deref().map(|order| policy::order(order, &mut binding)).transpose()?;
        mapping.oversubscribe &= options.oversubscribe.unwrap_or(mca.boolean("rmaps_base_oversubscribe"));
        mapping.threads_are_slots |= options.threads_are_slots;
        binding.width = options.width.or(binding.width);
        mapping.width = binding.width.unwrap_or(1);

        let allocation = hosts::slurm_allocation()?;
        let shell = mca.text("plm_rsh_agent");
        let agent = match uses_slurm(&mca.text("plm"), allocation.is_some() && shell == "ssh")? {
            true => Agent::Slurm,
            false => Agent::Shell(shell_agent(&shell, &mca.text("plm_rsh_args"))?),
        };
        let hosts = if options.hosts.is_empty() { allocation.unwrap_or_default() } else { options.hosts };

        let travels = |name: &OsString| {
            !name.as_encoded_bytes().starts_with(b"SSH_") && !HOST_VARIABLES.iter().any(|known| name == known)
        };
        // Slurm carries the environment itself, and knows which variables must differ between nodes.
        let carried = matches!(agent, Agent::Shell(_));
        let mut environment: Vec<_> = std::env::vars_os().filter(|(name, _)| carried && travels(name)).collect();
        environment.extend(options.environment);
        environment.extend(mca.rank_environment().into_iter().map(|(name, value)| (name.into(), value.into())));
        let directory =
            std::env::current_dir().map_err(|error| format!("cannot find the working directory: {error}"))?;

        let Options { programs, tagging, reader, report_bindings, universe_size, timeout, profile, .. } = options;
        Ok(Self {
            hosts,
            mapping,
            launch: Launch { programs, environment, binding, report_bindings, tagging, reader, ..Launch::default() },
            directory: directory.into(),
            universe_size,
            agent,
            timeout,
            start_timeout: seconds("plm_start_timeout"),
            heartbeat_timeout: Some(seconds("plm_heartbeat_timeout")).filter(|timeout| !timeout.is_zero()),
            kill_timeout: seconds("plm_kill_timeout"),
            profile,
        })
    }

    /// Makes each program's directory absolute, since other hosts start elsewhere.
    pub fn anchor(&self, programs: &mut [Program]) {
        for program in programs {
            let mut directory = std::path::PathBuf::from(&self.directory);
            directory.extend(program.directory.take());
            program.directory = Some(directory.into());
        }
    }
}

/// Reads `plm`, which job scripts set to a list of Open MPI's components, or to an exclusion.
fn uses_slurm(plm: &str, suits: bool) -> Result<bool> {
    let plm = plm.trim().to_ascii_lowercase();
    let has = |wanted: &[&str]| plm.trim_start_matches('^').split(',').any(|name| wanted.contains(&name.trim()));
    match (plm.starts_with('^'), has(&["slurm"]), has(&["ssh", "rsh"])) {
        (true, excluded, _) => Ok(suits && !excluded),
        (false, true, true) => Ok(suits),
        (false, false, false) if has(&["", "auto", "isolated"]) => Ok(suits),
        (false, false, false) => Err(format!("plm is \"{plm}\", but must be auto, ssh or slurm")),
        (false, slurm, _) => Ok(slurm),
    }
}

/// Open MPI lists alternatives as `ssh : rsh`; the first is used.
fn shell_agent(agent: &str, arguments: &str) -> Result<Vec<String>> {
    let split = |text, name| shlex::split(text).ok_or_else(|| format!("a quote in {name} is not closed"));
    let mut words: Vec<String> = split(agent, "plm_rsh_agent")?.into_iter().take_while(|word| word != ":").collect();
    let program = words.first().ok_or("plm_rsh_agent is empty; it must name a command such as ssh")?;
    let is_ssh = std::path::Path::new(program).ends_with("ssh");
    words.extend(split(arguments, "plm_rsh_args")?);
    if is_ssh {
        // Nobody could answer many hosts' prompts. The user's own options come first, and so win.
        words.extend(["-x", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20"].map(str::to_owned));
    }
    Ok(words)
}

/// The lines of a file, whichever editor wrote it.
fn text_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

/// A count of at least one.
fn positive(text: &str, what: &str) -> Result<u32> {
    let count = text.trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| format!("{what} must be a whole number from 1 up, not \"{text}\""))
}

#[cfg(test)]
mod tests {
    use super::{shell_agent, uses_slurm};

    #[test]
    fn quotes_keep_an_agents_words_together() {
        let words = shell_agent("'/my tools/rsh' : ssh", r#"-o "ProxyCommand=jump $HOST""#).unwrap();
        assert_eq!(words, ["/my tools/rsh", "-o", "ProxyCommand=jump $HOST"]);
    }

    #[test]
    fn open_mpis_values_of_plm_are_understood() {
        let choice = |plm| [false, true].map(|in_allocation| uses_slurm(plm, in_allocation).unwrap());
        assert_eq!(["auto", "isolated", "^tm", "slurm,rsh"].map(choice), [[false, true]; 4]);
        assert_eq!(["rsh", "SSH", "^tm,slurm"].map(choice), [[false, false]; 3]);
        assert_eq!(choice("slurm"), [true, true]);
        assert!(uses_slurm("slrum", true).is_err());
    }
}
