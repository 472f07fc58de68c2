//! How many ranks this host can run at once.

/// The processors that this process may use, or fewer under a CPU quota.
pub fn usable() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}
