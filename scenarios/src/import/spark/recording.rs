//! What a log says happened, in the terms in which a run is measured.

use std::ops::Range;

use wavetank_engine::ids::TaskId;
use wavetank_sim::Time;

use super::application::{Application, Vertex};
use super::executors::Fleet;
use super::log::{Attempt, Fate};
use crate::analysis::timeline::Stint;
use crate::run::{Counts, Usage};
use crate::spec::format::Outcome;

/// Times count from the start of the first job. Jobs and tasks are numbered as in the imported scenario.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recording {
    pub jobs: Vec<RecordedJob>,
    /// Only attempts, failures, sets and lost workers are counted.
    pub counts: Counts,
    pub usage: Usage,
    pub(crate) stints: Vec<Stint>,
}

/// A job as the log shows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordedJob {
    pub name: String,
    pub outcome: Outcome,
    /// A job that never ended lasts to the last event of the log.
    pub time: Range<Time>,
}

impl Recording {
    pub(super) fn new(application: &Application, fleet: &Fleet, launch_lags: &[Time]) -> Recording {
        let &Application { start, end, .. } = application;
        let jobs = application.jobs.iter().map(|job| RecordedJob {
            name: job.name(),
            outcome: job.outcome,
            time: job.start - start..job.end - start,
        });
        let (counts, usage, stints) = Default::default();
        let mut recording = Recording { jobs: jobs.collect(), counts, usage, stints };
        for executor in fleet.executors.iter().filter(|executor| executor.slots > 0) {
            recording.usage.add_worker(executor.left.unwrap_or(end) - executor.joined, executor.slots, 0.0);
            recording.counts.lost_workers += u64::from(executor.has_crashed);
        }
        let mut first_task = 0;
        for &index in application.jobs.iter().flat_map(|job| &job.vertices) {
            let vertex = &application.vertices[index];
            recording.counts.task_sets += vertex.submissions.len() as u64;
            for attempts in vertex.tasks() {
                recording.count(attempts, end);
                let task = TaskId(first_task + attempts[0].index);
                recording.stints.extend(
                    (0..attempts.len())
                        .map(|nth| stint(task, &attempts[..=nth], vertex, launch_lags[index], fleet).since(start)),
                );
            }
            first_task += vertex.parallelism;
        }
        recording
    }

    fn count(&mut self, attempts: &[Attempt], end: Time) {
        let useful = attempts.iter().rposition(|attempt| attempt.fate == Fate::Succeeded);
        for (nth, attempt) in attempts.iter().enumerate() {
            let seconds = (attempt.ended.min(end) - attempt.launched).as_secs_f64();
            self.usage.work_seconds += seconds;
            self.usage.wasted_seconds += if useful == Some(nth) { 0.0 } else { seconds };
            self.counts.task_attempts += 1;
            self.counts.task_failures +=
                u64::from(!matches!(attempt.fate, Fate::Running | Fate::Succeeded | Fate::Dropped));
        }
    }
}

/// Of the last of these attempts of one task.
fn stint(task: TaskId, attempts: &[Attempt], vertex: &Vertex, launch_lag: Time, fleet: &Fleet) -> Stint {
    let original = attempts.iter().rposition(|attempt| !attempt.is_speculative).unwrap_or(0);
    let Attempt { launched, executor, .. } = attempts[original];
    let submitted =
        vertex.submissions.iter().copied().rfind(|&at| at <= launched).map_or(launched, |at| at + launch_lag);
    let last_end = attempts[..original].last().map(|before| before.ended).filter(|&end| end <= launched);
    Stint {
        task,
        is_first: original == 0,
        ready: submitted.max(last_end.unwrap_or_default()).min(launched),
        worker_joined: fleet.executors[executor].joined,
        launched,
        ended: attempts[attempts.len() - 1].ended,
    }
}
