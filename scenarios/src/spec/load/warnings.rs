//! Options that are valid, and yet do not do what whoever typed them is likely to mean.

use wavetank_engine::settings::Restart;

use super::Overrides;
use crate::describe::count;
use crate::spec::format::ClusterSpec;
use crate::spec::scenario::Scenario;

impl Overrides {
    /// A warning for each. `unsized_cluster` is the cluster before `--workers`, `--slots` and `--scale`.
    pub(super) fn surprises(&self, unsized_cluster: &ClusterSpec, scenario: &Scenario) -> Vec<String> {
        let Scenario { cluster, engine, jobs, .. } = scenario;
        let sets = |key: &str| self.set.iter().any(|assignment| assignment.trim().to_lowercase().starts_with(key));
        let is_levelled = self.workers.or(self.slots).is_some();
        let has_one_pool = !jobs.is_empty() && jobs.iter().all(|job| job.pool == jobs[0].pool);
        let sets_retries = sets("engine.max_task_failures") || sets("engine.max_stage_attempts");
        let warnings = [
            (
                sets("cluster.workers=") && !cluster.groups.is_empty() && !is_levelled,
                "`cluster.workers` counts only the workers outside the groups. Use --workers to replace them all.",
            ),
            (
                sets("cluster.autoscale") && is_levelled,
                "--workers and --slots make a fixed cluster, so `cluster.autoscale` does not scale it. Use --scale.",
            ),
            (
                sets("engine.job_order") && engine.job_order.is("fair") && has_one_pool,
                "All jobs are in one pool, and inside a pool the first job goes first, as in Spark. Give each a `pool`.",
            ),
            (
                sets_retries && engine.restart != (Restart::PerTask {}),
                "`max_task_failures` and `max_stage_attempts` apply only under `restart = \"per-task\"`.",
            ),
        ];
        let fixed = warnings.into_iter().filter(|&(applies, _)| applies).map(|(_, warning)| warning.into());
        fixed.chain(self.rounding(unsized_cluster, cluster).filter(|_| !is_levelled)).collect()
    }

    fn rounding(&self, before: &ClusterSpec, after: &ClusterSpec) -> Option<String> {
        let (factor, before, after) = (self.scale?, before.most_workers(), after.most_workers());
        let is_far_off = (f64::from(after) / (f64::from(before) * factor) - 1.0).abs() > 0.05;
        is_far_off
            .then(|| format!("Workers are whole, so --scale {factor} makes {} of {before}.", count(after, "worker")))
    }
}
