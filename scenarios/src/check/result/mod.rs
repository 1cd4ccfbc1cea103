//! The `result` check: a job that succeeds yields the reference multiset, and all of it descends from one attempt of
//! each indeterminate task. A stream that ends early yields a part of that multiset, and a sink that promises no more
//! than at least once may repeat records.

mod reference;

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use reference::{Answer, JobStart};
use wavetank_engine::Record;
use wavetank_engine::graph::{Vertex, Workload};
use wavetank_engine::ids::{IdVec, JobId, VertexId};
use wavetank_engine::operator::Publication;

use super::interface::{Check, Verdict};
use super::world::World;
use crate::describe::some_of;
use crate::history::Output;

pub(super) use reference::sorted;

pub(super) struct ResultCheck {
    /// For each job, the one whose computation it takes up from a savepoint.
    continues: IdVec<JobId, Option<JobId>>,
}

impl ResultCheck {
    pub fn new(continues: IdVec<JobId, Option<JobId>>) -> ResultCheck {
        ResultCheck { continues }
    }

    /// Returns the job, and then the earlier jobs whose computation it continues.
    fn lineage(&self, job: JobId) -> impl Iterator<Item = JobId> {
        std::iter::successors(Some(job), |&job| self.continues[job])
    }

    fn start_of(&self, job: JobId, graph: &Workload) -> JobStart {
        let first = self.lineage(job).last().unwrap_or(job);
        let widths = |job: JobId| graph.jobs[job].vertices.iter().map(|&vertex| graph.vertices[vertex].parallelism);
        match graph.jobs[first].stream.as_ref().and_then(|stream| stream.resumes) {
            Some(_) => JobStart::Foreign,
            None if first == job => JobStart::Fresh,
            None if self.lineage(job).all(|earlier| widths(earlier).eq(widths(job))) => JobStart::Resumed,
            None => JobStart::Rescaled,
        }
    }

    fn judge(&self, job: JobId, answers: &mut IdVec<VertexId, Option<Answer>>, world: &World) -> Result<(), String> {
        let graph = &world.setup.graph;
        let outputs: Vec<Output> = self.lineage(job).flat_map(|job| world.outputs(job)).collect();
        // The vertices of a job and of the one that it continues correspond by their position in the job.
        let position = |vertex: VertexId| vertex.0 - graph.jobs[graph.vertices[vertex].job].vertices[0].0;
        for &vertex in graph.jobs[job].vertices.iter().filter(|&&vertex| graph.vertices[vertex].is_result()) {
            if let Some(answer) = answers[vertex].take() {
                let own = outputs.iter().filter(|output| position(output.vertex) == position(vertex));
                compare(world, vertex, answer, own.flat_map(|output| output.records.iter()))?;
            }
        }
        if graph.jobs[job].needs.iter().any(|&vertex| graph.vertices[vertex].is_indeterminate) {
            check_descent(world, job, &outputs)?;
        }
        Ok(())
    }
}

impl Check for ResultCheck {
    fn finish(&mut self, world: &World) -> Verdict {
        let graph = &world.setup.graph;
        let is_judged = |&job: &JobId| {
            world.state.has_succeeded(job)
                || (graph.jobs[job].stream.is_some() && world.state.jobs[job].submitted.is_some())
        };
        let judged: Vec<JobId> = graph.jobs.ids().filter(is_judged).collect();
        if judged.is_empty() {
            return Verdict::Skipped("no job succeeded".into());
        }
        let mut is_wanted = graph.vertices.map(|_| false);
        for &vertex in judged.iter().flat_map(|&job| &graph.jobs[job].needs) {
            is_wanted[vertex] = true;
        }
        let starts = graph.jobs.ids().map(|job| self.start_of(job, graph)).collect();
        let mut answers = reference::evaluate(world.setup, world.seed, &is_wanted, &starts);
        judged.into_iter().try_for_each(|job| self.judge(job, &mut answers, world)).into()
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
    let may_lack = !world.state.has_succeeded(*job);
    let may_repeat = sink.as_ref().is_some_and(|sink| sink.publication() == Publication::AtLeastOnce);
    if (may_lack || may_repeat) && answer.certainty.pending.is_some() {
        return Ok(());
    }
    let setup = world.setup;
    let task = setup.graph.vertices[vertex].task(0);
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
    let mut differences = Vec::new();
    for (kind, records, is_allowed) in
        [("missing", missing, may_lack), ("doubled", doubled, may_repeat), ("unexpected", unexpected, false)]
    {
        if !records.is_empty() && !is_allowed {
            differences.push(format!("{} {kind}: {}", records.len(), some_of(&records)));
        }
    }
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

/// Returns the multiset difference of two sorted lists.
fn surplus<'a>(these: &'a [Record], others: &[Record]) -> Vec<&'a Record> {
    let mut others = others.iter().peekable();
    let is_unmatched = |record: &&Record| {
        while others.next_if(|other| other.cmp(record) == Ordering::Less).is_some() {}
        others.next_if(|other| other == record).is_none()
    };
    these.iter().filter(is_unmatched).collect()
}

/// All of a job's outputs must descend from the same attempt of each indeterminate task.
fn check_descent(world: &World, job: JobId, outputs: &[Output]) -> Result<(), String> {
    let graph = &world.setup.graph;
    let mut seen = BTreeSet::new();
    let mut seen_lists = BTreeSet::new();
    let mut chosen = BTreeMap::new();
    // These are the attempts still to visit, each with the result task that descends from it.
    let mut open: Vec<_> = outputs
        .iter()
        .filter_map(|output| world.state.find(output.attempt))
        .map(|result| (result, result.who.task))
        .collect();
    while let Some((attempt, result)) = open.pop() {
        let who = attempt.who;
        if !seen.insert(who.attempt) {
            continue;
        }
        if graph.vertex(who.task).is_indeterminate
            && let Some((other, other_result)) = chosen.insert(who.task, (who.attempt, result))
        {
            let [task, result, other_result] = [who.task, result, other_result].map(|task| graph.task_name(task));
            return Err(format!(
                "job {} mixes two runs of the indeterminate task {task}: {result} descends from attempt {}, and {other_result} from attempt {}",
                graph.jobs[job].name, who.attempt.0, other.0
            ));
        }
        for origins in attempt.origins.iter().filter(|origins| seen_lists.insert(origins.attempts.as_ptr())) {
            open.extend(
                origins.attempts.iter().filter_map(|&origin| world.state.find(origin)).map(|origin| (origin, result)),
            );
        }
    }
    Ok(())
}
