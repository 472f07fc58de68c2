//! A command that runs while the test goes on.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// It is killed when dropped.
pub struct Background {
    pub child: Child,
    pub output: BufReader<ChildStdout>,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.output.read_line(&mut line).unwrap() > 0, "the output has ended: {:?}", self.end());
        line.trim_end().to_owned()
    }

    /// Reads so many lines, each a process id.
    pub fn pids(&mut self, count: usize) -> Vec<i32> {
        (0..count).map(|_| self.line().parse().unwrap()).collect()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Its status and its errors.
    pub fn end(&mut self) -> (Option<i32>, String) {
        eventually("the command ends", || self.child.try_wait().unwrap().is_some());
        let mut errors = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        (self.child.wait().unwrap().code(), errors)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(90), "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A field of /proc/PID/status.
pub fn process_status(pid: i32, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}

#[track_caller]
pub fn await_ends(pids: &[i32]) {
    let is_over = |&pid: &i32| process_status(pid, "State").is_none_or(|state| state.starts_with('Z'));
    eventually("the processes have ended", || pids.iter().all(is_over));
}
