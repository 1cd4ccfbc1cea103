//! Finds the critical path by walking from the last job's end back to the start, always to whatever was waited for.

use std::ops::Range;

use wavetank_engine::graph::Workload;
use wavetank_engine::ids::{IdVec, JobId, TaskId, VertexId};
use wavetank_sim::Time;

/// One attempt's times. A speculative copy counts from the launch of the attempt that it copies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AttemptTimes {
    pub task: TaskId,
    pub is_first_attempt: bool,
    /// The time from which it lacked only a slot.
    pub ready: Time,
    pub worker_joined: Time,
    pub launched: Time,
    pub ended: Time,
}

impl AttemptTimes {
    #[cfg(feature = "import")]
    pub fn since(self, start: Time) -> AttemptTimes {
        AttemptTimes {
            ready: self.ready - start,
            worker_joined: self.worker_joined - start,
            launched: self.launched - start,
            ended: self.ended - start,
            ..self
        }
    }
}

/// What time on the critical path went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
#[non_exhaustive]
pub enum TimeSpent {
    /// Between jobs, before a stage, or until a recovery begins.
    InDriver,
    /// The task was ready, and the worker that it came to run on had not joined yet.
    WaitingForWorkers,
    WaitingForSlots,
    InTask,
}

/// A stretch of the critical path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PathSegment {
    pub time: Range<Time>,
    pub spent: TimeSpent,
    /// The task that runs or waits.
    pub task: Option<TaskId>,
}

/// The chain of waits and tasks that decided how long a run took. Its segments follow each other without a gap, from
/// the first job's start to the last job's end.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CriticalPath {
    pub legs: Vec<PathSegment>,
}

impl CriticalPath {
    /// Returns how much of the path was spent in this way.
    pub fn total(&self, spent: TimeSpent) -> Time {
        self.legs
            .iter()
            .filter(|segment| segment.spent == spent)
            .fold(Time::ZERO, |total, segment| total + (segment.time.end - segment.time.start))
    }

    /// `jobs` holds the span of each job that started.
    pub(crate) fn find(
        graph: &Workload,
        jobs: &[Option<Range<Time>>],
        attempts: impl Iterator<Item = AttemptTimes>,
    ) -> CriticalPath {
        let mut by_vertex = graph.vertices.map(|_| Vec::new());
        for attempt in attempts {
            by_vertex[graph.vertex_id(attempt.task)].push(attempt);
        }
        for attempts in by_vertex.iter_mut() {
            attempts.sort_by_key(|attempt| attempt.ended);
        }
        let last_of = |ids: &mut dyn Iterator<Item = JobId>| {
            ids.filter_map(|id| Some((id, jobs[id.0 as usize].clone()?))).max_by_key(|(_, span)| span.end)
        };
        let mut next = last_of(&mut graph.jobs.ids());
        let now = next.as_ref().map_or(Time::ZERO, |(_, span)| span.end);
        let mut walk = Walk { graph, by_vertex, now, legs: Vec::new() };
        while let Some((job, span)) = next {
            walk.back_to(span.end, TimeSpent::InDriver, None);
            walk.through_job(job, span.start);
            next = last_of(&mut graph.jobs[job].after.iter().copied());
        }
        walk.back_to(jobs.iter().flatten().map(|span| span.start).min().unwrap_or_default(), TimeSpent::InDriver, None);
        walk.legs.reverse();
        CriticalPath { legs: walk.legs }
    }
}

struct Walk<'a> {
    graph: &'a Workload,
    /// Each vertex's attempts, in the order in which they ended.
    by_vertex: IdVec<VertexId, Vec<AttemptTimes>>,
    now: Time,
    legs: Vec<PathSegment>,
}

impl Walk<'_> {
    fn through_job(&mut self, job: JobId, start: Time) {
        let graph = self.graph;
        let needs = &graph.jobs[job].needs;
        let mut next = self.last_ended(needs.iter().copied(), start);
        while let Some(attempt) = next {
            self.back_to(attempt.ended, TimeSpent::InDriver, None);
            for (time, spent) in [
                (attempt.launched, TimeSpent::InTask),
                (attempt.worker_joined.max(attempt.ready), TimeSpent::WaitingForSlots),
                (attempt.ready, TimeSpent::WaitingForWorkers),
            ] {
                self.back_to(time.max(start), spent, Some(attempt.task));
            }
            // A first attempt waits only for its own inputs. Any other may have waited for a whole recovery or region.
            next = if attempt.is_first_attempt && graph.regions.is_alone(attempt.task) {
                self.last_ended(graph.vertex(attempt.task).inputs.iter().map(|&edge| graph.edges[edge].from), start)
            } else {
                self.last_ended(needs.iter().copied(), start)
            };
        }
        self.back_to(start, TimeSpent::InDriver, None);
    }

    fn last_ended(&self, vertices: impl Iterator<Item = VertexId>, since: Time) -> Option<AttemptTimes> {
        let last_of = |vertex| {
            let attempts: &[AttemptTimes] = &self.by_vertex[vertex];
            attempts[..attempts.partition_point(|attempt| attempt.ended <= self.now)]
                .iter()
                .rfind(|attempt| attempt.launched < self.now)
                .copied()
        };
        vertices.filter_map(last_of).max_by_key(|attempt| attempt.ended).filter(|attempt| attempt.ended > since)
    }

    fn back_to(&mut self, time: Time, spent: TimeSpent, task: Option<TaskId>) {
        if time < self.now {
            self.legs.push(PathSegment { time: time..self.now, spent, task });
            self.now = time;
        }
    }
}
