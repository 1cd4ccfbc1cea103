//! Commit locks: which attempt of each task may commit its output.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::Tasks;
use crate::ids::{AttemptId, TaskId};

#[derive(Default)]
pub struct Commits {
    holders: BTreeMap<TaskId, AttemptId>,
    /// Tasks of which some attempt may have committed.
    granted: BTreeSet<TaskId>,
    /// An attempt that was denied fails, so a request of its that is still under way must not take the lock.
    denied: BTreeSet<AttemptId>,
}

impl Commits {
    pub fn holder(&self, task: TaskId) -> Option<AttemptId> {
        self.holders.get(&task).copied()
    }

    pub fn was_granted(&self, task: TaskId) -> bool {
        self.granted.contains(&task)
    }

    pub fn was_denied(&self, attempt: AttemptId) -> bool {
        self.denied.contains(&attempt)
    }

    pub fn grant(&mut self, task: TaskId, attempt: AttemptId) {
        self.holders.insert(task, attempt);
        self.granted.insert(task);
    }

    /// Returns whether this is the attempt's first denial.
    pub fn deny(&mut self, attempt: AttemptId) -> bool {
        self.denied.insert(attempt)
    }

    pub fn unlock(&mut self, task: TaskId) {
        self.holders.remove(&task);
    }

    pub fn unlock_all(&mut self, tasks: Tasks) {
        self.holders.extract_if(tasks.first()..tasks.end(), |_, _| true).for_each(drop);
    }

    /// Whatever the task has committed no longer counts.
    pub fn forget(&mut self, task: TaskId) {
        self.unlock(task);
        self.granted.remove(&task);
    }
}
