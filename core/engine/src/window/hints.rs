//! A window's info hints. They are kept and reported; no access would be faster for knowing them.

use super::Window;
use crate::environment::MEMORY_KINDS;
use crate::{Handle, Info, Process, Result};

pub(super) const NONCONTIGUOUS: &str = "alloc_shared_noncontig";

/// Says whether a value means anything for its key.
type Accepts = fn(&str) -> bool;

/// Each key with its default.
const HINTS: [(&str, &str, Accepts); 7] = [
    ("no_locks", "false", is_flag),
    ("accumulate_ordering", "rar,raw,war,waw", is_ordering),
    ("accumulate_ops", "same_op_no_op", |value| matches!(value, "same_op" | "same_op_no_op")),
    ("mpi_accumulate_granularity", "0", |value| value.parse::<u64>().is_ok()),
    ("same_size", "false", is_flag),
    ("same_disp_unit", "false", is_flag),
    (NONCONTIGUOUS, "false", is_flag),
];

fn is_flag(value: &str) -> bool {
    matches!(value, "true" | "false")
}

fn is_ordering(value: &str) -> bool {
    value == "none" || value.split(',').all(|order| matches!(order.trim(), "rar" | "raw" | "war" | "waw"))
}

pub fn set_info(_: &Process, window: &Window, info: Option<&Info>) -> Result {
    for (key, _, accepts) in HINTS {
        let value = info.and_then(|info| info.get(key)).map(|value| value.trim().to_ascii_lowercase());
        if let Some(value) = value.filter(|value| accepts(value)) {
            window.hints.set(key, value);
        }
    }
    Ok(())
}

pub fn get_info(mpi: &Process, window: &Window) -> Result<Handle<Info>> {
    let info = Info::default();
    for (key, default, _) in HINTS {
        info.set(key, window.hints.get(key).as_deref().unwrap_or(default));
    }
    info.set("mpi_memory_alloc_kinds", MEMORY_KINDS);
    mpi.insert(info)
}
