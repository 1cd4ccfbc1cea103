//! Workers and hosts that are avoided because tasks failed there: by that task, by its vertex, and in time by all.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_sim::Time;

use crate::environment::Environment;
use crate::history::{AttemptRef, Claim};
use crate::ids::{TaskId, VertexId, WorkerId};
use crate::message::Cx;

pub struct Exclusions<'a> {
    env: &'a Environment<'a>,
    attempts: BTreeMap<(TaskId, WorkerId), u32>,
    tasks: BTreeMap<(VertexId, WorkerId), BTreeSet<TaskId>>,
    /// Failed tasks of vertices that went on to complete. Those show that the worker was at fault, and not the code.
    proven: BTreeMap<WorkerId, u32>,
    barred_until: BTreeMap<WorkerId, Time>,
}

impl<'a> Exclusions<'a> {
    pub fn new(env: &'a Environment<'a>) -> Exclusions<'a> {
        let (attempts, tasks, proven, barred_until) = Default::default();
        Exclusions { env, attempts, tasks, proven, barred_until }
    }

    pub fn count_failure(&mut self, AttemptRef { task, worker, .. }: AttemptRef, cx: &mut Cx) {
        let (limits, vertex) = (&self.env.settings.exclusion, self.env.graph.vertex_id(task));
        if limits.enabled {
            *self.attempts.entry((task, worker)).or_default() += 1;
            let failed = self.tasks.entry((vertex, worker)).or_default();
            if failed.insert(task) && failed.len() as u32 == limits.failed_tasks_per_worker {
                cx.record(Claim::WorkerExcluded { worker, vertex: Some(vertex) });
            }
        }
    }

    /// Whether the task may be barred where others of its vertex are not.
    pub fn singles_out(&self, task: TaskId) -> bool {
        self.attempts.range((task, WorkerId(0))..=(task, WorkerId(u32::MAX))).next().is_some()
    }

    pub fn bars(&self, task: TaskId, worker: WorkerId, now: Time) -> bool {
        if self.attempts.is_empty() && self.barred_until.is_empty() {
            return false;
        }
        let (limits, cluster) = (&self.env.settings.exclusion, self.env.cluster);
        let vertex = self.env.graph.vertex_id(task);
        let neighbours = cluster.hosts.get(cluster.workers[worker].host.index()).map_or(&[][..], |host| &host.workers);
        let attempts = |worker: &WorkerId| self.attempts.get(&(task, *worker)).copied().unwrap_or(0);
        let for_vertex = |worker: &WorkerId| {
            self.tasks
                .get(&(vertex, *worker))
                .is_some_and(|failed| failed.len() as u32 >= limits.failed_tasks_per_worker)
        };
        let for_all = |worker: &WorkerId| self.barred_until.get(worker).is_some_and(|&until| now < until);
        let spoils_host = |is_barred: &dyn Fn(&WorkerId) -> bool| {
            is_barred(&worker)
                || neighbours.iter().filter(|worker| is_barred(worker)).count() as u32 >= limits.failed_workers_per_host
        };
        attempts(&worker) >= limits.task_attempts_per_worker
            || neighbours.iter().map(attempts).sum::<u32>() >= limits.task_attempts_per_host
            || spoils_host(&for_vertex)
            || spoils_host(&for_all)
    }

    /// The vertex has completed, so its failures now count against their workers for every job.
    pub fn promote(&mut self, vertex: VertexId, cx: &mut Cx) {
        let limits = &self.env.settings.exclusion;
        for (&(_, worker), failed) in self.tasks.range((vertex, WorkerId(0))..=(vertex, WorkerId(u32::MAX))) {
            let proven = self.proven.entry(worker).or_default();
            *proven += failed.len() as u32;
            if *proven >= limits.failed_tasks_per_worker {
                *proven = 0;
                self.barred_until.insert(worker, cx.now() + limits.timeout);
                cx.record(Claim::WorkerExcluded { worker, vertex: None });
            }
        }
        self.forget_vertex(vertex);
    }

    pub fn forget_vertex(&mut self, vertex: VertexId) {
        let tasks = self.env.graph.vertices[vertex].tasks();
        self.attempts.extract_if((tasks.first(), WorkerId(0))..(tasks.end(), WorkerId(0)), |_, _| true).for_each(drop);
        self.tasks.extract_if((vertex, WorkerId(0))..=(vertex, WorkerId(u32::MAX)), |_, _| true).for_each(drop);
    }

    /// A new incarnation starts with a clean record.
    pub fn forget_worker(&mut self, worker: WorkerId) {
        self.attempts.retain(|key, _| key.1 != worker);
        self.tasks.retain(|key, _| key.1 != worker);
        self.proven.remove(&worker);
        self.barred_until.remove(&worker);
    }
}
