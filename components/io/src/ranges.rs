//! A set of numbers as sorted ranges, which forgets them all when there are too many.

use std::ops::Range;

const MOST: usize = 4096;

#[derive(Default)]
pub struct Ranges(Vec<Range<u64>>);

impl Ranges {
    pub fn covers(&self, wanted: &Range<u64>) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end < wanted.end))
            .is_some_and(|range| range.start <= wanted.start)
    }

    pub fn insert(&mut self, new: Range<u64>) {
        if self.0.len() >= MOST {
            self.0.clear();
        }
        let touched = self.0.partition_point(|range| range.end < new.start)
            ..self.0.partition_point(|range| range.start <= new.end);
        let joined =
            self.0[touched.clone()].iter().fold(new, |all, old| all.start.min(old.start)..all.end.max(old.end));
        self.0.splice(touched, [joined]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_touch_are_joined_and_gaps_stay() {
        let mut set = Ranges::default();
        [10..20, 40..50, 0..5, 20..25, 24..40].into_iter().for_each(|range| set.insert(range));
        assert_eq!([10..50, 0..5, 4..11, 49..51].map(|range| set.covers(&range)), [true, true, false, false]);
    }
}
