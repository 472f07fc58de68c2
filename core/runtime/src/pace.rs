//! Which transports a turn polls: all that are cheap to poll, the others while they are in use, and now and then all.

use weft_plugin_api::links::Links;

/// Each has a bit in a word.
pub(crate) const MOST_LINKS: usize = u64::BITS as usize;
/// A transport counts as idle once it has been unused for between this many turns and twice as many.
const TURNS_TO_REST: u32 = 2000;

pub(crate) struct Pace {
    /// The links to poll, beside those that [`Links::used`] names.
    awake: u64,
    /// An idle link is left out of this many turns in a row.
    interval: u32,
    until_sweep: u32,
    until_rest: u32,
}

impl Pace {
    pub fn new(interval: u32) -> Self {
        Self { awake: 0, interval, until_sweep: 0, until_rest: 0 }
    }

    /// A bit for each link to poll in this turn, and perhaps some bits past the last link.
    #[inline(always)]
    pub fn due(&mut self, links: &mut Links) -> u64 {
        let Some(left) = self.until_sweep.checked_sub(1) else { return self.sweep(links) };
        self.until_sweep = left;
        self.awake | links.used
    }

    #[inline(never)]
    fn sweep(&mut self, links: &mut Links) -> u64 {
        self.until_sweep = self.interval;
        self.until_rest = self.until_rest.checked_sub(self.interval.saturating_add(1)).unwrap_or_else(|| {
            let cheap = links.links.iter().enumerate().filter(|(_, link)| !link.limits.costly_poll);
            self.awake = cheap.fold(std::mem::take(&mut links.used), |awake, (index, _)| awake | 1 << index);
            TURNS_TO_REST
        });
        u64::MAX
    }

    /// Makes the next turn poll every link.
    #[inline]
    pub fn hasten(&mut self) {
        self.until_sweep = 0;
    }
}
