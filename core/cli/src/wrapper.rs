//! `mpicc`, `mpicxx` and `mpifort`: they run a compiler with Weft's flags, or tell a build system what those are.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use clap::{Arg, ArgAction, ValueHint};

use crate::{VERSION, own_prefix};

pub struct Language {
    pub name: &'static str,
    pub commands: &'static [&'static str],
    /// Its names in pkg-config.
    pub packages: &'static [&'static str],
    pub libraries: &'static [&'static str],
    compiler: &'static str,
    /// `CC`, as in `WEFT_CC` and `-cc=`.
    variable: &'static str,
}

const VARIABLE_PREFIXES: [&str; 3] = ["WEFT", "OMPI", "MPICH"];
const FLAGS_THAT_STOP_BEFORE_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

impl Language {
    pub const ALL: &[Self] = &[
        Self {
            name: "C",
            commands: &["mpicc"],
            packages: &["weft", "mpi", "mpi-c"],
            libraries: &["mpi_abi"],
            compiler: "cc",
            variable: "CC",
        },
        Self {
            name: "C++",
            commands: &["mpicxx", "mpic++", "mpiCC"],
            packages: &["mpi-cxx"],
            libraries: &["mpi_abi"],
            compiler: "c++",
            variable: "CXX",
        },
        Self {
            name: "Fortran",
            commands: &["mpifort", "mpif90", "mpif77"],
            packages: &["mpi-fort"],
            libraries: &["mpi_abi"],
            compiler: "gfortran",
            variable: "FC",
        },
    ];

    pub fn of_command(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|language| language.commands.contains(&name))
    }

    /// For the help alone: the arguments are the compiler's, and pass through unparsed.
    pub fn describe(&self, name: &'static str) -> clap::Command {
        let Self { compiler, variable, .. } = self;
        let flag = |name, help| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue);
        clap::Command::new(name)
            .version(VERSION)
            .about(format!("Compile and link a {} program with Weft", self.name))
            .arg(flag("showme", "Print the command instead of running it (also -show)"))
            .arg(flag("showme:compile", "Print the flags for compiling (also -compile-info, with the compiler)"))
            .arg(flag("showme:link", "Print the flags for linking (also -link-info, with the compiler)"))
            .arg(flag("showme:command", "Print the compiler"))
            .arg(flag("showme:incdirs", "Print the folder of the headers"))
            .arg(flag("showme:libdirs", "Print the folder of the libraries"))
            .arg(flag("showme:libs", "Print the names of the libraries"))
            .arg(flag("showme:version", "Print Weft's version"))
            .arg(Arg::new("ARGUMENTS").num_args(0..).value_hint(ValueHint::FilePath).help("Passed to the compiler"))
            .after_help(format!(
                "The compiler is {compiler}, unless -{}=COMMAND, WEFT_{variable}, OMPI_{variable} or MPICH_{variable} \
                 names another.",
                variable.to_lowercase()
            ))
    }

    pub fn run(&self, arguments: &[OsString]) -> Result<ExitCode> {
        if matches!(arguments, [only] if only == "--help" || only == "-h") {
            self.describe(self.commands[0]).print_help()?;
            return Ok(ExitCode::SUCCESS);
        }
        let (own, passed): (Vec<_>, Vec<_>) =
            arguments.iter().cloned().partition(|word| query(word).is_some() || self.named_compiler(word).is_some());
        let (prefix, compiler) = (own_prefix()?, self.compiler(&own));
        let modules = if self.name == "Fortran" { crate::fortran::own_modules(&compiler, prefix)? } else { None };
        let invocation = Invocation { language: self, prefix, compiler, modules, passed };
        match own.iter().find_map(|word| query(word)) {
            Some(query) => writeln!(std::io::stdout(), "{}", invocation.answer(query)?)?,
            None => return invocation.run(),
        }
        Ok(ExitCode::SUCCESS)
    }

    fn named_compiler(&self, word: &OsStr) -> Option<String> {
        word.to_str()?.strip_prefix(&format!("-{}=", self.variable.to_lowercase())).map(str::to_owned)
    }

    /// It may be several words, as in `ccache gcc`.
    fn compiler(&self, own_arguments: &[OsString]) -> Vec<OsString> {
        let named = own_arguments.iter().filter_map(|word| self.named_compiler(word));
        let set = VARIABLE_PREFIXES.iter().filter_map(|start| std::env::var(format!("{start}_{}", self.variable)).ok());
        match named.chain(set).find(|command| !command.trim().is_empty()) {
            Some(command) if Path::new(&command).is_file() => vec![command.into()],
            command => command.as_deref().unwrap_or(self.compiler).split_whitespace().map(OsString::from).collect(),
        }
    }
}

/// What `word` asks for, in Open MPI's or MPICH's spelling.
fn query(word: &OsStr) -> Option<&str> {
    let option = word.to_str()?.strip_prefix('-')?;
    match option.strip_prefix('-').unwrap_or(option) {
        "show" | "showme" => Some("all"),
        "compile-info" | "compile_info" => Some("compile-info"),
        "link-info" | "link_info" => Some("all"),
        "show-compile-info" => Some("compile"),
        "show-link-info" => Some("link"),
        option => option.strip_prefix("showme:"),
    }
}

struct Invocation<'a> {
    language: &'a Language,
    prefix: &'a Path,
    compiler: Vec<OsString>,
    /// Fortran's modules, where those of the prefix do not suit the compiler.
    modules: Option<PathBuf>,
    passed: Vec<OsString>,
}

impl Invocation<'_> {
    fn with_folder(&self, flag: &str, folder: impl AsRef<Path>) -> OsString {
        let mut word = OsString::from(flag);
        word.push(self.prefix.join(folder));
        word
    }

    fn include_folders(&self, flag: &str) -> Vec<OsString> {
        let modules = self.modules.iter().map(|folder| self.with_folder(flag, folder));
        modules.chain([self.with_folder(flag, "include")]).collect()
    }

    fn compile_flags(&self) -> Vec<OsString> {
        self.include_folders("-I")
    }

    fn link_flags(&self) -> Vec<OsString> {
        // -Wl is what build systems parse best, but it splits at commas.
        let search_path = match self.prefix.to_string_lossy().contains(',') {
            false => vec!["-Wl,-rpath".into(), self.with_folder("-Wl,", "lib")],
            true => vec!["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), self.with_folder("", "lib")],
        };
        let libraries = self.language.libraries.iter().map(|name| format!("-l{name}").into()).collect();
        [vec![self.with_folder("-L", "lib")], search_path, libraries].concat()
    }

    fn command(&self, links: bool) -> Vec<OsString> {
        let links =
            links && !self.passed.iter().any(|word| FLAGS_THAT_STOP_BEFORE_LINKING.iter().any(|flag| word == flag));
        let link_flags = if links { self.link_flags() } else { Vec::new() };
        [self.compiler.clone(), self.compile_flags(), self.passed.clone(), link_flags].concat()
    }

    fn answer(&self, query: &str) -> Result<String> {
        let words = match query {
            "all" => self.command(true),
            "compile-info" => self.command(false),
            "compile" => self.compile_flags(),
            "link" => self.link_flags(),
            "command" => self.compiler.clone(),
            "incdirs" => self.include_folders(""),
            "libdirs" => vec![self.with_folder("", "lib")],
            "libs" => self.language.libraries.iter().map(OsString::from).collect(),
            "version" => return Ok(self.version()),
            _ => bail!("--showme:{query} is unknown: see --help"),
        };
        Ok(words.iter().map(|word| quoted(&word.to_string_lossy())).collect::<Vec<_>>().join(" "))
    }

    fn version(&self) -> String {
        format!("{}: Weft {VERSION} (Language: {})", self.language.commands[0], self.language.name)
    }

    fn run(&self) -> Result<ExitCode> {
        // Without an input, as in `mpicc -v`, a library would make the compiler try to link.
        let has_input = self.passed.iter().any(|word| word == "-" || !word.as_encoded_bytes().starts_with(b"-"));
        let words = self.command(has_input);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let missing =
            || format!("cannot run {}; WEFT_{} names another compiler", words[0].display(), self.language.variable);
        if self.passed != ["--version"] {
            return Err(command.exec()).with_context(missing);
        }
        // Build systems recognise the compiler by its own first lines.
        let status = command.status().with_context(missing)?;
        writeln!(std::io::stdout(), "{}", self.version())?;
        Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Quotes for a shell, and leaves a flag outside the quotes, where CMake looks for it.
fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_+=/.,:@%".contains(c)) {
        return word.to_owned();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag)).unwrap_or_default();
    let escaped =
        ['\\', '"', '$', '`'].iter().fold(word[flag.len()..].to_owned(), |text, c| text.replace(*c, &format!("\\{c}")));
    format!("{flag}\"{escaped}\"")
}
