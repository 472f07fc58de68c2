//! What Weft's figures show from one size of a case to the next: steps down in a sweep, and growth.

use crate::compare::{Measurement, commonest_placement};

/// A step is beyond noise if the larger size's upper quartile is under this share of the smaller's lower quartile.
const CHEAPER: f64 = 0.9;

/// Ten times the objects outgrow the caches, so growth counts as too fast only from this many times the job's.
const FASTER: f64 = 1.5;

/// Weft's measurement of a case at one size.
pub struct Point<'a> {
    pub label: String,
    pub size: usize,
    pub measurement: &'a Measurement,
}

/// The quartiles of both, at one placement of the cores.
fn quartiles(smaller: &Point, larger: &Point) -> Option<([f64; 3], [f64; 3])> {
    let placement = commonest_placement(&[smaller.measurement.clone(), larger.measurement.clone()]);
    Some((smaller.measurement.quartiles(placement)?, larger.measurement.quartiles(placement)?))
}

pub fn step_down(smaller: &Point, larger: &Point) -> Option<String> {
    let ([low, before, _], [_, after, high]) = quartiles(smaller, larger)?;
    let saving = 100.0 * (1.0 - after / before);
    (high < CHEAPER * low).then(|| format!("Step: {} is {saving:.0}% cheaper than {}.", larger.label, smaller.label))
}

pub fn growth(smaller: &Point, larger: &Point) -> Option<String> {
    let ([_, before, _], [_, after, _]) = quartiles(smaller, larger)?;
    let (job, cost) = (larger.size as f64 / smaller.size as f64, after / before);
    let verdict = if cost > FASTER * job { ": **faster than the job**" } else { "" };
    Some(format!("From {} to {}, Weft's figure grows {cost:.1}x{verdict}.", smaller.label, larger.size))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::Sample;

    type Remark = fn(&Point, &Point) -> Option<String>;

    /// Each side is some times, and that of a cache line around them.
    fn remark(kind: Remark, smaller: (&[f64], f64), larger: (&[f64], f64)) -> Option<String> {
        let measured = |(times, line): (&[f64], f64)| Measurement {
            samples: times.iter().map(|&time| Sample::new(time, line, line)).collect(),
            failure: None,
        };
        let (smaller, larger) = (measured(smaller), measured(larger));
        let point = |size, measurement| Point { label: format!("a {size}"), size, measurement };
        kind(&point(10, &smaller), &point(100, &larger))
    }

    #[test]
    fn a_step_down_is_flagged_unless_noise_or_the_cores_explain_it() {
        let step = |smaller, larger| remark(step_down, smaller, larger);
        assert_eq!(step((&[2.0], 60.0), (&[1.0], 60.0)).unwrap(), "Step: a 100 is 50% cheaper than a 10.");
        assert_eq!(step((&[1.0, 1.0, 2.0, 3.0, 3.0], 60.0), (&[1.0], 60.0)), None);
        assert_eq!(step((&[2.0], 300.0), (&[1.0], 60.0)), None);
    }

    #[test]
    fn growth_is_flagged_when_it_outruns_the_job() {
        let flagged = |after| remark(growth, (&[1.0], 0.0), (&[after], 0.0)).unwrap().contains("faster");
        assert_eq!([10.0, 100.0].map(flagged), [false, true]);
    }
}
