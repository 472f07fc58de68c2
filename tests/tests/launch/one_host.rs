//! Options, input and output.

use std::io::{Read, Write};

use weft_tests::{Run, command, isolated, mpirun, prefix, scratch};

use crate::background::{Background, eventually, process_status};
use crate::{fault, ring, sorted_lines, with_status};

/// Runs a shell command in which `mpirun` is Weft's, and `$1` is the ring.
fn shell(script: &str) -> weft_tests::Outcome {
    let script = format!("PATH=\"$0/bin:$PATH\"; {script}");
    isolated("bash").args(["-o", "pipefail", "-c", &script]).arg(prefix()).arg(ring()).run()
}

#[test]
fn several_programs_are_one_job() {
    let outcome = mpirun(1).arg(ring()).args([":", "-np", "2"]).arg(ring()).run().success().reports_nothing();
    outcome.prints("0 of 3 in program 0").prints("1 of 3 in program 1").prints("2 of 3 in program 1");
}

#[test]
fn a_config_file_lists_the_programs() {
    let folder = scratch();
    let file = folder.path().join("programs");
    std::fs::write(&file, "# two programs\r\n-n 1 echo 'a;  $B'\r\n-n 2 \\\r\n  echo c\r\n").unwrap();
    let outcome = command("mpiexec").args(["-l", "--rank-by", "node", "-configfile"]).arg(file).run().success();
    assert_eq!(sorted_lines(&outcome), ["[0] a;  $B", "[1] c", "[2] c"]);
}

#[test]
fn output_that_a_timeout_leaves_unwritten_is_a_failure() {
    // More than a pipe holds, and less than makes the rank wait.
    let (_reader, writer) = std::io::pipe().unwrap();
    let mut job = mpirun(1);
    job.args(["--timeout", "2", "head", "-c", "150000", "/dev/zero"]).stdout(writer);
    assert_eq!(job.status().unwrap().code(), Some(110));
}

#[test]
fn ranks_get_their_place_their_folder_and_their_variables() {
    let folder = scratch();
    let script = "echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE $PMI_RANK $OMPI_COMM_WORLD_LOCAL_RANK $A $B $(pwd)";
    let mut launcher = mpirun(2);
    launcher.args(["--tag-output", "-x", "A=1", "-genv", "B", "2", "--wdir"]).arg(folder.path());
    let outcome = launcher.args(["sh", "-c", script]).run().success();
    let expected = |rank| format!("[1,{rank}]<stdout>: {rank}/2 {rank} {rank} 1 2 {}", folder.path().display());
    assert_eq!(sorted_lines(&outcome), [expected(0), expected(1)]);
}

#[test]
fn ranks_that_fit_divide_the_processors_and_others_share_them() {
    let processors = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;
    let distinct = |ranks| {
        let outcome = mpirun(ranks).args(["grep", "Cpus_allowed:", "/proc/self/status"]).run().success();
        outcome.stdout.lines().collect::<std::collections::BTreeSet<_>>().len()
    };
    assert_eq!([distinct(processors), distinct(processors + 1)], [processors, 1]);
}

#[test]
fn long_lines_that_are_written_in_pieces_stay_whole() {
    let script = "yes $(printf %05000d 0 | tr 0 $PMI_RANK) | head -n 100";
    let outcome = mpirun(4).args(["sh", "-c", script]).run().success();
    let expected: Vec<_> = (0..400).map(|line| (line / 100).to_string().repeat(5000)).collect();
    assert!(sorted_lines(&outcome) == expected);
}

#[test]
fn a_prompt_is_shown_before_its_answer_is_read() {
    let mut job = Background::start(mpirun(1).args(["sh", "-c", "printf 'name? '; read name; echo hello $name"]));
    let mut prompt = [0; 6];
    job.output.read_exact(&mut prompt).unwrap();
    job.child.stdin.take().unwrap().write_all(b"you\n").unwrap();
    assert_eq!((&prompt, &*job.line()), (b"name? ", "hello you"));
}

#[test]
fn input_goes_to_one_rank_and_no_byte_changes() {
    shell("mpirun -n 3 cat < \"$1\" | cmp - \"$1\"").success();
    shell("echo text | mpirun -n 2 -l --stdin 1 cat").success().prints("[1] text");
}

#[test]
fn a_reader_that_stalls_holds_up_the_ranks_and_nothing_grows() {
    let mut job = Background::start(mpirun(1).args(["sh", "-c", "echo $$; exec head -c 200000000 /dev/zero"]));
    let writer = job.pids(1)[0];
    let written = || std::fs::read_to_string(format!("/proc/{writer}/io")).unwrap();
    let mut last = String::new();
    eventually("the rank blocks", || std::mem::replace(&mut last, written()) == last);
    let peak = process_status(job.child.id() as i32, "VmHWM").unwrap();
    assert!(peak.trim_end_matches(" kB").parse::<u32>().unwrap() < 50_000, "{peak}");
    job.signal(rustix::process::Signal::TERM);
    assert_eq!(job.end().0, Some(143));
}

#[test]
fn output_that_cannot_be_written_ends_the_job() {
    with_status(shell("mpirun -n 2 yes | head -n 1"), 141).reports_nothing();
    with_status(shell("mpirun -n 2 echo text > /dev/full"), 1).reports_once("cannot write the job's output");
}

#[test]
fn a_rank_joins_through_wrappers_that_close_descriptors_and_run_it_twice() {
    let wrapper = "import subprocess, sys\nfor _ in range(2): subprocess.run(sys.argv[1:], close_fds=True, check=True)";
    let outcome = mpirun(2).args(["python3", "-c", wrapper]).arg(ring()).run().success();
    assert_eq!(outcome.stdout.matches(" of 2 ").count(), 4);
}

#[test]
fn a_program_that_a_rank_runs_is_a_job_of_its_own() {
    mpirun(2).arg(fault()).arg("system").arg(ring()).run().success().prints("0 of 1 ");
}

#[test]
fn a_process_without_the_secret_is_kept_out() {
    shell("mpirun -n 1 sh -c 'WEFT_JOB_PASS=${WEFT_JOB_PASS%,*},0 exec \"$0\"' \"$1\"").failure().reports("secret");
}

#[test]
fn ranks_keep_the_soft_limit_of_descriptors_and_a_low_hard_one_is_explained() {
    shell("ulimit -Sn 256; mpirun -n 1 sh -c 'ulimit -Sn'").success().prints("256");
    with_status(shell("ulimit -n 256; mpirun -n 200 \"$1\""), 1).reports_once("hard limit is 256");
}

#[test]
fn what_cannot_start_is_reported_once() {
    with_status(mpirun(4).arg("./absent").run(), 127).reports_once("cannot run ./absent");
    with_status(mpirun(4).arg("/etc/passwd").run(), 126).reports_once("Permission denied");
    with_status(mpirun(4).args(["--wdir", "/absent", "true"]).run(), 1).reports_once("cannot enter the folder /absent");
    with_status(command("mpiexec").args(["-n", "9999999", "true"]).run(), 1).reports_once("that a job may have");
}
