//! The transports: their conformance, session cycles, libfabric's providers and releases, and several hosts.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use weft_tests::{Cluster, Run, command, compile, isolated, mpirun, prefix, root, scratch};

static TRAFFIC: LazyLock<PathBuf> = LazyLock::new(|| compile("transports/traffic.c"));
static CYCLES: LazyLock<PathBuf> = LazyLock::new(|| compile("transports/cycles.c"));
static INTERRUPTED: LazyLock<PathBuf> = LazyLock::new(|| compile("transports/interrupted.c"));

/// `--mca` options, from words like `name=value`.
fn mca(settings: &str) -> Vec<&str> {
    let pairs = settings.split_whitespace().map(|word| word.split_once('=').expect("a setting has a value"));
    pairs.flat_map(|(name, value)| ["--mca", name, value]).collect()
}

fn libfabric(version: &str) -> String {
    let installed = Command::new(root().join("scripts/install-libfabric")).arg(version).output().expect("it starts");
    assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
    String::from_utf8_lossy(&installed.stdout).trim().to_owned()
}

/// The options for ofi alone, on one host. Without a version it is the system's libfabric.
fn ofi(version: Option<&str>, provider: &str) -> Vec<String> {
    let domain = if provider == "shm" { "" } else { "lo" };
    let library = version.map_or("libfabric.so.1".to_owned(), libfabric);
    let settings = format!("btl=ofi btl_ofi_provider_include={provider} btl_ofi_domain={domain}");
    [mca(&settings), vec!["--mca", "btl_ofi_library", &library]].concat().into_iter().map(str::to_owned).collect()
}

fn check(btl: &str) -> Command {
    let mut check = command("weft");
    check.args(["plugin", "check"]).arg(prefix().join(format!("lib/weft/mca_btl_{btl}.so")));
    check
}

#[test]
fn every_btl_keeps_the_rules() {
    for btl in ["self", "shm", "tcp"] {
        check(btl).run().success().prints("rules are kept");
    }
    check("ofi").args(ofi(Some("2.6.0"), "tcp")).run().success().prints("rules are kept");
}

#[test]
fn each_provider_and_release_of_libfabric_carries_messages() {
    for (version, provider) in [(None, "shm"), (None, "udp"), (Some("2.0.0"), "tcp"), (Some("2.6.0"), "shm")] {
        let mut job = mpirun(2);
        job.args(ofi(version, provider)).args(mca("btl_base_verbose=info")).arg(&*TRAFFIC);
        job.run().success().reports(&format!("libfabric {}", &version.unwrap_or("")[..version.map_or(0, |_| 3)]));
    }
}

#[test]
fn a_scalable_endpoint_works_where_the_provider_has_one() {
    mpirun(2).args(ofi(None, "sockets")).args(mca("btl_ofi_endpoint=scalable")).arg(&*TRAFFIC).run().success();
    let mut without = mpirun(2);
    without.args(ofi(Some("2.6.0"), "shm")).args(mca("btl_ofi_endpoint=scalable")).arg(&*TRAFFIC);
    without.run().failure().reports("btl_ofi_endpoint=scalable");
}

#[test]
fn libfabric_is_needed_only_when_ofi_is_asked_for() {
    let missing = mca("btl_ofi_library=libabsent.so");
    mpirun(2).args(&missing).arg(&*TRAFFIC).run().success().reports_nothing();
    mpirun(2).args(&missing).args(mca("btl=ofi")).arg(&*TRAFFIC).run().failure().reports("install it (libfabric1");
    let unknown = mpirun(2).args(ofi(Some("2.6.0"), "tpc")).arg(&*TRAFFIC).run();
    unknown.failure().reports("no provider suits btl_ofi_provider_include=\"tpc\"").reports("tcp (lo)");
}

#[test]
fn sessions_cycle_out_of_step_over_tcp() {
    mpirun(3).args(mca("btl=tcp")).arg(&*CYCLES).arg("200").run().success().reports_nothing();
}

#[test]
fn sessions_cycle_out_of_step_over_ofi() {
    mpirun(2).args(ofi(Some("2.6.0"), "tcp")).arg(&*CYCLES).arg("200").run().success().reports_nothing();
    mpirun(3).args(ofi(Some("2.0.0"), "shm")).arg(&*CYCLES).arg("20").run().success().reports_nothing();
}

#[test]
fn reopened_transports_touch_no_freed_memory() {
    // libfabric sends padding that it never set.
    let harmless = format!("--suppressions={}", root().join("tests/programs/transports/loader.supp").display());
    let valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "--undef-value-errors=no", &harmless];
    mpirun(2).args(mca("btl=tcp")).args(valgrind).arg(&*CYCLES).arg("3").run().success();
    mpirun(2).args(ofi(Some("2.0.0"), "shm")).args(valgrind).arg(&*CYCLES).arg("3").run().success();
}

#[test]
fn finalize_survives_the_shm_provider_that_unmaps_its_own_region() {
    let (folder, library, name) = (scratch(), libfabric("2.0.0"), format!("weft-test-{}", std::process::id()));
    let naive = folder.path().join("naive");
    let source = root().join("tests/programs/transports/unmap_own_region.c");
    isolated("cc").args(["-Wall", "-Werror", "-o"]).arg(&naive).arg(source).arg("-lfabric").run().success();
    let crash = isolated(naive).env("LD_PRELOAD", library).arg(&name).run().prints("delivered");
    let _ = std::fs::remove_file(Path::new("/dev/shm").join(&name));
    assert_eq!(crash.status.signal(), Some(11), "this libfabric does not have the fault");

    for ranks in [2, 12] {
        let mut job = mpirun(ranks);
        job.args(ofi(Some("2.0.0"), "shm")).args(["--mca", "btl_ofi_endpoint_name", &name]);
        job.arg(&*TRAFFIC).run().success();
    }
}

fn configure(cluster: &Cluster, host: usize, script: &str) {
    cluster.on(host, "sh").args(["-ec", script]).run().success();
}

/// The bytes that a host's interface has received.
fn received(cluster: &Cluster, host: usize, interface: &str) -> u64 {
    let table = cluster.on(host, "cat").arg("/proc/net/dev").run().success().stdout;
    let line = table.lines().find_map(|line| line.trim().strip_prefix(&format!("{interface}:")));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).expect("the interface is listed")
}

#[test]
fn shm_carries_messages_within_a_host_and_the_network_between_hosts() {
    let ofi = "btl=ofi,shm btl_ofi_provider_include=tcp";
    for (settings, network) in [("", "tcp"), ("btl_tcp_disable_family=4", "tcp"), (ofi, "ofi")] {
        let cluster = Cluster::new(2);
        let outcome = cluster.mpirun(2).args(mca(settings)).args(mca("btl_base_verbose=info")).arg(&*TRAFFIC).run();
        let log = outcome.success().stderr;
        let routes = |btl| log.matches(&format!("is reached by {btl}")).count();
        assert_eq!((routes("shm"), routes(network)), (4, 8), "{log}");
        // Of the ring's four longest messages, one enters each host through its cable and one stays inside it.
        assert!((1_500_000..3_000_000).contains(&received(&cluster, 1, "eth0")), "{settings}");
        assert!(received(&cluster, 1, "lo") < 100_000, "{settings}");
    }
}

#[test]
fn tcp_finds_the_interface_that_works() {
    let cluster = Cluster::new(2);
    for host in 0..2 {
        // Both have docker0's address, and each has a VPN in a shared subnet on which nothing answers.
        let script = format!(
            "ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0
             ip link add vpn up type veth peer name nowhere; ip link set nowhere up arp off
             ip address add 10.8.0.{}/24 dev vpn",
            host + 1
        );
        configure(&cluster, host, &script);
    }
    cluster.mpirun(1).args(mca("btl_tcp_if_include=docker0,vpn,eth0")).arg(&*TRAFFIC).run().success();
    let outcome = cluster.mpirun(1).args(mca("btl_tcp_if_exclude=eth0,lo btl_tcp_timeout=1")).arg(&*TRAFFIC).run();
    outcome.failure().reports("on node").reports("none of its addresses answers").reports("10.8.0.");
}

#[test]
fn a_link_that_is_cut_in_mid_transfer_ends_the_job() {
    // The launcher keeps its own link, over IPv4.
    let cut = "ip -6 route add blackhole fd77::1/128";
    let cluster = Cluster::new(2);
    let outcome =
        cluster.mpirun(1).args(mca("btl_tcp_disable_family=4 btl_tcp_timeout=2")).arg(&*INTERRUPTED).arg(cut).run();
    outcome.failure().reports("on node").reports("its host stopped answering");
}

#[test]
fn a_receiver_that_computes_past_the_timeout_is_no_fault() {
    let cluster = Cluster::new(2);
    // Small buffers make the sender face a closed window.
    configure(&cluster, 1, "echo 4096 8192 8192 > /proc/sys/net/ipv4/tcp_rmem");
    cluster.mpirun(1).args(mca("btl_tcp_timeout=1")).arg(&*INTERRUPTED).arg("sleep 4").run().success();
}
