//! Part of `work`: a failure is answered by no more than it needs, and by no less than the failover strategy says.

use std::collections::BTreeMap;

use wavetank_engine::history::{AttemptRef, Claim};
use wavetank_engine::ids::{AttemptId, JobId, TaskId};

use super::World;

#[derive(Default)]
pub(super) struct Answers {
    /// For a task with a speculative copy: its set, and how many of its attempts there have not failed.
    twins: BTreeMap<TaskId, (u32, u32)>,
    latest_attempt: Option<AttemptId>,
    /// For each job that has had a full failover: the failure, and the latest attempt that it swept away.
    swept: BTreeMap<JobId, (AttemptRef, Option<AttemptId>)>,
}

impl Answers {
    pub fn observe(&mut self, claim: &Claim, world: &World) -> Result<(), String> {
        self.observe_full_failover(claim, world)?;
        self.observe_twins(claim, world)
    }

    fn observe_full_failover(&mut self, claim: &Claim, world: &World) -> Result<(), String> {
        let graph = &world.setup.graph;
        match *claim {
            Claim::TaskLaunched { who, .. } => self.latest_attempt = self.latest_attempt.max(Some(who.attempt)),
            Claim::TaskFailed { who, counted: true, .. }
                if world.setup.settings.failover.is("full") && !world.past.speculated.contains(&who.task) =>
            {
                let job = graph.vertex(who.task).job;
                if world.past.jobs[job].is_running {
                    self.swept.insert(job, (who, self.latest_attempt));
                }
            }
            // A task with a sink is spared if its records are out for good.
            Claim::TaskFinished { who, .. }
                if !self.swept.is_empty()
                    && let vertex = graph.vertex(who.task)
                    && let Some(&(failed, latest)) = self.swept.get(&vertex.job)
                    && Some(who.attempt) <= latest
                    && vertex.sink.is_none()
                    && world.past.jobs[vertex.job].is_running =>
            {
                return Err(format!("{} outlives the full failover after {}", world.name(who), world.name(failed)));
            }
            _ => {}
        }
        Ok(())
    }

    fn observe_twins(&mut self, claim: &Claim, world: &World) -> Result<(), String> {
        match *claim {
            Claim::TaskLaunched { who, set, speculative: true, .. } => _ = self.twins.insert(who.task, (set, 2)),
            _ if self.twins.is_empty() => {}
            Claim::TaskLaunched { who, set, .. }
                if self.twins.remove(&who.task).is_some_and(|(theirs, left)| theirs == set && left > 0) =>
            {
                return Err(format!("{} is launched though its task's twin may yet succeed", world.name(who)));
            }
            Claim::TaskFailed { who, .. } => {
                _ = self.twins.entry(who.task).and_modify(|(_, left)| *left = left.saturating_sub(1))
            }
            Claim::TaskFinished { who, .. } | Claim::TaskFenced { who } | Claim::TaskKilled { who } => {
                self.twins.remove(&who.task);
            }
            _ => {}
        }
        Ok(())
    }
}
