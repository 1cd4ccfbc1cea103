//! What a run leaves for its caller.

use std::collections::BTreeMap;

use wavetank_engine::history::JobOutcome;
use wavetank_engine::{Probe, Record};
use wavetank_sim::Time;

use super::{Counts, StreamMetrics, Usage};
use crate::check::Verdict;
use crate::history::event::Strike;
use crate::history::output::Output;
use crate::spec::format::Outcome;

/// The results and the verdict of one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    pub seed: u64,
    /// A hash of the history. Kinds of event and probes that the engine gained after release 0.1.0 are left out.
    pub digest: u64,
    /// When the last job ended.
    pub virtual_time: Time,
    /// The length of the history.
    pub events: u64,
    pub jobs: Vec<JobResult>,
    pub counts: Counts,
    pub usage: Usage,
    /// How often each probe was reached, for those that were.
    pub probes: BTreeMap<Probe, u64>,
    pub strikes: Vec<(Time, Strike)>,
    /// The faults that never fired, by their place in the scenario.
    pub unfired: Vec<usize>,
    pub checks: Vec<(&'static str, Verdict)>,
    /// Broken checks in the order they broke, then unmet expectations under the name `expect`.
    pub violations: Vec<Violation>,
    /// The event budget was spent.
    pub is_inconclusive: bool,
    /// How much of that budget the run took.
    pub(crate) steps: u64,
}

impl Run {
    /// Whether every check and every expectation held. A job may still have failed, for a good reason.
    pub fn passed(&self) -> bool {
        self.violations.is_empty() && !self.is_inconclusive
    }

    /// The first thing that keeps it from passing.
    pub(crate) fn flaw(&self) -> Option<Violation> {
        let inconclusive =
            || Violation::at_end(Violation::INCONCLUSIVE, "the run spent its event budget, `max_events`");
        self.violations.first().cloned().or_else(|| self.is_inconclusive.then(inconclusive))
    }

    /// From the start of the first job to the end of the last.
    pub fn span(&self) -> Time {
        self.virtual_time - self.jobs.iter().filter_map(|job| job.start).min().unwrap_or_default()
    }

    pub fn probe(&self, name: &str) -> u64 {
        self.probes.iter().find(|(probe, _)| probe.0 == name).map_or(0, |(_, &count)| count)
    }
}

/// A check that was broken, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    pub check: &'static str,
    pub message: String,
    /// Where in the history the check broke, unless that showed only at the end.
    pub event: Option<u64>,
}

impl Violation {
    pub(crate) const INCONCLUSIVE: &str = "inconclusive";
    pub(crate) const DETERMINISM: &str = "determinism";

    pub(crate) fn at_end(check: &'static str, message: impl Into<String>) -> Violation {
        Violation { check, message: message.into(), event: None }
    }
}

/// How a job ended, and what it yielded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobResult {
    pub name: String,
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// With the reason, if it failed.
    pub ending: Option<JobOutcome>,
    pub outputs: Vec<Output>,
    /// For a streaming job.
    pub stream: Option<StreamMetrics>,
}

impl JobResult {
    pub fn outcome(&self) -> Outcome {
        match self.ending {
            Some(JobOutcome::Succeeded) => Outcome::Succeeded,
            Some(JobOutcome::Stopped) => Outcome::Stopped,
            Some(JobOutcome::Cancelled) => Outcome::Cancelled,
            Some(_) => Outcome::Failed,
            None => Outcome::Unfinished,
        }
    }

    /// All that readers can see of the job, partition by partition.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.outputs.iter().flat_map(|output| output.records.iter())
    }
}
