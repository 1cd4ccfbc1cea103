//! What went wrong in a log, as faults. Each is tied to an event and not to a time, so it moves with its task.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::settings::Settings;
use wavetank_sim::Time;

use super::application::{Application, Vertex};
use super::executors::Fleet;
use super::jobs::first_success;
use super::log::{Attempt, Fate};
use crate::spec::format::{Fault, FaultKind, Outcome, Trigger};

/// With any notice at all, the attempts that a worker takes with it do not count as failures.
const SHORTEST_NOTICE: Time = Time::from_millis(1);

pub(super) fn faults(application: &Application, fleet: &Fleet, engine: &Settings) -> Vec<Fault> {
    // Of the attempts that each crash took, the one launched last is nearest to it.
    let mut witnesses = BTreeMap::new();
    for attempt in application.attempts().filter(|attempt| matches!(attempt.fate, Fate::LostExecutor { .. })) {
        witnesses
            .entry(attempt.executor)
            .and_modify(|at: &mut Time| *at = attempt.launched.max(*at))
            .or_insert(attempt.launched);
    }
    let unseen = (0..fleet.executors.len())
        .filter(|number| fleet.executors[*number].has_crashed && !witnesses.contains_key(number));
    let last = last_successes(application, fleet);
    let faults = unseen.map(|executor| idle_crash(application, fleet, executor, last.get(&executor))).collect();
    let refetches =
        |vertex: &&Vertex| vertex.attempts.iter().any(|attempt| matches!(attempt.fate, Fate::CouldNotFetch { .. }));
    let jobs_that_refetch = application.vertices.iter().filter(refetches).map(|vertex| vertex.job).collect();
    let mut finder =
        Finder { application, fleet, engine, witnesses, failed_sets: BTreeSet::new(), jobs_that_refetch, faults };
    for vertex in &application.vertices {
        vertex.tasks().for_each(|attempts| finder.add_task(vertex, attempts));
    }
    finder.faults
}

struct Finder<'a> {
    application: &'a Application,
    fleet: &'a Fleet,
    engine: &'a Settings,
    /// For each executor whose crash has no fault yet, when the last attempt that it took was launched.
    witnesses: BTreeMap<usize, Time>,
    failed_sets: BTreeSet<(u32, u32)>,
    jobs_that_refetch: BTreeSet<usize>,
    faults: Vec<Fault>,
}

impl Finder<'_> {
    fn add_task(&mut self, vertex: &Vertex, attempts: &[Attempt]) {
        let (success, task) = (first_success(attempts), format!("{}#{}", vertex.name(), attempts[0].index));
        let outcome = self.application.jobs[vertex.job].outcome;
        // Spark starts the count afresh in each set, so a task may have survived more failures than the limit.
        let most_failures = self.engine.max_task_failures - u32::from(outcome == Outcome::Succeeded);
        // A replay repeats only the attempts that a fault ends, so only those are counted.
        let mut nth = 1;
        for attempt in attempts.iter().filter(|attempt| !attempt.is_speculative) {
            let is_early = success.is_none_or(|success| attempt.launched < success.launched);
            let mut fault = match attempt.fate {
                // A replay would go through a recovery that the log ends before.
                Fate::LostExecutor { .. } | Fate::CouldNotFetch { .. } if outcome == Outcome::Unfinished => continue,
                Fate::Failed if is_early && nth <= most_failures => lasting(FaultKind::TaskError, attempt),
                Fate::Dropped | Fate::Running if is_early && success.is_some_and(|success| success.is_speculative) => {
                    Fault { task: Some(task.clone()), ..lasting(FaultKind::Pause, attempt) }
                }
                // It was killed or its success refused, and no lost input accounts for the next attempt.
                Fate::Dropped if is_early && success.is_some() && !self.jobs_that_refetch.contains(&vertex.job) => {
                    match success.is_some_and(|success| success.set > attempt.set) {
                        true => Fault::new(FaultKind::EpochBump),
                        false if nth <= most_failures => lasting(FaultKind::TaskError, attempt),
                        false => continue,
                    }
                }
                Fate::LostExecutor { is_counted }
                    if self.witnesses.get(&attempt.executor) == Some(&attempt.launched) =>
                {
                    self.witnesses.remove(&attempt.executor);
                    let notice = (!is_counted).then_some(SHORTEST_NOTICE);
                    Fault {
                        notice,
                        after: Some(attempt.duration() - self.fleet.disconnect_delay),
                        ..crash(self.application, self.fleet, attempt.executor)
                    }
                }
                Fate::CouldNotFetch { from }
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

    /// Whether the replay will fail to fetch by itself. Without a server, the driver had given the output up already.
    fn follows_crash(&self, server: Option<usize>) -> bool {
        server.is_none_or(|server| self.fleet.executors[server].has_crashed && !self.engine.shuffle_service)
    }
}

fn lasting(kind: FaultKind, attempt: &Attempt) -> Fault {
    Fault { lasts: Some(attempt.duration()), ..Fault::new(kind) }
}

/// A successor that the log ends too soon to show is taken to come right after. Otherwise a what-if on a small cluster
/// could be left without workers.
fn crash(application: &Application, fleet: &Fleet, executor: usize) -> Fault {
    let gone = &fleet.executors[executor];
    let back = gone.successor.map_or(application.end, |next| fleet.executors[next].joined);
    Fault {
        restart_after: Some(back + fleet.disconnect_delay - gone.left.unwrap_or(back)),
        ..Fault::new(FaultKind::Crash)
    }
}

/// It follows the executor's last success. Without one it follows the start of a job, and its victim is drawn.
fn idle_crash(application: &Application, fleet: &Fleet, executor: usize, last: Option<&(Time, String)>) -> Fault {
    let left = fleet.executors[executor].left.expect("it crashed");
    let job = &application.jobs[application.jobs.partition_point(|job| job.start <= left) - 1];
    let (since, on) = match last {
        Some((ended, task)) => (*ended, Trigger { task: Some(task.clone()), ..Trigger::new("task-finished") }),
        None => (job.start, Trigger { job: Some(job.name()), ..Trigger::new("job-submitted") }),
    };
    Fault { on: Some(on), after: Some(left - since - fleet.disconnect_delay), ..crash(application, fleet, executor) }
}

/// When each crashed executor last finished a task for the first time, and which.
fn last_successes(application: &Application, fleet: &Fleet) -> BTreeMap<usize, (Time, String)> {
    let mut last = BTreeMap::<usize, (Time, String)>::new();
    for vertex in &application.vertices {
        for attempt in vertex.tasks().filter_map(first_success).filter(|it| fleet.executors[it.executor].has_crashed) {
            let (this, latest) = (
                (attempt.ended, format!("{}#{}", vertex.name(), attempt.index)),
                last.entry(attempt.executor).or_default(),
            );
            *latest = this.max(latest.clone());
        }
    }
    last
}
