//! What user code knows of the attempt that runs it.

use std::collections::BTreeMap;

use serde::Serialize;
use smallvec::SmallVec;
use wavetank_sim::{Stream, Time};

use super::error::TaskError;
use crate::ids::AttemptId;
use crate::probe::Probe;

/// What one attempt did, and where its time went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TaskMetrics {
    pub records_read: u64,
    pub records_written: u64,
    pub bytes_fetched: u64,
    pub bytes_written: u64,
    /// Waiting for input.
    pub fetch_time: Time,
    pub compute_time: Time,
    /// Writing, and waiting for a slow consumer.
    pub write_time: Time,
    pub commit_time: Time,
}

type Callback = Box<dyn FnOnce(&TaskContext) -> Result<(), TaskError>>;

/// What is the same for every attempt of a task.
pub(crate) struct Assignment<'a> {
    pub vertex: &'a str,
    pub key: u64,
    pub partition: u32,
    pub parallelism: u32,
    /// The vertex's, and then the job's.
    pub config: [&'a BTreeMap<String, String>; 2],
    pub seed: u64,
}

/// What an [`Operator`](super::Operator) knows of the attempt that runs it.
pub struct TaskContext<'a> {
    task: Assignment<'a>,
    pub(crate) attempt: AttemptId,
    /// How often the task was launched before.
    pub(crate) earlier_attempts: u32,
    pub(crate) is_local: bool,
    pub(crate) input: usize,
    pub(crate) metrics: TaskMetrics,
    pub(crate) callbacks: SmallVec<[Callback; 1]>,
    pub(crate) probes: Vec<Probe>,
}

impl<'a> TaskContext<'a> {
    pub(crate) fn new(task: Assignment<'a>) -> TaskContext<'a> {
        let (attempt, metrics, callbacks, probes) = Default::default();
        TaskContext { task, attempt, earlier_attempts: 0, is_local: false, input: 0, metrics, callbacks, probes }
    }

    /// The name of the vertex, which Spark calls the stage.
    pub fn vertex(&self) -> &'a str {
        self.task.vertex
    }

    pub fn partition(&self) -> u32 {
        self.task.partition
    }

    pub fn parallelism(&self) -> u32 {
        self.task.parallelism
    }

    /// Unique in the run.
    pub fn attempt_id(&self) -> AttemptId {
        self.attempt
    }

    /// 0 for the task's first attempt, and one more for each after it.
    pub fn attempt_number(&self) -> u32 {
        self.earlier_attempts
    }

    /// Whether the task runs beside the driver.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    /// The incoming edge of the record in hand, counted in the order the edges were declared.
    pub fn input(&self) -> usize {
        self.input
    }

    pub fn metrics(&self) -> &TaskMetrics {
        &self.metrics
    }

    /// A value from the vertex's `config`, or else from the job's `properties`.
    pub fn config(&self, key: &str) -> Option<&'a str> {
        self.task.config.iter().find_map(|table| table.get(key)).map(String::as_str)
    }

    /// Draws that are the same for every attempt of the task.
    pub fn task_random(&self, purpose: &str) -> Stream {
        Stream::new(self.task.seed, purpose, (self.task.key, self.partition()))
    }

    /// Draws that differ from one attempt to the next.
    pub fn attempt_random(&self, purpose: &str) -> Stream {
        Stream::new(self.task.seed, purpose, (self.task.key, self.partition(), self.earlier_attempts))
    }

    /// Runs `callback` once when the attempt ends, whether it succeeds, fails or is killed. Callbacks run in the
    /// order they were registered. One that fails does not stop the rest, but it fails the attempt.
    pub fn on_completion(&mut self, callback: impl FnOnce(&TaskContext) -> Result<(), TaskError> + 'static) {
        self.callbacks.push(Box::new(callback));
    }

    /// Marks a rare path, for exploration to count.
    pub fn probe(&mut self, name: &'static str) {
        self.probes.push(Probe::of_plug_in(name));
    }

    /// Returns the first error.
    pub(crate) fn run_callbacks(&mut self) -> Result<(), TaskError> {
        std::mem::take(&mut self.callbacks).into_iter().map(|callback| callback(self)).fold(Ok(()), Result::and)
    }
}
