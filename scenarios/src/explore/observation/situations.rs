//! Describes each event by the situation in which it happens.
//!
//! The descriptions hold no ids and no times, so they mean the same in every scenario. They say what happened just
//! before to the same task, worker and job, what state the task is in, and what kind of vertex it belongs to. None of
//! them is about a particular bug.

use std::mem::discriminant;

use wavetank_engine::Setup;
use wavetank_engine::graph::{Vertex, Workload};
use wavetank_engine::history::{AttemptRef, Claim, Failure};
use wavetank_engine::ids::{AttemptId, IdVec, JobId, TaskId, VertexId, WorkerId};
use wavetank_sim::{Fact, stable_hash};

use super::feature::{Feature, FeatureSet};
use crate::history::{Event, EventBody, FaultEvent, Subject};

/// A hash of an event's kind, with its cause or outcome if it has one.
type Label = u64;

/// What a feature tells of an event, besides its label.
#[derive(Hash)]
enum Aspect {
    /// How often it has happened to its subject.
    Repeat,
    /// The last event of the driver, of its worker, of its job or of its task.
    Driver,
    Worker,
    Job,
    Task,
    /// The kind of its vertex.
    Vertex,
    /// For a task that runs again, how far its readers have got.
    Rerun,
    /// For a fault, the fault before it, and what each attempt on its victim was doing.
    Faults,
    Victim,
}

#[derive(Default)]
struct TaskHistory {
    last_by_driver: Label,
    last_by_worker: Label,
    launches: u32,
    latest_attempt: Option<AttemptId>,
    running_attempts: u32,
}

#[derive(Default)]
struct WorkerHistory {
    /// Of the events that are about the worker and not about one of its attempts.
    last: Label,
    running: Vec<AttemptRef>,
}

#[derive(Default)]
struct JobHistory {
    /// Of the events that are about the job or one of its vertices, and not about one task.
    last: Label,
    pending_checkpoints: u32,
}

pub(super) struct Situations {
    tasks: IdVec<TaskId, TaskHistory>,
    workers: IdVec<WorkerId, WorkerHistory>,
    jobs: IdVec<JobId, JobHistory>,
    vertex_kinds: IdVec<VertexId, u64>,
    /// How often a task of each vertex has finished.
    finished: IdVec<VertexId, u32>,
    last_by_driver: Label,
    last_fault: Label,
    has_failed_over: bool,
}

impl Situations {
    pub fn new(Setup { graph, cluster, .. }: &Setup) -> Situations {
        Situations {
            tasks: graph.per_task(TaskHistory::default),
            workers: cluster.workers.map(|_| WorkerHistory::default()),
            jobs: graph.jobs.map(|_| JobHistory::default()),
            vertex_kinds: graph.vertices.map(|vertex| vertex_kind(graph, vertex)),
            finished: graph.vertices.map(|_| 0),
            last_by_driver: 0,
            last_fault: 0,
            has_failed_over: false,
        }
    }

    pub fn has_running_attempt(&self, subject: Subject) -> bool {
        let (Some(attempt), Some(worker)) = (subject.attempt, subject.worker) else { return false };
        self.workers[worker].running.iter().any(|who| who.attempt == attempt)
    }

    /// Adds the features that the event reaches, and returns the one that describes it best. `nth` counts the events of
    /// its kind about its subject.
    pub fn observe(
        &mut self,
        event: &Event,
        subject: Subject,
        nth: u32,
        setup: &Setup,
        reached: &mut FeatureSet,
    ) -> Feature {
        self.update(event, subject);
        let label = label(event);
        let is_by_driver = event.driver(setup).is_some();
        let mut situation = stable_hash(&(label, self.has_failed_over));
        reached.insert((Aspect::Repeat, label, nth.min(4)));
        if is_by_driver {
            reached.insert((Aspect::Driver, label, self.last_by_driver));
            self.last_by_driver = label;
        }
        if let Some(id) = subject.worker {
            let worker = &mut self.workers[id];
            reached.insert((Aspect::Worker, label, worker.last));
            if subject.task.is_none() {
                situation = stable_hash(&(situation, worker.last, worker.running.is_empty()));
                worker.last = label;
            }
        }
        if let Some(id) = subject.job {
            let job = &mut self.jobs[id];
            reached.insert((Aspect::Job, label, job.last, job.pending_checkpoints.min(2)));
            situation = stable_hash(&(situation, job.pending_checkpoints.min(2)));
            if subject.task.is_none() {
                situation = stable_hash(&(situation, job.last));
                job.last = label;
            }
        }
        if let Some(id) = subject.task {
            let state = self.task_state(id, subject);
            let task = &mut self.tasks[id];
            situation = stable_hash(&(situation, state));
            reached.insert((Aspect::Task, label, task.last_by_driver, task.last_by_worker));
            if task.launches > 1 || event.fired_fault().is_some() {
                reached.insert((Aspect::Vertex, label, self.vertex_kinds[setup.graph.vertex_id(id)]));
            }
            if let Some(Claim::TaskLaunched { .. }) = event.claim()
                && task.launches > 1
            {
                let vertex = setup.graph.vertex(id);
                let progress = vertex.outputs.first().map(|&edge| {
                    let reader = setup.graph.edges[edge].to;
                    (self.finished[reader] > 0, self.finished[reader] >= setup.graph.vertices[reader].parallelism)
                });
                reached.insert((
                    Aspect::Rerun,
                    self.vertex_kinds[setup.graph.vertex_id(id)],
                    progress,
                    setup.settings.repartition as u8,
                ));
            }
            if is_by_driver {
                task.last_by_driver = label;
            } else {
                task.last_by_worker = label;
            }
        }
        if event.fired_fault().is_some() {
            reached.insert((Aspect::Faults, label, self.last_fault));
            self.last_fault = label;
            for who in subject.worker.iter().flat_map(|&worker| &self.workers[worker].running) {
                let task = &self.tasks[who.task];
                reached.insert((Aspect::Victim, label, task.last_by_worker, task.launches.min(2)));
            }
        }
        let settings = &setup.settings;
        reached.insert((situation, settings.shuffle_files as u8));
        reached.insert(situation);
        Feature::of(situation)
    }

    /// How often the task has been launched, whether this attempt is its latest, what the driver last said of it, and
    /// whether another attempt of it runs, on this worker or elsewhere.
    fn task_state(&self, id: TaskId, subject: Subject) -> u64 {
        let task = &self.tasks[id];
        let on_this_worker =
            subject.worker.map_or(0, |worker| self.workers[worker].running.iter().filter(|who| who.task == id).count());
        let is_latest = subject.attempt == task.latest_attempt;
        stable_hash(&(
            task.launches.min(3),
            is_latest,
            task.last_by_driver,
            task.running_attempts > 1,
            on_this_worker > 1,
        ))
    }

    fn update(&mut self, event: &Event, subject: Subject) {
        match &event.what {
            EventBody::Claim(Claim::TaskLaunched { who, .. }) => {
                self.tasks[who.task].launches += 1;
                self.tasks[who.task].latest_attempt = Some(who.attempt);
            }
            EventBody::Claim(Claim::TaskFinished { .. }) => self.finished[subject.vertex.expect("a task has one")] += 1,
            EventBody::Claim(Claim::TaskStarted { who, .. }) => {
                self.workers[who.worker].running.push(*who);
                self.tasks[who.task].running_attempts += 1;
            }
            EventBody::Claim(Claim::TaskEnded { who, .. }) => {
                for ended in self.workers[who.worker].running.extract_if(.., |other| other == who) {
                    self.tasks[ended.task].running_attempts -= 1;
                }
            }
            EventBody::Claim(Claim::CheckpointTriggered { job, .. }) => self.jobs[*job].pending_checkpoints += 1,
            EventBody::Claim(Claim::CheckpointCompleted { job, .. } | Claim::CheckpointAborted { job, .. }) => {
                let pending = &mut self.jobs[*job].pending_checkpoints;
                *pending = pending.saturating_sub(1);
            }
            EventBody::Fact(Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. }) => {
                let Some(worker) = subject.worker else { return };
                for ended in self.workers[worker].running.drain(..) {
                    self.tasks[ended.task].running_attempts -= 1;
                }
            }
            EventBody::Fact(Fact::TermRaised { .. }) => {
                self.has_failed_over = true;
                for job in self.jobs.iter_mut() {
                    job.pending_checkpoints = 0;
                }
            }
            _ => {}
        }
    }
}

fn label(event: &Event) -> Label {
    let detail = match &event.what {
        EventBody::Turn(FaultEvent::FaultFired(fired) | FaultEvent::FaultLifted(fired)) => stable_hash(&fired.kind),
        EventBody::Claim(claim) => match claim {
            Claim::Probe { probe } => stable_hash(probe),
            Claim::TaskLaunched { speculative, .. } => stable_hash(speculative),
            Claim::TaskFailed { failure, counted, .. } => stable_hash(&(failure_kind(failure), counted)),
            Claim::TaskEnded { failure: Some(failure), .. } => failure_kind(failure),
            Claim::FetchFailed { failure, .. } => stable_hash(&failure.problem),
            Claim::OutputLost { cause, .. } | Claim::OutputsDisowned { cause, .. } => stable_hash(cause),
            Claim::WorkerLost { cause, .. } => stable_hash(cause),
            Claim::WorkerAdded { incarnation, .. } => stable_hash(&(incarnation.0 > 0)),
            Claim::CheckpointTriggered { closing, .. } => stable_hash(closing),
            Claim::CheckpointAborted { cause, .. } => stable_hash(cause),
            Claim::StateRestored { checkpoint, .. } => stable_hash(&(*checkpoint > 0)),
            Claim::JobEnding { outcome, .. } => stable_hash(&discriminant(outcome)),
            _ => 0,
        },
        _ => 0,
    };
    stable_hash(&(event.kind().number(), detail))
}

fn failure_kind(failure: &Failure) -> u64 {
    stable_hash(&discriminant(failure))
}

/// Where the vertex's records come from, where they go, and whether they are the same each time.
fn vertex_kind(graph: &Workload, vertex: &Vertex) -> u64 {
    let first_edge = |edges: &[_]| edges.first().map(|&edge| &graph.edges[edge]);
    let input = first_edge(&vertex.inputs).map(|edge| (edge.exchange.is_pipelined(), vertex.inputs.len() > 1));
    let output = first_edge(&vertex.outputs).map(|edge| (edge.exchange.is_pipelined(), edge.partitioner as u8));
    stable_hash(&(input, output, vertex.splits.is_some(), vertex.sink.is_some(), vertex.is_indeterminate))
}
