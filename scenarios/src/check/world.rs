//! What a check may look at besides the events.

use wavetank_engine::history::AttemptRef;
use wavetank_engine::ids::JobId;
use wavetank_engine::{Setup, Wire};
use wavetank_sim::{Simulation, Store};

use crate::history::{Output, OutputCollector, ProgressTracker, RunState};

/// What a check may look at besides the events: the run's definition, and the shared store.
///
/// | To find | Use |
/// |---|---|
/// | A task's name, such as `count#2` | `world.setup.graph.task_name(task)` |
/// | A task's vertex, with its `name`, `parallelism` and `job` | `world.setup.graph.vertex(task)` |
/// | A job's name | `world.setup.graph.jobs[job].name` |
/// | A worker's `host` and `slots` | `world.setup.cluster.workers[worker]` |
/// | An engine setting | `world.setup.settings.max_task_failures` |
/// | The job, task and worker that an event is about | `event.subject(world.setup)` |
/// | The objects that a vertex's sink has stored | `world.store().list(&wavetank::operator::output_folder(vertex))` |
/// | The time | `event.at` |
#[non_exhaustive]
pub struct World<'a> {
    /// The jobs, the cluster and the engine's settings. None of them changes during a run.
    pub setup: &'a Setup,
    /// The seed of the run.
    pub seed: u64,
    pub(crate) sim: &'a Simulation<Wire>,
    /// These three have already seen the event that is being judged.
    pub(crate) state: &'a RunState,
    pub(crate) progress: &'a ProgressTracker,
    pub(crate) collector: &'a OutputCollector,
    /// This has not seen the event yet, so it shows what the driver had to decide on.
    pub(crate) schedule: &'a crate::history::schedule::Schedule,
    pub(crate) promises: &'a super::Promises,
    pub(crate) status: RunStatus,
}

/// How far the run has come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RunStatus {
    /// Some jobs have not ended, or the cluster is still cleaning up after them.
    Unfinished,
    /// The run has spent its event budget.
    OutOfEvents,
    /// All jobs have ended, and the cluster has had its time to clean up.
    Finished,
}

impl World<'_> {
    /// Returns the shared store as it is now. It also holds the objects that sinks have staged, and
    /// `wavetank::operator::is_published` tells from an object's key whether readers see it.
    pub fn store(&self) -> &Store {
        self.sim.store()
    }

    /// Returns what readers can see of the job.
    pub(crate) fn outputs(&self, job: JobId) -> Vec<Output> {
        self.collector.outputs(job, &self.setup.graph, self.state, self.store())
    }

    /// Names an attempt for a message.
    pub(crate) fn name(&self, who: AttemptRef) -> String {
        format!("{} (attempt {}, worker {})", self.setup.graph.task_name(who.task), who.attempt.0, who.worker.0)
    }
}
