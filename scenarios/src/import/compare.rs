//! A recorded run beside its replay, and beside a run with something changed.

use std::ops::Range;

use wavetank_sim::Time;

use super::recording::Recording;
use crate::analysis::timeline::{CriticalPath, JobTimes, Timeline};
use crate::check::Violation;
use crate::compile::compile;
use crate::error::Error;
use crate::run::{Counts, Usage};
use crate::spec::Scenario;
use crate::spec::cluster::machines::wrap_input_locations;
use crate::spec::format::{Outcome, RecordedGroups};

/// A log beside its replay, and beside a what-if.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    pub jobs: Vec<String>,
    pub recorded: Figures,
    pub replayed: Figures,
    /// The log with the autoscaler in place of the recorded workers and no other change, if the what-if has it too.
    pub autoscaled: Option<Figures>,
    pub what_if: Option<Figures>,
}

/// One column of a comparison.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Figures {
    /// From the start of the first job to the end of the last.
    pub span: Time,
    /// Each job's outcome, with its span if it started.
    pub jobs: Vec<(Outcome, Option<Range<Time>>)>,
    pub counts: Counts,
    pub usage: Usage,
    pub critical_path: CriticalPath,
    /// How many of its faults never fired, apart from those at a rate.
    pub unfired_faults: usize,
    /// What kept the run from passing.
    pub violation: Option<Violation>,
}

impl Figures {
    /// Returns how much longer this span is than the other, as a share of the other.
    pub fn change_from(&self, other: &Figures) -> Option<f64> {
        (other.span > Time::ZERO).then(|| self.span.as_secs_f64() / other.span.as_secs_f64() - 1.0)
    }

    fn of_run(scenario: &Scenario) -> Result<Figures, Error> {
        let model = compile(scenario)?;
        let mut timeline = Timeline::new(&model.setup);
        let run = model.run(scenario, |event| timeline.observe(event))?;
        Ok(Figures {
            span: run.span(),
            jobs: run
                .jobs
                .iter()
                .map(|job| (job.outcome(), job.start.map(|start| start..job.end.unwrap_or(run.virtual_time))))
                .collect(),
            critical_path: timeline.critical_path(&run),
            violation: run.first_violation(),
            unfired_faults: run.unfired.iter().filter(|&&fault| scenario.faults[fault].rate.is_none()).count(),
            counts: run.counts,
            usage: run.usage,
        })
    }

    fn of_recording(
        Recording { jobs, counts, usage, attempt_times }: &Recording,
        replay: &Scenario,
    ) -> Result<Figures, Error> {
        let times: Vec<_> = jobs
            .iter()
            .map(|job| Some(JobTimes { span: job.time.clone(), is_cut_off: job.outcome != Outcome::Succeeded }))
            .collect();
        Ok(Figures {
            span: jobs.iter().map(|job| job.time.end).max().unwrap_or_default(),
            critical_path: CriticalPath::find(&compile(replay)?.setup.graph, &times, attempt_times.iter().copied()),
            jobs: jobs.iter().map(|job| (job.outcome, Some(job.time.clone()))).collect(),
            counts: counts.clone(),
            usage: Usage { cost: usage.worker_hours * replay.cluster.price, ..*usage },
            unfired_faults: 0,
            violation: None,
        })
    }
}

/// `replay` is the imported scenario without any change.
pub(super) fn compare(
    recording: &Recording,
    mut replay: Scenario,
    what_if: Option<&Scenario>,
) -> Result<Comparison, Error> {
    if let Some(what_if) = what_if {
        replay.seed = what_if.seed;
        replay.cluster.price = what_if.cluster.price;
    }
    let (recorded, replayed) = (Figures::of_recording(recording, &replay)?, Figures::of_run(&replay)?);
    let their_autoscaler = what_if.and_then(|what_if| what_if.cluster.autoscale.as_ref());
    let autoscaled = match (&mut replay.cluster.autoscale, their_autoscaler) {
        (Some(ours), Some(theirs)) if theirs.recorded_groups != Some(RecordedGroups::Replay) => {
            ours.recorded_groups = Some(RecordedGroups::Replace);
            wrap_input_locations(&mut replay);
            Some(Figures::of_run(&replay)?)
        }
        _ => None,
    };
    let jobs = recording.jobs.iter().map(|job| job.name.clone()).collect();
    Ok(Comparison { jobs, recorded, replayed, autoscaled, what_if: what_if.map(Figures::of_run).transpose()? })
}
