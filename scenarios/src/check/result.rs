//! `result`: a job that succeeds yields the reference multiset, and all of it descends from one attempt of each
//! indeterminate task. A stream that ends early yields a part of that multiset, and a sink that promises no more than
//! at least once may repeat records.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wavetank_engine::graph::{Vertex, Workload};
use wavetank_engine::history::Claim;
use wavetank_engine::ids::{AttemptId, IdVec, JobId, TaskId, VertexId};
use wavetank_engine::operator::{Publication, is_published, output_folder};
use wavetank_engine::{Record, Setup};

use super::reference::{self, Answer, Origin, sorted};
use super::{Check, Verdict, World};
use crate::describe::some_of;
use crate::history::event::Event;
use crate::history::output::{Output, Source};

type Returned = (AttemptId, Arc<[Record]>);

pub(crate) struct Results {
    /// What each task has returned to the driver.
    returned: IdVec<TaskId, Option<Returned>>,
    continues: IdVec<JobId, Option<JobId>>,
}

impl Results {
    pub fn new(setup: &Setup, continues: IdVec<JobId, Option<JobId>>) -> Results {
        Results { returned: setup.graph.per_task(|| None), continues }
    }

    /// The job, and back from it those whose computation it continues.
    fn lineage(&self, job: JobId) -> impl Iterator<Item = JobId> {
        std::iter::successors(Some(job), |&job| self.continues[job])
    }

    fn origin(&self, job: JobId, graph: &Workload) -> Origin {
        let first = self.lineage(job).last().unwrap_or(job);
        let widths = |job: JobId| graph.jobs[job].vertices.iter().map(|&vertex| graph.vertices[vertex].parallelism);
        match graph.jobs[first].stream.as_ref().and_then(|stream| stream.resumes) {
            Some(_) => Origin::Foreign,
            None if first == job => Origin::Own,
            None if self.lineage(job).all(|earlier| widths(earlier).eq(widths(job))) => Origin::Resumed,
            None => Origin::Rescaled,
        }
    }

    /// What readers can see of the job, each part with the attempt that made it. Records that were returned to the
    /// driver are seen only if the job succeeded.
    pub fn outputs(&self, job: JobId, world: &World) -> Vec<Output> {
        let (graph, mut outputs) = (&world.setup.graph, Vec::new());
        for &vertex in graph.jobs[job].vertices.iter().filter(|&&vertex| graph.vertices[vertex].is_result()) {
            outputs.reserve(graph.vertices[vertex].parallelism as usize);
            for (index, task) in graph.vertices[vertex].tasks().enumerate().filter(|_| world.past.has_succeeded(job)) {
                outputs.extend(self.returned[task].clone().map(|(attempt, records)| Output {
                    vertex,
                    source: Source::Task(index as u32),
                    attempt,
                    records,
                }));
            }
            let folder = output_folder(vertex);
            for (key, object) in world.store().list(&folder).filter(|(key, _)| is_published(key)) {
                let records = Record::decode(&object.bytes).expect("sinks can store nothing but records").into();
                outputs.push(Output {
                    vertex,
                    source: Source::Object(key[folder.len()..].into()),
                    attempt: AttemptId(object.origin as u32),
                    records,
                });
            }
        }
        outputs
    }
}

impl Check for Results {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        match event.claim() {
            Some(Claim::TaskFinished { who, records: Some(records) }) => {
                self.returned[who.task] = Some((who.attempt, records.clone()))
            }
            // A new driver has nothing of what the old one was given.
            Some(&Claim::JobSubmitted { job }) => {
                let graph = &world.setup.graph;
                graph.tasks_of(job).for_each(|task| self.returned[task] = None);
            }
            Some(&Claim::ResultRevoked { task }) => self.returned[task] = None,
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, world: &World) -> Verdict {
        let graph = &world.setup.graph;
        let is_judged = |&job: &JobId| {
            world.past.has_succeeded(job)
                || (graph.jobs[job].stream.is_some() && world.past.jobs[job].submitted.is_some())
        };
        let judged: Vec<JobId> = graph.jobs.ids().filter(is_judged).collect();
        if judged.is_empty() {
            return Verdict::Skipped("no job succeeded".into());
        }
        let mut is_wanted = graph.vertices.map(|_| false);
        judged.iter().flat_map(|&job| &graph.jobs[job].needs).for_each(|&vertex| is_wanted[vertex] = true);
        let origins = graph.jobs.ids().map(|job| self.origin(job, graph)).collect();
        let mut answers = reference::evaluate(world.setup, world.seed, &is_wanted, &origins);

        let judge = |job: JobId| {
            let mut outputs = self.outputs(job, world);
            self.lineage(job).skip(1).for_each(|earlier| outputs.extend(self.outputs(earlier, world)));
            let place = |vertex: VertexId| vertex.0 - graph.jobs[graph.vertices[vertex].job].vertices[0].0;
            for &vertex in graph.jobs[job].vertices.iter().filter(|&&vertex| graph.vertices[vertex].is_result()) {
                let found = outputs
                    .iter()
                    .filter(|output| place(output.vertex) == place(vertex))
                    .flat_map(|output| output.records.iter());
                answers[vertex].take().map_or(Ok(()), |answer| compare(world, vertex, answer, found))?;
            }
            let has_choice = graph.jobs[job].needs.iter().any(|&vertex| graph.vertices[vertex].is_indeterminate);
            if has_choice { trace_descent(world, job, &outputs) } else { Ok(()) }
        };
        judged.into_iter().try_for_each(judge).into()
    }
}

fn compare<'a>(
    world: &World,
    vertex: VertexId,
    answer: Answer,
    found: impl Iterator<Item = &'a Record> + Clone,
) -> Result<(), String> {
    // They often agree even in their order, which spares copying and sorting.
    if found.clone().eq(&answer.records) {
        return Ok(());
    }
    let Vertex { job, sink, .. } = &world.setup.graph.vertices[vertex];
    let may_lack = !world.past.has_succeeded(*job);
    let may_repeat = sink.as_ref().is_some_and(|sink| sink.publication() == Publication::AtLeastOnce);
    if (may_lack || may_repeat) && answer.certainty.pending.is_some() {
        return Ok(());
    }
    let (setup, task) = (world.setup, world.setup.graph.vertices[vertex].task(0));
    let complete = |records| match answer.certainty.pending {
        Some(combine) => reference::apply(setup, world.seed, task, std::slice::from_ref(combine), [records])
            .map_err(|error| error.to_string()),
        None => Ok(records),
    };
    // The records may have been mixed with others that the operator cannot take. Then there is no one answer.
    let Ok(wanted) = complete(answer.records) else { return Ok(()) };
    let (wanted, found) = (sorted(wanted), sorted(complete(found.cloned().collect())?));
    let (missing, extra) = (surplus(&wanted, &found), surplus(&found, &wanted));
    let (doubled, unexpected): (Vec<_>, Vec<_>) =
        extra.into_iter().partition(|record| wanted.binary_search(record).is_ok());
    let kinds = [("missing", missing), ("doubled", doubled), ("unexpected", unexpected)]
        .into_iter()
        .zip([may_lack, may_repeat, false])
        .filter(|((_, records), is_allowed)| !records.is_empty() && !is_allowed);
    let differences: Vec<String> =
        kinds.map(|((kind, records), _)| format!("{} {kind}: {}", records.len(), some_of(&records))).collect();
    if differences.is_empty() {
        return Ok(());
    }
    let name = setup.graph.vertex_name(vertex);
    Err(format!(
        "the records of {name} differ from the reference ({} against {}); {}",
        found.len(),
        wanted.len(),
        differences.join("; ")
    ))
}

/// The multiset difference of two sorted lists.
fn surplus<'a>(these: &'a [Record], others: &[Record]) -> Vec<&'a Record> {
    let mut others = others.iter().peekable();
    let is_unmatched = |record: &&Record| {
        while others.next_if(|other| other.cmp(record) == Ordering::Less).is_some() {}
        others.next_if(|other| other == record).is_none()
    };
    these.iter().filter(is_unmatched).collect()
}

fn trace_descent(world: &World, job: JobId, outputs: &[Output]) -> Result<(), String> {
    let graph = &world.setup.graph;
    let (mut seen, mut seen_lists, mut chosen) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
    // Each attempt with the result that descends from it.
    let mut open: Vec<_> = outputs
        .iter()
        .filter_map(|output| world.past.find(output.attempt))
        .map(|result| (result, result.who.task))
        .collect();
    while let Some((attempt, result)) = open.pop() {
        let who = attempt.who;
        if !seen.insert(who.attempt) {
            continue;
        }
        if let Some((other, other_result)) =
            chosen.insert(who.task, (who.attempt, result)).filter(|_| graph.vertex(who.task).is_indeterminate)
        {
            let [task, result, other_result] = [who.task, result, other_result].map(|task| graph.task_name(task));
            return Err(format!(
                "job {} mixes two runs of the indeterminate task {task}: {result} descends from attempt {}, and {other_result} from attempt {}",
                graph.jobs[job].name, who.attempt.0, other.0
            ));
        }
        for origins in attempt.origins.iter().filter(|origins| seen_lists.insert(origins.attempts.as_ptr())) {
            open.extend(
                origins.attempts.iter().filter_map(|&origin| world.past.find(origin)).map(|origin| (origin, result)),
            );
        }
    }
    Ok(())
}
