//! Runs one job under a deadline, and reads the report that its ranks wrote.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    Result,
    compare::{Failure, Measurement, Sample},
};

/// What a launcher gets to end its ranks, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// Runs the job with its output in `folder`. Returns the time that it took, or how it failed.
pub fn run(
    mut command: Command,
    folder: &Path,
    deadline: Duration,
    verbose: bool,
) -> Result<std::result::Result<Duration, Failure>> {
    if verbose {
        eprintln!("{command:?}");
    }
    let log = File::create(folder.join("output"))?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
    let started = Instant::now();
    let mut child = command.spawn().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    let group = Pid::from_child(&child);
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send((child.wait(), started.elapsed())));

    let outcome = match ended.recv_timeout(deadline) {
        Ok((Ok(status), took)) if status.success() => Ok(took),
        Ok(_) => Err(Failure::Crashed),
        Err(_) => {
            for signal in [Signal::TERM, Signal::KILL] {
                if kill_process_group(group, signal).is_err() || ended.recv_timeout(GRACE).is_ok() {
                    break;
                }
            }
            Err(Failure::Hung)
        }
    };
    if verbose && outcome.is_err() {
        eprint!("{}", String::from_utf8_lossy(&fs::read(folder.join("output"))?));
    }
    Ok(outcome)
}

/// One measurement for each case that the job began, in order. A job that began none gives none.
pub fn read_report(report: &str) -> Vec<Measurement> {
    let mut cases: Vec<Measurement> = Vec::new();
    for line in report.lines() {
        let (kind, rest) = line.split_once(' ').unwrap_or((line, ""));
        match (kind, cases.last_mut()) {
            ("case", _) => cases.push(Measurement::failed(Failure::Crashed)),
            ("sample", Some(case)) => {
                if let [time, before, after] = rest.split(' ').flat_map(str::parse).collect::<Vec<f64>>()[..] {
                    case.samples.push(Sample::new(time, before, after));
                }
            }
            ("right", Some(case)) => case.failure = None,
            ("wrong", Some(case)) => case.failure = Some(Failure::WrongData),
            ("hung", Some(Measurement { failure: Some(failure @ Failure::Crashed), .. })) => *failure = Failure::Hung,
            _ => {}
        }
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failures(report: &str) -> Vec<Option<Failure>> {
        read_report(report).iter().map(|case| case.failure).collect()
    }

    #[test]
    fn a_case_without_a_verdict_crashed_or_hung() {
        assert_eq!(failures("case a:8\nright\ncase b:8\nsample 1 60 60\n"), [None, Some(Failure::Crashed)]);
        assert_eq!(failures("case a:8\nwrong\ncase b:8\nhung\n"), [Some(Failure::WrongData), Some(Failure::Hung)]);
    }

    #[test]
    fn a_job_past_its_deadline_is_ended() {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("sleep");
        command.arg("1000");
        assert_eq!(run(command, folder.path(), Duration::ZERO, false).unwrap(), Err(Failure::Hung));
    }
}
