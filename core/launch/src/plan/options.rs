//! The command line, in Open MPI's and Hydra's spellings. Both let long names follow one dash, and `:` start another
//! program, so one table drives a small parser and also describes the options for `--help` and the manual page.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use weft_bootstrap::wire::Program;
use weft_mca::Overrides;

use super::hosts::{self, Slots};
use super::{Result, config_file, positive};
use crate::message::Tagging;

#[derive(Debug, Default)]
pub struct Options {
    pub programs: Vec<Program>,
    pub overrides: Overrides,
    pub environment: Vec<(OsString, OsString)>,
    pub hosts: Vec<Slots>,
    pub map_by: Option<String>,
    pub rank_by: Option<String>,
    pub bind_to: Option<String>,
    pub width: Option<u32>,
    pub oversubscribe: Option<bool>,
    pub threads_are_slots: bool,
    pub report_bindings: bool,
    pub tagging: Tagging,
    pub reader: Option<u32>,
    pub universe_size: Option<u32>,
    pub timeout: Option<Duration>,
    pub profile: Option<Option<PathBuf>>,
    /// What to print in place of running anything.
    pub answer: Option<String>,
    pub warnings: Vec<String>,
    /// The program whose options are being read.
    current: Program,
    /// A file's line is being read.
    in_file: bool,
}

/// An option's spellings, the names of its values, its help, and what it means.
struct Spelling(&'static str, &'static str, &'static str, Meaning);

#[derive(Clone, Copy)]
enum Meaning {
    Count,
    Host,
    /// With the slots of a bare name.
    Hostfile(Option<u32>),
    ConfigFile,
    MapBy,
    RankBy,
    PerNode,
    /// Stands for `--map-by` with this policy.
    Map(&'static str),
    BindTo,
    Width,
    ThreadsAreSlots,
    ReportBindings,
    Oversubscribe(bool),
    Parameter,
    ParameterFile,
    Export,
    ExportList,
    SetForAll,
    SetForOne,
    Directory,
    Path,
    Tag(Tagging),
    Stdin,
    Timeout,
    UniverseSize,
    Profile,
    Agent,
    Launcher,
    Accepted,
    Help,
    Version,
}

#[rustfmt::skip]
const OPTIONS: &[Spelling] = {
    use Meaning::*;
    &[
        Spelling("np n c", "N", "Run N ranks of the program (default: one for each slot)", Count),
        Spelling("configfile app", "FILE", "Run the programs in FILE, each with its options on a line of its own", ConfigFile),
        Spelling("host H hosts hostlist", "A,B:N", "Run on these hosts, with one or N slots each", Host),
        Spelling("hostfile machinefile default-hostfile", "FILE", "Run on the hosts in FILE; a bare name has a slot for each core", Hostfile(None)),
        Spelling("f", "FILE", "As --hostfile, but a bare name has one slot", Hostfile(Some(1))),
        Spelling("map-by", "POLICY", "slot, node, socket, numa, l3cache, core, hwthread or ppr:N:RESOURCE, then :PE=N", MapBy),
        Spelling("rank-by", "ORDER", "Number the ranks host by host (slot, core or fill), or across the hosts in turn (node)", RankBy),
        Spelling("ppn N npernode perhost", "N", "Run N ranks on each host", PerNode),
        Spelling("pernode", "", "Run one rank on each host", Map("ppr:1:node")),
        Spelling("bynode rr", "", "Deal ranks to the hosts in turn", Map("node")),
        Spelling("bind-to binding", "WHAT", "share (default), none, hwthread, core, l3cache, numa or socket", BindTo),
        Spelling("cpus-per-rank cpus-per-proc", "N", "Give each rank N cores", Width),
        Spelling("use-hwthread-cpus", "", "Count hardware threads as slots", ThreadsAreSlots),
        Spelling("report-bindings display-map", "", "Print each rank's host and processors", ReportBindings),
        Spelling("oversubscribe", "", "Allow more ranks than slots (the default)", Oversubscribe(true)),
        Spelling("nooversubscribe", "", "Refuse more ranks than slots", Oversubscribe(false)),
        Spelling("mca gmca prtemca pmixmca", "NAME VALUE", "Set a parameter; `weft info` lists them", Parameter),
        Spelling("mca-file tune", "FILE", "Read parameters from FILE", ParameterFile),
        Spelling("x", "NAME[=VALUE]", "Give every rank this variable", Export),
        Spelling("genvlist envlist", "A,B", "Give every rank these variables", ExportList),
        Spelling("genv", "NAME VALUE", "Set a variable for every rank", SetForAll),
        Spelling("env", "NAME VALUE", "Set a variable for the ranks of one program", SetForOne),
        Spelling("wdir wd", "FOLDER", "Start the program in FOLDER", Directory),
        Spelling("path", "FOLDERS", "Look for the program here before PATH", Path),
        Spelling("tag-output", "", "Begin each line with [JOB,RANK]<STREAM>:", Tag(Tagging::JobRankStream)),
        Spelling("prepend-rank l", "", "Begin each line with [RANK]", Tag(Tagging::Rank)),
        Spelling("stdin", "RANK", "Give standard input to this rank (default: 0), or to none", Stdin),
        Spelling("timeout", "SECONDS", "End the job after this long, with status 110", Timeout),
        Spelling("usize", "N", "Set MPI_UNIVERSE_SIZE", UniverseSize),
        Spelling("profile", "", "End with a profile of the MPI calls; --profile=FILE also writes a timeline", Profile),
        Spelling("launcher-exec bootstrap-exec", "COMMAND", "Reach other hosts with COMMAND (plm_rsh_agent)", Agent),
        Spelling("launcher bootstrap", "NAME", "Reach other hosts with ssh or slurm (plm)", Launcher),
        Spelling("allow-run-as-root genvall envall quiet q", "", "Accepted, and not needed", Accepted),
        Spelling("help h", "", "Print this help", Help),
        Spelling("version V", "", "Print the version", Version),
    ]
};

/// Describes the options. It does not parse them.
pub fn command() -> clap::Command {
    let argument = |Spelling(names, values, help, _): &Spelling| {
        let (short, long): (Vec<_>, Vec<_>) = names.split(' ').partition(|name| name.len() == 1);
        let argument = clap::Arg::new(names.split(' ').next().unwrap_or_default()).help(*help);
        let argument = argument.long(long.first().copied()).visible_aliases(long.into_iter().skip(1));
        let argument = argument.short(short.first().and_then(|name| name.chars().next()));
        match *values {
            "" => argument.action(clap::ArgAction::SetTrue),
            _ => argument.value_names(values.split(' ')),
        }
    };
    clap::Command::new("mpirun")
        .about("Run an MPI job")
        .override_usage("mpirun [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...")
        .after_help("A long option may also follow a single dash, as in -np 4.")
        .disable_help_flag(true)
        .args(OPTIONS.iter().map(argument))
}

fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

fn find(given: &str) -> Result<&'static Spelling> {
    let name = given.trim_start_matches('-');
    OPTIONS.iter().find(|option| option.0.split(' ').any(|known| known == name)).ok_or_else(|| {
        let guess = weft_mca::did_you_mean(name, OPTIONS.iter().flat_map(|option| option.0.split(' ')));
        format!("mpirun has no option {given}\n  {}", guess.unwrap_or("`mpirun --help` lists them".into()))
    })
}

impl Options {
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut options = Self { reader: Some(0), ..Self::default() };
        for (variable, meaning) in
            [("MPIEXEC_TIMEOUT", Meaning::Timeout), ("MPIEXEC_UNIVERSE_SIZE", Meaning::UniverseSize)]
        {
            if let Some(value) = std::env::var_os(variable).filter(|value| !value.is_empty()) {
                options.apply(meaning, variable, &[value])?;
            }
        }
        options.read(arguments)?;
        if options.answer.is_some() { Ok(options) } else { options.finish() }
    }

    /// Reads programs with their options, from the command line or from a line of a file.
    fn read(&mut self, words: Vec<OsString>) -> Result<()> {
        let mut words = words.into_iter().peekable();
        loop {
            let earlier_programs = self.programs.len();
            while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")) {
                if word == "--" {
                    break;
                }
                let (given, attached) = split_at_equals(&word);
                let given = &*given.to_string_lossy();
                let &Spelling(_, wanted, _, meaning) = find(given)?;
                let mut values: Vec<OsString> = attached.map(OsStr::to_owned).into_iter().collect();
                if wanted.is_empty() && !values.is_empty() && !matches!(meaning, Meaning::Profile) {
                    return Err(format!("{given} takes no value"));
                }
                while values.len() < wanted.split_whitespace().count() {
                    // Hydra also takes -genv NAME=VALUE.
                    if let (Meaning::SetForAll | Meaning::SetForOne, [first]) = (meaning, &values[..])
                        && let (name, Some(value)) = split_at_equals(first)
                    {
                        values = vec![name.into(), value.into()];
                    } else {
                        values.push(words.next().ok_or_else(|| format!("{given} needs {wanted} after it"))?);
                    }
                }
                self.apply(meaning, given, &values)?;
                if self.answer.is_some() {
                    return Ok(());
                }
            }
            self.current.command.extend(std::iter::from_fn(|| words.next_if(|word| word != ":")));
            let is_last = words.next().is_none();
            match (self.current.command.is_empty(), self.programs.len() > earlier_programs) {
                (false, false) => self.programs.push(std::mem::take(&mut self.current)),
                (true, true) if self.current == Program::default() => {}
                (_, true) => return Err("a program and its own options go in the -configfile, or after a colon".into()),
                // Its options stay for the next line.
                (true, false) if self.in_file && is_last => {}
                (true, false) => {
                    return Err(
                        "mpirun needs a program to run, as in: mpirun -n 4 ./app\n  `mpirun --help` says more".into()
                    );
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }

    fn read_config_file(&mut self, path: &Path) -> Result<()> {
        if std::mem::replace(&mut self.in_file, true) {
            return Err("one -configfile cannot name another".into());
        }
        let (earlier_programs, failed) = (self.programs.len(), |why| format!("cannot read {}: {why}", path.display()));
        for (number, words) in config_file::read(path).map_err(failed)? {
            self.read(words).map_err(|why| failed(format!("line {number}: {why}")))?;
        }
        self.in_file = false;
        match self.programs.len() > earlier_programs && self.current == Program::default() {
            true => Ok(()),
            false => Err(failed("it ends without a program".into())),
        }
    }

    /// Hosts that are named only before the first program are those of the whole job.
    fn finish(mut self) -> Result<Self> {
        if self.programs.len() > 1 && self.programs.iter().any(|program| program.count.is_none()) {
            return Err("each of several programs needs its own -n".into());
        }
        if self.hosts.is_empty()
            && self.programs[1..].iter().all(|program| program.hosts.is_none())
            && let Some(list) = self.programs[0].hosts.take()
        {
            self.hosts = hosts::parse_list(&list)?;
        }
        Ok(self)
    }

    fn apply(&mut self, meaning: Meaning, given: &str, values: &[OsString]) -> Result<()> {
        let raw = |index: usize| values.get(index).cloned().unwrap_or_default();
        let text = raw(0).to_string_lossy().into_owned();
        match meaning {
            Meaning::Count => self.current.count = Some(positive(&text, given)?),
            Meaning::Host => {
                hosts::parse_list(&text)?;
                self.current.hosts = Some(self.current.hosts.take().map_or(text.clone(), |list| list + "," + &text));
            }
            Meaning::Hostfile(bare) => {
                self.hosts =
                    hosts::merge([std::mem::take(&mut self.hosts), hosts::read_file(raw(0).as_ref(), bare)?].concat());
            }
            Meaning::MapBy => self.map_by = Some(text),
            Meaning::RankBy => self.rank_by = Some(text),
            Meaning::ConfigFile => self.read_config_file(raw(0).as_ref())?,
            Meaning::PerNode => self.map_by = Some(format!("ppr:{}:node", positive(&text, given)?)),
            Meaning::Map(policy) => self.map_by = Some(policy.into()),
            Meaning::BindTo => self.bind_to = Some(text),
            Meaning::Width => self.width = Some(positive(&text, given)?),
            Meaning::ThreadsAreSlots => self.threads_are_slots = true,
            Meaning::ReportBindings => self.report_bindings = true,
            Meaning::Oversubscribe(allowed) => self.oversubscribe = Some(allowed),
            Meaning::Parameter => self.overrides.settings.push((text, raw(1).to_string_lossy().into_owned())),
            Meaning::ParameterFile => self.overrides.files.push(raw(0).into()),
            Meaning::Export => match split_at_equals(&values[0]) {
                (name, Some(value)) => self.set(name.into(), value.into())?,
                (name, None) => self.export(name)?,
            },
            Meaning::ExportList => text.split(',').try_for_each(|name| self.export(name.as_ref()))?,
            Meaning::SetForAll => self.set(raw(0), raw(1))?,
            Meaning::SetForOne => self.current.environment.push((raw(0), raw(1))),
            Meaning::Directory => self.current.directory = Some(raw(0)),
            Meaning::Path => self.current.path = Some(raw(0)),
            Meaning::Tag(tagging) => self.tagging = tagging,
            Meaning::Stdin if text == "none" => self.reader = None,
            Meaning::Stdin => {
                self.reader = Some(text.parse().map_err(|_| format!("{given} takes a rank or none, not \"{text}\""))?);
            }
            Meaning::Timeout => {
                let time =
                    text.parse::<f64>().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds.min(1e9)).ok());
                self.timeout = Some(time.ok_or_else(|| format!("{given} takes seconds, not \"{text}\""))?);
                self.timeout.take_if(|time| time.is_zero());
            }
            Meaning::UniverseSize => self.universe_size = Some(positive(&text, given)?),
            Meaning::Profile => self.profile = Some(values.first().map(PathBuf::from)),
            Meaning::Agent => self.overrides.settings.push(("plm_rsh_agent".into(), text)),
            Meaning::Launcher if text == "fork" => {}
            Meaning::Launcher => self.overrides.settings.push(("plm".into(), text)),
            Meaning::Accepted => {}
            Meaning::Help => self.answer = Some(command().render_help().to_string()),
            Meaning::Version => self.answer = Some(format!("mpirun (Weft) {}\n", env!("CARGO_PKG_VERSION"))),
        }
        Ok(())
    }

    fn export(&mut self, name: &OsStr) -> Result<()> {
        match std::env::var_os(name) {
            Some(value) => return self.set(name.into(), value),
            None => self.warnings.push(format!("{} is not set here, so the ranks do not get it", name.display())),
        }
        Ok(())
    }

    /// A variable that holds a parameter is checked like any other setting.
    fn set(&mut self, name: OsString, value: OsString) -> Result<()> {
        if name.is_empty() {
            return Err("a variable for the ranks needs a name".into());
        }
        let text = name.to_string_lossy();
        if let Some(parameter) = text.strip_prefix("OMPI_MCA_").or(text.strip_prefix("WEFT_MCA_")) {
            self.overrides.settings.insert(0, (parameter.to_owned(), value.to_string_lossy().into_owned()));
        }
        self.environment.push((name, value));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(line.split_whitespace().map(OsString::from).collect())
    }

    #[test]
    fn both_launchers_spellings_mean_the_same() {
        let open_mpi = parse("--np=2 -x A=1=2 --wdir /w --host a,b --map-by ppr:3:node app -n 9").unwrap();
        let hydra = parse("-n 2 -genv A 1=2 -wdir /w -hosts a,b -ppn 3 app -n 9").unwrap();
        assert_eq!(format!("{open_mpi:?}"), format!("{hydra:?}"));
        assert_eq!(hydra.programs[0].command, ["app", "-n", "9"]);
        assert_eq!(hydra.environment, [("A".into(), "1=2".into())]);
    }

    #[test]
    fn a_colon_starts_another_program() {
        let options = parse("-n 1 -env A=1 a x : -n 2 b").unwrap();
        let summary = |program: &Program| (program.count, program.command.len(), program.environment.len());
        assert_eq!(options.programs.iter().map(summary).collect::<Vec<_>>(), [(Some(1), 2, 1), (Some(2), 1, 0)]);
    }

    #[test]
    fn a_config_file_means_what_the_command_line_would() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let with = |text: &str, rest: &str| {
            std::fs::write(&file, text).unwrap();
            parse(&format!("-l -configfile {} {rest}", file.path().display())).map(|options| format!("{options:?}"))
        };
        let expected = format!("{:?}", parse("-l -genv A 1 -n 1 a x : -n 2 b --y : -n 3 c").unwrap());
        assert_eq!(with("-genv A 1\n-n 1 a x\n-n 2 b --y\n", ": -n 3 c").unwrap(), expected);
        for (text, rest, words) in [
            ("-n 1 a\n\n-n none b", "", "line 3: -n must be"),
            ("# nothing", "", "ends without a program"),
            ("-n 1 a\n-n 2", "", "ends without a program"),
            ("-configfile again", "", "cannot name another"),
            ("-n 1 a", "b", "go in the -configfile"),
        ] {
            assert!(with(text, rest).unwrap_err().contains(words), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (line, words) in [
            ("--tag-ouput app", "did you mean \"tag-output\"?"),
            ("-n 0 app", "-n must be a whole number"),
            ("--mca btl", "--mca needs NAME VALUE"),
            ("-n 2", "needs a program"),
            ("-n 2 a :", "needs a program"),
            ("a : b", "its own -n"),
            ("--timeout soon a", "takes seconds"),
        ] {
            assert!(parse(line).unwrap_err().contains(words), "{line}");
        }
    }

    #[test]
    fn the_description_is_consistent() {
        command().debug_assert();
    }
}
