//! Runs a command to its end or to a time limit, and checks what it did.

use std::fmt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

/// Generous, since it only has to turn a hang into a failure.
const LIMIT: Duration = Duration::from_secs(120);

pub trait Run {
    /// Captures the output. Panics if the command hangs.
    fn run(&mut self) -> Outcome {
        self.run_within(LIMIT)
    }

    fn run_within(&mut self, limit: Duration) -> Outcome;
}

impl Run for Command {
    fn run_within(&mut self, limit: Duration) -> Outcome {
        let spawned = self.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn();
        let child = spawned.unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        let group = Pid::from_child(&child);
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let (output, hung) = match ended.recv_timeout(limit) {
            Ok(output) => (output, false),
            Err(_) => {
                let _ = kill_process_group(group, Signal::KILL);
                (ended.recv_timeout(LIMIT).unwrap_or_else(|_| panic!("{self:?} left processes behind")), true)
            }
        };
        let output = output.expect("the output can be read");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let outcome = Outcome { command: format!("{self:?}"), status: output.status, stdout, stderr };
        assert!(!hung, "no end after {limit:?}: {outcome}");
        outcome
    }
}

/// A command that has ended. Each check panics with all of its output, and returns it for the next check.
pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    fn check(self, holds: impl FnOnce(&Self) -> bool, expected: impl fmt::Display) -> Self {
        assert!(holds(&self), "expected {expected} of {self}");
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.check(|outcome| outcome.status.success(), "success")
    }

    #[track_caller]
    pub fn failure(self) -> Self {
        self.check(|outcome| !outcome.status.success(), "failure")
    }

    /// Standard output holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        self.check(|outcome| outcome.stdout.contains(text), format_args!("{text:?} in the output"))
    }

    /// Standard error holds `text`.
    #[track_caller]
    pub fn reports(self, text: &str) -> Self {
        self.check(|outcome| outcome.stderr.contains(text), format_args!("{text:?} in the errors"))
    }

    #[track_caller]
    pub fn reports_once(self, text: &str) -> Self {
        self.check(|outcome| outcome.stderr.matches(text).count() == 1, format_args!("{text:?} once in the errors"))
    }

    #[track_caller]
    pub fn reports_nothing(self) -> Self {
        self.check(|outcome| outcome.stderr.is_empty(), "no errors")
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n{}\n--- output\n{}--- errors\n{}", self.command, self.status, self.stdout, self.stderr)
    }
}
