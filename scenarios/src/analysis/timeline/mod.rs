//! When and where each attempt of a run took place, gathered from its history.

mod critical;

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use critical::Stint;
pub use critical::{CriticalPath, Leg, Spent};
use wavetank_engine::Setup;
use wavetank_engine::graph::Pattern;
use wavetank_engine::history::{AttemptRef, Claim, Failure, Locality};
use wavetank_engine::ids::{AttemptId, IdVec, TaskId, VertexId, WorkerId};
use wavetank_engine::operator::TaskMetrics;
use wavetank_sim::{Fact, Time};

use crate::history::event::{Event, What};
use crate::run::Run;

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
    pub fate: Fate,
    /// An attempt that dies with its worker reports none.
    pub metrics: Option<Box<TaskMetrics>>,
    stint: Stint,
}

/// What became of an attempt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fate {
    Succeeded,
    /// It succeeded, but its task had to run again or its success was refused.
    Redone,
    Failed(Failure),
    Killed,
    /// The run ended first.
    Open,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    latest: Option<AttemptId>,
    winner: Option<AttemptId>,
    /// When an attempt last ended, or its output was lost.
    last_change: Time,
}

/// Hand it each event of a run.
pub struct Timeline<'a> {
    setup: &'a Setup,
    events: usize,
    attempts: BTreeMap<AttemptId, Attempt>,
    /// When each worker last joined, and the attempts that it runs.
    workers: IdVec<WorkerId, (Time, Vec<AttemptId>)>,
    /// When each vertex's latest set was submitted, and when one of its tasks last finished.
    vertices: IdVec<VertexId, (Time, Time)>,
    tasks: IdVec<TaskId, Progress>,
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
            tasks: graph.per_task(Progress::default),
        }
    }

    pub fn observe(&mut self, event: &Event) {
        match (&event.what, event.worker(self.setup)) {
            (What::Claim(claim), _) => self.observe_claim(claim, event.at),
            (What::Fact(Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. }), Some(worker)) => {
                for id in std::mem::take(&mut self.workers[worker].1) {
                    (self.attempt(id).ended, self.attempt(id).fate) =
                        (Some(event.at), Fate::Failed(Failure::WorkerLost));
                }
            }
            _ => {}
        }
        self.events += 1;
    }

    /// In the order of their ids.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.values()
    }

    pub fn critical_path(&self, run: &Run) -> CriticalPath {
        let spans: Vec<Option<Range<Time>>> =
            run.jobs.iter().map(|job| Some(job.start?..job.end.unwrap_or(run.virtual_time))).collect();
        CriticalPath::find(&self.setup.graph, &spans, self.attempts().map(|attempt| attempt.stint))
    }

    fn observe_claim(&mut self, claim: &Claim, now: Time) {
        match *claim {
            Claim::WorkerAdded { worker, .. } => self.workers[worker].0 = now,
            Claim::SetSubmitted { vertex, .. } => self.vertices[vertex].0 = now,
            Claim::TaskLaunched { who, slot, locality, speculative, .. } => {
                let (stint, event) = (self.stint(who, speculative, now), self.events);
                let attempt = Attempt {
                    who,
                    slot,
                    locality,
                    is_speculative: speculative,
                    event,
                    launched: now,
                    ended: None,
                    fate: Fate::Open,
                    metrics: None,
                    stint,
                };
                self.attempts.insert(who.attempt, attempt);
                self.tasks[who.task].latest = Some(who.attempt);
            }
            Claim::TaskStarted { who, .. } => self.workers[who.worker].1.push(who.attempt),
            Claim::TaskEnded { who, ref failure, ref metrics, .. } => {
                self.workers[who.worker].1.retain(|&other| other != who.attempt);
                let attempt = self.attempt(who.attempt);
                attempt.stint.ended = attempt.stint.ended.min(now);
                (attempt.ended, attempt.metrics) = (Some(now), Some(metrics.clone()));
                // The driver has the last word, if it ever hears of it.
                if attempt.fate == Fate::Open {
                    attempt.fate = failure
                        .clone()
                        .map_or(Fate::Redone, |it| if it == Failure::Killed { Fate::Killed } else { Fate::Failed(it) });
                }
            }
            Claim::OutputLost { who, .. } => self.tasks[who.task].last_change = now,
            Claim::TaskFinished { who, .. } => {
                self.vertices[self.setup.graph.vertex_id(who.task)].1 = now;
                if let Some(earlier) = self.tasks[who.task].winner.replace(who.attempt) {
                    self.attempt(earlier).fate = Fate::Redone;
                }
                self.settle(who, Fate::Succeeded, now);
            }
            Claim::TaskFailed { who, ref failure, .. } => self.settle(who, Fate::Failed(failure.clone()), now),
            Claim::TaskKilled { who } => self.settle(who, Fate::Killed, now),
            Claim::TaskFenced { who } => self.settle(who, Fate::Redone, now),
            _ => {}
        }
    }

    fn stint(&self, AttemptRef { task, worker, .. }: AttemptRef, is_copy: bool, now: Time) -> Stint {
        let (graph, Progress { latest, last_change, .. }) = (&self.setup.graph, self.tasks[task]);
        if let Some(original) = latest.filter(|_| is_copy) {
            return Stint { ended: Time::MAX, ..self.attempts[&original].stint };
        }
        let input_ready = |edge| match graph.edges[edge].pattern {
            Pattern::AllToAll => self.vertices[graph.edges[edge].from].1,
            _ => {
                graph.producers(edge, task).map(|producer| self.tasks[producer].last_change).fold(Time::ZERO, Time::max)
            }
        };
        let submitted = self.vertices[graph.vertex_id(task)].0;
        let ready =
            graph.blocking(&graph.vertex(task).inputs).map(input_ready).fold(submitted.max(last_change), Time::max);
        Stint {
            task,
            is_first: latest.is_none(),
            ready,
            worker_joined: self.workers[worker].0,
            launched: now,
            ended: Time::MAX,
        }
    }

    /// An attempt that only had a slot reserved was never launched.
    fn settle(&mut self, who: AttemptRef, fate: Fate, now: Time) {
        let Some(attempt) = self.attempts.get_mut(&who.attempt) else { return };
        (attempt.fate, attempt.stint.ended, attempt.ended) = (fate, now, attempt.ended.or(Some(now)));
        self.tasks[who.task].last_change = now;
    }

    fn attempt(&mut self, id: AttemptId) -> &mut Attempt {
        self.attempts.get_mut(&id).expect("an attempt is launched before anything else is said of it")
    }
}
