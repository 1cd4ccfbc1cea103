//! What follows from a scenario's graph without running it: wiring, regions, slots and restart sets.

use std::collections::BTreeSet;

use wavetank_engine::ids::TaskId;
use wavetank_engine::policy::{Failover, Recovery, RegionFailover};

use crate::compile::Model;
use crate::error::Error;

impl Model {
    /// A task by its name, such as `split#0`.
    pub fn task(&self, name: &str) -> Result<TaskId, Error> {
        self.names.task(name, None, &self.setup.graph).map_err(|message| Error::new(name, message))
    }

    /// The tasks that restart when `failed` fails while the blocking outputs of `lost` are gone, if all have started.
    /// This is by the scenario's failover strategy if it names one, and otherwise by region.
    pub fn restart_set(&self, failed: TaskId, lost: &[TaskId]) -> BTreeSet<TaskId> {
        let (graph, own) = (&self.setup.graph, (self.failover)());
        let strategy: &dyn Failover = if self.states_failover { own.as_ref() } else { &RegionFailover };
        let leaders = Recovery::new(graph, &graph.regions).restart_set(strategy, failed, |task| lost.contains(&task));
        leaders.into_iter().flat_map(|leader| graph.regions.of(leader)).copied().collect()
    }
}
