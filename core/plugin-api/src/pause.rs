//! Pauses of some tens of nanoseconds, for a core that watches a cache line. Each look takes the line from its writer.

use std::sync::LazyLock;
use std::time::Instant;

/// The processor's own pause takes from 1 to 50 nanoseconds, depending on its make.
static NANOS_PER_HINT: LazyLock<f32> = LazyLock::new(|| {
    const HINTS: u32 = 32;
    let attempt = |_| {
        let started = Instant::now();
        Pause(HINTS).take();
        started.elapsed()
    };
    ((0..3).map(attempt).min().unwrap_or_default().as_nanos() as f32 / HINTS as f32).max(1.0)
});

#[derive(Clone, Copy, Debug)]
pub struct Pause(u32);

impl Pause {
    pub fn of_about(nanos: usize) -> Self {
        Self((nanos as f32 / *NANOS_PER_HINT).round() as u32)
    }

    #[inline(always)]
    pub fn take(self) {
        (0..self.0).for_each(|_| std::hint::spin_loop());
    }
}
