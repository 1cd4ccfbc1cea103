//! What is redone after a failure. Whatever a strategy names, the driver adds the producers of lost inputs and
//! whatever read indeterminate output, so no strategy can make a result wrong.

use std::collections::BTreeSet;

use crate::graph::{Pattern, Regions, Workload};
use crate::ids::TaskId;

/// What a strategy may look at.
#[non_exhaustive]
pub struct Recovery<'a> {
    pub graph: &'a Workload,
    pub regions: &'a Regions,
}

impl<'a> Recovery<'a> {
    #[doc(hidden)]
    pub fn new(graph: &'a Workload, regions: &'a Regions) -> Recovery<'a> {
        Recovery { graph, regions }
    }

    /// The leaders of the regions to redo: the failed task's, those that the strategy names, and those that made a
    /// lost output which any of them reads.
    #[doc(hidden)]
    pub fn restart_set(
        &self,
        strategy: &dyn Failover,
        failed: TaskId,
        is_lost: impl Fn(TaskId) -> bool,
    ) -> BTreeSet<TaskId> {
        let Recovery { graph, regions } = *self;
        let mut leaders = BTreeSet::new();
        // All consumers of an all-to-all edge have the same producers, so such an edge is followed only once.
        let mut crossed = BTreeSet::new();
        let mut causes = vec![failed];
        while !causes.is_empty() {
            let named = strategy.also_redo(self, &causes);
            let mut added: Vec<TaskId> = causes.drain(..).chain(named).map(|task| regions.leader(task)).collect();
            added.retain(|&leader| leaders.insert(leader));
            for &task in added.iter().flat_map(|&leader| regions.of(leader)) {
                for edge in graph.blocking(&graph.vertex(task).inputs) {
                    if graph.edges[edge].pattern == Pattern::Pointwise || crossed.insert(edge) {
                        causes.extend(graph.producers(edge, task).filter(|&producer| is_lost(producer)));
                    }
                }
            }
        }
        leaders
    }
}

/// Decides what is redone after a failure.
///
/// The unit is the pipelined region, and the region of the failed task is always redone. Whatever a strategy names, the
/// driver adds the producers of lost inputs and the tasks that read indeterminate output, so no strategy can make a
/// result wrong. Whether the job may restart at all, and after what delay, is the setting `restart`.
///
/// ```
/// # use wavetank_engine::ids::TaskId;
/// # use wavetank_engine::policy::{Failover, Recovery};
/// /// Redoes every task of a failed task's vertex.
/// #[derive(Clone)]
/// struct WholeVertex;
///
/// impl Failover for WholeVertex {
///     fn also_redo(&self, recovery: &Recovery, failed: &[TaskId]) -> Vec<TaskId> {
///         failed.iter().flat_map(|&task| recovery.graph.vertex(task).tasks()).collect()
///     }
/// }
/// ```
pub trait Failover {
    /// Tasks whose regions are redone along with those of `failed`, which failed or lost their output. Regions that
    /// have not started are left as they are.
    ///
    /// One failure can bring several calls: if a region that is redone needs an output that is lost, the strategy is
    /// asked about its producer too. So the answer must depend on the arguments alone.
    fn also_redo(&self, recovery: &Recovery, failed: &[TaskId]) -> Vec<TaskId>;

    /// Whether the running attempts of the regions to redo are killed. If false, the attempts of a region of one task
    /// go on as zombies, and their success may still count.
    fn kills_running(&self) -> bool {
        true
    }

    /// Whether records that a task has returned to the driver can be taken back. If they cannot, and the task would now
    /// yield others, the job fails.
    fn revokes_results(&self) -> bool {
        true
    }
}

/// Spark's way: redo only what is missing.
#[derive(Clone)]
pub struct Lineage;

impl Failover for Lineage {
    fn also_redo(&self, _: &Recovery, _: &[TaskId]) -> Vec<TaskId> {
        Vec::new()
    }

    fn kills_running(&self) -> bool {
        false
    }

    fn revokes_results(&self) -> bool {
        false
    }
}

/// Flink's way: redo every region downstream, without asking whether the output is determinate.
#[derive(Clone)]
pub struct RegionFailover;

impl Failover for RegionFailover {
    fn also_redo(&self, Recovery { graph, regions }: &Recovery, failed: &[TaskId]) -> Vec<TaskId> {
        let mut leaders = BTreeSet::new();
        // All producers of an all-to-all edge have the same consumers, so such an edge is followed only once.
        let mut crossed = BTreeSet::new();
        let mut open = failed.to_vec();
        while let Some(next) = open.pop() {
            if !leaders.insert(regions.leader(next)) {
                continue;
            }
            for &task in regions.of(next) {
                for edge in graph.blocking(&graph.vertex(task).outputs) {
                    let in_job = graph.vertices[graph.edges[edge].to].job == graph.vertex(task).job;
                    if in_job && (graph.edges[edge].pattern == Pattern::Pointwise || crossed.insert(edge)) {
                        open.extend(graph.consumers(edge, task));
                    }
                }
            }
        }
        leaders.into_iter().collect()
    }
}

/// Redo the whole job.
#[derive(Clone)]
pub struct Full;

impl Failover for Full {
    fn also_redo(&self, Recovery { graph, .. }: &Recovery, failed: &[TaskId]) -> Vec<TaskId> {
        let jobs: BTreeSet<_> = failed.iter().map(|&task| graph.vertex(task).job).collect();
        jobs.into_iter().flat_map(|job| graph.tasks_of(job)).collect()
    }
}
