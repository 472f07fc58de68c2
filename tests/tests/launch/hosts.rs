//! Jobs on several hosts.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use weft_tests::{Cluster, Run, compile, isolated};

use crate::background::{Background, await_ends, eventually, process_status};
use crate::{fault, ring, ring_hosts, sorted_lines, with_status};

/// Runs a server on a host until the test's thread ends. It gets a private /run, and logs to the cluster's folder.
pub fn daemon(cluster: &Cluster, host: usize, script: &str) -> Background {
    let script = format!("mount -t tmpfs run /run && mkdir /run/sshd && cd \"$0\" && exec {script} 2>> log >&2");
    let mut command = cluster.on(host, "setpriv");
    Background::start(
        command.args(["--pdeathsig", "KILL", "unshare", "--mount", "sh", "-c", &script]).arg(cluster.folder()),
    )
}

#[test]
fn ranks_are_placed_as_asked() {
    let cluster = Cluster::new(3);
    let hostfile = cluster.folder().join("hosts");
    fs::write(&hostfile, "# ours\r\nnode1 slots=2\r\nNODE2:3\r\n").unwrap();
    let place = |options: &str| {
        ring_hosts(cluster.launcher().arg("--hostfile").arg(&hostfile).args(options.split(' ')).arg(ring()).run())
    };
    assert_eq!(place("-n 3"), "node1 node1 node2");
    assert_eq!(place("--map-by node"), "node1 node2 node1 node2 node2");
    assert_eq!(place("--map-by ppr:1:node"), "node1 node2");
    assert_eq!(place("-ppn 2 -n 5"), "node1 node1 node2 node2 node1");
    let mut each_its_own = cluster.launcher();
    each_its_own.args(["-n", "1", "-H", "node2"]).arg(ring()).args([":", "-n", "1", "-H", "localhost"]).arg(ring());
    assert_eq!(ring_hosts(each_its_own.run()), "node2 node0");
}

#[test]
fn sixty_four_hosts_run_an_allreduce() {
    let expected: Vec<_> = (0..64).map(Cluster::name).collect();
    assert_eq!(ring_hosts(Cluster::new(64).mpirun(1).arg(ring()).run()), expected.join(" "));
}

#[test]
fn input_of_any_size_reaches_another_host() {
    let cluster = Cluster::new(2);
    let mut job = Background::start(cluster.launcher().args(["--host", "node1", "wc", "-c"]));
    job.child.stdin.take().unwrap().write_all(&vec![b'x'; 3_000_000]).unwrap();
    assert_eq!(job.line(), "3000000");
}

#[test]
fn children_are_spawned_on_other_hosts() {
    Cluster::new(2)
        .launcher()
        .args(["--host", "node0,node1,node1", "-n", "2"])
        .arg(compile("dynamic/spawn.c"))
        .run()
        .success();
}

#[test]
fn ssh_carries_any_argument_and_explains_a_refusal() {
    let cluster = Cluster::new(3);
    for key in ["host", "user", "stranger"] {
        isolated("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(cluster.folder().join(key))
            .run()
            .success();
    }
    let sshd = "/usr/sbin/sshd -D -e -f /dev/null -h \"$PWD/host\" -o AuthorizedKeysFile=\"$PWD/user.pub\" \
                -o StrictModes=no -o PidFile=none -o PasswordAuthentication=no";
    let _server = daemon(&cluster, 1, sshd);
    eventually("sshd listens", || cluster.on(1, "ss").arg("-ltn").run().stdout.contains(":22 "));
    let over_ssh = |key: &str, hosts: &str| {
        let options = "-F /dev/null -o IdentitiesOnly=yes -o IdentityAgent=none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i";
        let mut launcher = cluster.on(0, weft_tests::prefix().join("bin/mpirun"));
        launcher.args(["--host", hosts, "--mca", "plm_rsh_args"]);
        launcher.arg(format!("{options} {}", cluster.folder().join(key).display()));
        launcher
    };
    assert_eq!(ring_hosts(over_ssh("user", "node0,node1:2").arg(ring()).run()), "node0 node1 node1");

    let awkward = OsStr::from_bytes(b"a b'\"$(x)`y`;*\n\\\xff");
    let script = r#"printf '%s|%s|' "$0" "$VALUE" | od -An -tx1"#;
    let show =
        |command: &mut Command| command.env("VALUE", awkward).args(["-c", script]).arg(awkward).run().success().stdout;
    assert_eq!(show(over_ssh("user", "node1").arg("sh")), show(&mut isolated("sh")));

    with_status(over_ssh("stranger", "node1").arg("true").run(), 1)
        .reports("on host node1")
        .reports("Permission denied");
    with_status(over_ssh("user", "node0,node2").arg("true").run(), 1).reports("on host node2").reports("refused");
}

#[test]
fn a_login_may_print_before_the_server_starts_but_not_take_for_ever() {
    let cluster = Cluster::new(2);
    let through = |script: String| {
        let agent = cluster.folder().join("login");
        fs::write(&agent, script).unwrap();
        let mut launcher = cluster.launcher();
        launcher.args(["--host", "node1", "--mca", "plm_rsh_agent", &format!("sh {}", agent.display())]);
        launcher
    };
    let chatty = format!("echo Welcome; exec {} \"$@\"", cluster.agent().display());
    assert_eq!(sorted_lines(&through(chatty).arg("hostname").run().success()), ["node1"]);
    let outcome = through("exec sleep 1000".into()).args(["--mca", "plm_start_timeout", "1", "true"]).run();
    with_status(outcome, 1).reports("on host node1").reports("plm_start_timeout");
}

#[test]
fn a_rank_that_dies_on_another_host_is_the_first_cause() {
    let outcome = with_status(Cluster::new(2).mpirun(2).arg(fault()).arg("kill").run(), 137).prints("last words");
    assert!(outcome.stderr.starts_with("weft: rank 3 ") && outcome.stderr.contains("on node1"), "{outcome}");
}

#[test]
fn a_host_that_dies_or_freezes_is_named() {
    for (signal, words) in [(Signal::KILL, "signal 9"), (Signal::STOP, "dead or its link is cut")] {
        let cluster = Cluster::new(2);
        let mut launcher = cluster.launcher();
        launcher.args(["--mca", "plm_heartbeat_timeout", "3", "--host", "node1:2"]);
        let mut job = Background::start(launcher.arg(fault()).arg("hang"));
        let ranks = job.pids(2);
        let server = process_status(ranks[0], "PPid").unwrap().parse().unwrap();
        kill_process(Pid::from_raw(server).unwrap(), signal).unwrap();
        let (status, errors) = job.end();
        assert!(status == Some(1) && errors.starts_with("weft: lost host node1") && errors.contains(words), "{errors}");
        await_ends(&ranks);
    }
}
