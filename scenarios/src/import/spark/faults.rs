//! Turns what went wrong in a log into faults. Each is tied to an event and not to a time, so it moves with its task.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::settings::Settings;
use wavetank_sim::Time;

use super::application::{Application, Vertex};
use super::executors::Executors;
use super::jobs::first_success;
use super::log::{Attempt, AttemptState};
use crate::spec::format::{Fault, FaultKind, Outcome, Trigger};

/// With any notice at all, the attempts that a worker takes with it do not count as failures.
const SHORTEST_NOTICE: Time = Time::from_millis(1);

pub(super) fn faults(application: &Application, executors: &Executors, engine: &Settings) -> Vec<Fault> {
    // Of the attempts that each crash took, the one launched last is nearest to it.
    let mut last_lost_launches = BTreeMap::new();
    for attempt in application.attempts().filter(|attempt| matches!(attempt.state, AttemptState::LostExecutor { .. })) {
        last_lost_launches
            .entry(attempt.executor)
            .and_modify(|at: &mut Time| *at = attempt.launched.max(*at))
            .or_insert(attempt.launched);
    }
    let idle_crashes = (0..executors.all.len())
        .filter(|number| executors.all[*number].has_crashed && !last_lost_launches.contains_key(number));
    let last = last_successes(application, executors);
    let faults =
        idle_crashes.map(|executor| idle_crash(application, executors, executor, last.get(&executor))).collect();
    let refetches = |vertex: &&Vertex| {
        vertex.attempts.iter().any(|attempt| matches!(attempt.state, AttemptState::CouldNotFetch { .. }))
    };
    let jobs_that_refetch = application.vertices.iter().filter(refetches).map(|vertex| vertex.job).collect();
    let mut finder = FaultFinder {
        application,
        executors,
        engine,
        last_lost_launches,
        failed_sets: BTreeSet::new(),
        jobs_that_refetch,
        faults,
    };
    for vertex in &application.vertices {
        for attempts in vertex.tasks() {
            finder.add_task(vertex, attempts);
        }
    }
    finder.faults
}

struct FaultFinder<'a> {
    application: &'a Application,
    executors: &'a Executors,
    engine: &'a Settings,
    /// For each executor whose crash has no fault yet, when the last attempt that it took was launched.
    last_lost_launches: BTreeMap<usize, Time>,
    failed_sets: BTreeSet<(u32, u32)>,
    jobs_that_refetch: BTreeSet<usize>,
    faults: Vec<Fault>,
}

impl FaultFinder<'_> {
    fn add_task(&mut self, vertex: &Vertex, attempts: &[Attempt]) {
        let success = first_success(attempts);
        let task = format!("{}#{}", vertex.name(), attempts[0].index);
        let outcome = self.application.jobs[vertex.job].outcome;
        // Spark starts the count afresh in each set, so a task may have survived more failures than the limit.
        let most_failures = self.engine.max_task_failures - u32::from(outcome == Outcome::Succeeded);
        // A replay repeats only the attempts that a fault ends, so only those are counted.
        let mut nth = 1;
        for attempt in attempts.iter().filter(|attempt| !attempt.is_speculative) {
            let is_early = success.is_none_or(|success| attempt.launched < success.launched);
            let mut fault = match attempt.state {
                // A replay would go through a recovery that the log ends before.
                AttemptState::LostExecutor { .. } | AttemptState::CouldNotFetch { .. }
                    if outcome == Outcome::Unfinished =>
                {
                    continue;
                }
                AttemptState::Failed if is_early && nth <= most_failures => lasting(FaultKind::TaskError, attempt),
                AttemptState::Dropped | AttemptState::Running
                    if is_early && success.is_some_and(|success| success.is_speculative) =>
                {
                    Fault { task: Some(task.clone()), ..lasting(FaultKind::Pause, attempt) }
                }
                // It was killed or its success refused, and no lost input accounts for the next attempt.
                AttemptState::Dropped
                    if is_early && success.is_some() && !self.jobs_that_refetch.contains(&vertex.job) =>
                {
                    if success.is_some_and(|success| success.set > attempt.set) {
                        Fault::new(FaultKind::EpochBump)
                    } else if nth <= most_failures {
                        lasting(FaultKind::TaskError, attempt)
                    } else {
                        continue;
                    }
                }
                AttemptState::LostExecutor { is_counted }
                    if self.last_lost_launches.get(&attempt.executor) == Some(&attempt.launched) =>
                {
                    self.last_lost_launches.remove(&attempt.executor);
                    let notice = (!is_counted).then_some(SHORTEST_NOTICE);
                    Fault {
                        notice,
                        after: Some(attempt.duration() - self.executors.disconnect_delay),
                        ..crash(self.application, self.executors, attempt.executor)
                    }
                }
                AttemptState::CouldNotFetch { from }
                    if !self.follows_crash(from) && self.failed_sets.insert((vertex.stage, attempt.set)) =>
                {
                    Fault::new(FaultKind::EpochBump)
                }
                _ => continue,
            };
            fault.on = Some(Trigger { task: Some(task.clone()), ..Trigger::new("task-started") });
            fault.nth = Some(nth).filter(|&nth| nth > 1);
            nth += u32::from(matches!(fault.kind, FaultKind::TaskError | FaultKind::Crash));
            self.faults.push(fault);
        }
    }

    /// Returns whether the replay will fail to fetch by itself. If the failure names no server, the driver had given
    /// the output up already.
    fn follows_crash(&self, server: Option<usize>) -> bool {
        server.is_none_or(|server| self.executors.all[server].has_crashed && !self.engine.shuffle_service)
    }
}

fn lasting(kind: FaultKind, attempt: &Attempt) -> Fault {
    Fault { lasts: Some(attempt.duration()), ..Fault::new(kind) }
}

/// A successor that the log ends too soon to show is taken to come right after. Otherwise a what-if on a small cluster
/// could be left without workers.
fn crash(application: &Application, executors: &Executors, executor: usize) -> Fault {
    let gone = &executors.all[executor];
    let back = gone.successor.map_or(application.end, |next| executors.all[next].joined);
    Fault {
        restart_after: Some(back + executors.disconnect_delay - gone.left.unwrap_or(back)),
        ..Fault::new(FaultKind::Crash)
    }
}

/// Makes the crash of an executor that was running nothing. It follows the executor's last success. Without one it
/// follows the start of a job, and its victim is drawn.
fn idle_crash(
    application: &Application,
    executors: &Executors,
    executor: usize,
    last: Option<&(Time, String)>,
) -> Fault {
    let left = executors.all[executor].left.expect("it crashed");
    let job = &application.jobs[application.jobs.partition_point(|job| job.start <= left) - 1];
    let (since, on) = match last {
        Some((ended, task)) => (*ended, Trigger { task: Some(task.clone()), ..Trigger::new("task-finished") }),
        None => (job.start, Trigger { job: Some(job.name()), ..Trigger::new("job-submitted") }),
    };
    Fault {
        on: Some(on),
        after: Some(left - since - executors.disconnect_delay),
        ..crash(application, executors, executor)
    }
}

/// Returns when each crashed executor last finished a task for the first time, and which task that was.
fn last_successes(application: &Application, executors: &Executors) -> BTreeMap<usize, (Time, String)> {
    let mut last = BTreeMap::<usize, (Time, String)>::new();
    for vertex in &application.vertices {
        for attempt in
            vertex.tasks().filter_map(first_success).filter(|attempt| executors.all[attempt.executor].has_crashed)
        {
            let this = (attempt.ended, format!("{}#{}", vertex.name(), attempt.index));
            let latest = last.entry(attempt.executor).or_default();
            *latest = this.max(latest.clone());
        }
    }
    last
}
