//! `MPI_INFO_ENV`: how this process was started.

use std::rc::Rc;

use weft_runtime::Job;

use super::{Info, LONGEST_VALUE};
use crate::{Handle, Process, Result, ThreadLevel};

fn set_clipped(info: &Info, key: &str, value: &str) {
    info.set(key, &value[..value.floor_char_boundary(LONGEST_VALUE - 1)]);
}

fn describe_command(info: &Info, words: &[String]) {
    if let [command, arguments @ ..] = words {
        set_clipped(info, "command", command);
        match arguments {
            [] => info.entries.borrow_mut().retain(|(key, _)| key != "argv"),
            _ => set_clipped(info, "argv", &arguments.join(" ")),
        }
    }
}

pub(crate) fn define(mpi: &Process) {
    let info = Info::default();
    describe_command(&info, &Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into_owned())));
    info.set("arch", std::env::consts::ARCH);
    if let Ok(folder) = std::env::current_dir() {
        set_clipped(&info, "wdir", &folder.to_string_lossy());
    }
    mpi.infos.define(Info::ENV, Rc::new(info));
}

pub(crate) fn describe_job(mpi: &Process, job: &Job, required: ThreadLevel) -> Result {
    let info = mpi.get(Info::ENV, "info")?;
    info.set("maxprocs", job.size);
    info.set("host", &job.host_name);
    info.set("thread_level", required.name());
    Ok(())
}

pub fn create_env(mpi: &Process, words: &[String]) -> Result<Handle<Info>> {
    let info = Info::clone(&*mpi.get(Info::ENV, "info")?);
    describe_command(&info, words);
    mpi.insert(info)
}
