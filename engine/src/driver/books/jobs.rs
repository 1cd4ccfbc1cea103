//! Where each job is in its life, and the recovery that it is waiting for.

use std::ops::{Index, IndexMut};

use wavetank_sim::Time;

use super::StreamRecord;
use super::restarts::Restarts;
use crate::graph::Workload;
use crate::history::JobOutcome;
use crate::ids::{IdVec, JobId, TaskId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JobState {
    #[default]
    Future,
    /// Cancelled before its time. It ends as it is submitted, so that the jobs after it keep their order.
    Withdrawn,
    Running,
    Committing,
    Ended,
}

/// Tasks that are held until a delay is over. Failures in the meantime join it. It outlives its job, since other
/// jobs may need the tasks.
pub struct PendingRecovery {
    pub tasks: Vec<TaskId>,
    pub due: Time,
    /// The restart strategy has been asked.
    pub is_charged: bool,
}

#[derive(Default)]
pub struct JobRecord {
    pub state: JobState,
    /// How many jobs were submitted before it.
    pub submitted: u32,
    pub restarts: Restarts,
    pub recovery: Option<PendingRecovery>,
    /// How it will end if its sinks commit.
    pub outcome: Option<JobOutcome>,
    /// From its submission, if it is a stream.
    pub stream: Option<Box<StreamRecord>>,
    /// When the last of the jobs before it ended.
    pub unblocked: Time,
    unfinished_predecessors: usize,
    successors: Vec<JobId>,
}

pub struct Jobs {
    records: IdVec<JobId, JobRecord>,
    submitted: u32,
}

impl Jobs {
    pub fn new(graph: &Workload) -> Jobs {
        let mut records =
            graph.jobs.map(|job| JobRecord { unfinished_predecessors: job.after.len(), ..JobRecord::default() });
        for (id, job) in graph.jobs.entries() {
            job.after.iter().for_each(|&earlier| records[earlier].successors.push(id));
        }
        Jobs { records, submitted: 0 }
    }

    pub fn is_running(&self, job: JobId) -> bool {
        self.records[job].state == JobState::Running
    }

    pub fn start(&mut self, job: JobId) {
        (self.records[job].state, self.records[job].submitted) = (JobState::Running, self.submitted);
        self.submitted += 1;
    }

    /// Returns the jobs that now wait for no other.
    pub fn end(&mut self, job: JobId, at: Time) -> Vec<JobId> {
        self.records[job].state = JobState::Ended;
        let mut successors = std::mem::take(&mut self.records[job].successors);
        successors.retain(|&next| {
            self.records[next].unblocked = self.records[next].unblocked.max(at);
            self.records[next].unfinished_predecessors -= 1;
            self.records[next].unfinished_predecessors == 0
        });
        successors
    }
}

impl Index<JobId> for Jobs {
    type Output = JobRecord;

    fn index(&self, job: JobId) -> &JobRecord {
        &self.records[job]
    }
}

impl IndexMut<JobId> for Jobs {
    fn index_mut(&mut self, job: JobId) -> &mut JobRecord {
        &mut self.records[job]
    }
}
