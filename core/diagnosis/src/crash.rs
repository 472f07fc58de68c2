//! Reports a fatal signal, and then lets it take its course, so that the status and the core dump are as without Weft.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr;
use std::sync::OnceLock;

use crate::notes::{Crash, Frame, FromRank};
use crate::stack::{self, DEPTH, Stack};

const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
/// What the handler runs on when the program's own stack has overflowed.
const SPARE_STACK: usize = 128 << 10;
/// The most that one note from a signal handler may hold.
const NOTE_SIZE: usize = 16_000;

pub struct Reporter {
    /// Where notes go. It stays open for as long as the process lasts. Without one, the report is printed.
    pub launcher: Option<RawFd>,
    /// Names the MPI call in progress, without allocating or locking.
    pub current_call: fn() -> Option<&'static str>,
}

/// With the process that installed it, since a forked child inherits the handler.
static REPORTER: OnceLock<(Reporter, u32)> = OnceLock::new();

/// Handles the signals for which the program has no handler of its own. Only the first call does anything.
pub fn install(reporter: Reporter) {
    if REPORTER.set((reporter, std::process::id())).is_err() {
        return;
    }
    stack::remember_program();
    // SAFETY: all zeros is a valid `sigaction` and `stack_t`, the pointers are to live values, and the spare stack is
    // never unmapped.
    unsafe {
        let mut ours: libc::sigaction = std::mem::zeroed();
        ours.sa_sigaction = handle as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in SIGNALS {
            let mut before: libc::sigaction = std::mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut before) == 0 && before.sa_sigaction == libc::SIG_DFL {
                libc::sigaction(signal, &ours, ptr::null_mut());
            }
        }
        let mut spare: libc::stack_t = std::mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut spare) == 0 && spare.ss_flags & libc::SS_DISABLE != 0 {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let ss_sp = libc::mmap(ptr::null_mut(), SPARE_STACK, access, kind, -1, 0);
            if ss_sp != libc::MAP_FAILED {
                libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: SPARE_STACK }, ptr::null_mut());
            }
        }
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let lacked_memory = std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
    // SAFETY: the kernel passes the signal's details. A positive code means a fault, which has an address.
    let address = unsafe { info.as_ref().filter(|info| info.si_code > 0).map(|info| info.si_addr() as u64) };
    if let Some((reporter, _)) = REPORTER.get().filter(|(_, pid)| *pid == std::process::id()) {
        let (stack, call) = (Stack::capture(true), (reporter.current_call)());
        let out_of_memory = signal == libc::SIGABRT && lacked_memory && is_own_abort(&stack);
        let crash = Crash { signal, address, out_of_memory, call: call.map(Cow::Borrowed), stack: Cow::Borrowed(&[]) };
        match reporter.launcher {
            Some(launcher) => send(launcher, &crash, &stack),
            None => print(&crash, &stack),
        }
    }
    // SAFETY: both are async-signal-safe. A handler that chains to this one has not reset the action.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Whether the library or a plugin called `abort`. Rust does when an allocation fails, and lends no stable hook for it;
/// an allocator of our own could not tell those that are allowed to fail.
fn is_own_abort(stack: &Stack) -> bool {
    let mut frames = stack.frames();
    let caller = frames.next().and_then(|in_libc| frames.find(|frame| frame.file != in_libc.file));
    caller.is_some_and(|caller| {
        let called_by_us = frames.find(|frame| frame.file != caller.file).is_some_and(|frame| frame.is_ours);
        caller.is_ours || called_by_us && !stack::is_program(&caller.file)
    })
}

fn send(launcher: RawFd, crash: &Crash<'_>, stack: &Stack) {
    let mut frames: [Frame; DEPTH] = std::array::from_fn(|_| Frame::default());
    let depth = frames.iter_mut().zip(stack.frames()).map(|(place, frame)| *place = frame).count();
    let mut space = [0; NOTE_SIZE];
    // Long paths may not all fit, and the innermost frames matter most.
    for depth in (0..=depth).rev() {
        let crash = Crash { stack: Cow::Borrowed(&frames[..depth]), ..crash.clone() };
        if let Ok(note) = postcard::to_slice(&FromRank::Crash(crash), &mut space) {
            // SAFETY: the descriptor stays open, as `Reporter` says.
            let _ = weft_bootstrap::write_note(unsafe { BorrowedFd::borrow_raw(launcher) }, note);
            return;
        }
    }
}

fn print(Crash { signal, address, out_of_memory, call, .. }: &Crash<'_>, stack: &Stack) {
    let mut space = [0; 256];
    let mut line = std::io::Cursor::new(&mut space[..]);
    let _ = match out_of_memory {
        true => write!(line, "weft: the program ran out of memory"),
        false => write!(line, "weft: the program crashed with signal {signal}"),
    };
    let _ = address.map(|address| write!(line, " at address {address:#x}"));
    let _ = call.as_ref().map(|call| write!(line, " in {call}"));
    let _ = writeln!(line, "\n  run it under mpirun to see source lines");
    let len = line.position() as usize;
    // SAFETY: both buffers are live for their lengths, and neither call allocates.
    unsafe {
        libc::write(libc::STDERR_FILENO, space.as_ptr().cast(), len);
        libc::backtrace_symbols_fd(
            stack.addresses().as_ptr().cast(),
            stack.addresses().len() as c_int,
            libc::STDERR_FILENO,
        );
    }
}
