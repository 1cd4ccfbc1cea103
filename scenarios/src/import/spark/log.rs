//! What is kept of a log: a few numbers for each executor, job, stage and attempt. Times are since 1970.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use wavetank_sim::Time;

use super::conf::Conf;
use super::events::{Event, ExecutorChange, JobStart, StageInfo, Task};
use crate::spec::format::Outcome;

const MOST_ATTEMPTS: usize = 20_000_000;
const MOST_EXECUTORS: usize = 100_000;
const MOST_STAGES_OR_JOBS: usize = 2_000_000;
/// What Spark and its vendors say when they give up an executor that is not needed.
const REASONS_TO_RELEASE: [&str; 4] = ["killed by driver", "kill request", "downsize", "idle"];

#[derive(Default)]
pub(super) struct Log {
    pub version: Option<String>,
    pub conf: Conf,
    pub executors: Vec<Executor>,
    pub jobs: BTreeMap<u32, Job>,
    pub stages: BTreeMap<u32, Stage>,
    pub unknown_events: u64,
    /// The latest of all times seen so far.
    pub latest: Time,
    executor_numbers: BTreeMap<String, usize>,
    /// For each attempt that has not ended, by stage and task id: its position among the stage's attempts.
    running: BTreeMap<(u32, u64), usize>,
    attempts: usize,
}

#[derive(Default)]
pub(super) struct Executor {
    pub host: String,
    /// It is unknown if the executor's arrival is not in the log.
    pub cores: Option<u32>,
    pub added: Option<Time>,
    pub removed: Option<Time>,
    pub was_released: bool,
    pub first_launch: Option<Time>,
    pub last_end: Time,
}

pub(super) struct Job {
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub outcome: Outcome,
    pub stages: Vec<u32>,
    pub pool: Option<String>,
}

#[derive(Default)]
pub(super) struct Stage {
    pub name: String,
    pub tasks: u32,
    /// They are unknown before Spark 1.4.
    pub parents: Option<Vec<u32>>,
    /// The RDD that it ends in.
    pub rdd: Option<u32>,
    pub writes_shuffle: bool,
    pub is_indeterminate: bool,
    /// What Spark calls stage attempts, by their number.
    pub sets: BTreeMap<u32, Set>,
    /// How many jobs that list the stage may still need it.
    listings: u32,
    pub attempts: Vec<Attempt>,
}

pub(super) struct Set {
    pub tasks: u32,
    pub submitted: Option<Time>,
}

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub set: u32,
    /// Its place in its set, and later in its vertex.
    pub index: u32,
    pub partition: Option<u32>,
    pub executor: usize,
    pub launched: Time,
    /// It means nothing while the attempt is running.
    pub ended: Time,
    pub deserialising: Time,
    /// What a replay charges for it.
    pub cost: Time,
    pub state: AttemptState,
    pub is_remote: bool,
    pub is_speculative: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AttemptState {
    Running,
    Succeeded,
    /// It counts towards the limit on task failures.
    Failed,
    /// It was killed, or denied its commit.
    Dropped,
    LostExecutor {
        is_counted: bool,
    },
    CouldNotFetch {
        from: Option<usize>,
    },
}

impl Attempt {
    pub fn duration(&self) -> Time {
        self.ended - self.launched
    }
}

impl Stage {
    /// Returns when the stage's first set was submitted, or failing that when its first task was launched.
    pub fn submitted(&self) -> Option<Time> {
        self.sets
            .values()
            .filter_map(|set| set.submitted)
            .chain(self.attempts.first().map(|first| first.launched))
            .min()
    }
}

impl Log {
    /// Takes in one event. The error says why the log cannot be used.
    pub fn add(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::LogStart(start) => self.version = Some(start.version),
            Event::Environment(environment) => self.conf = Conf::new(environment.properties),
            Event::ExecutorAdded(ExecutorChange { at, id, info, .. }) => {
                let number = self.executor(&id);
                let executor = &mut self.executors[number];
                executor.added = Some(at);
                (executor.host, executor.cores) = info.map(|info| (info.host, Some(info.cores))).unwrap_or_default();
            }
            Event::ExecutorRemoved(ExecutorChange { at, id, reason, .. }) => {
                let number = self.executor(&id);
                let reason = reason.unwrap_or_default().to_lowercase();
                self.executors[number].removed.get_or_insert(at);
                self.executors[number].was_released |= REASONS_TO_RELEASE.iter().any(|words| reason.contains(words));
            }
            Event::JobStart(JobStart { id, .. }) if self.jobs.contains_key(&id) => {
                return Err(format!("job {id} starts a second time, so the file holds more than one application"));
            }
            Event::JobStart(start) => self.start_job(start),
            Event::JobEnd(end) => {
                self.note_time(end.at);
                if let Some(job) = self.jobs.get_mut(&end.id) {
                    job.end = end.at.or(Some(self.latest));
                    job.outcome = if end.result.name == "JobSucceeded" { Outcome::Succeeded } else { Outcome::Failed };
                    self.forget_bypassed_stages(end.id);
                }
            }
            Event::StageSubmitted(change) | Event::StageCompleted(change) => {
                let StageInfo { set, tasks, submitted, completed, .. } = change.info;
                self.note_time(submitted.max(completed));
                let set = self.declare(change.info).sets.entry(set).or_insert(Set { tasks, submitted });
                set.submitted = set.submitted.or(submitted);
            }
            Event::Task(task) => self.add_attempt(&task),
            Event::Ignored => {}
            Event::Unknown => self.unknown_events += 1,
        }
        let sizes = [
            (self.attempts, MOST_ATTEMPTS, "task attempts"),
            (self.executors.len(), MOST_EXECUTORS, "executors"),
            (self.stages.len().max(self.jobs.len()), MOST_STAGES_OR_JOBS, "stages or jobs"),
        ];
        match sizes.into_iter().find(|(size, limit, _)| size > limit) {
            Some((_, limit, what)) => Err(format!("the log has more than the limit of {limit} {what}")),
            None => Ok(()),
        }
    }

    fn note_time(&mut self, time: Option<Time>) {
        self.latest = self.latest.max(time.unwrap_or_default());
    }

    fn executor(&mut self, id: &str) -> usize {
        self.executor_numbers.get(id).copied().unwrap_or_else(|| {
            self.executor_numbers.insert(id.into(), self.executors.len());
            self.executors.push(Executor::default());
            self.executors.len() - 1
        })
    }

    fn start_job(&mut self, JobStart { id, at, mut stage_ids, stages, properties }: JobStart) {
        self.note_time(at);
        stage_ids.extend(stages.iter().map(|stage| stage.id));
        stage_ids.sort_unstable();
        stage_ids.dedup();
        for stage in stages {
            self.declare(stage);
        }
        for &stage in &stage_ids {
            self.stages.entry(stage).or_default().listings += 1;
        }
        let pool = properties.and_then(|properties| properties.pool);
        self.jobs.insert(id, Job { start: at, end: None, outcome: Outcome::Unfinished, stages: stage_ids, pool });
    }

    /// A job lists its whole lineage. Of the stages that it skipped, only those that it read matter, so an iterative
    /// application would otherwise take memory with the square of its jobs.
    fn forget_bypassed_stages(&mut self, job: u32) {
        let Some(Job { stages: listed, outcome: Outcome::Succeeded, .. }) = self.jobs.get_mut(&job) else { return };
        let ran =
            listed.iter().filter_map(|id| Some((id, self.stages.get(id).filter(|stage| stage.submitted().is_some())?)));
        let needed: BTreeSet<u32> =
            ran.flat_map(|(id, stage)| stage.parents.iter().flatten().chain([id])).copied().collect();
        for id in listed.extract_if(.., |id| !needed.contains(id)) {
            if let Entry::Occupied(mut stage) = self.stages.entry(id) {
                stage.get_mut().listings -= 1;
                if stage.get().listings == 0 {
                    stage.remove();
                }
            }
        }
        listed.shrink_to_fit();
    }

    fn declare(&mut self, info: StageInfo) -> &mut Stage {
        let stage = self.stages.entry(info.id).or_default();
        if let Some(last) = info.rdds.iter().max_by_key(|rdd| rdd.id) {
            stage.rdd = Some(last.id);
            stage.is_indeterminate = last.determinism == "INDETERMINATE";
        }
        if stage.name.is_empty() {
            stage.name = info.name.chars().take(80).collect();
        }
        stage.tasks = stage.tasks.max(info.tasks);
        stage.parents = stage.parents.take().or(info.parents);
        stage
    }

    fn add_attempt(&mut self, task: &Task) {
        let Task { info, reason, .. } = task;
        let state = match reason.as_ref().map(|reason| (&*reason.name, reason)) {
            None => AttemptState::Running,
            // It repeats the end of an attempt that had succeeded.
            Some(("Resubmitted", _)) => return,
            Some(("Success", _)) => AttemptState::Succeeded,
            Some(("TaskKilled" | "TaskCommitDenied", _)) => AttemptState::Dropped,
            Some(("ExecutorLostFailure", reason)) => {
                AttemptState::LostExecutor { is_counted: reason.is_caused_by_app != Some(false) }
            }
            Some(("FetchFailed", reason)) => AttemptState::CouldNotFetch {
                from: reason.server.as_ref().and_then(|server| self.executor_numbers.get(&server.executor).copied()),
            },
            Some(_) => AttemptState::Failed,
        };
        let attempt = Attempt {
            set: task.set.try_into().unwrap_or(0),
            index: info.index,
            partition: info.partition.and_then(|partition| partition.try_into().ok()),
            executor: self.executor(&info.executor),
            launched: info.launched,
            ended: info.launched.max(info.finished.unwrap_or_default()),
            deserialising: task.metrics.as_ref().and_then(|metrics| metrics.deserialising).unwrap_or_default(),
            cost: Time::ZERO,
            state,
            is_remote: matches!(&*info.locality, "RACK_LOCAL" | "ANY"),
            is_speculative: info.is_speculative,
        };
        self.note_time(Some(attempt.ended));
        let executor = &mut self.executors[attempt.executor];
        executor.first_launch = Some(executor.first_launch.map_or(info.launched, |first| first.min(info.launched)));
        executor.last_end = executor.last_end.max(attempt.ended);
        if executor.host.is_empty() {
            executor.host = info.host.to_string();
        }
        let stage = self.stages.entry(task.stage).or_default();
        stage.writes_shuffle |= task.kind == "ShuffleMapTask";
        let position = match self.running.remove(&(task.stage, info.id)) {
            Some(position) => {
                stage.attempts[position] = Attempt { set: stage.attempts[position].set, ..attempt };
                position
            }
            None => {
                self.attempts += 1;
                stage.attempts.push(attempt);
                stage.attempts.len() - 1
            }
        };
        if state == AttemptState::Running {
            self.running.insert((task.stage, info.id), position);
        }
    }
}
