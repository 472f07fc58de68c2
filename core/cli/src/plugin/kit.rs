//! What a prefix holds for the authors of plugins: the source of the plugin API, and an example of each framework.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use weft_mca::Component;

use crate::tree::Tree;
use crate::{VERSION, own_prefix};

pub const FRAMEWORKS: [&str; 3] = Component::PLUGIN_FRAMEWORKS;
const KIT: &str = "share/weft/plugin-kit";
const API: &str = "weft-plugin-api";

/// Copies the kit from the checkout that this executable was built in.
pub fn add(tree: &mut Tree) -> Result<()> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    // The crate's own manifest inherits from the workspace, which does not come along.
    let manifest = format!(
        "[package]\nname = \"{API}\"\nversion = \"{VERSION}\"\nedition = \"2024\"\nlicense = \"MIT\"\n\n[dependencies]\n\
         abi_stable = {{ version = \"0.11.3\", default-features = false }}\n\
         tracing = {{ version = \"0.1\", default-features = false, features = [\"std\"] }}\n"
    );
    tree.write(&format!("{KIT}/{API}/Cargo.toml"), manifest)?;
    tree.copy_folder(&format!("{KIT}/{API}/src"), &checkout.join("core/plugin-api/src"))?;
    for framework in FRAMEWORKS {
        tree.copy_folder(&format!("{KIT}/{framework}"), &checkout.join(format!("plugins/examples/{framework}/src")))?;
    }
    Ok(())
}

pub fn new_crate(framework: &str, name: &str, folder: &Path) -> Result<()> {
    Component::check_name(name)?;
    ensure!(!folder.exists(), "{} exists already: choose another name, or a folder with --path", folder.display());
    let kit = own_prefix()?.join(KIT);
    let example = kit.join(framework).join("manifest.toml");
    let manifest = fs::read_to_string(&example).with_context(|| format!("cannot read {}", example.display()))?;
    let old_name = manifest.lines().find(|line| line.starts_with("name = ")).context("the example has no name")?;
    let library = format!("mca_{framework}_{name}");

    let mut tree = Tree::new(folder);
    tree.copy_folder(API, &kit.join(API))?;
    tree.copy_folder("src", &kit.join(framework))?;
    tree.write("src/manifest.toml", manifest.replacen(old_name, &format!("name = \"{name}\""), 1))?;
    tree.write(".gitignore", "/target\n")?;
    let cargo = format!(
        "[package]\nname = \"{library}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n[lib]\ncrate-type = [\"cdylib\"]\n\n\
         [dependencies]\n{API} = {{ path = \"{API}\" }}\n\n[workspace]\n"
    );
    tree.write("Cargo.toml", cargo)?;
    println!(
        "Wrote {}. In there:\n  cargo build --release\n  weft plugin check target/release/lib{library}.so\n  \
         mpirun --mca mca_component_path target/release --mca {framework} {name} -n 2 PROGRAM",
        folder.display()
    );
    Ok(())
}
