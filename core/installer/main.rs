//! The `weft` that cargo builds. It carries a prefix, which `weft install --prefix P` writes out. For any other
//! command it keeps a copy in the user's cache, and runs the `weft` in there.

use std::ffi::{OsStr, OsString};
use std::io::{Error, Result};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

static PAYLOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/prefix.tar"));

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let outcome = match prefix_to_install(&arguments) {
        _ if PAYLOAD.is_empty() => {
            Err(Error::other("this is a debug build, which carries no libraries: add --release"))
        }
        Some(prefix) => unpack(prefix).map(|()| println!("Weft is installed in {}", prefix.display())),
        None => cached_prefix().and_then(|prefix| Err(Command::new(prefix.join("bin/weft")).args(&arguments).exec())),
    };
    outcome.inspect_err(|error| eprintln!("weft: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn prefix_to_install(arguments: &[OsString]) -> Option<&Path> {
    let words: Vec<&[u8]> = arguments.iter().map(|argument| argument.as_bytes()).collect();
    let prefix = match words[..] {
        [b"install", b"--prefix", prefix] => prefix,
        [b"install", option] => option.strip_prefix(b"--prefix=")?,
        _ => return None,
    };
    (!matches!(prefix, [] | [b'-', ..])).then(|| Path::new(OsStr::from_bytes(prefix)))
}

fn unpack(prefix: &Path) -> Result<()> {
    tar::Archive::new(PAYLOAD).unpack(prefix).map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::other(format!("cannot install in {}: {}", prefix.display(), causes.last().unwrap_or(&error)))
    })
}

fn cached_prefix() -> Result<PathBuf> {
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let cache = cache.ok_or_else(|| Error::other("HOME is not set: run `weft install --prefix FOLDER` first"))?;
    let prefix = cache.join(concat!("weft/", env!("CARGO_PKG_VERSION"), "-", env!("WEFT_PAYLOAD_DIGEST")));
    if !prefix.exists() {
        // The rename lets only a whole prefix be seen. It fails if another process was quicker.
        let staging = prefix.with_file_name(format!("staging-{}", std::process::id()));
        unpack(&staging)?;
        fs::rename(&staging, &prefix).or_else(|_| fs::remove_dir_all(&staging))?;
    }
    Ok(prefix)
}
