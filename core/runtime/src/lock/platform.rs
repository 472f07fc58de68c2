//! What the biased lock needs from the machine.

use std::sync::OnceLock;
pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::time::Duration;

use rustix::thread::{MembarrierCommand, membarrier};

/// Differs between any two live threads.
#[inline(always)]
pub fn thread_id() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        let id;
        // SAFETY: the x86-64 TLS ABI keeps the thread's own pointer at `fs:0`.
        unsafe { std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, readonly, pure, preserves_flags)) };
        id
    }
    #[cfg(not(target_arch = "x86_64"))]
    portable_thread_id()
}

#[cfg(any(test, not(target_arch = "x86_64")))]
fn portable_thread_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Whether [`heavy_fence`] works. A sandbox may forbid it, and then no thread is ever favoured.
pub fn has_heavy_fence() -> bool {
    static REGISTERED: OnceLock<bool> = OnceLock::new();
    *REGISTERED.get_or_init(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok())
}

#[inline(always)]
pub fn light_fence() {
    std::sync::atomic::compiler_fence(Ordering::SeqCst);
}

/// Makes every other thread's [`light_fence`] a real one.
pub fn heavy_fence() {
    membarrier(MembarrierCommand::PrivateExpedited).expect("membarrier works once it is registered");
}

pub fn back_off(tries: u32) {
    match tries {
        0..16 => std::hint::spin_loop(),
        16..2000 => std::thread::yield_now(),
        _ => std::thread::sleep(Duration::from_micros(50)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_id_tell_threads_apart() {
        for id in [thread_id, portable_thread_id] {
            assert_eq!(id(), id());
            assert_ne!(id(), std::thread::spawn(id).join().unwrap());
        }
    }
}
