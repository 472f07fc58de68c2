//! Jobs that are started separately, and then connect.

use std::process::Command;

use weft_tests::{Cluster, Run, compile, isolated};

use crate::background::Background;

/// Gives the client the port, and checks that both count `together` processes.
fn meet(server: &mut Command, client: impl FnOnce(&str) -> Command, together: u32) {
    let mut server = Background::start(server);
    let expected = format!("{together} together");
    client(&server.line()).run().success().prints(&expected).reports_nothing();
    assert_eq!((server.line(), server.end()), (expected, (Some(0), String::new())));
}

#[test]
fn a_program_without_a_launcher_finds_a_jobs_port_by_name() {
    let (program, cluster) = (compile("launch/service.c"), Cluster::new(1));
    let client = |_: &str| {
        let mut client = cluster.on(0, &program);
        client.args(["use", "ocean"]);
        client
    };
    meet(cluster.mpirun(2).arg(&program).args(["serve", "ocean"]), client, 3);
}

#[test]
fn jobs_on_different_hosts_connect_by_a_ports_name() {
    let (program, cluster) = (compile("launch/service.c"), Cluster::new(3));
    let client = |port: &str| {
        let mut client = cluster.launcher();
        client.args(["--host", "node2,node1"]).arg(&program).args(["call", port]);
        client
    };
    meet(cluster.on(1, &program).args(["serve", "ocean"]), client, 3);
}

#[test]
fn the_port_of_a_job_that_has_gone_is_an_error() {
    let (program, cluster) = (compile("launch/service.c"), Cluster::new(1));
    let port = Background::start(cluster.mpirun(1).arg(&program).args(["serve", "gone"])).line();
    cluster.on(0, &program).args(["call", &port]).run().failure().reports("cannot reach the port's job");
}

#[test]
fn a_job_is_not_left_waiting_for_one_that_died_while_connected() {
    let (program, cluster) = (compile("launch/service.c"), Cluster::new(1));
    let mut server = Background::start(cluster.mpirun(1).env("WAIT", "").arg(&program).args(["serve", "ocean"]));
    cluster.mpirun(1).env("DESERT", "").arg(&program).args(["call", &server.line()]).run().failure();
    let (status, errors) = server.end();
    assert!(status == Some(1) && errors.contains("connected"), "{errors}");
}

#[test]
fn a_program_without_a_launcher_spawns() {
    isolated(compile("dynamic/spawn.c")).run().success().reports_nothing();
}
