//! `weft status`: asks this user's running jobs about themselves. A job is named by its `mpirun`'s process id.

use std::io;
use std::time::Duration;

use weft_bootstrap::local;
use weft_bootstrap::wire::{Reply, Request};

use crate::root::Supervisor;

/// A launcher that is stopped must not hide the others.
const PATIENCE: Duration = Duration::from_secs(5);

/// Lists this user's jobs on this host, or shows where the ranks of one of them wait.
pub fn status(job: Option<u32>) -> io::Result<String> {
    let request = Request::Control(job.map_or_else(Vec::new, |job| job.to_le_bytes().into()));
    let mut text = String::new();
    for address in local::roots()? {
        // A job may end while it is being asked.
        if let Ok(Reply::Note(answer)) = local::ask_root(&address, &request, PATIENCE) {
            text += &String::from_utf8_lossy(&answer);
        }
    }
    match job {
        Some(job) if text.is_empty() => {
            Err(io::Error::other(format!("no job {job} answers; `weft status` lists yours")))
        }
        None if text.is_empty() => Ok("no jobs of yours are running on this host\n".into()),
        _ => Ok(text),
    }
}

/// What a request asks of this launcher.
pub enum Question {
    Heading,
    Ranks,
    /// It is for another job.
    Nothing,
}

impl Question {
    pub fn of(request: &[u8]) -> Self {
        match request {
            [] => Self::Heading,
            _ if request == std::process::id().to_le_bytes() => Self::Ranks,
            _ => Self::Nothing,
        }
    }
}

pub fn heading(job: &Supervisor) -> String {
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    format!("job {} with {} ranks: mpirun {}", std::process::id(), job.ranks().count(), words.join(" "))
}
