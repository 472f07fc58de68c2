//! Finds what a module keeps after it has closed.

use std::fs;

use weft_plugin_api::Result;

const ROUNDS: usize = 40;

/// What is counted, and how much of it the rounds may add in all: the allocator keeps a little for itself.
const RESOURCES: [(&str, usize); 4] =
    [("descriptors", 0), ("threads", 0), ("mappings", 8), ("bytes of heap", 32 << 10)];

fn usage() -> Result<[usize; 4]> {
    // SAFETY: mallinfo2 has no preconditions.
    let heap = unsafe { libc::mallinfo2() };
    Ok([
        fs::read_dir("/proc/self/fd")?.count(),
        fs::read_dir("/proc/self/task")?.count(),
        fs::read_to_string("/proc/self/maps")?.lines().count(),
        heap.uordblks + heap.hblkhd,
    ])
}

/// Repeats `round`, which opens, uses and closes modules. It needs the process to itself.
pub fn check(mut round: impl FnMut() -> Result<()>) -> Result<()> {
    (0..4).try_for_each(|_| round())?;
    let before = usage()?;
    (0..ROUNDS).try_for_each(|_| round())?;
    for ((before, after), (resource, slack)) in before.into_iter().zip(usage()?).zip(RESOURCES) {
        ensure!(after <= before + slack, "{ROUNDS} rounds of opening and closing kept {} {resource}", after - before);
    }
    Ok(())
}
