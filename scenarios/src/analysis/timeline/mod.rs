//! When and where each attempt of a run took place, gathered from its history.

mod critical;

use std::collections::BTreeMap;

use wavetank_engine::Setup;
use wavetank_engine::graph::Pattern;
use wavetank_engine::history::{AttemptRef, Claim, Failure, JobOutcome, Locality};
use wavetank_engine::ids::{AttemptId, IdVec, TaskId, VertexId, WorkerId};
use wavetank_engine::operator::TaskMetrics;
use wavetank_sim::{Fact, Time};

use crate::history::{Event, EventBody};
use crate::run::{JobResult, Run};

/// The earlier name of [`AttemptOutcome`].
pub use self::AttemptOutcome as Fate;
/// The earlier name of [`PathSegment`].
pub use critical::PathSegment as Leg;
/// The earlier name of [`TimeSpent`].
pub use critical::TimeSpent as Spent;
pub(crate) use critical::{AttemptTimes, JobTimes};
pub use critical::{CriticalPath, PathSegment, TimeSpent};

/// One run of a task on a worker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    pub who: AttemptRef,
    pub slot: u32,
    pub locality: Locality,
    pub is_speculative: bool,
    /// Where in the history it was launched.
    pub event: usize,
    pub launched: Time,
    /// When it left its slot, or else when the driver gave it up.
    pub ended: Option<Time>,
    pub fate: AttemptOutcome,
    /// An attempt that dies with its worker reports none.
    pub metrics: Option<Box<TaskMetrics>>,
    times: AttemptTimes,
}

/// What became of an attempt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AttemptOutcome {
    Succeeded,
    /// It succeeded, but its task had to run again or its success was refused.
    Redone,
    Failed(Failure),
    Killed,
    /// The run ended first.
    Open,
}

#[derive(Clone, Copy, Default)]
struct TaskTimes {
    latest: Option<AttemptId>,
    winner: Option<AttemptId>,
    /// When an attempt last ended, or its output was lost.
    last_change: Time,
}

#[derive(Default)]
struct WorkerTimes {
    /// When it last joined.
    joined: Time,
    running: Vec<AttemptId>,
}

#[derive(Default)]
struct VertexTimes {
    /// When its latest set was submitted.
    submitted: Time,
    last_task_finished: Time,
}

/// The attempts of a run. Pass each event of the run to [`observe`](Self::observe), in order.
pub struct Timeline<'a> {
    setup: &'a Setup,
    events: usize,
    attempts: BTreeMap<AttemptId, Attempt>,
    workers: IdVec<WorkerId, WorkerTimes>,
    vertices: IdVec<VertexId, VertexTimes>,
    tasks: IdVec<TaskId, TaskTimes>,
}

impl<'a> Timeline<'a> {
    pub fn new(setup: &'a Setup) -> Timeline<'a> {
        let Setup { graph, cluster, .. } = setup;
        Timeline {
            setup,
            events: 0,
            attempts: BTreeMap::new(),
            workers: cluster.workers.map(|_| Default::default()),
            vertices: graph.vertices.map(|_| Default::default()),
            tasks: graph.per_task(TaskTimes::default),
        }
    }

    pub fn observe(&mut self, event: &Event) {
        match (&event.what, event.worker(self.setup)) {
            (EventBody::Claim(claim), _) => self.observe_claim(claim, event.at),
            (EventBody::Fact(Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. }), Some(worker)) => {
                for id in std::mem::take(&mut self.workers[worker].running) {
                    let attempt = self.attempt(id);
                    attempt.ended = Some(event.at);
                    attempt.fate = AttemptOutcome::Failed(Failure::WorkerLost);
                }
            }
            _ => {}
        }
        self.events += 1;
    }

    /// Returns the attempts in the order of their ids.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.values()
    }

    pub fn critical_path(&self, run: &Run) -> CriticalPath {
        let job_times = |job: &JobResult| {
            let span = job.start?..job.end.unwrap_or(run.virtual_time);
            Some(JobTimes { span, is_cut_off: job.ending != Some(JobOutcome::Succeeded) })
        };
        let attempt_times = |attempt: &Attempt| match attempt.ended {
            // It died with its worker, and no driver lived to hear of it.
            Some(ended) if attempt.times.ended == Time::MAX => AttemptTimes { ended, ..attempt.times },
            _ => attempt.times,
        };
        let jobs: Vec<Option<JobTimes>> = run.jobs.iter().map(job_times).collect();
        CriticalPath::find(&self.setup.graph, &jobs, self.attempts().map(attempt_times))
    }

    fn observe_claim(&mut self, claim: &Claim, now: Time) {
        match *claim {
            Claim::WorkerAdded { worker, .. } => self.workers[worker].joined = now,
            Claim::SetSubmitted { vertex, .. } => self.vertices[vertex].submitted = now,
            Claim::TaskLaunched { who, slot, locality, speculative, .. } => {
                let times = match self.tasks[who.task].latest {
                    Some(original) if speculative => {
                        AttemptTimes { ended: Time::MAX, ..self.attempts[&original].times }
                    }
                    _ => self.attempt_times(who, now),
                };
                let attempt = Attempt {
                    who,
                    slot,
                    locality,
                    is_speculative: speculative,
                    event: self.events,
                    launched: now,
                    ended: None,
                    fate: AttemptOutcome::Open,
                    metrics: None,
                    times,
                };
                self.attempts.insert(who.attempt, attempt);
                self.tasks[who.task].latest = Some(who.attempt);
            }
            Claim::TaskStarted { who, .. } => self.workers[who.worker].running.push(who.attempt),
            Claim::TaskEnded { who, ref failure, ref metrics, .. } => {
                self.workers[who.worker].running.retain(|&other| other != who.attempt);
                let attempt = self.attempt(who.attempt);
                attempt.times.ended = attempt.times.ended.min(now);
                attempt.ended = Some(now);
                attempt.metrics = Some(metrics.clone());
                // The driver has the last word, if it ever hears of it.
                if attempt.fate == AttemptOutcome::Open {
                    attempt.fate = match failure {
                        None => AttemptOutcome::Redone,
                        Some(Failure::Killed) => AttemptOutcome::Killed,
                        Some(failure) => AttemptOutcome::Failed(failure.clone()),
                    };
                }
            }
            Claim::OutputLost { who, .. } => self.tasks[who.task].last_change = now,
            Claim::TaskFinished { who, .. } => {
                self.vertices[self.setup.graph.vertex_id(who.task)].last_task_finished = now;
                if let Some(earlier) = self.tasks[who.task].winner.replace(who.attempt) {
                    self.attempt(earlier).fate = AttemptOutcome::Redone;
                }
                self.conclude(who, AttemptOutcome::Succeeded, now);
            }
            Claim::TaskFailed { who, ref failure, .. } => {
                self.conclude(who, AttemptOutcome::Failed(failure.clone()), now)
            }
            Claim::TaskKilled { who } => self.conclude(who, AttemptOutcome::Killed, now),
            Claim::TaskFenced { who } => self.conclude(who, AttemptOutcome::Redone, now),
            _ => {}
        }
    }

    fn attempt_times(&self, AttemptRef { task, worker, .. }: AttemptRef, now: Time) -> AttemptTimes {
        let graph = &self.setup.graph;
        let TaskTimes { latest, last_change, .. } = self.tasks[task];
        let input_ready = |edge| match graph.edges[edge].pattern {
            Pattern::AllToAll => self.vertices[graph.edges[edge].from].last_task_finished,
            _ => {
                graph.producers(edge, task).map(|producer| self.tasks[producer].last_change).fold(Time::ZERO, Time::max)
            }
        };
        let submitted = self.vertices[graph.vertex_id(task)].submitted;
        let ready =
            graph.blocking(&graph.vertex(task).inputs).map(input_ready).fold(submitted.max(last_change), Time::max);
        AttemptTimes {
            task,
            is_first_attempt: latest.is_none(),
            ready,
            worker_joined: self.workers[worker].joined,
            launched: now,
            ended: Time::MAX,
        }
    }

    /// Records the driver's word on an attempt. An attempt that only had a slot reserved was never launched, and is
    /// skipped.
    fn conclude(&mut self, who: AttemptRef, fate: AttemptOutcome, now: Time) {
        let Some(attempt) = self.attempts.get_mut(&who.attempt) else { return };
        attempt.fate = fate;
        attempt.times.ended = now;
        attempt.ended.get_or_insert(now);
        self.tasks[who.task].last_change = now;
    }

    fn attempt(&mut self, id: AttemptId) -> &mut Attempt {
        self.attempts.get_mut(&id).expect("an attempt is launched before anything else is said of it")
    }
}
