//! Selection and parameters, through the installed commands.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use weft_tests::{Run, command, compile, isolated, mpirun, root, scratch};

fn parameter(weft: &mut Command, name: &str) -> (Value, String) {
    let listing: Value = serde_json::from_str(&weft.run().success().reports_nothing().stdout).unwrap();
    let found = listing["parameters"].as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap();
    (found["value"].clone(), found["source"].as_str().unwrap().to_owned())
}

fn ring(options: &[&str]) -> Command {
    let mut job = mpirun(3);
    job.args(options).arg(compile("core/ring.c"));
    job
}

#[test]
fn each_layer_beats_those_below_it_and_is_named_as_the_source() {
    let folder = scratch();
    let at = |name: &str| folder.path().join(name).display().to_string();
    command("weft").args(["install", "--prefix", &at("site")]).run().success();
    let write = |name: &str, text: &str| {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(at(name), text).unwrap();
    };
    let mut weft = isolated(at("site/bin/weft"));
    weft.args(["info", "--json"]).env("XDG_CONFIG_HOME", at("user"));
    let expect = |weft: &mut Command, value: i64, source: &str| {
        assert_eq!(parameter(weft, "btl_shm_priority"), (json!(value), source.to_owned()));
    };

    assert_eq!(parameter(&mut weft, "btl_shm_priority").1, "default");
    write("site/etc/weft/mca-params.conf", "\u{feff}# The site\r\nBTL_VADER_PRIORITY = 1\r\n");
    expect(&mut weft, 1, &at("site/etc/weft/mca-params.conf:2"));
    write("user/weft/mca-params.toml", "[btl.shm]\npriority = 2\n");
    expect(&mut weft, 2, &at("user/weft/mca-params.toml"));
    write("job.toml", "btl_shm_priority = 3");
    expect(weft.args(["--mca-file", &at("job.toml")]), 3, &at("job.toml"));
    expect(weft.env("OMPI_MCA_btl_sm_priority", "4"), 4, "the variable OMPI_MCA_btl_sm_priority");
    expect(weft.env("WEFT_MCA_btl_shm_priority", "5"), 5, "the variable WEFT_MCA_btl_shm_priority");
    expect(weft.args(["--mca", "btl_shm_priority", "6"]), 6, "--mca btl_shm_priority 6");
}

#[test]
fn the_example_files_are_valid() {
    for name in ["config/site-example.toml", "config/site-example.conf"] {
        command("weft").args(["info", "--mca-file"]).arg(root().join(name)).run().success().reports_nothing();
    }
}

#[test]
fn the_choice_of_transports_is_explained() {
    let why = command("weft").args(["info", "--why", "btl", "--mca", "btl", "vader"]).run().success();
    let line = |name: &str| why.stdout.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(line("self").ends_with("chosen, since it is implied"));
    assert!(line("shm").ends_with("chosen, since it is listed (from --mca btl vader)"));
    assert!(line("tcp").ends_with("left out, since it is not listed (from --mca btl vader)"));
}

#[test]
fn a_misspelt_component_or_a_bad_value_stops_the_job_once() {
    ring(&["--mca", "btl", "tcp,shn"]).run().failure().reports_once("did you mean \"shm\"?");
    ring(&["--mca", "btl_shm_priority", "high"]).run().failure().reports_once("it must be an integer");
    ring(&["--mca", "btl", "openib"]).run().failure().reports_once("Weft lacks Open MPI's btl component \"openib\"");
    ring(&["--mca-file", "/nonexistent.toml"]).run().failure().reports_once("/nonexistent.toml");
}

#[test]
fn a_program_without_the_launcher_checks_its_own_settings() {
    let program = compile("core/ring.c");
    isolated(&program).env("WEFT_MCA_btl", "shn").run().failure().reports_once("did you mean \"shm\"?");
    isolated(&program).env("WEFT_MCA_btl_shm_priorty", "1").run().success().reports_once("\"btl_shm_priority\"");
}

#[test]
fn open_mpi_settings_warn_once_or_not_at_all() {
    ring(&["--mca", "btl", "^uct,openib", "--mca", "pml", "ob1", "--mca", "mtl", "^ofi"])
        .run()
        .success()
        .reports_nothing();
    let exclusions = ["--mca", "io", "^ompio", "--mca", "coll", "^tuned,hcoll", "--mca", "osc", "^pt2pt"];
    let why = |framework| command("weft").args(["info", "--why", framework]).args(exclusions).run().success().stdout;
    assert!(["io", "coll", "osc"].map(why).iter().all(|reasons| !reasons.contains("left out")));
    ring(&["--mca", "btl", "openib,vader,self"]).run().success().reports_once("Weft lacks");
    ring(&[]).env("OMPI_MCA_btl_shm_priorty", "1").run().success().reports_once("did you mean \"btl_shm_priority\"?");
}

#[test]
fn a_plugin_that_is_not_selected_is_not_loaded() {
    let loaded = |btl: &str| ring(&["--mca", "btl", btl]).arg("--plugins").run().success().stdout;
    let (over_shm, over_tcp) = (loaded("shm"), loaded("tcp"));
    assert!(over_shm.contains("mca_btl_shm.so") && !over_shm.contains("mca_btl_tcp.so"), "{over_shm}");
    assert!(over_tcp.contains("mca_btl_tcp.so") && !over_tcp.contains("mca_btl_shm.so"), "{over_tcp}");
}

#[test]
fn ranks_without_a_common_transport_get_an_error() {
    let program = compile("core/ring.c");
    let mut job = mpirun(1);
    job.args(["env", "WEFT_MCA_btl=shm"]).arg(&program).args([":", "-n", "1", "env", "WEFT_MCA_btl=tcp"]).arg(&program);
    job.run().failure().reports("shm").reports("tcp");
}

#[test]
fn verbosity_reaches_one_framework() {
    let log = ring(&["--mca", "btl_base_verbose", "30"]).run().success().reports("btl: shm (priority");
    assert!(!log.stderr.contains("info pml"), "{log}");
}

#[test]
fn the_manual_lists_todays_parameters() {
    let tables = command("weft").args(["info", "--markdown"]).run().success().stdout;
    let page = fs::read_to_string(root().join("docs/parameters.md")).unwrap();
    assert!(page.ends_with(&tables), "docs/parameters.md is out of date: run scripts/update-parameters");
}
