//! Works out what each attempt costs in a replay. That is its finish less its launch, apart from what belongs to its
//! executor and would differ on another cluster: warm-ups, and the moment in which its slot already had the next task.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use wavetank_sim::Time;

use super::application::{Application, Vertex};
use super::executors::{Executors, Gauge};
use super::log::Attempt;
use super::median::median;

/// This is the log's resolution. An attempt must take some time for a fault to hit it.
pub(super) const SHORTEST_TASK: Time = Time::from_millis(1);
/// The driver refills a slot before it reads the result. A longer overlap has some other cause.
const LONGEST_OVERLAP: Time = Time::from_millis(100);

/// The costs that no one task bears.
pub(super) struct Overheads {
    /// How much longer than usual an executor takes to deserialise its first task.
    pub worker_warm_up: Time,
    /// For each vertex, what an executor takes to fetch and load its code.
    pub warm_ups: Vec<Time>,
    pub launch_lags: Vec<Time>,
}

/// When an executor's first attempt was launched, and when its first one ended. Any launched after that found it warm.
#[derive(Clone, Copy)]
struct FirstAttempt {
    launched: Time,
    ended: Time,
}

type FirstAttempts = BTreeMap<usize, FirstAttempt>;

fn first_attempts<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> FirstAttempts {
    let mut first_attempts = FirstAttempts::new();
    for &Attempt { executor, launched, ended, .. } in attempts {
        let first = first_attempts.entry(executor).or_insert(FirstAttempt { launched, ended });
        *first = FirstAttempt { launched: first.launched.min(launched), ended: first.ended.min(ended) };
    }
    first_attempts
}

/// Sets the cost of every attempt.
pub(super) fn assess(application: &mut Application, executors: &Executors) -> Overheads {
    let of_executors = first_attempts(application.attempts());
    let of_vertices: Vec<FirstAttempts> =
        application.vertices.iter().map(|vertex| first_attempts(vertex.attempts.iter())).collect();
    let vertices = || application.vertices.iter().zip(&of_vertices);
    let usual =
        median(vertices().flat_map(|(vertex, own)| on_warm_executor(vertex, own)).map(|attempt| attempt.deserialising));
    let coldest = application.vertices.iter().flat_map(|vertex| launched_first(vertex, &of_executors));
    let overheads = Overheads {
        worker_warm_up: median(coldest.map(|first| first.deserialising - usual.unwrap_or_default()))
            .unwrap_or_default(),
        warm_ups: vertices()
            .map(|(vertex, own)| warm_up(vertex, own, &of_executors, usual).unwrap_or_default())
            .collect(),
        launch_lags: launch_lags(application, executors),
    };
    for ((vertex, own), &warm_up) in application.vertices.iter_mut().zip(&of_vertices).zip(&overheads.warm_ups) {
        for attempt in &mut vertex.attempts {
            let warm_at = (of_executors[&attempt.executor].launched + overheads.worker_warm_up)
                .max(own[&attempt.executor].launched + warm_up);
            attempt.cost = attempt.ended - attempt.launched.max(warm_at);
        }
    }
    trim_overlaps(application, executors);
    overheads
}

fn on_warm_executor<'a>(vertex: &'a Vertex, first_attempts: &'a FirstAttempts) -> impl Iterator<Item = &'a Attempt> {
    vertex.successes().filter(|attempt| attempt.launched >= first_attempts[&attempt.executor].ended)
}

fn launched_first<'a>(vertex: &'a Vertex, first_attempts: &'a FirstAttempts) -> impl Iterator<Item = &'a Attempt> {
    vertex.successes().filter(|attempt| attempt.launched == first_attempts[&attempt.executor].launched)
}

/// Returns how much longer the vertex's first task on a warm executor took to deserialise than later ones, or than is
/// `usual`.
fn warm_up(vertex: &Vertex, own: &FirstAttempts, of_executors: &FirstAttempts, usual: Option<Time>) -> Option<Time> {
    let on_warm_executors =
        launched_first(vertex, own).filter(|first| first.launched >= of_executors[&first.executor].ended);
    let later = median(on_warm_executor(vertex, own).map(|attempt| attempt.deserialising)).or(usual)?;
    Some(median(on_warm_executors.map(|first| first.deserialising))? - later)
}

/// A launch on a full executor shows that the attempt which is next to end has already left its slot.
fn trim_overlaps(application: &mut Application, executors: &Executors) {
    let mut attempts: Vec<&mut Attempt> =
        application.vertices.iter_mut().flat_map(|vertex| &mut vertex.attempts).collect();
    attempts.sort_by_key(|attempt| (attempt.executor, attempt.launched));
    for attempts in attempts.chunk_by_mut(|one, other| one.executor == other.executor) {
        let slots = executors.all[attempts[0].executor].slots as usize;
        let mut running = BinaryHeap::<Reverse<(Time, usize)>>::new();
        for next in 0..attempts.len() {
            if running.len() == slots
                && let Some(Reverse((ended, before))) = running.pop()
                && let overlap = ended - attempts[next].launched
                && overlap <= LONGEST_OVERLAP
            {
                attempts[before].cost = attempts[before].cost - overlap;
            }
            running.push(Reverse((attempts[next].ended, next)));
        }
    }
}

/// Returns for each vertex the time from its submission to its first launch that was not spent waiting for a slot.
fn launch_lags(application: &Application, executors: &Executors) -> Vec<Time> {
    let (slots, running) = (Gauge::of_slots(executors), Gauge::of_attempts(application));
    let measure = |vertex: &Vertex| {
        let (submitted, launched) =
            (*vertex.submissions.first()?, vertex.attempts.iter().map(|attempt| attempt.launched).min()?);
        let lag = launched - submitted;
        let probes = [submitted, submitted + lag.scale(0.5), launched - SHORTEST_TASK];
        Some((lag, probes.into_iter().all(|time| running.at(time) < slots.at(time))))
    };
    let lags: Vec<_> = application.vertices.iter().map(measure).collect();
    let usual =
        median(lags.iter().flatten().filter(|(_, had_room)| *had_room).map(|&(lag, _)| lag)).unwrap_or_default();
    let own_part = |(lag, had_room): (Time, bool)| if had_room { lag } else { lag.min(usual) };
    lags.into_iter().map(|lag| lag.map_or(Time::ZERO, own_part)).collect()
}
