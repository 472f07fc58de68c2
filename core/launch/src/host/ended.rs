//! The ids of jobs that have ended. A root numbers its jobs in order, so any number of them make a few runs.

use std::collections::BTreeMap;

/// Each run's last id, by its first.
#[derive(Default)]
pub struct Ended(BTreeMap<u32, u32>);

impl Ended {
    fn start_of_run_with(&self, job: u32) -> Option<u32> {
        self.0.range(..=job).next_back().filter(|(_, last)| **last >= job).map(|(&first, _)| first)
    }

    pub fn contains(&self, job: u32) -> bool {
        self.start_of_run_with(job).is_some()
    }

    pub fn insert(&mut self, job: u32) {
        if !self.contains(job) {
            let first = job.checked_sub(1).and_then(|before| self.start_of_run_with(before));
            let last = job.checked_add(1).and_then(|after| self.0.remove(&after));
            self.0.insert(first.unwrap_or(job), last.unwrap_or(job));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_share_a_run_in_whatever_order_they_end() {
        let mut ended = Ended::default();
        [3, 5, 0, 4, 2, 4, 8].into_iter().for_each(|job| ended.insert(job));
        assert_eq!(ended.0, [(0, 0), (2, 5), (8, 8)].into());
        assert!((0..10).filter(|&job| ended.contains(job)).eq([0, 2, 3, 4, 5, 8]));
    }
}
