//! Spark's two limits on failures: those of one task, and those of a vertex's task sets in a row. They hold under the
//! `per-task` restart strategy. The other strategies count the failures of a whole job instead.

use std::collections::BTreeMap;

use crate::environment::Environment;
use crate::history::{Abort, Failure};
use crate::ids::{TaskId, VertexId};
use crate::safeguard::Safeguard;
use crate::settings::Restart;

pub struct FailureCounts<'a> {
    env: &'a Environment<'a>,
    of_task: BTreeMap<TaskId, u32>,
    /// Sets in a row that have had a fetch failure.
    failed_sets: BTreeMap<VertexId, u32>,
}

impl<'a> FailureCounts<'a> {
    pub fn new(env: &'a Environment<'a>) -> FailureCounts<'a> {
        FailureCounts { env, of_task: BTreeMap::new(), failed_sets: BTreeMap::new() }
    }

    pub fn are_in_force(&self) -> bool {
        self.env.settings.restart == Restart::PerTask {}
    }

    /// The error is the reason to fail the jobs that need the task.
    pub fn count_task_failure(&mut self, task: TaskId, failure: &Failure) -> Result<(), Abort> {
        if !self.are_in_force() {
            return Ok(());
        }
        let failures = self.of_task.entry(task).or_default();
        *failures += 1;
        if *failures >= self.env.settings.max_task_failures {
            return Err(Abort::TaskFailures { task, failures: *failures, last: failure.clone() });
        }
        Ok(())
    }

    /// The error is the reason to fail the jobs that need the vertex.
    pub fn count_failed_set(&mut self, vertex: VertexId) -> Result<(), Abort> {
        if !self.are_in_force() {
            return Ok(());
        }
        let sets = self.failed_sets.entry(vertex).or_default();
        *sets += 1;
        if *sets >= self.env.settings.max_stage_attempts && self.env.on(Safeguard::LimitStageAttempts) {
            return Err(Abort::StageAttempts { vertex, sets: *sets });
        }
        Ok(())
    }

    pub fn forget_task_failures(&mut self, task: TaskId) {
        self.of_task.remove(&task);
    }

    pub fn forget_failed_sets(&mut self, vertex: VertexId) {
        self.failed_sets.remove(&vertex);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::testing::*;
    use crate::graph::Exchange;

    #[test]
    fn the_fourth_failure_in_a_row_of_one_task_fails_the_job() {
        let setup = map_reduce(Exchange::Blocking);
        let env = environment(&setup);
        let mut counts = FailureCounts::new(&env);
        assert_eq!(counts.count_task_failure(MAP_0, &Failure::Injected), Ok(()));
        counts.forget_task_failures(MAP_0);
        for task in [MAP_0, MAP_1, MAP_0, MAP_0] {
            assert_eq!(counts.count_task_failure(task, &Failure::Injected), Ok(()));
        }
        let abort = Abort::TaskFailures { task: MAP_0, failures: 4, last: Failure::WorkerLost };
        assert_eq!(counts.count_task_failure(MAP_0, &Failure::WorkerLost), Err(abort));
    }
}
