//! The layout of a prefix. No file in it names the prefix, so it can be moved.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use weft_bindgen::family::Family;

use crate::tree::Tree;
use crate::wrapper::Language;
use crate::{LAUNCHER_NAMES, VERSION, manual, plugin};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    prefix: PathBuf,
    /// Leave out the faces for programs that were built against other MPIs
    #[arg(long)]
    standard_only: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let executable = std::env::current_exe()?;
    let built = executable.parent().context("the executable has no folder")?;
    let mut tree = Tree::new(&options.prefix);

    tree.copy("bin/weft", &executable)?;
    for name in LAUNCHER_NAMES.iter().chain(Language::ALL.iter().flat_map(|language| language.commands)) {
        tree.link(&format!("bin/{name}"), "weft")?;
    }
    tree.copy("lib/libmpi_abi.so.1", &built.join("libmpi_abi.so"))?;
    tree.link("lib/libmpi_abi.so", "libmpi_abi.so.1")?;
    tree.write("include/mpi.h", weft_bindgen::header())?;
    crate::fortran::add(&mut tree, &options.prefix)?;
    if !options.standard_only {
        add_other_faces(&mut tree, built)?;
    }
    add_plugins(&mut tree, built)?;
    add_pkg_config(&mut tree)?;
    manual::add(&mut tree)?;
    plugin::kit::add(&mut tree)?;
    tree.write(&format!("share/modulefiles/weft/{VERSION}"), include_str!("../../../packaging/modulefile"))?;
    tree.write("share/weft/site-example.toml", include_str!("../../../config/site-example.toml"))?;
    tree.write("share/weft/site-example.conf", include_str!("../../../config/site-example.conf"))?;
    tree.write("share/weft/LICENSE", include_str!("../../../LICENSE"))?;
    tree.finish()
}

/// These lie outside `lib`, so that only a program that Weft starts finds them in place of its own MPI.
fn add_other_faces(tree: &mut Tree, built: &Path) -> Result<()> {
    use weft_abi_redirect::{AUDIT_MODULE, AUDIT_MODULE_BYTES, FOLDER, LAST_RESORT};
    tree.write(&format!("{FOLDER}/{AUDIT_MODULE}"), AUDIT_MODULE_BYTES)?;
    tree.link(&format!("{FOLDER}/libmpi_abi.so.1"), "../../libmpi_abi.so.1")?;
    for family in [Family::Mpich, Family::OpenMpi] {
        let file = family.file();
        tree.copy(&format!("{FOLDER}/{file}"), &built.join(file))?;
        family
            .sonames()
            .iter()
            .chain(family.fortran_sonames())
            .try_for_each(|name| tree.link(&format!("{FOLDER}/{name}"), file))?;
        for name in family.last_resort_sonames() {
            tree.link(&format!("{FOLDER}/{LAST_RESORT}/{name}"), format!("../{file}"))?;
        }
    }
    Ok(())
}

fn add_plugins(tree: &mut Tree, built: &Path) -> Result<()> {
    tree.folder("lib/weft")?;
    let mut names: Vec<String> =
        fs::read_dir(built)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with("libmca_") && name.ends_with(".so"));
    names.sort();
    names
        .iter()
        .try_for_each(|name| tree.copy(&format!("lib/weft/{}", name.trim_start_matches("lib")), &built.join(name)))
}

fn add_pkg_config(tree: &mut Tree) -> Result<()> {
    for language in Language::ALL {
        let libraries: Vec<String> = language.libraries.iter().map(|name| format!("-l{name}")).collect();
        let text = format!(
            "prefix=${{pcfiledir}}/../..\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n\n\
             Name: Weft\nDescription: MPI 5.0 for {}\nVersion: {VERSION}\n\
             Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} {}\n",
            language.name,
            libraries.join(" ")
        );
        language.packages.iter().try_for_each(|name| tree.write(&format!("lib/pkgconfig/{name}.pc"), &text))?;
    }
    Ok(())
}
