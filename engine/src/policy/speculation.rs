//! Which slow tasks get a second attempt while the first still runs.

use serde::Deserialize;
use wavetank_sim::Time;

use crate::ids::{TaskId, WorkerId};

/// A task with exactly one running attempt.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunningTask {
    pub task: TaskId,
    pub worker: WorkerId,
    /// The time since the attempt was launched.
    pub elapsed: Time,
    /// As of its worker's last heartbeat, if the policy wants it.
    pub progress: Option<Progress>,
}

/// How far an attempt had come when its worker last said.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// From 0 to 1.
    pub share: f64,
    /// How long after its launch the driver heard so.
    pub after: Time,
}

/// How far one task set has got.
#[non_exhaustive]
pub struct SetProgress<'a> {
    /// How many tasks the set has, finished or not.
    pub tasks: usize,
    /// How long each successful attempt took, ascending.
    pub durations: &'a [Time],
    /// The running tasks that can be copied.
    pub running: &'a [RunningTask],
    /// How many speculative attempts run in the whole cluster.
    pub copies: usize,
    /// How many slots the whole cluster has, free or not.
    pub slots: usize,
}

/// Decides which running tasks get a second attempt.
///
/// Every `speculation_interval`, the driver calls [`stragglers`](Self::stragglers) for each task set that has tasks
/// which can be copied. Tasks of a stream, tasks that pull splits and tasks that share a pipelined region with others
/// cannot. A copy waits for a free slot behind the pending tasks of its set, and the first attempt to succeed counts.
///
/// ```
/// # use wavetank_engine::ids::TaskId;
/// # use wavetank_engine::policy::{SetProgress, Speculation};
/// # use wavetank_sim::Time;
/// /// Copies every task that has run for more than a minute.
/// #[derive(Clone)]
/// struct AfterAMinute;
///
/// impl Speculation for AfterAMinute {
///     fn stragglers(&mut self, set: &SetProgress) -> Vec<TaskId> {
///         let slow = set.running.iter().filter(|running| running.elapsed > Time::from_secs(60));
///         slow.map(|running| running.task).collect()
///     }
/// }
/// ```
pub trait Speculation {
    /// If false, the driver does not ask, and sets no timer to do so.
    fn is_enabled(&self) -> bool {
        true
    }

    /// If true, workers report each attempt's progress with their heartbeats.
    fn wants_progress(&self) -> bool {
        false
    }

    /// An attempt has succeeded on this worker.
    fn note_success(&mut self, _worker: WorkerId) {}

    /// If false, no speculative copy is placed on this worker.
    fn may_copy_to(&self, _worker: WorkerId) -> bool {
        true
    }

    /// The running tasks to copy, the most urgent first. The answer replaces the last one for this set, so name a task
    /// again for as long as it should be copied. A copy avoids every host on which its task has had an attempt.
    fn stragglers(&mut self, set: &SetProgress) -> Vec<TaskId>;
}

#[derive(Clone)]
pub struct NoSpeculation;

impl Speculation for NoSpeculation {
    fn is_enabled(&self) -> bool {
        false
    }

    fn stragglers(&mut self, _: &SetProgress) -> Vec<TaskId> {
        Vec::new()
    }
}

/// Once `quantile` of the set has succeeded, copies tasks that have run `multiplier` times as long as the median.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SparkSpeculation {
    pub quantile: f64,
    pub multiplier: f64,
    pub min_runtime: Time,
}

impl Default for SparkSpeculation {
    fn default() -> SparkSpeculation {
        SparkSpeculation { quantile: 0.9, multiplier: 3.0, min_runtime: Time::from_millis(100) }
    }
}

impl Speculation for SparkSpeculation {
    fn stragglers(&mut self, set: &SetProgress) -> Vec<TaskId> {
        if set.durations.len() < ((self.quantile * set.tasks as f64) as usize).max(1) {
            return Vec::new();
        }
        let threshold = set.durations[set.durations.len() / 2].scale(self.multiplier).max(self.min_runtime);
        set.running.iter().filter(|running| running.elapsed > threshold).map(|running| running.task).collect()
    }
}
