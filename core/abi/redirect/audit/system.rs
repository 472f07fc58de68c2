//! What the audit module needs in place of a C library: paths, four system calls, and what the compiler calls.

const ROOM: usize = 4096;
const CURRENT_FOLDER: usize = -100_isize as usize;

/// A path, with a zero after it.
pub struct Path {
    buffer: [u8; ROOM],
    length: usize,
}

impl Path {
    pub const EMPTY: Self = Self { buffer: [0; ROOM], length: 0 };

    /// `None` if it is too long.
    pub fn join(parts: &[&[u8]]) -> Option<Self> {
        let mut path = Self::EMPTY;
        for &byte in parts.iter().copied().flatten() {
            *path.buffer[..ROOM - 1].get_mut(path.length)? = byte;
            path.length += 1;
        }
        Some(path)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub fn exists(&self) -> bool {
        // SAFETY: the call reads the string.
        unsafe { call(Call::Access, [CURRENT_FOLDER, self.buffer.as_ptr() as usize, 0, 0]) == 0 }
    }

    pub fn link_target(&self) -> Option<Self> {
        let mut target = Self::EMPTY;
        let arguments = [CURRENT_FOLDER, self.buffer.as_ptr() as usize, target.buffer.as_mut_ptr() as usize, ROOM - 1];
        // SAFETY: the call reads the string, and writes within the target's buffer.
        target.length = unsafe { call(Call::ReadLink, arguments) }.try_into().ok()?;
        Some(target)
    }
}

pub fn fail(message: &[u8]) -> ! {
    // SAFETY: the call reads the message.
    unsafe { call(Call::Write, [2, message.as_ptr() as usize, message.len(), 0]) };
    loop {
        // SAFETY: it ends the process.
        unsafe { call(Call::Exit, [1, 0, 0, 0]) };
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail(b"weft: internal error in the audit module\n")
}

/// `faccessat`, `readlinkat`, `write` and `exit_group`.
enum Call {
    Access,
    ReadLink,
    Write,
    Exit,
}

#[cfg(target_arch = "x86_64")]
unsafe fn call(call: Call, [a, b, c, d]: [usize; 4]) -> isize {
    let mut result: isize = [269, 267, 1, 231][call as usize];
    // SAFETY: the kernel's convention, with arguments that the caller vouches for.
    unsafe {
        core::arch::asm!("syscall", inout("rax") result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

/// Other processors go through the C library after all.
#[cfg(not(target_arch = "x86_64"))]
unsafe fn call(call: Call, [a, b, c, d]: [usize; 4]) -> isize {
    #[link(name = "c")]
    unsafe extern "C" {
        fn access(path: usize, mode: i32) -> i32;
        fn readlinkat(folder: i32, path: usize, target: usize, room: usize) -> isize;
        fn write(file: i32, bytes: usize, length: usize) -> isize;
        fn _exit(status: i32) -> !;
    }
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        match call {
            Call::Access => access(b, c as i32) as isize,
            Call::ReadLink => readlinkat(a as i32, b, c, d),
            Call::Write => write(a as i32, b, c),
            Call::Exit => _exit(a as i32),
        }
    }
}

/// Each has the contract of its namesake in C. The volatile accesses keep the loops from becoming calls to themselves.
mod builtins {
    #[unsafe(no_mangle)]
    unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
        // SAFETY: as in C.
        (0..length).for_each(|at| unsafe { to.add(at).write_volatile(from.add(at).read()) });
        to
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
        // SAFETY: as in C.
        (0..length).for_each(|at| unsafe { to.add(at).write_volatile(byte as u8) });
        to
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
        // SAFETY: as in C.
        let difference = |at| unsafe { i32::from(left.add(at).read_volatile()) - i32::from(right.add(at).read()) };
        (0..length).map(difference).find(|&difference| difference != 0).unwrap_or(0)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
        // SAFETY: as in C.
        unsafe { memcmp(left, right, length) }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn strlen(text: *const u8) -> usize {
        // SAFETY: as in C.
        (0..).take_while(|&at| unsafe { text.add(at).read_volatile() } != 0).count()
    }

    /// `core` names it, though nothing unwinds here.
    #[unsafe(no_mangle)]
    extern "C" fn rust_eh_personality() {}
}
