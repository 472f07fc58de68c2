//! Walks the calling thread's stack. It does not allocate, so a signal handler may do it.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use crate::notes::Frame;

pub const DEPTH: usize = 48;

const RTLD_DL_LINKMAP: c_int = 2;

/// The public start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, interrupted: *mut c_int) -> usize;
}

pub struct Stack {
    addresses: [usize; DEPTH],
    len: usize,
    /// Whether frames of a signal handler are still to be dropped.
    in_handler: bool,
}

impl Stack {
    /// In a signal handler, the stack starts at the instruction that was interrupted.
    pub fn capture(in_handler: bool) -> Self {
        extern "C" fn visit(context: *mut c_void, stack: *mut c_void) -> c_int {
            const END_OF_STACK: c_int = 5;
            let mut interrupted = 0;
            // SAFETY: the unwinder passes its live context, and the pointer that `capture` gave it.
            let (address, stack) =
                unsafe { (_Unwind_GetIPInfo(context, &mut interrupted), &mut *stack.cast::<Stack>()) };
            if interrupted != 0 && std::mem::take(&mut stack.in_handler) {
                stack.len = 0;
            }
            // A return address is one past its call, and may already belong to the next line.
            stack.addresses[stack.len] = address.saturating_sub(usize::from(interrupted == 0));
            stack.len += usize::from(address != 0);
            if stack.len == DEPTH { END_OF_STACK } else { 0 }
        }
        let mut stack = Self { addresses: [0; DEPTH], len: 0, in_handler };
        // SAFETY: `visit` expects a `Stack`, which outlives the walk.
        unsafe { _Unwind_Backtrace(visit, (&raw mut stack).cast()) };
        stack
    }

    pub fn addresses(&self) -> &[usize] {
        &self.addresses[..self.len]
    }

    /// Innermost first. The names are good while the files stay loaded, as those with frames on the stack do.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        let ours = locate(locate as *const () as usize).map(|(bias, _)| bias);
        self.addresses().iter().map(move |&address| {
            let (bias, file) = locate(address).unwrap_or((0, ""));
            Frame { file: Cow::Borrowed(file), address: (address - bias) as u64, is_ours: Some(bias) == ours }
        })
    }
}

/// The calling thread's stack, to keep.
pub fn here() -> Vec<Frame<'static>> {
    remember_program();
    Stack::capture(false).frames().map(|frame| Frame { file: frame.file.into_owned().into(), ..frame }).collect()
}

static PROGRAM: OnceLock<String> = OnceLock::new();

/// The loader has no name for the program's own file, and a signal handler cannot look it up.
pub(crate) fn remember_program() {
    PROGRAM.get_or_init(|| std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned());
}

pub(crate) fn is_program(file: &str) -> bool {
    PROGRAM.get().is_some_and(|program| program == file)
}

/// The load bias and the path of the file that holds `address`.
fn locate<'a>(address: usize) -> Option<(usize, &'a str)> {
    let (mut info, mut map) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: both outputs are writable. On success `map` is the loader's record, whose name is a C string.
    let (bias, name) = unsafe {
        if libc::dladdr1(address as *const c_void, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP) == 0 {
            return None;
        }
        let map = map.cast::<LinkMap>().as_ref()?;
        (map.bias, CStr::from_ptr(map.name).to_str().ok()?)
    };
    Some((bias, if name.is_empty() { PROGRAM.get()?.as_str() } else { name }))
}
