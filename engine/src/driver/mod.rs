//! The driver: it turns jobs into task sets, gives their tasks slots, and recovers from what goes wrong.
//!
//! It must survive lost, doubled and late messages, and workers that die, stall or are cut off. It never sees whether
//! a worker is alive. Its state is in the [`books`]; each other module here answers one kind of event:
//!
//! | Module | Event |
//! |---|---|
//! | [`jobs`] | A job is submitted, completes, fails or is cancelled |
//! | [`readiness`] | A task's inputs appear, and it joins a task set |
//! | [`offers`], [`seating`], [`launch`] | Slots are free, and a region gets them |
//! | [`speculation`], [`starvation`] | A task is slow, or cannot get a slot |
//! | [`waiting`] | An attempt asks where its input is |
//! | [`commit`] | An attempt asks to commit |
//! | [`success`], [`failure`] | An attempt ends |
//! | [`membership`], [`outputs`] | A worker or an output comes or goes |
//! | [`scaling`] | Tasks wait for slots, or a worker is idle |
//! | [`recovery`], [`planner`] | Tasks must run again |
//! | [`checkpoints`], [`savepoint`] | A stream saves its state, or starts from saved state |
//! | [`office`] | A term begins or ends, or the store confirms an entry of the journal |

mod books;
mod checkpoints;
mod commit;
mod failure;
mod jobs;
mod launch;
mod membership;
mod offers;
mod office;
mod outputs;
mod planner;
mod readiness;
mod recovery;
mod savepoint;
mod scaling;
mod seating;
mod speculation;
mod starvation;
mod success;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use books::{
    Attempts, Commits, Exclusions, Fleet, Jobs, Journal, Phase, Roster, Sets, Slots, Splits, TaskTable, Tracker,
};
use office::Office;
use wavetank_sim::{Input, Term, Time};

use crate::environment::Environment;
use crate::history::{CheckpointAbortCause, Claim, WorkerLossCause};
use crate::ids::{AttemptId, EdgeId, JobId, SetId, TaskId, VertexId, WorkerId};
use crate::message::{Cx, DriverSignal, Message, Order, Packet, Report, Token, Wire};
use crate::policy::{Policies, Progress};
use crate::probe::Probe;
use crate::sink_run::SinkRun;

pub(crate) struct Driver<'a> {
    env: &'a Environment<'a>,
    term: Term,
    office: Office,
    journal: Journal,
    policies: Policies,
    roster: Roster,
    fleet: Fleet,
    slots: Slots<'a>,
    exclusions: Exclusions<'a>,
    jobs: Jobs,
    sets: Sets,
    tasks: TaskTable<'a>,
    attempts: Attempts,
    tracker: Tracker<'a>,
    splits: Splits<'a>,
    commits: Commits,

    /// The sinks that are committing or aborting their job.
    sinks: BTreeMap<VertexId, SinkRun>,
    /// Attempts that hold a slot while they wait: for the locations on an edge, or without one for their launch.
    waiters: BTreeSet<(TaskId, AttemptId, Option<EdgeId>)>,
    /// Attempts in each pool that hold a slot.
    pool_loads: Vec<u32>,
    /// What live attempts have last reported of themselves.
    progress: BTreeMap<AttemptId, Progress>,
    agenda: Agenda,
}

/// What is left for the end of the present input, or for a timer that is set.
#[derive(Default)]
struct Agenda {
    releases: BTreeMap<WorkerId, Vec<AttemptId>>,
    reviews_waiters: bool,
    makes_offers: bool,
    /// Streams for which a checkpoint may be due.
    streams: BTreeSet<JobId>,
    /// Pending tasks whose share has a slot, so that they may need no free one.
    riders: Vec<TaskId>,
    /// Workers that may have become idle.
    relieved: Vec<WorkerId>,
    /// An attempt that was told to yield. No other is until it has.
    yielding: Option<AttemptId>,
    /// Since when each of these sets has been unable to launch though nothing else runs.
    stuck_since: BTreeMap<SetId, Time>,
    locality_timer: Option<Time>,
    has_speculation_timer: bool,
}

impl<'a> Driver<'a> {
    pub fn new(env: &'a Environment<'a>, term: Term, policies: Policies) -> Driver<'a> {
        Driver {
            env,
            term,
            office: Office::Sought,
            journal: Journal::default(),
            policies,
            roster: Roster::new(env),
            fleet: Fleet::new(env),
            slots: Slots::new(env.cluster),
            exclusions: Exclusions::new(env),
            jobs: Jobs::new(env.graph),
            sets: Sets::new(env.graph.vertices.len()),
            tasks: TaskTable::new(env, term),
            attempts: Attempts::new(env.graph.task_count(), env.cluster.workers.len()),
            tracker: Tracker::new(env),
            splits: Splits::new(env),
            commits: Commits::default(),
            sinks: BTreeMap::new(),
            waiters: BTreeSet::new(),
            pool_loads: vec![0; env.graph.pools.len()],
            progress: BTreeMap::new(),
            agenda: Agenda::default(),
        }
    }

    pub fn handle(&mut self, input: Input<Wire>, cx: &mut Cx) {
        match input {
            Input::Started => self.seek_office(cx),
            // It looks at the store's term whenever it has cause to, and otherwise may go on unaware for a while.
            Input::Timer(Token::Patrol) | Input::Store(_, Err(_)) if self.leave_if_deposed(cx) => return,
            Input::Store(Token::TermStored, _) => self.handle_term_stored(cx),
            _ if self.office != Office::Held => return,
            Input::Store(Token::Journalled(job), reply) => self.handle_journalled(job, reply, cx),
            Input::Store(Token::Tidied, _) => {}
            Input::Message { from, message } => match (WorkerId(from.0), message) {
                (worker, Message::Report(packet)) => return self.handle_packet(worker, packet, cx),
                (worker, Message::Heartbeat(incarnation)) => self.handle_heartbeat(worker, incarnation, cx),
                (_, Message::Progress(attempt, share)) => self.handle_progress(attempt, share, cx),
                (_, Message::MayCommit(attempt)) => self.handle_commit_request(attempt, cx),
                _ => unreachable!("workers send the driver no other message"),
            },
            Input::Disconnected(node, incarnation) if self.env.settings.disconnect_delay > Time::ZERO => {
                cx.set_timer(self.env.settings.disconnect_delay, Token::Disconnected(WorkerId(node.0), incarnation))
            }
            Input::Disconnected(node, incarnation) => {
                self.lose_worker(WorkerId(node.0), incarnation, WorkerLossCause::Disconnected, cx)
            }
            Input::Timer(token) => self.handle_timer(token, cx),
            Input::Store(Token::JobStored(vertex), reply) => self.handle_job_stored(vertex, reply, cx),
            _ => unreachable!("the driver asks for no other input"),
        }
        self.follow_up(cx);
    }

    fn handle_packet(&mut self, worker: WorkerId, packet: Packet<Report>, cx: &mut Cx) {
        let mut next = self.roster.get_mut(worker).and_then(|member| member.link.receive(packet));
        while let Some(report) = next {
            self.handle_report(worker, report, cx);
            next = self.roster.get_mut(worker).and_then(|member| member.link.next_in_order());
        }
        // The next launch on this worker carries the acknowledgement, if there is one.
        self.follow_up(cx);
        if let Some(member) = self.roster.get_mut(worker) {
            member.link.acknowledge(cx);
        }
    }

    fn handle_report(&mut self, worker: WorkerId, report: Report, cx: &mut Cx) {
        match report {
            Report::Ended { attempt, outcome: Ok(product) } => self.handle_success(attempt, product, cx),
            Report::Ended { attempt, outcome: Err(failure) } => self.handle_failure(attempt, failure, true, cx),
            Report::Locate { attempt, edge } => self.handle_locate(attempt, edge, cx),
            Report::Doubt { read, producer, output } => {
                let is_registered = self.tracker.is_registered(producer, output);
                self.roster.send(worker, Order::DoubtAnswer { read, is_registered }, cx);
            }
            Report::NextSplit(attempt) => self.handle_split_request(attempt, cx),
            Report::Producing(attempt) => self.handle_producing(attempt, cx),
            Report::Drained(attempt) => self.handle_drained(attempt),
            Report::StateSaved { attempt, checkpoint } => self.handle_state_saved(attempt, checkpoint, cx),
            Report::Decommissioning => self.drain_worker(worker, cx),
        }
    }

    fn handle_timer(&mut self, token: Token, cx: &mut Cx) {
        match token {
            Token::Resend(worker) => {
                if let Some(member) = self.roster.get_mut(worker) {
                    member.link.handle_timer(cx);
                }
            }
            Token::Patrol => {
                self.expire_silent_workers(cx);
                self.fail_stuck_jobs(cx);
                // Exclusions lapse, and a placement policy may have changed its mind.
                self.agenda.makes_offers = true;
            }
            Token::Speculate => self.speculate(cx),
            Token::LocalityWait => (self.agenda.locality_timer, self.agenda.makes_offers) = (None, true),
            Token::Disconnected(worker, incarnation) => {
                self.lose_worker(worker, incarnation, WorkerLossCause::Disconnected, cx)
            }
            Token::Backlog => self.handle_backlog(cx),
            Token::StartWorker(worker) => self.start_worker(worker, cx),
            Token::Idle(worker) => self.handle_idle_timer(worker, cx),
            Token::Leave(worker) => self.review_worker(worker, cx),
            Token::Prepared(vertex) => self.handle_prepared(vertex, cx),
            Token::Submit(job) => self.submit_job(job, cx),
            Token::Resubmit(job) => self.resubmit(job, cx),
            Token::CheckpointDue(job) => self.handle_checkpoint_due(job, cx),
            Token::TriggerAgain(job, checkpoint) => self.trigger_again(job, checkpoint, cx),
            Token::CheckpointTimeout(job, checkpoint) => {
                self.abort_checkpoints(job, checkpoint, CheckpointAbortCause::TimedOut, cx)
            }
            Token::ToDriver(DriverSignal::Stop(job)) => self.handle_stop(job, cx),
            Token::ToDriver(DriverSignal::Cancel(job)) => self.cancel_job(job, cx),
            Token::ToDriver(DriverSignal::DisownOutputs(worker)) => self.declare_outputs_lost(worker, cx),
            _ => unreachable!("the driver sets no other timer"),
        }
    }

    fn follow_up(&mut self, cx: &mut Cx) {
        while self.agenda.reviews_waiters || self.agenda.makes_offers || !self.agenda.releases.is_empty() {
            while let Some((worker, outputs)) = self.agenda.releases.pop_first() {
                self.roster.send(worker, Order::ReleaseOutputs(outputs), cx);
            }
            if mem::take(&mut self.agenda.reviews_waiters) {
                self.review_all_waiters(cx);
            }
            if mem::take(&mut self.agenda.makes_offers) {
                self.make_offers(cx);
                self.yield_if_starved(cx);
            }
        }
        while let Some(job) = self.agenda.streams.pop_first() {
            self.review_checkpoints(job, cx);
        }
        if self.office == Office::Held {
            self.review_fleet(cx);
        }
        self.tracker.epoch(cx);
    }

    /// A task stays in its set only on its way from waiting to done.
    fn move_task(&mut self, task: TaskId, phase: Phase) {
        if !matches!(phase, Phase::Pending | Phase::Running)
            && let Some(set) = self.tasks[task].set.take()
        {
            self.sets.leave(set);
        }
        self.tasks.set_phase(task, phase);
    }
}

fn probe(probe: Probe, cx: &mut Cx) {
    cx.record(Claim::Probe { probe });
}
