//! Starts, signals and reaps child processes. A child borrows this process's memory until its exec, so that starting
//! one copies no page tables.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions};
use rustix::thread::CpuSet;

use crate::message::Ending;

pub struct Recipe<'a> {
    /// Searched for in this process's `PATH`, unless it has a slash.
    pub program: &'a CString,
    pub arguments: &'a [CString],
    pub environment: Vec<&'a CString>,
    pub directory: Option<&'a CString>,
    pub stdio: [BorrowedFd<'a>; 3],
    /// With none, the child stays unbound.
    pub processors: &'a [usize],
}

/// A child, which leads a process group. The group is killed when this is dropped, or when this process dies.
pub struct Group {
    pub pid: i32,
    _lifeline: PipeWriter,
}

impl Group {
    pub fn signal(&self, signal: i32) {
        send_signal(-self.pid, signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
    }
}

/// Signals a process, or with a negative id a group, if it still exists.
pub fn send_signal(pid: i32, signal: i32) {
    // 0 is a process in another PID namespace. To the kernel, it and -1 would mean many others.
    if pid.abs() > 1 {
        // SAFETY: kill touches no memory.
        unsafe { libc::kill(pid, signal) };
    }
}

/// A child that has ended, if there is one.
pub fn reap() -> Option<(i32, Ending)> {
    let (pid, status) = rustix::process::wait(WaitOptions::NOHANG).ok()??;
    let ending = match status.terminating_signal() {
        Some(number) => Ending::Signal { number, core_dumped: libc::WCOREDUMP(status.as_raw()) },
        None => Ending::Status(status.exit_status().unwrap_or(1) as u8),
    };
    Some((pid.as_raw_nonzero().get(), ending))
}

/// Lets this process open as many descriptors as it may, and gives the limit that it had, which its children get.
pub fn raise_descriptor_limit() -> Rlimit {
    static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();
    *ORIGINAL.get_or_init(|| {
        let original = rustix::process::getrlimit(Resource::Nofile);
        // If this fails, the lower limit shows when ranks are counted against it.
        rustix::process::setrlimit(Resource::Nofile, Rlimit { current: original.maximum, ..original }).ok();
        original
    })
}

pub fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

pub fn assignment(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new([name.as_ref().as_bytes(), b"=", value.as_ref().as_bytes()].concat())?)
}

/// All that the child needs, made beforehand since it must not allocate.
struct Prepared<'a> {
    recipe: &'a Recipe<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    processors: Option<CpuSet>,
    lifeline: BorrowedFd<'a>,
    descriptor_limit: Rlimit,
    failure: Option<io::Error>,
}

pub fn spawn(recipe: &Recipe) -> io::Result<Group> {
    fn pointers<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Vec<*const c_char> {
        strings.into_iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
    }
    let (reading_end, writing_end) = io::pipe()?;
    let mut processors = CpuSet::new();
    recipe.processors.iter().for_each(|&processor| processors.set(processor));
    let mut prepared = Prepared {
        recipe,
        arguments: pointers(recipe.arguments),
        environment: pointers(recipe.environment.iter().copied()),
        processors: (!recipe.processors.is_empty()).then_some(processors),
        lifeline: reading_end.as_fd(),
        descriptor_limit: raise_descriptor_limit(),
        failure: None,
    };
    // To run a script that has no #! line, execvpe copies the argument list to the stack.
    let mut stack = Vec::<u128>::with_capacity(4096 + recipe.arguments.len());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: this thread sleeps until the child has exec'd or exited, so the stack and `prepared` are the child's alone.
    let pid = unsafe { libc::clone(child, top.cast(), flags, (&raw mut prepared).cast()) };
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    prepared.failure.map_or(Ok(Group { pid, _lifeline: writing_end }), Err)
}

extern "C" fn child(prepared: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Prepared`, and does not run meanwhile.
    let prepared = unsafe { &mut *prepared.cast::<Prepared>() };
    prepared.failure = become_program(prepared).err();
    127
}

fn become_program(prepared: &Prepared) -> io::Result<std::convert::Infallible> {
    let Recipe { program, directory, stdio: [input, output, errors], .. } = prepared.recipe;
    // A group, and not a session: the scheduler may group by session, and then a rank's yield would reach no other.
    rustix::process::setpgid(None, None)?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    weft_bootstrap::lifeline::arm(prepared.lifeline, -Pid::as_raw(Some(rustix::process::getpid())))?;
    rustix::io::fcntl_setfd(prepared.lifeline, rustix::io::FdFlags::empty())?;
    rustix::stdio::dup2_stdin(input)?;
    rustix::stdio::dup2_stdout(output)?;
    rustix::stdio::dup2_stderr(errors)?;
    if let Some(directory) = directory {
        rustix::process::chdir(directory.as_c_str())?;
    }
    if let Some(processors) = &prepared.processors {
        rustix::thread::sched_setaffinity(None, processors)?;
    }
    rustix::process::setrlimit(Resource::Nofile, prepared.descriptor_limit)?;
    // SAFETY: the set is plain data, and both lists hold C strings and end with a null pointer.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        libc::execvpe(program.as_ptr(), prepared.arguments.as_ptr(), prepared.environment.as_ptr());
    }
    Err(io::Error::last_os_error())
}
