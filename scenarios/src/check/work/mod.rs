//! The `work` check: a finished task runs again only if its output is gone, or if it lies in a [restart
//! set](restart_set) that the check works out from all the failures and losses of the run. Each failure also gets the
//! [failover] that the settings call for.

mod failover;
mod restart_set;

use std::collections::BTreeSet;

use failover::FailoverRules;
use restart_set::may_restart;
use wavetank_engine::Setup;
use wavetank_engine::history::{AttemptRef, Claim, Loss};
use wavetank_engine::ids::{IdVec, TaskId, VertexId};

use super::interface::{Check, Verdict};
use super::world::World;
use crate::check::assumptions::regions;
use crate::history::Event;
use crate::history::leftovers::kept_vertices;

#[derive(Clone, Copy, Default)]
struct TaskRecord {
    /// It has finished, and its output has not gone since.
    has_valid_output: bool,
    has_finished: bool,
    /// It has failed, yielded its slot or lost an output, so it may have caused a restart.
    is_cause: bool,
    /// At some time a reader would have found no output.
    was_absent: bool,
}

pub(super) struct WorkCheck {
    tasks: IdVec<TaskId, TaskRecord>,
    /// Launches of tasks that had finished and still had their output.
    reruns: Vec<AttemptRef>,
    has_lost_worker: bool,
    kept: BTreeSet<VertexId>,
    failover: FailoverRules,
}

impl WorkCheck {
    pub fn new(setup: &Setup) -> WorkCheck {
        WorkCheck {
            tasks: setup.graph.per_task(TaskRecord::default),
            reruns: Vec::new(),
            has_lost_worker: false,
            kept: kept_vertices(&setup.graph),
            failover: FailoverRules::default(),
        }
    }
}

impl Check for WorkCheck {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        let graph = &world.setup.graph;
        if event.ends_term() {
            if let Verdict::Broken(message) = self.finish(world) {
                return Err(message);
            }
            // A new driver knows of no output.
            *self = WorkCheck::new(world.setup);
            for task in self.tasks.iter_mut() {
                task.was_absent = true;
            }
        }
        match event.claim() {
            Some(&Claim::TaskFinished { who, .. }) => {
                self.tasks[who.task].has_valid_output = true;
                self.tasks[who.task].has_finished = true;
            }
            Some(&Claim::TaskLaunched { who, .. }) if self.tasks[who.task].has_valid_output => {
                self.tasks[who.task].has_valid_output = false;
                self.reruns.push(who);
            }
            Some(Claim::TaskFailed { who, .. } | Claim::TaskFenced { who } | Claim::TaskYielded { who }) => {
                self.tasks[who.task].is_cause = true
            }
            Some(&Claim::OutputLost { who, cause: Loss::Released })
                if self.kept.contains(&graph.vertex_id(who.task)) =>
            {
                return Err(format!(
                    "the persistent output of {} is freed, though no job releases it",
                    world.name(who)
                ));
            }
            Some(&Claim::OutputLost { who, cause }) => {
                let record = &mut self.tasks[who.task];
                record.has_valid_output &= cause == Loss::Reset;
                record.is_cause |= !matches!(cause, Loss::Reset | Loss::Released);
                record.was_absent = true;
            }
            Some(Claim::WorkerLost { .. }) => self.has_lost_worker = true,
            Some(&Claim::JobEnding { job, .. }) => {
                for task in graph.tasks_of(job) {
                    self.tasks[task].was_absent |= !self.tasks[task].has_finished;
                }
            }
            _ => {}
        }
        event.claim().map_or(Ok(()), |claim| self.failover.observe(claim, world))
    }

    fn finish(&mut self, world: &World) -> Verdict {
        let failover = &world.setup.settings.failover;
        if self.reruns.is_empty() {
            return Verdict::Held;
        }
        if !["lineage", "region", "full"].iter().any(|name| failover.is(name)) {
            return Verdict::Skipped(format!("only the failover strategy `{failover}` knows its restart sets"));
        }
        let may_have_lost_slot = |task| self.has_lost_worker && regions::may_wait_in_reserved_slot(world.setup, task);
        let is_cause = |task: TaskId| self.tasks[task].is_cause || may_have_lost_slot(task);
        let may_restart = may_restart(world.setup, is_cause, |task| self.tasks[task].was_absent);
        match self.reruns.iter().find(|who| !may_restart[who.task]) {
            Some(&who) => Verdict::Broken(format!(
                "{} repeats a finished task whose output is sound and that no restart set holds",
                world.name(who)
            )),
            None => Verdict::Held,
        }
    }
}
