//! Collects what users have set, from the site's file up to the command line, and lets the highest layer win.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use figment::value::{Dict, Map};
use figment::{Figment, Metadata, Profile, Provider};

use crate::manifest::{join, toml_error};
use crate::value::toml_text;
use crate::{Error, Result, open_mpi};

pub(crate) const VARIABLE_PREFIX: &str = "WEFT_MCA_";
const FILE_NAMES: [&str; 2] = ["mca-params.conf", "mca-params.toml"];

/// What a command line adds to the files and the environment.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Each `--mca-file`; a later one wins.
    pub files: Vec<PathBuf>,
    /// Each `--mca NAME VALUE`; a later one wins.
    pub settings: Vec<(String, String)>,
}

/// One `name = value`, not yet checked.
#[derive(Clone, Debug)]
pub(crate) struct Given {
    pub name: String,
    pub text: String,
    pub source: String,
    /// Whether it belongs to this job alone, so that the launcher must hand it to the ranks.
    pub per_job: bool,
}

impl Given {
    pub fn new(name: &str, text: &str, source: String) -> Self {
        Self { name: name.trim().to_ascii_lowercase(), text: text.to_owned(), source, per_job: true }
    }
}

impl Provider for Given {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.source.clone())
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Ok(Profile::Default.collect(Dict::from([(self.name.clone(), self.text.clone().into())])))
    }
}

/// The settings of all layers, merged.
pub(crate) struct Layered(Figment);

impl Layered {
    pub fn new(lowest_first: &[Given]) -> Self {
        Self(lowest_first.iter().fold(Figment::new(), Figment::merge))
    }

    /// The winning text for `name`, and its source.
    pub fn get(&self, name: &str) -> Option<(String, &str)> {
        let value = self.0.find_value(name).ok()?;
        let source = &self.0.get_metadata(value.tag())?.name;
        Some((value.into_string()?, source))
    }
}

/// Every setting of this process, lowest layer first.
pub(crate) fn collect(overrides: &Overrides) -> Result<Vec<Given>> {
    let mut given = Vec::new();
    for folder in [crate::prefix().map(|prefix| prefix.join("etc/weft")), user_folder()].into_iter().flatten() {
        for file in FILE_NAMES.map(|name| folder.join(name)) {
            match fs::read(&file) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                read => given.extend(parse_file(&file, read)?.into_iter().map(|set| Given { per_job: false, ..set })),
            }
        }
    }
    for file in &overrides.files {
        given.extend(parse_file(file, fs::read(file))?);
    }
    let variables: Vec<_> = env::vars_os().collect();
    given.extend(from_variables("OMPI_MCA_", &variables).filter(|set| !open_mpi::is_set_by_its_launcher(&set.name)));
    given.extend(from_variables(VARIABLE_PREFIX, &variables));
    given.extend(overrides.settings.iter().map(|(name, text)| Given::new(name, text, format!("--mca {name} {text}"))));
    Ok(given)
}

fn user_folder() -> Option<PathBuf> {
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(absolute("XDG_CONFIG_HOME").or_else(|| Some(absolute("HOME")?.join(".config")))?.join("weft"))
}

fn from_variables(prefix: &str, variables: &[(OsString, OsString)]) -> impl Iterator<Item = Given> {
    variables.iter().filter_map(move |(variable, text)| {
        let name = variable.to_str()?.strip_prefix(prefix)?;
        Some(Given::new(name, &text.to_string_lossy(), format!("the variable {prefix}{name}")))
    })
}

fn parse_file(file: &Path, read: std::io::Result<Vec<u8>>) -> Result<Vec<Given>> {
    let path = file.display().to_string();
    let is_toml = file.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
    let parse = if is_toml { parse_toml } else { parse_conf };
    let parsed = read.map_err(Error::new).and_then(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        if text.contains('\0') {
            return Err(Error::new("it is not UTF-8 text"));
        }
        parse(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"), &path)
    });
    parsed.map_err(|cause| Error::new(format!("cannot read the parameter file {path}: {cause}")))
}

fn parse_toml(text: &str, path: &str) -> Result<Vec<Given>> {
    fn flatten(prefix: &str, table: &toml::Table, path: &str, given: &mut Vec<Given>) {
        for (key, value) in table {
            let name = join(&[prefix, key]);
            match value {
                toml::Value::Table(inner) => flatten(&name, inner, path, given),
                value => given.push(Given::new(&name, &toml_text(value), path.to_owned())),
            }
        }
    }
    let mut given = Vec::new();
    flatten("", &text.parse().map_err(|error| toml_error(text, &error))?, path, &mut given);
    Ok(given)
}

fn parse_conf(text: &str, path: &str) -> Result<Vec<Given>> {
    let lines = text.lines().map(without_comment).zip(1..).filter(|(line, _)| !line.is_empty());
    lines
        .map(|(line, number)| match line.split_once('=') {
            Some((name, value)) if name.split_whitespace().count() == 1 => {
                Ok(Given::new(name, unquoted(value.trim()), format!("{path}:{number}")))
            }
            _ => Err(Error::new(format!("line {number}: expected \"name = value\", found \"{line}\""))),
        })
        .collect()
}

/// A `#` starts a comment at the start of a line or after a space, unless it is in quotes.
fn without_comment(line: &str) -> &str {
    let mut hashes = line.match_indices('#').map(|(at, _)| &line[..at]);
    let code = hashes.find(|before| {
        (before.is_empty() || before.ends_with(char::is_whitespace)) && before.matches('"').count() % 2 == 0
    });
    code.unwrap_or(line).trim()
}

fn unquoted(value: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, text: &str) -> Result<Vec<String>> {
        let given = parse_file(Path::new(name), Ok(text.into()))?;
        Ok(given.iter().map(|set| format!("{}={}", set.name, set.text)).collect())
    }

    #[test]
    fn both_forms_read_alike_whatever_the_editor() {
        let expected = ["btl=shm,self", "btl_shm_ring_size=64K"];
        let conf = "\u{feff}# site\r\n\r\nBTL = shm,self # local\r\n\tbtl_shm_ring_size=\"64K\"";
        assert_eq!(read("a.conf", conf).unwrap(), expected);
        let toml = "\u{feff}BTL = ['shm', 'self']\r\n\r\n[btl_shm]\r\nring_size = '64K'";
        assert_eq!(read("a.TOML", toml).unwrap(), expected);
    }

    #[test]
    fn a_faulty_line_is_named() {
        for name in ["a.conf", "a.toml"] {
            let error = read(name, "btl = 'shm'\npml ob1\n").unwrap_err().to_string();
            assert!(error.starts_with(&format!("cannot read the parameter file {name}: line 2")), "{error}");
        }
    }
}
