//! Turns samples into a row of medians and a ratio, comparing only like with like.

use clap::ValueEnum;

use crate::{implementation::Mpi, plan::Plan};

/// A cache line that takes longer than this, in nanoseconds, crosses between separate caches.
const NEAR_LINE_LIMIT: f64 = 150.0;

/// Weft is behind in a case whose ratio is under this.
pub const BEHIND: f64 = 0.95;

/// Whether the two cores share a cache.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Placement {
    Near,
    Far,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    NotBuilt,
    Crashed,
    Hung,
    WrongData,
}

/// One batch.
#[derive(Clone, Copy)]
pub struct Sample {
    pub microseconds: f64,
    /// Unknown when the cores moved during the batch, or were not probed.
    pub placement: Option<Placement>,
}

impl Sample {
    pub fn new(microseconds: f64, line_before: f64, line_after: f64) -> Self {
        let placement = |line| if line < NEAR_LINE_LIMIT { Placement::Near } else { Placement::Far };
        let steady = line_before > 0.0 && placement(line_before) == placement(line_after);
        Self { microseconds, placement: steady.then(|| placement(line_before)) }
    }
}

/// All that one implementation did in one case.
#[derive(Clone, Default)]
pub struct Measurement {
    pub samples: Vec<Sample>,
    pub failure: Option<Failure>,
}

impl Measurement {
    pub fn failed(failure: Failure) -> Self {
        Self { samples: Vec::new(), failure: Some(failure) }
    }

    /// The times at a placement, or all of them.
    fn times(&self, placement: Option<Placement>) -> Vec<f64> {
        let alike = self.samples.iter().filter(|sample| placement.is_none() || sample.placement == placement);
        alike.map(|sample| sample.microseconds).collect()
    }

    /// The three quartiles at a placement, unless it failed or never ran there.
    pub fn quartiles(&self, placement: Option<Placement>) -> Option<[f64; 3]> {
        let mut times = self.times(placement);
        times.sort_by(f64::total_cmp);
        let last = times.len().checked_sub(1).filter(|_| self.failure.is_none())?;
        Some([times[last / 4], median(times.clone())?, times[last - last / 4]])
    }

    /// Whether it works but has no sample at `placement`.
    pub fn lacks(&self, placement: Option<Placement>) -> bool {
        self.failure.is_none() && self.times(placement).is_empty()
    }
}

/// The placement at which most implementations were seen, and of two such the one with more samples.
pub fn commonest_placement(measurements: &[Measurement]) -> Option<Placement> {
    let support = |placement| {
        let counts = measurements.iter().map(|measurement| measurement.times(Some(placement)).len());
        (counts.clone().filter(|&count| count > 0).count(), counts.sum::<usize>())
    };
    [Placement::Far, Placement::Near].into_iter().filter(|&each| support(each).0 > 0).max_by_key(|&each| support(each))
}

pub struct Cell {
    pub mpi: Mpi,
    pub median: Result<f64, Failure>,
    /// It never ran at the row's placement, so the median is of all its samples.
    pub unlike: bool,
}

pub struct Row {
    pub label: String,
    pub placement: Option<Placement>,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn new(label: String, placement: Option<Placement>, mpis: &[Mpi], measurements: &[Measurement]) -> Self {
        let cell = |(&mpi, measurement): (&Mpi, &Measurement)| {
            let unlike = measurement.lacks(placement);
            let times = measurement.times(placement.filter(|_| !unlike));
            Cell { mpi, median: measurement.failure.map_or_else(|| median(times).ok_or(Failure::Crashed), Err), unlike }
        };
        Self { label, placement, cells: mpis.iter().zip(measurements).map(cell).collect() }
    }

    /// The best peer's time over Weft's.
    pub fn ratio(&self) -> Option<f64> {
        self.lead_of(Mpi::Weft)
    }

    pub fn lead_of(&self, leader: Mpi) -> Option<f64> {
        let best = |is_chosen: &dyn Fn(Mpi) -> bool| {
            let cells = self.cells.iter().filter(|cell| is_chosen(cell.mpi));
            cells.filter_map(|cell| cell.median.ok()).min_by(f64::total_cmp)
        };
        Some(best(&Mpi::is_peer)? / best(&|mpi| mpi == leader)?)
    }

    pub fn weft_failed(&self) -> bool {
        self.cells.iter().any(|cell| cell.mpi == Mpi::Weft && cell.median.is_err())
    }
}

pub struct GroupResult {
    pub plan: Plan,
    pub rows: Vec<Row>,
    pub remarks: Vec<String>,
}

pub fn geometric_mean<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<f64> {
    mean_lead(Mpi::Weft, rows)
}

pub fn mean_lead<'a>(leader: Mpi, rows: impl IntoIterator<Item = &'a Row>) -> Option<f64> {
    let logarithms: Vec<_> = rows.into_iter().filter_map(|row| row.lead_of(leader)).map(f64::ln).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

fn median(mut times: Vec<f64>) -> Option<f64> {
    times.sort_by(f64::total_cmp);
    Some((times.get(times.len() / 2)? + times[(times.len() - 1) / 2]) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(batches: &[(f64, f64)]) -> Measurement {
        Measurement {
            samples: batches.iter().map(|&(time, line)| Sample::new(time, line, line)).collect(),
            failure: None,
        }
    }

    #[test]
    fn luck_with_the_cores_does_not_change_the_ratio() {
        let runs = [measured(&[(1.0, 60.0), (1.0, 60.0), (1.0, 60.0), (4.0, 300.0)]), measured(&[(8.0, 300.0)])];
        let row = Row::new(String::new(), commonest_placement(&runs), &[Mpi::Weft, Mpi::Mpich], &runs);
        assert_eq!((row.placement, row.ratio()), (Some(Placement::Far), Some(2.0)));
    }

    #[test]
    fn a_peer_with_wrong_data_is_not_the_best() {
        let wrong = Measurement { failure: Some(Failure::WrongData), ..measured(&[(1.0, 60.0)]) };
        let runs = [measured(&[(1.0, 60.0), (3.0, 60.0)]), wrong, measured(&[(6.0, 60.0)])];
        assert_eq!(Row::new(String::new(), None, &[Mpi::Weft, Mpi::Ompi, Mpi::Impi], &runs).ratio(), Some(3.0));
    }

    #[test]
    fn a_batch_during_which_the_cores_moved_has_no_placement() {
        assert_eq!(Sample::new(1.0, 60.0, 300.0).placement, None);
    }
}
