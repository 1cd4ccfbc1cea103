//! `live`: after healing, progress comes within the configured timeouts plus the longest task. Launches stay within
//! the limits on [retries](super::retries) and [restarts](super::restarts), and checkpoints keep their
//! [pace](super::pace).

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::Setup;
use wavetank_engine::history::{Claim, Failure};
use wavetank_engine::ids::{IdVec, TaskId, VertexId};
use wavetank_engine::settings::Restart;
use wavetank_sim::{Config, Time};

use super::pace::Pace;
use super::restarts::Restarts;
use super::retries::Retries;
use super::{Check, World};
use crate::describe::{self, some_of};
use crate::history::event::{Event, What};
use crate::history::state::Stage;

const MOST_FUTILE_CHECKPOINTS: usize = 1000;

pub(crate) struct Live {
    /// Every timeout and back-off that may follow one upon another.
    patience: Time,
    /// Nothing need happen before the last job's time has come.
    last_start: Time,
    longest_task: Time,

    progress: Time,
    /// Rises with each turn of the fault plan. A task's success is progress once in each era.
    era: u32,
    finished_in: IdVec<TaskId, u32>,
    /// How far each part of a stream's source has been read in this era.
    read: BTreeMap<(VertexId, u32), u64>,
    /// Work under way puts the deadline off, but only for so many attempts in a row that bring no progress.
    futile_attempts: usize,
    futile_checkpoints: usize,
    busy_until_frozen: Option<Time>,
    last_failure: Option<(TaskId, Failure)>,

    retries: Retries,
    restarts: Restarts,
    pace: Pace,
}

impl Live {
    pub fn new(Setup { graph, settings, cluster, .. }: &Setup, config: &Config) -> Live {
        let hop = config.network.latency.high() + config.network.cross_rack_latency;
        let to_notice_loss = settings.heartbeat_timeout + settings.heartbeat_interval * 2;
        let to_fail_fetch =
            (config.network.timeout + settings.fetch_retry_wait + hop * 4) * (settings.fetch_retries + 1);
        let longest_back_off = graph.jobs.iter().map(|job| job.restart(&settings.restart).longest_delay()).max();
        let to_resubmit = settings.resubmit_delay + longest_back_off.unwrap_or_default() + settings.locality_wait * 3;
        let to_give_up =
            settings.slot_timeout.max(settings.exclusion.unschedulable_timeout) + settings.heartbeat_interval * 2;
        let to_get_through =
            settings.resend_after * 4 + config.store.timeout + config.store.latency.high() * 2 + hop * 20;
        let longest_gap = graph.jobs.iter().map(|job| job.gap).max().unwrap_or_default();
        let longest_lag = graph.vertices.iter().map(|vertex| vertex.cost.lag).max().unwrap_or_default();
        // Each request doubles, so this many reach the largest cluster.
        let to_grow = cluster.autoscale.map_or(Time::ZERO, |autoscale| {
            (autoscale.backlog_timeout + autoscale.startup + settings.heartbeat_interval) * 20
        });
        Live {
            patience: to_notice_loss
                + to_fail_fetch
                + to_resubmit
                + to_give_up
                + to_get_through
                + longest_gap
                + longest_lag
                + to_grow
                + Time::from_secs(2),
            last_start: graph.jobs.iter().map(|job| job.at).max().unwrap_or_default(),
            longest_task: Time::ZERO,
            progress: Time::ZERO,
            era: 1,
            finished_in: graph.per_task(|| 0),
            read: BTreeMap::new(),
            futile_attempts: 0,
            futile_checkpoints: 0,
            busy_until_frozen: None,
            last_failure: None,
            retries: Retries::default(),
            restarts: Restarts::default(),
            pace: Pace::default(),
        }
    }

    /// When the run counts as stalled, unless there is progress first.
    pub fn deadline(&self, busy_until: Time) -> Time {
        self.progress.max(self.last_start).max(self.busy_until_frozen.unwrap_or(busy_until))
            + self.longest_task
            + self.patience
    }

    /// Says what the first unfinished job is waiting for.
    pub fn describe_stall(&self, world: &World) -> String {
        let (graph, past) = (&world.setup.graph, world.past);
        let (job, _) = past
            .jobs
            .entries()
            .filter(|(_, job)| job.ended.is_none())
            .min_by_key(|(_, job)| job.submitted.is_none())
            .expect("a job has stalled");
        let stalled = format!(
            "job {} has made no progress for {}",
            graph.jobs[job].name,
            describe::time(world.sim.now() - self.progress)
        );
        if let (Some((task, failure)), true) =
            (&self.last_failure, self.busy_until_frozen.is_some() || self.futile_attempts > 3)
        {
            let (task, failure) = (graph.task_name(*task), describe::failure(failure, graph));
            return format!(
                "{stalled}, over {} attempts; {task} fails again and again: {failure}",
                self.futile_attempts
            );
        }
        let running: BTreeSet<TaskId> = past
            .open_attempts()
            .filter(|attempt| attempt.stage == Stage::Running)
            .map(|attempt| attempt.who.task)
            .collect();
        let is_unfinished = |&task: &TaskId| {
            self.finished_in[task] == 0 || (graph.writes_files(graph.vertex(task)) && past.outputs[task].is_none())
        };
        let state = |task: TaskId| {
            let mut producers = graph.vertex(task).inputs.iter().flat_map(|&edge| graph.producers(edge, task));
            let (name, awaited) =
                (graph.task_name(task), producers.find(is_unfinished).map(|producer| graph.task_name(producer)));
            match (running.contains(&task), awaited) {
                (true, Some(producer)) => format!("{name} holds a slot and waits for {producer}"),
                (true, None) => format!("{name} is running"),
                (false, Some(producer)) => format!("{name} waits for {producer}"),
                (false, None) => format!("{name} is not launched"),
            }
        };
        let mut unfinished: Vec<TaskId> = graph.tasks_of(job).filter(is_unfinished).collect();
        // One task of each vertex tells more than all tasks of the first.
        unfinished.sort_by_key(|&task| (!running.contains(&task), graph.index(task)));
        format!("{stalled}: {}", some_of(unfinished.into_iter().take(100).map(state)))
    }

    fn note_progress(&mut self, now: Time) {
        (self.progress, self.futile_attempts, self.busy_until_frozen) = (now, 0, None);
        self.futile_checkpoints = 0;
    }
}

impl Check for Live {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        let restart = &world.setup.settings.restart;
        match &event.what {
            What::Turn(_) | What::Claim(Claim::TermBegan { .. }) => {
                self.era += 1;
                self.read.clear();
                self.note_progress(event.at);
            }
            _ if event.ends_term() => (self.retries, self.restarts) = Default::default(),
            &What::Claim(Claim::RecordsRead { who, part, to, .. }) => {
                let furthest = self.read.entry((world.setup.graph.vertex_id(who.task), part)).or_default();
                if to > *furthest {
                    *furthest = to;
                    self.note_progress(event.at);
                }
            }
            // A stream that waits for a late record is busy until then, and its checkpoints add nothing to that.
            What::Claim(Claim::CheckpointTriggered { .. }) => {
                self.futile_checkpoints += 1;
                if self.futile_checkpoints > MOST_FUTILE_CHECKPOINTS {
                    self.busy_until_frozen.get_or_insert(world.sim.busy_until());
                }
            }
            What::Claim(Claim::JobSubmitted { .. } | Claim::JobEnded { .. }) => self.note_progress(event.at),
            What::Claim(Claim::WorkerAdded { incarnation, .. }) if incarnation.0 == 0 => self.note_progress(event.at),
            What::Claim(Claim::TaskFinished { who, .. })
                if std::mem::replace(&mut self.finished_in[who.task], self.era) < self.era =>
            {
                self.note_progress(event.at)
            }
            // It brings the job nearer to its end, if only by failing. Strategies that forget failures never end it.
            What::Claim(Claim::TaskFailed { counted: true, .. })
                if !matches!(
                    restart,
                    Restart::FailureRate { .. } | Restart::Exponential { .. } | Restart::IfCheckpointed {}
                ) =>
            {
                self.note_progress(event.at);
            }
            What::Claim(Claim::TaskFailed { who, failure, .. }) => {
                self.last_failure = Some((who.task, failure.clone()))
            }
            What::Claim(Claim::TaskStarted { work, .. }) => {
                self.longest_task = self.longest_task.max(*work);
                self.futile_attempts += 1;
                if self.futile_attempts > 50 + 4 * world.setup.graph.task_count() {
                    self.busy_until_frozen.get_or_insert(world.sim.busy_until());
                }
            }
            _ => {}
        }
        self.pace.observe(event, world)?;
        event.claim().map_or(Ok(()), |claim| match restart {
            Restart::PerTask {} => self.retries.observe(claim, world),
            _ => self.restarts.observe(claim, world),
        })
    }
}
