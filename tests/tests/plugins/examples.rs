//! Plugins that keep the rules: Weft's own, the examples, and those built against the pinned interfaces.

use std::fs;
use std::path::Path;

use weft_tests::{Run, isolated, prefix, root, scratch};

use crate::{build, check, fresh, job};

const EXAMPLES: [(&str, &str); 3] = [("btl", "btl_unix"), ("pml", "pml_traffic"), ("io", "io_checksum")];

#[test]
fn wefts_own_matching_and_file_layers_keep_the_rules() {
    let plugins = fs::read_dir(prefix().join("lib/weft")).unwrap().map(|entry| entry.unwrap().path());
    let is_checked_here = |name: &str| name.starts_with("mca_pml") || name.starts_with("mca_io");
    let plugins: Vec<_> = plugins.filter(|file| is_checked_here(file.file_name().unwrap().to_str().unwrap())).collect();
    assert_eq!(plugins.len(), 3);
    for plugin in plugins {
        check(&plugin).run().success().prints("rules are kept");
    }
}

fn use_example(framework: &str, folder: &Path) {
    match framework {
        "btl" => {
            let settings = [("btl", "unix"), ("btl_base_verbose", "1")];
            job(folder, &settings, "core/ring.c").run().success().reports("info btl unix: connecting to rank 1");
        }
        "io" => {
            let place = scratch();
            let run = |arguments: &[&str]| {
                job(folder, &[("io", "checksum")], "core/file.c").args(arguments).current_dir(&place).run()
            };
            run(&[]).success();
            run(&["read"]).success();
            fs::write(place.path().join("numbers"), [1; 12]).unwrap();
            run(&["read"]).failure().reports("does not match its checksum");
        }
        _ => {
            let results = scratch();
            let file = results.path().join("traffic.csv");
            let settings = [("pml", "traffic"), ("pml_traffic_file", file.to_str().unwrap())];
            job(folder, &settings, "core/ring.c").run().success();
            let mut lines: Vec<String> = fs::read_to_string(file).unwrap().lines().map(str::to_owned).collect();
            lines.sort();
            assert_eq!(lines, ["0,1,1,4", "1,2,1,4", "2,0,1,4"]);
        }
    }
}

#[test]
fn the_examples_keep_the_rules_and_do_their_jobs() {
    for (framework, library) in EXAMPLES {
        let folder = build(&root().join("plugins/examples").join(framework), &[library], library);
        check(&folder.join(format!("{library}.so"))).run().success();
        use_example(framework, &folder);
    }
}

/// The archive is a prefix's share/weft/plugin-kit, from when the interfaces were frozen. A change that fails this test
/// would break third parties' plugins: make it an extension or a new version instead.
#[test]
fn plugins_built_against_the_pinned_interfaces_still_run() {
    let kit = fresh("pinned-source");
    isolated("tar").arg("xf").arg(root().join("tests/pinned/plugin-kit-v1.tar.gz")).current_dir(&kit).run().success();
    for (framework, library) in EXAMPLES {
        let manifest = format!(
            "[package]\nname = 'mca_{library}'\nedition = '2024'\n[lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n\
             [dependencies]\nweft-plugin-api.path = '../weft-plugin-api'\n"
        );
        fs::write(kit.join(framework).join("Cargo.toml"), manifest).unwrap();
    }
    let members = EXAMPLES.map(|(framework, _)| framework);
    let settings =
        "opt-level = 's'\ndebug-assertions = false\n[profile.dev.package.'*']\nopt-level = 0\ndebug-assertions = true";
    fs::write(
        kit.join("Cargo.toml"),
        format!("[workspace]\nresolver = '3'\nmembers = {members:?}\n[profile.dev]\n{settings}"),
    )
    .unwrap();
    let folder = build(&kit, &EXAMPLES.map(|(_, library)| library), "pinned");
    members.into_iter().for_each(|framework| use_example(framework, &folder));
}
