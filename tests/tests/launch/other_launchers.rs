//! Weft's programs under Hydra, Open MPI's mpirun and Slurm.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use weft_tests::{Cluster, Run, compile, isolated, prefix};

use crate::background::{Background, eventually};
use crate::hosts::daemon;
use crate::{fault, ring, ring_hosts, with_status};

/// Debian's.
const HYDRA: &str = "mpiexec.hydra";
const OPEN_MPI: &str = "mpirun.openmpi";

#[test]
fn hydra_runs_one_job_on_several_hosts() {
    let cluster = Cluster::new(3);
    let hydra = || {
        let mut hydra = cluster.on(0, HYDRA);
        hydra
            .args(["-launcher", "rsh", "-hosts", "node0:1,node1:2,node2:1", "-n", "4", "-launcher-exec"])
            .arg(cluster.agent());
        hydra
    };
    assert_eq!(ring_hosts(hydra().arg(ring()).run().reports_nothing()), "node0 node1 node1 node2");
    hydra().arg(compile("dynamic/spawn.c")).run().success();
    with_status(hydra().arg(fault()).arg("abort").run(), 42);
    hydra().arg(fault()).arg("exit").run().failure();
}

#[test]
fn open_mpis_launcher_runs_one_job() {
    let cluster = Cluster::new(1);
    let open_mpi = || {
        let mut launcher = cluster.on(0, OPEN_MPI);
        launcher.env("TMPDIR", cluster.folder()).args(["--allow-run-as-root", "--oversubscribe", "-n", "2"]);
        launcher
    };
    let outcome = open_mpi().arg(ring()).args([":", "-n", "1"]).arg(ring()).run().reports_nothing();
    assert_eq!(ring_hosts(outcome.prints("2 of 3 in program 1")), "node0 node0 node0");
    with_status(open_mpi().arg(fault()).arg("abort").run(), 42).reports("MPI_Abort");
}

#[test]
fn a_launcher_that_offers_no_way_to_meet_is_refused_unless_that_is_meant() {
    isolated(ring()).env("PMI_SIZE", "2").run().failure().reports("one of 2");
    isolated(ring()).env("PMI_SIZE", "2").env("WEFT_MCA_bootstrap", "single").run().success().prints("0 of 1");
}

/// A controller on the first host, and the two others as its nodes.
struct Slurm {
    _daemons: Vec<Background>,
    configuration: PathBuf,
    cluster: Cluster,
}

impl Slurm {
    fn start() -> Self {
        let cluster = Cluster::new(3);
        let (folder, configuration) = (cluster.folder().display(), cluster.folder().join("slurm.conf"));
        let settings = format!(
            "ClusterName=test\nSlurmctldHost=node0\nSlurmUser=root\nAuthInfo=socket={folder}/munge\n\
             StateSaveLocation={folder}\nSlurmdSpoolDir={folder}/%n\nTmpFS=/run\nMailProg=/bin/true\n\
             ProctrackType=proctrack/linuxproc\nSelectType=select/cons_tres\nSlurmdParameters=config_overrides\n\
             NodeName=node[1-2] CPUs=2\nPartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE:8\n"
        );
        fs::write(&configuration, settings).unwrap();
        fs::write(cluster.folder().join("key"), [7; 32]).unwrap();
        let munge = "/usr/sbin/munged --foreground --force --socket=\"$PWD/munge\" --key-file=key --pid-file=munge.pid --seed-file=seed";
        let mut daemons = vec![daemon(&cluster, 0, munge)];
        eventually("munged listens", || cluster.folder().join("munge").exists());
        daemons.push(daemon(&cluster, 0, "/usr/sbin/slurmctld -D -f \"$PWD/slurm.conf\""));
        eventually("slurmctld listens", || cluster.on(0, "ss").arg("-ltn").run().stdout.contains(":6817 "));
        daemons.extend([1, 2].map(|host| daemon(&cluster, host, "/usr/sbin/slurmd -D -f \"$PWD/slurm.conf\"")));
        let slurm = Self { _daemons: daemons, configuration, cluster };
        eventually("the nodes are up", || slurm.command("sinfo -h -o %D%t").run().stdout.trim() == "2idle");
        slurm
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.cluster.on(0, "env");
        command.env("SLURM_CONF", &self.configuration).args(words.split(' '));
        command
    }
}

#[test]
fn slurm_starts_jobs_in_each_of_its_ways() {
    let slurm = Slurm::start();
    for protocol in ["pmi2", "pmix"] {
        let outcome = slurm.command(&format!("srun -N2 -n4 --mpi={protocol}")).arg(ring()).run();
        assert_eq!(ring_hosts(outcome), "node1 node1 node2 node2");
    }
    slurm.command("srun -N2 -n2 --mpi=none").arg(ring()).run().failure().reports("srun --mpi=pmix");

    let mut allocated = slurm.command("salloc --quiet -N2 -n4");
    allocated.arg(prefix().join("bin/mpirun"));
    assert_eq!(ring_hosts(allocated.arg(ring()).run()), "node1 node1 node2 node2");
}
