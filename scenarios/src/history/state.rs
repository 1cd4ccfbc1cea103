//! What the history has said so far about each attempt, output, worker and job. Checks and faults both look here.

use std::collections::BTreeSet;

use wavetank_engine::history::{AttemptRef, Claim, JobOutcome, Loss, Origins};
use wavetank_engine::ids::{AttemptId, Epoch, Id, IdVec, JobId, TaskId, WorkerId};
use wavetank_engine::{Setup, ShuffleFile};
use wavetank_sim::{Fact, Incarnation, Term, Time};

use crate::history::event::{Event, What};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The driver has sent it.
    Launched,
    Running,
    /// It has ended on its worker, or the life of the worker that it was meant for has.
    Over,
}

pub(crate) struct PastAttempt {
    pub who: AttemptRef,
    pub stage: Stage,
    /// The epoch of its set.
    pub stamp: Epoch,
    /// Whom it read, edge by edge.
    pub origins: Vec<Origins>,
    /// The file that it has begun to write, and the one in which its output is registered.
    pub writing: Option<ShuffleFile>,
    pub file: Option<ShuffleFile>,
    /// Why the driver gave its output up, and in which epoch.
    pub loss: Option<(Loss, Epoch)>,
    pub has_committed: bool,
}

#[derive(Default)]
pub(crate) struct PastWorker {
    /// The life that is running, by the simulator's facts.
    pub life: Option<Incarnation>,
    /// The life that the driver claims to count on.
    pub member: Option<Incarnation>,
    pub is_draining: bool,
    /// Attempts that are not over.
    pub attempts: Vec<AttemptId>,
}

#[derive(Default)]
pub(crate) struct PastJob {
    pub submitted: Option<Time>,
    /// Under the present driver.
    pub is_running: bool,
    pub ended: Option<(Time, JobOutcome)>,
}

pub(crate) struct Past {
    attempts: Vec<Option<PastAttempt>>,
    pub workers: IdVec<WorkerId, PastWorker>,
    pub jobs: IdVec<JobId, PastJob>,
    pub unfinished_jobs: usize,
    /// The attempt whose output is registered.
    pub outputs: IdVec<TaskId, Option<AttemptId>>,
    /// Tasks that the present driver has copied. A failure of one may leave a twin to go on, and so start no recovery.
    pub speculated: BTreeSet<TaskId>,
    pub epoch: Epoch,
    /// The term in the store, and the last that a driver has begun to work in.
    pub term: Term,
    pub leader: Term,
    /// A driver that stands still is late with everything.
    pub has_paused_driver: bool,
}

impl Past {
    pub fn new(Setup { graph, cluster, .. }: &Setup) -> Past {
        Past {
            attempts: Vec::with_capacity(graph.task_count()),
            workers: cluster.workers.map(|_| PastWorker::default()),
            jobs: graph.jobs.map(|_| PastJob::default()),
            unfinished_jobs: graph.jobs.len(),
            outputs: graph.per_task(|| None),
            speculated: BTreeSet::new(),
            epoch: Epoch::default(),
            term: Term::FIRST,
            leader: Term::FIRST,
            has_paused_driver: false,
        }
    }

    pub fn find(&self, attempt: AttemptId) -> Option<&PastAttempt> {
        self.attempts.get(attempt.index())?.as_ref()
    }

    pub fn attempt(&self, attempt: AttemptId) -> &PastAttempt {
        self.find(attempt).expect("an attempt is launched before anything else is said of it")
    }

    /// The attempts that are not over, worker by worker.
    pub fn open_attempts(&self) -> impl Iterator<Item = &PastAttempt> {
        self.workers.iter().flat_map(|worker| &worker.attempts).map(|&attempt| self.attempt(attempt))
    }

    /// The file of this task's registered output, or those of all tasks.
    pub fn files(&self, task: Option<TaskId>) -> impl Iterator<Item = ShuffleFile> {
        let outputs = task.map_or(&*self.outputs, |task| std::slice::from_ref(&self.outputs[task]));
        outputs.iter().flatten().filter_map(|&output| self.attempt(output).file)
    }

    pub fn has_succeeded(&self, job: JobId) -> bool {
        matches!(self.jobs[job].ended, Some((_, JobOutcome::Succeeded)))
    }

    /// Whether it ended with all its output so far committed.
    pub fn has_committed(&self, job: JobId) -> bool {
        matches!(self.jobs[job].ended, Some((_, JobOutcome::Succeeded | JobOutcome::Stopped)))
    }

    /// Whether it is the claim of a driver that has been fenced off, and so says nothing about the present. What such a
    /// driver reads in the store is still true.
    pub fn is_void(&self, event: &Event, setup: &Setup) -> bool {
        self.term > Term::FIRST
            && event.claim().is_some_and(|claim| !matches!(claim, Claim::JobEnded { .. }))
            && event.driver(setup).is_some_and(|term| term < self.term)
    }

    pub fn observe(&mut self, event: &Event, setup: &Setup) {
        match (&event.what, event.worker(setup)) {
            // A worker that has not heard of the new driver yet may still start it.
            (&What::Claim(Claim::TaskLaunched { who, epoch, .. }), _) if self.is_void(event, setup) => {
                self.add_attempt(who, epoch, Stage::Over)
            }
            _ if self.is_void(event, setup) => {}
            (&What::Fact(Fact::TermRaised { term }), _) => self.end_term(term),
            (What::Fact(Fact::ProcessPaused), None) => self.has_paused_driver |= event.driver(setup).is_some(),
            (What::Claim(claim), _) => self.observe_claim(claim, event.at),
            (&What::Fact(Fact::ProcessStarted { incarnation }), Some(worker)) => {
                self.workers[worker].life = Some(incarnation)
            }
            (What::Fact(Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. }), Some(worker)) => {
                self.workers[worker].life = None;
                std::mem::take(&mut self.workers[worker].attempts)
                    .into_iter()
                    .for_each(|id| self.attempt_mut(id).stage = Stage::Over);
            }
            _ => {}
        }
    }

    fn end_term(&mut self, next: Term) {
        (self.term, self.epoch) = (next, Epoch::default());
        self.outputs.fill(None);
        self.speculated.clear();
        self.jobs.iter_mut().for_each(|job| job.is_running = false);
        for worker in self.workers.iter_mut() {
            worker.member = None;
            worker
                .attempts
                .retain(|id| self.attempts[id.index()].as_ref().is_some_and(|attempt| attempt.stage == Stage::Running));
        }
    }

    fn add_attempt(&mut self, who: AttemptRef, stamp: Epoch, stage: Stage) {
        self.workers[who.worker].attempts.extend((stage == Stage::Launched).then_some(who.attempt));
        self.attempts.resize_with(self.attempts.len().max(who.attempt.index() + 1), || None);
        let (origins, writing, file, loss, has_committed) = Default::default();
        self.attempts[who.attempt.index()] =
            Some(PastAttempt { who, stage, stamp, origins, writing, file, loss, has_committed });
    }

    fn observe_claim(&mut self, claim: &Claim, at: Time) {
        match *claim {
            Claim::JobSubmitted { job } => {
                self.jobs[job].submitted.get_or_insert(at);
                self.jobs[job].is_running = true;
            }
            Claim::JobEnding { job, .. } => self.jobs[job].is_running = false,
            Claim::JobEnded { job, ref outcome, decided } if self.jobs[job].ended.is_none() => {
                self.jobs[job].ended = Some((decided, outcome.clone()));
                self.unfinished_jobs -= 1;
            }
            Claim::TermBegan { term } => self.leader = term,
            Claim::EpochRaised { epoch } => self.epoch = epoch,
            Claim::WorkerAdded { worker, incarnation } => {
                (self.workers[worker].member, self.workers[worker].is_draining) = (Some(incarnation), false)
            }
            Claim::WorkerDraining { worker } => self.workers[worker].is_draining = true,
            Claim::WorkerLost { worker, .. } => self.workers[worker].member = None,
            Claim::TaskLaunched { who, epoch, speculative, .. } => {
                self.speculated.extend(speculative.then_some(who.task));
                let worker = &self.workers[who.worker];
                self.add_attempt(who, epoch, if worker.life == worker.member { Stage::Launched } else { Stage::Over });
            }
            Claim::TaskStarted { who, epoch, .. } => {
                let attempt = self.attempt_mut(who.attempt);
                (attempt.stage, attempt.stamp) = (Stage::Running, epoch);
                let open = &mut self.workers[who.worker].attempts;
                open.extend((self.term > Term::FIRST && !open.contains(&who.attempt)).then_some(who.attempt));
            }
            Claim::InputLocated { who, ref origins, .. } => self.attempt_mut(who.attempt).origins.push(origins.clone()),
            Claim::ShuffleWrite { who, file, .. } => self.attempt_mut(who.attempt).writing = Some(file),
            Claim::TaskCommitted { who } => self.attempt_mut(who.attempt).has_committed = true,
            Claim::TaskEnded { who, .. } => {
                self.attempt_mut(who.attempt).stage = Stage::Over;
                self.workers[who.worker].attempts.retain(|&attempt| attempt != who.attempt);
            }
            Claim::OutputRegistered { who, file, .. } => {
                (self.outputs[who.task], self.attempt_mut(who.attempt).file) = (Some(who.attempt), Some(file))
            }
            Claim::OutputLost { who, cause } => {
                (self.outputs[who.task], self.attempt_mut(who.attempt).loss) = (None, Some((cause, self.epoch)))
            }
            _ => {}
        }
    }

    fn attempt_mut(&mut self, attempt: AttemptId) -> &mut PastAttempt {
        self.attempts[attempt.index()].as_mut().expect("an attempt is launched before anything else is said of it")
    }
}
