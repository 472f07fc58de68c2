//! Builds the audit module. Cargo cannot: a library without `std` needs `panic=abort`, which is set for a whole build.

use std::env;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=audit");
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["audit/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=weft_audit"]);
    rustc.args(["-Cpanic=abort", "-Copt-level=s", "-Clto", "-Cstrip=symbols", "-Clink-arg=-nostartfiles"]);
    rustc.args([
        "-Clink-arg=-Wl,-z,defs,-Bsymbolic",
        "--target",
        &env::var("TARGET")?,
        "--out-dir",
        &env::var("OUT_DIR")?,
    ]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if rustc.status()?.success() { Ok(()) } else { Err("the audit module did not compile".into()) }
}
