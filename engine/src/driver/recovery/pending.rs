//! The recovery that each job is waiting for.
//!
//! Tasks that must run again are first held for a delay, so that all the failures of one cause are answered together
//! and count as one restart. A pending recovery outlives its job, since other jobs may need its tasks.

use std::collections::BTreeMap;

use wavetank_sim::{Stream, Time};

use super::restarts::Restarts;
use crate::environment::Environment;
use crate::history::{Claim, LaunchReason};
use crate::ids::{JobId, TaskId};
use crate::message::{Cx, Token};
use crate::settings::Restart;

struct PendingRecovery {
    tasks: Vec<(TaskId, LaunchReason)>,
    due: Time,
    /// Whether the restart strategy has counted it. One that only replaces lost outputs is not a restart.
    is_restart: bool,
}

pub struct Recoveries<'a> {
    env: &'a Environment<'a>,
    pending: BTreeMap<JobId, PendingRecovery>,
    restarts: BTreeMap<JobId, Restarts>,
}

impl<'a> Recoveries<'a> {
    pub fn new(env: &'a Environment<'a>) -> Recoveries<'a> {
        Recoveries { env, pending: BTreeMap::new(), restarts: BTreeMap::new() }
    }

    /// Asks the job's restart strategy about a counted failure of a task that has been launched `launches` times.
    /// Returns the delay before the restart, or `None` if the job must fail.
    pub fn restart_delay(&mut self, job: JobId, task: TaskId, launches: u32, now: Time) -> Option<Time> {
        let (graph, settings) = (self.env.graph, self.env.settings);
        if settings.restart == (Restart::PerTask {}) {
            return Some(settings.resubmit_delay);
        }
        if self.pending.get(&job).is_some_and(|recovery| recovery.is_restart) {
            return Some(Time::ZERO);
        }
        let random = Stream::new(self.env.seed, "restart jitter", (graph.vertex(task).key, launches));
        self.restarts.entry(job).or_default().count_failure(&graph.jobs[job].restart(&settings.restart), now, random)
    }

    /// Adds tasks to the job's pending recovery. If it has none, one begins that is due after `delay`.
    pub fn add(
        &mut self,
        job: JobId,
        tasks: impl IntoIterator<Item = (TaskId, LaunchReason)>,
        delay: Time,
        cx: &mut Cx,
    ) {
        let recovery = self.pending.entry(job).or_insert_with(|| {
            cx.record(Claim::RecoveryScheduled { job, delay });
            cx.set_timer(delay, Token::Resubmit(job));
            PendingRecovery { tasks: Vec::new(), due: cx.now() + delay, is_restart: false }
        });
        recovery.tasks.extend(tasks);
    }

    /// Makes the job's pending recovery a restart, which waits out the restart strategy's delay.
    pub fn make_restart(&mut self, job: JobId, delay: Time, cx: &mut Cx) {
        let recovery = self.pending.get_mut(&job).expect("the failed task is held");
        let has_own_delay = self.env.settings.restart != Restart::PerTask {};
        if !recovery.is_restart && has_own_delay && recovery.due < cx.now() + delay {
            recovery.due = cx.now() + delay;
            cx.record(Claim::RecoveryScheduled { job, delay });
        }
        recovery.is_restart = true;
    }

    /// Returns the tasks to resubmit, unless the recovery has been put off since the timer was set.
    pub fn handle_timer(&mut self, job: JobId, cx: &mut Cx) -> Option<Vec<(TaskId, LaunchReason)>> {
        let due = self.pending.get(&job).expect("a recovery has one timer").due;
        if cx.now() < due {
            cx.set_timer(due - cx.now(), Token::Resubmit(job));
            return None;
        }
        cx.record(Claim::RecoveryBegan { job });
        self.pending.remove(&job).map(|recovery| recovery.tasks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::testing::*;
    use crate::graph::Exchange;

    #[test]
    fn failures_before_a_restart_count_once_and_put_off_a_recovery_that_was_pending() {
        let delay = Time::from_secs(5);
        let mut setup = map_reduce(Exchange::Blocking);
        setup.settings.restart = Restart::FixedDelay { attempts: 1, delay };
        let env = environment(&setup);
        let mut sim = TestSimulation::new(&setup);
        let mut recoveries = Recoveries::new(&env);
        let [map, reduce] = [MAP_0, REDUCE_0].map(|task| (task, LaunchReason::Yielded { task }));
        recoveries.add(JOB, [map], Time::from_secs(1), &mut sim.cx());
        assert_eq!(recoveries.restart_delay(JOB, REDUCE_0, 1, Time::ZERO), Some(delay));
        recoveries.add(JOB, [reduce], delay, &mut sim.cx());
        recoveries.make_restart(JOB, delay, &mut sim.cx());
        assert_eq!(recoveries.restart_delay(JOB, REDUCE_1, 1, Time::ZERO), Some(Time::ZERO));

        sim.next_input();
        assert_eq!(recoveries.handle_timer(JOB, &mut sim.cx()), None);
        sim.next_input();
        assert_eq!(sim.sim.now(), delay);
        assert_eq!(recoveries.handle_timer(JOB, &mut sim.cx()), Some(vec![map, reduce]));
        assert_eq!(recoveries.restart_delay(JOB, REDUCE_0, 2, delay), None);
    }
}
