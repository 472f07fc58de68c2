//! `MPI_INFO_ENV`: how this process was started.

use std::rc::Rc;

use weft_runtime::Job;

use super::{Info, LONGEST_VALUE};
use crate::{Handle, Process, Result, ThreadLevel};

fn set_clipped(info: &Info, key: &str, value: &str) {
    info.set(key, &value[..value.floor_char_boundary(LONGEST_VALUE - 1)]);
}

/// What is known without a launcher, and so is the same before and after `MPI_Init`.
fn describe_command(given: &[String]) -> Info {
    let own = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
    let info = Info::default();
    if let [command, arguments @ ..] = if given.is_empty() { &own } else { given } {
        set_clipped(&info, "command", command);
        if !arguments.is_empty() {
            set_clipped(&info, "argv", &arguments.join(" "));
        }
    }
    info.set("arch", std::env::consts::ARCH);
    if let Ok(folder) = std::env::current_dir() {
        set_clipped(&info, "wdir", &folder.to_string_lossy());
    }
    info
}

pub(crate) fn define(mpi: &Process) {
    mpi.infos.define(Info::ENV, Rc::new(describe_command(&[])));
}

pub(crate) fn describe_job(mpi: &Process, job: &Job, required: ThreadLevel) -> Result {
    let info = mpi.get(Info::ENV, "info")?;
    info.set("maxprocs", job.size);
    info.set("host", &job.host_name);
    info.set("thread_level", required.name());
    Ok(())
}

pub fn create_env(mpi: &Process, words: &[String]) -> Result<Handle<Info>> {
    mpi.insert(describe_command(words))
}
