//! Files: how a component is chosen, a full disk, and several hosts.

use weft_tests::{Cluster, Run, compile, isolated, mpirun, prefix, scratch};

#[test]
fn a_component_is_chosen_by_hint_then_by_list_then_by_what_suits() {
    let program = compile("file/chosen.c");
    // A known file system, whatever the checkout is on.
    let folder = tempfile::tempdir_in("/dev/shm").expect("/dev/shm is writable");
    let run =
        |options: &[&str], hints: &[&str]| mpirun(2).args(options).arg(&program).args(hints).current_dir(&folder).run();
    run(&[], &[]).success().prints("weft_io=local");
    run(&["--mca", "io", "romio321"], &[]).success().prints("weft_io=local").reports_nothing();
    run(&["--mca", "io", "ompio", "--mca", "io_local_map", "false"], &[]).success().prints("weft_io=shared");
    run(&["--mca", "io", "^local"], &["cb_nodes", "1", "striping_unit", "65536"])
        .success()
        .prints("weft_io=shared cb_nodes=1 striping_unit=65536");
    run(&["--mca", "io", "local"], &["weft_io", "shared", "cb_nodes", "many"])
        .success()
        .prints("weft_io=shared cb_nodes=2");
    run(&[], &["weft_io", "shard"]).failure().reports("did you mean \"shared\"");
}

#[test]
fn a_full_disk_and_a_closed_folder_are_errors_on_every_rank() {
    let script = r#"mount -t tmpfs -o size=1m none "$1" && cd "$1" && shift &&
        exec setpriv --bounding-set=-dac_override "$@""#;
    let folder = scratch();
    isolated("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", script, "sh"])
        .args([folder.path(), &prefix().join("bin/mpirun")])
        .args(["-n", "3"])
        .arg(compile("file/small_disk.c"))
        .run()
        .success();
}

#[test]
fn ranks_on_two_hosts_share_views_and_a_pointer() {
    let (cluster, folder) = (Cluster::new(2), scratch());
    let run = |program| cluster.mpirun(2).arg("--wdir").arg(folder.path()).arg(compile(program)).run().success();
    run("file/chosen.c").prints("weft_io=shared cb_nodes=4");
    run("file/pointers.c");
    run("file/split.c");
    run("file/views.c");
    assert_eq!(folder.path().read_dir().expect("the folder is there").count(), 0, "a file was left behind");
}

#[test]
fn views_may_cross_the_edges_of_mappings() {
    let folder = scratch();
    mpirun(2)
        .args(["--mca", "io_local_window_size", "64K"])
        .arg(compile("file/views.c"))
        .current_dir(&folder)
        .run()
        .success();
}
