//! The rules that a plugin must keep, as checks that run in one process against a simulated core.
//!
//! `weft plugin check` runs each rule in a process of its own, so that it can blame a crash or a hang on it.

/// Breaks the rule with a formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(weft_plugin_api::Error::new(format_args!($($message)+)));
        }
    };
}

pub mod btl;
mod host;
pub mod io;
mod leaks;
pub mod pml;

use weft_plugin_api::Result;

/// One promise of an interface. `Opener` opens modules of the plugin.
pub struct Rule<Opener: ?Sized> {
    pub name: &'static str,
    pub promise: &'static str,
    pub check: fn(&Opener) -> Result<()>,
}

/// Bytes that differ from place to place, and from one `seed` to another.
fn pattern(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| ((at + seed * 7919).wrapping_mul(0x9e37_79b1) >> 13) as u8).collect()
}
