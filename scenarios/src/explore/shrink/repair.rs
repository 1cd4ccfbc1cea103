//! Ties up the loose ends of an edit: whatever names a job, a vertex, a task or a worker that is gone.

use crate::compile::{Model, Names};
use crate::run::fault;
use crate::spec::format::DurationSpec;
use crate::spec::scenario::Scenario;
use wavetank_engine::ids::JobId;

/// `None` if the scenario is still not valid.
pub(super) fn repair(mut scenario: Scenario) -> Option<(Scenario, Model)> {
    let names = Names::new(&scenario).ok()?;
    for (id, job) in (0..).map(JobId).zip(&mut scenario.jobs) {
        let exists = |vertex: &String| names.vertex(vertex, Some(id)).is_ok();
        job.after.retain(|earlier| names.job(earlier).is_ok());
        job.release.retain(exists);
        job.resume.take_if(|earlier| names.job(earlier).is_err());
        job.edges.retain(|edge| exists(&edge.from) && exists(&edge.to));
        for vertex in &mut job.vertices {
            vertex.co_located_with.take_if(|partner| !exists(partner));
            if let DurationSpec::Listed(durations) = &mut vertex.duration {
                durations.truncate(vertex.parallelism as usize);
            }
            let edges = job.edges.iter_mut().filter(|edge| edge.to == vertex.name);
            edges.for_each(|edge| edge.bounds.truncate(vertex.parallelism.saturating_sub(1) as usize));
        }
    }
    let model = scenario.model().ok()?;
    let (graph, last_worker) = (&model.setup.graph, model.setup.cluster.workers.len() as u32 - 1);
    scenario.faults.retain_mut(|fault| {
        let (task_of_trigger, worker_of_trigger) = fault.on.as_mut().map(|on| (&mut on.task, &mut on.worker)).unzip();
        // A fault on a task or a worker that is gone moves to the last one.
        [Some(&mut fault.worker), worker_of_trigger]
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|worker| *worker = last_worker.min(*worker));
        for task in [Some(&mut fault.task), task_of_trigger].into_iter().flatten().flatten() {
            let vertex = task.rsplit_once('#').and_then(|(vertex, _)| names.vertex(vertex, None).ok());
            let last = vertex.and_then(|vertex| graph.vertices[vertex].tasks().next_back());
            if let Some(id) = names.task(task, None, graph).ok().or(last) {
                *task = graph.task_name(id);
            }
        }
        fault::plan(std::slice::from_ref(fault), &model).is_ok()
    });
    Some((scenario, model))
}
