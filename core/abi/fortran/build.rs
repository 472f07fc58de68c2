//! Generates Fortran's entry points from the API table.

fn main() -> std::io::Result<()> {
    let folder = std::env::var_os("OUT_DIR").ok_or_else(|| std::io::Error::other("cargo did not set OUT_DIR"))?;
    println!("cargo::rerun-if-changed=build.rs");
    std::fs::write(std::path::Path::new(&folder).join("entries.rs"), weft_bindgen::fortran::entry_points())
}
