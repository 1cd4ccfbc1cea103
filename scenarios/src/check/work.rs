//! `work`: a finished task runs again only if its output is gone, or it lies in a restart set that this check works out
//! for itself from all the failures and losses of the run. Each failure also gets its due [answer](super::answer).

use std::collections::BTreeSet;

use wavetank_engine::Setup;
use wavetank_engine::graph::Pattern;
use wavetank_engine::history::{AttemptRef, Claim, Loss};
use wavetank_engine::ids::{IdVec, TaskId, VertexId};
use wavetank_engine::settings::Scheduling;

use super::answer::Answers;
use super::leak::kept_vertices;
use super::{Check, Verdict, World};
use crate::history::event::Event;

#[derive(Clone, Copy, Default)]
struct Record {
    /// It has finished, and its output has not gone since.
    is_good: bool,
    has_finished: bool,
    /// It has failed, yielded or lost an output.
    is_cause: bool,
    /// At some time a reader would have found no output.
    was_absent: bool,
}

pub(super) struct Work {
    tasks: IdVec<TaskId, Record>,
    reruns: Vec<AttemptRef>,
    has_lost_worker: bool,
    kept: BTreeSet<VertexId>,
    answers: Answers,
}

impl Work {
    pub fn new(setup: &Setup) -> Work {
        Work {
            tasks: setup.graph.per_task(Record::default),
            reruns: Vec::new(),
            has_lost_worker: false,
            kept: kept_vertices(&setup.graph),
            answers: Answers::default(),
        }
    }

    /// The tasks that may have to run again though nothing has happened to them.
    fn swept_along(&self, Setup { graph, settings, .. }: &Setup) -> IdVec<TaskId, bool> {
        // A task that waits for its launch in a reserved slot leaves no trace when its worker goes.
        let may_be_unheard =
            |task| self.has_lost_worker && settings.scheduling == Scheduling::Lazy && !graph.regions.is_alone(task);
        let mut open: Vec<(TaskId, bool)> = self
            .tasks
            .entries()
            .filter(|&(task, record)| record.is_cause || may_be_unheard(task))
            .map(|(task, _)| (task, false))
            .collect();
        for edge in graph.edges.iter().filter(|edge| graph.vertices[edge.from].job != graph.vertices[edge.to].job) {
            open.extend(
                graph.vertices[edge.from].tasks().filter(|&task| self.tasks[task].was_absent).map(|task| (task, false)),
            );
        }
        let (mut swept, mut seen) = (graph.per_task(|| false), BTreeSet::new());
        // All-to-all edges, regions, vertices and jobs are each gone through once.
        let mut crossed = BTreeSet::new();
        while let Some((task, is_tainted)) = open.pop() {
            if !seen.insert((task, is_tainted)) {
                continue;
            }
            let (vertex, mut sweep) = (graph.vertex(task), Vec::new());
            if !graph.regions.is_alone(task) && crossed.insert(("region", graph.regions.leader(task).0)) {
                sweep.extend(graph.regions.of(task).iter().map(|&mate| (mate, false)));
            }
            if settings.failover.is("full") && crossed.insert(("job", vertex.job.0)) {
                sweep.extend(graph.tasks_of(vertex.job).map(|task| (task, false)));
            }
            if vertex.is_indeterminate && crossed.insert(("vertex", graph.vertex_id(task).0)) {
                sweep.extend(vertex.tasks().map(|sibling| (sibling, false)));
            }
            let taints = is_tainted || vertex.is_indeterminate;
            for &edge in vertex.outputs.iter().filter(|_| taints || !settings.failover.is("lineage")) {
                if graph.edges[edge].pattern == Pattern::Pointwise
                    || crossed.insert((if taints { "tainted" } else { "down" }, edge.0))
                {
                    sweep.extend(graph.consumers(edge, task).map(|consumer| (consumer, taints)));
                }
            }
            sweep.iter().for_each(|&(task, _)| swept[task] = true);
            open.extend(sweep);
            for &edge in &vertex.inputs {
                if graph.edges[edge].pattern == Pattern::Pointwise || crossed.insert(("up", edge.0)) {
                    open.extend(
                        graph
                            .producers(edge, task)
                            .filter(|&producer| self.tasks[producer].was_absent)
                            .map(|producer| (producer, false)),
                    );
                }
            }
        }
        swept
    }
}

impl Check for Work {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        let graph = &world.setup.graph;
        if event.ends_term() {
            if let Verdict::Broken(message) = self.finish(world) {
                return Err(message);
            }
            // A new driver knows of no output.
            *self = Work::new(world.setup);
            self.tasks.iter_mut().for_each(|task| task.was_absent = true);
        }
        match event.claim() {
            Some(&Claim::TaskFinished { who, .. }) => {
                (self.tasks[who.task].is_good, self.tasks[who.task].has_finished) = (true, true)
            }
            Some(&Claim::TaskLaunched { who, .. }) if std::mem::take(&mut self.tasks[who.task].is_good) => {
                self.reruns.push(who)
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
                record.is_good &= cause == Loss::Reset;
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
        event.claim().map_or(Ok(()), |claim| self.answers.observe(claim, world))
    }

    fn finish(&mut self, world: &World) -> Verdict {
        let failover = &world.setup.settings.failover;
        if self.reruns.is_empty() {
            return Verdict::Held;
        }
        if !["lineage", "region", "full"].iter().any(|name| failover.is(name)) {
            return Verdict::Skipped(format!("only the failover strategy `{failover}` knows its restart sets"));
        }
        let swept = self.swept_along(world.setup);
        match self.reruns.iter().find(|who| !swept[who.task]) {
            Some(&who) => Verdict::Broken(format!(
                "{} repeats a finished task whose output is sound and that no restart set holds",
                world.name(who)
            )),
            None => Verdict::Held,
        }
    }
}
