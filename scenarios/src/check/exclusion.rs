//! Part of `place`: where tasks may not run, recounted from the failures.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::Setup;
use wavetank_engine::history::{AttemptRef, Claim, Failure};
use wavetank_engine::ids::{VertexId, WorkerId};
use wavetank_sim::Time;

#[derive(Default)]
pub(super) struct Exclusions {
    /// Of the vertices that are at work.
    failures: BTreeMap<VertexId, BTreeMap<WorkerId, Vec<AttemptRef>>>,
    /// How many tasks of completed vertices have failed on each worker, and until when it is excluded for that.
    records: BTreeMap<WorkerId, (u32, Time)>,
}

fn distinct_tasks(failures: &[AttemptRef]) -> u32 {
    failures.iter().map(|who| who.task).collect::<BTreeSet<_>>().len() as u32
}

impl Exclusions {
    pub fn observe(&mut self, claim: &Claim, now: Time, Setup { graph, settings, .. }: &Setup) {
        match *claim {
            Claim::TaskFailed { failure: Failure::Fetch(_) | Failure::WorkerLost, .. } => {}
            Claim::TaskFailed { who, counted: true, .. } => {
                self.failures.entry(graph.vertex_id(who.task)).or_default().entry(who.worker).or_default().push(who)
            }
            Claim::VertexCompleted { vertex } => {
                for (worker, failures) in self.failures.remove(&vertex).unwrap_or_default() {
                    let record = self.records.entry(worker).or_default();
                    record.0 += distinct_tasks(&failures);
                    if record.0 >= settings.exclusion.failed_tasks_per_worker {
                        *record = (0, now + settings.exclusion.timeout);
                    }
                }
            }
            Claim::JobSubmitted { job } | Claim::JobEnding { job, .. } => {
                let forgotten = graph.jobs[job].needs.iter().filter_map(|vertex| self.failures.remove(vertex));
                // Another job may have kept the driver's count alive, so these workers' records are no longer known.
                forgotten.flatten().for_each(|(worker, _)| _ = self.records.remove(&worker));
            }
            Claim::WorkerAdded { worker, .. } => {
                self.failures.values_mut().for_each(|failures| _ = failures.remove(&worker));
                self.records.remove(&worker);
            }
            _ => {}
        }
    }

    /// For whom the attempt's worker or host is excluded, if it is.
    pub fn bar(
        &self,
        who: AttemptRef,
        now: Time,
        Setup { graph, cluster, settings, .. }: &Setup,
    ) -> Option<&'static str> {
        let (limits, of_vertex) = (&settings.exclusion, self.failures.get(&graph.vertex_id(who.task)));
        let on = |worker: WorkerId| of_vertex.and_then(|failures| failures.get(&worker)).map_or(&[][..], Vec::as_slice);
        let own_failures = |worker| on(worker).iter().filter(|failed| failed.task == who.task).count() as u32;
        let host = cluster.hosts.get(cluster.workers[who.worker].host.index());
        let neighbours = || host.into_iter().flat_map(|host| host.workers.iter().copied());
        let is_out = |is_excluded: &dyn Fn(WorkerId) -> bool| {
            is_excluded(who.worker)
                || neighbours().filter(|&worker| is_excluded(worker)).count() as u32 >= limits.failed_workers_per_host
        };
        if own_failures(who.worker) >= limits.task_attempts_per_worker
            || neighbours().map(own_failures).sum::<u32>() >= limits.task_attempts_per_host
        {
            Some("its task")
        } else if is_out(&|worker| distinct_tasks(on(worker)) >= limits.failed_tasks_per_worker) {
            Some("its vertex")
        } else {
            is_out(&|worker| self.records.get(&worker).is_some_and(|record| now < record.1)).then_some("every job")
        }
    }
}
