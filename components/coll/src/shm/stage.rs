//! Hands out the part of a board that holds data too long for a slot, oldest out first.

use std::collections::VecDeque;

use super::face::LINE;

pub(super) struct Stage {
    len: usize,
    /// Past this, the start is preferred to memory that has left the cache.
    warm: usize,
    /// Where the newest data ends.
    end: usize,
    /// The steps whose data may still be read, each with its start.
    live: VecDeque<(u64, usize)>,
}

impl Stage {
    pub fn new(len: usize, warm: usize) -> Self {
        Self { len, warm, end: 0, live: VecDeque::new() }
    }

    /// Whether it would go back to the start, if it knew that more than `released` steps have been released.
    #[inline]
    pub fn is_leaving_warmth(&self, released: u64) -> bool {
        self.end >= self.warm && self.live.back().is_some_and(|(step, _)| *step >= released)
    }

    /// Finds room, given that everyone has released the steps below `released`. If there is none, it tells how many
    /// steps they must release first. `len` is at most a quarter of the stage, so that one step never blocks the next.
    #[inline]
    pub fn reserve(&mut self, step: u64, len: usize, released: u64) -> Result<usize, u64> {
        while self.live.pop_front_if(|(step, _)| *step < released).is_some() {}
        let (len, oldest) = (len.next_multiple_of(LINE), self.live.front().copied());
        let (room_at_start, limit) = match oldest {
            None => (true, self.len),
            Some((_, start)) if start < self.end => (len <= start, self.len),
            Some((_, start)) => (false, start),
        };
        let start = match self.end + len <= limit {
            true if !room_at_start || self.end < self.warm => self.end,
            _ if room_at_start => 0,
            _ => return Err(oldest.map_or(released, |(step, _)| step + 1)),
        };
        self.end = start + len;
        self.live.push_back((step, start));
        Ok(start)
    }
}

#[cfg(test)]
mod tests {
    use super::Stage;

    #[test]
    fn live_data_never_overlaps_and_a_step_never_waits_for_the_one_before() {
        let (mut stage, mut released, mut random) = (Stage::new(4096, 1024), 0, 1u64);
        let mut given = Vec::<std::ops::Range<usize>>::new();
        for step in 0..5000 {
            random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let len = 1 + (random >> 33) as usize % 1024;
            released = if random >> 61 == 0 { step } else { released };
            let start = loop {
                match stage.reserve(step, len, released) {
                    Ok(start) => break start,
                    Err(needed) => {
                        assert!(released < needed && needed < step);
                        released = needed;
                    }
                }
            };
            assert!(start + len <= 4096);
            assert!(given[released as usize..].iter().all(|live| live.end <= start || start + len <= live.start));
            given.push(start..start + len);
        }
    }
}
