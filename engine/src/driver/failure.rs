//! An attempt fails. The failure is counted, blamed, and answered by a retry, a recovery or the end of the job.

use std::mem;

use wavetank_sim::{Stream, Time};

use super::books::{Attempt, Life};
use super::{Driver, probe};
use crate::history::{Abort, Claim, Failure, FetchFailure, FetchProblem, Loss};
use crate::ids::{AttemptId, SetId, TaskId};
use crate::message::Cx;
use crate::probe::Probe;
use crate::safeguard::Safeguard;
use crate::settings::Restart;

impl Driver<'_> {
    /// `may_count` is false if the task is known not to be at fault.
    pub(super) fn handle_failure(&mut self, id: AttemptId, failure: Failure, may_count: bool, cx: &mut Cx) {
        let attempt = self.end_attempt(id);
        let (who, is_current) = (attempt.who, self.is_current(&attempt));
        let counted = is_current && may_count && self.counts(&failure);
        match attempt.life {
            Life::Reserved => {}
            _ if attempt.is_killed => cx.record(Claim::TaskKilled { who }),
            _ => cx.record(Claim::TaskFailed {
                who,
                set: self.sets[attempt.set].number,
                failure: failure.clone(),
                counted,
            }),
        }
        self.discard_pipes(who, cx);
        if !attempt.is_killed {
            self.leave_checkpoints(who.task, cx);
        }
        if let Some(reason) = self.settle_failed_commit(who, &failure) {
            self.fail_job(self.env.graph.vertex(who.task).job, reason, cx);
        }
        match failure {
            Failure::Fetch(_) if !is_current && !attempt.is_killed => probe(Probe::STALE_FETCH_FAILURE_IGNORED, cx),
            _ if !self.is_current(&attempt) => {}
            Failure::Fetch(fetch) => self.handle_fetch_failure(&attempt, fetch, counted, cx),
            _ => self.handle_task_failure(&attempt, failure, counted, cx),
        }
    }

    fn counts(&self, failure: &Failure) -> bool {
        match *failure {
            Failure::CommitDenied | Failure::Killed => false,
            // An output that the driver itself withdrew is nobody's fault.
            Failure::Fetch(FetchFailure { producer, output, problem, .. }) => {
                problem == FetchProblem::Disconnected
                    || output.is_some_and(|output| self.tracker.is_registered(producer, output))
                    || self.tasks[producer].lost_output.is_some_and(|lost| output.is_none_or(|output| output == lost))
            }
            _ => true,
        }
    }

    fn handle_task_failure(&mut self, attempt: &Attempt, failure: Failure, counted: bool, cx: &mut Cx) {
        let (task, settings) = (attempt.who.task, self.env.settings);
        let counts_per_task = settings.restart == Restart::PerTask {};
        if counted && failure != Failure::WorkerLost {
            self.exclusions.count_failure(attempt.who, cx);
        }
        if counted && counts_per_task {
            self.tasks[task].failures += 1;
            if let failures = self.tasks[task].failures
                && failures >= settings.max_task_failures
            {
                return self.fail_users(
                    self.env.graph.vertex_id(task),
                    Abort::TaskFailures { task, failures, last: failure },
                    cx,
                );
            }
        }
        if self.current_attempts(task) > 0 {
            // Its speculative twin may yet succeed.
        } else if self.env.regions.is_alone(task) && (!counted || (counts_per_task && !self.fails_over(task))) {
            self.enqueue(task, true, cx);
        } else if counted {
            self.restart(task, failure, cx);
        } else {
            self.hold(task, settings.resubmit_delay, cx);
        }
    }

    fn handle_fetch_failure(&mut self, attempt: &Attempt, fetch: FetchFailure, counted: bool, cx: &mut Cx) {
        let (task, settings) = (attempt.who.task, self.env.settings);
        let vertex = self.env.graph.vertex_id(task);
        let is_news = counted && !mem::replace(&mut self.sets[attempt.set].has_failed_to_fetch, true);
        if self.env.regions.is_alone(task) && !self.policies.failover.kills_running() {
            self.abandon(attempt.set, cx);
        }
        self.blame_server(attempt, fetch, cx);
        if is_news && settings.restart == (Restart::PerTask {}) {
            self.tasks[vertex].failed_sets += 1;
            let sets = self.tasks[vertex].failed_sets;
            if sets >= settings.max_stage_attempts && self.env.on(Safeguard::LimitStageAttempts) {
                return self.fail_users(vertex, Abort::StageAttempts { vertex, sets }, cx);
            }
        }
        match counted {
            true => self.restart(task, Failure::Fetch(fetch), cx),
            false => self.hold(task, settings.resubmit_delay, cx),
        }
    }

    /// The rest of the set would fail alike. Its running attempts go on as zombies, and their success still counts.
    fn abandon(&mut self, set: SetId, cx: &mut Cx) {
        cx.record(Claim::SetAbandoned { vertex: self.sets[set].vertex(), set: self.sets[set].number });
        for task in self.sets[set].members.clone() {
            if self.tasks[task].set == Some(set) && self.env.regions.is_alone(task) {
                self.tasks[task].failures = 0;
                self.hold(task, self.env.settings.resubmit_delay, cx);
            }
        }
    }

    /// Gives up the output that could not be read, and all others of its worker unless that was done since the
    /// reader's set began.
    fn blame_server(&mut self, reader: &Attempt, fetch: FetchFailure, cx: &mut Cx) {
        let Some(output) = fetch.output.filter(|&output| self.tracker.is_registered(fetch.producer, output)) else {
            return;
        };
        let (server, epoch) = (self.attempts[output], self.sets[reader.set].epoch);
        match fetch.problem {
            FetchProblem::Disconnected => {}
            _ if self.tracker.is_fenced(server.who.worker, server.incarnation, epoch) => {
                self.lose_outputs(vec![fetch.producer], Loss::FetchFailed, cx)
            }
            _ => {
                self.disown(server.who.worker, server.incarnation, epoch, Loss::FetchFailed, cx);
                let settings = self.env.settings;
                let was_decommissioned = self.roster.has_left_with_notice(server.who.worker, server.incarnation);
                if settings.shuffle_storage().blames_host(settings, was_decommissioned) {
                    self.disown_host(server.who.worker, epoch, cx);
                }
            }
        }
    }

    /// Answers a counted failure as the restart and failover strategies say.
    fn restart(&mut self, task: TaskId, last: Failure, cx: &mut Cx) {
        let (settings, job) = (self.env.settings, self.tasks.sponsor(task).expect("a running task has a job"));
        let record = &mut self.jobs[job];
        let delay = match settings.restart {
            Restart::PerTask {} => Some(settings.resubmit_delay),
            _ if record.recovery.as_ref().is_some_and(|recovery| recovery.is_charged) => Some(Time::ZERO),
            _ => {
                let dice = Stream::new(
                    self.env.seed,
                    "restart jitter",
                    (self.env.graph.vertex(task).key, self.tasks[task].launches),
                );
                record.restarts.charge(&self.env.graph.jobs[job].restart(&settings.restart), cx.now(), dice)
            }
        };
        // Held in any case, since another job may need the task.
        self.hold(task, delay.unwrap_or_default(), cx);
        match delay {
            Some(delay) => self.fail_over(job, task, delay, cx),
            None => self.fail_job(job, Abort::Restarts { task, last }, cx),
        }
    }
}
