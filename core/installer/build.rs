//! In a release build, builds a whole prefix and packs it for the installer to embed.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: [&str; 9] = [
    "Cargo.toml",
    "Cargo.lock",
    "core",
    "components",
    "config",
    "plugins",
    "packaging",
    "LICENSE",
    "scripts/build-prefix",
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=core/installer/build.rs");
    let out = PathBuf::from(variable("OUT_DIR"));
    let is_nested = !variable("CARGO_FEATURE_COMMANDS").is_empty();
    let is_linted = variable("RUSTC_WORKSPACE_WRAPPER").contains("clippy");
    let payload = if variable("PROFILE") == "release" && !is_nested && !is_linted { build(&out)? } else { Vec::new() };
    let mut digest = DefaultHasher::new();
    payload.hash(&mut digest);
    println!("cargo::rustc-env=WEFT_PAYLOAD_DIGEST={:016x}", digest.finish());
    fs::write(out.join("prefix.tar"), payload)
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn build(out: &Path) -> Result<Vec<u8>> {
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    let prefix = out.join("prefix");
    if prefix.exists() {
        fs::remove_dir_all(&prefix)?;
    }
    // The outer build holds the lock of its own target folder. This one is target/release/nested.
    let nested = out.ancestors().nth(3).unwrap_or(out).join("nested");
    let mut script = Command::new("sh");
    script.args(["scripts/build-prefix", "release"]).arg(&prefix).env("CARGO_TARGET_DIR", nested);
    if !script.env_remove("CARGO_BUILD_BUILD_DIR").status()?.success() {
        return Err(Error::other("the nested build failed"));
    }

    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    archive.mode(tar::HeaderMode::Deterministic);
    // Of the folders, only Weft's own are listed: unpacking sets the mode of those that are.
    archive.append_dir("lib/weft", prefix.join("lib/weft"))?;
    for file in fs::read_to_string(prefix.join("share/weft/files"))?.lines() {
        archive.append_path_with_name(prefix.join(file), file)?;
    }
    archive.into_inner()
}
