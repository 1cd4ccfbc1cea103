//! The critical path: from the last job's end back to the start, always to whatever was waited for.

use std::ops::Range;

use wavetank_engine::graph::Workload;
use wavetank_engine::ids::{IdVec, JobId, TaskId, VertexId};
use wavetank_sim::Time;

/// One attempt's times. A speculative copy counts from the launch of the attempt that it copies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stint {
    pub task: TaskId,
    pub is_first: bool,
    /// From then on it lacked only a slot.
    pub ready: Time,
    pub worker_joined: Time,
    pub launched: Time,
    pub ended: Time,
}

impl Stint {
    #[cfg(feature = "import")]
    pub fn since(self, origin: Time) -> Stint {
        let [ready, worker_joined, launched, ended] =
            [self.ready, self.worker_joined, self.launched, self.ended].map(|time| time - origin);
        Stint { ready, worker_joined, launched, ended, ..self }
    }
}

/// What time on the critical path went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
#[non_exhaustive]
pub enum Spent {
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
pub struct Leg {
    pub time: Range<Time>,
    pub spent: Spent,
    /// The task that runs or waits.
    pub task: Option<TaskId>,
}

/// Its legs follow each other without a gap, from the first job's start to the last job's end.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CriticalPath {
    pub legs: Vec<Leg>,
}

impl CriticalPath {
    pub fn total(&self, spent: Spent) -> Time {
        self.legs
            .iter()
            .filter(|leg| leg.spent == spent)
            .fold(Time::ZERO, |total, leg| total + (leg.time.end - leg.time.start))
    }

    /// `jobs` holds the span of each job that started.
    pub(crate) fn find(
        graph: &Workload,
        jobs: &[Option<Range<Time>>],
        stints: impl Iterator<Item = Stint>,
    ) -> CriticalPath {
        let mut by_vertex = graph.vertices.map(|_| Vec::new());
        stints.for_each(|stint| by_vertex[graph.vertex_id(stint.task)].push(stint));
        by_vertex.iter_mut().for_each(|stints: &mut Vec<Stint>| stints.sort_by_key(|stint| stint.ended));
        let last_of = |ids: &mut dyn Iterator<Item = JobId>| {
            ids.filter_map(|id| Some((id, jobs[id.0 as usize].clone()?))).max_by_key(|(_, span)| span.end)
        };
        let mut next = last_of(&mut graph.jobs.ids());
        let now = next.as_ref().map_or(Time::ZERO, |(_, span)| span.end);
        let mut walk = Walk { graph, by_vertex, now, legs: Vec::new() };
        while let Some((job, span)) = next {
            walk.back_to(span.end, Spent::InDriver, None);
            walk.through_job(job, span.start);
            next = last_of(&mut graph.jobs[job].after.iter().copied());
        }
        walk.back_to(jobs.iter().flatten().map(|span| span.start).min().unwrap_or_default(), Spent::InDriver, None);
        walk.legs.reverse();
        CriticalPath { legs: walk.legs }
    }
}

struct Walk<'a> {
    graph: &'a Workload,
    /// In the order in which they ended.
    by_vertex: IdVec<VertexId, Vec<Stint>>,
    now: Time,
    legs: Vec<Leg>,
}

impl Walk<'_> {
    fn through_job(&mut self, job: JobId, start: Time) {
        let (graph, needs) = (self.graph, &self.graph.jobs[job].needs);
        let mut next = self.last_ended(needs.iter().copied(), start);
        while let Some(stint) = next {
            self.back_to(stint.ended, Spent::InDriver, None);
            for (time, spent) in [
                (stint.launched, Spent::InTask),
                (stint.worker_joined.max(stint.ready), Spent::WaitingForSlots),
                (stint.ready, Spent::WaitingForWorkers),
            ] {
                self.back_to(time.max(start), spent, Some(stint.task));
            }
            // A first attempt waits only for its own inputs. Any other may have waited for a whole recovery or region.
            next = match stint.is_first && graph.regions.is_alone(stint.task) {
                true => {
                    self.last_ended(graph.vertex(stint.task).inputs.iter().map(|&edge| graph.edges[edge].from), start)
                }
                false => self.last_ended(needs.iter().copied(), start),
            };
        }
        self.back_to(start, Spent::InDriver, None);
    }

    fn last_ended(&self, vertices: impl Iterator<Item = VertexId>, since: Time) -> Option<Stint> {
        let last_of = |vertex| {
            let stints: &[Stint] = &self.by_vertex[vertex];
            stints[..stints.partition_point(|stint| stint.ended <= self.now)]
                .iter()
                .rfind(|stint| stint.launched < self.now)
                .copied()
        };
        vertices.filter_map(last_of).max_by_key(|stint| stint.ended).filter(|stint| stint.ended > since)
    }

    fn back_to(&mut self, time: Time, spent: Spent, task: Option<TaskId>) {
        if time < self.now {
            self.legs.push(Leg { time: time..self.now, spent, task });
            self.now = time;
        }
    }
}
