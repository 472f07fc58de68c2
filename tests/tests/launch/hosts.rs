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

/// Starts sshd on the second host. It lets in the key `user`, and not the key `stranger`.
fn start_sshd(cluster: &Cluster) -> Background {
    for key in ["host", "user", "stranger"] {
        isolated("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(cluster.folder().join(key))
            .run()
            .success();
    }
    let sshd = "/usr/sbin/sshd -D -e -f /dev/null -h \"$PWD/host\" -o AuthorizedKeysFile=\"$PWD/user.pub\" \
                -o StrictModes=no -o PidFile=none -o PasswordAuthentication=no";
    let server = daemon(cluster, 1, sshd);
    eventually("sshd listens", || cluster.on(1, "ss").arg("-ltn").run().stdout.contains(":22 "));
    server
}

fn mpirun_over_ssh(cluster: &Cluster, key: &str, hosts: &str) -> Command {
    let options = "-F /dev/null -o IdentitiesOnly=yes -o IdentityAgent=none -o StrictHostKeyChecking=no \
                   -o UserKnownHostsFile=/dev/null -i";
    let mut launcher = cluster.on(0, weft_tests::prefix().join("bin/mpirun"));
    launcher.args(["--host", hosts, "--mca", "plm_rsh_args"]);
    launcher.arg(format!("{options} {}", cluster.folder().join(key).display()));
    launcher
}

#[test]
fn a_slow_link_is_no_fault_and_one_that_is_cut_in_mid_transfer_is() {
    let cluster = Cluster::new(2);
    let _server = start_sshd(&cluster);
    cluster
        .on_switch("tc")
        .args("qdisc add dev port0 root tbf rate 400kbit burst 4k limit 1m".split(' '))
        .run()
        .success();
    let mut launcher = mpirun_over_ssh(&cluster, "user", "node1");
    launcher.args(["--mca", "plm_heartbeat_timeout", "4", "sh", "-c", "echo $$; exec yes $(printf %0999d 0)"]);
    let mut job = Background::start(&mut launcher);
    let rank = job.pids(1);
    // This takes longer than the timeout, during which heartbeats queue behind output.
    (0..260).for_each(|_| assert_eq!(job.line().len(), 999));
    cluster.cut(1);
    std::io::copy(&mut job.output, &mut std::io::sink()).unwrap();
    let (status, errors) = job.end();
    assert!(status == Some(1) && errors.starts_with("weft: lost host node1") && errors.contains("cut"), "{errors}");
    await_ends(&rank);
}

#[test]
fn ssh_carries_any_argument_and_explains_a_refusal() {
    let cluster = Cluster::new(3);
    let _server = start_sshd(&cluster);
    let over_ssh = |key, hosts| mpirun_over_ssh(&cluster, key, hosts);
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
fn a_host_that_dies_is_named() {
    let cluster = Cluster::new(2);
    let mut job = Background::start(cluster.launcher().args(["--host", "node1:2"]).arg(fault()).arg("hang"));
    let ranks = job.pids(2);
    let server = process_status(ranks[0], "PPid").unwrap().parse().unwrap();
    kill_process(Pid::from_raw(server).unwrap(), Signal::KILL).unwrap();
    let (status, errors) = job.end();
    assert!(status == Some(1) && errors.starts_with("weft: lost host node1"), "{errors}");
    await_ends(&ranks);
}

#[test]
fn strangers_at_the_roots_port_do_not_disturb_the_job() {
    let (cluster, program) = (Cluster::new(1), compile("launch/service.c"));
    let mut job =
        Background::start(cluster.mpirun(1).args(["--mca", "btl", "shm"]).arg(&program).args(["serve", "ocean"]));
    job.line();
    let listening = cluster.on(0, "ss").arg("-Hltn").run().stdout;
    let port = listening.split_whitespace().nth(3).and_then(|address| address.rsplit(':').next()).unwrap();
    // Not a frame, too long a frame, and a well-formed knock with the wrong secret.
    for bytes in [r"GET / HTTP/1.0\r\n", r"\377\377\377\177", r"\22\0\0\0ssssssssssssssss\1h"] {
        let script = r#"exec 3<> "/dev/tcp/127.0.0.1/$0"; printf "$1" >&3; wc -c <&3"#;
        let heard = cluster.on(0, "bash").args(["-c", script, port, bytes]).run().stdout;
        assert!(heard.trim().parse::<u32>().unwrap() <= 12, "more than the greeting came: {heard}");
    }
    assert_eq!(job.child.try_wait().unwrap(), None);
}
