//! The figures that an experiment can ask of each run.

use super::observer::Observed;
use crate::analysis::forecast::quantile;
use crate::run::Counts;

/// What a metric is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Unit {
    #[strum(to_string = "ms")]
    Milliseconds,
    Hours,
    /// A fraction from 0 to 1.
    Share,
    Ratio,
    Bytes,
    /// The currency of the workers' prices.
    Money,
    Count,
}

/// A number that is taken from each run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Metric {
    pub name: &'static str,
    pub unit: Unit,
    /// It returns `None` if the run has no such figure. A count needs no function of its own.
    measure: Option<fn(&Observed) -> Option<f64>>,
}

const fn metric(name: &'static str, unit: Unit, measure: fn(&Observed) -> Option<f64>) -> Metric {
    Metric { name, unit, measure: Some(measure) }
}

const METRICS: [Metric; 14] = [
    metric("makespan", Unit::Milliseconds, |observed| Some(observed.run.span().as_millis_f64())),
    metric("latency_mean", Unit::Milliseconds, |observed| mean(latencies(observed))),
    metric("latency_p50", Unit::Milliseconds, |observed| latency(observed, 0.5)),
    metric("latency_p95", Unit::Milliseconds, |observed| latency(observed, 0.95)),
    metric("latency_p99", Unit::Milliseconds, |observed| latency(observed, 0.99)),
    metric("slowdown", Unit::Ratio, |observed| mean(observed.measured_jobs().filter_map(|job| job.slowdown).collect())),
    metric("locality", Unit::Share, |observed| share(observed.on_host, observed.reads)),
    metric("rack_locality", Unit::Share, |observed| share(observed.in_rack, observed.reads)),
    metric("utilisation", Unit::Share, |observed| {
        Some(observed.busy_slot_seconds / observed.run.usage.slot_seconds).filter(|share| share.is_finite())
    }),
    metric("wasted_work", Unit::Milliseconds, |observed| Some(observed.run.usage.wasted_seconds * 1000.0)),
    metric("recovery_time", Unit::Milliseconds, |observed| Some(observed.in_recovery.as_millis_f64())),
    metric("bytes_shuffled", Unit::Bytes, |observed| Some(observed.bytes_fetched)),
    metric("cost", Unit::Money, |observed| Some(observed.run.usage.cost)),
    metric("worker_hours", Unit::Hours, |observed| Some(observed.run.usage.worker_hours)),
];

impl Metric {
    pub fn all() -> impl Iterator<Item = Metric> {
        METRICS.into_iter().chain(Counts::default().entries().map(|(name, _)| Metric {
            name,
            unit: Unit::Count,
            measure: None,
        }))
    }

    pub fn find(name: &str) -> Option<Metric> {
        Metric::all().find(|metric| metric.name.eq_ignore_ascii_case(name.trim()))
    }

    pub(super) fn measure(&self, observed: &Observed) -> Option<f64> {
        match self.measure {
            Some(measure) => measure(observed),
            None => observed.run.counts.entries().find(|(name, _)| *name == self.name).map(|(_, count)| count as f64),
        }
    }
}

fn latencies(observed: &Observed) -> Vec<f64> {
    observed.measured_jobs().filter_map(|job| job.latency_ms).collect()
}

fn latency(observed: &Observed, share: f64) -> Option<f64> {
    let mut latencies = latencies(observed);
    latencies.sort_by(f64::total_cmp);
    (!latencies.is_empty()).then(|| quantile(&latencies, share))
}

fn mean(values: Vec<f64>) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
