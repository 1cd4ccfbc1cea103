//! Means with their intervals, and paired differences corrected for how many there are.

use std::ops::Range;

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::analysis::forecast::quantile;

/// A difference is significant if its adjusted p-value is below this.
pub const SIGNIFICANCE: f64 = 0.05;

/// The mean and the spread of a sample.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    pub count: usize,
    pub mean: f64,
    /// The standard deviation. It and Student's interval for the mean need at least two values.
    pub deviation: Option<f64>,
    pub interval: Option<Range<f64>>,
    /// The 5th, 25th, 50th, 75th and 95th percentiles.
    pub percentiles: [f64; 5],
}

impl Summary {
    /// Returns `None` if there are no values.
    pub fn of(values: &[f64]) -> Option<Summary> {
        Summary::at_level(values, SIGNIFICANCE)
    }

    fn at_level(values: &[f64], significance: f64) -> Option<Summary> {
        let (count, mut sorted) = (values.len() as f64, values.to_vec());
        sorted.sort_by(f64::total_cmp);
        // The sum is taken around one of the values, so that equal values have exactly that value as their mean, and no
        // spread.
        let shift = *sorted.first()?;
        let mean = shift + values.iter().map(|value| value - shift).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
        let deviation = (count > 1.0).then(|| (squares / (count - 1.0)).sqrt());
        let half_width =
            deviation.map(|deviation| student(count).inverse_cdf(1.0 - significance / 2.0) * deviation / count.sqrt());
        let percentiles = [0.05, 0.25, 0.5, 0.75, 0.95].map(|share| quantile(&sorted, share));
        Some(Summary {
            count: values.len(),
            mean,
            deviation,
            interval: half_width.map(|half_width| mean - half_width..mean + half_width),
            percentiles,
        })
    }
}

fn student(count: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, count - 1.0).expect("there are at least two values")
}

/// How far a cell lies from its baseline, seed by seed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    pub pairs: usize,
    pub mean: f64,
    /// The interval is widened by Bonferroni's rule, so that all intervals of the family hold together at 95%.
    pub interval: Range<f64>,
    /// The two-sided p-value of the paired t-test. `adjusted_p` is that value adjusted by Holm's method.
    pub p: f64,
    pub adjusted_p: f64,
}

impl Difference {
    /// Each list holds the differences of one comparison, pair by pair. One with fewer than two pairs is not made.
    pub fn of_family(family: &[Vec<f64>]) -> Vec<Option<Difference>> {
        let size = family.iter().filter(|differences| differences.len() > 1).count();
        let test = |differences: &Vec<f64>| {
            let Summary { count, mean, deviation, interval, .. } =
                Summary::at_level(differences, SIGNIFICANCE / size.max(1) as f64)?;
            let error = deviation? / (count as f64).sqrt();
            let p =
                if error > 0.0 { 2.0 * student(count as f64).sf((mean / error).abs()) } else { f64::from(mean == 0.0) };
            Some(Difference { pairs: count, mean, interval: interval?, p, adjusted_p: p })
        };
        let mut tests: Vec<Option<Difference>> = family.iter().map(test).collect();
        let mut ranked: Vec<&mut Difference> = tests.iter_mut().flatten().collect();
        ranked.sort_by(|one, other| one.p.total_cmp(&other.p));
        let mut floor = 0.0_f64;
        for (rank, test) in ranked.into_iter().enumerate() {
            floor = floor.max(test.p * (size - rank) as f64).min(1.0);
            test.adjusted_p = floor;
        }
        tests
    }

    pub fn is_significant(&self) -> bool {
        self.adjusted_p < SIGNIFICANCE
    }
}
